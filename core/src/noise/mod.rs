//! The noise that smooths a loss, and the map from standard noise `z` to points.

mod family;

pub use family::Family;
use mollifier_real::Precision;
use nalgebra::{DMatrix, DVector};

use crate::{Error, Result};

/// The most inputs of anything that needs a matrix over them.
pub(crate) const MOST_MATRIX_INPUTS: usize = 1 << 11;

/// The scale of the noise: one number for all inputs, or one for each. A 0 leaves its input unperturbed.
#[derive(Clone, Debug, PartialEq)]
pub struct Sigma(Vec<f64>);

impl Sigma {
    /// The one number, or the number of each input.
    pub fn as_slice(&self) -> &[f64] {
        &self.0
    }
}

impl From<f64> for Sigma {
    fn from(sigma: f64) -> Self {
        Self(vec![sigma])
    }
}

impl From<Vec<f64>> for Sigma {
    fn from(sigmas: Vec<f64>) -> Self {
        Self(sigmas)
    }
}

impl From<&[f64]> for Sigma {
    fn from(sigmas: &[f64]) -> Self {
        Self(sigmas.to_vec())
    }
}

impl<const N: usize> From<[f64; N]> for Sigma {
    fn from(sigmas: [f64; N]) -> Self {
        Self(sigmas.to_vec())
    }
}

#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub enum Noise {
    Independent(&'static Family, Sigma),
    /// Gaussian noise with this covariance matrix, row after row.
    Correlated(Vec<f64>),
}

impl Noise {
    pub fn family(&self) -> &'static Family {
        match self {
            Self::Independent(family, _) => family,
            Self::Correlated(_) => Family::GAUSSIAN,
        }
    }

    /// The same noise, `factor` times as wide.
    pub fn scaled(&self, factor: f64) -> Self {
        let times = |numbers: &[f64], factor: f64| numbers.iter().map(|number| number * factor).collect();
        match self {
            Self::Independent(family, Sigma(sigma)) => Self::Independent(family, Sigma(times(sigma, factor))),
            Self::Correlated(covariance) => Self::Correlated(times(covariance, factor * factor)),
        }
    }
}

/// Noise that has been checked against a point: a sample is `center + L·z`.
#[derive(Clone, Debug)]
pub(crate) struct Perturbation {
    pub center: Vec<f64>,
    /// The scale of each input's noise. For Gaussian noise it is the standard deviation.
    pub sigma: Vec<f64>,
    /// The inputs that are perturbed. `z` has a coordinate for each.
    pub active: Vec<usize>,
    /// `L` over the active inputs, unless it is the diagonal `sigma`.
    pub factor: Option<DMatrix<f64>>,
    pub family: &'static Family,
}

impl Perturbation {
    pub fn new(noise: &Noise, center: &[f64], precision: Precision) -> Result<Self> {
        let inputs = center.len();
        let sigma = match noise {
            Noise::Independent(_, Sigma(sigma)) => match sigma[..] {
                [one] => vec![one; inputs],
                _ if sigma.len() == inputs => sigma.clone(),
                _ => {
                    let problem = format!(
                        "has {} numbers, but there are {inputs} inputs; give one, or one for each",
                        sigma.len()
                    );
                    return Err(Error::invalid("sigma", problem));
                }
            },
            Noise::Correlated(covariance) => deviations(covariance, inputs)?,
        };
        if let Some((j, bad)) = sigma.iter().enumerate().find(|(_, sigma)| !(sigma.is_finite() && **sigma >= 0.0)) {
            return Err(Error::invalid(
                "sigma",
                format!("must be finite and not negative, but is {bad} for input {j}"),
            ));
        }
        let active: Vec<usize> = (0..inputs).filter(|&j| sigma[j] > 0.0).collect();
        active.iter().try_for_each(|&j| check_resolution("sigma", j, center[j], sigma[j], precision))?;
        let factor = match noise {
            Noise::Correlated(covariance) => {
                let matrix =
                    DMatrix::from_fn(active.len(), active.len(), |i, j| covariance[active[i] * inputs + active[j]]);
                Some(
                    matrix
                        .cholesky()
                        .ok_or_else(|| Error::invalid("covariance", "must be positive definite"))?
                        .unpack(),
                )
            }
            _ => None,
        };
        Ok(Self { center: center.to_vec(), sigma, active, factor, family: noise.family() })
    }

    pub fn inputs(&self) -> usize {
        self.center.len()
    }

    pub fn dimensions(&self) -> usize {
        self.active.len()
    }

    pub fn point(&self, z: &[f64]) -> Vec<f64> {
        if self.factor.is_none() && self.active.len() == self.center.len() {
            return self
                .center
                .iter()
                .zip(&self.sigma)
                .zip(&z[..self.sigma.len()])
                .map(|((x, sigma), z)| x + sigma * z)
                .collect();
        }
        let mut point = self.center.clone();
        for (i, &j) in self.active.iter().enumerate() {
            point[j] += self.factor.as_ref().map_or(self.sigma[j] * z[i], |l| (0..=i).map(|k| l[(i, k)] * z[k]).sum());
        }
        point
    }

    /// Turns a gradient in `z` into one in the inputs. Unperturbed inputs get NaN.
    pub fn to_inputs(&self, slope: &[f64], gradient: &mut [f64]) {
        gradient.fill(f64::NAN);
        let solved =
            self.factor.as_ref().map(|l| l.tr_solve_lower_triangular_unchecked(&DVector::from_column_slice(slope)));
        for (i, &j) in self.active.iter().enumerate() {
            gradient[j] = solved.as_ref().map_or(slope[i] / self.sigma[j], |solved| solved[i]);
        }
    }

    /// Turns a gradient in the inputs into one in `z`.
    pub fn to_noise(&self, gradient: &[f64]) -> Vec<f64> {
        let entry = |(i, &j): (usize, &usize)| match &self.factor {
            Some(l) => (i..self.dimensions()).map(|k| l[(k, i)] * gradient[self.active[k]]).sum(),
            None => self.sigma[j] * gradient[j],
        };
        self.active.iter().enumerate().map(entry).collect()
    }
}

/// Refuses a step that rounding would lose, or leave with only a few values.
pub(crate) fn check_resolution(name: &str, input: usize, value: f64, step: f64, precision: Precision) -> Result<()> {
    let (epsilon, least, remedy) = match precision {
        Precision::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into(), ", or use f64"),
        _ => (f64::EPSILON, f64::MIN_POSITIVE, ""),
    };
    if step >= (4.0 * epsilon * value.abs()).max(least) {
        return Ok(());
    }
    let problem = format!(
        "is {step:e} for input {input}, which is lost in rounding beside its value {value:e}; enlarge it{remedy}"
    );
    Err(Error::invalid(name, problem))
}

/// The square roots of the diagonal of a symmetric matrix.
fn deviations(covariance: &[f64], inputs: usize) -> Result<Vec<f64>> {
    if inputs > MOST_MATRIX_INPUTS {
        let problem = format!("is for {inputs} inputs, above the limit of {MOST_MATRIX_INPUTS}; give a sigma for each");
        return Err(Error::invalid("covariance", problem));
    }
    if covariance.len() != inputs * inputs {
        let problem = format!("has {} numbers, but {inputs} inputs need {}", covariance.len(), inputs * inputs);
        return Err(Error::invalid("covariance", problem));
    }
    let entry = |i: usize, j: usize| covariance[i * inputs + j];
    for (i, j) in (0..inputs).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let scale = entry(i, i).sqrt() * entry(j, j).sqrt();
        let is_symmetric = (entry(i, j) - entry(j, i)).abs() <= 1e-9 * scale;
        if !(scale.is_finite() && is_symmetric && entry(i, j).abs() <= scale * (1.0 + 1e-9)) {
            let problem =
                format!("must be finite, symmetric and positive definite, but entry ({i}, {j}) is {}", entry(i, j));
            return Err(Error::invalid("covariance", problem));
        }
    }
    Ok((0..inputs).map(|j| entry(j, j).sqrt()).collect())
}

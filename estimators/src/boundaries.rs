//! The conditions whose margins are affine in the inputs, as boundaries in the standard noise.

use mollifier_core::Run;
use mollifier_core::internal::{Affine, ConditionKind, Margin, normal_tail};

use crate::conditions::density;
use crate::intervals::Intervals;
use crate::vector::add_scaled;

/// No sample lies further out than this, in σ.
const REACH: f64 = 9.0;
/// A floor with more steps than this within reach is nearly a line, and its outcomes explain little.
const MOST_STEPS: f64 = 32.0;
/// Rounding may move a boundary by this share of σ, at most, for its input to be averaged over intervals.
const MOST_ROUNDING: f64 = 1e-3;
/// An outcome is fitted if about this many samples have it.
const LEAST_SAMPLES_OF_AN_OUTCOME: f64 = 3.0;
/// A fit's time grows with the square of their number.
const MOST_FEATURES: usize = 2048;

/// The outcome `normal·z > distance`, for a distance that is not negative. Without one, it is the number `normal·z`.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub struct Feature {
    pub distance: Option<f64>,
    /// A unit vector, by its coordinates that are not 0.
    pub normal: Vec<(usize, f64)>,
}

impl Feature {
    /// Its mean and its standard deviation.
    fn moments(&self) -> [f64; 2] {
        self.distance.map(normal_tail).map_or([0.0, 1.0], |chance| [chance, (chance * (1.0 - chance)).sqrt()])
    }

    /// It for each sample of the pairs with the noise `z`, standardized.
    pub fn write(&self, z: &[f64], out: &mut [f64]) {
        let [mean, deviation] = self.moments();
        let scale = deviation.recip();
        let mut along = vec![0.0; out.len() / 2];
        self.normal.iter().for_each(|&(i, u)| add_scaled(&mut along, u, &z[i * out.len() / 2..]));
        for (pair, along) in out.as_chunks_mut().0.iter_mut().zip(along) {
            *pair = [along, -along].map(|y| self.distance.map_or(y, |t| (f64::from(y > t) - mean) * scale));
        }
    }

    /// Adds the gradient of `coefficient` times the mean of the standardized feature.
    pub fn add_gradient(&self, coefficient: f64, slope: &mut [f64]) {
        let length = coefficient * self.distance.map_or(1.0, density) / self.moments()[1];
        self.normal.iter().for_each(|&(i, u)| slope[i] += length * u);
    }
}

/// The affine conditions, in the standard noise.
pub struct Boundaries {
    /// From the closest on.
    pub features: Vec<Feature>,
    /// For each coordinate that matters only by its interval.
    pub intervals: Vec<Option<Intervals>>,
}

/// The unit normal of a margin in the noise, and how far along it each boundary within reach lies, unless they are dense.
fn boundaries_of(run: &Run<'_>, margin: &Margin) -> (Vec<(usize, f64)>, Option<Vec<f64>>) {
    let center = margin.offset + margin.coefficients.iter().map(|&(j, a)| a * run.point()[j]).sum::<f64>();
    let in_noise = |&(j, a): &(usize, f64)| Some((run.perturbed_inputs().binary_search(&j).ok()?, a * run.sigma()[j]));
    let mut normal: Vec<(usize, f64)> = margin.coefficients.iter().filter_map(in_noise).collect();
    let length = normal.iter().fold(0.0, |length: f64, (_, a)| length.hypot(*a));
    let length = length.copysign(normal.first().map_or(1.0, |&(_, a)| a));
    normal.iter_mut().for_each(|(_, a)| *a /= length);
    let reach = REACH * length.abs();
    let levels = match margin.condition {
        _ if !(length.is_normal() && center.is_finite()) => None,
        ConditionKind::Comparison => Some(vec![0.0]),
        ConditionKind::Floor if 2.0 * reach > MOST_STEPS => None,
        ConditionKind::Floor => {
            Some((0..=MOST_STEPS as u32).map(|step| (center - reach).ceil() + f64::from(step)).collect())
        }
    };
    let within_reach = |levels: Vec<f64>| {
        levels.into_iter().map(|level| (level - center) / length).filter(|distance| distance.abs() < REACH).collect()
    };
    (normal, levels.map(within_reach))
}

/// For each coordinate of the noise that matters only by its interval, those intervals.
pub fn intervals_of(run: &Run<'_>, affine: &Affine) -> Vec<Option<Intervals>> {
    let has_cuts = |&j: &usize| {
        let rounding = run.epsilon() * (affine.largest_offsets[j] + run.point()[j].abs());
        (!affine.is_direct[j] && rounding <= MOST_ROUNDING * run.sigma()[j]).then(Vec::new)
    };
    let mut cuts: Vec<Option<Vec<f64>>> = run.perturbed_inputs().iter().map(has_cuts).collect();
    let is_along_one_axis = |margin: &&Margin| {
        let perturbed = margin.coefficients.iter().filter(|(j, _)| run.perturbed_inputs().binary_search(j).is_ok());
        perturbed.take(2).count() == 1
    };
    for margin in affine.margins.iter().filter(is_along_one_axis) {
        let (normal, distances) = boundaries_of(run, margin);
        let (axis, _) = normal[0];
        cuts[axis] = cuts[axis].take().zip(distances).map(|(earlier, own)| [earlier, own].concat());
    }
    cuts.into_iter().map(|cuts| cuts.map(Intervals::new)).collect()
}

impl Boundaries {
    pub fn new(run: &Run<'_>, affine: &Affine) -> Self {
        let mut features = Vec::new();
        for margin in &affine.margins {
            let (normal, distances) = boundaries_of(run, margin);
            for distance in distances.into_iter().flatten() {
                let outwards = normal.iter().map(|&(i, u)| (i, u * distance.signum())).collect();
                features.push(Feature { distance: Some(distance.abs()), normal: outwards });
            }
        }
        features.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        features.dedup();
        Self { features, intervals: intervals_of(run, affine) }
    }

    /// Whether this many samples can make use of any.
    pub fn are_within_reach(&self, samples: u64) -> bool {
        self.fitted(samples).next().is_some()
    }

    /// The features that this many samples can fit.
    pub fn fitted(&self, samples: u64) -> impl Iterator<Item = &Feature> {
        let is_met = move |feature: &&Feature| samples as f64 * feature.moments()[0] >= LEAST_SAMPLES_OF_AN_OUTCOME;
        self.features.iter().take_while(is_met).take(MOST_FEATURES)
    }
}

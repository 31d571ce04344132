//! The families of noise: all that the executor needs to know of each distribution.

use std::f64::consts::{EULER_GAMMA, SQRT_2};
use std::str::FromStr;

use mollifier_real::run::to_normal;

use crate::{Error, Result};

/// The distribution of each coordinate of the standard noise `z`. The coordinates are independent.
#[derive(Debug)]
#[doc(hidden)]
pub struct Family {
    /// The name in flags, keywords and saved searches.
    pub name: &'static str,
    /// Whether `−z` is as likely as `z`, which mirrored pairs need.
    pub is_symmetric: bool,
    /// Whether the score levels off in both tails, so that Sobol points must be rotated.
    pub(crate) has_bounded_score: bool,
    pub mean: f64,
    pub standard_deviation: f64,
    /// Turns two rows of uniform numbers in `(0, 1)` into two rows of noise.
    pub(crate) sample: fn(&mut [f64], &mut [f64]),
    /// Replaces each `z` by its score `−(ln p)′(z)`, so that the gradient in `z` is the mean of `f` times that.
    pub score: fn(&mut [f64]),
    /// The same two for a GPU, as the bodies of the C functions `void (double *u, double *v)` and `double (double z)`.
    pub(crate) sample_in_c: &'static str,
    pub(crate) score_in_c: &'static str,
}

/// Gaussian noise, with the density `exp(−z²/2)/√(2π)`. It is its own score.
const GAUSSIAN: Family = Family {
    name: "gaussian",
    is_symmetric: true,
    has_bounded_score: false,
    mean: 0.0,
    standard_deviation: 1.0,
    sample: to_normal,
    score: |_| (),
    sample_in_c: "box_muller(u, v);",
    score_in_c: "return z;",
};

/// Gumbel noise, with the distribution function `exp(−e⁻ᶻ)`.
const GUMBEL: Family = Family {
    name: "gumbel",
    is_symmetric: false,
    has_bounded_score: false,
    mean: EULER_GAMMA,
    // π/√6.
    standard_deviation: 1.282_549_830_161_864,
    sample: |u, v| u.iter_mut().chain(v).for_each(|u| *u = -(-u.ln()).ln()),
    score: |z| z.iter_mut().for_each(|z| *z = -(-*z).exp_m1()),
    sample_in_c: "*u = -log(-log(*u)), *v = -log(-log(*v));",
    score_in_c: "return -expm1(-z);",
};

/// Logistic noise, with the distribution function `1/(1 + e⁻ᶻ)`.
const LOGISTIC: Family = Family {
    name: "logistic",
    is_symmetric: true,
    has_bounded_score: true,
    mean: 0.0,
    // π/√3.
    standard_deviation: 1.813_799_364_234_218,
    sample: |u, v| u.iter_mut().chain(v).for_each(|u| *u = (*u / (1.0 - *u)).ln()),
    score: |z| z.iter_mut().for_each(|z| *z = (*z / 2.0).tanh()),
    sample_in_c: "*u = log(*u / (1 - *u)), *v = log(*v / (1 - *v));",
    score_in_c: "return tanh(z / 2);",
};

/// Laplace noise, with the density `exp(−|z|)/2`.
const LAPLACE: Family = Family {
    name: "laplace",
    is_symmetric: true,
    has_bounded_score: true,
    mean: 0.0,
    standard_deviation: SQRT_2,
    sample: |u, v| u.iter_mut().chain(v).for_each(|u| *u = (2.0 * u.min(1.0 - *u)).ln().copysign(*u - 0.5)),
    score: |z| z.iter_mut().for_each(|z| *z = z.signum()),
    sample_in_c: "*u = copysign(log(2 * fmin(*u, 1 - *u)), *u - 0.5); \
                  *v = copysign(log(2 * fmin(*v, 1 - *v)), *v - 0.5);",
    score_in_c: "return copysign(1.0, z);",
};

impl Family {
    pub const GAUSSIAN: &'static Self = &GAUSSIAN;
    pub const GUMBEL: &'static Self = &GUMBEL;
    pub const LOGISTIC: &'static Self = &LOGISTIC;
    pub const LAPLACE: &'static Self = &LAPLACE;
    pub(crate) const ALL: [&'static Self; 4] = [Self::GAUSSIAN, Self::GUMBEL, Self::LOGISTIC, Self::LAPLACE];

    /// The names of all, for a message.
    pub fn names() -> String {
        Self::ALL.map(|family| family.name).join(", ")
    }

    pub fn is_gaussian(&self) -> bool {
        self == Self::GAUSSIAN
    }

    /// Refuses any other family, in the name of `what`.
    pub fn need_gaussian(&self, what: impl std::fmt::Display) -> Result<()> {
        if self.is_gaussian() {
            return Ok(());
        }
        Err(Error::unsupported(what, format!("needs Gaussian noise; with `{}` noise use `score`", self.name)))
    }
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl FromStr for &'static Family {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Family::ALL
            .into_iter()
            .find(|family| family.name == name)
            .ok_or_else(|| Error::invalid(format!("noise `{name}`"), format!("is unknown; use {}", Family::names())))
    }
}

#[cfg(test)]
mod tests {
    use mollifier_real::run::fill_uniform;

    use super::*;

    /// Integration by parts gives `E[s] = 0` and `E[z·s] = 1` for the score `s` of any density.
    #[test]
    fn the_samples_of_each_family_have_its_moments_its_score_and_its_symmetry() {
        const COUNT: usize = 1 << 17;
        for family in Family::ALL {
            let mut z = vec![0.0; COUNT];
            let (u, v) = z.split_at_mut(COUNT / 2);
            fill_uniform(1, 0, 0, u, v);
            (family.sample)(u, v);
            let mut scores = z.clone();
            (family.score)(&mut scores);
            // To within 4 standard errors.
            let has_mean = |expected: f64, term: &dyn Fn(usize) -> f64| {
                let deviations = || (0..COUNT).map(|i| term(i) - expected);
                deviations().sum::<f64>().abs() < 4.0 * deviations().map(|d| d * d).sum::<f64>().sqrt()
            };
            let name = family.name;
            assert!(has_mean(family.mean, &|i| z[i]), "{name}");
            assert!(has_mean(family.standard_deviation.powi(2), &|i| (z[i] - family.mean).powi(2)), "{name}");
            assert!(has_mean(0.0, &|i| scores[i]), "{name}");
            assert!(has_mean(1.0, &|i| z[i] * scores[i]), "{name}");
            assert_eq!(has_mean(0.0, &|i| z[i].powi(3)), family.is_symmetric, "{name}");
        }
    }

    #[test]
    fn the_extreme_uniform_numbers_give_finite_noise() {
        for family in Family::ALL {
            let mut u = [f64::EPSILON / 2.0, 1.0 - f64::EPSILON / 2.0];
            let mut v = u;
            (family.sample)(&mut u, &mut v);
            let mut scores = [u, v].concat();
            (family.score)(&mut scores);
            assert!(u.iter().chain(&v).chain(&scores).all(|number| number.is_finite()), "{}", family.name);
        }
    }
}

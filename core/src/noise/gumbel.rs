//! Gumbel noise, with the distribution function `exp(−e⁻ᶻ)`.

use std::f64::consts::EULER_GAMMA;

use super::Family;

pub(super) const GUMBEL: Family = Family {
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

//! Logistic noise, with the distribution function `1/(1 + e⁻ᶻ)`.

use super::Family;

pub(super) const LOGISTIC: Family = Family {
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

//! Gaussian noise, with the density `exp(−z²/2)/√(2π)`. It is its own score.

use mollifier_real::run::to_normal;

use super::Family;

pub(super) const GAUSSIAN: Family = Family {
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

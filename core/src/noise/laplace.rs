//! Laplace noise, with the density `exp(−|z|)/2`.

use std::f64::consts::SQRT_2;

use super::Family;

pub(super) const LAPLACE: Family = Family {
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

//! Correlated and Gumbel noise.

use mollifier::estimators::{Score, by_name};
use mollifier::{Real, Sampler, Scalar, Smoothing, scalar_program};

use crate::examples::argmax::one_hot;
use crate::support::{assert_calibrated, assert_covers, density, named};

#[test]
fn a_full_covariance_smooths_a_half_space_by_its_variance_along_the_normal() {
    fn half_space<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        f64::from(x[0] - 2.0 * x[1] + x[2] > 0.0) + x[2]
    }
    let covariance = [1.0, 0.6, 0.0, 0.6, 0.5, -0.1, 0.0, -0.1, 0.3];
    let spread = (1.0f64 + 4.0 * 0.5 + 0.3 - 4.0 * 0.6 + 4.0 * 0.1).sqrt();
    let slope = density(0.4 / spread) / spread;
    for estimator in named("score difference least-squares corrected crossing auto") {
        let smoothing = Smoothing::correlated(&covariance).samples(40_000).estimator(estimator);
        let estimate = smoothing.estimate(&scalar_program!(half_space), &[0.4, 0.0, 0.0]).unwrap();
        assert_covers(
            &estimate,
            &[slope, -2.0 * slope, slope + 1.0],
            if estimate.estimator == "difference" { 0.02 } else { 0.0 },
        );
    }
    for (name, bias) in [("score", 0.0), ("difference", 0.02), ("least-squares", 0.01), ("corrected", 0.0)] {
        let smoothing = Smoothing::correlated(&covariance).estimator(by_name(name).unwrap());
        let truth = [slope, -2.0 * slope, slope + 1.0];
        assert_calibrated(&smoothing, &scalar_program!(half_space), &[0.4, 0.0, 0.0], &truth, bias);
    }
}

#[test]
fn gumbel_noise_turns_an_argmax_into_a_softmax() {
    let (point, scale) = ([1.0, 0.8, 0.1], 0.5);
    let weights = point.map(|x: f64| (x / scale).exp());
    let p = weights.map(|weight| weight / weights.iter().sum::<f64>());
    let jacobian: Vec<f64> =
        (0..9).map(|entry| p[entry / 3] * (f64::from(entry / 3 == entry % 3) - p[entry % 3]) / scale).collect();
    for sampler in [Sampler::Independent, Sampler::Qmc] {
        let estimate = Smoothing::gumbel(scale).samples(40_000).sampler(sampler).estimate(&one_hot, &point).unwrap();
        assert_covers(&estimate, &jacobian, 0.0);
        (0..3)
            .for_each(|k| assert!((estimate.values[k] - p[k]).abs() < 6.0 * estimate.value_std_error[k], "{estimate}"));
        assert_calibrated(
            &Smoothing::gumbel(scale).sampler(sampler).estimator(Score),
            &one_hot,
            &point,
            &jacobian,
            0.0,
        );
    }
}

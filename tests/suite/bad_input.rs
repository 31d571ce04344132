//! Bad input gets an error that names the cause.

use mollifier::estimators::{self, Crossing, Difference, LeastSquares, Pathwise, Score};
use mollifier::{Batched, Error, Points, Precision, Problem, Sampler, Smoothing, WithGradient};

use crate::support::assert_error;

fn sum(x: &[f64]) -> f64 {
    x.iter().sum()
}

#[test]
fn bad_settings_are_named() {
    let good = || Smoothing::gaussian(1.0);
    let cases = [
        (Smoothing::gaussian(-0.1), "sigma must be finite and not negative, but is -0.1"),
        (Smoothing::gaussian([1.0, f64::NAN]), "NaN for input 1"),
        (Smoothing::gaussian([0.0, 0.0]), "sigma is 0 for every input"),
        (Smoothing::gaussian([1.0; 3]), "sigma has 3 numbers, but there are 2 inputs"),
        (Smoothing::correlated(&[1.0; 3]), "covariance has 3 numbers"),
        (Smoothing::correlated(&[1.0, 0.5, 0.4, 1.0]), "symmetric"),
        (Smoothing::correlated(&[1.0; 4]), "positive definite"),
        (Smoothing::correlated(&[-1.0, 0.0, 0.0, 1.0]), "positive definite"),
        (Smoothing::gumbel(1.0).sampler(Sampler::Mirrored), "needs symmetric noise"),
        (Smoothing::gumbel(1.0).estimator(LeastSquares), "needs Gaussian noise"),
        (good().samples(0), "samples must be at least 2"),
        (good().samples(u64::MAX), "samples must be at most"),
        (good().samples(3).sampler(Sampler::Mirrored), "samples must be at least 4"),
        (good().samples(3).estimator(LeastSquares), "at least 4 to fit 2 inputs"),
        (
            good().budget(6).estimator(Difference::default()),
            "but is 1: one of `difference` costs 4, and the budget is 6",
        ),
        (good().threads(0), "threads must be from 1"),
        (good().lap_limit(0), "lap_limit"),
        (good().tolerance(-1.0), "tolerance must be positive"),
        (good().precision(Precision::F32), "f32 needs a loss over `Real<B>`"),
        (good().estimator(Difference::with_relative_step(0.0)), "step must be positive"),
        (good().estimator(Pathwise), "`pathwise` needs derivatives, which this loss does not have; use `score`"),
        (good().estimator(Crossing), "`crossing` needs a loss over `Real<B>`"),
    ];
    for (smoothing, message) in cases {
        assert_error(smoothing.estimate(&sum, &[1.0, 2.0]), &[message]);
    }
}

#[test]
fn bad_points_and_names_are_named() {
    let (smoothing, triangle) = (Smoothing::gaussian(1.0), Problem::built_in("triangle").unwrap());
    assert_error(smoothing.estimate(&*triangle.loss, &[0.0]), &["has 1 numbers, but the loss takes 2"]);
    assert_error(smoothing.estimate(&sum, &[]), &["has no numbers"]);
    assert_error(smoothing.estimate(&sum, &[0.0, f64::INFINITY]), &["input 1 is inf"]);
    assert_error(estimators::by_name("scroe"), &["`scroe` is unknown", "score"]);
    assert_error("sobol".parse::<Sampler>(), &["`sobol` is unknown", "qmc"]);
    assert_error(Problem::built_in("pinbal"), &["`pinbal` is not built in", "pinball-bank"]);
}

#[test]
fn sizes_past_their_limits_are_refused_before_any_evaluation() {
    let (smoothing, never) = (Smoothing::gaussian(1.0), |_: &[f64]| -> f64 { unreachable!() });
    assert_error(smoothing.estimate(&never, &vec![0.0; (1 << 20) + 1]), &["limit of 1048576 inputs times outputs"]);
    let wide = Batched::new(usize::MAX, |_: &Points, _: &mut [f64]| unreachable!());
    assert_error(smoothing.evaluate(&wide, &[0.0; 2]), &["limit of 1048576 inputs times outputs"]);
    assert_error(smoothing.clone().estimator(LeastSquares).estimate(&never, &[0.0; 2049]), &["at most 2048 inputs"]);
    assert_error(Smoothing::correlated(&[1.0]).estimate(&never, &[0.0; 2049]), &["covariance", "limit of 2048"]);
    assert_error(smoothing.clone().samples(1 << 40).ask(&[0.0], 1), &["a request holds at most"]);
    assert_error(smoothing.tolerance(0.1).ask(&[0.0], 1), &["cannot sample to a tolerance"]);
}

#[test]
fn a_failing_loss_keeps_its_own_error() {
    let smoothing = Smoothing::gaussian(1.0);
    let Err(Error::Loss { cause, .. }) = smoothing.estimate(&|_: &[f64]| "x".parse::<f64>(), &[0.0]) else { panic!() };
    assert!(cause.is::<std::num::ParseFloatError>());
    assert_error(smoothing.estimate(&|x: &[f64]| x[5], &[0.0]), &["sample 0", "panicked: index out of bounds"]);
    assert_error(smoothing.estimate(&|x: &[f64]| [x[0], 1.0 / 0.0], &[0.0]), &["output 1 is inf"]);
    assert_error(
        smoothing.estimate(&Batched::new(1, |_: &Points, _: &mut [f64]| Ok(())), &[0.0]),
        &["its value is NaN"],
    );
    assert_error(
        smoothing.clone().estimator(Score).estimate(&|x: &[f64]| x[0].signum() * f64::MAX, &[0.0]),
        &["not finite"],
    );
    let broken = WithGradient::new(|x: &[f64], gradient: &mut [f64]| {
        gradient[1] = f64::NAN;
        x[0]
    });
    assert_error(
        smoothing.estimator(Pathwise).estimate(&broken, &[0.0, 0.0]),
        &["derivative of its value in input 1 is NaN"],
    );
}

#[test]
fn no_small_count_panics() {
    for name in ["step", "triangle", "sphere"] {
        let problem = Problem::built_in(name).unwrap();
        for (estimator, samples) in estimators::all()
            .into_iter()
            .flat_map(|estimator| [0, 1, 2, 3, 4, 5, 7, 33].map(|n| (estimator.clone(), n)))
        {
            match problem.smoothing().samples(samples).estimator(estimator).estimate(&*problem.loss, &problem.point) {
                Ok(estimate) => {
                    assert!(estimate.interval.as_flattened().iter().all(|end| end.is_finite()), "{estimate}")
                }
                Err(error) => assert!(error.to_string().starts_with("samples"), "{error}"),
            }
        }
    }
}

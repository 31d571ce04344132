//! Every estimator on the built-in problems whose gradient it should find.

use mollifier::estimators::{Crisp, Score};
use mollifier::{Precision, Problem, Sampler};
use statrs::distribution::{ChiSquared, ContinuousCDF, Discrete, Poisson};

use crate::support::{assert_calibrated, density, dot, moments, named};

/// From closed forms, or from NumPy definitions of the losses integrated on randomly shifted grids of a million points.
fn truth(problem: &Problem) -> Vec<f64> {
    let each =
        |slope: &dyn Fn(usize, f64) -> f64| problem.point.iter().enumerate().map(|(j, &x)| slope(j, x)).collect();
    match problem.name.as_str() {
        "step" => vec![density(0.5) / 0.2],
        "ball-wall" => vec![-11.377277],
        // The normal density along each edge, times its inward normal.
        "triangle" => vec![-0.2994993, 5.5621298],
        "triangle-distance" => vec![0.0045343, -0.0842082],
        "pinball-bank" => vec![-1.2168, 12.3122],
        "crowded-table" => vec![-0.30004, -0.79240],
        "sphere" => {
            // A noncentral χ² variable is a Poisson mixture of central ones.
            let term = |k: u64, freedom: f64| {
                Poisson::new(8.0).unwrap().pmf(k) * ChiSquared::new(freedom + 2.0 * k as f64).unwrap().cdf(272.0)
            };
            let change: f64 = (0..60).map(|k| term(k, 258.0) - term(k, 256.0)).sum();
            each(&|_, x| x * change)
        }
        "half-space" => {
            each(&|j, _| density(10.0 / 1000f64.sqrt()) / 1000f64.sqrt() + if j % 2 == 0 { 0.01 } else { -0.01 })
        }
        "staircase" => each(&|_, x| (-4..6).map(|step| density((x - f64::from(step)) / 0.25) / 0.25).sum()),
        other => panic!("no truth for {other}"),
    }
}

const PLANAR: &str = "step ball-wall triangle triangle-distance pinball-bank crowded-table";

/// The mean and the error bars are right, within the allowed bias, and intervals cover.
fn check(estimators: &str, problems: &str, bias: f64, sampler: Option<Sampler>) {
    for (estimator, name) in
        named(estimators).flat_map(|estimator| problems.split(' ').map(move |name| (estimator.clone(), name)))
    {
        // A failure shows this.
        println!("{} on {name} with {sampler:?}", estimator.name());
        let problem = Problem::built_in(name).unwrap();
        let smoothing = problem.smoothing().samples(512).estimator(estimator);
        let smoothing = if let Some(sampler) = sampler { smoothing.sampler(sampler) } else { smoothing };
        let truth = truth(&problem);
        let runs = assert_calibrated(&smoothing, &*problem.loss, &problem.point, &truth, bias);

        let slack = (bias + 1e-5) * dot(&truth, &truth).sqrt();
        let covers = runs
            .iter()
            .flat_map(|run| run.interval.iter().zip(&truth))
            .map(|([low, high], t)| f64::from(low - slack <= *t && *t <= high + slack));
        let coverage = moments(covers).0;
        // A few replicates are not quite normal, which may cost Student's interval 3 points.
        let least = 0.92 - 4.0 * (0.95 * 0.05 / runs.len() as f64).sqrt();
        assert!(coverage >= least, "coverage {coverage}");
    }
}

#[test]
fn score_is_unbiased_with_every_sampler() {
    for sampler in [Sampler::Independent, Sampler::Mirrored, Sampler::Qmc] {
        check("score", PLANAR, 0.0, Some(sampler));
        check("score", "sphere", 0.0, Some(sampler));
    }
    check("score", "half-space staircase", 0.0, None);
    check("score", "half-space", 0.0, Some(Sampler::Qmc));
}

#[test]
fn the_other_estimators_are_within_their_known_bias() {
    check("pathwise", "triangle-distance", 0.0, None);
    check("corrected", PLANAR, 0.0, None);
    check("difference", "step ball-wall triangle triangle-distance pinball-bank", 0.03, None);
    check("least-squares", PLANAR, 0.01, None);
    check("least-squares", "step triangle", 0.01, Some(Sampler::Independent));
    // Its allowance is a tenth, of which it needs little on these.
    check("bundled", PLANAR, 0.05, None);
}

#[test]
fn crossing_and_auto_find_the_jumps() {
    check("crossing", "step ball-wall triangle triangle-distance sphere half-space", 0.02, None);
    check("auto", "sphere half-space staircase", 0.02, None);
}

#[test]
fn plain_derivatives_point_the_wrong_way_on_pinball() {
    let problem = Problem::built_in("pinball-bank").unwrap();
    let crisp = problem.smoothing().estimator(Crisp).estimate(&*problem.loss, &problem.point).unwrap();
    // The value and the central differences of the NumPy definition.
    assert!((crisp.value() - 0.498).abs() < 5e-4);
    assert!((crisp.gradient[0] - 13.6).abs() < 0.05 && (crisp.gradient[1] + 11.2).abs() < 0.05, "{crisp}");
}

#[test]
fn kicks_at_the_first_step_act_as_the_launch_does() {
    let (bank, steered) = (Problem::built_in("pinball-bank").unwrap(), Problem::built_in("steered-pinball").unwrap());
    let crisp =
        |problem: &Problem| problem.smoothing().estimator(Crisp).estimate(&*problem.loss, &problem.point).unwrap();
    let (forward, reverse) = (crisp(&bank), crisp(&steered));
    for j in 0..2 {
        assert!((forward.gradient[j] - 0.005 * bank.point[j] - reverse.gradient[j]).abs() < 1e-9);
    }
}

#[test]
fn single_precision_sees_the_same_noise() {
    let problem = Problem::built_in("triangle-distance").unwrap();
    let in_precision = |precision| {
        problem.smoothing().estimator(Score).precision(precision).estimate(&*problem.loss, &problem.point).unwrap()
    };
    let (single, double) = (in_precision(Precision::F32), in_precision(Precision::F64));
    assert!(single.gradient != double.gradient && (single.gradient[1] - double.gradient[1]).abs() < 1e-6);
}

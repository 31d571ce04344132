//! `Smoothing` and its results. Frozen: never edit this file. See docs/stability.md.

use std::ops::ControlFlow;
use std::panic::Location;
use std::sync::Arc;

use mollifier::estimators::{
    self, Auto, Bundled, Corrected, Crisp, CrispDifference, Difference, Estimator, LeastSquares, Pathwise, Score,
    Textbook,
};
use mollifier::{Error, Estimate, Precision, Progress, Request, Sampler, Sigma, Smoothing, Warning, WithGradient};

use crate::support::*;

#[test]
fn the_default_estimate() {
    let estimate: Estimate = Smoothing::gaussian(0.2).samples(65_536).estimate(&step, &[0.1]).unwrap();
    has_fields!(estimate, {
        estimator: String, choice: Option<String>, values: Vec<f64>, value_std_error: Vec<f64>, gradient: Vec<f64>,
        std_error: Vec<f64>, interval: Vec<[f64; 2]>, degrees_of_freedom: Vec<f64>, alpha: Option<f64>,
        sampler: Option<Sampler>, samples: u64, evaluations: u64, cost: u64, seconds: f64, converged: Option<bool>,
        warnings: Vec<Warning>,
    });
    assert_close(&estimate.gradient, &[STEP_SLOPE], SAMPLED);
    assert_close(&[estimate.value()], &[0.691462], SAMPLED);
    let [low, high] = estimate.interval[0];
    assert!(low < estimate.gradient[0] && estimate.gradient[0] < high && estimate.relative_error() < SAMPLED);
    assert!(estimate.estimator == "auto" && !estimate.to_string().is_empty());
}

#[test]
fn each_estimator() {
    let by_type: [(Arc<dyn Estimator>, &str); 10] = [
        (Arc::new(Crisp), "crisp"),
        (Arc::new(CrispDifference::with_step(1e-4)), "crisp-difference"),
        (Arc::new(Pathwise), "pathwise"),
        (Arc::new(Score), "score"),
        (Arc::new(Difference::with_relative_step(0.5)), "difference"),
        (Arc::new(LeastSquares), "least-squares"),
        (Arc::new(Bundled::with_allowance(0.1)), "bundled"),
        (Arc::new(Corrected), "corrected"),
        (Arc::new(Auto), "auto"),
        (Arc::new(Textbook), "textbook"),
    ];
    let check = |estimator: Arc<dyn Estimator>| {
        let smoothing = Smoothing::gaussian(0.1).samples(65_536).estimator(estimator);
        let estimate = smoothing.estimate(&WithGradient::new(bowl_with_gradient), &[2.0, 3.0]).unwrap();
        assert_close(&estimate.gradient, &[2.0, 8.0], SAMPLED);
    };
    for (estimator, name) in by_type {
        assert_eq!(estimator.name(), name);
        check(estimator);
        if name != "textbook" {
            check(estimators::by_name(name).unwrap());
            assert!(estimators::all().iter().any(|estimator| estimator.name() == name));
        }
    }
    check(Arc::new(Bundled::default()));
    check(Arc::new(CrispDifference::default()));
    check(estimators::by_name("bundled-first").unwrap());
    check(estimators::by_name("bundled-zero").unwrap());
    assert_eq!(estimators::by_name("crossing").unwrap().name(), "crossing");
}

#[test]
fn the_noise_and_the_execution() {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap());
    for smoothing in [
        Smoothing::gaussian([0.1, 0.2]).seed(3).threads(1).precision(Precision::F64),
        Smoothing::gaussian(vec![0.1, 0.2]).pool(pool),
        Smoothing::gaussian(&[0.1, 0.2][..]),
        Smoothing::correlated(&[0.02, 0.01, 0.01, 0.02]),
    ] {
        let estimate = smoothing.budget(65_536).estimate(&bowl, &[2.0, 3.0]).unwrap();
        assert_close(&estimate.gradient, &[2.0, 8.0], SAMPLED);
    }
    assert_eq!(Sigma::from([0.1, 0.2]).as_slice(), [0.1, 0.2]);
    for (sampler, name) in
        [(Sampler::Independent, "independent"), (Sampler::Mirrored, "mirrored"), (Sampler::Qmc, "qmc")]
    {
        let estimate =
            Smoothing::gaussian(0.2).samples(65_536).estimator(Score).sampler(sampler).estimate(&step, &[0.1]).unwrap();
        assert_close(&estimate.gradient, &[STEP_SLOPE], SAMPLED);
        assert!(estimate.sampler == name.parse().ok() && sampler.name() == name && sampler.to_string() == name);
    }
    // Gumbel noise turns an argmax into a softmax.
    let wins = Smoothing::gumbel(1.0).samples(1 << 17).estimate(&|x: &[f64]| f64::from(x[0] > x[1]), &[0.0; 2]);
    assert_close(&wins.unwrap().gradient, &[0.25, -0.25], SAMPLED);
}

#[test]
fn a_tolerance_and_a_callback() {
    let estimate = Smoothing::gaussian(0.2).tolerance(0.005).estimate(&step, &[0.1]).unwrap();
    assert_close(&estimate.gradient, &[STEP_SLOPE], SAMPLED);
    assert_eq!(estimate.converged, Some(true));
    let cancelling = Smoothing::gaussian(0.2).samples(1 << 20).progress(|progress: Progress| {
        has_fields!(progress, { cost: u64, planned: u64 });
        ControlFlow::Break(())
    });
    assert!(matches!(cancelling.estimate(&step, &[0.1]), Err(Error::Cancelled)));
}

#[test]
fn ask_and_tell() {
    let smoothing = Smoothing::gaussian(0.1).samples(65_536);
    for request in [smoothing.ask(&[2.0, 3.0], 1), smoothing.ask_noisy(&[2.0, 3.0], 1)] {
        let mut request: Request = request.unwrap();
        let values: Vec<f64> = request.points().iter().map(bowl).collect();
        for index in request.missing().collect::<Vec<usize>>() {
            request.tell(index, &[values[index]]).unwrap();
        }
        assert_close(&request.estimate().unwrap().gradient, &[2.0, 8.0], SAMPLED);
    }
}

#[test]
fn errors() {
    assert!(matches!(Smoothing::gaussian(-1.0).estimate(&step, &[0.1]), Err(Error::Invalid { .. })));
    assert!(matches!(
        Smoothing::gaussian(1.0).estimator(Pathwise).estimate(&step, &[0.1]),
        Err(Error::Unsupported { .. })
    ));
    assert!(matches!(Error::invalid("a", 1), Error::Invalid { name, problem, .. } if name == "a" && problem == "1"));
    assert!(
        matches!(Error::unsupported("a", 1), Error::Unsupported { what, reason, .. } if what == "a" && reason == "1")
    );
    let boxed: Box<dyn std::error::Error + Send + Sync> = Error::Cancelled.into();
    assert!(!boxed.to_string().is_empty());
}

#[test]
fn warnings() {
    let absent = Smoothing::gaussian([0.1, 0.0]).estimate(&bowl, &[2.0, 3.0]).unwrap();
    assert!(absent.gradient[1].is_nan() && absent.warnings.contains(&Warning::Absent(vec![1])));
    for warning in [
        Warning::BlindToJumps,
        Warning::Flat,
        Warning::RareEvents,
        Warning::Unperturbed(vec![0]),
        Warning::HiddenJump(Location::caller()),
        Warning::Diverged(Location::caller()),
        Warning::NotBranchy(Location::caller()),
        Warning::UndeclaredNoise,
        Warning::Unrolled("a loop".to_owned()),
        Warning::Unresolved(1),
        Warning::ToleranceNotMet(0.5),
    ] {
        assert!(
            absent.clone().with_warning(warning.clone()).warnings.contains(&warning) && !warning.to_string().is_empty()
        );
    }
}

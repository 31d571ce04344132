//! Losses that give only values, or their own gradient.

use mollifier::estimators::{Pathwise, Score};
use mollifier::{Error, Precision, Problem, Smoothing, Warning, WithGradient};
use statrs::distribution::{ContinuousCDF, Normal};

use super::Tally;
use crate::support::{assert_error, density, named, timeless};

fn cliff(x: &[f64]) -> f64 {
    x[0] + 1000.0 * f64::from(x[0] > 3.3)
}

fn first_axis(gradient: &mut [f64]) {
    gradient.fill(0.0);
    gradient[0] = 1.0;
}

#[test]
fn rare_events_and_heavy_tails_are_warned_of_for_any_number_of_inputs() {
    let penalty = |x: &[f64]| x[0] + 1000.0 * (x[0] - 2.8).max(0.0).powi(2);
    let penalty_slope = 1.0 + 2000.0 * (density(2.8) - 2.8 * Normal::standard().sf(2.8));
    let slanted = |x: &[f64]| x[0] + 1000.0 * f64::from(x.iter().sum::<f64>() > 3.3 * (x.len() as f64).sqrt());
    for inputs in [1, 2, 3, 30] {
        let check = |name: &str, loss: &dyn mollifier::Loss, truth: f64| {
            Tally::of_default(loss, inputs, truth).assert_never_confidently_wrong(&format!("{name} of {inputs}"));
        };
        check("a cliff", &cliff, 1.0 + 1000.0 * density(3.3));
        check("a slanted cliff", &slanted, 1.0 + 1000.0 * density(3.3) / (inputs as f64).sqrt());
        check("a penalty", &penalty, penalty_slope);
        check("an exponential", &|x: &[f64]| (4.0 * x[0]).exp(), 4.0 * 8f64.exp());
    }
}

#[test]
fn a_cliff_is_not_taken_for_the_exact_slope_before_it_also_to_a_tolerance() {
    let with_gradient = WithGradient::new(|x: &[f64], gradient: &mut [f64]| {
        first_axis(gradient);
        cliff(x)
    });
    let smoothing = Smoothing::gaussian(1.0);
    for smoothing in [smoothing.clone(), smoothing.tolerance(0.1).budget(20_000)] {
        Tally::new(&smoothing, &with_gradient, 3, 1.0 + 1000.0 * density(3.3))
            .assert_never_confidently_wrong("a cliff");
    }
}

#[test]
fn easy_losses_are_covered_without_a_warning() {
    for inputs in [1, 2, 3, 30] {
        let check = |name: &str, loss: &dyn mollifier::Loss, truth: f64| {
            Tally::of_default(loss, inputs, truth).assert_covered(&format!("{name} of {inputs}"));
        };
        check("a step", &|x: &[f64]| f64::from(x[0] > 0.5), density(0.5));
        check("a cubic", &|x: &[f64]| x[0].powi(3) + x.iter().sum::<f64>(), 4.0);
        check("an exponential", &|x: &[f64]| x[0].exp(), 0.5f64.exp());
    }
    let line = WithGradient::new(|x: &[f64], gradient: &mut [f64]| {
        first_axis(gradient);
        x[0]
    });
    Tally::of_default(&line, 5, 1.0).assert_covered("a line");
}

#[test]
fn one_heavy_tailed_derivative_among_many_is_warned_of() {
    let loss = |rate: f64| {
        WithGradient::new(move |x: &[f64], gradient: &mut [f64]| {
            gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = 3.0 * x * x);
            gradient[0] = rate * (rate * x[0]).exp();
            (rate * x[0]).exp() + x[1..].iter().map(|x| x.powi(3)).sum::<f64>()
        })
    };
    let warned = |rate: f64| {
        let smoothing = Smoothing::gaussian(1.0).estimator(Pathwise);
        Tally::new(&smoothing, &loss(rate), 50, 0.0).share_with(Warning::RareEvents)
    };
    assert!(warned(4.0) > 0.9 && warned(0.5) < 0.05, "{} and {}", warned(4.0), warned(0.5));
}

#[test]
fn an_interval_has_no_zero_width_where_no_sample_met_the_jump() {
    let far_step = |x: &[f64]| f64::from(x[0] > 5.0);
    for estimator in named("score difference least-squares auto") {
        let estimate = Smoothing::gaussian(1.0).estimator(estimator).estimate(&far_step, &[0.0; 3]).unwrap();
        assert!(estimate.interval[0][1] > density(5.0) && estimate.warnings.contains(&Warning::Flat), "{estimate}");
    }
}

#[test]
fn noise_that_rounding_nearly_swallows_is_warned_of() {
    let problem = Problem::built_in("pinball-bank").unwrap();
    let warnings = |sigma: f64, precision: Precision| {
        Smoothing::gaussian(sigma).precision(precision).estimate(&*problem.loss, &problem.point).unwrap().warnings
    };
    assert_eq!(warnings(1e-6, Precision::F32), [Warning::Rounding]);
    assert_eq!((warnings(1e-6, Precision::F64), warnings(1e-2, Precision::F32)), (vec![], vec![]));
    for inputs in [1, 30] {
        let offset = |constant: f64| {
            let smoothing = Smoothing::gaussian(1.0).estimator(Score);
            smoothing.estimate(&|x: &[f64]| constant + x[0], &vec![0.0; inputs]).unwrap().warnings
        };
        assert_eq!((offset(1e16), offset(1e9)), (vec![Warning::Rounding], vec![]));
    }
}

#[test]
fn the_unit_of_the_loss_changes_no_doubt() {
    let in_unit = |unit: f64| {
        let estimate = Smoothing::gaussian(1.0).estimate(&|x: &[f64]| unit * x[0].powi(3), &[0.0; 3]).unwrap();
        assert_eq!(estimate.warnings, [], "{estimate}");
        estimate.interval[0][1] / unit
    };
    for unit in [1e200, 1e-200] {
        assert!((in_unit(unit) / in_unit(1.0) - 1.0).abs() < 1e-12);
    }
}

#[test]
fn an_estimator_that_draws_normal_noise_refuses_gumbel_noise() {
    let estimate = Smoothing::gumbel(1.0).estimator(crate::examples::own_estimator::OneSided).estimate(&cliff, &[0.0]);
    assert_error(estimate, &["needs Gaussian noise"]);
}

#[test]
fn a_loss_may_be_undefined_beyond_the_samples() {
    // The noise of 100 inputs lies within a radius of 13, and the pairs that look into the tails near 19.
    let inside = |x: &[f64]| x[0] + (200.0 - x.iter().map(|x| x * x).sum::<f64>()).sqrt();
    let smoothing = Smoothing::gaussian(1.0);
    let estimate = smoothing.estimate(&inside, &[0.0; 100]).unwrap();
    assert!(estimate.choice.as_ref().unwrap().contains("tails were not checked"), "{estimate}");

    let mut request = smoothing.ask(&[0.0; 100], 1).unwrap();
    assert!(matches!(request.tell(0, &[f64::NAN]), Err(Error::Invalid { .. })));
    let values: Vec<f64> = request.points().iter().map(inside).collect();
    values.iter().enumerate().for_each(|(index, &value)| request.tell(index, &[value]).unwrap());
    assert_eq!(timeless(request.estimate().unwrap()), timeless(estimate));
}

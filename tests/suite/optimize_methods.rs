//! The methods that the default shares its budget between, and how it shares it.

use std::f64::consts::TAU;
use std::ops::ControlFlow;
use std::time::Duration;

use mollifier::estimators::Score;
use mollifier::{Minimum, Noisy, Optimizer, Schedule, Smoothing, Step, Stop, Stream};

use crate::support::{assert_error, moments};

/// A quadratic whose axes differ by a factor of 1000, and are turned by a reflection. Its least value is 0.
fn ellipsoid(x: &[f64]) -> f64 {
    let n = x.len() as f64;
    let shift = 2.0 * x.iter().sum::<f64>() / n;
    x.iter().enumerate().map(|(j, x)| 1e6f64.powf(j as f64 / (n - 1.0)) * (x - shift).powi(2)).sum()
}

fn cost_to_reach(target: f64, optimizer: Optimizer, loss: fn(&[f64]) -> f64, start: &[f64]) -> u64 {
    let watch = |step: &Step| if step.best < Some(target) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let minimum = optimizer.budget(100_000).minimize_with(&Smoothing::gaussian(1.0), &loss, start, watch).unwrap();
    assert!(minimum.loss < target, "{minimum}");
    minimum.cost
}

/// pycma takes about 4,000 evaluations on this.
#[test]
fn cma_es_learns_a_shape_and_its_model_saves_evaluations_where_the_loss_pays_for_it() {
    let taking = |time: Duration| cost_to_reach(1e-8, Optimizer::cma_es().evaluation_time(time), ellipsoid, &[3.0; 10]);
    let [cheap, slow] = [Duration::from_nanos(50), Duration::from_secs(1)].map(taking);
    assert!((2000..6000).contains(&cheap) && slow < cheap / 4, "{cheap} {slow}");
}

#[test]
fn the_cheap_form_scales_hundreds_of_inputs() {
    let scaled = |x: &[f64]| x.iter().enumerate().map(|(j, x)| [1.0, 1e2, 1e4][j % 3] * x * x).sum::<f64>();
    assert!(cost_to_reach(1e-6, Optimizer::cma_es(), scaled, &[3.0; 200]) < 60_000);
}

#[test]
fn restarts_find_the_deepest_of_many_valleys() {
    let rastrigin = |x: &[f64]| x.iter().map(|x| x * x + 10.0 * (1.0 - (TAU * x).cos())).sum::<f64>();
    let optimizer = Optimizer::cma_es().bounds(&[[-4.0, 6.0]]).evaluation_time(Duration::from_nanos(50));
    cost_to_reach(1e-8, optimizer, rastrigin, &[3.0; 4]);
}

#[test]
fn cma_es_ends_on_the_bounds_that_hold_the_minimum() {
    let loss = |x: &[f64]| x.iter().enumerate().map(|(j, x)| (x - [3.0, 0.5][j % 2]).powi(2)).sum::<f64>();
    let optimizer = Optimizer::cma_es().bounds(&[[-1.0, 1.0]]).budget(2000);
    let minimum = optimizer.minimize(&Smoothing::gaussian(0.3), &loss, &[0.0; 10]).unwrap();
    assert!(
        minimum.loss - 20.0 < 1e-9 && minimum.x.iter().step_by(2).all(|&x| (1.0 - 1e-9..=1.0).contains(&x)),
        "{minimum}"
    );
}

#[test]
fn noise_that_no_two_points_share_is_averaged_away() {
    for seed in 0..4 {
        let unshared = |x: &[f64], stream: &mut Stream| {
            let bits = x.iter().fold(stream.seed(), |key, x| mollifier::internal::philox(key, x.to_bits(), 0).0);
            ellipsoid(x) + 12f64.sqrt() * (bits as f64 / u64::MAX as f64 - 0.5)
        };
        let minimum =
            Optimizer::adaptive().minimize(&Smoothing::gaussian(1.0).seed(seed), &Noisy::new(unshared), &[3.0; 5]);
        let minimum = minimum.unwrap();
        assert!(ellipsoid(&minimum.x) < 0.03 && minimum.found_by == "cma-es", "{minimum}");
    }
}

#[test]
fn each_method_gets_the_budget_where_it_does_best() {
    // Each of 300 inputs has a staircase of its own, whose lowest step is 0.
    let stairs = |x: &[f64]| x.iter().enumerate().map(|(j, x)| (x - (j % 7) as f64).abs().floor()).sum::<f64>();
    let default = Optimizer::adaptive().minimize(&Smoothing::gaussian(0.3), &stairs, &[3.5; 300]).unwrap();
    let adam = Optimizer::adam(0.2).rate_schedule(Schedule::cosine(1.0, 0.01));
    let tuned = adam.minimize(&Smoothing::gaussian(0.5).estimator(Score).samples(128), &stairs, &[3.5; 300]).unwrap();
    assert!(default.loss <= tuned.loss + 2.0 && default.found_by == "descent", "{default}\n{tuned}");

    let found_by = |loss: fn(&[f64]) -> f64, inputs: usize, budget: u64| {
        let minimum = Optimizer::adaptive()
            .budget(budget)
            .minimize(&Smoothing::gaussian(1.0), &loss, &vec![3.0; inputs])
            .unwrap();
        assert!(minimum.loss < 1e-6, "{minimum}");
        minimum.found_by
    };
    assert_eq!(found_by(ellipsoid, 30, 6000), "polish");
    assert_eq!(found_by(|x| (1e3 * ellipsoid(x)).floor(), 5, 6000), "cma-es");
    assert_eq!(found_by(|x| (x[0] - 3.0).abs(), 1, 100), "start");
}

#[test]
fn the_descent_needs_no_rate_and_spends_its_budget() {
    for (unit, distance, budget) in [(1e-9, 1.0, 5000), (1e9, 1e4, 20_000), (1.0, 10.0, 300_000)] {
        let loss = |x: &[f64]| unit * x.iter().map(|x| (x - distance).abs()).sum::<f64>();
        let minimum =
            Optimizer::descent().budget(budget).minimize(&Smoothing::gaussian(1.0), &loss, &[0.0; 8]).unwrap();
        assert!(minimum.loss < 0.05 * unit && minimum.cost > budget - 70, "{minimum}");
    }
}

#[test]
fn the_reported_loss_has_no_part_in_the_choice() {
    // All points are equal, so the draws that choose between them are luck alone. Reporting those would be too low by
    // most of a standard error.
    let flat = Noisy::new(|x: &[f64], stream: &mut Stream| {
        mollifier::internal::philox(stream.seed(), x[0].to_bits(), 0).0 as f64 / u64::MAX as f64 - 0.5
    });
    let run =
        |seed| Optimizer::adaptive().budget(600).minimize(&Smoothing::gaussian(1.0).seed(seed), &flat, &[0.0]).unwrap();
    let (mean, deviation) = moments((0..400).map(run).map(|minimum: Minimum| minimum.loss / minimum.std_error));
    assert!(mean.abs() < 4.0 / 20.0 && (deviation - 1.0).abs() < 0.2, "{mean} {deviation}");
}

#[test]
fn a_time_limit_ends_the_search_and_paces_it() {
    let limit = Duration::from_millis(200);
    let smoothing = Smoothing::gaussian(1.0);
    let noisy = Noisy::new(|x: &[f64], stream: &mut Stream| x[0].abs() + stream.normal());
    for optimizer in [Optimizer::adaptive(), Optimizer::descent(), Optimizer::adam(0.1)] {
        let minimum = optimizer.time_limit(limit).minimize(&smoothing, &noisy, &[3.0]).unwrap();
        assert!(minimum.stop == Stop::Time && minimum.seconds >= 0.18 && minimum.std_error > 0.0, "{minimum}");
    }
    let optimizer = Optimizer::adaptive().time_limit(Duration::from_secs(3600));
    assert_eq!(optimizer.clone().budget(100).minimize(&smoothing, &noisy, &[3.0]).unwrap().stop, Stop::Budget);
    assert_error(optimizer.search(&smoothing, &[3.0]), &["takes no time limit"]);
    assert_error(optimizer.time_limit(Duration::ZERO).minimize(&smoothing, &noisy, &[3.0]), &["must be positive"]);
    assert_error(Optimizer::cma_es().minimize(&smoothing.estimator(Score), &noisy, &[3.0]), &["takes no estimator"]);
}

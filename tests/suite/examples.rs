//! The examples, as tests.

#![allow(dead_code, reason = "each example has a `main`")]

use mollifier::estimators::{Pathwise, Score};
use mollifier::{Loss, Program, Smoothing, Warning, Width};

use crate::support::{assert_calibrated, density, dot, mean_and_error, over_seeds, timeless};

#[path = "../../examples/argmax.rs"]
pub mod argmax;
#[path = "../../examples/avoid_box.rs"]
pub mod avoid_box;
#[path = "../../examples/call_center.rs"]
pub mod call_center;
#[path = "../../examples/fit_moments.rs"]
pub mod fit_moments;
#[path = "../../examples/identify_box.rs"]
pub mod identify_box;
#[path = "../../examples/inventory.rs"]
mod inventory;
#[path = "../../examples/newsvendor.rs"]
pub mod newsvendor;
#[path = "../../examples/own_estimator.rs"]
pub mod own_estimator;
#[path = "../../examples/policy.rs"]
mod policy;
#[path = "../../examples/queue.rs"]
mod queue;
#[path = "../../examples/reshape_mesh.rs"]
pub mod reshape_mesh;
#[path = "../../benches/simulator/model.rs"]
pub mod simulator;
#[path = "../../examples/thermostat.rs"]
mod thermostat;

pub fn each_branchy(check: impl Fn(&dyn Loss, &[f64], Smoothing)) {
    check(&thermostat::loss(), &thermostat::point(), Smoothing::gaussian(thermostat::SIGMA));
    check(&inventory::loss(), &inventory::point(), Smoothing::gaussian(inventory::SIGMA));
    check(&policy::loss(), &policy::point(), Smoothing::gaussian(policy::SIGMA));
}

fn auto_agrees_with_a_long_score_run(loss: &dyn Loss, point: &[f64], sigma: f64) {
    let smoothing = Smoothing::gaussian(sigma);
    let auto = smoothing.clone().samples(8192).estimate(loss, point).unwrap();
    let score = smoothing.estimator(Score).sampler(mollifier::Sampler::Mirrored);
    let long = score.clone().samples(60_000).seed(1).estimate(loss, point).unwrap();
    assert!(
        long.relative_error() < 0.3 && auto.warnings.iter().all(|warning| *warning == Warning::RareEvents),
        "{long}\n{auto}"
    );
    for j in 0..point.len() {
        // Twice the 95% interval is about 4 standard errors, and more if there are few degrees of freedom.
        let reach = (auto.interval[j][1] - auto.interval[j][0]).hypot(long.interval[j][1] - long.interval[j][0]);
        assert!((auto.gradient[j] - long.gradient[j]).abs() <= reach, "input {j}:\n{auto}\n{long}");
    }
    assert_calibrated(&score, loss, point, &long.gradient, 4.0 * long.relative_error());
    assert_auto_is_the_slope_of_the_values(loss, point, sigma, &long.gradient);
}

/// Two estimators can share a fault. The central difference of smoothed values along `direction` rests on neither.
fn assert_auto_is_the_slope_of_the_values(loss: &dyn Loss, point: &[f64], sigma: f64, direction: &[f64]) {
    const SEEDS: u64 = 16;
    /// In standard deviations. The difference's relative bias is of the order of its square over 6, or 1%.
    const STEP: f64 = 0.25;
    const BIAS: f64 = 0.02;
    let smoothing = Smoothing::gaussian(sigma).samples(8192);
    let step = STEP * sigma / dot(direction, direction).sqrt();
    let [above, below] = [step, -step].map(|step| {
        let moved: Vec<f64> = point.iter().zip(direction).map(|(x, way)| x + step * way).collect();
        over_seeds(&smoothing.clone().estimator(Score), loss, &moved, SEEDS)
    });
    let (slope, slope_error) =
        mean_and_error(above.iter().zip(&below).map(|(above, below)| (above.value() - below.value()) / (2.0 * step)));
    let (found, error) =
        mean_and_error(over_seeds(&smoothing, loss, point, SEEDS).iter().map(|run| dot(&run.gradient, direction)));
    let reach = 4.0 * error.hypot(slope_error) + BIAS * slope;
    assert!((found - slope).abs() <= reach, "{found} ± {error} should be {slope} ± {slope_error}");
}

#[test]
fn auto_agrees_with_score_on_every_simulation() {
    auto_agrees_with_a_long_score_run(&thermostat::loss(), &thermostat::point(), thermostat::SIGMA);
    auto_agrees_with_a_long_score_run(&inventory::loss(), &inventory::point(), inventory::SIGMA);
    auto_agrees_with_a_long_score_run(&policy::loss(), &policy::point(), policy::SIGMA);
    auto_agrees_with_a_long_score_run(&queue::loss(), &queue::point(), queue::SIGMA);
}

fn lanes_equal_scalars(loss: &dyn Loss, point: &[f64], smoothing: Smoothing) {
    let run = |smoothing: &Smoothing, width| {
        timeless(smoothing.clone().samples(96).width(width).estimate(loss, point).unwrap())
    };
    let (score, pathwise) = (smoothing.clone().estimator(Score), smoothing.estimator(Pathwise));
    for width in Width::available() {
        assert_eq!(run(&score, width), run(&score, Width::Scalar));
        assert_close(&run(&pathwise, width).gradient, &run(&pathwise, Width::Scalar).gradient);
    }
}

#[track_caller]
fn assert_close(a: &[f64], b: &[f64]) {
    let scale = b.iter().fold(0.0, |largest: f64, b| largest.max(b.abs()));
    assert!(a.iter().zip(b).all(|(a, b)| (a - b).abs() <= 1e-9 * scale), "{a:?} against {b:?}");
}

#[test]
fn lanes_equal_scalars_on_every_simulation() {
    each_branchy(lanes_equal_scalars);
    let simulator = simulator::Simulator::new(9);
    lanes_equal_scalars(&Program::new(&simulator), &simulator.point(), Smoothing::gaussian(0.1));
}

#[test]
fn reverse_mode_equals_forward_mode_on_every_simulation() {
    use mollifier::internal::{Answers, Batch, Mode};
    let both_modes = |loss: &dyn Loss, point: &[f64], _: Smoothing| {
        let (streams, len): (Vec<u64>, _) = ((0..50).collect(), 50);
        let points: Vec<f64> =
            (0..point.len() * len).map(|cell| point[cell / len] + 0.02 * (cell as f64).sin()).collect();
        let [forward, reverse] = [Mode::Forward, Mode::Reverse].map(|mode| {
            let (precision, width, mut answers) = (mollifier::Precision::F64, Width::best(), Answers::default());
            let batch = Batch {
                points: &points,
                stride: len,
                inputs: point.len(),
                streams: &streams,
                gradients: true,
                mode: Some(mode),
                precision,
                width,
                lap_limit: 1000,
                is_tentative: false,
            };
            loss.evaluate(&batch, &mut answers).map(|()| answers.gradients).unwrap()
        });
        assert!(forward.iter().any(|slope| *slope != 0.0));
        assert_close(&reverse, &forward);
    };
    each_branchy(both_modes);
    let simulator = simulator::Simulator::new(9);
    both_modes(&Program::new(&simulator), &simulator.point(), Smoothing::gaussian(0.1));
}

#[test]
fn an_estimator_of_ones_own_gets_error_bars_and_a_cost() {
    let smoothing = Smoothing::gaussian(0.2).estimator(own_estimator::OneSided).samples(512);
    let runs = assert_calibrated(&smoothing, &|x: &[f64]| f64::from(x[0] > 0.0), &[0.1], &[density(0.5) / 0.2], 0.0);
    assert_eq!((runs[0].estimator.as_str(), runs[0].cost), ("one-sided", 512));
}

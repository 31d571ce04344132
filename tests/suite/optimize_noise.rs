//! Minimizing a loss with noise, declared or not.

use std::sync::Mutex;

use mollifier::internal::philox;
use mollifier::{Minimum, Noisy, Optimizer, Smoothing, Stream, minimize};

use crate::optimize::timeless;

fn bowl(x: &[f64]) -> f64 {
    x.iter().map(|x| (x - 1.0).powi(2)).sum()
}

/// A uniform number that depends on the point and the stream, so that the two sides of a pair do not share it.
fn unshared(x: &[f64], stream: &mut Stream) -> f64 {
    let bits = x.iter().fold(stream.seed(), |key, x| philox(key, x.to_bits(), 0).0);
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

fn warns(minimum: &Minimum, text: &str) -> bool {
    minimum.warnings.iter().any(|warning| warning.contains(text))
}

#[test]
fn a_noisy_run_from_the_minimum_gives_the_start_back() {
    // Smoothing moves the minimum of this valley away from (1, 1).
    let valley = |x: &[f64]| 100.0 * (x[1] - x[0] * x[0]).powi(2) + (1.0 - x[0]).powi(2);
    let loss = Noisy::new(|x: &[f64], stream: &mut Stream| valley(x) + stream.normal());
    for optimizer in [Optimizer::adaptive(), Optimizer::adam(0.1), Optimizer::sgd(1e-4)] {
        let minimum = optimizer.minimize(&Smoothing::gaussian(0.5), &loss, &[1.0, 1.0]).unwrap();
        assert!(minimum.x == [1.0, 1.0] && warns(&minimum, "no point was better than the start"), "{minimum}");
        assert!(minimum.loss.abs() < 4.0 * minimum.std_error && minimum.cost <= 20_000, "{minimum}");
    }
}

#[test]
fn outliers_do_not_wreck_a_run_and_still_count_in_its_loss() {
    for (share, outlier) in [(0.01, 1000.0), (0.01, -1000.0), (0.1, 1e12)] {
        let loss =
            Noisy::new(
                |x: &[f64], stream: &mut Stream| {
                    if unshared(x, stream) < share { outlier } else { bowl(x) + (unshared(x, stream) - 0.5) / 5.0 }
                },
            );
        for optimizer in [Optimizer::adaptive(), Optimizer::adam(0.05), Optimizer::sgd(0.01)] {
            let run = |threads| {
                timeless(optimizer.minimize(&Smoothing::gaussian(0.3).threads(threads), &loss, &[0.0; 10]).unwrap())
            };
            let minimum = run(1);
            assert!(bowl(&minimum.x) < 0.05 && warns(&minimum, "were outliers"), "{optimizer:?}: {minimum}");
            assert!((minimum.loss - share * outlier).abs() < 4.0 * minimum.std_error, "{minimum}");
            assert_eq!(minimum, run(3));
        }
    }
}

#[test]
fn a_rare_reward_on_one_side_is_followed_and_not_taken_for_outliers() {
    let loss = Noisy::new(|x: &[f64], stream: &mut Stream| {
        (x[0] * x[0] + x[1] * x[1] + unshared(x, stream)) / 100.0 - if x[0] > 2.2 { 10.0 } else { 0.0 }
    });
    for seed in 0..4 {
        let minimum = minimize(&Smoothing::gaussian(0.5).seed(seed), &loss, &[0.0; 2]).unwrap();
        assert!(minimum.loss < -9.8 && minimum.warnings.is_empty(), "{minimum}");
    }
}

#[test]
fn a_rare_cost_that_the_stream_decides_is_not_taken_for_outliers() {
    // The mean is (x − 1)² + 0.04·50·(x + 1)², which is least at −1/3.
    let loss = Noisy::new(|x: &[f64], stream: &mut Stream| {
        bowl(x) + if stream.uniform() < 0.04 { 50.0 * (x[0] + 1.0).powi(2) } else { 0.0 }
    });
    for seed in 0..8 {
        let minimum = minimize(&Smoothing::gaussian(0.05).seed(seed), &loss, &[1.0]).unwrap();
        assert!((minimum.x[0] + 1.0 / 3.0).abs() < 0.25 && minimum.warnings.is_empty(), "{minimum}");
    }
}

#[test]
fn a_larger_budget_buys_more_steps_and_narrower_noise() {
    // Smoothing moves its minimum from 0 to −σ².
    let skewed = Noisy::new(|x: &[f64], stream: &mut Stream| (2.0 * x[0]).exp() - 2.0 * x[0] + unshared(x, stream));
    let run =
        |budget| Optimizer::descent().budget(budget).minimize(&Smoothing::gaussian(1.0), &skewed, &[1.0]).unwrap();
    let short = run(20_000);
    let long = run(500_000);
    assert!(long.iterations > 2 * short.iterations && long.history.last().unwrap().sigma_factor < 0.2, "{long}");
    assert!(long.x[0].abs() < 0.025, "{long}");
}

#[test]
fn noise_that_was_not_declared_is_noticed_and_no_lucky_draw_is_reported() {
    // The second loss has no noise near the start.
    for (optimizer, quiet_below) in
        [Optimizer::adaptive(), Optimizer::adam(0.05)].into_iter().flat_map(|one| [(one.clone(), -9.0), (one, 0.0)])
    {
        let state = Mutex::new(0);
        let loss = |x: &[f64]| {
            let mut state = state.lock().unwrap();
            *state += 1;
            let uniform = philox(1, *state, 0).0 as f64 / u64::MAX as f64;
            bowl(x) + if x[0] < quiet_below { 0.0 } else { uniform - 0.5 }
        };
        let minimum = optimizer.minimize(&Smoothing::gaussian(0.2).threads(1), &loss, &[-2.0; 2]).unwrap();
        assert!(warns(&minimum, "noise that was not declared") && minimum.cost <= 20_000, "{minimum}");
        // There are 1000 fresh draws, with a variance of 1/12.
        let error = (12.0f64 * 1000.0).sqrt().recip();
        assert!((minimum.std_error / error - 1.0).abs() < 0.1, "{minimum}");
        assert!((minimum.loss - bowl(&minimum.x)).abs() < 4.0 * error && minimum.loss < 0.5, "{minimum}");
    }
}

#[test]
fn rounding_that_varies_is_not_taken_for_noise() {
    for floor in [0.0, 5.0] {
        let calls = Mutex::new(0u32);
        let loss = |x: &[f64]| {
            let mut calls = calls.lock().unwrap();
            *calls += 1;
            (bowl(x) + floor) * (1.0 + f64::from(*calls % 7) * f64::from(f32::EPSILON))
        };
        let minimum = minimize(&Smoothing::gaussian(0.2).threads(1), &loss, &[0.0; 3]).unwrap();
        assert!(minimum.warnings.is_empty() && minimum.std_error == 0.0, "{minimum}");
    }
}

//! Minimizing.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mollifier::estimators::{self, Crisp, Crossing, Score};
use mollifier::{
    Loss, Minimum, Noisy, OnFailure, Optimizer, Precision, Problem, Real, Scalar, Schedule, Smoothing, Stop, Stream,
    WithGradient, minimize, scalar_program,
};
use mollifier_emulator::Emulator;

use crate::support::{assert_error, moments};

pub fn timeless(mut minimum: Minimum) -> Minimum {
    minimum.seconds = 0.0;
    minimum
}

fn solve(problem: &Problem, smoothing: &Smoothing, budget: u64) -> Minimum {
    let optimizer = Optimizer::adaptive().budget(budget);
    let optimizer = problem.bounds.iter().fold(optimizer, |optimizer, bounds| optimizer.bounds(bounds));
    let minimum = optimizer.minimize(smoothing, &*problem.loss, &problem.point).unwrap();
    let again = smoothing.evaluate(&*problem.loss, &minimum.x).unwrap()[0];
    assert!(minimum.cost <= budget && (minimum.loss - again).abs() <= 1e-12, "{minimum}");
    minimum
}

fn median_loss(problem: &Problem, budget: u64, seeds: u64) -> f64 {
    let mut losses: Vec<f64> =
        (0..seeds).map(|seed| solve(problem, &problem.smoothing().seed(seed), budget).loss).collect();
    losses.sort_by(f64::total_cmp);
    losses[losses.len() / 2]
}

/// The bars are about what CMA-ES reaches at a cost of 19,200: see `python/benches/optimizers.py`.
#[test]
fn the_default_solves_the_tables_at_a_small_cost() {
    for (name, bar) in [("pinball-bank", 0.0083), ("crowded-table", 0.008), ("steered-pinball", 0.0006)] {
        let loss = median_loss(&Problem::built_in(name).unwrap(), 1920, 9);
        assert!(loss <= bar, "{name}: {loss}");
    }
}

#[test]
fn two_balls_reach_the_loss_of_the_best_controls() {
    let loss = median_loss(&Problem::built_in("two-balls").unwrap(), 1000, 1);
    assert!((1.39..=1.40).contains(&loss), "{loss}");
}

#[test]
fn a_flat_start_is_left_by_the_default_and_never_by_the_crisp_gradient() {
    let scene = "[smoothing]\nat = 0\nsigma = 0.05\nbounds = [-4, 4]\n\
        [billiards]\nhalf_size = [1.5, 1]\nsteps = 25\ndt = 0.06\ndrag = 0.96\ninputs = 'forces'\n\
        balls = [{ start = [-0.6, 0], radius = 0.1 }, { start = [0, 0.1], radius = 0.1, target = [0.5, -0.3] }]";
    let problem = Problem::parse("push", scene).unwrap();
    assert!(median_loss(&problem, 2000, 3) < 0.01);
    assert!(solve(&problem, &problem.smoothing().estimator(Score), 20_000).loss < 0.05);
    for name in ["crisp", "crisp-difference"] {
        let stuck = solve(&problem, &problem.smoothing().estimator(estimators::by_name(name).unwrap()), 2000);
        assert!(stuck.history.iter().all(|step| step.x == problem.point) && stuck.x == problem.point, "{stuck}");
        assert!(stuck.warnings.iter().any(|warning| warning.contains("no point was better than the start")));
    }
}

#[test]
fn the_noise_takes_the_shape_of_a_narrow_valley() {
    let valley =
        |x: &[f64]| x.windows(2).map(|x| 100.0 * (x[1] - x[0] * x[0]).powi(2) + (1.0 - x[0]).powi(2)).sum::<f64>();
    let minimum = minimize(&Smoothing::gaussian(1e-3), &valley, &[-1.0; 6]).unwrap();
    assert!(minimum.x.iter().all(|x| (x - 1.0).abs() < 1e-4), "{minimum}");
}

#[test]
fn a_sigma_that_is_too_small_for_many_inputs_does_not_hold_the_search_back() {
    // The start is in a dent of its own, with a loss of 49. Only wide noise sees the bowl.
    let dented =
        |x: &[f64]| x.iter().map(|x| x * x + 10.0 * (1.0 - (std::f64::consts::TAU * x).cos())).sum::<f64>() / 100.0;
    let optimizer = Optimizer::adaptive().bounds(&[[-10.0, 10.0]]).budget(5000);
    let minimum = optimizer.minimize(&Smoothing::gaussian(0.05), &dented, &[7.0; 100]).unwrap();
    assert!(minimum.loss < 20.0, "{minimum}");
}

#[test]
fn a_noisy_loss_ends_near_its_minimum_and_not_at_a_lucky_draw() {
    let loss = Noisy::new(|x: &[f64], stream: &mut Stream| x[0] * x[0] + 10.0 * stream.normal());
    for optimizer in [Optimizer::adaptive(), Optimizer::adam(0.1).budget(20_000)] {
        let run = |seed| optimizer.minimize(&Smoothing::gaussian(0.1).seed(seed), &loss, &[3.0]).unwrap();
        let minima: Vec<Minimum> = (0..20).map(run).collect();
        // The last 1000 evaluations are the fresh draws.
        let error = 10.0 / 1000f64.sqrt();
        for minimum in &minima {
            assert!(
                minimum.x[0].abs() < 0.05 && minimum.loss.abs() < 4.0 * error && minimum.cost <= 20_000,
                "{minimum}"
            );
            assert!((minimum.std_error / error - 1.0).abs() < 0.1 && minimum.history[1].best.is_none(), "{minimum}");
        }
        assert!(moments(minima.iter().map(|minimum| minimum.loss)).0.abs() < 4.0 * error / 20f64.sqrt());
    }
}

#[test]
fn adam_and_sgd_take_the_steps_of_their_formulas() {
    let bowl = WithGradient::new(|x: &[f64], gradient: &mut [f64]| {
        gradient[0] = 2.0 * x[0];
        x[0] * x[0]
    });
    // Adam's second step, from gradients of 2 and 1.8.
    let second = 0.1 * ((0.09 * 2.0 + 0.1 * 1.8) / 0.19) / ((0.0099 * 4.0 + 0.01 * 3.24) / 0.0199f64).sqrt();
    let cases = [
        (Optimizer::adam(0.1), [0.9, 0.9 - second]),
        (Optimizer::adam(0.2).relative_to_sigma(), [0.9, 0.9 - second]),
        (Optimizer::sgd(0.1).momentum(0.5), [0.8, 0.8 - 0.1 * (1.0 + 1.6)]),
        (Optimizer::sgd(0.1).momentum(0.0).clip(0.5), [0.95, 0.9]),
        (Optimizer::sgd(0.1).momentum(0.0).rate_schedule(Schedule::geometric(1.0, 0.125)), [0.8, 0.8 - 0.05 * 1.6]),
        (Optimizer::sgd(0.1).bounds(&[[0.7, f64::INFINITY]]), [0.8, 0.7]),
    ];
    for (optimizer, expected) in cases {
        let minimum = optimizer
            .clone()
            .iterations(3)
            .minimize(&Smoothing::gaussian(0.5).estimator(Crisp), &bowl, &[1.0])
            .unwrap();
        assert!(
            (0..2).all(|k| (minimum.history[k + 2].x[0] - expected[k]).abs() < 1e-12),
            "{optimizer:?}: {:?}",
            minimum.history
        );
        assert_eq!((minimum.stop, minimum.iterations, minimum.cost), (Stop::Iterations, 3, 1 + 3 * 5 + 1));
    }
}

#[test]
fn sigma_follows_its_schedule() {
    let widest = AtomicU64::new(0);
    let flat = |x: &[f64]| 0.0 * widest.fetch_max(x[0].abs().to_bits(), Relaxed) as f64;
    let optimizer = Optimizer::adam(0.1).sigma_schedule(Schedule::geometric(100.0, 0.01)).iterations(4);
    let mut reaches = Vec::new();
    let watch = |_: &_| {
        reaches.push(f64::from_bits(widest.swap(0, Relaxed)));
        ControlFlow::Continue(())
    };
    optimizer.minimize_with(&Smoothing::gaussian(1.0), &flat, &[0.0], watch).unwrap();
    assert!(
        reaches[1..].iter().zip([100.0, 10.0, 1.0, 0.1]).all(|(reach, sigma)| (1.5..5.0).contains(&(reach / sigma))),
        "{reaches:?}"
    );
}

#[test]
fn every_estimator_keeps_to_the_budget_and_gets_downhill() {
    let problem = Problem::built_in("triangle-distance").unwrap();
    for estimator in estimators::all() {
        let smoothing = problem.smoothing().estimator(estimator.clone()).budget(300);
        for optimizer in [Optimizer::adaptive(), Optimizer::adam(0.05), Optimizer::sgd(0.1)] {
            let minimum = optimizer.budget(9000).minimize(&smoothing, &*problem.loss, &[0.9, -0.9]).unwrap();
            assert!(
                minimum.loss < 1e-3 && minimum.cost <= 9000 && minimum.stop == Stop::Budget,
                "{estimator:?}: {minimum}"
            );
        }
    }
}

#[test]
fn a_step_gets_the_samples_that_its_estimator_needs() {
    let problem = Problem::built_in("sphere").unwrap();
    for estimator in estimators::all() {
        let smoothing = problem.smoothing().estimator(estimator);
        assert_eq!(
            Optimizer::adaptive()
                .iterations(2)
                .minimize(&smoothing, &*problem.loss, &problem.point)
                .unwrap()
                .iterations,
            2
        );
    }
}

#[test]
fn the_result_is_the_best_point_that_was_evaluated_and_none_is_outside_if_asked() {
    for (optimizer, stays_inside) in
        [Optimizer::adaptive(), Optimizer::adam(0.2)].into_iter().flat_map(|one| [(one.clone(), true), (one, false)])
    {
        let (calls, least) = (AtomicU64::new(0), AtomicU64::new(u64::MAX));
        let loss = |x: &[f64]| {
            let (value, is_inside) = (5.0 + x[0] + (x[1] - 0.3).abs(), x[0] >= 0.0 && x[1].abs() <= 1.0);
            calls.fetch_add(1, Relaxed);
            least.fetch_min(if is_inside { value.to_bits() } else { u64::MAX }, Relaxed);
            if is_inside || !stays_inside { Ok(value) } else { Err("outside") }
        };
        let optimizer = optimizer.bounds(&[[0.0, f64::INFINITY], [-1.0, 1.0]]).budget(3000);
        let optimizer = if stays_inside { optimizer.stay_inside() } else { optimizer };
        let minimum = optimizer.minimize(&Smoothing::gaussian(0.3), &loss, &[2.0, -1.0]).unwrap();
        assert_eq!((minimum.loss.to_bits(), minimum.evaluations), (least.into_inner(), calls.into_inner()));
        assert!(minimum.x[0] >= 0.0 && minimum.loss < 5.02, "{minimum}");
    }
}

#[test]
fn staying_inside_holds_in_single_precision_and_is_refused_for_crossing() {
    fn rising<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        -x[0]
    }
    // The nearest `f32` to 0.1 is above it.
    let optimizer = Optimizer::adaptive().bounds(&[[0.0, 0.1]]).stay_inside().budget(300);
    let smoothing = Smoothing::gaussian(0.1);
    let minimum = optimizer.minimize(&smoothing.clone().precision(Precision::F32), &scalar_program!(rising), &[0.0]);
    assert_eq!(minimum.unwrap().loss, -f64::from(0.1f32.next_down()));
    assert_error(optimizer.minimize(&smoothing.estimator(Crossing), &scalar_program!(rising), &[0.0]), &["`crossing`"]);
}

#[test]
fn too_many_samples_do_not_turn_the_budget_into_one_cloud() {
    let bowl = |x: &[f64]| x.iter().map(|x| (x - 1.0).powi(2)).sum::<f64>();
    for samples in [5000, 65_536, u64::MAX] {
        let minimum = minimize(&Smoothing::gaussian(0.1).samples(samples), &bowl, &[0.0; 10]).unwrap();
        assert!(minimum.loss < 1e-6 && minimum.warnings[0].contains("too few steps"), "{minimum}");
    }
    let noisy = Noisy::new(|x: &[f64], _: &mut Stream| bowl(x));
    let minimum = minimize(&Smoothing::gaussian(0.1).samples(15_000), &noisy, &[0.0; 10]).unwrap();
    assert!(minimum.warnings[0].contains("too few steps"), "{minimum}");
    let asked = Optimizer::adaptive().budget(20_000).iterations(2);
    let minimum = asked.minimize(&Smoothing::gaussian(0.1).samples(5000), &bowl, &[0.0; 10]).unwrap();
    assert!((9900..=10_001).contains(&minimum.cost) && minimum.warnings.is_empty(), "{minimum}");
}

#[test]
fn recorded_runs_count_for_the_budget_and_the_best_point() {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    fn dented<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        CALLS.fetch_add(1, Relaxed);
        let bowl = x[0] * x[0] + x[1] * x[1];
        if x[0] > 1.0 { bowl - 100.0 } else { bowl + (x[1] * 3.0).floor() / 100.0 }
    }
    // The steps are too short to reach the dent, so only the recorded runs see it. With two inputs, a gradient is at
    // most one more call.
    let smoothing = Smoothing::gaussian(1.0).estimator(Crossing).samples(256);
    for budget in (1500..3000).step_by(97) {
        let run = |threads| {
            let optimizer = Optimizer::adam(1e-6).budget(budget);
            timeless(
                optimizer.minimize(&smoothing.clone().threads(threads), &scalar_program!(dented), &[0.0; 2]).unwrap(),
            )
        };
        CALLS.store(0, Relaxed);
        let minimum = run(1);
        assert!(minimum.loss < -90.0 && minimum.cost <= budget, "{minimum}");
        let gradients = (minimum.cost - minimum.evaluations) / 3;
        let calls = CALLS.load(Relaxed);
        assert!((minimum.evaluations..=minimum.evaluations + gradients).contains(&calls), "{calls} calls: {minimum}");
        assert_eq!(minimum, run(3));
    }
}

#[test]
fn threads_change_no_bit_and_a_callback_can_stop() {
    let problem = Problem::built_in("crowded-table").unwrap();
    for smoothing in [problem.smoothing().samples(200), problem.smoothing().estimator(Score).samples(1000)] {
        let [one, three] = [1, 3].map(|threads| timeless(solve(&problem, &smoothing.clone().threads(threads), 6000)));
        assert_eq!(one, three);
        let stop = |step: &mollifier::Step| {
            if step.iteration == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let stopped = Optimizer::adaptive().minimize_with(&smoothing, &*problem.loss, &problem.point, stop).unwrap();
        assert_eq!((stopped.stop, stopped.iterations, stopped.history.len()), (Stop::Requested, 3, 4));
    }
}

#[test]
fn a_long_history_is_thinned_and_a_loss_without_a_minimum_stays_finite() {
    let minimum =
        Optimizer::adaptive().iterations(5000).minimize(&Smoothing::gaussian(1.0), &|x: &[f64]| x[0], &[0.0]).unwrap();
    assert!((512..=1026).contains(&minimum.history.len()) && minimum.history.last().unwrap().iteration == 5000);
    assert!(minimum.loss.is_finite() && minimum.loss < -1e9, "{minimum}");
}

#[test]
fn a_loss_on_a_gpu_is_sampled_there() {
    let (problem, emulator) = (Problem::built_in("triangle-distance").unwrap(), Emulator::default());
    let gpu = emulator.run(&*problem.loss);
    let run = |optimizer: Optimizer, smoothing: &Smoothing, loss: &dyn Loss| {
        optimizer.iterations(4).minimize(smoothing, loss, &[0.9, -0.9])
    };
    let on_gpu = run(Optimizer::adaptive(), &problem.smoothing(), &gpu).unwrap();
    let on_cpu = run(Optimizer::adaptive(), &problem.smoothing().estimator(Score), &*problem.loss).unwrap();
    assert!(!emulator.kernels().is_empty() && (on_gpu.history[4].loss / on_cpu.history[4].loss - 1.0).abs() < 0.05);
    run(Optimizer::adaptive(), &problem.smoothing().estimator(Crisp), &gpu).unwrap();
    assert_error(
        run(Optimizer::adaptive().budget(100), &problem.smoothing().samples(256), &gpu),
        &["does not pay for one step"],
    );
}

#[test]
fn a_search_that_must_see_each_sample_takes_batches_on_a_gpu() {
    #[mollifier::branchy]
    fn root<B: mollifier::Backend>(x: &[Real<B>]) -> Real<B> {
        (x[0].sqrt() - 0.2).powi(2) + (x[1] - 1.3).powi(2)
    }
    let cpu = mollifier::program!(root);
    let smoothing = Smoothing::gaussian(0.3).samples(1024).estimator(Score);
    let adam = || Optimizer::adam(0.1).iterations(3);
    let inside = || adam().bounds(&[[0.0, 5.0]]).stay_inside();
    for optimizer in [inside(), inside().integrality(&[false, true]), adam().on_failure(OnFailure::Skip)] {
        let emulator = Emulator::default();
        let on_gpu = optimizer.minimize(&smoothing, &emulator.run(&cpu), &[0.5, 3.0]).unwrap();
        let on_cpu = optimizer.minimize(&smoothing, &cpu, &[0.5, 3.0]).unwrap();
        let agree = on_gpu.x.iter().zip(&on_cpu.x).all(|(gpu, cpu)| (gpu - cpu).abs() < 1e-9);
        assert!(agree && on_gpu.x[0] < 0.5 && emulator.driver().get("launches") >= 3, "{on_gpu}\n{on_cpu}");

        emulator.driver().set("launch_result", 702);
        assert_error(optimizer.minimize(&smoothing, &emulator.run(&cpu), &[0.5, 3.0]), &["the launch timed out"]);
    }
}

#[test]
fn bad_settings_are_named() {
    let cases = [
        (Optimizer::adam(-1.0), "the rate must be positive"),
        (Optimizer::sgd(1.0).momentum(1.0), "momentum must be at least 0 and below 1"),
        (Optimizer::sgd(1.0).square_decay(0.5), "applies only to Adam"),
        (Optimizer::sgd(1e308).momentum(0.99), "diverged"),
        (Optimizer::adaptive().clip(1.0), "apply only to Adam and SGD"),
        (Optimizer::adam(1.0).sigma_schedule(Schedule::geometric(1.0, 0.0)), "sigma's schedule must have positive"),
        (Optimizer::adaptive().budget(3), "the budget must be at least 16"),
        (Optimizer::adam(1.0).budget(17), "does not pay for one step"),
        (Optimizer::adaptive().iterations(0), "iterations must be at least 1"),
        (Optimizer::adaptive().stay_inside(), "needs bounds"),
        (Optimizer::adaptive().bounds(&[[1.0, -1.0]]), "a least and then a greatest"),
        (Optimizer::adaptive().bounds(&[[1.0, 2.0]]), "input 0 outside its bounds"),
        (Optimizer::adaptive().bounds(&[[0.0, 1.0]; 2]), "have 2 pairs, but there are 1 inputs"),
    ];
    for (optimizer, message) in cases {
        assert_error(optimizer.minimize(&Smoothing::gaussian(1.0), &|x: &[f64]| 9.0 * x[0], &[0.0]), &[message]);
    }
    assert_error(minimize(&Smoothing::gaussian(1.0), &|x: &[f64]| [x[0]; 2], &[0.0]), &["has 2 outputs"]);
    assert_error(minimize(&Smoothing::gaussian(1.0), &|x: &[f64]| x[0].sqrt(), &[1.0]), &["NaN"]);
}

//! What `auto` chooses, what `crossing` counts, sampling to a tolerance, and `diagnose`.

use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mollifier::estimators::Crossing;
use mollifier::{
    Backend, Context, Loss, Problem, Real, Scalar, ScalarObjective, ScalarProgram, Smoothing, Warning, branchy,
    program, scalar_program,
};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::support::{assert_calibrated, assert_covers, density, line_of};

const SOURCE: &str = include_str!("auto.rs");

fn choice(loss: &dyn Loss, point: &[f64]) -> String {
    let estimate = Smoothing::gaussian(1.0).samples(4096).estimate(loss, point).unwrap();
    assert!(estimate.cost <= 4400, "{estimate}");
    estimate.choice.unwrap().split(',').next().unwrap().to_owned()
}

#[test]
fn the_choice_follows_the_loss() {
    fn smooth<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        x.iter().map(|x| x.powi(3)).sum::<Real<B>>() + if x[0] > 0.0 { x[0] } else { 0.0.into() }
    }
    fn one_wall<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        f64::from(x.iter().sum::<Real<B>>() > 0.0).into()
    }
    fn rippled<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        x.iter().map(|x| x + 0.01 * (10.0 * x).floor()).sum()
    }
    // The gradients of a mirrored pair follow from each other, which is no sign of few directions.
    fn bowl<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        rippled(x) + x.iter().map(|x| x * x).sum::<Real<B>>()
    }
    fn hidden<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        f64::from(x.iter().sum::<Real<B>>().to_f64() > 0.0).into()
    }
    assert_eq!(choice(&scalar_program!(smooth), &[0.0; 50]), "pathwise");
    assert_eq!(choice(&scalar_program!(bowl), &[0.0; 50]), "corrected");
    assert_eq!(choice(&scalar_program!(one_wall), &[0.0; 50]), "crossing");
    assert_eq!(choice(&scalar_program!(rippled), &[0.0; 50]), "corrected");
    assert_eq!(choice(&scalar_program!(hidden), &[0.0; 50]), "score");
    assert_eq!(choice(&scalar_program!(one_wall), &[0.0; 2]), "score");
}

#[test]
fn crossing_counts_nested_branches_loops_floors_and_heaps() {
    #[branchy]
    fn nested<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let (mut laps, mut level) = (0, x[2]);
        while level > 0.0 && laps < 2 {
            (level, laps) = (level - 1.0, laps + 1);
        }
        let corner = if x[0] > 0.0 { f64::from(x[1] > 0.0 || x[3] > 100.0) } else { 0.0 };
        corner + laps as f64 + x[3].floor()
    }
    let smoothing = Smoothing::gaussian(1.0).samples(100_000).estimator(Crossing);
    let truth = [density(0.0) / 2.0, density(0.0) / 2.0, density(0.0) + density(1.0), 1.0];
    assert_covers(&smoothing.estimate(&program!(nested), &[0.0; 4]).unwrap(), &truth, 0.01);
    assert_calibrated(&smoothing.clone().samples(2000), &program!(nested), &[0.0; 4], &truth, 0.01);

    fn winner<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        let heap: BinaryHeap<_> = (0..3).map(|i| (x[i].key(), i)).collect(); // the key
        f64::from(heap.peek().is_some_and(|&(_, i)| i == 0)).into()
    }
    // By symmetry, the chance of winning rises with one's own input as `E[max z]/3`.
    let own = 0.5 / std::f64::consts::PI.sqrt();
    assert_covers(
        &smoothing.estimate(&scalar_program!(winner), &[0.0; 3]).unwrap(),
        &[own, -own / 2.0, -own / 2.0],
        0.01,
    );
    let site = smoothing.samples(2000).diagnose(&scalar_program!(winner), &[0.0; 3]).unwrap().branches[0].site;
    assert_eq!((site.file(), site.line()), (file!(), line_of(SOURCE, "// the key")));
}

#[test]
fn sampling_stops_at_the_tolerance_or_says_that_the_budget_ran_out() {
    let problem = Problem::built_in("triangle").unwrap();
    let to = |tolerance, budget| {
        problem.smoothing().tolerance(tolerance).samples(budget).estimate(&*problem.loss, &problem.point).unwrap()
    };
    let (loose, tight, short) = (to(0.05, 1 << 22), to(0.001, 1 << 22), to(1e-6, 5000));
    assert!(loose.converged == Some(true) && tight.converged == Some(true) && 10 * loose.cost < tight.cost);
    assert!((tight.gradient[1] / 5.562115 - 1.0).abs() < 4.0 * 0.001 && tight.relative_error() <= 0.001, "{tight}");
    assert!(short.converged == Some(false) && (4000..=5000).contains(&short.cost), "{short}");
    assert!(matches!(short.warnings[..], [Warning::ToleranceNotMet(_)]));
    // Stopping at the first small error bar must not leave the bars too small. The step's slope is a normal density.
    let step = |x: &[f64]| f64::from(x[0] > 0.5);
    assert_calibrated(&Smoothing::gaussian(1.0).tolerance(0.01), &step, &[0.0], &[density(0.5)], 0.0);
    let flat = problem.smoothing().tolerance(0.1).samples(5000).estimate(&*problem.loss, &[5.0, 5.0]).unwrap();
    assert_eq!(flat.converged, Some(false));
}

#[test]
fn diagnose_names_the_branch_that_jumps_and_the_one_that_does_not() {
    #[branchy]
    fn loss<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let ramp = if x[1] > 0.0 { x[1] } else { 0.0 }; // a kink
        ramp + x[0] - 3.0 * f64::from(x[0] > 0.0) // a jump
    }
    let diagnosis = Smoothing::gaussian(0.5).diagnose(&program!(loss), &[0.1, 0.1]).unwrap();
    let [jump, kink] = &diagnosis.branches[..] else { panic!("{diagnosis}") };
    assert!(diagnosis.misleads && !diagnosis.reaches_no_branch && !diagnosis.is_secretly_noisy);
    assert_eq!((jump.site.line(), jump.jumps, jump.share), (line_of(SOURCE, "// a jump"), jump.crossings, 1.0));
    assert!((jump.gradient[0] / (-3.0 * density(0.2) / 0.5) - 1.0).abs() < 0.05, "{jump:?}");
    assert!(kink.site.line() == line_of(SOURCE, "// a kink") && kink.crossings > 0 && kink.jumps == 0, "{kink:?}");
    let truth = [1.0 - 3.0 * density(0.2) / 0.5, Normal::standard().cdf(0.2)];
    assert!(diagnosis.smoothed.relative_error() < 0.01, "{diagnosis}");
    assert_covers(&diagnosis.smoothed, &truth, 0.0);
    assert!((diagnosis.smoothed.gradient[0] / truth[0] - 1.0).abs() < 0.04, "{diagnosis}");
    assert!(diagnosis.samples_for_direction.is_some_and(|samples| samples <= 256));

    let far = Smoothing::gaussian(0.001).diagnose(&program!(loss), &[0.1, 0.1]).unwrap();
    assert!(far.reaches_no_branch && !far.misleads, "{far}");
}

#[test]
fn diagnose_gives_one_verdict_in_any_units() {
    #[branchy]
    fn loss<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let fee = f64::from(x[0] > 0.0); // in the first input
        x[1] + 4.0 * fee + f64::from(x[1] > 0.0)
    }
    // A change of σ in each input gives 4φ and 1 + φ, where plain AD sees 0 and 1.
    let peak = density(0.0);
    let distance = (4.0 * peak).hypot(peak) / (4.0 * peak).hypot(1.0 + peak);
    for smoothing in
        [Smoothing::gaussian(1.0), Smoothing::gaussian([1000.0, 1.0]), Smoothing::correlated(&[1e6, 0.0, 0.0, 1.0])]
    {
        let diagnosis = smoothing.diagnose(&program!(loss), &[0.0, 0.0]).unwrap();
        assert!(diagnosis.misleads && (diagnosis.relative_distance.unwrap() - distance).abs() < 0.02, "{diagnosis}");
        let first = &diagnosis.branches[0];
        assert_eq!(first.site.line(), line_of(SOURCE, "// in the first input"));
        assert!((first.share - 16.0 / 17.0).abs() < 0.02, "{diagnosis}");
    }
}

#[test]
fn diagnose_finds_noise_that_was_not_declared() {
    struct Undeclared;
    impl ScalarObjective for Undeclared {
        fn eval<B: Scalar>(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]) {
            out[0] = x[0] + cx.normal();
        }
    }
    let calls = AtomicU64::new(0);
    let impure = |x: &[f64]| x[0] + (calls.fetch_add(1, Relaxed) as f64).sin();
    for loss in [&impure as &dyn Loss, &ScalarProgram::new(Undeclared)] {
        assert!(Smoothing::gaussian(1.0).samples(1024).diagnose(loss, &[0.0]).unwrap().is_secretly_noisy);
    }
}

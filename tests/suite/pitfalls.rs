//! Faults that users of gradient estimators meet.

use mollifier::estimators::{Auto, Crisp, Difference, Pathwise, Score};
use mollifier::{
    Backend, Context, Error, Loss, Noisy, Real, Sampler, Scalar, Smoothing, Stream, Warning, branchy, lookup, program,
    scalar_program,
};

use crate::support::{
    FIXED, SMOOTHING, assert_calibrated, assert_covers, assert_error, density, line_of, moments, named, over_seeds,
    timeless,
};

const SAMPLERS: [Sampler; 3] = [Sampler::Independent, Sampler::Mirrored, Sampler::Qmc];
const SOURCE: &str = include_str!("pitfalls.rs");

#[test]
fn the_scale_is_right_at_any_sigma_and_count() {
    fn cube<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        x[0].powi(3)
    }
    for estimator in named(SMOOTHING) {
        for (sigma, samples) in [(0.1, 4096), (0.5, 4096), (0.1, 20_000), (0.5, 20_000)] {
            let smoothing = Smoothing::gaussian(sigma).samples(samples).estimator(estimator.clone());
            let truth = 3.0 + 3.0 * sigma * sigma;
            let step_bias = if estimator.name() == "difference" { (sigma / 4.0).powi(2) / truth } else { 0.0 };
            assert_covers(&smoothing.estimate(&scalar_program!(cube), &[1.0]).unwrap(), &[truth], step_bias);
        }
    }
    for (estimator, sigma) in named(FIXED).flat_map(|estimator| [(estimator.clone(), 0.1), (estimator, 0.5)]) {
        let smoothing = Smoothing::gaussian(sigma).sampler(Sampler::Mirrored).estimator(estimator);
        assert_calibrated(&smoothing, &scalar_program!(cube), &[1.0], &[3.0 + 3.0 * sigma * sigma], 0.005);
    }
}

#[test]
fn a_constant_added_to_the_loss_changes_nothing() {
    let slope = density(0.5f64.sqrt()) / (0.01 * 2f64.sqrt());
    for (estimator, sampler) in
        named("score least-squares").flat_map(|estimator| SAMPLERS.map(|sampler| (estimator.clone(), sampler)))
    {
        let smoothing = Smoothing::gaussian(0.01).samples(8192).estimator(estimator).sampler(sampler);
        let [low, high] = [0.0, 1e6]
            .map(|level| smoothing.estimate(&|x: &[f64]| level + f64::from(x[0] > x[1]), &[0.01, 0.0]).unwrap());
        assert_covers(&low, &[slope, -slope], 0.0);
        assert_eq!((low.gradient, low.std_error), (high.gradient, high.std_error));
        let raised = |x: &[f64]| 1e6 + f64::from(x[0] > x[1]);
        assert_calibrated(&smoothing.samples(1024), &raised, &[0.01, 0.0], &[slope, -slope], 0.005);
    }
}

#[test]
fn the_baseline_leaves_its_own_sample_out() {
    let smoothing = Smoothing::gaussian(1.0).samples(4).estimator(Score).sampler(Sampler::Independent);
    let (mean, spread) =
        moments(over_seeds(&smoothing, &|x: &[f64]| 2.0 * x[0], &[0.0], 20_000).iter().map(|run| run.gradient[0]));
    assert!((mean - 2.0).abs() < 4.0 * spread / 20_000f64.sqrt(), "{mean}");
    assert_calibrated(&smoothing.samples(32), &|x: &[f64]| 2.0 * x[0], &[0.0], &[2.0], 0.0);
}

#[test]
fn a_zero_gradient_is_explained() {
    fn window<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        f64::from(-0.5 < x[0] && x[0] < 0.5).into()
    }
    let (smoothing, loss) = (Smoothing::gaussian(0.2), scalar_program!(window));
    let truth = [(density(5.5) - density(0.5)) / 0.2];
    assert_covers(&smoothing.estimate(&loss, &[0.6]).unwrap(), &truth, 0.0);
    assert_calibrated(&smoothing.clone().estimator(Score), &loss, &[0.6], &truth, 0.0);
    let pathwise = smoothing.clone().estimator(Pathwise).estimate(&loss, &[0.6]).unwrap();
    assert_eq!((pathwise.gradient, pathwise.warnings), (vec![0.0], vec![Warning::BlindToJumps]));
    for estimator in named(SMOOTHING) {
        let far = smoothing.clone().estimator(estimator).estimate(&loss, &[5.0]).unwrap();
        assert!(far.gradient == [0.0] && far.warnings.contains(&Warning::Flat), "{far}");
    }
}

#[test]
fn no_nan_leaks_from_a_value_that_was_not_chosen() {
    #[branchy]
    fn chosen<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let u = x[0].sqrt().powi(4);
        if x[0] > 0.0 { u } else { 0.0 }
    }
    // One input runs in forward mode, and five in reverse mode.
    for inputs in [1, 5] {
        let (smoothing, loss, mut truth) =
            (Smoothing::gaussian(0.5).samples(4096), program!(chosen), vec![0.0; inputs]);
        assert_eq!(smoothing.clone().estimator(Crisp).estimate(&loss, &vec![-1.0; inputs]).unwrap().gradient, truth);
        truth[0] = density(0.0);
        for estimator in named("pathwise score corrected crossing auto") {
            assert_covers(
                &smoothing.clone().estimator(estimator).estimate(&loss, &vec![0.0; inputs]).unwrap(),
                &truth,
                0.0,
            );
        }
        assert_calibrated(&smoothing.samples(256).estimator(Pathwise), &loss, &vec![0.0; inputs], &truth, 0.0);
    }
}

#[test]
fn the_lowest_failing_sample_is_reported_at_any_thread_count() {
    #[branchy]
    fn logarithm<B: Backend>(x: &[Real<B>]) -> Real<B> {
        x[0].ln()
    }
    let closure = |x: &[f64]| x[0].ln();
    for (sampler, samples) in SAMPLERS.into_iter().flat_map(|sampler| [(sampler, 256), (sampler, 50_000)]) {
        let smoothing = Smoothing::gaussian(if samples == 256 { 0.1 } else { 0.028 }).samples(samples).sampler(sampler);
        let request = smoothing.ask(&[0.1], 1).unwrap();
        let (first, at) = request.points().iter().enumerate().find(|(_, x)| x[0] < 0.0).unwrap();
        for (loss, threads) in [(&closure as &dyn Loss, 1), (&closure, 7), (&program!(logarithm), 2)] {
            let Err(Error::Loss { sample, point, .. }) = smoothing.clone().threads(threads).estimate(loss, &[0.1])
            else {
                panic!()
            };
            assert_eq!((sample, &point[..]), (first as u64, at));
        }
    }
}

#[test]
fn a_seed_fixes_every_bit() {
    fn loss<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        f64::from(x[0] > 0.0) + x[1] * x[1]
    }
    for (estimator, samples) in named(SMOOTHING).flat_map(|estimator| [(estimator.clone(), 1001), (estimator, 30_001)])
    {
        let smoothing = Smoothing::gaussian(0.3).samples(samples).estimator(estimator);
        let run = |seed, threads| {
            timeless(
                smoothing.clone().seed(seed).threads(threads).estimate(&scalar_program!(loss), &[0.1, 1.0]).unwrap(),
            )
        };
        let first = run(0, 1);
        [1, 2, 2, 7, 7].into_iter().for_each(|threads| assert_eq!(run(0, threads), first));
        assert_ne!(run(1, 2).gradient, first.gradient);
    }
}

#[test]
fn quasi_random_errors_match_their_spread_at_any_count() {
    for (inputs, samples, used) in [(1, 1024, 1024), (1, 1000, 992), (2, 1000, 1000), (5, 1000, 992)] {
        let smoothing = Smoothing::gaussian(0.5).samples(samples).estimator(Score).sampler(Sampler::Qmc);
        let runs = over_seeds(&smoothing, &|x: &[f64]| f64::from(x[0] > 0.0), &vec![0.3; inputs], 200);
        let (mean, spread) = moments(runs.iter().map(|run| run.gradient[0]));
        let reported = moments(runs.iter().map(|run| run.std_error[0].powi(2))).0.sqrt();
        assert!((mean - density(0.6) / 0.5).abs() < 4.0 * spread / 200f64.sqrt(), "{inputs} inputs: {mean}");
        assert!((reported / spread - 1.0).abs() < 0.25, "{inputs} inputs: {reported} against {spread}");
        assert_eq!((runs[0].samples, runs[0].evaluations), (used, used));
    }
}

#[test]
fn each_input_has_its_own_scale() {
    let (loss, point) = (|x: &[f64]| (1e6 * x[0]).powi(2) + (x[1] / 1e9).powi(2), [2e-6, 3e9]);
    for estimator in named("score difference least-squares") {
        assert_covers(
            &Smoothing::gaussian([1e-7, 1e8]).estimator(estimator).estimate(&loss, &point).unwrap(),
            &[4e6, 6e-9],
            0.0,
        );
    }
    assert_calibrated(&Smoothing::gaussian([1e-7, 1e8]).estimator(Score), &loss, &point, &[4e6, 6e-9], 0.0);
    assert_error(Smoothing::gaussian(1e-9).estimate(&loss, &point), &["input 1", "lost in rounding"]);
}

#[test]
fn both_sides_of_a_difference_get_the_same_draws() {
    #[branchy]
    fn noisy<B: Backend>(x: &[Real<B>], cx: &Context<B>) -> Real<B> {
        x[0] * x[0] + 100.0 * cx.normal()
    }
    let closure = Noisy::new(|x: &[f64], stream: &mut Stream| x[0] * x[0] + 100.0 * stream.normal());
    let smoothing = Smoothing::gaussian(0.1).estimator(Difference::default()).sampler(Sampler::Independent);
    let quiet = smoothing.estimate(&|x: &[f64]| x[0] * x[0], &[1.0]).unwrap();
    for loss in [&closure as &dyn Loss, &program!(noisy)] {
        let estimate = smoothing.estimate(loss, &[1.0]).unwrap();
        assert_covers(&estimate, &[2.0], 0.0);
        assert!((estimate.std_error[0] - quiet.std_error[0]).abs() < 1e-10);
        assert!((estimate.value_std_error[0] / (100.0 / 32.0) - 1.0).abs() < 4.0 / 126f64.sqrt(), "{estimate}");
        assert_calibrated(&smoothing.clone().samples(128), loss, &[1.0], &[2.0], 0.0);
    }
}

#[test]
fn nothing_is_rescaled_or_carried_over() {
    fn square<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        x[0] * x[0]
    }
    fn scaled<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        1024.0 * square(x)
    }
    for estimator in named(SMOOTHING) {
        let step_bias = if estimator.name() == "difference" { 0.125f64.powi(2) } else { 0.0 };
        let smoothing = Smoothing::gaussian(0.5).estimator(estimator);
        let run = |loss: &dyn Loss| timeless(smoothing.estimate(loss, &[3.0]).unwrap());
        let (first, larger, again) =
            (run(&scalar_program!(square)), run(&scalar_program!(scaled)), run(&scalar_program!(square)));
        assert_covers(&first, &[6.0], 0.0);
        assert!((first.value() - 9.25 - step_bias).abs() < 4.5 * first.value_std_error[0], "{first}");
        assert_eq!((larger.value(), larger.gradient[0]), (1024.0 * first.value(), 1024.0 * first.gradient[0]));
        assert_eq!(first, again);
    }
    let smoothing = Smoothing::gaussian(0.5).estimator(Score);
    assert_calibrated(&smoothing, &scalar_program!(scaled), &[3.0], &[1024.0 * 6.0], 0.0);
}

#[test]
fn a_jump_behind_a_plain_number_is_not_missed() {
    const TABLE: [f64; 2] = [0.0, 5.0];
    #[branchy]
    fn looked_up<B: Backend>(x: &[Real<B>]) -> Real<B> {
        x[0] + lookup(&TABLE, x[0])
    }
    fn read<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        x[0] + TABLE[(x[0].to_f64() as usize).min(1)] // the read
    }
    // With many inputs `auto` runs a pilot, in which derivatives look perfect.
    for inputs in [1, 40] {
        let (smoothing, mut truth) = (Smoothing::gaussian(0.2).samples(4096).estimator(Auto), vec![0.0; inputs]);
        truth[0] = 1.0 + 5.0 * density(0.5) / 0.2;
        for loss in [&program!(looked_up) as &dyn Loss, &scalar_program!(read)] {
            assert_covers(&smoothing.estimate(loss, &vec![0.9; inputs]).unwrap(), &truth, 0.0);
            assert_calibrated(&smoothing.clone().samples(256).estimator(Score), loss, &vec![0.9; inputs], &truth, 0.0);
        }
    }
    let hidden = Smoothing::gaussian(0.2).diagnose(&scalar_program!(read), &[0.9]).unwrap().hidden_jump.unwrap();
    assert_eq!((hidden.file(), hidden.line()), (file!(), line_of(SOURCE, "// the read")));
}

#[test]
fn a_sample_that_never_finishes_is_an_error() {
    #[branchy]
    fn time_to_rest<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let (mut flight, mut time) = (1.0, 0.0);
        while flight >= 1e-9 {
            time += flight; // in the loop
            flight *= x[0];
        }
        time
    }
    let place = format!("{}:{}", file!(), line_of(SOURCE, "// in the loop") - 1);
    let (smoothing, loss) = (Smoothing::gaussian(0.1).lap_limit(5000), program!(time_to_rest));
    assert_error(smoothing.estimate(&loss, &[0.9]), &[&place, "lap limit of 5000", "at sample", "at the point ["]);
    assert!((smoothing.evaluate(&loss, &[0.9]).unwrap()[0] - 10.0).abs() < 1e-7);
    assert_error(smoothing.lap_limit(100).evaluate(&loss, &[0.9]), &["lap limit of 100"]);
}

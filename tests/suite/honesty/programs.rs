//! Losses over `Real<B>`, whose derivatives and conditions `auto` may use.

use mollifier::estimators::Crossing;
use mollifier::{Context, Real, Scalar, ScalarObjective, ScalarProgram, Smoothing, Warning, scalar_program};
use statrs::distribution::{ContinuousCDF, Normal};

use super::Tally;
use crate::support::{density, line_of};

const SOURCE: &str = include_str!("programs.rs");
/// One sample in a thousand passes this.
const LIMIT: f64 = 3.0902;

/// What the first input does.
#[derive(Clone, Copy, Debug)]
enum First {
    Sign,
    Tanh,
    Ramp,
    Line,
    /// A slope that derivatives do not see.
    Detached,
    Cliff,
    Penalty,
    FarKink,
    Draw(f64),
    /// A draw that no input moves, and that gives the slope its mean of 1.
    Gate(f64),
    Undefined,
}

/// What each other input adds.
#[derive(Clone, Copy, Debug)]
enum Rest {
    Nothing,
    /// A linear model explains all of its odd part.
    Parabola,
    /// Here `pathwise` has by far the least variance.
    Sine,
    /// One flat jump across them all, for which `crossing` has.
    Wall,
}

struct Sum(First, Rest);

fn either<B: Scalar>(holds: bool, value: Real<B>) -> Real<B> {
    if holds { value } else { 0.0.into() }
}

impl ScalarObjective for Sum {
    fn is_noisy(&self) -> bool {
        matches!(self.0, First::Draw(_) | First::Gate(_))
    }

    fn eval<B: Scalar>(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]) {
        let (t, rest) = (x[0], x[1..].iter());
        out[0] = match self.0 {
            First::Sign => (t + 0.1) / (t + 0.1).abs(),
            First::Tanh => 0.5 * (1e4 * t).tanh(),
            First::Ramp => (1e4 * t).clamp(0.0, 1.0),
            First::Line => t,
            First::Detached => Real::with_derivative(3.0 * t.detach(), &[]) + t.sin(),
            First::Cliff => either(t > LIMIT, 300.0.into()), // the cliff
            First::Penalty => either(t > 2.8, 1000.0 * (t - 2.8).powi(2)),
            First::FarKink => (t - 3.0).max(0.0),
            First::Draw(chance) => either(cx.uniform() < chance * (1.0 + 0.2 * t), (5.0 / chance).into()), // the draw
            First::Gate(chance) => either(cx.uniform() < chance, t / chance),                              // the gate
            First::Undefined => either(!bool::from(t.sqrt().is_nan()), 1.0.into()),
        };
        out[0] += match self.1 {
            Rest::Nothing => 0.0.into(),
            Rest::Parabola => rest.map(|x| 0.1 * x * x + x).sum(),
            Rest::Sine => rest.map(|x| x.sin()).sum(),
            Rest::Wall => either(rest.sum::<Real<B>>() > 1.0, 1.0.into()),
        };
    }
}

fn tally(first: First, rest: Rest, inputs: usize, truth: f64) -> Tally {
    Tally::of_default(&ScalarProgram::new(Sum(first, rest)), inputs, truth)
}

fn names_line(warnings: &[Warning], marker: &str) -> bool {
    warnings
        .iter()
        .any(|warning| matches!(warning, Warning::RareBranch(place) if place.line == line_of(SOURCE, marker)))
}

#[test]
fn jumps_and_steep_ramps_without_a_condition_are_covered() {
    for (rest, inputs) in [(Rest::Nothing, 3), (Rest::Parabola, 10), (Rest::Sine, 60), (Rest::Wall, 60)] {
        for (first, truth) in
            [(First::Sign, 2.0 * density(0.1)), (First::Tanh, density(0.0)), (First::Ramp, density(0.0))]
        {
            tally(first, rest, inputs, truth).assert_covered(&format!("{first:?} and {rest:?}"));
        }
    }
}

#[test]
fn derivatives_are_still_used_where_the_values_bear_them_out() {
    for (rest, choice) in [(Rest::Sine, "pathwise"), (Rest::Wall, "crossing")] {
        let tally = tally(First::FarKink, rest, 60, Normal::standard().sf(3.0));
        assert!(tally.share_of_choice(choice) > 0.9, "{rest:?}: {}", tally.share_of_choice(choice));
        tally.assert_never_confidently_wrong(choice);
    }
    let exact = tally(First::Line, Rest::Sine, 60, 1.0);
    let is_exact = |estimate: &mollifier::Estimate| estimate.interval[0][1] - estimate.interval[0][0] < 1e-9;
    assert!(exact.share(|estimate| is_exact(estimate) && exact.covers(estimate) && estimate.warnings.is_empty()) > 0.9);
}

#[test]
fn a_wrong_derivative_is_caught_by_the_values() {
    tally(First::Detached, Rest::Sine, 60, 3.0 + (-0.5f64).exp()).assert_covered("a detached slope");
}

#[test]
fn a_branch_that_no_sample_flips_is_visited_and_counted() {
    for (rest, inputs) in [(Rest::Parabola, 10), (Rest::Parabola, 100), (Rest::Sine, 10)] {
        let tally = tally(First::Cliff, rest, inputs, 300.0 * density(LIMIT));
        assert!(tally.share_of_choice(&format!("programs.rs:{}", line_of(SOURCE, "// the cliff"))) > 0.9);
        tally.assert_covered(&format!("a cliff and {rest:?} of {inputs}"));
    }
    let slope = 2000.0 * (density(2.8) - 2.8 * Normal::standard().sf(2.8));
    tally(First::Penalty, Rest::Parabola, 10, slope).assert_never_confidently_wrong("a penalty");
    let cliff = ScalarProgram::new(Sum(First::Cliff, Rest::Parabola));
    Tally::new(&Smoothing::gaussian(1.0).samples(256), &cliff, 10, 300.0 * density(LIMIT)).assert_covered("no pilot");
}

#[test]
fn a_kink_does_not_vouch_for_a_jump_on_its_line() {
    fn fines<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        let fine = |(i, x): (usize, &Real<B>)| {
            let (limit, fixed, rate) = if i == 0 { (LIMIT, 300.0, 0.0) } else { (0.0, 0.0, 1.0) };
            either(*x > limit, fixed + rate * (x - limit))
        };
        x.iter().enumerate().map(fine).sum()
    }
    for samples in [1024, 16384] {
        let smoothing = Smoothing::gaussian(1.0).samples(samples);
        Tally::new(&smoothing, &scalar_program!(fines), 10, 300.0 * density(LIMIT)).assert_covered("fines");
    }
}

#[test]
fn a_rare_draw_is_warned_of_by_its_line_and_a_common_one_is_not() {
    for inputs in [2, 10] {
        let rare = tally(First::Draw(0.001), Rest::Parabola, inputs, 1.0);
        assert!(rare.share(|estimate| names_line(&estimate.warnings, "// the draw")) > 0.95);
        tally(First::Draw(0.3), Rest::Parabola, inputs, 1.0).assert_covered("a common draw");
        let rare = tally(First::Gate(0.001), Rest::Parabola, inputs, 1.0);
        assert!(rare.share(|estimate| names_line(&estimate.warnings, "// the gate")) > 0.75);
        rare.assert_never_confidently_wrong("a rare gate");
        tally(First::Gate(0.1), Rest::Parabola, inputs, 1.0).assert_covered("a common gate");
    }
}

#[test]
fn crossing_says_what_its_arcs_miss() {
    fn positives<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        x.iter().map(|x| either(*x > 0.0, 1.0.into())).sum()
    }
    let crossing = Smoothing::gaussian(1.0).estimator(Crossing);
    let estimate = crossing.estimate(&scalar_program!(positives), &[0.0; 400]).unwrap();
    let covered = estimate.interval.iter().filter(|[low, high]| (*low..=*high).contains(&density(0.0))).count();
    assert!(covered >= 380 && estimate.warnings.contains(&Warning::RareEvents), "{covered} of {estimate}");

    let warnings = |first| crossing.estimate(&ScalarProgram::new(Sum(first, Rest::Sine)), &[0.0; 10]).unwrap().warnings;
    assert!(warnings(First::Tanh).contains(&Warning::UnrecordedJump));
    assert!(names_line(&warnings(First::Cliff), "// the cliff"));
    assert!(matches!(warnings(First::Undefined)[..], [Warning::Unresolved(_), ..]));
    assert_eq!(warnings(First::Line), []);
}

#[test]
fn diagnose_holds_derivatives_against_values_too() {
    let diagnose = |first| Smoothing::gaussian(1.0).diagnose(&ScalarProgram::new(Sum(first, Rest::Nothing)), &[0.0; 3]);
    let sign = diagnose(First::Sign).unwrap();
    assert!(sign.misleads && sign.warnings == [Warning::UnrecordedJump] && !sign.reaches_no_branch, "{sign}");
    assert!(sign.to_string().contains("no derivative or condition shows"), "{sign}");
    let line = diagnose(First::Line).unwrap();
    assert!(!line.misleads && line.warnings.is_empty(), "{line}");
}

#[test]
fn diagnose_words_a_doubtful_or_a_huge_distance_truly() {
    let text = |loss: &dyn mollifier::Loss, inputs: usize| {
        Smoothing::gaussian(1.0).samples(1024).diagnose(loss, &vec![0.0; inputs]).unwrap().to_string()
    };
    let noisy = text(&|x: &[f64]| (x[0].powi(3) - 3.0 * x[0]) * x[1] * x[1], 20);
    assert!(noisy.contains("cannot be judged at this cost") && noisy.contains("within the error bars"), "{noisy}");
    let huge = text(&|x: &[f64]| 1e-3 * x[0] + (1e6 * x[0]).clamp(-1.0, 1.0), 1);
    assert!(huge.contains("times the smoothed gradient") && !huge.contains('%'), "{huge}");
}

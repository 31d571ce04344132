//! Gradients through a loss's own draws, with a σ of 0, against closed forms.

use mollifier::estimators::{Crossing, Draws, Score};
use mollifier::{
    Backend, Context, Estimate, Loss, Noisy, Objective, Precision, Program, Real, Scalar, ScalarObjective,
    ScalarProgram, Smoothing, Stream, Warning, Width, branchy, steps,
};
use mollifier_emulator::{assert_agree, emulated};
use statrs::distribution::{Binomial, ContinuousCDF, Discrete, Normal, Poisson};

use crate::support::{assert_calibrated, assert_covers, assert_error, density, line_of, timeless};

#[allow(dead_code, reason = "the example has a `main`")]
#[path = "../../examples/screening.rs"]
mod screening;

/// The losses are cases of one, since each loss is compiled for every back end.
#[derive(Clone, Copy, Debug)]
enum Case {
    Waiting,
    Ladder,
    Categorical,
    Binomial,
    Poisson,
    Gaussian,
    Race,
    Hierarchy,
    Steps,
    Mixed,
}

#[branchy]
impl Objective for Case {
    const FORWARD_MODE: bool = false;

    fn is_noisy(&self) -> bool {
        true
    }

    fn eval<B: Backend>(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]) {
        let mut result: Real<B> = 0.0.into();
        match self {
            Self::Waiting => {
                let mut u = cx.uniform();
                while u >= x[0] {
                    result += 1.0;
                    u = cx.uniform();
                }
            }
            Self::Ladder => {
                let u = cx.uniform();
                if u < x[0] {
                    result += 1.0;
                } else if x[0] + x[1] > u {
                    result += 5.0;
                }
            }
            Self::Categorical => result += (cx.categorical(x) as f64).powi(2),
            Self::Binomial => result += f64::from(cx.binomial(100, x[0]) > 70),
            Self::Poisson => result += f64::from(cx.poisson(x[0]) > 70),
            Self::Gaussian => result += x[0] * x[0] + f64::from(cx.gaussian(x[0], x[1]) > 1.0),
            Self::Race => result += f64::from(cx.exponential(x[0]) < cx.exponential(x[1])),
            Self::Hierarchy => result += cx.binomial(cx.poisson(cx.exponential(x[0])), x[1]) as f64,
            Self::Steps => steps(300, &mut result, |_, sum| *sum += f64::from(cx.bernoulli(x[0]))),
            Self::Mixed => result += cx.poisson(x[0]) as f64 * f64::from(x[1] > 0.0),
        }
        out[0] = result;
    }
}

fn known() -> Vec<(Case, Vec<f64>, Vec<f64>)> {
    let seventy_of_99 = Binomial::new(0.7, 99).unwrap().pmf(70);
    vec![
        (Case::Waiting, vec![0.25], vec![-16.0]),
        (Case::Ladder, vec![0.3, 0.4], vec![1.0, 5.0]),
        // The mean is 2, and each derivative `(i² − 2)/7`.
        (Case::Categorical, vec![2.0, 2.0, 3.0], vec![-2.0 / 7.0, -1.0 / 7.0, 2.0 / 7.0]),
        (Case::Binomial, vec![0.7], vec![100.0 * seventy_of_99]),
        (Case::Poisson, vec![68.0], vec![Poisson::new(68.0).unwrap().pmf(70)]),
        (Case::Gaussian, vec![0.8, 0.5], vec![1.6 + 2.0 * density(0.4), 0.8 * density(0.4)]),
        (Case::Race, vec![1.0, 2.0], vec![2.0 / 9.0, -1.0 / 9.0]),
        (Case::Hierarchy, vec![0.25, 0.3], vec![-0.3 * 16.0, 4.0]),
        (Case::Steps, vec![0.01], vec![300.0]),
    ]
}

fn unperturbed(cost: u64) -> Smoothing {
    Smoothing::gaussian(0.0).samples(cost)
}

#[track_caller]
fn assert_right(estimate: &Estimate, truth: &[f64]) {
    assert_covers(estimate, truth, 1e-9);
    assert!(estimate.relative_error() < 0.025 && estimate.warnings.is_empty(), "{estimate}");
}

#[test]
fn each_draw_gives_the_gradient_of_the_expectation() {
    const COST: u64 = 1 << 16;
    for (case, point, truth) in known() {
        let estimate = unperturbed(COST).estimate(&Program::new(case), &point).unwrap();
        assert_right(&estimate, &truth);
        assert!(estimate.cost <= COST && estimate.choice.unwrap().starts_with("draws"), "{case:?}");
    }
}

#[test]
fn the_error_bars_are_calibrated() {
    for (case, point, truth) in known().into_iter().step_by(5) {
        assert_calibrated(&unperturbed(1024), &Program::new(case), &point, &truth, 0.0);
    }
}

#[test]
fn draws_have_the_same_values_on_every_back_end_and_their_distribution_in_single_precision() {
    for (case, point, _) in known() {
        let loss = Program::new(case);
        let smoothing = Smoothing::gaussian(1e-4).samples(4096).estimator(Score);
        let [best, scalar, single] =
            [smoothing.clone(), smoothing.clone().width(Width::Scalar), smoothing.precision(Precision::F32)]
                .map(|smoothing| timeless(smoothing.estimate(&loss, &point).unwrap()));
        assert_eq!(best, scalar);
        let scored = unperturbed(16_384).estimate(&loss, &point).unwrap();
        for plain in [best, single] {
            let error = plain.value_std_error[0].hypot(scored.value_std_error[0]);
            assert!((plain.value() - scored.value()).abs() < 5.0 * error, "{case:?}:\n{plain}\n{scored}");
        }
        let [one, three] =
            [1, 3].map(|count| timeless(unperturbed(4096).threads(count).estimate(&loss, &point).unwrap()));
        assert_eq!(one, three);
    }
}

#[test]
fn draws_are_the_same_in_a_kernel() {
    for (case, point, _) in known().into_iter().filter(|(case, ..)| matches!(case, Case::Categorical | Case::Hierarchy))
    {
        let loss = Program::new(case);
        let smoothing = Smoothing::gaussian(0.01).samples(512).estimator(Score);
        let [kernel, threads] = [&emulated(&loss) as &dyn Loss, &loss].map(|loss| smoothing.estimate(loss, &point));
        assert_agree(&kernel.unwrap(), &threads.unwrap(), 1e-9);
    }
}

/// A perturbed parameter moves the conditions inside a draw. The mean is linear in it, so there is no blur.
#[test]
fn crossing_finds_the_jumps_inside_a_draw() {
    let smoothing = Smoothing::gaussian([0.2, 0.1]).samples(1 << 16).estimator(Crossing);
    let estimate = smoothing.estimate(&Program::new(Case::Mixed), &[2.0, 9.0]).unwrap();
    assert_right(&estimate, &[1.0, 0.0]);
}

#[test]
fn other_inputs_may_be_perturbed() {
    let smoothing = Smoothing::gaussian([0.0, 0.5]).samples(1 << 16);
    for smoothing in [smoothing.clone(), smoothing.clone().estimator(Draws::default()), smoothing.estimator(Score)] {
        assert_right(&smoothing.estimate(&Program::new(Case::Mixed), &[2.0, 0.0]).unwrap(), &[0.5, 4.0 * density(0.0)]);
    }
}

#[test]
fn the_example_has_the_gradient_of_its_closed_form() {
    let [tested, mean, found] = screening::point()[..] else { panic!() };
    let z = (8.0 - mean) / 1.5;
    let weak = Normal::standard().cdf(z);
    let each =
        [1.0 - 12.0 * weak * found, 0.3 - 12.0 * (1.0 - tested * found) * density(z) / 1.5, -12.0 * weak * tested];
    let estimate = unperturbed(1 << 17).estimate(&screening::loss(), &screening::point()).unwrap();
    assert_right(&estimate, &each.map(|slope| 20.0 * slope));
}

/// A coin in input 0 as the first output, and as the second that coin plus a use of input 1.
#[derive(Clone, Copy, Debug)]
enum Second {
    Reparameterized,
    UsedAfterwards,
    UsedBefore,
    UsedAsParameter,
    Detached,
    GreaterOfTwo,
    Scaled,
    AlsoThreshold,
    Read,
    Trials,
    NoDraw,
    Bernoulli,
    Binomial,
    Poisson,
    Categorical,
    Gaussian,
    Catastrophe,
}

impl ScalarObjective for Second {
    fn outputs(&self) -> usize {
        2
    }

    fn is_noisy(&self) -> bool {
        true
    }

    fn eval<B: Scalar>(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]) {
        let one_if = |holds: bool| Real::from(f64::from(holds));
        let u = cx.uniform();
        let p = x[1];
        let second = match self {
            Self::Reparameterized => cx.gaussian(p, 1e-4).powi(2),
            Self::UsedAfterwards => one_if(u < p) * u,
            Self::UsedBefore => u.sin() * one_if(u < p),
            Self::UsedAsParameter => one_if(u < p) * Real::from(cx.poisson(u)),
            Self::Detached => one_if(u < p) * Real::with_derivative(u.detach(), &[]),
            Self::GreaterOfTwo => one_if(u.max(cx.uniform()) < p),
            Self::Scaled => one_if(u * p < 0.3),
            Self::AlsoThreshold => one_if(u < p) + one_if(cx.normal() < p),
            Self::Read => one_if(u < p) + p.to_f64(),
            Self::Trials => one_if(u < p) + (9.0 * p).floor(),
            Self::NoDraw => p,
            Self::Bernoulli => cx.bernoulli(p).into(),
            Self::Binomial => cx.binomial(5, p).into(),
            Self::Poisson => cx.poisson(p).into(),
            Self::Categorical => cx.categorical(&[p, 1.0.into()]).into(),
            Self::Gaussian => one_if(cx.gaussian(0.0, p) > 0.0),
            Self::Catastrophe => {
                let count = Real::from(cx.poisson(p));
                count + 1000.0 * one_if(u < 1e-4 * p) // rare
            }
        };
        out[0] = 3.0 * one_if(cx.uniform() < x[0]);
        out[1] = out[0] + second;
    }
}

fn beside_a_coin(second: Second, input: f64, cost: u64) -> Estimate {
    let estimate = unperturbed(cost).estimate(&ScalarProgram::new(second), &[0.4, input]).unwrap();
    for entry in [0, 2] {
        assert!((estimate.gradient[entry] - 3.0).abs() <= 4.5 * estimate.std_error[entry] + 1e-9, "{estimate}");
    }
    estimate
}

#[test]
fn a_draw_that_reaches_no_condition_stays_reparameterized() {
    let estimate = beside_a_coin(Second::Reparameterized, 3.0, 1024);
    assert!((estimate.gradient[3] - 6.0).abs() < 1e-4, "{estimate}");
    assert!(!estimate.warnings.contains(&Warning::Unperturbed(vec![1])), "{estimate}");
}

#[test]
fn an_input_that_reaches_a_condition_in_another_way_is_named() {
    use Second::*;
    let uses = [UsedAfterwards, UsedBefore, UsedAsParameter, Detached, GreaterOfTwo, Scaled];
    for second in uses.into_iter().chain([AlsoThreshold, Read, Trials, NoDraw]) {
        let estimate = beside_a_coin(second, 0.6, 16_384);
        assert!(estimate.warnings.contains(&Warning::Unperturbed(vec![1])), "{second:?}:\n{estimate}");
    }
}

#[test]
fn a_draw_whose_outcome_is_certain_is_named() {
    use Second::*;
    let at_zero = [Bernoulli, Binomial, Poisson, Categorical, Gaussian].map(|second| (second, 0.0));
    for (second, edge) in at_zero.into_iter().chain([(Bernoulli, 1.0), (Binomial, 1.0)]) {
        let estimate = beside_a_coin(second, edge, 1024);
        assert!(estimate.warnings.contains(&Warning::CertainDraw(vec![1])), "{second:?} at {edge}:\n{estimate}");
    }
}

#[test]
fn an_outcome_that_no_sample_drew_is_noticed() {
    let unseen = beside_a_coin(Second::Poisson, 1e-5, 1024);
    assert!(unseen.warnings.contains(&Warning::RareEvents) && unseen.interval[3][1] > 1.0, "{unseen}");
    let tied = unperturbed(1024).estimate(&Program::new(Case::Ladder), &[0.5, 0.0]).unwrap();
    assert!(tied.warnings.contains(&Warning::RareEvents), "{tied}");
    let line = line_of(include_str!("draws.rs"), "// rare");
    let estimate = beside_a_coin(Second::Catastrophe, 3.0, 1024);
    let names_it = |warning: &Warning| matches!(warning, Warning::RareBranch(place) if place.line == line);
    assert!(estimate.warnings.iter().any(names_it), "{estimate}");
}

#[test]
fn bad_parameters_and_losses_that_hide_their_draws_are_refused() {
    use Second::*;
    for second in [Bernoulli, Binomial, Poisson, Categorical, Gaussian] {
        let name = format!("`{second:?}` needs").to_lowercase();
        assert_error(unperturbed(64).estimate(&ScalarProgram::new(second), &[0.4, -0.1]), &[&name, "draws.rs"]);
    }
    let loss = Program::new(Case::Waiting);
    assert_error(unperturbed(64).estimator(Score).estimate(&loss, &[0.5]), &["`auto` or `draws`"]);
    assert_error(Smoothing::gaussian(0.01).estimator(Draws::default()).estimate(&loss, &[0.5]), &["a sigma of 0"]);
    let closure = Noisy::new(|x: &[f64], stream: &mut Stream| x[0] + stream.normal());
    assert_error(unperturbed(64).estimate(&closure, &[0.5]), &["nothing is smoothed", "`Real<B>`"]);
}

//! `subspace`, `terms`, `outcomes` and shared draws against closed forms, and when `auto` takes each.

use std::sync::Arc;

use mollifier::estimators::{Estimator, Outcomes, Score, Subspace, Terms};
use mollifier::{
    Backend, Context, Estimate, Loss, Problem, Real, Sampler, Scalar, Smoothing, Warning, branchy, program,
    scalar_program,
};
use mollifier_estimators::Remembering;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::support::{assert_calibrated, assert_covers, assert_error, density, dot, named, over_seeds, timeless};

const INPUTS: usize = 60;

/// One of some orthonormal directions.
fn wave(number: usize) -> Vec<f64> {
    let angle = |i: usize| std::f64::consts::PI * number as f64 * (i as f64 + 0.5) / INPUTS as f64;
    (0..INPUTS).map(|i| angle(i).cos() * (2.0 / INPUTS as f64).sqrt()).collect()
}

#[branchy]
fn along<B: Backend>(number: usize, x: &[Real<B>]) -> Real<B> {
    x.iter().zip(wave(number)).map(|(x, weight)| x * weight).sum()
}

/// A sum of waves.
fn mixed(weights: &[(usize, f64)]) -> Vec<f64> {
    (0..INPUTS).map(|i| weights.iter().map(|&(number, weight)| weight * wave(number)[i]).sum()).collect()
}

fn square_error(runs: &[Estimate], truth: &[f64]) -> f64 {
    let of_run = |run: &Estimate| run.gradient.iter().zip(truth).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
    runs.iter().map(of_run).sum::<f64>() / runs.len() as f64
}

/// How many times smaller the squared error of `runs` is than that of `score` on mirrored pairs, at the same cost. With
/// 25 seeds and dozens of entries, its standard error is below a tenth of it.
fn gain(runs: &[Estimate], smoothing: &Smoothing, loss: &dyn Loss, point: &[f64], truth: &[f64]) -> f64 {
    let textbook = over_seeds(&smoothing.clone().estimator(Score).sampler(Sampler::Mirrored), loss, point, 25);
    assert!(runs.iter().all(|run| run.cost <= textbook[0].cost), "{}", runs[0]);
    square_error(&textbook, truth) / square_error(runs, truth)
}

/// Over seeds, at least 92% of the intervals hold the truth. At 95%, that is 4 standard errors away for a thousand
/// independent entries.
#[track_caller]
fn assert_intervals_cover(runs: &[Estimate], truth: &[f64]) {
    let entries = runs.iter().flat_map(|run| run.interval.iter().zip(truth));
    let covered = entries.filter(|&([low, high], truth)| low <= truth && truth <= high).count();
    assert!(covered as f64 >= 0.92 * (runs.len() * truth.len()) as f64, "{covered} in {} runs", runs.len());
}

fn choice(estimate: &Estimate) -> &str {
    estimate.choice.as_deref().and_then(|choice| choice.split(',').next()).unwrap()
}

/// It varies along two directions, with dense jumps.
#[branchy]
fn ridge<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let first = along(1, x);
    (2.0 * first).sin() + along(2, x).sin() + 0.1 * (10.0 * first + along(2, x).sin()).floor()
}

/// At 0, with σ = 1. A floor under so much noise has the slope of its argument.
fn ridge_gradient() -> Vec<f64> {
    mixed(&[(1, 2.0 * (-2f64).exp() + 1.0), (2, 1.1 * (-0.5f64).exp())])
}

#[test]
fn subspace_gains_where_the_loss_varies_along_few_directions() {
    let truth = ridge_gradient();
    let smoothing = Smoothing::gaussian(1.0).estimator(Subspace::default());
    let runs = assert_calibrated(&smoothing, &program!(ridge), &[0.0; INPUTS], &truth, 0.0);
    assert_intervals_cover(&runs, &truth);
    assert!(gain(&runs, &smoothing, &program!(ridge), &[0.0; INPUTS], &truth) > 10.0);
}

#[test]
fn a_basis_that_misses_a_jump_costs_subspace_no_bias() {
    // A condition on a plain number is not recorded, and has no normal.
    fn loss<B: Scalar>(x: &[Real<B>]) -> [Real<B>; 2] {
        let smooth = along(1, x).sin();
        [smooth, 0.2 * smooth + f64::from(along(7, x).to_f64() > 0.3)]
    }
    let slope = (-0.5f64).exp();
    let truth = [mixed(&[(1, slope)]), mixed(&[(1, 0.2 * slope), (7, density(0.3))])].concat();
    let smoothing = Smoothing::gaussian(1.0).samples(4096).estimator(Subspace::default());
    let runs = assert_calibrated(&smoothing, &scalar_program!(loss), &[0.0; INPUTS], &truth, 0.0);
    assert_intervals_cover(&runs, &truth);
}

#[test]
fn the_normals_give_a_basis_for_a_loss_that_is_flat_between_its_jumps() {
    #[branchy]
    fn count<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let [first, second] = [1, 2].map(|number| along(number, x));
        let turned = |i: i32| f64::from(i).cos() * first + f64::from(i).sin() * second;
        (0..40).map(|i| f64::from(turned(i).tanh() > 0.0) * f64::from(i).cos()).sum()
    }
    let slope = |part: fn(f64) -> f64| (0..40).map(|i| density(0.0) * f64::from(i).cos() * part(i.into())).sum();
    let truth = mixed(&[(1, slope(f64::cos)), (2, slope(f64::sin))]);
    let smoothing = Smoothing::gaussian(1.0);
    let runs = assert_calibrated(&smoothing, &program!(count), &[0.0; INPUTS], &truth, 0.0);
    assert!(runs.iter().all(|run| choice(run) == "subspace"), "{}", runs[0]);
    assert!(gain(&runs, &smoothing, &program!(count), &[0.0; INPUTS], &truth) > 10.0);
}

#[test]
fn subspace_serves_correlated_noise() {
    // The noise along the first wave has the variance 2, and is independent of that along the second.
    let first = wave(1);
    let entry = |at: usize| f64::from(at / INPUTS == at % INPUTS) + first[at / INPUTS] * first[at % INPUTS];
    let covariance: Vec<f64> = (0..INPUTS * INPUTS).map(entry).collect();
    let truth = mixed(&[(1, 2.0 * (-4f64).exp() + 1.0), (2, 1.1 * (-0.5f64).exp())]);
    let smoothing = Smoothing::correlated(&covariance).estimator(Subspace::default());
    assert_calibrated(&smoothing, &program!(ridge), &[0.0; INPUTS], &truth, 0.0);
}

/// Each input is paid for by the pallet, and is fined if it passes its neighbour.
#[branchy]
fn row<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let mut total = 0.0;
    for i in 0..x.len() {
        total += (4.0 * x[i]).floor() / 4.0;
        if i > 0 && x[i] > x[i - 1] {
            total += 2.0;
        }
    }
    3.0 - 0.5 * total
}

fn row_gradient(point: &[f64]) -> Vec<f64> {
    let fine = |i: usize| 2.0 * density((point[i] - point[i - 1]) / 2f64.sqrt()) / 2f64.sqrt();
    let fine = |i: usize| if (1..point.len()).contains(&i) { fine(i) } else { 0.0 };
    (0..point.len()).map(|i| -0.5 * (1.0 + fine(i) - fine(i + 1))).collect()
}

#[test]
fn terms_credits_each_input_with_its_own_part_of_a_sum() {
    let point: Vec<f64> = (0..INPUTS).map(|i| (i as f64).sin()).collect();
    let truth = row_gradient(&point);
    // These take mirrored pairs and Sobol points.
    for samples in [256, 2048] {
        let smoothing = Smoothing::gaussian(1.0).samples(samples).estimator(Terms::default());
        let runs = assert_calibrated(&smoothing, &program!(row), &point, &truth, 0.0);
        assert_intervals_cover(&runs, &truth);
        assert!(gain(&runs, &smoothing, &program!(row), &point, &truth) > 10.0);
    }
}

#[test]
fn terms_serves_other_symmetric_noise_and_unperturbed_inputs() {
    #[branchy]
    fn steps<B: Backend>(x: &[Real<B>]) -> Real<B> {
        x[1..].iter().map(|&own| x[0] * f64::from(own > 0.0)).sum()
    }
    let mut point = [0.5; 9];
    point[0] = 2.0;
    let mut scale = [1.0; 9];
    scale[0] = 0.0;
    let chance = 1.0 / (1.0 + (-0.5f64).exp());
    let mut truth = [2.0 * chance * (1.0 - chance); 9];
    truth[0] = 8.0 * chance;
    let smoothing = Smoothing::logistic(scale).samples(16_384).estimator(Terms::default());
    assert_covers(&smoothing.estimate(&program!(steps), &point).unwrap(), &truth, 0.0);
}

/// Each input acts only by a threshold, and each lap pays for all the earlier ones that are on.
#[branchy]
fn switches<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let mut on = 0.0;
    let mut total = 0.0;
    for &own in x {
        if own > 0.0 {
            on += 1.0;
        }
        total += on * on;
    }
    total
}

fn switches_gradient(point: &[f64]) -> Vec<f64> {
    let chances: Vec<f64> = point.iter().map(|&x| Normal::standard().cdf(x)).collect();
    let rise = |i: usize, lap: usize| 1.0 + 2.0 * (chances[..=lap].iter().sum::<f64>() - chances[i]);
    (0..point.len()).map(|i| density(point[i]) * (i..point.len()).map(|lap| rise(i, lap)).sum::<f64>()).collect()
}

#[test]
fn the_means_over_intervals_cover_near_and_far_thresholds() {
    // The last are so far that most runs have no sample beyond them.
    let point: Vec<f64> = (0..40).map(|i| f64::from(i * 7 % 40) / 10.0).collect();
    let truth = switches_gradient(&point);
    for (estimator, least_gain) in named("terms outcomes").zip([1.5, 20.0]) {
        let smoothing = Smoothing::gaussian(1.0).estimator(estimator);
        let runs = assert_calibrated(&smoothing, &program!(switches), &point[..], &truth, 0.0);
        assert_intervals_cover(&runs, &truth);
        assert!(gain(&runs, &smoothing, &program!(switches), &point, &truth) > least_gain, "{}", runs[0]);
    }
}

#[test]
fn outcomes_fits_conditions_on_several_inputs() {
    #[branchy]
    fn walls<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let first = f64::from(along(1, x) > 0.2);
        first + first * f64::from(along(2, x) > -0.5) + 0.1 * x[0].sin()
    }
    let normal = Normal::standard();
    let mut truth = mixed(&[(1, density(0.2) * (1.0 + normal.cdf(0.5))), (2, normal.cdf(-0.2) * density(0.5))]);
    truth[0] += 0.1 * (-0.5f64).exp();
    // The second has a stage that only applies the fit.
    for samples in [512, 4096] {
        let smoothing = Smoothing::gaussian(1.0).samples(samples).estimator(Outcomes::default());
        let runs = assert_calibrated(&smoothing, &program!(walls), &[0.0; INPUTS], &truth, 0.0);
        assert_intervals_cover(&runs, &truth);
        assert!(gain(&runs, &smoothing, &program!(walls), &[0.0; INPUTS], &truth) > 5.0);
    }
}

#[test]
fn blocks_share_their_draws_where_there_are_no_mirrored_pairs() {
    #[branchy]
    fn noisy<B: Backend>(x: &[Real<B>], cx: &Context<B>) -> Real<B> {
        (x[0] - x[1] + x[2]).floor() + 10.0 * cx.normal()
    }
    let truth = [1.0, -1.0, 1.0];
    let smoothing = Smoothing::gumbel(2.0).samples(2048);
    let runs = assert_calibrated(&smoothing, &program!(noisy), &[0.0; 3], &truth, 0.0);
    let sharing = runs.iter().filter(|run| run.choice.as_ref().unwrap().contains("share their draws")).count();
    assert!(10 * sharing > 9 * runs.len(), "{sharing} of {}", runs.len());
    let apart = over_seeds(&smoothing.estimator(Score), &program!(noisy), &[0.0; 3], 100);
    assert!(square_error(&apart, &truth) > 2.0 * square_error(&runs, &truth));
}

#[test]
fn auto_takes_each_where_it_gains_and_a_seed_fixes_the_bits() {
    let staircase = Problem::built_in("staircase").unwrap();
    let thresholds: Vec<f64> = (0..40).map(|i| f64::from(i) / 40.0).collect();
    let cases: [(&dyn Loss, &[f64], f64, &str); 3] = [
        (&program!(ridge), &[0.0; INPUTS], 1.0, "subspace"),
        (&*staircase.loss, &staircase.point, 0.25, "terms"),
        (&program!(switches), &thresholds, 1.0, "outcomes"),
    ];
    for (loss, point, sigma, name) in cases {
        let smoothing = Smoothing::gaussian(sigma).samples(4096);
        let [one, three] = [1, 3].map(|threads| smoothing.clone().threads(threads).estimate(loss, point).unwrap());
        assert!(choice(&one) == name && one.cost <= 4096 && !one.warnings.contains(&Warning::RareEvents), "{one}");
        assert_eq!(timeless(one), timeless(three));
    }
}

#[test]
fn a_remembered_basis_serves_small_estimates_and_survives_json() {
    let first = Arc::new(Remembering::default());
    let smoothing = Smoothing::gaussian(1.0);
    smoothing
        .clone()
        .estimator(first.clone() as Arc<dyn Estimator>)
        .estimate(&program!(ridge), &[0.0; INPUTS])
        .unwrap();
    let saved = serde_json::to_string(&first.memory()).unwrap();
    let remembering = || Remembering::new(serde_json::from_str(&saved).unwrap());
    let again = |seed: u64, loss: &dyn Loss, point: &[f64]| {
        smoothing.clone().samples(128).seed(seed).estimator(remembering()).estimate(loss, point).unwrap()
    };
    let runs: Vec<Estimate> = (1..=25).map(|seed| again(seed, &program!(ridge), &[0.0; INPUTS])).collect();
    assert!(runs.iter().all(|run| choice(run) == "subspace"), "{}", runs[0]);
    assert!(gain(&runs, &smoothing.clone().samples(128), &program!(ridge), &[0.0; INPUTS], &ridge_gradient()) > 5.0);
    // A basis for other inputs is not used.
    assert_ne!(choice(&again(0, &program!(row), &[0.0; 7])), "subspace");
}

#[test]
fn each_says_why_it_does_not_apply() {
    #[branchy]
    fn tangled<B: Backend>(x: &[Real<B>]) -> Real<B> {
        f64::from(x.iter().map(|x| x * x).sum::<Real<B>>() > 4.0)
    }
    fn untraced<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        x.iter().map(|x| x.floor()).sum()
    }
    let closure = |x: &[f64]| dot(x, x);
    let point = [0.0; 4];
    let usual = Smoothing::gaussian(1.0);
    let covariance: Vec<f64> = (0..16).map(|at| if at % 5 == 0 { 1.0 } else { 0.1 }).collect();
    assert_error(
        usual.clone().estimator(Subspace::default()).estimate(&closure, &point),
        &["`subspace`", "derivatives"],
    );
    assert_error(
        usual.clone().estimator(Subspace::default()).estimate(&program!(tangled), &[9.0; 4]),
        &["`subspace`", "were 0"],
    );
    assert_error(
        usual.clone().samples(64).estimator(Subspace::default()).estimate(&program!(row), &point),
        &["at least 256"],
    );
    assert_error(
        Smoothing::laplace(1.0).estimator(Subspace::default()).estimate(&program!(row), &point),
        &["Gaussian"],
    );
    assert_error(
        usual.clone().estimator(Terms::default()).estimate(&program!(tangled), &point),
        &["`terms`", "no term"],
    );
    assert_error(
        usual.clone().estimator(Outcomes::default()).estimate(&program!(tangled), &point),
        &["`outcomes`", "affine"],
    );
    assert_error(Smoothing::gumbel(1.0).estimator(Terms::default()).estimate(&program!(row), &point), &["symmetric"]);
    for estimator in named("terms outcomes") {
        let smoothing = usual.clone().estimator(estimator.clone());
        assert_error(smoothing.estimate(&closure, &point), &["cannot analyse", "branchy"]);
        assert_error(smoothing.estimate(&scalar_program!(untraced), &point), &["cannot analyse", "branchy"]);
        let correlated = Smoothing::correlated(&covariance).estimator(estimator);
        assert_error(correlated.estimate(&program!(row), &point), &["correlation"]);
    }
}

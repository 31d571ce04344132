//! Constraints, functions of means and integer inputs, each against a known optimum.

use mollifier::estimators::Pathwise;
use mollifier::{
    Constraint, Loss, Minimum, Noisy, OnFailure, Optimizer, Real, Scalar, Search, Smoothing, Stream, scalar_program,
};
use statrs::distribution::{ContinuousCDF, DiscreteCDF, Normal, Poisson};

use crate::examples::{call_center, fit_moments, newsvendor};
use crate::optimize::timeless;
use crate::support::{assert_error, moments};

fn squares(x: &[f64]) -> f64 {
    x.iter().map(|x| x * x).sum()
}

#[track_caller]
fn assert_reaches(minimum: &Minimum, loss: f64, tolerance: f64) {
    assert!(minimum.feasible() && minimum.warnings.is_empty(), "{minimum}");
    assert!((minimum.loss - loss).abs() <= tolerance, "it should be {loss}:\n{minimum}");
}

/// Problem 71 of Hock and Schittkowski (1981), whose least loss is 17.0140173.
#[test]
fn an_equality_an_inequality_and_a_bound_hold_together() {
    let loss = |x: &[f64]| x[0] * x[3] * (x[0] + x[1] + x[2]) + x[2];
    for (optimizer, tolerance) in
        [(Optimizer::adaptive(), 1e-4), (Optimizer::cma_es(), 1e-4), (Optimizer::descent(), 1e-2)]
    {
        let optimizer = optimizer
            .constraint(Constraint::on_inputs(|x| x.iter().product()).at_least(25.0))
            .constraint(Constraint::on_inputs(squares).equal_to(40.0))
            .bounds(&[[1.0, 5.0]]);
        let minimum = optimizer.minimize(&Smoothing::gaussian(0.3), &loss, &[1.0, 5.0, 5.0, 1.0]).unwrap();
        assert_reaches(&minimum, 17.014_017_3, tolerance);
        assert_eq!(minimum.constraints[1].value, squares(&minimum.x));
        assert!(minimum.constraints[0].violation < 1e-9 && minimum.constraints[0].std_error == 0.0, "{minimum}");
    }
}

#[test]
fn the_units_of_the_loss_and_of_a_constraint_do_not_matter() {
    for (loss_unit, unit) in [(1.0, 1.0), (1e-9, 1e6), (1e9, 1e-6)] {
        // The least of Σx² with Σx ≥ 10 is at x = 1. The second constraint is never active.
        let loss = |x: &[f64]| [loss_unit * squares(x), unit * x.iter().sum::<f64>(), x[0]];
        for (optimizer, tolerance) in [(Optimizer::adaptive(), 1e-6), (Optimizer::descent(), 0.05)] {
            let optimizer = optimizer
                .constraint(Constraint::on_output(1).at_least(10.0 * unit))
                .constraint(Constraint::on_output(2).at_most(5.0));
            let minimum = optimizer.budget(10_000).minimize(&Smoothing::gaussian(0.5), &loss, &[-3.0; 10]).unwrap();
            assert_reaches(&minimum, 10.0 * loss_unit, tolerance * loss_unit);
            assert_eq!(minimum.means, loss(&minimum.x));
        }
    }
}

#[test]
fn many_inputs_share_a_fixed_total() {
    // By Lagrange's condition each input is its target less one amount, or else 0: here 0 and 1 in turn.
    let loss = |x: &[f64]| x.iter().enumerate().map(|(j, x)| (x - [0.5, 2.0][j % 2]).powi(2)).sum::<f64>();
    let optimizer =
        Optimizer::adaptive().constraint(Constraint::linear(&[1.0; 100]).equal_to(50.0)).bounds(&[[0.0, 9.0]]);
    assert_reaches(&optimizer.minimize(&Smoothing::gaussian(0.2), &loss, &[3.0; 100]).unwrap(), 62.5, 1.5);
}

/// In an M/M/1 queue a call waits longer than `t` with the chance `λ/μ·exp(−(μ − λ)·t)`, which is 5% at μ = 2.9245.
#[test]
fn the_call_center_ends_where_five_percent_are_late() {
    let late = |rate: f64| {
        call_center::ARRIVAL_RATE / rate * (-(rate - call_center::ARRIVAL_RATE) * call_center::PATIENCE).exp()
    };
    let mut errors = Vec::new();
    for seed in 0..8 {
        let minimum = call_center::solve(seed).unwrap();
        let found = minimum.constraints[0];
        assert!((2.88..3.08).contains(&minimum.x[0]) && minimum.feasible() && minimum.cost <= 20_000, "{minimum}");
        assert!(minimum.means[1] == found.value && (minimum.mean_std_errors[1] / found.std_error - 1.0).abs() < 0.3);
        errors.push((found.value - late(minimum.x[0])) / found.std_error);
    }
    assert!(errors.iter().all(|error| error.abs() < 4.0), "{errors:?}");
}

#[test]
fn a_chance_constraint_is_met_from_a_start_where_it_has_no_slope() {
    // The least x with P(z > x) ≤ 0.1 is the normal quantile. At the start every draw is above it.
    let loss = Noisy::new(|x: &[f64], stream: &mut Stream| [x[0], f64::from(stream.normal() > x[0]), 1.0]);
    let optimizer = Optimizer::adaptive().constraint(Constraint::on_means(|means| means[1] / means[2]).at_most(0.1));
    let mut errors = Vec::new();
    let mut results = Vec::new();
    for seed in 0..60 {
        let minimum = optimizer.minimize(&Smoothing::gaussian(0.3).seed(seed), &loss, &[-12.0]).unwrap();
        assert!((1.15..1.7).contains(&minimum.x[0]), "{minimum}");
        results.push(minimum.x[0]);
        assert!(minimum.history.iter().all(|step| step.x[0].abs() < 100.0), "it ran away:\n{minimum}");
        let found = minimum.constraints[0];
        errors.push((found.value - Normal::standard().sf(minimum.x[0])) / found.std_error);
    }
    // It aims inside by one standard error of 1000 draws, which is 0.055 in x.
    assert!((moments(results.into_iter()).0 - 1.2816 - 0.055).abs() < 0.05);
    // The mean of 60 standard normals has a standard error of 0.13, and their deviation one of 0.09.
    let (mean, deviation) = moments(errors.into_iter());
    assert!(mean.abs() < 0.5 && (deviation - 1.0).abs() < 0.3, "{mean} {deviation}");
}

#[test]
fn constraints_that_nothing_meets_are_reported() {
    let noisy = Noisy::new(|x: &[f64], stream: &mut Stream| [x[0], 1.0 + squares(x) + stream.normal()]);
    for loss in [&(|x: &[f64]| [x[0], 1.0 + squares(x)]) as &dyn Loss, &noisy] {
        let optimizer = Optimizer::adaptive().constraint(Constraint::on_output(1).at_most(0.5));
        let minimum = optimizer.minimize(&Smoothing::gaussian(0.3), loss, &[2.0, 2.0]).unwrap();
        let found = minimum.constraints[0];
        assert!(!minimum.feasible() && !found.met && (0.35..0.8).contains(&found.violation), "{minimum}");
        assert!(minimum.warnings[0].contains("does not meet constraint 0") && minimum.to_string().contains("NOT met"));
    }
}

#[test]
fn simulated_moments_are_fitted() {
    let [share, revenue] = fit_moments::DATA;
    let right = [Normal::standard().inverse_cdf(1.0 - share), (revenue / share).ln() - 0.125];
    for seed in 0..4 {
        let minimum = fit_moments::solve(seed).unwrap();
        assert!((0..2).all(|j| (minimum.x[j] - right[j]).abs() < 0.06), "{right:?}\n{minimum}");
        assert!((0..2).all(|k| (minimum.means[k] - fit_moments::DATA[k]).abs() < 5.0 * minimum.mean_std_errors[k]));
        assert!(minimum.loss < 4.0 * minimum.std_error && minimum.found_by == "descent", "{minimum}");
    }
    let exact =
        Optimizer::adaptive().of_means(|means| (means[0] - 3.0).powi(2) + (means[1] - 2.0).powi(2)).budget(2000);
    let minimum =
        exact.minimize(&Smoothing::gaussian(0.3), &|x: &[f64]| [x[0] + x[1], x[0] * x[1]], &[0.0, 1.0]).unwrap();
    assert_reaches(&minimum, 0.0, 1e-12);
}

/// The best stock is the least at which the chance of enough is at least `1 − cost/price`.
#[test]
fn the_newsvendor_stocks_the_critical_fractile() {
    let fractile = 1.0 - newsvendor::COST / newsvendor::PRICE;
    let right = newsvendor::DEMAND.map(|mean| Poisson::new(mean).unwrap().inverse_cdf(fractile) as f64);
    for seed in 0..4 {
        assert_eq!(newsvendor::solve(seed).unwrap().x, right);
    }
}

#[test]
fn integer_inputs_are_whole_and_inside_for_every_method() {
    fn mixed<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        (x[0] - 2.4).powi(2) + (x[1] - 9.0).powi(2) + (x[2] - x[0] / 3.0).powi(2)
    }
    let checked = |x: &[f64]| {
        assert!(x[..2].iter().all(|x| x.fract() == 0.0 && x.abs() <= 6.0), "{x:?}");
        (x[0] - 2.4).powi(2) + (x[1] - 9.0).powi(2) + (x[2] - x[0] / 3.0).powi(2)
    };
    for optimizer in [Optimizer::adaptive(), Optimizer::cma_es(), Optimizer::descent(), Optimizer::adam(0.2)] {
        let optimizer = optimizer.integrality(&[true, true, false]).bounds(&[[-6.5, 6.5]]).budget(5000);
        for loss in [&checked as &dyn Loss, &scalar_program!(mixed)] {
            let minimum = optimizer.minimize(&Smoothing::gaussian(0.05), loss, &[-3.3, 0.0, 0.0]).unwrap();
            assert_reaches(&minimum, 9.16, 1e-3);
            assert!(minimum.x[..2] == [2.0, 6.0] && minimum.history[0].x == [-3.0, 0.0, 0.0], "{minimum}");
        }
    }
}

#[test]
fn a_knapsack_is_packed_as_by_trying_all_ways() {
    let weights = [23.0, 31.0, 29.0, 44.0, 53.0, 38.0, 63.0, 85.0, 89.0, 82.0, 17.0, 41.0];
    let values = [52.0, 57.0, 49.0, 88.0, 90.0, 43.0, 97.0, 134.0, 167.0, 122.0, 21.0, 80.0];
    let total = |of: &[f64], x: &[f64]| of.iter().zip(x).map(|(one, count)| one * count).sum::<f64>();
    let ways = (0..1 << 12).map(|bits: u32| (0..12).map(|j| f64::from(bits >> j & 1)).collect::<Vec<f64>>());
    let most = ways.filter(|x| total(&weights, x) <= 250.0).map(|x| total(&values, &x)).fold(0.0, f64::max);
    let optimizer = Optimizer::adaptive().integrality(&[true]).bounds(&[[0.0, 1.0]]).budget(3000);
    let optimizer = optimizer.constraint(Constraint::linear(&weights).at_most(250.0));
    let smoothing = Smoothing::gaussian(0.5);
    let minimum = optimizer.minimize(&smoothing, &|x: &[f64]| -total(&values, x), &[1.0; 12]).unwrap();
    assert_reaches(&minimum, -most, 0.0);

    let file = tempfile::NamedTempFile::new().unwrap();
    let mut search = optimizer.search(&smoothing, &[1.0; 12]).unwrap();
    while search.minimum().is_none() {
        let told: Vec<f64> = search.ask().iter().map(|x| -total(&values, x)).collect();
        told.into_iter().enumerate().for_each(|(index, value)| search.tell(index, value).unwrap());
        if search.history().len().is_power_of_two() {
            search.save(&file).unwrap();
            search = Search::load(&file, &smoothing).unwrap();
        }
    }
    assert_eq!(timeless(search.minimum().unwrap()), timeless(minimum));
}

#[test]
fn the_fewest_servers_that_meet_a_chance_constraint_are_found() {
    // The demand is N(20, 3²), whose 95% quantile is 24.93. So 25 are just enough, and 26 are safely so.
    for (mean, right) in [(19.5, 25.0), (20.4, 26.0)] {
        let loss =
            Noisy::new(move |x: &[f64], stream: &mut Stream| [x[0], f64::from(mean + 3.0 * stream.normal() > x[0])]);
        let optimizer = Optimizer::adaptive().integrality(&[true]).constraint(Constraint::on_output(1).at_most(0.05));
        for seed in 0..8 {
            let minimum = optimizer
                .clone()
                .budget(100_000)
                .minimize(&Smoothing::gaussian(1.0).seed(seed), &loss, &[10.0])
                .unwrap();
            assert_reaches(&minimum, right, 0.0);
        }
    }
}

#[test]
fn threads_breaks_and_failures_change_nothing_under_constraints() {
    let folder = tempfile::tempdir().unwrap();
    let loss = Noisy::new(|x: &[f64], stream: &mut Stream| match stream.uniform() {
        ..0.02 => [0.0, f64::NAN],
        _ => [squares(x), x[0] + x[1] + stream.normal() / 10.0],
    });
    let with_limit =
        |limit: f64| Optimizer::adaptive().constraint(Constraint::on_output(1).at_least(limit)).budget(6000);
    let smoothing = Smoothing::gaussian(0.3);
    assert_error(with_limit(2.0).minimize(&smoothing, &loss, &[0.0; 2]), &["output 1 is NaN"]);
    let optimizer = with_limit(2.0).on_failure(OnFailure::Skip);
    let whole = timeless(optimizer.minimize(&smoothing.clone().threads(3), &loss, &[0.0; 2]).unwrap());
    assert!(whole.x.iter().all(|x| (x - 1.0).abs() < 0.05) && whole.warnings[0].contains("skipped"), "{whole}");

    let path = folder.path().join("run.json");
    let saving = optimizer.checkpoint(&path);
    let stop = |step: &mollifier::Step| {
        if step.iteration == 9 { std::ops::ControlFlow::Break(()) } else { std::ops::ControlFlow::Continue(()) }
    };
    saving.minimize_with(&smoothing, &loss, &[0.0; 2], stop).unwrap();
    assert_eq!(timeless(saving.minimize(&smoothing.clone().threads(1), &loss, &[0.0; 2]).unwrap()), whole);
    let other = with_limit(3.0).on_failure(OnFailure::Skip).checkpoint(&path);
    assert_error(other.minimize(&smoothing, &loss, &[0.0; 2]), &["other constraints"]);
    assert_error(saving.integrality(&[true]).minimize(&smoothing, &loss, &[0.0; 2]), &["other integer inputs"]);

    let in_ball = |radius: f64| {
        let constraint = Constraint::on_inputs(move |x| squares(x) - radius * radius).at_most(0.0);
        Optimizer::adaptive().constraint(constraint).budget(300).checkpoint(folder.path().join("ball.json"))
    };
    in_ball(1.0).minimize(&smoothing, &|x: &[f64]| x[0], &[0.0; 2]).unwrap();
    assert_error(in_ball(2.0).minimize(&smoothing, &|x: &[f64]| x[0], &[0.0; 2]), &["other constraints"]);
}

#[test]
fn bad_goals_are_named() {
    let with = |constraint: Constraint| Optimizer::adaptive().constraint(constraint);
    let cases = [
        (with(Constraint::on_output(0)), "constraint 0 has no limit"),
        (with(Constraint::on_output(1).at_most(1.0)), "is on output 1, but the loss has 1"),
        (with(Constraint::linear(&[1.0; 2]).at_most(1.0)), "has 2 coefficients, but there are 1 inputs"),
        (with(Constraint::linear(&[f64::NAN]).at_most(1.0)), "finite coefficients"),
        (with(Constraint::on_output(0).at_least(2.0).at_most(1.0)), "a least and then a greatest"),
        (with(Constraint::on_output(0).at_most(f64::NAN)), "a least and then a greatest"),
        (with(Constraint::on_inputs(|x| x[0].sqrt()).at_most(1.0)), "constraint 0 is NaN"),
        (Optimizer::adaptive().of_means(|means| means[0].sqrt()), "the function of its means is NaN"),
        (Optimizer::adam(0.1).of_means(|means| means[0]), "cannot be done by Adam or SGD"),
        (Optimizer::adaptive().integrality(&[true; 2]), "has 2 flags"),
        (Optimizer::adaptive().integrality(&[true]).bounds(&[[0.2, 0.8]]), "hold no whole number"),
    ];
    let smoothing = Smoothing::gaussian(1.0);
    for (optimizer, message) in cases {
        assert_error(optimizer.minimize(&smoothing, &|x: &[f64]| x[0], &[0.5]), &[message]);
    }
    let rounded = Optimizer::adaptive().integrality(&[true]);
    assert_error(
        rounded.minimize(&smoothing.clone().estimator(Pathwise), &|x: &[f64]| x[0], &[0.5]),
        &["has no slope"],
    );
    assert_error(with(Constraint::on_inputs(squares).at_most(1.0)).search(&smoothing, &[0.5]), &["must be linear"]);
}

//! Methods, constraints, failures and time. Frozen: never edit this file. See docs/stability.md.

use std::time::Duration;

use mollifier::{Best, Constraint, ConstraintValue, Minimum, Noisy, OnFailure, Optimizer, Smoothing, Stop, Stream};

use crate::support::*;

const START: [f64; 2] = [2.0, 3.0];

fn minimize(optimizer: Optimizer) -> Minimum {
    optimizer.budget(2000).minimize(&Smoothing::gaussian(0.5), &bowl, &START).unwrap()
}

#[test]
fn a_method_alone() {
    for (optimizer, name) in [(Optimizer::cma_es(), "cma-es"), (Optimizer::descent(), "descent")] {
        let minimum = minimize(optimizer.evaluation_time(Duration::from_micros(10)));
        has_fields!(minimum, {
            constraints: Vec<ConstraintValue>, means: Vec<f64>, mean_std_errors: Vec<f64>, found_by: String,
        });
        assert_close(&minimum.x, &[1.0, -1.0], 0.05);
        assert!(minimum.found_by == name && minimum.means == [minimum.loss] && minimum.feasible(), "{minimum}");
    }
}

#[test]
fn a_time_limit() {
    let optimizer = Optimizer::adaptive().time_limit(Duration::from_millis(50));
    let stop = optimizer.minimize(&Smoothing::gaussian(0.5), &bowl, &START).unwrap().stop;
    assert_eq!((stop, stop.name()), (Stop::Time, "time"));
}

#[test]
fn constraints_on_the_inputs() {
    let sum = || Constraint::on_inputs(|x| x[0] + x[1]);
    for constraint in [Constraint::linear(&[-1.0, -1.0]).at_most(-2.0), sum().at_least(2.0), sum().equal_to(2.0)] {
        let minimum = minimize(Optimizer::adaptive().constraint(constraint.clone()));
        assert_close(&minimum.x, &[2.0, 0.0], 0.05);
        assert!(minimum.feasible(), "{minimum}");
    }
    let minimum = minimize(Optimizer::adaptive().constraint(sum().at_least(8.0)).bounds(&[[-3.0, 3.0]]));
    let found: ConstraintValue = minimum.constraints[0];
    assert_close(&[found.value, found.violation], &[6.0, 2.0], 0.05);
    assert_eq!((found.std_error, found.limits, found.met), (0.0, [8.0, f64::INFINITY], false));
    assert!(!minimum.feasible() && !found.to_string().is_empty());
}

#[test]
fn a_function_of_means_and_a_constraint_on_them() {
    let shifted = Noisy::new(|x: &[f64], stream: &mut Stream| [x[0], x[1]].map(|x| x + 0.1 * stream.normal()));
    for constraint in [Constraint::on_output(1), Constraint::on_means(|means| means[1])] {
        let optimizer = Optimizer::adaptive().of_means(bowl).constraint(constraint.at_least(0.5)).budget(4000);
        let minimum = optimizer.minimize(&Smoothing::gaussian(0.5), &shifted, &START).unwrap();
        assert_close(&minimum.x, &[1.0, 0.5], 0.2);
        assert_close(&minimum.means, &[1.0, 0.5], 0.2);
        assert!(minimum.mean_std_errors[1] > 0.0 && minimum.constraints[0].std_error > 0.0, "{minimum}");
    }
}

#[test]
fn whole_numbers() {
    let moved = |x: &[f64]| bowl(&[x[0] - 0.25, x[1] - 0.25]);
    let optimizer = Optimizer::adaptive().integrality(&[true, false]).budget(2000);
    assert_close(&optimizer.minimize(&Smoothing::gaussian(1.0), &moved, &START).unwrap().x, &[1.0, -0.75], 0.05);
}

#[test]
fn failures() {
    let fragile = |x: &[f64]| if x[0] < 1.5 { f64::NAN } else { bowl(x) };
    let run = |on_failure| {
        Optimizer::adaptive().on_failure(on_failure).budget(2000).minimize(&Smoothing::gaussian(0.5), &fragile, &START)
    };
    let error = run(OnFailure::Error).unwrap_err();
    let Best { x, loss, .. } = error.best().unwrap();
    assert!(*loss == bowl(x) && *loss <= bowl(&START));
    assert!(run(OnFailure::Skip).unwrap().loss < bowl(&START));
    assert_close(&run(OnFailure::Worst).unwrap().x, &[1.5, -1.0], 0.1);
    assert_eq!((OnFailure::default(), "skip".parse().unwrap()), (OnFailure::Error, OnFailure::Skip));
}

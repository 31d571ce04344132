//! Searches and checkpoints that release 0.1.1 saved, through `python/tests/release_0_1_1/saved.py`, open whole and go
//! on. Frozen: never edit this file. See docs/stability.md.

use std::fs;

use mollifier::{Constraint, Minimum, OnFailure, Optimizer, Search, Smoothing};
use serde_json::{Value, from_value};

use crate::DATA;
use crate::support::*;

const START: [f64; 2] = [-2.0, 1.5];

fn stairs(x: &[f64]) -> f64 {
    (x[0] - 3.0).abs().floor() + (x[1] + 1.0) * (x[1] + 1.0)
}

fn path(name: &str) -> String {
    format!("{DATA}/saved/{name}.json")
}

fn contents(name: &str) -> Value {
    serde_json::from_slice::<Value>(&fs::read(path(name)).unwrap()).unwrap()["search"].take()
}

fn assert_went_on(name: &str, minimum: &Minimum) {
    for (index, step) in contents(name)["state"]["history"].as_array().unwrap().iter().enumerate() {
        let own = &minimum.history[index];
        assert!(step["cost"] == own.cost && step["x"] == Value::from(&own.x[..]), "{name}");
    }
    assert!(stairs(&minimum.x) < stairs(&START) / 2.0, "{name}: {minimum}");
}

fn finish(name: &str, smoothing: Smoothing) -> Minimum {
    let saved = contents(name);
    let mut search = Search::load(path(name), &smoothing.seed(7)).unwrap();
    let values: Vec<Option<f64>> = from_value(saved["values"].clone()).unwrap();
    assert!(search.missing().eq((0..values.len()).filter(|&index| values[index].is_none())), "{name}");
    assert_close(search.ask().as_slice(), &from_value::<Vec<f64>>(saved["points"].clone()).unwrap(), EXACT);
    while search.minimum().is_none() {
        let index = search.missing().next().unwrap();
        let noise = if name.ends_with("noisy") { (f64::from(search.ask().seeds()[index] % 7) - 3.0) / 8.0 } else { 0.0 };
        let value = stairs(search.ask().iter().nth(index).unwrap()) + noise;
        search.tell(index, value).unwrap();
    }
    let minimum = search.minimum().unwrap();
    assert_went_on(name, &minimum);
    minimum
}

#[test]
fn searches() {
    for method in ["adaptive", "cma-es", "descent", "adam", "sgd"] {
        for kind in ["exact", "noisy"] {
            finish(&format!("search-{method}-{kind}"), Smoothing::gaussian(0.5));
        }
    }
    for stage in ["new", "choosing", "measuring", "finished"] {
        finish(&format!("search-{stage}-noisy"), Smoothing::gaussian(0.5));
    }
}

#[test]
fn constraints_and_whole_numbers_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("checkpoint.json");
    fs::copy(path("checkpoint-limited"), &copy).unwrap();
    let optimizer = Optimizer::adaptive()
        .budget(1500)
        .constraint(Constraint::linear(&[1.0, 1.0]).at_most(1.0))
        .integrality(&[true, false])
        .bounds(&[[-9.0, 9.0]])
        .on_failure(OnFailure::Skip)
        .checkpoint(copy);
    let resumed = optimizer.minimize(&Smoothing::gaussian(0.5).seed(7), &stairs, &START).unwrap();
    assert_went_on("checkpoint-limited", &resumed);
    for minimum in [resumed, finish("search-limited", Smoothing::logistic(0.5))] {
        assert!(minimum.feasible() && minimum.constraints.len() == 1 && minimum.x[0].fract() == 0.0, "{minimum}");
    }
}

//! Searches and checkpoints that release 0.1.0 saved, through `python/tests/release_0_1/saved.py`, open whole and go
//! on. Frozen: never edit this file. See docs/stability.md.

use std::fs;

use mollifier::estimators::{LeastSquares, Score};
use mollifier::{Batched, Loss, Minimum, Optimizer, Points, Problem, Sampler, Schedule, Search, Smoothing, Step};
use serde_json::{Value, from_value};

use crate::support::*;

const START: [f64; 2] = [-2.0, 1.5];

fn stairs(x: &[f64]) -> f64 {
    (x[0] - 3.0).abs().floor() + (x[1] + 1.0) * (x[1] + 1.0)
}

fn measured(x: &[f64], seed: u32, is_noisy: bool) -> f64 {
    stairs(x) + if is_noisy { (f64::from(seed % 7) - 3.0) / 8.0 } else { 0.0 }
}

fn methods() -> [(&'static str, Optimizer, Smoothing); 3] {
    let noise = Smoothing::gaussian(0.5).seed(7);
    let adam = Optimizer::adam(0.6)
        .relative_to_sigma()
        .momentum(0.5)
        .square_decay(0.9)
        .rate_schedule(Schedule::cosine(1.0, 0.1))
        .sigma_schedule(Schedule::geometric(1.0, 0.5))
        .budget(2000);
    let sgd = Optimizer::sgd(0.1)
        .clip(5.0)
        .momentum(0.5)
        .rate_schedule(Schedule::linear(1.0, 0.1))
        .iterations(50)
        .bounds(&[[-4.0, f64::INFINITY]])
        .stay_inside();
    [
        ("adaptive", Optimizer::adaptive().budget(2000), noise.clone()),
        ("adam", adam, noise.clone().samples(32)),
        ("sgd", sgd, noise.estimator(Score).samples(32)),
    ]
}

fn contents(name: &str) -> Value {
    serde_json::from_slice::<Value>(&fs::read(data("saved").join(name)).unwrap()).unwrap()["search"].take()
}

fn history(saved: &Value) -> Vec<Step> {
    from_value(saved["state"]["history"].clone()).unwrap()
}

fn assert_went_on(name: &str, minimum: &Minimum) {
    let saved = contents(name);
    assert!(minimum.history.starts_with(&history(&saved)), "{name}");
    match saved["state"]["stage"].get("Done") {
        Some(done) => assert!(
            done["result"]["x"] == Value::from(&minimum.x[..]) && done["result"]["loss"] == minimum.loss,
            "{name}"
        ),
        None => assert!(minimum.history.len() > history(&saved).len(), "{name}"),
    }
}

fn finish(name: &str, smoothing: &Smoothing, is_noisy: bool) {
    let saved = contents(name);
    let mut search = Search::load(data("saved").join(name), smoothing).unwrap();
    let values: Vec<Option<f64>> = from_value(saved["values"].clone()).unwrap();
    assert_eq!(search.history(), history(&saved), "{name}");
    assert!(search.missing().eq((0..values.len()).filter(|&index| values[index].is_none())), "{name}");
    assert_close(search.ask().as_slice(), &from_value::<Vec<f64>>(saved["points"].clone()).unwrap(), EXACT);
    while search.minimum().is_none() {
        let index = search.missing().next().unwrap();
        let value = measured(search.ask().iter().nth(index).unwrap(), search.ask().seeds()[index], is_noisy);
        search.tell(index, value).unwrap();
    }
    let minimum = search.minimum().unwrap();
    assert_went_on(name, &minimum);
    assert!(stairs(&minimum.x) < stairs(&START) / 2.0, "{name}: {minimum}");
}

fn resume(name: &str, optimizer: &Optimizer, smoothing: &Smoothing, loss: &dyn Loss, start: &[f64]) -> Minimum {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(data("saved").join(name), folder.path().join(name)).unwrap();
    let minimum = optimizer.clone().checkpoint(folder.path().join(name)).minimize(smoothing, loss, start).unwrap();
    assert_went_on(name, &minimum);
    minimum
}

#[test]
fn searches() {
    for (method, _, smoothing) in methods() {
        for kind in ["exact", "noisy"] {
            for stage in ["new", "unfinished", "finished"] {
                finish(&format!("search-{method}-{kind}-{stage}.json"), &smoothing, kind == "noisy");
            }
        }
    }
    finish("search-correlated.json", &Smoothing::correlated(&[0.25, 0.1, 0.1, 0.25]), false);
    finish("search-gumbel.json", &Smoothing::gumbel(0.25), false);
    let fit = Smoothing::gaussian([0.5, 0.25]).estimator(LeastSquares).sampler(Sampler::Mirrored);
    finish("search-least-squares.json", &fit, false);
    finish("search-many-inputs.json", &Smoothing::gaussian(0.5), false);
}

#[test]
fn checkpoints() {
    let noisy = Batched::new(1, |points: &Points, values: &mut [f64]| {
        for ((value, x), &seed) in values.iter_mut().zip(points.iter()).zip(points.seeds()) {
            *value = measured(x, seed, true);
        }
        Ok(())
    });
    let noisy = noisy.noisy();
    let pinball = Problem::built_in("pinball-bank").unwrap();
    for stage in ["unfinished", "finished"] {
        for (method, optimizer, smoothing) in methods() {
            for (kind, loss) in [("exact", &stairs as &dyn Loss), ("noisy", &noisy)] {
                let minimum =
                    resume(&format!("checkpoint-{method}-{kind}-{stage}.json"), &optimizer, &smoothing, loss, &START);
                assert!(stairs(&minimum.x) < stairs(&START) / 2.0, "{method}, {kind}, {stage}: {minimum}");
            }
        }
        let name = format!("checkpoint-pinball-{stage}.json");
        let optimizer = Optimizer::adaptive().budget(900).bounds(&[[-2.6, 2.6]]);
        let minimum = resume(&name, &optimizer, &pinball.smoothing(), &*pinball.loss, &pinball.point);
        assert!(minimum.loss <= contents(&name)["state"]["best"]["loss"].as_f64().unwrap());
    }
}

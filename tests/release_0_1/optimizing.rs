//! `Optimizer` and `Search`. Frozen: never edit this file. See docs/stability.md.

use std::ops::ControlFlow;

use mollifier::{Minimum, Optimizer, Schedule, Search, Smoothing, Step, Stop, WithGradient, minimize};

use crate::support::*;

const START: [f64; 2] = [2.0, 3.0];

#[test]
fn the_default_method() {
    let minimum: Minimum = minimize(&Smoothing::gaussian(0.5), &bowl, &START).unwrap();
    has_fields!(minimum, {
        x: Vec<f64>, loss: f64, std_error: f64, iterations: u64, evaluations: u64, cost: u64, seconds: f64, stop: Stop,
        history: Vec<Step>, warnings: Vec<String>,
    });
    let first = &minimum.history[0];
    has_fields!(first, { iteration: u64, cost: u64, x: Vec<f64>, loss: f64, best: Option<f64>, sigma_factor: f64 });
    assert_close(&minimum.x, &[1.0, -1.0], 0.01);
    assert!(minimum.loss == bowl(&minimum.x) && first.x == START && first.loss == 17.0, "{minimum}");
    assert_eq!(&serde_json::from_str::<Step>(&serde_json::to_string(first).unwrap()).unwrap(), first);
}

#[test]
fn bounds() {
    let inside = WithGradient::new(|x: &[f64], gradient: &mut [f64]| {
        assert!(x[1] >= 0.0);
        bowl_with_gradient(x, gradient)
    });
    let optimizer = Optimizer::default().bounds(&[[-5.0, 5.0], [0.0, f64::INFINITY]]).stay_inside().budget(2000);
    assert_close(&optimizer.minimize(&Smoothing::gaussian(0.5), &inside, &START).unwrap().x, &[1.0, 0.0], 0.1);
}

#[test]
fn schedules_and_reasons_to_stop() {
    let halfway =
        [Schedule::linear(1.0, 4.0), Schedule::geometric(1.0, 4.0), Schedule::cosine(1.0, 4.0)].map(|one| one.at(0.5));
    assert_close(&halfway, &[2.5, 2.0, 2.5], EXACT);
    let smoothing = Smoothing::gaussian(0.5).samples(32);
    let stop = |optimizer: Optimizer| optimizer.minimize(&smoothing, &bowl, &START).unwrap().stop;
    assert_eq!(stop(Optimizer::adam(0.01).budget(200)), Stop::Budget);
    assert_eq!(stop(Optimizer::adam(0.01).iterations(3)), Stop::Iterations);
    let optimizer = Optimizer::sgd(0.01).iterations(10);
    let watch =
        |step: &Step| if optimizer.progress(step) < 0.5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let stopped = optimizer.minimize_with(&smoothing, &bowl, &START, watch).unwrap();
    assert_eq!((stopped.stop, stopped.iterations), (Stop::Requested, 5));
    assert_eq!(
        [Stop::Budget, Stop::Iterations, Stop::Requested].map(Stop::name),
        ["budget", "iterations", "requested"]
    );
}

#[test]
fn a_search_is_saved_and_stopped() {
    fn answer(search: &mut Search) {
        let values: Vec<f64> = search.ask().iter().map(bowl).collect();
        for (index, value) in values.into_iter().enumerate() {
            search.tell(index, value).unwrap();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let smoothing = Smoothing::gaussian(0.5);
    let optimizer = Optimizer::adaptive();
    for search in [optimizer.search(&smoothing, &START), optimizer.search_noisy(&smoothing, &START)] {
        let mut search = search.unwrap();
        while search.history().len() < 3 {
            answer(&mut search);
        }
        search.save(folder.path().join("search.json")).unwrap();
        let mut loaded = Search::load(folder.path().join("search.json"), &smoothing).unwrap();
        assert_eq!(loaded.history(), search.history());
        loaded.stop().unwrap();
        while loaded.minimum().is_none() {
            answer(&mut loaded);
        }
        assert_eq!(loaded.minimum().unwrap().stop, Stop::Requested);
    }
}

#[cfg(feature = "argmin")]
#[test]
fn a_problem_for_argmin() {
    use argmin::core::{CostFunction, Gradient};

    let smoothed = mollifier::Smoothed::new(Smoothing::gaussian(0.1).samples(65_536), &bowl).unwrap();
    assert_close(&[smoothed.cost(&START.to_vec()).unwrap()], &[17.02], 0.01);
    assert_close(&smoothed.gradient(&START.to_vec()).unwrap(), &[2.0, 8.0], SAMPLED);
}

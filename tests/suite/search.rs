//! Minimizing by ask and tell, and saving a minimization.

use std::fs;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mollifier::estimators::{Difference, Score};
use mollifier::{
    Batched, Minimum, Noisy, OnFailure, Optimizer, Points, Problem, Search, Smoothing, Step, Stop, Stream,
};
use serde_json::{Value, json};

use crate::optimize::timeless;
use crate::support::assert_error;

const START: [f64; 2] = [-2.0, 1.5];
const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/search-version-1.json");
const SAMPLE_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/search-version-2.json");

fn stairs(x: &[f64]) -> f64 {
    (x[0] - 3.0).abs().floor() + (x[1] + 1.0).powi(2)
}

/// Tells the missing values from the last to the first, and calls `between` before each.
fn finish(mut search: Search, loss: impl Fn(&[f64], u32) -> f64, mut between: impl FnMut(&mut Search)) -> Minimum {
    loop {
        if let Some(minimum) = search.minimum() {
            return timeless(minimum);
        }
        between(&mut search);
        let index = search.missing().last().unwrap();
        let value = loss(search.ask().iter().nth(index).unwrap(), search.ask().seeds()[index]);
        search.tell(index, value).unwrap();
    }
}

#[test]
fn a_search_that_is_saved_again_and_again_takes_the_steps_of_minimize() {
    let folder = tempfile::tempdir().unwrap();
    let (path, smoothing) = (folder.path().join("ma quête.json"), Smoothing::gaussian(0.5).seed(u64::MAX));
    for (optimizer, is_noisy) in
        [(Optimizer::adaptive(), false), (Optimizer::adam(0.3), false), (Optimizer::adaptive(), true)]
    {
        let optimizer = optimizer.bounds(&[[-4.0, f64::INFINITY]]).stay_inside().budget(700);
        let loss = |x: &[f64], seed: u32| stairs(x) + f64::from(if is_noisy { seed % 7 } else { 0 });
        let batched = Batched::new(1, |points: &Points, values: &mut [f64]| {
            values
                .iter_mut()
                .zip(points.iter().zip(points.seeds()))
                .for_each(|(value, (x, &seed))| *value = loss(x, seed));
            Ok(())
        });
        let direct = optimizer.minimize(&smoothing, &if is_noisy { batched.noisy() } else { batched }, &START).unwrap();
        let search =
            if is_noisy { optimizer.search_noisy(&smoothing, &START) } else { optimizer.search(&smoothing, &START) };
        let mut told = 0;
        let reload = |search: &mut Search| {
            told += 1;
            if told % 37 == 1 {
                search.save(&path).unwrap();
                *search = Search::load(&path, &smoothing).unwrap();
            }
        };
        assert!(stairs(&direct.x) < 0.5, "{direct}");
        assert_eq!(finish(search.unwrap(), loss, reload), timeless(direct));
    }
}

#[test]
fn a_file_of_format_version_1_goes_on_to_the_minimum() {
    let search = Search::load(SAMPLE, &Smoothing::gaussian(0.5)).unwrap();
    assert_eq!((search.history().len(), search.ask().len(), search.missing().count()), (3, 12, 7));
    let minimum = finish(search, |x, _| stairs(x), |_| {});
    assert!(minimum.loss < 1e-6 && minimum.cost == 1000, "{minimum}");
}

#[test]
fn a_migrated_file_is_saved_as_version_2_and_goes_on_alike() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let smoothing = Smoothing::gaussian(0.5).seed(7);
    for (method, smoothing) in [("adaptive", smoothing.clone()), ("adam", smoothing.samples(32))] {
        for kind in ["exact-new", "exact-unfinished", "exact-finished", "noisy-unfinished"] {
            let path =
                format!("{}/tests/release_0_1/data/saved/search-{method}-{kind}.json", env!("CARGO_MANIFEST_DIR"));
            let migrated = Search::load(path, &smoothing).unwrap();
            migrated.save(&file).unwrap();
            assert!(fs::read_to_string(&file).unwrap().contains("\"version\":2"));
            let [first, second] = [migrated, Search::load(&file, &smoothing).unwrap()];
            assert_eq!(
                finish(first, |x, _| stairs(x), |_| {}),
                finish(second, |x, _| stairs(x), |_| {}),
                "{method} {kind}"
            );
        }
    }
}

/// The file must never be written again: it stands for those that users have.
#[test]
fn a_file_of_format_version_2_goes_on_whatever_becomes_of_the_methods() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let changes: [fn(&mut Value); 3] = [
        |_| {},
        |state| state["stage"]["with"]["descent"]["estimator_memory"] = json!({ "of": "another release" }),
        // With other draws, the methods would now ask for other points than those that were handed out.
        |state| state["draws"]["position"] = json!(123_456),
    ];
    for change in changes {
        let mut saved: Value = serde_json::from_str(&fs::read_to_string(SAMPLE_2).unwrap()).unwrap();
        change(&mut saved["search"]["state"]);
        let text = saved["search"].to_string();
        let checksum = text.bytes().fold(0, |sum, byte| mollifier::internal::philox(0, sum, byte.into()).0);
        saved["checksum"] = format!("{checksum:016x}").into();
        fs::write(&file, saved.to_string()).unwrap();

        let search = Search::load(&file, &Smoothing::gaussian(0.5)).unwrap();
        let points: Vec<f64> = serde_json::from_value(saved["search"]["points"].take()).unwrap();
        assert_eq!((search.ask().as_slice().len(), search.missing().next()), (points.len(), Some(1)));
        assert!(search.ask().as_slice().iter().zip(points).all(|(now, then)| (now - then).abs() < 1e-9));
        let minimum = finish(search, |x, _| stairs(x), |_| {});
        assert!(minimum.loss < 1e-6 && minimum.cost == 1000, "{minimum}");
    }
}

#[test]
fn a_file_is_read_as_an_editor_saves_it_and_refused_if_it_differs() {
    let (file, text) = (tempfile::NamedTempFile::new().unwrap(), fs::read_to_string(SAMPLE).unwrap());
    let load = |text: &str, sigma: f64| {
        fs::write(&file, text).map(|()| Search::load(&file, &Smoothing::gaussian(sigma))).unwrap()
    };
    assert!(load(&format!("\u{feff}{}\r\n", text.replace(',', ",\r\n")), 0.5).is_ok());
    assert_error(load(&text, 0.4), &["was saved with noise", "0.5", "0.4"]);
    assert_error(load(&text.replace("\"version\":1", "\"version\":3"), 0.5), &["format version 3", "versions 1 to 2"]);
    assert_error(load(&text.replace("\"population\":12", "\"population\":0"), 0.5), &["changed or damaged"]);
    assert_error(load(&text[..200], 0.5), &["is not a saved search"]);
    assert_error(load("[]", 0.5), &["is not a saved search"]);
}

#[test]
fn bad_values_are_refused_and_a_search_can_be_stopped() {
    let smoothing = Smoothing::gaussian(0.5).estimator(Score);
    let mut search = Optimizer::adam(0.1).search(&smoothing, &START).unwrap();
    assert_error(search.tell(1, 0.0), &["point 1 does not exist"]);
    assert_error(search.tell(0, f64::NAN), &["must be finite"]);
    assert_error(search.save("no such folder/search.json"), &["no such folder/search.json cannot be written"]);
    search.tell(0, stairs(&START)).unwrap();
    search.stop().unwrap();
    let minimum = finish(search, |x, _| stairs(x), |_| {});
    assert_eq!((minimum.stop, &minimum.x[..], minimum.evaluations), (Stop::Requested, &START[..], 2));
}

#[test]
fn a_checkpoint_goes_on_as_if_there_had_been_no_break() {
    let (folder, problem) = (tempfile::tempdir().unwrap(), Problem::built_in("pinball-bank").unwrap());
    let (smoothing, loss, start) = (problem.smoothing(), &*problem.loss, &problem.point);
    for (name, plain) in [("adaptive", Optimizer::adaptive().budget(900)), ("adam", Optimizer::adam(0.07).budget(900))]
    {
        let (whole, saving) =
            (plain.minimize(&smoothing, loss, start).unwrap(), plain.checkpoint(folder.path().join(name)));
        let stop = |step: &Step| if step.iteration == 20 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        assert_eq!(saving.minimize_with(&smoothing, loss, start, stop).unwrap().stop, Stop::Requested);
        let mut steps = 0;
        let mut count = |_: &Step| {
            steps += 1;
            ControlFlow::Continue(())
        };
        for _ in 0..2 {
            assert_eq!(
                timeless(saving.minimize_with(&smoothing, loss, start, &mut count).unwrap()),
                timeless(whole.clone())
            );
        }
        assert_eq!(steps, whole.iterations - 20);
        assert_error(saving.minimize(&smoothing, &stairs, start), &["was saved with another loss"]);
        assert_error(saving.minimize(&smoothing, loss, &START), &["another start"]);
        assert_error(saving.minimize(&smoothing.clone().seed(1), loss, start), &["seed 0"]);
        assert_error(saving.clone().bounds(&[[-9.0, 9.0]]).minimize(&smoothing, loss, start), &["other bounds"]);
        assert_error(saving.budget(899).minimize(&smoothing, loss, start), &["another budget"]);
    }
}

#[test]
fn infeasible_and_failed_values_are_told_saved_and_taken_as_minimize_takes_them() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let smoothing = Smoothing::gaussian(0.5);
    // The start is infeasible.
    let loss = |x: &[f64], seed: u32| match seed % 9 {
        _ if x[0] < -1.5 => f64::INFINITY,
        0 => f64::NAN,
        _ => stairs(x),
    };
    let batched = Batched::new(1, |points: &Points, values: &mut [f64]| {
        values.iter_mut().zip(points.iter().zip(points.seeds())).for_each(|(value, (x, &seed))| *value = loss(x, seed));
        Ok(())
    });
    for (optimizer, on_failure) in [
        (Optimizer::adaptive(), OnFailure::Skip),
        (Optimizer::adaptive(), OnFailure::Worst),
        (Optimizer::adam(0.3), OnFailure::Skip),
    ] {
        let optimizer = optimizer.on_failure(on_failure).budget(900);
        let mut told = 0;
        let reload = |search: &mut Search| {
            told += 1;
            if told < 30 || told % 41 == 0 {
                search.save(&file).unwrap();
                *search = Search::load(&file, &smoothing).unwrap();
            }
        };
        let minimum = finish(optimizer.search(&smoothing, &START).unwrap(), loss, reload);
        assert!(minimum.loss < 0.5 && minimum.history[0].loss == f64::INFINITY, "{minimum}");
        assert_eq!(minimum, timeless(optimizer.minimize(&smoothing, &batched, &START).unwrap()));
    }
}

#[test]
fn a_refused_value_or_a_stop_loses_none_that_was_told() {
    let mut search = Optimizer::cma_es().search(&Smoothing::gaussian(0.5), &START).unwrap();
    search.tell(0, 5.0).unwrap();
    let lucky = search.ask().iter().nth(3).unwrap().to_vec();
    search.tell(3, 2.0).unwrap();
    let error = search.tell(0, f64::NEG_INFINITY).unwrap_err();
    assert_eq!(error.best().map(|best| (&best.x, best.loss)), Some((&lucky, 2.0)));
    assert_eq!(search.missing().next(), Some(0));
    search.stop().unwrap();
    let minimum = search.minimum().unwrap();
    assert_eq!((minimum.x, minimum.loss, minimum.evaluations), (lucky, 2.0, 2));
}

#[test]
fn a_checkpoint_of_a_loss_that_agrees_at_the_start_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let smoothing = Smoothing::gaussian(1.0);
    let window = |center: f64| move |x: &[f64]| (x[0] - center).abs().min(1.0);
    let saving = |name: &str| Optimizer::adaptive().budget(3000).checkpoint(folder.path().join(name));
    saving("plain").minimize(&smoothing, &window(2.0), &[0.0]).unwrap();
    for center in [-2.0, 2.001] {
        assert_error(saving("plain").minimize(&smoothing, &window(center), &[0.0]), &["another loss"]);
    }

    // The noise comes from the stream, or from somewhere else.
    let calls = AtomicU64::new(0);
    let outside = || (calls.fetch_add(1, Relaxed) as f64 * 0.618_034).fract();
    for (name, is_seeded) in [("seeded", true), ("measured", false)] {
        let noisy = |center: f64| {
            Noisy::new(move |x: &[f64], stream: &mut Stream| {
                window(center)(x) + if is_seeded { stream.uniform() } else { 0.02 * outside() }
            })
        };
        let first = saving(name).minimize(&smoothing, &noisy(2.0), &[0.0]).unwrap();
        assert_eq!(saving(name).minimize(&smoothing, &noisy(2.0), &[0.0]).unwrap(), first);
        assert_error(saving(name).minimize(&smoothing, &noisy(-2.0), &[0.0]), &["another loss"]);
        assert_error(saving(name).minimize(&smoothing, &window(2.0), &[0.0]), &["another loss"]);
    }
}

#[test]
fn a_checkpoint_of_other_settings_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let saving = Optimizer::adam(0.1).iterations(2).checkpoint(folder.path().join("run.json"));
    let smoothing = Smoothing::gaussian(0.5).estimator(Difference::default()).samples(64);
    saving.minimize(&smoothing, &stairs, &START).unwrap();
    for (other, named) in [
        (smoothing.clone().tolerance(0.1), "tolerance"),
        (smoothing.clone().estimator(Difference::with_relative_step(1.0)), "estimator_parameters [0.25]"),
        (smoothing.clone().budget(64), "samples_are_cost"),
    ] {
        assert_error(saving.minimize(&other, &stairs, &START), &[named]);
    }
    assert_error(saving.clone().clip(1.0).minimize(&smoothing, &stairs, &START), &["other settings"]);
    assert_error(saving.iterations(1).minimize(&smoothing, &stairs, &START), &["may only be raised"]);
}

#[test]
fn a_setting_that_a_file_does_not_record_is_no_reason_to_refuse_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::copy(SAMPLE, &file).unwrap();
    let optimizer = Optimizer::adaptive().budget(1000).on_failure(OnFailure::Skip).checkpoint(file.path());
    let minimum = optimizer.minimize(&Smoothing::gaussian(0.5).tolerance(0.1), &stairs, &START).unwrap();
    assert!(minimum.loss < 1e-6 && minimum.history[1].loss == 7.058_745_758_971_963_5, "{minimum}");
}

#[test]
fn a_finished_checkpoint_goes_on_with_a_larger_budget() {
    let folder = tempfile::tempdir().unwrap();
    let smoothing = Smoothing::gaussian(0.1);
    let calls = AtomicU64::new(0);
    let bowl = |x: &[f64]| {
        calls.fetch_add(1, Relaxed);
        x.iter().map(|x| (x - 3.0).powi(2)).sum::<f64>()
    };
    let noisy = Noisy::new(|x: &[f64], stream: &mut Stream| bowl(x) + stream.normal() / 100.0);
    let cases: [(_, &dyn mollifier::Loss); 3] =
        [(Optimizer::adaptive(), &bowl), (Optimizer::adam(0.05), &bowl), (Optimizer::adaptive(), &noisy)];
    for (number, (optimizer, loss)) in cases.into_iter().enumerate() {
        let saving = optimizer.checkpoint(folder.path().join(number.to_string()));
        let run = |budget| saving.clone().budget(budget).minimize(&smoothing, loss, &[0.0; 4]).unwrap();
        let short = run(300);
        calls.store(0, Relaxed);
        let long = run(6000);
        // Six saved points are evaluated again.
        assert!(calls.load(Relaxed) <= long.evaluations - short.evaluations + 6);
        // A long history is thinned.
        let early: Vec<&Step> = long.history.iter().filter(|step| step.iteration <= short.iterations).collect();
        assert!(early.len() >= short.history.len() / 2 && early.iter().all(|step| short.history.contains(step)));
        assert!((5800..=6000).contains(&long.cost), "{long}");
        assert!(bowl(&long.x) <= bowl(&short.x).min(1e-3), "{short}\n{long}");
        assert_eq!(run(6000), long);
    }
}

#[test]
fn a_checkpoint_goes_on_from_the_step_that_failed() {
    let folder = tempfile::tempdir().unwrap();
    let smoothing = Smoothing::gaussian(0.5);
    let calls = AtomicU64::new(0);
    let flaky = |x: &[f64]| if calls.fetch_add(1, Relaxed) % 400 == 399 { f64::NAN } else { stairs(x) };
    let saving = Optimizer::adaptive().budget(1000).checkpoint(folder.path().join("run.json"));
    assert_error(saving.minimize(&smoothing, &flaky, &START), &["NaN"]);
    let skipping = saving.clone().on_failure(OnFailure::Skip);
    let minimum = skipping.minimize(&smoothing, &flaky, &START).unwrap();
    // Only the failed generation of 12 and the six checks are extra.
    assert!(minimum.loss < 1e-6 && calls.load(Relaxed) <= 1018, "{minimum}");
    assert_error(saving.on_failure(OnFailure::Worst).minimize(&smoothing, &stairs, &START), &["other settings"]);
}

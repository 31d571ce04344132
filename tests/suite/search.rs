//! Minimizing by ask and tell, and saving a minimization.

use std::fs;
use std::ops::ControlFlow;

use mollifier::estimators::Score;
use mollifier::{Batched, Minimum, Optimizer, Points, Problem, Search, Smoothing, Step, Stop};

use crate::optimize::timeless;
use crate::support::assert_error;

const START: [f64; 2] = [-2.0, 1.5];
const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/search-version-1.json");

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
fn a_file_is_read_as_an_editor_saves_it_and_refused_if_it_differs() {
    let (file, text) = (tempfile::NamedTempFile::new().unwrap(), fs::read_to_string(SAMPLE).unwrap());
    let load = |text: &str, sigma: f64| {
        fs::write(&file, text).map(|()| Search::load(&file, &Smoothing::gaussian(sigma))).unwrap()
    };
    assert!(load(&format!("\u{feff}{}\r\n", text.replace(',', ",\r\n")), 0.5).is_ok());
    assert_error(load(&text, 0.4), &["was saved with noise", "0.5", "0.4"]);
    assert_error(load(&text.replace("\"version\":1", "\"version\":2"), 0.5), &["format version 2", "reads version 1"]);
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
        assert_error(saving.budget(901).minimize(&smoothing, loss, start), &["another budget"]);
    }
}

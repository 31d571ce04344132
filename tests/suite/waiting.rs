//! Losses that wait: many threads, and cancelling an outside program.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::Duration;

use mollifier::estimators::Score;
use mollifier::{Problem, Smoothing};

use crate::support::timeless;

fn cores() -> usize {
    thread::available_parallelism().unwrap().get()
}

#[test]
fn a_loss_that_only_computes_takes_no_more_threads_than_cores() {
    let problem = Problem::built_in("pinball-bank").unwrap();
    let seen = std::sync::Arc::new(Mutex::new(HashSet::new()));
    let shared = seen.clone();
    let smoothing = problem.smoothing().estimator(Score).samples(1 << 16).progress(move |_| {
        shared.lock().unwrap().insert(thread::current().id());
        std::ops::ControlFlow::Continue(())
    });
    let on = |threads| timeless(smoothing.clone().threads(threads).estimate(&*problem.loss, &problem.point).unwrap());
    assert_eq!(on(1024), on(1));
    assert!(seen.lock().unwrap().len() <= cores().max(2));
}

#[test]
fn a_loss_that_waits_gets_all_the_threads_that_were_asked_for() {
    let threads = cores() + 6;
    let seen = Mutex::new(HashSet::new());
    let arrival = Condvar::new();
    let caller = thread::current().id();
    let waits_for_all = |x: &[f64]| {
        let mut seen = seen.lock().unwrap();
        seen.insert(thread::current().id());
        arrival.notify_all();
        // The caller evaluates the first point alone, so it cannot wait for the others.
        let patience =
            if thread::current().id() == caller { Duration::from_millis(5) } else { Duration::from_secs(20) };
        drop(arrival.wait_timeout_while(seen, patience, |seen| seen.len() < threads));
        x[0].abs()
    };
    let smoothing = Smoothing::gaussian(1.0).estimator(Score).samples(4096);
    let many = smoothing.clone().threads(threads).estimate(&waits_for_all, &[0.3]).unwrap();
    assert!(seen.lock().unwrap().len() >= threads);
    assert_eq!(timeless(many), timeless(smoothing.threads(1).estimate(&|x: &[f64]| x[0].abs(), &[0.3]).unwrap()));
}

#[cfg(unix)]
#[test]
fn cancelling_ends_a_program_and_its_descendants_in_the_middle_of_a_batch() {
    use std::ops::ControlFlow::{Break, Continue};

    use mollifier::{Command, Error};

    for optimizes in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let [pipe, started] = ["pipe", "started"].map(|name| folder.path().join(name));
        assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        let script = "exec 9> pipe; (touch started; sleep 30; echo survived >&9) & wait";
        let program = Command::new(&format!("sh -c 'cd \"$0\"; {script}' '{}'", folder.path().display())).unwrap();
        // The pipe ends once every process that holds it has.
        let reader = thread::spawn(|| std::fs::read_to_string(pipe).unwrap());
        let watch = move |_| if started.exists() { Break(()) } else { Continue(()) };
        let smoothing = Smoothing::gaussian(1.0).threads(1).progress(watch);
        let error = if optimizes {
            mollifier::minimize(&smoothing, &program, &[0.0]).err()
        } else {
            smoothing.estimate(&program, &[0.0]).err()
        };
        assert!(matches!(error, Some(Error::Cancelled)), "{error:?}");
        assert_eq!(reader.join().unwrap(), "");
    }
}

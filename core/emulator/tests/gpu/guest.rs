//! Sharing a process and a card with others.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use mollifier_core::internal::gpu::{Driver, index_in};
use mollifier_core::{Error, Progress};
use mollifier_emulator::{Emulator, assert_agree};

use crate::support::{AT, assert_error, ledge, score};

#[test]
fn the_callers_context_stays_current_and_nothing_is_left_behind() {
    const FOREIGN: i64 = 77;
    let emulator = Emulator::default();
    let mock = emulator.driver();
    let loss = ledge();
    for own in [0, FOREIGN] {
        if own != 0 {
            mock.call("make_current", own);
        }
        let assert_untouched = || assert_eq!([0, 1].map(|below| mock.call("current", below)), [own, 0]);
        let gpu = emulator.run(&loss);
        assert_untouched();
        assert_agree(&score(600).estimate(&gpu, &AT).unwrap(), &score(600).estimate(&loss, &AT).unwrap(), 1e-9);
        assert_untouched();
        mock.set("launch_result", 702);
        assert_error(score(600).estimate(&gpu, &AT), &["CUDA_ERROR_LAUNCH_TIMEOUT", "a display"]);
        mock.set("launch_result", 0);
        drop(gpu);
        assert_untouched();
        assert_eq!(["retained", "streams", "modules", "allocated"].map(|held| mock.get(held)), [0; 4]);
    }
}

#[test]
fn the_user_chooses_the_card() {
    let emulator = Emulator::default();
    let loss = ledge();
    for index in [1, 0] {
        score(64).estimate(&emulator.open(&loss, index, Box::new(emulator.clone())).unwrap(), &AT).unwrap();
        assert_eq!(emulator.driver().get("launched_on"), index as i64);
    }
    assert_error(Driver::at(&emulator.driver().path()).unwrap().properties(2), &["no cuda:2", "cuda:0 to cuda:1"]);
    assert_eq!(["cuda", "cuda:0", "cuda:12"].map(index_in), [0, 0, 12].map(Some));
    assert_eq!(["cuda:", "cuda:-1", "cuda:+1", "cuda1", "gpu:1"].map(index_in), [None; 5]);
}

#[test]
fn the_sizes_of_the_launches_change_no_bit() {
    let loss = ledge();
    // Each thread takes two units, and the last block is not full.
    let smoothing = score(270_000);
    let run = |multiprocessors: i64| {
        let emulator = Emulator::default();
        emulator.driver().set("multiprocessors", multiprocessors);
        (smoothing.estimate(&emulator.run(&loss), &AT).unwrap(), emulator.driver().get("launches"))
    };
    let (whole, one) = run(1000);
    let (cut, many) = run(3);
    assert!(one == 1 && many > 2, "{one} and {many} launches");
    assert_agree(&cut, &whole, 0.0);
    assert_agree(&cut, &smoothing.estimate(&loss, &AT).unwrap(), 1e-9);
}

#[test]
fn a_slow_estimate_shows_its_progress_and_can_be_cancelled() {
    let emulator = Emulator::default();
    emulator.driver().set("block_microseconds", 30_000);
    let costs = Arc::new(Mutex::new(Vec::new()));
    let seen = costs.clone();
    let watch = move |Progress { cost, planned, .. }| {
        seen.lock().unwrap().push([cost, planned]);
        if cost < 1500 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let outcome = score(1 << 16).progress(watch).estimate(&emulator.run(&ledge()), &AT);
    assert!(matches!(outcome, Err(Error::Cancelled)), "{outcome:?}");
    assert_eq!(*costs.lock().unwrap(), [512, 1024, 1536].map(|cost| [cost, 1 << 16]));
    assert_eq!(emulator.driver().get("launches"), 3);
}

#[test]
fn the_first_failing_sample_is_found_in_a_later_launch() {
    let loss = ledge();
    let smoothing = score(1 << 16).sampler(mollifier_core::Sampler::Independent);
    let point = [1.75, -9.0];
    let expected = smoothing.estimate(&loss, &point).unwrap_err();
    assert!(matches!(expected, Error::Loss { sample: 512.., .. }), "{expected}");
    assert_error(smoothing.estimate(&Emulator::default().run(&loss), &point), &[&expected.to_string()]);
}

#[test]
fn a_kernel_that_does_not_fit_is_refused_before_it_runs() {
    let loss = ledge();
    let emulator = Emulator::default();
    let mock = emulator.driver();
    // An H100 holds 132 · 2048 threads, and has 1,024 bytes for each from the start.
    for (name, value) in [("multiprocessors", 132), ("frame_bytes", 30_768), ("memory", 8_000_000_000)] {
        mock.set(name, value);
    }
    assert_error(score(64).estimate(&emulator.run(&loss), &AT), &["needs 8040.9 MB", "Mock GPU 0 has 8000.0 MB free"]);
    mock.set("frame_bytes", 0);
    mock.set("memory", 100);
    assert_error(score(64).estimate(&emulator.run(&loss), &AT), &["out of memory", "use the CPU"]);
    assert_eq!(["launches", "allocated"].map(|name| mock.get(name)), [0, 0]);
}

#[test]
fn a_card_with_little_memory_takes_fewer_blocks_at_once() {
    let loss = ledge();
    let emulator = Emulator::default();
    let mock = emulator.driver();
    mock.set("multiprocessors", 132);
    mock.set("memory", 150_000);
    let smoothing = score(1 << 14);
    assert_agree(
        &smoothing.estimate(&emulator.run(&loss), &AT).unwrap(),
        &smoothing.estimate(&loss, &AT).unwrap(),
        1e-9,
    );
    assert!(mock.get("most_blocks") < 16 && mock.get("most_allocated") < 110_000);
}

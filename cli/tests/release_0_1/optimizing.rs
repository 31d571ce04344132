//! `optimize`. Frozen: never edit this file. See docs/stability.md.

use std::fs;

use serde_json::Value;

use crate::support::*;

/// The loss is `4 + |x|²/4`, and is 5.25 here.
const GLIDE: &str = "optimize scenes/glide-launch.toml --at 1,2";

#[test]
fn the_default_method_has_its_fields() {
    let minimum =
        object(GLIDE, &["--method=adaptive", "--budget=2000", "--bounds=1,inf,-5,5", "--stay-inside", "--history"]);
    assert_fields(
        &minimum,
        "seed:count x:[number] loss:number std_error:number iterations:count evaluations:count cost:count
        seconds:number stop:text warnings:[text] history:[object]",
    );
    assert_fields(
        &minimum["history"][0],
        "iteration:count cost:count x:[number] loss:number best:number? sigma_factor:number",
    );
    assert_close(&minimum["history"][0]["loss"], &[5.25], 1e-9);
    assert_close(&minimum["loss"], &[4.25], 0.01);
    assert!(!printed(GLIDE, &["--budget=100"]).is_empty());
}

#[test]
fn adam_and_sgd_take_their_flags() {
    let adam = "--method adam --rate 1 --relative-to-sigma --momentum 0.5 --square-decay 0.9 --budget 4000
        --rate-schedule cosine:1,0.1 --sigma-schedule geometric:2,0.5";
    let sgd = "--method sgd --rate 0.5 --clip 2 --iterations 40 --rate-schedule linear:1,0.1 --estimator pathwise";
    for (flags, stop) in [(adam, "budget"), (sgd, "iterations")] {
        let minimum = object(&format!("{GLIDE} --samples 32 {flags}"), &[]);
        assert_close(&minimum["loss"], &[4.0], 0.02);
        assert_eq!(minimum["stop"], stop);
    }
}

#[test]
fn a_saved_checkpoint_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["checkpoint-pinball-unfinished.json", "checkpoint-pinball-finished.json"] {
        let text = fs::read_to_string(format!("{DATA}/saved/{name}")).unwrap();
        let path = folder.path().join(name);
        fs::write(&path, &text).unwrap();
        let minimum = object("optimize pinball-bank --budget 900 --history --checkpoint", &[path.to_str().unwrap()]);
        let state = &serde_json::from_str::<Value>(&text).unwrap()["search"]["state"];
        for (index, step) in state["history"].as_array().unwrap().iter().enumerate() {
            assert!(step.as_object().unwrap().iter().all(|(key, value)| minimum["history"][index][key] == *value));
        }
        assert!(minimum["loss"].as_f64().unwrap() <= state["best"]["loss"].as_f64().unwrap());
    }
}

//! Noise, estimators and devices. Frozen: never edit this file. See docs/stability.md.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

/// The slope of a step is the density of the noise.
#[test]
fn families_of_noise() {
    let gumbel = 5.0 * (0.5 - 0.5f64.exp()).exp();
    let logistic = 1.25 / 0.25f64.cosh().powi(2);
    let laplace = 2.5 * (-0.5f64).exp();
    for (noise, slope) in [("gaussian", STEP_SLOPE), ("gumbel", gumbel), ("logistic", logistic), ("laplace", laplace)] {
        assert_close(&object("estimate step --samples 65536 --noise", &[noise])["gradient"], &[slope], 0.05);
    }
}

#[test]
fn each_verb_takes_the_shared_flags() {
    for verb in ["estimate", "compare", "diagnose", "optimize", "sweep", "report"] {
        // Flags are read in order, so help is printed only if those before it are known.
        printed(&format!("{verb} step --noise laplace --lap-limit 9 --device cuda:1 --help"), &[]);
    }
    assert_fields(&object("diagnose step --lap-limit 1e6 --seed 1e3 --threads 1e0", &[]), "warnings:[text]");
}

/// The loss is `4 + |x|²/4`.
#[test]
fn a_point_in_brackets_or_as_one_number() {
    for at in ["[2, 2]", "2"] {
        let estimate = object("estimate scenes/glide-launch.toml --estimator crisp --at", &[at]);
        assert_close(&estimate["gradient"], &[1.0, 1.0], 1e-9);
    }
}

#[test]
fn the_estimators_have_their_names() {
    for name in ["subspace", "outcomes"] {
        let estimate = object("estimate step --samples 65536 --estimator", &[name]);
        assert_close(&estimate["gradient"], &[STEP_SLOPE], 0.05);
    }
    assert_eq!(object("estimate staircase --samples 64 --estimator terms", &[])["estimator"], "terms");
}

/// Each part has its fields, or else a `problem`.
#[test]
fn devices_has_its_fields() {
    let assert_either = |part: &Value, fields| {
        assert_fields(part, if part.get("problem").is_some() { "problem:text" } else { fields });
    };
    let found = object("devices", &[]);
    assert_fields(&found, "cpu:object gpus:[object] driver:object nvrtc:[object]");
    assert_fields(&found["cpu"], "instructions:text lanes:object threads:count");
    assert_fields(&found["cpu"]["lanes"], "f32:count f64:count");
    assert_either(&found["driver"], "version:text");
    for library in found["nvrtc"].as_array().unwrap() {
        assert_either(library, "version:text path:text");
    }
    for gpu in found["gpus"].as_array().unwrap() {
        let fields =
            "name:text compute_capability:text multiprocessors:count memory_bytes:count watchdog:bool nvrtc:object";
        assert_either(gpu, fields);
    }
    assert!(!printed("devices", &[]).is_empty());
}

#[test]
fn the_variables_name_nvrtc_and_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    let run_with = |variable: &str, words: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mollifier"));
        command.env(variable, folder.path().join("mine")).args(words.split_whitespace()).output().unwrap()
    };
    let found: Value = serde_json::from_slice(&run_with("MOLLIFIER_NVRTC", "devices --json").stdout).unwrap();
    assert!(found["nvrtc"][0]["problem"].as_str().unwrap().contains("mine"), "{found}");

    let output = run_with("MOLLIFIER_CACHE", "estimate step --device cuda:0 --samples 65536 --json");
    if object("devices", &[])["gpus"][0]["nvrtc"].is_object() {
        assert_close(&serde_json::from_slice::<Value>(&output.stdout).unwrap()["gradient"], &[STEP_SLOPE], 0.05);
        assert!(fs::read_dir(folder.path().join("mine")).unwrap().next().is_some());
    } else {
        assert_eq!(output.status.code(), Some(2));
    }
}

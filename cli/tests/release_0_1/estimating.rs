//! `estimate`, `compare`, `diagnose`, `sweep` and `problems`. Frozen: never edit this file. See docs/stability.md.

use crate::support::*;

#[test]
fn estimate_takes_its_flags() {
    let flags = "--at -0.1 --sigma=0.2 --samples 65_536 --seed 5 --repeat 2 --threads 2 --precision f32 --device cpu";
    let runs = objects(&format!("estimate step {flags}"), &[]);
    assert_eq!(runs.len(), 2);
    for (run, seed) in runs.iter().zip(5..) {
        assert_estimate(run);
        assert_close(&run["gradient"], &[STEP_SLOPE], 0.05);
        assert_close(&run["value"], &[0.308538], 0.05);
        assert!(run["seed"] == seed && run["estimator"] == "auto");
    }
    for sampler in ["independent", "mirrored", "qmc"] {
        let run = object("estimate step --estimator score --samples 1e5 --precision f64 --sampler", &[sampler]);
        assert_close(&run["gradient"], &[STEP_SLOPE], 0.05);
        assert_eq!(run["sampler"], sampler);
    }
    let run = object("estimate triangle --at 0,-0.37 --sigma 0.07,0.07 --tolerance 0.005", &[]);
    // The normal density along each edge, times its inward normal.
    assert_close(&run["gradient"], &[-0.2994993, 5.5621298], 0.05);
    assert_eq!(run["converged"], true);
}

#[test]
fn estimate_knows_each_estimator() {
    let names = "auto score pathwise difference least-squares bundled corrected crossing crisp crisp-difference
        bundled-first bundled-zero";
    for name in names.split_whitespace() {
        let run = object("estimate scenes/glide-launch.toml --at 1,2 --samples 65536 --estimator", &[name]);
        assert_estimate(&run);
        assert_close(&run["gradient"], &[0.5, 1.0], 0.05);
    }
}

#[cfg(unix)]
#[test]
fn an_outside_program_is_a_problem() {
    let flags = "estimate --at 1,2 --estimator difference --samples 16 --timeout 600";
    let noisy = r#"awk '{ printf "%.12f\n", 3 * $1 - $2 + $3 % 1000 }'"#;
    assert_close(&object(flags, &["--sigma=0.5", "--noisy", "--command", noisy])["gradient"], &[3.0, -1.0], 1e-6);
    let identity = object(flags, &["--sigma=0.5", "--command=cat"]);
    assert_fields(&identity, "value:[number] value_std_error:[number] gradient:[[number]] interval:[[[number]]]");
    assert_close(&identity["gradient"], &[1.0, 0.0, 0.0, 1.0], 1e-6);
    assert!(object(flags, &["--sigma=0.5,0", "--command=awk '{ print $1 }'"])["gradient"][1].is_null());
    assert_eq!(run(flags, &["--sigma=1", "--command=false"]).status.code(), Some(1));
}

#[test]
fn the_exit_status_tells_bad_input() {
    for words in ["estimate no-such-problem", "estimate step --sigma -1", "estimate step --no-such-flag"] {
        assert_eq!(run(words, &[]).status.code(), Some(2), "{words}");
    }
    for words in ["--help", "--version", "problems", "estimate step", "compare step --samples 64", "diagnose step"] {
        assert!(!printed(words, &[]).is_empty(), "{words}");
    }
}

/// The flags that all verbs on a problem share, those of an outside program, and the GPU.
#[test]
fn each_verb_takes_the_shared_flags() {
    let shared = "--at 0.1 --sigma 0.2 --sampler mirrored --seed 1 --threads 1 --device cpu --precision f64";
    let folder = tempfile::tempdir().unwrap();
    let page = format!("--output={}", folder.path().join("page.html").display());
    let sweep = "--estimator score --samples 16 --repeat 2 --optimized-runs 0 --bounds -1,1";
    for (verb, own, more) in [
        ("estimate", "--samples 64 --repeat 2", &[][..]),
        ("compare", "--samples 16 --repeat 2", &[]),
        ("diagnose", "--samples 512 --repeat 1", &[]),
        ("optimize", "--samples 16 --repeat 2 --budget 100", &[]),
        ("sweep", sweep, &[]),
        ("report", sweep, &["--budget=256", &page]),
    ] {
        printed(&format!("{verb} step {shared} {own}"), more);
        // Flags are read in order, so help is printed only if those before it are known.
        printed(&format!("{verb} --command cat --noisy --timeout 9 --device cuda --help"), &[]);
        assert!(!run(&format!("{verb} --no-such-flag --help"), &[]).status.success());
    }
}

#[test]
fn compare_has_its_fields() {
    let comparison = object("compare step --samples 512", &[]);
    assert_fields(&comparison, "seed:count reference:object estimates:[object] skipped:[object]");
    assert_estimate(&comparison["reference"]);
    assert_close(&comparison["reference"]["gradient"], &[STEP_SLOPE], 0.1);
    let rows = comparison["estimates"].as_array().unwrap();
    for row in rows {
        assert_estimate(row);
        assert_fields(row, "distance:number cosine:number?");
    }
    let crisp = rows.iter().find(|row| row["estimator"] == "crisp").unwrap();
    assert_close(&crisp["distance"], &[STEP_SLOPE], 0.1);
    // A difference in 256 inputs costs more than this.
    assert_fields(&object("compare sphere --samples 64", &[])["skipped"][0], "estimator:text reason:text");
}

#[test]
fn diagnose_has_its_fields() {
    let diagnosis = object("diagnose step", &[]);
    assert_fields(
        &diagnosis,
        "seed:count misleads:bool relative_distance:number cosine:number? branches:[object] reaches_no_branch:bool
        hidden_jump:text? is_secretly_noisy:bool samples_for_direction:count? cost:count",
    );
    assert_estimate(&diagnosis["plain"]);
    assert_estimate(&diagnosis["smoothed"]);
    assert_close(&diagnosis["smoothed"]["gradient"], &[STEP_SLOPE], 0.1);
    assert_eq!(diagnosis["misleads"], true);
    let branch = "file:text line:count column:count crossings:count jumps:count gradient:[number] share:number";
    assert_fields(&diagnosis["branches"][0], branch);
}

#[test]
fn sweep_has_its_fields() {
    let row = "estimator:text samples:count cost:number bias:number bias_noise:number error:number
        reference_error:number cosine:number low_cosine:number aligned:number coverage:number seconds:number
        optimized_loss:number?";
    let words = "sweep step --estimator score,textbook --samples 1,256 --repeat 4 --optimized-runs 1";
    let swept = object(words, &[]);
    assert_fields(&swept, "seed:count rows:[object] stable_from:object skipped:[object]");
    assert_estimate(&swept["reference"]);
    assert_fields(&swept["rows"][0], row);
    assert_fields(&swept["skipped"][0], "estimator:text samples:count reason:text");
    assert_eq!(swept["stable_from"]["score"], 256);
    let csv = printed(words, &[]);
    let header: Vec<&str> = csv.lines().next().unwrap().split(',').collect();
    assert!(row.split_whitespace().all(|field| header.contains(&field.split(':').next().unwrap())), "{csv}");
}

#[test]
fn problems_lists_each_with_its_inputs() {
    let listed = objects("problems", &[]);
    let released = "step:1 ball-wall:1 triangle:2 triangle-distance:2 triangle-overlap:3 pinball-bank:2 crowded-table:2
        steered-pinball:192 break:2 two-balls:960 push:8 hop:24 sphere:256 half-space:1000 staircase:1000";
    for (name, inputs) in released.split_whitespace().map(|word| word.split_once(':').unwrap()) {
        let problem = listed.iter().find(|problem| problem["name"] == name).unwrap();
        assert_fields(problem, "at:[number] sigma:[number] description:text");
        assert_eq!(problem["inputs"].to_string(), inputs);
    }
}

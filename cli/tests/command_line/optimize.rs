//! `optimize` and `sweep`.

use std::process::{Command, Stdio};

use crate::{assert_fails, objects, printed, run};

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn optimize_keeps_to_the_budget_and_the_bounds() {
    let runs = objects(&words("optimize pinball-bank --budget=1e3 --seed=4 --repeat=2 --bounds 1.5,2,-0.5,inf"));
    for run in &runs {
        assert!(run["cost"] == 1000 && run["loss"].as_f64() < Some(0.05) && run["seconds"].is_f64(), "{run}");
        assert!((1.5..=2.0).contains(&run["x"][0].as_f64().unwrap()) && run["x"][1].as_f64() >= Some(-0.5), "{run}");
    }
    assert_eq!((runs.len(), &runs[1]["seed"]), (2, &5.into()));
    assert!(printed(&words("optimize step --budget 100")).contains("loss       0.0, from 1.0 at the start"));
    assert_eq!(objects(&words("optimize step --estimator crisp --budget 100"))[0]["x"][0], 0.1);
}

#[test]
fn the_flags_of_adam_reach_it() {
    let flags = "--method adam --rate 0.01 --iterations 2 --rate-schedule linear:1,0 --sigma-schedule geometric:4,1";
    let run = &objects(&words(&format!("optimize step --history --samples 64 --clip 8 {flags}")))[0];
    assert!((run["history"][2]["x"][0].as_f64().unwrap() - 0.09).abs() < 1e-12, "{run}");
    assert!(run["history"][2]["sigma_factor"] == 2.0 && run["stop"] == "iterations" && run["cost"] == 132, "{run}");
}

#[cfg(unix)]
#[test]
fn formulas_constrain_and_combine_the_outputs_of_a_program() {
    let solve = |flags: &[&str]| {
        let program = "awk '{ print $1 + $2, $1 * $2 }'";
        objects(
            &[&["optimize", "--command", program, "--at=1,5", "--sigma=1", "--bounds=0,9", "--samples=24"], flags]
                .concat(),
        )
        .remove(0)
    };
    // The least sum of whole numbers whose product is at least 17, with the first at most 3, is 3 + 6.
    let run = solve(&["--budget=600", "--integrality=1", "--constraint", "y1 >= 17", "--constraint", "x0 <= 3"]);
    assert!(run["x"] == serde_json::json!([3.0, 6.0]) && run["feasible"] == true && run["means"][1] == 18.0, "{run}");
    let first =
        serde_json::json!({ "value": 18.0, "std_error": 0.0, "limits": [17.0, null], "violation": 0.0, "met": true });
    assert!(run["constraints"][0] == first && run["found_by"].is_string(), "{run}");
    let run = solve(&["--budget=1200", "--method=cma-es", "--of-means", "(y0 - 5)^2 + (y1 - 6)^2"]);
    assert!(run["loss"].as_f64() < Some(1e-4), "{run}");
    let run = solve(&["--budget=300", "--constraint", "y1 >= 100"]);
    assert!(run["feasible"] == false && run["warnings"][0].as_str().unwrap().contains("does not meet"), "{run}");
}

#[test]
fn a_time_limit_is_a_reason_to_stop() {
    assert_eq!(objects(&words("optimize step --time-limit 0.05 --evaluation-time 1e-7"))[0]["stop"], "time");
}

#[test]
fn a_checkpoint_holds_the_result() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("état.json");
    let arguments = |name| ["optimize", name, "--budget=500", "--checkpoint", path.to_str().unwrap()];
    assert_eq!(objects(&arguments("pinball-bank")), objects(&arguments("pinball-bank")));
    assert_fails(&arguments("crowded-table"), 2, &["état.json was saved with another start"]);
    let longer = &objects(&["optimize", "pinball-bank", "--budget=900", "--checkpoint", path.to_str().unwrap()])[0];
    assert_eq!(longer["cost"], 900);
}

#[test]
fn bad_flags_are_named() {
    let cases = [
        ("optimize step --method adam", "--rate"),
        ("optimize step --rate 0.1", "--rate needs --method adam"),
        ("optimize step --method sgd --rate -1", "the rate must be positive"),
        ("optimize step --clip 1", "only to Adam and SGD"),
        ("optimize step --method sgd --rate 1 --rate-schedule fast", "as in geometric:10,0.02"),
        ("optimize step --bounds 1", "must be pairs"),
        ("optimize step --bounds -2,-1", "outside its bounds"),
        ("optimize step --constraint x1<=0", "x1 is in a formula, but the problem's last is x0"),
        ("optimize step --constraint y1<=0", "the problem's last is y0"),
        ("optimize step --constraint x0<0", "must be like"),
        ("optimize step --of-means x0", "a formula of the outputs"),
        ("optimize step --integrality 2", "1 for a whole number"),
        ("optimize step --time-limit -1", "positive number of seconds"),
        ("optimize step --budget 0", "positive whole number"),
        ("sweep step --samples 16,-1", "positive whole number"),
        ("sweep step --estimator score,best", "`best` is unknown"),
        ("sweep step --repeat 1", "at least 2"),
    ];
    cases.into_iter().for_each(|(line, message)| assert_fails(&words(line), 2, &[message]));
}

#[test]
fn a_sweep_is_the_same_as_csv_and_as_json() {
    let line = words("sweep triangle --estimator textbook,crossing --samples 16,512 --repeat 10 --optimized-runs 0");
    let (output, swept) = (run(&line), &objects(&line)[0]);
    let csv = String::from_utf8(output.stdout).unwrap();
    let rows: Vec<Vec<&str>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let cell = |name| rows[2][rows[0].iter().position(|&column| column == name).unwrap()];
    for name in ["samples", "bias", "error", "reference_error", "cosine", "coverage"] {
        assert_eq!(cell(name).parse().ok(), swept["rows"][1][name].as_f64());
    }
    assert!(rows.len() == 4 && cell("optimized_loss").is_empty() && swept["stable_from"]["textbook"] == 512);
    assert!(
        String::from_utf8_lossy(&output.stderr)
            .contains("Skipped `crossing` at a cost of 16: that is too little for it.")
    );
    assert_eq!(swept["skipped"][0]["samples"], 16);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    for line in ["--help", "problems", "optimize step --budget 50 --repeat 900", "sweep step --estimator score"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(env!("CARGO_BIN_EXE_mollifier"));
        let output = command.args(words(line)).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
}

#[cfg(unix)]
#[test]
fn an_outside_program_is_minimized_within_its_domain() {
    let program = r#"awk '{ if ($1 < 0) exit 1; printf "%.12e\n", sqrt($1) + 1 }'"#;
    let flags = words("--at 2 --sigma 1 --bounds 0,5 --stay-inside --budget 100");
    assert_eq!(objects(&[&["optimize", "--command", program], &flags[..]].concat())[0]["loss"], 1.0);
    assert_fails(&words("optimize --command cat --at 1,2 --sigma 1"), 2, &["has 2 outputs"]);
}

#[cfg(unix)]
#[test]
fn a_program_that_fails_loses_nothing() {
    let program = r#"awk '{ if ($1 < 0) exit 1; if ($1 > 3) print "inf"; else printf "%.12e\n", ($1 - 0.2)^2 }'"#;
    let line = [&["optimize", "--command", program], &words("--at 2 --sigma 1 --budget 200")[..]].concat();
    let failed = run(&line);
    let message = String::from_utf8_lossy(&failed.stderr);
    let last: serde_json::Value = serde_json::from_str(message.lines().last().unwrap()).unwrap();
    let x = last["best"]["x"][0].as_f64().unwrap();
    assert!(failed.status.code() == Some(1) && message.contains("the best point so far"), "{message}");
    assert!(x <= 2.0 && (last["best"]["loss"].as_f64().unwrap() - (x - 0.2).powi(2)).abs() < 1e-9, "{message}");
    for (policy, fate) in [("skip", "were skipped"), ("worst", "were ranked last")] {
        let found = &objects(&[&line[..], &["--on-failure", policy]].concat())[0];
        assert!(found["loss"].as_f64() < Some(1e-3) && found["cost"] == 200, "{found}");
        assert!(found["warnings"][0].as_str().unwrap().contains(fate), "{found}");
    }
    assert_fails(&words("optimize step --on-failure ignore"), 2, &["use error, skip or worst"]);
}

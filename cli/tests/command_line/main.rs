//! The command, as a user runs it.

#[cfg(target_os = "linux")]
mod devices;
mod files;
mod optimize;
#[cfg(unix)]
mod outputs;
#[cfg(unix)]
mod programs;
mod report;
mod rigid;
mod values;

use std::process::{Command, Output};

use serde_json::Value;

fn run(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_mollifier")).args(arguments).output().unwrap()
}

fn printed(arguments: &[&str]) -> String {
    let output = run(arguments);
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn objects(arguments: &[&str]) -> Vec<Value> {
    printed(&[arguments, &["--json"]].concat()).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_fails(arguments: &[&str], status: i32, parts: &[&str]) {
    let output = run(arguments);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.stdout.is_empty() && parts.iter().all(|part| message.contains(part)), "{message}");
    assert_eq!(output.status.code(), Some(status), "{message}");
}

#[test]
fn a_python_function_is_left_to_the_command_that_pip_installs() {
    for problem in ["model.py:loss", "model.py"] {
        assert_fails(&["estimate", problem, "--at=0", "--sigma=1"], 2, &["`model.py`", "pip install", "--command"]);
    }
}

#[test]
fn compare_shows_that_plain_ad_is_wrong_and_that_the_others_agree() {
    let table = printed(&["compare", "pinball-bank"]);
    let row = |name: &str| table.lines().find(|line| line.split_whitespace().next() == Some(name)).unwrap();
    assert!(row("crisp").ends_with("POINTS THE WRONG WAY"), "{table}");
    assert!(
        ["score", "least-squares", "corrected", "auto"].iter().all(|name| row(name).ends_with("agrees")),
        "{table}"
    );
}

#[test]
fn repeats_take_consecutive_seeds_and_have_every_field() {
    let runs = objects(&["estimate", "triangle", "--at", "-0.1,-0.37", "--sigma=0.07,0.05", "--seed=5", "--repeat=3"]);
    let alone = objects(&["estimate", "triangle", "--at=-0.1,-0.37", "--sigma=0.07,0.05", "--seed", "7"]);
    assert_eq!((runs.len(), &runs[2]["gradient"]), (3, &alone[0]["gradient"]));
    assert!(["value", "evaluations", "cost", "seconds"].iter().all(|field| runs[0][field].is_number()));
    assert!(runs[0]["std_error"][1].is_f64() && runs[0]["interval"][1][1].is_f64() && runs[0]["warnings"].is_array());
}

#[test]
fn a_scene_file_is_a_problem() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../scenes/crowded-table.toml");
    assert_eq!(objects(&["estimate", file])[0]["gradient"], objects(&["estimate", "crowded-table"])[0]["gradient"]);
    assert!(objects(&["problems"]).iter().any(|problem| problem["name"] == "staircase" && problem["inputs"] == 1000));
    assert_eq!(objects(&["diagnose", "step"])[0]["misleads"], true);
}

#[test]
fn a_step_is_smoothed_into_the_distribution_function_of_the_noise() {
    let z: f64 = 0.4;
    let densities =
        [("gumbel", (z - z.exp()).exp()), ("logistic", 0.25 / (z / 2.0).cosh().powi(2)), ("laplace", (-z).exp() / 2.0)];
    for (noise, density) in densities {
        let run = &objects(&["estimate", "step", "--at=0.2", "--sigma=0.5", "--samples=1e5", "--noise", noise])[0];
        let [gradient, error] = ["gradient", "std_error"].map(|field| run[field][0].as_f64().unwrap());
        assert!((gradient - density / 0.5).abs() < 5.0 * error && error < 0.002, "{run}");
    }
    assert_fails(&["estimate", "step", "--noise=laplace", "--estimator=crossing"], 2, &["needs Gaussian noise"]);
    assert_fails(&["estimate", "step", "--noise=cauchy"], 2, &["`cauchy` is unknown", "logistic"]);
}

#[test]
fn bad_flags_are_named() {
    assert_fails(&["estimate", "pinbal"], 2, &["`pinbal` is not built in"]);
    assert_fails(&["estimate", "step", "--sigma", "-1"], 2, &["sigma must be finite and not negative"]);
    assert_fails(&["estimate", "step", "--at", "1;2"], 2, &["`1;2`", "commas"]);
    assert_fails(&["estimate", "step", "--samples", "-5"], 2, &["positive whole number"]);
    assert_fails(&["estimate", "step", "--estimator", "best"], 2, &["`best` is unknown"]);
    assert_fails(&["compare", "triangle", "--at", "1,2,3"], 2, &["has 3 numbers, but the loss takes 2"]);
    assert_fails(&["estimate", "--command", "cat"], 2, &["--at", "--sigma"]);
}

#[cfg(unix)]
mod outside_programs {
    use super::*;

    fn with<'a>(command: &'a str, more: &[&'a str]) -> Vec<&'a str> {
        [&["estimate", "--command", command, "--at", "1,2", "--estimator", "least-squares", "--sigma"], more].concat()
    }

    #[track_caller]
    fn assert_near(numbers: &Value, expected: [f64; 2]) {
        assert!((0..2).all(|j| (numbers[j].as_f64().unwrap() - expected[j]).abs() < 1e-4), "{numbers}");
    }

    #[test]
    fn outputs_are_counted_and_files_from_windows_are_read() {
        assert_near(
            &objects(&with(r#"awk '{ printf "%.12e\r\n\n", 3 * $1 - $2 }'"#, &["0.5"]))[0]["gradient"],
            [3.0, -1.0],
        );
        let identity = &objects(&with("cat", &["0.5"]))[0];
        assert_near(&identity["gradient"][0], [1.0, 0.0]);
        assert_near(&identity["gradient"][1], [0.0, 1.0]);
        assert!(objects(&with("awk '{ print $1 }'", &["0.5,0"]))[0]["gradient"][1].is_null());
    }

    #[test]
    fn a_pair_shares_its_seed() {
        let noisy = r#"awk '{ printf "%.12f\n", 3 * $1 + $3 % 1000 }'"#;
        assert_near(&objects(&with(noisy, &["0.5", "--noisy"]))[0]["gradient"], [3.0, 0.0]);
    }

    #[test]
    fn failures_quote_the_program() {
        assert_fails(&with("sh -c 'echo no licence >&2; exit 3'", &["1"]), 1, &["exit status: 3", "no licence"]);
        assert_fails(&with("sh -c 'echo 1; echo tired >&2'", &["1"]), 1, &["answered 1 of", "tired"]);
        assert_fails(&with("sh -c 'echo stuck >&2; exec sleep 60'", &["1", "--timeout=0.3"]), 1, &["timeout", "stuck"]);
        assert_fails(&with("awk '{ print \"1,5\" }'", &["1"]), 1, &["printed `1,5`"]);
        assert_fails(&with("awk '{ print \"nan\" }'", &["1"]), 1, &["sample 0", "NaN"]);
        assert_fails(&with("yes 1", &["1"]), 1, &["far more than one line"]);
        assert_fails(&with("./no-such-program", &["1"]), 1, &["could not be started"]);
    }
}

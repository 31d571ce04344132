//! `optimize`. Frozen: never edit this file. See docs/stability.md.

use std::fs;

use serde_json::Value;

use crate::NEW;
use crate::support::*;

/// The loss is `4 + |x|²/4`.
const GLIDE: &str = "optimize scenes/glide-launch.toml --at 1,2 --budget 2000";

#[test]
fn a_method_alone() {
    for method in ["cma-es", "descent"] {
        let minimum = object(GLIDE, &["--evaluation-time=1e-5", "--method", method]);
        let fields = "feasible:bool constraints:[object] means:[number] mean_std_errors:[number] found_by:text";
        assert_fields(&minimum, fields);
        assert_close(&minimum["means"], &[4.0], 0.01);
        assert_eq!(minimum["found_by"], method);
    }
    assert_eq!(object("optimize triangle-distance --time-limit 0.05", &[])["stop"], "time");
}

#[test]
fn constraints_and_whole_numbers() {
    let each_function = "2 <= abs(x0) * exp(log(1)) + (x1 - sin(0))^1 / sqrt(cos(0)) <= 9";
    for relation in ["x0 + x1 >= 2", "-x0 <= x1 - 2", "x0 + x1 == 2", each_function] {
        let minimum = object(GLIDE, &["--constraint", relation, "--constraint=x0 >= 0"]);
        assert_close(&minimum["x"], &[1.0, 1.0], 0.05);
        let fields = "value:number std_error:number limits:[number?] violation:number met:bool";
        assert_fields(&minimum["constraints"][1], fields);
        assert_eq!(minimum["feasible"], true);
    }
    let minimum = object(GLIDE, &["--integrality=1,0", "--sigma=1", "--constraint=x0 + x1 >= 1.6"]);
    assert_close(&minimum["x"], &[1.0, 0.6], 0.05);
    assert_eq!(object(GLIDE, &["--bounds=-3,3", "--constraint=x0 >= 5"])["feasible"], false);
}

#[test]
fn a_function_of_means_and_a_constraint_on_them() {
    assert_close(&object(GLIDE, &["--of-means=(y0 - 7)^2", "--constraint=y0 <= 6"])["means"], &[6.0], 0.01);
}

#[cfg(unix)]
#[test]
fn failures() {
    let program = r#"awk '{ if ($1 < 1) print "nan"; else print $1 * $1 }'"#;
    let words = "optimize --at 3 --sigma 0.5 --budget 300 --on-failure";
    let failed = run(words, &["error", "--command", program]);
    let message = String::from_utf8(failed.stderr).unwrap();
    let last: Value = serde_json::from_str(message.lines().last().unwrap()).unwrap();
    assert_fields(&last["best"], "x:[number] loss:number");
    assert_eq!(failed.status.code(), Some(1));
    assert!(object(words, &["skip", "--command", program])["loss"].as_f64() < Some(9.0));
    assert_close(&object(words, &["worst", "--command", program])["x"], &[1.0], 0.2);
}

#[test]
fn a_saved_checkpoint_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let text = fs::read_to_string(format!("{DATA}/{NEW}/saved/checkpoint-pinball.json")).unwrap();
    let path = folder.path().join("checkpoint.json");
    fs::write(&path, &text).unwrap();
    let minimum = object("optimize pinball-bank --budget 900 --history --checkpoint", &[path.to_str().unwrap()]);
    let state = &serde_json::from_str::<Value>(&text).unwrap()["search"]["state"];
    for (index, step) in state["history"].as_array().unwrap().iter().enumerate() {
        assert!(["cost", "x"].iter().all(|key| minimum["history"][index][key] == step[key]));
    }
    assert!(minimum["loss"].as_f64().unwrap() <= state["best"]["loss"].as_f64().unwrap());
}

//! `rollout` and `distance`.

use std::process::{Command, Output};

use serde_json::Value;

/// A unit mass on a level slide with a motor, one step of which takes half a second, and a ball beside it.
const MODEL: &str = r#"<mujoco><option timestep="0.5"/><worldbody><geom name="post" size="0.2" pos="9 0 0"/>
    <body><joint name="a" type="slide" axis="1 0 0"/><geom name="cart" size="0.1" mass="1"/></body></worldbody>
    <actuator><motor joint="a"/></actuator></mujoco>"#;
const CASE: &str = r#"{"qvel": [1], "ctrl": [[2], [0]], "loss": {"target": [0, 0], "weight": [1, 0]}}"#;

/// The output of the command, and the CSV file if it wrote one.
fn run(verb: &str, model: &str, case: &str, flags: &str) -> (Output, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("modèle 1.xml"), model).unwrap();
    std::fs::write(folder.path().join("case.json"), case).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_mollifier"));
    command.current_dir(&folder).args([verb, "modèle 1.xml", "--case", "case.json"]).args(flags.split_whitespace());
    (command.output().unwrap(), std::fs::read_to_string(folder.path().join("run.csv")).unwrap_or_default())
}

fn reply(verb: &str, case: &str, flags: &str) -> Value {
    let output = run(verb, MODEL, case, &format!("--json {flags}")).0;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_rollout_gives_its_end_its_gradient_and_its_states() {
    let commented = format!("# mine\n{} // end", CASE.replace("[0]]", "/* rest,\n then */ [0],]"));
    for case in [CASE.to_owned(), format!("\u{feff}\r\n{}\r\n", CASE.replace('2', "0.2e1")), commented] {
        let found = reply("rollout", &case, "--gradient");
        assert_eq!((found["qpos"][0].as_f64(), found["loss"].as_f64()), (Some(2.0), Some(2.0)));
        assert_eq!(found["gradient"]["ctrl"].to_string(), "[[1.0],[0.5]]");
        assert_eq!(found["gradient"]["inertia"][1][0], -2.0);
    }
    let (output, csv) = run("rollout", MODEL, CASE, "--csv run.csv");
    assert!(String::from_utf8_lossy(&output.stdout).starts_with("qpos         2.000000\n"));
    assert_eq!(csv, "time,qpos0,qvel0,ctrl0\n0,0.0,1.0,2.0\n0.5,1.0,2.0,0.0\n1,2.0,2.0,0.0\n");
}

#[test]
fn a_rollout_can_be_saved_as_a_page() {
    for flags in ["--html run.csv", "--html run.csv --gradient"] {
        let page = run("rollout", &MODEL.replace("cart", "&lt;/script>"), CASE, flags).1;
        let data = page.split_once("application/json\">").unwrap().1.split_once("</script>").unwrap().0;
        let data: Value = serde_json::from_str(data).unwrap();
        assert!(page.contains("<title>modèle 1.xml</title>") && data["bodies"][1]["name"] == "</script>");
        assert_eq!(data["tracks"][0]["steps"], serde_json::json!([0, 1, 2]));
    }
    assert_eq!(run("rollout", MODEL, CASE, "--html no/page.html").0.status.code(), Some(1));
}

#[test]
fn noisy_rollouts_have_the_mean_of_their_formula_on_any_threads() {
    let losses =
        |threads| reply("rollout", CASE, &format!("--samples 4000 --sigma 2 --threads {threads}"))["losses"].take();
    assert_eq!(losses(1), losses(3));
    let mean = losses(2).as_array().unwrap().iter().map(|loss| loss.as_f64().unwrap()).sum::<f64>() / 4000.0;
    // The end is normal, with mean 2 and variance 4·(0.5² + 0.25²).
    let std_error = ((4.0 * 1.25 + 1.25f64.powi(2) / 2.0) / 4000.0).sqrt();
    assert!((mean - 0.5 * (4.0 + 1.25)).abs() < 4.0 * std_error, "{mean}");
}

#[test]
fn distances_take_numbers_and_names() {
    let found =
        reply("distance", r#"{"queries": [{"geoms": [1.0, 0]}, {"qpos": [8.9], "geoms": ["post", "cart"]}]}"#, "");
    for (index, want) in [8.7, -0.2].into_iter().enumerate() {
        assert!((found["distance"][index].as_f64().unwrap() - want).abs() < 1e-12);
        assert!((found["gradient"][index][0].as_f64().unwrap() + 1.0).abs() < 1e-12);
    }
}

#[test]
fn bad_input_is_named() {
    let unsupported = MODEL.replace("<actuator>", "<deformable><flex/></deformable><actuator>");
    for (verb, model, case, flags, status, part) in [
        ("rollout", &*unsupported, CASE, "", 2, "1.xml:3:"),
        ("rollout", MODEL, r#"{"ctrls": []}"#, "", 2, "unknown field `ctrls`"),
        ("rollout", MODEL, "/*\n\n*/ {\"ctrl\": [[1/2]]}", "", 2, "at line 3"),
        ("rollout", MODEL, r#"{"ctrl": [[NaN]]}"#, "", 2, "where it has \"NaN\""),
        ("rollout", MODEL, r#"{"ctrl": [[1/]]}"#, "", 2, "a `/` starts no comment"),
        ("rollout", MODEL, r#"{"ctrl": [[1, 2]]}"#, "", 2, "`ctrl[0]` must have 1 numbers"),
        ("rollout", MODEL, r#"{"ctrl": [], "options": {"tolerance": -1}}"#, "", 2, "tolerance"),
        ("rollout", MODEL, "{}", "", 2, "give --steps"),
        ("rollout", MODEL, "{}", "--steps 2 --gradient", 2, "`loss`"),
        ("rollout", MODEL, CASE, "--samples 9 --sigma -1", 2, "sigma must be finite and not negative"),
        ("rollout", MODEL, r#"{"ctrl": [[0], [1e20]]}"#, "", 1, "diverged in step 1"),
        (
            "distance",
            MODEL,
            r#"{"queries": [{"geoms": [0, 1]}, {"geoms": [0, 2]}]}"#,
            "",
            2,
            "queries[1]: `geom` is number 2",
        ),
    ] {
        let output = run(verb, model, case, flags).0;
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && message.contains(part), "{case} {flags}: {message}");
    }
}

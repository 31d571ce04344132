//! Frozen: never edit this file. See docs/stability.md.

use std::process::{Command, Output};

use serde_json::Value;

pub const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/release_0_1/data");
/// The normal density at 0.5, over 0.2: the gradient of the problem `step`.
pub const STEP_SLOPE: f64 = 1.760326;

/// Runs the command in the data folder, with `words` and then `more`, whose items may hold spaces.
pub fn run(words: &str, more: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mollifier"));
    command.current_dir(DATA).args(words.split_whitespace()).args(more).output().unwrap()
}

#[track_caller]
pub fn printed(words: &str, more: &[&str]) -> String {
    let output = run(words, more);
    assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn objects(words: &str, more: &[&str]) -> Vec<Value> {
    printed(words, &[more, &["--json"]].concat()).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
pub fn object(words: &str, more: &[&str]) -> Value {
    let [only] = objects(words, more).try_into().unwrap();
    only
}

fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        number => vec![number.as_f64().unwrap()],
    }
}

/// The tolerance is a share of the expected length. For an estimate it is over 5 standard errors.
#[track_caller]
pub fn assert_close(found: &Value, expected: &[f64], tolerance: f64) {
    let found = numbers(found);
    let distance = found.iter().zip(expected).fold(0.0, |length: f64, (a, b)| length.hypot(a - b));
    let length = expected.iter().fold(0.0, |length: f64, b| length.hypot(*b));
    assert!(found.len() == expected.len() && distance <= tolerance * length, "{found:?} should be {expected:?}");
}

/// Whether a value has a type such as `count`, `[[number]]`, or `text?`, which may be `null`.
fn has_type(value: &Value, name: &str) -> bool {
    if let Some(inner) = name.strip_suffix('?') {
        return value.is_null() || has_type(value, inner);
    }
    match name {
        "text" => value.is_string(),
        "number" => value.is_number(),
        "count" => value.is_u64(),
        "bool" => value.is_boolean(),
        "object" => value.is_object(),
        list => value.as_array().is_some_and(|items| items.iter().all(|item| has_type(item, &list[1..list.len() - 1]))),
    }
}

/// `fields` are words such as `cost:count`.
#[track_caller]
pub fn assert_fields(object: &Value, fields: &str) {
    for (key, name) in fields.split_whitespace().map(|field| field.split_once(':').unwrap()) {
        assert!(object.get(key).is_some_and(|value| has_type(value, name)), "`{key}` should be {name} in {object}");
    }
}

#[track_caller]
pub fn assert_estimate(object: &Value) {
    assert_fields(
        object,
        "estimator:text choice:text? value:number value_std_error:number gradient:[number] std_error:[number]
        interval:[[number]] degrees_of_freedom:[number] alpha:number? sampler:text? samples:count evaluations:count
        cost:count seconds:number converged:bool? warnings:[text]",
    );
}

//! Pins what does not compile, and that each message points at the user's own line.

use std::process::Command;

#[test]
fn each_refusal_names_its_line_and_its_remedy() {
    let output = Command::new(env!("CARGO"))
        .args(["check", "--example=refused", "--features=refused", "--message-format=short", "--color=never"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stderr);
    let located = |line: &'_ str| Some(line.split_once("refused.rs:")?.1.split_once(':')?.0.parse::<usize>().unwrap());
    let errors: Vec<_> =
        printed.lines().filter(|line| line.contains(": error")).map(|line| (located(line), line)).collect();
    let source = include_str!("../examples/refused.rs").lines();
    let expected: Vec<_> =
        (1..).zip(source).filter_map(|(number, line)| Some((number, line.split_once("//~ ")?.1))).collect();
    for (number, message) in &expected {
        let is_there = errors.iter().any(|(line, error)| *line == Some(*number) && error.contains(message));
        assert!(is_there, "line {number} should give `{message}`:\n{printed}");
    }
    for (line, error) in errors {
        assert!(expected.iter().any(|(number, _)| line == Some(*number)), "an error away from its cause: {error}");
    }
}

//! Output to pipes, to open files and past the leavings of a killed run.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scenes/hop.xml");
const REPORT: &str = "report step --budget 256 --samples 16 --repeat 2 --optimized-runs 0 --estimator score";

/// A line of the shell, in which `$0` is the command and `$1` a model.
fn shell(folder: &Path, line: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", line, env!("CARGO_BIN_EXE_mollifier"), MODEL]).current_dir(folder);
    shell
}

#[track_caller]
fn succeeded(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{command:?}: {output:?}");
    output
}

fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

#[test]
fn a_closed_pipe_ends_every_verb_quietly() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("queries.json"), r#"{"queries": [{"geoms": [0, 1]}]}"#).unwrap();
    let with_json = [
        "estimate step --repeat 1e12",
        "compare step --samples 256",
        "diagnose step",
        "optimize step --budget 200",
        "sweep step --samples 64 --repeat 2 --optimized-runs 0 --estimator score",
        r#"rollout "$1" --steps 2"#,
        r#"rollout "$1" --steps 2 --csv /dev/stdout"#,
        "rollout push --csv /dev/fd/1",
        r#"distance "$1" --case queries.json"#,
        "problems",
    ];
    let others = ["--help", "--version", REPORT, &format!("{REPORT} --output /dev/stdout --figures figures")];
    let lines = with_json.iter().flat_map(|line| [line.to_string(), format!("{line} --json")]);
    for line in lines.chain(others.map(String::from)) {
        succeeded(shell(folder.path(), &format!("exec \"$0\" {line}")).stdout(closed_pipe()));
    }
    assert!(folder.path().join("figures/1-error.svg").is_file());
}

#[test]
fn a_closed_pipe_for_the_csv_loses_no_other_output() {
    let line = r#""$0" rollout "$1" --steps 2 --csv /dev/stderr"#;
    let output = succeeded(shell(Path::new("."), line).stderr(closed_pipe()));
    assert!(output.stdout.starts_with(b"qpos"));
}

#[test]
fn a_file_that_the_shell_opened_is_added_to() {
    let folder = tempfile::tempdir().unwrap();
    let after = |flags: &str| {
        fs::write(folder.path().join("log"), "first\n").unwrap();
        succeeded(&mut shell(folder.path(), &format!(r#""$0" rollout "$1" --steps 2 --csv {flags}"#)));
        fs::read_to_string(folder.path().join("log")).unwrap()
    };
    let csv = after("log");
    assert!(csv.starts_with("time,") && csv.lines().count() == 4);
    std::os::unix::fs::symlink("/dev/fd/3", folder.path().join("link")).unwrap();
    for flags in ["/dev/stderr 2>> log", "/dev/fd/3 3>> log", "link 3>> log"] {
        assert_eq!(after(flags), format!("first\n{csv}"), "{flags}");
    }
    for (flags, kept) in [("/dev/stdout >> log", "first\n"), ("log >> log", "first\n"), ("/dev/stdout > log", "")] {
        assert!(after(flags).starts_with(&format!("{kept}{csv}qpos ")), "{flags}");
    }
}

#[test]
fn a_draft_of_a_killed_run_with_the_same_process_id_is_no_obstacle() {
    let folder = tempfile::tempdir().unwrap();
    for (line, file) in [
        (r#"rollout "$1" --steps 2 --csv run.csv"#, "run.csv"),
        ("optimize step --budget 200 --checkpoint run.json", "run.json"),
        (REPORT, "report.html"),
    ] {
        succeeded(&mut shell(folder.path(), &format!("touch .mollifier-$$-0; exec \"$0\" {line}")));
        assert!(folder.path().join(file).is_file());
    }
}

#[test]
fn a_link_and_permissions_outlast_a_write() {
    let line = r#"umask 022; mkdir runs; ln -s runs/new.csv link; touch own.csv; chmod 640 own.csv
        for file in link own.csv; do "$0" rollout "$1" --steps 2 --csv $file > /dev/null; done
        ls -ld link own.csv runs/new.csv | cut -c 1-10"#;
    let folder = tempfile::tempdir().unwrap();
    let modes = String::from_utf8(succeeded(&mut shell(folder.path(), line)).stdout).unwrap();
    assert!(modes.starts_with('l') && modes.ends_with("-rw-r-----\n-rw-r--r--\n"), "{modes}");
}

#[test]
fn a_pipe_is_refused_as_a_checkpoint() {
    crate::assert_fails(&["optimize", "step", "--checkpoint=/dev/stdout"], 2, &["not a regular file"]);
}

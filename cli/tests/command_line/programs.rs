//! Outside programs end with everything that they started, and only when they should.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Output, Stdio};
use std::thread;

use serde_json::Value;
use tempfile::TempDir;

/// Descendants that would outlive a plain kill. Each says `up` on descriptor 9, and `survived` if it is left alone.
const FAMILY: &str = r#"
    exec 9> watch
    wait='echo up >&9; sleep 30; echo survived >&9'
    sh -c "$wait" &
    (sh -c "$wait" &)
    sh -c "trap '' HUP INT QUIT TERM; $wait" &
    (perl -MPOSIX -e 'setsid; exec @ARGV' sh -c "$wait" &)
    env -i PATH="$PATH" sh -c "$wait"
    echo survived >&9
"#;
const DESCENDANTS: usize = 5;
const LINEAR: &str = r#"awk '{ printf "%.12e\n", 3 * $1 }'"#;

/// A folder with a script, and with the named pipe `watch`. That pipe ends once all who opened it have.
struct Script(TempDir);

impl Script {
    fn new(text: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("loss.sh"), text).unwrap();
        assert!(Command::new("mkfifo").args(["watch", "gate"]).current_dir(&folder).status().unwrap().success());
        Self(folder)
    }

    /// Starts an estimate of the script. `launch` is what comes before it on a line of the shell.
    fn start(&self, launch: &str, flags: &str) -> Child {
        let line = format!(
            "{launch} \"$0\" estimate --command 'sh loss.sh' --at 1 --sigma 1 --estimator least-squares --json {flags}"
        );
        let mut shell = Command::new("sh");
        shell.args(["-c", &line, env!("CARGO_BIN_EXE_mollifier")]).current_dir(&self.0).process_group(0);
        shell.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn run(&self, flags: &str) -> Output {
        self.start("exec", flags).wait_with_output().unwrap()
    }

    /// The pipe, once this many processes have said `up`.
    fn watch(&self, processes: usize) -> File {
        let mut pipe = File::open(self.0.path().join("watch")).unwrap();
        pipe.read_exact(&mut vec![0; processes * "up\n".len()]).unwrap();
        pipe
    }
}

fn rest(pipe: File) -> String {
    std::io::read_to_string(pipe).unwrap()
}

/// A negative `target` is a process group.
fn signal(name: &str, target: i64) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {name} -- {target}")]).status().unwrap().success());
}

#[track_caller]
fn assert_slope_is_3(output: &Output) {
    assert!(output.status.success(), "{output:?}");
    let estimate: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!((estimate["gradient"][0].as_f64().unwrap() - 3.0).abs() < 1e-9, "{estimate}");
}

#[track_caller]
fn assert_fails_with(output: &Output, parts: &[&str]) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && parts.iter().all(|part| message.contains(part)), "{output:?}");
}

#[test]
fn a_timeout_ends_every_descendant() {
    let script = Script::new(FAMILY);
    let command = script.start("exec", "--threads 1 --timeout 2");
    assert!(!rest(script.watch(1)).contains("survived"));
    assert_fails_with(&command.wait_with_output().unwrap(), &["timeout of 2s"]);
}

#[test]
fn a_signal_ends_every_descendant_and_then_the_command() {
    let check = |name: &str, number: i32, is_for_group: bool| {
        let script = Script::new(FAMILY);
        // The test itself may run with the signal ignored, which a shell cannot undo.
        let reset = format!(r#"exec perl -e '$SIG{{{name}}} = "DEFAULT"; exec @ARGV'"#);
        let command = script.start(&reset, "--threads 1");
        let pipe = script.watch(DESCENDANTS);
        signal(name, i64::from(command.id()) * if is_for_group { -1 } else { 1 });
        let output = command.wait_with_output().unwrap();
        assert_eq!(rest(pipe), "", "{name}");
        assert!(output.status.signal() == Some(number) && output.stderr.is_empty(), "{output:?}");
    };
    thread::scope(|scope| {
        // A terminal sends Ctrl-C to the whole group.
        for (name, number, is_for_group) in
            [("TERM", 15, false), ("HUP", 1, false), ("INT", 2, false), ("INT", 2, true)]
        {
            scope.spawn(move || check(name, number, is_for_group));
        }
    });
}

#[test]
fn a_program_gets_the_chance_to_clean_up() {
    let script = Script::new("exec 9> watch; trap 'echo cleaned >&9; exit' TERM; sleep 30 & echo up >&9; wait");
    let mut command = script.start("exec", "--threads 1");
    let pipe = script.watch(1);
    signal("TERM", command.id().into());
    assert_eq!(rest(pipe), "cleaned\n");
    command.wait().unwrap();
}

#[test]
fn a_hangup_is_ignored_under_nohup() {
    let script = Script::new(&format!("if [ -p gate ]; then echo up > watch; read go < gate; rm gate; fi; {LINEAR}"));
    let command = script.start("trap '' HUP; exec", "--threads 1");
    script.watch(1);
    signal("HUP", command.id().into());
    let mut gate = File::options().read(true).write(true).open(script.0.path().join("gate")).unwrap();
    gate.write_all(b"go\n").unwrap();
    assert_slope_is_3(&command.wait_with_output().unwrap());
}

#[test]
fn a_helper_that_holds_the_output_neither_delays_the_answer_nor_lives_on() {
    let unfinished = r#"awk '{ printf "%s%.12e", (NR > 1 ? "\n" : ""), 3 * $1 }'"#;
    for (answer, timeout) in [(LINEAR, ""), (LINEAR, "--timeout 20"), (unfinished, "")] {
        let script = Script::new(&format!("exec 9> watch; (sleep 30; echo survived >&9) &\n{answer}"));
        // The shell's own hold on the pipe keeps it from ending between two batches.
        let command = script.start("exec 8> watch; exec", &format!("--threads 1 --samples 16 {timeout}"));
        assert_eq!(rest(script.watch(0)), "");
        assert_slope_is_3(&command.wait_with_output().unwrap());
    }
}

#[test]
fn a_helper_may_print_the_answer_after_the_program_has_exited() {
    assert_slope_is_3(&Script::new(&format!("exec 3<&0; (sleep 0.3; {LINEAR} <&3) &")).run("--samples 16"));
    // It stalls before the last number's exponent.
    let stalls = r#"awk '{ printf "%s%.12f", (NR > 1 ? "e-1\n" : ""), 30 * $1 }' <&3; sleep 1.5; echo e-1"#;
    assert_slope_is_3(&Script::new(&format!("exec 3<&0; (sleep 1; {stalls}) &")).run("--samples 16"));
}

#[test]
fn a_failure_is_named_though_a_helper_holds_the_output() {
    let failed = Script::new("sleep 30 & echo no licence >&2; exit 3").run("--timeout 20");
    assert_fails_with(&failed, &["exit status: 3", "no licence"]);
    let short = Script::new("sleep 30 & echo 1").run("--threads 1 --timeout 2");
    assert_fails_with(&short, &["answered 1 of", "it exited, but"]);
}

#[test]
fn programs_take_turns_when_file_descriptors_run_out() {
    let script = Script::new(&format!("sleep 0.1; {LINEAR}"));
    let command = script.start("ulimit -n 40; exec", "--threads 1024 --samples 64");
    assert_slope_is_3(&command.wait_with_output().unwrap());
}

//! An outside program as a loss.

mod pipes;
mod printed;
mod tree;

use std::process::{self, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use mollifier_real::run::{Answers, Batch, Failure};
use pipes::Pipes;
use printed::{Fault, count_answers, fault, parse};
use tree::Tree;
pub use tree::end_all_programs;

use super::cancel::is_cancelled;
use super::closures::by_rows;
use super::{BatchSize, Evaluate, Loss, Offers, Points};
use crate::{Error, Result};

/// An outside program. It is started once for each batch and thread. It reads one point per line, as numbers separated
/// by spaces, until its input ends, and prints one line of outputs for each.
///
/// In what it prints, blank lines are ignored, and so is the rest of a line from a word that starts with `#`.
///
/// If it fails, times out or is cancelled by the progress callback, it is ended with every process that it started.
/// No signal handler is installed. It shares the caller's process group, so a terminal's Ctrl-C reaches it; on any
/// other signal, cancel the run before you exit.
#[derive(Debug)]
pub struct Command {
    words: Vec<String>,
    outputs: usize,
    is_noisy: bool,
    timeout: Option<Duration>,
}

/// How much a program may print for each output, on average, beyond a first megabyte.
const BYTES_PER_OUTPUT: usize = 1024;
/// How often a young program is looked at. The wait grows to a sixteenth of its age, so that many slow ones cost
/// little.
const POLL: Duration = Duration::from_millis(10);
/// The first wait for one that has. It nearly always exits at the same moment.
const FIRST_PAUSE: Duration = Duration::from_micros(50);
/// How often the progress callback gets the chance to cancel a batch.
const CANCEL_POLL: Duration = Duration::from_millis(100);
/// How long reading goes on for what is on its way, if a helper keeps the output from ending.
const SETTLE: Duration = Duration::from_millis(50);
/// How long a last line without an end must stay as the program left it, since a helper may be in the middle of a
/// number.
const SETTLE_MID_LINE: Duration = Duration::from_secs(1);

/// Why a batch is over.
enum Ending {
    Exited(ExitStatus),
    /// The program succeeded, and a helper held its output until the timeout.
    Held,
    TimedOut,
    Flooded,
    Cancelled,
}

/// The output of a program that has exited, while a helper holds it. The helper may only sit on it, or it may be the
/// one that prints the answer, as `tee` does.
struct Leftover {
    exit: Instant,
    /// How many bytes had been printed by then, and when the answers were last counted.
    at_exit: usize,
    counted: usize,
}

impl Leftover {
    fn new(pipes: &mut Pipes) -> Self {
        pipes.read_for(SETTLE);
        Self { exit: Instant::now(), at_exit: pipes.printed.len(), counted: 0 }
    }

    /// Whether it has a finished line for each of the points.
    fn is_whole(&mut self, pipes: &Pipes, points: usize) -> bool {
        let len = pipes.printed.len();
        let is_finished = matches!(pipes.printed.last(), Some(b'\n' | b'\r'))
            || (len == self.at_exit && self.exit.elapsed() >= SETTLE_MID_LINE);
        if !is_finished || len == self.counted {
            return false;
        }
        self.counted = len;
        count_answers(&pipes.printed) >= points
    }
}

impl Command {
    /// The program and its arguments, split at spaces and with quotes as in a shell. No shell is run.
    pub fn new(line: &str) -> Result<Self> {
        let words = shlex::split(line).ok_or_else(|| Error::invalid("command", "has a quote that is not closed"))?;
        if words.is_empty() {
            return Err(Error::invalid("command", "is empty"));
        }
        Ok(Self { words, outputs: 1, is_noisy: false, timeout: None })
    }

    /// How many numbers it prints on each line. The default is 1.
    pub fn with_outputs(self, outputs: usize) -> Self {
        Self { outputs, ..self }
    }

    /// Ends each line with a whole number below 2³¹, to seed the program's own random numbers for that point.
    pub fn noisy(self) -> Self {
        Self { is_noisy: true, ..self }
    }

    /// Ends the program and its descendants if one batch takes longer than this.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// How many numbers each line had, if `cause` is that a program printed another number of outputs than expected.
    #[doc(hidden)]
    pub fn outputs_in(cause: &(dyn std::error::Error + 'static)) -> Option<usize> {
        cause.downcast_ref::<Fault>()?.outputs
    }

    fn run(&self, points: &Points, rows: &mut [f64]) -> Result<(), Fault> {
        if is_cancelled() {
            return Err(fault(0, "was cancelled"));
        }
        let not_started = |error: io::Error| fault(0, format!("could not be started: {error}"));
        let mut command = process::Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut tree = Tree::spawn(&mut command).map_err(not_started)?;
        let mut pipes = Pipes::connect(&mut tree.root, points.clone(), self.is_noisy, output_limit(rows))
            .inspect_err(|_| tree.end())
            .map_err(not_started)?;

        let answer = match self.wait(&mut tree, &mut pipes, rows) {
            Ok(ending) => self.judge(ending, parse(&pipes.printed, self.outputs, rows)),
            Err(error) => Err(fault(0, format!("could not be waited for: {error}"))),
        };
        // A helper that let go of the output of a batch that succeeded may be a server for the next one.
        if answer.is_err() || pipes.is_open {
            tree.end();
        }
        answer.map_err(|mut fault| {
            let stderr = pipes.stderr();
            if !stderr.trim().is_empty() {
                fault.problem += &format!("; its stderr:\n{}", stderr.trim_end());
            }
            fault
        })
    }

    /// Reads the program's output until the batch is over.
    fn wait(&self, tree: &mut Tree, pipes: &mut Pipes, rows: &[f64]) -> io::Result<Ending> {
        let start = Instant::now();
        let mut last_asked = start;
        let mut pause = FIRST_PAUSE;
        let mut leftover = None;
        loop {
            pipes.read_for((start.elapsed() / 16).clamp(POLL, CANCEL_POLL));
            if pipes.printed.len() >= output_limit(rows) {
                return Ok(Ending::Flooded);
            }
            let is_late = self.timeout.is_some_and(|timeout| start.elapsed() >= timeout);
            match tree.root.try_wait()? {
                Some(status) if !pipes.is_open => return Ok(Ending::Exited(status)),
                Some(status) if !status.success() => {
                    pipes.read_for(SETTLE);
                    return Ok(Ending::Exited(status));
                }
                Some(status) => {
                    let leftover = leftover.get_or_insert_with(|| Leftover::new(pipes));
                    if leftover.is_whole(pipes, rows.len() / self.outputs) {
                        return Ok(Ending::Exited(status));
                    }
                    if is_late && leftover.exit.elapsed() >= SETTLE_MID_LINE {
                        return Ok(Ending::Held);
                    }
                }
                None if is_late => return Ok(Ending::TimedOut),
                None if pipes.is_open => {}
                None => {
                    thread::sleep(pause);
                    pause = POLL.min(2 * pause);
                }
            }
            if last_asked.elapsed() >= CANCEL_POLL {
                if is_cancelled() {
                    return Ok(Ending::Cancelled);
                }
                last_asked = Instant::now();
            }
        }
    }

    fn judge(&self, ending: Ending, parsed: Result<(), Fault>) -> Result<(), Fault> {
        let timeout = self.timeout.unwrap_or_default();
        match ending {
            Ending::Exited(status) if status.success() => parsed,
            Ending::Exited(status) => {
                Err(fault(parsed.err().map_or(0, |fault| fault.index), format!("ended with {status}")))
            }
            Ending::Held => {
                let mut fault = parsed.err().unwrap_or_else(|| fault(0, "did not finish its last line"));
                fault.problem += &format!("; it exited, but a process that it started held its output for {timeout:?}");
                Err(fault)
            }
            Ending::TimedOut => Err(fault(0, format!("was stopped at the timeout of {timeout:?}"))),
            Ending::Flooded => Err(fault(0, "printed far more than one line for each point")),
            Ending::Cancelled => Err(fault(0, "was cancelled")),
        }
    }
}

/// The most bytes that a program may print to fill `rows`.
fn output_limit(rows: &[f64]) -> usize {
    (1 << 20) + BYTES_PER_OUTPUT * rows.len()
}

impl Loss for Command {
    fn outputs(&self) -> usize {
        self.outputs
    }

    fn offers(&self) -> Offers {
        Offers { noise: self.is_noisy, ..Offers::default() }
    }
}

impl Evaluate for Command {
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        by_rows(batch, self.outputs, answers, |points, rows| {
            self.run(points, rows).map_err(|mut fault| {
                fault.problem = format!("`{}` {}", self.words[0], fault.problem);
                Failure { index: fault.index, cause: fault.into() }
            })
        })
    }

    fn batch_size(&self) -> BatchSize {
        BatchSize::Thread
    }
}

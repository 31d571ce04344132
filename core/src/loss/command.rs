//! An outside program as a loss.

use std::io::{self, BufWriter, Read, Write};
use std::process::{self, Child, ChildStdin, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use mollifier_real::run::{Answers, Batch, Failure};

use super::closures::by_rows;
use super::printed::{Fault, fault, parse};
use super::{Grain, Loss, Offers, Points, Sealed};
use crate::{Error, Result};

/// An outside program. It is started once for each batch and thread. It reads one point per line, as numbers separated
/// by spaces, until its input ends, and prints one line of outputs for each.
///
/// In what it prints, blank lines are ignored, and so is the rest of a line from a word that starts with `#`.
#[derive(Debug)]
pub struct Command {
    words: Vec<String>,
    outputs: usize,
    is_noisy: bool,
    timeout: Option<Duration>,
}

/// How much of the end of a program's standard error is quoted.
const QUOTED_BYTES: usize = 2000;
/// How much a program may print for each output, on average, beyond a first megabyte.
const BYTES_PER_OUTPUT: usize = 1024;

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

    /// Stops the program if one batch takes longer than this.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// How many numbers each line had, if `cause` is that a program printed another number of outputs than expected.
    #[doc(hidden)]
    pub fn outputs_in(cause: &(dyn std::error::Error + 'static)) -> Option<usize> {
        cause.downcast_ref::<Fault>()?.outputs
    }

    fn run(&self, points: &Points, rows: &mut [f64]) -> Result<(), Fault> {
        let mut child = process::Command::new(&self.words[0])
            .args(&self.words[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| fault(0, format!("could not be started: {error}")))?;
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        // The pipes get threads of their own, which are not joined: a child of the program may hold them open.
        let (stdin, owned, with_seeds) = (child.stdin.take(), points.clone(), self.is_noisy);
        thread::spawn(move || stdin.map(|stdin| send(stdin, &owned, with_seeds)));
        let most = (1 << 20) + BYTES_PER_OUTPUT * rows.len();
        let (stdout, stderr) = (head(child.stdout.take(), most), tail(child.stderr.take()));

        let printed = match deadline {
            Some(deadline) => stdout.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok(),
            None => stdout.recv().ok(),
        };
        let flooded = printed.as_ref().is_some_and(|text| text.len() >= most);
        let status = finish(&mut child, if printed.is_none() || flooded { Some(Instant::now()) } else { deadline });
        let parsed = parse(&printed.unwrap_or_default(), self.outputs, rows);
        let answered = parsed.as_ref().err().map_or(0, |fault| fault.index);
        let mut fault = match (status, parsed) {
            _ if flooded => fault(0, "printed far more than one line for each point"),
            (None, _) => fault(0, format!("was stopped at the timeout of {:?}", self.timeout.unwrap_or_default())),
            (Some(status), _) if !status.success() => fault(answered, format!("ended with {status}")),
            (_, Err(failure)) => failure,
            (_, Ok(())) => return Ok(()),
        };
        let quoted = stderr.recv_timeout(Duration::from_millis(500)).unwrap_or_default();
        let quoted = String::from_utf8_lossy(&quoted);
        if !quoted.trim().is_empty() {
            fault.problem += &format!("; its stderr:\n{}", quoted.trim_end());
        }
        Err(fault)
    }
}

/// A program that stops reading makes this fail, and then its short answer is the error.
fn send(stdin: ChildStdin, points: &Points, with_seeds: bool) -> io::Result<()> {
    let mut stdin = BufWriter::new(stdin);
    for (point, seed) in points.iter().zip(points.seeds()) {
        point.iter().enumerate().try_for_each(|(j, x)| write!(stdin, "{}{x:?}", if j == 0 { "" } else { " " }))?;
        if with_seeds { writeln!(stdin, " {seed}")? } else { writeln!(stdin)? }
    }
    stdin.flush()
}

fn in_background(read: impl FnOnce(&mut Vec<u8>) + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        read(&mut bytes);
        sender.send(bytes)
    });
    receiver
}

/// The first `most` bytes of a pipe. A failed read ends it, which shows as a short answer.
fn head(pipe: Option<impl Read + Send + 'static>, most: usize) -> Receiver<Vec<u8>> {
    in_background(move |bytes| drop(pipe.map(|pipe| pipe.take(most as u64).read_to_end(bytes))))
}

/// The last bytes of a pipe.
fn tail(mut pipe: Option<impl Read + Send + 'static>) -> Receiver<Vec<u8>> {
    in_background(move |bytes| {
        while let Some(Ok(1..)) = pipe.as_mut().map(|pipe| pipe.take(1 << 16).read_to_end(bytes)) {
            bytes.drain(..bytes.len().saturating_sub(QUOTED_BYTES));
        }
    })
}

/// Waits for the program, or kills it at the deadline.
fn finish(child: &mut Child, deadline: Option<Instant>) -> Option<ExitStatus> {
    let Some(deadline) = deadline else { return child.wait().ok() };
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait().ok()? {
            return Some(status);
        }
        thread::sleep(Duration::from_micros(500));
    }
    child.kill().and_then(|()| child.wait()).ok();
    None
}

impl Sealed for Command {}

impl Loss for Command {
    fn outputs(&self) -> usize {
        self.outputs
    }

    fn offers(&self) -> Offers {
        Offers { noise: self.is_noisy, ..Offers::default() }
    }

    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        by_rows(batch, self.outputs, answers, |points, rows| {
            self.run(points, rows).map_err(|mut fault| {
                fault.problem = format!("`{}` {}", self.words[0], fault.problem);
                Failure { index: fault.index, cause: fault.into() }
            })
        })
    }

    fn grain(&self) -> Grain {
        Grain::Thread
    }
}

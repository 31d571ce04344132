//! A program's standard streams. Each has a thread of its own, which is not joined: a descendant may hold it open.

use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::process::{Child, ChildStdin};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::Points;

/// How much of the end of a program's standard error is quoted.
const QUOTED_BYTES: usize = 2000;
/// How long the rest of it is waited for, once the program has ended.
const QUOTE_WAIT: Duration = Duration::from_millis(500);
/// What a pipe holds on Linux.
const BLOCK_BYTES: usize = 1 << 16;

pub(super) struct Pipes {
    /// Standard output so far.
    pub printed: Vec<u8>,
    /// Whether more may come.
    pub is_open: bool,
    blocks: Receiver<Vec<u8>>,
    stderr_tail: Arc<Mutex<Vec<u8>>>,
    /// It is disconnected at the end of standard error.
    stderr_end: Receiver<()>,
}

impl Pipes {
    /// Sends the points, and reads at most `limit` bytes of the answer.
    pub fn connect(child: &mut Child, points: Points, with_seeds: bool, limit: usize) -> io::Result<Self> {
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(ErrorKind::BrokenPipe.into());
        };
        thread::Builder::new().spawn(move || send(stdin, &points, with_seeds))?;

        let (sender, blocks) = mpsc::channel();
        thread::Builder::new()
            .spawn(move || each_block(stdout.take(limit as u64), |block| drop(sender.send(block.to_vec()))))?;

        let stderr_tail = Arc::<Mutex<Vec<u8>>>::default();
        let shared = stderr_tail.clone();
        let (is_reading, stderr_end) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            each_block(stderr, |block| {
                let mut tail = shared.lock().unwrap_or_else(PoisonError::into_inner);
                tail.extend_from_slice(block);
                let excess = tail.len().saturating_sub(QUOTED_BYTES);
                tail.drain(..excess);
            });
            drop(is_reading);
        })?;
        Ok(Self { printed: Vec::new(), is_open: true, blocks, stderr_tail, stderr_end })
    }

    /// Reads standard output until it ends, or for this long.
    pub fn read_for(&mut self, time: Duration) {
        let start = Instant::now();
        loop {
            match self.blocks.recv_timeout(time.saturating_sub(start.elapsed())) {
                Ok(block) => self.printed.extend(block),
                Err(reason) => {
                    self.is_open = reason == RecvTimeoutError::Timeout;
                    return;
                }
            }
        }
    }

    /// The end of standard error.
    pub fn stderr(&self) -> String {
        let _ = self.stderr_end.recv_timeout(QUOTE_WAIT);
        String::from_utf8_lossy(&self.stderr_tail.lock().unwrap_or_else(PoisonError::into_inner)).into_owned()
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

/// Hands on what a pipe gives, as it comes. A failed read ends it, which shows as a short answer.
fn each_block(mut pipe: impl Read, mut take: impl FnMut(&[u8])) {
    let mut block = vec![0; BLOCK_BYTES];
    loop {
        match pipe.read(&mut block) {
            Ok(len @ 1..) => take(&block[..len]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}

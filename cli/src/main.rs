//! The `mollifier` command. It only converts input and output; the library does the work.

mod arguments;
mod commands;
mod json;
mod progress;
mod setup;
mod tables;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

type Failure = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    let arguments = arguments::Arguments::parse();
    let mut out = io::BufWriter::new(io::stdout().lock());
    let (outcome, flushed) = (commands::run(&arguments.verb, &mut out), out.flush());
    let Err(error) = outcome.and_then(|()| Ok(flushed?)) else {
        return ExitCode::SUCCESS;
    };
    // A reader that has seen enough, such as `head`, is no failure.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    // With standard error closed too, the exit status is all that is left.
    let _ = writeln!(io::stderr(), "error: {error}");
    let is_run_time = error.is::<io::Error>() || matches!(error.downcast_ref(), Some(mollifier::Error::Loss { .. }));
    ExitCode::from(if is_run_time { 1 } else { 2 })
}

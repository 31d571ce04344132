//! The `mollifier` command as a function, and the HTML [`Report`] for any loss.

mod arguments;
mod commands;
mod json;
mod optimize;
mod page;
mod progress;
mod report;
mod rigid;
mod setup;
mod sweep;
mod tables;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};

use clap::Parser;
pub use report::Report;
#[doc(hidden)]
pub use tables::{comparison as comparison_text, sweep as sweep_text};

type Failure = Box<dyn std::error::Error>;

/// Runs the command with these arguments, of which the first is the program's name, and gives its exit status: 0, or 1
/// if the loss or the output failed, or 2 for bad input. It prints to standard output and standard error.
pub fn run(arguments: impl IntoIterator<Item: Into<OsString> + Clone>) -> u8 {
    let outcome = match arguments::Arguments::try_parse_from(arguments) {
        Ok(arguments) => {
            let mut out = io::BufWriter::new(io::stdout().lock());
            let (outcome, flushed) = (commands::run(&arguments.verb, &mut out), out.flush());
            outcome.and_then(|()| Ok(flushed?))
        }
        Err(misuse) if misuse.use_stderr() => {
            let _ = misuse.print();
            return 2;
        }
        Err(help) => help.print().and_then(|()| io::stdout().flush()).map_err(Into::into),
    };
    let Err(error) = outcome else { return 0 };
    // A reader that has seen enough, such as `head`, is no failure.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return 0;
    }
    remark(format!("error: {error}"));
    if let Some(best) = optimize::best_so_far(&error) {
        remark(best);
    }
    let is_run_time = error.is::<io::Error>()
        || matches!(error.downcast_ref(), Some(mollifier::rigid::RigidError::Failed(_)))
        || matches!(error.downcast_ref(), Some(mollifier::Error::Loss { .. }));
    if is_run_time { 1 } else { 2 }
}

/// Prints a line to standard error. If that is closed, the exit status is all that is left.
fn remark(line: String) {
    let _ = writeln!(io::stderr(), "{line}");
}

//! The `mollifier` command as a function. It re-exports the HTML [`Report`] of `mollifier-report`.

mod arguments;
mod commands;
mod devices;
mod formula;
mod json;
mod optimize;
mod page;
mod progress;
mod python;
mod rigid;
mod setup;
#[cfg(unix)]
mod signals;
mod sweep;
mod values;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};

use clap::Parser;
pub use mollifier_report::Report;

type Failure = Box<dyn std::error::Error>;

/// [`run`] for a process that is the command and nothing else. A signal that ends it ends its outside programs first.
#[doc(hidden)]
pub fn main(arguments: impl IntoIterator<Item: Into<OsString> + Clone>) -> u8 {
    #[cfg(unix)]
    if let Err(error) = signals::install() {
        remark(format!("error: signals cannot be handled: {error}"));
        return 1;
    }
    run(arguments)
}

/// [`main`] in a Python interpreter, where a problem may be `FILE.py:FUNCTION`.
#[doc(hidden)]
pub fn main_with_python(arguments: Vec<OsString>, loader: python::Loader) -> u8 {
    python::LOADER.get_or_init(|| loader);
    main(arguments)
}

/// Runs the command with these arguments, of which the first is the program's name, and gives its exit status: 0, or 1
/// if the loss or the output failed, or 2 for bad input. It prints to standard output and standard error, and
/// leaves the caller's signal handlers alone.
pub fn run(arguments: impl IntoIterator<Item: Into<OsString> + Clone>) -> u8 {
    let words: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let outcome = match arguments::Arguments::try_parse_from(&words) {
        Ok(mut arguments) => {
            if let arguments::Verb::Report(flags) = &mut arguments.verb {
                flags.line = page::command_line(&words);
            }
            let mut out = io::BufWriter::new(io::stdout().lock());
            let outcome = commands::run(&arguments.verb, &mut out);
            let flushed = out.flush();
            outcome.and_then(|()| Ok(flushed?))
        }
        Err(misuse) if misuse.use_stderr() => {
            let _ = misuse.print();
            return 2;
        }
        Err(help) => help.print().and_then(|()| io::stdout().flush()).map_err(Into::into),
    };
    wait_if_signalled();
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

/// Holds back a result that a signal may have spoiled, until the signal has ended the process.
fn wait_if_signalled() {
    #[cfg(unix)]
    signals::wait_if_signalled();
}

/// The outcome of writing to a file that a flag names. If that is a pipe whose reader has seen enough, the command's
/// other outputs are still wanted.
fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Prints a line to standard error. If that is closed, the exit status is all that is left.
fn remark(line: String) {
    let _ = writeln!(io::stderr(), "{line}");
}

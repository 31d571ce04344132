//! Ending outside programs when a signal ends the command.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::{io, mem, process, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

static IS_SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Takes over the signals that ask a process to end, for the rest of its life.
pub fn install() -> io::Result<()> {
    let caught: Vec<i32> = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&one| !is_ignored(one)).collect();
    let mut signals = Signals::new(&caught)?;
    for signal in caught {
        signal_hook::flag::register(signal, IS_SIGNALLED.clone())?;
    }
    thread::Builder::new().spawn(move || signals.forever().next().map(die_of))?;
    Ok(())
}

/// Never returns once a signal has come. The command must not report the programs that the signal ends as failures,
/// nor exit before all of them have ended.
pub fn wait_if_signalled() {
    while IS_SIGNALLED.load(SeqCst) {
        thread::park();
    }
}

fn die_of(signal: i32) {
    mollifier::internal::end_all_programs();
    // A shell breaks off a loop only if its child dies of the signal. The first process of a container cannot.
    if process::id() != 1 {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    process::exit(128 + signal);
}

/// Whether the command was started with this signal ignored, as `nohup` does with SIGHUP.
#[expect(unsafe_code, reason = "`signal-hook` cannot tell how a signal is handled")]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: All zeros are a valid `sigaction`. Given no new action, the call only writes the current one there.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

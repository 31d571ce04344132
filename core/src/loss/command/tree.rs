//! Starting outside programs, and ending them with every process that they started.
//!
//! A program is marked by an environment variable, which its descendants inherit. A process group of its own would be
//! simpler to end, but the terminal's Ctrl-C, Ctrl-Z and password prompts would not reach it, and `timeout`, `setsid`
//! and `mpirun` would escape it.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::process::{self, Child};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind};

/// How long processes get between SIGTERM and SIGKILL, to give back a licence or to stop a container.
const GRACE: Duration = Duration::from_secs(1);
/// How long they are then waited for. One that belongs to another user, or is stuck in the kernel, may never end.
const LAST_WAIT: Duration = Duration::from_secs(1);
/// The pause between two looks at other processes.
const POLL: Duration = Duration::from_millis(10);

/// The process of each program that has not been waited for, by the program's serial number.
static RUNNING: Mutex<BTreeMap<u64, Pid>> = Mutex::new(BTreeMap::new());
/// Held while a program starts.
static STARTING: Mutex<()> = Mutex::new(());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The variable that holds a program's serial number. Its name is this process's own, so that a program which runs
/// mollifier in turn passes on both marks.
fn variable() -> String {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    format!("MOLLIFIER_PROGRAM_{:016X}", KEYS.hash_one(process::id()))
}

/// A program and its descendants.
pub(super) struct Tree {
    pub root: Child,
    serial: u64,
}

impl Tree {
    /// Starts a program. If the system has no room for it, it waits for one of the others to finish.
    pub fn spawn(command: &mut process::Command) -> io::Result<Self> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let serial = SERIALS.fetch_add(1, Relaxed);
        command.env(variable(), serial.to_string());
        loop {
            // One at a time, so that a failure with no other program running is final.
            let starting = lock(&STARTING);
            let has_others = !lock(&RUNNING).is_empty();
            match command.spawn() {
                Ok(root) => {
                    lock(&RUNNING).insert(serial, Pid::from_u32(root.id()));
                    return Ok(Self { root, serial });
                }
                Err(error) if has_others && is_shortage(&error) => drop(starting),
                Err(error) => return Err(error),
            }
            thread::sleep(POLL);
        }
    }

    /// Ends whatever is left of it.
    pub fn end(&mut self) {
        let is_running = matches!(self.root.try_wait(), Ok(None));
        let root = is_running.then(|| Pid::from_u32(self.root.id()));
        end(root.as_slice(), |serial| serial == self.serial);
        // For a system whose processes cannot be listed.
        let _ = self.root.kill().and_then(|()| self.root.wait());
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        lock(&RUNNING).remove(&self.serial);
    }
}

/// Whether the system is out of processes or of file descriptors.
fn is_shortage(error: &io::Error) -> bool {
    /// `EMFILE` on every Unix, for which there is no `ErrorKind`.
    const TOO_MANY_OPEN_FILES: i32 = 24;
    error.kind() == ErrorKind::WouldBlock || error.raw_os_error() == Some(TOO_MANY_OPEN_FILES)
}

/// Ends every program that this process has started, with all their descendants. It is for a process that is about to
/// exit: a thread that starts another program afterwards waits for ever.
pub fn end_all_programs() {
    std::mem::forget(lock(&STARTING));
    let roots: Vec<Pid> = lock(&RUNNING).values().copied().collect();
    end(&roots, |_| true);
}

/// A process. Its start time tells it from a later one with the same number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Identity {
    pid: Pid,
    start_time: u64,
}

impl Identity {
    fn of(process: &Process) -> Self {
        Self { pid: process.pid(), start_time: process.start_time() }
    }
}

struct Entry {
    identity: Identity,
    parent: Option<Pid>,
    /// That of the program whose mark it has.
    serial: Option<u64>,
}

/// Ends `roots`, the processes whose mark `is_chosen`, and the descendants of both.
fn end(roots: &[Pid], is_chosen: impl Fn(u64) -> bool) {
    let is_member = |entry: &Entry| entry.serial.is_some_and(&is_chosen);
    let mut members = with_descendants(|entry| is_member(entry) || roots.contains(&entry.identity.pid));
    // All are stopped first, or a script would run its next line when its child ends before it does.
    send(&members, &[Signal::Stop, Signal::Term, Signal::Continue]);
    let start = Instant::now();
    while !members.is_empty() && start.elapsed() < GRACE + LAST_WAIT {
        thread::sleep(POLL);
        members = with_descendants(|entry| is_member(entry) || members.contains(&entry.identity));
        if start.elapsed() >= GRACE {
            send(&members, &[Signal::Stop, Signal::Kill]);
        }
    }
}

/// The live processes that `is_ancestor` picks, and their descendants, which may have cleared their environment.
fn with_descendants(is_ancestor: impl Fn(&Entry) -> bool) -> HashSet<Identity> {
    let table = process_table();
    let mut found = HashSet::new();
    let mut generation: Vec<&Entry> = table.iter().filter(|entry| is_ancestor(entry)).collect();
    while !generation.is_empty() {
        found.extend(generation.iter().map(|entry| entry.identity));
        let parents: HashSet<Pid> = generation.iter().map(|entry| entry.identity.pid).collect();
        let is_child = |entry: &&Entry| entry.parent.is_some_and(|parent| parents.contains(&parent));
        generation = table.iter().filter(is_child).filter(|entry| !found.contains(&entry.identity)).collect();
    }
    found
}

/// The live processes, as they were at some time after this call. Threads that ask together share one reading, since a
/// thousand programs may time out at once.
fn process_table() -> Arc<[Entry]> {
    static LATEST: Mutex<Option<(Instant, Arc<[Entry]>)>> = Mutex::new(None);
    let asked = Instant::now();
    let mut latest = lock(&LATEST);
    latest.take_if(|(read, _)| *read <= asked);
    latest.get_or_insert_with(|| (Instant::now(), read_process_table())).1.clone()
}

fn read_process_table() -> Arc<[Entry]> {
    let prefix = variable() + "=";
    let entry = |process: &Process| Entry {
        identity: Identity::of(process),
        parent: process.parent(),
        serial: process.environ().iter().find_map(|pair| pair.to_str()?.strip_prefix(&prefix)?.parse().ok()),
    };
    let system = inspect(ProcessesToUpdate::All, UpdateKind::Always);
    let processes = system.iter().flat_map(|system| system.processes().values());
    processes.filter(|process| process.status() != ProcessStatus::Zombie).map(entry).collect()
}

fn inspect(processes: ProcessesToUpdate<'_>, environment: UpdateKind) -> Option<System> {
    let mut system = System::new().ok()?;
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(environment);
    system.refresh_processes_specifics(processes, true, details);
    Some(system)
}

/// Sends each signal to all members, before the next one.
fn send(members: &HashSet<Identity>, signals: &[Signal]) {
    let pids: Vec<Pid> = members.iter().map(|member| member.pid).collect();
    let Some(system) = inspect(ProcessesToUpdate::Some(&pids), UpdateKind::Never) else { return };
    for &signal in signals {
        for process in system.processes().values().filter(|process| members.contains(&Identity::of(process))) {
            // Windows can only kill.
            if process.kill_with(signal).is_none() {
                process.kill();
            }
        }
    }
}

//! What a thread knows about the evaluation that it is running: which samples run, their streams, and what went wrong.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use crate::backend::{MAX_LANES, Site};
use crate::backends::scoring;
use crate::backends::watch::Suspension;

/// How often a sample-dependent loop may go round, unless the user says otherwise.
pub const DEFAULT_LAP_LIMIT: u64 = 1_000_000;

/// The random stream of each lane, and how many numbers it has given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Streams {
    pub keys: [u64; MAX_LANES],
    pub counters: [u64; MAX_LANES],
}

/// Why a run gave no result.
#[derive(Clone, Debug)]
pub enum Incident {
    /// A sample failed, passed the lap limit or panicked.
    Failed(String),
    /// Samples that share a run needed different plain data.
    Diverged(Site),
}

impl Display for Incident {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Failed(message) => f.write_str(message),
            Self::Diverged(site) => write!(
                f,
                "the branch at {site} changes data that samples share: a plain field, a length, or whether an `Option` is `Some`"
            ),
        }
    }
}

#[derive(Default)]
struct State {
    active: bool,
    streams: Streams,
    incident: Option<Incident>,
    read: Option<Site>,
    drew: bool,
}

thread_local! {
    /// One bit per running lane. Callees read it, so that they neither loop, draw nor panic for a lane that is off.
    static LIVE: Cell<u64> = const { Cell::new(u64::MAX) };
    /// It drops to 0 at an incident, which ends every sample-dependent loop.
    static LAP_LIMIT: Cell<u64> = const { Cell::new(DEFAULT_LAP_LIMIT) };
    static STATE: RefCell<State> = RefCell::default();
}

#[inline(always)]
pub fn live() -> u64 {
    LIVE.get()
}

/// Keeps only the running lanes in `lanes` and returns those before, unless none would be left.
#[inline(always)]
pub fn narrow(lanes: u64) -> Option<u64> {
    let left = lanes & LIVE.get();
    if left == 0 { None } else { Some(LIVE.replace(left)) }
}

#[inline(always)]
pub fn widen(lanes: u64) {
    // `LocalKey::set` compiles to a call, which spills every register; `replace` does not.
    LIVE.replace(lanes);
}

/// Whether a loop that has gone round `laps` times may go on.
#[inline(always)]
pub fn may_lap(laps: u64, site: Site) -> bool {
    #[cold]
    fn refuse(site: Site) {
        let limit = LAP_LIMIT.get();
        raise(|| Incident::Failed(lap_limit_message(site, limit)));
    }
    laps < LAP_LIMIT.get() || {
        refuse(site);
        false
    }
}

pub fn lap_limit_message(site: impl Display, limit: u64) -> String {
    format!("the loop at {site} passed the lap limit of {limit}; if it does end, raise `lap_limit`")
}

/// Notes an incident, unless there already is one.
///
/// # Panics
/// Outside an evaluation, where nobody would collect it.
#[cold]
pub fn raise(incident: impl FnOnce() -> Incident) {
    if STATE.with_borrow(|state| state.incident.is_some()) {
        return;
    }
    match incident() {
        Incident::Failed(message) if !STATE.with_borrow(|state| state.active) => panic!("{message}"),
        incident => STATE.with_borrow_mut(|state| state.incident = Some(incident)),
    }
    LAP_LIMIT.set(0);
}

pub fn note_read(site: Site) {
    STATE.with_borrow_mut(|state| state.read = state.read.or(Some(site)));
}

pub fn streams() -> Streams {
    STATE.with_borrow(|state| state.streams)
}

pub fn set_streams(streams: Streams) {
    STATE.with_borrow_mut(|state| state.streams = streams);
}

/// Returns the streams, and moves those of the `live` lanes on by one.
#[inline(always)]
pub fn advance_streams(live: u64, lanes: usize) -> Streams {
    STATE.with_borrow_mut(|state| {
        let before = state.streams;
        state.drew = true;
        for (lane, counter) in state.streams.counters[..lanes].iter_mut().enumerate() {
            *counter += live >> lane & 1;
        }
        before
    })
}

/// A series of runs on this thread. It restores the thread's state when dropped, so a loss may itself estimate.
pub struct Session {
    lap_limit: u64,
    outer: (u64, u64, State),
    _outer_watch: Suspension,
    _outer_scoring: scoring::Suspension,
}

impl Session {
    pub fn new(lap_limit: u64) -> Self {
        let state = STATE.replace(State { active: true, ..State::default() });
        Self {
            lap_limit,
            outer: (LIVE.replace(u64::MAX), LAP_LIMIT.replace(lap_limit), state),
            _outer_watch: Suspension::new(),
            _outer_scoring: scoring::Suspension::new(),
        }
    }

    /// Sets the lanes' streams to their start.
    #[inline(always)]
    pub fn rewind(&self, keys: &[u64]) {
        STATE.with_borrow_mut(|state| {
            state.streams.keys[..keys.len()].copy_from_slice(keys);
            state.streams.counters[..keys.len()].fill(0);
        });
    }

    /// Runs `f`, and returns its first incident.
    #[inline(always)]
    pub fn run(&self, f: &mut dyn FnMut()) -> Result<(), Incident> {
        let panicked = panic::catch_unwind(AssertUnwindSafe(f)).err();
        if panicked.is_none() && LAP_LIMIT.get() != 0 {
            return Ok(());
        }
        LIVE.set(u64::MAX);
        LAP_LIMIT.set(self.lap_limit);
        let incident = STATE.with_borrow_mut(|state| state.incident.take());
        incident.or_else(|| Some(Incident::Failed(panic_message(&*panicked?)))).map_or(Ok(()), Err)
    }

    /// Whether any run drew a random number.
    pub fn drew(&self) -> bool {
        STATE.with_borrow(|state| state.drew)
    }

    /// The first place where a number with a derivative was read as a plain one.
    pub fn read(&self) -> Option<Site> {
        STATE.with_borrow(|state| state.read)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        LIVE.set(self.outer.0);
        LAP_LIMIT.set(self.outer.1);
        STATE.set(std::mem::take(&mut self.outer.2));
    }
}

/// What a panic in a loss said.
pub fn panic_message(payload: &(dyn std::any::Any + Send)) -> String {
    let text = payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    format!("it panicked: {}", text.unwrap_or("no message"))
}

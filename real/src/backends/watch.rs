//! Finding one condition of each sample in a differentiated run, for the gradient of its margin.

use std::cell::{Cell, RefCell};

use super::forward::DIRECTIONS;
use super::log::{Lanes, MOST_LANES};
use crate::session;

// Every comparison with derivatives reads these, so none has a destructor to check for.
thread_local! {
    /// The samples that have not met their condition yet. Without any, the watch is off.
    static WAITING: Cell<Lanes> = const { Cell::new(0) };
    /// How many more conditions can pass unseen, as long as all of those samples execute them.
    static COUNTDOWN: Cell<usize> = const { Cell::new(0) };
    static WATCH: RefCell<Watch> = const { RefCell::new(Watch::IDLE) };
}

/// A condition that a sample waited for.
#[derive(Clone, Copy, Default)]
pub struct Sighting {
    pub margin: f64,
    /// In forward mode, the margin's tangents.
    pub tangents: [f64; DIRECTIONS],
    /// In reverse mode, the nodes of the two sides.
    pub nodes: [u32; 2],
}

struct Watch {
    /// How many conditions each sample had ahead of its own when the countdown began, and where that began.
    ahead: [usize; MOST_LANES],
    countdown: usize,
    sightings: [Option<Sighting>; MOST_LANES],
}

impl Watch {
    const IDLE: Self = Self { ahead: [0; MOST_LANES], countdown: 0, sightings: [None; MOST_LANES] };
}

/// Turns off the watch of an outer run until it is dropped, so that a loss may itself estimate.
pub struct Suspension(Lanes);

impl Suspension {
    pub fn new() -> Self {
        Self(WAITING.replace(0))
    }
}

impl Drop for Suspension {
    fn drop(&mut self) {
        WAITING.set(self.0);
    }
}

/// Condition number `indices[i]` of each sample `i` of `run`, which must not unwind, if it has that many.
pub fn sight(indices: &[usize], run: &mut dyn FnMut()) -> [Option<Sighting>; MOST_LANES] {
    let mut watch = Watch::IDLE;
    watch.ahead[..indices.len()].copy_from_slice(indices);
    let _suspension = Suspension::new();
    let outer_countdown = COUNTDOWN.replace(0);
    let outer = WATCH.replace(watch);
    WAITING.set(Lanes::MAX >> (MOST_LANES - indices.len()));
    run();
    COUNTDOWN.set(outer_countdown);
    WATCH.replace(outer).sightings
}

#[inline(always)]
pub fn is_on() -> bool {
    WAITING.get() != 0
}

/// Counts a condition that the running samples execute, unless it needs a [`look`].
#[inline(always)]
pub fn needs_look() -> bool {
    if !is_on() {
        return false;
    }
    let is_due = COUNTDOWN.get() == 0 || WAITING.get() & !(session::live() as Lanes) != 0;
    if !is_due {
        COUNTDOWN.set(COUNTDOWN.get() - 1);
    }
    is_due
}

/// Counts a condition sample by sample, and keeps what `read` gives for those that waited for it.
pub fn look(read: &dyn Fn(usize) -> Sighting) {
    let running = WAITING.get() & session::live() as Lanes;
    WATCH.with_borrow_mut(|watch| {
        let unseen = watch.countdown - COUNTDOWN.get();
        watch.countdown = usize::MAX;
        for lane in (0..MOST_LANES).filter(|lane| WAITING.get() >> lane & 1 == 1) {
            let ahead = watch.ahead[lane] - unseen;
            match ahead.checked_sub(usize::from(running >> lane & 1)) {
                Some(ahead) => {
                    watch.ahead[lane] = ahead;
                    watch.countdown = watch.countdown.min(ahead);
                }
                None => {
                    watch.sightings[lane] = Some(read(lane));
                    WAITING.set(WAITING.get() & !(1 << lane));
                }
            }
        }
        COUNTDOWN.set(watch.countdown);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A condition whose margin is `number` in every lane.
    fn execute(number: f64) {
        if needs_look() {
            look(&|_| Sighting { margin: number, ..Sighting::default() });
        }
    }

    fn margins(indices: &[usize], run: &mut dyn FnMut()) -> Vec<Option<f64>> {
        sight(indices, run)[..indices.len()].iter().map(|sighting| sighting.map(|own| own.margin)).collect()
    }

    #[test]
    fn a_sample_counts_neither_the_conditions_that_it_sits_out_nor_those_of_an_inner_run() {
        let found = margins(&[3, 3, 0, 9], &mut || {
            execute(0.0);
            execute(1.0);
            assert_eq!(margins(&[1], &mut || [-1.0, -2.0, -3.0].into_iter().for_each(execute)), [Some(-2.0)]);
            let inner = session::Session::new(1);
            execute(-4.0);
            drop(inner);
            let outer = session::narrow(0b1101).unwrap();
            execute(2.0);
            session::widen(outer);
            [3.0, 4.0, 5.0].into_iter().for_each(execute);
        });
        assert_eq!(found, [Some(3.0), Some(4.0), Some(0.0), None]);
        assert!(!is_on());
    }
}

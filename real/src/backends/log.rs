//! The conditions that a group of samples met, and how they are told apart by sample afterwards.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::panic::Location;

use crate::backend::{Packed, Site};
use crate::conditions::{Conditions, Tag};
use crate::memory_bound::{self, MemoryBound};
use crate::place_id::SiteCache;

/// One bit for each sample of a recorded group.
pub type Lanes = u8;

/// The most samples in a recorded group.
pub const MOST_LANES: usize = Lanes::BITS as usize;

/// Entries are split this many at a time, so that every lane finds them in the first-level cache.
const BLOCK: usize = 128;
/// A new log has room for this many entries, which is 80 kB.
const FIRST_CAPACITY: usize = 1024;

/// What a comparison or a floor gave for each sample, apart from its margin.
#[derive(Clone, Copy, Default)]
pub struct Outcomes {
    /// For each of two registers.
    pub holds: [Lanes; 2],
    pub depends: Lanes,
    /// Among the samples that do not depend on the inputs.
    pub has_zero_side: Lanes,
    pub is_floor: bool,
}

/// One comparison or floor, for all the samples that were running.
#[derive(Clone, Copy)]
struct Entry {
    site: Site,
    outcomes: Outcomes,
    live: Lanes,
}

/// The margins of an entry, in one line of the cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Margins([f64; MOST_LANES]);

/// The entries of one run.
///
/// They do not grow during it: a call that returns, however seldom, would keep the loss's numbers out of registers.
struct Entries {
    slots: Vec<Entry>,
    margins: Vec<Margins>,
    /// How many conditions the run has executed, which may be more than there is room for.
    count: usize,
    /// The count at which it is cut short.
    most: usize,
}

impl Entries {
    const EMPTY: Self = Self { slots: Vec::new(), margins: Vec::new(), count: 0, most: usize::MAX };

    /// Makes these the entries that this thread writes during `run`.
    #[inline(always)]
    fn fill<T>(&mut self, run: impl FnOnce() -> T) -> T {
        let mut swap = || RUNNING.with(|running| std::mem::swap(&mut *running.borrow_mut(), self));
        swap();
        let result = run();
        swap();
        result
    }

    fn resize(&mut self, len: usize) {
        self.slots.resize(len, Entry { site: Location::caller(), outcomes: Outcomes::default(), live: 0 });
        self.margins.resize(len, Margins([0.0; MOST_LANES]));
    }
}

thread_local! {
    /// Every condition writes here, so it has no destructor to check for. It owns memory only during [`Log::take`].
    static RUNNING: ManuallyDrop<RefCell<Entries>> = const { ManuallyDrop::new(RefCell::new(Entries::EMPTY)) };
    static IDLE: RefCell<Vec<Log>> = const { RefCell::new(Vec::new()) };
}

/// Adds a condition to the log of this thread's run.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn push<P: Packed>(site: Site, margin: P, outcomes: Outcomes) {
    const { assert!(P::LEN <= MOST_LANES) };
    let live = P::live() as Lanes;
    RUNNING.with(
        #[inline(always)]
        |entries| {
            let entries = &mut *entries.borrow_mut();
            let index = entries.count;
            if let (Some(entry), Some(margins)) = (entries.slots.get_mut(index), entries.margins.get_mut(index)) {
                *entry = Entry { site, outcomes, live };
                margin.store(&mut margins.0);
            } else if index >= entries.most {
                memory_bound::cut_short();
            }
            entries.count = index + 1;
        },
    );
}

/// Lets `run`, which must not unwind, execute any number of conditions without keeping them.
pub fn ignore<T>(run: impl FnOnce() -> T) -> T {
    let mut no_room = Entries::EMPTY;
    no_room.fill(run)
}

/// The conditions of a run. Each thread keeps and reuses its own.
pub struct Log {
    entries: Entries,
    sites: SiteCache,
}

impl Log {
    /// Lends this thread's log.
    #[inline(always)]
    pub fn with<T>(borrower: impl FnOnce(&mut Self) -> T) -> T {
        let idle = IDLE.with_borrow_mut(Vec::pop);
        let mut log = idle.unwrap_or_else(|| Self { entries: Entries::EMPTY, sites: SiteCache::default() });
        let result = borrower(&mut log);
        IDLE.with_borrow_mut(|idle| idle.push(log));
        result
    }

    /// Takes the conditions of `run`, which must not unwind. It is called again if they did not fit.
    #[inline(always)]
    pub fn take<E>(&mut self, mut run: impl FnMut() -> Result<(), E>) -> Result<(), E> {
        let entries = &mut self.entries;
        entries.most = MemoryBound::current().conditions;
        // The bound is checked only past the end of the slots, so what earlier runs left must not let this one pass it.
        entries.resize(entries.slots.len().max(FIRST_CAPACITY).min(entries.most));
        loop {
            entries.count = 0;
            entries.fill(&mut run)?;
            if entries.count <= entries.slots.len() {
                return Ok(());
            }
            entries.resize((2 * entries.count).min(entries.most));
        }
    }

    /// Appends the conditions of each of the first `lanes` samples to `all`.
    #[inline(always)]
    pub fn split<P: Packed>(&mut self, lanes: usize, all: &mut Vec<Conditions>) {
        let mut entries = &self.entries.slots[..self.entries.count];
        let mut rows = &self.entries.margins[..];
        let first = all.len();
        all.resize_with(first + lanes, Conditions::recycled);
        let mut tags = [Tag::default(); BLOCK];
        let mut flags = [0; BLOCK];
        while let Some(&Entry { live, .. }) = entries.first() {
            let mut len = 0;
            for entry in entries.iter().take(BLOCK).take_while(|entry| entry.live == live) {
                let Outcomes { holds: [low, high], depends, has_zero_side, is_floor } = entry.outcomes;
                tags[len] = Tag::new(self.sites.id(entry.site), is_floor);
                flags[len] = u32::from_le_bytes([low | high << (P::LEN / 2), depends, has_zero_side, 0]);
                len += 1;
            }
            let block = &rows[..len];
            entries = &entries[len..];
            rows = &rows[len..];
            for (lane, conditions) in all[first..].iter_mut().enumerate().take(MOST_LANES) {
                if live >> lane & 1 == 0 {
                    continue;
                }
                let (own_tags, margins) = conditions.columns();
                margins.extend(block.iter().map(|row| row.0[lane]));
                own_tags.extend(tags[..len].iter().zip(&flags[..len]).map(|(tag, flags)| {
                    let bits = flags >> lane;
                    tag.with_flags(bits & 1 == 1, bits >> 8 & 1 == 1, bits >> 16 & 1 == 1)
                }));
            }
        }
    }
}

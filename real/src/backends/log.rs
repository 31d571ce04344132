//! The conditions that a group of samples met, and how they are told apart by sample afterwards.

use std::ops::Range;

use crate::backend::{Packed, Site};
use crate::conditions::{Conditions, Tag};
use crate::memory_bound::{self, MemoryBound};
use crate::place_id::SiteCache;

/// One bit for each sample of a recorded group.
pub type Lanes = u8;

/// The most samples in a recorded group.
pub const MOST_LANES: usize = Lanes::BITS as usize;

/// One comparison or floor, for all the samples that were running.
#[derive(Clone, Copy)]
pub struct Entry<P> {
    pub margin: P,
    pub site: Site,
    /// The nodes of the two sides.
    pub nodes: [u32; 2],
    pub live: Lanes,
    pub holds: Lanes,
    pub depends: Lanes,
    pub has_zero_side: Lanes,
    pub is_floor: bool,
}

/// The entries of one run.
pub struct Log<P> {
    /// Whether it takes entries. The scalar recorder also serves as plain reverse mode, where it does not.
    pub is_on: bool,
    entries: Vec<Entry<P>>,
    most_entries: usize,
    table: Table,
}

impl<P> Default for Log<P> {
    fn default() -> Self {
        Self { is_on: false, entries: Vec::new(), most_entries: 0, table: Table::default() }
    }
}

impl<P: Packed> Log<P> {
    pub fn start(&mut self) {
        const { assert!(P::LEN <= MOST_LANES) };
        self.is_on = true;
        self.entries.clear();
        self.most_entries = MemoryBound::current().conditions;
    }

    #[inline(always)]
    pub fn push(&mut self, entry: Entry<P>) {
        if P::HAS_LANES || self.is_on {
            if self.entries.len() >= self.most_entries {
                memory_bound::cut_short();
            }
            self.entries.push(entry);
        }
    }

    /// The entries that a lane took part in.
    #[inline(always)]
    pub fn of_lane(&self, lane: usize) -> impl Iterator<Item = &Entry<P>> {
        self.entries.iter().filter(move |entry| entry.live >> lane & 1 == 1)
    }

    /// Appends the conditions of each of the first `lanes` samples to `all`.
    #[inline(always)]
    pub fn split(&mut self, lanes: usize, all: &mut Vec<Conditions>) {
        let Table { margins, tags, flags, stretches, sites } = &mut self.table;
        let len = self.entries.len();
        margins.resize(len, [0.0; MOST_LANES]);
        tags.resize(len, Tag::default());
        flags.resize(len, [0; 4]);
        stretches.clear();
        let mut start = 0;
        for (index, entry) in self.entries.iter().enumerate() {
            entry.margin.store(&mut margins[index]);
            tags[index] = Tag::new(sites.id(entry.site), entry.is_floor);
            flags[index] = [entry.holds, entry.depends, entry.has_zero_side, 0];
            if self.entries.get(index + 1).is_none_or(|next| next.live != entry.live) {
                stretches.push((start..index + 1, entry.live));
                start = index + 1;
            }
        }
        for lane in 0..lanes {
            all.push(self.table.column(lane));
        }
    }
}

/// The entries, in columns that one lane can be copied out of with vector instructions.
#[derive(Default)]
struct Table {
    margins: Vec<[f64; MOST_LANES]>,
    tags: Vec<Tag>,
    /// The lanes that hold, that depend on the inputs and that have a side of 0, padded to a word.
    flags: Vec<[Lanes; 4]>,
    /// The stretches of entries in which the same lanes ran.
    stretches: Vec<(Range<usize>, Lanes)>,
    sites: SiteCache,
}

impl Table {
    #[inline(always)]
    fn column(&self, lane: usize) -> Conditions {
        let lane = lane % MOST_LANES;
        let own = || self.stretches.iter().filter(|(_, live)| live >> lane & 1 == 1).map(|(range, _)| range.clone());
        let len = own().map(|range| range.len()).sum();
        let mut margins = Vec::with_capacity(len);
        let mut tags = Vec::with_capacity(len);
        for range in own() {
            margins.extend(self.margins[range.clone()].iter().map(|row| row[lane]));
            let start = tags.len();
            tags.extend_from_slice(&self.tags[range.clone()]);
            for (tag, &flags) in tags[start..].iter_mut().zip(&self.flags[range]) {
                let bits = u32::from_le_bytes(flags) >> lane;
                *tag = tag.with_flags(bits & 1 == 1, bits >> 8 & 1 == 1, bits >> 16 & 1 == 1);
            }
        }
        Conditions::from_columns(tags, margins)
    }
}

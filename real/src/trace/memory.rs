//! Places in a sample's own memory, for arrays and for numbers that no variable holds when they are needed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use super::fold::Folded;
use super::record::Kind;

pub struct Memory {
    /// The length of each result that is kept, and the time of its last use.
    kept: BTreeMap<u32, (usize, u32)>,
    addresses: HashMap<u32, usize>,
    /// When each `Repeat` began and ended, in order, and the one around it.
    repeats: Vec<(u32, u32, Option<usize>)>,
    /// Whether the inputs are read by address too.
    pub holds_inputs: bool,
    pub size: usize,
}

impl Memory {
    /// The address that takes the stores that nobody reads.
    pub const DISCARDED: usize = 0;
    /// The address of the first input, if it holds them.
    pub const INPUTS: usize = 1;

    pub fn new(folded: &Folded<'_>) -> Self {
        let statements = || folded.slots.iter().flat_map(|slot| &slot.instances);
        let kept =
            statements().filter_map(|statement| Some((statement.id, (statement.kind.len()?, statement.id)))).collect();
        let repeats = statements().filter(|statement| statement.kind == Kind::Repeat);
        let mut repeats: Vec<_> = repeats.map(|repeat| (repeat.id, repeat.bodies[0].end, None)).collect();
        repeats.sort_unstable();
        let mut open: Vec<usize> = Vec::new();
        for i in 0..repeats.len() {
            open.retain(|&outer| repeats[outer].1 > repeats[i].0);
            repeats[i].2 = open.last().copied();
            open.push(i);
        }
        Self { kept, addresses: HashMap::new(), repeats, holds_inputs: false, size: 0 }
    }

    /// The address of the result of statement `id`, which is read at `time`.
    pub fn read(&mut self, id: u32, time: u32) -> usize {
        // A loop that began after the result was made reads it again in every lap.
        let mut until = time;
        let mut repeat = self.repeats.partition_point(|repeat| repeat.0 < time).checked_sub(1);
        while let Some((_, end, outer)) = repeat.map(|i| self.repeats[i]).filter(|repeat| repeat.0 > id) {
            (until, repeat) = (until.max(end), outer);
        }
        let kept = self.kept.entry(id).or_insert((1, until));
        kept.1 = kept.1.max(until);
        self.address(id)
    }

    /// Where statement `id` writes its result.
    pub fn address(&self, id: u32) -> usize {
        self.addresses.get(&id).copied().unwrap_or(Self::DISCARDED)
    }

    /// Gives every result an address, reusing those of the same length that are no longer needed.
    pub fn allocate(&mut self, inputs: usize) {
        self.size = Self::INPUTS + if self.holds_inputs { inputs } else { 0 };
        let mut in_use = BinaryHeap::<Reverse<(u32, usize, usize)>>::new();
        let mut free = HashMap::<usize, Vec<usize>>::new();
        for (&id, &(len, until)) in &self.kept {
            while let Some(&Reverse((_, len, address))) = in_use.peek().filter(|Reverse((until, ..))| *until < id) {
                free.entry(len).or_default().push(address);
                in_use.pop();
            }
            let address = free.get_mut(&len).and_then(Vec::pop).unwrap_or_else(|| {
                self.size += len;
                self.size - len
            });
            self.addresses.insert(id, address);
            in_use.push(Reverse((until, len, address)));
        }
    }
}

//! The conditions of one run as plain data, whatever language the loss is in.

use std::cell::RefCell;
use std::fmt;

use crate::Place;
use crate::place_id::PlaceId;
use crate::random::vectorized;

/// All of a condition but its margin: the id of its place, above four flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tag(u32);

impl Tag {
    const HOLDS: u32 = 1;
    const DEPENDS: u32 = 2;
    const HAS_ZERO_SIDE: u32 = 4;
    const IS_FLOOR: u32 = 8;
    const FLAG_BITS: u32 = 4;

    #[inline(always)]
    pub fn new(place: PlaceId, is_floor: bool) -> Self {
        Self(place.0 << Self::FLAG_BITS | (u32::from(is_floor) * Self::IS_FLOOR))
    }

    #[inline(always)]
    pub fn with_flags(self, holds: bool, depends: bool, has_zero_side: bool) -> Self {
        let flag = |is_set: bool, flag: u32| u32::from(is_set) * flag;
        Self(
            self.0 | flag(holds, Self::HOLDS) | flag(depends, Self::DEPENDS) | flag(has_zero_side, Self::HAS_ZERO_SIDE),
        )
    }

    #[inline(always)]
    fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    #[inline(always)]
    fn place(self) -> PlaceId {
        PlaceId(self.0 >> Self::FLAG_BITS)
    }

    /// Zero only for two comparisons at one place with the same outcome.
    #[inline(always)]
    fn doubt(self, other: Self) -> u32 {
        (self.0 ^ other.0) & !(Self::DEPENDS | Self::HAS_ZERO_SIDE) | self.0 & Self::IS_FLOOR
    }
}

/// One comparison or `floor` that a run executed.
#[derive(Clone, Copy, PartialEq)]
pub struct Condition {
    tag: Tag,
    margin: f64,
}

impl Condition {
    /// A comparison of two `sides`, with the outcome `holds`.
    #[doc(hidden)]
    #[inline]
    pub fn comparison(place: PlaceId, sides: [f64; 2], holds: bool, depends_on_inputs: bool) -> Self {
        let has_zero_side = !depends_on_inputs && sides.contains(&0.0);
        let tag = Tag::new(place, false).with_flags(holds, depends_on_inputs, has_zero_side);
        Self { tag, margin: sides[0] - sides[1] }
    }

    /// The floor of `argument`.
    #[doc(hidden)]
    #[inline]
    pub fn floor(place: PlaceId, argument: f64, depends_on_inputs: bool) -> Self {
        Self { tag: Tag::new(place, true).with_flags(false, depends_on_inputs, false), margin: argument }
    }

    /// Where it is in the source.
    pub fn place(&self) -> Place {
        self.place_id().place()
    }

    #[doc(hidden)]
    #[inline]
    pub fn place_id(&self) -> PlaceId {
        self.tag.place()
    }

    pub(crate) fn is_floor(&self) -> bool {
        self.tag.has(Tag::IS_FLOOR)
    }

    /// `a − b` for `a < b`, `a <= b`, `b > a`, `b >= a` and `a == b`, and the argument for a `floor`.
    #[inline]
    pub fn margin(&self) -> f64 {
        self.margin
    }

    /// 0 or 1 for a comparison, and the result for a `floor`.
    #[inline]
    pub fn outcome(&self) -> f64 {
        if self.tag.has(Tag::IS_FLOOR) { self.margin.floor() } else { self.tag.has(Tag::HOLDS).into() }
    }

    /// The margins between which the outcome stays the same. One of them is infinite for a comparison.
    #[inline]
    pub fn bounds(&self) -> [f64; 2] {
        if self.tag.has(Tag::IS_FLOOR) {
            [self.outcome(), self.outcome() + 1.0]
        } else if self.margin < 0.0 {
            [f64::NEG_INFINITY, 0.0]
        } else {
            [0.0, f64::INFINITY]
        }
    }

    /// Whether the margin has a derivative in the inputs. If not, its gradient is zero.
    #[inline]
    pub fn depends_on_inputs(&self) -> bool {
        self.tag.has(Tag::DEPENDS)
    }

    /// Whether it is a comparison with 0 that does not depend on the inputs.
    #[doc(hidden)]
    #[inline]
    pub fn compares_with_zero(&self) -> bool {
        self.tag.has(Tag::HAS_ZERO_SIDE)
    }

    /// Whether both are at one place and have the same outcome.
    #[doc(hidden)]
    #[inline]
    pub fn agrees_with(&self, other: &Self) -> bool {
        let (own, others) = (self.outcome(), other.outcome());
        self.place_id() == other.place_id() && (own == others || own.is_nan() && others.is_nan())
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Condition")
            .field("place", &self.place_id())
            .field("margin", &self.margin)
            .field("outcome", &self.outcome())
            .field("depends_on_inputs", &self.depends_on_inputs())
            .finish()
    }
}

/// The conditions of one run, in the order that it executed them.
#[derive(Clone, Default, PartialEq)]
pub struct Conditions {
    tags: Vec<Tag>,
    margins: Vec<f64>,
    /// How many outputs have no derivative in this run. Their gradients are zero, and cost nothing.
    #[doc(hidden)]
    pub constant_outputs: usize,
}

impl Conditions {
    /// None yet, in the memory of some that this thread dropped.
    pub(crate) fn recycled() -> Self {
        let (tags, margins) = SPARES.with_borrow_mut(Spares::pop).unwrap_or_default();
        Self { tags, margins, constant_outputs: 0 }
    }

    #[inline(always)]
    pub(crate) fn columns(&mut self) -> (&mut Vec<Tag>, &mut Vec<f64>) {
        (&mut self.tags, &mut self.margins)
    }

    #[doc(hidden)]
    #[inline]
    pub fn push(&mut self, condition: Condition) {
        self.tags.push(condition.tag);
        self.margins.push(condition.margin);
    }

    #[inline]
    pub(crate) fn extend(&mut self, tags: impl Iterator<Item = Tag>, margins: impl Iterator<Item = f64>) {
        self.tags.extend(tags);
        self.margins.extend(margins);
    }

    /// How many there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.tags.len()
    }

    /// Whether the run executed none.
    pub fn is_empty(&self) -> bool {
        self.tags.is_empty()
    }

    /// Condition number `index`, if there is one.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Condition> {
        Some(Condition { tag: *self.tags.get(index)?, margin: self.margins[index] })
    }

    /// All of them, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Condition> {
        self.tags.iter().zip(&self.margins).map(|(&tag, &margin)| Condition { tag, margin })
    }

    /// The margins of all of them, in order.
    #[doc(hidden)]
    #[inline]
    pub fn margins(&self) -> &[f64] {
        &self.margins
    }

    /// The number of the first condition at which two runs part: it has another outcome or place, or only one of them
    /// has it. Runs that never part took the same path.
    pub fn first_difference(&self, other: &Self) -> Option<usize> {
        self.first_difference_from(0, other)
    }

    /// The same for runs that are known to agree before condition number `start`.
    #[doc(hidden)]
    pub fn first_difference_from(&self, start: usize, other: &Self) -> Option<usize> {
        /// Tags are compared in blocks of a few vector registers, and one by one only where a block leaves a doubt.
        const BLOCK: usize = 32;
        let len = self.len().min(other.len());
        let start = start.min(len);
        let [own, others] = [self, other].map(|conditions| &conditions.tags[start..len]);
        let differs = |&offset: &usize| {
            let both = || self.get(start + offset).zip(other.get(start + offset));
            own[offset].doubt(others[offset]) != 0 && both().is_some_and(|(a, b)| !a.agrees_with(&b))
        };
        let found = vectorized(
            #[inline(always)]
            || {
                for (block, (own, others)) in
                    own.as_chunks::<BLOCK>().0.iter().zip(others.as_chunks::<BLOCK>().0).enumerate()
                {
                    let mut doubt = 0;
                    for k in 0..BLOCK {
                        doubt |= own[k].doubt(others[k]);
                    }
                    if doubt != 0
                        && let Some(offset) = (block * BLOCK..(block + 1) * BLOCK).find(differs)
                    {
                        return Some(offset);
                    }
                }
                (own.len() - own.len() % BLOCK..own.len()).find(differs)
            },
        );
        found.map(|offset| start + offset).or((self.len() != other.len()).then_some(len))
    }
}

impl Drop for Conditions {
    fn drop(&mut self) {
        let columns = (std::mem::take(&mut self.tags), std::mem::take(&mut self.margins));
        // While the thread ends there are no spares, and the columns are freed.
        let _ = SPARES.try_with(|spares| spares.borrow_mut().push(columns));
    }
}

type Columns = (Vec<Tag>, Vec<f64>);

/// Columns to reuse. The allocator would give their pages back to the system, and faulting them in again takes as long
/// as recording.
struct Spares {
    columns: Vec<Columns>,
    /// How many conditions they have room for.
    capacity: usize,
}

thread_local! {
    static SPARES: RefCell<Spares> = const { RefCell::new(Spares { columns: Vec::new(), capacity: 0 }) };
}

impl Spares {
    /// This is 3 MB for each thread, and holds the runs that `crossing` has open in most losses.
    const MOST_CAPACITY: usize = 1 << 18;

    fn push(&mut self, (mut tags, mut margins): Columns) {
        if margins.capacity() > 0 && self.capacity + margins.capacity() <= Self::MOST_CAPACITY {
            self.capacity += margins.capacity();
            tags.clear();
            margins.clear();
            self.columns.push((tags, margins));
        }
    }

    fn pop(&mut self) -> Option<Columns> {
        self.columns.pop().inspect(|(_, margins)| self.capacity -= margins.capacity())
    }
}

impl fmt::Debug for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 100 conditions, of which every tenth is a floor. `change` may replace any.
    fn run(change: impl Fn(usize) -> Option<Condition>) -> Conditions {
        let mut conditions = Conditions::default();
        for index in 0..100 {
            let usual = if index % 10 == 0 { floor(2.5) } else { comparison(1, 1.0) };
            conditions.push(change(index).unwrap_or(usual));
        }
        conditions
    }

    fn comparison(line: u32, left: f64) -> Condition {
        Condition::comparison(Place::new("loss.py", line, 1).into(), [left, 0.5], left > 0.5, true)
    }

    fn floor(argument: f64) -> Condition {
        Condition::floor(Place::new("loss.py", 7, 1).into(), argument, true)
    }

    #[test]
    fn runs_part_at_an_outcome_a_place_or_an_end_but_not_at_a_margin() {
        let usual = run(|_| None);
        let parting = |at: usize, other| usual.first_difference(&run(|index| (index == at).then_some(other)));
        for at in [1, 31, 32, 63, 99] {
            assert_eq!(parting(at, comparison(1, 0.0)), Some(at));
            assert_eq!(parting(at, comparison(2, 1.0)), Some(at));
            assert_eq!(parting(at, comparison(1, 3.0)), None);
            let other = run(|index| (index == at).then(|| comparison(1, 0.0)));
            assert_eq!(
                [1, at, at + 1].map(|start| usual.first_difference_from(start, &other)),
                [Some(at), Some(at), None]
            );
        }
        assert_eq!((parting(40, floor(2.9)), parting(40, floor(3.0))), (None, Some(40)));
        let mut longer = usual.clone();
        longer.push(floor(0.0));
        assert_eq!((usual.first_difference(&longer), longer.first_difference(&usual)), (Some(100), Some(100)));
    }
}

//! A superset of some inputs, as a few ranges.

use std::ops::Range;
use std::sync::Arc;

/// Beyond this many ranges the narrowest gaps are filled, so that a union, and a sum over a set, take bounded time.
const MOST_RANGES: usize = 32;

/// The starts and ends of ranges that are in order and do not touch. The empty set takes no memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct InputSet(Option<Arc<[[u32; 2]]>>);

impl InputSet {
    pub(super) fn of(inputs: Range<usize>) -> Self {
        Self((!inputs.is_empty()).then(|| Arc::from([[inputs.start as u32, inputs.end as u32]])))
    }

    fn bounds(&self) -> &[[u32; 2]] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.bounds().iter().map(|&[start, end]| start as usize..end as usize)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn len(&self) -> usize {
        self.ranges().map(|range| range.len()).sum()
    }

    fn includes(&self, other: &Self) -> bool {
        let mut own = self.bounds();
        std::ptr::eq(own, other.bounds())
            || other.bounds().iter().all(|&[start, end]| {
                while own.first().is_some_and(|range| range[1] < end) {
                    own = &own[1..];
                }
                own.first().is_some_and(|range| range[0] <= start)
            })
    }

    pub(super) fn union(&self, other: &Self) -> Self {
        if self.includes(other) {
            return self.clone();
        }
        if other.includes(self) {
            return other.clone();
        }
        let mut all = [self.bounds(), other.bounds()].concat();
        all.sort();
        fill_gaps(&mut all, 0);
        if all.len() > MOST_RANGES {
            let mut gaps: Vec<u32> = all.windows(2).map(|pair| pair[1][0] - pair[0][1]).collect();
            gaps.sort();
            let widest_filled = gaps[gaps.len() - MOST_RANGES];
            fill_gaps(&mut all, widest_filled);
        }
        Self(Some(all.into()))
    }
}

/// Joins the sorted ranges that are at most `width` apart.
fn fill_gaps(ranges: &mut Vec<[u32; 2]>, width: u32) {
    ranges.dedup_by(|next, last| {
        let is_near = next[0] <= last[1] + width;
        if is_near {
            last[1] = last[1].max(next[1]);
        }
        is_near
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_each(inputs: impl Iterator<Item = usize>) -> InputSet {
        inputs.fold(InputSet::default(), |set, input| set.union(&InputSet::of(input..input + 1)))
    }

    #[test]
    fn a_union_is_exact_while_it_has_few_ranges_and_a_superset_beyond() {
        let few = of_each([7, 3, 4, 9, 8, 3].into_iter());
        assert_eq!(few.ranges().collect::<Vec<_>>(), [3..5, 7..10]);
        let many = of_each((0..100).map(|i| i * i));
        assert!(many.ranges().count() <= MOST_RANGES && many.len() < 99 * 99);
        assert!((0..100).all(|i| many.ranges().any(|range| range.contains(&(i * i)))));
    }
}

//! Small numbers for places in the source, so that conditions are cheap to store and to compare.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use crate::Place;
use crate::backend::Site;

/// A place, and the same as a `Location` if compiled Rust reported it.
type Known = (Place, Option<Site>);

/// Every place that has had a condition, by its id. It is read without a lock.
static PLACES: boxcar::Vec<Known> = boxcar::Vec::new();
static IDS: Mutex<BTreeMap<Known, PlaceId>> = Mutex::new(BTreeMap::new());

/// The id of a [`Place`] in this process. Making one takes a lock, so make it once, and not for each sample.
///
/// Ids are ordered as their places are, and so not by the chance of which thread met a place first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PlaceId(pub(crate) u32);

impl PlaceId {
    fn intern(known: Known) -> Self {
        let mut ids = IDS.lock().unwrap_or_else(PoisonError::into_inner);
        *ids.entry(known).or_insert_with(|| Self(PLACES.push(known) as u32))
    }

    /// Its site, as seen from a call at `place`.
    pub fn called_from(self, place: Place) -> Self {
        Self::intern((place, self.site()))
    }

    /// The place that it stands for.
    pub fn place(self) -> Place {
        PLACES[self.index()].0
    }

    /// The place as a `Location`, if it is in compiled Rust.
    pub fn site(self) -> Option<Site> {
        PLACES[self.index()].1
    }

    /// A number to index a table by. They count up from 0, in no particular order.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<Place> for PlaceId {
    fn from(place: Place) -> Self {
        Self::intern((place, None))
    }
}

impl From<Site> for PlaceId {
    fn from(site: Site) -> Self {
        Self::intern((site.into(), Some(site)))
    }
}

impl Ord for PlaceId {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { PLACES[self.index()].cmp(&PLACES[other.index()]) }
    }
}

impl PartialOrd for PlaceId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for PlaceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place().fmt(f)
    }
}

impl fmt::Debug for PlaceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The ids of the sites that one thread has met, in a hash table by address with linear probing.
#[derive(Default)]
pub struct SiteCache {
    /// None, or a power of two of them, of which at most half are taken.
    slots: Vec<Option<(Site, PlaceId)>>,
    taken: usize,
}

impl SiteCache {
    #[inline(always)]
    pub fn id(&mut self, site: Site) -> PlaceId {
        match self.slots.get(self.first_slot(site)) {
            Some(&Some((known, id))) if std::ptr::eq(known, site) => id,
            _ => self.probe(site),
        }
    }

    /// A function's locations lie side by side, so their addresses need no mixing.
    #[inline(always)]
    fn first_slot(&self, site: Site) -> usize {
        (std::ptr::from_ref(site).addr() / align_of_val(site)) & self.slots.len().wrapping_sub(1)
    }

    fn probe(&mut self, site: Site) -> PlaceId {
        /// Enough that the few sites of most losses do not collide.
        const LEAST_SLOTS: usize = 1024;
        if 2 * self.taken >= self.slots.len() {
            *self = Self { slots: vec![None; LEAST_SLOTS.max(2 * self.slots.len())], taken: 0 };
        }
        let mut slot = self.first_slot(site);
        while let Some((known, id)) = self.slots[slot] {
            if std::ptr::eq(known, site) {
                return id;
            }
            slot = (slot + 1) % self.slots.len();
        }
        let id = site.into();
        self.slots[slot] = Some((site, id));
        self.taken += 1;
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_equal_and_ordered_as_their_places() {
        let id = |line| PlaceId::from(Place::new("ordered.py", line, 1));
        let later = id(9);
        let earlier = id(2);
        assert!(earlier < later && earlier == id(2));
        assert_eq!((later.to_string().as_str(), later.site()), ("ordered.py:9:1", None));
    }
}

//! Naming a condition so that runs which took different paths can be compared at it.

use std::collections::BTreeMap;

use mollifier_core::internal::PlaceId;
use mollifier_core::{Condition, Conditions};

/// One execution of a condition: its place in the source, and how often the run had been there before.
pub type Instance = (PlaceId, usize);

/// The instance of `condition`, which is number `index` of its run.
pub fn instance_of(conditions: &Conditions, index: usize, condition: Condition) -> Instance {
    let place = condition.place_id();
    (place, conditions.iter().take(index).filter(|earlier| earlier.place_id() == place).count())
}

/// The number and the condition of an instance, if the run reached it.
pub fn find(conditions: &Conditions, (place, earlier): Instance) -> Option<(usize, Condition)> {
    conditions.iter().enumerate().filter(|(_, condition)| condition.place_id() == place).nth(earlier)
}

/// The conditions of a run by place. The position of each among those of its place gives its instance.
pub fn by_place(conditions: &Conditions) -> BTreeMap<PlaceId, Vec<Condition>> {
    let mut table: Vec<Vec<Condition>> = Vec::new();
    for condition in conditions.iter() {
        let index = condition.place_id().index();
        if index >= table.len() {
            table.resize_with(index + 1, Vec::new);
        }
        table[index].push(condition);
    }
    table.into_iter().filter_map(|own| Some((own.first()?.place_id(), own))).collect()
}

/// Something for some of the instances.
#[derive(Debug)]
pub struct ByInstance<T>(BTreeMap<PlaceId, Vec<Option<T>>>);

impl<T> Default for ByInstance<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> ByInstance<T> {
    /// The slots of at least the first `count` instances at a place.
    pub fn at(&mut self, place: PlaceId, count: usize) -> &mut [Option<T>] {
        let slots = self.0.entry(place).or_default();
        slots.resize_with(slots.len().max(count), || None);
        slots
    }

    /// In the order of the source.
    pub fn iter(&self) -> impl Iterator<Item = (Instance, &T)> {
        self.0.iter().flat_map(|(&place, slots)| {
            slots.iter().enumerate().filter_map(move |(earlier, slot)| Some(((place, earlier), slot.as_ref()?)))
        })
    }
}

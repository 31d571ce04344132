//! The numbers of the parts that have names.

use std::collections::HashMap;

use super::Result;
use super::element::{Attribute, Element};
use super::notes::Notes;
use crate::source::ReadError;

/// Parts of one kind. One that could not be read has its faults, which count once something names it.
pub(super) struct Register<'a> {
    kind: &'static str,
    entries: HashMap<&'a str, std::result::Result<usize, Vec<ReadError>>>,
}

impl<'a> Register<'a> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, entries: HashMap::new() }
    }

    pub fn insert(&mut self, name: &'a str, number: usize) {
        self.entries.insert(name, Ok(number));
    }

    pub fn add(&mut self, element: &'a Element, entry: std::result::Result<usize, Vec<ReadError>>) {
        let Some(name) = element.get("name") else { return };
        let repeated =
            || name.error(format_args!("must be unique, but another {} is called {:?}", self.kind, name.text));
        let entry = if self.entries.contains_key(name.text) { Err(vec![repeated()]) } else { entry };
        self.entries.insert(name.text, entry);
    }

    /// Warns of the parts that could not be read, for a model that has used none of them.
    pub fn warn_of_faults(&self, notes: &Notes) {
        let faults = self.entries.values().filter_map(|entry| entry.as_ref().err()?.first());
        if let Some(fault) = faults.min_by_key(|fault| (fault.line, &fault.file, &fault.problem)) {
            let problem =
                format!("{}; nothing uses this {}, so the model is read all the same", fault.problem, self.kind);
            notes.warn(ReadError { problem, ..fault.clone() });
        }
    }

    /// The number of the part that an attribute names. After another fault it may be `None`, which needs no message
    /// of its own: the part is then likely to be in what was refused.
    pub fn find(&self, name: Attribute<'_>) -> Result<Option<usize>> {
        let notes = name.notes();
        match self.entries.get(name.text) {
            Some(Ok(number)) => return Ok(Some(*number)),
            Some(Err(faults)) => faults.iter().cloned().for_each(|fault| notes.refuse(fault)),
            None if notes.is_clean() => return Err(name.unknown(self.kind)),
            None => {}
        }
        Ok(None)
    }

    /// The same, with 0 in place of `None`, for what is only stored. The model is refused in any case.
    pub fn number(&self, name: Attribute<'_>) -> Result<usize> {
        Ok(self.find(name)?.unwrap_or_default())
    }

    pub fn optional(&self, element: &Element, attribute: &str) -> Result<Option<usize>> {
        element.get(attribute).map(|name| self.number(name)).transpose()
    }
}

pub(super) struct Names<'a> {
    pub bodies: Register<'a>,
    pub joints: Register<'a>,
    pub geoms: Register<'a>,
    pub sites: Register<'a>,
    pub tendons: Register<'a>,
}

impl Default for Names<'_> {
    fn default() -> Self {
        let mut bodies = Register::new("body");
        bodies.insert("world", 0);
        Self {
            bodies,
            joints: Register::new("joint"),
            geoms: Register::new("geom"),
            sites: Register::new("site"),
            tendons: Register::new("tendon"),
        }
    }
}

//! Values that are made in an arm, and read after it.
//!
//! `#[branchy]` merges a write to an indexed place at once, inside the arm, as `select(on, new, old)`. A GPU thread that
//! skips the arm never computes that. So each such select is noted, and repeated after the arm to take its place.

use std::collections::HashMap;

use super::record::{Kind, Trace, Value};

/// More repeated selects than this become a loop.
const MOST_WRITTEN_OUT: usize = 64;

/// A value of an arm, and what stands for it if the arm is skipped.
#[derive(Clone, Copy)]
struct Escape {
    value: Value,
    otherwise: Value,
    /// The outermost `If` that it must leave.
    outermost: u32,
    /// Whether a later write replaced it, so that it will hardly be read.
    is_replaced: bool,
    is_detached: bool,
}

/// An `If` that is being recorded.
struct Arm {
    id: u32,
    condition: Value,
    escapes: Vec<Escape>,
    /// Where each value is in `escapes`.
    places: HashMap<Value, usize>,
}

enum Substitute {
    Value(Value),
    /// Selects that are made wherever the value is read: a condition and an alternative, from the innermost arm on.
    Deferred(Vec<[Value; 2]>),
}

#[derive(Default)]
pub struct Escapes {
    arms: Vec<Arm>,
    /// The outermost `If` whose condition is a part of this conjunction.
    conjunctions: HashMap<Value, u32>,
    substitutes: HashMap<Value, Substitute>,
}

impl Escapes {
    /// The outermost open `If` without which `on` cannot hold.
    fn outermost(&self, on: Value) -> Option<u32> {
        let own = self.arms.iter().find(|arm| arm.condition == on).map(|arm| arm.id);
        own.into_iter().chain(self.conjunctions.get(&on).copied()).min()
    }

    pub fn note_conjunction(&mut self, result: Value, parts: [Value; 2]) {
        let outermost = parts.into_iter().filter_map(|part| self.outermost(part)).min();
        self.conjunctions.extend(outermost.map(|outermost| (result, outermost)));
    }

    fn note(&mut self, mut escape: Escape) {
        escape.otherwise = self.latest(escape.otherwise);
        let Some(arm) = self.arms.last_mut().filter(|arm| arm.id >= escape.outermost) else { return };
        if let Some(&place) = arm.places.get(&escape.otherwise) {
            arm.escapes[place].is_replaced = true;
            escape.otherwise = arm.escapes[place].otherwise;
        } else if matches!(escape.otherwise, Value::Node(id) | Value::Element(id, _) if id > arm.id) {
            // The arm has written the whole place too, so it merges that when it ends.
            return;
        }
        arm.places.insert(escape.value, arm.escapes.len());
        arm.escapes.push(escape);
    }

    fn latest(&self, mut value: Value) -> Value {
        while let Some(&Substitute::Value(later)) = self.substitutes.get(&value) {
            value = later;
        }
        value
    }
}

impl Trace {
    /// Notes that `value` is `otherwise` unless `on` holds.
    pub fn note_select(&mut self, on: Value, value: Value, otherwise: Value) {
        if let Some(outermost) = self.escapes.outermost(on) {
            self.escapes.note(Escape {
                value,
                otherwise,
                outermost,
                is_replaced: false,
                is_detached: self.is_detached,
            });
        }
    }

    pub fn enter_arm(&mut self, condition: Value) {
        let id = self.begin(Kind::If, vec![condition], None);
        self.escapes.arms.push(Arm { id, condition, escapes: Vec::new(), places: HashMap::new() });
    }

    pub fn leave_arm(&mut self) {
        self.end();
        let Some(Arm { condition, escapes, .. }) = self.escapes.arms.pop() else { return };
        let is_loop = escapes.iter().filter(|escape| !escape.is_replaced).count() > MOST_WRITTEN_OUT;
        if is_loop {
            self.begin(Kind::Laps, Vec::new(), None);
        }
        let mut passed_on = Vec::new();
        for escape in escapes {
            if escape.is_replaced {
                let deferred = self.escapes.substitutes.entry(escape.value).or_insert(Substitute::Deferred(Vec::new()));
                if let Substitute::Deferred(selects) = deferred {
                    selects.push([condition, escape.otherwise]);
                }
                passed_on.push(escape);
                continue;
            }
            self.is_detached = escape.is_detached;
            let value = self.push(Kind::SELECT, vec![condition, escape.value, escape.otherwise]);
            self.escapes.substitutes.insert(escape.value, Substitute::Value(value));
            passed_on.push(Escape { value, ..escape });
            if is_loop {
                self.next_body();
            }
        }
        if is_loop {
            self.end();
        }
        passed_on.into_iter().for_each(|escape| self.escapes.note(escape));
    }

    /// What must be read in place of `value` now.
    pub(super) fn current(&mut self, value: Value) -> Value {
        if self.escapes.substitutes.is_empty() {
            return value;
        }
        let value = self.escapes.latest(value);
        let Some(Substitute::Deferred(selects)) = self.escapes.substitutes.get(&value) else { return value };
        selects.clone().into_iter().fold(value, |value, [on, otherwise]| {
            let operands = vec![self.current(on), value, self.current(otherwise)];
            self.push_current(Kind::SELECT, operands)
        })
    }
}

//! The `motor`, `position` and `velocity` elements.

use std::collections::HashMap;

use super::Result;
use super::element::Element;
use super::settings::{Compiler, Limit};
use crate::description::Actuator;

/// An actuator as its class and its element leave it. The three tags share one record.
#[derive(Clone)]
pub(super) struct ActuatorRecord {
    /// The gains pass only between elements of the same tag.
    servo: Servo,
    gear: [f64; 6],
    control: Limit,
    force: Limit,
}

#[derive(Clone, Copy)]
enum Servo {
    Motor,
    Position { kp: f64, kv: f64 },
    Velocity { kv: f64 },
}

impl Default for ActuatorRecord {
    fn default() -> Self {
        Self { servo: Servo::Motor, gear: [1.0; 6], control: Limit::default(), force: Limit::default() }
    }
}

impl ActuatorRecord {
    /// Takes over the element's attributes, apart from `others`.
    pub fn apply(&mut self, element: &Element, others: &[&str]) -> Result<()> {
        self.servo = match (element.tag.as_str(), self.servo) {
            ("position", Servo::Position { .. }) | ("velocity", Servo::Velocity { .. }) => self.servo,
            ("position", _) => Servo::Position { kp: 1.0, kv: 0.0 },
            ("velocity", _) => Servo::Velocity { kv: 1.0 },
            _ => Servo::Motor,
        };
        for attribute in element.attributes().filter(|attribute| !others.contains(&attribute.name)) {
            match (attribute.name, &mut self.servo) {
                ("gear", _) => attribute.set_leading(&mut self.gear)?,
                ("ctrlrange", _) => attribute.set_all(&mut self.control.range)?,
                ("ctrllimited", _) => self.control.limited = attribute.switch()?,
                ("forcerange", _) => attribute.set_all(&mut self.force.range)?,
                ("forcelimited", _) => self.force.limited = attribute.switch()?,
                ("kp", Servo::Position { kp, .. }) => attribute.set(kp)?,
                ("kv", Servo::Position { kv, .. } | Servo::Velocity { kv }) => attribute.set(kv)?,
                _ => attribute.other()?,
            }
        }
        element.childless()
    }

    /// The actuator of an element that starts from this record. `joints` has the number of each named joint.
    pub fn actuator(&self, element: &Element, compiler: &Compiler, joints: &HashMap<&str, usize>) -> Result<Actuator> {
        let mut record = self.clone();
        record.apply(element, &["name", "class", "joint"])?;
        let name = element.required("joint")?;
        let joint = *joints.get(name.text).ok_or_else(|| name.unknown("joint"))?;
        Ok(Actuator {
            name: element.name(),
            gear: record.gear[0],
            control_range: compiler.range(record.control, element, ["ctrllimited", "ctrlrange"])?,
            force_range: compiler.range(record.force, element, ["forcelimited", "forcerange"])?,
            ..match record.servo {
                Servo::Motor => Actuator::motor(joint),
                Servo::Position { kp, kv } => Actuator::position(joint, kp, kv),
                Servo::Velocity { kv } => Actuator::velocity(joint, kv),
            }
        })
    }
}

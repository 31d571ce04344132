//! The elements of the `actuator` section.

use super::Result;
use super::element::{Element, Unsupported};
use super::force_law::{ForceLaw, SUPPORTED};
use super::names::Names;
use super::settings::{Compiler, Limit};
use crate::description::{Actuator, Transmission};

/// The attributes that say what an actuator acts on.
const TARGETS: [&str; 4] = ["joint", "jointinparent", "tendon", "site"];

/// An actuator as its class and its element leave it. All the tags share one record.
#[derive(Clone)]
pub(super) struct ActuatorRecord<'a> {
    law: ForceLaw<'a>,
    /// For each of the supported tags, the law of the nearest class above that passes to it.
    above: [Option<ForceLaw<'a>>; SUPPORTED.len()],
    gears: [f64; 6],
    control: Limit,
    force: Limit,
    activation: Limit,
    rotor_inertia: f64,
    rotor_damping: f64,
    group: i32,
    unsupported: Unsupported<'a>,
}

impl Default for ActuatorRecord<'_> {
    fn default() -> Self {
        Self {
            law: ForceLaw::default(),
            above: Default::default(),
            gears: [1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
            control: Limit::default(),
            force: Limit::default(),
            activation: Limit::default(),
            rotor_inertia: 0.0,
            rotor_damping: 0.0,
            group: 0,
            unsupported: Unsupported::default(),
        }
    }
}

/// What the actuators of a model refer to.
pub(super) struct Targets<'r, 'a> {
    pub names: &'r Names<'a>,
    pub joint_ranges: Vec<Option<[f64; 2]>>,
    pub tendon_ranges: Vec<Option<[f64; 2]>>,
    pub disabled_groups: &'r [i32],
}

impl<'a> ActuatorRecord<'a> {
    /// Makes this the record of a class that is nested in its own.
    pub fn nest(&mut self) {
        for (tag, above) in SUPPORTED.iter().zip(&mut self.above) {
            if self.law.passes_to(tag) {
                *above = Some(self.law.clone());
            }
        }
    }

    /// Takes over the element's attributes, apart from `others`.
    pub fn apply(&mut self, element: &'a Element, others: &[&str]) {
        let tag = element.tag.as_str();
        let above =
            SUPPORTED.iter().zip(&self.above).find(|(known, _)| **known == tag).and_then(|(_, law)| law.as_ref());
        let inherited = if tag == "general" || self.law.passes_to(tag) { Some(&self.law) } else { above };
        self.law = ForceLaw::start(element, inherited);
        let has_activation = matches!(tag, "general" | "intvelocity");
        element.each_attribute(others, &mut |attribute| {
            match attribute.name {
                "gear" => attribute.set_leading(&mut self.gears)?,
                "ctrlrange" => self.control.set_range(attribute)?,
                "ctrllimited" => self.control.limited = attribute.switch()?,
                "forcerange" => self.force.set_range(attribute)?,
                "forcelimited" => self.force.limited = attribute.switch()?,
                "actrange" if has_activation => self.activation.set_range(attribute)?,
                "actlimited" if has_activation => self.activation.limited = attribute.switch()?,
                "armature" => attribute.set(&mut self.rotor_inertia)?,
                "damping" => self.unsupported.set_linear(attribute, &mut self.rotor_damping)?,
                // The first release took any group on these three.
                "group" if matches!(tag, "motor" | "position" | "velocity") => {
                    self.group = attribute.integer().unwrap_or(-1);
                }
                "group" => self.group = attribute.integer()?,
                "delay" => self.unsupported.unless_zero(attribute)?,
                // These serve only delays, muscles and slider-cranks.
                "nsample" => drop(attribute.integer::<u32>()?),
                "interp" => attribute.ignore_keyword(&["zoh", "linear", "cubic"])?,
                "lengthrange" => attribute.set_all(&mut [0.0; 2])?,
                "cranklength" => attribute.ignore_numbers(1)?,
                _ => self.law.set(attribute)?,
            }
            Ok(())
        });
        element.notes.keep(self.law.finish(element));
        if tag == "damper" {
            self.control.limited = Some(true);
        }
        let range = if self.law.integrates() { "actrange" } else { "ctrlrange" };
        if element.get(range).is_some() {
            if self.law.inherited_range > 0.0 {
                element.notes.keep(element.not_both([range, "inheritrange"]));
            }
            self.law.inherited_range = 0.0;
        }
        element.childless();
    }

    /// The actuator of an element that starts from this record.
    pub fn actuator(&self, element: &'a Element, compiler: &Compiler, targets: &Targets<'_, '_>) -> Result<Actuator> {
        let mut record = self.clone();
        record.apply(element, &[&["name", "class", "refsite"][..], &TARGETS].concat());
        record.unsupported.refuse();
        let mut actuator = record.law.actuator();
        let range = attach(&mut actuator, element, targets)?;
        if record.law.inherited_range > 0.0 && record.law.is_servo() {
            let missing = || element.error("has `inheritrange`, but no joint or tendon with a range");
            let Some([low, high]) = range else {
                return if element.notes.is_clean() { Err(missing()) } else { Ok(actuator) };
            };
            let middle = 0.5 * low + 0.5 * high;
            let reach = ((0.5 * high - 0.5 * low) * record.law.inherited_range).min(f64::MAX);
            let limit = if record.law.integrates() { &mut record.activation } else { &mut record.control };
            limit.range = [middle - reach, middle + reach];
        }
        if element.tag == "damper" && record.control.range[0] < 0.0 {
            return Err(element.error("needs a `ctrlrange` that is not negative"));
        }
        if let Some(count) = element.get("actdim")
            && count.integer::<u8>().is_ok_and(|count| count == u8::from(actuator.dynamics.is_none()))
        {
            return Err(count.error("must be 1 with a `dyntype`, and 0 without"));
        }
        let [gear, other_gears @ ..] = record.gears;
        Ok(Actuator {
            name: element.name(),
            gear,
            other_gears,
            control_range: compiler.range(record.control, element, ["ctrllimited", "ctrlrange"])?,
            force_range: compiler.range(record.force, element, ["forcelimited", "forcerange"])?,
            activation_range: compiler.range(record.activation, element, ["actlimited", "actrange"])?,
            rotor_inertia: record.rotor_inertia,
            rotor_damping: record.rotor_damping,
            is_enabled: !targets.disabled_groups.contains(&record.group),
            ..actuator
        })
    }
}

/// Sets the transmission, and returns the range of its joint or tendon.
fn attach(actuator: &mut Actuator, element: &Element, targets: &Targets<'_, '_>) -> Result<Option<[f64; 2]>> {
    let mut given = TARGETS.iter().filter_map(|name| element.get(name));
    let Some(name) = given.next() else {
        // A slider-crank or a body has been refused by name.
        let is_refused = ["cranksite", "body"].iter().any(|name| element.get(name).is_some());
        return if is_refused { Ok(None) } else { Err(element.error("needs a `joint`, a `tendon` or a `site`")) };
    };
    if let Some(second) = given.next() {
        return Err(second.error(format_args!("and `{}` both give the transmission", name.name)));
    }
    if let Some(length) = element.get("cranklength") {
        return Err(length.error("needs a slider-crank"));
    }
    let names = targets.names;
    let reference = names.sites.optional(element, "refsite")?;
    if reference.is_some() && name.name != "site" {
        return Err(element.error("has a `refsite`, but no `site`"));
    }
    Ok(match name.name {
        "site" => {
            let site = names.sites.number(name)?;
            actuator.transmission =
                reference.map_or(Transmission::Site(site), |reference| Transmission::RelativeSite([site, reference]));
            None
        }
        "tendon" => {
            let tendon = names.tendons.find(name)?;
            actuator.transmission = Transmission::Tendon(tendon.unwrap_or_default());
            tendon.and_then(|tendon| targets.tendon_ranges[tendon])
        }
        kind => {
            let joint = names.joints.find(name)?;
            actuator.joint = joint.unwrap_or_default();
            actuator.transmission = if kind == "joint" { Transmission::Joint } else { Transmission::JointInParent };
            joint.and_then(|joint| targets.joint_ranges[joint])
        }
    })
}

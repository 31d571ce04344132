//! Default classes.

use std::collections::HashMap;

use super::Result;
use super::actuator::ActuatorRecord;
use super::assets::MeshRecord;
use super::element::{Attribute, Element};
use super::equality::EqualityRecord;
use super::force_law::{SUPPORTED, UNSUPPORTED};
use super::geom::GeomRecord;
use super::joint::JointRecord;
use super::pair::PairRecord;
use super::settings::Compiler;
use super::site::SiteRecord;
use super::tendon::TendonRecord;

const MAX_CLASSES: usize = 10_000;
const MAIN: &str = "main";

/// What each kind of element starts from.
#[derive(Clone, Default)]
pub(super) struct Class<'a> {
    pub joint: JointRecord<'a>,
    pub geom: GeomRecord<'a>,
    pub site: SiteRecord,
    pub actuator: ActuatorRecord<'a>,
    pub mesh: MeshRecord,
    pub tendon: TendonRecord<'a>,
    pub equality: EqualityRecord,
    pub pair: PairRecord<'a>,
}

impl<'a> Class<'a> {
    fn apply(&mut self, default: &'a Element, compiler: &Compiler) {
        default.allow(&["class"]);
        for child in &default.children {
            match child.tag.as_str() {
                // Only flexes read the second, and they are refused.
                "default" | "flex" => {}
                "joint" => self.joint.apply(child, &[]),
                "geom" => self.geom.apply(child, &[], compiler),
                "site" => self.site.apply(child, compiler),
                "mesh" => self.mesh.apply(child, &[]),
                "tendon" => self.tendon.apply(child, &[]),
                "equality" => self.equality.apply(child, &[]),
                "pair" => self.pair.apply(child, &[]),
                tag if SUPPORTED.contains(&tag) || UNSUPPORTED.contains(&tag) => self.actuator.apply(child, &[]),
                _ => default.other(child),
            }
        }
    }
}

pub(super) struct Defaults<'a>(HashMap<&'a str, Class<'a>>);

impl<'a> Defaults<'a> {
    pub fn read(sections: impl Iterator<Item = &'a Element>, compiler: &Compiler) -> Result<Self> {
        let mut classes = HashMap::from([(MAIN, Class::default())]);
        for section in sections {
            if let Some(name) = section.get("class").filter(|name| name.text != MAIN) {
                return Err(name.error("must be \"main\" at the top level; nest this <default> in another"));
            }
            let mut pending = vec![(section, MAIN, MAIN)];
            while let Some((default, name, parent)) = pending.pop() {
                let mut class = classes[parent].clone();
                if !std::ptr::eq(default, section) {
                    class.actuator.nest();
                }
                class.apply(default, compiler);
                if classes.insert(name, class).is_some() && !std::ptr::eq(default, section) {
                    return Err(default.error(format_args!("`class` must be unique, but {name:?} is repeated")));
                } else if classes.len() > MAX_CLASSES {
                    return Err(default.error(format_args!("is over the limit of {MAX_CLASSES} classes")));
                }
                for child in default.children.iter().rev().filter(|child| child.tag == "default") {
                    pending.push((child, child.required("class")?.text, name));
                }
            }
        }
        Ok(Self(classes))
    }

    pub fn main(&self) -> &Class<'a> {
        &self.0[MAIN]
    }

    /// The class that an element names in `attribute`, or else the one that it inherits.
    pub fn select<'s>(&'s self, element: &Element, attribute: &str, inherited: &'s Class<'a>) -> &'s Class<'a> {
        let named =
            |name: Attribute<'_>| element.notes.keep(self.0.get(name.text).ok_or_else(|| name.unknown("class")));
        element.get(attribute).and_then(named).unwrap_or(inherited)
    }
}

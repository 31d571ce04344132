//! The sections of a model, put together.

use std::path::Path;

use super::Result;
use super::actuator::Targets;
use super::assets::Assets;
use super::defaults::{Class, Defaults};
use super::element::{Attribute, Element};
use super::equality::Places;
use super::force_law::SUPPORTED;
use super::locate::{Origins, invalid, locate};
use super::names::Names;
use super::options::Settings;
use super::settings::Compiler;
use super::world::World;
use crate::description::{Description, Keyframe};
use crate::source::ReadError;

const SECTIONS: [&str; 9] =
    ["compiler", "option", "default", "asset", "worldbody", "actuator", "contact", "tendon", "equality"];

/// The valid description of the model at `root`, whose main file is in `folder`.
pub(super) fn describe(root: &Element, folder: &Path) -> Result<Description> {
    if root.tag != "mujoco" {
        return Err(root.error("is not an MJCF model, whose root is <mujoco>"));
    }
    root.allow(&["model"]);
    for section in &root.children {
        match section.tag.as_str() {
            "deformable" | "extension" => section.childless(),
            tag if SECTIONS.contains(&tag) => {}
            _ => root.other(section),
        }
    }
    let sections = |tag: &'static str| root.children.iter().filter(move |section| section.tag == tag);
    let entries = |tag: &'static str| {
        sections(tag).filter(|section| !section.children.is_empty()).for_each(|section| section.allow(&[]));
        sections(tag)
            .flat_map(|section| section.children.iter().map(move |element| (section, element)))
            .collect::<Vec<_>>()
    };
    let compiler = Compiler::read(sections("compiler"));
    let Settings { options, disabled_groups } = Settings::read(sections("option"));
    let defaults = Defaults::read(sections("default"), &compiler)?;
    let assets = Assets::read(sections("asset"), &defaults, &compiler, folder)?;
    let mut description = Description { options, total_mass: compiler.total_mass, ..Description::default() };
    let mut origins = Origins::new();
    let mut world = World {
        compiler: &compiler,
        defaults: &defaults,
        assets: &assets,
        description: &mut description,
        origins: &mut origins,
        sites: Vec::new(),
    };
    sections("worldbody").for_each(|section| world.read(section));
    let names = world.names();
    let mut reader = Reader { compiler: &compiler, defaults: &defaults, description, origins, names };
    reader.tendons(&entries("tendon"));
    reader.actuators(&entries("actuator"), &disabled_groups);
    reader.equalities(&entries("equality"));
    reader.contacts(&entries("contact"));
    for key in sections("keyframe").flat_map(|section| &section.children).filter(|child| child.tag == "key") {
        // Motion does not depend on a key, so one with a fault does not keep the model from loading.
        let warn = |fault: ReadError| {
            let problem = format!("{}; MuJoCo refuses that, and here the key is left out", fault.problem);
            key.notes.warn(ReadError { problem, ..fault });
        };
        reader.description.keyframes.extend(keyframe(key).map_err(warn).ok());
    }
    root.notes.verdict()?;
    reader.names.sites.warn_of_faults(&root.notes);
    reader.names.tendons.warn_of_faults(&root.notes);
    reader.description.validate().map_err(|error| locate(&reader.origins, root, &error))?;
    Ok(Description { warnings: root.notes.warnings(), ..reader.description })
}

fn keyframe(element: &Element) -> Result<Keyframe> {
    let list = |name: &str| element.get(name).map_or(Ok(Vec::new()), Attribute::numbers);
    Ok(Keyframe {
        name: element.name(),
        qpos: list("qpos")?,
        qvel: list("qvel")?,
        act: list("act")?,
        ctrl: list("ctrl")?,
        mpos: list("mpos")?,
        mquat: list("mquat")?,
    })
}

/// Each element of some sections, after its section.
type Entries<'a> = [(&'a Element, &'a Element)];

/// Reads the sections that refer to the tree of bodies.
struct Reader<'r, 'a> {
    compiler: &'r Compiler,
    defaults: &'r Defaults<'a>,
    description: Description,
    origins: Origins<'a>,
    names: Names<'a>,
}

impl<'r, 'a> Reader<'r, 'a> {
    fn class(&self, element: &Element) -> &'r Class<'a> {
        self.defaults.select(element, "class", self.defaults.main())
    }

    /// A tendon that exerts no force by itself may be only drawn, so its faults count only if it is used.
    fn tendons(&mut self, entries: &Entries<'a>) {
        let parts = self.description.parts();
        let mut acting = Vec::new();
        for &(section, element) in entries {
            if !matches!(element.tag.as_str(), "fixed" | "spatial") {
                section.other(element);
                continue;
            }
            let mut record = self.class(element).tendon.clone();
            record.apply(element, &["name", "class"]);
            let notes = &element.notes;
            let was_clean = notes.is_clean();
            let tendon = notes.apart(|| {
                let tendon = record.tendon(element, self.compiler, &self.names)?;
                if was_clean && notes.is_clean() {
                    tendon.validate(&parts).map_err(|error| invalid(element, &error.field, &error))?;
                }
                Ok(tendon)
            });
            if let Err(faults) = &tendon
                && record.acts()
            {
                faults.iter().cloned().for_each(|fault| notes.refuse(fault));
            }
            let tendons = &mut self.description.tendons;
            let number = tendon.map(|tendon| {
                self.origins.insert(format!("tendons[{}]", tendons.len()), element);
                tendons.push(tendon);
                tendons.len() - 1
            });
            self.names.tendons.add(element, number);
            acting.extend(element.get("name").filter(|_| record.acts()));
        }
        // One that acts is in use, so its name must be unique.
        for name in acting {
            name.notes().keep(self.names.tendons.find(name));
        }
    }

    fn actuators(&mut self, entries: &Entries<'a>, disabled_groups: &[i32]) {
        let Description { bodies, tendons, .. } = &self.description;
        let targets = Targets {
            names: &self.names,
            joint_ranges: bodies.iter().flat_map(|body| &body.joints).map(|joint| joint.range).collect(),
            tendon_ranges: tendons.iter().map(|tendon| tendon.range).collect(),
            disabled_groups,
        };
        for &(section, element) in entries {
            if !SUPPORTED.contains(&element.tag.as_str()) {
                section.other(element);
                continue;
            }
            let actuator = self.class(element).actuator.actuator(element, self.compiler, &targets);
            self.origins.insert(format!("actuators[{}]", self.description.actuators.len()), element);
            self.description.actuators.extend(element.notes.keep(actuator));
        }
    }

    fn equalities(&mut self, entries: &Entries<'a>) {
        let places = Places::new(&self.description.bodies);
        for &(_, element) in entries {
            let equality = self.class(element).equality.equality(element, &self.names, &places);
            self.origins.insert(format!("equalities[{}]", self.description.equalities.len()), element);
            self.description.equalities.extend(element.notes.keep(equality));
        }
    }

    fn contacts(&mut self, entries: &Entries<'a>) {
        for &(section, element) in entries {
            match element.tag.as_str() {
                "pair" => {
                    let pair = self.class(element).pair.pair(element, &self.names);
                    self.origins.insert(format!("pairs[{}]", self.description.pairs.len()), element);
                    self.description.pairs.extend(element.notes.keep(pair));
                }
                "exclude" => {
                    let bodies = self.exclusion(element);
                    self.description.excluded.extend(element.notes.keep(bodies));
                }
                _ => section.other(element),
            }
        }
    }

    fn exclusion(&self, element: &Element) -> Result<[usize; 2]> {
        element.allow(&["name", "body1", "body2"]);
        element.childless();
        let body = |attribute| self.names.bodies.number(element.required(attribute)?);
        Ok([body("body1")?, body("body2")?])
    }
}

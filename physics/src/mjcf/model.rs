//! The sections of a model, put together.

use std::collections::HashMap;
use std::path::Path;

use super::assets::Assets;
use super::defaults::{Class, Defaults};
use super::element::Element;
use super::settings::{self, Compiler, ORIENTATIONS};
use super::{Result, geom, joint};
use crate::description::{Body, Description, Inertia};
use crate::error::InvalidModel;
use crate::source::ReadError;

const SECTIONS: [&str; 8] = ["compiler", "option", "default", "asset", "worldbody", "actuator", "contact", "tendon"];

/// The valid description of the model at `root`, whose main file is in `folder`.
pub(super) fn describe(root: &Element, folder: &Path) -> Result<Description> {
    if root.tag != "mujoco" {
        return Err(root.error("is not an MJCF model, whose root is <mujoco>"));
    }
    root.allow(&["model"])?;
    for section in &root.children {
        match section.tag.as_str() {
            "deformable" => section.childless()?,
            "equality" | "extension" if section.children.is_empty() => {}
            tag if SECTIONS.contains(&tag) => {}
            _ => root.other(section)?,
        }
    }
    let sections = |tag: &'static str| root.children.iter().filter(move |section| section.tag == tag);
    let compiler = Compiler::read(sections("compiler"))?;
    let options = settings::options(sections("option"))?;
    let defaults = Defaults::read(sections("default"), &compiler)?;
    let assets = Assets::read(sections("asset"), &defaults, &folder.join(&compiler.mesh_folder))?;
    let description = Description { options, total_mass: compiler.total_mass, ..Description::default() };
    let mut reader = Reader { compiler: &compiler, defaults: &defaults, assets, description, origins: HashMap::new() };
    sections("worldbody").try_for_each(|section| reader.world(section))?;
    reader.actuators(sections("actuator"))?;
    reader.exclusions(sections("contact"))?;
    sections("tendon").try_for_each(|section| reader.tendons(section))?;
    reader.description.validate().map_err(|error| reader.locate(root, &error))?;
    Ok(reader.description)
}

struct Reader<'a> {
    compiler: &'a Compiler,
    defaults: &'a Defaults<'a>,
    assets: Assets,
    description: Description,
    /// The element that each part comes from, by its path in the description.
    origins: HashMap<String, &'a Element>,
}

impl<'a> Reader<'a> {
    fn world(&mut self, section: &'a Element) -> Result<()> {
        section.allow(&[])?;
        let mut pending = vec![(section, None, self.defaults.main())];
        while let Some((element, parent, inherited)) = pending.pop() {
            let class = self.defaults.select(element, "childclass", inherited)?;
            let index = parent.map_or(Ok(0), |parent| self.body(element, parent))?;
            self.contents(element, index, class)?;
            let bodies = element.children.iter().rev().filter(|child| child.tag == "body");
            pending.extend(bodies.map(|child| (child, Some(index), class)));
        }
        Ok(())
    }

    /// Adds an empty body, and gives its number.
    fn body(&mut self, element: &'a Element, parent: usize) -> Result<usize> {
        element.allow(&[&["name", "pos", "childclass"][..], &ORIENTATIONS].concat())?;
        let mut body = Body { name: element.name(), ..Body::new(parent) };
        element.get("pos").map_or(Ok(()), |position| position.set_all(&mut body.position))?;
        body.orientation = self.compiler.orientation(element)?.unwrap_or(body.orientation);
        let index = self.description.bodies.len();
        self.description.bodies.push(body);
        self.origins.insert(format!("bodies[{index}]"), element);
        Ok(index)
    }

    /// Reads the joints, the geoms and the inertia of a body.
    fn contents(&mut self, element: &'a Element, index: usize, inherited: &'a Class<'a>) -> Result<()> {
        let (body, compiler) = (&mut self.description.bodies[index], self.compiler);
        for child in &element.children {
            let class = || self.defaults.select(child, "class", inherited);
            let field = match child.tag.as_str() {
                "geom" => {
                    body.geoms.push(class()?.geom.geom(child, compiler, &self.assets)?);
                    format!("geoms[{}]", body.geoms.len() - 1)
                }
                tag @ ("joint" | "freejoint") if index > 0 => {
                    let joint =
                        if tag == "joint" { class()?.joint.joint(child, compiler) } else { joint::free_joint(child) };
                    body.joints.push(joint?);
                    format!("joints[{}]", body.joints.len() - 1)
                }
                "inertial" if index > 0 => match body.inertia.replace(geom::inertial(child, compiler)?) {
                    Some(_) => return Err(child.error("is given twice in one body")),
                    None => "inertia".into(),
                },
                "body" => continue,
                _ => {
                    element.other(child)?;
                    continue;
                }
            };
            self.origins.insert(format!("bodies[{index}].{field}"), child);
        }
        match compiler.inertia_from_geoms {
            Some(true) if body.geoms.iter().any(|geom| geom.inertia().is_some()) => body.inertia = None,
            Some(false) if index > 0 => body.inertia = body.inertia.or(Some(Inertia::NONE)),
            _ => {}
        }
        Ok(())
    }

    fn actuators(&mut self, sections: impl Iterator<Item = &'a Element>) -> Result<()> {
        let Description { bodies, actuators, .. } = &mut self.description;
        let joints = bodies.iter().flat_map(|body| &body.joints).map(|joint| joint.name.as_str()).zip(0..).collect();
        for section in sections {
            section.allow(&[])?;
            for element in &section.children {
                if !matches!(element.tag.as_str(), "motor" | "position" | "velocity") {
                    section.other(element)?;
                    continue;
                }
                let class = self.defaults.select(element, "class", self.defaults.main())?;
                self.origins.insert(format!("actuators[{}]", actuators.len()), element);
                actuators.push(class.actuator.actuator(element, self.compiler, &joints)?);
            }
        }
        Ok(())
    }

    fn exclusions(&mut self, sections: impl Iterator<Item = &'a Element>) -> Result<()> {
        let Description { bodies, excluded, .. } = &mut self.description;
        let numbers: HashMap<&str, usize> = bodies.iter().map(|body| body.name.as_str()).zip(0..).collect();
        for section in sections {
            section.allow(&[])?;
            for element in &section.children {
                if element.tag != "exclude" {
                    section.other(element)?;
                    continue;
                }
                element.allow(&["name", "body1", "body2"])?;
                element.childless()?;
                let body = |attribute| {
                    let name = element.required(attribute)?;
                    numbers.get(name.text).copied().ok_or_else(|| name.unknown("body"))
                };
                excluded.push([body("body1")?, body("body2")?]);
            }
        }
        Ok(())
    }

    fn tendons(&self, section: &'a Element) -> Result<()> {
        section.allow(&[])?;
        section.children.iter().try_for_each(|element| match element.tag.as_str() {
            "fixed" | "spatial" => {
                self.defaults.select(element, "class", self.defaults.main())?.tendon.ignore(element, self.compiler)
            }
            _ => section.other(element),
        })
    }

    /// Points a fault of the description at the element that caused it.
    fn locate(&self, root: &Element, error: &InvalidModel) -> ReadError {
        let path = error.field.as_str();
        let part =
            path.rmatch_indices('.').find_map(|(dot, _)| Some((*self.origins.get(&path[..dot])?, &path[dot + 1..])));
        let (element, field) = part.unwrap_or_else(|| {
            let field = path.trim_start_matches("options.");
            let mut sections =
                root.children.iter().rev().filter(|section| SECTIONS[..2].contains(&section.tag.as_str()));
            (sections.find(|section| section.get(attribute_of(field, section)).is_some()).unwrap_or(root), field)
        });
        invalid(element, field, error)
    }
}

/// A fault in the `field` of what `element` describes, in MJCF's words.
pub(super) fn invalid(element: &Element, field: &str, error: &InvalidModel) -> ReadError {
    let name = attribute_of(field, element);
    match element.get(name) {
        Some(attribute) => attribute.error(&error.problem),
        None => element.error(format_args!("`{name}` {}", error.problem)),
    }
}

/// MJCF's name for a field of the description.
fn attribute_of<'a>(field: &'a str, element: &Element) -> &'a str {
    match field {
        "position" | "centre" => "pos",
        "kind" | "shape" => "type",
        "shape.size" => "size",
        "moments" if element.get("fullinertia").is_some() => "fullinertia",
        "moments" => "diaginertia",
        "reference" => "ref",
        "spring_reference" => "springref",
        "friction_loss" => "frictionloss",
        "softness.solref" => "solref",
        "softness.solimp" => "solimp",
        "limit_softness.solref" => "solreflimit",
        "limit_softness.solimp" => "solimplimit",
        "friction_softness.solref" => "solreffriction",
        "friction_softness.solimp" => "solimpfriction",
        "control_range" => "ctrlrange",
        "force_range" => "forcerange",
        "total_mass" => "settotalmass",
        "vertices" => "vertex",
        "rows" => "nrow",
        "columns" => "ncol",
        other => other,
    }
}

//! The `option` section.

use super::Result;
use super::element::{Attribute, Element};
use crate::description::{Cone, Flags, Integrator, Options};

/// MuJoCo's line search needs about this many evaluations to reach its tolerance. Ours always ends at the minimum.
const ENOUGH_LINE_SEARCH: usize = 10;

#[derive(Default)]
pub(super) struct Settings {
    pub options: Options,
    /// The groups whose actuators do nothing.
    pub disabled_groups: Vec<i32>,
}

impl Settings {
    pub fn read<'a>(sections: impl Iterator<Item = &'a Element>) -> Self {
        let mut attributes = Vec::new();
        let mut flags = Vec::new();
        for section in sections {
            attributes.extend(section.attributes());
            for child in &section.children {
                if child.tag == "flag" {
                    child.childless();
                    flags.extend(child.attributes());
                } else {
                    section.other(child);
                }
            }
        }
        let mut settings = Self::default();
        for attribute in in_force(attributes) {
            attribute.notes().keep(settings.set(attribute));
        }
        let mut constraints = true;
        let own = &mut settings.options.flags;
        for attribute in in_force(flags) {
            attribute.notes().keep(set_flag(own, &mut constraints, attribute));
        }
        for flag in [&mut own.contact, &mut own.limit, &mut own.frictionloss, &mut own.equality] {
            *flag &= constraints;
        }
        settings
    }

    fn set(&mut self, attribute: Attribute<'_>) -> Result<()> {
        let options = &mut self.options;
        match attribute.name {
            "timestep" => attribute.set(&mut options.timestep)?,
            "gravity" => attribute.set_all(&mut options.gravity)?,
            "integrator" => options.integrator = attribute.keyword(&Integrator::NAMES)?,
            "cone" => {
                options.cone = attribute.keyword(&[("pyramidal", Cone::Pyramidal), ("elliptic", Cone::Elliptic)])?;
            }
            "impratio" => attribute.set(&mut options.impratio)?,
            "tolerance" => attribute.set(&mut options.tolerance)?,
            "iterations" => options.iterations = attribute.integer()?,
            "density" => attribute.set(&mut options.density)?,
            "viscosity" => attribute.set(&mut options.viscosity)?,
            "wind" => attribute.set_all(&mut options.wind)?,
            "actuatorgroupdisable" => {
                let groups = attribute.numbers()?;
                if !groups.iter().all(|group| group.fract() == 0.0 && (0.0..=30.0).contains(group)) {
                    return Err(attribute.error("must hold whole numbers from 0 to 30"));
                }
                self.disabled_groups.extend(groups.iter().map(|&group| group as i32));
            }
            "solver" => {
                if !attribute.keyword(&[("Newton", true), ("CG", false), ("PGS", false)])? {
                    attribute.warn("runs as Newton, which reaches the optimum that MuJoCo's solver may stop short of");
                }
            }
            "ls_iterations" => {
                if attribute.integer().is_ok_and(|count: usize| count < ENOUGH_LINE_SEARCH) {
                    attribute.warn("is ignored: each line search runs to its minimum, where MuJoCo's may stop short");
                }
            }
            "noslip_iterations" => {
                if attribute.integer::<i32>()? > 0 {
                    attribute.warn("is ignored, so what friction holds creeps, as it does in MuJoCo without it");
                }
            }
            "fricmix" => attribute.keyword(&[("max", ())])?,
            "solmix" => attribute.keyword(&[("average", ())])?,
            "jacobian" | "magnetic" | "ls_tolerance" | "ccd_iterations" | "ccd_tolerance" => {}
            // These serve only what is warned of or refused.
            "noslip_tolerance" | "sleep_tolerance" | "sdf_iterations" | "sdf_initpoints" => {
                attribute.ignore_numbers(1)?
            }
            "o_margin" | "o_solref" | "o_solimp" | "o_friction" => attribute.ignore_numbers(5)?,
            _ => attribute.other(),
        }
        Ok(())
    }
}

/// The attributes that no later section sets again. The groups of actuators add up.
fn in_force(attributes: Vec<Attribute<'_>>) -> Vec<Attribute<'_>> {
    let mut seen = std::collections::HashSet::new();
    let mut is_last = |attribute: &Attribute<'_>| {
        attribute.name == "actuatorgroupdisable" || attribute.text.is_empty() || seen.insert(attribute.name.to_owned())
    };
    let mut last: Vec<_> = attributes.into_iter().rev().filter(|attribute| is_last(attribute)).collect();
    last.reverse();
    last
}

fn set_flag(flags: &mut Flags, constraints: &mut bool, attribute: Attribute<'_>) -> Result<()> {
    let is_on = attribute.keyword(&[("enable", true), ("disable", false)])?;
    match attribute.name {
        "gravity" => flags.gravity = is_on,
        "contact" => flags.contact = is_on,
        "limit" => flags.limit = is_on,
        "frictionloss" => flags.frictionloss = is_on,
        "equality" => flags.equality = is_on,
        "filterparent" => flags.filterparent = is_on,
        "refsafe" => flags.refsafe = is_on,
        "eulerdamp" => flags.eulerdamp = is_on,
        "spring" => flags.spring = is_on,
        "damper" => flags.damper = is_on,
        "actuation" => flags.actuation = is_on,
        "clampctrl" => flags.clampctrl = is_on,
        "constraint" => *constraints = is_on,
        "multiccd" if !is_on => attribute.warn("stays enabled: flat faces touch at several points"),
        "nativeccd" if !is_on => attribute.warn("stays enabled: convex shapes may touch at other points than libccd's"),
        "sleep" if is_on => attribute.warn("stays disabled: bodies at rest are still simulated"),
        "override" | "diagexact" | "ipc" | "speculative" if is_on => attribute.refuse(),
        "multiccd" | "nativeccd" | "sleep" | "override" | "diagexact" | "ipc" | "speculative" => {}
        "energy" | "sensor" | "warmstart" | "midphase" | "island" => {}
        "autoreset" | "fwdinv" | "invdiscrete" | "primalnoslip" => {}
        _ => return Err(attribute.error("is not a supported flag")),
    }
    Ok(())
}

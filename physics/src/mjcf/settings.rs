//! The `compiler` and `option` sections, and the values whose meaning the compiler's settings decide.

use std::path::PathBuf;

use nalgebra::Vector4;

use super::element::{Attribute, Element};
use super::{Result, xml};
use crate::description::{Cone, Integrator, Options};
use crate::geometry::{AXES, Directions, Rotation, Vector, from_wxyz, rotation_about, to_wxyz};

/// The ways to give an orientation.
pub(super) const ORIENTATIONS: [&str; 5] = ["quat", "axisangle", "euler", "xyaxes", "zaxis"];

/// MuJoCo takes a shorter vector for zero.
const MIN_LENGTH: f64 = 1e-7;

pub(super) struct Compiler {
    /// Radians per unit of angle.
    pub angle: f64,
    euler_sequence: [u8; 3],
    /// `None` for `auto`.
    pub inertia_from_geoms: Option<bool>,
    pub total_mass: Option<f64>,
    auto_limits: bool,
    pub mesh_folder: PathBuf,
}

impl Compiler {
    pub fn read<'a>(sections: impl Iterator<Item = &'a Element>) -> Result<Self> {
        let degree = 1f64.to_radians();
        let mut compiler = Self {
            angle: degree,
            euler_sequence: *b"xyz",
            inertia_from_geoms: None,
            total_mass: None,
            auto_limits: true,
            mesh_folder: PathBuf::new(),
        };
        for section in sections {
            section.childless()?;
            for attribute in section.attributes() {
                match attribute.name {
                    "angle" => compiler.angle = attribute.keyword(&[("degree", degree), ("radian", 1.0)])?,
                    "eulerseq" => {
                        let letters = <[u8; 3]>::try_from(attribute.text.as_bytes()).ok();
                        compiler.euler_sequence = letters
                            .filter(|letters| letters.iter().all(|letter| b"xyzXYZ".contains(letter)))
                            .ok_or_else(|| attribute.error("must be three of the letters x, y, z, X, Y and Z"))?;
                    }
                    "inertiafromgeom" => compiler.inertia_from_geoms = attribute.switch()?,
                    "settotalmass" => compiler.total_mass = Some(attribute.array::<1>()?[0]).filter(|&mass| mass > 0.0),
                    "autolimits" => compiler.auto_limits = attribute.keyword(&[("true", true), ("false", false)])?,
                    "coordinate" => attribute.keyword(&[("local", ())])?,
                    "meshdir" => compiler.mesh_folder = xml::path(attribute.text),
                    "assetdir" if section.get("meshdir").is_none() => compiler.mesh_folder = xml::path(attribute.text),
                    "assetdir" | "texturedir" | "usethread" => {}
                    _ => attribute.other()?,
                }
            }
        }
        Ok(compiler)
    }

    /// The orientation that an element gives, if it gives one.
    pub fn orientation(&self, element: &Element) -> Result<Option<[f64; 4]>> {
        let mut given = ORIENTATIONS.iter().filter_map(|name| element.get(name));
        let Some(attribute) = given.next() else { return Ok(None) };
        if let Some(second) = given.next() {
            return Err(second.error(format_args!("and `{}` both give the orientation", attribute.name)));
        }
        let unit = |vector: Vector| {
            let unit = vector.direction().filter(|_| vector.norm() >= MIN_LENGTH);
            unit.ok_or_else(|| attribute.error("does not give a direction"))
        };
        let orientation = match attribute.name {
            "quat" => {
                let quaternion = attribute.array()?;
                unit(Vector::x() * Vector4::from(quaternion).norm())?;
                from_wxyz(quaternion)
            }
            "axisangle" => {
                let [x, y, z, angle] = attribute.array()?;
                rotation_about(unit(Vector::new(x, y, z))?, angle * self.angle)
            }
            "euler" => {
                let turns = self.euler_sequence.into_iter().zip(attribute.array::<3>()?);
                turns.fold(Rotation::identity(), |so_far, (letter, angle)| {
                    let axis = AXES[usize::from(letter.to_ascii_lowercase() - b'x')];
                    let turn = rotation_about(axis, angle * self.angle);
                    if letter.is_ascii_lowercase() { so_far * turn } else { turn * so_far }
                })
            }
            "xyaxes" => {
                let [a, b, c, d, e, f] = attribute.array()?;
                let x = unit(Vector::new(a, b, c))?;
                let y = unit(Vector::new(d, e, f).across(x))?;
                // The sign of the quaternion shows in a free joint's position, and is the one that MuJoCo chooses.
                Rotation::from_basis_unchecked(&[x, y, x.cross(&y)])
            }
            _ => turn_from_z(unit(Vector::from(attribute.array()?))?),
        };
        Ok(Some(to_wxyz(orientation)))
    }

    /// The range in force, if any. `names` are those of the switch and of the range.
    pub fn range(&self, limit: Limit, element: &Element, names: [&str; 2]) -> Result<Option<[f64; 2]>> {
        let [switch, range] = names;
        if limit.limited.is_none() && !self.auto_limits && limit.range != [0.0; 2] {
            return Err(element.error(format_args!("has `{range}` but not `{switch}`, and `autolimits` is false")));
        }
        Ok(limit.limited.unwrap_or(limit.range[0] < limit.range[1]).then_some(limit.range))
    }
}

/// A range, and whether it applies.
#[derive(Clone, Copy, Default)]
pub(super) struct Limit {
    /// `None` for `auto`.
    pub limited: Option<bool>,
    pub range: [f64; 2],
}

/// The shortest turn from +z to a unit vector; for −z, half a turn about x.
pub(super) fn turn_from_z(direction: Vector) -> Rotation {
    let axis = Vector::z().cross(&direction);
    match axis.norm() {
        sin if sin < MIN_LENGTH => rotation_about(Vector::x(), 0f64.atan2(direction[2])),
        sin => rotation_about(axis / sin, sin.atan2(direction[2])),
    }
}

pub(super) fn options<'a>(sections: impl Iterator<Item = &'a Element>) -> Result<Options> {
    let mut options = Options::default();
    let mut constraints = true;
    for section in sections {
        section.attributes().try_for_each(|attribute| set_option(&mut options, attribute))?;
        for child in &section.children {
            if child.tag != "flag" {
                section.other(child)?;
                continue;
            }
            child.childless()?;
            for attribute in child.attributes() {
                let flags = &mut options.flags;
                let mut ignored = false;
                let flag = match attribute.name {
                    "gravity" => &mut flags.gravity,
                    "contact" => &mut flags.contact,
                    "limit" => &mut flags.limit,
                    "frictionloss" => &mut flags.frictionloss,
                    "filterparent" => &mut flags.filterparent,
                    "refsafe" => &mut flags.refsafe,
                    "eulerdamp" => &mut flags.eulerdamp,
                    "spring" => &mut flags.spring,
                    "damper" => &mut flags.damper,
                    "actuation" => &mut flags.actuation,
                    "clampctrl" => &mut flags.clampctrl,
                    "constraint" => &mut constraints,
                    "energy" | "sensor" | "warmstart" | "midphase" | "island" => &mut ignored,
                    _ => return Err(attribute.error("is not a supported flag")),
                };
                *flag = attribute.keyword(&[("enable", true), ("disable", false)])?;
            }
        }
    }
    options.flags.contact &= constraints;
    options.flags.limit &= constraints;
    options.flags.frictionloss &= constraints;
    Ok(options)
}

fn set_option(options: &mut Options, attribute: Attribute<'_>) -> Result<()> {
    match attribute.name {
        "timestep" => attribute.set(&mut options.timestep)?,
        "gravity" => attribute.set_all(&mut options.gravity)?,
        "integrator" => {
            options.integrator = attribute.keyword(&[("Euler", Integrator::Euler), ("RK4", Integrator::Rk4)])?
        }
        "cone" => options.cone = attribute.keyword(&[("pyramidal", Cone::Pyramidal), ("elliptic", Cone::Elliptic)])?,
        "impratio" => attribute.set(&mut options.impratio)?,
        "tolerance" => attribute.set(&mut options.tolerance)?,
        "iterations" => options.iterations = attribute.integer()?,
        "density" => attribute.set(&mut options.density)?,
        "viscosity" => attribute.set(&mut options.viscosity)?,
        // All three solvers share one optimum.
        "solver" => attribute.keyword(&[("Newton", ()), ("CG", ()), ("PGS", ())])?,
        "jacobian" | "magnetic" | "ls_iterations" | "ls_tolerance" | "ccd_iterations" | "ccd_tolerance" => {}
        _ => attribute.other()?,
    }
    Ok(())
}

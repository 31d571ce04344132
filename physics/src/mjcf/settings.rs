//! The `compiler` section, and the values whose meaning its settings decide.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use nalgebra::{Isometry3, Vector4};

use super::element::{Attribute, Element};
use super::{Result, xml};
use crate::geometry::{AXES, Directions, Rotation, Vector, from_wxyz, rotation_about, to_wxyz};

/// The ways to give an orientation.
pub(super) const ORIENTATIONS: [&str; 5] = ["quat", "axisangle", "euler", "xyaxes", "zaxis"];

/// MuJoCo takes a shorter vector for zero.
const MIN_LENGTH: f64 = 1e-7;

/// A position and an orientation.
pub(super) type Frame = Isometry3<f64>;

pub(super) fn frame(position: [f64; 3], orientation: [f64; 4]) -> Frame {
    Frame::from_parts(position.into(), from_wxyz(orientation))
}

pub(super) struct Compiler {
    /// Radians per unit of angle.
    pub angle: f64,
    euler_sequence: [u8; 3],
    /// `None` for `auto`.
    pub inertia_from_geoms: Option<bool>,
    pub total_mass: Option<f64>,
    /// The groups of the geoms that have mass.
    pub heavy_groups: RangeInclusive<f64>,
    pub least_mass: f64,
    pub least_moment: f64,
    pub balances_inertia: bool,
    pub aligns_free_bodies: bool,
    /// Whether primitives are fitted to the box around a mesh, and not to its inertia.
    pub fits_bounds: bool,
    auto_limits: bool,
    mesh_folder: PathBuf,
    strips_paths: bool,
}

impl Compiler {
    pub fn read<'a>(sections: impl Iterator<Item = &'a Element>) -> Self {
        let mut compiler = Self {
            angle: 1f64.to_radians(),
            euler_sequence: *b"xyz",
            inertia_from_geoms: None,
            total_mass: None,
            heavy_groups: 0.0..=5.0,
            least_mass: 0.0,
            least_moment: 0.0,
            balances_inertia: false,
            aligns_free_bodies: false,
            fits_bounds: false,
            auto_limits: true,
            mesh_folder: PathBuf::new(),
            strips_paths: false,
        };
        for section in sections {
            // Only muscles need a `lengthrange`.
            section.children.iter().filter(|child| child.tag != "lengthrange").for_each(|child| section.other(child));
            section.each_attribute(&[], &mut |attribute| compiler.set(section, attribute));
        }
        compiler
    }

    fn set(&mut self, section: &Element, attribute: Attribute<'_>) -> Result<()> {
        match attribute.name {
            "angle" => self.angle = attribute.keyword(&[("degree", 1f64.to_radians()), ("radian", 1.0)])?,
            "eulerseq" => {
                let letters = <[u8; 3]>::try_from(attribute.text.as_bytes()).ok();
                self.euler_sequence = letters
                    .filter(|letters| letters.iter().all(|letter| b"xyzXYZ".contains(letter)))
                    .ok_or_else(|| attribute.error("must be three of the letters x, y, z, X, Y and Z"))?;
            }
            "inertiafromgeom" => self.inertia_from_geoms = attribute.switch()?,
            "inertiagrouprange" => self.heavy_groups = attribute.array().map(|[low, high]| low..=high)?,
            "settotalmass" => self.total_mass = Some(attribute.array::<1>()?[0]).filter(|&mass| mass > 0.0),
            "boundmass" => attribute.set(&mut self.least_mass)?,
            "boundinertia" => attribute.set(&mut self.least_moment)?,
            "balanceinertia" => self.balances_inertia = attribute.truth()?,
            "alignfree" => self.aligns_free_bodies = attribute.truth()?,
            "fitaabb" => self.fits_bounds = attribute.truth()?,
            "autolimits" => self.auto_limits = attribute.truth()?,
            "coordinate" => attribute.keyword(&[("local", ())])?,
            "meshdir" => self.mesh_folder = xml::path(attribute.text),
            "assetdir" if section.get("meshdir").is_none() => self.mesh_folder = xml::path(attribute.text),
            "strippath" => self.strips_paths = attribute.truth()?,
            "discardvisual" if attribute.truth()? => {
                attribute.warn("is ignored, so geoms may have other numbers than in MuJoCo");
            }
            "fusestatic" if attribute.truth()? => attribute
                .warn("is ignored, so bodies without joints keep their numbers, and their own softness of contact"),
            "discardvisual" | "fusestatic" | "assetdir" | "texturedir" | "usethread" => {}
            "saveinertial" | "savecompiled" | "savecanonical" => drop(attribute.truth()?),
            "conflict" => attribute.ignore_keyword(&["warning", "merge", "error"])?,
            "passthrough" => attribute.ignore_keyword(&["none", "textures"])?,
            _ => attribute.other(),
        }
        Ok(())
    }

    /// Where the file of an asset is, in a model whose main file is in `folder`. MuJoCo looks in `meshdir`, and then
    /// beside the included file that names it.
    pub fn asset_path(&self, element: &Element, name: &str, folder: &Path) -> PathBuf {
        let given = xml::path(name);
        let name = given.file_name().filter(|_| self.strips_paths).map_or(&*given, Path::new);
        let usual = folder.join(&self.mesh_folder).join(name);
        let own = element.file.as_deref().and_then(Path::parent).filter(|_| element.is_included);
        own.map(|own| own.join(name)).filter(|beside| !usual.exists() && beside.exists()).unwrap_or(usual)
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
        Ok(limit.applies().then_some(limit.range))
    }
}

/// A range, and whether it applies.
#[derive(Clone, Copy, Default)]
pub(super) struct Limit {
    /// `None` for `auto`.
    pub limited: Option<bool>,
    pub range: [f64; 2],
}

impl Limit {
    /// An empty value sets nothing, as in MuJoCo.
    pub fn set_range(&mut self, attribute: Attribute<'_>) -> Result<()> {
        if !attribute.text.trim().is_empty() {
            self.range = attribute.range()?;
        }
        Ok(())
    }

    pub fn applies(&self) -> bool {
        self.limited.unwrap_or(self.range[0] < self.range[1])
    }
}

/// The shortest turn from +z to a unit vector; for −z, half a turn about x.
pub(super) fn turn_from_z(direction: Vector) -> Rotation {
    let axis = Vector::z().cross(&direction);
    match axis.norm() {
        sin if sin < MIN_LENGTH => rotation_about(Vector::x(), 0f64.atan2(direction[2])),
        sin => rotation_about(axis / sin, sin.atan2(direction[2])),
    }
}

//! The elements of the `equality` section.

use nalgebra::Point3;

use super::Result;
use super::element::Element;
use super::names::{Names, Register};
use super::settings::{Frame, frame};
use crate::description::{Body, Equality, EqualityKind, Site, Softness};
use crate::geometry::{NO_ROTATION, from_wxyz, to_wxyz};

/// An equality as its class and its element leave it.
#[derive(Clone)]
pub(super) struct EqualityRecord {
    softness: Softness,
    is_active: bool,
}

impl Default for EqualityRecord {
    fn default() -> Self {
        Self { softness: Softness::default(), is_active: true }
    }
}

/// Where the bodies and sites of a model are in its reference pose.
pub(super) struct Places<'r> {
    /// In the world.
    bodies: Vec<Frame>,
    /// Each with its body.
    sites: Vec<(usize, &'r Site)>,
}

impl<'r> Places<'r> {
    pub fn new(bodies: &'r [Body]) -> Self {
        let mut places = Self { bodies: Vec::new(), sites: Vec::new() };
        for (index, body) in bodies.iter().enumerate() {
            let parent = places.bodies.get(body.parent).copied().unwrap_or_default();
            places.bodies.push(parent * frame(body.position, body.orientation));
            places.sites.extend(body.sites.iter().map(|site| (index, site)));
        }
        places
    }
}

impl EqualityRecord {
    /// Takes over the element's attributes, apart from `others`.
    pub fn apply(&mut self, element: &Element, others: &[&str]) {
        element.each_attribute(others, &mut |attribute| {
            match attribute.name {
                "active" => self.is_active = attribute.truth()?,
                "solref" => attribute.set_leading(&mut self.softness.solref)?,
                "solimp" => attribute.set_leading(&mut self.softness.solimp)?,
                _ => attribute.other(),
            }
            Ok(())
        });
        element.childless();
    }

    /// The equality of an element that starts from this record.
    pub fn equality(&self, element: &Element, names: &Names<'_>, places: &Places<'_>) -> Result<Equality> {
        let own: &[&str] = match element.tag.as_str() {
            "connect" => &["body1", "body2", "anchor", "site1", "site2"],
            "weld" => &["body1", "body2", "anchor", "site1", "site2", "relpose", "torquescale"],
            "joint" => &["joint1", "joint2", "polycoef"],
            "tendon" => &["tendon1", "tendon2", "polycoef"],
            _ => return Err(element.error("is not supported in <equality>")),
        };
        let mut record = self.clone();
        record.apply(element, &[own, &["name", "class"]].concat());
        let kind = match element.tag.as_str() {
            "joint" => {
                let (first, second, polynomial) = coupling(element, &names.joints, own)?;
                EqualityKind::Joint { first, second, polynomial }
            }
            "tendon" => {
                let (first, second, polynomial) = coupling(element, &names.tendons, own)?;
                EqualityKind::Tendon { first, second, polynomial }
            }
            _ => bond(element, names, places)?,
        };
        Ok(Equality { name: element.name(), kind, softness: record.softness, is_active: record.is_active })
    }
}

fn coupling(element: &Element, parts: &Register<'_>, ends: &[&str]) -> Result<(usize, Option<usize>, [f64; 5])> {
    let mut polynomial = [0.0, 1.0, 0.0, 0.0, 0.0];
    element.get("polycoef").map_or(Ok(()), |given| given.set_leading(&mut polynomial))?;
    Ok((parts.number(element.required(ends[0])?)?, parts.optional(element, ends[1])?, polynomial))
}

/// A point or a frame on each of two bodies.
#[derive(Default)]
struct Ends {
    bodies: [usize; 2],
    anchors: [[f64; 3]; 2],
    orientations: [[f64; 4]; 2],
}

/// A `connect` or a `weld`.
fn bond(element: &Element, names: &Names<'_>, places: &Places<'_>) -> Result<EqualityKind> {
    let has_sites = element.get("site1").or(element.get("site2")).is_some();
    let Ends { bodies, anchors, orientations } =
        if has_sites { at_sites(element, names, places)? } else { at_anchor(element, names, places)? };
    if element.tag == "connect" {
        return Ok(EqualityKind::Connect { bodies, anchors });
    }
    let [torque_scale] = element.get("torquescale").map_or(Ok([1.0]), |scale| scale.array())?;
    Ok(EqualityKind::Weld { bodies, anchors, orientations, torque_scale })
}

fn at_sites(element: &Element, names: &Names<'_>, places: &Places<'_>) -> Result<Ends> {
    if let Some(other) = ["body1", "body2", "anchor", "relpose"].iter().find_map(|name| element.get(name)) {
        return Err(other.error("cannot stand with `site1` or `site2`"));
    }
    let mut ends = Ends::default();
    for (end, attribute) in ["site1", "site2"].into_iter().enumerate() {
        if let Some(number) = names.sites.find(element.required(attribute)?)? {
            let (body, site) = places.sites[number];
            ends.bodies[end] = body;
            ends.anchors[end] = site.position;
            ends.orientations[end] = site.orientation;
        }
    }
    Ok(ends)
}

/// Unless `relpose` says otherwise, the constraint holds in the reference pose.
fn at_anchor(element: &Element, names: &Names<'_>, places: &Places<'_>) -> Result<Ends> {
    let first = names.bodies.number(element.required("body1")?)?;
    let bodies = [first, names.bodies.optional(element, "body2")?.unwrap_or_default()];
    let second_in_first = places.bodies[bodies[0]].inverse() * places.bodies[bodies[1]];
    if element.tag == "connect" {
        let anchor: [f64; 3] = element.required("anchor")?.array()?;
        let other = second_in_first.inverse() * Point3::from(anchor);
        return Ok(Ends { bodies, anchors: [anchor, other.into()], ..Ends::default() });
    }
    let anchor = element.get("anchor").map_or(Ok([0.0; 3]), |anchor| anchor.array())?;
    let [x, y, z, turn @ ..] = element.get("relpose").map_or(Ok([0.0; 7]), |pose| pose.array())?;
    let (position, rotation) = if turn == [0.0; 4] {
        ((second_in_first * Point3::from(anchor)).into(), second_in_first.rotation)
    } else {
        ([x, y, z], from_wxyz(turn))
    };
    Ok(Ends { bodies, anchors: [position, anchor], orientations: [to_wxyz(rotation), NO_ROTATION] })
}

//! The tree of bodies, with its frames resolved.

use nalgebra::Point3;

use super::assets::Assets;
use super::defaults::{Class, Defaults};
use super::element::Element;
use super::locate::Origins;
use super::names::Names;
use super::settings::{Compiler, Frame, ORIENTATIONS, frame};
use super::{Result, geom, joint};
use crate::description::{Body, Description, Inertia, JointKind};
use crate::geometry::{NO_ROTATION, Vector, to_wxyz};
use crate::source::ReadError;

/// An element of a body, with what the frames around it say.
#[derive(Clone, Copy)]
struct Member<'r, 'a> {
    element: &'a Element,
    class: &'r Class<'a>,
    /// `None` outside any frame.
    frame: Option<Frame>,
}

impl Member<'_, '_> {
    /// Takes a pose from its frame to the body's.
    fn place(&self, position: &mut [f64; 3], orientation: &mut [f64; 4]) {
        if let Some(outer) = self.frame {
            let placed = outer * frame(*position, *orientation);
            *position = placed.translation.vector.into();
            *orientation = to_wxyz(placed.rotation);
        }
    }
}

pub(super) struct World<'r, 'a> {
    pub compiler: &'r Compiler,
    pub defaults: &'r Defaults<'a>,
    pub assets: &'r Assets,
    pub description: &'r mut Description,
    pub origins: &'r mut Origins<'a>,
    /// The elements of each body's sites, and the faults of those that are left out.
    pub sites: Vec<(usize, &'a Element, Option<Vec<ReadError>>)>,
}

impl<'r, 'a> World<'r, 'a> {
    pub fn read(&mut self, section: &'a Element) {
        section.allow(&[]);
        let mut pending = vec![(Member { element: section, class: self.defaults.main(), frame: None }, None)];
        while let Some((member, parent)) = pending.pop() {
            let index = parent.map_or(0, |parent| self.add_body(member.element, parent));
            let mut children = Vec::new();
            for inner in self.members(member) {
                if inner.element.tag == "body" {
                    children.push((inner, Some(index)));
                } else {
                    let added = self.add_member(member.element, index, inner);
                    section.notes.keep(added);
                }
            }
            if index > 0 {
                let body = &mut self.description.bodies[index];
                weigh(body, self.compiler, member.frame.is_some());
                member.place(&mut body.position, &mut body.orientation);
            }
            pending.extend(children.into_iter().rev());
        }
    }

    /// The children of a body in the order of the file, with those of each frame in its place.
    fn members(&self, body: Member<'r, 'a>) -> Vec<Member<'r, 'a>> {
        let mut members = Vec::new();
        let mut pending = vec![Member { frame: None, ..body }];
        while let Some(mut member) = pending.pop() {
            let element = member.element;
            if element.tag == "frame" {
                let inner = element.notes.keep(self.frame(element)).unwrap_or_default();
                member.frame = Some(member.frame.unwrap_or_default() * inner);
            } else if !std::ptr::eq(element, body.element) {
                members.push(member);
                continue;
            }
            member.class = self.defaults.select(element, "childclass", member.class);
            pending.extend(element.children.iter().rev().map(|element| Member { element, ..member }));
        }
        members
    }

    fn frame(&self, element: &Element) -> Result<Frame> {
        element.allow(&[&["name", "pos", "childclass", "scale", "scaling", "massscale"][..], &ORIENTATIONS].concat());
        for (name, neutral) in [("scale", &[1.0][..]), ("massscale", &[0.0, 1.0])] {
            if let Some(scale) = element.get(name)
                && !scale.numbers()?.iter().all(|number| neutral.contains(number))
            {
                scale.refuse();
            }
        }
        element.get("scaling").map_or(Ok(()), |scaling| scaling.ignore_keyword(&["similar", "geometry"]))?;
        let position = element.get("pos").map_or(Ok([0.0; 3]), |position| position.array())?;
        Ok(frame(position, self.compiler.orientation(element)?.unwrap_or(NO_ROTATION)))
    }

    /// Adds an empty body, and gives its number.
    fn add_body(&mut self, element: &'a Element, parent: usize) -> usize {
        let mut body = Body { name: element.name(), ..Body::new(parent) };
        element.each_attribute(&[&["name", "childclass"][..], &ORIENTATIONS].concat(), &mut |attribute| {
            match attribute.name {
                "pos" => attribute.set_all(&mut body.position)?,
                "mocap" => body.is_mocap = attribute.truth()?,
                "gravcomp" => attribute.set(&mut body.gravity_compensation)?,
                "simple" => body.may_be_simple = attribute.keyword(&[("auto", true), ("false", false)])?,
                // These only qualify settings that are warned of.
                "sleep" => attribute.ignore_keyword(&["auto", "never", "allowed", "init"])?,
                "fuse" => attribute.ignore_keyword(&["auto", "false"])?,
                _ => attribute.other(),
            }
            Ok(())
        });
        body.orientation = element.notes.keep(self.compiler.orientation(element)).flatten().unwrap_or(body.orientation);
        let index = self.description.bodies.len();
        self.description.bodies.push(body);
        self.origins.insert(format!("bodies[{index}]"), element);
        index
    }

    /// Adds a joint, a geom, a site or an inertia to the body number `index`, which `parent` describes.
    fn add_member(&mut self, parent: &Element, index: usize, member: Member<'r, 'a>) -> Result<()> {
        let Member { element, class: inherited, frame } = member;
        let body = &mut self.description.bodies[index];
        let class = || self.defaults.select(element, "class", inherited);
        let field = match element.tag.as_str() {
            "geom" => {
                let mut geom = class().geom.geom(element, self.compiler, self.assets)?;
                member.place(&mut geom.position, &mut geom.orientation);
                body.geoms.push(geom);
                format!("geoms[{}]", body.geoms.len() - 1)
            }
            "site" => {
                let site =
                    element.notes.apart(|| Ok(class())).and_then(|class| class.site.site(element, self.compiler));
                let added = site.map(|mut site| {
                    member.place(&mut site.position, &mut site.orientation);
                    body.sites.push(site);
                });
                self.sites.push((index, element, added.err()));
                return Ok(());
            }
            tag @ ("joint" | "freejoint") if index > 0 => {
                let mut joint = if tag == "joint" {
                    class().joint.joint(element, self.compiler)?
                } else {
                    joint::free_joint(element)
                };
                if joint.kind == JointKind::Free {
                    joint::refuse_alignment(element, parent, self.compiler)?;
                } else if let Some(frame) = frame {
                    joint.position = (frame * Point3::from(joint.position)).into();
                    joint.axis = (frame * Vector::from(joint.axis)).into();
                }
                body.joints.push(joint);
                format!("joints[{}]", body.joints.len() - 1)
            }
            "inertial" if index > 0 => {
                let mut inertia = geom::inertial(element, self.compiler)?;
                member.place(&mut inertia.centre, &mut inertia.orientation);
                if body.inertia.replace(inertia).is_some() {
                    return Err(element.error("is given twice in one body"));
                }
                "inertia".into()
            }
            _ => {
                parent.other(element);
                return Ok(());
            }
        };
        self.origins.insert(format!("bodies[{index}].{field}"), element);
        Ok(())
    }

    /// Numbers what has been read.
    pub fn names(mut self) -> Names<'a> {
        let mut names = Names::default();
        let mut joints = 0;
        let mut geoms = 0;
        for (index, body) in self.description.bodies.iter().enumerate() {
            let origin = |path: String| self.origins[&format!("bodies[{index}]{path}")];
            if index > 0 {
                names.bodies.add(origin(String::new()), Ok(index));
            }
            for number in 0..body.joints.len() {
                names.joints.add(origin(format!(".joints[{number}]")), Ok(joints + number));
            }
            for number in 0..body.geoms.len() {
                names.geoms.add(origin(format!(".geoms[{number}]")), Ok(geoms + number));
            }
            joints += body.joints.len();
            geoms += body.geoms.len();
        }
        // The world's sites may come in several sections.
        self.sites.sort_by_key(|&(body, ..)| body);
        let mut sites = 0;
        for (_, element, faults) in self.sites {
            let entry = faults.map_or(Ok(sites), Err);
            sites += usize::from(entry.is_ok());
            names.sites.add(element, entry);
        }
        names
    }
}

/// Applies the compiler's settings to a body's inertia. The body's pose is still as its element gives it.
fn weigh(body: &mut Body, compiler: &Compiler, is_in_frame: bool) {
    let has_heavy_geom = || body.geoms.iter().any(|geom| geom.inertia().is_some());
    match compiler.inertia_from_geoms {
        Some(true) if has_heavy_geom() => body.inertia = None,
        Some(false) => body.inertia = body.inertia.or(Some(body.no_inertia())),
        _ if is_in_frame && body.inertia.is_none() && !has_heavy_geom() => body.inertia = Some(body.no_inertia()),
        _ => {}
    }
    if compiler.least_mass > 0.0 || compiler.least_moment > 0.0 || compiler.balances_inertia {
        let found = body.own_inertia();
        let mut moments = found.moments.map(|moment| moment.max(compiler.least_moment));
        let sum: f64 = moments.iter().sum();
        let [a, b, c] = moments;
        if compiler.balances_inertia && (a + b < c || a + c < b || b + c < a) {
            moments = [sum / 3.0; 3];
        }
        let bounded = Inertia { mass: found.mass.max(compiler.least_mass), moments, ..found };
        if bounded != found {
            body.inertia = Some(bounded);
        }
    }
}

//! The `joint` element.

use super::Result;
use super::element::Element;
use super::settings::{Compiler, Limit};
use crate::description::{Joint, JointKind};

/// A joint as its class and its element leave it, with angles as written.
#[derive(Clone)]
pub(super) struct JointRecord {
    joint: Joint,
    limit: Limit,
}

impl Default for JointRecord {
    fn default() -> Self {
        Self { joint: Joint::new(JointKind::Hinge), limit: Limit::default() }
    }
}

impl JointRecord {
    /// Takes over the element's attributes, apart from `others`.
    pub fn apply(&mut self, element: &Element, others: &[&str]) -> Result<()> {
        use JointKind::{Ball, Free, Hinge, Slide};
        let joint = &mut self.joint;
        for attribute in element.attributes().filter(|attribute| !others.contains(&attribute.name)) {
            match attribute.name {
                "type" => {
                    joint.kind =
                        attribute.keyword(&[("hinge", Hinge), ("slide", Slide), ("ball", Ball), ("free", Free)])?
                }
                "pos" => attribute.set_all(&mut joint.position)?,
                "axis" => attribute.set_all(&mut joint.axis)?,
                "range" => attribute.set_all(&mut self.limit.range)?,
                "limited" => self.limit.limited = attribute.switch()?,
                "solreflimit" => attribute.set_leading(&mut joint.limit_softness.solref)?,
                "solimplimit" => attribute.set_leading(&mut joint.limit_softness.solimp)?,
                "solreffriction" => attribute.set_leading(&mut joint.friction_softness.solref)?,
                "solimpfriction" => attribute.set_leading(&mut joint.friction_softness.solimp)?,
                "ref" => attribute.set(&mut joint.reference)?,
                "springref" => attribute.set(&mut joint.spring_reference)?,
                "stiffness" => attribute.set(&mut joint.stiffness)?,
                "damping" => attribute.set(&mut joint.damping)?,
                "armature" => attribute.set(&mut joint.armature)?,
                "frictionloss" => attribute.set(&mut joint.friction_loss)?,
                "margin" => attribute.set(&mut joint.margin)?,
                _ => attribute.other()?,
            }
        }
        element.childless()
    }

    /// The joint of an element that starts from this record.
    pub fn joint(&self, element: &Element, compiler: &Compiler) -> Result<Joint> {
        let mut record = self.clone();
        record.apply(element, &["name", "class"])?;
        let Self { mut joint, limit } = record;
        let plain = Joint::new(joint.kind);
        let unit = if joint.kind == JointKind::Slide { 1.0 } else { compiler.angle };
        joint.name = element.name();
        joint.reference *= unit;
        joint.spring_reference *= unit;
        // A class may hold numbers that mean nothing to this kind of joint.
        if joint.kind == JointKind::Free {
            joint.position = plain.position;
        } else {
            joint.range =
                compiler.range(limit, element, ["limited", "range"])?.map(|range| range.map(|end| end * unit));
        }
        if matches!(joint.kind, JointKind::Free | JointKind::Ball) {
            (joint.axis, joint.reference, joint.spring_reference) = (plain.axis, 0.0, 0.0);
        }
        Ok(joint)
    }
}

/// The joint of a `freejoint`, which takes no defaults.
pub(super) fn free_joint(element: &Element) -> Result<Joint> {
    element.allow(&["name"])?;
    element.childless()?;
    Ok(Joint { name: element.name(), ..Joint::new(JointKind::Free) })
}

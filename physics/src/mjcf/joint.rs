//! The `joint` element.

use super::Result;
use super::element::{Element, Unsupported};
use super::settings::{Compiler, Limit};
use crate::description::{Joint, JointKind};

/// A joint as its class and its element leave it, with angles as written.
#[derive(Clone)]
pub(super) struct JointRecord<'a> {
    joint: Joint,
    limit: Limit,
    actuator_limit: Limit,
    unsupported: Unsupported<'a>,
}

impl Default for JointRecord<'_> {
    fn default() -> Self {
        Self {
            joint: Joint::new(JointKind::Hinge),
            limit: Limit::default(),
            actuator_limit: Limit::default(),
            unsupported: Unsupported::default(),
        }
    }
}

impl<'a> JointRecord<'a> {
    /// Takes over the element's attributes, apart from `others`.
    pub fn apply(&mut self, element: &'a Element, others: &[&str]) {
        use JointKind::{Ball, Free, Hinge, Slide};
        let joint = &mut self.joint;
        element.each_attribute(others, &mut |attribute| {
            match attribute.name {
                "type" => {
                    joint.kind =
                        attribute.keyword(&[("hinge", Hinge), ("slide", Slide), ("ball", Ball), ("free", Free)])?
                }
                "pos" => attribute.set_all(&mut joint.position)?,
                "axis" => attribute.set_all(&mut joint.axis)?,
                "range" => self.limit.set_range(attribute)?,
                "limited" => self.limit.limited = attribute.switch()?,
                "solreflimit" => attribute.set_leading(&mut joint.limit_softness.solref)?,
                "solimplimit" => attribute.set_leading(&mut joint.limit_softness.solimp)?,
                "solreffriction" => attribute.set_leading(&mut joint.friction_softness.solref)?,
                "solimpfriction" => attribute.set_leading(&mut joint.friction_softness.solimp)?,
                "ref" => attribute.set(&mut joint.reference)?,
                "springref" => attribute.set(&mut joint.spring_reference)?,
                "stiffness" => self.unsupported.set_linear(attribute, &mut joint.stiffness)?,
                "damping" => self.unsupported.set_linear(attribute, &mut joint.damping)?,
                "armature" => attribute.set(&mut joint.armature)?,
                "frictionloss" => attribute.set(&mut joint.friction_loss)?,
                "margin" => attribute.set(&mut joint.margin)?,
                "springdamper" => {
                    let numbers = attribute.array()?;
                    joint.spring_damper = Some(numbers).filter(|&numbers| numbers != [0.0; 2]);
                }
                "actuatorfrcrange" => self.actuator_limit.set_range(attribute)?,
                "actuatorfrclimited" => self.actuator_limit.limited = attribute.switch()?,
                "actuatorgravcomp" => joint.actuators_compensate_gravity = attribute.truth()?,
                "springyield" => self.unsupported.unless_zero(attribute)?,
                _ => attribute.other(),
            }
            Ok(())
        });
        element.childless();
    }

    /// The joint of an element that starts from this record.
    pub fn joint(&self, element: &'a Element, compiler: &Compiler) -> Result<Joint> {
        let mut record = self.clone();
        record.apply(element, &["name", "class"]);
        let Self { mut joint, limit, actuator_limit, unsupported } = record;
        unsupported.refuse();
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
        } else {
            joint.actuator_force_range =
                compiler.range(actuator_limit, element, ["actuatorfrclimited", "actuatorfrcrange"])?;
        }
        Ok(joint)
    }
}

/// The joint of a `freejoint`, which takes no defaults.
pub(super) fn free_joint(element: &Element) -> Joint {
    element.allow(&["name", "align"]);
    element.childless();
    Joint { name: element.name(), ..Joint::new(JointKind::Free) }
}

/// Fails if MuJoCo would move the frame of a free `body` to its principal axes, which changes what `qpos` means.
pub(super) fn refuse_alignment(joint: &Element, body: &Element, compiler: &Compiler) -> Result<()> {
    let own = joint.get("align").map(|align| align.switch()).transpose()?.flatten();
    if own.unwrap_or(compiler.aligns_free_bodies) && !body.children.iter().any(|child| child.tag == "body") {
        return Err(joint.error("is aligned by `align` or `alignfree`, which is not supported"));
    }
    Ok(())
}

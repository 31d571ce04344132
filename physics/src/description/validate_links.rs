//! What can be wrong with the parts that refer to others by number: tendons, actuators, equalities and pairs.

use std::collections::HashSet;

use super::validate::{Checked, condim, direction, finite, not_negative, positive, range, within};
use super::{
    Actuator, ContactPair, Description, Dynamics, Equality, EqualityKind, JointKind, Softness, Tendon, TendonPath,
    Transmission, Waypoint,
};
use crate::error::require;
use crate::geometry::Shape;

/// The parts that can be referred to.
pub(crate) struct Parts {
    bodies: usize,
    joints: Vec<JointKind>,
    /// Whether a tendon can wrap around each geom.
    geoms: Vec<bool>,
    sites: usize,
    tendons: usize,
}

impl Description {
    pub(crate) fn parts(&self) -> Parts {
        let is_round = |shape: &Shape| matches!(shape, Shape::Sphere { .. } | Shape::Cylinder { .. });
        Parts {
            bodies: self.bodies.len(),
            joints: self.bodies.iter().flat_map(|body| &body.joints).map(|joint| joint.kind).collect(),
            geoms: self.bodies.iter().flat_map(|body| &body.geoms).map(|geom| is_round(&geom.shape)).collect(),
            sites: self.bodies.iter().map(|body| body.sites.len()).sum(),
            tendons: self.tendons.len(),
        }
    }

    pub(super) fn validate_links(&self) -> Checked {
        let parts = self.parts();
        for (index, tendon) in self.tendons.iter().enumerate() {
            within(format_args!("tendons[{index}]"), tendon.validate(&parts))?;
        }
        for (index, actuator) in self.actuators.iter().enumerate() {
            within(format_args!("actuators[{index}]"), actuator.validate(&parts))?;
        }
        for (index, equality) in self.equalities.iter().enumerate() {
            within(format_args!("equalities[{index}]"), equality.validate(&parts))?;
        }
        for (index, pair) in self.pairs.iter().enumerate() {
            within(format_args!("pairs[{index}]"), pair.validate(&parts))?;
        }
        for (index, pair) in self.excluded.iter().enumerate() {
            require(pair.iter().all(|&body| body < parts.bodies), format_args!("excluded[{index}]"), || {
                format!("must name two of the {} bodies, but is {pair:?}", parts.bodies)
            })?;
        }
        Ok(())
    }
}

fn below(number: usize, count: usize, kinds: &str, field: &str) -> Checked {
    require(number < count, field, || format!("must be below the number of {kinds}, {count}, but is {number}"))
}

fn two(numbers: [usize; 2], count: usize, kinds: &str, field: &str) -> Checked {
    numbers.iter().try_for_each(|&number| below(number, count, kinds, field))?;
    require(numbers[0] != numbers[1], field, || format!("must give two different {kinds}"))
}

impl Parts {
    fn scalar_joint(&self, joint: usize, field: &str) -> Checked {
        below(joint, self.joints.len(), "joints", field)?;
        let kind = self.joints[joint];
        require(matches!(kind, JointKind::Hinge | JointKind::Slide), field, || {
            format!("must be a hinge or a slide, but is a {} joint", format!("{kind:?}").to_lowercase())
        })
    }

    fn site(&self, site: usize, field: &str) -> Checked {
        below(site, self.sites, "sites", field)
    }

    fn waypoints(&self, points: &[Waypoint]) -> Checked {
        let is_site = |index: usize| matches!(points.get(index), Some(Waypoint::Site(_)));
        for (index, point) in points.iter().enumerate() {
            let before = index.wrapping_sub(1);
            match *point {
                Waypoint::Site(site) => {
                    self.site(site, "path")?;
                    let is_joined =
                        |other| matches!(points.get(other), Some(Waypoint::Site(_) | Waypoint::Wrap { .. }));
                    require(is_joined(before) || is_joined(index + 1), "path", || {
                        "needs two sites in each branch".into()
                    })?;
                    require(points.get(index + 1) != Some(point), "path", || "has a site twice in a row".into())?;
                }
                Waypoint::Wrap { geom, side } => {
                    below(geom, self.geoms.len(), "geoms", "path")?;
                    side.map_or(Ok(()), |side| self.site(side, "path"))?;
                    require(self.geoms[geom], "path", || "can wrap only around spheres and cylinders".into())?;
                    require(is_site(before) && is_site(index + 1), "path", || {
                        "needs a site before and after each geom; wrapping chains are not supported".into()
                    })?;
                }
                Waypoint::Pulley(divisor) => {
                    positive(&[divisor], "divisor")?;
                    require(is_site(index + 1), "path", || "needs a site after each pulley".into())?;
                }
            }
        }
        Ok(())
    }
}

impl Tendon {
    pub(crate) fn validate(&self, parts: &Parts) -> Checked {
        let count = match &self.path {
            TendonPath::Fixed(terms) => {
                let mut seen = HashSet::new();
                for &(joint, factor) in terms {
                    require(seen.insert(joint), "path", || "has a joint twice".into())?;
                    parts.scalar_joint(joint, "joint")?;
                    finite(&[factor], "coef")?;
                }
                terms.len()
            }
            TendonPath::Spatial(points) => {
                parts.waypoints(points)?;
                points.len()
            }
        };
        require(count > 0, "path", || "must not be empty".into())?;
        range(self.range, "range")?;
        finite(&[self.margin], "margin")?;
        if let Some([low, high]) = self.spring_length {
            finite(&[low, high], "spring_length")?;
            require(low <= high, "spring_length", || format!("must not fall, but runs from {low} to {high}"))?;
        }
        finite(&[self.stiffness], "stiffness")?;
        not_negative(&[self.damping], "damping")?;
        not_negative(&[self.friction_loss], "friction_loss")?;
        range(self.actuator_force_range, "actuator_force_range")?;
        let holds_zero = self.actuator_force_range.is_none_or(|[low, high]| low <= 0.0 && high >= 0.0);
        require(holds_zero, "actuator_force_range", || "must hold 0".into())?;
        within("limit_softness", self.limit_softness.validate())?;
        within("friction_softness", self.friction_softness.validate())
    }
}

impl Actuator {
    fn validate(&self, parts: &Parts) -> Checked {
        match self.transmission {
            Transmission::Joint | Transmission::JointInParent => {
                below(self.joint, parts.joints.len(), "joints", "joint")?;
            }
            Transmission::Tendon(tendon) => {
                below(tendon, parts.tendons, "tendons", "transmission")?;
                require(self.rotor_inertia == 0.0, "rotor_inertia", || "is not supported on a tendon".into())?;
            }
            Transmission::Site(site) => parts.site(site, "transmission")?,
            Transmission::RelativeSite(sites) => {
                sites.iter().try_for_each(|&site| parts.site(site, "transmission"))?;
            }
        }
        let is_on_site = matches!(self.transmission, Transmission::Site(_) | Transmission::RelativeSite(_));
        for (number, field) in [(self.rotor_inertia, "rotor_inertia"), (self.rotor_damping, "rotor_damping")] {
            not_negative(&[number], field)?;
            require(number == 0.0 || !is_on_site, field, || "needs a joint or a tendon".into())?;
        }
        finite(&self.gears(), "gear")?;
        finite(&[self.gain], "gain")?;
        finite(&self.gain_slopes, "gain_slopes")?;
        finite(&[self.bias], "bias")?;
        finite(&[self.stiffness], "stiffness")?;
        finite(&[self.damping], "damping")?;
        not_negative(self.damping_ratio.as_slice(), "damping_ratio")?;
        require(self.damping_ratio.is_none() || self.stiffness >= 0.0, "damping_ratio", || {
            format!("needs a stiffness that is not negative, but that is {}", self.stiffness)
        })?;
        if let Some(Dynamics::Filter(time) | Dynamics::ExactFilter(time)) = self.dynamics {
            not_negative(&[time], "dynamics")?;
        }
        range(self.control_range, "control_range")?;
        range(self.force_range, "force_range")?;
        range(self.activation_range, "activation_range")?;
        require(self.activation_range.is_none() || self.dynamics.is_some(), "activation_range", || {
            "needs an actuator with dynamics".into()
        })
    }
}

impl Equality {
    fn validate(&self, parts: &Parts) -> Checked {
        match self.kind {
            EqualityKind::Connect { bodies, anchors } => {
                two(bodies, parts.bodies, "bodies", "bodies")?;
                finite(anchors.as_flattened(), "anchors")?;
            }
            EqualityKind::Weld { bodies, anchors, orientations, torque_scale } => {
                two(bodies, parts.bodies, "bodies", "bodies")?;
                finite(anchors.as_flattened(), "anchors")?;
                orientations.iter().try_for_each(|orientation| direction(orientation, "orientations"))?;
                finite(&[torque_scale], "torque_scale")?;
            }
            EqualityKind::Joint { first, second, polynomial } => {
                parts.scalar_joint(first, "first")?;
                second.map_or(Ok(()), |second| parts.scalar_joint(second, "second"))?;
                require(second != Some(first), "second", || "must be another joint than the first".into())?;
                finite(&polynomial, "polynomial")?;
            }
            EqualityKind::Tendon { first, second, polynomial } => {
                below(first, parts.tendons, "tendons", "first")?;
                second.map_or(Ok(()), |second| below(second, parts.tendons, "tendons", "second"))?;
                require(second != Some(first), "second", || "must be another tendon than the first".into())?;
                finite(&polynomial, "polynomial")?;
            }
        }
        within("softness", self.softness.validate())
    }
}

impl ContactPair {
    fn validate(&self, parts: &Parts) -> Checked {
        two(self.geoms, parts.geoms.len(), "geoms", "geoms")?;
        condim(self.condim)?;
        not_negative(&self.friction, "friction")?;
        finite(&[self.margin], "margin")?;
        finite(&[self.gap], "gap")?;
        within("softness", self.softness.validate())?;
        let friction = self.friction_solref.map(|solref| Softness { solref, ..Softness::default() });
        within("friction_softness", friction.map_or(Ok(()), |softness| softness.validate()))
    }
}

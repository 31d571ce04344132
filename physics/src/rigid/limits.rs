//! The rows of limits and of dry friction.

use mollifier_real::{Backend, Real, Vec3, branchy};

use super::impedance::{Impedance, soften};
use super::numbers::{logarithm, polar, unit_quaternion, vector};
use super::rows::{Law, Rows};
use super::tendons::Tendons;
use super::{Model, Parameters, State};
use crate::description::JointKind;

/// One number that follows from the positions, such as a joint's angle or a tendon's length.
#[derive(Clone, Copy, Debug)]
pub struct Coordinate<'a, 'm, B: Backend> {
    pub value: &'a Real<B>,
    pub speed: &'a Real<B>,
    /// Its derivatives in some degrees of freedom, which are in order.
    pub entries: &'a [Real<B>],
    pub dofs: &'m [usize],
    pub inverse_weight: f64,
}

impl<'a, 'm, B: Backend> Coordinate<'a, 'm, B> {
    /// That of a degree of freedom. Its value has a meaning only for a hinge or a slide.
    #[inline(always)]
    pub fn of_dof(model: &'m Model, state: &'a State<B>, index: usize, one: &'a [Real<B>; 1]) -> Self {
        let dof = &model.tree.dofs[index];
        Self {
            value: &state.qpos[model.tree.joints[dof.joint].qpos],
            speed: &state.qvel[index],
            entries: one,
            dofs: &model.all_dofs[index..=index],
            inverse_weight: dof.inverse_weight,
        }
    }
}

#[branchy]
impl<'m, B: Backend> Coordinate<'_, 'm, B> {
    /// Adds the row that keeps it above `bound`, or below that if `sign` is −1.
    #[inline(always)]
    fn add_bound(&self, sign: f64, bound: f64, margin: f64, law: &Impedance, rows: &mut Rows<'m, B>) {
        let distance = (self.value - bound) * sign;
        let acts = distance < margin;
        if acts.detach().might_hold() {
            let (weight, spring) = soften(law, acts, margin - distance, Real::from(self.inverse_weight));
            let first: usize = rows.jacobian.len();
            for entry in self.entries {
                rows.jacobian.push(entry * sign);
            }
            rows.add_single(self.dofs, first, Law::Push, spring - law.damping * sign * self.speed, weight);
        }
    }

    /// Adds the rows that keep it within a range, of which an end may be infinite.
    #[inline(never)]
    pub fn add_limits(&self, [low, high]: [f64; 2], margin: f64, law: &Impedance, rows: &mut Rows<'m, B>) {
        for (sign, bound) in [(1.0f64, low), (-1.0, high)] {
            if bound.is_finite() {
                self.add_bound(sign, bound, margin, law, rows);
            }
        }
    }

    /// Adds the row of a dry friction whose force is at most `most`.
    #[inline(never)]
    pub fn add_friction(&self, most: Real<B>, law: &Impedance, rows: &mut Rows<'m, B>) {
        let weight = Real::<B>::from(law.weight_at_touch(self.inverse_weight));
        let first: usize = rows.jacobian.len();
        rows.jacobian.extend_from_slice(self.entries);
        rows.add_single(self.dofs, first, Law::Friction(most), -law.damping * self.speed, weight);
    }
}

#[branchy]
#[inline(never)]
pub fn add_rows<'m, B: Backend>(
    model: &'m Model,
    (parameters, tendons): (&Parameters<B>, &Tendons<B>),
    state: &State<B>,
    rows: &mut Rows<'m, B>,
) {
    let one = [Real::<B>::from(1.0)];
    for (index, dof) in model.tree.dofs.iter().enumerate() {
        let coupling = &model.tree.joints[dof.joint];
        let joint = &coupling.joint;
        let coordinate = Coordinate::of_dof(model, state, index, &one);
        if let Some([low, high]) = joint.range {
            if joint.kind != JointKind::Ball {
                coordinate.add_limits([low, high], joint.margin, &coupling.limit, rows);
            } else if index == coupling.dof {
                let turn = logarithm(&unit_quaternion(&state.qpos[coupling.qpos..]));
                let (angle, axis) = polar(&turn, &Vec3::new(1.0, 0.0, 0.0));
                let swing = Coordinate {
                    value: &angle,
                    speed: &axis.dot(vector(&state.qvel[index..])),
                    entries: &axis.to_array(),
                    dofs: &model.all_dofs[index..index + 3],
                    inverse_weight: dof.inverse_weight,
                };
                swing.add_limits([f64::NEG_INFINITY, low.max(high)], joint.margin, &coupling.limit, rows);
            }
        }
        if dof.has_friction {
            coordinate.add_friction(parameters.friction_losses[index], &coupling.friction, rows);
        }
    }
    for (index, cord) in model.cords.iter().enumerate().filter(|(_, cord)| !cord.dofs.is_empty()) {
        let coordinate = tendons.coordinate(model, index);
        if let Some(range) = cord.tendon.range {
            coordinate.add_limits(range, cord.tendon.margin, &cord.limit, rows);
        }
        if cord.tendon.friction_loss > 0.0 {
            coordinate.add_friction(Real::from(cord.tendon.friction_loss), &cord.friction, rows);
        }
    }
}

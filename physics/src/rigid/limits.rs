//! The rows of joint limits and of friction in joints.

use mollifier_real::{Backend, Mask, Real, Vec3, branchy};

use super::impedance::soften;
use super::numbers::{logarithm, polar, unit_quaternion, vector};
use super::problem::{Law, Problem};
use super::{Model, State};
use crate::description::JointKind;

#[branchy]
#[inline(never)]
pub fn add_rows<'m, B: Backend>(model: &'m Model, state: &State<B>, problem: &mut Problem<'m, B>) {
    for coupling in &model.tree.joints {
        let (joint, dof, q) = (&coupling.joint, coupling.dof, &state.qpos[coupling.qpos..]);
        let inverse_weight = Real::<B>::from(model.tree.dofs[dof].inverse_weight);
        if let Some([low, high]) = joint.range {
            if joint.kind == JointKind::Ball {
                let (angle, axis) = polar(&logarithm(&unit_quaternion(q)), &Vec3::new(1.0, 0.0, 0.0));
                let distance = low.max(high) - angle;
                let acts = distance < joint.margin;
                if acts.detach().might_hold() {
                    let (weight, spring) = soften(&coupling.limit, acts, joint.margin - distance, inverse_weight);
                    let target = spring + coupling.limit.damping * axis.dot(vector(&state.qvel[dof..]));
                    problem.jacobian.extend_from_slice(&(-axis).to_array());
                    problem.close_row(&model.all_dofs[dof..dof + 3], Law::Push, target, weight);
                }
            } else {
                for (sign, bound) in [(1.0f64, low), (-1.0, high)] {
                    let distance = (q[0] - bound) * sign;
                    let acts = distance < joint.margin;
                    if acts.detach().might_hold() {
                        let (weight, spring) = soften(&coupling.limit, acts, joint.margin - distance, inverse_weight);
                        let target = spring - coupling.limit.damping * sign * state.qvel[dof];
                        problem.jacobian.push(Real::from(sign));
                        problem.close_row(&model.all_dofs[dof..=dof], Law::Push, target, weight);
                    }
                }
            }
        }
    }
    for (index, dof) in model.tree.dofs.iter().enumerate() {
        let coupling = &model.tree.joints[dof.joint];
        if coupling.joint.friction_loss > 0.0 {
            let (weight, _) =
                soften(&coupling.friction, Mask::from(true), Real::default(), Real::from(dof.inverse_weight));
            let (law, target) =
                (Law::Friction(coupling.joint.friction_loss), -coupling.friction.damping * state.qvel[index]);
            problem.jacobian.push(Real::from(1.0));
            problem.close_row(&model.all_dofs[index..=index], law, target, weight);
        }
    }
}

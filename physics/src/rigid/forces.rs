//! Every force but those of constraints: gravity, Coriolis terms, the medium and the ground, with what is [`Applied`].

use mollifier_real::runtime::follows_dependence;
use mollifier_real::{Backend, Mat3, Real, Vec3, Vector, branchy};

use super::applied::{self, Applied};
use super::kinematics::Kinematics;
use super::numbers::below;
use super::spatial::{Spatial, tensor};
use super::tree::Tree;
use super::{Model, Parameters, State, fluid};
use crate::description::Ground;

#[derive(Debug)]
pub struct Forces<B: Backend> {
    pub applied: Applied<B>,
    pub velocities: Vec<Spatial<B>>,
    /// Each body's acceleration, with gravity as an acceleration of the world.
    drifts: Vec<Spatial<B>>,
    /// The force that each body needs to move so.
    loads: Vec<Spatial<B>>,
}

#[branchy]
impl<B: Backend> Forces<B> {
    #[inline(never)]
    pub fn new(model: &Model, parameters: &Parameters<B>) -> Self {
        let options = model.options();
        let bodies = model.tree.links.len();
        let lift =
            Spatial { angular: Vec3::zero(), linear: Vec3::from(options.gravity) * -f64::from(options.flags.gravity) };
        Self {
            applied: Applied::new(model, parameters),
            velocities: vec![Spatial::zero(); bodies],
            drifts: vec![lift; bodies],
            loads: vec![Spatial::zero(); bodies],
        }
    }

    /// The generalized force, by the recursive Newton–Euler algorithm. With derivatives, `M·acceleration` is taken
    /// off. Without them, `acceleration` must be empty.
    #[inline(never)]
    pub fn sum(
        &mut self,
        model: &Model,
        (parameters, kinematics): (&Parameters<B>, &Kinematics<B>),
        state: &State<B>,
        control: &[Real<B>],
        acceleration: &[Real<B>],
    ) -> Vector<B> {
        let tree = &model.tree;
        let axes = &kinematics.axes;
        let mut force = self.applied.sum(model, (parameters, kinematics), (state, control), &mut self.loads);
        let is_adopted: bool = kinematics.is_adopted();
        let mut has_loads: bool = !is_adopted || model.options().ground.is_some();
        for (body, link) in tree.links.iter().enumerate() {
            if link.moves() {
                let rotation = &kinematics.poses[body].rotation;
                let centre = &kinematics.centres[body];
                if is_adopted {
                    self.loads[body] = Spatial::zero();
                    has_loads |= link.fluid.is_some();
                } else {
                    let mut velocity = self.velocities[link.parent];
                    let mut drift = self.drifts[link.parent];
                    for group in &link.groups {
                        let first = group.start;
                        let turns = tree.dofs[group.start].turns;
                        let motion = along(&axes[group.clone()], &state.qvel[first..], turns);
                        if tree.dofs[first].parent.is_some() {
                            drift += velocity.carry_motion(&motion);
                        }
                        if Real::<B>::HAS_DERIVATIVE && !acceleration.is_empty() {
                            drift += along(&axes[group.clone()], &acceleration[first..], turns);
                        }
                        velocity += motion;
                    }
                    self.loads[body] = load(&parameters.inertias[body], rotation, *centre, Some(&velocity), &drift);
                    self.velocities[body] = velocity;
                    self.drifts[body] = drift;
                }
                if let Some(fluid) = &link.fluid {
                    // A reference to the local one would keep it out of the registers.
                    let velocity = self.velocities[body];
                    self.loads[body] += fluid::drag(fluid, rotation, centre, &velocity);
                    if const { !follows_dependence::<B>() } && model.options().integrator.is_implicit() {
                        fluid::add_damping((model, body, fluid), kinematics, &velocity, &mut self.applied.damping);
                    }
                }
            }
        }
        if let Some(ground) = model.options().ground {
            self.press_ground(model, ground, parameters, kinematics);
        }
        // The recorder needs no damping matrix.
        if const { !follows_dependence::<B>() } && !model.spinning_bodies.is_empty() {
            self.applied.damping.add_coriolis(model, (parameters, kinematics), &self.velocities, &state.qvel);
        }
        if has_loads {
            apply_transpose(tree, kinematics, &mut self.loads, &mut force);
        }
        if const { Real::<B>::HAS_DERIVATIVE } {
            self.applied.subtract_armature(acceleration, &mut force);
            applied::add_incipient_friction(model, parameters, (&state.qvel, acceleration), &mut force);
        }
        force
    }

    /// Adds the force with which each mesh vertex presses on the plane `z = 0`.
    #[inline(never)]
    fn press_ground(&mut self, model: &Model, ground: Ground, parameters: &Parameters<B>, kinematics: &Kinematics<B>) {
        for &(geom, mesh) in &model.mesh_geoms {
            let (part, [x, y, z]) = (&model.tree.parts[geom], parameters.sizes[geom]);
            let pose = &kinematics.poses[part.body];
            let position = pose.point(part.geom.position);
            let rotation = pose.rotation_of(part);
            for vertex in &parameters.vertices[mesh] {
                let local = Vec3::new(vertex.x * x, vertex.y * y, vertex.z * z);
                let height = position.z + rotation.rows[2].dot(local);
                if below(height, 0.0).detach().might_hold() {
                    let offset = position - kinematics.origins[part.body] + rotation * local;
                    let give = 1.0 - ground.dissipation * self.velocities[part.body].at(offset).z;
                    let weight = ground.stiffness * height.min(0.0) * give.max(0.0);
                    self.loads[part.body] += Spatial::force_at(offset, Vec3::new(0.0, 0.0, weight));
                }
            }
        }
    }
}

/// Takes `M·acceleration` off a generalized force. `scratch` is for two spatial numbers of each body.
#[branchy]
#[inline(never)]
pub fn subtract_inertial<B: Backend>(
    tree: &Tree,
    (parameters, kinematics, applied): (&Parameters<B>, &Kinematics<B>, &Applied<B>),
    acceleration: &[Real<B>],
    scratch: &mut Vec<Spatial<B>>,
    force: &mut [Real<B>],
) {
    scratch.clear();
    scratch.resize(2 * tree.links.len(), Spatial::zero());
    let (drifts, loads) = scratch.split_at_mut(tree.links.len());
    for (body, link) in tree.links.iter().enumerate() {
        if link.moves() {
            let mut drift = drifts[link.parent];
            for group in &link.groups {
                let turns: bool = tree.dofs[group.start].turns;
                drift += along(&kinematics.axes[group.clone()], &acceleration[group.start..], turns);
            }
            let rotation = &kinematics.poses[body].rotation;
            loads[body] = load(&parameters.inertias[body], rotation, kinematics.centres[body], None, &drift);
            drifts[body] = drift;
        }
    }
    apply_transpose(tree, kinematics, loads, force);
    applied.subtract_armature(acceleration, force);
}

/// Takes `Jᵀ·loads` off a generalized force.
#[branchy]
#[inline(never)]
pub fn apply_transpose<B: Backend>(
    tree: &Tree,
    kinematics: &Kinematics<B>,
    loads: &mut [Spatial<B>],
    force: &mut [Real<B>],
) {
    for (body, link) in tree.links.iter().enumerate().rev() {
        let load = loads[body];
        for dof in link.dofs.clone() {
            let axis = &kinematics.axes[dof];
            force[dof] -= if tree.dofs[dof].turns { axis.dot(&load) } else { axis.linear.dot(load.linear) };
        }
        if tree.links[link.parent].moves() {
            loads[link.parent] += load;
        }
    }
}

/// The motion of some axes at these rates.
#[branchy]
#[inline(always)]
pub fn along<B: Backend>(axes: &[Spatial<B>], rates: &[Real<B>], turns: bool) -> Spatial<B> {
    let mut motion = Spatial { angular: Vec3::<B>::zero(), linear: axes[0].linear * rates[0] };
    if turns {
        motion.angular = axes[0].angular * rates[0];
    }
    for i in 1..axes.len() {
        motion += axes[i] * rates[i];
    }
    motion
}

/// The force that a body needs for an acceleration, by Newton's and Euler's equations.
#[branchy]
#[inline(always)]
fn load<B: Backend>(
    numbers: &[Real<B>; 10],
    rotation: &Mat3<B>,
    centre: Vec3<B>,
    velocity: Option<&Spatial<B>>,
    acceleration: &Spatial<B>,
) -> Spatial<B> {
    let inertia = tensor(numbers);
    let to_body = rotation.transpose();
    let mut linear = acceleration.at(centre);
    let mut torque = inertia * (to_body * acceleration.angular);
    for velocity in velocity.into_iter() {
        let spin = to_body * velocity.angular;
        linear += velocity.angular.cross(velocity.at(centre));
        torque += spin.cross(inertia * spin);
    }
    let mut load = Spatial::force_at(centre, linear * numbers[0]);
    load.angular += *rotation * torque;
    load
}

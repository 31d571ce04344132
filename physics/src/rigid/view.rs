//! What a cost can read.

use mollifier_real::{Backend, Quat, Real, Vec3, branchy, fail};

use super::collision::{Solid, locate};
use super::simulation::Simulation;
use super::step::Step;
use super::{Model, Parameters, State, convex};
use crate::geometry::{Shape, is_supported};

/// One moment of a rollout. Every number has its derivative. Bodies and geoms go by [number](Model::body).
pub struct View<'a, B: Backend> {
    pub(super) simulation: &'a Simulation<'a, B>,
    pub(super) state: &'a State<B>,
    pub(super) control: &'a [Real<B>],
}

impl<B: Backend> std::fmt::Debug for View<'_, B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("View").field("qpos", &self.qpos()).field("qvel", &self.qvel()).finish_non_exhaustive()
    }
}

#[branchy]
impl<B: Backend> View<'_, B> {
    /// The positions.
    pub fn qpos(&self) -> &[Real<B>] {
        &self.state.qpos
    }

    /// The velocities.
    pub fn qvel(&self) -> &[Real<B>] {
        &self.state.qvel
    }

    /// The activations.
    pub fn act(&self) -> &[Real<B>] {
        &self.state.act
    }

    /// The controls, before they are clamped. At the end, they are those of the last step.
    pub fn control(&self) -> &[Real<B>] {
        self.control
    }

    /// The model's numbers as [`Task::prepare`](super::Task::prepare) left them, such as the masses.
    pub fn parameters(&self) -> &Parameters<B> {
        &self.simulation.own.parameters
    }

    /// Where a body's frame is in the world.
    pub fn position(&self, body: usize) -> Vec3<B> {
        self.simulation.own.kinematics.poses[body].position
    }

    /// How a body's frame is turned in the world.
    pub fn orientation(&self, body: usize) -> Quat<B> {
        self.simulation.own.kinematics.poses[body].orientation
    }

    /// The velocity of a body's frame, in the world's axes.
    pub fn velocity(&self, body: usize) -> Vec3<B> {
        self.simulation.own.forces.velocities[body]
            .at(self.position(body) - self.simulation.own.kinematics.origins[body])
    }

    /// The angular velocity of a body, in the world's axes.
    pub fn angular_velocity(&self, body: usize) -> Vec3<B> {
        self.simulation.own.forces.velocities[body].angular
    }

    /// The sum of the forces of a body's contacts on it, in the world's axes. The ground penalty is no contact.
    pub fn contact_force(&self, body: usize) -> Vec3<B> {
        (Step::<B>::get().contact_force)(self.simulation, self.state, body)
    }

    /// The signed distance of two geoms, as in [`Model::distance`]. It runs on the CPU only.
    pub fn distance(&self, first: usize, second: usize) -> Real<B> {
        (Step::<B>::get().distance)(self, first, second)
    }

    #[inline(never)]
    pub(super) fn separation(&self, first: usize, second: usize) -> Real<B> {
        let model: &Model = self.simulation.own.model;
        let poses = &self.simulation.own.kinematics.poses;
        let sizes = &self.simulation.own.parameters.sizes;
        let (a, b) = (&model.tree.parts[first], &model.tree.parts[second]);
        let shapes: [&Shape; 2] = [&a.geom.shape, &b.geom.shape];
        if is_supported(shapes[0], shapes[1]) {
            let (here, there) = (locate(a, &poses[a.body]), locate(b, &poses[b.body]));
            let a = Solid { part: a, body: &poses[a.body], size: &sizes[first], position: &here.0, axis: &here.1 };
            let b = Solid { part: b, body: &poses[b.body], size: &sizes[second], position: &there.0, axis: &there.1 };
            convex::distance([&a, &b])
        } else {
            fail::<B>(model.no_distance([first, second]));
            Real::default()
        }
    }
}

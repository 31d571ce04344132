//! The cost terms of a rigid-body scene.

use crate::rigid::View;
use crate::{Backend, Real, branchy};

/// Some numbers of a moment. A `usize` is a body's number.
#[derive(Clone, Debug, PartialEq)]
pub enum Quantity {
    Position(usize),
    Velocity(usize),
    AngularVelocity(usize),
    ContactForce(usize),
    /// Of two geoms.
    Distance(usize, usize),
    Qpos,
    Qvel,
    Control,
}

/// `weight·(x − target)² + slope·x`, for entry `index` of a quantity.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub index: usize,
    pub target: f64,
    pub weight: f64,
    pub slope: f64,
}

#[derive(Clone, Debug)]
pub struct Cost {
    pub quantity: Quantity,
    pub terms: Vec<Term>,
}

#[branchy]
#[inline(never)]
pub fn total<B: Backend>(costs: &[Cost], view: &View<'_, B>) -> Real<B> {
    let mut total = Real::<B>::default();
    for cost in costs {
        let own: &[Real<B>] = match cost.quantity {
            Quantity::Position(body) => &view.position(body).to_array(),
            Quantity::Velocity(body) => &view.velocity(body).to_array(),
            Quantity::AngularVelocity(body) => &view.angular_velocity(body).to_array(),
            Quantity::ContactForce(body) => &view.contact_force(body).to_array(),
            Quantity::Distance(first, second) => &[view.distance(first, second)],
            Quantity::Qpos => view.qpos(),
            Quantity::Qvel => view.qvel(),
            Quantity::Control => view.control(),
        };
        for term in &cost.terms {
            let x = own[term.index];
            total += term.weight * (x - term.target).powi(2) + term.slope * x;
        }
    }
    total
}

//! Drag and viscous resistance, on the box that has a body's inertia.

use std::f64::consts::PI;

use mollifier_real::{Backend, Mat3, Real, Vec3, Vector, branchy};

use super::Model;
use super::damping::Damping;
use super::impedance::LEAST;
use super::kinematics::Kinematics;
use super::spatial::Spatial;
use super::tree::rotation_of;
use crate::description::{Inertia, Options};

/// The resistance along one axis is `(linear + quadratic·|speed|)·speed`.
#[derive(Clone, Copy, Debug)]
struct Resistance {
    linear: f64,
    quadratic: [f64; 3],
}

#[derive(Clone, Copy, Debug)]
pub struct FluidBox {
    /// The principal frame in the body's, by rows.
    rotation: [[f64; 3]; 3],
    wind: [f64; 3],
    moving: Resistance,
    turning: Resistance,
}

impl FluidBox {
    /// `None` if the body feels no fluid.
    pub fn new(inertia: &Inertia, options: &Options) -> Option<Self> {
        let density = options.density;
        let viscosity = options.viscosity;
        let total = inertia.moments.iter().sum::<f64>();
        let sides = inertia.moments.map(|moment| (6.0 * (total - 2.0 * moment).max(LEAST) / inertia.mass).sqrt());
        let mean = sides.iter().sum::<f64>() / 3.0;
        let each = |f: fn(f64, f64, f64) -> f64| {
            [0, 1, 2].map(|i| density * f(sides[i], sides[(i + 1) % 3], sides[(i + 2) % 3]))
        };
        (inertia.mass >= LEAST && (density > 0.0 || viscosity > 0.0) && options.flags.has_passive_forces()).then(|| {
            Self {
                wind: options.wind,
                rotation: rotation_of(inertia.orientation),
                moving: Resistance { linear: 3.0 * PI * viscosity * mean, quadratic: each(|_, b, c| b * c / 2.0) },
                turning: Resistance {
                    linear: PI * viscosity * mean.powi(3),
                    quadratic: each(|a, b, c| a * (b.powi(4) + c.powi(4)) / 64.0),
                },
            }
        })
    }
}

#[branchy]
#[inline(always)]
fn resist<B: Backend>(law: &Resistance, frame: &Mat3<B>, velocity: Vec3<B>) -> Vec3<B> {
    let mut local = (frame.transpose() * velocity).to_array();
    for i in 0..3 {
        local[i] *= law.linear + law.quadratic[i] * local[i].abs();
    }
    *frame * Vec3::from(local)
}

/// The force that a body exerts on the fluid.
#[branchy]
#[inline(never)]
pub fn drag<B: Backend>(fluid: &FluidBox, rotation: &Mat3<B>, centre: &Vec3<B>, velocity: &Spatial<B>) -> Spatial<B> {
    let frame = *rotation * Mat3::from_rows(fluid.rotation[0], fluid.rotation[1], fluid.rotation[2]);
    let mut force =
        Spatial::force_at(*centre, resist(&fluid.moving, &frame, velocity.at(*centre) - Vec3::from(fluid.wind)));
    force.angular += resist(&fluid.turning, &frame, velocity.angular);
    force
}

/// Adds how that force grows with the velocity: a damper along each principal axis, and one about it.
#[branchy]
#[inline(never)]
pub fn add_damping<B: Backend>(
    (model, body, fluid): (&Model, usize, &FluidBox),
    kinematics: &Kinematics<B>,
    velocity: &Spatial<B>,
    damping: &mut Damping<B>,
) {
    let mut dofs: Vec<usize> = model.tree.chain(body).collect();
    dofs.reverse();
    let mut row = Vector::<B>::zeros(dofs.len());
    for index in 0..6 {
        let law: &Resistance = if index < 3 { &fluid.moving } else { &fluid.turning };
        let axis = kinematics.poses[body].rotation * Vec3::from(fluid.rotation.map(|row| row[index % 3]));
        let mut unit = Spatial { angular: axis, linear: Vec3::zero() };
        if index < 3 {
            unit = Spatial::force_at(kinematics.centres[body], axis);
        }
        let speed = unit.dot(velocity) - unit.linear.dot(fluid.wind);
        for (entry, &dof) in row.iter_mut().zip(&dofs) {
            *entry = unit.dot(&kinematics.axes[dof]);
        }
        let coefficient: Real<B> = law.linear + 2.0 * law.quadratic[index % 3] * speed.abs();
        damping.add(model, &dofs, &row, &coefficient);
    }
}

//! The matrix `D = −∂force/∂velocity` that an integrator treats implicitly.
//!
//! Euler takes only the joints' dampers. The implicit integrators add tendons, actuators and the medium, and Coriolis
//! forces: `implicit` for all bodies, and `implicitfast` for free bodies with no joint below them. As in MuJoCo, a
//! force between two branches of the tree stays explicit, so `D` has entries only where the mass matrix has.

use mollifier_real::{Backend, Real, Vec3, Vector, branchy};

use super::kinematics::Kinematics;
use super::numbers::zeros;
use super::spatial::{Mass, Spatial};
use super::tree::Tree;
use super::{Model, Parameters};
use crate::description::{Integrator, JointKind};

#[derive(Clone, Copy, Debug)]
pub struct Entry<B: Backend> {
    pub row: usize,
    pub column: usize,
    pub value: Real<B>,
}

/// The sum of a diagonal and of some more entries.
#[derive(Debug)]
pub struct Damping<B: Backend> {
    /// The time over which it is implicit: the step, or 0.
    pub time: f64,
    pub diagonal: Vec<Real<B>>,
    pub entries: Vec<Entry<B>>,
}

impl<B: Backend> Damping<B> {
    pub fn new(model: &Model) -> Self {
        Self { time: 0.0, diagonal: zeros(model.nv()), entries: Vec::new() }
    }

    #[inline(never)]
    pub fn push(&mut self, row: usize, column: usize, value: &Real<B>) {
        self.entries.push(Entry { row, column, value: *value });
    }
}

/// The bodies whose Coriolis forces are implicit.
pub fn spinning_bodies(tree: &Tree, integrator: Integrator) -> Vec<usize> {
    let mut is_lone = vec![true; tree.links.len()];
    for dof in &tree.dofs {
        is_lone[tree.links[dof.body].root] &= tree.joints[dof.joint].joint.kind == JointKind::Free;
    }
    let counts = |body: &usize| match integrator {
        Integrator::Implicit => true,
        Integrator::ImplicitFast => is_lone[tree.links[*body].root],
        Integrator::Euler | Integrator::Rk4 => false,
    };
    (0..tree.links.len()).filter(|&body| tree.links[body].moves()).filter(counts).collect()
}

/// How the force that some bodies need changes when all of them get one more motion.
#[derive(Clone, Copy, Debug)]
struct Sensitivity<B: Backend> {
    mass: Mass<B>,
    /// For a spin about each of the world's axes. A shift changes nothing.
    by_spin: [Spatial<B>; 3],
}

#[branchy]
impl<B: Backend> Sensitivity<B> {
    #[inline(never)]
    fn times(&self, spin: &Vec3<B>, acceleration: &Spatial<B>) -> Spatial<B> {
        let [x, y, z] = &self.by_spin;
        momentum(&self.mass, acceleration) + *x * spin.x + *y * spin.y + *z * spin.z
    }
}

#[branchy]
#[inline(never)]
pub fn momentum<B: Backend>(mass: &Mass<B>, motion: &Spatial<B>) -> Spatial<B> {
    mass.times(motion)
}

/// How fast a force or a momentum changes as `motion` carries it along.
#[branchy]
#[inline(never)]
pub fn carry_force<B: Backend>(motion: &Spatial<B>, force: &Spatial<B>) -> Spatial<B> {
    let angular = motion.angular.cross(force.angular) + motion.linear.cross(force.linear);
    Spatial { angular, linear: motion.angular.cross(force.linear) }
}

#[branchy]
#[inline(never)]
pub fn carry_motion<B: Backend>(carrier: &Spatial<B>, motion: &Spatial<B>) -> Spatial<B> {
    carrier.carry_motion(motion)
}

#[branchy]
impl<B: Backend> Damping<B> {
    /// Adds a damper along a length with this row of a Jacobian.
    #[inline(never)]
    pub fn add(&mut self, model: &Model, dofs: &[usize], row: &[Real<B>], coefficient: &Real<B>) {
        if dofs.len() == 1 {
            self.diagonal[dofs[0]] += coefficient * row[0] * row[0];
        } else if model.layout.is_chain(dofs) {
            for (entry, &dof) in row.iter().zip(dofs) {
                let scaled = coefficient * entry;
                for (other, &column) in row.iter().zip(dofs) {
                    self.push(dof, column, &(scaled * other));
                }
            }
        }
    }

    /// `time·D·x`.
    #[inline(never)]
    pub fn resistance(&self, x: &[Real<B>]) -> Vector<B> {
        let mut sum = Vector::<B>::zeros(x.len());
        for ((sum, own), x) in sum.iter_mut().zip(&self.diagonal).zip(x) {
            *sum = x * (own * self.time);
        }
        for entry in &self.entries {
            sum[entry.row] += x[entry.column] * (entry.value * self.time);
        }
        sum
    }

    /// Adds the derivative of the Coriolis forces, by composite bodies. With the axis `S` of a degree of freedom, a
    /// unit of its speed gives each body below it the velocity `S` and the acceleration `U − v×S`. Here `v` is that
    /// body's velocity, and `U` is `S` carried by the sum of the velocities before and after its joint.
    #[inline(never)]
    pub fn add_coriolis(
        &mut self,
        model: &Model,
        (parameters, kinematics): (&Parameters<B>, &Kinematics<B>),
        velocities: &[Spatial<B>],
        qvel: &[Real<B>],
    ) {
        let tree = &model.tree;
        let axes = &kinematics.axes;
        let mut drifts = vec![Spatial::<B>::zero(); axes.len()];
        let mut subtrees =
            vec![Sensitivity::<B> { mass: Mass::zero(), by_spin: [Spatial::zero(); 3] }; tree.links.len()];
        for &body in &model.spinning_bodies {
            let link = &tree.links[body];
            let mut velocity = velocities[link.parent];
            for group in &link.groups {
                let before = velocity;
                for dof in group.clone() {
                    velocity += axes[dof] * qvel[dof];
                }
                for dof in group.clone() {
                    drifts[dof] = carry_motion(&(before + velocity), &axes[dof]);
                }
            }
            let own = &mut subtrees[body];
            own.mass =
                Mass::placed(&parameters.inertias[body], &kinematics.poses[body].rotation, kinematics.centres[body]);
            let held = momentum(&own.mass, &velocity);
            for (column, axis) in own.by_spin.iter_mut().zip([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0f64]]) {
                let spin = Spatial { angular: Vec3::<B>::from(axis), linear: Vec3::zero() };
                *column = momentum(&own.mass, &carry_motion(&spin, &velocity))
                    + carry_force(&spin, &held)
                    + carry_force(&velocity, &momentum(&own.mass, &spin));
            }
        }
        for &body in model.spinning_bodies.iter().rev() {
            let link = &tree.links[body];
            let subtree = subtrees[body];
            for dof in link.dofs.clone() {
                let change = subtree.times(&axes[dof].angular, &drifts[dof]);
                for other in tree.ancestry(Some(dof)) {
                    self.push(other, dof, &axes[other].dot(&change));
                    if other != dof {
                        self.push(dof, other, &axes[dof].dot(&subtree.times(&axes[other].angular, &drifts[other])));
                    }
                }
            }
            let above = &mut subtrees[link.parent];
            above.mass.join(&subtree.mass);
            for (sum, column) in above.by_spin.iter_mut().zip(&subtree.by_spin) {
                *sum += *column;
            }
        }
    }
}

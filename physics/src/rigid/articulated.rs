//! The articulated-body algorithm: the inverse of the mass matrix, in time that is linear in the bodies.

use mollifier_real::{Backend, Mat3, Real, Select, Vec3, Vector, branchy};

use super::applied::Applied;
use super::kinematics::Kinematics;
use super::numbers::constant;
use super::spatial::{Mass, Spatial};
use super::tree::Tree;

/// The inertia that a body shows with everything that hangs from it: a symmetric 6 × 6 matrix in blocks.
#[derive(Clone, Copy, Debug, Select)]
struct Apparent<B: Backend> {
    angular: Mat3<B>,
    /// Torque for each linear acceleration.
    mixed: Mat3<B>,
    linear: Mat3<B>,
}

#[branchy]
fn outer<B: Backend>(a: Vec3<B>, b: Vec3<B>) -> Mat3<B> {
    Mat3::from_rows(b * a.x, b * a.y, b * a.z)
}

#[branchy]
impl<B: Backend> Apparent<B> {
    fn of(body: &Mass<B>) -> Self {
        let Vec3 { x, y, z } = body.moment;
        let mixed = Mat3::from_rows(Vec3::new(0.0, -z, y), Vec3::new(z, 0.0, -x), Vec3::new(-y, x, 0.0));
        Self { angular: body.tensor(), mixed, linear: Mat3::diagonal([body.mass; 3]) }
    }

    fn times(&self, motion: &Spatial<B>) -> Spatial<B> {
        Spatial {
            angular: self.angular * motion.angular + self.mixed * motion.linear,
            linear: self.mixed.transpose() * motion.angular + self.linear * motion.linear,
        }
    }

    /// Subtracts `a·bᵀ`, for parallel `a` and `b`.
    fn release(&mut self, a: &Spatial<B>, b: &Spatial<B>) {
        self.angular = self.angular - outer(a.angular, b.angular);
        self.mixed = self.mixed - outer(a.angular, b.linear);
        self.linear = self.linear - outer(a.linear, b.linear);
    }

    fn joined(&self, other: &Self) -> Self {
        Self {
            angular: self.angular + other.angular,
            mixed: self.mixed + other.mixed,
            linear: self.linear + other.linear,
        }
    }
}

/// The mass matrix, factored along the tree.
pub struct Articulated<B: Backend> {
    axes: Vec<Spatial<B>>,
    inertias: Vec<Apparent<B>>,
    /// For each degree of freedom, the inertia that it meets, and the force that a unit torque on it passes up.
    pivots: Vec<(Real<B>, Spatial<B>)>,
}

impl<B: Backend> Default for Articulated<B> {
    fn default() -> Self {
        Self { axes: Vec::new(), inertias: Vec::new(), pivots: Vec::new() }
    }
}

impl<B: Backend> Articulated<B> {
    /// A copy with only what [`solve`] reads, and how many numbers that is.
    pub fn for_solving(&self) -> (Self, usize) {
        (Self { axes: self.axes.clone(), inertias: Vec::new(), pivots: self.pivots.clone() }, 13 * self.axes.len())
    }
}

#[branchy]
impl<B: Backend> Articulated<B> {
    #[inline(never)]
    fn eliminate(&mut self, tree: &Tree) {
        for (body, link) in tree.links.iter().enumerate().rev() {
            for dof in link.dofs.clone().rev() {
                let own = &tree.dofs[dof];
                let axis = &self.axes[dof];
                let force = self.inertias[body].times(axis);
                let pivot = axis.dot(&force) + self.pivots[dof].0;
                let share = force * pivot.recip();
                self.pivots[dof] = (pivot, share);
                if own.parent.is_some() {
                    self.inertias[body].release(&force, &share);
                }
            }
            if tree.links[link.parent].moves() {
                self.inertias[link.parent] = self.inertias[link.parent].joined(&self.inertias[body]);
            }
        }
    }
}

/// Factors `M + time·damping`, without its derivative.
#[branchy]
#[inline(never)]
pub fn factorize<B: Backend>(
    factor: &mut Articulated<B::Plain>,
    tree: &Tree,
    kinematics: &Kinematics<B>,
    applied: &Applied<B>,
) {
    factor.inertias.clear();
    for mass in &kinematics.masses {
        factor.inertias.push(Apparent::of(&mass.detach()));
    }
    factor.axes.clear();
    for axis in &kinematics.axes {
        factor.axes.push(axis.detach());
    }
    factor.pivots.clear();
    for (armature, damping) in applied.armatures.iter().zip(&applied.damping.diagonal) {
        factor.pivots.push((armature.detach() + damping.detach() * applied.damping.time, Spatial::zero()));
    }
    factor.eliminate(tree);
}

/// The acceleration that a generalized force gives. `carried` is room for a force or an acceleration of each body.
#[branchy]
#[inline(never)]
pub fn solve<B: Backend>(
    factor: &Articulated<B::Plain>,
    tree: &Tree,
    force: &[Real<B>],
    carried: &mut Vec<Spatial<B>>,
) -> Vector<B> {
    let mut result = Vector::from_slice(force);
    carried.clear();
    carried.resize(tree.links.len(), Spatial::zero());
    for (body, link) in tree.links.iter().enumerate().rev() {
        let mut passed = carried[body];
        for dof in link.dofs.clone().rev() {
            result[dof] -= Spatial::constant(&factor.axes[dof]).dot(&passed);
            passed += Spatial::constant(&factor.pivots[dof].1) * result[dof];
        }
        if tree.links[link.parent].moves() {
            carried[link.parent] += passed;
        }
    }
    for (body, link) in tree.links.iter().enumerate().skip(1) {
        let mut acceleration = carried[link.parent];
        for dof in link.dofs.clone() {
            let (pivot, share) = &factor.pivots[dof];
            result[dof] = result[dof] / constant::<B>(*pivot) - Spatial::constant(share).dot(&acceleration);
            acceleration += Spatial::constant(&factor.axes[dof]) * result[dof];
        }
        carried[body] = acceleration;
    }
    result
}

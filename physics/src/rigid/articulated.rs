//! The articulated-body algorithm: the inverse of the mass matrix, in time that is linear in the bodies.

use mollifier_real::{Backend, Mat3, Real, Select, Vec3, Vector, branchy};

use super::kinematics::Kinematics;
use super::numbers::{constant, frozen};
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
        Self { angular: body.tensor, mixed, linear: Mat3::diagonal([body.mass; 3]) }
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

/// Its numbers have no derivatives: those come from the equation of motion.
pub struct Articulated<B: Backend> {
    axes: Vec<Spatial<B::Plain>>,
    inertias: Vec<Apparent<B::Plain>>,
    /// For each degree of freedom, the inertia that it meets, and the force that a unit torque on it passes up.
    pivots: Vec<(Real<B::Plain>, Spatial<B::Plain>)>,
    /// A force or an acceleration for each body.
    carried: Vec<Spatial<B>>,
}

#[branchy]
impl<B: Backend> Articulated<B> {
    #[inline(never)]
    pub fn new(tree: &Tree) -> Self {
        Self {
            axes: vec![Spatial::zero(); tree.dofs.len()],
            inertias: vec![Apparent::of(&Mass::zero()); tree.links.len()],
            pivots: vec![(Real::default(), Spatial::zero()); tree.dofs.len()],
            carried: vec![Spatial::zero(); tree.links.len()],
        }
    }

    pub fn pivot(&self, dof: usize) -> Real<B::Plain> {
        self.pivots[dof].0
    }

    /// Prepares to solve with `M + time·damping`.
    #[inline(never)]
    pub fn factorize(&mut self, tree: &Tree, kinematics: &Kinematics<B>, time: f64) {
        for (inertia, mass) in self.inertias.iter_mut().zip(&kinematics.masses) {
            *inertia = Apparent::of(&mass.detach());
        }
        for (body, link) in tree.links.iter().enumerate().rev() {
            for dof in link.dofs.clone().rev() {
                self.axes[dof] = kinematics.axes[dof].detach();
                let (own, axis) = (&tree.dofs[dof], &self.axes[dof]);
                let force = self.inertias[body].times(axis);
                let pivot = axis.dot(&force) + (own.armature + time * own.damping);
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

    /// The acceleration that a generalized force gives, with the derivative that the force alone brings.
    #[inline(never)]
    pub fn solve(&mut self, tree: &Tree, force: &[Real<B>]) -> Vector<B> {
        let mut result = Vector::from_slice(force);
        self.carried.fill(Spatial::zero());
        for (body, link) in tree.links.iter().enumerate().rev() {
            let mut passed = self.carried[body];
            for dof in link.dofs.clone().rev() {
                result[dof] -= Spatial::constant(&self.axes[dof]).dot(&passed);
                passed += Spatial::constant(&self.pivots[dof].1) * result[dof];
            }
            if tree.links[link.parent].moves() {
                self.carried[link.parent] += passed;
            }
        }
        for (body, link) in tree.links.iter().enumerate().skip(1) {
            let mut acceleration = self.carried[link.parent];
            for dof in link.dofs.clone() {
                let (pivot, share) = &self.pivots[dof];
                result[dof] = result[dof] / constant::<B>(*pivot) - Spatial::constant(share).dot(&acceleration);
                acceleration += Spatial::constant(&self.axes[dof]) * result[dof];
            }
            self.carried[body] = acceleration;
        }
        result
    }

    /// `(M + time·damping)⁻¹ force`, with its whole derivative.
    #[inline(never)]
    pub fn accelerate(&mut self, tree: &Tree, kinematics: &Kinematics<B>, time: f64, force: &[Real<B>]) -> Vector<B> {
        self.factorize(tree, kinematics, time);
        let is_differentiated: bool = Real::<B>::HAS_DERIVATIVE;
        if is_differentiated {
            let root = self.solve(tree, &Vector::from_fn(force.len(), |i| frozen(force[i])));
            let excess = self.excess(tree, kinematics, &root, force);
            let change = self.solve(tree, &excess);
            Vector::from_fn(force.len(), |i| Real::with_derivative(root[i].detach(), &[(change[i], Real::from(1.0))]))
        } else {
            self.solve(tree, force)
        }
    }

    /// `force − M·acceleration`, but for the armature, which is a constant.
    #[inline(never)]
    fn excess(
        &mut self,
        tree: &Tree,
        kinematics: &Kinematics<B>,
        acceleration: &[Real<B>],
        force: &[Real<B>],
    ) -> Vector<B> {
        let mut excess = Vector::from_slice(force);
        for (body, link) in tree.links.iter().enumerate().skip(1) {
            let mut motion = self.carried[link.parent];
            for dof in link.dofs.clone() {
                motion += kinematics.axes[dof] * acceleration[dof];
            }
            self.carried[body] = motion;
        }
        for (carried, mass) in self.carried.iter_mut().zip(&kinematics.masses) {
            *carried = mass.times(carried);
        }
        for (body, link) in tree.links.iter().enumerate().rev() {
            let load = self.carried[body];
            for dof in link.dofs.clone() {
                excess[dof] -= kinematics.axes[dof].dot(&load);
            }
            if tree.links[link.parent].moves() {
                self.carried[link.parent] += load;
            }
        }
        excess
    }
}

//! The rows of all constraints. A row has a Jacobian `J` and a target, and its *violation* is `z = J·a − target`.
//!
//! All lanes share one list of rows. A row is in it if it acts on any sample, and has the weight zero for the others.

use mollifier_real::{Backend, Mask, Real, Vector, branchy};

use super::cone::{Cone, MOST_ROWS};
use super::numbers::{TINY, below, padded};

/// How the force of a row that acts alone follows from its violation.
#[derive(Clone, Copy, Debug)]
pub enum Law<B: Backend> {
    /// `−weight·z`.
    Hold,
    /// `max(0, −weight·z)`.
    Push,
    /// `−weight·z`, up to this size.
    Friction(Real<B>),
}

/// Where a row's Jacobian is.
#[derive(Clone, Copy, Debug)]
pub struct Support<'m> {
    /// The degrees of freedom in which it is not zero, in order.
    pub dofs: &'m [usize],
    /// The place of its first entry.
    pub first: usize,
}

/// A row that acts alone.
#[derive(Clone, Copy, Debug)]
pub struct Single<B: Backend> {
    pub row: usize,
    pub law: Law<B>,
    pub weight: Real<B>,
}

#[branchy]
impl<B: Backend> Single<B> {
    /// The force at a violation, and whether it changes with that.
    pub fn force(&self, z: Real<B>) -> (Real<B>, Mask<B>) {
        let spring: Real<B> = -(self.weight * z);
        match &self.law {
            Law::Hold => (spring, Mask::from(true)),
            Law::Push => {
                let pushes = below(Real::default(), spring);
                (pushes.select(spring, 0.0), pushes)
            }
            Law::Friction(most) => (spring.clamp(-most, most), below(spring.abs(), most)),
        }
    }
}

/// A row's entries are pushed onto `jacobian` before it is added.
#[derive(Debug)]
pub struct Rows<'m, B: Backend> {
    pub jacobian: Vec<Real<B>>,
    pub supports: Vec<Support<'m>>,
    pub targets: Vec<Real<B>>,
    /// Each row is one of these, or in one of the cones.
    pub singles: Vec<Single<B>>,
    pub cones: Vec<Cone<B>>,
}

impl<B: Backend> Rows<'_, B> {
    pub fn new() -> Self {
        Self { jacobian: Vec::new(), supports: Vec::new(), targets: Vec::new(), singles: Vec::new(), cones: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.jacobian.clear();
        self.supports.clear();
        self.targets.clear();
        self.singles.clear();
        self.cones.clear();
    }

    pub fn len(&self) -> usize {
        self.supports.len()
    }

    #[inline(always)]
    pub fn entries(&self, support: &Support<'_>) -> &[Real<B>] {
        &self.jacobian[support.first..][..support.dofs.len()]
    }
}

#[branchy]
impl<'m, B: Backend> Rows<'m, B> {
    /// Makes a row of the Jacobian's entries from `first` on. It must be in a cone or among the singles.
    #[inline(never)]
    pub fn add(&mut self, dofs: &'m [usize], first: usize, target: Real<B>) {
        self.supports.push(Support { dofs, first });
        self.targets.push(target);
    }

    /// The same for a row that acts alone.
    #[inline(never)]
    pub fn add_single(&mut self, dofs: &'m [usize], first: usize, law: Law<B>, target: Real<B>, weight: Real<B>) {
        self.singles.push(Single { row: self.len(), law, weight });
        self.add(dofs, first, target);
    }

    /// Which samples have a row that acts.
    #[inline(always)]
    pub fn any_acts(&self) -> Mask<B> {
        let mut any = Mask::<B>::default();
        for single in &self.singles {
            any |= !below(single.weight, TINY);
        }
        for cone in &self.cones {
            any |= !below(cone.weight, TINY);
        }
        any
    }

    /// The violations at an acceleration. Zeros follow, as in all lists of one number for each row.
    pub fn violations(&self, acceleration: &[Real<B>]) -> Vector<B> {
        self.times(acceleration, true)
    }

    /// `J·x`.
    pub fn rates(&self, x: &[Real<B>]) -> Vector<B> {
        self.times(x, false)
    }

    #[inline(never)]
    fn times(&self, x: &[Real<B>], from_targets: bool) -> Vector<B> {
        let mut rates = padded::<B>(self.len());
        for ((rate, support), target) in rates.iter_mut().zip(&self.supports).zip(&self.targets) {
            let mut sum = if from_targets { -target } else { Real::default() };
            for (entry, &dof) in self.entries(support).iter().zip(support.dofs) {
                sum = entry.mul_add(x[dof], sum);
            }
            *rate = sum;
        }
        rates
    }

    /// The force of each row at the violations `z`.
    #[inline(never)]
    pub fn forces(&self, z: &[Real<B>]) -> Vector<B> {
        let mut forces = Vector::<B>::zeros(z.len());
        for single in &self.singles {
            forces[single.row] = single.force(z[single.row]).0;
        }
        for cone in &self.cones {
            cone.forces(&z[cone.rows()], &mut forces[cone.rows()]);
        }
        forces
    }

    /// The cost of the rows at an acceleration, whose slope is minus their forces.
    #[inline(never)]
    pub fn cost(&self, acceleration: &[Real<B>]) -> Real<B> {
        let z = self.violations(acceleration);
        let forces = self.forces(&z);
        let mut twice = -forces.dot(&z);
        for single in &self.singles {
            if matches!(single.law, Law::Friction(_)) {
                twice -= forces[single.row] * (z[single.row] + forces[single.row] / single.weight);
            }
        }
        0.5 * twice
    }

    /// The forces at `z + change`, to first order.
    #[inline(never)]
    pub fn linearized_forces(&self, z: &[Real<B>], change: &[Real<B>]) -> Vector<B> {
        let mut forces = self.forces(z);
        for single in &self.singles {
            forces[single.row] -= single.force(z[single.row]).1.select(single.weight * change[single.row], 0.0);
        }
        for cone in &self.cones {
            let mut fall = [Real::<B>::default(); MOST_ROWS];
            fall[..cone.size].copy_from_slice(&change[cone.rows()]);
            cone.stiffness(&z[cone.rows()]).apply(&mut fall[..cone.size]);
            for (force, fall) in forces[cone.rows()].iter_mut().zip(&fall) {
                *force -= fall;
            }
        }
        forces
    }

    /// Adds `Jᵀ·forces` to a generalized force.
    #[inline(never)]
    pub fn exert(&self, forces: &[Real<B>], sum: &mut [Real<B>]) {
        for (&force, support) in forces.iter().zip(&self.supports) {
            for (entry, &dof) in self.entries(support).iter().zip(support.dofs) {
                sum[dof] = entry.mul_add(force, sum[dof]);
            }
        }
    }
}

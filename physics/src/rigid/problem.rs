//! The convex problem whose minimum is the acceleration: `½ aᵀM a − fᵀa + s(J a − target)`.

use mollifier_real::{Backend, Mask, Matrix, Real, Vec3, Vector, branchy};

use super::cone::Cone;
use super::numbers::{TINY, below, vector};

/// How a row's force follows from its violation `z`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Law {
    /// `max(0, −weight·z)`.
    Push,
    /// `−weight·z`, up to this size.
    Friction(f64),
    /// It is one of a [`Cone`]'s three.
    Cone,
}

/// Where a row's Jacobian is.
#[derive(Clone, Copy, Debug)]
pub struct Support<'m> {
    /// The degrees of freedom in which it is not zero, in order.
    pub dofs: &'m [usize],
    /// The place of its first entry.
    pub first: usize,
    pub law: Law,
}

/// One row. For a sample on which it does not act, its weight is zero.
#[derive(Clone, Copy, Debug)]
pub struct Row<'m, B: Backend> {
    pub support: Support<'m>,
    pub target: Real<B>,
    pub weight: Real<B>,
}

#[branchy]
impl<B: Backend> Row<'_, B> {
    /// The force at a violation, and whether it changes with that.
    pub fn force(&self, z: Real<B>) -> (Real<B>, Mask<B>) {
        let (law, spring): (Law, Real<B>) = (self.support.law, -(self.weight * z));
        match law {
            Law::Push => {
                let pushes = below(Real::default(), spring);
                (pushes.select(spring, 0.0), pushes)
            }
            Law::Friction(most) => (spring.clamp(-most, most), below(spring.abs(), most)),
            Law::Cone => (Real::default(), Mask::default()),
        }
    }
}

#[derive(Debug)]
pub struct Problem<'m, B: Backend> {
    pub mass: Matrix<B>,
    pub force: Vector<B>,
    pub rows: Vec<Row<'m, B>>,
    pub cones: Vec<Cone<B>>,
    pub jacobian: Vec<Real<B>>,
}

#[branchy]
impl<'m, B: Backend> Problem<'m, B> {
    #[inline(never)]
    pub fn new(n: usize) -> Self {
        Self {
            mass: Matrix::zeros(n, n),
            force: Vector::zeros(n),
            rows: Vec::new(),
            cones: Vec::new(),
            jacobian: Vec::new(),
        }
    }

    /// Removes the rows.
    pub fn clear(&mut self) {
        self.rows.clear();
        self.cones.clear();
        self.jacobian.clear();
    }

    /// Makes a row of the last entries of the Jacobian.
    pub fn close_row(&mut self, dofs: &'m [usize], law: Law, target: Real<B>, weight: Real<B>) {
        let support = Support { dofs, first: self.jacobian.len() - dofs.len(), law };
        self.rows.push(Row { support, target, weight });
    }

    fn entries(&self, support: &Support<'_>) -> &[Real<B>] {
        &self.jacobian[support.first..][..support.dofs.len()]
    }

    /// Which samples have a row that acts.
    pub fn has_rows(&self) -> Mask<B> {
        let mut any = Mask::<B>::default();
        for row in &self.rows {
            any |= !below(row.weight, TINY);
        }
        any
    }

    /// `J x`, less the targets if asked. Zeros follow, since buffers of a few lengths are easier to reuse.
    #[inline(never)]
    pub fn rates(&self, x: &[Real<B>], from_targets: bool) -> Vector<B> {
        let mut rates = Vector::<B>::zeros(self.rows.len().next_power_of_two().max(4));
        for (rate, row) in rates.iter_mut().zip(&self.rows) {
            let mut sum = if from_targets { -row.target } else { Real::default() };
            for (entry, &dof) in self.entries(&row.support).iter().zip(row.support.dofs) {
                sum = entry.mul_add(x[dof], sum);
            }
            *rate = sum;
        }
        rates
    }

    /// The force of each row at the violations `z`.
    #[inline(never)]
    pub fn forces(&self, z: &Vector<B>) -> Vector<B> {
        let mut forces = z.clone();
        for (force, row) in forces.iter_mut().zip(&self.rows) {
            *force = row.force(*force).0;
        }
        for cone in &self.cones {
            forces[cone.row..][..3].copy_from_slice(&cone.grip(&vector(&z[cone.row..])).force.to_array());
        }
        forces
    }

    /// The gradient of the cost at `a`, whose violations are `z`.
    #[inline(never)]
    pub fn residual(&self, a: &[Real<B>], z: &Vector<B>) -> Vector<B> {
        let mut residual = self.mass.mul_vector(a);
        for (residual, force) in residual.iter_mut().zip(&self.force) {
            *residual -= force;
        }
        self.subtract_rows(z, &mut residual);
        residual
    }

    /// Takes off the generalized force of the rows at the violations `z`.
    #[inline(always)]
    pub fn subtract_rows(&self, z: &Vector<B>, residual: &mut [Real<B>]) {
        for (force, row) in self.forces(z).iter().zip(&self.rows) {
            let reaction = -force;
            for (entry, &dof) in self.entries(&row.support).iter().zip(row.support.dofs) {
                residual[dof] = entry.mul_add(reaction, residual[dof]);
            }
        }
    }

    /// The Hessian of the cost. Without derivatives, only its lower triangle is right, which is all that Cholesky reads.
    #[inline(never)]
    pub fn hessian(&self, z: &[Real<B>]) -> Matrix<B> {
        let mut hessian = self.mass.clone();
        for (row, &z) in self.rows.iter().zip(z) {
            let is_stiff = row.force(z).1;
            if is_stiff.detach().might_hold() {
                stiffen(&mut hessian, row.support.dofs, is_stiff.select(row.weight, 0.0), self.entries(&row.support));
            }
        }
        for cone in &self.cones {
            let (rows, grip) = (&self.rows[cone.row..], cone.grip(&vector(&z[cone.row..])));
            let [a, b, c] =
                [self.entries(&rows[0].support), self.entries(&rows[1].support), self.entries(&rows[2].support)];
            for (stiffness, direction) in grip.springs {
                let entries = Vector::from_fn(a.len(), |i| direction.dot(Vec3::new(a[i], b[i], c[i])));
                stiffen(&mut hessian, rows[0].support.dofs, stiffness, &entries);
            }
        }
        let is_differentiated: bool = Real::<B>::HAS_DERIVATIVE;
        if is_differentiated {
            for i in 0..hessian.rows() {
                for k in 0..i {
                    hessian[(k, i)] = hessian[(i, k)];
                }
            }
        }
        hessian
    }
}

/// Adds `weight·entries·entriesᵀ` to the lower triangle.
#[branchy]
#[inline(always)]
fn stiffen<B: Backend>(hessian: &mut Matrix<B>, dofs: &[usize], weight: Real<B>, entries: &[Real<B>]) {
    for (i, &dof) in dofs.iter().enumerate() {
        let (line, scaled) = (hessian.row_mut(dof), weight * entries[i]);
        for (entry, &other) in entries[..=i].iter().zip(dofs) {
            line[other] += scaled * entry;
        }
    }
}

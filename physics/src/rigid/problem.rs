//! The convex problem whose minimum is the acceleration: `½ aᵀM a − fᵀa + s(J a − target)`.
//!
//! It is solved on numbers without derivatives only.

use mollifier_real::{Backend, Real, Vector, branchy};

use super::cone::{Cone, MOST_ROWS};
use super::layout::Layout;
use super::numbers::{below, padded};
use super::rows::Rows;
use super::sparse;

#[derive(Clone, Copy, Debug)]
pub struct Problem<'a, B: Backend> {
    pub layout: &'a Layout,
    pub mass: &'a [Real<B>],
    pub force: &'a [Real<B>],
    pub rows: &'a Rows<'a, B>,
    /// The Hessian's layout, if rows join branches of the tree.
    pub merged: Option<&'a Layout>,
}

impl<'a, B: Backend> Problem<'a, B> {
    pub fn hessian_layout(&self) -> &'a Layout {
        self.merged.unwrap_or(self.layout)
    }
}

#[branchy]
impl<B: Backend> Problem<'_, B> {
    /// The factors of the cost's Hessian at the violations `z`.
    #[inline(never)]
    pub fn factorize_hessian(&self, z: &[Real<B>]) -> Vector<B> {
        let layout = self.hessian_layout();
        let rows = self.rows;
        let mut hessian = if let Some(merged) = self.merged {
            let mut wider = padded::<B>(merged.columns.len());
            for (&entry, &place) in self.mass.iter().zip(&merged.places) {
                wider[place] = entry;
            }
            wider
        } else {
            Vector::from_slice(self.mass)
        };
        for single in &rows.singles {
            let support = &rows.supports[single.row];
            let is_stiff = single.force(z[single.row]).1;
            if support.dofs.len() == 1 || is_stiff.detach().might_hold() {
                let weight = is_stiff.select(single.weight, 0.0);
                sparse::add_outer(layout, &mut hessian, support.dofs, weight, rows.entries(support));
            }
        }
        for cone in &rows.cones {
            self.add_cone(cone, &z[cone.rows()], &mut hessian);
        }
        sparse::factorize(layout, &mut hessian);
        hessian
    }

    #[inline(never)]
    fn add_cone(&self, cone: &Cone<B>, z: &[Real<B>], hessian: &mut [Real<B>]) {
        let stiffness = cone.stiffness(z);
        if below(Real::default(), stiffness.normal).detach().might_hold() {
            let lines = &self.hessian_layout().lines;
            let support = &self.rows.supports[cone.row];
            let count: usize = support.dofs.len();
            let entries = &self.rows.jacobian[support.first..][..cone.size * count];
            // The rows that a cone lacks have no stiffness, so any numbers serve for them.
            let rows: [&[Real<B>]; MOST_ROWS] = padded_rows(entries, count);
            for (i, &dof) in support.dofs.iter().enumerate() {
                // Fixed places keep these in registers.
                let mut pull = [rows[0][i], rows[1][i], rows[2][i], rows[3][i], rows[4][i], rows[5][i]];
                if cone.size == 3 {
                    stiffness.apply(&mut pull[..3]);
                } else {
                    stiffness.apply(&mut pull);
                }
                let line = lines[dof];
                for (j, &other) in support.dofs[..=i].iter().enumerate() {
                    let mut sum = pull[0] * rows[0][j] + pull[1] * rows[1][j] + pull[2] * rows[2][j];
                    if cone.size > 3 {
                        sum += pull[3] * rows[3][j] + pull[4] * rows[4][j] + pull[5] * rows[5][j];
                    }
                    hessian[line.meeting(&lines[other])] += sum;
                }
            }
        }
    }
}

/// The rows of a cone's Jacobian, of `count` entries each, with the last one repeated.
#[inline(always)]
fn padded_rows<T>(entries: &[T], count: usize) -> [&[T]; MOST_ROWS] {
    let row = |index: usize| &entries[(index * count).min(entries.len() - count)..][..count];
    [row(0), row(1), row(2), row(3), row(4), row(5)]
}

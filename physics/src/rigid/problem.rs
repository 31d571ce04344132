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
        let (layout, rows) = (self.hessian_layout(), self.rows);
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
            let [normal, first, second] =
                [&entries[..count], &entries[count..][..count], &entries[2 * count..][..count]];
            let mut pull = [Real::<B>::default(); MOST_ROWS];
            for (i, &dof) in support.dofs.iter().enumerate() {
                for (row, pull) in pull[..cone.size].iter_mut().enumerate() {
                    *pull = entries[row * count + i];
                }
                stiffness.apply(&mut pull[..cone.size]);
                for (j, &other) in support.dofs[..=i].iter().enumerate() {
                    let mut sum = pull[0] * normal[j] + pull[1] * first[j] + pull[2] * second[j];
                    for row in 3..cone.size {
                        sum += pull[row] * entries[row * count + j];
                    }
                    hessian[lines[dof].meeting(&lines[other])] += sum;
                }
            }
        }
    }
}

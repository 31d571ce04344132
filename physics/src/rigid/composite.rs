//! The mass matrix, by composite rigid bodies.

use mollifier_real::{Backend, Real, branchy};

use super::kinematics::Kinematics;
use super::layout::Layout;
use super::spatial::Mass;
use super::tree::Tree;

/// Writes `matrix`, which is laid out as the model's. `subtrees` is room to work in.
#[branchy]
#[inline(never)]
pub fn mass_matrix<B: Backend>(
    tree: &Tree,
    layout: &Layout,
    (kinematics, armatures): (&Kinematics<B>, &[Real<B>]),
    subtrees: &mut Vec<Mass<B>>,
    matrix: &mut [Real<B>],
) {
    subtrees.clone_from(&kinematics.masses);
    for (body, link) in tree.links.iter().enumerate().rev() {
        for dof in link.dofs.clone() {
            let momentum = subtrees[body].times(&kinematics.axes[dof]);
            let line = &layout.lines[dof];
            let places = line.left().start..line.diagonal() + 1;
            for (entry, &other) in matrix[places.clone()].iter_mut().zip(&layout.columns[places]) {
                let axis = &kinematics.axes[other];
                *entry = if tree.dofs[other].turns { axis.dot(&momentum) } else { axis.linear.dot(momentum.linear) };
            }
            matrix[line.diagonal()] += armatures[dof];
        }
        if tree.links[link.parent].moves() {
            subtrees[link.parent] = subtrees[link.parent].joined(&subtrees[body]);
        }
    }
}

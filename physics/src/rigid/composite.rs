//! The mass matrix, by composite rigid bodies.

use mollifier_real::{Backend, Matrix, branchy};

use super::kinematics::Kinematics;
use super::spatial::Mass;
use super::tree::Tree;

/// Writes the entries of `matrix` that are not always zero. `subtrees` is room to work in.
#[branchy]
#[inline(never)]
pub fn mass_matrix<B: Backend>(
    tree: &Tree,
    kinematics: &Kinematics<B>,
    subtrees: &mut Vec<Mass<B>>,
    matrix: &mut Matrix<B>,
) {
    subtrees.clone_from(&kinematics.masses);
    for (body, link) in tree.links.iter().enumerate().rev() {
        for dof in link.dofs.clone() {
            let momentum = subtrees[body].times(&kinematics.axes[dof]);
            for other in tree.ancestry(Some(dof)) {
                let axis = &kinematics.axes[other];
                let entry = if tree.dofs[other].turns { axis.dot(&momentum) } else { axis.linear.dot(momentum.linear) };
                matrix[(dof, other)] = entry;
                matrix[(other, dof)] = entry;
            }
            matrix[(dof, dof)] += tree.dofs[dof].armature;
        }
        if tree.links[link.parent].moves() {
            subtrees[link.parent] = subtrees[link.parent].joined(&subtrees[body]);
        }
    }
}

//! The mass matrix, by composite rigid bodies.

use mollifier_real::{Backend, Real, branchy};

use super::kinematics::Kinematics;
use super::layout::Layout;
use super::tree::Tree;

/// Writes `matrix`, which is laid out as the model's. Each body's mass becomes that of its subtree.
#[branchy]
#[inline(never)]
pub fn mass_matrix<B: Backend>(
    tree: &Tree,
    layout: &Layout,
    kinematics: &mut Kinematics<B>,
    armatures: &[Real<B>],
    matrix: &mut [Real<B>],
) {
    for (body, link) in tree.links.iter().enumerate().rev() {
        let (above, subtrees) = kinematics.masses.split_at_mut(body);
        for dof in link.dofs.clone() {
            let momentum = subtrees[0].times(&kinematics.axes[dof]);
            let line = &layout.lines[dof];
            let places = line.left().start..line.diagonal() + 1;
            for (entry, &other) in matrix[places.clone()].iter_mut().zip(&layout.columns[places]) {
                *entry = kinematics.axes[other].dot(&momentum);
            }
            matrix[line.diagonal()] += armatures[dof];
        }
        if tree.links[link.parent].moves() {
            above[link.parent].join(&subtrees[0]);
        }
    }
}

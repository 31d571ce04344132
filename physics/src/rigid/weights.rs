//! The inverse weights: how easily each body and degree of freedom is accelerated at the reference pose.

use mollifier_real::{Matrix, Real, Vector};

use super::articulated::{self, Articulated};
use super::kinematics::Kinematics;
use super::tree::Tree;
use super::{Model, Parameters, RigidError, composite};
use crate::description::JointKind;
use crate::error::require;

/// Whether MuJoCo takes a body's inverse weights to be `1/mass`.
fn is_simple(tree: &Tree, body: usize) -> bool {
    let (link, parent) = (&tree.links[body], &tree.links[tree.links[body].parent]);
    let slides_along_axes = tree.joints[link.joints.clone()].iter().map(|coupling| &coupling.joint).all(|joint| {
        let is_aligned = joint.axis.iter().filter(|part| part.abs() > 1e-14).count() == 1;
        joint.kind == JointKind::Slide && joint.position == [0.0; 3] && is_aligned
    });
    let is_centred = link.inertia[1..4].iter().all(|part| part.abs() < 1e-6) && link.has_aligned_inertia;
    let has_child = tree.links.get(body + 1).is_some_and(|next| next.parent == body);
    link.moves() && parent.parent == 0 && !parent.moves() && !has_child && is_centred && slides_along_axes
}

impl Model {
    /// Computes the inverse weights from the bodies' present inertias.
    pub fn recompute_weights(&mut self) -> Result<(), RigidError> {
        let (tree, n) = (&self.tree, self.nv());
        let (mut kinematics, mut inverse) = (Kinematics::<f64>::new(tree), Articulated::default());
        kinematics.place(tree, &Vector::from_slice(&tree.qpos));
        let parameters = Parameters::new(self);
        kinematics.find_centres(tree, &parameters);
        kinematics.weigh(tree, &parameters);
        let mut mass = Matrix::zeros(n, n);
        composite::mass_matrix(tree, &kinematics, &mut Vec::new(), &mut mass);
        articulated::factorize(&mut inverse, tree, &kinematics, 0.0);
        for (index, dof) in tree.dofs.iter().enumerate().rev() {
            let pivot = inverse.pivots[index].0.to_f64();
            let name = &tree.joints[dof.joint].joint.name;
            let field = if name.is_empty() { format!("joint {}", dof.joint) } else { format!("joint {name}") };
            require(pivot.is_finite() && pivot > 1e-13 * mass[(index, index)].to_f64().max(1e-9), field, || {
                "moves no mass that other joints do not; give its body a mass, or the joint an armature".to_owned()
            })?;
        }

        let mut room = Vec::new();
        let mut mobility =
            |force: Vector<f64>| articulated::solve(&inverse, tree, &force, &mut room).dot(&force).to_f64();
        let mut dofs: Vec<f64> = (0..n).map(|i| mobility(Vector::from_fn(n, |k| f64::from(k == i)))).collect();
        let mut bodies = Vec::new();
        for (body, link) in tree.links.iter().enumerate() {
            let mut push = |axis: usize| {
                let mut force = Vector::zeros(n);
                for dof in tree.chain(body) {
                    force[dof] = kinematics.axes[dof].at(kinematics.centres[body]).to_array()[axis];
                }
                Real::<f64>::from(mobility(force))
            };
            let mut weight = ((push(0) + push(1) + push(2)) / 3.0).to_f64();
            for group in link.groups.iter().cloned() {
                let mean = dofs[group.clone()].iter().sum::<f64>() / group.len() as f64;
                dofs[group].fill(mean);
            }
            if is_simple(tree, body) {
                weight = link.inertia[0].max(super::impedance::LEAST).recip();
                dofs[link.dofs.clone()].fill(weight);
            }
            bodies.push(weight);
        }
        self.mass_trace = (0..n).map(|i| mass[(i, i)].to_f64()).sum();
        self.tree.links.iter_mut().zip(bodies).for_each(|(link, weight)| link.inverse_weight = weight);
        self.tree.dofs.iter_mut().zip(dofs).for_each(|(dof, weight)| dof.inverse_weight = weight);
        Ok(())
    }
}

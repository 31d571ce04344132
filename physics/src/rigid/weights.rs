//! The inverse weights: how easily each body and degree of freedom is accelerated at the reference pose.

use mollifier_real::{Real, Vec3, Vector};

use super::calibration::Posed;
use super::layout::Layout;
use super::parameters::Kind;
use super::{Model, RigidError, composite, sparse};
use crate::description::JointKind;
use crate::error::require;

/// Whether MuJoCo takes a body's inverse weights to be `1/mass`.
fn is_simple(model: &Model, body: usize) -> bool {
    let tree = &model.tree;
    let link = &tree.links[body];
    let parent = &tree.links[tree.links[body].parent];
    let slides_along_axes = tree.joints[link.joints.clone()].iter().map(|coupling| &coupling.joint).all(|joint| {
        let is_aligned = joint.axis.iter().filter(|part| part.abs() > 1e-14).count() == 1;
        joint.kind == JointKind::Slide && joint.position == [0.0; 3] && is_aligned
    });
    let is_centred =
        model.entry(Kind::INERTIA, body)[1..4].iter().all(|part| part.abs() < 1e-6) && link.has_aligned_inertia;
    let has_child = tree.links.get(body + 1).is_some_and(|next| next.parent == body);
    let is_lone = parent.parent == 0 && !parent.moves() && !has_child;
    model.description.bodies[body].may_be_simple && link.moves() && is_lone && is_centred && slides_along_axes
}

/// The inverse of the mass matrix at one pose.
pub(super) struct Mobility {
    factors: Vector<f64>,
}

impl Mobility {
    /// `forceᵀ·M⁻¹·force`, for a generalized force that is given as pairs of a degree of freedom and a size.
    fn along(&self, layout: &Layout, force: &mut dyn Iterator<Item = (usize, f64)>) -> f64 {
        let mut rest = vec![0.0; layout.lines.len()];
        force.for_each(|(dof, size)| rest[dof] += size);
        let mut sum = 0.0;
        for (dof, line) in layout.lines.iter().enumerate().rev() {
            let own = rest[dof];
            if own != 0.0 {
                sum += own * own * self.factors[line.diagonal()].to_f64();
                for (entry, &column) in self.factors[line.left()].iter().zip(&layout.columns[line.left()]) {
                    rest[column] += own * entry.to_f64();
                }
            }
        }
        sum
    }

    /// The same for a row of a Jacobian.
    pub fn along_row(&self, layout: &Layout, dofs: &[usize], row: &[Real<f64>]) -> f64 {
        self.along(layout, &mut dofs.iter().zip(row).map(|(&dof, entry)| (dof, entry.to_f64())))
    }

    /// The mean over the world's axes, for a vector that each of a body's degrees of freedom gives.
    fn mean(&self, Model { tree, layout, .. }: &Model, body: usize, motion: &dyn Fn(usize) -> Vec3<f64>) -> f64 {
        let along = |axis: usize| {
            self.along(layout, &mut tree.chain(body).map(|dof| (dof, motion(dof).to_array()[axis].to_f64())))
        };
        (along(0) + along(1) + along(2)) / 3.0
    }
}

impl Model {
    /// Computes the inverse weights from the present inertias and armatures.
    pub fn recompute_weights(&mut self) -> Result<(), RigidError> {
        self.weigh(&mut self.posed(self.qpos())).map(drop)
    }

    /// Sets the inverse weights from the reference pose.
    pub(super) fn weigh(&mut self, reference: &mut Posed) -> Result<Mobility, RigidError> {
        let tree = &self.tree;
        let layout = &self.layout;
        let Posed { parameters, kinematics, applied } = reference;
        kinematics.find_centres(tree, parameters);
        kinematics.weigh(tree, parameters);
        let mut factors = Vector::zeros(layout.columns.len());
        composite::mass_matrix(tree, layout, kinematics, &applied.armatures, &mut factors);
        let diagonal: Vec<f64> = layout.lines.iter().map(|line| factors[line.diagonal()].to_f64()).collect();
        sparse::factorize(layout, &mut factors);
        for (index, dof) in tree.dofs.iter().enumerate().rev() {
            let pivot = factors[layout.lines[index].diagonal()].to_f64().recip();
            let name = &tree.joints[dof.joint].joint.name;
            let field = if name.is_empty() { format!("joint {}", dof.joint) } else { format!("joint {name}") };
            require(pivot.is_finite() && pivot > 1e-13 * diagonal[index].max(1e-9), field, || {
                "moves no mass that other joints do not; give its body a mass, or the joint an armature".to_owned()
            })?;
        }

        let mobility = Mobility { factors };
        let mut dofs: Vec<f64> =
            (0..self.nv()).map(|dof| mobility.along(layout, &mut [(dof, 1.0)].into_iter())).collect();
        let mut bodies = Vec::new();
        for (body, link) in tree.links.iter().enumerate() {
            let mut moving = mobility.mean(self, body, &|dof| kinematics.axes[dof].at(kinematics.centres[body]));
            let mut turning = mobility.mean(self, body, &|dof| kinematics.axes[dof].angular);
            for group in link.groups.iter().cloned() {
                let mean = dofs[group.clone()].iter().sum::<f64>() / group.len() as f64;
                dofs[group].fill(mean);
            }
            if is_simple(self, body) {
                moving = self.entry(Kind::INERTIA, body)[0].max(super::impedance::LEAST).recip();
                turning = 0.0;
                dofs[link.dofs.clone()].fill(moving);
            }
            bodies.push((moving, turning));
        }
        self.mass_trace = diagonal.iter().sum();
        for (link, weights) in self.tree.links.iter_mut().zip(bodies) {
            (link.inverse_weight, link.inverse_turning_weight) = weights;
        }
        self.tree.dofs.iter_mut().zip(dofs).for_each(|(dof, weight)| dof.inverse_weight = weight);
        for cord in &mut self.cords {
            cord.inverse_weight =
                mobility.along_row(&self.layout, &cord.dofs, &applied.tendons.jacobian[cord.row.clone()]);
        }
        Ok(mobility)
    }
}

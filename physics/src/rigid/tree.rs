//! The bodies, joints and geoms of a model, numbered and made ready to simulate.

use std::ops::Range;

use mollifier_real::{Mat3, Quat, Real};

use super::fluid::FluidBox;
use super::impedance::Impedance;
use crate::description::{Description, Geom, Joint, JointKind, Site};

/// A body.
#[derive(Clone, Debug)]
pub struct Link {
    pub parent: usize,
    /// Its ancestor that is a child of the world.
    pub root: usize,
    /// The nearest body, from itself up, that has a joint or is a mocap body, or else the world.
    pub weld: usize,
    pub position: [f64; 3],
    /// `None` if it is not turned against its parent.
    pub orientation: Option<[f64; 4]>,
    pub joints: Range<usize>,
    pub dofs: Range<usize>,
    /// Its degrees of freedom, in runs that do not move each other's axes.
    pub groups: Vec<Range<usize>>,
    /// The last degree of freedom that moves it.
    pub last_dof: Option<usize>,
    /// Its number among the mocap bodies.
    pub mocap: Option<usize>,
    pub has_aligned_inertia: bool,
    pub inverse_weight: f64,
    pub inverse_turning_weight: f64,
    pub fluid: Option<FluidBox>,
}

impl Link {
    pub fn moves(&self) -> bool {
        self.last_dof.is_some()
    }
}

/// A joint, whose axis has length 1.
#[derive(Clone, Debug)]
pub struct Coupling {
    pub joint: Joint,
    pub qpos: usize,
    pub dof: usize,
    pub limit: Impedance,
    pub friction: Impedance,
}

impl Coupling {
    /// How many of its coordinates are not part of a quaternion.
    #[inline]
    pub fn shifts(&self) -> usize {
        match self.joint.kind {
            JointKind::Free => 3,
            JointKind::Ball => 0,
            JointKind::Slide | JointKind::Hinge => 1,
        }
    }
}

impl Coupling {
    /// Whether it only turns its body about the origin, and so needs no rotation matrix from before.
    #[inline]
    pub fn turns_in_place(&self) -> bool {
        self.joint.kind != JointKind::Slide && self.joint.position == [0.0; 3]
    }
}

#[derive(Clone, Debug)]
pub struct Dof {
    pub body: usize,
    pub joint: usize,
    pub parent: Option<usize>,
    pub turns: bool,
    /// Whether it has a row of dry friction.
    pub has_friction: bool,
    pub inverse_weight: f64,
}

/// A geom.
#[derive(Clone, Debug)]
pub struct Part {
    pub geom: Geom,
    pub body: usize,
    /// Its rotation in the body's frame, by rows.
    pub rotation: [[f64; 3]; 3],
}

/// A site, with a unit quaternion.
#[derive(Clone, Copy, Debug)]
pub struct Marker {
    pub body: usize,
    pub position: [f64; 3],
    pub orientation: [f64; 4],
}

#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub links: Vec<Link>,
    pub joints: Vec<Coupling>,
    pub dofs: Vec<Dof>,
    pub parts: Vec<Part>,
    pub sites: Vec<Marker>,
    /// The reference pose.
    pub qpos: Vec<f64>,
    /// The pose in which the joints' springs are at rest.
    pub spring_qpos: Vec<f64>,
}

pub fn unit<const N: usize>(numbers: [f64; N]) -> [f64; N] {
    let length = numbers.iter().fold(0.0, |length: f64, &number| length.hypot(number));
    numbers.map(|number| number / length)
}

pub fn plain_rows(matrix: Mat3<f64>) -> [[f64; 3]; 3] {
    matrix.rows.map(|row| row.to_array().map(Real::to_f64))
}

pub fn rotation_of(quaternion: [f64; 4]) -> [[f64; 3]; 3] {
    let [w, x, y, z] = unit(quaternion);
    plain_rows(Quat::new(w, [x, y, z]).to_matrix())
}

fn is_identity(quaternion: [f64; 4]) -> bool {
    quaternion[1..] == [0.0; 3] && quaternion[0] > 0.0
}

impl Tree {
    /// The description must be valid.
    pub fn new(description: &Description) -> Self {
        let mut tree = Self::default();
        let mut mocaps = 0..;
        for (index, (body, inertia)) in description.bodies.iter().zip(description.inertias()).enumerate() {
            let above = tree.links.get(body.parent);
            let mut link = Link {
                parent: body.parent,
                root: above.filter(|_| body.parent != 0).map_or(index, |above| above.root),
                weld: above.filter(|_| body.joints.is_empty() && !body.is_mocap).map_or(index, |above| above.weld),
                position: body.position,
                orientation: (!is_identity(body.orientation)).then(|| unit(body.orientation)),
                joints: tree.joints.len()..tree.joints.len() + body.joints.len(),
                dofs: tree.dofs.len()..tree.dofs.len(),
                groups: Vec::new(),
                last_dof: above.and_then(|above| above.last_dof),
                mocap: body.is_mocap.then(|| mocaps.next()).flatten(),
                has_aligned_inertia: inertia.orientation[1..].iter().all(|part| part.abs() < 1e-6),
                inverse_weight: 0.0,
                inverse_turning_weight: 0.0,
                fluid: FluidBox::new(&inertia, &description.options),
            };
            for joint in &body.joints {
                tree.add_joint(description, &mut link, joint);
            }
            tree.links.push(link);
            let part = |geom: &Geom| Part { geom: geom.clone(), body: index, rotation: rotation_of(geom.orientation) };
            tree.parts.extend(body.geoms.iter().map(part));
            let marker =
                |site: &Site| Marker { body: index, position: site.position, orientation: unit(site.orientation) };
            tree.sites.extend(body.sites.iter().map(marker));
        }
        tree.spring_qpos = tree.qpos.clone();
        for coupling in tree.joints.iter().filter(|coupling| coupling.shifts() == 1) {
            tree.spring_qpos[coupling.qpos] = coupling.joint.spring_reference;
        }
        tree
    }

    fn add_joint(&mut self, description: &Description, link: &mut Link, joint: &Joint) {
        let options = &description.options;
        let mut joint = joint.clone();
        let flags = options.flags;
        joint.range = joint.range.filter(|_| flags.limit && joint.kind != JointKind::Free);
        let qpos = self.qpos.len();
        let dof = self.dofs.len();
        // Each group's size, and whether it turns.
        let groups: &[(usize, bool)] = match joint.kind {
            JointKind::Free => {
                self.qpos.extend(link.position.into_iter().chain(link.orientation.unwrap_or([1.0, 0.0, 0.0, 0.0])));
                &[(3, false), (3, true)]
            }
            JointKind::Ball => {
                self.qpos.extend([1.0, 0.0, 0.0, 0.0]);
                &[(3, true)]
            }
            JointKind::Slide | JointKind::Hinge => {
                self.qpos.push(joint.reference);
                joint.axis = unit(joint.axis);
                &[(1, joint.kind == JointKind::Hinge)]
            }
        };
        for &(size, turns) in groups {
            link.groups.push(self.dofs.len()..self.dofs.len() + size);
            for _ in 0..size {
                self.dofs.push(Dof {
                    body: self.links.len(),
                    joint: self.joints.len(),
                    parent: link.last_dof.replace(self.dofs.len()),
                    turns,
                    has_friction: joint.friction_loss > 0.0 && flags.frictionloss,
                    inverse_weight: 0.0,
                });
            }
        }
        link.dofs.end = self.dofs.len();
        let [limit, friction] =
            [joint.limit_softness, joint.friction_softness].map(|soft| Impedance::new(soft, options));
        self.joints.push(Coupling { joint, qpos, dof, limit, friction });
    }

    /// The degrees of freedom that move a body, from the last to the first.
    pub fn chain(&self, body: usize) -> impl Iterator<Item = usize> {
        self.ancestry(self.links[body].last_dof)
    }

    /// A degree of freedom and those above it.
    #[inline]
    pub fn ancestry(&self, dof: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(dof, |&dof| self.dofs[dof].parent)
    }
}

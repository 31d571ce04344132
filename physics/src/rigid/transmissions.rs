//! What actuators act on: the length of each, and its moment arms.

use std::ops::Range;

use mollifier_real::{Backend, Quat, Real, Vec3, branchy};

use super::kinematics::Kinematics;
use super::lever::Lever;
use super::numbers::{logarithm, unit_quaternion, vector};
use super::tendons::{Cord, Tendons};
use super::tree::{Marker, Tree};
use crate::description::{Actuator, Description, Dynamics, JointKind, Transmission};

/// An actuator, made ready to simulate.
#[derive(Clone, Debug)]
pub struct Drive {
    pub target: Target,
    /// The degrees of freedom that it acts on, in order.
    pub dofs: Vec<usize>,
    /// The place of its moment arms among those of all actuators.
    pub row: Range<usize>,
    /// The place of its activation in the state.
    pub activation: Option<usize>,
    /// For a servo of a pure rotation, whose setpoint lies on a circle: where its axis starts in the gear.
    pub circle: Option<usize>,
}

#[derive(Clone, Debug)]
pub enum Target {
    /// A hinge or a slide, by its place in `qpos`.
    Scalar(usize),
    /// A ball or a free joint, by the place of its quaternion.
    Turning {
        quaternion: usize,
        is_in_parent: bool,
    },
    /// A tendon, with the place of its row of the Jacobian.
    Tendon(usize, Range<usize>),
    Site {
        site: Marker,
        reference: Option<Marker>,
        levers: [Lever; 2],
    },
}

impl Drive {
    pub fn all(description: &Description, tree: &Tree, cords: &[Cord]) -> Vec<Self> {
        let mut drives: Vec<Self> = Vec::new();
        let mut activations = 0..;
        for actuator in &description.actuators {
            let (target, dofs) = Target::new(actuator, tree, cords);
            let first = drives.last().map_or(0, |last| last.row.end);
            let activation = actuator.dynamics.and_then(|_| activations.next());
            let circle = target.circle(actuator, dofs.len());
            drives.push(Self { target, row: first..first + dofs.len(), dofs, activation, circle });
        }
        drives
    }
}

impl Target {
    fn new(actuator: &Actuator, tree: &Tree, cords: &[Cord]) -> (Self, Vec<usize>) {
        let at_site = |site: usize, reference: Option<usize>| {
            let site = tree.sites[site];
            let reference = reference.map(|reference| tree.sites[reference]);
            let mut levers = Lever::between(tree, [site.body, reference.map_or(0, |reference| reference.body)]);
            let dofs = Lever::share_row(&mut levers.each_mut());
            (Self::Site { site, reference, levers }, dofs)
        };
        match actuator.transmission {
            Transmission::Tendon(tendon) => {
                (Self::Tendon(tendon, cords[tendon].row.clone()), cords[tendon].dofs.clone())
            }
            Transmission::Site(site) => at_site(site, None),
            Transmission::RelativeSite([site, reference]) => at_site(site, Some(reference)),
            Transmission::Joint | Transmission::JointInParent => {
                let coupling = &tree.joints[actuator.joint];
                let is_in_parent = actuator.transmission == Transmission::JointInParent;
                let (target, count) = match coupling.joint.kind {
                    JointKind::Hinge | JointKind::Slide => (Self::Scalar(coupling.qpos), 1),
                    JointKind::Ball => (Self::Turning { quaternion: coupling.qpos, is_in_parent }, 3),
                    JointKind::Free => (Self::Turning { quaternion: coupling.qpos + 3, is_in_parent }, 6),
                };
                (target, (coupling.dof..coupling.dof + count).collect())
            }
        }
    }

    fn circle(&self, actuator: &Actuator, dofs: usize) -> Option<usize> {
        let gears = actuator.gears();
        let first = match self {
            Self::Turning { .. } if dofs == 3 => 0,
            Self::Site { reference: Some(_), .. } if gears[..3] == [0.0; 3] => 3,
            _ => return None,
        };
        let is_servo = actuator.gain == actuator.stiffness
            && actuator.gain_slopes == [0.0; 2]
            && matches!(actuator.dynamics, None | Some(Dynamics::Integrator));
        (is_servo && gears[first..first + 3] != [0.0; 3]).then_some(first)
    }
}

#[branchy]
impl Target {
    /// Writes the moment arms, and returns the length.
    #[inline(never)]
    pub fn measure<B: Backend>(
        &self,
        gear: &[Real<B>; 6],
        (kinematics, tendons): (&Kinematics<B>, &Tendons<B>),
        qpos: &[Real<B>],
        arms: &mut [Real<B>],
    ) -> Real<B> {
        let mut length = Real::<B>::default();
        match self {
            Self::Scalar(place) => {
                arms[0] = gear[0];
                length = qpos[*place] * gear[0];
            }
            Self::Tendon(tendon, row) => {
                for (arm, entry) in arms.iter_mut().zip(&tendons.jacobian[row.clone()]) {
                    *arm = entry * gear[0];
                }
                length = tendons.lengths[*tendon] * gear[0];
            }
            Self::Turning { quaternion, is_in_parent } => {
                let first: usize = arms.len() - 3;
                let turn = unit_quaternion(&qpos[*quaternion..]);
                let mut axis = vector(&gear[first..]);
                if *is_in_parent {
                    axis = rotated(&turn.conjugate(), &axis);
                }
                arms[..first].copy_from_slice(&gear[..first]);
                arms[first..].copy_from_slice(&axis.to_array());
                if first == 0 {
                    length = logarithm(&turn).dot(axis);
                }
            }
            Self::Site { site, reference, levers } => {
                let frame = reference.as_ref().unwrap_or(site);
                let axes = orientation(kinematics, frame);
                let force = rotated(&axes, &vector(gear));
                let torque = rotated(&axes, &vector(&gear[3..]));
                let point = kinematics.locate(site);
                arms.fill(0.0);
                levers[0].apply(kinematics, &[point, force, torque], arms);
                if reference.is_some() {
                    let origin = kinematics.locate(frame);
                    levers[1].apply(kinematics, &[origin, -force, -torque], arms);
                    let turn = logarithm(&(axes.conjugate() * orientation(kinematics, site)));
                    length = force.dot(point - origin) + turn.dot(vector(&gear[3..]));
                }
            }
        }
        length
    }
}

#[branchy]
#[inline(never)]
fn rotated<B: Backend>(turn: &Quat<B>, vector: &Vec3<B>) -> Vec3<B> {
    turn.rotate(*vector)
}

#[branchy]
#[inline(never)]
fn orientation<B: Backend>(kinematics: &Kinematics<B>, site: &Marker) -> Quat<B> {
    let [w, x, y, z]: [f64; 4] = site.orientation;
    kinematics.poses[site.body].orientation * Quat::new(w, [x, y, z])
}

//! The rows of equalities.

use mollifier_real::{Backend, Quat, Real, Vec3, branchy};

use super::forces::along;
use super::impedance::{Impedance, impedance_at, weigh};
use super::kinematics::Kinematics;
use super::limits::Coordinate;
use super::numbers::{TINY, below};
use super::rows::{Law, Rows};
use super::spatial::Spatial;
use super::tendons::{Cord, Tendons};
use super::tree::{Tree, unit};
use super::{Model, State};
use crate::description::{Description, EqualityKind};

/// An equality that acts.
#[derive(Clone, Debug)]
pub struct Bond {
    /// Its orientations have length 1.
    kind: EqualityKind,
    impedance: Impedance,
    /// The degrees of freedom that move either of its two ends, in order.
    dofs: Vec<usize>,
    /// For each of those, which ends it moves.
    moves: Vec<[bool; 2]>,
    /// Whether any turns one end against the other.
    turns: bool,
}

pub fn compile(description: &Description, tree: &Tree, cords: &[Cord]) -> Vec<Bond> {
    let acting = description.equalities.iter().filter(|it| it.is_active && description.options.flags.equality);
    let bonds = acting.map(|equality| {
        let mut kind = equality.kind;
        let ends: [Vec<usize>; 2] = match kind {
            EqualityKind::Connect { bodies, .. } | EqualityKind::Weld { bodies, .. } => {
                bodies.map(|body| tree.chain(body).collect())
            }
            EqualityKind::Joint { first, second, .. } => {
                [Some(first), second].map(|joint| joint.iter().map(|&joint| tree.joints[joint].dof).collect())
            }
            EqualityKind::Tendon { first, second, .. } => {
                [Some(first), second].map(|tendon| tendon.map_or(Vec::new(), |tendon| cords[tendon].dofs.clone()))
            }
        };
        let mut dofs = ends.concat();
        dofs.sort_unstable();
        dofs.dedup();
        let moves: Vec<[bool; 2]> = dofs.iter().map(|dof| [ends[0].contains(dof), ends[1].contains(dof)]).collect();
        let turns = dofs.iter().zip(&moves).any(|(&dof, [first, second])| tree.dofs[dof].turns && first != second);
        if let EqualityKind::Weld { orientations, .. } = &mut kind {
            *orientations = orientations.map(unit);
        }
        Bond { kind, impedance: Impedance::new(equality.softness, &description.options), dofs, moves, turns }
    });
    bonds.filter(|bond| !bond.dofs.is_empty()).collect()
}

#[branchy]
#[inline(never)]
pub fn add_rows<'m, B: Backend>(
    model: &'m Model,
    (kinematics, velocities, tendons): (&Kinematics<B>, &[Spatial<B>], &Tendons<B>),
    state: &State<B>,
    rows: &mut Rows<'m, B>,
) {
    let bodies = Bodies { tree: &model.tree, kinematics, velocities, qvel: &state.qvel };
    let one = [Real::<B>::from(1.0)];
    for bond in &model.bonds {
        match &bond.kind {
            EqualityKind::Connect { bodies: ends, anchors } => bodies.hold(bond, *ends, anchors, &[], 0.0, rows),
            EqualityKind::Weld { bodies: ends, anchors, orientations, torque_scale } => {
                bodies.hold(bond, *ends, anchors, orientations, *torque_scale, rows);
            }
            EqualityKind::Joint { first, second, polynomial } => {
                let joints = [&model.tree.joints[*first], &model.tree.joints[second.unwrap_or(*first)]];
                let ends = [
                    (Coordinate::of_dof(model, state, joints[0].dof, &one), joints[0].joint.reference),
                    (Coordinate::of_dof(model, state, joints[1].dof, &one), joints[1].joint.reference),
                ];
                couple(bond, &ends[..1 + usize::from(second.is_some())], polynomial, rows);
            }
            EqualityKind::Tendon { first, second, polynomial } => {
                let other: usize = second.unwrap_or(*first);
                let ends = [
                    (tendons.coordinate(model, *first), model.cords[*first].reference),
                    (tendons.coordinate(model, other), model.cords[other].reference),
                ];
                couple(bond, &ends[..1 + usize::from(second.is_some())], polynomial, rows);
            }
        }
    }
}

/// Holds the first coordinate at a polynomial in the second, if there is one. Each comes with its reference.
#[branchy]
#[inline(never)]
fn couple<'m, B: Backend>(
    bond: &'m Bond,
    ends: &[(Coordinate<'_, 'm, B>, f64)],
    polynomial: &[f64; 5],
    rows: &mut Rows<'m, B>,
) {
    let first: usize = rows.jacobian.len();
    rows.jacobian.resize(first + bond.dofs.len(), Real::default());
    let mut error = Real::<B>::from(-polynomial[0]);
    let mut speed = Real::<B>::default();
    let mut inverse_weight: f64 = 0.0;
    for (index, (end, reference)) in ends.iter().enumerate() {
        let x = end.value - *reference;
        let mut slope = Real::<B>::from(1.0);
        if index == 0 {
            error += x;
        } else {
            let [_, a, b, c, d]: [f64; 5] = *polynomial;
            error -= x * (a + x * (b + x * (c + x * d)));
            slope = -(a + x * (2.0 * b + x * (3.0 * c + x * (4.0 * d))));
        }
        speed += slope * end.speed;
        inverse_weight += end.inverse_weight;
        for (entry, dof) in end.entries.iter().zip(end.dofs) {
            rows.jacobian[first + bond.dofs.binary_search(dof).unwrap_or_default()] += slope * entry;
        }
    }
    let impedance = impedance_at(&bond.impedance, error.abs());
    let target = -(bond.impedance.stiffness * impedance * error + bond.impedance.damping * speed);
    rows.add_single(&bond.dofs, first, Law::Hold, target, weigh(impedance, Real::from(inverse_weight)));
}

struct Bodies<'a, B: Backend> {
    tree: &'a Tree,
    kinematics: &'a Kinematics<B>,
    velocities: &'a [Spatial<B>],
    qvel: &'a [Real<B>],
}

/// A point of a body.
struct Anchor<B: Backend> {
    point: Vec3<B>,
    /// The body's angular velocity and the point's velocity, and their rates while no joint accelerates.
    velocity: Spatial<B>,
    drift: Spatial<B>,
}

#[branchy]
impl<B: Backend> Bodies<'_, B> {
    #[inline(never)]
    fn anchor(&self, body: usize, local: [f64; 3]) -> Anchor<B> {
        let mut drift = Spatial::<B>::zero();
        let mut link = &self.tree.links[body];
        while link.moves() {
            let mut velocity = self.velocities[link.parent];
            for group in &link.groups {
                let turns: bool = self.tree.dofs[group.start].turns;
                let motion = along(&self.kinematics.axes[group.clone()], &self.qvel[group.start..], turns);
                drift += velocity.carry_motion(&motion);
                velocity += motion;
            }
            link = &self.tree.links[link.parent];
        }
        let point = self.kinematics.poses[body].point(local);
        let offset = point - self.kinematics.origins[body];
        let velocity = Spatial { angular: self.velocities[body].angular, linear: self.velocities[body].at(offset) };
        drift.linear = drift.at(offset) + velocity.angular.cross(velocity.linear);
        Anchor { point, velocity, drift }
    }

    /// Holds two points together and, if there are `orientations`, two frames. Unlike a contact's, these rows' targets
    /// allow for the change of the Jacobian.
    #[inline(never)]
    fn hold<'m>(
        &self,
        bond: &'m Bond,
        bodies: [usize; 2],
        anchors: &[[f64; 3]; 2],
        orientations: &[[f64; 4]],
        torque_scale: f64,
        rows: &mut Rows<'m, B>,
    ) {
        let law: &Impedance = &bond.impedance;
        let [a, b] = [self.anchor(bodies[0], anchors[0]), self.anchor(bodies[1], anchors[1])];
        let links = [&self.tree.links[bodies[0]], &self.tree.links[bodies[1]]];
        let count: usize = bond.dofs.len();
        let parts: usize = if orientations.is_empty() { 1 } else { 2 };
        let first: usize = rows.jacobian.len();
        rows.jacobian.resize(first + 3 * parts * count, Real::default());
        let entries = &mut rows.jacobian[first..];

        // For the position, and then for the orientation.
        let mut errors = [a.point - b.point, Vec3::<B>::zero()];
        let mut lags = [(a.velocity.linear - b.velocity.linear) * law.damping + a.drift.linear - b.drift.linear; 2];
        for (i, (&dof, &[moves_first, moves_second])) in bond.dofs.iter().zip(&bond.moves).enumerate() {
            let mut motion = Vec3::<B>::zero();
            if moves_first {
                motion = self.kinematics.point_velocity(self.tree, dof, a.point);
            }
            if moves_second {
                motion -= self.kinematics.point_velocity(self.tree, dof, b.point);
            }
            set_column(&mut entries[i..], count, &motion);
        }
        if parts == 2 {
            // The error is the vector part of `second⁻¹·first`, whose rate is that of `second⁻¹·spin·first/2`.
            let frames = [self.frame(bodies[0], orientations[0]), self.frame(bodies[1], orientations[1]).conjugate()];
            let spin = a.velocity.angular - b.velocity.angular;
            let half: f64 = 0.5 * torque_scale;
            errors[1] = sandwich(&frames, &Quat::identity(), torque_scale);
            let drift = a.drift.angular - b.drift.angular + a.velocity.angular.cross(b.velocity.angular);
            lags[1] = sandwich(&frames, &Quat::new(-0.5 * spin.norm_squared(), spin * law.damping + drift), half);
            for (i, (&dof, &[moves_first, moves_second])) in bond.dofs.iter().zip(&bond.moves).enumerate() {
                if moves_first != moves_second && self.tree.dofs[dof].turns {
                    let axis = Quat::new(0.0, self.kinematics.axes[dof].angular);
                    let scale: f64 = if moves_first { half } else { -half };
                    set_column(&mut entries[3 * count + i..], count, &sandwich(&frames, &axis, scale));
                }
            }
        }

        let square = errors[0].norm_squared() + errors[1].norm_squared();
        let is_met = below(square, TINY);
        let impedance = impedance_at(law, is_met.select(0.0, is_met.select(1.0, square).sqrt()));
        let inverse_weights: [f64; 2] = [
            links[0].inverse_weight + links[1].inverse_weight,
            links[0].inverse_turning_weight + links[1].inverse_turning_weight,
        ];
        // An error that nothing can change may have no inverse weight, and counts only for the impedance.
        for part in 0..if bond.turns { parts } else { 1 } {
            let weight = weigh(impedance, Real::from(inverse_weights[part]));
            let targets = (errors[part] * (impedance * -law.stiffness) - lags[part]).to_array();
            for axis in 0..3 {
                rows.add_single(&bond.dofs, first + (3 * part + axis) * count, Law::Hold, targets[axis], weight);
            }
        }
    }

    #[inline(never)]
    fn frame(&self, body: usize, [w, x, y, z]: [f64; 4]) -> Quat<B> {
        self.kinematics.poses[body].orientation * Quat::new(w, [x, y, z])
    }
}

/// The vector part of `scale·left·middle·right`.
#[branchy]
#[inline(never)]
fn sandwich<B: Backend>([right, left]: &[Quat<B>; 2], middle: &Quat<B>, scale: f64) -> Vec3<B> {
    (*left * *middle * *right).v * scale
}

#[branchy]
fn set_column<B: Backend>(entries: &mut [Real<B>], stride: usize, column: &Vec3<B>) {
    entries[0] = column.x;
    entries[stride] = column.y;
    entries[2 * stride] = column.z;
}

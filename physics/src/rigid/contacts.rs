//! The rows of contacts, and the forces that they stand for.

use mollifier_real::{Backend, Real, Vec3, branchy};

use super::collision::Touch;
use super::cone::Cone;
use super::impedance::soften;
use super::kinematics::Kinematics;
use super::numbers::{by_precision, polar};
use super::pairs::{Friction, Pair, Span};
use super::rows::{Law, Rows, Single};
use super::spatial::Spatial;
use super::tree::Tree;
use super::{Model, Parameters};
use crate::description;

const LEAST_FRICTION: f64 = 1e-5;
/// A pyramid grows harder as its friction falls. In `f32`, that would round the masses out of the Hessian, so its
/// inverse weight is no less than this share of the bodies' own. With `impratio` 1, that begins at a friction of 0.02.
const LEAST_SINGLE_SHARE: f64 = 1e-3;

/// The force that a unit of one row's force puts on the second of two bodies.
#[derive(Clone, Copy, Debug)]
struct Push<B: Backend> {
    row: usize,
    bodies: [usize; 2],
    direction: Vec3<B>,
}

#[derive(Debug)]
pub struct Contacts<B: Backend> {
    /// How each degree of freedom of one contact moves its point, on the body that it moves.
    motions: Vec<Vec3<B>>,
    pushes: Vec<Push<B>>,
}

/// The friction of a contact's side: two of sliding, one of spinning, and two of rolling.
#[branchy]
#[inline(never)]
fn friction<B: Backend>(pair: &Pair, parameters: &Parameters<B>, side: usize) -> Real<B> {
    let kind: usize = [0, 0, 1, 2, 2][side];
    let friction = match pair.friction {
        Friction::Geoms([first, second]) => parameters.frictions[first][kind].max(parameters.frictions[second][kind]),
        Friction::Listed(number) => parameters.pair_frictions[number][side],
    };
    friction.max(LEAST_FRICTION)
}

#[branchy]
impl<B: Backend> Contacts<B> {
    pub fn new() -> Self {
        Self { motions: Vec::new(), pushes: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.pushes.clear();
    }

    #[inline(never)]
    pub fn add_rows<'m>(
        &mut self,
        model: &'m Model,
        (parameters, kinematics, velocities): (&Parameters<B>, &Kinematics<B>, &[Spatial<B>]),
        touch: &Touch<'m, B>,
        rows: &mut Rows<'m, B>,
    ) {
        let pair: &Pair = touch.pair;
        let tree: &Tree = &model.tree;
        let span: &Span = &model.contacts.spans[pair.span];
        let bodies: [usize; 2] = [tree.parts[pair.geoms[0]].body, tree.parts[pair.geoms[1]].body];
        self.motions.clear();
        for &dof in &span.dofs {
            self.motions.push(kinematics.point_velocity(tree, dof, touch.point));
        }
        // The second body's motion against the first's, at the point.
        let mut relative = Spatial::<B>::zero();
        for (body, sign) in [(bodies[0], -1.0), (bodies[1], 1.0)] {
            if tree.links[body].moves() {
                let linear = velocities[body].at(touch.point - kinematics.origins[body]);
                relative += Spatial { angular: velocities[body].angular, linear } * Real::from(sign);
            }
        }

        let row: usize = rows.len();
        let mut inverse_weight =
            Real::<B>::from(tree.links[bodies[0]].inverse_weight + tree.links[bodies[1]].inverse_weight);
        let is_round: bool = model.options().cone == description::Cone::Elliptic;
        let mut ratio = Real::<B>::default();
        let mut axes = [touch.normal; 3];
        if pair.condim > 1 {
            axes = frame(touch);
            let square = friction(pair, parameters, 0).powi(2);
            ratio = square / model.options().impratio;
            if !is_round {
                inverse_weight *= (2.0 * ratio * (1.0 + square)).max(by_precision::<B>(0.0, LEAST_SINGLE_SHARE));
            }
        }
        let (weight, spring) = soften(&pair.impedance, touch.acts, pair.margin - touch.distance, inverse_weight);
        if pair.condim > 1 {
            rows.cones.push(Cone { row, size: pair.condim, weight, is_round, ratio });
        } else {
            rows.singles.push(Single { row, law: Law::Push, weight });
        }
        for index in 0..pair.condim {
            let is_force: bool = index < 3;
            let direction = if index == 0 { axes[0] } else { axes[index % 3] * friction(pair, parameters, index - 1) };
            let opposite = -direction;
            for (i, &moves_first) in span.moves_first.iter().enumerate() {
                let motion = if is_force { &self.motions[i] } else { &kinematics.axes[span.dofs[i]].angular };
                rows.jacobian.push(motion.dot(if moves_first { &opposite } else { &direction }));
            }
            let speed = direction.dot(if is_force { &relative.linear } else { &relative.angular });
            let target = speed * -if index == 0 { pair.impedance.damping } else { pair.friction_damping };
            rows.add(
                &span.dofs,
                rows.jacobian.len() - span.dofs.len(),
                if index == 0 { target + spring } else { target },
            );
            if is_force {
                self.pushes.push(Push { row: row + index, bodies, direction });
            }
        }
    }

    /// The sum of the contact forces on a body, given the force of each row.
    #[inline(never)]
    pub fn force_on(&self, body: usize, forces: &[Real<B>]) -> Vec3<B> {
        let mut total = Vec3::<B>::zero();
        for push in &self.pushes {
            let [first, second]: [usize; 2] = push.bodies;
            if body == second {
                total += push.direction * forces[push.row];
            } else if body == first {
                total -= push.direction * forces[push.row];
            }
        }
        total
    }
}

/// The normal and two tangents. A pyramid is not round, so they must be MuJoCo's.
#[branchy]
#[inline(always)]
fn frame<B: Backend>(touch: &Touch<'_, B>) -> [Vec3<B>; 3] {
    let normal = touch.normal;
    // The pyramid turns at once where this flips, so the force jumps.
    let is_level = normal.y.abs() < 0.5;
    let hint = touch.hint.unwrap_or(Vec3::new(0.0, Real::from(is_level), Real::from(!is_level)));
    let tangent = polar(&(hint - normal * normal.dot(hint)), &Vec3::new(1.0, 0.0, 0.0)).1;
    [normal, tangent, normal.cross(tangent)]
}

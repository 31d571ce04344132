//! The rows of contacts, and the forces that they stand for.

use mollifier_real::{Backend, Mask, Real, Vec3, branchy};

use super::collision::Touch;
use super::cone::Cone;
use super::impedance::soften;
use super::kinematics::Kinematics;
use super::numbers::{by_precision, polar};
use super::pairs::{Friction, Pair, Span};
use super::rows::{Law, Rows, Single};
use super::spatial::Spatial;
use super::tree::Tree;
use super::{Model, Parameters, forces};
use crate::description;

/// MuJoCo's `mjMINMU`.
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

/// A contact between adopted bodies. Its rows have no Jacobian: their targets hold `−J·acceleration`, and their forces
/// act on the bodies.
#[derive(Clone, Copy, Debug)]
struct Site<B: Backend> {
    row: usize,
    size: usize,
    bodies: [usize; 2],
    point: Vec3<B>,
}

#[derive(Debug)]
pub struct Contacts<B: Backend> {
    /// How each degree of freedom of one contact moves its point, on the body that it moves.
    motions: Vec<Vec3<B>>,
    pushes: Vec<Push<B>>,
    sites: Vec<Site<B>>,
    /// That of each row of the sites.
    directions: Vec<Vec3<B>>,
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
        Self { motions: Vec::new(), pushes: Vec::new(), sites: Vec::new(), directions: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.pushes.clear();
        self.sites.clear();
        self.directions.clear();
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
        let is_adopted: bool = kinematics.is_adopted();
        let dofs: &'m [usize] = &span.dofs[..span.dofs.len() * usize::from(!is_adopted)];
        self.motions.clear();
        for &dof in dofs {
            self.motions.push(kinematics.point_velocity(tree, dof, touch.point));
        }
        let relative = relative_motion(tree, kinematics, velocities, bodies, &touch.point);
        let mut gain = Spatial::<B>::zero();
        if is_adopted {
            gain = relative_motion(tree, kinematics, &kinematics.accelerations, bodies, &touch.point);
            self.sites.push(Site { row: rows.len(), size: pair.condim, bodies, point: touch.point });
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
            if !is_adopted {
                let opposite = -direction;
                for (i, &moves_first) in span.moves_first.iter().enumerate() {
                    let motion = if is_force { &self.motions[i] } else { &kinematics.axes[dofs[i]].angular };
                    rows.jacobian.push(motion.dot(if moves_first { &opposite } else { &direction }));
                }
            }
            let speed = direction.dot(if is_force { &relative.linear } else { &relative.angular });
            let mut target = speed * -if index == 0 { pair.impedance.damping } else { pair.friction_damping };
            if is_adopted {
                target -= direction.dot(if is_force { &gain.linear } else { &gain.angular });
                self.directions.push(direction);
            }
            rows.add(dofs, rows.jacobian.len() - dofs.len(), if index == 0 { target + spring } else { target });
            if is_force {
                self.pushes.push(Push { row: row + index, bodies, direction });
            }
        }
    }

    /// Adds the generalized force of the contacts between adopted bodies to `sum`, given the force of each row.
    #[inline(never)]
    pub fn exert(
        &self,
        (tree, kinematics): (&Tree, &Kinematics<B>),
        forces: &[Real<B>],
        loads: &mut Vec<Spatial<B>>,
        sum: &mut [Real<B>],
    ) {
        loads.clear();
        loads.resize(tree.links.len(), Spatial::zero());
        let mut first: usize = 0;
        for site in &self.sites {
            // The force, and then the torque.
            let mut totals = [Vec3::<B>::zero(); 2];
            for index in 0..site.size {
                let term = self.directions[first + index] * forces[site.row + index];
                totals[index / 3] = if index % 3 == 0 { term } else { totals[index / 3] + term };
            }
            first += site.size;
            for (side, &body) in site.bodies.iter().enumerate() {
                if tree.links[body].moves() {
                    // A load is what a body needs, and so the opposite of what acts on it.
                    let load = &mut loads[body];
                    let torque = (site.point - kinematics.origins[body]).cross(totals[0]) + totals[1];
                    load.linear = if side == 0 { load.linear + totals[0] } else { load.linear - totals[0] };
                    load.angular = if side == 0 { load.angular + torque } else { load.angular - torque };
                }
            }
        }
        let has_sites: bool = !self.sites.is_empty();
        if has_sites {
            forces::apply_transpose(tree, kinematics, loads, sum);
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

/// The second body's motion against the first's, at a point.
#[branchy]
#[inline(never)]
fn relative_motion<B: Backend>(
    tree: &Tree,
    kinematics: &Kinematics<B>,
    motions: &[Spatial<B>],
    bodies: [usize; 2],
    point: &Vec3<B>,
) -> Spatial<B> {
    let mut relative = Spatial::<B>::zero();
    for (side, &body) in bodies.iter().enumerate() {
        if tree.links[body].moves() {
            let Spatial { angular, .. } = motions[body];
            let linear = motions[body].at(*point - kinematics.origins[body]);
            relative.angular = if side == 0 { relative.angular - angular } else { relative.angular + angular };
            relative.linear = if side == 0 { relative.linear - linear } else { relative.linear + linear };
        }
    }
    relative
}

/// The normal and two tangents. A pyramid is not round, so they must be MuJoCo's.
#[branchy]
#[inline(always)]
fn frame<B: Backend>(touch: &Touch<'_, B>) -> [Vec3<B>; 3] {
    let normal = touch.normal;
    // The pyramid turns at once where this flips, so the force jumps. A sample must not meet the condition just because
    // one of its neighbours touches.
    let mut is_level = Mask::<B>::from(true);
    if touch.acts {
        is_level = normal.y.abs() < 0.5;
    }
    let hint = touch.hint.unwrap_or(Vec3::new(0.0, Real::from(is_level), Real::from(!is_level)));
    let tangent = polar(&(hint - normal * normal.dot(hint)), &Vec3::new(1.0, 0.0, 0.0)).1;
    [normal, tangent, normal.cross(tangent)]
}

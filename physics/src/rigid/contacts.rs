//! The rows of contacts, and the forces that they stand for.

use mollifier_real::{Backend, Real, Vec3, branchy};

use super::collision::Touch;
use super::cone::Cone as EllipticCone;
use super::impedance::soften;
use super::kinematics::Kinematics;
use super::numbers::polar;
use super::pairs::Pair;
use super::problem::{Law, Problem};
use super::spatial::Spatial;
use super::{Model, Parameters};
use crate::description::Cone;

const LEAST_FRICTION: f64 = 1e-5;

/// The force that a unit of one row's force puts on the second of two bodies.
#[derive(Clone, Copy, Debug)]
struct Push<B: Backend> {
    row: usize,
    bodies: [usize; 2],
    direction: Vec3<B>,
}

/// What the rows of one contact share.
struct Site<'m, B: Backend> {
    dofs: &'m [usize],
    bodies: [usize; 2],
    /// The second body's motion against the first's at the point, times the damping.
    damped: Spatial<B>,
    weight: Real<B>,
}

#[derive(Debug)]
pub struct Contacts<B: Backend> {
    /// How each degree of freedom of one contact moves its second body against its first, at its point.
    motions: Vec<Spatial<B>>,
    pushes: Vec<Push<B>>,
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
        problem: &mut Problem<'m, B>,
    ) {
        let (pair, tree, options): (&Pair, &super::tree::Tree, &crate::description::Options) =
            (touch.pair, &model.tree, model.options());
        let (span, [a, b]) =
            (&model.contacts.spans[pair.span], [tree.parts[pair.geoms[0]].body, tree.parts[pair.geoms[1]].body]);
        self.motions.clear();
        for (&dof, &moves_first) in span.dofs.iter().zip(&span.moves_first) {
            let motion = Spatial {
                angular: kinematics.axes[dof].angular,
                linear: kinematics.point_velocity(tree, dof, touch.point),
            };
            self.motions.push(if moves_first { motion * Real::from(-1.0) } else { motion });
        }
        let mut damped = Spatial::<B>::zero();
        for (body, sign) in [(a, -1.0), (b, 1.0)] {
            if tree.links[body].moves() {
                let linear = velocities[body].at(touch.point - kinematics.origins[body]);
                damped +=
                    Spatial { angular: velocities[body].angular, linear } * Real::from(sign * pair.impedance.damping);
            }
        }

        let [first, second] = [&parameters.frictions[pair.frictions[0]], &parameters.frictions[pair.frictions[1]]];
        let (sliding, is_elliptic) = (first[0].max(second[0]).max(LEAST_FRICTION), options.cone == Cone::Elliptic);
        let ratio = sliding * sliding / options.impratio;
        let mut inverse_weight = Real::<B>::from(tree.links[a].inverse_weight + tree.links[b].inverse_weight);
        if pair.condim > 1 && !is_elliptic {
            inverse_weight *= 2.0 * ratio * (1.0 + sliding * sliding);
        }
        let (weight, spring) = soften(&pair.impedance, touch.acts, pair.margin - touch.distance, inverse_weight);
        let (site, normal) = (Site { dofs: &span.dofs, bodies: [a, b], damped, weight }, touch.normal);
        if pair.condim == 1 {
            self.add_row(&site, Law::Push, (&normal, None), spring, problem);
        } else {
            let frame = frame(touch);
            if is_elliptic {
                problem.cones.push(EllipticCone { row: problem.rows.len(), weight, ratio });
                self.add_row(&site, Law::Cone, (&normal, None), spring, problem);
                for tangent in &frame[1..] {
                    self.add_row(&site, Law::Cone, (&(tangent * sliding), None), Real::default(), problem);
                }
            } else {
                for tangent in &frame[1..] {
                    let side = tangent * sliding;
                    self.add_row(&site, Law::Push, (&(normal + side), None), spring, problem);
                    self.add_row(&site, Law::Push, (&(normal - side), None), spring, problem);
                }
                for i in 0..pair.condim - 3 {
                    let kind = if i == 0 { 1 } else { 2 };
                    let torque = frame[i] * first[kind].max(second[kind]).max(LEAST_FRICTION);
                    self.add_row(&site, Law::Push, (&normal, Some(&torque)), spring, problem);
                    self.add_row(&site, Law::Push, (&normal, Some(&-torque)), spring, problem);
                }
            }
        }
    }

    /// Adds the row whose force acts as `direction` at the point, and perhaps as a torque.
    #[inline(never)]
    fn add_row<'m>(
        &mut self,
        site: &Site<'m, B>,
        law: Law,
        (direction, torque): (&Vec3<B>, Option<&Vec3<B>>),
        spring: Real<B>,
        problem: &mut Problem<'m, B>,
    ) {
        let (first, mut target) = (problem.jacobian.len(), spring - direction.dot(site.damped.linear));
        for motion in &self.motions {
            problem.jacobian.push(direction.dot(motion.linear));
        }
        for torque in torque.into_iter() {
            target -= torque.dot(site.damped.angular);
            for (entry, motion) in problem.jacobian[first..].iter_mut().zip(&self.motions) {
                *entry += torque.dot(motion.angular);
            }
        }
        self.pushes.push(Push { row: problem.rows.len(), bodies: site.bodies, direction: *direction });
        problem.close_row(site.dofs, law, target, site.weight);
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

//! The adjoint of the kinematics and of the Newton–Euler algorithm, written by hand for reverse mode.
//!
//! With derivatives, the bodies *adopt* what plain numbers have found, as the results of one block on the tape. Its
//! operands are a displacement and a velocity for each degree of freedom, and the inertias.
//!
//! A displacement moves all below it rigidly, by its axis `S`. So its adjoint is `S·G`, where the wrench `G` sums what
//! each pose, inertia and axis below it gains from a rigid motion. The forces' adjoints `λ` act as one more motion
//! `w = Σ S·λ` of each body, which makes their share of the loss `−Σ w·(I·a + v ×* I·v)`. The notation is that of
//! Featherstone (2008), "Rigid Body Dynamics Algorithms".

use std::ops::Range;
use std::sync::Arc;

use mollifier_real::runtime::{Results, is_constant};
use mollifier_real::{Backend, Mat3, Quat, Real, Vec3, Vector, branchy};

use super::damping::{carry_force, carry_motion, momentum};
use super::evaluation::Evaluation;
use super::forces::along;
use super::kinematics::Pose;
use super::layout::Layout;
use super::numbers::{constant, constant_vector, vector};
use super::spatial::{Mass, Spatial};
use super::tree::Tree;
use super::{Model, State};
use crate::description::JointKind;

/// A body's results: position, quaternion, rotation, centre, velocity and acceleration.
const PER_BODY: usize = 3 + 4 + 9 + 3 + 6 + 6;
/// A degree of freedom's: two forces and an axis.
const PER_DOF: usize = 2 + 6;
/// How many numbers an inertia has.
const INERTIA: usize = 10;

/// What a rule needs of a model. The tape may outlive a borrow, so rules share this.
#[derive(Debug)]
pub struct Skeleton {
    /// It has only the bodies and the degrees of freedom.
    pub tree: Tree,
    pub layout: Layout,
    /// The bodies that move.
    moving: Vec<usize>,
    /// False if a mocap body carries another, whose pose then depends on more than the block's operands.
    pub can_adopt: bool,
}

impl Skeleton {
    pub fn new(tree: &Tree) -> Arc<Self> {
        let links = &tree.links;
        Arc::new(Self {
            tree: Tree { links: links.clone(), dofs: tree.dofs.clone(), ..Tree::default() },
            layout: Layout::new(tree),
            moving: (0..links.len()).filter(|&body| links[body].moves()).collect(),
            can_adopt: links.iter().all(|link| links[link.parent].mocap.is_none()),
        })
    }
}

/// The values of one evaluation that the rule needs.
struct Snapshot<B: Backend> {
    skeleton: Arc<Skeleton>,
    poses: Vec<Pose<B>>,
    origins: Vec<Vec3<B>>,
    centres: Vec<Vec3<B>>,
    inertias: Vec<[Real<B>; INERTIA]>,
    axes: Vec<Spatial<B>>,
    qvel: Vec<Real<B>>,
    acceleration: Vec<Real<B>>,
    /// What the implicit damping takes off the acceleration. It is empty if there is none.
    lost: Vec<Real<B>>,
    /// Gravity, as an acceleration of the world.
    upward: [f64; 3],
}

/// A body's motions.
#[derive(Clone, Copy)]
struct Motions<B: Backend> {
    velocity: Spatial<B>,
    /// The acceleration, with gravity.
    drift: Spatial<B>,
    /// The motions at the rates of the force's adjoints, of what is lost, and of the adjoints of that one's force.
    weight: Spatial<B>,
    lost: Spatial<B>,
    lost_weight: Spatial<B>,
}

/// The adjoints that a subtree passes up.
#[derive(Clone, Copy)]
struct Adjoints<B: Backend> {
    motions: Motions<B>,
    /// That of `Σ S·a`, which is a result and a part of the drift.
    acceleration: Spatial<B>,
    /// That of a rigid motion of the whole subtree.
    wrench: Spatial<B>,
}

#[branchy]
#[inline(never)]
fn motion<B: Backend>(axes: &[Spatial<B>], rates: &[Real<B>], group: &Range<usize>) -> Spatial<B> {
    along(&axes[group.clone()], &rates[group.start..], true)
}

/// `sum += scale·term`.
#[branchy]
#[inline(never)]
fn add<B: Backend>(sum: &mut Spatial<B>, scale: &Real<B>, term: &Spatial<B>) {
    *sum += *term * *scale;
}

#[branchy]
fn spatial<B: Backend>(numbers: &[Real<B>]) -> Spatial<B> {
    Spatial { angular: vector(numbers), linear: vector(&numbers[3..]) }
}

#[branchy]
impl<B: Backend> Motions<B> {
    fn zero() -> Self {
        let zero = Spatial::<B>::zero();
        Self { velocity: zero, drift: zero, weight: zero, lost: zero, lost_weight: zero }
    }
}

#[branchy]
impl<B: Backend> Snapshot<B> {
    /// Each body's motions, given the adjoints of the two forces.
    #[inline(never)]
    fn motions(&self, forces: &[Real<B>], lost_forces: &[Real<B>]) -> Vec<Motions<B>> {
        let tree: &Tree = &self.skeleton.tree;
        let mut world = Motions::<B>::zero();
        world.drift.linear = Vec3::from(self.upward);
        let mut all: Vec<Motions<B>> = vec![world; tree.links.len()];
        let is_damped: bool = !self.lost.is_empty();
        for &body in &self.skeleton.moving {
            let link = &tree.links[body];
            let mut own = all[link.parent];
            for group in &link.groups {
                let relative = motion(&self.axes, &self.qvel, group);
                own.drift += carry_motion(&own.velocity, &relative) + motion(&self.axes, &self.acceleration, group);
                own.velocity += relative;
                own.weight += motion(&self.axes, forces, group);
                if is_damped {
                    own.lost += motion(&self.axes, &self.lost, group);
                    own.lost_weight += motion(&self.axes, lost_forces, group);
                }
            }
            all[body] = own;
        }
        all
    }

    /// Pulls back `−x·I·y` for a body's inertia `I`: to a rigid motion of it, and to its numbers unless `numbers` is
    /// empty. Returns the adjoints of `x` and `y`.
    #[inline(never)]
    fn pull_inertia(
        &self,
        (body, mass): (usize, &Mass<B>),
        [x, y]: [&Spatial<B>; 2],
        wrench: &mut Spatial<B>,
        numbers: &mut [Real<B>],
    ) -> [Spatial<B>; 2] {
        let [of_x, of_y] = [momentum(mass, x), momentum(mass, y)];
        *wrench += carry_force(x, &of_y) + carry_force(y, &of_x);
        let has_numbers: bool = !numbers.is_empty();
        if has_numbers {
            let to_body = self.poses[body].rotation.transpose();
            let [at_x, at_y] = [x.at(self.centres[body]), y.at(self.centres[body])];
            let centre = to_body * ((at_y.cross(x.angular) + at_x.cross(y.angular)) * mass.mass);
            let [a, b] = [to_body * x.angular, to_body * y.angular];
            let moments = [a.x * b.x, a.y * b.y, a.z * b.z];
            let products = [a.x * b.y + a.y * b.x, a.x * b.z + a.z * b.x, a.y * b.z + a.z * b.y];
            numbers[0] -= at_x.dot(at_y);
            for (i, shift) in centre.to_array().iter().enumerate() {
                numbers[1 + i] -= shift;
                numbers[4 + i] -= moments[i];
                numbers[7 + i] -= products[i];
            }
        }
        let minus = Real::<B>::from(-1.0);
        [of_y * minus, of_x * minus]
    }

    /// Adds what a body's own results and forces pull. `seeds` are the adjoints of its results.
    #[inline(never)]
    fn pull_body(
        &self,
        body: usize,
        own: &Motions<B>,
        seeds: &[Real<B>],
        subtree: &mut Adjoints<B>,
        numbers: &mut [Real<B>],
    ) {
        let Pose { position, orientation, rotation } = &self.poses[body];
        let [shift, turn, centre] = [vector(seeds), vector(&seeds[4..]), vector(&seeds[16..])];
        let mut wrench = Spatial::force_at(*position - self.origins[body], shift);
        wrench += Spatial::force_at(self.centres[body], centre);
        wrench.angular += (turn * orientation.w - orientation.v * seeds[3] + orientation.v.cross(turn)) * 0.5;
        let columns = rotation.transpose();
        for (i, column) in columns.rows.iter().enumerate() {
            wrench.angular += column.cross(Vec3::new(seeds[7 + i], seeds[10 + i], seeds[13 + i]));
        }
        let has_numbers: bool = !numbers.is_empty();
        if has_numbers {
            for (number, shift) in numbers[1..].iter_mut().zip(&(columns * centre).to_array()) {
                *number += shift;
            }
        }

        let sums = &mut subtree.motions;
        let mass = Mass::placed(&self.inertias[body], rotation, self.centres[body]);
        let [weight, drift] = self.pull_inertia((body, &mass), [&own.weight, &own.drift], &mut wrench, numbers);
        // The gyroscopic term is `−w·(v ×* I·v) = −(w × v)·I·v`.
        let crossed = carry_motion(&own.weight, &own.velocity);
        let [of_crossed, velocity] = self.pull_inertia((body, &mass), [&crossed, &own.velocity], &mut wrench, numbers);
        sums.weight += weight + carry_force(&own.velocity, &of_crossed);
        sums.velocity += velocity + spatial(&seeds[19..]);
        add(&mut sums.velocity, &Real::from(-1.0), &carry_force(&own.weight, &of_crossed));
        sums.drift += drift;
        let is_damped: bool = !self.lost.is_empty();
        if is_damped {
            let [lost_weight, lost] =
                self.pull_inertia((body, &mass), [&own.lost_weight, &own.lost], &mut wrench, numbers);
            sums.lost_weight += lost_weight;
            sums.lost += lost;
        }
        subtree.acceleration += drift + spatial(&seeds[25..]);
        subtree.wrench += wrench;
    }

    /// The rule.
    #[inline(never)]
    fn pull_back(&self, seeds: &[Real<B>], adjoints: &mut [Real<B>]) {
        let tree: &Tree = &self.skeleton.tree;
        let nv: usize = tree.dofs.len();
        let [forces, lost_forces, of_axes] = [&seeds[..nv], &seeds[nv..2 * nv], &seeds[2 * nv..]];
        let (rates, inertias) = adjoints.split_at_mut(2 * nv);
        let width: usize = INERTIA.min(inertias.len());
        let is_damped: bool = !self.lost.is_empty();
        let motions: Vec<Motions<B>> = self.motions(forces, lost_forces);
        let none = Adjoints { motions: Motions::<B>::zero(), acceleration: Spatial::zero(), wrench: Spatial::zero() };
        let mut all: Vec<Adjoints<B>> = vec![none; tree.links.len()];
        let [one, minus] = [Real::<B>::from(1.0), Real::<B>::from(-1.0)];
        for (place, &body) in self.skeleton.moving.iter().enumerate().rev() {
            let link = &tree.links[body];
            let (above, below) = all.split_at_mut(body);
            let subtree = &mut below[0];
            let own = &seeds[PER_DOF * nv + PER_BODY * place..][..PER_BODY];
            self.pull_body(body, &motions[body], own, subtree, &mut inertias[width * place..][..width]);
            let mut velocity = motions[body].velocity;
            for group in link.groups.iter().rev() {
                let relative = motion(&self.axes, &self.qvel, group);
                add(&mut velocity, &minus, &relative);
                let mut of_relative = subtree.motions.velocity;
                add(&mut of_relative, &minus, &carry_force(&velocity, &subtree.motions.drift));
                subtree.motions.velocity += carry_force(&relative, &subtree.motions.drift);
                for dof in group.clone() {
                    let mut of_axis = spatial(&of_axes[6 * dof..]);
                    add(&mut of_axis, &self.qvel[dof], &of_relative);
                    add(&mut of_axis, &self.acceleration[dof], &subtree.acceleration);
                    add(&mut of_axis, &forces[dof], &subtree.motions.weight);
                    if is_damped {
                        add(&mut of_axis, &self.lost[dof], &subtree.motions.lost);
                        add(&mut of_axis, &lost_forces[dof], &subtree.motions.lost_weight);
                    }
                    subtree.wrench += carry_force(&self.axes[dof], &of_axis);
                    rates[nv + dof] = self.axes[dof].dot(&of_relative);
                }
                // A ball's axes turn with its own displacements, so all of a group's are in the wrench by now.
                for dof in group.clone() {
                    rates[dof] = self.axes[dof].dot(&subtree.wrench);
                }
            }
            let parent = &mut above[link.parent];
            add(&mut parent.motions.velocity, &one, &subtree.motions.velocity);
            add(&mut parent.motions.drift, &one, &subtree.motions.drift);
            add(&mut parent.motions.weight, &one, &subtree.motions.weight);
            add(&mut parent.acceleration, &one, &subtree.acceleration);
            add(&mut parent.wrench, &one, &subtree.wrench);
            if is_damped {
                add(&mut parent.motions.lost, &one, &subtree.motions.lost);
                add(&mut parent.motions.lost_weight, &one, &subtree.motions.lost_weight);
            }
        }
    }
}

/// Each body's `Σ S·a`.
#[branchy]
#[inline(never)]
fn accelerations<B: Backend>(tree: &Tree, axes: &[Spatial<B>], acceleration: &[Real<B>], all: &mut Vec<Spatial<B>>) {
    all.clear();
    all.resize(tree.links.len(), Spatial::zero());
    for (body, link) in tree.links.iter().enumerate() {
        all[body] = all[link.parent];
        for group in &link.groups {
            all[body] += motion(axes, acceleration, group);
        }
    }
}

#[branchy]
#[inline(never)]
fn next_vector<B: Backend>(results: &mut Results<B>, value: &Vec3<B::Plain>) -> Vec3<B> {
    let x = results.with_value(value.x);
    let y = results.with_value(value.y);
    Vec3::new(x, y, results.with_value(value.z))
}

#[branchy]
fn next_spatial<B: Backend>(results: &mut Results<B>, value: &Spatial<B::Plain>) -> Spatial<B> {
    let angular = next_vector(results, &value.angular);
    Spatial { angular, linear: next_vector(results, &value.linear) }
}

/// The block's operands. Only their derivatives count. Inertias are left out if none has one.
#[branchy]
#[inline(never)]
fn operands<B: Backend>(own: &Evaluation<'_, B>, state: &State<B>) -> Vec<Real<B>> {
    let model: &Model = own.model;
    let moving: &[usize] = &model.skeleton.moving;
    let mut operands: Vec<Real<B>> = Vec::with_capacity(2 * model.nv() + INERTIA * moving.len());
    for coupling in &model.tree.joints {
        let shifts: usize = coupling.shifts();
        operands.extend_from_slice(&state.qpos[coupling.qpos..][..shifts]);
        if matches!(coupling.joint.kind, JointKind::Free | JointKind::Ball) {
            // A change `dq` turns the body by the imaginary part of `2·q⁻¹·dq`, in its own frame.
            let numbers = &state.qpos[coupling.qpos + shifts..];
            let turn = Quat::new(numbers[0], vector(&numbers[1..]));
            let (w, v) = (turn.w.detach(), turn.v.detach());
            let scale = 2.0 / (w * w + v.norm_squared());
            let inverse = Quat::new(constant::<B>(w * scale), constant_vector::<B>(v * -scale));
            operands.extend_from_slice(&(inverse * turn).v.to_array());
        }
    }
    operands.extend_from_slice(&state.qvel);
    let are_constant: bool = have_no_derivatives(own.parameters.inertias.as_flattened());
    if !are_constant {
        for &body in moving {
            operands.extend_from_slice(&own.parameters.inertias[body]);
        }
    }
    operands
}

fn have_no_derivatives<B: Backend>(numbers: &[Real<B>]) -> bool {
    numbers.iter().all(is_constant)
}

fn begin_block<B: Backend>(
    own: &Evaluation<'_, B>,
    plain: &Evaluation<'_, B::Plain>,
    state: &State<B>,
    [acceleration, lost]: [&[Real<B::Plain>]; 2],
) -> Results<B> {
    let options = own.model.options();
    let snapshot = Snapshot {
        skeleton: own.model.skeleton.clone(),
        poses: plain.kinematics.poses.clone(),
        origins: plain.kinematics.origins.clone(),
        centres: plain.kinematics.centres.clone(),
        inertias: plain.parameters.inertias.clone(),
        axes: plain.kinematics.axes.clone(),
        qvel: state.qvel.iter().map(|speed| speed.detach()).collect(),
        acceleration: acceleration.to_vec(),
        lost: lost.to_vec(),
        upward: options.gravity.map(|part| -part * f64::from(options.flags.gravity)),
    };
    let count = PER_DOF * own.model.nv() + PER_BODY * snapshot.skeleton.moving.len();
    // The snapshot has about as many numbers as the results.
    Results::new(
        &operands(own, state),
        count,
        count,
        Box::new(move |seeds, adjoints| snapshot.pull_back(seeds, adjoints)),
    )
}

/// Gives `own` the bodies that `plain` has placed, with their derivatives.
///
/// Returns numbers with the derivatives of two generalized forces: what gravity and inertia exert at `acceleration`,
/// and then `−M·lost`. Neither has the armatures, and their values are zeros.
#[branchy]
#[inline(never)]
pub fn adopt<B: Backend>(
    own: &mut Evaluation<'_, B>,
    plain: &Evaluation<'_, B::Plain>,
    state: &State<B>,
    [acceleration, lost]: [&[Real<B::Plain>]; 2],
) -> Vector<B> {
    let model: &Model = own.model;
    let values = &plain.kinematics;
    let mut results: Results<B> = begin_block(own, plain, state, [acceleration, lost]);
    let results = &mut results;
    let mut forces = Vector::<B>::zeros(2 * model.nv());
    for force in forces.iter_mut() {
        *force = results.with_value(Real::default());
    }
    let kinematics = &mut own.kinematics;
    for (axis, value) in kinematics.axes.iter_mut().zip(&values.axes) {
        *axis = next_spatial(results, value);
    }
    accelerations(&model.tree, &values.axes, acceleration, &mut own.plain_scratch);
    kinematics.accelerations.resize(model.tree.links.len(), Spatial::zero());
    for (body, link) in model.tree.links.iter().enumerate() {
        let pose = &values.poses[body];
        kinematics.origins[body] = constant_vector::<B>(values.origins[body]);
        if link.moves() {
            let position = next_vector(results, &pose.position);
            let w = results.with_value(pose.orientation.w);
            let orientation = Quat::new(w, next_vector(results, &pose.orientation.v));
            let mut rotation = Mat3::<B>::identity();
            for (row, value) in rotation.rows.iter_mut().zip(&pose.rotation.rows) {
                *row = next_vector(results, value);
            }
            kinematics.poses[body] = Pose { position, orientation, rotation };
            kinematics.centres[body] = next_vector(results, &values.centres[body]);
            own.forces.velocities[body] = next_spatial(results, &plain.forces.velocities[body]);
            kinematics.accelerations[body] = next_spatial(results, &own.plain_scratch[body]);
        } else if link.mocap.is_none() {
            kinematics.poses[body] = Pose::constant(pose);
        }
    }
    forces
}

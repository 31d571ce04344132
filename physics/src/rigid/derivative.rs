//! The derivative of an acceleration that plain numbers have found.
//!
//! Only the equations are evaluated with derivatives, at that value, and the implicit function theorem does the rest. So
//! no matrix is ever built or factored with derivatives. A solve that has not converged is differentiated as its
//! iterations ran, and the same theorem serves for each direction and for each length.
//!
//! Reverse mode takes the largest parts from rules: the bodies from [`adjoint`], and each solve as a whole.

use mollifier_real::runtime::{Results, takes_rules};
use mollifier_real::{Backend, Continuity, Mask, Real, Vector, branchy, sample_by_sample};

use super::evaluation::{Evaluation, Outcome};
use super::numbers::{below, constant, constants};
use super::problem::Problem;
use super::rows::Rows;
use super::sparse::{self, Factors};
use super::{Model, State, adjoint, articulated, forces, newton};
use crate::description::Options;

/// What is differentiated.
pub struct Solved<'a, 'm, B: Backend> {
    pub plain: &'a Evaluation<'m, B::Plain>,
    pub acceleration: &'a Vector<B::Plain>,
    pub outcome: &'a Outcome<B::Plain>,
}

/// `values`, with the derivatives of `changes`.
#[branchy]
#[inline(never)]
fn moved<B: Backend>(values: &[Real<B::Plain>], changes: &[Real<B>]) -> Vector<B> {
    let one = Real::<B::Plain>::from(1.0);
    Vector::from_fn(values.len(), |i| Real::with_derivative(values[i], &[(changes[i], one)]))
}

/// Returns the rate, and makes the acceleration the state's warm start, both with their derivatives.
#[branchy]
#[inline(never)]
pub fn attach<'m, B: Backend>(
    own: &mut Evaluation<'m, B>,
    solved: &Solved<'_, 'm, B>,
    state: &mut State<B>,
    control: &[Real<B>],
) -> Vector<B> {
    let model: &Model = own.model;
    let Solved { plain, acceleration: root, outcome } = *solved;
    let acceleration = if model.is_articulated() { &outcome.rate } else { root };
    let at = constants::<B>(acceleration);
    let is_damped: bool = own.forces.applied.damping.time > 0.0;
    let count: usize = model.nv() * usize::from(is_damped && !model.is_articulated());
    let lost = Vector::<B::Plain>::from_fn(count, |i| root[i] - outcome.rate[i]);
    let mut inertial = Vector::<B>::zeros(0);
    if const { takes_rules::<B>() } {
        // Iterations are followed through the rows' Jacobians, which adopted bodies do without.
        let follows_iterations: bool = (!outcome.is_converged).might_hold();
        own.kinematics.accelerations.clear();
        own.collisions.follow(model, &plain.collisions);
        if model.skeleton.can_adopt && !follows_iterations {
            inertial = adjoint::adopt(own, plain, state, [acceleration, &lost]);
        }
    }
    let mut excess = own.prepare(state, control, &at);
    add(&mut excess, &inertial);
    if model.is_articulated() {
        if is_damped {
            excess.add_scaled(-1.0, &own.forces.applied.damping.resistance(&at));
        }
        solve_articulated(own, plain, &mut excess);
        moved(&outcome.rate, &excess)
    } else {
        let problem = plain.problem();
        let mut change = at.clone();
        if outcome.is_converged.might_hold() {
            change = excess.clone();
            let forces = own.rows.forces(&own.rows.violations(&at));
            own.rows.exert(&forces, &mut change);
            if const { takes_rules::<B>() } {
                own.contacts.exert((&model.tree, &own.kinematics), &forces, &mut own.carried, &mut change);
            }
            let factors = problem.factorize_hessian(&problem.rows.violations(root));
            solve(model, Factors::symmetric(problem.hessian_layout(), &factors), &mut change);
        }
        if (!outcome.is_converged).might_hold() {
            let is_converged = Mask::<B>::from_detached(outcome.is_converged);
            let ran = Iterations { own, problem, root: &at, excess: &excess }.follow(&state.warm_start, !is_converged);
            for (change, ran) in change.iter_mut().zip(&ran) {
                *change = is_converged.select(*change, ran);
            }
        }
        state.warm_start = moved(root, &change);
        if is_damped { damp(own, solved, (&lost, &inertial), &state.warm_start) } else { state.warm_start.clone() }
    }
}

#[branchy]
#[inline(never)]
fn add<B: Backend>(sums: &mut [Real<B>], terms: &[Real<B>]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += term;
    }
}

/// Gives `x` the derivatives of `matrix⁻¹·x`, for a matrix that counts as a constant. Its values mean nothing then.
fn solve<B: Backend>(model: &Model, factors: Factors<'_, Real<B::Plain>>, x: &mut [Real<B>]) {
    if const { takes_rules::<B>() } && std::ptr::eq(factors.lower, factors.upper) {
        let skeleton = model.skeleton.clone();
        let merged = (!std::ptr::eq(factors.layout, &model.layout)).then(|| factors.layout.clone());
        let entries = factors.lower.to_vec();
        let held = entries.len();
        let rule = move |seeds: &[Real<B::Plain>], adjoints: &mut [Real<B::Plain>]| {
            adjoints.copy_from_slice(seeds);
            sparse::solve(Factors::symmetric(merged.as_ref().unwrap_or(&skeleton.layout), &entries), adjoints);
        };
        replace(&mut Results::new(x, x.len(), held, Box::new(rule)), x);
    } else {
        sparse::solve_with_derivatives(factors, x);
    }
}

/// The same for the matrix that the articulated-body algorithm has factored.
fn solve_articulated<B: Backend>(own: &mut Evaluation<'_, B>, plain: &Evaluation<'_, B::Plain>, x: &mut Vector<B>) {
    if const { takes_rules::<B>() } {
        let skeleton = own.model.skeleton.clone();
        let (factor, held) = plain.articulated.for_solving();
        let rule = move |seeds: &[Real<B::Plain>], adjoints: &mut [Real<B::Plain>]| {
            adjoints.copy_from_slice(&articulated::solve::<B::Plain>(&factor, &skeleton.tree, seeds, &mut Vec::new()));
        };
        replace(&mut Results::new(x, x.len(), held, Box::new(rule)), x);
    } else {
        *x = articulated::solve(&plain.articulated, &own.model.tree, x, &mut own.carried);
    }
}

fn replace<B: Backend>(results: &mut Results<B>, numbers: &mut [Real<B>]) {
    numbers.iter_mut().for_each(|number| *number = results.with_value(number.detach()));
}

/// Gives the violations of contacts between adopted bodies what their rows lack: the derivative in the acceleration.
#[branchy]
#[inline(never)]
pub fn complete_violations<B: Backend>(
    own: &Rows<'_, B>,
    plain: &Rows<'_, B::Plain>,
    acceleration: &[Real<B>],
    violations: &mut [Real<B>],
) {
    let [taped, found]: [usize; 2] = [own.len(), plain.len()];
    assert_eq!(taped, found, "the same values give the same rows");
    for (row, support) in plain.supports.iter().enumerate() {
        let is_bare: bool = own.supports[row].dofs.is_empty();
        if is_bare {
            let mut sum = violations[row];
            for (&entry, &dof) in plain.entries(support).iter().zip(support.dofs) {
                sum = constant::<B>(entry).mul_add(acceleration[dof], sum);
            }
            violations[row] = Real::with_derivative(violations[row].detach(), &[(sum, Real::from(1.0))]);
        }
    }
}

/// The rate, from the equation `M·lost = h·D·(acceleration − lost)`. `inertial` is what adopted bodies came with.
#[branchy]
#[inline(always)]
fn damp<B: Backend>(
    own: &mut Evaluation<'_, B>,
    solved: &Solved<'_, '_, B>,
    (lost, inertial): (&[Real<B::Plain>], &[Real<B>]),
    acceleration: &Vector<B>,
) -> Vector<B> {
    let model: &Model = own.model;
    let rate = &solved.outcome.rate;
    let lost = constants::<B>(lost);
    let mut change = own.forces.applied.damping.resistance(&moved(rate, acceleration));
    let is_adopted: bool = own.kinematics.is_adopted();
    if is_adopted {
        add(&mut change, &inertial[model.nv()..]);
        own.forces.applied.subtract_armature(&lost, &mut change);
    } else {
        let bodies = (&own.parameters, &own.kinematics, &own.forces.applied);
        forces::subtract_inertial(&model.tree, bodies, &lost, &mut own.carried, &mut change);
    }
    solve(model, solved.plain.implicit.factors(model), &mut change);
    for (change, acceleration) in change.iter_mut().zip(acceleration) {
        *change = acceleration - *change;
    }
    moved(rate, &change)
}

/// The iterations of one solve.
struct Iterations<'a, 'm, B: Backend> {
    own: &'a Evaluation<'m, B>,
    problem: Problem<'a, B::Plain>,
    /// Where they ended, as a constant, and `f − M·a` there.
    root: &'a [Real<B>],
    excess: &'a Vector<B>,
}

#[branchy]
impl<B: Backend> Iterations<'_, '_, B> {
    /// Runs all the iterations again from `warm_start`, for the samples that are `wanted`.
    #[inline(never)]
    fn follow(&self, warm_start: &Vector<B>, wanted: Mask<B>) -> Vector<B> {
        let floor = newton::rounding(&self.problem, &warm_start.detach());
        let most: usize = self.own.model.options().iterations;
        let mut acceleration = warm_start.clone();
        if most < Options::ENOUGH_ITERATIONS {
            let start = newton::choose_start(&self.problem, &warm_start.detach());
            if start.is_free.might_hold() {
                let mut change = self.imbalance(&constants(&start.acceleration), &[]);
                sparse::solve_with_derivatives(Factors::symmetric(self.problem.layout, &start.factors), &mut change);
                for (warm_start, free) in acceleration.iter_mut().zip(&moved(&start.acceleration, &change)) {
                    *warm_start = Mask::<B>::from_detached(start.is_free).select(free, *warm_start);
                }
            }
        }
        let mut count = Real::<B>::default();
        while wanted & below(count, most as f64) {
            acceleration = self.iterate(&acceleration, floor);
            count += 1.0;
        }
        acceleration
    }

    #[inline(never)]
    fn iterate(&self, start: &Vector<B>, floor: Real<B::Plain>) -> Vector<B> {
        let rows = &self.own.rows;
        let found = newton::find_move(&self.problem, &start.detach(), floor);
        // At the end of Newton's direction, the linearized forces balance.
        let fixed = constants::<B>(&found.direction);
        let forces = rows.linearized_forces(&rows.violations(start), &rows.rates(&fixed));
        let mut change = self.imbalance(&stepped(start, Real::from(1.0), &fixed), &forces);
        sparse::solve_with_derivatives(Factors::symmetric(self.problem.hessian_layout(), &found.factors), &mut change);
        let direction = moved(&found.direction, &change);

        let mut length = constant::<B>(found.length);
        if found.searches.might_hold() {
            // At the end of a search, the true forces balance along the direction.
            let end = stepped(start, length, &direction);
            let pull = self.imbalance(&end, &rows.forces(&rows.violations(&end))).dot(&direction);
            length =
                Real::with_derivative(found.length, &[(pull, found.searches.select(found.curvature.recip(), 0.0))]);
        }
        stepped(start, length, &direction)
    }

    /// `f − M·acceleration + Jᵀ·forces`.
    #[inline(never)]
    fn imbalance(&self, acceleration: &Vector<B>, forces: &[Real<B>]) -> Vector<B> {
        let own = self.own;
        let offset = stepped(acceleration, Real::from(-1.0), self.root);
        let mut sum = self.excess.clone();
        forces::subtract_inertial(
            &own.model.tree,
            (&own.parameters, &own.kinematics, &own.forces.applied),
            &offset,
            &mut Vec::new(),
            &mut sum,
        );
        own.rows.exert(forces, &mut sum);
        sum
    }
}

#[branchy]
#[inline(never)]
fn stepped<B: Backend>(start: &Vector<B>, length: Real<B>, direction: &[Real<B>]) -> Vector<B> {
    let mut end = start.clone();
    end.add_scaled(length, direction);
    end
}

/// [`attach`] for the recorder, which must meet the conditions, but asks only what depends on the inputs. Each result is
/// taken to depend on all the forces, whatever the layout that a sample's neighbours have made.
#[branchy]
#[inline(never)]
pub fn attach_dependence<'m, B: Backend>(
    own: &mut Evaluation<'m, B>,
    solved: &Solved<'_, 'm, B>,
    state: &mut State<B>,
    control: &[Real<B>],
) -> Vector<B> {
    let at = constants::<B>(solved.acceleration);
    let excess = own.prepare(state, control, &at);
    let mut sum = Real::<B>::default();
    for force in excess.iter().chain(&own.rows.forces(&own.rows.violations(&at))) {
        sum += force;
    }
    if (!solved.outcome.is_converged).might_hold() {
        // Short of convergence, the result jumps where a row changes its law, and no condition follows that.
        sample_by_sample(&[sum], &mut [], Continuity::MayJump, ignore);
    }
    let changes = Vector::<B>::from_fn(at.len(), |_| sum);
    state.warm_start = moved(solved.acceleration, &changes);
    moved(&solved.outcome.rate, &changes)
}

fn ignore(_: &[f64], _: &mut [f64]) {}

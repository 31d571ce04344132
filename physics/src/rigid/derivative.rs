//! The derivative of an acceleration that plain numbers have found.
//!
//! Only the equations are evaluated with derivatives, at that value, and the implicit function theorem does the rest. So
//! no matrix is ever built or factored with derivatives. A solve that has not converged is differentiated as its
//! iterations ran, and the same theorem serves for each direction and for each length.

use mollifier_real::{Backend, Continuity, Mask, Real, Vector, branchy, sample_by_sample};

use super::evaluation::{Evaluation, Outcome};
use super::numbers::{below, constant, constants};
use super::problem::Problem;
use super::sparse::{self, Factors};
use super::{Model, State, articulated, forces, newton};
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

/// Returns the rate, and makes the acceleration the state's guess, both with their derivatives.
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
    let at = constants::<B>(if model.is_articulated() { &outcome.rate } else { root });
    let mut excess = own.prepare(state, control, &at);
    let is_damped: bool = own.forces.applied.damping.time > 0.0;
    if model.is_articulated() {
        if is_damped {
            excess.add_scaled(-1.0, &own.forces.applied.damping.resistance(&at));
        }
        moved(&outcome.rate, &articulated::solve(&plain.articulated, &model.tree, &excess, &mut own.carried))
    } else {
        let problem = plain.problem();
        let mut change = at.clone();
        if outcome.is_converged.might_hold() {
            change = excess.clone();
            own.rows.exert(&own.rows.forces(&own.rows.violations(&at)), &mut change);
            let factors = problem.factorize_hessian(&problem.rows.violations(root));
            sparse::solve_with_derivatives(Factors::symmetric(problem.hessian_layout(), &factors), &mut change);
        }
        if (!outcome.is_converged).might_hold() {
            let is_converged = Mask::<B>::from_detached(outcome.is_converged);
            let ran = Iterations { own, problem, root: &at, excess: &excess }.follow(&state.guess, !is_converged);
            for (change, ran) in change.iter_mut().zip(&ran) {
                *change = is_converged.select(*change, ran);
            }
        }
        state.guess = moved(root, &change);
        if is_damped { damp(own, solved, &state.guess) } else { state.guess.clone() }
    }
}

/// The rate, from the equation `M·lost = h·D·(acceleration − lost)`.
#[branchy]
#[inline(always)]
fn damp<B: Backend>(own: &mut Evaluation<'_, B>, solved: &Solved<'_, '_, B>, acceleration: &Vector<B>) -> Vector<B> {
    let model: &Model = own.model;
    let rate = &solved.outcome.rate;
    let lost = Vector::<B>::from_fn(rate.len(), |i| constant::<B>(solved.acceleration[i] - rate[i]));
    let mut change = own.forces.applied.damping.resistance(&moved(rate, acceleration));
    forces::subtract_inertial(
        &model.tree,
        (&own.parameters, &own.kinematics, &own.forces.applied),
        &lost,
        &mut own.carried,
        &mut change,
    );
    sparse::solve_with_derivatives(solved.plain.implicit.factors(model), &mut change);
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
    /// Runs all the iterations again from `guess`, for the samples that are `wanted`.
    #[inline(never)]
    fn follow(&self, guess: &Vector<B>, wanted: Mask<B>) -> Vector<B> {
        let floor = newton::rounding(&self.problem, &guess.detach());
        let most: usize = self.own.model.options().iterations;
        let mut acceleration = guess.clone();
        if most < Options::ENOUGH_ITERATIONS {
            let start = newton::choose_start(&self.problem, &guess.detach());
            if start.is_free.might_hold() {
                let mut change = self.imbalance(&constants(&start.acceleration), &[]);
                sparse::solve_with_derivatives(Factors::symmetric(self.problem.layout, &start.factors), &mut change);
                for (guess, free) in acceleration.iter_mut().zip(&moved(&start.acceleration, &change)) {
                    *guess = Mask::<B>::from_detached(start.is_free).select(free, *guess);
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
    state.guess = moved(solved.acceleration, &changes);
    moved(&solved.outcome.rate, &changes)
}

fn ignore(_: &[f64], _: &mut [f64]) {}

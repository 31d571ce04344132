//! Newton's method on the contact problem.

use mollifier_real::{Backend, Mask, Real, Vector, branchy};

use super::numbers::{below, by_precision};
use super::problem::Problem;
use super::rows::{Law, Rows};
use super::sparse::{self, Factors};
use crate::description::Options;

/// A line search ends sooner unless rounding stalls it.
const MOST_PROBES: f64 = 60.0;
/// The upper end of a bracket that has none yet.
const UNBOUNDED: f64 = 1e9;

/// When to stop.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    /// The fall in cost below which to stop. With 0, all iterations run.
    pub fall: f64,
    pub iterations: usize,
}

pub struct Solution<B: Backend> {
    pub acceleration: Vector<B>,
    pub iterations: Real<B::Plain>,
    pub is_converged: Mask<B>,
}

/// One iteration moves by `length·direction`.
pub struct Move<B: Backend> {
    pub direction: Vector<B>,
    pub length: Real<B>,
    /// Those of the Hessian.
    pub factors: Vector<B>,
    /// Twice the fall in cost that a quadratic would have.
    decrement: Real<B>,
    /// Whether the length is from a search, and if so the cost's curvature there.
    pub searches: Mask<B>,
    pub curvature: Real<B>,
}

#[branchy]
#[inline(never)]
pub fn minimize<B: Backend>(problem: &Problem<'_, B>, warm_start: &Vector<B>, stop: Stop) -> Solution<B> {
    let floor = rounding(problem, warm_start);
    let has_rows = problem.rows.any_acts();
    let is_fixed = has_rows & (stop.fall == 0.0);
    let mut acceleration = if stop.iterations < Options::ENOUGH_ITERATIONS {
        choose_start(problem, warm_start).acceleration
    } else {
        warm_start.clone()
    };
    let mut iterations = Real::<B>::default();
    let mut is_converged = Mask::<B>::default();
    let mut goes_on = Mask::<B>::from(true);
    while goes_on {
        let found = find_move(problem, &acceleration, floor);
        acceleration.add_scaled(found.length, &found.direction);
        is_converged = !(found.searches & below(Real::from(2.0 * stop.fall), found.decrement));
        iterations += 1.0;
        goes_on = (is_fixed | !is_converged) & below(iterations, stop.iterations as f64);
    }
    Solution { acceleration, iterations: has_rows.select(iterations, 0.0).detach(), is_converged }
}

/// Where a solve of few iterations starts.
pub struct Start<B: Backend> {
    pub acceleration: Vector<B>,
    /// Whether that is the acceleration without constraints, and not the warm start.
    pub is_free: Mask<B>,
    /// Those of the mass matrix.
    pub factors: Vector<B>,
}

/// The warm start or the acceleration without constraints, whichever costs less, as in MuJoCo. To a solve that has the
/// iterations to converge, the choice is not worth its time.
#[branchy]
#[inline(never)]
pub fn choose_start<B: Backend>(problem: &Problem<'_, B>, warm_start: &Vector<B>) -> Start<B> {
    let mut factors = Vector::from_slice(problem.mass);
    sparse::factorize(problem.layout, &mut factors);
    let mut acceleration = Vector::from_slice(problem.force);
    sparse::solve(Factors::symmetric(problem.layout, &factors), &mut acceleration);
    let mut offset = warm_start.clone();
    offset.add_scaled(-1.0, &acceleration);
    let inertial = 0.5 * sparse::quadratic(problem.layout, problem.mass, &offset);
    let is_free = below(problem.rows.cost(&acceleration), inertial + problem.rows.cost(warm_start));
    for (free, warm_start) in acceleration.iter_mut().zip(warm_start) {
        *free = is_free.select(*free, warm_start);
    }
    Start { acceleration, is_free, factors }
}

/// The size of a change in cost that rounding could explain.
#[branchy]
#[inline(never)]
pub fn rounding<B: Backend>(problem: &Problem<'_, B>, warm_start: &[Real<B>]) -> Real<B> {
    let rows = problem.rows;
    let mut energy = Real::<B>::default();
    for single in &rows.singles {
        energy += single.weight * rows.targets[single.row].powi(2);
    }
    for cone in &rows.cones {
        for target in &rows.targets[cone.rows()] {
            energy += cone.weight * target * target;
        }
    }
    for ((force, warm_start), line) in problem.force.iter().zip(warm_start).zip(&problem.layout.lines) {
        let mass = problem.mass[line.diagonal()];
        energy += force * force / mass + mass * warm_start * warm_start;
    }
    energy * squared_noise::<B>()
}

/// The square of the relative error that a few operations leave.
#[branchy]
fn squared_noise<B: Backend>() -> Real<B> {
    by_precision(1e-26, 4e-12)
}

/// Newton's direction from `acceleration`, and the length at which the cost is least.
#[branchy]
#[inline(never)]
pub fn find_move<B: Backend>(problem: &Problem<'_, B>, acceleration: &[Real<B>], floor: Real<B>) -> Move<B> {
    let rows = problem.rows;
    let z = rows.violations(acceleration);
    let mut smooth = sparse::times(problem.layout, problem.mass, acceleration);
    for (smooth, force) in smooth.iter_mut().zip(problem.force) {
        *smooth = force - *smooth;
    }
    let mut excess = smooth.clone();
    rows.exert(&rows.forces(&z), &mut excess);
    let factors = problem.factorize_hessian(&z);
    let mut direction = excess.clone();
    sparse::solve(Factors::symmetric(problem.hessian_layout(), &factors), &mut direction);
    let decrement = excess.dot(&direction);
    let rates = rows.rates(&direction);
    // A full step along which the cost stays one quadratic ends at the minimum.
    let searches = leaves_quadratic(rows, &z, &rates) & below(floor, decrement);
    let mut length = Real::<B>::from(1.0);
    let mut curvature = Real::<B>::from(1.0);
    if searches {
        let inertia = sparse::quadratic(problem.layout, problem.mass, &direction);
        let line = Line { rows, z: &z, rates: &rates, start: -smooth.dot(&direction), inertia };
        let found = line.minimum(floor * decrement);
        length = found.0;
        curvature = found.1;
    }
    Move { direction, length, factors, decrement, searches, curvature }
}

/// Whether any row changes its law between `z` and `z + rates`, or follows a curved one.
#[branchy]
#[inline(always)]
fn leaves_quadratic<B: Backend>(rows: &Rows<'_, B>, z: &[Real<B>], rates: &[Real<B>]) -> Mask<B> {
    let mut leaves = Mask::<B>::default();
    for single in &rows.singles {
        if !matches!(single.law, Law::Hold) {
            let (before, was_stiff) = single.force(z[single.row]);
            let (after, is_stiff) = single.force(z[single.row] + rates[single.row]);
            leaves |= (was_stiff ^ is_stiff) | (!is_stiff & below(before * after, 0.0));
        }
    }
    for cone in &rows.cones {
        leaves |= cone.leaves_quadratic(&z[cone.rows()], &rates[cone.rows()]);
    }
    leaves
}

/// The cost along a direction.
struct Line<'a, B: Backend> {
    rows: &'a Rows<'a, B>,
    z: &'a [Real<B>],
    rates: &'a [Real<B>],
    /// The slope at the start and the curvature, both without the rows.
    start: Real<B>,
    inertia: Real<B>,
}

#[branchy]
impl<B: Backend> Line<'_, B> {
    /// The slope and the curvature at a length.
    #[inline(never)]
    fn probe(&self, length: Real<B>) -> (Real<B>, Real<B>) {
        let mut slope = self.start + length * self.inertia;
        let mut curvature = self.inertia;
        for single in &self.rows.singles {
            let rate = self.rates[single.row];
            let (force, is_stiff) = single.force(self.z[single.row] + length * rate);
            slope -= rate * force;
            curvature += is_stiff.select(single.weight * rate * rate, 0.0);
        }
        for cone in &self.rows.cones {
            let own = cone.probe(&self.z[cone.rows()], &self.rates[cone.rows()], length);
            slope += own.0;
            curvature += own.1;
        }
        (slope, curvature)
    }

    /// The length at which the squared slope is below `flat`, or as low as floats allow, and the curvature there.
    /// It takes Newton's method within a bracket.
    #[inline(never)]
    fn minimum(&self, flat: Real<B>) -> (Real<B>, Real<B>) {
        let mut length = Real::<B>::from(1.0);
        let (mut low, mut high) = (Real::<B>::default(), Real::<B>::from(UNBOUNDED));
        let (mut slope, mut curvature) = self.probe(length);
        let mut probes = Real::<B>::default();
        let mut last_move = high;
        let mut earlier_move = high;
        let noise = squared_noise::<B>();
        while below(flat + noise * (curvature * length).powi(2), slope * slope) & below(probes, MOST_PROBES) {
            let falls = below(slope, 0.0);
            low = falls.select(length, low);
            high = falls.select(high, length);
            let next = length - slope / curvature;
            let middle = below(high, UNBOUNDED).select(0.5 * (low + high), 2.0 * length);
            // Between two flat stretches, Newton's method alone would go back and forth.
            let gains = below(low, next) & below(next, high) & below((next - length).abs(), 0.5 * earlier_move);
            let next = gains.select(next, middle);
            earlier_move = last_move;
            last_move = (next - length).abs();
            length = next;
            let probed = self.probe(length);
            slope = probed.0;
            curvature = probed.1;
            probes += 1.0;
        }
        (length, curvature)
    }
}

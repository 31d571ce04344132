//! Newton's method on the contact problem.

use mollifier_real::{Backend, Mask, Real, Vector, branchy};

use super::numbers::{below, constant, frozen, vector};
use super::problem::Problem;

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

#[branchy]
#[inline(never)]
pub fn minimize<B: Backend>(problem: &Problem<'_, B>, guess: &Vector<B>, stop: Stop) -> Solution<B> {
    let (floor, has_rows) = (rounding(problem, guess), problem.has_rows());
    let is_fixed = has_rows & (stop.fall == 0.0);
    let mut acceleration = guess.clone();
    let (mut iterations, mut is_converged, mut goes_on) =
        (Real::<B>::default(), Mask::<B>::default(), Mask::<B>::from(true));
    while goes_on {
        is_converged = iterate(problem, &mut acceleration, floor, stop.fall);
        iterations += 1.0;
        goes_on = (is_fixed | !is_converged) & below(iterations, stop.iterations as f64);
    }
    Solution { acceleration, iterations: has_rows.select(iterations, 0.0).detach(), is_converged }
}

/// The size of a change in cost that rounding could explain.
#[branchy]
#[inline(always)]
fn rounding<B: Backend>(problem: &Problem<'_, B>, guess: &[Real<B>]) -> Real<B> {
    let mut energy = Real::<B::Plain>::default();
    for row in &problem.rows {
        energy += row.weight.detach() * row.target.detach() * row.target.detach();
    }
    for (i, force) in problem.force.iter().enumerate() {
        let (mass, force, guess) = (problem.mass[(i, i)].detach(), force.detach(), guess[i].detach());
        energy += force * force / mass + mass * guess * guess;
    }
    constant::<B>(energy * squared_noise::<B::Plain>())
}

/// The square of the relative error that a few operations leave. The comparison tells `f64` from `f32`.
#[branchy]
fn squared_noise<B: Backend>() -> Real<B> {
    let one = Real::<B>::from(1.0);
    below(one, one + 1e-10).select(1e-26, 4e-12)
}

/// Takes one step, and returns whether that reached the minimum.
#[branchy]
#[inline(never)]
fn iterate<B: Backend>(problem: &Problem<'_, B>, acceleration: &mut Vector<B>, floor: Real<B>, fall: f64) -> Mask<B> {
    let z = problem.rates(acceleration, true);
    let residual = problem.residual(acceleration, &z);
    let step = problem.hessian(&z).cholesky().solve(&residual);
    let (decrement, rates) = (residual.dot(&step), problem.rates(&step, false));
    // A full step along which the cost stays one quadratic ends at the minimum.
    let searches = leaves_quadratic(problem, &z, &rates) & below(floor, decrement);
    let mut length = Real::<B>::from(1.0);
    if searches {
        let momentum = problem.mass.mul_vector(&step);
        let start = step.dot(&problem.force) - momentum.dot(&*acceleration);
        let line = Line { problem, z: &z, rates: &rates, start, inertia: momentum.dot(&step) };
        length = line.minimum(floor * decrement);
    }
    acceleration.add_scaled(-length, &step);
    !(searches & below(Real::from(2.0 * fall), decrement))
}

/// Whether any row changes its law between `z` and `z − rates`, or follows a curved one.
#[branchy]
#[inline(always)]
fn leaves_quadratic<B: Backend>(problem: &Problem<'_, B>, z: &[Real<B>], rates: &[Real<B>]) -> Mask<B> {
    let mut leaves = Mask::<B>::default();
    for (i, row) in problem.rows.iter().enumerate() {
        let ((before, was_stiff), (after, is_stiff)) = (row.force(z[i]), row.force(z[i] - rates[i]));
        leaves |= (was_stiff ^ is_stiff) | (!is_stiff & below(before * after, 0.0));
    }
    for cone in &problem.cones {
        let start = vector(&z[cone.row..]);
        let (before, after) = (cone.grip(&start), cone.grip(&(start - vector(&rates[cone.row..]))));
        leaves |= before.slips | after.slips | (before.sticks ^ after.sticks);
    }
    leaves
}

/// The cost along a step.
struct Line<'a, 'm, B: Backend> {
    problem: &'a Problem<'m, B>,
    z: &'a [Real<B>],
    rates: &'a [Real<B>],
    /// The slope at the start and the curvature, both without the rows.
    start: Real<B>,
    inertia: Real<B>,
}

#[branchy]
impl<B: Backend> Line<'_, '_, B> {
    /// The slope and the curvature at a length.
    #[inline(never)]
    fn probe(&self, length: Real<B>) -> (Real<B>, Real<B>) {
        let (mut slope, mut curvature) = (self.start + length * self.inertia, self.inertia);
        for ((row, z), rate) in self.problem.rows.iter().zip(self.z).zip(self.rates) {
            let (force, is_stiff) = row.force(z - length * rate);
            slope += rate * force;
            curvature += is_stiff.select(row.weight * rate * rate, 0.0);
        }
        for cone in &self.problem.cones {
            let rate = vector(&self.rates[cone.row..]);
            let grip = cone.grip(&(vector(&self.z[cone.row..]) - rate * length));
            slope += rate.dot(grip.force);
            for (stiffness, direction) in grip.springs {
                curvature += stiffness * direction.dot(rate).powi(2);
            }
        }
        (slope, curvature)
    }

    /// The length at which the squared slope is below `flat`, or as low as floats allow, by Newton's method within a bracket.
    #[inline(never)]
    fn minimum(&self, flat: Real<B>) -> Real<B> {
        let (mut length, mut low, mut high) = (Real::<B>::from(1.0), Real::<B>::default(), Real::<B>::from(UNBOUNDED));
        let ((mut slope, mut curvature), mut probes) = (self.probe(length), Real::<B>::default());
        let (mut last_move, mut earlier_move) = (high, high);
        let noise = squared_noise::<B>();
        while below(flat + noise * (curvature * length).powi(2), slope * slope) & below(probes, MOST_PROBES) {
            let falls = below(slope, 0.0);
            low = falls.select(length, low);
            high = falls.select(high, length);
            let next = length - slope / curvature;
            let middle = below(high, UNBOUNDED).select(0.5 * (low + high), 2.0 * length);
            // Between two flat stretches, Newton's method alone would go back and forth.
            let gains = below(low, next) & below(next, high) & below((next - length).abs(), 0.5 * earlier_move);
            let next = frozen(gains.select(next, middle));
            earlier_move = last_move;
            last_move = (next - length).abs();
            length = next;
            let probed = self.probe(length);
            slope = probed.0;
            curvature = probed.1;
            probes += 1.0;
        }
        Real::with_derivative(length.detach(), &[(slope, -curvature.detach().recip())])
    }
}

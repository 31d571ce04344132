//! Conditions that a result must meet, and how well it meets them.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

/// An equality is met within this part of its target, or of 1 if that is more. No search hits a number exactly.
const EQUALITY_TOLERANCE: f64 = 1e-6;
/// An inequality may be passed by this part of its limit, so that `0.1 + 0.2` is at most `0.3`.
const ROUNDING: f64 = 1e-12;
/// An estimate that passes a limit by more standard errors than this does not meet it.
const SIGNIFICANT: f64 = 2.0;

/// A quantity that must lie within limits, for [`Optimizer::constraint`](super::Optimizer::constraint).
///
/// ```
/// use mollifier::{Constraint, Optimizer, Smoothing};
///
/// let in_disc = Constraint::on_inputs(|x| x[0].hypot(x[1])).at_most(1.0);
/// let optimizer = Optimizer::adaptive().constraint(in_disc).budget(3000);
/// let minimum = optimizer.minimize(&Smoothing::gaussian(0.5), &|x: &[f64]| 3.0 * x[0] + 4.0 * x[1], &[0.0, 0.0])?;
/// assert!(minimum.feasible() && (minimum.loss + 5.0).abs() < 1e-4);
/// # Ok::<(), mollifier::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Constraint {
    pub(super) quantity: Quantity,
    /// The least and the greatest value of each number that the quantity has.
    pub(super) limits: Vec<[f64; 2]>,
}

#[derive(Clone, Debug)]
pub(super) enum Quantity {
    Linear(Vec<f64>),
    OfInputs(Function),
    Output(usize),
    OfMeans(Function),
}

/// A user's function from numbers to numbers.
#[derive(Clone)]
pub(super) struct Function(Arc<WritesNumbers>);

type WritesNumbers = dyn Fn(&[f64], &mut [f64]) + Send + Sync;

// A panic leaves nothing of an optimizer half changed, so it stays as safe to unwind through as it is without these.
impl UnwindSafe for Function {}
impl RefUnwindSafe for Function {}

impl Function {
    pub fn scalar(function: impl Fn(&[f64]) -> f64 + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |arguments, results| results[0] = function(arguments)))
    }

    pub fn call(&self, arguments: &[f64], results: &mut [f64]) {
        self.0(arguments, results);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Constraint {
    fn new(quantity: Quantity) -> Self {
        Self { quantity, limits: vec![[f64::NEG_INFINITY, f64::INFINITY]] }
    }

    /// The sum of the inputs times these coefficients.
    pub fn linear(coefficients: &[f64]) -> Self {
        Self::new(Quantity::Linear(coefficients.to_vec()))
    }

    /// A function of the inputs. Its calls are not counted in the budget, so it should be cheap beside the loss.
    pub fn on_inputs(function: impl Fn(&[f64]) -> f64 + Send + Sync + 'static) -> Self {
        Self::new(Quantity::OfInputs(Function::scalar(function)))
    }

    /// The mean of the loss's output with this number, over its random draws. Output 0 is the one that is minimized.
    pub fn on_output(output: usize) -> Self {
        Self::new(Quantity::Output(output))
    }

    /// A smooth function of the means of all outputs, such as late calls over all calls.
    pub fn on_means(function: impl Fn(&[f64]) -> f64 + Send + Sync + 'static) -> Self {
        Self::new(Quantity::OfMeans(Function::scalar(function)))
    }

    /// A function of the inputs or of the means that writes a number for each pair of `limits`.
    #[doc(hidden)]
    pub fn rows(function: Arc<WritesNumbers>, takes_means: bool, limits: Vec<[f64; 2]>) -> Self {
        let function = Function(function);
        Self { quantity: if takes_means { Quantity::OfMeans(function) } else { Quantity::OfInputs(function) }, limits }
    }

    /// Sets the greatest value.
    pub fn at_most(mut self, limit: f64) -> Self {
        self.limits.iter_mut().for_each(|limits| limits[1] = limit);
        self
    }

    /// Sets the least value.
    pub fn at_least(mut self, limit: f64) -> Self {
        self.limits.iter_mut().for_each(|limits| limits[0] = limit);
        self
    }

    /// Sets both. The target is met within 10⁻⁶ of its size, or of 1 if that is more.
    pub fn equal_to(self, target: f64) -> Self {
        self.at_least(target).at_most(target)
    }
}

/// How well a result meets one constraint.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ConstraintValue {
    /// The constrained quantity. If it depends on a loss that draws, it is estimated from fresh draws.
    pub value: f64,
    /// The standard error of that estimate, or 0.
    pub std_error: f64,
    /// The least and the greatest value that were asked for. One may be infinite.
    pub limits: [f64; 2],
    /// How far the value is outside the limits, or 0.
    pub violation: f64,
    /// Whether the violation is within rounding, the tolerance of an equality, and two standard errors.
    pub met: bool,
}

impl ConstraintValue {
    pub(super) fn new(value: f64, std_error: f64, limits: [f64; 2]) -> Self {
        let violation = if value.is_nan() { f64::INFINITY } else { excess(value, limits).abs() };
        let met = violation <= tolerance(value, limits) + SIGNIFICANT * std_error;
        Self { value, std_error, limits, violation, met }
    }
}

impl fmt::Display for ConstraintValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", super::minimum::short(self.value))?;
        if self.std_error > 0.0 {
            write!(f, " ± {:?}", super::minimum::rough(self.std_error))?;
        }
        match self.limits {
            [low, high] if low == high => write!(f, ", and must be {low:?}"),
            [f64::NEG_INFINITY, high] => write!(f, ", and must be at most {high:?}"),
            [low, f64::INFINITY] => write!(f, ", and must be at least {low:?}"),
            [low, high] => write!(f, ", and must be from {low:?} to {high:?}"),
        }
    }
}

/// How far `value` is above the limits, or as a negative number below them.
pub(super) fn excess(value: f64, [low, high]: [f64; 2]) -> f64 {
    if (low..=high).contains(&value) { 0.0 } else { value - value.clamp(low, high) }
}

fn tolerance(value: f64, [low, high]: [f64; 2]) -> f64 {
    let nearest = if value < low { low } else { high };
    match nearest.abs() {
        size if low == high => EQUALITY_TOLERANCE * size.max(1.0),
        f64::INFINITY => 0.0,
        size => ROUNDING * size,
    }
}

//! Tables, a function's own derivative, step loops and calls on plain floats.

use std::panic::Location;

use mollifier_macros::inlined;

use crate::backend::Machine;
use crate::backends::scoring::Role;
use crate::runtime::LoopMark;
use crate::{Backend, Mask, Real, Select, fail, pool};

/// What a table can hold: `f64` or [`Real`]. The trait is sealed.
pub trait Entry<B: Backend>: crate::IntoReal<B> {
    /// `table[index]`, for a whole `index` in range.
    #[doc(hidden)]
    fn gather(table: &[Self], index: B::Plain) -> Real<B>;
}

#[inlined]
impl<B: Backend> Entry<B> for f64 {
    fn gather(table: &[f64], index: B::Plain) -> Real<B> {
        Real(B::from_plain(B::Plain::gather(table, index)))
    }
}

#[inlined]
impl<B: Backend> Entry<B> for Real<B> {
    fn gather(table: &[Self], index: B::Plain) -> Self {
        let mut found = Self::from(f64::NAN);
        let mark = LoopMark::<B>::begin();
        for (i, &entry) in table.iter().enumerate() {
            mark.lap();
            found = Mask(index.equal(B::Plain::splat(i as f64))).select(entry, found);
        }
        found
    }
}

/// `table[⌊position⌋]`, with the position clamped to the table. A NaN gives NaN, and an empty table fails the sample.
///
/// The step from one entry to the next counts as a condition at this call. A table of `f64` costs the same at any
/// length; one of `Real`s costs in proportion to its length.
#[track_caller]
#[inline(always)]
pub fn lookup<B: Backend, T: Entry<B>>(table: &[T], position: impl Into<Real<B>>) -> Real<B> {
    if table.is_empty() {
        fail::<B>("`lookup` needs a table with at least one entry");
    }
    let index = position.into().clamp(0.0, table.len() as f64 - 0.5).floor();
    T::gather(table, index.0.plain())
}

/// The straight line between `table[⌊position⌋]` and the next entry, and the first or last entry outside the table.
///
/// It is continuous, so it counts as no condition. An empty table fails the sample.
#[track_caller]
#[inline(always)]
pub fn interpolate<B: Backend, T: Entry<B>>(table: &[T], position: Real<B>) -> Real<B> {
    if table.len() < 2 {
        return lookup(table, position);
    }
    let position = position.clamp(0.0, (table.len() - 1) as f64);
    let cell = position.detach().clamp(0.0, (table.len() - 2) as f64).floor();
    let (low, high) = (T::gather(table, cell.0), T::gather(table, (cell + 1.0).0));
    low + (high - low) * (position - Real(B::from_plain(cell.0)))
}

#[inlined]
impl<B: Backend> Real<B> {
    /// Whether this back end carries derivatives. If not, work that only serves them can be skipped.
    pub const HAS_DERIVATIVE: bool = B::DIFFERENTIATES;

    /// Whether derivatives are being taken at this moment. The first pass of reverse mode through [`steps`] takes none.
    pub fn is_differentiating() -> bool {
        B::is_differentiating()
    }

    /// The value without its derivative. Code that runs on it is not differentiated, and its conditions are not
    /// recorded. Come back with [`with_derivative`](Self::with_derivative).
    pub fn detach(self) -> Real<B::Plain> {
        Real(self.used().plain())
    }

    /// The number, for a use that neither its derivative nor a condition would show.
    pub(crate) fn used(self) -> B {
        if const { B::CAN_SCORE } { self.0.report(Role::Used) } else { self.0 }
    }

    /// A number with the given value, whose derivative in each of the `partials`' inputs is the number beside it.
    ///
    /// The value is taken to be a continuous function of those inputs. With no partials, it is a constant.
    ///
    /// ```
    /// use mollifier_real::{Backend, Real};
    ///
    /// /// Newton's method for `y³ = x`, differentiated as the equation and not as the iterations.
    /// fn cube_root<B: Backend>(x: Real<B>) -> Real<B> {
    ///     let mut y = x.detach().max(1.0);
    ///     for _ in 0..40 {
    ///         y -= (y * y * y - x.detach()) / (3.0 * y * y);
    ///     }
    ///     Real::with_derivative(y, &[(x, 1.0 / (3.0 * y * y))])
    /// }
    /// assert_eq!(cube_root::<f64>(8.0.into()).to_f64(), 2.0);
    /// ```
    pub fn with_derivative(value: Real<B::Plain>, partials: &[(Self, Real<B::Plain>)]) -> Self {
        let mut result = B::from_plain(value.0);
        for (input, partial) in partials {
            result = result.depend(input.0, partial.0);
        }
        Self(result)
    }
}

/// Calls `step(0, state)` to `step(count − 1, state)`, as a `for` loop would.
///
/// Reverse mode stores only every `√count`-th state and runs the steps between again, so its memory grows as the square
/// root of `count`. The price is one more forward run. Loops of fewer than 64 steps, those of fewer than 256
/// whose tape is small, loops inside another, and those after a run's sixteenth are stored whole.
#[inline(always)]
pub fn steps<B: Backend, S: Select<B> + 'static>(count: usize, state: &mut S, step: impl Fn(usize, &mut S)) {
    B::steps(count, state, step);
}

/// Whether a function on plain floats can jump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Continuity {
    /// It may. The call is recorded as a hidden jump, and estimators that trust derivatives say so or stand down.
    MayJump,
    /// It does not.
    Continuous,
}

/// Calls `f(inputs, outputs)` on the plain numbers of each running sample, for searches that need any Rust.
///
/// The outputs have no derivative; give them one with [`Real::with_derivative`]. It runs on the CPU only.
#[track_caller]
#[inline(always)]
pub fn sample_by_sample<B: Backend>(
    inputs: &[Real<B>],
    outputs: &mut [Real<B::Plain>],
    continuity: Continuity,
    f: impl Fn(&[f64], &mut [f64]),
) {
    let site = Location::caller();
    if continuity == Continuity::MayJump {
        inputs.iter().for_each(|input| input.0.observe_read(site));
    }
    let plain = pool::collect(inputs.iter().map(|input| input.used().plain()));
    B::Plain::each_sample(site, &plain, outputs, &f);
    pool::give(plain);
}

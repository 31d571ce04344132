//! What a loss can ask of the executor: random numbers, and to fail.

use std::fmt::Display;
use std::marker::PhantomData;
use std::panic::Location;

use mollifier_macros::inlined;

use crate::backend::{Draw, Machine};
use crate::{Backend, IntoReal, Real};

/// The random stream of each sample.
///
/// Draws work under a branch, and are the same on every back end. The two sides of a mirrored pair or of a difference
/// get the same stream, so the noise cancels. Draws have no derivative.
#[derive(Debug)]
pub struct Context<B>(PhantomData<B>);

#[inlined]
impl<B: Backend> Context<B> {
    pub(crate) fn new() -> Self {
        Self(PhantomData)
    }

    /// A uniform number in `(0, 1)`.
    pub fn uniform(&self) -> Real<B> {
        Real(B::from_plain(B::Plain::draw(Draw::Uniform)))
    }

    /// A standard normal number.
    pub fn normal(&self) -> Real<B> {
        Real(B::from_plain(B::Plain::draw(Draw::Normal)))
    }

    /// An exponential number with mean `1/rate`.
    pub fn exponential(&self, rate: impl IntoReal<B>) -> Real<B> {
        -self.uniform().ln() / rate
    }

    /// Fails the samples that reach this call: see [`fail`].
    #[track_caller]
    pub fn fail(&self, message: impl Display) {
        fail::<B>(message);
    }
}

/// Fails the samples that reach this call. The estimate is then an error, with the message, the sample and its point.
///
/// The loss goes on, but its sample-dependent loops end and its result is ignored.
///
/// # Panics
/// With the message, if the loss was called directly and not by an executor.
#[track_caller]
#[inline(always)]
pub fn fail<B: Backend>(message: impl Display) {
    B::Plain::fail(Location::caller(), &message);
}

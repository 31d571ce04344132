//! What a loss can ask of the executor: random numbers, and to fail.

use std::fmt::Display;
use std::marker::PhantomData;
use std::panic::Location;

use mollifier_macros::inlined;

use crate::backend::{Draw, Machine};
use crate::backends::scoring::Role;
use crate::{Backend, Real};

/// The random stream of each sample.
///
/// Draws work under a branch, and are the same on every back end. The two sides of a mirrored pair or of a difference
/// get the same stream, so the noise cancels.
///
/// An input with a σ of 0 that sets the parameter of a draw gets the gradient of the expectation, with no blur: see the
/// estimator `draws`.
#[derive(Debug)]
pub struct Context<B>(PhantomData<B>);

#[inlined]
impl<B: Backend> Context<B> {
    pub(crate) fn new() -> Self {
        Self(PhantomData)
    }

    /// A uniform number in `(0, 1)`. As long as it is only compared, each comparison counts as a Bernoulli draw.
    pub fn uniform(&self) -> Real<B> {
        Real(B::from_plain(B::Plain::draw(Draw::Uniform)).report(Role::Uniform))
    }

    /// A standard normal number.
    pub fn normal(&self) -> Real<B> {
        Real(B::from_plain(B::Plain::draw(Draw::Normal)))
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

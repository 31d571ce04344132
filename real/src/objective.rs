//! The two kinds of loss that are generic over the number.

use crate::{Backend, Context, Real, Scalar};

/// A loss under [`#[branchy]`](crate::branchy). It runs on every back end.
///
/// It must be a pure function of its data, its inputs and its draws: one call may serve many samples, and a sample may
/// be run more than once.
pub trait Objective: Sync {
    /// How many inputs it takes, if that is fixed.
    fn inputs(&self) -> Option<usize> {
        None
    }

    /// How many outputs it writes. With several, the estimate is a Jacobian.
    fn outputs(&self) -> usize {
        1
    }

    /// Whether it draws from its [`Context`]. Saying so lets the executor pair the samples, which cancels much noise.
    fn is_noisy(&self) -> bool {
        false
    }

    /// Writes every output at the point `x`.
    fn eval<B: Backend>(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]);
}

/// A loss in any Rust, without the macro. It runs one sample at a time, with derivatives and conditions.
///
/// It must be a pure function, like an [`Objective`].
pub trait ScalarObjective: Sync {
    /// How many inputs it takes, if that is fixed.
    fn inputs(&self) -> Option<usize> {
        None
    }

    /// How many outputs it writes. With several, the estimate is a Jacobian.
    fn outputs(&self) -> usize {
        1
    }

    /// Whether it draws from its [`Context`]. Saying so lets the executor pair the samples, which cancels much noise.
    fn is_noisy(&self) -> bool {
        false
    }

    /// Writes every output at the point `x`.
    fn eval<B: Scalar>(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]);
}

macro_rules! by_reference {
    ($($Trait:ident $Bound:ident),*) => {$(
        impl<O: $Trait> $Trait for &O {
            fn inputs(&self) -> Option<usize> {
                O::inputs(self)
            }
            fn outputs(&self) -> usize {
                O::outputs(self)
            }
            fn is_noisy(&self) -> bool {
                O::is_noisy(self)
            }
            #[inline(always)]
            fn eval<B: $Bound>(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]) {
                O::eval(self, x, cx, out);
            }
        }
    )*};
}

by_reference!(Objective Backend, ScalarObjective Scalar);

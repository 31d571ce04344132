//! The two kinds of loss that are generic over the number.

use crate::{Backend, Context, Real, Scalar};

/// A loss under [`#[branchy]`](crate::branchy). It runs on every back end.
///
/// It must be a pure function of its data, its inputs and its draws: one call may serve many samples, and a sample may
/// be run more than once.
pub trait Objective: Sync {
    /// Whether it is compiled for forward mode, which is the faster one for up to 4 inputs for each output.
    ///
    /// A large loss builds sooner without. Its derivatives on the CPU then all come from reverse mode. Set it to `false`
    /// if your loss calls a `Rollout`, or your crate compiles the rigid-body step for forward mode.
    const FORWARD_MODE: bool = true;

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
    ($($Trait:ident $Bound:ident $($CONSTANT:ident)?),*) => {$(
        impl<O: $Trait> $Trait for &O {
            $(const $CONSTANT: bool = O::$CONSTANT;)?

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

by_reference!(Objective Backend FORWARD_MODE, ScalarObjective Scalar);

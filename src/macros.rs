//! Turning a generic function into a loss.

/// A function under [`#[branchy]`](crate::branchy) as a [`Loss`](crate::Loss).
///
/// The function is `fn f<B: Backend>(x: &[Real<B>]) -> Real<B>`. It may also take `cx: &Context<B>` to draw random
/// numbers, and may return `[Real<B>; N]`. For a loss that borrows data, implement [`Objective`](crate::Objective).
///
/// ```
/// use mollifier::{Backend, Real, Smoothing, branchy, program};
///
/// #[branchy]
/// fn ramp<B: Backend>(x: &[Real<B>]) -> Real<B> {
///     if x[0] > 0.0 { x[0] } else { 0.0 }
/// }
/// let estimate = Smoothing::gaussian(1.0).estimate(&program!(ramp), &[0.0])?;
/// assert!((estimate.gradient[0] - 0.5).abs() < 4.0 * estimate.std_error[0]);
/// # Ok::<(), mollifier::Error>(())
/// ```
#[macro_export]
macro_rules! program {
    ($($function:ident)::+) => {
        $crate::__wrap!(Program Objective Backend $($function)::+)
    };
}

/// A function over `Real<B>` for any `B:` [`Scalar`](crate::Scalar) as a [`Loss`](crate::Loss). See [`program!`].
#[macro_export]
macro_rules! scalar_program {
    ($($function:ident)::+) => {
        $crate::__wrap!(ScalarProgram ScalarObjective Scalar $($function)::+)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __wrap {
    ($Wrapper:ident $Trait:ident $Bound:ident $($function:ident)::+) => {{
        use $crate::internal::Signature as __Signature;

        #[derive(Clone, Copy, Debug)]
        struct __Function;

        impl $crate::$Trait for __Function {
            fn outputs(&self) -> usize {
                __Signature::<f64, _>::describe(&$($function)::+::<f64>).0
            }

            fn is_noisy(&self) -> bool {
                __Signature::<f64, _>::describe(&$($function)::+::<f64>).1
            }

            #[inline(always)]
            fn eval<B: $crate::$Bound>(&self, x: &[$crate::Real<B>], cx: &$crate::Context<B>, out: &mut [$crate::Real<B>]) {
                __Signature::<B, _>::call(&$($function)::+::<B>, x, cx, out);
            }
        }

        $crate::$Wrapper::new(__Function)
    }};
}

//! The elementary functions of a [`Real`].

use std::f64::consts::{LN_2, LN_10};
use std::panic::Location;

use mollifier_macros::inlined;

use crate::backend::{Function, Machine};
use crate::{Backend, IntoReal, Mask, Real};

macro_rules! applied {
    ($($name:ident $function:ident $doc:literal;)*) => {
        #[inlined]
        impl<B: Backend> Real<B> {
            $(
                #[doc = $doc]
                pub fn $name(self) -> Self {
                    Self(self.0.apply(Function::$function, self.0))
                }
            )*
        }
    };
}

applied! {
    exp Exp "`e` to the power of `self`.";
    ln Ln "The natural logarithm.";
    sin Sin "The sine of an angle in radians.";
    cos Cos "The cosine of an angle in radians.";
    tan Tan "The tangent of an angle in radians.";
    asin Asin "The arcsine.";
    acos Acos "The arccosine.";
    tanh Tanh "The hyperbolic tangent.";
}

/// Continuous functions. `abs`, `min`, `max` and `clamp` make no jump, so they count as no condition.
#[inlined]
impl<B: Backend> Real<B> {
    /// The square root. At 0, a derivative of 0 stays 0.
    #[track_caller]
    pub fn sqrt(self) -> Self {
        Self::computed(self.0.sqrt())
    }

    /// The absolute value. Its slope at 0 is 1.
    #[track_caller]
    pub fn abs(self) -> Self {
        Self::computed(self.0.abs())
    }

    /// `1/self`.
    #[track_caller]
    pub fn recip(self) -> Self {
        1.0 / self
    }

    /// `self` to a whole power, by repeated squaring.
    #[track_caller]
    pub fn powi(self, exponent: i32) -> Self {
        let mut result = None;
        let mut base = self;
        let mut left = exponent.unsigned_abs();
        while left != 0 {
            if left & 1 == 1 {
                result = Some(if let Some(result) = result { base * result } else { base });
            }
            left >>= 1;
            if left != 0 {
                base = base * base;
            }
        }
        let result = result.unwrap_or(1.0.into());
        if exponent < 0 { result.recip() } else { result }
    }

    /// `self` to any power.
    pub fn powf(self, exponent: impl IntoReal<B>) -> Self {
        Self(self.0.apply(Function::Pow, exponent.into_real().0))
    }

    /// The cube root.
    pub fn cbrt(self) -> Self {
        self.signed(self.abs().powf(1.0 / 3.0))
    }

    /// `self·factor + term`, rounded twice, since not every CPU can fuse the two.
    #[track_caller]
    pub fn mul_add(self, factor: impl IntoReal<B>, term: impl IntoReal<B>) -> Self {
        if B::FUSES {
            return crate::fused::mul_add(&self, &factor.into_real(), &term.into_real());
        }
        self * factor + term
    }

    /// An angle in degrees as one in radians.
    #[track_caller]
    pub fn to_radians(self) -> Self {
        self * 1f64.to_radians()
    }

    /// An angle in radians as one in degrees.
    #[track_caller]
    pub fn to_degrees(self) -> Self {
        self * 1f64.to_degrees()
    }

    /// `exp(self) − 1`, accurate near 0 too.
    pub fn exp_m1(self) -> Self {
        let half = (self * 0.5).tanh();
        Mask(self.detach().abs().0.less(B::Plain::splat(0.5))).select(2.0 * half / (1.0 - half), self.exp() - 1.0)
    }

    /// `ln(1 + self)`, accurate near 0 too.
    pub fn ln_1p(self) -> Self {
        // The second term puts back what the sum lost to rounding.
        let sum = self + 1.0;
        let lost = (self.detach() - (sum.detach() - 1.0)) / sum.detach();
        sum.ln() + Self(B::from_plain(lost.is_finite().select(lost, 0.0).0))
    }

    /// The hyperbolic sine.
    pub fn sinh(self) -> Self {
        (self.exp_m1() - (-self).exp_m1()) * 0.5
    }

    /// The hyperbolic cosine.
    pub fn cosh(self) -> Self {
        (self.exp() + (-self).exp()) * 0.5
    }

    /// The logarithm to base 2.
    pub fn log2(self) -> Self {
        self.ln() / LN_2
    }

    /// The logarithm to base 10.
    pub fn log10(self) -> Self {
        self.ln() / LN_10
    }

    /// The sine and the cosine.
    pub fn sin_cos(self) -> (Self, Self) {
        let (sin, cos) = self.0.sin_cos();
        (Self(sin), Self(cos))
    }

    /// The arctangent.
    pub fn atan(self) -> Self {
        Self(self.0.apply(Function::Atan2, B::constant(1.0)))
    }

    /// `√(self² + other²)`, without a guard against overflow.
    #[track_caller]
    pub fn hypot(self, other: impl IntoReal<B>) -> Self {
        let other = other.into_real();
        (self * self + other * other).sqrt()
    }

    /// The larger number. As for `f64`, a NaN gives way to the other.
    #[track_caller]
    pub fn max<T: IntoReal<B>>(self, other: T) -> Self {
        let other = other.into_real();
        self.unless(self.0.plain().less(other.0.plain()), other)
    }

    /// The smaller number. As for `f64`, a NaN gives way to the other.
    #[track_caller]
    pub fn min<T: IntoReal<B>>(self, other: T) -> Self {
        let other = other.into_real();
        self.unless(other.0.plain().less(self.0.plain()), other)
    }

    /// `other` where it `wins` or `self` is NaN.
    #[track_caller]
    fn unless(self, wins: crate::backend::Bits<B>, other: Self) -> Self {
        Self::computed(B::select(B::Plain::or(wins, self.is_nan_unrecorded().0), other.used(), self.used()))
    }

    /// The nearest number in `low..=high`. A NaN stays.
    #[track_caller]
    pub fn clamp(self, low: impl IntoReal<B>, high: impl IntoReal<B>) -> Self {
        let (low, high) = (low.into_real().used(), high.into_real().used());
        let raised = B::select(self.0.plain().less(low.plain()), low, self.used());
        Self::computed(B::select(high.plain().less(raised.plain()), high, raised))
    }

    pub(crate) fn is_nan_unrecorded(self) -> Mask<B> {
        !Mask(self.0.plain().equal(self.0.plain()))
    }
}

/// Functions that jump. Each counts as a condition at the place where it is called.
#[inlined]
impl<B: Backend> Real<B> {
    /// Whether the number is NaN.
    #[track_caller]
    pub fn is_nan(self) -> Mask<B> {
        self.is_nan_unrecorded().recorded_without_margin()
    }

    /// Whether the number is neither infinite nor NaN.
    #[track_caller]
    pub fn is_finite(self) -> Mask<B> {
        Mask(crate::backend::Arithmetic::abs(self.0.plain()).less(B::Plain::splat(f64::INFINITY)))
            .recorded_without_margin()
    }

    /// The largest whole number that is not above `self`.
    #[track_caller]
    pub fn floor(self) -> Self {
        self.0.observe_floor(Location::caller());
        Self::computed(B::from_plain(self.0.plain().floor()))
    }

    /// The smallest whole number that is not below `self`.
    #[track_caller]
    pub fn ceil(self) -> Self {
        -(-self).floor()
    }

    /// The whole part, rounded towards zero.
    #[track_caller]
    pub fn trunc(self) -> Self {
        self.signed(self.abs().floor())
    }

    /// `self` less its whole part.
    #[track_caller]
    pub fn fract(self) -> Self {
        self - self.trunc()
    }

    /// The nearest whole number, with halves rounded away from zero.
    #[track_caller]
    pub fn round(self) -> Self {
        // Adding a half would round 0.49999999999999994 up, so the value comes from the fraction.
        (self.abs() + 0.5).floor();
        let size = self.detach().abs();
        let whole = Real(size.0.floor());
        let up = Mask::<B::Plain>(B::Plain::splat(0.5).less_eq((size - whole).0));
        self.signed(Self(B::from_plain(up.select(whole + 1.0, whole).0)))
    }

    /// The remainder of a division, in `0..|modulus|`.
    #[track_caller]
    pub fn rem_euclid(self, modulus: impl IntoReal<B>) -> Self {
        let modulus = modulus.into_real();
        let rest = self % modulus;
        rest.lt_mask(0.0.into()).select(rest + modulus.abs(), rest)
    }

    /// −1 for a negative number, NaN for NaN, and else 1, also for −0.
    #[track_caller]
    pub fn signum(self) -> Self {
        self.is_nan_unrecorded().select(self, self.lt_mask(0.0.into()).select(-1.0, 1.0))
    }

    /// The size of `self` with the [`signum`](Self::signum) of `sign`.
    #[track_caller]
    pub fn copysign(self, sign: impl IntoReal<B>) -> Self {
        self.abs() * sign.into_real().signum()
    }

    /// The angle of the point `(x, self)`, which jumps across the negative x axis.
    #[track_caller]
    pub fn atan2(self, x: impl IntoReal<B>) -> Self {
        let x = x.into_real();
        if B::is_recording() {
            self.lt_mask(0.0.into());
        }
        Self(self.0.apply(Function::Atan2, x.0))
    }

    /// `size`, negated where `self` is negative.
    fn signed(self, size: Self) -> Self {
        Mask(self.0.plain().less(B::Plain::splat(0.0))).select(-size, size)
    }
}

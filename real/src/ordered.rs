//! What a [`Real`] can do when it holds one sample: compare to a `bool`, be a key or an index, and be read.

use std::cmp::Ordering;
use std::panic::Location;

use mollifier_macros::inlined;

use crate::backend::Site;
use crate::backends::packed::first;
use crate::{IntoReal, Real, Scalar};

#[inlined]
impl<B: Scalar> Real<B> {
    /// The value as a plain number.
    ///
    /// The derivative is lost, and whatever branches on the result is a jump that no estimator can locate. So the
    /// read is recorded, and estimates say where it happened. Prefer [`key`](Self::key) and
    /// [`to_index`](Self::to_index).
    #[track_caller]
    pub fn to_f64(self) -> f64 {
        self.0.observe_read(Location::caller());
        first(self.0.plain())
    }

    /// The [`floor`](Self::floor) as an index. As with `as usize`, a negative number or NaN gives 0.
    #[track_caller]
    pub fn to_index(self) -> usize {
        first(self.max(0.0).floor().0.plain()) as usize
    }

    /// A totally ordered key, for heaps, sorts and maps. Its comparisons count as conditions at this call.
    #[track_caller]
    pub fn key(self) -> Key<B> {
        Key { value: self, site: Location::caller() }
    }

    /// A total order, as for `f64`.
    #[track_caller]
    pub fn total_cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

/// A [`Real`] that is `Ord`: see [`Real::key`].
#[derive(Clone, Copy)]
pub struct Key<B> {
    value: Real<B>,
    site: Site,
}

impl<B: Scalar> Key<B> {
    /// The number, with its derivative.
    pub fn value(self) -> Real<B> {
        self.value
    }
}

impl<B: Scalar> Ord for Key<B> {
    fn cmp(&self, other: &Self) -> Ordering {
        let (a, b) = (self.value.0, other.value.0);
        let order = first(a.plain()).total_cmp(&first(b.plain()));
        B::observe(self.site, a, b, order.is_lt());
        order
    }
}

impl<B: Scalar> PartialOrd for Key<B> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<B: Scalar> PartialEq for Key<B> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<B: Scalar> Eq for Key<B> {}

impl<B: Scalar> std::fmt::Debug for Key<B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Key({})", self.value)
    }
}

macro_rules! comparisons {
    ($($left:ty, $right:ty);*) => {$(
        #[inlined]
        impl<B: Scalar> PartialEq<$right> for $left {
            #[track_caller]
            fn eq(&self, other: &$right) -> bool {
                IntoReal::<B>::into_real(*self).eq_mask(other.into_real()).0
            }
        }

        #[inlined]
        impl<B: Scalar> PartialOrd<$right> for $left {
            #[track_caller]
            fn partial_cmp(&self, other: &$right) -> Option<Ordering> {
                let (a, b): (Real<B>, Real<B>) = (self.into_real(), other.into_real());
                a.lt_mask(b);
                first(a.0.plain()).partial_cmp(&first(b.0.plain()))
            }
            #[track_caller]
            fn lt(&self, other: &$right) -> bool {
                IntoReal::<B>::into_real(*self).lt_mask(other.into_real()).0
            }
            #[track_caller]
            fn le(&self, other: &$right) -> bool {
                IntoReal::<B>::into_real(*self).le_mask(other.into_real()).0
            }
            #[track_caller]
            fn gt(&self, other: &$right) -> bool {
                IntoReal::<B>::into_real(*other).lt_mask(self.into_real()).0
            }
            #[track_caller]
            fn ge(&self, other: &$right) -> bool {
                IntoReal::<B>::into_real(*other).le_mask(self.into_real()).0
            }
        }
    )*};
}

comparisons!(Real<B>, Real<B>; Real<B>, f64; f64, Real<B>);

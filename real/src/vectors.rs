//! Vectors in the plane and in space.

use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use mollifier_macros::inlined;

use crate::backend::Machine;
use crate::{Backend, IntoReal, Real, Select, fused};

macro_rules! vector {
    ($doc:literal $Vec:ident $len:literal $($axis:ident)*) => {
        #[doc = $doc]
        ///
        /// An array of `f64` converts into one, and can stand on the right of `+`, `-` and `dot`.
        #[derive(Clone, Copy, Debug, Select)]
        pub struct $Vec<B: Backend> {
            $(
                #[doc = concat!("The ", stringify!($axis), " coordinate.")]
                pub $axis: Real<B>,
            )*
        }

        #[inlined]
        impl<B: Backend> $Vec<B> {
            /// The vector with these coordinates.
            pub fn new($($axis: impl IntoReal<B>),*) -> Self {
                Self { $($axis: $axis.into_real()),* }
            }

            /// The zero vector.
            pub fn zero() -> Self {
                Self { $($axis: Real::default()),* }
            }

            /// The scalar product.
            #[track_caller]
            pub fn dot(self, other: impl Into<Self>) -> Real<B> {
                self.inner(other.into())
            }

            /// The squared length.
            #[track_caller]
            pub fn norm_squared(self) -> Real<B> {
                self.dot(self)
            }

            /// The length.
            #[track_caller]
            pub fn norm(self) -> Real<B> {
                self.norm_squared().sqrt()
            }

            /// The vector of length 1 in this direction. The zero vector gives NaN.
            #[track_caller]
            pub fn normalize(self) -> Self {
                self * self.norm().recip()
            }

            /// The value without its derivative.
            pub fn detach(self) -> $Vec<B::Plain> {
                $Vec { $($axis: self.$axis.detach()),* }
            }

            /// The coordinates in order.
            pub fn to_array(self) -> [Real<B>; $len] {
                [$(self.$axis),*]
            }
        }

        #[inlined]
        impl<B: Backend> Default for $Vec<B> {
            fn default() -> Self {
                Self::zero()
            }
        }

        #[inlined]
        impl<B: Backend, T: IntoReal<B>> From<[T; $len]> for $Vec<B> {
            fn from([$($axis),*]: [T; $len]) -> Self {
                Self::new($($axis),*)
            }
        }

        #[inlined]
        impl<B: Backend> From<&Self> for $Vec<B> {
            fn from(vector: &Self) -> Self {
                *vector
            }
        }

        #[inlined]
        impl<B: Backend> Neg for $Vec<B> {
            type Output = Self;

            #[track_caller]
            fn neg(self) -> Self {
                Self { $($axis: -self.$axis),* }
            }
        }

        #[inlined]
        impl<B: Backend> std::iter::Sum for $Vec<B> {
            fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
                let mut total = Self::zero();
                for term in terms {
                    total += term;
                }
                total
            }
        }

        vector!(@binary $Vec Add add AddAssign add_assign [Into<$Vec<B>>] |a, b| a.plus(b.into()));
        vector!(@binary $Vec Sub sub SubAssign sub_assign [Into<$Vec<B>>] |a, b| a.minus(b.into()));
        vector!(@binary $Vec Mul mul MulAssign mul_assign [IntoReal<B>] |a, b| a.times(b));
        vector!(@binary $Vec Div div DivAssign div_assign [IntoReal<B>] |a, b| $Vec { $($axis: a.$axis / b),* });
        vector!(@left $Vec f64);
        vector!(@left $Vec Real<B>);
    };
    (@binary $Vec:ident $Op:ident $op:ident $Assign:ident $assign:ident [$($bound:tt)*] |$a:ident, $b:ident| $result:expr) => {
        #[inlined]
        impl<B: Backend, T: $($bound)*> $Op<T> for $Vec<B> {
            type Output = Self;

            #[track_caller]
            fn $op(self, $b: T) -> Self {
                let $a = self;
                $result
            }
        }

        #[inlined]
        impl<B: Backend, T: $($bound)*> $Op<T> for &$Vec<B> {
            type Output = $Vec<B>;

            #[track_caller]
            fn $op(self, other: T) -> $Vec<B> {
                $Op::$op(*self, other)
            }
        }

        #[inlined]
        impl<B: Backend, T: $($bound)*> $Assign<T> for $Vec<B> {
            #[track_caller]
            fn $assign(&mut self, other: T) {
                *self = $Op::$op(*self, other);
            }
        }
    };
    (@left $Vec:ident $scalar:ty) => {
        #[inlined]
        impl<B: Backend> Mul<$Vec<B>> for $scalar {
            type Output = $Vec<B>;

            #[track_caller]
            fn mul(self, vector: $Vec<B>) -> $Vec<B> {
                vector * self
            }
        }
    };
}

vector!("A vector in the plane." Vec2 2 x y);
vector!("A vector in space." Vec3 3 x y z);

#[inlined]
impl<B: Backend> Vec2<B> {
    #[track_caller]
    fn plus(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }

    #[track_caller]
    fn minus(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y)
    }

    #[track_caller]
    fn times(self, scale: impl IntoReal<B>) -> Self {
        Self::new(self.x * scale, self.y * scale)
    }

    #[track_caller]
    fn inner(self, other: Self) -> Real<B> {
        self.x * other.x + self.y * other.y
    }

    /// The signed area of the parallelogram: positive if `other` is anticlockwise of `self`.
    #[track_caller]
    pub fn cross(self, other: impl Into<Self>) -> Real<B> {
        let other = other.into();
        self.x * other.y - self.y * other.x
    }

    /// The vector turned anticlockwise by `angle` radians.
    #[track_caller]
    pub fn rotate(self, angle: impl IntoReal<B>) -> Self {
        let (sin, cos) = angle.into_real().sin_cos();
        Self::new(cos * self.x - sin * self.y, sin * self.x + cos * self.y)
    }
}

/// An operation on vectors, given as its name in `fused` and as its arithmetic on entries. For the tracer that stays a
/// call, since written out it would be most of a traced simulation's code.
macro_rules! operation {
    ($fused:ident($a:ident, $b:ident: $Right:ty) -> $Result:ty $body:block) => {{
        #[track_caller]
        #[inline(never)]
        fn traced<B: Backend>($a: &Vec3<B>, $b: &$Right) -> $Result $body

        if B::FUSES {
            fused::$fused(&$a, &$b)
        } else if B::Plain::TRACING {
            traced(&$a, &$b)
        } else {
            $body
        }
    }};
}

#[inlined]
impl<B: Backend> Vec3<B> {
    #[track_caller]
    fn plus(self, b: Self) -> Self {
        let a = self;
        operation!(sum(a, b: Vec3<B>) -> Vec3<B> { Vec3::new(a.x + b.x, a.y + b.y, a.z + b.z) })
    }

    #[track_caller]
    fn minus(self, b: Self) -> Self {
        let a = self;
        operation!(difference(a, b: Vec3<B>) -> Vec3<B> { Vec3::new(a.x - b.x, a.y - b.y, a.z - b.z) })
    }

    #[track_caller]
    fn times(self, scale: impl IntoReal<B>) -> Self {
        let a = self;
        let scale = scale.into_real();
        operation!(scaled(a, scale: Real<B>) -> Vec3<B> { Vec3::new(a.x * scale, a.y * scale, a.z * scale) })
    }

    #[track_caller]
    fn inner(self, b: Self) -> Real<B> {
        let a = self;
        operation!(dot(a, b: Vec3<B>) -> Real<B> { a.x * b.x + a.y * b.y + a.z * b.z })
    }

    /// The vector product.
    #[track_caller]
    pub fn cross(self, other: impl Into<Self>) -> Self {
        let a = self;
        let b = other.into();
        operation!(cross(a, b: Vec3<B>) -> Vec3<B> {
            Vec3::new(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)
        })
    }
}

//! The partial derivatives of small operations on vectors and rotations, which a tape records whole.

use crate::Real;
use crate::backend::Machine;

/// For each of `M` results, `N` inputs by number, each with the result's derivative in it.
pub type Partials<P, const M: usize, const N: usize> = [[(usize, Real<P>); N]; M];

/// A function from `K` numbers to `M`.
pub trait Operation<const K: usize, const M: usize, const N: usize> {
    /// What a tape calls it. It is below 16, and not 0.
    const CODE: u32;
    /// Whether the partial derivatives are constants.
    const IS_LINEAR: bool;

    fn partials<P: Machine>(inputs: [Real<P>; K]) -> Partials<P, M, N>;
}

macro_rules! operations {
    ($($(#[$doc:meta])* $code:literal $Name:ident<$K:literal, $M:literal, $N:literal> $linear:literal |$x:pat_param| $body:expr;)*) => {
        $(
            $(#[$doc])*
            pub struct $Name;

            impl Operation<$K, $M, $N> for $Name {
                const CODE: u32 = $code;
                const IS_LINEAR: bool = $linear;

                #[inline(always)]
                fn partials<P: Machine>($x: [Real<P>; $K]) -> Partials<P, $M, $N> {
                    $body
                }
            }
        )*

        /// Shows the operation with this code to `visitor`.
        #[inline(always)]
        pub fn visit<V: Visitor>(code: u32, visitor: V) -> V::Output {
            match code {
                $($code => visitor.visit::<$Name, $K, $M, $N>(),)*
                _ => unreachable!("no operation has this code"),
            }
        }
    };
}

pub trait Visitor {
    type Output;

    fn visit<O: Operation<K, M, N>, const K: usize, const M: usize, const N: usize>(self) -> Self::Output;
}

#[inline(always)]
fn sum<P: Machine>(sign: f64) -> Partials<P, 3, 2> {
    let one = Real::from(1.0);
    let sign = Real::from(sign);
    [[(0, one), (3, sign)], [(1, one), (4, sign)], [(2, one), (5, sign)]]
}

/// The partials of the scalar product of the vectors that start at inputs `a` and `b`.
#[inline(always)]
fn dot<P: Machine>(x: &[Real<P>], a: usize, b: usize) -> [(usize, Real<P>); 6] {
    [(a, x[b]), (a + 1, x[b + 1]), (a + 2, x[b + 2]), (b, x[a]), (b + 1, x[a + 1]), (b + 2, x[a + 2])]
}

operations! {
    /// `a + b`, for two vectors.
    1 Sum<6, 3, 2> true |_| sum(1.0);
    2 Difference<6, 3, 2> true |_| sum(-1.0);
    /// A vector times a number.
    3 Scaling<4, 3, 2> false |[x, y, z, s]| [[(0, s), (3, x)], [(1, s), (3, y)], [(2, s), (3, z)]];
    4 Dot<6, 1, 6> false |x| [dot(&x, 0, 3)];
    5 Cross<6, 3, 4> false |[a, b, c, x, y, z]| [
        [(1, z), (5, b), (2, -y), (4, -c)],
        [(2, x), (3, c), (0, -z), (5, -a)],
        [(0, y), (4, a), (1, -x), (3, -b)],
    ];
    /// A matrix, by rows, times a vector.
    6 Transform<12, 3, 6> false |x| [dot(&x, 0, 9), dot(&x, 3, 9), dot(&x, 6, 9)];
    /// The product of two quaternions.
    7 Composition<8, 4, 8> false |[s, a, b, c, w, x, y, z]| [
        [(0, w), (1, -x), (2, -y), (3, -z), (4, s), (5, -a), (6, -b), (7, -c)],
        [(0, x), (1, w), (2, z), (3, -y), (4, a), (5, s), (6, -c), (7, b)],
        [(0, y), (1, -z), (2, w), (3, x), (4, b), (5, c), (6, s), (7, -a)],
        [(0, z), (1, y), (2, -x), (3, w), (4, c), (5, -b), (6, a), (7, s)],
    ];
    /// A quaternion's matrix, by rows.
    8 Rotation<4, 9, 4> false |[w, x, y, z]| {
        let (w, x, y, z) = (w * 2.0, x * 2.0, y * 2.0, z * 2.0);
        [
            [(2, -y), (2, -y), (3, -z), (3, -z)],
            [(1, y), (2, x), (0, -z), (3, -w)],
            [(1, z), (3, x), (0, y), (2, w)],
            [(1, y), (2, x), (0, z), (3, w)],
            [(1, -x), (1, -x), (3, -z), (3, -z)],
            [(2, z), (3, y), (0, -x), (1, -w)],
            [(1, z), (3, x), (0, -y), (2, -w)],
            [(2, z), (3, y), (0, x), (1, w)],
            [(1, -x), (1, -x), (2, -y), (2, -y)],
        ]
    };
    /// `a·b + c`.
    9 MulAdd<3, 1, 3> false |[a, b, _]| [[(0, b), (1, a), (2, Real::from(1.0))]];
}

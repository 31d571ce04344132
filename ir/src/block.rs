//! Operations on whole stretches of real arrays. `passes::expand` spells each one out as loops.

use crate::Value;

/// The entries of an array from `start` on.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub array: Value,
    pub start: Value,
}

impl Slice {
    /// The slices that the arguments of a block operation stand for.
    pub(crate) fn all(args: &[Value]) -> Vec<Self> {
        args.chunks_exact(2).map(|pair| Self { array: pair[0], start: pair[1] }).collect()
    }
}

/// An operation that writes its first slice, the target. Each comment names the slices, in order.
///
/// The target may be the very slice that is called `from`, but overlaps no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Block {
    /// `target`: this many zeros.
    Clear(usize),
    /// `target, from`.
    Copy(usize),
    /// `target, source`, where the start of `source` is an index into the integer data, at which `len` codes lie. A
    /// code from 0 up is an index into the array `source`. A negative one, `-1 - i`, stands for entry `i` of the real
    /// data, or for 0 without `constants`.
    Gather { len: usize, constants: bool },
    /// `target, from, a, b`: `from + a·b`, or `from - a·b`. Each entry takes its terms in order.
    Product { shape: Product, subtracts: bool },
    /// `target, from`: the lower Cholesky factor of an `n × n` matrix, with reciprocals on its diagonal. It has no
    /// derivative.
    Factorize(usize),
    /// `target, from, factor`, and perhaps `matrix`: the solution of `A·x = from`. The factor of `A` gives its value,
    /// and the matrix its derivative in `A`.
    Solve(usize),
}

impl Block {
    /// How many entries each slice has.
    pub(crate) fn lengths(self) -> Vec<usize> {
        match self {
            Self::Clear(len) => vec![len],
            Self::Copy(len) => vec![len; 2],
            Self::Gather { len, .. } => vec![len, 0],
            Self::Product { shape: Product { rows, inner, columns, .. }, .. } => {
                let target = rows.saturating_mul(columns);
                vec![target, target, rows.saturating_mul(inner), inner.saturating_mul(columns)]
            }
            Self::Factorize(n) => vec![n.saturating_mul(n); 2],
            Self::Solve(n) => vec![n, n, n.saturating_mul(n), n.saturating_mul(n)],
        }
    }

    /// The slices whose derivatives reach the target.
    pub(crate) fn differentiated(self) -> &'static [usize] {
        match self {
            Self::Clear(_) | Self::Factorize(_) => &[],
            Self::Copy(_) | Self::Gather { .. } => &[1],
            Self::Product { .. } => &[1, 2, 3],
            Self::Solve(_) => &[1, 3],
        }
    }
}

/// The shape of `c += a·b`, where `c` is `rows × columns` and row-major.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pub rows: usize,
    pub inner: usize,
    pub columns: usize,
    /// Whether `a` is stored as its transpose, `inner × rows`.
    pub a_transposed: bool,
    /// Whether `b` is stored as its transpose, `columns × inner`.
    pub b_transposed: bool,
}

impl Product {
    #[inline]
    pub const fn new(rows: usize, inner: usize, columns: usize) -> Self {
        Self { rows, inner, columns, a_transposed: false, b_transposed: false }
    }

    /// The steps in `a` from one row to the next and along a row.
    #[inline]
    pub const fn a_strides(self) -> (usize, usize) {
        if self.a_transposed { (1, self.rows) } else { (self.inner, 1) }
    }

    /// The steps in `b` from one row to the next and along a row.
    #[inline]
    pub const fn b_strides(self) -> (usize, usize) {
        if self.b_transposed { (1, self.inner) } else { (self.columns, 1) }
    }
}

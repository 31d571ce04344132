//! Vectors and matrices of any size, whose block operations each back end runs in its own best way.

use std::ops::{Deref, DerefMut, Index, IndexMut};

use mollifier_macros::inlined;

use crate::backend::Machine;
use crate::backends::kernels::Product;
use crate::runtime::Lift;
use crate::select::Visitor;
use crate::{Backend, IntoReal, Mask, Real, Select, pool};

/// A vector of [`Real`]s. It derefs to a slice, and reuses the thread's buffers, so making one in a loop is cheap.
///
/// Operations on vectors and matrices panic if the sizes do not fit, which fails the estimate with the sizes.
#[derive(Debug)]
pub struct Vector<B: Backend>(Vec<Real<B>>);

/// A row-major matrix of [`Real`]s, indexed as `m[(row, column)]`.
#[derive(Clone, Debug)]
pub struct Matrix<B: Backend> {
    rows: usize,
    columns: usize,
    entries: Vector<B>,
}

/// The factorization of a symmetric positive definite matrix: see [`Matrix::cholesky`].
#[derive(Clone, Debug)]
pub struct Cholesky<B: Backend> {
    matrix: Matrix<B>,
    factor: Vector<B::Plain>,
}

#[track_caller]
#[inline(always)]
fn check(what: &str, expected: usize, actual: usize) {
    assert!(expected == actual, "{what} needs {expected} entries, but got {actual}");
}

#[inlined]
impl<B: Backend> Vector<B> {
    /// `len` zeros.
    pub fn zeros(len: usize) -> Self {
        let mut entries = pool::take(len);
        entries.resize(len, Real::default());
        Self(entries)
    }

    /// The vector whose entry `i` is `entry(i)`.
    pub fn from_fn<T: IntoReal<B>>(len: usize, entry: impl Fn(usize) -> T) -> Self {
        let mut entries = pool::take(len);
        let mark = crate::runtime::LoopMark::<B>::begin();
        for i in 0..len {
            mark.lap();
            entries.push(entry(i).into_real());
        }
        Self(entries)
    }

    /// A copy of `entries`, which are `Real`s or `f64`s.
    pub fn from_slice<T: IntoReal<B>>(entries: &[T]) -> Self {
        let mut copy = pool::take(entries.len());
        for entry in entries {
            copy.push(entry.into_real());
        }
        Self(copy)
    }

    /// `root`, with the derivative of the solution of an equation. `residual` is the equation's left side at the
    /// constant `root`, and `jacobian` its derivative in the unknowns, which must be symmetric and positive definite.
    #[track_caller]
    pub fn from_root(root: &[Real<B::Plain>], residual: &[Real<B>], jacobian: &Cholesky<B::Plain>) -> Self {
        check("the root in `from_root`", jacobian.matrix.rows, root.len());
        check("the residual in `from_root`", root.len(), residual.len());
        let mut step = Self::from_slice(residual);
        B::solve(&[], &jacobian.factor, &mut step);
        Self::from_fn(
            root.len(),
            #[inline(always)]
            |i| Real::with_derivative(root[i], &[(step[i], (-1.0).into())]),
        )
    }

    /// `Σ self[i]·other[i]`.
    #[track_caller]
    pub fn dot(&self, other: &[Real<B>]) -> Real<B> {
        check("`dot`", self.len(), other.len());
        let mut sum = [Real::default()];
        B::product(Product::new(1, self.len(), 1), self, other, &mut sum);
        sum[0]
    }

    /// `self += scale·other`.
    #[track_caller]
    pub fn add_scaled(&mut self, scale: impl IntoReal<B>, other: &[Real<B>]) {
        check("`add_scaled`", self.len(), other.len());
        B::product(Product::new(1, 1, other.len()), &[scale.into_real()], other, self);
    }

    /// The values without their derivatives.
    pub fn detach(&self) -> Vector<B::Plain> {
        let mut entries = pool::take(self.len());
        entries.extend(self.iter().map(|entry| entry.detach()));
        Vector(entries)
    }
}

#[inlined]
impl<B: Backend> Matrix<B> {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, entries: Vector::zeros(rows * columns) }
    }

    /// The matrix whose entry `(i, j)` is `entry(i, j)`.
    pub fn from_fn<T: IntoReal<B>>(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> T) -> Self {
        let entries = Vector::from_fn(
            rows * columns,
            #[inline(always)]
            |k| entry(k / columns, k % columns),
        );
        Self { rows, columns, entries }
    }

    /// A copy of `entries`, which are `Real`s or `f64`s, row after row.
    #[track_caller]
    pub fn from_slice<T: IntoReal<B>>(rows: usize, columns: usize, entries: &[T]) -> Self {
        check("`Matrix::from_slice`", rows * columns, entries.len());
        Self { rows, columns, entries: Vector::from_slice(entries) }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The entries of row `i`.
    pub fn row(&self, i: usize) -> &[Real<B>] {
        &self.entries[i * self.columns..][..self.columns]
    }

    /// The entries of row `i`, to change.
    pub fn row_mut(&mut self, i: usize) -> &mut [Real<B>] {
        &mut self.entries[i * self.columns..][..self.columns]
    }

    /// The transpose.
    pub fn transpose(&self) -> Self {
        let entries = (0..self.entries.len()).map(|k| self[(k % self.rows, k / self.rows)]);
        Self { rows: self.columns, columns: self.rows, entries: Vector(pool::collect(entries)) }
    }

    /// `self·x`.
    #[track_caller]
    pub fn mul_vector(&self, x: &[Real<B>]) -> Vector<B> {
        check("`mul_vector`", self.columns, x.len());
        self.times(Product::new(self.rows, self.columns, 1), x)
    }

    /// `selfᵀ·x`.
    #[track_caller]
    pub fn transpose_mul_vector(&self, x: &[Real<B>]) -> Vector<B> {
        check("`transpose_mul_vector`", self.rows, x.len());
        self.times(Product { a_transposed: true, ..Product::new(self.columns, self.rows, 1) }, x)
    }

    /// `self·other`.
    #[track_caller]
    pub fn mul_matrix(&self, other: &Self) -> Self {
        check("a column of the right factor in `mul_matrix`", self.columns, other.rows);
        let entries = self.times(Product::new(self.rows, self.columns, other.columns), &other.entries);
        Self { rows: self.rows, columns: other.columns, entries }
    }

    fn times(&self, shape: Product, other: &[Real<B>]) -> Vector<B> {
        let mut result = Vector::zeros(shape.rows * shape.columns);
        B::product(shape, &self.entries, other, &mut result);
        result
    }

    /// `self += weight·x·xᵀ`.
    #[track_caller]
    pub fn rank_update(&mut self, weight: impl IntoReal<B>, x: &[Real<B>]) {
        check("a row in `rank_update`", x.len(), self.columns);
        check("a column in `rank_update`", x.len(), self.rows);
        let mut scaled = Vector::zeros(x.len());
        scaled.add_scaled(weight, x);
        B::product(Product::new(x.len(), 1, x.len()), &scaled, x, &mut self.entries);
    }

    /// Factors a symmetric positive definite matrix. For any other, solutions are NaN or meaningless.
    #[track_caller]
    pub fn cholesky(self) -> Cholesky<B> {
        check("a row in `cholesky`", self.rows, self.columns);
        let mut factor = self.entries.detach();
        B::Plain::factorize(self.rows, &mut factor);
        Cholesky { matrix: self, factor }
    }

    /// The values without their derivatives.
    pub fn detach(&self) -> Matrix<B::Plain> {
        Matrix { rows: self.rows, columns: self.columns, entries: self.entries.detach() }
    }
}

#[inlined]
impl<B: Backend> Cholesky<B> {
    /// The solution `x` of `A·x = b`. Its derivative costs one more solve; the factorization is not differentiated.
    #[track_caller]
    pub fn solve(&self, b: &[Real<B>]) -> Vector<B> {
        check("`solve`", self.matrix.rows, b.len());
        let mut x = Vector::from_slice(b);
        B::solve(&self.matrix.entries, &self.factor, &mut x);
        x
    }
}

impl<B: Backend> Drop for Vector<B> {
    fn drop(&mut self) {
        pool::give(std::mem::take(&mut self.0));
    }
}

#[inlined]
impl<B: Backend> Clone for Vector<B> {
    fn clone(&self) -> Self {
        let mut entries = pool::take(self.len());
        entries.extend_from_slice(self);
        Self(entries)
    }
}

#[inlined]
impl<B: Backend> Deref for Vector<B> {
    type Target = [Real<B>];

    fn deref(&self) -> &[Real<B>] {
        &self.0
    }
}

#[inlined]
impl<B: Backend> DerefMut for Vector<B> {
    fn deref_mut(&mut self) -> &mut [Real<B>] {
        &mut self.0
    }
}

#[inlined]
impl<'a, B: Backend> IntoIterator for &'a Vector<B> {
    type Item = &'a Real<B>;
    type IntoIter = std::slice::Iter<'a, Real<B>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[inlined]
impl<'a, B: Backend> IntoIterator for &'a mut Vector<B> {
    type Item = &'a mut Real<B>;
    type IntoIter = std::slice::IterMut<'a, Real<B>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

#[inlined]
impl<B: Backend> Index<(usize, usize)> for Matrix<B> {
    type Output = Real<B>;

    fn index(&self, (i, j): (usize, usize)) -> &Real<B> {
        &self.row(i)[j]
    }
}

#[inlined]
impl<B: Backend> IndexMut<(usize, usize)> for Matrix<B> {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut Real<B> {
        &mut self.row_mut(i)[j]
    }
}

#[inlined]
impl<B: Backend> Select<B> for Vector<B> {
    fn duplicate(&self) -> Self {
        self.clone()
    }
    fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool {
        let agree = self.len() == other.len();
        if agree {
            B::Plain::vectorize(
                #[inline(always)]
                || B::select_all(on.0, self, other),
            );
        }
        agree
    }
    fn visit(&mut self, visitor: &mut impl Visitor<B>) {
        visitor.reals(self);
    }
}

#[inlined]
impl<B: Backend> Select<B> for Matrix<B> {
    fn duplicate(&self) -> Self {
        self.clone()
    }
    fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool {
        self.rows == other.rows && self.entries.blend(on, &mut other.entries)
    }
    fn visit(&mut self, visitor: &mut impl Visitor<B>) {
        self.entries.visit(visitor);
    }
}

crate::runtime::lift_to_self!(Vector, Matrix);

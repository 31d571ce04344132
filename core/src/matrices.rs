//! Products and eigenvectors of large matrices, which are compiled once, here.

use nalgebra::DMatrix;

/// A matrix that borrows its entries.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a> {
    numbers: &'a [f64],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> Table<'a> {
    /// Rows of `width` numbers, one after another.
    pub fn new(numbers: &'a [f64], width: usize) -> Self {
        Self { numbers, shape: [numbers.len() / width.max(1), width], strides: [width, 1] }
    }

    /// Its first `count` columns, or all if it has fewer.
    pub fn left(self, count: usize) -> Self {
        Self { shape: [self.shape[0], self.shape[1].min(count)], ..self }
    }

    /// Its columns as rows.
    pub fn transposed(self) -> Self {
        Self { shape: [self.shape[1], self.shape[0]], strides: [self.strides[1], self.strides[0]], ..self }
    }

    /// `self·other`, row after row.
    pub fn times(self, other: Table<'_>) -> Vec<f64> {
        let mut product = vec![0.0; self.shape[0] * other.shape[1]];
        add_product(&mut product, 1.0, self, other);
        product
    }
}

/// `sum += scale·a·b`, in blocks. Without its feature `std`, `nalgebra` goes column by column, which is slow for large
/// matrices. The last digits depend on whether the CPU fuses products and sums.
///
/// # Panics
/// If the shapes do not fit.
#[expect(unsafe_code, reason = "`matrixmultiply` has no safe interface")]
pub fn add_product(sum: &mut [f64], scale: f64, a: Table<'_>, b: Table<'_>) {
    let [rows, inner] = a.shape;
    let columns = b.shape[1];
    assert!(inner == b.shape[0] && sum.len() == rows * columns, "the factors' shapes differ");
    let [a_steps, b_steps] = [a, b].map(|factor| factor.strides.map(usize::cast_signed));
    // SAFETY: the shape and the strides of a `Table` stay within its numbers, `sum` has the shape that it is passed
    // with, and as a mutable borrow it shares no memory with the factors.
    unsafe {
        matrixmultiply::dgemm(
            rows,
            inner,
            columns,
            scale,
            a.numbers.as_ptr(),
            a_steps[0],
            a_steps[1],
            b.numbers.as_ptr(),
            b_steps[0],
            b_steps[1],
            1.0,
            sum.as_mut_ptr(),
            columns.cast_signed(),
            1,
        );
    }
}

/// The eigenvalues of a finite symmetric `n × n` matrix from the largest on, each with its eigenvector.
pub fn symmetric_eigen(matrix: &[f64], n: usize) -> Vec<(f64, Vec<f64>)> {
    if n == 0 {
        return Vec::new();
    }
    let eigen = DMatrix::from_column_slice(n, n, matrix).symmetric_eigen();
    let vectors = eigen.eigenvectors.as_slice().chunks(n).map(<[f64]>::to_vec);
    let mut pairs: Vec<_> = eigen.eigenvalues.iter().copied().zip(vectors).collect();
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_is_the_sum_of_the_entries_products() {
        for (rows, inner, columns) in [(2, 9, 3), (7, 13, 9), (40, 6, 17)] {
            let entry_of_a = |i: usize, k: usize| (3 * i + k) as f64 - 10.0;
            let entry_of_b = |k: usize, j: usize| (k * j % 7) as f64;
            let wider = columns + 2;
            let a: Vec<f64> = (0..inner * rows).map(|at| entry_of_a(at % rows, at / rows)).collect();
            let b: Vec<f64> = (0..inner * wider).map(|at| entry_of_b(at / wider, at % wider)).collect();
            let entry = |at: usize| (0..inner).map(|k| entry_of_a(at / columns, k) * entry_of_b(k, at % columns)).sum();
            let expected: Vec<f64> = (0..rows * columns).map(entry).collect();
            assert_eq!(Table::new(&a, rows).transposed().times(Table::new(&b, wider).left(columns)), expected);
        }
    }
}

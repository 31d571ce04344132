//! The product of two large matrices.

use nalgebra::{DMatrix, DMatrixView};

/// With a side this short, packing the factors into blocks costs more than it saves.
const SHORT_SIDE: usize = 5;

/// `a·b`, in blocks. Without its feature `std`, `nalgebra` goes column by column, which is slow for large matrices.
#[expect(unsafe_code, reason = "`matrixmultiply` has no safe interface")]
pub fn product(a: &DMatrix<f64>, b: DMatrixView<'_, f64>) -> DMatrix<f64> {
    let (rows, inner) = a.shape();
    let columns = b.ncols();
    assert_eq!(inner, b.nrows(), "the factors' shapes differ");
    if rows.min(inner).min(columns) <= SHORT_SIDE {
        return a * b;
    }
    let mut result = DMatrix::zeros(rows, columns);
    let [a_step, b_step, result_step] = [rows, b.strides().1, rows].map(usize::cast_signed);
    let out = result.as_mut_ptr();
    // SAFETY: each matrix has the shape that it is passed with, its columns are contiguous and start its step apart,
    // and `result` shares no memory with the factors.
    unsafe {
        matrixmultiply::dgemm(
            rows,
            inner,
            columns,
            1.0,
            a.as_ptr(),
            1,
            a_step,
            b.as_ptr(),
            1,
            b_step,
            0.0,
            out,
            1,
            result_step,
        );
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_sum_of_the_entries_products() {
        for (rows, inner, columns) in [(2, 9, 3), (7, 13, 9), (40, 6, 17)] {
            let a = DMatrix::from_fn(rows, inner, |i, k| (3 * i + k) as f64 - 10.0);
            let larger = DMatrix::from_fn(inner + 2, columns, |k, j| (k * j % 7) as f64);
            let b = larger.rows(1, inner);
            let expected = DMatrix::from_fn(rows, columns, |i, j| (0..inner).map(|k| a[(i, k)] * b[(k, j)]).sum());
            assert_eq!(product(&a, b), expected);
        }
    }
}

//! Products, factors and solves for matrices that are stored as a [`Layout`] says.

use mollifier_real::{Backend, Real, Vector, branchy};

use super::layout::Layout;
use super::numbers::constant;

/// `matrix·x`, for a symmetric matrix.
#[branchy]
#[inline(never)]
pub fn times<B: Backend>(layout: &Layout, matrix: &[Real<B>], x: &[Real<B>]) -> Vector<B> {
    let mut product = Vector::<B>::zeros(x.len());
    for (dof, line) in layout.lines.iter().enumerate() {
        let own = x[dof];
        let mut sum = matrix[line.diagonal()] * own;
        for (entry, &column) in matrix[line.left()].iter().zip(&layout.columns[line.left()]) {
            sum += entry * x[column];
            product[column] += entry * own;
        }
        product[dof] = sum;
    }
    product
}

/// `xᵀ·matrix·x`, for a symmetric matrix.
#[branchy]
#[inline(never)]
pub fn quadratic<B: Backend>(layout: &Layout, matrix: &[Real<B>], x: &[Real<B>]) -> Real<B> {
    let mut half = Real::<B>::default();
    for (line, own) in layout.lines.iter().zip(x) {
        let mut sum = 0.5 * matrix[line.diagonal()] * own;
        for (entry, &column) in matrix[line.left()].iter().zip(&layout.columns[line.left()]) {
            sum += entry * x[column];
        }
        half += sum * own;
    }
    2.0 * half
}

/// Adds `weight·entries·entriesᵀ` to a symmetric matrix. The layout must have a place for each two of the `dofs`.
#[branchy]
#[inline(always)]
pub fn add_outer<B: Backend>(
    layout: &Layout,
    matrix: &mut [Real<B>],
    dofs: &[usize],
    weight: Real<B>,
    entries: &[Real<B>],
) {
    for (i, &dof) in dofs.iter().enumerate() {
        let line = &layout.lines[dof];
        let scaled = weight * entries[i];
        for (entry, &other) in entries[..=i].iter().zip(dofs) {
            matrix[line.meeting(&layout.lines[other])] += scaled * entry;
        }
    }
}

/// Replaces a symmetric matrix by the factors of `LᵀD L`: `−L` left of the diagonal, and `1/D` on it.
#[branchy]
#[inline(never)]
pub fn factorize<B: Backend>(layout: &Layout, matrix: &mut [Real<B>]) {
    // Memory bounds the speed, so a line that follows its parent's waits, and the two are eliminated in one pass. Each
    // entry still gets its terms in the same order.
    let mut has_child: bool = false;
    for &dof in layout.order.iter().rev() {
        let left = layout.lines[dof].left();
        let columns: &[usize] = &layout.columns[left.clone()];
        let (above, rest) = matrix.split_at_mut(left.start);
        let (line, child) = rest.split_at_mut(left.len() + 1);
        let inverse = line[left.len()].recip();
        line[left.len()] = inverse;
        let opposite = -inverse;
        if has_child {
            let child_opposite = -child[left.len() + 1];
            for (i, &column) in columns.iter().enumerate().rev() {
                let end: usize = layout.lines[column].diagonal();
                let ratios = [child[i] * child_opposite, line[i] * opposite];
                for ((target, first), second) in above[end - i..=end].iter_mut().zip(&child[..=i]).zip(&line[..=i]) {
                    *target = *target + ratios[0] * first + ratios[1] * second;
                }
                child[i] = ratios[0];
                line[i] = ratios[1];
            }
            has_child = false;
        } else {
            has_child = layout.extends_parent(dof);
            for i in (if has_child { left.len() - 1 } else { 0 }..left.len()).rev() {
                let end: usize = layout.lines[columns[i]].diagonal();
                let ratio = line[i] * opposite;
                for (target, entry) in above[end - i..=end].iter_mut().zip(&line[..=i]) {
                    *target += ratio * entry;
                }
                line[i] = ratio;
            }
        }
    }
}

/// The same for any matrix. `upper` has the transpose of the part right of the diagonal.
#[branchy]
#[inline(never)]
pub fn factorize_unsymmetric<B: Backend>(layout: &Layout, lower: &mut [Real<B>], upper: &mut [Real<B>]) {
    for &dof in layout.order.iter().rev() {
        let left = layout.lines[dof].left();
        let inverse = lower[left.end].recip();
        lower[left.end] = inverse;
        let (lower_above, row) = lower.split_at_mut(left.start);
        let (upper_above, column) = upper.split_at_mut(left.start);
        for (i, &other) in layout.columns[left].iter().enumerate().rev() {
            let end: usize = layout.lines[other].diagonal();
            let along_row = -(row[i] * inverse);
            let along_column = -(column[i] * inverse);
            lower_above[end] += along_column * row[i];
            for k in 0..i {
                lower_above[end - i + k] += along_column * row[k];
                upper_above[end - i + k] += along_row * column[k];
            }
            row[i] = along_row;
            column[i] = along_column;
        }
    }
}

/// The factors of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Factors<'a, T> {
    pub layout: &'a Layout,
    /// As [`factorize`] leaves them.
    pub lower: &'a [T],
    /// The transpose of the other triangle, which for a symmetric matrix is the same.
    pub upper: &'a [T],
}

impl<'a, T> Factors<'a, T> {
    pub fn symmetric(layout: &'a Layout, factors: &'a [T]) -> Self {
        Self { layout, lower: factors, upper: factors }
    }
}

/// Replaces `x` by `matrix⁻¹·x`.
#[branchy]
#[inline(never)]
pub fn solve<B: Backend>(factors: Factors<'_, Real<B>>, x: &mut [Real<B>]) {
    substitute(factors, x, |entry: Real<B>| entry);
}

/// The same for an `x` with derivatives, to which the matrix is a constant.
#[branchy]
#[inline(never)]
pub fn solve_with_derivatives<B: Backend>(factors: Factors<'_, Real<B::Plain>>, x: &mut [Real<B>]) {
    substitute(factors, x, |entry: Real<B::Plain>| constant::<B>(entry));
}

#[branchy]
#[inline(always)]
fn substitute<B: Backend, T: Copy>(factors: Factors<'_, T>, x: &mut [Real<B>], lift: impl Fn(T) -> Real<B>) {
    let layout: &Layout = factors.layout;
    for &dof in layout.order.iter().rev() {
        let line = &layout.lines[dof];
        let own = x[dof];
        for (&entry, &column) in factors.upper[line.left()].iter().zip(&layout.columns[line.left()]) {
            x[column] = lift(entry).mul_add(own, x[column]);
        }
    }
    for &dof in &layout.order {
        let line = &layout.lines[dof];
        let mut sum = lift(factors.lower[line.diagonal()]) * x[dof];
        for (&entry, &column) in factors.lower[line.left()].iter().zip(&layout.columns[line.left()]) {
            sum = lift(entry).mul_add(x[column], sum);
        }
        x[dof] = sum;
    }
}

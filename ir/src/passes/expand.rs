//! Spelling block operations out as loops over scalars. This is what they mean.

use crate::Binary::{Add, Div, Mul, Sub};
use crate::program::Instruction;
use crate::{Binary, Block, Builder, Comparison, Integer, Op, Product, Program, Slice, Unary, Value};

/// The program without block operations. It has the same values, but has forgotten their derivatives, so this pass
/// comes after the others.
pub fn expand(program: Program) -> Program {
    Builder::rewrite(Program { is_differentiable: false, ..program }, |builder, body| {
        builder.replace_all(body.instructions, &mut |builder, Instruction { op, args, .. }| {
            let Op::Block { block, .. } = *op else { return false };
            spell_out(builder, block, &Slice::all(args));
            true
        });
        body.yields
    })
}

fn spell_out(builder: &mut Builder, block: Block, slices: &[Slice]) {
    let target = slices[0];
    let len = block.lengths()[0];
    each(builder, len, |builder, index| {
        let value = match block {
            Block::Clear(_) => builder.real(0.0),
            Block::Gather { constants, .. } => gathered(builder, slices[1], index, constants),
            _ => slices[1].get(builder, index),
        };
        target.set(builder, index, value);
    });
    match block {
        Block::Clear(_) | Block::Copy(_) | Block::Gather { .. } => {}
        Block::Product { shape, subtracts } => each_term(builder, shape, |builder, [entry, in_a, in_b]| {
            let a = slices[2].get(builder, in_a);
            let b = slices[3].get(builder, in_b);
            let term = builder.binary(Mul, a, b);
            target.update(builder, entry, if subtracts { Sub } else { Add }, term);
        }),
        Block::Factorize(n) => factorize(builder, n, target),
        Block::Solve(n) => substitute(builder, n, slices[2], target, Mul),
    }
}

impl Slice {
    pub(super) fn get(self, builder: &mut Builder, index: Value) -> Value {
        let index = builder.integer(Integer::Add, self.start, index);
        builder.load(self.array, index)
    }

    pub(super) fn set(self, builder: &mut Builder, index: Value, value: Value) {
        let index = builder.integer(Integer::Add, self.start, index);
        builder.store(self.array, index, value);
    }

    /// `self[index] = self[index] op value`.
    pub(super) fn update(self, builder: &mut Builder, index: Value, op: Binary, value: Value) {
        let old = self.get(builder, index);
        let new = builder.binary(op, old, value);
        self.set(builder, index, new);
    }
}

/// A loop from 0 up to `len - 1`.
pub(super) fn each(builder: &mut Builder, len: usize, lap: impl FnOnce(&mut Builder, Value)) {
    let count = builder.index(len);
    builder.counted(count, lap);
}

/// A loop from `len - 1` down to 0.
pub(super) fn each_down(builder: &mut Builder, len: usize, lap: impl FnOnce(&mut Builder, Value)) {
    let last = builder.int(len as i64 - 1);
    each(builder, len, |builder, index| {
        let index = builder.integer(Integer::Sub, last, index);
        lap(builder, index);
    });
}

/// Where entry `(row, column)` is, given the steps from one row to the next and along a row.
fn position(builder: &mut Builder, strides: (usize, usize), row: Value, column: Value) -> Value {
    let [down, along] = [(strides.0, row), (strides.1, column)].map(|(stride, index)| {
        let stride = builder.index(stride);
        builder.integer(Integer::Mul, index, stride)
    });
    builder.integer(Integer::Add, down, along)
}

/// Loops over the terms of a product. `term` takes its positions in the target, in `a` and in `b`.
pub(super) fn each_term(builder: &mut Builder, shape: Product, term: impl FnOnce(&mut Builder, [Value; 3])) {
    each(builder, shape.rows, |builder, i| {
        each(builder, shape.columns, |builder, j| {
            let entry = position(builder, (shape.columns, 1), i, j);
            each(builder, shape.inner, |builder, k| {
                let in_a = position(builder, shape.a_strides(), i, k);
                let in_b = position(builder, shape.b_strides(), k, j);
                term(builder, [entry, in_a, in_b]);
            });
        });
    });
}

/// Code number `index` of a gather's source.
pub(super) fn code(builder: &mut Builder, source: Slice, index: Value) -> Value {
    let position = builder.integer(Integer::Add, source.start, index);
    builder.value(Op::IntData, &[position])
}

/// Whether a code stands for a constant.
pub(super) fn is_constant(builder: &mut Builder, code: Value) -> Value {
    let zero = builder.int(0);
    builder.compare(Comparison::Less, code, zero)
}

fn gathered(builder: &mut Builder, source: Slice, index: Value, constants: bool) -> Value {
    let code = code(builder, source, index);
    builder.decode(source.array, code, constants)
}

impl Builder {
    /// What one code of a [`Block::Gather`] stands for.
    pub fn decode(&mut self, array: Value, code: Value, constants: bool) -> Value {
        let is_constant = is_constant(self, code);
        self.branch(is_constant, |builder, is_constant| {
            vec![match (is_constant, constants) {
                (false, _) => builder.load(array, code),
                (true, false) => builder.real(0.0),
                (true, true) => {
                    let minus_one = builder.int(-1);
                    let index = builder.integer(Integer::Sub, minus_one, code);
                    builder.value(Op::RealData, &[index])
                }
            }]
        })[0]
    }
}

/// Row `i` of an `n × n` matrix.
fn row(builder: &mut Builder, matrix: Slice, n: usize, i: Value) -> Slice {
    Slice { array: matrix.array, start: position(builder, (n, 1), i, matrix.start) }
}

/// `x[i] -= a[k]·b[k]`, for each `k` below `i`.
fn subtract_dot(builder: &mut Builder, x: Slice, i: Value, factors: [Slice; 2], product: Binary) {
    builder.counted(i, |builder, k| {
        let [a, b] = factors.map(|factor| factor.get(builder, k));
        let term = builder.binary(product, a, b);
        x.update(builder, i, Sub, term);
    });
}

fn factorize(builder: &mut Builder, n: usize, matrix: Slice) {
    each(builder, n, |builder, j| {
        let pivot_row = row(builder, matrix, n, j);
        subtract_dot(builder, pivot_row, j, [pivot_row; 2], Mul);
        let square = pivot_row.get(builder, j);
        let root = builder.value(Op::Unary(Unary::Sqrt), &[square]);
        let one = builder.real(1.0);
        let inverse = builder.binary(Div, one, root);
        pivot_row.set(builder, j, inverse);

        let next = builder.offset(j, 1);
        let size = builder.index(n);
        let below = builder.integer(Integer::Sub, size, next);
        builder.counted(below, |builder, offset| {
            let i = builder.integer(Integer::Add, next, offset);
            let other = row(builder, matrix, n, i);
            subtract_dot(builder, other, j, [other, pivot_row], Mul);
            other.update(builder, j, Mul, inverse);
        });
    });
}

/// Replaces `x` by `(L·Lᵀ)⁻¹x`, multiplying with `product`.
pub(super) fn substitute(builder: &mut Builder, n: usize, factor: Slice, x: Slice, product: Binary) {
    each(builder, n, |builder, i| {
        let row = row(builder, factor, n, i);
        subtract_dot(builder, x, i, [row, x], product);
        let inverse = row.get(builder, i);
        x.update(builder, i, product, inverse);
    });
    each_down(builder, n, |builder, i| {
        let row = row(builder, factor, n, i);
        let inverse = row.get(builder, i);
        x.update(builder, i, product, inverse);
        let solved = x.get(builder, i);
        builder.counted(i, |builder, k| {
            let entry = row.get(builder, k);
            let term = builder.binary(product, entry, solved);
            x.update(builder, k, Sub, term);
        });
    });
}

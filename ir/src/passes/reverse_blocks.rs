//! The adjoints of block operations. Their operands go on the tape whole, and come back into a scratch array.

use super::activity::Activity;
use super::expand::{code, each_down, each_term, is_constant, substitute};
use super::reverse::{Reverse, pop_slice, push_slice, whole};
use crate::Binary::{Add, GuardedMul, Sub};
use crate::program::{Instruction, Region};
use crate::{Block, Builder, Op, Product, Slice, Value};

/// Whether the derivative of each slice reaches the target.
fn sources(activity: &Activity, instruction: &Instruction) -> [bool; 4] {
    let Op::Block { block, detached: false } = instruction.op else { return [false; 4] };
    [0, 1, 2, 3].map(|slice| {
        block.differentiated().contains(&slice)
            && instruction.args.get(2 * slice).is_some_and(|&array| activity.has(array))
    })
}

/// The slices whose values the adjoint reads.
fn operands(block: Block, sources: [bool; 4]) -> Vec<usize> {
    let needs = match block {
        Block::Product { .. } => [(2, sources[3]), (3, sources[2])],
        Block::Solve(_) => [(2, sources[1] || sources[3]), (0, sources[3])],
        _ => return Vec::new(),
    };
    needs.into_iter().filter_map(|(slice, is_needed)| is_needed.then_some(slice)).collect()
}

/// The room that the operands of any one block operation in `body` need.
pub fn scratch_size(body: &Region, activity: &Activity) -> usize {
    let mut size = 0;
    body.walk(&mut |instruction| {
        if let Op::Block { block, .. } = instruction.op {
            let operands = operands(block, sources(activity, instruction));
            size = size.max(operands.into_iter().map(|slice| block.lengths()[slice]).sum());
        }
    });
    size
}

/// Takes the adjoint out of an entry that was overwritten.
fn take(builder: &mut Builder, shadow: Slice, index: Value) -> Value {
    let adjoint = shadow.get(builder, index);
    let zero = builder.real(0.0);
    shadow.set(builder, index, zero);
    adjoint
}

impl Reverse {
    /// Appends the sweep of a block operation, adds to `after` what tapes its operands, and returns their size.
    pub(super) fn block(
        &mut self,
        builder: &mut Builder,
        instruction: &Instruction,
        after: &mut Vec<Instruction>,
    ) -> usize {
        let Op::Block { block, .. } = instruction.op else { return 0 };
        let slices = Slice::all(&instruction.args);
        let lengths = block.lengths();
        let sources = sources(&self.activity, instruction);
        let operands = operands(block, sources);
        *after = builder.aside(|builder| {
            operands.iter().for_each(|&slice| push_slice(builder, slices[slice], lengths[slice]));
        });
        let mut values = [None; 4];
        let mut taped = 0;
        for &slice in operands.iter().rev() {
            let popped = Slice { array: self.scratch, start: builder.index(taped) };
            pop_slice(builder, popped, lengths[slice]);
            values[slice] = Some(popped);
            taped += lengths[slice];
        }

        let mut shadow = |slice: Slice| Slice {
            array: self.frames.adjoint(builder, slice.array),
            start: self.frames.primal(builder, slice.start),
        };
        let target = shadow(slices[0]);
        let shadows = [0, 1, 2, 3].map(|slice| sources[slice].then(|| shadow(slices[slice])));
        match (block, values[2]) {
            (Block::Product { shape, subtracts }, _) => {
                product(builder, shape, subtracts, target, [shadows[2], shadows[3]], [values[2], values[3]]);
            }
            // The factored matrix is symmetric, so the adjoint is one more solve with it.
            (Block::Solve(n), Some(factor)) => {
                substitute(builder, n, factor, target, GuardedMul);
                product(builder, Product::new(n, n, 1), true, target, [shadows[3], None], [None, values[0]]);
            }
            _ => {}
        }
        each_down(builder, lengths[0], |builder, index| {
            let adjoint = take(builder, target, index);
            match (block, shadows[1]) {
                (_, None) => {}
                (Block::Gather { .. }, Some(source)) => scatter(builder, source, index, adjoint),
                (_, Some(from)) => from.update(builder, index, Add, adjoint),
            }
        });
        taped
    }
}

/// Gives the shadow of each factor of a product its share of the target's, for which it needs the other factor's value.
fn product(
    builder: &mut Builder,
    shape: Product,
    subtracts: bool,
    target: Slice,
    shadows: [Option<Slice>; 2],
    values: [Option<Slice>; 2],
) {
    each_term(builder, shape, |builder, [entry, in_a, in_b]| {
        let adjoint = target.get(builder, entry);
        for (shadow, own, value, other) in [(shadows[0], in_a, values[1], in_b), (shadows[1], in_b, values[0], in_a)] {
            if let Some((shadow, value)) = shadow.zip(value) {
                let factor = value.get(builder, other);
                let term = builder.binary(GuardedMul, adjoint, factor);
                shadow.update(builder, own, if subtracts { Sub } else { Add }, term);
            }
        }
    });
}

/// Adds `adjoint` to the entry that code number `index` of a gather names, unless that is a constant.
fn scatter(builder: &mut Builder, source: Slice, index: Value, adjoint: Value) {
    let code = code(builder, source, index);
    let is_constant = is_constant(builder, code);
    builder.branch(is_constant, |builder, is_constant| {
        if !is_constant {
            whole(builder, source.array).update(builder, code, Add, adjoint);
        }
        Vec::new()
    });
}

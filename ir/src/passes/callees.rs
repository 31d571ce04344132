//! What the passes make of a program that another one calls.

use super::conditions::{record, watch};
use super::{reverse, simplify, values};
use crate::{Binary, Builder, Error, Op, Program, Purpose};

/// The program from the source of a call with this `purpose` to its target.
///
/// That for [`Purpose::Record`] leaves the source's last entry to its caller, and takes all inputs to be dependent. Those
/// for adjoints need [`Parameter::Direction`](crate::Parameter::Direction) to be 0.
pub fn serving(callee: Program, purpose: Purpose) -> Result<Program, Error> {
    let outputs = callee.outputs();
    match purpose {
        Purpose::Value => Ok(values(callee)),
        Purpose::Adjoint => pull_back(callee),
        Purpose::Record => Ok(with_outputs(record(callee)?, 0..outputs)),
        Purpose::Watch => Ok(values(watch(callee))),
        Purpose::WatchAdjoint => pull_back(watch(callee)),
    }
}

/// The program that gives just these of the outputs.
pub fn with_outputs(program: Program, kept: impl IntoIterator<Item = usize>) -> Program {
    simplify(Builder::rewrite(program, |builder, body| {
        builder.keep_all(body.instructions);
        let outputs = builder.scalars(&body.yields);
        kept.into_iter().map(|output| outputs[output]).collect()
    }))
}

/// From the inputs, the outputs and a weight for each, to the gradient of the weighted sum.
fn pull_back(callee: Program) -> Result<Program, Error> {
    let inputs = callee.inputs;
    let outputs = callee.outputs();
    let mut weighted = Builder::rewrite(callee, |builder, body| {
        builder.keep_all(body.instructions);
        let mut sum = builder.real(-0.0);
        for (index, output) in builder.scalars(&body.yields).into_iter().enumerate() {
            let position = builder.index(inputs + outputs + index);
            let weight = builder.value(Op::Input, &[position]);
            let weight = builder.value(Op::Detach, &[weight]);
            let term = builder.binary(Binary::Mul, weight, output);
            sum = builder.binary(Binary::Add, sum, term);
        }
        vec![sum]
    });
    weighted.inputs += 2 * outputs;
    Ok(with_outputs(reverse(weighted)?, 1..=inputs))
}

//! Finding the reals and the arrays that need a derivative.

use super::graph::reachable;
use crate::program::Instruction;
use crate::{Op, Program, Scalar, Unary, Value};

/// A set of values. Those that a pass makes later are not in it.
pub struct Activity(Vec<bool>);

impl Activity {
    /// The values that may have a derivative in the inputs. An array counts as a whole.
    pub fn varied(program: &Program) -> Self {
        let mut inputs = Vec::new();
        program.body.walk(&mut |instruction| {
            inputs.extend((instruction.op == Op::Input).then(|| instruction.results[0].index()));
        });
        Self(reachable(program.types.len(), flows(program), inputs))
    }

    /// The varied values whose derivatives may reach an output.
    pub fn active(program: &Program) -> Self {
        let backwards = flows(program).into_iter().map(|(from, to)| (to, from)).collect();
        let outputs = program.body.yields.iter().map(|output| output.index()).collect();
        let useful = reachable(program.types.len(), backwards, outputs);
        Self(Self::varied(program).0.into_iter().zip(useful).map(|(varied, useful)| varied && useful).collect())
    }

    pub fn has(&self, value: Value) -> bool {
        self.0.get(value.index()) == Some(&true)
    }

    /// Whether an instruction makes or changes a value of the set, leaving aside the instructions inside it.
    pub fn involves(&self, instruction: &Instruction) -> bool {
        let changed = instruction.op.writes().then(|| &instruction.args[0]);
        instruction.results.iter().chain(changed).any(|&value| self.has(value))
    }
}

/// The pairs of values where a derivative flows from the first to the second.
pub(super) fn flows(program: &Program) -> Vec<(usize, usize)> {
    let mut edges = Vec::new();
    let mut flow = |from: &Value, to: &Value| {
        edges.extend((program.type_of(*from).scalar == Scalar::Real).then_some((from.index(), to.index())));
    };
    program.body.walk(&mut |Instruction { op, args, results, regions, .. }| match *op {
        Op::Unary(Unary::Floor) => {}
        Op::Unary(_) | Op::Binary(_) | Op::Function(_) | Op::Select | Op::Load => {
            args.iter().for_each(|arg| flow(arg, &results[0]));
        }
        Op::Depend => args[..2].iter().for_each(|arg| flow(arg, &results[0])),
        Op::Store => flow(&args[2], &args[0]),
        Op::Call(_) => flow(&args[1], &args[0]),
        Op::Block { block, detached: false } => {
            let sources = block.differentiated().iter().filter_map(|slice| args.get(2 * slice));
            sources.for_each(|source| flow(source, &args[0]));
        }
        Op::If => regions.iter().flat_map(|arm| arm.yields.iter().zip(results)).for_each(|(from, to)| flow(from, to)),
        Op::Loop => {
            for (index, param) in regions[0].params[1..].iter().enumerate() {
                flow(&args[index + 1], param);
                flow(&regions[0].yields[index], param);
                flow(param, &results[index]);
            }
        }
        _ => {}
    });
    edges
}

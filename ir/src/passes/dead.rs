//! Removing what neither an output nor an effect needs: instructions, results of branches, and the state of loops.

use super::graph::reachable;
use crate::program::{Instruction, Region};
use crate::{Op, Program, Value};

pub fn remove(mut program: Program) -> Program {
    let values = program.types.len();
    let roots = program.body.yields.iter().map(|value| value.index()).collect();
    let mut needs = Needs { nodes: values, edges: Vec::new(), roots };
    needs.region(&program.body, None);
    let live = reachable(needs.nodes, needs.edges, needs.roots);
    prune(&mut program.body, &live, &mut live[values..].iter());
    program
}

/// A graph of what needs what. Its nodes are the values, and then the instructions in the order of the text.
struct Needs {
    nodes: usize,
    edges: Vec<(usize, usize)>,
    roots: Vec<usize>,
}

impl Needs {
    fn pairs(&mut self, needing: &[Value], needed: &[Value]) {
        self.edges.extend(needing.iter().zip(needed).map(|(needing, needed)| (needing.index(), needed.index())));
    }

    fn region(&mut self, region: &Region, parent: Option<usize>) {
        for Instruction { op, args, results, regions, .. } in &region.instructions {
            let node = self.nodes;
            self.nodes += 1;
            self.edges.extend(parent.map(|parent| (node, parent)));
            self.edges.extend(results.iter().map(|result| (result.index(), node)));
            self.roots.extend(op.has_effect().then_some(node));
            self.edges.extend(op.writes().then(|| (args[0].index(), node)));
            if *op == Op::Loop {
                let Region { params, yields, .. } = &regions[0];
                self.edges.extend(params[..2].iter().map(|param| (node, param.index())));
                self.pairs(params, args);
                self.pairs(&params[1..], yields);
                self.pairs(results, &params[1..]);
            } else {
                self.edges.extend(args.iter().map(|arg| (node, arg.index())));
                regions.iter().for_each(|arm| self.pairs(results, &arm.yields));
            }
            regions.iter().for_each(|inner| self.region(inner, Some(node)));
        }
    }
}

fn keep(values: &mut Vec<Value>, kept: &[bool]) {
    let mut kept = kept.iter();
    values.retain(|_| kept.next() == Some(&true));
}

fn prune(region: &mut Region, live: &[bool], instructions: &mut std::slice::Iter<'_, bool>) {
    let liveness = |values: &[Value]| values.iter().map(|value| live[value.index()]).collect::<Vec<_>>();
    region.instructions.retain_mut(|Instruction { op, args, results, regions, .. }| {
        let is_live = instructions.next() == Some(&true);
        regions.iter_mut().for_each(|inner| prune(inner, live, instructions));
        if is_live && *op == Op::Loop {
            let kept = liveness(&regions[0].params);
            keep(args, &kept);
            keep(&mut regions[0].params, &kept);
            keep(&mut regions[0].yields, &kept[1..]);
            keep(results, &kept[1..]);
        } else if is_live && *op == Op::If {
            let kept = liveness(results);
            regions.iter_mut().for_each(|arm| keep(&mut arm.yields, &kept));
            keep(results, &kept);
        }
        is_live
    });
}

//! Finding the values that may differ between the lanes that run. The others are uniform, and cost as much as one lane.

use crate::passes::reachable;
use crate::program::{Instruction, Region};
use crate::{Op, Program, Value};

/// For each value, whether it is varying. An array counts as a whole.
pub fn varying(program: &Program) -> Vec<bool> {
    let arrays = program.body.yields.iter().filter(|&&output| program.type_of(output).len.is_some());
    let roots = arrays.map(|array| array.index()).collect();
    let values = program.types.len();
    let mut graph = Graph { nodes: values + 1, edges: Vec::new(), roots };
    graph.region(&program.body, values);
    reachable(graph.nodes, graph.edges, graph.roots)
}

/// What makes what vary. Its nodes are the values, and then one for each branch or loop, which varies if it may leave
/// lanes out.
struct Graph {
    nodes: usize,
    edges: Vec<(usize, usize)>,
    roots: Vec<usize>,
}

impl Graph {
    fn pairs(&mut self, from: &[Value], to: &[Value]) {
        self.edges.extend(from.iter().zip(to).map(|(from, to)| (from.index(), to.index())));
    }

    fn all(&mut self, from: &[Value], to: usize) {
        self.edges.extend(from.iter().map(|from| (from.index(), to)));
    }

    /// Adds the node of a branch or a loop, whose lanes the `deciding` values choose.
    fn control(&mut self, outer: usize, deciding: &[Value], results: &[Value]) -> usize {
        let control = self.nodes;
        self.nodes += 1;
        self.edges.push((outer, control));
        self.all(deciding, control);
        results.iter().for_each(|result| self.all(deciding, result.index()));
        control
    }

    fn region(&mut self, region: &Region, control: usize) {
        for Instruction { op, args, results, regions, .. } in &region.instructions {
            match op {
                Op::Input | Op::Draw(_) | Op::Pop(_) => self.roots.push(results[0].index()),
                Op::Call(_) => self.roots.extend(args.iter().map(|array| array.index())),
                Op::Store => {
                    self.all(&args[1..], args[0].index());
                    self.edges.push((control, args[0].index()));
                }
                Op::If => {
                    let inner = self.control(control, args, results);
                    for arm in regions {
                        self.pairs(&arm.yields, results);
                        self.region(arm, inner);
                    }
                }
                // The lanes that are still in a loop share its index, whenever the others left.
                Op::Loop => {
                    let body = &regions[0];
                    let state = &body.params[1..];
                    let inner = self.control(control, &[args[0], state[0]], results);
                    self.pairs(&args[1..], state);
                    self.pairs(&body.yields, state);
                    self.pairs(state, results);
                    self.region(body, inner);
                }
                _ => results.iter().for_each(|result| self.all(args, result.index())),
            }
        }
    }
}

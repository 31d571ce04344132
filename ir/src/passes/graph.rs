//! Reachability, which is all that the analyses need.

/// For each of `nodes` nodes, whether `edges` lead to it from a root.
pub fn reachable(nodes: usize, mut edges: Vec<(usize, usize)>, mut roots: Vec<usize>) -> Vec<bool> {
    edges.sort_unstable();
    let mut reached = vec![false; nodes];
    while let Some(node) = roots.pop() {
        if !std::mem::replace(&mut reached[node], true) {
            let first = edges.partition_point(|edge| edge.0 < node);
            roots.extend(edges[first..].iter().take_while(|edge| edge.0 == node).map(|edge| edge.1));
        }
    }
    reached
}

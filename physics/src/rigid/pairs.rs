//! Which geoms may collide, and with what parameters.

use std::collections::{HashMap, HashSet};

use super::impedance::Impedance;
use super::tree::Tree;
use crate::description::{Description, Geom, Softness};
use crate::error::{InvalidModel, require};

/// Every pair is tested in every step.
const MOST_PAIRS: usize = 1_000_000;

#[derive(Clone, Debug)]
pub struct Pair {
    /// The contact's normal points from the first to the second.
    pub geoms: [usize; 2],
    pub margin: f64,
    pub condim: usize,
    /// The friction is the larger of these geoms'.
    pub frictions: [usize; 2],
    pub impedance: Impedance,
    /// Its place among the spans.
    pub span: usize,
}

/// The degrees of freedom that move one of two bodies and not the other, in order.
#[derive(Clone, Debug)]
pub struct Span {
    pub dofs: Vec<usize>,
    /// For each, whether it moves the first body.
    pub moves_first: Vec<bool>,
}

impl Span {
    pub fn new(tree: &Tree, bodies: [usize; 2]) -> Self {
        let [first, second] = bodies.map(|body| tree.chain(body).collect::<HashSet<usize>>());
        let mut dofs: Vec<usize> = first.symmetric_difference(&second).copied().collect();
        dofs.sort_unstable();
        Self { moves_first: dofs.iter().map(|dof| first.contains(dof)).collect(), dofs }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Pairs {
    pub pairs: Vec<Pair>,
    pub spans: Vec<Span>,
    /// The geoms that are in some pair.
    pub geoms: Vec<usize>,
}

fn mixed(a: Softness, b: Softness) -> Softness {
    let is_direct = a.solref[0] <= 0.0 || b.solref[0] <= 0.0;
    let mix = |i: usize| if is_direct { a.solref[i].min(b.solref[i]) } else { 0.5 * (a.solref[i] + b.solref[i]) };
    Softness { solref: [mix(0), mix(1)], solimp: std::array::from_fn(|i| 0.5 * (a.solimp[i] + b.solimp[i])) }
}

impl Pairs {
    pub fn new(description: &Description, tree: &Tree) -> Result<Self, InvalidModel> {
        let (options, mut found, mut spans) = (&description.options, Self::default(), HashMap::new());
        let excluded: HashSet<[usize; 2]> = description.excluded.iter().flat_map(|&[a, b]| [[a, b], [b, a]]).collect();
        let is_parent = |a: usize, b: usize| a != 0 && tree.links[tree.links[b].parent].weld == a;
        let count = if options.flags.contact { tree.parts.len() } else { 0 };
        for mut geoms in (0..count).flat_map(|j| (0..j).map(move |i| [i, j])) {
            let [a, b]: [&Geom; 2] = geoms.map(|geom| &tree.parts[geom].geom);
            if a.contype & b.conaffinity == 0 && b.contype & a.conaffinity == 0 {
                continue;
            }
            let frictions = match a.priority.cmp(&b.priority) {
                std::cmp::Ordering::Less => [geoms[1]; 2],
                std::cmp::Ordering::Equal => geoms,
                std::cmp::Ordering::Greater => [geoms[0]; 2],
            };
            geoms.sort_by_key(|&geom| tree.parts[geom].geom.shape.rank());
            let bodies = geoms.map(|geom| tree.parts[geom].body);
            let welds = bodies.map(|body| tree.links[body].weld);
            let are_related = is_parent(welds[0], welds[1]) || is_parent(welds[1], welds[0]);
            let is_rigid = welds[0] == welds[1] || welds.iter().all(|&weld| !tree.links[weld].moves());
            if is_rigid || (are_related && options.flags.filterparent) || excluded.contains(&bodies) {
                continue;
            }
            require(found.pairs.len() < MOST_PAIRS, "geoms", || {
                format!(
                    "make more than {MOST_PAIRS} pairs that may collide; rule some out with `contype` and `conaffinity`"
                )
            })?;
            let span = *spans.entry(welds).or_insert_with(|| {
                found.spans.push(Span::new(tree, welds));
                found.spans.len() - 1
            });
            let [c, d] = frictions.map(|geom| &tree.parts[geom].geom);
            let (margin, impedance) = (a.margin + b.margin, Impedance::new(mixed(c.softness, d.softness), options));
            found.pairs.push(Pair { geoms, margin, condim: c.condim.max(d.condim), frictions, impedance, span });
        }
        found.geoms = found.pairs.iter().flat_map(|pair| pair.geoms).collect();
        found.geoms.sort_unstable();
        found.geoms.dedup();
        Ok(found)
    }
}

//! Which geoms may collide, and with what parameters.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::clusters::Clusters;
use super::impedance::Impedance;
use super::tree::Tree;
use crate::description::{Cone, ContactPair, Description, Options, Softness};
use crate::error::{InvalidModel, require};
use crate::geometry::Shape;

/// Every pair is listed, which takes time and memory.
const MOST_PAIRS: usize = 1_000_000;

#[derive(Clone, Debug)]
pub struct Pair {
    /// The contact's normal points from the first to the second.
    pub geoms: [usize; 2],
    /// The distance at which a contact's spring is at rest.
    pub margin: f64,
    /// A contact acts within this distance. It is the margin, unless a negative gap makes it less.
    pub reach: f64,
    pub condim: usize,
    pub friction: Friction,
    pub impedance: Impedance,
    /// What takes the place of the impedance's damping along the surface.
    pub friction_damping: f64,
    /// Its place among the spans.
    pub span: usize,
}

/// Where a pair's coefficients of friction are among the parameters.
#[derive(Clone, Copy, Debug)]
pub enum Friction {
    /// They are the larger of these geoms'.
    Geoms([usize; 2]),
    /// They are those of the description's pair with this number.
    Listed(usize),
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
        let mut span = Self { dofs: Vec::new(), moves_first: Vec::new() };
        // Both climb to where they meet. A parent has a lower number than its child.
        let mut ends = bodies.map(|body| tree.links[body].last_dof);
        while let Some(dof) = ends[0].max(ends[1]).filter(|_| ends[0] != ends[1]) {
            let moves_first = ends[0] > ends[1];
            ends[usize::from(!moves_first)] = tree.dofs[dof].parent;
            span.dofs.push(dof);
            span.moves_first.push(moves_first);
        }
        span.dofs.reverse();
        span.moves_first.reverse();
        span
    }
}

#[derive(Clone, Debug, Default)]
pub struct Pairs {
    pub pairs: Vec<Pair>,
    pub spans: Vec<Span>,
    pub clusters: Clusters,
}

fn mixed(a: Softness, b: Softness) -> Softness {
    let is_direct = a.solref[0] <= 0.0 || b.solref[0] <= 0.0;
    let mix = |i: usize| if is_direct { a.solref[i].min(b.solref[i]) } else { 0.5 * (a.solref[i] + b.solref[i]) };
    Softness { solref: [mix(0), mix(1)], solimp: std::array::from_fn(|i| 0.5 * (a.solimp[i] + b.solimp[i])) }
}

impl Pair {
    /// The pair whose parameters are mixed from those of its geoms.
    fn mixed(geoms: [usize; 2], tree: &Tree, options: &Options) -> Self {
        let [a, b] = geoms.map(|geom| &tree.parts[geom].geom);
        let leaders = match a.priority.cmp(&b.priority) {
            Ordering::Less => [geoms[1]; 2],
            Ordering::Equal => geoms,
            Ordering::Greater => [geoms[0]; 2],
        };
        let [c, d] = leaders.map(|geom| &tree.parts[geom].geom);
        let margin = a.margin + b.margin;
        let impedance = Impedance::new(mixed(c.softness, d.softness), options);
        Self {
            geoms,
            margin,
            reach: margin + (a.gap + b.gap).min(0.0),
            condim: c.condim.max(d.condim),
            friction: Friction::Geoms(leaders),
            impedance,
            friction_damping: impedance.damping,
            span: 0,
        }
    }

    fn listed(number: usize, pair: &ContactPair, options: &Options) -> Self {
        // The edges of a pyramid mix friction with the normal, and so have no `solref` of their own.
        let solref = pair.friction_solref.filter(|_| options.cone == Cone::Elliptic).unwrap_or(pair.softness.solref);
        Self {
            geoms: pair.geoms,
            margin: pair.margin,
            reach: pair.margin + pair.gap.min(0.0),
            condim: pair.condim,
            friction: Friction::Listed(number),
            impedance: Impedance::new(pair.softness, options),
            friction_damping: Impedance::new(Softness { solref, ..pair.softness }, options).damping,
            span: 0,
        }
    }
}

impl Pairs {
    pub fn new(description: &Description, tree: &Tree) -> Result<Self, InvalidModel> {
        let options = &description.options;
        let mut found = Self::default();
        let mut spans = HashMap::new();
        for (number, pair) in description.pairs.iter().enumerate().filter(|_| options.flags.contact) {
            found.add(Pair::listed(number, pair, options), tree, &mut spans)?;
        }
        let both_ways = |&[a, b]: &[usize; 2]| [[a, b], [b, a]];
        let listed: HashSet<[usize; 2]> = description.pairs.iter().flat_map(|pair| both_ways(&pair.geoms)).collect();
        let excluded: HashSet<[usize; 2]> = description.excluded.iter().flat_map(both_ways).collect();
        let is_parent = |a: usize, b: usize| a != 0 && tree.links[tree.links[b].parent].weld == a;
        let count = if options.flags.contact { tree.parts.len() } else { 0 };
        for geoms in (0..count).flat_map(|j| (0..j).map(move |i| [i, j])) {
            let [a, b] = geoms.map(|geom| &tree.parts[geom].geom);
            if a.contype & b.conaffinity == 0 && b.contype & a.conaffinity == 0 {
                continue;
            }
            let bodies = geoms.map(|geom| tree.parts[geom].body);
            let [first, second] = bodies.map(|body| tree.links[body].weld);
            let are_related = options.flags.filterparent && (is_parent(first, second) || is_parent(second, first));
            if first != second && !are_related && !excluded.contains(&bodies) && !listed.contains(&geoms) {
                found.add(Pair::mixed(geoms, tree, options), tree, &mut spans)?;
            }
        }
        found.clusters = Clusters::new(tree, &found.pairs);
        Ok(found)
    }

    /// Adds a pair, unless its geoms can have no contact that moves anything. `spans` has the number of the span
    /// between each two last degrees of freedom.
    fn add(
        &mut self,
        mut pair: Pair,
        tree: &Tree,
        spans: &mut HashMap<[Option<usize>; 2], usize>,
    ) -> Result<(), InvalidModel> {
        let shape = |geom: usize| &tree.parts[geom].geom.shape;
        pair.geoms.sort_by_key(|&geom| (shape(geom).rank(), geom));
        let bodies = pair.geoms.map(|geom| tree.parts[geom].body);
        let last_dofs = bodies.map(|body| tree.links[body].last_dof);
        if last_dofs[0] == last_dofs[1] || matches!(shape(pair.geoms[1]), Shape::Plane | Shape::HeightField(_)) {
            return Ok(());
        }
        require(self.pairs.len() < MOST_PAIRS, "geoms", || {
            format!(
                "make more than {MOST_PAIRS} pairs that may collide; rule some out with `contype` and `conaffinity`"
            )
        })?;
        for geom in pair.geoms {
            if let Shape::Mesh(mesh) = shape(geom) {
                require(!mesh.is_flat(), "geoms", || {
                    format!("include one that may collide, but whose mesh `{}` lies in one plane", mesh.name())
                })?;
            }
        }
        pair.span = *spans.entry(last_dofs).or_insert_with(|| {
            self.spans.push(Span::new(tree, bodies));
            self.spans.len() - 1
        });
        self.pairs.push(pair);
        Ok(())
    }
}

//! Which entries of a matrix over the degrees of freedom can differ from zero, and where they are stored.
//!
//! In the mass matrix, a degree of freedom meets only its ancestors. Elimination from the leaves up then fills in
//! nothing (Featherstone 2005, "Efficient factorization of the joint-space inertia matrix for branched kinematic
//! trees"). A constraint between two branches keeps that true of a deeper tree, in which the two are merged into one.
//!
//! The order of elimination is the model's own, and merging only adds entries that start as zeros. So a sample's result
//! does not depend on the constraints of its neighbours in the lanes.

use std::ops::Range;

use super::rows::Support;
use super::tree::Tree;

/// One row of the lower triangle. It has an entry for each of its ancestors from the depth `reach` on, then the diagonal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    parent: Option<usize>,
    /// Its place in the order.
    rank: usize,
    depth: usize,
    reach: usize,
    /// The entry for the ancestor at a depth is that far after this place.
    base: usize,
}

impl Line {
    /// The places of the entries left of the diagonal.
    #[inline]
    pub fn left(&self) -> Range<usize> {
        self.base + self.reach..self.diagonal()
    }

    #[inline]
    pub fn diagonal(&self) -> usize {
        self.base + self.depth
    }

    /// The place of the entry that it shares with one of its ancestors or descendants.
    #[inline]
    pub fn meeting(&self, other: &Self) -> usize {
        self.base.max(other.base) + self.depth.min(other.depth)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// Parents come before their children. Elimination starts at the end.
    pub order: Vec<usize>,
    /// For each degree of freedom.
    pub lines: Vec<Line>,
    /// The column of each entry.
    pub columns: Vec<usize>,
    /// For a merged layout, the place of each of the mass matrix's entries.
    pub places: Vec<usize>,
    /// The degrees of freedom from each one up to this number are its descendants in the model's tree.
    ends: Vec<usize>,
}

impl Layout {
    /// That of the mass matrix.
    pub fn new(tree: &Tree) -> Self {
        let count = tree.dofs.len();
        let mut ends: Vec<usize> = (1..=count).collect();
        for (index, dof) in tree.dofs.iter().enumerate().rev() {
            if let Some(parent) = dof.parent {
                ends[parent] = ends[parent].max(ends[index]);
            }
        }
        // With small trees first, an object in a hand becomes the ancestor of all fingers, and does not join them.
        let mut tops: Vec<usize> = (0..count).filter(|&dof| tree.dofs[dof].parent.is_none()).collect();
        tops.sort_by_key(|&top| ends[top] - top);
        let order: Vec<usize> = tops.into_iter().flat_map(|top| top..ends[top]).collect();
        let mut lines = vec![Line::default(); count];
        for (rank, &dof) in order.iter().enumerate() {
            lines[dof] = Line { parent: tree.dofs[dof].parent, rank, ..Line::default() };
        }
        let mut layout = Self { order, lines, ends, ..Self::default() };
        layout.find_depths();
        layout.place_lines();
        layout
    }

    /// Whether the mass matrix has an entry for each two of these degrees of freedom, which are in order.
    #[inline]
    pub fn is_chain(&self, dofs: &[usize]) -> bool {
        dofs.windows(2).all(|pair| pair[1] < self.ends[pair[0]])
    }

    /// Whether a line is stored right after its parent's, and reaches as far.
    #[inline]
    pub fn extends_parent(&self, dof: usize) -> bool {
        let line = &self.lines[dof];
        let parent = line.parent.map(|parent| &self.lines[parent]);
        parent.is_some_and(|parent| parent.rank + 1 == line.rank && parent.reach == line.reach)
    }

    /// Lists as `couplings` the supports that the mass matrix has no room for. If there are any, it becomes a layout
    /// that has.
    pub fn accommodate<'m>(&mut self, mass: &Self, supports: &[Support<'m>], couplings: &mut Vec<&'m [usize]>) {
        couplings.clear();
        for same in supports.chunk_by(|a, b| std::ptr::eq(a.dofs, b.dofs)) {
            if !mass.is_chain(same[0].dofs) {
                couplings.push(same[0].dofs);
            }
        }
        if !couplings.is_empty() {
            self.merge(mass, couplings);
        }
    }

    /// Becomes the layout of the mass matrix with an entry for each two degrees of freedom of each of the `groups`.
    fn merge(&mut self, mass: &Self, groups: &[&[usize]]) {
        self.order.clone_from(&mass.order);
        self.lines.clone_from(&mass.lines);
        for group in groups {
            let mut deepest = group[0];
            for &dof in &group[1..] {
                deepest = self.join(deepest, dof);
            }
        }
        self.find_depths();
        for (dof, line) in mass.lines.iter().enumerate() {
            self.lines[dof].reach = self.lines[mass.columns[line.left().start]].depth;
        }
        for group in groups {
            let top = group.iter().map(|&dof| self.lines[dof].depth).min().unwrap_or(0);
            for &dof in *group {
                self.lines[dof].reach = self.lines[dof].reach.min(top);
            }
        }
        // Eliminating a line fills in its parent's as far as it reaches itself.
        for &dof in self.order.iter().rev() {
            let Line { parent: Some(parent), reach, .. } = self.lines[dof] else { continue };
            self.lines[parent].reach = self.lines[parent].reach.min(reach);
        }
        self.place_lines();
        self.places.clear();
        for &dof in &mass.order {
            let columns = &mass.columns[mass.lines[dof].left().start..=mass.lines[dof].diagonal()];
            self.places.extend(columns.iter().map(|&column| self.lines[dof].meeting(&self.lines[column])));
        }
    }

    /// Makes one chain of the ancestors of two degrees of freedom, and returns the deeper of the two.
    fn join(&mut self, first: usize, second: usize) -> usize {
        let sorted = |lines: &[Line], a: usize, b: usize| if lines[a].rank < lines[b].rank { (a, b) } else { (b, a) };
        let (mut upper, mut lower) = sorted(&self.lines, first, second);
        let deeper = lower;
        while upper != lower {
            let parent = self.lines[lower].parent;
            if parent.is_none_or(|parent| self.lines[parent].rank < self.lines[upper].rank) {
                self.lines[lower].parent = Some(upper);
            }
            let Some(parent) = parent else { break };
            (upper, lower) = sorted(&self.lines, upper, parent);
        }
        deeper
    }

    fn find_depths(&mut self) {
        for &dof in &self.order {
            self.lines[dof].depth = self.lines[dof].parent.map_or(0, |parent| self.lines[parent].depth + 1);
        }
    }

    fn place_lines(&mut self) {
        self.columns.clear();
        for &dof in &self.order {
            let Line { parent, depth, reach, .. } = self.lines[dof];
            self.lines[dof].base = self.columns.len() - reach;
            if let Some(parent) = parent {
                let base = self.lines[parent].base;
                self.columns.extend_from_within(base + reach..base + depth);
            }
            self.columns.push(dof);
        }
    }
}

#[cfg(test)]
mod tests {
    use mollifier_real::Vector;

    use super::*;
    use crate::rigid::Model;
    use crate::rigid::sparse::{self, Factors};

    const FREE: &str = "<body><freejoint/><geom size='1' contype='0'/></body>";

    fn model(bodies: &str) -> Model {
        Model::parse(&format!("<mujoco><worldbody>{bodies}</worldbody></mujoco>")).unwrap()
    }

    /// A wrist with five fingers of two joints.
    fn hand() -> String {
        let link = "<body><joint armature='1'/><geom size='1' contype='0'/>";
        format!("{link}{}</body>", format!("{link}{link}</body></body>").repeat(5))
    }

    fn merged(model: &Model, groups: &[Vec<usize>]) -> Layout {
        let mut layout = Layout::default();
        layout.merge(&model.layout, &groups.iter().map(Vec::as_slice).collect::<Vec<_>>());
        layout
    }

    #[test]
    fn entries_grow_linearly_with_bodies_that_are_apart_or_in_a_row() {
        let model = model(&FREE.repeat(50));
        assert_eq!(model.layout.columns.len(), 50 * 21);
        let neighbours: Vec<Vec<usize>> = (0..49).map(|body| (6 * body..6 * body + 12).collect()).collect();
        assert_eq!(merged(&model, &neighbours).columns.len(), 50 * 21 + 49 * 36);
    }

    #[test]
    fn an_object_in_a_hand_does_not_join_the_fingers() {
        let model = model(&(hand() + FREE));
        let grip = |finger: usize| [0, 1 + 2 * finger, 2 + 2 * finger].into_iter().chain(11..17).collect();
        let grips: Vec<Vec<usize>> = (0..5).map(grip).collect();
        assert_eq!(merged(&model, &grips).columns.len(), model.layout.columns.len() + 11 * 6);
    }

    /// The matrix is the identity plus an outer product for each chain of the tree and for each group.
    #[test]
    fn a_solve_inverts_the_matrix_whichever_branches_are_joined() {
        let model = model(&[FREE, &hand(), FREE, &hand()].concat());
        let count = model.nv();
        let wobble = |i: usize| ((i * i + 1) as f64 * 0.731).sin();
        for seed in 0..40 {
            let pick = |group: usize| (0..count).filter(|dof| wobble(seed * 991 + group * 97 + dof) > 0.96).collect();
            let groups: Vec<Vec<usize>> = (0..1 + seed % 4).map(pick).filter(|it: &Vec<_>| !it.is_empty()).collect();
            let layout = merged(&model, &groups);
            let chains = (0..count).map(|dof| model.tree.ancestry(Some(dof)).collect::<Vec<_>>());
            let mut matrix = Vector::<f64>::zeros(layout.columns.len());
            layout.lines.iter().for_each(|line| matrix[line.diagonal()] += 1.0);
            let mut x = Vector::<f64>::from_fn(count, wobble);
            for (index, dofs) in chains.chain(groups).enumerate() {
                let entries = Vector::<f64>::from_fn(dofs.len(), |i| wobble(index + 7 * i));
                sparse::add_outer(&layout, &mut matrix, &dofs, 1.0.into(), &entries);
                let along = entries.dot(&Vector::from_fn(dofs.len(), |i| wobble(dofs[i])));
                dofs.iter().zip(&entries).for_each(|(&dof, entry)| x[dof] += entry * along);
            }
            sparse::factorize(&layout, &mut matrix);
            sparse::solve(Factors::symmetric(&layout, &matrix), &mut x);
            for (dof, x) in x.iter().enumerate() {
                assert!((x.to_f64() - wobble(dof)).abs() < 1e-12, "seed {seed}, entry {dof}");
            }
        }
    }
}

//! What a run in reverse mode does with its draws, and the seeds on its tape that follow from that.
//!
//! This is for compiled Rust what `passes::surrogate` is for the IR, with the same rules. A uniform number is a leaf of
//! the tape, so the tape shows whether it has any use besides its comparisons.

use std::cell::{Cell, RefCell};

use super::tape::{self, CONSTANT, Tape};
use crate::backend::Site;

/// A run has this many innovations, and a draw adds to one by its line. Draws that share one cost only variance.
pub const INNOVATIONS: usize = 32;

/// What a number is to the draws.
#[derive(Clone, Copy, Debug)]
pub enum Role<P> {
    /// A uniform number that was just drawn.
    Uniform,
    /// It has a use that the tape does not show.
    Used,
    /// The loss may jump where it moves.
    Margin,
    /// The parameter of a draw that is about to be made. If the draw is held fixed, it goes on as a constant.
    Parameter(Source),
    /// The same parameter after the draw.
    Scored(Source, Score<P>),
}

/// Where a draw is made.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub site: Site,
    /// Whether it stays reparameterized unless it is known to reach a condition.
    pub is_continuous: bool,
}

/// How a draw depends on one parameter.
#[derive(Clone, Copy, Debug)]
pub struct Score<P> {
    /// The derivative of its log-likelihood. If that is not finite, the draw is certain and has none.
    pub partial: P,
    /// A function of the draw whose mean is 0, and the derivative of that mean.
    pub innovation: P,
    pub slope: P,
}

impl<P> Role<P> {
    #[inline(always)]
    pub fn map(self, f: impl Fn(P) -> f64) -> Role<f64> {
        match self {
            Self::Uniform => Role::Uniform,
            Self::Used => Role::Used,
            Self::Margin => Role::Margin,
            Self::Parameter(source) => Role::Parameter(source),
            Self::Scored(source, Score { partial, innovation, slope }) => {
                Role::Scored(source, Score { partial: f(partial), innovation: f(innovation), slope: f(slope) })
            }
        }
    }
}

/// A node and its value.
type Number = (u32, f64);

/// A comparison with a uniform number on a side.
#[derive(Clone, Copy)]
struct Comparison {
    site: Site,
    sides: [Number; 2],
    /// How many nodes the tape had.
    time: u32,
}

struct Uniform {
    node: u32,
    value: f64,
    /// The interval that its comparisons have left.
    ends: [Number; 2],
    /// How many nodes the tape had before its first other use.
    spent_at: u32,
}

/// A node's share in the derivatives of the log-likelihood, and of the mean of one innovation.
pub struct Seed {
    pub node: u32,
    pub partial: f64,
    pub innovation: usize,
    pub slope: f64,
}

/// The draws of one run.
#[derive(Default)]
pub struct Draws {
    held: Vec<Site>,
    /// In the order of their nodes.
    uniforms: Vec<Uniform>,
    comparisons: Vec<Comparison>,
    pub innovations: [f64; INNOVATIONS],
    pub seeds: Vec<Seed>,
    /// The nodes that move a condition, a draw that is certain, and any draw.
    pub margins: Vec<u32>,
    pub edges: Vec<u32>,
    pub parameters: Vec<u32>,
    /// The parameters of the draws that stayed reparameterized. Each has a node of its own.
    pub reparameterized: Vec<(u32, Site)>,
}

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static DRAWS: RefCell<Draws> = RefCell::default();
}

/// Turns off the scoring of an outer run until it is dropped, so that a loss may itself estimate.
pub struct Suspension(bool);

impl Suspension {
    pub fn new() -> Self {
        Self(IS_ON.replace(false))
    }
}

impl Drop for Suspension {
    fn drop(&mut self) {
        IS_ON.set(self.0);
    }
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.get()
}

fn now() -> u32 {
    tape::with(|tape: &mut Tape<f64>| tape.len() as u32)
}

/// Notes the role of a number, and gives the node that it goes on with.
#[cold]
#[inline(never)]
pub fn report(node: u32, value: f64, role: Role<f64>) -> u32 {
    DRAWS.with_borrow_mut(|draws| draws.report(node, value, role))
}

/// Notes a comparison.
#[cold]
#[inline(never)]
pub fn compare(site: Site, sides: [Number; 2]) {
    DRAWS.with_borrow_mut(|draws| {
        if sides.iter().any(|side| draws.uniform(side.0).is_some()) {
            // A node of its own puts the comparison in order with the uses around it.
            let time = tape::with(|tape: &mut Tape<f64>| tape.leaves(1));
            draws.comparisons.push(Comparison { site, sides, time });
        } else {
            draws.margins.extend(sides.iter().map(|side| side.0).filter(|&node| node != CONSTANT));
        }
    });
}

impl Draws {
    /// Becomes the draws of `run`, which must not unwind. The continuous draws at the sites in `held` are held fixed.
    pub fn take(&mut self, held: &[Site], run: &mut dyn FnMut()) {
        self.held.clear();
        self.held.extend(held);
        self.uniforms.clear();
        self.comparisons.clear();
        self.innovations.fill(0.0);
        self.seeds.clear();
        self.reparameterized.clear();
        [&mut self.margins, &mut self.edges, &mut self.parameters].into_iter().for_each(Vec::clear);
        let _outer = Suspension::new();
        DRAWS.with_borrow_mut(|running| std::mem::swap(running, self));
        IS_ON.set(true);
        run();
        DRAWS.with_borrow_mut(|running| std::mem::swap(running, self));
    }

    fn uniform(&self, node: u32) -> Option<usize> {
        self.uniforms.binary_search_by_key(&node, |uniform| uniform.node).ok()
    }

    fn spend(&mut self, node: u32, time: u32) {
        if let Some(index) = self.uniform(node) {
            self.uniforms[index].spent_at = self.uniforms[index].spent_at.min(time);
        }
    }

    fn is_held(&self, source: Source) -> bool {
        !source.is_continuous || self.held.contains(&source.site)
    }

    fn report(&mut self, node: u32, value: f64, role: Role<f64>) -> u32 {
        self.spend(node, now());
        match role {
            Role::Uniform => {
                let node = tape::with(|tape: &mut Tape<f64>| tape.leaves(1));
                let ends = [(CONSTANT, 0.0), (CONSTANT, 1.0)];
                self.uniforms.push(Uniform { node, value, ends, spent_at: u32::MAX });
                return node;
            }
            Role::Used => {}
            Role::Margin => self.margins.push(node),
            Role::Parameter(source) if node == CONSTANT || self.is_held(source) => return CONSTANT,
            Role::Parameter(source) => {
                let own = tape::push_unary(node, 1.0);
                self.reparameterized.push((own, source.site));
                return own;
            }
            Role::Scored(source, score) => {
                self.parameters.push(node);
                let node = if self.is_held(source) { node } else { CONSTANT };
                self.score(source.site, &[(node, 1.0)], score);
            }
        }
        node
    }

    /// Adds the score of a parameter whose derivative is a weighted sum of those of some nodes.
    fn score(&mut self, site: Site, parameter: &[(u32, f64)], Score { partial, innovation, slope }: Score<f64>) {
        let number = site.line() as usize % INNOVATIONS;
        if partial.is_finite() {
            self.innovations[number] += innovation;
        }
        for &(node, weight) in parameter.iter().filter(|share| share.0 != CONSTANT) {
            if partial.is_finite() {
                self.seeds.push(Seed { node, partial: weight * partial, innovation: number, slope: weight * slope });
            } else {
                self.edges.push(node);
            }
        }
    }

    /// Scores the comparisons of uniform numbers, once the run has ended with these `outputs`.
    pub fn finish(&mut self, tape: &Tape<f64>, outputs: &mut dyn Iterator<Item = u32>) {
        if self.comparisons.is_empty() {
            return;
        }
        tape.each_read(&mut |node, time| self.spend(node, time));
        outputs.for_each(|node| self.spend(node, tape.len() as u32));
        for index in 0..self.comparisons.len() {
            self.decide(self.comparisons[index]);
        }
        for uniform in self.uniforms.iter().filter(|uniform| uniform.spent_at != u32::MAX) {
            self.margins.extend(uniform.ends.map(|end| end.0));
        }
    }

    /// Takes a comparison for a draw of its first side that is an unspent uniform.
    fn decide(&mut self, Comparison { site, sides, time }: Comparison) {
        for (own, other) in [(sides[0], sides[1]), (sides[1], sides[0])] {
            let Some(index) = self.uniform(own.0).filter(|&index| self.uniforms[index].spent_at > time) else {
                continue;
            };
            if own.0 != other.0 {
                self.spend(other.0, time);
                // Adding a constant keeps a node.
                let offset = own.1 - self.uniforms[index].value;
                return self.narrow(site, index, (other.0, other.1 - offset));
            }
        }
        for (node, _) in sides {
            self.spend(node, time);
            self.margins.push(node);
        }
    }

    fn narrow(&mut self, site: Site, index: usize, threshold: Number) {
        self.parameters.push(threshold.0);
        let Uniform { value, ends: [low, high], .. } = self.uniforms[index];
        // A threshold that ties with an earlier one counts as just above it. If the two move apart, the empty rung
        // between them then shows in the mean of the score.
        if !(low.1..=high.1).contains(&threshold.1) || threshold.1 == high.1 && high.1 < 1.0 {
            return;
        }
        let is_below = value < threshold.1;
        self.uniforms[index].ends[usize::from(is_below)] = threshold;
        let width = high.1 - low.1;
        let chance = (threshold.1 - low.1) / width;
        // A chance of 0 or 1 has no score. Further along a ladder it is a threshold that was met before.
        let is_edge = width == 1.0 && chance * (1.0 - chance) == 0.0;
        let partial = if is_edge { f64::NAN } else { 1.0 / if is_below { chance } else { chance - 1.0 } };
        let shares = [(threshold.0, 1.0 / width), (low.0, (chance - 1.0) / width), (high.0, -chance / width)];
        self.score(site, &shares, Score { partial, innovation: f64::from(is_below) - chance, slope: 1.0 });
    }
}

//! The record that reverse mode walks backwards. Each thread keeps and reuses its own.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::checkpoint::Checkpoints;
use super::kernels::{self, Product, guarded_mul};
use crate::backend::Machine;
use crate::{Real, pool};

/// The index of the node that stands for every constant.
pub const CONSTANT: u32 = 0;

/// A block operation, with one adjoint for all its results, which are consecutive nodes.
#[derive(Clone, Copy)]
struct Block {
    /// A product, whose operands are `a`, `b` and `c`, or else a substitution, whose operand is `x`.
    shape: Option<Product>,
    first_result: usize,
    results: usize,
    /// The links before this one were recorded before the block.
    next_link: usize,
    first_operand: usize,
    first_saved: usize,
}

/// Nodes, the links from each to its parents, and the blocks among them.
pub struct Tape<P> {
    nodes: u32,
    /// A node and one of its parents, in the order of the nodes. Those from `used` on are spare room.
    links: Vec<[u32; 2]>,
    /// For each link, the node's derivative in the parent.
    partials: Vec<P>,
    used: usize,
    /// Whether nothing is recorded, and results count as constants.
    pub is_paused: bool,
    blocks: Vec<Block>,
    /// The nodes that blocks read.
    operands: Vec<u32>,
    /// The values that blocks need for their adjoints.
    saved: Vec<Real<P>>,
    /// One for each node. Missing ones count as zero.
    adjoints: Vec<P>,
    pub checkpoints: Checkpoints<P>,
}

thread_local! {
    /// The type and address of the tape that this thread is writing.
    static ACTIVE: Cell<(TypeId, *mut ())> = const { Cell::new((TypeId::of::<()>(), std::ptr::null_mut())) };
    static IDLE: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// Makes a tape this thread's active one, until it is dropped.
pub struct Activation<P: Machine> {
    tape: *mut Tape<P>,
    outer: (TypeId, *mut ()),
}

impl<P: Machine> Activation<P> {
    pub fn new() -> Self {
        let idle = IDLE.with_borrow_mut(|idle| {
            let found = idle.iter().position(|tape| tape.is::<Tape<P>>())?;
            idle.swap_remove(found).downcast::<Tape<P>>().ok()
        });
        let tape = Box::into_raw(idle.unwrap_or_else(|| Box::new(Tape::new())));
        Self { tape, outer: ACTIVE.replace((TypeId::of::<P>(), tape.cast())) }
    }
}

impl<P: Machine> Drop for Activation<P> {
    #[expect(unsafe_code, reason = "see `with`")]
    fn drop(&mut self) {
        ACTIVE.set(self.outer);
        // SAFETY: the pointer came from `Box::into_raw` in `new`, and `ACTIVE` no longer holds it, since activations
        // are locals and so end in the reverse of the order that they began in.
        let mut tape = unsafe { Box::from_raw(self.tape) };
        tape.checkpoints = Checkpoints::default();
        IDLE.with_borrow_mut(|idle| idle.push(tape));
    }
}

/// Runs `f` on the active tape. `f` must not call `with`, so it must not run a user's code.
#[inline(always)]
#[expect(unsafe_code, reason = "a thread-local cannot be generic, and a checked downcast for each operation is a call")]
pub(super) fn with<P: Machine, T>(f: impl FnOnce(&mut Tape<P>) -> T) -> T {
    let (kind, tape) = ACTIVE.get();
    assert!(kind == TypeId::of::<P>(), "a Real was used outside the evaluation that made it");
    // SAFETY: an `Activation<P>` on this thread owns the tape, as the type check shows. No other reference to it
    // exists, because the callers, all in this module's parent, never nest.
    f(unsafe { &mut *tape.cast::<Tape<P>>() })
}

impl<P: Machine> Tape<P> {
    fn new() -> Self {
        Self {
            nodes: 0,
            links: Vec::new(),
            partials: Vec::new(),
            used: 0,
            is_paused: false,
            blocks: Vec::new(),
            operands: Vec::new(),
            saved: Vec::new(),
            adjoints: Vec::new(),
            checkpoints: Checkpoints::default(),
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.nodes as usize
    }

    /// Empties the tape, then adds the constant's node and a leaf for each input, which so has index `1 + i`.
    #[inline(always)]
    pub fn restart(&mut self, inputs: usize) {
        self.truncate(0);
        self.is_paused = false;
        self.adjoints.clear();
        self.leaves(1 + inputs);
    }

    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.nodes = self.nodes.min(len as u32);
        self.used = self.first_link(len);
        self.adjoints.truncate(len);
        while let Some(block) = self.blocks.pop_if(|block| block.first_result >= len) {
            self.operands.truncate(block.first_operand);
            self.saved.truncate(block.first_saved);
        }
    }

    /// The first link of this node or a later one.
    fn first_link(&self, node: usize) -> usize {
        self.links[..self.used].partition_point(|link| (link[0] as usize) < node)
    }

    /// Adds a node for each list of parents and partial derivatives. One with only constant parents is a constant.
    #[inline(always)]
    pub fn push<const M: usize, const N: usize>(&mut self, parents: [[(u32, P); N]; M]) -> [u32; M] {
        let mut nodes = [CONSTANT; M];
        if self.is_paused {
            return nodes;
        }
        let (links, partials) = loop {
            let room = self.used..self.used + M * N;
            if let (Some(links), Some(partials)) = (self.links.get_mut(room.clone()), self.partials.get_mut(room)) {
                break (links, partials);
            }
            self.grow();
        };
        // Which parents are constants is hard to predict, so every link is written, and the next may overwrite it.
        let (mut next, mut count) = (self.nodes, 0);
        for i in 0..M {
            let before = count;
            for (parent, partial) in parents[i] {
                (links[count], partials[count]) = ([next, parent], partial);
                count += usize::from(parent != CONSTANT);
            }
            nodes[i] = if count == before { CONSTANT } else { next };
            next += u32::from(count != before);
        }
        (self.nodes, self.used) = (next, self.used + count);
        nodes
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        const MOST_BYTES: usize = 1 << 31;
        let len = self.links.len() + 4096;
        assert!(
            len * (size_of::<[u32; 2]>() + size_of::<P>()) < MOST_BYTES,
            "the reverse-mode tape passed 2 GiB; run the time loop through `steps`, which checkpoints it"
        );
        self.links.resize(len, [CONSTANT; 2]);
        P::vectorize(
            #[inline(always)]
            || self.partials.resize(len, P::splat(0.0)),
        );
    }

    /// Adds `count` nodes without parents, and returns the first.
    #[inline(always)]
    pub fn leaves(&mut self, count: usize) -> u32 {
        self.nodes += count as u32;
        self.nodes - count as u32
    }

    /// Adds a block, and returns the first of its results, unless the tape is paused.
    #[inline(always)]
    pub fn block(
        &mut self,
        shape: Option<Product>,
        results: usize,
        operands: impl Iterator<Item = u32>,
        saved: impl Iterator<Item = Real<P>>,
    ) -> Option<u32> {
        if self.is_paused {
            return None;
        }
        let (first_result, first_operand, first_saved) = (self.len(), self.operands.len(), self.saved.len());
        self.blocks.push(Block { shape, first_result, results, next_link: self.used, first_operand, first_saved });
        self.operands.extend(operands);
        self.saved.extend(saved);
        Some(self.leaves(results))
    }

    #[inline(always)]
    pub fn seed(&mut self, node: u32, adjoint: P) {
        self.adjoints.resize(self.len(), P::splat(0.0));
        accumulate(&mut self.adjoints[node as usize], adjoint);
    }

    /// The adjoint of a node, which goes back to zero.
    #[inline(always)]
    pub fn take(&mut self, node: usize) -> P {
        let zero = P::splat(0.0);
        self.adjoints.get_mut(node).map_or(zero, |adjoint| std::mem::replace(adjoint, zero))
    }

    /// Sets every adjoint back to zero.
    #[inline(always)]
    pub fn forget_adjoints(&mut self) {
        self.adjoints.clear();
    }

    /// Passes the adjoints of the nodes from `start` on to their parents. Leaves keep theirs.
    #[inline(never)]
    pub fn sweep(&mut self, start: usize) {
        P::vectorize(
            #[inline(always)]
            || {
                let mut end = self.used;
                self.adjoints.resize(self.len(), P::splat(0.0));
                for index in (0..self.blocks.len()).rev() {
                    let block = self.blocks[index];
                    if block.first_result < start {
                        break;
                    }
                    self.sweep_links(block.next_link..end);
                    self.sweep_block(block);
                    end = block.next_link;
                }
                self.sweep_links(self.first_link(start)..end);
            },
        );
    }

    #[inline(always)]
    fn sweep_links(&mut self, range: Range<usize>) {
        let adjoints = &mut self.adjoints[..];
        for (&[node, parent], &partial) in self.links[range.clone()].iter().zip(&self.partials[range]).rev() {
            let adjoint = adjoints[node as usize];
            let mut term = adjoint.mul(partial);
            if !P::all(term.equal(term)) {
                std::hint::cold_path();
                term = guarded_mul(adjoint, partial);
            }
            accumulate(&mut adjoints[parent as usize], term);
        }
    }

    #[inline(always)]
    fn sweep_block(&mut self, block: Block) {
        let (operands, saved) = (&self.operands[block.first_operand..], &self.saved[block.first_saved..]);
        let mut result = pool::collect(self.adjoints[block.first_result..][..block.results].iter().copied().map(Real));
        let passed_on = if let Some(shape) = block.shape {
            let (a_len, b_len) = (shape.rows * shape.inner, shape.inner * shape.columns);
            let ((a_row, a_step), (b_row, b_step)) = (shape.a_strides(), shape.b_strides());
            for (entry, adjoint) in result.iter().enumerate() {
                for k in 0..shape.inner {
                    let a = entry / shape.columns * a_row + k * a_step;
                    let b = a_len + k * b_row + entry % shape.columns * b_step;
                    for (operand, other) in [(a, b), (b, a)] {
                        if operands[operand] != CONSTANT {
                            let term = guarded_mul(adjoint.0, saved[other].0);
                            accumulate(&mut self.adjoints[operands[operand] as usize], term);
                        }
                    }
                }
            }
            &operands[a_len + b_len..]
        } else {
            kernels::substitute_guarded(&saved[..block.results * block.results], &mut result);
            operands
        };
        for (&operand, adjoint) in passed_on.iter().zip(&result) {
            accumulate(&mut self.adjoints[operand as usize], adjoint.0);
        }
        pool::give(result);
    }
}

#[inline(always)]
pub fn accumulate<P: Machine>(sum: &mut P, term: P) {
    *sum = sum.add(term);
}

//! The record that reverse mode walks backwards. Each thread keeps and reuses its own.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::checkpoint::Checkpoints;
use super::kernels::{self, Product, guarded_mul};
use super::operations::{self, Operation};
use super::rules::Rule;
use crate::backend::Machine;
use crate::memory_bound::{self, MemoryBound};
use crate::{Real, pool};

/// The index of the node that stands for every constant.
pub const CONSTANT: u32 = 0;

const MOST_BYTES: usize = 1 << 31;
const TOO_LONG: &str = "the reverse-mode tape passed 2 GiB; run the time loop through `steps`, which checkpoints it";

/// A link's first number is a node in its low bits, and the code of an operation above them.
const NODE_BITS: u32 = 28;
const NODE_MASK: u32 = (1 << NODE_BITS) - 1;

/// A block operation, with one adjoint for all its results, which are consecutive nodes.
#[derive(Clone, Copy)]
struct Block {
    /// A product, whose operands are `a`, `b` and `c`, or else a substitution, whose operand is `x`.
    shape: Option<Product>,
    /// The number of its rule, if it is neither.
    rule: Option<usize>,
    first_result: usize,
    results: usize,
    /// The links before this one were recorded before the block.
    next_link: usize,
    first_operand: usize,
    first_saved: usize,
}

/// The adjoint of a block that brings its own.
struct OwnRule<P> {
    rule: Rule<P>,
    operands: usize,
    /// How many numbers it and all rules before it hold.
    held: usize,
}

/// Nodes, the links from each to its parents, and the blocks among them.
pub struct Tape<P> {
    nodes: u32,
    /// A node and one of its parents, in the order of the nodes. Those from `used` on are spare room.
    links: Vec<[u32; 2]>,
    /// For each link, the node's derivative in the parent. An operation has a link for each input, from its first
    /// result, and keeps the input's value here.
    partials: Vec<P>,
    used: u32,
    /// Whether nothing is recorded, and results count as constants.
    pub is_paused: bool,
    blocks: Vec<Block>,
    /// The nodes that blocks read.
    operands: Vec<u32>,
    /// The values that blocks need for their adjoints.
    saved: Vec<Real<P>>,
    rules: Vec<OwnRule<P>>,
    /// One for each node. Missing ones count as zero.
    adjoints: Vec<P>,
    pub checkpoints: Checkpoints<P>,
}

const NO_TAPE: (TypeId, *mut ()) = (TypeId::of::<()>(), std::ptr::null_mut());

thread_local! {
    /// The type and address of the tape that this thread is writing.
    static ACTIVE: Cell<(TypeId, *mut ())> = const { Cell::new(NO_TAPE) };
    static IDLE: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// Keeps the active tape from a rule, which runs while that is borrowed.
struct Hidden((TypeId, *mut ()));

impl Drop for Hidden {
    fn drop(&mut self) {
        ACTIVE.set(self.0);
    }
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
        let mut tape = idle.unwrap_or_else(|| Box::new(Tape::new()));
        // The bound is checked as the tape grows, so room that earlier runs left must not let this one pass it.
        tape.used = 0;
        tape.links.truncate(MemoryBound::current().links);
        let tape = Box::into_raw(tape);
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
        tape.rules.clear();
        IDLE.with_borrow_mut(|idle| idle.push(tape));
    }
}

/// Runs `f` on the active tape. `f` must not call `with`, so it must not run a user's code.
#[inline(always)]
#[expect(unsafe_code, reason = "a thread-local cannot be generic, and a checked downcast for each operation is a call")]
pub(crate) fn with<P: Machine, T>(f: impl FnOnce(&mut Tape<P>) -> T) -> T {
    let (kind, tape) = ACTIVE.get();
    assert!(kind == TypeId::of::<P>(), "a Real was used outside the evaluation that made it");
    // SAFETY: an `Activation<P>` on this thread owns the tape, as the type check shows. No other reference to it
    // exists, because the callers, all in this crate's back ends and their drivers, never nest.
    f(unsafe { &mut *tape.cast::<Tape<P>>() })
}

/// Adds a node with one parent to the active tape. Inlined, this would be most of the code of a loss in reverse mode.
#[inline(never)]
pub fn push_unary<P: Machine>(parent: u32, partial: P) -> u32 {
    with(|tape| tape.push([(parent, partial)]))
}

/// The same with two parents.
#[inline(never)]
pub fn push_binary<P: Machine>(first: u32, first_partial: P, second: u32, second_partial: P) -> u32 {
    with(|tape| tape.push([(first, first_partial), (second, second_partial)]))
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
            rules: Vec::new(),
            adjoints: Vec::new(),
            checkpoints: Checkpoints::default(),
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.nodes as usize
    }

    /// The bytes that it uses, about.
    pub fn bytes(&self) -> usize {
        (self.used as usize + self.held()) * (size_of::<[u32; 2]>() + size_of::<P>()) + self.len() * size_of::<P>()
    }

    /// How many numbers its blocks hold.
    fn held(&self) -> usize {
        self.saved.len() + self.rules.last().map_or(0, |last| last.held)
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
        self.used = self.first_link(len) as u32;
        self.adjoints.truncate(len);
        while let Some(block) = self.blocks.pop_if(|block| block.first_result >= len) {
            self.operands.truncate(block.first_operand);
            self.saved.truncate(block.first_saved);
            self.rules.truncate(block.rule.unwrap_or(usize::MAX));
        }
    }

    /// Calls `visit` with each node that an operation has read, and the first result of that operation.
    pub fn each_read(&self, visit: &mut dyn FnMut(u32, u32)) {
        self.links[..self.used as usize].iter().for_each(|&[head, parent]| visit(parent, head & NODE_MASK));
        let ends = self.blocks.iter().skip(1).map(|next| next.first_operand).chain([self.operands.len()]);
        for (block, end) in self.blocks.iter().zip(ends) {
            self.operands[block.first_operand..end].iter().for_each(|&node| visit(node, block.first_result as u32));
        }
    }

    /// The first link of this node or a later one.
    fn first_link(&self, node: usize) -> usize {
        self.links[..self.used as usize].partition_point(|link| ((link[0] & NODE_MASK) as usize) < node)
    }

    /// The next `N` links and their numbers.
    #[inline(always)]
    fn spare_entries<const N: usize>(&mut self) -> (&mut [[u32; 2]], &mut [P]) {
        let spare = self.used as usize..self.used as usize + N;
        while spare.end > self.links.len() || spare.end > self.partials.len() {
            self.grow();
        }
        (&mut self.links[spare.clone()], &mut self.partials[spare])
    }

    /// Adds a node with these parents and partial derivatives, unless the tape is paused.
    #[inline(always)]
    fn push<const N: usize>(&mut self, parents: [(u32, P); N]) -> u32 {
        if self.is_paused {
            return CONSTANT;
        }
        let node = self.nodes;
        let used = self.used;
        let (links, partials) = self.spare_entries::<N>();
        let mut count = 0;
        // Which parents are constants is hard to predict, so every link is written, and the next may overwrite it.
        for (parent, partial) in parents {
            (links[count], partials[count]) = ([node, parent], partial);
            count += usize::from(parent != CONSTANT);
        }
        (self.nodes, self.used) = (node + 1, used + count as u32);
        node
    }

    /// Adds an operation, and returns the first of its results, unless the tape is paused.
    #[inline(always)]
    pub fn operation<O: Operation<K, M, N>, const K: usize, const M: usize, const N: usize>(
        &mut self,
        parents: [u32; K],
        values: [Real<P>; K],
    ) -> Option<u32> {
        if self.is_paused {
            return None;
        }
        let first = self.nodes;
        let used = self.used;
        let (links, saved) = self.spare_entries::<K>();
        for k in 0..K {
            links[k] = [first | O::CODE << NODE_BITS, parents[k]];
            if !O::IS_LINEAR {
                saved[k] = values[k].0;
            }
        }
        (self.nodes, self.used) = (first + M as u32, used + K as u32);
        Some(first)
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        let len = self.links.len() + 4096;
        memory_bound::check(len, MemoryBound::current().links);
        assert!(
            len * (size_of::<[u32; 2]>() + size_of::<P>()) < MOST_BYTES && self.nodes < NODE_MASK / 2,
            "{TOO_LONG}"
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
        assert!(self.len() + count < NODE_MASK as usize / 2, "{TOO_LONG}");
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
        let first_result = self.len();
        let first_operand = self.operands.len();
        let first_saved = self.saved.len();
        self.blocks.push(Block {
            shape,
            rule: None,
            first_result,
            results,
            next_link: self.used as usize,
            first_operand,
            first_saved,
        });
        self.operands.extend(operands);
        self.saved.extend(saved);
        memory_bound::check(self.held(), MemoryBound::current().links);
        Some(self.leaves(results))
    }

    /// The same for a block with a `rule`, which holds about `held` numbers.
    #[inline(never)]
    pub fn add_rule(
        &mut self,
        operands: impl ExactSizeIterator<Item = u32>,
        results: usize,
        held: usize,
        rule: Rule<P>,
    ) -> Option<u32> {
        let own = OwnRule { rule, operands: operands.len(), held: self.held() - self.saved.len() + held };
        assert!(own.held * size_of::<P>() < MOST_BYTES, "{TOO_LONG}");
        // A block is known by its first result, so one without any is left out.
        if results == 0 {
            return None;
        }
        let first = self.block(None, results, operands, std::iter::empty())?;
        self.blocks.last_mut()?.rule = Some(self.rules.len());
        self.rules.push(own);
        Some(first)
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

    /// Sets the adjoints from this node on back to zero.
    #[inline(always)]
    pub fn forget_adjoints(&mut self, first: usize) {
        self.adjoints.truncate(first);
    }

    /// Passes the adjoints of the nodes from `start` on to their parents. Leaves keep theirs.
    #[inline(never)]
    pub fn sweep(&mut self, start: usize) {
        P::vectorize(
            #[inline(always)]
            || {
                let mut end = self.used as usize;
                self.adjoints.resize(self.len(), P::splat(0.0));
                for index in (0..self.blocks.len()).rev() {
                    let block = self.blocks[index];
                    if block.first_result < start {
                        break;
                    }
                    self.sweep_links(block.next_link..end);
                    match block.rule {
                        Some(rule) => self.sweep_rule(block, rule),
                        None => self.sweep_block(block),
                    }
                    end = block.next_link;
                }
                self.sweep_links(self.first_link(start)..end);
            },
        );
    }

    #[inline(always)]
    fn sweep_links(&mut self, range: Range<usize>) {
        let links = &self.links[range.clone()];
        let partials = &self.partials[range];
        let adjoints = &mut self.adjoints[..];
        let mut end = links.len();
        while let Some(&[head, parent]) = links[..end].last() {
            if head > NODE_MASK {
                let first = (head & NODE_MASK) as usize;
                let links = &links[..end];
                let saved = &partials[..end];
                end -= operations::visit(head >> NODE_BITS, PassOn { first, links, saved, adjoints });
                continue;
            }
            end -= 1;
            let adjoint = adjoints[head as usize];
            let partial = partials[end];
            let mut term = adjoint.mul(partial);
            if !P::all(term.equal(term)) {
                std::hint::cold_path();
                term = guarded_mul(adjoint, partial);
            }
            accumulate(&mut adjoints[parent as usize], term);
        }
    }

    /// A sample whose results have no adjoint passes nothing on, whatever the rule holds for it.
    #[inline(always)]
    fn sweep_rule(&mut self, block: Block, rule: usize) {
        let OwnRule { rule, operands, .. } = &self.rules[rule];
        let zero = P::splat(0.0);
        let mut is_idle = P::truth(true);
        let mut numbers = pool::take(block.results + operands);
        for &adjoint in &self.adjoints[block.first_result..][..block.results] {
            is_idle = P::and(is_idle, adjoint.equal(zero));
            numbers.push(Real(adjoint));
        }
        if !P::all(is_idle) {
            numbers.resize(block.results + operands, Real(zero));
            let (results, terms) = numbers.split_at_mut(block.results);
            let hidden = Hidden(ACTIVE.replace(NO_TAPE));
            rule(results, terms);
            drop(hidden);
            for (&operand, term) in self.operands[block.first_operand..].iter().zip(terms) {
                accumulate(&mut self.adjoints[operand as usize], P::select(is_idle, zero, term.0));
            }
        }
        pool::give(numbers);
    }

    #[inline(always)]
    fn sweep_block(&mut self, block: Block) {
        let operands = &self.operands[block.first_operand..];
        let saved = &self.saved[block.first_saved..];
        let mut result = pool::collect(self.adjoints[block.first_result..][..block.results].iter().copied().map(Real));
        let passed_on = if let Some(shape) = block.shape {
            let a_len = shape.rows * shape.inner;
            let b_len = shape.inner * shape.columns;
            let ((a_row, a_step), (b_row, b_step)) = (shape.a_strides(), shape.b_strides());
            for (entry, adjoint) in result.iter().enumerate() {
                let (row, column) = (entry / shape.columns, entry % shape.columns);
                for k in 0..shape.inner {
                    let (a, b) = (row * a_row + k * a_step, a_len + k * b_row + column * b_step);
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

/// Passes on the adjoints of the operation that ends `links`, and gives its number of links.
struct PassOn<'a, P> {
    first: usize,
    links: &'a [[u32; 2]],
    saved: &'a [P],
    adjoints: &'a mut [P],
}

impl<P: Machine> operations::Visitor for PassOn<'_, P> {
    type Output = usize;

    #[inline(always)]
    fn visit<O: Operation<K, M, N>, const K: usize, const M: usize, const N: usize>(self) -> usize {
        let links = &self.links[self.links.len() - K..];
        let saved = &self.saved[self.links.len() - K..][..K];
        let results = &self.adjoints[self.first..][..M];
        let mut inputs = [Real(P::splat(0.0)); K];
        for k in 0..K {
            inputs[k].0 = saved[k];
        }
        let mut terms = pull_back(
            O::partials(inputs),
            results,
            #[inline(always)]
            |a, b| a.mul(b),
        );
        let mut total = terms[0];
        for term in &terms[1..] {
            total = total.add(*term);
        }
        if !O::IS_LINEAR && !P::all(total.equal(total)) {
            std::hint::cold_path();
            terms = pull_back::<P, K, M, N>(
                O::partials(inputs),
                results,
                #[inline(always)]
                |a, b| guarded_mul(a, b),
            );
        }
        for k in 0..K {
            accumulate(&mut self.adjoints[links[k][1] as usize], terms[k]);
        }
        K
    }
}

/// The adjoints of an operation's inputs, from those of its results.
#[inline(always)]
fn pull_back<P: Machine, const K: usize, const M: usize, const N: usize>(
    partials: operations::Partials<P, M, N>,
    results: &[P],
    times: impl Fn(P, P) -> P,
) -> [P; K] {
    // Adding to −0 changes nothing, so the compiler leaves it out.
    let mut terms = [P::splat(-0.0); K];
    for i in 0..M {
        for k in 0..N {
            accumulate(&mut terms[partials[i][k].0], times(results[i], partials[i][k].1.0));
        }
    }
    terms
}

#[inline(always)]
pub fn accumulate<P: Machine>(sum: &mut P, term: P) {
    *sum = sum.add(term);
}

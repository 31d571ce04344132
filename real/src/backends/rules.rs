//! Blocks whose adjoint is written by hand. Only reverse mode has them, so a caller keeps ordinary code for the rest.

use std::marker::PhantomData;

use crate::{Backend, Real};

/// Given the adjoints of a block's results, it writes those of its operands over zeros. It owns the values that it
/// needs, and must not use numbers with derivatives.
pub type Rule<P> = Box<dyn Fn(&[Real<P>], &mut [Real<P>])>;

/// Whether [`Results::new`] may be called.
#[inline(always)]
pub const fn takes_rules<B: Backend>() -> bool {
    B::TAKES_RULES
}

/// Whether a number's derivative is known to be zero.
#[inline(always)]
pub fn is_constant<B: Backend>(number: &Real<B>) -> bool {
    number.0.has_no_derivative()
}

/// The results of a block, to be given their values in order.
#[derive(Debug)]
pub struct Results<B> {
    /// The nodes that are left. Without any, results are constants.
    nodes: std::ops::Range<u32>,
    back_end: PhantomData<B>,
}

impl<B: Backend> Results<B> {
    /// Adds a block of `count` results to the tape. Its `rule` holds about `held` numbers.
    #[inline(always)]
    pub fn new(operands: &[Real<B>], count: usize, held: usize, rule: Rule<B::Plain>) -> Self {
        let nodes = B::add_rule(operands, count, held, rule).map_or(0..0, |first| first..first + count as u32);
        Self { nodes, back_end: PhantomData }
    }

    /// The next result.
    #[inline(always)]
    pub fn with_value(&mut self, value: Real<B::Plain>) -> Real<B> {
        Real(B::at_node(value.0, self.nodes.next().unwrap_or(super::tape::CONSTANT)))
    }
}

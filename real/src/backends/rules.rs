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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::{Answers, Batch, Mode, Precision, Width, evaluate};
    use crate::{Context, Objective, branchy, steps};

    /// The square root, by a rule where there are rules.
    fn root<B: Backend>(x: Real<B>) -> Real<B> {
        if !takes_rules::<B>() {
            return x.sqrt();
        }
        let value = x.detach().sqrt();
        let rule =
            move |seeds: &[Real<B::Plain>], adjoints: &mut [Real<B::Plain>]| adjoints[0] = seeds[0] / (2.0 * value);
        Results::new(&[x], 1, 1, Box::new(rule)).with_value(value)
    }

    /// Above 1, `√(x − 1)` times the number of steps. Below, the root is NaN and is not chosen.
    struct Roots(usize);

    #[branchy]
    impl Objective for Roots {
        fn eval<B: Backend>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
            let mut sum = Real::<B>::default();
            steps(self.0, &mut sum, |_: usize, sum: &mut Real<B>| *sum += root(x[0] - 1.0));
            out[0] = (x[0] > 1.0).select(sum, x[0]);
        }
    }

    #[test]
    fn a_rule_gives_the_adjoint_through_checkpoints_and_leaks_no_nan() {
        for width in Width::available() {
            for count in [1, 300] {
                let batch =
                    Batch { gradients: true, mode: Some(Mode::Reverse), ..Batch::for_tests(width, Precision::F64) };
                let mut answers = Answers::default();
                evaluate(&Roots(count), &batch, &mut answers).unwrap();
                assert_eq!(answers.gradients[0], 1.0);
                assert!((answers.gradients[1] / count as f64 - 0.125f64.sqrt()).abs() < 1e-12, "{answers:?}");
            }
        }
    }
}

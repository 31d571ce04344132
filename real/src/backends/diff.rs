//! A number with a derivative. The chain rule is written here once, for forward and reverse mode.

use std::panic::{RefUnwindSafe, UnwindSafe};

use mollifier_macros::inlined;

use super::kernels::{self, Product};
use super::operations::Operation;
use super::rules::Rule;
use super::scoring::Role;
use crate::backend::{Arithmetic, Function, Machine, Site};
use crate::{Real, Select, pool, session};

#[derive(Clone, Copy, Debug)]
pub struct Diff<P, T> {
    pub value: P,
    pub tangent: T,
}

/// How a derivative is held: as tangents, or as a place on a tape.
pub trait Tangent<P: Machine>: Copy + UnwindSafe + RefUnwindSafe + 'static {
    const RECORDING: bool = false;
    const IS_PRECOMPILED: bool = false;
    const CAN_SCORE: bool = false;
    const TAKES_RULES: bool = false;

    fn zero() -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    /// `self·a`.
    fn scale(self, a: P) -> Self;
    /// `self·a + other·b`.
    fn combine(self, a: P, other: Self, b: P) -> Self;
    /// The derivatives of an operation's results.
    fn fuse<O: Operation<K, M, N>, const K: usize, const M: usize, const N: usize>(
        tangents: [Self; K],
        values: [Real<P>; K],
    ) -> [Self; M];
    /// `self·a`, where a zero stays zero even if `a` is not finite.
    fn scale_singular(self, a: P) -> Self;
    fn choose(on: P::Bits, yes: Self, no: Self) -> Self;
    #[inline(always)]
    fn is_differentiating() -> bool {
        true
    }
    #[inline(always)]
    fn is_recording() -> bool {
        Self::RECORDING
    }
    /// Whether the derivative is known to be zero.
    fn is_constant(self) -> bool;

    /// See [`Arithmetic::add_rule`].
    fn add_rule(_operands: &[Real<Diff<P, Self>>], _results: usize, _held: usize, _rule: Rule<P>) -> Option<u32> {
        unreachable!("only reverse mode takes rules")
    }
    #[inline(always)]
    fn at_node(_node: u32) -> Self {
        Self::zero()
    }

    /// Updates the derivatives of `c` for `c += a·b`.
    fn product(shape: Product, a: &[Real<Diff<P, Self>>], b: &[Real<Diff<P, Self>>], c: &mut [Real<Diff<P, Self>>]);
    /// Multiplies the derivatives of `x` by the inverse of the factored matrix.
    fn substitute(factor: &[Real<P>], x: &mut [Real<Diff<P, Self>>]);

    #[inline(always)]
    fn steps<S: Select<Diff<P, Self>> + 'static>(count: usize, state: &mut S, step: impl Fn(usize, &mut S)) {
        kernels::each_step::<Diff<P, Self>, S>(0..count, state, &step);
    }
    #[inline(always)]
    fn observe(_site: Site, _left: Diff<P, Self>, _right: Diff<P, Self>, _outcome: P::Bits) {}
    #[inline(always)]
    fn observe_floor(_site: Site, _x: Diff<P, Self>) {}
    #[inline(always)]
    fn is_scoring() -> bool {
        false
    }
    #[inline(always)]
    fn report(x: Diff<P, Self>, _role: Role<P>) -> Self {
        x.tangent
    }
    #[inline(always)]
    fn operate(_site: Site) {}
}

/// The values of `numbers`, in a buffer from the pool.
#[inline(always)]
pub fn values<P: Machine, T>(numbers: &[Real<Diff<P, T>>]) -> Vec<Real<P>> {
    pool::collect(numbers.iter().map(|number| Real(number.0.value)))
}

#[inlined]
impl<P: Machine, T: Tangent<P>> Arithmetic for Diff<P, T> {
    type Plain = P;
    const RECORDING: bool = T::RECORDING;
    const DIFFERENTIATES: bool = true;
    const IS_PRECOMPILED: bool = T::IS_PRECOMPILED && P::IS_PRECOMPILED;
    const FUSES: bool = true;
    const CAN_SCORE: bool = T::CAN_SCORE;
    const TAKES_RULES: bool = T::TAKES_RULES;

    fn plain(self) -> P {
        self.value
    }
    fn from_plain(value: P) -> Self {
        Self { value, tangent: T::zero() }
    }
    fn add(self, other: Self) -> Self {
        Self { value: self.value.add(other.value), tangent: self.tangent.plus(other.tangent) }
    }
    fn sub(self, other: Self) -> Self {
        Self { value: self.value.sub(other.value), tangent: self.tangent.minus(other.tangent) }
    }
    fn mul(self, other: Self) -> Self {
        Self {
            value: self.value.mul(other.value),
            tangent: self.tangent.combine(other.value, other.tangent, self.value),
        }
    }
    fn div(self, other: Self) -> Self {
        let value = self.value.div(other.value);
        let inverse = P::splat(1.0).div(other.value);
        Self { value, tangent: self.tangent.combine(inverse, other.tangent, value.mul(inverse).neg()) }
    }
    fn add_plain(self, other: P) -> Self {
        Self { value: self.value.add(other), ..self }
    }
    fn sub_plain(self, other: P) -> Self {
        Self { value: self.value.sub(other), ..self }
    }
    fn mul_plain(self, other: P) -> Self {
        Self { value: self.value.mul(other), tangent: self.tangent.scale(other) }
    }
    fn div_plain(self, other: P) -> Self {
        Self { value: self.value.div(other), tangent: self.tangent.scale(P::splat(1.0).div(other)) }
    }
    fn neg(self) -> Self {
        Self { value: self.value.neg(), tangent: self.tangent.scale(P::splat(-1.0)) }
    }
    fn abs(self) -> Self {
        let sign = P::select(self.value.less(P::splat(0.0)), P::splat(-1.0), P::splat(1.0));
        Self { value: self.value.abs(), tangent: self.tangent.scale(sign) }
    }
    fn sqrt(self) -> Self {
        let value = self.value.sqrt();
        Self { value, tangent: self.tangent.scale_singular(P::splat(0.5).div(value)) }
    }
    fn apply(self, function: Function, other: Self) -> Self {
        let value = self.value.apply(function, other.value);
        let (first, second) = partials(function, self.value, other.value, value);
        let tangent = self.tangent.scale_singular(first);
        Self {
            value,
            tangent: if let Some(b) = second { tangent.plus(other.tangent.scale_singular(b)) } else { tangent },
        }
    }
    fn is_differentiating() -> bool {
        T::is_differentiating()
    }
    fn is_recording() -> bool {
        Self::RECORDING || T::is_recording()
    }
    fn sin_cos(self) -> (Self, Self) {
        let (sin, cos) = self.value.sin_cos();
        let rise = self.tangent.scale_singular(cos);
        let fall = self.tangent.scale_singular(sin.neg());
        (Self { value: sin, tangent: rise }, Self { value: cos, tangent: fall })
    }
    fn fuse<O: Operation<K, M, N>, const K: usize, const M: usize, const N: usize>(
        inputs: [Real<Self>; K],
        values: [Real<P>; M],
    ) -> [Real<Self>; M] {
        let mut tangents = [T::zero(); K];
        let mut plain = [Real::<P>::default(); K];
        for k in 0..K {
            (tangents[k], plain[k].0) = (inputs[k].0.tangent, inputs[k].0.value);
        }
        let tangents = T::fuse::<O, K, M, N>(tangents, plain);
        let mut results = [Real::<Self>::default(); M];
        for i in 0..M {
            results[i].0 = Self { value: values[i].0, tangent: tangents[i] };
        }
        results
    }
    fn select(on: P::Bits, yes: Self, no: Self) -> Self {
        Self { value: P::select(on, yes.value, no.value), tangent: T::choose(on, yes.tangent, no.tangent) }
    }
    fn add_rule(operands: &[Real<Self>], results: usize, held: usize, rule: Rule<P>) -> Option<u32> {
        T::add_rule(operands, results, held, rule)
    }
    fn at_node(value: P, node: u32) -> Self {
        Self { value, tangent: T::at_node(node) }
    }
    fn has_no_derivative(self) -> bool {
        self.tangent.is_constant()
    }
    fn depend(self, input: Self, partial: P) -> Self {
        Self { value: self.value, tangent: self.tangent.plus(input.tangent.scale_singular(partial)) }
    }
    fn product(shape: Product, a: &[Real<Self>], b: &[Real<Self>], c: &mut [Real<Self>]) {
        product(shape, a, b, c);
    }
    fn solve(matrix: &[Real<Self>], factor: &[Real<P>], x: &mut [Real<Self>]) {
        solve(matrix, factor, x);
    }
    fn steps<S: Select<Self> + 'static>(count: usize, state: &mut S, step: impl Fn(usize, &mut S)) {
        T::steps(count, state, step);
    }
    fn observe(site: Site, left: Self, right: Self, outcome: P::Bits) {
        T::observe(site, left, right, outcome);
    }
    fn observe_floor(self, site: Site) {
        T::observe_floor(site, self);
    }
    fn observe_read(self, site: Site) {
        if const { T::CAN_SCORE } && T::is_scoring() {
            T::report(self, Role::Margin);
        } else if !self.tangent.is_constant() {
            session::note_read(site);
        }
    }
    fn is_scoring() -> bool {
        T::is_scoring()
    }
    fn report(self, role: Role<P>) -> Self {
        if const { T::CAN_SCORE } && T::is_scoring() { Self { tangent: T::report(self, role), ..self } } else { self }
    }
    fn operate(site: Site) {
        T::operate(site);
    }
}

/// The derivatives of `value = function(x, y)` in `x` and, if it takes one, in `y`.
#[inline(always)]
fn partials<P: Machine>(function: Function, x: P, y: P, value: P) -> (P, Option<P>) {
    let one = P::splat(1.0);
    match function {
        Function::Exp => (value, None),
        Function::Ln => (one.div(x), None),
        Function::Sin => (x.apply(Function::Cos, y), None),
        Function::Cos => (x.apply(Function::Sin, y).neg(), None),
        Function::Tan => (one.add(value.mul(value)), None),
        Function::Asin => (one.div(one.sub(x.mul(x)).sqrt()), None),
        Function::Acos => (one.neg().div(one.sub(x.mul(x)).sqrt()), None),
        Function::Tanh => (one.sub(value.mul(value)), None),
        Function::Atan2 => {
            let inverse = one.div(x.mul(x).add(y.mul(y)));
            (y.mul(inverse), Some(x.mul(inverse).neg()))
        }
        Function::Pow => (
            kernels::guarded_mul(y, x.apply(Function::Pow, y.sub(one))),
            Some(kernels::guarded_mul(value, x.apply(Function::Ln, y))),
        ),
        Function::Rem => (one, Some(value.sub(x).div(y))),
    }
}

#[inline(never)]
fn product<P: Machine, T: Tangent<P>>(
    shape: Product,
    a: &[Real<Diff<P, T>>],
    b: &[Real<Diff<P, T>>],
    c: &mut [Real<Diff<P, T>>],
) {
    P::vectorize(
        #[inline(always)]
        || {
            T::product(shape, a, b, c);
            let a = values(a);
            let b = values(b);
            let mut sum = values(c);
            P::product(shape, &a, &b, &mut sum);
            c.iter_mut().zip(&sum).for_each(|(c, sum)| c.0.value = sum.0);
            [a, b, sum].into_iter().for_each(pool::give);
        },
    );
}

/// The solution of `Ax = b` moves by `A⁻¹(db − dA·x)`, so the factorization is never differentiated.
#[inline(never)]
fn solve<P: Machine, T: Tangent<P>>(matrix: &[Real<Diff<P, T>>], factor: &[Real<P>], x: &mut [Real<Diff<P, T>>]) {
    P::vectorize(
        #[inline(always)]
        || {
            let mut solution = values(x);
            P::solve(&[], factor, &mut solution);
            if !matrix.is_empty() {
                let opposite = pool::collect(solution.iter().map(|x| Real(Diff::from_plain(x.0.neg()))));
                T::product(Product::new(x.len(), x.len(), 1), matrix, &opposite, x);
                pool::give(opposite);
            }
            T::substitute(factor, x);
            x.iter_mut().zip(&solution).for_each(|(x, solution)| x.0.value = solution.0);
            pool::give(solution);
        },
    );
}

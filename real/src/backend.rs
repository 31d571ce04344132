//! What a way of running a loss must provide.

use std::fmt::Display;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};

pub use mollifier_ir::{Draw, Function};

use crate::backends::kernels::{self, Product};
use crate::backends::operations::Operation;
use crate::backends::rules::Rule;
use crate::backends::scoring::Role;
use crate::session::{self, Incident};
use crate::trace::{Invocation, Subroutine};
use crate::{Real, Select};

/// How a [`Real`] is represented: one float, SIMD lanes with one sample each, a number with derivatives, and so on.
///
/// Name it as a bound, `B: Backend`, and let the executor choose the type. The trait is sealed.
///
/// `B::Plain` is the same back end without derivatives: see [`Real::detach`].
pub trait Backend: Arithmetic {}

/// A back end that holds one sample, so that [`Real`]s compare to a `bool` and any Rust works without a macro.
pub trait Scalar: Backend<Plain: Packed<Bits = bool>> {}

impl<B: Arithmetic> Backend for B {}
impl<B: Backend<Plain: Packed<Bits = bool>>> Scalar for B {}

/// One truth value per sample.
pub type Bits<B> = <<B as Arithmetic>::Plain as Machine>::Bits;

/// A place in the user's source.
pub type Site = &'static Location<'static>;

/// The points of a loop that a tracer needs to know.
#[derive(Clone, Copy, Debug)]
pub enum LoopEvent<Bits> {
    /// A loop that runs equally often for all samples begins.
    Begin(Site),
    Lap,
    End,
    /// Between two laps, only these samples are still in the loop.
    Stay(Bits),
    /// A loop that plain data never ends has gone round this often.
    Endless(Site, u64),
    /// A sample-dependent loop is about to name what it carries.
    Prepare(Site),
    /// Its only traced lap begins.
    Open,
    /// It is about to name what it carries again.
    Update,
    /// It goes round again if this holds.
    Close(Bits),
}

/// The operations on numbers. It has no `Send` or `Sync` bound, because masks and tapes belong to one thread.
pub trait Arithmetic: Copy + UnwindSafe + RefUnwindSafe + 'static {
    /// The same back end without derivatives.
    type Plain: Machine;

    /// Whether [`Self::observe`] and [`Self::operate`] do anything in every run.
    const RECORDING: bool = false;
    /// Whether numbers carry a derivative.
    const DIFFERENTIATES: bool = false;
    /// Whether `run::find_compiled` has this back end.
    const IS_PRECOMPILED: bool = false;
    /// Whether operations on vectors take their derivatives from [`Self::fuse`].
    const FUSES: bool = false;
    /// Whether [`Self::is_scoring`] can be true.
    const CAN_SCORE: bool = false;
    /// Whether it has [`Self::add_rule`].
    const TAKES_RULES: bool = false;

    fn plain(self) -> Self::Plain;
    /// A number whose derivative is zero.
    fn from_plain(value: Self::Plain) -> Self;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    fn neg(self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn apply(self, function: Function, other: Self) -> Self;
    fn select(on: Bits<Self>, yes: Self, no: Self) -> Self;

    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self::from_plain(Self::Plain::splat(value))
    }
    #[inline(always)]
    fn add_plain(self, other: Self::Plain) -> Self {
        self.add(Self::from_plain(other))
    }
    #[inline(always)]
    fn sub_plain(self, other: Self::Plain) -> Self {
        self.sub(Self::from_plain(other))
    }
    #[inline(always)]
    fn mul_plain(self, other: Self::Plain) -> Self {
        self.mul(Self::from_plain(other))
    }
    #[inline(always)]
    fn div_plain(self, other: Self::Plain) -> Self {
        self.div(Self::from_plain(other))
    }

    #[inline(always)]
    fn sin_cos(self) -> (Self, Self) {
        (self.apply(Function::Sin, self), self.apply(Function::Cos, self))
    }

    /// Whether derivatives are being taken at this moment.
    #[inline(always)]
    fn is_differentiating() -> bool {
        false
    }

    /// Whether conditions are being followed at this moment, so that [`Self::observe`] must be told of each.
    #[inline(always)]
    fn is_recording() -> bool {
        Self::RECORDING
    }

    /// The results of an operation on `inputs`, given their values.
    #[inline(always)]
    fn fuse<O: Operation<K, M, N>, const K: usize, const M: usize, const N: usize>(
        _inputs: [Real<Self>; K],
        values: [Real<Self::Plain>; M],
    ) -> [Real<Self>; M] {
        values.map(|value| Real(Self::from_plain(value.0)))
    }

    /// Adds a block with its own adjoint to the tape. Returns the node of its first result, unless the tape is paused.
    fn add_rule(_operands: &[Real<Self>], _results: usize, _held: usize, _rule: Rule<Self::Plain>) -> Option<u32> {
        unreachable!("only reverse mode takes rules")
    }

    /// The number with this value and this node of the tape.
    #[inline(always)]
    fn at_node(value: Self::Plain, _node: u32) -> Self {
        Self::from_plain(value)
    }

    /// Whether the derivative is known to be zero.
    #[inline(always)]
    fn has_no_derivative(self) -> bool {
        !Self::DIFFERENTIATES
    }

    /// Keeps the value, and adds `partial` times the derivative of `input` to the derivative.
    #[inline(always)]
    fn depend(self, _input: Self, _partial: Self::Plain) -> Self {
        self
    }

    /// Keeps `new` where `on` holds and takes `old` elsewhere, as one block.
    #[inline(always)]
    fn select_all(on: Bits<Self>, new: &mut [Real<Self>], old: &[Real<Self>]) {
        for (new, old) in new.iter_mut().zip(old) {
            new.0 = Self::select(on, new.0, old.0);
        }
    }

    /// `c += a·b`.
    fn product(shape: Product, a: &[Real<Self>], b: &[Real<Self>], c: &mut [Real<Self>]);

    /// Replaces `x` by `A⁻¹x`, given `A` for its derivative and its Cholesky factor for its value.
    fn solve(matrix: &[Real<Self>], factor: &[Real<Self::Plain>], x: &mut [Real<Self>]);

    /// Runs a step loop. Reverse mode checkpoints it.
    #[inline(always)]
    fn steps<S: Select<Self> + 'static>(count: usize, state: &mut S, step: impl Fn(usize, &mut S)) {
        kernels::each_step::<Self, S>(0..count, state, &step);
    }

    /// Tells a tracer that a sample-dependent loop changes `numbers` from lap to lap.
    #[inline(always)]
    fn carry(_numbers: &mut [Real<Self>]) {}

    /// See [`Subroutine::call`].
    fn call(_subroutine: &Subroutine, _invocation: &Invocation<'_, Self>, _site: Site) -> Option<Vec<Real<Self>>> {
        None
    }

    /// Reports that the program took a decision, `outcome`, by comparing `left` with `right`.
    #[inline(always)]
    fn observe(_site: Site, _left: Self, _right: Self, _outcome: Bits<Self>) {}

    /// Reports that the program took the floor of `self`.
    #[inline(always)]
    fn observe_floor(self, _site: Site) {}

    /// Reports that the program read `self` as a plain number, which drops its derivative and may hide a jump.
    #[inline(always)]
    fn observe_read(self, _site: Site) {}

    /// Whether draws are being scored at this moment, so that [`Self::report`] must be told of each.
    #[inline(always)]
    fn is_scoring() -> bool {
        false
    }

    /// Reports the role of `self` in a run whose draws are scored, and gives the number to go on with.
    #[inline(always)]
    fn report(self, _role: Role<Self::Plain>) -> Self {
        self
    }

    /// Reports where the program does arithmetic.
    #[inline(always)]
    fn operate(_site: Site) {}
}

/// A back end without derivatives. It also decides which samples run.
pub trait Machine: Backend<Plain = Self> {
    /// One truth value per sample.
    type Bits: Copy + UnwindSafe + RefUnwindSafe + 'static;

    /// Whether numbers are placeholders, so that every arm runs once and loops do not end by themselves.
    const TRACING: bool = false;
    /// Whether it holds several samples in SIMD registers.
    const HAS_LANES: bool = false;

    fn splat(value: f64) -> Self;
    fn floor(self) -> Self;
    fn less(self, other: Self) -> Self::Bits;
    fn less_eq(self, other: Self) -> Self::Bits;
    fn equal(self, other: Self) -> Self::Bits;
    fn truth(value: bool) -> Self::Bits;
    fn and(a: Self::Bits, b: Self::Bits) -> Self::Bits;
    fn or(a: Self::Bits, b: Self::Bits) -> Self::Bits;
    fn not(a: Self::Bits) -> Self::Bits;
    #[inline(always)]
    fn select_bits(on: Self::Bits, yes: Self::Bits, no: Self::Bits) -> Self::Bits {
        Self::or(Self::and(on, yes), Self::and(Self::not(on), no))
    }
    /// Whether `on` is known to hold for every sample.
    fn all(on: Self::Bits) -> bool;

    /// Narrows the running samples to `on` and returns what [`Self::leave`] needs, or `None` if none would be left.
    fn enter(on: Self::Bits) -> Option<u64>;
    fn leave(scope: u64);

    /// The next number of each running sample's stream.
    fn draw(kind: Draw) -> Self;
    /// `table[index]`, for a whole `index` in range. Anything else gives NaN.
    fn gather(table: &[f64], index: Self) -> Self;
    /// Calls `f` on the plain numbers of each running sample.
    fn each_sample(site: Site, inputs: &[Self], outputs: &mut [Real<Self>], f: &dyn Fn(&[f64], &mut [f64]));

    /// Replaces the lower triangle of an `n × n` matrix by its Cholesky factor, with reciprocals on the diagonal.
    fn factorize(n: usize, matrix: &mut [Real<Self>]);

    /// Fails the running samples.
    #[inline(always)]
    fn fail(site: Site, message: &dyn Display) {
        session::raise(|| Incident::Failed(format!("{message} (at {site})")));
    }

    /// Tells a tracer where loops and their laps begin and end.
    #[inline(always)]
    fn mark(_event: LoopEvent<Self::Bits>) {}

    /// [`Arithmetic::carry`] for truth values.
    #[inline(always)]
    fn carry_bits(_bits: &mut Self::Bits) {}

    /// Runs `f` with the CPU features that this back end needs.
    #[inline(always)]
    fn vectorize<T>(f: impl FnOnce() -> T) -> T {
        f()
    }
}

/// A `Machine` that holds actual floats, one for each of `LEN` samples.
pub trait Packed: Machine {
    /// How many samples it holds.
    const LEN: usize;
    /// Whether the floats are `f32`.
    const SINGLE: bool;
    /// One register of `f64` with the same CPU features.
    type Double: Packed;

    /// Reads the first `LEN` numbers.
    fn load(values: &[f64]) -> Self;
    /// Writes the first `LEN` numbers.
    fn store(self, values: &mut [f64]);
    /// One bit for each sample.
    fn bitmask(on: Self::Bits) -> u64;
    /// The same for the first two registers, each by itself. Joining them at every condition would double the time that
    /// recording takes, because the compiler then shuffles the registers together.
    #[inline(always)]
    fn register_bitmasks(on: Self::Bits) -> [u8; 2] {
        [Self::bitmask(on) as u8, 0]
    }
    /// One bit for each running sample.
    fn live() -> u64;
    /// Two to the power of `self`, a whole number in the range of normal exponents.
    fn power_of_two(self) -> Self;
    /// The significand in `[1, 2)` and the exponent of a positive, normal number.
    fn decompose(self) -> (Self, Self);
}

/// No back end holds more samples than this.
pub const MAX_LANES: usize = 32;

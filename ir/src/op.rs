//! The types of values, and the operations on them.

use num_traits::Float;

use crate::{Block, Call};

/// An enum without fields, each of whose variants has a word in the text form.
macro_rules! worded {
    ($(#[$doc:meta])* $Name:ident { $($(#[$variant_doc:meta])* $Variant:ident $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $Name {
            $($(#[$variant_doc])* $Variant,)*
        }

        impl $Name {
            pub(crate) fn word(self) -> &'static str {
                match self {
                    $(Self::$Variant => $word,)*
                }
            }

            pub(crate) fn from_word(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$Variant),)*
                    _ => None,
                }
            }
        }
    };
}

worded! {
    /// What one sample has one of.
    Scalar {
        /// A float, whose precision is chosen at launch.
        Real "real",
        /// A truth value.
        Mask "mask",
        /// A signed integer of 64 bits.
        Int "int",
    }
}

/// A scalar, or an array of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub scalar: Scalar,
    /// The number of entries, for an array.
    pub len: Option<usize>,
}

impl Type {
    pub const REAL: Self = Self::of(Scalar::Real);
    pub const MASK: Self = Self::of(Scalar::Mask);
    pub const INT: Self = Self::of(Scalar::Int);

    pub const fn of(scalar: Scalar) -> Self {
        Self { scalar, len: None }
    }

    /// How many scalars it holds.
    pub fn size(self) -> usize {
        self.len.unwrap_or(1)
    }
}

worded! {
    /// Arithmetic on one real, which IEEE 754 defines to the bit.
    Unary {
        Neg "neg",
        Abs "abs",
        Sqrt "sqrt",
        Floor "floor",
    }
}

impl Unary {
    #[inline(always)]
    pub(crate) fn apply<T: Float>(self, x: T) -> T {
        match self {
            Self::Neg => -x,
            Self::Abs => x.abs(),
            Self::Sqrt => x.sqrt(),
            Self::Floor => x.floor(),
        }
    }
}

worded! {
    /// Arithmetic on two reals.
    Binary {
        Add "add",
        Sub "sub",
        Mul "mul",
        Div "div",
        /// The product, or a zero of either sign if a factor is zero, even though the other is infinite or NaN.
        /// Derivatives use it, so that nothing leaks from a value that was computed and not chosen.
        GuardedMul "guarded_mul",
    }
}

impl Binary {
    #[inline(always)]
    pub(crate) fn apply<T: Float>(self, a: T, b: T) -> T {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Div => a / b,
            Self::GuardedMul if a.is_zero() | b.is_zero() => T::zero(),
            Self::Mul | Self::GuardedMul => a * b,
        }
    }
}

worded! {
    /// The elementary functions.
    Function {
        Exp "exp",
        Ln "ln",
        Sin "sin",
        Cos "cos",
        Tan "tan",
        Asin "asin",
        Acos "acos",
        Tanh "tanh",
        Atan2 "atan2",
        Pow "pow",
        /// The remainder that has the sign of the dividend.
        Rem "rem",
    }
}

impl Function {
    /// How many arguments it takes.
    pub fn arity(self) -> usize {
        if matches!(self, Self::Atan2 | Self::Pow | Self::Rem) { 2 } else { 1 }
    }
}

worded! {
    /// Arithmetic on two integers. It wraps around, and a divisor of 0 gives 0.
    Integer {
        Add "int_add",
        Sub "int_sub",
        Mul "int_mul",
        /// The quotient, rounded down.
        Div "int_div",
        /// The remainder that has the sign of the divisor.
        Mod "int_mod",
        Min "int_min",
    }
}

impl Integer {
    #[inline(always)]
    pub(crate) fn apply(self, a: i64, b: i64) -> i64 {
        let is_rounded_up = || a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Min => a.min(b),
            Self::Div | Self::Mod if b == 0 => 0,
            Self::Div => a.wrapping_div(b) - i64::from(is_rounded_up()),
            Self::Mod => a.wrapping_rem(b) + if is_rounded_up() { b } else { 0 },
        }
    }
}

worded! {
    /// A test of two reals, or of two integers. It is false if either is NaN.
    Comparison {
        Less "less",
        LessEq "less_eq",
        Equal "equal",
    }
}

impl Comparison {
    #[inline(always)]
    pub(crate) fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Less => a < b,
            Self::LessEq => a <= b,
            Self::Equal => a == b,
        }
    }
}

worded! {
    /// The distribution of a draw.
    Draw {
        Uniform "uniform",
        Normal "normal",
    }
}

worded! {
    /// An integer that is given at launch.
    Parameter {
        /// How often a loop that samples end may go round.
        LapLimit "lap_limit",
        /// The first input that a forward derivative follows, or the output that a reverse derivative starts from.
        Direction "direction",
    }
}

worded! {
    /// A way in which a loss can jump.
    Condition {
        /// Its marker takes the two sides, as reals, and the outcome.
        Comparison "comparison",
        /// Its marker takes the real whose floor is taken.
        Floor "floor",
    }
}

worded! {
    /// What a call asks of its callee. Each comment gives the source, and then the target. Only passes write the later ones.
    Purpose {
        /// The inputs; the outputs.
        Value "value",
        /// The inputs, the outputs and a weight for each; the gradient of the weighted sum.
        Adjoint "adjoint",
        /// The inputs, and NaN if any depends on the program's; the outputs. The callee's conditions join the record.
        Record "record",
        /// The inputs and the number of one of the callee's conditions; the outputs, that condition's margin or 0, and how
        /// many conditions there were. For a number below 0 none is counted.
        Watch "watch",
        /// As `Adjoint`, for `Watch`. The margin has a weight only if the condition was met.
        WatchAdjoint "watch_adjoint",
    }
}

/// What an instruction does. Each comment gives the arguments, in order.
///
/// An index must be in range. A front end sees to that, by construction or with [`Op::Fail`]: an index out of range is
/// reported on the CPU, and a GPU does not look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A constant, as the bits of an `f64`.
    Real(u64),
    Int(i64),
    Mask(bool),
    Parameter(Parameter),
    /// `index`: a coordinate of the point.
    Input,
    /// `index`: an entry of [`Data::reals`](crate::Data::reals).
    RealData,
    /// `index`: an entry of [`Data::integers`](crate::Data::integers).
    IntData,
    /// `position`: that number of the sample's random stream. It is pure, so a pass may repeat it.
    Draw(Draw),

    Unary(Unary),
    Binary(Binary),
    Function(Function),
    Integer(Integer),
    Compare(Comparison),
    And,
    Or,
    Not,
    /// `mask, yes, no`, for scalars of any one type.
    Select,
    /// A real, rounded towards 0. It saturates, and NaN gives 0.
    ToInt,
    ToReal,

    /// `value`: the same real, with no derivative.
    Detach,
    /// `value, input, partial`: `value`, whose derivative gains `partial` times that of `input`.
    Depend,
    /// `parameter`: the same real, as the parameter of a draw. If the draw reaches a condition, `passes::surrogate`
    /// detaches it, which holds the draw fixed. For all else, `passes::unscored` first removes it, and all scores.
    Hold,
    /// `parameter, partial, innovation, slope`: the log-likelihood of a draw has this `partial` derivative in the
    /// parameter, or none if that is not finite. The innovation is a function of the draw whose mean is 0, and `slope` is
    /// the derivative of that mean. If the parameter is the result of a `Hold`, they count only if that holds the draw.
    Score,

    /// An array of zeros, which lasts until its region ends. It cannot be selected, carried or yielded, except by the
    /// program's body.
    Array(Scalar, usize),
    /// `array, index`.
    Load,
    /// `array, index, value`.
    Store,
    /// The array and the start of each slice. If it is `detached`, what it writes has no derivative.
    Block {
        block: Block,
        detached: bool,
    },
    /// `target, source`: two arrays of reals, whose lengths the purpose sets. It needs a place, and may fail the sample.
    Call(Call),
    /// `value`: puts a scalar on the sample's tape.
    Push,
    /// Takes the last scalar off the tape.
    Pop(Scalar),

    /// `mask, reason`: if the mask holds, ends the sample with that entry of [`Data::reasons`](crate::Data::reasons).
    Fail,
    /// Marks a condition, which must have a place. It does nothing until a pass records it.
    Mark(Condition),
    /// Adds a condition to the sample's record. It takes whether the margin depends on the inputs, and then what the
    /// condition's mark takes.
    Record(Condition),

    /// `mask`: runs the first region if the mask holds and else the second, and gives what that yields.
    If,
    /// `count, go, state...`: runs its region at most `count` times, for as long as `go` holds. The region takes the
    /// lap's index from 0, `go` and the state, and yields `go` and the state for the next lap. The results are the last
    /// of those. A counted loop yields true, and a `while` has the lap limit as its count.
    Loop,
}

impl Op {
    pub fn real(value: f64) -> Self {
        Self::Real(value.to_bits())
    }

    pub fn is_constant(self) -> bool {
        matches!(self, Self::Real(_) | Self::Int(_) | Self::Mask(_))
    }

    /// Whether it changes the array that is its first argument.
    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::Store | Self::Block { .. } | Self::Call(_))
    }

    /// Whether it must run even if nothing reads its result.
    pub(crate) fn has_effect(self) -> bool {
        matches!(
            self,
            Self::Push | Self::Pop(_) | Self::Fail | Self::Mark(_) | Self::Record(_) | Self::Score | Self::Call(_)
        )
    }

    /// Whether its result depends on its arguments alone.
    pub(crate) fn is_pure(self) -> bool {
        !(self.writes() || self.has_effect() || matches!(self, Self::Array(..) | Self::Load | Self::If | Self::Loop))
    }

    /// The type of the result, if there is one, of an operation without regions.
    pub(crate) fn result(self, args: &[Type]) -> Option<Type> {
        let like = |index: usize| Type::of(args.get(index).map_or(Scalar::Real, |arg| arg.scalar));
        Some(match self {
            Self::Real(_) | Self::Input | Self::RealData | Self::Draw(_) | Self::ToReal | Self::Hold => Type::REAL,
            Self::Unary(_) | Self::Binary(_) | Self::Function(_) | Self::Detach | Self::Depend => Type::REAL,
            Self::Int(_) | Self::Parameter(_) | Self::IntData | Self::Integer(_) | Self::ToInt => Type::INT,
            Self::Mask(_) | Self::Compare(_) | Self::And | Self::Or | Self::Not => Type::MASK,
            Self::Select => like(1),
            Self::Load => like(0),
            Self::Array(scalar, len) => Type { scalar, len: Some(len) },
            Self::Pop(scalar) => Type::of(scalar),
            Self::Store | Self::Block { .. } | Self::Push | Self::Fail | Self::Mark(_) | Self::Record(_) => {
                return None;
            }
            Self::Call(_) | Self::Score | Self::If | Self::Loop => return None,
        })
    }
}

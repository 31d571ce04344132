//! Bounds on integers and masks. They rest on no condition, so they hold in lanes that do not run too.

use crate::program::Instruction;
use crate::{Comparison, Integer, Op, Program, Scalar, Value};

/// The least and the most that a value can be. A mask counts as 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub least: i64,
    pub most: i64,
}

impl Range {
    const ANY: Self = Self::new(i64::MIN, i64::MAX);
    const NARROW: Self = Self::new(i32::MIN as i64, i32::MAX as i64);

    const fn new(least: i64, most: i64) -> Self {
        Self { least, most }
    }

    fn mask(always: bool, ever: bool) -> Self {
        Self::new(always.into(), ever.into())
    }

    pub fn constant(self) -> Option<i64> {
        (self.least == self.most).then_some(self.least)
    }

    pub fn indexes(self, len: usize) -> bool {
        self.least >= 0 && (self.most as usize) < len
    }

    pub fn fits_32_bits(self) -> bool {
        self.union(Self::NARROW) == Self::NARROW
    }

    fn union(self, other: Self) -> Self {
        Self::new(self.least.min(other.least), self.most.max(other.most))
    }

    /// The range of an operation that is monotonic in each argument, and gives `None` where it would wrap around.
    fn corners(self, other: Self, op: impl Fn(i64, i64) -> Option<i64>) -> Self {
        let corners = [self.least, self.most].into_iter().flat_map(|a| [(a, other.least), (a, other.most)]);
        let ranges = corners.map(|(a, b)| op(a, b).map_or(Self::ANY, |corner| Self::new(corner, corner)));
        ranges.reduce(Self::union).unwrap_or(Self::ANY)
    }

    fn integer(op: Integer, a: Self, b: Self) -> Self {
        match op {
            Integer::Add => a.corners(b, i64::checked_add),
            Integer::Sub => a.corners(b, i64::checked_sub),
            Integer::Mul => a.corners(b, i64::checked_mul),
            Integer::Min => a.corners(b, |a, b| Some(a.min(b))),
            Integer::Div if b.least > 0 => a.corners(b, i64::checked_div_euclid),
            Integer::Mod if b.least > 0 => Self::new(0, b.most - 1),
            Integer::Div | Integer::Mod => Self::ANY,
        }
    }

    fn comparison(op: Comparison, a: Self, b: Self) -> Self {
        match op {
            Comparison::Less | Comparison::LessEq => Self::mask(op.holds(a.most, b.least), op.holds(a.least, b.most)),
            Comparison::Equal => Self::mask(a == b && a.least == a.most, a.least <= b.most && b.least <= a.most),
        }
    }
}

/// The range of each value. That of a real means nothing.
pub fn ranges(program: &Program) -> Vec<Range> {
    let widest = |scalar| if scalar == Scalar::Mask { Range::new(0, 1) } else { Range::ANY };
    let mut ranges: Vec<Range> = program.types.iter().map(|ty| widest(ty.scalar)).collect();
    program.body.walk(&mut |Instruction { op, args, results, regions, .. }| {
        let arg = |index: usize| ranges[args[index].index()];
        let is = |value: Value, scalar| program.type_of(value).scalar == scalar;
        let range = match *op {
            Op::Int(value) => Range::new(value, value),
            Op::Mask(holds) => Range::mask(holds, holds),
            Op::IntData => Range::NARROW,
            Op::Integer(op) => Range::integer(op, arg(0), arg(1)),
            Op::Compare(op) if is(args[0], Scalar::Int) => Range::comparison(op, arg(0), arg(1)),
            Op::And => arg(0).corners(arg(1), |a, b| Some(a & b)),
            Op::Or => arg(0).corners(arg(1), |a, b| Some(a | b)),
            Op::Not => Range::new(1 - arg(0).most, 1 - arg(0).least),
            Op::Select => match arg(0).constant() {
                Some(holds) => arg(if holds == 1 { 1 } else { 2 }),
                None => arg(1).union(arg(2)),
            },
            Op::Loop => {
                ranges[regions[0].params[0].index()] = Range::new(0, arg(0).most.max(1) - 1);
                return;
            }
            _ => return,
        };
        ranges[results[0].index()] = range;
    });
    ranges
}

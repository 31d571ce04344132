//! The operations on scalars. None has a flag that would let LLVM change a bit, or makes poison of any argument.

use super::ranges::Range;
use super::writer::{Operand, Writer, emit, statement};
use crate::{Binary, Comparison, Integer, Scalar, Unary};

impl Writer<'_> {
    /// An instruction whose two arguments have the type of its result.
    pub fn infix(&mut self, op: &str, a: &Operand, b: &Operand) -> Operand {
        // LLVM would branch on a constant as on any other part of a condition.
        let is_neutral = |operand: &Operand| matches!((op, &*operand.name), ("and", "true") | ("or", "false"));
        if is_neutral(a) || is_neutral(b) {
            return if is_neutral(a) { b.clone() } else { a.clone() };
        }
        let [a, b] = self.alike([a, b]);
        a.like(emit!(self, "{op} {} {a}, {b}", self.ty(&a)))
    }

    /// A comparison, such as `icmp ult`.
    pub fn test(&mut self, op: &str, a: &Operand, b: &Operand) -> Operand {
        let [a, b] = self.alike([a, b]);
        let truths = emit!(self, "{op} {} {a}, {b}", self.ty(&a));
        self.mask_from(truths, a.is_varying)
    }

    pub fn not(&mut self, mask: &Operand) -> Operand {
        self.infix("xor", mask, &Operand::mask(true))
    }

    pub fn select(&mut self, on: &Operand, yes: &Operand, no: &Operand) -> Operand {
        let is_varying = on.is_varying || yes.is_varying || no.is_varying;
        let [yes, no] = [yes, no].map(|operand| self.spread_if(is_varying, operand));
        let truths = self.truths(on);
        let ty = self.ty(&yes);
        yes.like(emit!(self, "select {} {truths}, {ty} {yes}, {ty} {no}", self.shaped("i1", on.is_varying)))
    }

    pub fn compare(&mut self, op: Comparison, a: &Operand, b: &Operand) -> Operand {
        let [of_reals, of_integers] = match op {
            Comparison::Less => ["fcmp olt", "icmp slt"],
            Comparison::LessEq => ["fcmp ole", "icmp sle"],
            Comparison::Equal => ["fcmp oeq", "icmp eq"],
        };
        self.test(if a.scalar == Scalar::Real { of_reals } else { of_integers }, a, b)
    }

    pub fn unary(&mut self, op: Unary, x: &Operand) -> Operand {
        let ty = self.ty(x);
        let name = match op {
            Unary::Neg => return x.like(emit!(self, "fneg {ty} {x}")),
            Unary::Abs => "fabs",
            Unary::Sqrt | Unary::Floor => op.word(),
        };
        let name = format!("{name}.{}", self.suffix(self.element(Scalar::Real), x.is_varying));
        x.like(self.intrinsic(&name, &ty, &[[&ty, &x.name]]))
    }

    pub fn binary(&mut self, op: Binary, a: &Operand, b: &Operand) -> Operand {
        if op != Binary::GuardedMul {
            return self.infix(&format!("f{}", op.word()), a, b);
        }
        let zero = self.real(0.0);
        let [first, second] = [a, b].map(|factor| self.test("fcmp oeq", factor, &zero));
        let has_zero = self.infix("or", &first, &second);
        let product = self.infix("fmul", a, b);
        self.select(&has_zero, &zero, &product)
    }

    pub fn integer(&mut self, op: Integer, a: &Operand, b: &Operand, ranges: [Range; 2]) -> Operand {
        let power_of_two = ranges[1].constant().filter(|&divisor| divisor > 0 && divisor.count_ones() == 1);
        match (op, power_of_two) {
            (Integer::Add, _) => self.infix("add", a, b),
            (Integer::Sub, _) => self.infix("sub", a, b),
            (Integer::Mul, _) => self.infix("mul", a, b),
            (Integer::Min, _) => {
                let is_less = self.test("icmp slt", a, b);
                self.select(&is_less, a, b)
            }
            (Integer::Div, Some(divisor)) => self.infix("ashr", a, &Operand::int(divisor.ilog2().into())),
            (Integer::Mod, Some(divisor)) => self.infix("and", a, &Operand::int(divisor - 1)),
            (Integer::Div | Integer::Mod, None) => self.divide(op, a, b, ranges),
        }
    }

    fn divide(&mut self, op: Integer, a: &Operand, b: &Operand, ranges: [Range; 2]) -> Operand {
        let [zero, one] = [0, 1].map(Operand::int);
        // A CPU traps on a divisor of 0, and may on -1. The quotient is then `a·b`, and the remainder that of 1.
        let is_special = (ranges[1].least <= 0).then(|| {
            let next = self.infix("add", b, &one);
            self.test("icmp ule", &next, &one)
        });
        let divisor = is_special.as_ref().map_or_else(|| b.clone(), |is_special| self.select(is_special, &one, b));
        let mut quotient = self.truncated_quotient(a, &divisor);
        let multiple = self.infix("mul", &quotient, &divisor);
        let mut remainder = self.infix("sub", a, &multiple);
        if ranges.iter().any(|range| range.least < 0) {
            let is_inexact = self.test("icmp ne", &remainder, &zero);
            let signs = self.infix("xor", &remainder, &divisor);
            let differ = self.test("icmp slt", &signs, &zero);
            let is_rounded_up = self.infix("and", &is_inexact, &differ);
            let lower = self.infix("sub", &quotient, &one);
            quotient = self.select(&is_rounded_up, &lower, &quotient);
            let wrapped = self.infix("add", &remainder, &divisor);
            remainder = self.select(&is_rounded_up, &wrapped, &remainder);
        }
        match (op, is_special) {
            (Integer::Mod, _) => remainder,
            (_, None) => quotient,
            (_, Some(is_special)) => {
                let product = self.infix("mul", a, b);
                self.select(&is_special, &product, &quotient)
            }
        }
    }

    /// The quotient rounded towards 0, for a divisor other than 0 and -1. No vector unit divides integers, but doubles
    /// divide those of 32 bits exactly.
    fn truncated_quotient(&mut self, a: &Operand, b: &Operand) -> Operand {
        let [a, b] = self.alike([a, b]);
        if !a.is_varying {
            return self.infix("sdiv", &a, &b);
        }
        let ty = self.ty(&a);
        a.like(self.call("quotient", &ty, &[[&ty, "%a", &a.name], [&ty, "%b", &b.name]], |writer| {
            let [a, b] = ["%a", "%b"].map(|name| a.like(name.into()));
            let [first, second] = [&a, &b].map(|x| writer.infix("add", x, &Operand::int(1 << 31)));
            let both = writer.infix("or", &first, &second);
            let is_wide = writer.test("icmp ugt", &both, &Operand::int(u32::MAX.into()));
            let any_is_wide = writer.any(&is_wide);
            writer.leave_if(&any_is_wide, "wide");
            let [x, y] = [&a, &b].map(|x| {
                let narrow = writer.cast("trunc", &x.name, ["i64", "i32"], true);
                writer.cast("sitofp", &narrow, ["i32", "double"], true)
            });
            let ratio = emit!(writer, "fdiv {} {x}, {y}", writer.vector("double"));
            let narrow = writer.cast("fptosi", &ratio, ["double", "i32"], true);
            let quotient = writer.cast("sext", &narrow, ["i32", "i64"], true);
            statement!(writer, "ret {ty} {quotient}");
            writer.open_block(&"wide".into());
            let quotient = writer.infix("sdiv", &a, &b);
            statement!(writer, "ret {ty} {quotient}");
        }))
    }

    /// [`Op::ToInt`](crate::Op::ToInt). Most vector units convert only to 32 bits, which nearly always suffices.
    pub fn truncate(&mut self, x: &Operand) -> Operand {
        let real = self.element(Scalar::Real);
        let from = self.ty(x);
        let to = self.shaped("i64", x.is_varying);
        let saturating = format!("fptosi.sat.{}.{}", self.suffix("i64", x.is_varying), self.suffix(real, x.is_varying));
        if !x.is_varying {
            return Operand::new(self.intrinsic(&saturating, &to, &[[&from, &x.name]]), Scalar::Int, false);
        }
        let name = self.call("truncate", &to, &[[&from, "%x", &x.name]], |writer| {
            let x = x.like("%x".into());
            let size = writer.unary(Unary::Abs, &x);
            let is_wide = writer.test("fcmp uge", &size, &writer.real(f64::from(1u32 << 31)));
            let any_is_wide = writer.any(&is_wide);
            writer.leave_if(&any_is_wide, "wide");
            let narrow = writer.cast("fptosi", &x.name, [real, "i32"], true);
            let integer = writer.cast("sext", &narrow, ["i32", "i64"], true);
            statement!(writer, "ret {to} {integer}");
            writer.open_block(&"wide".into());
            let integer = writer.intrinsic(&saturating, &to, &[[&from, &x.name]]);
            statement!(writer, "ret {to} {integer}");
        });
        Operand::new(name, Scalar::Int, true)
    }

    /// [`Op::ToReal`](crate::Op::ToReal), which rounds to a double first.
    pub fn real_of_integer(&mut self, x: &Operand, range: Range) -> Operand {
        let double = if !x.is_varying {
            self.cast("sitofp", &x.name, ["i64", "double"], false)
        } else if range.fits_32_bits() {
            let narrow = self.cast("trunc", &x.name, ["i64", "i32"], true);
            self.cast("sitofp", &narrow, ["i32", "double"], true)
        } else {
            // Most vector units cannot convert 64 bits. Each half becomes the low bits of a double, 2⁸⁴ + 2⁶³ + high·2³²
            // and 2⁵² + low. Taking the offsets from the first is exact, so only the sum rounds.
            const HIGH: u64 = ((1u128 << 84 | 1 << 63) as f64).to_bits();
            const LOW: u64 = ((1u64 << 52) as f64).to_bits();
            const OFFSETS: u64 = ((1u128 << 84 | 1 << 63 | 1 << 52) as f64).to_bits();
            let high = self.infix("lshr", x, &Operand::int(32));
            let high = self.infix("xor", &high, &Operand::int(HIGH.cast_signed()));
            let low = self.infix("and", x, &Operand::int(u32::MAX.into()));
            let low = self.infix("or", &low, &Operand::int(LOW.cast_signed()));
            let [high, low] = [high, low].map(|half| self.cast("bitcast", &half.name, ["i64", "double"], true));
            let doubles = self.vector("double");
            let high = emit!(self, "fsub {doubles} {high}, splat (double 0x{OFFSETS:016X})");
            emit!(self, "fadd {doubles} {high}, {low}")
        };
        let real = self.cast("fptrunc", &double, ["double", self.element(Scalar::Real)], x.is_varying);
        Operand::new(real, Scalar::Real, x.is_varying)
    }
}

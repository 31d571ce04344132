//! Writing a program as text.

use std::collections::HashMap;
use std::fmt::{Display, Formatter, Result};

use super::WORDS;
use crate::program::{Instruction, Region};
use crate::{Block, Cause, Op, Place, Program, Type, Value};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(self.scalar.word())?;
        self.len.map_or(Ok(()), |len| write!(f, "[{len}]"))
    }
}

/// The word after a space if it `applies`, and else nothing.
fn flag(applies: bool, word: &str) -> String {
    if applies { format!(" {word}") } else { String::new() }
}

impl Display for Block {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match *self {
            Self::Clear(len) => write!(f, "clear {len}"),
            Self::Copy(len) => write!(f, "copy {len}"),
            Self::Gather { len, constants } => write!(f, "gather {len}{}", flag(constants, "constants")),
            Self::Product { shape, subtracts } => {
                write!(f, "product {} {} {}", shape.rows, shape.inner, shape.columns)?;
                f.write_str(&flag(shape.a_transposed, "a_transposed"))?;
                f.write_str(&flag(shape.b_transposed, "b_transposed"))?;
                f.write_str(&flag(subtracts, "subtracts"))
            }
            Self::Factorize(n) => write!(f, "factorize {n}"),
            Self::Solve(n) => write!(f, "solve {n}"),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match *self {
            Self::Real(bits) => write!(f, "real {:?}", f64::from_bits(bits)),
            Self::Int(value) => write!(f, "int {value}"),
            Self::Mask(value) => write!(f, "mask {value}"),
            Self::Parameter(parameter) => f.write_str(parameter.word()),
            Self::Draw(draw) => f.write_str(draw.word()),
            Self::Unary(op) => f.write_str(op.word()),
            Self::Binary(op) => f.write_str(op.word()),
            Self::Function(op) => f.write_str(op.word()),
            Self::Integer(op) => f.write_str(op.word()),
            Self::Compare(op) => f.write_str(op.word()),
            Self::Array(scalar, len) => write!(f, "array {} {len}", scalar.word()),
            Self::Block { block, detached } => write!(f, "{block}{}", flag(detached, "detached")),
            Self::Call(call) => write!(f, "call {} {}", call.callee, call.purpose.word()),
            Self::Pop(scalar) => write!(f, "pop {}", scalar.word()),
            Self::Mark(condition) => write!(f, "mark {}", condition.word()),
            Self::Record(condition) => write!(f, "record {}", condition.word()),
            op => f.write_str(WORDS.iter().find(|entry| entry.0 == op).map_or("?", |entry| entry.1)),
        }
    }
}

fn write_values(f: &mut Formatter<'_>, values: &[Value]) -> Result {
    values.iter().try_for_each(|value| write!(f, " {value}"))
}

/// An instruction without its place and its regions.
pub(crate) struct Line<'a>(pub &'a Instruction);

impl Display for Line<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let Instruction { op, args, results, .. } = self.0;
        results.iter().try_for_each(|result| write!(f, "{result} "))?;
        write!(f, "{}{op}", if results.is_empty() { "" } else { "= " })?;
        write_values(f, args)
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

fn place(place: Place) -> String {
    format!("{}:{}:{}", quoted(place.file), place.line, place.column)
}

fn write_region(f: &mut Formatter<'_>, region: &Region, indent: usize) -> Result {
    for instruction in &region.instructions {
        write!(f, "{:indent$}{}", "", Line(instruction))?;
        instruction.place.map_or(Ok(()), |at| write!(f, " @ {}", place(at)))?;
        for inner in &instruction.regions {
            f.write_str(" {")?;
            write_values(f, &inner.params)?;
            writeln!(f)?;
            write_region(f, inner, indent + 2)?;
            write!(f, "{:indent$}}}", "")?;
        }
        writeln!(f)?;
    }
    write!(f, "{:indent$}yield", "")?;
    write_values(f, &region.yields)?;
    writeln!(f)
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "inputs {}", self.inputs)?;
        if !self.is_differentiable {
            writeln!(f, "not_differentiable")?;
        }
        self.tape.map_or(Ok(()), |tape| writeln!(f, "tape {tape}"))?;
        if !self.data.integers.is_empty() {
            writeln!(f, "integers{}", self.data.integers.iter().map(|x| format!(" {x}")).collect::<String>())?;
        }
        if !self.data.reals.is_empty() {
            writeln!(f, "reals{}", self.data.reals.iter().map(|x| format!(" {x:?}")).collect::<String>())?;
        }
        for reason in &self.data.reasons {
            match &reason.cause {
                Cause::Message(message) => writeln!(f, "reason {} {}", place(reason.place), quoted(message))?,
                Cause::LapLimit => writeln!(f, "reason {} lap_limit", place(reason.place))?,
            }
        }
        // Values are numbered as they appear, so that the text does not depend on the passes that made it.
        let mut numbers = HashMap::new();
        let mut body = self.body.clone();
        body.rename(&mut |value| {
            let next = Value(numbers.len() as u32);
            *numbers.entry(value).or_insert(next)
        });
        write_region(f, &body, 0)
    }
}

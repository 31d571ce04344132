//! Reading a program from text.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use super::WORDS;
use crate::program::Region;
use crate::{Binary, Block, Builder, Call, Callee, Cause, Comparison, Condition, Data, Draw, Error, Function, Integer};
use crate::{
    MAX_DEPTH, MAX_INSTRUCTIONS, Op, Parameter, Place, Product, Program, Purpose, Reason, Scalar, Unary, Value,
};

type Parsed<T> = Result<T, String>;

/// Room for as many numbers as a program has memory, at 25 bytes each, and for its instructions.
const MAX_BYTES: usize = 1 << 30;

/// What is left of one line.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn peek(&self) -> &'a str {
        self.0.trim_start().split([' ', '\t', ':']).next().unwrap_or_default()
    }

    fn next(&mut self) -> &'a str {
        let word = self.peek();
        let rest = &self.0.trim_start()[word.len()..];
        self.0 = rest.strip_prefix(':').unwrap_or(rest);
        word
    }

    /// Skips the next word if it is `word`, and says whether it was.
    fn take(&mut self, word: &str) -> bool {
        self.peek() == word && self.next() == word
    }

    fn word_of<T>(&mut self, what: &str, read: impl Fn(&str) -> Option<T>) -> Parsed<T> {
        let word = self.next();
        read(word).ok_or_else(|| format!("expected {what}, and found `{word}`"))
    }

    fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.word_of("a number", |word| word.parse().ok())
    }

    fn numbers<T: FromStr>(&mut self) -> Parsed<Vec<T>> {
        std::iter::from_fn(|| (!self.peek().is_empty()).then(|| self.number())).collect()
    }

    fn names(&mut self) -> Vec<&'a str> {
        std::iter::from_fn(|| self.peek().starts_with('%').then(|| self.next())).collect()
    }

    fn quoted(&mut self) -> Parsed<String> {
        let mut characters = self.0.trim_start().strip_prefix('"').ok_or("expected text in quotes")?.chars();
        let mut text = String::new();
        loop {
            match characters.next().ok_or("the quotes do not end")? {
                '"' => break,
                '\\' => text.extend(characters.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })),
                character => text.push(character),
            }
        }
        self.0 = characters.as_str().strip_prefix(':').unwrap_or(characters.as_str());
        Ok(text)
    }

    fn place(&mut self) -> Parsed<Place> {
        Ok(Place::new(&self.quoted()?, self.number()?, self.number()?))
    }

    fn end(&self) -> Parsed<()> {
        if self.0.trim().is_empty() { Ok(()) } else { Err(format!("`{}` is left over", self.0.trim())) }
    }

    fn block(&mut self, word: &str) -> Parsed<Block> {
        Ok(match word {
            "clear" => Block::Clear(self.number()?),
            "copy" => Block::Copy(self.number()?),
            "gather" => Block::Gather { len: self.number()?, constants: self.take("constants") },
            "product" => Block::Product {
                shape: Product {
                    rows: self.number()?,
                    inner: self.number()?,
                    columns: self.number()?,
                    a_transposed: self.take("a_transposed"),
                    b_transposed: self.take("b_transposed"),
                },
                subtracts: self.take("subtracts"),
            },
            "factorize" => Block::Factorize(self.number()?),
            "solve" => Block::Solve(self.number()?),
            _ => return Err(format!("`{word}` is no operation")),
        })
    }

    fn op(&mut self) -> Parsed<Op> {
        let word = self.next();
        let single = (WORDS.iter().find(|entry| entry.1 == word).map(|entry| entry.0))
            .or_else(|| Parameter::from_word(word).map(Op::Parameter))
            .or_else(|| Draw::from_word(word).map(Op::Draw))
            .or_else(|| Unary::from_word(word).map(Op::Unary))
            .or_else(|| Binary::from_word(word).map(Op::Binary))
            .or_else(|| Function::from_word(word).map(Op::Function))
            .or_else(|| Integer::from_word(word).map(Op::Integer))
            .or_else(|| Comparison::from_word(word).map(Op::Compare));
        if let Some(op) = single {
            return Ok(op);
        }
        Ok(match word {
            "real" => Op::real(self.number()?),
            "int" => Op::Int(self.number()?),
            "mask" => Op::Mask(self.word_of("true or false", |word| word.parse().ok())?),
            "array" => Op::Array(self.word_of("a type", Scalar::from_word)?, self.number()?),
            "call" => {
                Op::Call(Call { callee: self.number()?, purpose: self.word_of("a purpose", Purpose::from_word)? })
            }
            "pop" => Op::Pop(self.word_of("a type", Scalar::from_word)?),
            "mark" => Op::Mark(self.word_of("a condition", Condition::from_word)?),
            "record" => Op::Record(self.word_of("a condition", Condition::from_word)?),
            _ => Op::Block { block: self.block(word)?, detached: self.take("detached") },
        })
    }
}

struct Parser<'a> {
    lines: std::str::Lines<'a>,
    /// The number of the last line that was read.
    line: usize,
    instructions: usize,
    builder: Builder,
    values: HashMap<&'a str, Value>,
}

impl<'a> Parser<'a> {
    fn next_line(&mut self) -> Option<Words<'a>> {
        self.lines.by_ref().inspect(|_| self.line += 1).find(|line| !line.trim().is_empty()).map(Words)
    }

    fn needed_line(&mut self) -> Parsed<Words<'a>> {
        self.next_line().ok_or_else(|| "the text ends too soon".into())
    }

    fn values(&self, words: &mut Words<'a>) -> Parsed<Vec<Value>> {
        let find = |name| self.values.get(name).copied().ok_or_else(|| format!("{name} is not defined"));
        words.names().into_iter().map(find).collect()
    }

    fn define(&mut self, names: Vec<&'a str>, values: &[Value]) -> Parsed<()> {
        if names.len() != values.len() {
            return Err(format!("{} values are named where there are {}", names.len(), values.len()));
        }
        names.into_iter().zip(values).try_for_each(|(name, &value)| match self.values.insert(name, value) {
            Some(_) => Err(format!("{name} is defined twice")),
            None => Ok(()),
        })
    }

    /// Reads instructions from `words` on, and returns what they yield.
    fn instructions(&mut self, mut words: Words<'a>) -> Parsed<Vec<Value>> {
        while !words.take("yield") {
            self.instruction(words)?;
            words = self.needed_line()?;
        }
        let yields = self.values(&mut words)?;
        words.end().map(|()| yields)
    }

    /// Reads a region whose brace has been taken from `words`, which it leaves after the closing one.
    fn region(&mut self, words: &mut Words<'a>, like: &[Value]) -> Parsed<Region> {
        if self.builder.depth() >= MAX_DEPTH {
            return Err(format!("branches and loops are nested deeper than the limit of {MAX_DEPTH}"));
        }
        let params = self.builder.fresh_like(like);
        self.define(words.names(), &params)?;
        words.end()?;
        self.builder.open();
        let first = self.needed_line()?;
        let yields = self.instructions(first)?;
        *words = self.needed_line()?;
        words.word_of("`}`", |word| (word == "}").then_some(()))?;
        Ok(self.builder.close(params, yields))
    }

    fn instruction(&mut self, mut words: Words<'a>) -> Parsed<()> {
        self.instructions += 1;
        if self.instructions > MAX_INSTRUCTIONS {
            return Err(format!("the program passes the limit of {MAX_INSTRUCTIONS} instructions"));
        }
        let names = words.names();
        if !names.is_empty() && !words.take("=") {
            return Err("expected `=`".into());
        }
        let op = words.op()?;
        let args = self.values(&mut words)?;
        let place = words.take("@").then(|| words.place()).transpose()?;
        let mut regions = Vec::new();
        while matches!(op, Op::If | Op::Loop) && words.take("{") {
            regions.push(self.region(&mut words, if op == Op::Loop { &args } else { &[] })?);
        }
        words.end()?;
        self.builder.place = place;
        let results = match op {
            Op::If | Op::Loop => self.builder.nest(op, args, regions),
            _ => self.builder.instruction(op, &args).into_iter().collect(),
        };
        self.define(names, &results)
    }

    fn program(&mut self, callees: Vec<Arc<dyn Callee>>) -> Parsed<Result<Program, Error>> {
        let mut inputs = 0;
        let mut tape = None;
        let mut is_differentiable = true;
        let mut data = Data { callees, ..Data::default() };
        let first = loop {
            let mut words = self.needed_line()?;
            if words.take("inputs") {
                inputs = words.number()?;
            } else if words.take("not_differentiable") {
                is_differentiable = false;
            } else if words.take("tape") {
                tape = Some(words.number()?);
            } else if words.take("integers") {
                data.integers.extend(words.numbers::<i32>()?);
            } else if words.take("reals") {
                data.reals.extend(words.numbers::<f64>()?);
            } else if words.take("reason") {
                let place = words.place()?;
                let cause = if words.take("lap_limit") { Cause::LapLimit } else { Cause::Message(words.quoted()?) };
                data.reasons.push(Reason { cause, place });
            } else {
                break words;
            }
            words.end()?;
        };
        let outputs = self.instructions(first)?;
        self.next_line().map_or(Ok(()), |words| words.end())?;
        Ok(std::mem::take(&mut self.builder).finish(inputs, outputs, data).map(|program| Program {
            tape,
            is_differentiable,
            ..program
        }))
    }

    /// The verifier's message, with the names that the text gave its values.
    fn with_names(&self, message: &str) -> String {
        let names: HashMap<String, &str> = self.values.iter().map(|(&name, value)| (value.to_string(), name)).collect();
        let rename = |piece: &str| {
            let word = piece.trim_end_matches([' ', '`']);
            format!("{}{}", names.get(word).unwrap_or(&word), &piece[word.len()..])
        };
        message.split_inclusive([' ', '`']).map(rename).collect()
    }
}

impl FromStr for Program {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text, Vec::new())
    }
}

impl Program {
    /// Reads the text of a program that calls these.
    pub fn parse(text: &str, callees: Vec<Arc<dyn Callee>>) -> Result<Self, Error> {
        if text.len() > MAX_BYTES {
            return Err(Error::new(format!("its text passes the limit of {} GiB", MAX_BYTES >> 30), None));
        }
        let mut parser = Parser {
            lines: text.lines(),
            line: 0,
            instructions: 0,
            builder: Builder::default(),
            values: HashMap::new(),
        };
        match parser.program(callees) {
            Ok(verified) => verified.map_err(|error| Error::new(parser.with_names(&error.message), error.place)),
            Err(message) => Err(Error::new(format!("in line {}: {message}", parser.line), None)),
        }
    }
}

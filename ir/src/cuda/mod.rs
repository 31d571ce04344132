//! Writing a program as functions in CUDA C. The text is also plain C, so that tests can run it on a CPU.

mod calls;
mod pieces;

use std::collections::{HashMap, HashSet};
use std::mem;

use calls::Written;
use pieces::{Part, Slots};

use crate::interpreter::Source;
use crate::program::{Instruction, Region};
use crate::{
    Binary, Block, Comparison, Condition, Draw, Error, Function, Op, Parameter, Place, Program, Scalar, Slice, Unary,
    Value,
};

/// A longer text would take minutes to compile.
pub const MAX_STATEMENTS: usize = 100_000;
/// The numbers in one sample's arrays. With more, an index into those of a block of threads would overflow.
pub const MAX_SAMPLE_MEMORY: usize = 1 << 22;
/// They fill half of a GPU's constant memory. Any further constants are written into the text.
const MOST_LITERALS: usize = 1 << 12;
/// An elementary function or a draw is some hundred instructions, so a program with more calls one copy of each.
const MOST_INLINED_FUNCTIONS: usize = 16;

/// The numbers of one entry of a record. The first is four times its source's index, plus 2 if a comparison holds, plus 1
/// if it depends on the inputs, plus [`CALLER`] times the number of its caller, from 1, if it has one. The two sides follow.
pub const RECORD_ENTRY: usize = 3;
pub const CALLER: u64 = 1 << 32;

/// What the text of every program needs before it. It says what it needs itself.
pub const SUPPORT: &str = include_str!("support.c");

/// Left to itself, NVRTC unrolls these loops, and then takes ten times as long.
const ROLLED: &str = "#pragma unroll 1\n";

/// A program as `int loss(Scope *s)`, which returns 0 or why the sample ended.
#[derive(Clone, Debug, Default)]
pub struct Lowered {
    pub text: String,
    /// What the array `literals` must hold. They are no part of the text, so other constants need no new kernel.
    pub literals: Vec<f64>,
    /// What the scope's `T` and `K` must point to: the data of the program, and then those of its callees.
    pub integers: Vec<i32>,
    pub reals: Vec<f64>,
    pub needs: Needs,
    /// The instructions that record, and the calls that lend them their places.
    pub sources: Vec<Source>,
    pub callers: Vec<Place>,
}

/// The memory of one sample's run of a function, with that of its callees.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// The lengths of the scope's `mem` and `words`.
    pub reals: usize,
    pub words: usize,
    /// A bound on the scalars on its tape, or `usize::MAX`. With a shorter tape, a sample may end as `TAPE_TOO_SHORT`.
    pub tape: usize,
}

pub fn lower(program: &Program) -> Result<Lowered, Error> {
    let mut unit = Unit::default();
    let needs = unit.function("DEVICE int loss", program)?.needs;
    Ok(Lowered { needs, ..unit.lowered })
}

/// What the functions of one kernel share.
#[derive(Default)]
struct Unit {
    lowered: Lowered,
    /// The place of each constant among the literals.
    literals: HashMap<u64, usize>,
    statements: usize,
    /// How many pieces and callees have a name.
    names: usize,
    callees: Vec<Written>,
}

/// A function that has been written.
#[derive(Clone, Copy)]
struct Definition {
    needs: Needs,
    data: DataStart,
}

/// Where the data of a function begin in those of the kernel.
#[derive(Clone, Copy)]
struct DataStart {
    integers: usize,
    reals: usize,
}

impl Unit {
    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Writes a program as a function with this `head`, after its pieces and callees.
    fn function(&mut self, head: &str, program: &Program) -> Result<Definition, Error> {
        let data = DataStart { integers: self.lowered.integers.len(), reals: self.lowered.reals.len() };
        self.lowered.integers.extend(&program.data.integers);
        self.lowered.reals.extend(&program.data.reals);
        let is_cut = pieces::needs_pieces(program);
        let slots = if is_cut { Slots::new(program) } else { Slots::default() };
        let functions = program.count(|op| matches!(op, Op::Function(_) | Op::Draw(_)));
        let mut writer = Writer {
            unit: self,
            program,
            data,
            names: vec![String::new(); program.types.len()],
            text: String::new(),
            needs: Needs { reals: slots.reals, words: slots.words, tape: 0 },
            place: None,
            reals: slots.reals,
            words: slots.words,
            slots,
            is_in_skeleton: is_cut,
            calls_functions: is_cut || functions > MOST_INLINED_FUNCTIONS,
            calls_arithmetic: is_cut,
        };
        writer.region(&program.body)?;
        writer.outputs();
        let Writer { mut needs, text, .. } = writer;
        if program.count(|op| op == Op::Push) > 0 {
            needs.tape = needs.tape.saturating_add(program.tape.unwrap_or(usize::MAX));
        }
        self.lowered.text += &format!("{head}(Scope *s) {{\nENTER;\n{text}return 0;\n}}\n");
        Ok(Definition { needs, data })
    }
}

/// Writes one function.
struct Writer<'a> {
    unit: &'a mut Unit,
    program: &'a Program,
    data: DataStart,
    /// An expression for each scalar, and for each array its start in `mem` or `words`.
    names: Vec<String>,
    /// The body of the function or the piece that is being written.
    text: String,
    /// The most so far. The tape is that of the callees alone.
    needs: Needs,
    /// The last place that an instruction had.
    place: Option<Place>,
    /// How much of `mem` and of `words` is in use here.
    reals: usize,
    words: usize,
    slots: Slots,
    is_in_skeleton: bool,
    /// Whether elementary functions and draws are real calls, and whether divisions and roots are.
    calls_functions: bool,
    calls_arithmetic: bool,
}

fn c_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Real => "real",
        Scalar::Mask => "int",
        Scalar::Int => "i64",
    }
}

fn tape_field(scalar: Scalar) -> &'static str {
    if scalar == Scalar::Real { "as_real" } else { "as_int" }
}

/// Entry `index` of the memory that holds scalars of this type.
fn cell(scalar: Scalar, index: impl std::fmt::Display) -> String {
    format!("AT({}, {index})", if scalar == Scalar::Real { "mem" } else { "words" })
}

fn function_name(function: Function) -> &'static str {
    match function {
        Function::Ln => "log",
        Function::Rem => "fmod",
        _ => function.word(),
    }
}

impl Writer<'_> {
    fn name(&self, value: Value) -> &str {
        &self.names[value.index()]
    }

    fn scalar(&self, value: Value) -> Scalar {
        self.program.type_of(value).scalar
    }

    fn line(&mut self, line: &str) {
        self.text += line;
        self.text.push('\n');
    }

    fn literal(&mut self, op: Op) -> Option<String> {
        /// The compiler makes use of these, and they seldom stand for data.
        const PLAIN: [f64; 4] = [0.0, 0.5, 1.0, 2.0];
        let Unit { lowered: Lowered { literals, .. }, literals: places, .. } = self.unit;
        Some(match op {
            Op::Real(bits) => match f64::from_bits(bits) {
                number if number.is_nan() => "NOT_A_NUMBER".to_owned(),
                number if number.is_infinite() => format!("({}INF)", if number < 0.0 { "-" } else { "" }),
                number if PLAIN.contains(&number.abs()) || literals.len() == MOST_LITERALS => {
                    format!("(real){number:?}")
                }
                number => {
                    let place = places.entry(bits).or_insert_with(|| {
                        literals.push(number);
                        literals.len() - 1
                    });
                    format!("literals[{place}]")
                }
            },
            Op::Int(value @ 0..) => value.to_string(),
            Op::Int(value) => format!("(i64){}ull", value.cast_unsigned()),
            Op::Mask(holds) => u8::from(holds).to_string(),
            _ => return None,
        })
    }

    fn slot(&self, value: Value) -> Option<String> {
        self.slots.places.get(&value).map(|place| cell(self.scalar(value), place))
    }

    /// Declares a variable for `value`. Those of the skeleton are slots.
    fn declare(&mut self, value: Value, first: &str) {
        let slot = self.slot(value).filter(|_| self.is_in_skeleton);
        let c_type = if slot.is_some() { "" } else { c_type(self.scalar(value)) };
        let name = slot.unwrap_or_else(|| format!("v{}", value.index()));
        self.line(format!("{c_type} {name} = {first};").trim_start());
        self.names[value.index()] = name;
    }

    fn entry(&self, array: Value, index: &str) -> String {
        cell(self.scalar(array), format_args!("{} + {index}", self.name(array)))
    }

    fn region(&mut self, region: &Region) -> Result<(), Error> {
        let outer = [self.reals, self.words];
        if self.is_in_skeleton {
            for part in pieces::parts(region) {
                match part {
                    Part::Piece(instructions) => self.piece(instructions)?,
                    Part::Nested(instruction) => self.instruction(instruction)?,
                }
            }
        } else {
            self.instructions(&region.instructions)?;
        }
        [self.reals, self.words] = outer;
        Ok(())
    }

    /// Writes a function, and a call of it.
    fn piece(&mut self, instructions: &[Instruction]) -> Result<(), Error> {
        let skeleton = mem::take(&mut self.text);
        self.is_in_skeleton = false;
        self.instructions(instructions)?;
        self.is_in_skeleton = true;
        let body = mem::replace(&mut self.text, skeleton);
        let mut moves_tape = false;
        for instruction in instructions {
            instruction.walk(&mut |inner| moves_tape |= matches!(inner.op, Op::Push | Op::Pop(_)));
            for &result in &instruction.results {
                if let Some(slot) = self.slot(result) {
                    self.names[result.index()] = slot;
                }
            }
        }
        if !body.is_empty() {
            let name = self.unit.name("piece");
            let end = if moves_tape { "s->taped = taped;\n" } else { "" };
            self.unit.lowered.text += &format!("CALLED int {name}(Scope *s) {{\nENTER;\n{body}{end}return 0;\n}}\n");
            self.line(&format!("CALL({name});"));
        }
        Ok(())
    }

    fn instructions(&mut self, instructions: &[Instruction]) -> Result<(), Error> {
        let mut has_room = 0;
        for (index, instruction) in instructions.iter().enumerate() {
            if instruction.op == Op::Push {
                // One check serves a run of pushes.
                if has_room == 0 {
                    has_room = instructions[index..].iter().take_while(|next| next.op == Op::Push).count();
                    self.line(&format!("if (taped + {has_room} > s->tape_len) return TAPE_TOO_SHORT;"));
                }
                has_room -= 1;
            }
            self.instruction(instruction)?;
            for &result in &instruction.results {
                if let Some(slot) = self.slot(result) {
                    self.line(&format!("{slot} = {};", self.name(result)));
                }
            }
            self.check_limits()?;
        }
        Ok(())
    }

    fn check_limits(&self) -> Result<(), Error> {
        let memory = self.needs.reals + self.needs.words;
        let message = if self.unit.statements > MAX_STATEMENTS {
            format!("its code passes the limit of {MAX_STATEMENTS} statements")
        } else if memory > MAX_SAMPLE_MEMORY {
            format!("a sample keeps {memory} numbers at once, above the limit of {MAX_SAMPLE_MEMORY}")
        } else {
            return Ok(());
        };
        Err(Error::new(message, self.place))
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<(), Error> {
        let Instruction { op, args, results, .. } = instruction;
        self.place = instruction.place.or(self.place);
        if let Some(literal) = self.literal(*op) {
            self.names[results[0].index()] = literal;
            return Ok(());
        }
        // Index arithmetic and moves cost the compiler little.
        let is_counted = matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Function(_) | Op::Select | Op::Block { .. });
        self.unit.statements += usize::from(is_counted || !instruction.regions.is_empty());
        let statement = match *op {
            Op::If => return self.branch(instruction),
            Op::Loop => return self.repeat(instruction),
            Op::Mark(_) | Op::Score => return Ok(()),
            Op::Record(condition) => self.record(condition, instruction)?,
            Op::Call(call) => self.call(call, instruction)?,
            Op::Array(scalar, len) => self.array(results[0], scalar, len),
            Op::Store => format!("{} = {};", self.entry(args[0], self.name(args[1])), self.name(args[2])),
            Op::Block { block, .. } => self.block(block, &Slice::all(args)),
            Op::Push => {
                format!("tape[taped++ * THREADS].{} = {};", tape_field(self.scalar(args[0])), self.name(args[0]))
            }
            Op::Fail => format!("if ({}) return FAILED;", self.name(args[0])),
            _ => {
                self.declare(results[0], &self.expression(*op, args));
                return Ok(());
            }
        };
        self.line(&statement);
        Ok(())
    }

    fn record(&mut self, condition: Condition, Instruction { args, place, .. }: &Instruction) -> Result<String, Error> {
        let place = place.ok_or_else(|| Error::new("a recorded condition has no place", self.place))?;
        let source = self.unit.lowered.sources.len();
        self.unit.lowered.sources.push(Source { condition, place });
        let [depends, left, right, holds] =
            [0, 1, 2, 3].map(|index| args.get(index).map_or("0", |&arg| self.name(arg)));
        Ok(format!("record(s, 4 * {source} + 2 * {holds} + {depends}, {left}, {right});"))
    }

    /// The result of an operation on scalars.
    fn expression(&self, op: Op, args: &[Value]) -> String {
        let names: Vec<&str> = args.iter().map(|&arg| self.name(arg)).collect();
        let call = |function: &str| format!("{function}({})", names.join(", "));
        let math = |function: &str| call(&format!("MATH({function})"));
        let shared = |function: &str| call(&format!("shared_{function}"));
        let infix = |sign: &str| names.join(&format!(" {sign} "));
        match op {
            Op::Parameter(Parameter::LapLimit) => "s->lap_limit".to_owned(),
            Op::Parameter(Parameter::Direction) => "s->direction".to_owned(),
            Op::Input => format!("AT(x, {})", names[0]),
            Op::RealData => format!("(real)K[{}]", names[0]),
            Op::IntData => format!("T[{}]", names[0]),
            Op::Draw(draw) if self.calls_functions => format!("shared_{}(s->stream, {})", draw.word(), names[0]),
            Op::Draw(Draw::Uniform) => format!("draw_uniform(s->stream, {})", names[0]),
            Op::Draw(Draw::Normal) => format!("draw_normal(s->stream, {})", names[0]),
            Op::Unary(Unary::Sqrt) if self.calls_arithmetic => shared("sqrt"),
            Op::Binary(Binary::Div) if self.calls_arithmetic => shared("div"),
            Op::Function(function) if self.calls_functions => shared(function_name(function)),
            Op::Unary(Unary::Neg) => call("-"),
            Op::Unary(Unary::Abs) => math("fabs"),
            Op::Unary(op) => math(op.word()),
            Op::Binary(Binary::Add) => infix("+"),
            Op::Binary(Binary::Sub) => infix("-"),
            Op::Binary(Binary::Mul) => infix("*"),
            Op::Binary(Binary::Div) => infix("/"),
            Op::Binary(op) => call(op.word()),
            Op::Function(function) => math(function_name(function)),
            Op::Integer(op) => call(op.word()),
            Op::Compare(Comparison::Less) => infix("<"),
            Op::Compare(Comparison::LessEq) => infix("<="),
            Op::Compare(Comparison::Equal) => infix("=="),
            Op::And => infix("&"),
            Op::Or => infix("|"),
            Op::Not => call("!"),
            Op::Select => format!("{} ? {} : {}", names[0], names[1], names[2]),
            Op::ToInt => call("to_int"),
            Op::ToReal => call("(real)(double)"),
            Op::Load => self.entry(args[0], names[1]),
            Op::Pop(scalar) => format!("tape[--taped * THREADS].{}", tape_field(scalar)),
            Op::Detach | Op::Depend | Op::Hold => names[0].to_owned(),
            Op::Real(_) | Op::Int(_) | Op::Mask(_) | Op::Array(..) | Op::Store | Op::Block { .. } | Op::Push => {
                unreachable!("`{op}` is a literal or a statement")
            }
            Op::Fail | Op::Mark(_) | Op::Record(_) | Op::Score | Op::Call(_) | Op::If | Op::Loop => {
                unreachable!("`{op}` is a statement")
            }
        }
    }

    fn array(&mut self, array: Value, scalar: Scalar, len: usize) -> String {
        /// The compiler may unroll the zeroing of an array this short, and can then keep it in registers.
        const SHORT: usize = 16;
        let (used, most) = match scalar {
            Scalar::Real => (&mut self.reals, &mut self.needs.reals),
            _ => (&mut self.words, &mut self.needs.words),
        };
        self.names[array.index()] = used.to_string();
        *used += len;
        *most = (*most).max(*used);
        let pragma = if len > SHORT { ROLLED } else { "" };
        format!("{pragma}for (int i = 0; i < {len}; i++) {} = 0;", self.entry(array, "i"))
    }

    fn block(&self, block: Block, slices: &[Slice]) -> String {
        let at = |slice: usize| format!("{} + {}", self.name(slices[slice].array), self.name(slices[slice].start));
        let call = |name: &str, sizes: String, count: usize| {
            format!("{name}(s, {sizes}, {});", (0..count).map(at).collect::<Vec<_>>().join(", "))
        };
        match block {
            Block::Clear(len) => call("clear", len.to_string(), 1),
            Block::Copy(len) => call("copy", len.to_string(), 2),
            Block::Gather { len, constants } => {
                let [source, codes] = [slices[1].array, slices[1].start].map(|value| self.name(value));
                format!("gather(s, {len}, {}, {}, {source}, {codes});", u8::from(constants), at(0))
            }
            Block::Product { shape, subtracts } => {
                let (a_row, a_step) = shape.a_strides();
                let (b_row, b_step) = shape.b_strides();
                let sign = if subtracts { -1 } else { 1 };
                let sizes = format!("{}, {}, {}", shape.rows, shape.inner, shape.columns);
                call("product", format!("{sizes}, {a_row}, {a_step}, {b_row}, {b_step}, {sign}"), 4)
            }
            Block::Factorize(n) => call("factorize", n.to_string(), 2),
            Block::Solve(n) => call("solve", n.to_string(), 3),
        }
    }

    /// Assigns to all the variables at once.
    fn assign(&mut self, variables: &[Value], values: &[Value]) {
        let assigned: HashSet<&str> = variables.iter().map(|&variable| self.name(variable)).collect();
        let mut set_aside = String::new();
        let mut assignments = String::new();
        for (&variable, &value) in variables.iter().zip(values) {
            let [target, source] = [variable, value].map(|value| self.name(value));
            if !assigned.contains(source) {
                assignments += &format!("{target} = {source};\n");
            } else if source != target {
                let next = format!("next{}", variable.index());
                set_aside += &format!("{} {next} = {source};\n", c_type(self.scalar(variable)));
                assignments += &format!("{target} = {next};\n");
            }
        }
        self.text.extend([set_aside, assignments]);
    }

    fn branch(&mut self, Instruction { args, results, regions, .. }: &Instruction) -> Result<(), Error> {
        results.iter().for_each(|&result| self.declare(result, "0"));
        for (arm, head) in regions.iter().zip([format!("if ({}) {{", self.name(args[0])), "} else {".to_owned()]) {
            self.line(&head);
            self.region(arm)?;
            self.assign(results, &arm.yields);
        }
        self.line("}");
        Ok(())
    }

    /// The results' variables hold the state.
    fn repeat(&mut self, Instruction { args, results, regions, .. }: &Instruction) -> Result<(), Error> {
        let body = &regions[0];
        for ((&result, &first), param) in results.iter().zip(&args[1..]).zip(&body.params[1..]) {
            let first = self.name(first).to_owned();
            self.declare(result, &first);
            self.names[param.index()] = self.name(result).to_owned();
        }
        let index = format!("v{}", body.params[0].index());
        let count = self.name(args[0]);
        // A GPU counts twice as fast in 32 bits.
        let counter = if count.parse::<i32>().is_ok() { "int" } else { "i64" };
        let go = self.name(results[0]);
        self.line(&format!("{ROLLED}for ({counter} {index} = 0; {go} && {index} < {count}; {index}++) {{"));
        let mut moves_tape = false;
        body.walk(&mut |inner| moves_tape |= matches!(inner.op, Op::Push | Op::Pop(_)));
        if moves_tape {
            self.line("OPAQUE(taped);");
        }
        if self.slot(body.params[0]).is_some() {
            self.declare(body.params[0], &index);
        } else {
            self.names[body.params[0].index()] = index;
        }
        self.region(body)?;
        self.assign(results, &body.yields);
        self.line("}");
        Ok(())
    }

    fn outputs(&mut self) {
        let mut first = 0;
        for &output in &self.program.body.yields {
            let ty = self.program.type_of(output);
            self.line(&match ty.len {
                None => format!("AT(s->out, {first}) = {};", self.name(output)),
                Some(len) => format!("EACH(i, {len}) AT(s->out, {first} + i) = {};", self.entry(output, "i")),
            });
            first += ty.size();
        }
    }
}

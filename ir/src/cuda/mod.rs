//! Writing a program as a function in CUDA C. The text is also plain C, so that tests can run it on a CPU.

use std::collections::HashSet;

use crate::program::{Instruction, Region};
use crate::{
    Binary, Block, Comparison, Draw, Error, Function, Op, Parameter, Place, Program, Scalar, Slice, Unary, Value,
};

/// A longer text would take minutes to compile.
pub const MAX_STATEMENTS: usize = 100_000;
/// The numbers in one sample's arrays and on its tape. A GPU reserves that much for each of its threads.
pub const MAX_SAMPLE_MEMORY: usize = 1 << 15;

/// Left to itself, NVRTC unrolls these loops, and then takes ten times as long.
const ROLLED: &str = "#pragma unroll 1\n";

/// The program as
/// `int loss(const real *x, int direction, u64 stream, u64 lap_limit, const int *T, const double *K, real *out)`.
///
/// `T` and `K` are the integers and the reals of its [`Data`](crate::Data). It returns 1 if the sample failed. The text
/// needs `real`, `u64`, `DEVICE`, `CALLED`, `INF`, `NOT_A_NUMBER`, the C library's mathematics as `MATH(name)`,
/// `draw_uniform` and `draw_normal`.
pub fn lower(program: &Program) -> Result<String, Error> {
    let mut writer = Writer {
        program,
        names: vec![String::new(); program.types.len()],
        text: String::new(),
        place: None,
        statements: 0,
        reals: 0,
        most_reals: 0,
        other_memory: program.tape.unwrap_or(0),
    };
    writer.region(&program.body)?;
    writer.outputs();
    Ok(format!(
        "{}\nDEVICE int loss(const real *x, int direction, u64 stream, u64 lap_limit, const int *T, const double *K, real *out) {{\n\
         real mem[{}];\nconst Scope scope = {{mem, T, K}};\nTaped tape[{}];\nint taped = 0;\n{}return 0;\n}}\n",
        include_str!("support.c"),
        writer.most_reals.max(1),
        program.tape.unwrap_or(0).max(1),
        writer.text,
    ))
}

struct Writer<'a> {
    program: &'a Program,
    /// An expression for each scalar. For an array of reals it is the start in `mem`, and for another its name.
    names: Vec<String>,
    text: String,
    /// The last place that an instruction had.
    place: Option<Place>,
    statements: usize,
    /// How much of `mem` is in use here, and at most.
    reals: usize,
    most_reals: usize,
    /// The entries of the tape and of the arrays that are not in `mem`.
    other_memory: usize,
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

fn literal(op: Op) -> Option<String> {
    Some(match op {
        Op::Real(bits) => match f64::from_bits(bits) {
            number if number.is_nan() => "NOT_A_NUMBER".to_owned(),
            number if number.is_infinite() => format!("({}INF)", if number < 0.0 { "-" } else { "" }),
            number => format!("(real){number:?}"),
        },
        Op::Int(value @ 0..) => value.to_string(),
        Op::Int(value) => format!("(i64){}ull", value.cast_unsigned()),
        Op::Mask(holds) => u8::from(holds).to_string(),
        _ => return None,
    })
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

    /// Declares a variable for `value`.
    fn declare(&mut self, value: Value, first: &str) {
        let name = format!("v{}", value.index());
        self.line(&format!("{} {name} = {first};", c_type(self.scalar(value))));
        self.names[value.index()] = name;
    }

    fn entry(&self, array: Value, index: &str) -> String {
        let name = self.name(array);
        if self.scalar(array) == Scalar::Real { format!("mem[{name} + {index}]") } else { format!("{name}[{index}]") }
    }

    fn region(&mut self, region: &Region) -> Result<(), Error> {
        let outer_reals = self.reals;
        for instruction in &region.instructions {
            self.place = instruction.place.or(self.place);
            self.instruction(instruction)?;
            self.check_limits()?;
        }
        self.reals = outer_reals;
        Ok(())
    }

    fn check_limits(&self) -> Result<(), Error> {
        let memory = self.most_reals.saturating_add(self.other_memory);
        let message = if self.statements > MAX_STATEMENTS {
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
        if let Some(literal) = literal(*op) {
            self.names[results[0].index()] = literal;
            return Ok(());
        }
        // Index arithmetic and moves cost the compiler little.
        let is_counted = matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Function(_) | Op::Select | Op::Block { .. });
        self.statements += usize::from(is_counted || !instruction.regions.is_empty());
        let statement = match *op {
            Op::If => return self.branch(instruction),
            Op::Loop => return self.repeat(instruction),
            Op::Mark(_) | Op::Score => return Ok(()),
            Op::Record(_) => return Err(Error::new("a kernel cannot record conditions", self.place)),
            Op::Call(_) => return Err(Error::new("a kernel cannot call compiled code", instruction.place)),
            Op::Push | Op::Pop(_) if self.program.tape.is_none() => {
                return Err(Error::new("a kernel needs a bound on its tape", self.place));
            }
            Op::Array(scalar, len) => self.array(results[0], scalar, len),
            Op::Store => format!("{} = {};", self.entry(args[0], self.name(args[1])), self.name(args[2])),
            Op::Block { block, .. } => self.block(block, &Slice::all(args)),
            Op::Push => format!("tape[taped++].{} = {};", tape_field(self.scalar(args[0])), self.name(args[0])),
            Op::Fail => format!("if ({}) return 1;", self.name(args[0])),
            _ => {
                self.declare(results[0], &self.expression(*op, args));
                return Ok(());
            }
        };
        self.line(&statement);
        Ok(())
    }

    /// The result of an operation on scalars.
    fn expression(&self, op: Op, args: &[Value]) -> String {
        let names: Vec<&str> = args.iter().map(|&arg| self.name(arg)).collect();
        let call = |function: &str| format!("{function}({})", names.join(", "));
        let math = |function: &str| call(&format!("MATH({function})"));
        let infix = |sign: &str| names.join(&format!(" {sign} "));
        match op {
            Op::Parameter(Parameter::LapLimit) => "(i64)(lap_limit >> 63 ? ~0ull >> 1 : lap_limit)".to_owned(),
            Op::Parameter(Parameter::Direction) => "direction".to_owned(),
            Op::Input => format!("x[{}]", names[0]),
            Op::RealData => format!("(real)K[{}]", names[0]),
            Op::IntData => format!("T[{}]", names[0]),
            Op::Draw(Draw::Uniform) => format!("draw_uniform(stream, {})", names[0]),
            Op::Draw(Draw::Normal) => format!("draw_normal(stream, {})", names[0]),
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
            Op::Pop(scalar) => format!("tape[--taped].{}", tape_field(scalar)),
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
        if scalar != Scalar::Real {
            self.other_memory = self.other_memory.saturating_add(len);
            self.names[array.index()] = format!("v{}", array.index());
            return format!("{} {}[{}] = {{0}};", c_type(scalar), self.name(array), len.max(1));
        }
        self.names[array.index()] = self.reals.to_string();
        self.reals += len;
        self.most_reals = self.most_reals.max(self.reals);
        // A call would keep a small `mem` out of the registers.
        format!("for (int i = 0; i < {len}; i++) {} = 0;", self.entry(array, "i"))
    }

    fn block(&self, block: Block, slices: &[Slice]) -> String {
        let at = |slice: usize| format!("{} + {}", self.name(slices[slice].array), self.name(slices[slice].start));
        let call = |name: &str, sizes: String, count: usize| {
            format!("{name}(&scope, {sizes}, {});", (0..count).map(at).collect::<Vec<_>>().join(", "))
        };
        match block {
            Block::Clear(len) => call("clear", len.to_string(), 1),
            Block::Copy(len) => call("copy", len.to_string(), 2),
            Block::Gather { len, constants } => {
                let [source, codes] = [slices[1].array, slices[1].start].map(|value| self.name(value));
                format!("gather(&scope, {len}, {}, {}, {source}, {codes});", u8::from(constants), at(0))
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
                set_aside += &format!("{} next_{target} = {source};\n", c_type(self.scalar(variable)));
                assignments += &format!("{target} = next_{target};\n");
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
        self.names[body.params[0].index()] = index;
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
                None => format!("out[{first}] = {};", self.name(output)),
                Some(len) => format!("for (int i = 0; i < {len}; i++) out[{first} + i] = {};", self.entry(output, "i")),
            });
            first += ty.size();
        }
    }
}

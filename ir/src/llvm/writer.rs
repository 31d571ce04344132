//! The forms of LLVM's text, and the state of a function that is being written.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::mem;
use std::rc::Rc;

use super::ranges::{Range, ranges};
use super::requests::Request;
use super::uniformity::varying;
use crate::{Program, Scalar, Value};

/// Appends an instruction that has a result, and returns the name of that.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $writer.emit(&text)
    }};
}

/// Appends an instruction without a result.
macro_rules! statement {
    ($writer:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $writer.statement(&text)
    }};
}

pub(super) use {emit, statement};

/// Hints that a branch hardly ever goes its first way, and that it mostly does not. The second moves spills of registers
/// into the arms that may be skipped.
pub const RARE: &str = "!0";
pub const SELDOM: &str = "!1";

/// The vectors that code is written for.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// A power of two, of at most 64.
    pub lanes: usize,
    pub real_bytes: usize,
    pub register_bytes: usize,
}

/// The name of a value of LLVM, or a constant.
pub type Name = Rc<str>;

/// A scalar of the program. `Display` gives its name.
///
/// A uniform mask is an `i1`. A varying one has integers as wide as the reals, with all bits alike: LLVM would pack a
/// vector of `i1` wherever it crosses from block to block.
#[derive(Clone)]
pub struct Operand {
    pub name: Name,
    pub scalar: Scalar,
    pub is_varying: bool,
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Operand {
    pub fn new(name: Name, scalar: Scalar, is_varying: bool) -> Self {
        Self { name, scalar, is_varying }
    }

    pub fn int(value: i64) -> Self {
        Self::new(value.to_string().into(), Scalar::Int, false)
    }

    pub fn mask(holds: bool) -> Self {
        Self::new(holds.to_string().into(), Scalar::Mask, false)
    }

    pub fn zero(scalar: Scalar, is_varying: bool) -> Self {
        Self::new("zeroinitializer".into(), scalar, is_varying)
    }

    /// Another value of its type.
    pub fn like(&self, name: Name) -> Self {
        Self { name, ..*self }
    }
}

pub struct Writer<'a> {
    pub program: &'a Program,
    pub shape: Shape,
    pub varying: Vec<bool>,
    pub ranges: Vec<Range>,
    /// Whether anything reads each value.
    pub is_read: Vec<bool>,
    /// The scalars that have been written.
    operands: Vec<Option<Operand>>,
    /// The mask of the lanes that run, unless all do. It is never empty where an instruction has an effect.
    pub running: Option<Operand>,
    /// The bytes of memory that are in use here, and at most.
    pub memory: usize,
    pub most_memory: usize,
    /// Where each array starts.
    pub offsets: BTreeMap<Value, usize>,
    pub requests: Vec<Request>,
    /// How many instructions that record have been written.
    pub sources: u32,
    text: String,
    /// The label of the open block, and its number of instructions.
    pub block: Name,
    pub block_len: usize,
    names: usize,
    /// The other functions of the module, by name.
    functions: BTreeMap<String, String>,
}

impl<'a> Writer<'a> {
    pub fn new(program: &'a Program, shape: Shape) -> Self {
        let mut is_read = vec![false; program.types.len()];
        let mut read = |values: &[Value]| values.iter().for_each(|value| is_read[value.index()] = true);
        read(&program.body.yields);
        program.body.walk(&mut |instruction| {
            read(&instruction.args);
            instruction.regions.iter().for_each(|region| read(&region.yields));
        });
        Self {
            program,
            shape,
            varying: varying(program),
            ranges: ranges(program),
            is_read,
            operands: vec![None; program.types.len()],
            running: None,
            memory: 0,
            most_memory: 0,
            offsets: BTreeMap::new(),
            requests: Vec::new(),
            sources: 0,
            text: String::new(),
            block: "entry".into(),
            block_len: 0,
            names: 0,
            functions: BTreeMap::new(),
        }
    }

    /// The whole module, in which what has been written is the body of `run`.
    pub fn module(&self, parameters: &str) -> String {
        let bits = 8 * self.shape.register_bytes;
        let others: String = self.functions.values().map(String::as_str).collect();
        format!(
            "define i64 @run({parameters}) #0 {{\nentry:\n{}}}\n{others}\
             attributes #0 = {{ nounwind \"prefer-vector-width\"=\"{bits}\" \"min-legal-vector-width\"=\"{bits}\" }}\n\
             {RARE} = !{{!\"branch_weights\", i32 1, i32 100000}}\n\
             {SELDOM} = !{{!\"branch_weights\", i32 1, i32 5}}\n",
            self.text
        )
    }

    pub fn get(&self, value: Value) -> Operand {
        self.operands[value.index()].clone().expect("the verifier has seen that it is defined")
    }

    pub fn set(&mut self, value: Value, operand: Operand) {
        self.operands[value.index()] = Some(operand);
    }

    /// A new name with the type of `value`.
    pub fn fresh_for(&mut self, value: Value) -> Operand {
        Operand::new(self.fresh("%v"), self.program.type_of(value).scalar, self.varying[value.index()])
    }

    pub fn fresh(&mut self, prefix: &str) -> Name {
        self.names += 1;
        format!("{prefix}{}", self.names).into()
    }

    pub fn emit(&mut self, instruction: &str) -> Name {
        let name = self.fresh("%v");
        statement!(self, "{name} = {instruction}");
        name
    }

    pub fn statement(&mut self, instruction: &str) {
        self.block_len += 1;
        _ = writeln!(self.text, "  {instruction}");
    }

    pub fn open_block(&mut self, label: &Name) {
        _ = writeln!(self.text, "{label}:");
        self.block = label.clone();
        self.block_len = 0;
    }

    /// Ends the open block with a jump, and returns its label.
    pub fn jump(&mut self, label: &str) -> Name {
        statement!(self, "br label %{label}");
        self.block.clone()
    }

    /// Goes to `label` if the `i1` holds, which is rare, and else goes on in a new block.
    pub fn leave_if(&mut self, condition: &str, label: &str) {
        let next = self.fresh("on");
        statement!(self, "br i1 {condition}, label %{label}, label %{next}, !prof {RARE}");
        self.open_block(&next);
    }

    /// Calls a function of the module, whose body `write` writes the first time. Each argument has its type, its name in
    /// that body and its value.
    pub fn call(&mut self, name: &str, result: &str, args: &[[&str; 3]], write: impl FnOnce(&mut Self)) -> Name {
        let list =
            |part: usize| args.iter().map(|arg| format!("{} {}", arg[0], arg[part])).collect::<Vec<_>>().join(", ");
        if !self.functions.contains_key(name) {
            let outer = (mem::take(&mut self.text), self.block.clone(), self.block_len, self.running.take());
            self.open_block(&"entry".into());
            write(self);
            let function = format!("define internal fastcc {result} @{name}({}) #0 {{\n{}}}\n", list(1), self.text);
            self.functions.insert(name.to_owned(), function);
            (self.text, self.block, self.block_len, self.running) = outer;
        }
        self.invoke(&format!("fastcc {result}"), name, &list(2))
    }

    /// Calls a function of LLVM's own. Each argument has its type and its value.
    pub fn intrinsic(&mut self, name: &str, result: &str, args: &[[&str; 2]]) -> Name {
        let name = format!("llvm.{name}");
        let types: Vec<&str> = args.iter().map(|arg| arg[0]).collect();
        self.functions
            .entry(name.clone())
            .or_insert_with(|| format!("declare {result} @{name}({})\n", types.join(", ")));
        self.invoke(result, &name, &args.iter().map(|arg| arg.join(" ")).collect::<Vec<_>>().join(", "))
    }

    fn invoke(&mut self, result: &str, name: &str, args: &str) -> Name {
        let call = format!("call {result} @{name}({args})");
        if result.ends_with("void") {
            self.statement(&call);
            return "".into();
        }
        self.emit(&call)
    }
}

/// Types, and moving between scalars and vectors.
impl Writer<'_> {
    /// The type of a lane, and of an entry in memory.
    pub fn element(&self, scalar: Scalar) -> &'static str {
        match (scalar, self.shape.real_bytes) {
            (Scalar::Real, 4) => "float",
            (Scalar::Real, _) => "double",
            (Scalar::Mask, 4) => "i32",
            (Scalar::Mask | Scalar::Int, _) => "i64",
        }
    }

    /// A vector of `element` if it is varying, and else `element`.
    pub fn shaped(&self, element: &str, is_varying: bool) -> String {
        if is_varying { self.vector(element) } else { element.to_owned() }
    }

    pub fn vector(&self, element: &str) -> String {
        format!("<{} x {element}>", self.shape.lanes)
    }

    pub fn ty(&self, operand: &Operand) -> String {
        match operand {
            Operand { scalar: Scalar::Mask, is_varying: false, .. } => "i1".to_owned(),
            _ => self.shaped(self.element(operand.scalar), operand.is_varying),
        }
    }

    /// How the name of an intrinsic spells a type.
    pub fn suffix(&self, element: &str, is_varying: bool) -> String {
        let element = match element {
            "float" => "f32",
            "double" => "f64",
            other => other,
        };
        if is_varying { format!("v{}{element}", self.shape.lanes) } else { element.to_owned() }
    }

    pub fn real(&self, value: f64) -> Operand {
        let rounded = if self.shape.real_bytes == 4 { f64::from(value as f32) } else { value };
        Operand::new(format!("0x{:016X}", rounded.to_bits()).into(), Scalar::Real, false)
    }

    /// Converts between element types with the instruction `op`, unless they are the same.
    pub fn cast(&mut self, op: &str, name: &Name, [from, to]: [&str; 2], is_varying: bool) -> Name {
        if from == to {
            return name.clone();
        }
        emit!(self, "{op} {} {name} to {}", self.shaped(from, is_varying), self.shaped(to, is_varying))
    }

    /// The operand as a vector.
    pub fn spread(&mut self, operand: &Operand) -> Operand {
        if operand.is_varying {
            return operand.clone();
        }
        let element = self.element(operand.scalar);
        let lane = match (operand.scalar, &*operand.name) {
            (Scalar::Mask, "true") => "-1".into(),
            (Scalar::Mask, "false") => "0".into(),
            (Scalar::Mask, _) => self.cast("sext", &operand.name, ["i1", element], false),
            _ => operand.name.clone(),
        };
        let name = if lane.starts_with('%') {
            let vector = self.vector(element);
            let first = emit!(self, "insertelement {vector} poison, {element} {lane}, i32 0");
            emit!(self, "shufflevector {vector} {first}, {vector} poison, {} zeroinitializer", self.vector("i32"))
        } else {
            format!("splat ({element} {lane})").into()
        };
        Operand::new(name, operand.scalar, true)
    }

    pub fn spread_if(&mut self, is_varying: bool, operand: &Operand) -> Operand {
        if is_varying { self.spread(operand) } else { operand.clone() }
    }

    /// The operands, which are all vectors if one is.
    pub fn alike<const N: usize>(&mut self, operands: [&Operand; N]) -> [Operand; N] {
        let is_varying = operands.iter().any(|operand| operand.is_varying);
        operands.map(|operand| self.spread_if(is_varying, operand))
    }

    /// The mask for an `i1`, or for a vector of them.
    pub fn mask_from(&mut self, truths: Name, is_varying: bool) -> Operand {
        let element = if is_varying { self.element(Scalar::Mask) } else { "i1" };
        Operand::new(self.cast("sext", &truths, ["i1", element], is_varying), Scalar::Mask, is_varying)
    }

    /// The reverse of [`mask_from`](Self::mask_from).
    pub fn truths(&mut self, mask: &Operand) -> Name {
        if mask.is_varying {
            emit!(self, "icmp slt {} {mask}, zeroinitializer", self.ty(mask))
        } else {
            mask.name.clone()
        }
    }

    /// An `i64` with a bit for each lane where a mask holds.
    pub fn bits(&mut self, mask: &Operand) -> Name {
        let mask = self.spread(mask);
        let truths = self.truths(&mask);
        let word = format!("i{}", self.shape.lanes);
        let bits = emit!(self, "bitcast {} {truths} to {word}", self.vector("i1"));
        self.cast("zext", &bits, [&word, "i64"], false)
    }

    /// An `i1` that says whether a mask holds in any lane. Its registers are joined first, so that one test serves.
    pub fn any(&mut self, mask: &Operand) -> Name {
        if !mask.is_varying {
            return mask.name.clone();
        }
        let element = self.element(Scalar::Mask);
        let mut joined = mask.name.clone();
        let mut lanes = self.shape.lanes;
        while lanes * self.shape.real_bytes > self.shape.register_bytes {
            let whole = format!("<{lanes} x {element}>");
            lanes /= 2;
            let [low, high] = [0, lanes].map(|first| {
                emit!(
                    self,
                    "shufflevector {whole} {joined}, {whole} poison, <{lanes} x i32> {}",
                    counting("i32", first, lanes)
                )
            });
            joined = emit!(self, "or <{lanes} x {element}> {low}, {high}");
        }
        let truths = emit!(self, "icmp slt <{lanes} x {element}> {joined}, zeroinitializer");
        let bits = emit!(self, "bitcast <{lanes} x i1> {truths} to i{lanes}");
        emit!(self, "icmp ne i{lanes} {bits}, 0")
    }

    /// The mask of the lanes that run.
    pub fn running_mask(&self) -> Operand {
        self.running.clone().unwrap_or_else(|| Operand::mask(true))
    }

    /// The lanes that run and where `mask` holds.
    pub fn among_running(&mut self, mask: &Operand) -> Operand {
        match self.running.clone() {
            Some(running) => self.infix("and", &running, mask),
            None => mask.clone(),
        }
    }
}

/// The constant vector of `len` integers from `first` up.
pub fn counting(element: &str, first: usize, len: usize) -> String {
    let lanes: Vec<String> = (first..first + len).map(|lane| format!("{element} {lane}")).collect();
    format!("<{}>", lanes.join(", "))
}

//! Making a program, instruction by instruction.

use std::mem;
use std::sync::Arc;

use crate::program::{Instruction, Region};
use crate::verify::{self, Author, MAX_DEPTH};
use crate::{
    Binary, Block, Comparison, Data, Error, Integer, Op, Parameter, Place, Program, Scalar, Slice, Type, Value,
};

/// Appends instructions to the innermost open region. It takes anything, and [`finish`](Self::finish) says what is
/// wrong.
#[derive(Debug, Default)]
pub struct Builder {
    /// The place in the user's source that new instructions get.
    pub place: Option<Place>,
    types: Vec<Type>,
    current: Vec<Instruction>,
    enclosing: Vec<Vec<Instruction>>,
}

impl Builder {
    /// The verified program with these outputs.
    pub fn finish(mut self, inputs: usize, outputs: Vec<Value>, data: Data) -> Result<Program, Error> {
        let body = Region { params: Vec::new(), instructions: mem::take(&mut self.current), yields: outputs };
        let program =
            Program { inputs, body, types: self.types, data: Arc::new(data), tape: None, is_differentiable: true };
        verify::verify(&program, Author::FrontEnd).map(|()| program)
    }

    /// Adds an operation without regions, and returns its result if it has one.
    pub fn instruction(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let types: Vec<Type> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let result = op.result(&types).map(|ty| self.fresh(ty));
        self.append(op, args.to_vec(), result.into_iter().collect(), Vec::new());
        result
    }

    /// Adds an operation that has a result. That of one which has none is never defined, so it cannot be read.
    pub fn value(&mut self, op: Op, args: &[Value]) -> Value {
        self.instruction(op, args).unwrap_or_else(|| self.fresh(Type::REAL))
    }

    pub fn real(&mut self, value: f64) -> Value {
        self.value(Op::real(value), &[])
    }

    pub fn int(&mut self, value: i64) -> Value {
        self.value(Op::Int(value), &[])
    }

    /// A length or an index, as an integer.
    pub fn index(&mut self, value: usize) -> Value {
        self.int(value as i64)
    }

    pub fn mask(&mut self, value: bool) -> Value {
        self.value(Op::Mask(value), &[])
    }

    pub fn zero(&mut self, scalar: Scalar) -> Value {
        match scalar {
            Scalar::Real => self.real(0.0),
            Scalar::Mask => self.mask(false),
            Scalar::Int => self.int(0),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.value(Op::Binary(op), &[a, b])
    }

    pub fn integer(&mut self, op: Integer, a: Value, b: Value) -> Value {
        self.value(Op::Integer(op), &[a, b])
    }

    /// `start + offset`.
    pub fn offset(&mut self, start: Value, offset: usize) -> Value {
        let offset = self.index(offset);
        self.integer(Integer::Add, start, offset)
    }

    pub fn compare(&mut self, op: Comparison, a: Value, b: Value) -> Value {
        self.value(Op::Compare(op), &[a, b])
    }

    pub fn select(&mut self, on: Value, yes: Value, no: Value) -> Value {
        self.value(Op::Select, &[on, yes, no])
    }

    /// The real 1 if `on` holds, and else 0.
    pub fn indicator(&mut self, on: Value) -> Value {
        let one = self.real(1.0);
        let zero = self.real(0.0);
        self.select(on, one, zero)
    }

    pub fn array(&mut self, scalar: Scalar, len: usize) -> Value {
        self.value(Op::Array(scalar, len), &[])
    }

    pub fn load(&mut self, array: Value, index: Value) -> Value {
        self.value(Op::Load, &[array, index])
    }

    pub fn store(&mut self, array: Value, index: Value, value: Value) {
        self.instruction(Op::Store, &[array, index, value]);
    }

    /// A scalar that can be assigned to, at first 0. It is an array of one entry, which `passes::simplify` turns into
    /// plain values.
    pub fn variable(&mut self, scalar: Scalar) -> Value {
        self.array(scalar, 1)
    }

    pub fn get(&mut self, variable: Value) -> Value {
        let first = self.int(0);
        self.load(variable, first)
    }

    pub fn set(&mut self, variable: Value, value: Value) {
        let first = self.int(0);
        self.store(variable, first, value);
    }

    pub fn block(&mut self, block: Block, detached: bool, slices: &[Slice]) {
        let args: Vec<Value> = slices.iter().flat_map(|slice| [slice.array, slice.start]).collect();
        self.instruction(Op::Block { block, detached }, &args);
    }

    /// An [`Op::If`]. `arm` is called with true and then with false, and returns what that arm yields.
    pub fn branch(&mut self, on: Value, mut arm: impl FnMut(&mut Self, bool) -> Vec<Value>) -> Vec<Value> {
        let place = self.place;
        let arms = [true, false].map(|holds| {
            self.open();
            let yields = arm(self, holds);
            self.close(Vec::new(), yields)
        });
        self.place = place;
        self.nest(Op::If, vec![on], arms.into())
    }

    /// An [`Op::Loop`], whose `state` begins with `go`. `lap` takes the index and the state, and returns the next state.
    pub fn repeat(
        &mut self,
        count: Value,
        state: &[Value],
        lap: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let place = self.place;
        let args = [&[count], state].concat();
        let params = self.fresh_like(&args);
        self.open();
        let yields = lap(self, params[0], &params[1..]);
        let body = self.close(params, yields);
        self.place = place;
        self.nest(Op::Loop, args, vec![body])
    }

    /// A loop of `count` laps without state. `lap` takes the index.
    pub fn counted(&mut self, count: Value, lap: impl FnOnce(&mut Self, Value)) {
        let go = self.mask(true);
        self.repeat(count, &[go], |builder, index, _| {
            lap(builder, index);
            vec![go]
        });
    }

    /// A loop that samples end. One that would pass the lap limit fails with `reason`.
    pub fn repeat_while(
        &mut self,
        reason: Value,
        state: &[Value],
        lap: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let limit = self.value(Op::Parameter(Parameter::LapLimit), &[]);
        let results = self.repeat(limit, state, lap);
        if let Some(&go) = results.first() {
            self.instruction(Op::Fail, &[go, reason]);
        }
        results
    }

    /// The type of a value. One from another builder counts as real, until the verifier meets it.
    pub fn type_of(&self, value: Value) -> Type {
        self.types.get(value.index()).copied().unwrap_or(Type::REAL)
    }
}

/// What passes and the parser need.
impl Builder {
    /// Gives `pass` the body of `program`, and makes what it appends and returns the new body and its yields.
    pub(crate) fn rewrite(mut program: Program, pass: impl FnOnce(&mut Self, Region) -> Vec<Value>) -> Program {
        let mut builder = Self { types: program.types, ..Self::default() };
        let yields = pass(&mut builder, program.body);
        program.body = Region { params: Vec::new(), instructions: builder.current, yields };
        program.types = builder.types;
        program
    }

    pub(crate) fn fresh(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }

    pub(crate) fn fresh_like(&mut self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.fresh(self.type_of(value))).collect()
    }

    pub(crate) fn depth(&self) -> usize {
        self.enclosing.len()
    }

    pub(crate) fn open(&mut self) {
        self.enclosing.push(mem::take(&mut self.current));
    }

    pub(crate) fn close(&mut self, params: Vec<Value>, yields: Vec<Value>) -> Region {
        // The verifier refuses such a program long before it gets here, and dropping it must not overflow the stack.
        if self.depth() > 2 * MAX_DEPTH {
            self.current.clear();
        }
        let instructions = mem::replace(&mut self.current, self.enclosing.pop().unwrap_or_default());
        Region { params, instructions, yields }
    }

    /// Adds an `If` or a `Loop`, and returns its results.
    pub(crate) fn nest(&mut self, op: Op, args: Vec<Value>, regions: Vec<Region>) -> Vec<Value> {
        let results = self.fresh_like(regions.first().map_or(&[], |region| &region.yields));
        self.append(op, args, results.clone(), regions);
        results
    }

    pub(crate) fn append(&mut self, op: Op, args: Vec<Value>, results: Vec<Value>, regions: Vec<Region>) {
        self.keep(Instruction { op, args, results, regions, place: self.place });
    }

    /// Adds an instruction as it is.
    pub(crate) fn keep(&mut self, instruction: Instruction) {
        self.current.push(instruction);
    }

    pub(crate) fn keep_all(&mut self, instructions: Vec<Instruction>) {
        self.current.extend(instructions);
    }

    /// The instructions that `build` appends, which are taken out again.
    pub(crate) fn aside(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Instruction> {
        self.open();
        build(self);
        self.close(Vec::new(), Vec::new()).instructions
    }

    /// Appends the instructions of a region, after `replace` has had the chance to append others for each. It says
    /// whether it did.
    pub(crate) fn replace_all(
        &mut self,
        instructions: Vec<Instruction>,
        replace: &mut impl FnMut(&mut Self, &Instruction) -> bool,
    ) {
        for mut instruction in instructions {
            self.place = instruction.place;
            if replace(self, &instruction) {
                continue;
            }
            for region in &mut instruction.regions {
                let inner = mem::take(&mut region.instructions);
                region.instructions = self.aside(|builder| builder.replace_all(inner, replace));
            }
            self.keep(instruction);
        }
    }

    /// The scalars that some yields stand for.
    pub(crate) fn scalars(&mut self, yields: &[Value]) -> Vec<Value> {
        let mut scalars = Vec::new();
        for &value in yields {
            let Some(len) = self.type_of(value).len else {
                scalars.push(value);
                continue;
            };
            for entry in 0..len {
                let index = self.index(entry);
                scalars.push(self.load(value, index));
            }
        }
        scalars
    }
}

//! Checking scopes, types and limits, so that passes and lowerings can rely on them.

use std::collections::HashMap;

use crate::program::{Instruction, Region};
use crate::text::Line;
use crate::{Block, Call, Condition, Error, Op, Place, Program, Scalar, Slice, Type, Value};

/// Passes recurse into regions. This depth fits the 2 MiB stack of a thread.
pub const MAX_DEPTH: usize = 256;
/// An instruction takes about 200 bytes, and a derivative makes several of each.
pub const MAX_INSTRUCTIONS: usize = 1 << 21;
/// The inputs of a program, and the entries of all its arrays together: 128 MiB for one sample.
pub const MAX_MEMORY: usize = 1 << 24;

/// Who made a program.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Author {
    /// Its constant indices must be in range.
    FrontEnd,
    /// Folding may have made a constant of an index that is out of range in an arm that never runs.
    Pass,
}

pub(crate) fn verify(program: &Program, author: Author) -> Result<(), Error> {
    if program.inputs > MAX_MEMORY {
        return Err(Error::new(format!("it has {} inputs, above the limit of {MAX_MEMORY}", program.inputs), None));
    }
    let mut verifier = Verifier {
        program,
        author,
        scopes: vec![Scope::Unseen; program.types.len()],
        integers: HashMap::new(),
        instructions: 0,
        memory: 0,
        place: None,
    };
    verifier.region(&program.body, 0)?;
    match program.body.yields.iter().find(|&&output| program.type_of(output).scalar != Scalar::Real) {
        Some(&output) => Err(Error::new(format!("the output {output} is {}, not real", program.type_of(output)), None)),
        None => Ok(()),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Unseen,
    Visible,
    Ended,
}

struct Verifier<'a> {
    program: &'a Program,
    author: Author,
    scopes: Vec<Scope>,
    integers: HashMap<Value, i64>,
    instructions: usize,
    memory: usize,
    /// The last place that an instruction had, which is the nearest to one that has none.
    place: Option<Place>,
}

fn list(types: &[Type]) -> String {
    format!("({})", types.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
}

fn expect(what: &str, found: &[Type], wanted: &[Type]) -> Result<(), String> {
    if found == wanted { Ok(()) } else { Err(format!("{what} are {}, not {}", list(found), list(wanted))) }
}

impl Verifier<'_> {
    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.program.type_of(value)).collect()
    }

    fn are_visible(&self, values: &[Value]) -> Result<(), String> {
        values.iter().try_for_each(|value| match self.scopes.get(value.index()) {
            Some(Scope::Visible) => Ok(()),
            Some(Scope::Ended) => Err(format!("{value} is read outside the region that defines it")),
            Some(Scope::Unseen) | None => Err(format!("{value} is not defined")),
        })
    }

    fn define(&mut self, values: &[Value]) -> Result<(), String> {
        values.iter().try_for_each(|value| match std::mem::replace(&mut self.scopes[value.index()], Scope::Visible) {
            Scope::Unseen => Ok(()),
            _ => Err(format!("{value} is defined twice")),
        })
    }

    fn region(&mut self, region: &Region, depth: usize) -> Result<(), Error> {
        self.define(&region.params).map_err(|message| Error::new(message, self.place))?;
        for instruction in &region.instructions {
            self.place = instruction.place.or(self.place);
            let place = self.place;
            let blame = |message| Error::new(format!("in `{}`: {message}", Line(instruction)), place);
            self.are_visible(&instruction.args).and_then(|()| self.limits(instruction, depth)).map_err(blame)?;
            instruction.regions.iter().try_for_each(|inner| self.region(inner, depth + 1))?;
            self.instruction(instruction).and_then(|()| self.define(&instruction.results)).map_err(blame)?;
        }
        self.are_visible(&region.yields).map_err(|message| Error::new(format!("in a yield: {message}"), self.place))?;
        let own = region.instructions.iter().flat_map(|instruction| &instruction.results);
        region.params.iter().chain(own).for_each(|value| self.scopes[value.index()] = Scope::Ended);
        Ok(())
    }

    fn limits(&mut self, instruction: &Instruction, depth: usize) -> Result<(), String> {
        self.instructions += 1;
        if let Op::Array(_, len) = instruction.op {
            self.memory = self.memory.saturating_add(len);
        }
        if depth >= MAX_DEPTH && !instruction.regions.is_empty() {
            Err(format!("branches and loops are nested deeper than the limit of {MAX_DEPTH}"))
        } else if self.instructions > MAX_INSTRUCTIONS {
            Err(format!("the program passes the limit of {MAX_INSTRUCTIONS} instructions"))
        } else if self.memory > MAX_MEMORY {
            Err(format!("the arrays pass the limit of {MAX_MEMORY} entries"))
        } else {
            Ok(())
        }
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<(), String> {
        let Instruction { op, args, regions, .. } = instruction;
        let types = self.types(args);
        let results = self.types(&instruction.results);
        expect("the arguments", &types, &signature(*op, &types)?)?;
        let region_count = match op {
            Op::If => 2,
            Op::Loop => 1,
            _ => 0,
        };
        if regions.len() != region_count {
            return Err(format!("it has {} regions, not {region_count}", regions.len()));
        }
        for region in regions {
            expect("the parameters", &self.types(&region.params), if *op == Op::Loop { &types } else { &[] })?;
            expect("the yields", &self.types(&region.yields), if *op == Op::Loop { &types[1..] } else { &results })?;
            expect("the results", &results, &self.types(&region.yields))?;
            if results.iter().any(|result| result.len.is_some()) {
                return Err("an array cannot be yielded".into());
            }
        }
        if regions.is_empty() {
            expect("the results", &results, op.result(&types).as_slice())?;
        }
        if matches!(op, Op::Mark(_) | Op::Record(_)) && instruction.place.is_none() {
            return Err("a condition needs a place".into());
        }
        if let Op::Call(call) = *op {
            self.call(call, instruction)?;
        }
        if let Op::Int(value) = op {
            self.integers.insert(instruction.results[0], *value);
        }
        if self.author == Author::Pass {
            return Ok(());
        }
        self.indices(*op, args).and_then(|()| self.overlaps(*op, args))
    }

    fn call(&self, call: Call, Instruction { args, place, .. }: &Instruction) -> Result<(), String> {
        let callee = self.program.data.callees.get(call.callee);
        let callee = callee.ok_or_else(|| format!("there is no callee number {}", call.callee))?;
        let arrays = call.purpose.lengths(&**callee).map(|len| Type { scalar: Scalar::Real, len: Some(len) });
        expect("the arguments", &self.types(args), &arrays)?;
        if args[0] == args[1] {
            return Err("its target is its source".into());
        }
        place.map(|_| ()).ok_or_else(|| "a call needs a place".into())
    }

    /// Checks that a block operation reads nothing that it has written, as far as constants show it.
    fn overlaps(&self, op: Op, args: &[Value]) -> Result<(), String> {
        let Op::Block { block, .. } = op else { return Ok(()) };
        let slices = Slice::all(args);
        let lengths = block.lengths();
        let range = |slice: usize| {
            self.integers.get(&slices[slice].start).map(|&start| start as usize..start as usize + lengths[slice])
        };
        let Some(target) = range(0) else { return Ok(()) };
        let overlaps = |&slice: &usize| {
            let other = range(slice).filter(|other| slices[slice].array == slices[0].array && !other.is_empty());
            other.is_some_and(|other| {
                other.start < target.end && target.start < other.end && (slice, &other) != (1, &target)
            })
        };
        (1..slices.len()).find(overlaps).map_or(Ok(()), |slice| Err(format!("its target overlaps slice {}", slice + 1)))
    }

    /// Checks the indices that are constants, and that slices can fit their arrays.
    fn indices(&self, op: Op, args: &[Value]) -> Result<(), String> {
        let Program { inputs, data, .. } = self.program;
        let size = |array: Value| self.program.type_of(array).size();
        let fits = |start: Value, len: usize, size: usize| match self.integers.get(&start) {
            Some(&start) if start < 0 || (start as usize).saturating_add(len) > size => {
                Err(format!("{len} entries from index {start} are out of range for {size}"))
            }
            _ if len > size => Err(format!("{len} entries do not fit in {size}")),
            _ => Ok(()),
        };
        match op {
            Op::Input => fits(args[0], 1, *inputs),
            Op::RealData => fits(args[0], 1, data.reals.len()),
            Op::IntData => fits(args[0], 1, data.integers.len()),
            Op::Fail => fits(args[1], 1, data.reasons.len()),
            Op::Load | Op::Store => fits(args[1], 1, size(args[0])),
            Op::Block { block: Block::Gather { len, .. }, .. } => {
                fits(args[1], len, size(args[0])).and_then(|()| fits(args[3], len, data.integers.len()))
            }
            Op::Block { block, .. } => (Slice::all(args).into_iter().zip(block.lengths()))
                .try_for_each(|(slice, len)| fits(slice.start, len, size(slice.array))),
            _ => Ok(()),
        }
    }
}

/// The types of the arguments that `op` takes. Where it has a choice, the one that is nearest to `found`.
fn signature(op: Op, found: &[Type]) -> Result<Vec<Type>, String> {
    const REAL: Type = Type::REAL;
    const MASK: Type = Type::MASK;
    const INT: Type = Type::INT;
    let scalar = |index: usize| found.get(index).map_or(REAL, |ty| Type::of(ty.scalar));
    let array = |index: usize| {
        let array = found.get(index).copied().filter(|ty| ty.len.is_some());
        array.ok_or_else(|| format!("argument {} must be an array", index + 1))
    };
    Ok(match op {
        Op::Real(_) | Op::Int(_) | Op::Mask(_) | Op::Parameter(_) | Op::Array(..) | Op::Pop(_) => Vec::new(),
        Op::Input | Op::RealData | Op::IntData | Op::Draw(_) | Op::ToReal => vec![INT],
        Op::Unary(_) | Op::ToInt | Op::Detach | Op::Hold => vec![REAL],
        Op::Binary(_) => vec![REAL; 2],
        Op::Function(function) => vec![REAL; function.arity()],
        Op::Depend => vec![REAL; 3],
        Op::Score => vec![REAL; 4],
        Op::Integer(_) => vec![INT; 2],
        Op::Compare(_) => vec![if scalar(0) == INT { INT } else { REAL }; 2],
        Op::And | Op::Or => vec![MASK; 2],
        Op::Not | Op::If => vec![MASK],
        Op::Select => vec![MASK, scalar(1), scalar(1)],
        Op::Load => vec![array(0)?, INT],
        Op::Store => vec![array(0)?, INT, scalar(0)],
        Op::Call(_) => vec![array(0)?, array(1)?],
        Op::Push => vec![scalar(0)],
        Op::Fail => vec![MASK, INT],
        Op::Mark(Condition::Comparison) => vec![REAL, REAL, MASK],
        Op::Mark(Condition::Floor) => vec![REAL],
        Op::Record(condition) => [vec![MASK], signature(Op::Mark(condition), found)?].concat(),
        Op::Loop => [INT, MASK].into_iter().chain((2..found.len()).map(scalar)).collect(),
        Op::Block { block, .. } => {
            let lacks_matrix = matches!(block, Block::Solve(_)) && found.len() <= 6;
            let mut types = Vec::new();
            for slice in 0..block.lengths().len() - usize::from(lacks_matrix) {
                types.extend([Type { scalar: Scalar::Real, ..array(2 * slice)? }, INT]);
            }
            types
        }
    })
}

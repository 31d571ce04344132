//! Evaluating a program of the IR on a batch, as the drivers evaluate compiled Rust.

use std::sync::{Arc, OnceLock};

use mollifier_ir::interpreter::{self, Fault, LANES, Launch, Library, Recorded, Results, Source};
use mollifier_ir::llvm::Compiler;
use mollifier_ir::passes::Setting;
use mollifier_ir::{Cause, Condition, Error, Program, passes};

use super::called;
use super::executable::Executable;
use super::{
    Answers, Batch, Conditions, Failure, Kernel, MemoryBound, Mode, Notes, Precision, Scoring, Structured, Taint, Width,
};
use crate::backend::{Draw, Function, MAX_LANES, Packed};
use crate::backends::forward::DIRECTIONS;
use crate::conditions::Tag;
use crate::{memory_bound, random, session};

/// One sample's tape may take 1 GiB, and its record about as much.
const MOST_TAPED: usize = 1 << 27;
const MOST_RECORDED: usize = 1 << 25;

/// The code for one purpose, which is made when it is first needed.
type Lazy = OnceLock<Result<Executable, Error>>;

/// A program, with what the passes have made of it.
#[derive(Debug)]
pub struct Interpreted {
    program: Program,
    compiler: Option<Arc<dyn Compiler>>,
    values: Lazy,
    forward: Lazy,
    reverse: Lazy,
    record: Lazy,
    margin: Lazy,
    /// That of each source of `record`.
    tags: OnceLock<Vec<Tag>>,
    /// In `f64`, and in `f32`.
    structures: [OnceLock<Result<Arc<Structured>, String>>; 2],
    /// The program with the scores of its draws, if it draws.
    scored: Option<Program>,
    surrogate: OnceLock<Result<Box<Surrogate>, Error>>,
}

#[derive(Debug)]
struct Surrogate {
    code: Interpreted,
    innovations: usize,
    is_reached: bool,
}

impl Interpreted {
    pub fn new(program: Program, compiler: Option<Arc<dyn Compiler>>) -> Self {
        let [values, forward, reverse, record, margin] = Default::default();
        let scored = program.draws().then(|| program.clone());
        Self {
            program: passes::unscored(program),
            compiler,
            values,
            forward,
            reverse,
            record,
            margin,
            tags: OnceLock::new(),
            structures: Default::default(),
            scored,
            surrogate: OnceLock::new(),
        }
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn structure(&self, precision: Precision) -> Result<Arc<Structured>, String> {
        let analyse = || Structured::new(self.program.clone(), precision, self.compiler.clone()).map(Arc::new);
        self.structures[usize::from(precision == Precision::F32)].get_or_init(analyse).clone()
    }

    fn code<'a>(
        &self,
        lazy: &'a Lazy,
        batch: &Batch<'_>,
        pass: fn(Program) -> Result<Program, Error>,
    ) -> Result<&'a Executable, Failure> {
        if batch.inputs != self.program.inputs() {
            let cause = format!("it takes {} inputs, not {}", self.program.inputs(), batch.inputs);
            return Err(Failure { index: 0, cause: cause.into() });
        }
        let made =
            lazy.get_or_init(|| pass(self.program.clone()).map(|made| Executable::new(made, self.compiler.clone())));
        made.as_ref().map_err(|error| Failure { index: 0, cause: error.clone().into() })
    }

    /// Writes the values of each point, and their gradients if the batch wants them.
    pub fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let outputs = self.program.outputs();
        answers.resize(batch, outputs);
        if !batch.gradients {
            return run(self.code(&self.values, batch, |program| Ok(passes::values(program)))?, batch, 0, answers).1;
        }
        let inputs = batch.inputs;
        let len = batch.len();
        let mut outcomes = Vec::new();
        if self.program.calls() || batch.mode.unwrap_or(Mode::cheaper(inputs, outputs)) == Mode::Reverse {
            let code = self.code(&self.reverse, batch, passes::reverse)?;
            for output in 0..outputs {
                let (results, outcome) = run(code, batch, output, answers);
                answers.gradients[output * inputs * len..][..inputs * len]
                    .copy_from_slice(&results.outputs[outputs * len..]);
                outcomes.push(outcome);
            }
        } else {
            let code = self.code(&self.forward, batch, |program| passes::forward(program, DIRECTIONS))?;
            for first in (0..inputs.max(1)).step_by(DIRECTIONS) {
                let (results, outcome) = run(code, batch, first, answers);
                let cells =
                    (first..inputs.min(first + DIRECTIONS)).flat_map(|j| (0..outputs).map(move |k| k * inputs + j));
                for (cell, slopes) in cells.zip(results.outputs.chunks(len.max(1)).skip(outputs)) {
                    answers.gradients[cell * len..][..len].copy_from_slice(slopes);
                }
                outcomes.push(outcome);
            }
        }
        // Every pass fails at the same point, and has still to write the answers before it.
        outcomes.into_iter().collect()
    }

    /// Writes the values and the conditions of each point.
    pub fn record(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let batch = &Batch { gradients: false, precision: Precision::F64, ..*batch };
        answers.resize(batch, self.program.outputs());
        answers.conditions.clear();
        let code = self.code(&self.record, batch, passes::record)?;
        let (results, outcome) = run(code, batch, 0, answers);
        let tag_of = |source: &Source| Tag::new(source.place.into(), source.condition == Condition::Floor);
        let tags = &self.tags.get_or_init(|| code.sources().iter().map(tag_of).collect())[..];
        let tag = |&Recorded { source, holds, depends_on_inputs, has_zero_side, .. }: &Recorded| {
            let tag = tags.get(source as usize).copied().unwrap_or_else(|| called::tag_of(source));
            tag.with_flags(holds, depends_on_inputs, has_zero_side & !depends_on_inputs)
        };
        let dependence = &results.outputs[answers.values.len()..];
        for i in 0..outcome.as_ref().map_or_else(|failure| failure.index, |()| batch.len()) {
            let record = results.records.get(i).map_or(&[][..], Vec::as_slice);
            let mut conditions = Conditions::recycled();
            conditions.extend(record.iter().map(tag), record.iter().map(|recorded| recorded.margin));
            conditions.constant_outputs = dependence.chunks(batch.len()).filter(|row| !row[i].is_nan()).count();
            answers.conditions.push(conditions);
        }
        outcome
    }

    /// Answers as a loss with gradients would whose only output at point `i` is the margin of its condition `indices[i]`.
    pub fn margin_gradients(&self, batch: &Batch<'_>, indices: &[usize], answers: &mut Answers) -> Result<(), Failure> {
        let len = batch.len();
        answers.resize(&Batch { gradients: true, ..*batch }, 1);
        let code = self.code(&self.margin, batch, |program| passes::reverse(passes::margin(program)))?;
        let coordinates = (0..batch.inputs).flat_map(|j| &batch.points[j * batch.stride..][..len]);
        let points: Vec<f64> = coordinates.copied().chain(indices.iter().map(|&index| index as f64)).collect();
        let extended = Batch { points: &points, stride: len, precision: Precision::F64, ..*batch };
        let (results, outcome) = run(code, &extended, 0, answers);
        let (counts, gradients) = results.outputs[len..].split_at(len);
        answers.gradients.copy_from_slice(&gradients[..batch.inputs * len]);
        let finished = outcome.as_ref().map_or_else(|failure| failure.index, |()| len);
        match (0..finished).find(|&i| indices[i] as f64 >= counts[i]) {
            Some(index) => {
                Err(Failure { index, cause: format!("its run has no condition number {}", indices[index]).into() })
            }
            None => outcome,
        }
    }

    fn surrogate(&self) -> Result<&Surrogate, Failure> {
        let made = self.surrogate.get_or_init(|| {
            let passes::Surrogate { program, innovations, is_reached } =
                passes::surrogate(self.scored.as_ref().unwrap_or(&self.program).clone())?;
            Ok(Box::new(Surrogate { code: Self::new(program, self.compiler.clone()), innovations, is_reached }))
        });
        made.as_deref().map_err(|error| Failure { index: 0, cause: error.clone().into() })
    }

    /// Whether an input may reach the parameter of a draw.
    pub fn may_reach_draws(&self) -> bool {
        self.scored.is_some() && self.surrogate().is_ok_and(|surrogate| surrogate.is_reached)
    }

    /// Answers as [`Scoring`] describes.
    pub fn score(&self, batch: &Batch<'_>, scoring: &Scoring<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let Surrogate { code, innovations, .. } = self.surrogate()?;
        let len = batch.len();
        let own = batch.inputs * len;
        let inputs = batch.inputs + Setting::COUNT + innovations;
        let mut points: Vec<f64> =
            (0..batch.inputs).flat_map(|j| &batch.points[j * batch.stride..][..len]).copied().collect();
        points.resize(inputs * len, 0.0);
        scoring.prepare(batch, self.program.outputs() + innovations, answers);
        let mut outcomes = Vec::new();
        for number in 0..scoring.surrogates.len().max(1) {
            let surrogate = scoring.surrogates.get(number);
            if let Some(surrogate) = surrogate {
                let rows = points[own..].chunks_mut(len);
                rows.zip(settings(surrogate, scoring.taint)).for_each(|(row, setting)| row.fill(setting));
            }
            let extended = &Batch { points: &points, stride: len, inputs, precision: Precision::F64, ..*batch };
            let executable = match surrogate {
                Some(_) => code.code(&code.reverse, extended, passes::reverse)?,
                None => code.code(&code.values, extended, |program| Ok(passes::values(program)))?,
            };
            let (results, outcome) = run(executable, extended, 0, &mut Answers::default());
            let (values, gradient) = results.outputs[len..].split_at(answers.values.len());
            answers.values.copy_from_slice(values);
            answers.notes.drew |= results.drew;
            if surrogate.is_some() {
                for j in (0..batch.inputs).filter(|&j| scoring.is_wanted[j]) {
                    answers.gradients[number * own + j * len..][..len].copy_from_slice(&gradient[j * len..][..len]);
                }
            }
            outcomes.push(outcome);
        }
        outcomes.into_iter().collect()
    }
}

/// The further inputs of a surrogate's program.
fn settings(surrogate: &super::Surrogate, taint: Taint) -> impl Iterator<Item = f64> {
    let mut settings = [0.0; Setting::COUNT];
    settings[Setting::Output as usize] = surrogate.output.unwrap_or(0) as f64;
    settings[Setting::Weight as usize] = surrogate.output.is_some().into();
    settings[Setting::Baseline as usize] = surrogate.baseline;
    settings[Setting::TaintsConditions as usize] = taint.on_conditions();
    settings[Setting::TaintsEdges as usize] = taint.on_edges();
    settings[Setting::TaintsParameters as usize] = taint.on_parameters();
    settings.into_iter().chain(surrogate.coefficients.iter().copied()).chain(std::iter::repeat(0.0))
}

/// Runs `code`, whose first outputs become the values of `answers`.
fn run(
    code: &Executable,
    batch: &Batch<'_>,
    direction: usize,
    answers: &mut Answers,
) -> (Results, Result<(), Failure>) {
    let bound = MemoryBound::current();
    let launch = Launch {
        points: batch.points,
        stride: batch.stride,
        streams: batch.streams,
        lap_limit: batch.lap_limit,
        direction,
        most_taped: bound.links.min(MOST_TAPED),
        most_recorded: bound.conditions.min(MOST_RECORDED),
        library: &Elementary { width: batch.width, precision: batch.precision },
    };
    let mut results = Results::default();
    let outcome = code.run(batch.precision, &launch, &mut results);
    let values = answers.values.len();
    answers.values.copy_from_slice(&results.outputs[..values]);
    answers.notes.merge(Notes { read: results.hidden_jump, diverged: None, drew: results.drew });
    let explained =
        |interpreter::Failure { sample, fault }| Failure { index: sample, cause: explain(fault, batch).into() };
    (results, outcome.map_err(explained))
}

fn explain(fault: Fault, batch: &Batch<'_>) -> String {
    match fault {
        Fault::Reason(reason) => match reason.cause {
            Cause::Message(message) => format!("{message} (at {})", reason.place),
            Cause::LapLimit => session::lap_limit_message(reason.place, batch.lap_limit),
        },
        Fault::Malformed(error) => error.to_string(),
        Fault::Memory(error) => {
            memory_bound::note_passed();
            error.to_string()
        }
    }
}

/// The functions and the draws of the compiled back ends.
struct Elementary {
    width: Width,
    precision: Precision,
}

impl Library for Elementary {
    fn function(&self, function: Function, x: &mut [f64; LANES], y: &[f64; LANES], lanes: usize) {
        struct Call<'a>(Function, &'a mut [f64; LANES], &'a [f64; LANES], usize);
        impl Kernel for Call<'_> {
            type Output = ();
            fn run<P: Packed>(self) {
                let Self(function, x, y, lanes) = self;
                P::vectorize(
                    #[inline(always)]
                    || {
                        for first in (0..lanes).step_by(P::LEN) {
                            P::load(&x[first..]).apply(function, P::load(&y[first..])).store(&mut x[first..]);
                        }
                    },
                );
            }
        }
        self.width.dispatch_in(self.precision, Call(function, x, y, lanes));
    }

    fn draw(&self, draw: Draw, streams: &[u64], positions: &[u64], out: &mut [f64]) {
        struct Call<'a>(Draw, &'a [u64], &'a [u64], &'a mut [f64]);
        impl Kernel for Call<'_> {
            type Output = ();
            fn run<P: Packed>(self) {
                let Self(draw, streams, positions, out) = self;
                P::vectorize(
                    #[inline(always)]
                    || {
                        for (first, out) in (0..).step_by(MAX_LANES).zip(out.chunks_mut(MAX_LANES)) {
                            random::draws::<P>(draw, &streams[first..], &positions[first..], out);
                        }
                    },
                );
            }
        }
        self.width.dispatch_in(self.precision, Call(draw, streams, positions, out));
    }
}

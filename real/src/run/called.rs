//! What a program of the IR calls: compiled Rust, or another program.
//!
//! Each condition gets the place of the call, since that is the line which a user wrote. It keeps its own site too, so two conditions
//! of one call are never taken for each other.

use std::sync::OnceLock;

use mollifier_ir::interpreter::Recorded;
use mollifier_ir::{Answer, Callee, Error, Points, Program, Purpose, Refusal, passes};

use super::{Answers, Batch, DEFAULT_LAP_LIMIT, Failure, Interpreted, Mode, Precision, Recorder, Width};
use crate::conditions::Tag;
use crate::place_id::PlaceId;

/// The tag of a condition that [`Recorder::record_call`] gave, without its flags.
pub(super) fn tag_of(source: u32) -> Tag {
    let code = source - Recorded::CALLED;
    Tag::new(PlaceId(code >> 1), code & 1 == 1)
}

type Work<'a> = &'a dyn Fn(&Batch<'_>, &mut Answers) -> Result<(), Failure>;

/// Runs `work` on the points as a batch, in `f64`.
fn answer(points: &Points<'_>, work: Work<'_>) -> Result<Answers, Refusal> {
    let batch = Batch {
        points: points.numbers,
        stride: points.len,
        inputs: points.numbers.len() / points.len,
        streams: &vec![0; points.len],
        gradients: false,
        mode: Some(Mode::Reverse),
        precision: Precision::F64,
        width: Width::best(),
        lap_limit: DEFAULT_LAP_LIMIT,
        is_tentative: false,
    };
    let mut answers = Answers::default();
    work(&batch, &mut answers)
        .map_err(|Failure { index, cause }| Refusal { point: index, message: cause.to_string() })?;
    Ok(answers)
}

fn record(points: &Points<'_>, work: Work<'_>, outputs: &mut [f64], records: &mut [Vec<Recorded>]) -> Answer {
    let answers = answer(points, work)?;
    outputs.copy_from_slice(&answers.values);
    // Making an id takes a lock, and a callee has few sites.
    let mut ids: Vec<[PlaceId; 2]> = Vec::new();
    for (record, conditions) in records.iter_mut().zip(&answers.conditions) {
        for condition in conditions.iter() {
            let own = condition.place_id();
            let known = ids.iter().position(|pair| pair[0] == own).unwrap_or_else(|| {
                ids.push([own, own.called_from(points.place)]);
                ids.len() - 1
            });
            record.push(Recorded {
                source: Recorded::CALLED + (ids[known][1].0 << 1 | u32::from(condition.is_floor())),
                margin: condition.margin(),
                holds: !condition.is_floor() && condition.outcome() == 1.0,
                has_zero_side: condition.compares_with_zero(),
                depends_on_inputs: condition.depends_on_inputs(),
            });
        }
    }
    Ok(answers.notes.read)
}

impl Recorder<'_> {
    /// Answers [`Callee::record`](mollifier_ir::Callee::record).
    pub fn record_call(self, points: &Points<'_>, outputs: &mut [f64], records: &mut [Vec<Recorded>]) -> Answer {
        record(points, &|batch, answers| self.record(batch, answers), outputs, records)
    }

    /// Answers [`Callee::margin_gradients`](mollifier_ir::Callee::margin_gradients).
    pub fn margin_gradients_of_call(self, points: &Points<'_>, indices: &[usize], gradients: &mut [f64]) -> Answer {
        let answers = answer(points, &|batch, answers| self.margin_gradients(batch, indices, answers))?;
        gradients.copy_from_slice(&answers.gradients);
        Ok(None)
    }
}

/// A program as a callee. A kernel takes the program itself, and the CPU interprets it in `f64`.
#[derive(Debug)]
pub(crate) struct TracedCallee {
    code: Interpreted,
    adjoint: OnceLock<Result<Interpreted, Error>>,
}

impl TracedCallee {
    pub(crate) fn new(program: Program) -> Self {
        Self { code: Interpreted::new(program, None), adjoint: OnceLock::new() }
    }
}

fn evaluate(code: &Interpreted, points: &Points<'_>, outputs: &mut [f64]) -> Answer {
    outputs.copy_from_slice(&answer(points, &|batch, answers| code.evaluate(batch, answers))?.values);
    Ok(None)
}

impl Callee for TracedCallee {
    fn inputs(&self) -> usize {
        self.code.program().inputs()
    }

    fn outputs(&self) -> usize {
        self.code.program().outputs()
    }

    fn operations(&self) -> f64 {
        self.code.program().operations()
    }

    fn evaluate(&self, points: &Points<'_>, outputs: &mut [f64]) -> Answer {
        evaluate(&self.code, points, outputs)
    }

    fn pull_back(&self, points: &Points<'_>, outputs: &[f64], weights: &[f64], gradients: &mut [f64]) -> Answer {
        let derive = || passes::serving(self.code.program().clone(), Purpose::Adjoint);
        let adjoint = self.adjoint.get_or_init(|| derive().map(|program| Interpreted::new(program, None)));
        let adjoint = adjoint.as_ref().map_err(|error| Refusal { point: 0, message: error.to_string() })?;
        evaluate(adjoint, &Points { numbers: &[points.numbers, outputs, weights].concat(), ..*points }, gradients)
    }

    fn record(&self, points: &Points<'_>, outputs: &mut [f64], records: &mut [Vec<Recorded>]) -> Answer {
        record(points, &|batch, answers| self.code.record(batch, answers), outputs, records)
    }

    fn margin_gradients(&self, points: &Points<'_>, indices: &[usize], gradients: &mut [f64]) -> Answer {
        let answers = answer(points, &|batch, answers| self.code.margin_gradients(batch, indices, answers))?;
        gradients.copy_from_slice(&answers.gradients);
        Ok(None)
    }

    fn program(&self, _: Purpose) -> Result<Program, String> {
        Ok(self.code.program().clone())
    }

    fn is_subroutine(&self) -> bool {
        true
    }
}

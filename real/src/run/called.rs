//! The conditions of compiled Rust that a program of the IR calls.
//!
//! Each gets the place of the call, since that is the line which a user wrote. It keeps its own site too, so two conditions
//! of one call are never taken for each other.

use mollifier_ir::interpreter::Recorded;
use mollifier_ir::{Answer, Points, Refusal};

use super::{Answers, Batch, DEFAULT_LAP_LIMIT, Failure, Mode, Precision, Recorder, Width};
use crate::conditions::Tag;
use crate::place_id::PlaceId;

/// The tag of a condition that [`Recorder::record_call`] gave, without its flags.
pub(super) fn tag_of(source: u32) -> Tag {
    let code = source - Recorded::CALLED;
    Tag::new(PlaceId(code >> 1), code & 1 == 1)
}

/// Runs `work` on the points as a batch, in `f64`.
fn answer(
    points: &Points<'_>,
    work: &dyn Fn(&Batch<'_>, &mut Answers) -> Result<(), Failure>,
) -> Result<Answers, Refusal> {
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

impl Recorder<'_> {
    /// Answers [`Callee::record`](mollifier_ir::Callee::record).
    pub fn record_call(self, points: &Points<'_>, outputs: &mut [f64], records: &mut [Vec<Recorded>]) -> Answer {
        let answers = answer(points, &|batch, answers| self.record(batch, answers))?;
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

    /// Answers [`Callee::margin_gradients`](mollifier_ir::Callee::margin_gradients).
    pub fn margin_gradients_of_call(self, points: &Points<'_>, indices: &[usize], gradients: &mut [f64]) -> Answer {
        let answers = answer(points, &|batch, answers| self.margin_gradients(batch, indices, answers))?;
        gradients.copy_from_slice(&answers.gradients);
        Ok(None)
    }
}

//! The kernel that answers a batch of given points: with values, gradients, conditions, margins or terms.

use std::ops::Range;

use mollifier_ir::cuda::{CALLER, Lowered, RECORD_ENTRY};
use mollifier_ir::{Condition as Kind, Error as ProgramError, Program, passes};
use mollifier_real::run::{Answers, Batch, DIRECTIONS, Mode, PlaceId, Wanted};
use mollifier_real::{Condition, Conditions, Precision};

use super::device_loss::DeviceLoss;
use super::kernel::{Frame, Kernel, THREADS};
use super::loaded::Loaded;
use crate::accelerator::Task;
use crate::loss::cancel::is_cancelled;
use crate::{Error, Result};

/// As in `points.cu` and the IR's `support.c`.
const FIRST_RESULT: usize = 2;
const FINISHED: f64 = 0.0;
const TAPE_TOO_SHORT: f64 = 2.0;

/// What is copied to and from one launch stays within 256 MiB, unless one block needs more.
const MOST_WORDS: usize = 1 << 25;
/// The conditions of one run. One block's records then take 800 MB.
const MOST_RECORDED: usize = 1 << 17;

/// What a kernel gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Values,
    Forward,
    Reverse,
    Record,
    Margins,
    /// Those of the structure with this id.
    Terms(u64),
}

impl Purpose {
    pub fn of(task: Task<'_>, batch: &Batch<'_>, outputs: usize) -> Self {
        match task {
            Task::Evaluate if !batch.gradients => Self::Values,
            Task::Evaluate => match batch.mode.unwrap_or(Mode::cheaper(batch.inputs, outputs)) {
                Mode::Forward => Self::Forward,
                Mode::Reverse => Self::Reverse,
            },
            Task::Record => Self::Record,
            Task::Margins(_) => Self::Margins,
            Task::Terms(structure) => Self::Terms(structure.id),
        }
    }

    pub fn precision(self, batch: &Batch<'_>) -> Precision {
        if matches!(self, Self::Record | Self::Margins) { Precision::F64 } else { batch.precision }
    }

    /// What the trace must serve.
    pub fn wanted(self) -> Wanted {
        match self {
            Self::Values | Self::Terms(_) => Wanted::Values,
            Self::Forward | Self::Reverse => Wanted::Derivatives,
            Self::Record | Self::Margins => Wanted::Conditions,
        }
    }

    pub fn loss(self, program: Program) -> Result<DeviceLoss, ProgramError> {
        match self {
            Self::Values | Self::Terms(_) => DeviceLoss::new(program, None),
            Self::Forward => DeviceLoss::new(program, Some(Mode::Forward)),
            Self::Reverse => DeviceLoss::new(program, Some(Mode::Reverse)),
            Self::Record => DeviceLoss::lowered(passes::record(program)?, None, 1),
            Self::Margins => DeviceLoss::lowered(passes::reverse(passes::margin(program))?, None, 1),
        }
    }
}

pub fn kernel(loss: &DeviceLoss, precision: Precision) -> Kernel {
    let directions = if loss.mode == Some(Mode::Forward) { DIRECTIONS } else { 1 };
    let macros = vec![("PASSES", loss.passes), ("DIRECTIONS", directions)];
    let frame =
        Frame { macros, text: include_str!("points.cu").to_owned(), entries: 0, integers: Vec::new(), precision };
    frame.around(Some(loss), loss.program.inputs(), 0)
}

/// The first point of a batch that has no answer.
#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Failed(usize),
    /// It has more conditions than can be recorded.
    TooLarge(usize),
}

/// Such a kernel on a card.
pub struct Evaluation {
    pub kernel: Loaded,
    mode: Option<Mode>,
    /// The rows of one pass, and of all.
    results: usize,
    rows: usize,
    /// Those of the loss itself, and then the same as each caller places them.
    sources: Vec<Vec<(Kind, PlaceId)>>,
    /// The room in each point's record. It grows with what the runs need.
    record_len: usize,
}

impl Evaluation {
    pub fn new(kernel: Loaded, loss: &DeviceLoss) -> Self {
        let results = loss.program.outputs();
        let Lowered { sources, callers, .. } = &loss.lowered;
        let own: Vec<_> = sources.iter().map(|source| (source.condition, PlaceId::from(source.place))).collect();
        let called = |&caller| own.iter().map(|&(kind, place)| (kind, place.called_from(caller))).collect();
        let sources = [own.clone()].into_iter().chain(callers.iter().map(called)).collect();
        Self { kernel, mode: loss.mode, results, rows: results * loss.passes, sources, record_len: 0 }
    }

    /// Writes the answers of a loss with so many `outputs`, up to the ending if there is one.
    pub fn answer(
        &mut self,
        task: Task<'_>,
        batch: &Batch<'_>,
        outputs: usize,
        answers: &mut Answers,
    ) -> Result<Option<Ending>> {
        let len = batch.len();
        let mut table = vec![0.0; self.rows * len];
        if let Task::Record = task {
            answers.conditions.clear();
        }
        answers.notes.drew |= self.kernel.draws;
        let ending = self.run(task, batch, &mut table, &mut answers.conditions)?;
        let rows = |first: usize, count: usize| &table[first * len..][..count * len];
        match task {
            Task::Evaluate => {
                answers.resize(batch, outputs);
                answers.values.copy_from_slice(rows(0, outputs));
                for (entry, slopes) in answers.gradients.chunks_mut(len).enumerate() {
                    let output = entry / batch.inputs;
                    let input = entry % batch.inputs;
                    let (pass, row) = match self.mode {
                        Some(Mode::Reverse) => (output, input),
                        _ => (input / DIRECTIONS, input % DIRECTIONS * outputs + output),
                    };
                    slopes.copy_from_slice(rows(pass * self.results + outputs + row, 1));
                }
            }
            Task::Terms(_) => {
                answers.resize(batch, self.results);
                answers.values.copy_from_slice(&table);
            }
            Task::Record => {
                answers.resize(&Batch { gradients: false, ..*batch }, outputs);
                answers.values.copy_from_slice(rows(0, outputs));
                for (point, conditions) in answers.conditions.iter_mut().enumerate() {
                    let dependence = rows(outputs, outputs).chunks(len);
                    conditions.constant_outputs = dependence.filter(|row| !row[point].is_nan()).count();
                }
            }
            Task::Margins(indices) => {
                answers.resize(&Batch { gradients: true, ..*batch }, 1);
                answers.values.copy_from_slice(rows(0, 1));
                answers.gradients.copy_from_slice(rows(2, batch.inputs));
                // The count of a point that has no answer is 0.
                let lacks_it = |(&index, &count): (&usize, &f64)| index as f64 >= count;
                return Ok(indices.iter().zip(rows(1, 1)).position(lacks_it).map(Ending::Failed));
            }
        }
        Ok(ending)
    }

    /// Fills a `table` with a column for each point, in short launches.
    fn run(
        &mut self,
        task: Task<'_>,
        batch: &Batch<'_>,
        table: &mut [f64],
        records: &mut Vec<Conditions>,
    ) -> Result<Option<Ending>> {
        let mut done = 0;
        while done < batch.len() {
            if is_cancelled() {
                return Err(Error::Cancelled);
            }
            let left = batch.len() - done;
            let record_words = RECORD_ENTRY * self.record_len;
            let words = FIRST_RESULT + self.rows + record_words;
            let wanted = left.div_ceil(THREADS).min(MOST_WORDS / (THREADS * (words + batch.inputs))).max(1);
            let blocks = self.kernel.next_blocks(wanted as u64, 1, 0)?;
            let count = left.min(blocks * THREADS);
            let mut results = vec![0.0; words * count];
            self.kernel.launch(&self.parameters(task, batch, done..done + count), blocks, 1, &mut results)?;

            let (statuses, results) = results.split_at(count);
            let (recorded, results) = results.split_at(count);
            let (rows, entries) = results.split_at(self.rows * count);
            let is_too_large = |point: usize| recorded[point] > MOST_RECORDED as f64;
            let finished = (0..count).take_while(|&point| statuses[point] == FINISHED && !is_too_large(point)).count();
            if statuses.get(finished) == Some(&TAPE_TOO_SHORT) {
                self.kernel.lengthen_tape()?;
                continue;
            }
            let longest = recorded[..finished].iter().copied().fold(0.0, f64::max) as usize;
            if longest > self.record_len {
                // Other points take other paths, and a little room to spare saves their launch a repeat.
                self.record_len = longest + longest / 4;
                continue;
            }
            for (whole, part) in table.chunks_mut(batch.len()).zip(rows.chunks(count)) {
                whole[done..][..finished].copy_from_slice(&part[..finished]);
            }
            if let Task::Record = task {
                let record = |point: usize| &entries[point * record_words..][..RECORD_ENTRY * recorded[point] as usize];
                records.extend((0..finished).map(|point| self.conditions(record(point))));
            }
            done += finished;
            if finished < count {
                return Ok(Some(if statuses[finished] == FINISHED {
                    Ending::TooLarge(done)
                } else {
                    Ending::Failed(done)
                }));
            }
        }
        Ok(None)
    }

    fn parameters(&self, task: Task<'_>, batch: &Batch<'_>, points: Range<usize>) -> Vec<u64> {
        let lap_limit = batch.lap_limit.min(i64::MAX as u64);
        let mut words = vec![points.len() as u64, lap_limit, self.kernel.tape as u64, self.record_len as u64];
        words.extend(&batch.streams[points.clone()]);
        for j in 0..batch.inputs {
            words.extend(batch.points[j * batch.stride..][points.clone()].iter().map(|x| x.to_bits()));
        }
        if let Task::Margins(indices) = task {
            words.extend(indices[points].iter().map(|&index| (index as f64).to_bits()));
        }
        words
    }

    fn conditions(&self, record: &[f64]) -> Conditions {
        let mut conditions = Conditions::default();
        for &[tag, left, right] in record.as_chunks::<RECORD_ENTRY>().0 {
            let sources = &self.sources[(tag as u64 / CALLER) as usize];
            let tag = (tag as u64 % CALLER) as usize;
            let holds = tag & 2 != 0;
            let depends_on_inputs = tag & 1 != 0;
            conditions.push(match sources[tag >> 2] {
                (Kind::Comparison, place) => Condition::comparison(place, [left, right], holds, depends_on_inputs),
                (Kind::Floor, place) => Condition::floor(place, left, depends_on_inputs),
            });
        }
        conditions
    }
}

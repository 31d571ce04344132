//! What each purpose of a call asks of its callee. The interpreter and machine code both come here.

use std::panic::{AssertUnwindSafe, Location, catch_unwind};

use num_traits::Float;

use super::Recorded;
use super::registers::{Mask, convert, lanes_of};
use crate::{Callee, Place, Points, Purpose, Refusal};

/// One call in a program, with where its arrays start in memory. Each of their entries is a row of `lanes` reals.
#[derive(Clone, Copy, Debug)]
pub struct CallSite<'a> {
    pub callee: &'a dyn Callee,
    pub purpose: Purpose,
    pub place: Place,
    pub target: usize,
    pub source: usize,
    pub lanes: usize,
}

/// What a call found beside its target.
#[derive(Debug, Default)]
pub struct Findings {
    /// Those of each lane that ran, in order, if the purpose is to record.
    pub records: Vec<Vec<Recorded>>,
    pub hidden_jump: Option<&'static Location<'static>>,
}

impl CallSite<'_> {
    /// Makes the call for the `running` lanes. If it is refused, the point of that is a lane, and nothing is written.
    pub fn run<T: Float>(&self, memory: &mut [T], running: Mask) -> Result<Findings, Refusal> {
        let lanes: Vec<usize> = lanes_of(running).collect();
        let [target_len, source_len] = self.purpose.lengths(self.callee);
        let mut source = Table::zeros(source_len, lanes.len());
        let mut target = Table::zeros(target_len, lanes.len());
        if lanes.is_empty() {
            return Ok(Findings::default());
        }
        for (row, entries) in source.numbers.chunks_mut(lanes.len()).zip(memory[self.source..].chunks(self.lanes)) {
            row.iter_mut().zip(&lanes).for_each(|(number, &lane)| *number = convert(entries[lane]));
        }
        let mut invocation =
            Invocation { site: self, is_single: size_of::<T>() == size_of::<f32>(), findings: Findings::default() };
        // Nothing can unwind through machine code.
        catch_unwind(AssertUnwindSafe(|| invocation.run(&source, &mut target)))
            .unwrap_or_else(|_| Err(Refusal { point: 0, message: "the code that it calls panicked".into() }))
            .map_err(|refusal| Refusal { point: lanes[refusal.point], ..refusal })?;
        for (row, entries) in target.numbers.chunks(lanes.len()).zip(memory[self.target..].chunks_mut(self.lanes)) {
            row.iter().zip(&lanes).for_each(|(&number, &lane)| entries[lane] = convert(number));
        }
        Ok(invocation.findings)
    }
}

/// Rows with a number for each of `len` points.
struct Table {
    numbers: Vec<f64>,
    len: usize,
}

impl Table {
    fn zeros(rows: usize, len: usize) -> Self {
        Self { numbers: vec![0.0; rows * len], len }
    }

    fn rows(&self, first: usize, count: usize) -> &[f64] {
        &self.numbers[first * self.len..][..count * self.len]
    }

    fn at(&mut self, row: usize, point: usize) -> &mut f64 {
        &mut self.numbers[row * self.len + point]
    }

    /// The table of these points alone.
    fn part(&self, points: &[usize]) -> Self {
        let numbers = self.numbers.chunks(self.len).flat_map(|row| points.iter().map(|&point| row[point]));
        Self { numbers: numbers.collect(), len: points.len() }
    }

    /// Calls `update` with each entry of the first rows at these points, the same of `part`, and its point.
    fn merge(&mut self, points: &[usize], part: &Self, update: &dyn Fn(&mut f64, f64, usize)) {
        for (row, own) in self.numbers.chunks_mut(self.len).zip(part.numbers.chunks(part.len)) {
            points.iter().zip(own).for_each(|(&point, &number)| update(&mut row[point], number, point));
        }
    }
}

struct Invocation<'a> {
    site: &'a CallSite<'a>,
    is_single: bool,
    findings: Findings,
}

type Ask<'a> = &'a mut dyn FnMut(&Points<'_>, &Table, &mut [f64]) -> crate::Answer;

impl Invocation<'_> {
    fn run(&mut self, source: &Table, target: &mut Table) -> Result<(), Refusal> {
        let callee = self.site.callee;
        let inputs = callee.inputs();
        match self.site.purpose {
            Purpose::Value => {
                self.ask(source, &mut target.numbers, &mut |points, _, outputs| callee.evaluate(points, outputs))
            }
            Purpose::Adjoint => self.pull_back(source, target),
            Purpose::Record => {
                let mut records = vec![Vec::new(); source.len];
                self.ask(source, &mut target.numbers, &mut |points, _, outputs| {
                    callee.record(points, outputs, &mut records)
                })?;
                for (record, dependence) in records.iter_mut().zip(source.rows(inputs, 1)) {
                    record.iter_mut().for_each(|condition| condition.depends_on_inputs &= dependence.is_nan());
                }
                self.findings.records = records;
                Ok(())
            }
            Purpose::Watch => self.watch(source, target),
            Purpose::WatchAdjoint => {
                self.pull_back(source, target)?;
                self.add_margin_gradients(source, target)
            }
        }
    }

    /// Calls the callee on the first rows of `source`.
    fn ask(&mut self, source: &Table, results: &mut [f64], ask: Ask<'_>) -> Result<(), Refusal> {
        let numbers = source.rows(0, self.site.callee.inputs());
        let points = Points { numbers, len: source.len, is_single: self.is_single, place: self.site.place };
        let hidden_jump = ask(&points, source, results)?;
        self.findings.hidden_jump = self.findings.hidden_jump.into_iter().chain(hidden_jump).min();
        Ok(())
    }

    /// The same for the `chosen` points alone. It gives this many rows for them, unless there are none.
    fn ask_for(&mut self, source: &Table, chosen: &[usize], rows: usize, ask: Ask<'_>) -> Result<Table, Refusal> {
        let mut results = Table::zeros(rows, chosen.len());
        if chosen.is_empty() {
            return Ok(Table { len: 1, ..results });
        }
        let outcome = self.ask(&source.part(chosen), &mut results.numbers, ask);
        outcome.map_err(|refusal| Refusal { point: chosen[refusal.point], ..refusal })?;
        Ok(results)
    }

    /// The rows at which an adjoint's source has the outputs, and their weights.
    fn adjoint_rows(&self) -> [usize; 2] {
        let [inputs, all] = self.site.purpose.lengths(self.site.callee);
        [inputs, inputs.midpoint(all)]
    }

    /// It leaves out the points without a weight, which most are in the sweep of a margin.
    fn pull_back(&mut self, source: &Table, target: &mut Table) -> Result<(), Refusal> {
        let callee = self.site.callee;
        let [first_output, first] = self.adjoint_rows();
        let weights = source.rows(first, callee.outputs());
        let has_weight = |&point: &usize| weights.iter().skip(point).step_by(source.len).any(|&weight| weight != 0.0);
        let chosen: Vec<usize> = (0..source.len).filter(has_weight).collect();
        let gradients = self.ask_for(source, &chosen, callee.inputs(), &mut |points, part, gradients| {
            let [outputs, weights] = [first_output, first].map(|row| part.rows(row, callee.outputs()));
            callee.pull_back(points, outputs, weights, gradients)
        })?;
        target.merge(&chosen, &gradients, &|entry, slope, _| *entry = slope);
        Ok(())
    }

    fn watch(&mut self, source: &Table, target: &mut Table) -> Result<(), Refusal> {
        let callee = self.site.callee;
        let outputs = callee.outputs();
        let indices = source.rows(callee.inputs(), 1);
        let (waiting, done): (Vec<usize>, Vec<usize>) = (0..source.len).partition(|&point| indices[point] >= 0.0);
        let values = self.ask_for(source, &done, outputs, &mut |points, _, values| callee.evaluate(points, values))?;
        target.merge(&done, &values, &|entry, value, _| *entry = value);

        let mut records = vec![Vec::new(); waiting.len()];
        let values = self
            .ask_for(source, &waiting, outputs, &mut |points, _, values| callee.record(points, values, &mut records))?;
        target.merge(&waiting, &values, &|entry, value, _| *entry = value);
        for (&point, record) in waiting.iter().zip(&records) {
            *target.at(outputs, point) = record.get(indices[point] as usize).map_or(0.0, |found| found.margin);
            *target.at(outputs + 1, point) = record.len() as f64;
        }
        Ok(())
    }

    fn add_margin_gradients(&mut self, source: &Table, target: &mut Table) -> Result<(), Refusal> {
        let callee = self.site.callee;
        let inputs = callee.inputs();
        let weights = source.rows(self.adjoint_rows()[1] + callee.outputs(), 1);
        let chosen: Vec<usize> = (0..source.len).filter(|&point| weights[point] != 0.0).collect();
        let gradients = self.ask_for(source, &chosen, inputs, &mut |points, part, gradients| {
            let indices: Vec<usize> = part.rows(inputs, 1).iter().map(|&index| index as usize).collect();
            callee.margin_gradients(points, &indices, gradients)
        })?;
        target.merge(&chosen, &gradients, &|entry, slope, point| *entry += weights[point] * slope);
        Ok(())
    }
}

//! The records of a batch of rollouts.

use std::ops::RangeInclusive;

use super::engine::Factory;
use super::grid::Group;
use super::workspace::Action;
use super::{Fault, Grid, Rollouts, Simulator};
use crate::rigid::RigidError;

/// The record at which some sample of a group failed, and why.
struct Failure {
    record: usize,
    cause: Fault,
}

impl Simulator {
    /// Runs rollouts on this thread. The first of the `records` must hold each sample's start.
    ///
    /// If the records' stride from step to step is 0, each replaces the one before, and only the last is read.
    ///
    /// A sample that diverges, or meets an input that is not finite, is marked in `diverged`. Its records are NaN from
    /// the next one on, and the other samples are as they would be without it.
    ///
    /// # Panics
    /// If a grid is too short.
    pub fn run(
        &self,
        rollouts: &Rollouts<'_>,
        records: &mut Grid<&mut [f64]>,
        diverged: &mut [bool],
    ) -> Result<(), RigidError> {
        diverged[..rollouts.samples].fill(false);
        // Samples, and the record from which they are still to run.
        let mut pending = vec![((0..rollouts.samples).collect::<Vec<usize>>(), 0)];
        while let Some((mut samples, first)) = pending.pop() {
            if samples.is_empty() || first > rollouts.steps {
                continue;
            }
            let factory = self.factory(samples.len(), Some(self.precision));
            pending.push((samples.split_off(factory.lanes.min(samples.len())), first));
            let Err(Failure { record, .. }) =
                self.attempt(factory, rollouts, &samples, first..=rollouts.steps, records)
            else {
                continue;
            };
            // A failure does not say whose it is, so each sample takes that step alone.
            let alone = self.factory(1, Some(self.precision));
            for &sample in &samples {
                match self.attempt(alone, rollouts, &[sample], record..=record, records) {
                    Ok(()) => {}
                    Err(Failure { cause: Fault::Diverged, .. }) => {
                        diverged[sample] = true;
                        self.erase(records, sample, record + 1..=rollouts.steps);
                    }
                    Err(failure) => return Err(failure.cause.into()),
                }
            }
            samples.retain(|&sample| !diverged[sample]);
            pending.push((samples, record + 1));
        }
        Ok(())
    }

    fn erase(&self, records: &mut Grid<&mut [f64]>, sample: usize, steps: RangeInclusive<usize>) {
        let len = self.record_len();
        for step in steps {
            (0..len).for_each(|entry| *records.at(sample, step, entry) = f64::NAN);
        }
    }

    /// Reads at each of these records, and writes the state that follows it.
    fn attempt(
        &self,
        factory: Factory,
        rollouts: &Rollouts<'_>,
        samples: &[usize],
        range: RangeInclusive<usize>,
        records: &mut Grid<&mut [f64]>,
    ) -> Result<(), Failure> {
        let group = Group { samples, lanes: factory.lanes };
        let state_len = self.state_len() * group.lanes;
        let parameters = self.gather_parameters(rollouts, group);
        let mut frame = self.frame(group.lanes, 0);
        let mut record = *range.start();
        records.gather(group, record, 0, &mut frame.inputs[..state_len]);
        let mut is_finite = are_finite(&parameters) && are_finite(&frame.inputs);
        let outcome = self.with_engine(factory, &parameters, &mut |engine| {
            for now in range.clone() {
                record = now;
                rollouts.check_cancelled()?;
                let step = (record < rollouts.steps).then_some(record);
                let reads = !self.sensors.is_empty() && (step.is_none() || records.step != 0);
                let action = Action { sensors: if reads { &self.sensors } else { &[] }, step };
                let control = &mut frame.inputs[state_len..];
                rollouts.ctrl.gather(group, rollouts.control_step(record), 0, control);
                // Clamping would hide a control that is not finite.
                is_finite &= are_finite(control);
                frame.readings.fill(f64::NAN);
                let outcome = match (is_finite, reads || step.is_some()) {
                    (false, _) => Err(Fault::Diverged),
                    (true, false) => Ok(()),
                    (true, true) => engine.try_run(action, &mut frame),
                };
                if reads {
                    records.scatter(group, record, self.state_len(), &frame.readings);
                }
                outcome?;
                if step.is_some() {
                    records.scatter(group, record + 1, 0, &frame.inputs[..state_len]);
                }
            }
            Ok(())
        });
        outcome.map_err(|cause| Failure { record, cause })
    }
}

fn are_finite(numbers: &[f64]) -> bool {
    numbers.iter().all(|number| number.is_finite())
}

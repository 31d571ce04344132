//! The vector-Jacobian product of a batch of rollouts.

use mollifier_real::run::directly;

use super::engine::Factory;
use super::grid::Group;
use super::workspace::Action;
use super::{Fault, Grid, Rollouts, Simulator};
use crate::description::Integrator;
use crate::rigid::RigidError;

/// A solve that may take this many iterations is taken to converge, and so not to depend on where it starts.
const AMPLE_ITERATIONS: usize = 30;

/// Where the adjoints of the inputs of [`Rollouts`] are added.
#[derive(Debug)]
pub struct Adjoints<'a> {
    /// Those of the first state, at step 0. A quaternion has four.
    pub start: Grid<&'a mut [f64]>,
    /// Those of the controls.
    pub ctrl: Grid<&'a mut [f64]>,
    /// Those of the parameters, at step 0.
    pub parameters: Grid<&'a mut [f64]>,
}

type OnGroup<'a> = &'a mut dyn FnMut(Factory, &[usize], usize) -> Result<(), Fault>;

impl Simulator {
    /// Adds to `adjoints` the gradient of `Σ seeds·records`, on this thread. Of the `records`, which [`run`](Self::run)
    /// wrote, only the states are read.
    ///
    /// For a sample that diverged, only the records before that count, and of their seeds only those that are finite.
    /// So a loss that masks such a sample gets zeros from it.
    ///
    /// # Panics
    /// If a grid is too short.
    pub fn pull_back(
        &self,
        rollouts: &Rollouts<'_>,
        records: Grid<&[f64]>,
        seeds: Grid<&[f64]>,
        adjoints: &mut Adjoints<'_>,
    ) -> Result<(), RigidError> {
        self.each_group(rollouts, records, &mut |factory, samples, last| {
            self.sweep(rollouts, factory, (samples, last), [records, seeds], adjoints)
        })
    }

    /// Writes the Jacobians of the first step, on this thread. Their rows are the steps of `jacobians`: one for each
    /// number of the next `qpos`, `qvel` and `act`. The columns are the state and then the controls. Nothing is written
    /// for a sample that diverges.
    ///
    /// # Panics
    /// If a grid is too short.
    pub fn jacobians(
        &self,
        rollouts: &Rollouts<'_>,
        records: Grid<&[f64]>,
        jacobians: &mut Grid<&mut [f64]>,
    ) -> Result<(), RigidError> {
        self.each_group(rollouts, records, &mut |factory, samples, last| {
            if last == 0 {
                return Ok(());
            }
            rollouts.check_cancelled()?;
            let group = Group { samples, lanes: factory.lanes };
            let mut frame = self.frame(group.lanes, self.state_len() - self.model.nv());
            for (row, adjoints) in frame.adjoints.iter_mut().enumerate() {
                adjoints[row * group.lanes..][..group.lanes].fill(1.0);
            }
            let action = Action { sensors: &[], step: Some(0) };
            self.gather_inputs(rollouts, records, (group, 0), action, &mut frame.inputs);
            let parameters = self.gather_parameters(rollouts, group);
            self.with_engine(factory, &parameters, &mut |engine| engine.try_run(action, &mut frame))?;
            frame.adjoints.iter().enumerate().for_each(|(row, adjoints)| jacobians.scatter(group, row, 0, adjoints));
            Ok(())
        })
    }

    /// Calls `work` with each group of samples, and their last finite record. One that diverged is alone.
    fn each_group(&self, rollouts: &Rollouts<'_>, records: Grid<&[f64]>, work: OnGroup<'_>) -> Result<(), RigidError> {
        let is_finite =
            |sample: usize, record: usize| (0..self.state_len()).all(|j| records.get(sample, record, j).is_finite());
        let mut whole = Vec::with_capacity(rollouts.samples);
        for sample in 0..rollouts.samples {
            match (0..=rollouts.steps).rfind(|&record| is_finite(sample, record)) {
                Some(last) if last == rollouts.steps => whole.push(sample),
                Some(last) => work(self.factory(1, None), &[sample], last)?,
                None => {}
            }
        }
        let mut rest = &whole[..];
        while !rest.is_empty() {
            let factory = self.factory(rest.len(), None);
            let (samples, others) = rest.split_at(factory.lanes.min(rest.len()));
            work(factory, samples, rollouts.steps)?;
            rest = others;
        }
        Ok(())
    }

    /// The state and the controls at a record. A solve starts from its result, if the next record holds that.
    fn gather_inputs(
        &self,
        rollouts: &Rollouts<'_>,
        records: Grid<&[f64]>,
        (group, record): (Group<'_>, usize),
        action: Action<'_>,
        inputs: &mut [f64],
    ) {
        let (state, control) = inputs.split_at_mut(self.state_len() * group.lanes);
        records.gather(group, record, 0, state);
        rollouts.ctrl.gather(group, rollouts.control_step(record), 0, control);
        let options = self.model.options();
        let converges = options.tolerance > 0.0 && options.iterations >= AMPLE_ITERATIONS;
        if action.step.is_some() && converges && options.integrator != Integrator::Rk4 {
            let first = self.state_len() - self.model.nv();
            records.gather(group, record + 1, first, &mut state[first * group.lanes..]);
        }
    }

    /// Sweeps some samples from the record `last` to their start.
    fn sweep(
        &self,
        rollouts: &Rollouts<'_>,
        factory: Factory,
        (samples, last): (&[usize], usize),
        [records, seeds]: [Grid<&[f64]>; 2],
        adjoints: &mut Adjoints<'_>,
    ) -> Result<(), Fault> {
        let group = Group { samples, lanes: factory.lanes };
        let state_len = self.state_len() * group.lanes;
        let mut frame = self.frame(group.lanes, 1);
        let mut state_seeds = vec![0.0; state_len];
        let parameters = self.gather_parameters(rollouts, group);
        let mut parameter_adjoints = vec![0.0; parameters.len()];
        self.with_engine(factory, &parameters, &mut |engine| {
            for record in (0..=last).rev() {
                rollouts.check_cancelled()?;
                seeds.gather(group, record, 0, &mut state_seeds);
                seeds.gather(group, record, self.state_len(), &mut frame.readings);
                if last < rollouts.steps {
                    let all = state_seeds.iter_mut().chain(&mut frame.readings);
                    all.filter(|seed| !seed.is_finite()).for_each(|seed| *seed = 0.0);
                }
                let sensors = if are_zero(&frame.readings) { &[][..] } else { &self.sensors };
                let action = Action { sensors, step: (!are_zero(&frame.adjoints[0][..state_len])).then_some(record) };
                if action.step.is_some() || !sensors.is_empty() {
                    self.gather_inputs(rollouts, records, (group, record), action, &mut frame.inputs);
                    engine.try_run(action, &mut frame)?;
                    adjoints.ctrl.scatter_add(group, rollouts.control_step(record), &frame.adjoints[0][state_len..]);
                }
                frame.adjoints[0].iter_mut().zip(&state_seeds).for_each(|(adjoint, seed)| *adjoint += seed);
            }
            directly(|| engine.finish(&mut parameter_adjoints)).map_err(Fault::Other)
        })?;
        adjoints.start.scatter_add(group, 0, &frame.adjoints[0][..state_len]);
        adjoints.parameters.scatter_add(group, 0, &parameter_adjoints);
        Ok(())
    }
}

fn are_zero(numbers: &[f64]) -> bool {
    numbers.iter().all(|&number| number == 0.0)
}

//! The vector-Jacobian product of a batch of rollouts.

use mollifier_real::run::directly;

use super::engine::{Action, Kit};
use super::grid::Group;
use super::{Grid, Rollouts, Simulator};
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

/// One call of [`Simulator::pull_back`].
struct Sweep<'a> {
    simulator: &'a Simulator,
    rollouts: &'a Rollouts<'a>,
    records: Grid<&'a [f64]>,
    seeds: Grid<&'a [f64]>,
}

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
        let sweep = Sweep { simulator: self, rollouts, records, seeds };
        let is_finite =
            |sample: usize, record: usize| (0..self.state_len()).all(|j| records.get(sample, record, j).is_finite());
        let mut whole = Vec::with_capacity(rollouts.samples);
        for sample in 0..rollouts.samples {
            match (0..=rollouts.steps).rfind(|&record| is_finite(sample, record)) {
                Some(last) if last == rollouts.steps => whole.push(sample),
                Some(last) => sweep.run(self.kit(1, None), &[sample], last, adjoints)?,
                None => {}
            }
        }
        let mut rest = &whole[..];
        while !rest.is_empty() {
            let kit = self.kit(rest.len(), None);
            let (samples, others) = rest.split_at(kit.lanes.min(rest.len()));
            sweep.run(kit, samples, rollouts.steps, adjoints)?;
            rest = others;
        }
        Ok(())
    }

    /// Whether a step may start its solve from the result, which the next record holds, and so save iterations.
    fn knows_solutions(&self) -> bool {
        let options = self.model.options();
        options.integrator != Integrator::Rk4 && options.tolerance > 0.0 && options.iterations >= AMPLE_ITERATIONS
    }
}

impl Sweep<'_> {
    /// Sweeps some samples from the record `last` to their start.
    fn run(&self, kit: Kit, samples: &[usize], last: usize, adjoints: &mut Adjoints<'_>) -> Result<(), RigidError> {
        let Self { simulator, rollouts, records, seeds } = *self;
        let group = Group { samples, lanes: kit.lanes };
        let state_len = simulator.state_len() * group.lanes;
        let first_guess = simulator.state_len() - simulator.model.nv();
        let mut frame = simulator.frame(group.lanes);
        frame.adjoints.resize(frame.inputs.len(), 0.0);
        let mut state_seeds = vec![0.0; state_len];
        let parameters = simulator.gather_parameters(rollouts, group);
        let mut parameter_adjoints = vec![0.0; parameters.len()];
        let outcome = simulator.with_engine(kit, &parameters, &mut |engine| {
            for record in (0..=last).rev() {
                rollouts.check_cancelled()?;
                seeds.gather(group, record, 0, &mut state_seeds);
                seeds.gather(group, record, simulator.state_len(), &mut frame.readings);
                if last < rollouts.steps {
                    let all = state_seeds.iter_mut().chain(&mut frame.readings);
                    all.filter(|seed| !seed.is_finite()).for_each(|seed| *seed = 0.0);
                }
                let reads = !are_zero(&frame.readings);
                let step = (!are_zero(&frame.adjoints[..state_len])).then_some(record);
                if reads || step.is_some() {
                    let (state, control) = frame.inputs.split_at_mut(state_len);
                    records.gather(group, record, 0, state);
                    if step.is_some() && simulator.knows_solutions() {
                        records.gather(group, record + 1, first_guess, &mut state[first_guess * group.lanes..]);
                    }
                    rollouts.ctrl.gather(group, rollouts.control_step(record), 0, control);
                    let action = Action { probes: if reads { &simulator.probes } else { &[] }, step };
                    directly(|| engine.run(action, &mut frame))?;
                    adjoints.ctrl.scatter_add(group, rollouts.control_step(record), &frame.adjoints[state_len..]);
                }
                frame.adjoints.iter_mut().zip(&state_seeds).for_each(|(adjoint, seed)| *adjoint += seed);
            }
            directly(|| engine.finish(&mut parameter_adjoints))
        });
        outcome.map_err(RigidError::Failed)?;
        adjoints.start.scatter_add(group, 0, &frame.adjoints[..state_len]);
        adjoints.parameters.scatter_add(group, 0, &parameter_adjoints);
        Ok(())
    }
}

fn are_zero(numbers: &[f64]) -> bool {
    numbers.iter().all(|&number| number == 0.0)
}

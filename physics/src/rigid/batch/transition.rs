//! Some steps under one control, as a function from a flat vector to a flat vector.

use super::{Adjoints, Grid, Rollouts, Simulator};
use crate::rigid::RigidError;

/// `repeat` steps of a [`Simulator`]. Its inputs are a state, the controls and the simulator's parameters. Its outputs
/// are the last record: the new state, and the readings there. With `repeat` 0, it only reads.
///
/// For `n` samples, number `j` of sample `i` is at `j·n + i`. A thread keeps its simulation from call to call, as long as
/// the parameters stay the same.
#[derive(Clone, Debug)]
pub struct Transition {
    /// What is simulated.
    pub simulator: Simulator,
    /// How many steps it takes.
    pub repeat: usize,
}

impl Transition {
    /// How many inputs a sample has.
    pub fn inputs(&self) -> usize {
        self.simulator.state_len() + self.simulator.model.nu() + self.simulator.parameters.len()
    }

    /// How many outputs a sample has.
    pub fn outputs(&self) -> usize {
        self.simulator.record_len()
    }

    /// The state among the inputs, and the rollouts from it.
    fn split<'a>(&self, samples: usize, inputs: &'a [f64]) -> (&'a [f64], Rollouts<'a>) {
        let (state, rest) = inputs.split_at(self.simulator.state_len() * samples);
        let (ctrl, parameters) = rest.split_at(self.simulator.model.nu() * samples);
        let [ctrl, parameters] = [ctrl, parameters].map(|numbers| Grid::by_entry(numbers, samples));
        (state, Rollouts { samples, steps: self.repeat, ctrl, parameters, is_cancelled: &|| false })
    }

    /// Writes the outputs of as many samples as `diverged` has marks. Those of a sample that diverges are NaN.
    pub fn evaluate(&self, inputs: &[f64], outputs: &mut [f64], diverged: &mut [bool]) -> Result<(), RigidError> {
        let (state, rollouts) = self.split(diverged.len(), inputs);
        outputs[..state.len()].copy_from_slice(state);
        self.simulator.run(&rollouts, &mut Grid::by_entry(outputs, diverged.len()), diverged)
    }

    /// Writes the inputs' `adjoints`, given the `outputs` that [`evaluate`](Self::evaluate) gave and their `seeds`.
    pub fn pull_back(
        &self,
        samples: usize,
        [inputs, outputs, seeds]: [&[f64]; 3],
        adjoints: &mut [f64],
    ) -> Result<(), RigidError> {
        let (state, rollouts) = self.split(samples, inputs);
        let step = self.outputs() * samples;
        let last = self.repeat * step;
        let mut records = vec![0.0; last + step];
        records[..state.len()].copy_from_slice(state);
        if self.repeat > 1 {
            let states = Simulator { sensors: Vec::new(), ..self.simulator.clone() };
            let mut grid = Grid { step, ..Grid::by_entry(&mut records[..], samples) };
            states.run(&Rollouts { steps: self.repeat - 1, ..rollouts }, &mut grid, &mut vec![false; samples])?;
        }
        records[last..].copy_from_slice(&outputs[..step]);
        let mut all_seeds = vec![0.0; last];
        all_seeds.extend_from_slice(&seeds[..step]);

        adjoints.fill(0.0);
        let (start, rest) = adjoints.split_at_mut(state.len());
        let (ctrl, parameters) = rest.split_at_mut(rollouts.ctrl.numbers.len());
        let [start, ctrl, parameters] = [start, ctrl, parameters].map(|numbers| Grid::by_entry(numbers, samples));
        let [records, seeds] = [&records[..], &all_seeds].map(|all| Grid { step, ..Grid::by_entry(all, samples) });
        self.simulator.pull_back(&rollouts, records, seeds, &mut Adjoints { start, ctrl, parameters })
    }
}

//! One rollout in plain numbers.

use std::cell::RefCell;

use mollifier_real::run::directly;
use mollifier_real::{Real, Vector};

use super::model::require_list;
use super::{RigidError, Rollout, Task};

/// Every state of one rollout.
#[derive(Clone, Debug, PartialEq)]
pub struct Trajectory {
    /// The sum of the costs.
    pub loss: f64,
    /// The least and the most Newton iterations of a solve on which a constraint acted, or zeros if none did.
    pub iterations: [usize; 2],
    steps: usize,
    timestep: f64,
    /// The lengths of `qpos`, `qvel`, the controls and the activations.
    widths: [usize; 4],
    /// Those four, for the start of each step and for the end.
    numbers: Vec<f64>,
}

impl Trajectory {
    /// How many steps it has. The methods below take 0 to this, and panic beyond.
    pub fn steps(&self) -> usize {
        self.steps
    }

    fn part(&self, step: usize, part: usize) -> &[f64] {
        assert!(step <= self.steps, "step {step} is past the end of a trajectory of {} steps", self.steps);
        let start = step * self.widths.iter().sum::<usize>() + self.widths[..part].iter().sum::<usize>();
        &self.numbers[start..][..self.widths[part]]
    }

    /// The positions after `step` steps.
    pub fn qpos(&self, step: usize) -> &[f64] {
        self.part(step, 0)
    }

    /// The velocities after `step` steps.
    pub fn qvel(&self, step: usize) -> &[f64] {
        self.part(step, 1)
    }

    /// The controls of the step that follows, or at the end those of the last.
    pub fn control(&self, step: usize) -> &[f64] {
        self.part(step, 2)
    }

    /// The activations after `step` steps.
    pub fn act(&self, step: usize) -> &[f64] {
        self.part(step, 3)
    }

    /// A header, then a line for each state with its time, positions, velocities, controls and activations.
    pub fn to_csv(&self) -> String {
        let mut text = "time".to_owned();
        for (name, width) in ["qpos", "qvel", "ctrl", "act"].into_iter().zip(self.widths) {
            text.extend((0..width).map(|i| format!(",{name}{i}")));
        }
        for step in 0..=self.steps {
            text += &format!("\n{}", step as f64 * self.timestep);
            text.extend((0..4).flat_map(|part| self.part(step, part)).map(|number| format!(",{number:?}")));
        }
        text + "\n"
    }
}

impl<T: Task> Rollout<'_, T> {
    /// Runs once at the inputs `x`, in `f64`.
    pub fn trajectory(&self, x: &[f64]) -> Result<Trajectory, RigidError> {
        require_list("x", x, self.input_count())?;
        let x = Vector::<f64>::from_slice(x);
        let widths = [self.model.nq(), self.model.nv(), self.model.nu(), self.model.na()];
        let numbers = RefCell::new(Vec::new());
        let capacity = self.steps.saturating_add(1).saturating_mul(widths.iter().sum());
        let too_long = |_| RigidError::Failed(format!("there is no memory for a trajectory of {capacity} numbers"));
        numbers.borrow_mut().try_reserve_exact(capacity).map_err(too_long)?;
        let keep = |part: &[Real<f64>]| numbers.borrow_mut().extend(part.iter().map(|number| number.to_f64()));
        let run =
            || self.run(&x, |view| [view.qpos(), view.qvel(), view.control(), view.act()].into_iter().for_each(keep));
        let (loss, [least, most]) = directly(run).map_err(RigidError::Failed)?;
        let loss = loss.to_f64();
        let iterations = [least.min(most), most].map(|count| count.to_f64() as usize);
        if !loss.is_finite() {
            return Err(RigidError::Failed(format!("the loss is {loss}")));
        }
        let timestep = self.model.options().timestep;
        Ok(Trajectory { loss, iterations, steps: self.steps, timestep, widths, numbers: numbers.into_inner() })
    }
}

//! The device for a loss that the user evaluates elsewhere.

use std::sync::{Mutex, PoisonError};

use mollifier_real::run::{Answers, Batch};

use super::threads::lock;
use crate::Points;

/// Notes the points that it is asked for, and answers with the values that were told, or with 0.
///
/// Work runs on it twice: once with no values, to learn the points, and once more with all of them.
#[derive(Debug)]
#[doc(hidden)]
pub struct AskTell<'a> {
    pub(super) outputs: usize,
    pub(super) is_noisy: bool,
    /// The outputs, point after point.
    told: &'a [Option<f64>],
    asked: Mutex<Asked>,
}

/// What [`AskTell`] was asked for.
#[derive(Debug, Default)]
#[doc(hidden)]
pub struct Asked {
    pub points: Points,
    /// The first point that lies beyond the samples. From there on, values need not be finite.
    pub first_tentative: Option<usize>,
}

#[doc(hidden)]
impl<'a> AskTell<'a> {
    pub fn new(outputs: usize, is_noisy: bool, told: &'a [Option<f64>]) -> Self {
        Self { outputs, is_noisy, told, asked: Mutex::default() }
    }

    pub fn into_asked(self) -> Asked {
        self.asked.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) {
        let mut asked = lock(&self.asked);
        let first = asked.points.len();
        if batch.is_tentative {
            asked.first_tentative.get_or_insert(first);
        }
        asked.points.extend(batch);
        answers.resize(batch, self.outputs);
        for (cell, value) in answers.values.iter_mut().enumerate() {
            let point = first + cell % batch.len();
            let output = cell / batch.len();
            *value = self.told.get(point * self.outputs + output).copied().flatten().unwrap_or(0.0);
        }
    }
}

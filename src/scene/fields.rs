//! What the tables of a scene file have in common.

use serde::Deserialize;

const MOST_STEPS: usize = 1_000_000;

/// The path of a field, and what is wrong with it.
pub type Fault = (String, String);

pub fn require(holds: bool, field: &str, problem: impl Into<String>) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err((field.to_owned(), problem.into())) }
}

/// A number of steps. It is read as a float, since some tools write every number as one.
pub fn count(field: &str, number: f64) -> Result<usize, Fault> {
    if number > MOST_STEPS as f64 {
        return Err((field.to_owned(), format!("is too large: it must be from 1 to {MOST_STEPS}, but is {number:e}")));
    }
    let is_count = number.fract() == 0.0 && number >= 1.0;
    require(is_count, field, format!("must be a whole number from 1 to {MOST_STEPS}, but is {number}"))?;
    Ok(number as usize)
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number or a list of numbers")]
pub enum Numbers {
    One(f64),
    Many(Vec<f64>),
}

impl Numbers {
    /// `len` numbers, from one for all, from `period` that repeat, or from one for each.
    pub fn expand(self, field: &str, period: usize, len: usize) -> Result<Vec<f64>, Fault> {
        let numbers = match self {
            Self::One(number) => vec![number; period],
            Self::Many(numbers) => numbers,
        };
        let repeating = if period < len { format!(", or {period} that repeat") } else { String::new() };
        let problem = format!("has {} numbers, but needs {len}{repeating}", numbers.len());
        require([period, len].contains(&numbers.len()), field, problem)?;
        require(numbers.iter().all(|number| number.is_finite()), field, "must be finite")?;
        Ok(numbers.into_iter().cycle().take(len).collect())
    }
}

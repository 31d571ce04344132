//! The box that a search stays in, and the inputs that are whole numbers.

use mollifier_core::internal::listed;

use crate::{Error, Precision, Result};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Bounds {
    /// The least and the greatest value of each input. An open side is `±f64::MAX`.
    pub ends: Vec<[f64; 2]>,
    /// The inputs that are whole numbers, in order. Their ends are too.
    pub integers: Vec<usize>,
}

impl Bounds {
    /// From no pair, one for all inputs, or one for each.
    pub fn new(given: Option<&[[f64; 2]]>, start: &[f64]) -> Result<Self> {
        let given = given.unwrap_or(&[[f64::MIN, f64::MAX]]);
        let inputs = start.len();
        if ![1, inputs].contains(&given.len()) {
            let problem =
                format!("have {} pairs, but there are {inputs} inputs; give one, or one for each", given.len());
            return Err(Error::invalid("the bounds", problem));
        }
        if let Some(pair) = given.iter().find(|[low, high]| low.is_nan() || high.is_nan() || low > high) {
            return Err(Error::invalid(
                "the bounds",
                format!("must be a least and then a greatest value, but are {pair:?}"),
            ));
        }
        let pairs = given.repeat(inputs / given.len());
        if let Some(j) = (0..inputs).find(|&j| !(pairs[j][0]..=pairs[j][1]).contains(&start[j])) {
            let problem = format!("{} has input {j} outside its bounds {:?}", listed(start), pairs[j]);
            return Err(Error::invalid("the start", problem));
        }
        let ends = pairs.into_iter().map(|pair| pair.map(|end| end.clamp(f64::MIN, f64::MAX))).collect();
        Ok(Self { ends, integers: Vec::new() })
    }

    /// From no flag, one for all inputs, or one for each.
    pub fn with_integers(mut self, flags: Option<&[bool]>) -> Result<Self> {
        let flags = flags.unwrap_or(&[false]);
        let inputs = self.ends.len();
        if ![1, inputs].contains(&flags.len()) {
            let problem =
                format!("has {} flags, but there are {inputs} inputs; give one, or one for each", flags.len());
            return Err(Error::invalid("the integrality", problem));
        }
        self.integers = (0..inputs).filter(|j| flags[j % flags.len()]).collect();
        for &j in &self.integers {
            let [low, high] = self.ends[j];
            if low.ceil() > high.floor() {
                let problem = format!("{:?} of input {j} hold no whole number", self.ends[j]);
                return Err(Error::invalid("the bounds", problem));
            }
            self.ends[j] = [low.ceil(), high.floor()];
        }
        Ok(self)
    }

    pub fn is_integer(&self, input: usize) -> bool {
        self.integers.binary_search(&input).is_ok()
    }

    /// The nearest whole number within the bounds. Adding 0 turns −0 into 0.
    pub fn nearest_integer(&self, input: usize, value: f64) -> f64 {
        self.nearest(input, value.round()) + 0.0
    }

    /// The nearest point that may be a result.
    pub fn admissible(&self, point: &[f64]) -> Vec<f64> {
        let mut nearest: Vec<f64> = point.iter().enumerate().map(|(j, &x)| self.nearest(j, x)).collect();
        self.integers.iter().for_each(|&j| nearest[j] = self.nearest_integer(j, point[j]));
        nearest
    }

    pub fn nearest(&self, input: usize, value: f64) -> f64 {
        value.clamp(self.ends[input][0], self.ends[input][1])
    }

    /// [`nearest`](Self::nearest) for a loss that rounds its inputs to `precision`, which could take them outside
    /// again.
    pub fn nearest_in(&self, precision: Precision, input: usize, value: f64) -> f64 {
        let [low, high] = self.ends[input];
        let nearest = self.nearest(input, value);
        let rounded = nearest as f32;
        if precision != Precision::F32 || (low..=high).contains(&f64::from(rounded)) {
            return nearest;
        }
        let inward = if f64::from(rounded) < low { rounded.next_up() } else { rounded.next_down() };
        self.nearest(input, inward.into())
    }

    pub fn contains(&self, point: impl Iterator<Item = f64>) -> bool {
        point.enumerate().all(|(j, x)| self.nearest(j, x) == x)
    }

    /// Both ends, unless a side is open.
    pub fn closed(&self, input: usize) -> Option<[f64; 2]> {
        Some(self.ends[input]).filter(|[low, high]| *low > f64::MIN && *high < f64::MAX && (high - low).is_finite())
    }

    /// The least and the greatest width of the bounds in units of σ, unless none that moves is closed. The greatest is
    /// infinite if some are open.
    pub fn widths(&self, sigma: &[f64]) -> Option<[f64; 2]> {
        let moving = (0..sigma.len()).filter(|&j| sigma[j] > 0.0);
        let widths = moving.map(|j| self.closed(j).map_or(f64::INFINITY, |[low, high]| (high - low) / sigma[j]));
        let [least, most] = widths
            .filter(|&width| width > 0.0)
            .fold([f64::INFINITY, 0.0], |[least, most], width| [width.min(least), width.max(most)]);
        least.is_finite().then_some([least, most])
    }

    /// Whether a step against `slope` from `value` would leave the box at once.
    pub fn blocks(&self, input: usize, value: f64, slope: f64) -> bool {
        let [low, high] = self.ends[input];
        (value <= low && slope > 0.0) || (value >= high && slope < 0.0)
    }
}

//! A labelled axis, linear or logarithmic.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use crate::html::Short;

const MOST_TICKS: usize = 7;

#[derive(Clone, Debug)]
pub struct Axis {
    pub label: String,
    pub range: [f64; 2],
    is_log: bool,
    ticks: Option<Vec<f64>>,
}

/// The least and the greatest finite value, or 0 and 0.
pub fn extent(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let ends = values.into_iter().filter(|value| value.is_finite()).map(|value| [value; 2]);
    ends.reduce(|[low, high], [value, _]| [low.min(value), high.max(value)]).unwrap_or_default()
}

/// A range with a margin, and of some length.
pub fn padded([low, high]: [f64; 2], share: f64) -> [f64; 2] {
    let size = low.abs().max(high.abs());
    let margin = if high - low > 1e-9 * size {
        share * high - share * low
    } else if size > 0.0 {
        0.1 * size
    } else {
        1.0
    };
    [low - margin, high + margin]
}

impl Axis {
    pub fn linear(label: impl Into<String>, range: [f64; 2]) -> Self {
        Self { label: label.into(), range, is_log: false, ticks: None }
    }

    /// An axis that holds these values. It is logarithmic if they are positive and far apart.
    pub fn holding(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        match extent(values) {
            [low, high] if low > 0.0 && high >= 10.0 * low => {
                Self { is_log: true, ..Self::linear(label, padded([low.ln(), high.ln()], 0.04).map(f64::exp)) }
            }
            range => Self::linear(label, padded(range, 0.04)),
        }
    }

    /// An axis with a tick at each of these values, or at evenly spaced ones among them.
    pub fn through(label: impl Into<String>, mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        values.dedup();
        let ticks = values.iter().copied().step_by(values.len().div_ceil(MOST_TICKS + 2).max(1)).collect();
        Self { ticks: Some(ticks), ..Self::holding(label, values) }
    }

    pub fn length(&self) -> f64 {
        self.range[1] - self.range[0]
    }

    /// Widens the axis about its middle to at least this length.
    pub fn stretch(&mut self, length: f64) {
        let more = (length - self.length()).max(0.0) / 2.0;
        self.range = [self.range[0] - more, self.range[1] + more];
    }

    fn ticks(&self) -> Vec<f64> {
        let [low, high] = self.range;
        if !self.is_log {
            // Plotters never returns from a range that is empty or endless.
            let is_usable = self.length().is_normal() && self.length() > 1e-12 * low.abs().max(high.abs());
            return if is_usable { RangedCoordf64::from(low..high).key_points(MOST_TICKS) } else { Vec::new() };
        }
        let decades = low.log10().floor().max(-320.0) as i32..=high.log10().floor().min(308.0) as i32;
        let multiples: &[f64] = if high / low < 300.0 { &[1.0, 3.0] } else { &[1.0] };
        let all = decades.flat_map(|decade| multiples.iter().map(move |multiple| multiple * 10f64.powi(decade)));
        let inside: Vec<f64> = all.filter(|tick| (low..=high).contains(tick)).collect();
        inside.iter().copied().step_by(inside.len().div_ceil(MOST_TICKS).max(1)).collect()
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let [low, high, value] = [self.range[0], self.range[1], *value].map(|x| if self.is_log { x.ln() } else { x });
        first + (((value - low) / (high - low)).clamp(0.0, 1.0) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone().unwrap_or_else(|| self.ticks()) }
    }

    fn range(&self) -> Range<f64> {
        self.range[0]..self.range[1]
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        if self.ticks.is_some() {
            value.to_string()
        } else if self.is_log {
            Short(*value).to_string()
        } else if value.abs() < 1e-9 * self.length() {
            "0".to_owned()
        } else {
            // Enough digits to tell neighbouring ticks apart.
            format!("{:.*}", 3 + (value.abs() / self.length()).log10().max(0.0) as usize, Short(*value))
        }
    }
}

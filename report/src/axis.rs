//! A labelled axis, linear or logarithmic.

use crate::words::Short;

/// A series that ends this far below the median one would flatten all the others, so the axis leaves it out.
const FAR_BELOW: f64 = 1e-6;
/// The room under the lowest of the others, which shows that it is lower still.
const ROOM_BELOW: f64 = 0.1;

#[derive(Clone, Debug)]
pub struct Axis {
    pub label: String,
    pub range: [f64; 2],
    is_log: bool,
    /// Lower values are drawn at this one, and its tick says so.
    pub floor: Option<f64>,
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
    let margin = if high - low > 1e-12 * size {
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
        Self { label: label.into(), range, is_log: false, floor: None, ticks: None }
    }

    fn logarithmic(label: impl Into<String>, range: [f64; 2]) -> Self {
        Self { is_log: true, ..Self::linear(label, padded(range.map(f64::ln), 0.04).map(f64::exp)) }
    }

    /// An axis that holds these values. It is logarithmic if they are positive and far apart.
    pub fn holding(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        match extent(values) {
            [low, high] if low > 0.0 && high >= 10.0 * low => Self::logarithmic(label, [low, high]),
            range => Self::linear(label, padded(range, 0.04)),
        }
    }

    /// An axis that holds these series, with a floor under most of them if a few go down to about 0.
    pub fn comparing(label: impl Into<String>, series: &[Vec<f64>]) -> Self {
        let [low, high] = extent(series.iter().flatten().copied());
        let filled = series.iter().filter(|values| !values.is_empty());
        let mut ends: Vec<f64> = filled.map(|values| extent(values.iter().copied())[0]).collect();
        ends.sort_by(f64::total_cmp);
        let bar = FAR_BELOW * ends.get(ends.len() / 2).unwrap_or(&0.0);
        match ends.into_iter().find(|&end| end > bar) {
            Some(lowest) if bar > 0.0 && (0.0..=bar).contains(&low) => {
                let floor = 10f64.powf((ROOM_BELOW * lowest).log10().floor());
                Self { floor: Some(floor), ..Self::logarithmic(label, [floor, high]) }
            }
            _ => Self::holding(label, [low, high]),
        }
    }

    /// A logarithmic axis that holds these positive values, with the given ticks.
    pub fn with_ticks(label: impl Into<String>, values: impl IntoIterator<Item = f64>, ticks: Vec<f64>) -> Self {
        let range = extent(values.into_iter().chain(ticks.iter().copied()).filter(|&value| value > 0.0));
        Self { ticks: Some(ticks), ..Self::logarithmic(label, range) }
    }

    pub fn length(&self) -> f64 {
        self.range[1] - self.range[0]
    }

    /// Widens the axis about its middle to at least this length.
    pub fn stretch(&mut self, length: f64) {
        let more = (length - self.length()).max(0.0) / 2.0;
        self.range = [self.range[0] - more, self.range[1] + more];
    }

    /// How far along the axis a value is: from 0 to 1 if it is on it.
    pub fn share(&self, value: f64) -> f64 {
        let value = self.floor.filter(|&floor| value < floor).unwrap_or(value);
        let [low, high, value] = [self.range[0], self.range[1], value].map(|x| if self.is_log { x.ln() } else { x });
        (value - low) / (high - low)
    }

    /// The inverse of [`share`](Self::share).
    pub fn value(&self, share: f64) -> f64 {
        let [low, high] = self.range;
        if self.is_log { low * (high / low).powf(share) } else { low + share * (high - low) }
    }

    /// At most so many values to mark, each with its text.
    pub fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        let thinned = |all: &[f64]| all.iter().copied().step_by(all.len().div_ceil(most).max(1)).collect::<Vec<_>>();
        if let Some(given) = &self.ticks {
            return thinned(given).into_iter().map(|tick| (tick, tick.to_string())).collect();
        }
        let [low, high] = self.range;
        if self.is_log {
            let decades = low.log10().floor().max(-320.0) as i32..=high.log10().floor().min(308.0) as i32;
            let multiples: &[f64] = if high / low < 300.0 && self.floor.is_none() { &[1.0, 3.0] } else { &[1.0] };
            let all = decades.flat_map(|decade| multiples.iter().map(move |multiple| multiple * 10f64.powi(decade)));
            let first = self.floor.map_or(low, |floor| 0.99 * floor);
            let inside: Vec<f64> = all.filter(|tick| (first..=high).contains(tick)).collect();
            let sign = |tick: f64| if self.floor.is_some() && tick == inside[0] { "≤" } else { "" };
            return thinned(&inside).into_iter().map(|tick| (tick, format!("{}{}", sign(tick), Short(tick)))).collect();
        }
        if !self.length().is_normal() {
            return Vec::new();
        }
        let power = 10f64.powf((self.length() / most as f64).log10().floor());
        let counts = |step: f64| (low / step).ceil() as i64..=(high / step).floor() as i64;
        let mut steps = [1.0, 2.0, 5.0, 10.0].into_iter().map(|multiple| multiple * power);
        let step = steps.find(|&step| counts(step).take(most + 1).count() <= most).unwrap_or(20.0 * power);
        // Enough digits to tell neighbouring ticks apart.
        let text = |tick: f64| format!("{:.*}", 2 + (tick.abs() / step).log10().max(0.0) as usize, Short(tick));
        counts(step).take(most).map(|count| count as f64 * step).map(|tick| (tick, text(tick))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Axis;

    fn texts(axis: &Axis, most: usize) -> Vec<String> {
        axis.ticks(most).into_iter().map(|(_, text)| text).collect()
    }

    #[test]
    fn one_series_that_reaches_zero_does_not_flatten_the_others() {
        for lowest in [4e-32, 0.0] {
            let axis = Axis::comparing("loss", &[lowest, 0.002, 0.03, 1.0].map(|end| vec![1.0, end]));
            assert_eq!(texts(&axis, 7), ["≤1e-4", "0.001", "0.01", "0.1", "1"]);
            assert!(axis.share(0.03) - axis.share(0.002) > 0.25 && axis.share(lowest) == axis.share(1e-4));
        }
        assert_eq!(Axis::comparing("loss", &[vec![1.0, 1e-4], vec![1.0, 0.1]]).floor, None);
        assert_eq!(Axis::comparing("loss", &[vec![1.0, -1.0], vec![1.0], vec![2.0]]).floor, None);
    }

    #[test]
    fn ticks_are_round_and_can_be_told_apart() {
        assert_eq!(texts(&Axis::linear("x", [-0.35, 0.65]), 6), ["-0.2", "0", "0.2", "0.4", "0.6"]);
        assert_eq!(texts(&Axis::linear("x", [999.9995, 1000.0025]), 3), ["1000", "1000.001", "1000.002"]);
        assert!(texts(&Axis::linear("x", [0.0, f64::INFINITY]), 6).is_empty());
    }
}

//! Outliers among the values of a random loss, and whether they say anything about where to go.

/// A value is an outlier this many spreads from the median. The tail of a quadratic under Gaussian noise stays within.
const FENCE: f64 = 25.0;
/// An outlier is moved to this many spreads from the median, where it weighs like an ordinary extreme value.
const LIMIT: f64 = 4.0;
/// The spread is this quantile of the distances from the median, so up to a quarter of the values may be outliers.
const SPREAD_QUANTILE: f64 = 0.75;
/// What is kept of the evidence from one step to the next.
const MEMORY: f64 = 0.98;
/// Outliers that come at random seem to lean with a chance below `exp(−SURPRISE)`.
const SURPRISE: f64 = 7.0;
/// Fewer outliers than this are worth no warning: any loss with a long tail has a few.
const LEAST_FOR_WARNING: u64 = 5;

/// Where most of some values lie.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bulk {
    pub median: f64,
    pub spread: f64,
}

impl Bulk {
    /// Of the finite values, if there are any.
    pub fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let quantile = |values: &mut [f64], share: f64| {
            *values.select_nth_unstable_by((share * values.len() as f64) as usize, f64::total_cmp).1
        };
        let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
        if values.is_empty() {
            return None;
        }
        let median = quantile(&mut values, 0.5);
        values.iter_mut().for_each(|value| *value = (*value - median).abs());
        Some(Self { median, spread: quantile(&mut values, SPREAD_QUANTILE) })
    }

    /// On a loss that is mostly flat the few other values are the whole signal, and so no outliers.
    pub fn is_outlier(&self, value: f64) -> bool {
        self.spread > 0.0 && value.is_finite() && (value - self.median).abs() > FENCE * self.spread
    }

    /// The nearest value within the limit (winsorizing).
    pub fn limit(&self, value: f64) -> f64 {
        value.clamp(self.median - LIMIT * self.spread, self.median + LIMIT * self.spread)
    }
}

/// What the outliers of recent steps have in common.
///
/// Those that come at random only add variance to the gradient, so they are limited. Those that lean to one side of the
/// noise are a rare cliff or reward, which limiting would hide, so they are followed.
#[derive(Clone, Debug, Default)]
pub(super) struct Outliers {
    /// `Σ w·z` over the outliers, where `w` is the part that limiting takes away and `z` is the standardized noise.
    pub lean: Vec<f64>,
    /// The variance of each coordinate of that sum, if outliers come at random.
    pub variance: f64,
    /// The pairs in which both samples were outliers, less those in which one was.
    pub shared_lead: i64,
    pub limited: u64,
}

impl Outliers {
    /// Counts the outliers among `values` that share their random numbers.
    pub fn count_shared(&mut self, bulk: Bulk, values: impl ExactSizeIterator<Item = f64>) {
        let count = values.len();
        let outliers = values.filter(|&value| bulk.is_outlier(value)).count();
        if count > 1 && outliers > 0 {
            self.shared_lead += if outliers == count { 1 } else { -1 };
        }
    }

    /// Whether they come from the random numbers that a pair shares, so that only the point can set its two sides
    /// apart; or whether the lean is beyond chance, by the bound of Laurent and Massart (2000) on the tail of χ².
    pub fn are_signal(&self) -> bool {
        let degrees = self.lean.len() as f64;
        let square: f64 = self.lean.iter().map(|lean| lean * lean).sum();
        self.shared_lead > 0 || square > self.variance * (degrees + 2.0 * (degrees * SURPRISE).sqrt() + 2.0 * SURPRISE)
    }

    /// Whether there have been any.
    pub fn are_seen(&self) -> bool {
        self.variance > 0.0 || self.shared_lead != 0
    }

    /// Adds the evidence of one step that had outliers, `limited` of which were limited.
    pub fn add(&mut self, lean: &[f64], variance: f64, limited: u64) {
        self.lean.resize(lean.len(), 0.0);
        self.lean.iter_mut().zip(lean).for_each(|(sum, lean)| *sum = MEMORY * *sum + lean);
        self.variance = MEMORY * MEMORY * self.variance + variance;
        self.limited += limited;
    }

    pub fn warning(&self) -> Option<String> {
        (self.limited >= LEAST_FOR_WARNING && !self.are_signal()).then(|| {
            format!(
                "{} values were outliers that did not seem to depend on the point, so the steps gave them little \
                 weight; the reported loss counts such values in full",
                self.limited
            )
        })
    }
}

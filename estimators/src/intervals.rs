//! The mean of a standard normal coordinate over the interval in which the loss cannot change.
//!
//! In a score, that mean in place of the coordinate leaves the expectation as it is, and takes away variance.

use mollifier_core::internal::{normal_tail, vectorized};

use crate::conditions::density;

/// An interval with fewer samples shows its own noise too roughly.
const ENOUGH_IN_AN_INTERVAL: f64 = 10.0;

/// The line, cut where a condition flips.
#[derive(Clone, Debug)]
pub struct Intervals {
    /// In order.
    cuts: Vec<f64>,
    means: Vec<f64>,
}

/// The mean of a standard normal number between `low` and `high`.
fn mean_between(low: f64, high: f64) -> f64 {
    /// In a shorter interval, the differences below would lose their digits.
    const SHORT: f64 = 1e-5;
    match high - low {
        length if length < SHORT => low.midpoint(high),
        _ if high < 0.0 => -mean_between(-high, -low),
        _ => (density(low) - density(high)) / (normal_tail(low) - normal_tail(high)),
    }
}

impl Intervals {
    pub fn new(mut cuts: Vec<f64>) -> Self {
        cuts.sort_by(f64::total_cmp);
        cuts.dedup();
        let ends = [&[f64::NEG_INFINITY], &cuts[..], &[f64::INFINITY]].concat();
        Self { means: ends.windows(2).map(|ends| mean_between(ends[0], ends[1])).collect(), cuts }
    }

    /// The intervals in which neither sample of a mirrored pair passes a cut.
    pub fn mirrored(&self) -> Self {
        Self::new(self.cuts.iter().flat_map(|&cut| [cut, -cut]).collect())
    }

    /// The mean over the interval of each `sign·z`.
    pub fn means_at(&self, z: &[f64], sign: f64) -> Vec<f64> {
        let mut means = vec![self.means[0]; z.len()];
        vectorized(
            #[inline(always)]
            || {
                for (&cut, &above) in self.cuts.iter().zip(&self.means[1..]) {
                    means.iter_mut().zip(z).for_each(|(mean, z)| *mean = if sign * z > cut { above } else { *mean });
                }
            },
        );
        means
    }

    /// The spread of a score leaves out the intervals that few of its samples fell in. This is what those add to the
    /// half-width of its confidence interval, for values of size 1.
    pub fn unseen_error(&self, samples: u64) -> f64 {
        let of_cut = |&cut: &f64| {
            let beyond = samples as f64 * normal_tail(cut.abs());
            if beyond < ENOUGH_IN_AN_INTERVAL { 2.0 * density(cut) / beyond.max(1.0).sqrt() } else { 0.0 }
        };
        self.cuts.iter().map(of_cut).fold(0.0, f64::hypot)
    }
}

//! Whether a few terms carry a sum.

/// Sums run in this many interleaved parts, so that they vectorize and still have the same bits on every CPU.
const PARTS: usize = 8;

/// The absolute moments of some terms, in units of the largest, which keeps their powers from overflowing.
#[derive(Clone, Copy, Debug, Default)]
#[doc(hidden)]
pub struct Concentration {
    count: f64,
    largest: f64,
    /// `Σ|t|`, `Σt²` and `Σt⁴`.
    sums: [f64; 3],
}

#[inline(always)]
fn reduce(terms: &[f64], term: impl Fn(f64) -> f64, join: impl Fn(f64, f64) -> f64) -> f64 {
    let mut parts = [0.0; PARTS];
    let (blocks, rest) = terms.as_chunks::<PARTS>();
    for block in blocks {
        for i in 0..PARTS {
            parts[i] = join(parts[i], term(block[i]));
        }
    }
    parts.into_iter().chain(rest.iter().map(|&t| term(t))).fold(0.0, join)
}

#[inline(always)]
fn sum(terms: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    reduce(terms, term, |a, b| a + b)
}

/// Subtracts their weighted mean from terms that already hold their weights.
#[inline(always)]
pub(crate) fn center(terms: &mut [f64], weights: &[f64]) {
    let mean = sum(terms, |t| t) / sum(weights, |w| w);
    terms.iter_mut().zip(weights).for_each(|(term, weight)| *term -= weight * mean);
}

impl Concentration {
    /// That of `terms` times `scale`.
    #[inline(always)]
    pub(crate) fn of(terms: &[f64], scale: f64) -> Self {
        let count = terms.len() as f64;
        let largest = reduce(terms, f64::abs, |a, b| if a > b { a } else { b });
        if largest < f64::MIN_POSITIVE {
            return Self { count, ..Self::default() };
        }
        let inverse = largest.recip();
        let square = |t: f64| (t * inverse) * (t * inverse);
        let sums = [sum(terms, f64::abs) * inverse, sum(terms, square), sum(terms, |t| square(t) * square(t))];
        Self { count, largest: largest * scale, sums }
    }

    /// That of `count` terms, from their `largest` size and from `Σ|t|`, `Σt²` and `Σt⁴` of the terms times `scale`.
    pub(crate) fn from_powers(count: f64, largest: f64, powers: [f64; 3], scale: f64) -> Self {
        if largest < f64::MIN_POSITIVE {
            return Self { count, ..Self::default() };
        }
        let unit = largest * scale;
        let sums = [powers[0] / unit, powers[1] / unit.powi(2), powers[2] / unit.powi(4)];
        // Powers out of range come from a term that is far from all that set the scale, so it is taken to carry them.
        Self { count, largest, sums: if sums.iter().all(|sum| sum.is_normal()) { sums } else { [1.0; 3] } }
    }

    pub(crate) fn add(&mut self, other: Self) {
        let largest = self.largest.max(other.largest);
        if largest > 0.0 {
            let rescaled = |part: &Self, i: usize| {
                let ratio = part.largest / largest;
                part.sums[i] * [ratio, ratio * ratio, (ratio * ratio) * (ratio * ratio)][i]
            };
            self.sums = std::array::from_fn(|i| rescaled(self, i) + rescaled(&other, i));
        }
        self.count += other.count;
        self.largest = largest;
    }

    /// How many terms there are.
    pub fn count(&self) -> f64 {
        self.count
    }

    /// The largest absolute term.
    pub fn largest(&self) -> f64 {
        self.largest
    }

    /// The root of the mean square.
    pub fn rms(&self) -> f64 {
        self.largest * (self.sums[1] / self.count.max(1.0)).sqrt()
    }

    /// How many equal terms would carry the sum alike: `(Σ|t|)²/Σt²`, Kish's effective sample size.
    pub fn carry_the_sum(&self) -> f64 {
        self.sums[0] * self.sums[0] / self.sums[1]
    }

    /// The same for the variance: `(Σt²)²/Σt⁴`.
    pub fn carry_the_variance(&self) -> f64 {
        self.sums[1] * self.sums[1] / self.sums[2]
    }
}

#[cfg(test)]
mod tests {
    use super::Concentration;

    #[test]
    fn parts_of_any_scale_add_up_to_the_whole() {
        for scale in [1.0, 1e200, 1e-200] {
            let mut whole = Concentration::of(&[0.0; 9], 1.0);
            whole.add(Concentration::of(&[scale, -scale, 0.0], 1.0));
            whole.add(Concentration::of(&[0.0, scale, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], 2.0));
            assert_eq!((whole.count(), whole.largest()), (24.0, 2.0 * scale));
            assert!((whole.rms() / scale - 0.5).abs() < 1e-14);
            assert!((whole.carry_the_sum() - 16.0 / 6.0).abs() < 1e-14);
            assert!((whole.carry_the_variance() - 2.0).abs() < 1e-14);
        }
    }
}

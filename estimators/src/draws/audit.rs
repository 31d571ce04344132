//! Finding outcomes that no sample drew.
//!
//! The score of the draws has the mean 0. If it keeps one sign, or its mean stays far from 0, then an outcome that would
//! balance it is missing from the samples, and so is its share of the gradient.

use mollifier_core::Evaluations;
use mollifier_core::internal::Surrogate;

/// One sample in this many has its score taken by itself, or one in two while some score has had only one sign.
const USUAL_STRIDE: u64 = 16;
const DOUBTFUL_STRIDE: u64 = 2;
/// What that adds to a sample's cost, in a usual run of a few hundred.
pub const COST_PER_SAMPLE: f64 = 0.5;
/// A mean counts from this many standard errors, and this many samples, since scores are skewed.
const FAR: f64 = 5.0;
const LEAST_FOR_MEAN: f64 = 100.0;

/// The surrogate whose gradient is the score.
pub fn likelihood() -> Surrogate {
    Surrogate { baseline: -1.0, ..Surrogate::default() }
}

#[derive(Clone, Copy, Default)]
struct Scores {
    sum: f64,
    squares: f64,
    has_negative: bool,
    has_positive: bool,
}

impl Scores {
    fn is_one_sided(self) -> bool {
        self.has_negative != self.has_positive
    }
}

/// The scores of each input in some of the samples.
pub struct Audit {
    count: f64,
    scores: Vec<Scores>,
}

impl Audit {
    pub fn new(inputs: usize) -> Self {
        Self { count: 0.0, scores: vec![Scores::default(); inputs] }
    }

    /// How many of the next `samples` to audit, for the inputs that matter.
    pub fn share_of(&self, samples: u64, matters: impl Fn(usize) -> bool) -> u64 {
        let is_doubtful = |(input, scores): (usize, &Scores)| scores.is_one_sided() && matters(input);
        let has_doubts = self.count == 0.0 || self.scores.iter().enumerate().any(is_doubtful);
        samples.div_ceil(if has_doubts { DOUBTFUL_STRIDE } else { USUAL_STRIDE })
    }

    /// Adds gradients of the [`likelihood`]. Tainted ones are left out.
    pub fn add(&mut self, found: &Evaluations) {
        for point in 0..found.len() {
            self.count += 1.0;
            for (scores, &score) in self.scores.iter_mut().zip(found.gradients(point)).filter(|own| !own.1.is_nan()) {
                scores.sum += score;
                scores.squares += score * score;
                scores.has_negative |= score < 0.0;
                scores.has_positive |= score > 0.0;
            }
        }
    }

    pub fn has_score(&self, input: usize) -> bool {
        self.scores[input].squares > 0.0
    }

    /// The root of the mean square of an input's score.
    pub fn size(&self, input: usize) -> f64 {
        (self.scores[input].squares / self.count).sqrt()
    }

    /// How fast the input changes the chance of outcomes that are missing, if any plainly are.
    pub fn missed(&self, input: usize) -> f64 {
        let scores = self.scores[input];
        let mean = scores.sum.abs() / self.count;
        let is_far = self.count >= LEAST_FOR_MEAN && mean * self.count.sqrt() > FAR * self.size(input);
        if is_far || scores.is_one_sided() { mean } else { 0.0 }
    }
}

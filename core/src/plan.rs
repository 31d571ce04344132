//! What an estimator asks the executor to sum.

use crate::Sampler;

/// The samples to take and the sums to form. It is data, so that the executor can fuse and vectorize the work.
///
/// The mean value is always formed.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub(crate) samples: u64,
    pub(crate) sampler: Option<Sampler>,
    pub(crate) score: bool,
    pub(crate) gradients: bool,
    pub(crate) products: bool,
    pub(crate) step: Option<f64>,
    pub(crate) control: Option<Vec<f64>>,
    pub(crate) centers: Vec<Vec<f64>>,
    pub(crate) widening: Option<[f64; 2]>,
}

impl Plan {
    /// A plan for `samples` points. The count is rounded down to whole pairs and replicates.
    pub fn new(samples: u64) -> Self {
        Self {
            samples,
            sampler: None,
            score: false,
            gradients: false,
            products: false,
            step: None,
            control: None,
            centers: Vec::new(),
            widening: None,
        }
    }

    /// The sampler to use unless the user chose one.
    pub fn prefer(self, sampler: Sampler) -> Self {
        Self { sampler: Some(sampler), ..self }
    }

    /// Sums the values times the score of the noise, for [`Moments::score`](crate::Moments::score).
    pub fn score(self) -> Self {
        Self { score: true, ..self }
    }

    /// Sums the gradients, for [`Moments::pathwise`](crate::Moments::pathwise).
    pub fn gradients(self) -> Self {
        Self { gradients: true, ..self }
    }

    /// Sums what a linear fit needs, for `Run::fit`.
    #[doc(hidden)]
    pub fn fit(self) -> Self {
        Self { score: true, products: true, ..self }
    }

    /// Sums central differences of `step` times σ around each point, for
    /// [`Moments::difference`](crate::Moments::difference). The points themselves are then not evaluated, so this
    /// excludes the other sums.
    pub fn differences(self, step: f64) -> Self {
        Self { step: Some(step), ..self }
    }

    /// Subtracts the linear model with this gradient from every value, and adds its known gradient back to the score.
    pub fn control(self, gradient: &[f64]) -> Self {
        Self { control: Some(gradient.to_vec()), ..self }
    }

    /// Takes a share of the samples around these points of the standard Gaussian noise, with importance weights. It
    /// needs three dimensions or more, since the lattices for fewer have weights of their own.
    #[doc(hidden)]
    pub fn importance(self, centers: Vec<Vec<f64>>) -> Self {
        Self { centers, ..self }
    }

    /// Multiplies each coordinate of the noise by `scale`, up to a size of `limit`. No weight makes up for that, so
    /// only the terms of the result mean anything.
    #[doc(hidden)]
    pub fn widened(self, scale: f64, limit: f64) -> Self {
        Self { widening: Some([scale, limit]), ..self }
    }
}

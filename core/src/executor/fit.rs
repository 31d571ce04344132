//! The plane that fits the samples best.

use nalgebra::DVector;

use super::Run;
use crate::moments::Layout;
use crate::{Error, Groups, Moments, Result};

impl Run<'_> {
    /// The slope of the least-squares plane through the samples of a plan with [`fit`](crate::Plan::fit).
    ///
    /// Each group's estimate is the slope plus that group's influence on it, so their spread is the sandwich error.
    #[doc(hidden)]
    pub fn fit(&mut self, moments: &Moments) -> Result<Groups> {
        let (Layout { outputs, noise, score, .. }, design) = (moments.layout, moments.design);
        let inputs = self.point().len();
        let dimensions = design.dimensions;
        let weight = moments.total(0);
        let products =
            moments.sums.products.as_ref().ok_or_else(|| Error::invalid("the plan", "must ask for `fit`"))?;
        let totals = |first: usize| DVector::from_fn(dimensions, |i, _| moments.total(first + i));
        let center = totals(noise) / weight;
        let normal = (products - &center * center.transpose() * weight).cholesky();
        let normal = normal.ok_or_else(|| Error::invalid("samples", "are too few to fit a plane"))?;

        let slope = |k: usize| normal.solve(&(totals(score + k * dimensions) - &center * moments.total(1 + k)));
        let slopes: Vec<_> = (0..outputs).map(slope).collect();
        let mut gradient = vec![0.0; outputs * inputs];
        slopes.iter().zip(gradient.chunks_mut(inputs)).for_each(|(slope, row)| self.to_inputs(slope.as_slice(), row));
        let plane = self.linear_sums(moments, &gradient)?;

        // The plane has used up some of the units' freedom, so the residuals are too small by this much.
        let shrinkage = (design.units as f64 / (design.units as f64 - dimensions as f64 - 1.0)).sqrt();
        let rows = &moments.sums.rows;
        let mut groups = Groups::new(outputs * inputs);
        for (g, &own_weight) in rows[0][..design.groups].iter().enumerate() {
            let residual = |row: usize| rows[row][g] - plane.sums.rows[row][g];
            groups.push(own_weight, |out| {
                for (k, row) in out.chunks_mut(inputs).enumerate() {
                    let intercept = (moments.total(1 + k) - plane.total(1 + k)) / weight;
                    let level = residual(1 + k) - intercept * own_weight;
                    let tilt = DVector::from_fn(dimensions, |i, _| {
                        residual(score + k * dimensions + i) - intercept * rows[noise + i][g] - level * center[i]
                    });
                    let estimate = &slopes[k] + normal.solve(&tilt) * (shrinkage * weight / own_weight);
                    self.to_inputs(estimate.as_slice(), row);
                }
            });
        }
        Ok(groups)
    }
}

//! An estimator of one's own. The executor gives it noise, lanes, threads, error bars and the count of its cost.

use mollifier::estimators::{Estimator, Groups, Query, Run};
use mollifier::{Error, Estimate, Result, Smoothing};

/// `(f(x + σz) − f(x))·z/σ`: the score estimator with the unperturbed value as its baseline. It draws normal noise, so
/// the executor refuses it under any other.
#[derive(Debug)]
pub struct OneSided;

impl Estimator for OneSided {
    fn name(&self) -> &str {
        "one-sided"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        if run.samples() < 4 {
            return Err(Error::invalid("samples", "must be at least 4 for an error bar"));
        }
        // Say which points are wanted. `Query::new().gradients().conditions()` would ask for those too.
        let mut query = Query::new();
        let mut noise = Vec::new();
        for index in 0..run.samples() / 2 {
            let mut unit = run.unit(index);
            let z = unit.normal();
            query.push(&unit, &unit.point(&z));
            query.push(&unit, run.point());
            noise.push(z);
        }
        let found = run.evaluate(&query)?;

        // Each unit's term is a value, and then a gradient.
        let mut terms = Groups::new(1 + run.point().len());
        for (index, z) in noise.iter().enumerate() {
            let [moved, center] = [2 * index, 2 * index + 1].map(|point| found.values(point)[0]);
            let slope: Vec<f64> = z.iter().map(|z| (moved - center) * z).collect();
            terms.push(1.0, |term| {
                term[0] = moved;
                run.to_inputs(&slope, &mut term[1..]);
            });
        }
        Ok(Estimate::new(&terms.slice(0..1), &terms.slice(1..terms.width())))
    }
}

fn main() -> Result<()> {
    let step = |x: &[f64]| f64::from(x[0] > 0.0);
    println!("{}", Smoothing::gaussian(0.2).estimator(OneSided).samples(8192).estimate(&step, &[0.1])?);
    Ok(())
}

//! An estimator of one's own. The executor gives it noise, threads, error bars and the count of its cost.

use mollifier::estimators::{Estimator, Run};
use mollifier::{Estimate, Result, Smoothing};

/// `(f(x + σz) − f(x))·z/σ`: the score estimator with the unperturbed value as its baseline. It draws normal noise, so
/// the executor refuses it under any other.
#[derive(Debug)]
pub struct OneSided;

impl Estimator for OneSided {
    fn name(&self) -> &str {
        "one-sided"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let center = run.point().to_vec();
        // Each unit's term is a value, and then a gradient.
        let terms = run.units(run.samples() / 2, 1 + center.len(), |unit, term| {
            let z = unit.normal();
            let values = unit.values(&[unit.point(&z), center.clone()].concat())?;
            let slope: Vec<f64> = z.iter().map(|z| (values[0] - values[1]) * z).collect();
            term[0] = values[0];
            unit.to_inputs(&slope, &mut term[1..]);
            Ok(())
        })?;
        Ok(Estimate::new(&terms.slice(0..1), &terms.slice(1..terms.width())))
    }
}

fn main() -> Result<()> {
    let step = |x: &[f64]| f64::from(x[0] > 0.0);
    println!("{}", Smoothing::gaussian(0.2).estimator(OneSided).samples(8192).estimate(&step, &[0.1])?);
    Ok(())
}

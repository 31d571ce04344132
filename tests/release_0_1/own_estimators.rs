//! Estimators that a user wrote. Frozen: never edit this file. See docs/stability.md.

use mollifier::estimators::{Estimator, Groups, Moments, Plan, Run, Unit};
use mollifier::{Estimate, Precision, Result, Sampler, Smoothing, WithGradient};

use crate::support::*;

fn check(estimator: impl Estimator + 'static) {
    let smoothing = Smoothing::gaussian([0.1, 0.2]).budget(1 << 18).estimator(estimator);
    let estimate = smoothing.estimate(&WithGradient::new(bowl_with_gradient), &[2.0, 3.0]).unwrap();
    assert_close(&estimate.gradient, &[2.0, 8.0], SAMPLED);
    assert_close(&estimate.values, &[17.05], 0.01);
    assert_eq!(estimate.estimator, "mine");
}

/// Forms each sum of a plan, and returns the score with a control.
struct Planned;

impl Estimator for Planned {
    fn name(&self) -> &str {
        "mine"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        assert_eq!((run.point(), run.sigma()), (&[2.0, 3.0][..], &[0.1, 0.2][..]));
        assert_eq!((run.dimensions(), run.outputs(), run.precision()), (2, 1, Precision::F64));
        assert!(run.is_gaussian() && !run.is_noisy() && run.offers().gradients);
        let mut back = [0.0; 2];
        run.to_inputs(&run.to_noise(&[2.0, 8.0]), &mut back);
        assert_close(&back, &[2.0, 8.0], EXACT);

        let pilot: Moments = run.part(64).sums(&Plan::new(64).prefer(Sampler::Mirrored).gradients())?;
        assert!(pilot.samples() == 64 && pilot.sampler() == Sampler::Mirrored && !pilot.is_flat() && run.cost() == 256);
        assert_close(&pilot.value().mean(), &[17.05], 0.01);
        let differences = run.part(1024).sums(&Plan::new(1024).differences(0.25))?;
        assert_close(&differences.difference().mean(), &[2.0, 8.0], SAMPLED);
        let moments = run.sums(&Plan::new(run.samples()).score().control(&pilot.pathwise().mean()))?;
        Ok(Estimate::from_moments(&moments, &moments.score()))
    }
}

/// A random mix of a gradient and a mirrored pair of values.
struct Mixed;

impl Estimator for Mixed {
    fn name(&self) -> &str {
        "mine"
    }

    fn cost_per_sample(&self, _: &Run<'_>) -> f64 {
        6.0
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let terms = run.units(run.samples(), 3, |unit: &mut Unit<'_>, term: &mut [f64]| {
            let z = unit.normal();
            let share = unit.uniform();
            let (value, gradient) = unit.gradient(&unit.point(&z))?;
            let pair = unit.values(&[unit.point(&z), unit.point(&[-z[0], -z[1]])].concat())?;
            let plain = unit.to_noise(&gradient);
            let slope = [0, 1].map(|j| share * plain[j] + (1.0 - share) * (pair[0] - pair[1]) / 2.0 * z[j]);
            term[0] = value[0];
            unit.to_inputs(&slope, &mut term[1..]);
            Ok(())
        })?;
        Ok(Estimate::new(&terms.slice(0..1), &terms.slice(1..terms.width())))
    }
}

#[test]
fn from_a_plan() {
    check(Planned);
}

#[test]
fn from_units() {
    check(Mixed);
}

#[test]
fn groups() {
    let mut groups = Groups::new(1);
    for value in [1.0, 2.0, 3.0, 6.0] {
        groups.push(1.0, |estimate| estimate[0] = value);
    }
    let doubled = groups.map(1, |_, estimate, result| result[0] = 2.0 * estimate[0]);
    assert_close(&doubled.mean(), &[6.0], EXACT);
    assert_close(&groups.std_error(), &[(14.0f64 / 3.0 / 4.0).sqrt()], EXACT);
    assert_eq!(groups.iter().last(), Some((1.0, &[6.0][..])));
    assert_eq!(Groups::exact(&[5.0]).mean(), [5.0]);
}

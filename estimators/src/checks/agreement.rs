//! Holding an estimate from derivatives against the values.

use mollifier_core::internal::student_tails;
use mollifier_core::{Groups, Query, Result, Run};

use super::tails;
use crate::Estimate;
use crate::doubts::{ROUNDINGS, RULE_OF_THREE, Scale, reach_of};
use crate::vector::{dot, norm};

/// The chance of finding disagreement where there is none. That costs only precision, but with a thousand inputs it
/// multiplies the variance by 10⁴.
const FALSE_ALARMS: f64 = 1e-5;
/// The first set of four far points finds a kink in one input, and the others most that lie at 3σ in several.
const QUADRUPLES: usize = 8;
/// The most that [`confirm_unanimous`] costs.
pub const CONFIRMATION_COST: u64 = 4 * QUADRUPLES as u64;

/// Whether central differences contradict the derivatives at most of a few samples, as where a number is detached.
pub fn derivatives_are_wrong(run: &mut Run<'_>) -> Result<bool> {
    /// One sample may straddle a kink or a jump, but hardly two of three.
    const SAMPLES: u64 = 3;
    /// In σ. Among a thousand kinks it straddles one in a tenth of the samples, and it still outweighs rounding.
    const STEP: f64 = 1e-4;
    /// A share of the gradient's length, which leaves room for a loss with a solver that stops early.
    const TOLERANCE: f64 = 0.01;
    let part = run.part(SAMPLES);
    let mut centers = Query::new().gradients();
    let mut sides = Query::new();
    let mut directions = Vec::new();
    for index in 0..SAMPLES {
        let mut unit = part.unit(index);
        let z = unit.normal();
        let direction = unit.normal();
        let at = |step: f64| unit.point(&z.iter().zip(&direction).map(|(z, v)| z + step * v).collect::<Vec<_>>());
        centers.push(&unit, &at(0.0));
        sides.push(&unit, &at(-STEP));
        sides.push(&unit, &at(STEP));
        directions.push(direction);
    }
    let centers = part.evaluate(&centers)?;
    let sides = part.evaluate(&sides)?;
    let mut wrong = vec![0; run.outputs()];
    for (index, direction) in directions.iter().enumerate() {
        for (k, gradient) in centers.gradients(index).chunks(run.point().len()).enumerate() {
            let [below, above] = [2 * index, 2 * index + 1].map(|side| sides.values(side)[k]);
            let slope = run.to_noise(gradient);
            let terms: f64 = gradient.iter().zip(run.point()).map(|(derivative, x)| (derivative * x).abs()).sum();
            let rounding = ROUNDINGS * run.epsilon() * (below.abs() + terms) / STEP;
            let mismatch = (above - below) / (2.0 * STEP) - dot(&slope, direction);
            wrong[k] += u64::from(mismatch.abs() > TOLERANCE * norm(&slope) + rounding);
        }
    }
    Ok(wrong.into_iter().any(|count| 2 * count > SAMPLES))
}

/// Whether two estimates from the same groups of samples, by derivatives and by values, differ by more than chance.
///
/// Stein's identity `E[∇f] = E[z·f]` holds for a continuous loss with the right derivatives. It is tested entry by
/// entry, and along the gradient, which shows an error that is spread over many.
pub fn disagree(by_derivatives: &Groups, by_values: &Groups, sigma: &[f64], scales: &[Scale]) -> bool {
    let in_noise = |entry: usize, derivative: f64| derivative * sigma[entry % sigma.len()];
    let slope: Vec<f64> = by_derivatives.mean().into_iter().enumerate().map(|(entry, g)| in_noise(entry, g)).collect();
    let length = norm(&slope);
    let scores: Vec<&[f64]> = by_values.iter().map(|(_, score)| score).collect();
    let entries = slope.len();
    let weights: Vec<f64> = by_derivatives.iter().map(|(weight, _)| weight).collect();
    let gaps = by_derivatives.map(entries + 1, |group, derivatives, gaps| {
        for entry in 0..entries {
            gaps[entry] = in_noise(entry, derivatives[entry] - scores[group][entry]);
        }
        // A group's own noise is left out of the direction, since it would always point along itself.
        let share = weights[group] / weights.iter().sum::<f64>();
        let others: Vec<f64> =
            (0..entries).map(|entry| slope[entry] - share * in_noise(entry, derivatives[entry])).collect();
        gaps[entries] = dot(&gaps[..entries], &others) / length;
    });
    let any_rounding = scales.iter().fold(0.0, |most: f64, scale| most.max(scale.rounding));
    let differs = |(entry, (gap, (error, degrees))): (usize, (f64, (f64, f64)))| {
        let rounding = scales.get(entry / sigma.len()).map_or(any_rounding, |scale| scale.rounding);
        let level = FALSE_ALARMS / 2.0 / if entry < entries { entries as f64 } else { 1.0 };
        let t = gap.abs() / (error + rounding);
        // No smaller `t` reaches the level, and the tail is slow to compute.
        t > 3.0 && student_tails(t, degrees) < level
    };
    gaps.mean().into_iter().zip(gaps.spread()).enumerate().any(differs)
}

/// Gives an honest interval to `entries`, on whose derivative all samples agree: rounding if far values confirm them,
/// and else the size of what those show.
///
/// If the derivatives in the inputs `S` are `g` across every mirrored pair, then the odd part of the loss in `S`,
/// averaged over `±z` in the other inputs, is exactly `g·δ`. No entry is off by more than the root mean square of what
/// is left, by the Cauchy–Schwarz inequality. If only some of the far points leave anything, that is a rare event, and
/// the rule of three gives the closer bound.
pub fn confirm_unanimous(
    run: &mut Run<'_>,
    estimate: &mut Estimate,
    entries: &[usize],
    scales: &[Scale],
) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let inputs = run.point().len();
    // One set of points serves all outputs, so it moves only inputs that are unanimous in each.
    let is_shared = |input: usize| (0..scales.len()).all(|k| entries.binary_search(&(k * inputs + input)).is_ok());
    let (shared, others): (Vec<usize>, Vec<usize>) = entries.iter().partition(|&entry| is_shared(entry % inputs));
    let moved: Vec<usize> = shared.iter().copied().take_while(|&entry| entry < inputs).collect();
    let part = run.part(CONFIRMATION_COST);
    let residuals = if moved.is_empty() { None } else { part.tentatively(|| residuals(&part, estimate, &moved))? };
    estimate.allow_for_unseen(if residuals.is_some() { &others } else { entries }, run.sigma(), scales);
    if let Some(residuals) = residuals {
        estimate.widen(&shared, run.sigma(), |k| scales[k].rounding);
        let bounds: Vec<f64> = residuals.iter().map(|left| norm(left) / (QUADRUPLES as f64).sqrt()).collect();
        let chance = RULE_OF_THREE / estimate.samples as f64 * reach_of(estimate.samples);
        let error = |k: usize| {
            if 2 * residuals[k].len() > QUADRUPLES { bounds[k] } else { bounds[k].min(chance * norm(&residuals[k])) }
        };
        estimate.widen(&shared, run.sigma(), error);
        estimate.warn_if_notable(run.sigma(), &bounds);
    }
    Ok(())
}

/// For each output, what the gradient in the inputs `moved` leaves unexplained, wherever that is more than rounding.
fn residuals(run: &Run<'_>, estimate: &Estimate, moved: &[usize]) -> Result<Vec<Vec<f64>>> {
    let mut query = Query::new();
    let mut all_offsets = Vec::new();
    for index in 0..QUADRUPLES {
        let mut unit = run.unit(index as u64);
        let z = unit.normal();
        let opposite: Vec<f64> = z.iter().map(|z| -z).collect();
        let [scale, limit] = tails::widening(estimate.samples);
        let widened = |z: f64| if index == 0 { limit.copysign(z) } else { (scale * z).clamp(-limit, limit) };
        let far = unit.normal().into_iter().map(widened);
        let offsets: Vec<f64> = moved.iter().zip(far).map(|(&input, z)| run.sigma()[input] * z).collect();
        let corner = |z: &[f64], sign: f64| {
            let mut point = unit.point(z);
            moved.iter().zip(&offsets).for_each(|(&input, offset)| point[input] = run.point()[input] + sign * offset);
            point
        };
        for point in [corner(&z, 1.0), corner(&opposite, 1.0), corner(&z, -1.0), corner(&opposite, -1.0)] {
            query.push(&unit, &point);
        }
        all_offsets.push(offsets);
    }
    let corners = run.evaluate(&query)?;
    let mut residuals = vec![Vec::new(); run.outputs()];
    for (index, offsets) in all_offsets.iter().enumerate() {
        for (k, gradient) in estimate.gradient.chunks(run.point().len()).enumerate() {
            let f: [f64; 4] = std::array::from_fn(|corner| corners.values(4 * index + corner)[k]);
            let predicted: f64 = moved.iter().zip(offsets).map(|(&input, offset)| gradient[input] * offset).sum();
            let residual = ((f[0] - f[2]) + (f[1] - f[3])) / 4.0 - predicted;
            if residual.abs() > ROUNDINGS * run.epsilon() * f.iter().map(|value| value.abs()).sum::<f64>() {
                residuals[k].push(residual);
            }
        }
    }
    Ok(residuals)
}

#[cfg(test)]
mod tests {
    use mollifier_core::internal::philox;

    use super::*;

    /// 64 groups of 100 entries, which scatter by 1 about `mean(entry)`: their standard error is 1/8.
    fn groups(mean: impl Fn(usize) -> f64, scatter: f64) -> Groups {
        let mut groups = Groups::new(100);
        for group in 0..64 {
            // Groups come in opposite pairs, so that the scatter leaves the mean as it is.
            let sign = |entry: usize| if philox(1, group / 2, entry as u64).0 % 2 == group % 2 { 1.0 } else { -1.0 };
            groups.push(1.0, |out| (0..100).for_each(|entry| out[entry] = mean(entry) + scatter * sign(entry)));
        }
        groups
    }

    #[test]
    fn a_gap_shows_in_one_entry_or_spread_over_all() {
        let scales = [Scale { spread: 10.0, rounding: 1e-13 }];
        let differs =
            |mean: &dyn Fn(usize) -> f64| disagree(&groups(|_| 1.0, 0.0), &groups(mean, 1.0), &[1.0; 100], &scales);
        assert!(!differs(&|entry| if entry == 7 { 1.4 } else { 1.0 }));
        assert!(differs(&|entry| if entry == 7 { 2.0 } else { 1.0 }));
        assert!(differs(&|_| 1.2));
    }

    #[test]
    fn noise_in_many_entries_is_not_a_gap_along_the_gradient() {
        let mut noisy = Groups::new(1000);
        for group in 0..20 {
            let sign = |entry: usize| if philox(2, group, entry as u64).0.is_multiple_of(2) { 1.0 } else { -1.0 };
            noisy.push(1.0, |out| (0..1000).for_each(|entry| out[entry] = sign(entry)));
        }
        let zero = noisy.map(1000, |_, _, _| ());
        assert!(!disagree(&noisy, &zero, &[1.0; 1000], &[Scale { spread: 1.0, rounding: 1e-13 }]));
    }
}

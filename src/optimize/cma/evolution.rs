//! One run of CMA-ES: its generations, its bounds, and when it has settled.

use mollifier_estimators::vector::norm;

use super::gaussian::Gaussian;
use super::multipliers;
use super::noise::NoiseLevel;
use super::surrogate::Surrogate;
use crate::Result;
use crate::optimize::candidate::Candidate;
use crate::optimize::context::{StepContext, Visit, is_negligible};

/// The deviations stay within this factor of σ, so that a loss without a minimum does not overflow.
pub const SCALE_RANGE: f64 = 1e12;
/// The noise widens by this while no point is feasible. Doubling would often step over a small feasible region.
const SCOUTING_GROWTH: f64 = 1.4;
/// A generation is held in memory, so it has at most about this many coordinates.
const MOST_COORDINATES: usize = 1 << 24;
/// An integer input keeps a deviation of at least this, over the fourth root of the number of such inputs, and of at least
/// the second. Then about one sample in three still tries another whole number.
const INTEGER_DEVIATION: [f64; 2] = [0.45, 0.17];
/// A generation that noise drowns grows by this, while the budget would pay for so many more of them.
const NOISY_GROWTH: f64 = 1.1;
const LEAST_NOISY_GENERATIONS: f64 = 30.0;
/// More than one part in this many of a generation is evaluated before the surrogate may rank the rest.
const FIRST_ROUND_PARTS: usize = 10;
/// A run that goes well gains about this many spreads for each input before it converges.
const SPREADS_PER_INPUT: f64 = 5.0;
/// The update needs a better and a worse half, each of more than one sample.
const LEAST_POPULATION: usize = 4;
/// The noise doubles after each generation whose values are all equal. After this many it is a million times as wide,
/// and the loss counts as flat.
const MOST_FLAT_GENERATIONS: u32 = 20;
/// A run may go without a record for this many generations, and this many more times its inputs over its population.
/// That is the usual window of CMA-ES for stalled values.
const PATIENCE: [f64; 2] = [10.0, 30.0];
/// Under constraints it waits this many times as long, since the multipliers keep changing the merits.
const PATIENCE_UNDER_CONSTRAINTS: f64 = 4.0;
/// The mean stays within this many deviations of the bounds, so that some samples still fall inside.
const MOST_OUTSIDE: f64 = 2.0;

/// Its vectors hold only the inputs whose σ is not 0.
#[derive(Clone, Debug)]
pub struct Evolution {
    pub gaussian: Gaussian,
    pub population: usize,
    /// A generation of which only some samples have been evaluated.
    pub open: Option<Generation>,
    pub surrogate: Surrogate,
    /// How many samples to evaluate before the surrogate is first asked.
    pub first_round: usize,
    pub multipliers: Vec<f64>,
    pub noise: NoiseLevel,
    pub record: Record,
}

#[derive(Clone, Debug)]
pub struct Generation {
    /// In standard coordinates, one after another, from the most promising.
    pub samples: Vec<f64>,
    /// What the first ones are ranked by, or NaN for a skipped one.
    pub merits: Vec<f64>,
    /// Whether the first is the surrogate's minimum.
    pub has_injection: bool,
}

/// How a run has gone.
#[derive(Clone, Debug)]
pub struct Record {
    /// The [rank](Candidate::rank) of its best point.
    pub best: [f64; 2],
    /// From the least to the median merit of each of the last three generations, and the most that it has been.
    pub spreads: [f64; 3],
    pub widest_spread: f64,
    pub generations: u32,
    /// Generations since the median merit last set a record, and that record.
    pub idle: u32,
    pub least_median: f64,
}

/// The inputs whose σ is not 0.
pub fn moving(sigma: &[f64]) -> Vec<usize> {
    (0..sigma.len()).filter(|&j| sigma[j] > 0.0).collect()
}

/// A sample as the loss gets it.
struct Placed {
    /// The moving inputs, within the bounds.
    point: Vec<f64>,
    /// The mean square of the move into the bounds, in deviations.
    excess: f64,
}

impl Evolution {
    pub fn new(gaussian: Gaussian, population: usize) -> Self {
        let population = population.min(MOST_COORDINATES / gaussian.frame.mean.len()).max(LEAST_POPULATION);
        let record = Record {
            best: [f64::INFINITY; 2],
            spreads: [0.0; 3],
            widest_spread: 0.0,
            generations: 0,
            idle: 0,
            least_median: f64::MAX,
        };
        Self {
            gaussian,
            population,
            open: None,
            surrogate: Surrogate::default(),
            first_round: population,
            multipliers: Vec::new(),
            noise: NoiseLevel::default(),
            record,
        }
    }

    /// Where it believes the minimum of a noisy loss to be.
    pub fn center(&self) -> &[f64] {
        if self.noise.average.is_empty() { &self.gaussian.frame.mean } else { &self.noise.average }
    }

    fn place(&self, context: &StepContext<'_>, inputs: &[usize], z: &[f64]) -> Placed {
        let mut point = self.gaussian.frame.point(z);
        let mut squares = 0.0;
        for ((x, &j), deviation) in point.iter_mut().zip(inputs).zip(&self.gaussian.frame.deviations) {
            // A whole number at a bound has as wide a share of the line as the others.
            let is_integer = context.bounds.is_integer(j);
            let inside = if is_integer { context.bounds.nearest_integer(j, *x) } else { context.bounds.nearest(j, *x) };
            squares += (((*x - inside).abs() - if is_integer { 0.5 } else { 0.0 }).max(0.0) / deviation).powi(2);
            *x = inside;
        }
        Placed { point, excess: squares / inputs.len() as f64 }
    }

    /// The terms of the surrogate, if there is to be one.
    fn surrogate_terms(&self, context: &StepContext<'_>) -> Option<usize> {
        let terms = Surrogate::affordable_terms(self.gaussian.frame.mean.len(), self.population, context.work);
        terms.filter(|_| !context.is_random && context.goal.constraints.is_empty())
    }

    /// Draws `count` samples. The first is the surrogate's minimum, and the others are in the order that it expects.
    fn draw(&self, context: &mut StepContext<'_>, inputs: &[usize], count: usize) -> Generation {
        let n = inputs.len();
        let mut samples = context.draws.normals(count * n);
        let mut has_injection = false;
        if let Some(model) = &self.surrogate.model {
            let minimum = model.minimum().into_iter().zip(inputs).map(|(x, &j)| context.bounds.nearest(j, x));
            let z = self.gaussian.frame.standardized(&minimum.collect::<Vec<f64>>());
            has_injection = z.iter().all(|z| z.is_finite()) && self.first_round < count;
            if has_injection {
                samples[..n].copy_from_slice(&z);
            }
            let expected: Vec<f64> =
                samples.chunks(n).map(|z| model.predict(&self.place(context, inputs, z).point)).collect();
            let mut order: Vec<usize> = (0..count).collect();
            order[usize::from(has_injection)..].sort_by(|&a, &b| expected[a].total_cmp(&expected[b]));
            samples = order.iter().flat_map(|&i| &samples[i * n..][..n]).copied().collect();
        }
        Generation { samples, merits: Vec::new(), has_injection }
    }

    /// Evaluates some or all of a generation, and learns from it once it can be ranked.
    pub fn step(&mut self, context: &mut StepContext<'_>) -> Result<Visit> {
        let inputs = moving(context.sigma);
        let n = inputs.len();
        let allowance = context.pace.allowance.min(MOST_COORDINATES as u64) as usize;
        let terms = self.surrogate_terms(context);
        let repeats = if context.is_random { self.noise.repeats(self.record.generations, self.population) } else { 0 };
        // Where the user gave the size of a step, whatever is evaluated again takes the place of samples.
        let is_sized = context.samples().is_some();
        let extra = if is_sized { repeats + usize::from(context.wants_repeat) } else { 0 };
        let size = self.population - extra.min(self.population / 2);
        let mut generation = self.open.take().unwrap_or_else(|| self.draw(context, &inputs, size));
        let size = generation.samples.len() / n;
        let known = generation.merits.len();
        let wanted = match known {
            _ if terms.is_none() || is_sized || self.surrogate.model.is_none() => size,
            0 => self.first_round,
            _ => known + known.div_ceil(2),
        };
        let end = wanted.min(size).min(known + allowance);

        let placed: Vec<Placed> = generation.samples.chunks(n).map(|z| self.place(context, &inputs, z)).collect();
        let repeats = repeats.min(allowance - (end - known)).min(end - known);
        let (candidates, again) = evaluate(context, &inputs, &placed[known..end], repeats)?;
        let limits: Vec<[f64; 2]> = context.goal.limits().collect();
        generation.merits.extend(multipliers::merits(&candidates, &limits, &mut self.multipliers));
        self.noise.measure(&generation.merits, &again);
        let best = Candidate::best_of(candidates.into_iter().flatten());
        let candidate =
            best.unwrap_or_else(|| Candidate::untried(&whole(context, &inputs, &placed[known].point), context.finder));
        let visit = Visit { sigma_factor: self.scale(context, &inputs), candidate };
        if visit.candidate.rank() < self.record.best {
            self.record.best = visit.candidate.rank();
            self.record.idle *= u32::from(context.is_random);
        }

        let mut merits = generation.merits.clone();
        if let Some(terms) = terms {
            placed[known..end]
                .iter()
                .zip(&merits[known..])
                .for_each(|(one, &merit)| self.surrogate.add(&one.point, merit, context.work));
            self.surrogate.refit(&self.gaussian.frame, terms, self.population);
            let agrees = merits.iter().all(|merit| merit.is_finite()) && self.surrogate.agrees(end);
            if let Some(model) = self.surrogate.model.as_ref().filter(|_| agrees && end < size) {
                let mut expected: Vec<f64> = placed.iter().map(|one| model.predict(&one.point)).collect();
                // The samples that were evaluated take each other's places in their true order.
                let (order, _) = ranked(&merits);
                let (_, places) = ranked(&expected[..end]);
                order.iter().zip(places).for_each(|(&i, place)| expected[i] = place);
                merits = expected;
            }
            if merits.len() == size {
                self.first_round = if agrees { (end / 2).max(1 + size / FIRST_ROUND_PARTS) } else { size };
            }
        }
        if merits.len() < size {
            self.open = Some(generation);
        } else {
            self.finish(context, &inputs, &generation, &placed, &merits);
        }
        Ok(visit)
    }

    /// Learns from a generation that has a merit for each sample, whether true or expected.
    fn finish(
        &mut self,
        context: &StepContext<'_>,
        inputs: &[usize],
        generation: &Generation,
        placed: &[Placed],
        merits: &[f64],
    ) {
        let n = inputs.len();
        let (_, sorted) = ranked(merits);
        self.record.generations = self.record.generations.saturating_add(1);
        if let Some(spread) = spread_of(&sorted) {
            let is_expected = generation.merits.len() < merits.len();
            let latest = &self.surrogate.values[self.surrogate.values.len().saturating_sub(merits.len())..];
            self.record
                .note(&if is_expected { ranked(latest).1 } else { sorted.clone() }, !self.multipliers.is_empty());
            if sorted[0] == sorted[sorted.len() - 1] {
                // No sample reached a slope or a branch, so look further. A lone value says nothing.
                self.gaussian.widen(if sorted.len() > 1 { 2.0 } else { 1.0 });
            } else {
                // Beyond a bound the loss is flat, so a penalty keeps the mean from drifting away.
                let penalized: Vec<f64> =
                    merits.iter().zip(placed).map(|(merit, one)| merit + spread * one.excess).collect();
                let (order, sorted) = ranked(&penalized);
                // The surrogate's minimum may lie far out, and counts as if it were at the edge (Hansen, 2011).
                let edge = (n as f64).sqrt() + 2.0 * n as f64 / (n as f64 + 2.0);
                let first = &generation.samples[..n];
                let first: Vec<f64> = first.iter().map(|z| z * (edge / norm(first)).min(1.0)).collect();
                let injected = order.iter().position(|&i| i == 0 && generation.has_injection);
                let sample = |&i: &usize| if i == 0 { &first[..] } else { &generation.samples[i * n..][..n] };
                self.gaussian.learn(&order.iter().map(sample).collect::<Vec<_>>(), &sorted, injected);
            }
        } else if context.best.loss.is_finite() {
            self.gaussian.frame.mean = inputs.iter().map(|&j| context.best.x[j]).collect();
            self.gaussian.widen(0.5);
        } else {
            self.gaussian.widen(SCOUTING_GROWTH);
        }
        if context.is_random {
            self.gaussian.widen(self.noise.widening(n));
            self.noise.follow(&self.gaussian.frame.mean, self.population as f64);
            let most = (context.pace.left() / LEAST_NOISY_GENERATIONS).min((MOST_COORDINATES / n) as f64);
            if self.noise.is_drowned() && context.samples().is_none() && (self.population as f64) < most {
                self.population = (NOISY_GROWTH * self.population as f64).ceil() as usize;
            }
        }
        self.confine(context, inputs);
    }

    /// Keeps the deviations within what the bounds, the integers and rounding allow.
    pub fn confine(&mut self, context: &StepContext<'_>, inputs: &[usize]) {
        let integer =
            (INTEGER_DEVIATION[0] / (context.bounds.integers.len() as f64).powf(0.25)).max(INTEGER_DEVIATION[1]);
        let frame = &mut self.gaussian.frame;
        for ((deviation, mean), &j) in frame.deviations.iter_mut().zip(&mut frame.mean).zip(inputs) {
            // Noise much wider than the bounds would sample only their corners.
            let widest = context.bounds.closed(j).map_or(f64::MAX, |[low, high]| (high - low) / 2.0);
            let least = if context.bounds.is_integer(j) { integer } else { context.sigma[j] / SCALE_RANGE.powi(2) };
            *deviation = deviation.min(widest).min(SCALE_RANGE * context.sigma[j]).max(least);
            let [low, high] = context.bounds.ends[j];
            *mean = mean.clamp(low - MOST_OUTSIDE * *deviation, high + MOST_OUTSIDE * *deviation);
        }
    }

    /// The geometric mean of the deviations, in units of σ.
    fn scale(&self, context: &StepContext<'_>, inputs: &[usize]) -> f64 {
        let logs = self
            .gaussian
            .frame
            .deviations
            .iter()
            .zip(inputs)
            .map(|(deviation, &j)| (deviation / context.sigma[j]).ln());
        (logs.sum::<f64>() / inputs.len() as f64).exp()
    }

    /// Whether going on is unlikely to beat the `best` point that anything has found.
    pub fn has_settled(&self, best: &Candidate, is_random: bool) -> bool {
        let Record { best: [violation, loss], spreads, widest_spread, generations, idle, .. } = self.record;
        if (generations as usize) < spreads.len() || self.open.is_some() {
            return false;
        }
        if widest_spread == 0.0 {
            return generations > MOST_FLAT_GENERATIONS;
        }
        let n = self.gaussian.frame.mean.len() as f64;
        let spread = spreads.iter().copied().fold(0.0, f64::max);
        if is_random {
            return is_negligible(spread, self.record.least_median, widest_spread);
        }
        let promise = SPREADS_PER_INPUT * n * spread;
        let is_behind = violation == 0.0 && self.multipliers.is_empty() && loss - promise > best.loss;
        let patience = PATIENCE[0] + PATIENCE[1] * n / self.population as f64;
        let patience = if self.multipliers.is_empty() { patience } else { PATIENCE_UNDER_CONSTRAINTS * patience };
        is_behind || is_negligible(spread, loss, widest_spread) || f64::from(idle) > patience
    }
}

impl Record {
    /// Takes the `sorted` merits of a generation. Under constraints those of two generations do not compare.
    fn note(&mut self, sorted: &[f64], is_constrained: bool) {
        let Some(spread) = spread_of(sorted) else { return };
        self.spreads.rotate_right(1);
        self.spreads[0] = spread;
        self.widest_spread = self.widest_spread.max(spread);
        let median = if is_constrained { spread } else { sorted[sorted.len() / 2] };
        self.idle = if median < self.least_median { 0 } else { self.idle.saturating_add(1) };
        self.least_median = self.least_median.min(median);
    }
}

/// From the least finite value to the median one, or to the greatest if those are equal.
fn spread_of(sorted: &[f64]) -> Option<f64> {
    let finite = &sorted[..sorted.partition_point(|value| value.is_finite())];
    let (&least, &greatest) = finite.first().zip(finite.last())?;
    let median = finite[finite.len() / 2];
    Some((if median > least { median } else { greatest } - least).min(f64::MAX))
}

/// A whole point from its moving inputs. The others are the same at every point of a search.
pub fn whole(context: &StepContext<'_>, inputs: &[usize], point: &[f64]) -> Vec<f64> {
    let mut x = context.best.x.clone();
    inputs.iter().zip(point).for_each(|(&j, &value)| x[j] = value);
    x
}

/// What the samples give on one random stream, and the loss of the first few of them on another.
fn evaluate(
    context: &mut StepContext<'_>,
    inputs: &[usize],
    samples: &[Placed],
    repeats: usize,
) -> Result<(Vec<Option<Candidate>>, Vec<f64>)> {
    let all = samples.iter().chain(&samples[..repeats]);
    let points: Vec<f64> = all.flat_map(|one| whole(context, inputs, &one.point)).collect();
    let mut streams = context.fresh_streams(samples.len() + repeats);
    if context.is_random {
        let [first, second] = [streams[0], streams[streams.len() - 1]];
        streams[..samples.len()].fill(first);
        streams[samples.len()..].fill(second);
    }
    let mut candidates = context.assess_with(&points, &streams)?;
    let again = candidates.drain(samples.len()..).map(|one| one.map_or(f64::NAN, |one| one.loss)).collect();
    Ok((candidates, again))
}

/// The places of the values from the least, and the values in that order. Skipped ones are left out.
fn ranked(values: &[f64]) -> (Vec<usize>, Vec<f64>) {
    let mut order: Vec<usize> = (0..values.len()).filter(|&i| !values[i].is_nan()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let sorted = order.iter().map(|&i| values[i]).collect();
    (order, sorted)
}

//! The conditions that samples seldom or never flip: finding the close ones, and visiting them.
//!
//! Conditions are judged by instance. All the contacts of a simulation share one line, and a kink at one of them says
//! nothing about the next.

mod census;
mod derivative_free;
mod findings;
mod instance;
mod normals;
mod visit;

use std::collections::BTreeMap;

use census::Margins;
pub(crate) use census::{Census, density};
pub(crate) use derivative_free::rare_draws;
pub(crate) use findings::Findings;
pub(crate) use instance::{Instance, instance_of};
use mollifier_core::internal::PlaceId;
use mollifier_core::{Result, Run};
pub(crate) use normals::Flips;
use visit::{REACH, visit};

use crate::Estimate;
use crate::doubts::NOTABLE;
use crate::vector::norm;

/// Across so narrow a bracket, even a small jump stands out from the slope.
pub(crate) const FINE_BRACKET: f64 = 1e-6;
/// An instance is close within this many of its margin's standard deviations: [`REACH`], and their uncertainty.
const CLOSE: f64 = 6.5;
/// A curved margin such as `exp(x)` seems much further than it is, so visits go on to here while the budget lasts.
const WORTH_A_VISIT: f64 = 30.0;
/// A boundary is seldom passed if fewer samples than this pass it.
const ENOUGH_SAMPLES: f64 = 25.0;
/// With fewer than this, their spread does not show its noise.
const FEW_SAMPLES: f64 = 10.0;
/// A bias of this many standard errors lowers the coverage by half a percent.
const HARMLESS_BIAS: f64 = 0.2;
/// A drawn condition is seldom straddled below this expected count, which is too low by up to 3 for a uniform draw.
const ENOUGH_STRADDLES: f64 = 2.0;
/// Runs that search for a flip without a gradient take at most an eighth of the samples, and this many.
const MOST_SEARCHES: u64 = 4000;

/// A boundary that a visit found.
#[derive(Clone, Debug)]
pub struct Event {
    pub place: PlaceId,
    /// Its distance from the center, in σ.
    distance: f64,
    /// Its closest point to the center, in the standard noise, if it is flat enough to have one.
    pub center: Option<Vec<f64>>,
    pub jumps: bool,
    /// About the length of what it adds to the gradient in the standard noise, and the most that it adds to an entry.
    length: f64,
    gradient: f64,
}

impl Event {
    fn passes(&self, samples: f64) -> f64 {
        passes(self.distance, samples)
    }

    /// The squared error in the noise that it adds to a score whose every jump spreads over this many entries.
    pub fn variance(&self, samples: f64, entries: f64) -> f64 {
        self.length.powi(2) / self.passes(samples).max(1.0) * (1.0 + entries / self.distance.powi(2))
    }
}

/// What an inspection spends on visits, and what they are for.
#[derive(Clone, Copy, Debug)]
pub struct Visits {
    pub budget: u64,
    /// The samples whose rare boundaries are sought. Without them any jump is, also one that samples often pass.
    pub samples: Option<f64>,
}

impl Visits {
    fn is_needless(self, margins: &Margins) -> bool {
        /// The census gives a distance to within this factor.
        const UNCERTAINTY: f64 = 1.5;
        let is_often_passed = |samples: f64| passes(UNCERTAINTY * margins.distance(), samples) >= ENOUGH_SAMPLES;
        self.samples.is_some_and(|samples| margins.has_flipped || is_often_passed(samples))
    }
}

/// About how many of these samples pass a boundary at this distance. Mills' ratio bounds the chance.
fn passes(distance: f64, samples: f64) -> f64 {
    samples * density(distance) / distance
}

/// What is known of the instances that a survey did not cross.
#[derive(Clone, Debug, Default)]
pub struct Inspection {
    /// From the one that adds most to the gradient.
    pub events: Vec<Event>,
    /// The places of close instances that never flipped, and that the budget left no visit for.
    pub unvisited: Vec<PlaceId>,
    /// The close places that cannot be visited: the loss fails there, or no gradient leads there.
    unreachable: Vec<PlaceId>,
    /// For the places whose outcome is up to the draws: how many instances a mirrored pair is expected to straddle.
    drawn: BTreeMap<PlaceId, f64>,
    /// Whether the survey or a visit found a jump.
    pub has_jumps: bool,
    /// Whether each close instance was crossed or visited.
    pub is_complete: bool,
    /// About the standard deviation of the outputs.
    pub value_deviation: f64,
}

impl Inspection {
    /// Takes a census, and spends about `budget` on visits to what `survey` did not cross.
    pub fn run(run: &mut Run<'_>, survey: &Findings, budget: u64) -> Result<Self> {
        let mut census = Census::take(run)?;
        Self::after(run, &mut census, survey, Visits { budget, samples: None })
    }

    /// The same with a census that was taken before.
    pub fn after(run: &mut Run<'_>, census: &mut Census, survey: &Findings, visits: Visits) -> Result<Self> {
        let mut inspection = Self { value_deviation: census.value_deviation(), ..Self::default() };
        for (place, margins) in census.drawn() {
            *inspection.drawn.entry(place).or_default() += margins.chance_to_straddle();
        }
        inspection.is_complete = inspection.drawn.is_empty();

        let searches = (run.samples() / 8).min(MOST_SEARCHES);
        inspection.unreachable.extend(std::mem::take(&mut census.derivative_free).never_flipped(run, searches)?);

        let part = run.part(visits.budget).sequential();
        let unit = part.unit(0);
        let start = run.cost();
        for (instance, margins) in itinerary(census, survey) {
            let place = instance.0;
            if visits.is_needless(margins) {
                inspection.is_complete = false;
                continue;
            }
            if run.cost() - start >= visits.budget {
                inspection.is_complete &= margins.distance() >= CLOSE;
                if margins.distance() < CLOSE && !margins.has_flipped && !inspection.unvisited.contains(&place) {
                    inspection.unvisited.push(place);
                }
                continue;
            }
            match part.tentatively(|| visit(&part, &unit, instance, census.closest_noise(margins)))? {
                Some(Some(boundary)) => {
                    let is_flat = boundary.offset.abs() <= REACH;
                    let distance = if is_flat { boundary.offset.abs() } else { margins.distance() };
                    let center = is_flat.then(|| boundary.normal.iter().map(|u| boundary.offset * u).collect());
                    let steepest = boundary.normal.iter().fold(0.0, |most: f64, u| most.max(u.abs()));
                    let length = boundary.effect * density(distance);
                    let gradient = length * steepest;
                    inspection.events.push(Event { place, distance, center, jumps: boundary.jumps, length, gradient });
                }
                Some(None) => {}
                None if margins.distance() < CLOSE => inspection.unreachable.push(place),
                None => {}
            }
        }
        inspection.has_jumps = survey.has_jumps() || inspection.events.iter().any(|event| event.jumps);
        inspection.events.sort_by(|a, b| b.gradient.total_cmp(&a.gradient));
        Ok(inspection)
    }

    /// The events that this many samples seldom pass, and that matter beside this standard error in the noise.
    pub fn missed_by(&self, samples: f64, std_error: f64) -> impl Iterator<Item = &Event> {
        let is_missed =
            move |event: &&Event| event.passes(samples) < ENOUGH_SAMPLES && event.gradient > HARMLESS_BIAS * std_error;
        self.events.iter().filter(is_missed)
    }

    /// Widens the intervals by the events that the estimate's samples seldom passed, and gives the places of those that
    /// are a notable part of the gradient.
    pub fn allow_for_missed(&self, run: &Run<'_>, estimate: &mut Estimate, std_error: f64) -> Vec<PlaceId> {
        let samples = estimate.samples as f64;
        let inputs = run.point().len();
        let length = estimate.gradient.chunks(inputs).fold(0.0, |all: f64, row| all.hypot(norm(&run.to_noise(row))));
        let mut notable = Vec::new();
        for event in self.missed_by(samples, std_error).filter(|event| event.passes(samples) < FEW_SAMPLES) {
            let error = event.length * (2.0 / event.passes(samples).sqrt()).min(1.0);
            let mut normal = vec![f64::NAN; inputs];
            event.center.iter().for_each(|center| run.to_inputs(center, &mut normal));
            for entry in 0..estimate.gradient.len() {
                let share = (normal[entry % inputs] * run.sigma()[entry % inputs] / event.distance).abs();
                estimate.widen(&[entry], run.sigma(), |_| error * if share.is_nan() { 1.0 } else { share });
            }
            notable.extend((error > NOTABLE * length).then_some(event.place));
        }
        notable
    }

    /// The place to name for a cliff in the tails, if one alone could hold it.
    pub fn sole_suspect(&self) -> Option<PlaceId> {
        if let [place] = self.unvisited[..] { (!self.has_jumps).then_some(place) } else { None }
    }

    /// The close conditions whose jumps neither a visit nor this many samples can count.
    pub fn uncounted(&self, samples: f64) -> impl Iterator<Item = PlaceId> {
        let drawn = self.drawn.iter().filter(move |(_, chance)| samples / 2.0 * *chance < ENOUGH_STRADDLES);
        drawn.map(|(place, _)| *place).chain(self.unreachable.iter().copied())
    }
}

/// The instances to visit, in order. Those that never flipped come first, since the samples will see the others. Places
/// take turns, from their closest instance on, so that a loop cannot crowd out a lone cliff.
fn itinerary<'a>(census: &'a Census, survey: &Findings) -> Vec<(Instance, &'a Margins)> {
    let mut stops: Vec<(Instance, &Margins)> = (census.margins.iter())
        .filter(|(instance, margins)| {
            margins.distance() < WORTH_A_VISIT && !margins.is_drawn() && !survey.crossed.contains(instance)
        })
        .collect();
    stops.sort_by(|(_, a), (_, b)| a.distance().total_cmp(&b.distance()));
    let mut turns = BTreeMap::<(PlaceId, bool), usize>::new();
    stops.sort_by_cached_key(|((place, _), margins)| {
        let turn = turns.entry((*place, margins.has_flipped)).or_default();
        *turn += 1;
        (margins.distance() >= CLOSE, margins.has_flipped, *turn)
    });
    stops
}

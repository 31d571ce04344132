//! Minimizing by ask and tell.

use std::fmt::Display;
use std::path::Path;

use mollifier_core::internal::{AskTell, Device, Reading};

use super::candidate::Candidate;
use super::failures::{OnFailure, is_failure};
use super::goal::Goal;
use super::options::Options;
use super::saved::{self, Saved};
use super::state::{Phase, State};
use super::{Minimum, Optimizer, Step, Stop, work};
use crate::{Error, Points, Result, Smoothing};

/// A minimization whose loss is evaluated elsewhere, a round of points at a time. It can be saved at any moment.
///
/// It takes the same steps as [`Optimizer::minimize`] on a closure.
///
/// ```
/// use mollifier::{Optimizer, Smoothing};
///
/// let mut search = Optimizer::adaptive().budget(600).search(&Smoothing::gaussian(0.5), &[0.0])?;
/// let minimum = loop {
///     if let Some(minimum) = search.minimum() {
///         break minimum;
///     }
///     let values: Vec<f64> = search.ask().iter().map(|x| (x[0] - 2.0).abs()).collect();
///     for (index, value) in values.into_iter().enumerate() {
///         search.tell(index, value)?;
///     }
/// };
/// assert!((minimum.x[0] - 2.0).abs() < 1e-3);
/// # Ok::<(), mollifier::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Search {
    smoothing: Smoothing,
    state: State,
    points: Points,
    values: Vec<Option<f64>>,
    missing: usize,
}

impl Optimizer {
    /// Starts a minimization by ask and tell.
    pub fn search(&self, smoothing: &Smoothing, start: &[f64]) -> Result<Search> {
        self.search_for(smoothing, &AskTell::new(1, false, &[]), start)
    }

    /// [`search`](Self::search) for a loss that draws random numbers from [`Points::seeds`], or is measured with noise.
    pub fn search_noisy(&self, smoothing: &Smoothing, start: &[f64]) -> Result<Search> {
        self.search_for(smoothing, &AskTell::new(1, true, &[]), start)
    }

    fn search_for(&self, smoothing: &Smoothing, ask_tell: &AskTell<'_>, start: &[f64]) -> Result<Search> {
        if self.checkpoint.is_some() {
            return Err(Error::unsupported("ask and tell", "takes no checkpoint; call the search's `save` and `load`"));
        }
        need_plain_data(&self.goal, &self.options)?;
        Search::new(smoothing, State::new(self, smoothing, Device::AskTell(ask_tell), start)?)
    }
}

/// Refuses what a round could not be told, or a file not hold.
fn need_plain_data(goal: &Goal, options: &Options) -> Result<()> {
    if options.time_limit.is_some() {
        return Err(Error::unsupported(
            "ask and tell",
            "takes no time limit; call the search's `stop` when time is up",
        ));
    }
    if !goal.is_linear() {
        let reason =
            "takes one value for each point and saves no function, so its constraints must be linear; use `minimize`";
        return Err(Error::unsupported("ask and tell", reason));
    }
    Ok(())
}

/// The state after one more round with these values, and the points of that round.
fn play(smoothing: &Smoothing, state: &State, values: &[Option<f64>]) -> Result<(State, Points)> {
    let ask_tell = AskTell::new(1, state.is_noisy, values);
    let mut next = state.clone();
    next.advance(smoothing, Device::AskTell(&ask_tell))?;
    Ok((next, ask_tell.into_asked().points))
}

impl Search {
    fn new(smoothing: &Smoothing, state: State) -> Result<Self> {
        let smoothing = smoothing.clone().threads(1);
        let points = play(&smoothing, &state, &[])?.1;
        Ok(Self { smoothing, state, values: vec![None; points.len()], missing: points.len(), points })
    }

    /// The points of this round. There are none once the search has ended.
    pub fn ask(&self) -> &Points {
        &self.points
    }

    /// The numbers of this round's points that have no value yet.
    pub fn missing(&self) -> impl Iterator<Item = usize> {
        (0..self.values.len()).filter(|&index| self.values[index].is_none())
    }

    /// Takes the loss at point number `index`, in any order. The round's last value starts the next round.
    ///
    /// +∞ means that the point is infeasible. NaN and −∞ mean that it failed: by default they are refused and the point
    /// stays [missing](Self::missing), but see [`Optimizer::on_failure`]. An error carries the
    /// [best point so far](Error::best).
    pub fn tell(&mut self, index: usize, value: f64) -> Result<()> {
        self.take(index, value).map_err(|error| {
            let mut state = self.state.clone();
            let (reading, best) = self.told();
            state.absorb(&reading, best);
            error.with_best(state.best_so_far())
        })
    }

    /// What the values of this round have cost so far, and the best of their points.
    fn told(&self) -> (Reading, Option<Candidate>) {
        let finder = self.state.finder(&self.smoothing, Device::AskTell(&AskTell::new(1, self.state.is_noisy, &[])));
        let told = || self.points.iter().zip(&self.values).filter_map(|(x, value)| Some((x, (*value)?)));
        let inside = told().filter(|(x, value)| value.is_finite() && self.state.bounds.contains(x.iter().copied()));
        let judged = inside.filter_map(|(x, value)| self.state.goal.judge(x.to_vec(), &[value], finder).ok());
        let count = told().count() as u64;
        (Reading { cost: count, evaluations: count, ..Reading::default() }, Candidate::best_of(judged))
    }

    fn take(&mut self, index: usize, value: f64) -> Result<()> {
        if index >= self.values.len() {
            return Err(Error::invalid(
                format!("point {index}"),
                format!("does not exist; this round has {}", self.values.len()),
            ));
        }
        if is_failure(value) && self.state.options.on_failure == OnFailure::Error {
            return Err(Error::invalid(
                format!("the value of point {index}"),
                format!("must be finite, but is {value}; tell inf to rank the point last, or set on_failure"),
            ));
        }
        self.missing -= usize::from(self.values[index].replace(value).is_none());
        if self.missing > 0 {
            return Ok(());
        }
        let (next, points) = play(&self.smoothing, &self.state, &self.values)?;
        if points != self.points {
            let reason = "cannot choose points by earlier values of the same round; use `score`, with no tolerance";
            return Err(Error::unsupported("ask and tell", reason));
        }
        *self = Self::new(&self.smoothing, next)?;
        Ok(())
    }

    /// Ends the search without the rest of this round. The values that were told still count for the best point. A
    /// method that follows a gradient then asks for its last point, and a noisy search for two rounds of fresh draws.
    pub fn stop(&mut self) -> Result<()> {
        if self.state.has_ended() {
            return Ok(());
        }
        let (reading, best) = self.told();
        self.state.absorb(&reading, best);
        self.state.halt(Stop::Requested);
        *self = Self::new(&self.smoothing, self.state.clone())?;
        Ok(())
    }

    /// The steps so far, as in [`Minimum::history`].
    pub fn history(&self) -> &[Step] {
        &self.state.history
    }

    /// The result, once the search has ended.
    pub fn minimum(&self) -> Option<Minimum> {
        self.state.minimum()
    }

    /// Writes the search to a file, with the values told so far. If that fails, an earlier file stays whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        saved::write(path.as_ref(), &self.to_json())
    }

    /// Goes on with a search that was [saved](Self::save). `smoothing` must have the settings that it began with.
    pub fn load(path: impl AsRef<Path>, smoothing: &Smoothing) -> Result<Self> {
        Self::restore(Saved::read(path.as_ref(), smoothing)?, smoothing, path.as_ref().display())
    }

    /// What [`save`](Self::save) would write.
    #[doc(hidden)]
    pub fn to_json(&self) -> String {
        saved::to_json(&self.smoothing, &self.state, self.points.as_slice(), &self.values)
    }

    #[doc(hidden)]
    pub fn from_json(json: &str, smoothing: &Smoothing) -> Result<Self> {
        const NAME: &str = "the copy";
        let saved = Saved::from_json(json.as_bytes(), smoothing).map_err(|problem| Error::invalid(NAME, problem))?;
        Self::restore(saved, smoothing, NAME)
    }

    /// Whether this round has these points. Another platform may round a logarithm differently.
    fn has_points(&self, points: &[f64]) -> bool {
        let own = self.points.as_slice();
        let scale = points.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
        points.len() == own.len() && points.iter().zip(own).all(|(a, b)| (a - b).abs() <= 1e-9 * scale)
    }

    fn restore(saved: Saved, smoothing: &Smoothing, name: impl Display) -> Result<Self> {
        let Saved { mut state, points, values } = saved;
        need_plain_data(&state.goal, &state.options)?;
        let ask_tell = AskTell::new(1, state.is_noisy, &[]);
        state.work = work::of_evaluation(&state.options, smoothing, Device::AskTell(&ask_tell), state.start()).0;
        state.take_over(smoothing, Device::AskTell(&ask_tell));
        let mut search = Self::new(smoothing, state)?;
        // Every setting was compared, so the methods that tune themselves have changed. They go on after this round.
        if !search.has_points(&points) && matches!(search.state.stage, Phase::Scouting(_) | Phase::Tuned(_)) {
            search.state.inherited.clone_from(&points);
            search = Self::new(smoothing, search.state)?;
        }
        if !search.has_points(&points) || values.len() != search.values.len() {
            let problem =
                "has other points than these settings give; load it with the settings and the release that saved it";
            return Err(Error::invalid(name, problem));
        }
        Ok(Self { missing: values.iter().filter(|value| value.is_none()).count(), values, ..search })
    }
}

//! The batched call: values, gradients and conditions at points that an estimator chooses.

use std::sync::Arc;

use mollifier_real::run::{Answers, Conditions, Scoring, Site, Structured};

use super::points::{Points, Wanted};
use super::{Run, Unit};
use crate::{Error, Result};

/// Points to evaluate together, and what is wanted at each: see [`Run::evaluate`].
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// One point after another, and where each ends.
    points: Vec<f64>,
    ends: Vec<usize>,
    /// The random stream and the number of each point's unit.
    streams: Vec<u64>,
    units: Vec<u64>,
    gradients: bool,
    conditions: bool,
    /// Whether a unit drew normal noise.
    assumes_gaussian: bool,
}

impl Query {
    /// A query for values, with no points yet. Each point costs 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also asks for the outputs' gradients, which cost 3 each. With conditions, that of a constant output is free.
    #[must_use]
    pub fn gradients(self) -> Self {
        Self { gradients: true, ..self }
    }

    /// Also asks for the conditions that each run executes, at no further cost. The run must [offer](Run::offers) them.
    #[must_use]
    pub fn conditions(self) -> Self {
        Self { conditions: true, ..self }
    }

    /// Adds a point in the inputs. A loss that draws gets the same random numbers at all points of one `unit`.
    pub fn push(&mut self, unit: &Unit<'_>, point: &[f64]) {
        self.points.extend_from_slice(point);
        self.ends.push(self.points.len());
        self.streams.push(unit.stream);
        self.units.push(unit.index);
        self.assumes_gaussian |= unit.drew_normal;
    }

    /// Removes the points, and keeps what is asked for and the memory.
    pub fn clear(&mut self) {
        self.points.clear();
        self.ends.clear();
        self.streams.clear();
        self.units.clear();
        self.assumes_gaussian = false;
    }

    /// How many points it has.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }
}

/// The answers to a [`Query`], by the order of its points. Like a slice, it panics at an index past the end.
#[derive(Clone, Debug, Default)]
pub struct Evaluations {
    pub(super) len: usize,
    /// Point after point.
    pub(super) values: Vec<f64>,
    pub(super) gradients: Vec<f64>,
    pub(super) conditions: Vec<Conditions>,
    pub(super) hidden_jump: Option<Site>,
}

impl Evaluations {
    /// How many points there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The outputs at a point.
    pub fn values(&self, index: usize) -> &[f64] {
        self.row(&self.values, index)
    }

    /// The gradients of the outputs at a point, one after another, in the inputs.
    ///
    /// # Panics
    /// If the query did not ask for them.
    pub fn gradients(&self, index: usize) -> &[f64] {
        assert!(self.is_empty() || !self.gradients.is_empty(), "the query lacks `.gradients()`");
        self.row(&self.gradients, index)
    }

    /// The conditions of the run at a point.
    ///
    /// # Panics
    /// If the query did not ask for them.
    pub fn conditions(&self, index: usize) -> &Conditions {
        assert!(self.conditions.len() == self.len, "the query lacks `.conditions()`");
        &self.conditions[index]
    }

    /// Moves them out, and leaves none.
    #[doc(hidden)]
    pub fn take_conditions(&mut self, index: usize) -> Conditions {
        std::mem::take(&mut self.conditions[index])
    }

    /// A place where a number with a derivative was read as a plain one, which may hide a jump.
    #[doc(hidden)]
    pub fn hidden_jump(&self) -> Option<Site> {
        self.hidden_jump
    }

    fn row<'a>(&self, table: &'a [f64], index: usize) -> &'a [f64] {
        assert!(index < self.len, "there is no point {index} among {}", self.len);
        let width = table.len() / self.len;
        &table[index * width..][..width]
    }
}

impl Run<'_> {
    /// Evaluates the loss at all the points of `query`, on SIMD lanes and on threads, and counts the cost.
    ///
    /// A loss on a GPU is evaluated there, if this run has at least 512 samples. Some ten thousand points fill a GPU.
    ///
    /// A few dozen points fill the lanes. All the answers are held at once, and a condition takes 12 bytes. The error for
    /// a loss that fails, or gives a number that is not finite, names the unit of the first such point as its sample.
    pub fn evaluate(&self, query: &Query) -> Result<Evaluations> {
        let wanted = match (query.conditions, query.gradients) {
            (false, false) => Wanted::Values,
            (false, true) => Wanted::Gradients,
            (true, gradients) => Wanted::Conditions { gradients },
        };
        self.answer(query, wanted)
    }

    /// Differentiates one margin at each point of `query`: at point `i`, that of its condition number `indices[i]`.
    ///
    /// The answers are as for a loss whose one output is that margin: its [`values`](Evaluations::values) and its
    /// [`gradients`](Evaluations::gradients), which may be infinite or NaN. Each costs 3, whatever the query asks for.
    pub fn margin_gradients(&self, query: &Query, indices: &[usize]) -> Result<Evaluations> {
        if indices.len() != query.len() {
            let problem = format!("are {}, but the query has {} points; give one for each", indices.len(), query.len());
            return Err(Error::invalid("the indices of the conditions", problem));
        }
        self.answer(query, Wanted::Margins(indices))
    }

    /// [`structure`](Self::structure), unless one that was `kept` gives the loss's values at the points of `query`. They
    /// are evaluated either way, so the cost does not depend on what was kept.
    #[doc(hidden)]
    pub fn structure_unless_kept(
        &self,
        kept: Option<Arc<Structured>>,
        query: &Query,
        most_operations: u32,
    ) -> Result<Result<Arc<Structured>, String>> {
        let found = self.evaluate(query)?;
        let inputs = self.point().len();
        let gives_its_values = |structure: &Arc<Structured>| {
            query.points.chunks(inputs).zip(query.streams.chunks(1)).enumerate().all(|(index, (point, stream))| {
                let mut answers = Answers::default();
                let outcome = structure.evaluate(&self.executor.batch(point, stream, false), &mut answers);
                outcome.is_ok() && answers.values.starts_with(found.values(index))
            })
        };
        // A program answers at once, with what it has kept itself.
        let kept = kept.filter(|_| self.executor.evaluator.open_loss().is_ok()).filter(gives_its_values);
        Ok(self.structure(0).or_else(|_| kept.map_or_else(|| self.structure(most_operations), Ok)))
    }

    /// Whether the loss draws, and in a way that [`score`](Self::score) can follow.
    #[doc(hidden)]
    pub fn offers_scores(&self) -> bool {
        let offers = self.executor.evaluator.offers();
        offers.noise && offers.conditions
    }

    /// Whether it does, and an unperturbed input may reach the parameter of a draw. This evaluates nothing.
    #[doc(hidden)]
    pub fn may_reach_draws(&self) -> bool {
        self.dimensions() < self.point().len() && self.offers_scores() && self.executor.evaluator.may_reach_draws()
    }

    /// Evaluates the points of `query` as [`Scoring`] describes. Each costs 1, and 3 more for each surrogate.
    #[doc(hidden)]
    pub fn score(&self, query: &Query, scoring: &Scoring<'_>) -> Result<Evaluations> {
        self.answer(query, Wanted::Scored(scoring))
    }

    fn answer(&self, query: &Query, wanted: Wanted<'_>) -> Result<Evaluations> {
        Unit::check_gaussian(query.assumes_gaussian, &self.perturbation)?;
        match wanted {
            Wanted::Values | Wanted::Scored(_) => {}
            Wanted::Gradients => self.executor.check_gradients()?,
            Wanted::Conditions { .. } | Wanted::Margins(_) => self.check_conditions()?,
        }
        self.check_points(query)?;
        self.executor.plan_for(query.len() as u64);
        let points = Points { inputs: &query.points, streams: &query.streams, numbering: &|index| query.units[index] };
        // Only the CPU scores draws.
        let evaluator = if let Wanted::Scored(_) = wanted { self.executor.evaluator } else { self.evaluator() };
        self.executor.answer(evaluator, points, wanted, self.bounds_memory)
    }

    fn check_conditions(&self) -> Result<()> {
        if self.offers().conditions {
            return Ok(());
        }
        let reason = "needs a loss over `Real<B>` or under Python's `branchy`, in f64, whose conditions it can \
                      record; use `score`";
        Err(Error::unsupported("this estimator", reason))
    }

    fn check_points(&self, query: &Query) -> Result<()> {
        let inputs = self.point().len();
        let refuse = |index: usize, problem| Err(Error::invalid(format!("point {index} of the query"), problem));
        if let Some((index, end)) = query.ends.iter().enumerate().find(|&(index, &end)| end != (index + 1) * inputs) {
            return refuse(index, format!("has {} numbers, but the loss takes {inputs}", end - index * inputs));
        }
        match query.points.iter().position(|x| !x.is_finite()) {
            Some(at) => {
                refuse(at / inputs, format!("must be finite, but input {} is {}", at % inputs, query.points[at]))
            }
            None => Ok(()),
        }
    }
}

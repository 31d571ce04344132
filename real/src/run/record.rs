//! Running a batch with its conditions recorded, or for the gradient of one margin at each point.

use super::copies::{Narrow, Wide, eval};
use super::drivers::{Compiled, padded};
use super::{Answers, Batch, Failure, MemoryBound, Mode, Notes, Scoring, Site, Width, surrogates};
use crate::backend::{Machine, Packed};
use crate::backends::diff::{Diff, Tangent};
use crate::backends::forward::{DIRECTIONS, Forward, Tangents};
use crate::backends::log::{self, Lanes, Log, MOST_LANES};
use crate::backends::recorder::{Dependence, Recorded};
use crate::backends::reverse::{Differentiator, Node, Reverse};
use crate::backends::survey;
use crate::backends::tape::{self, CONSTANT, Tape};
use crate::backends::watch::{self, Sighting};
use crate::session::{Incident, Session};
use crate::{Context, Objective, Real, ScalarObjective, pool};

/// A link and its node take 136 bytes on lanes, and a condition 180. A larger run is recorded by itself.
const GROUP_BOUND: MemoryBound = MemoryBound { links: 1 << 20, conditions: 1 << 18 };

/// A loss on one kind of number: on the recorder for its conditions, and in reverse mode for their gradients.
#[derive(Clone, Copy)]
struct Copies<'a, P: Packed> {
    recorded: Compiled<'a, Recorded<P>>,
    reverse: Compiled<'a, Reverse<P>>,
}

/// A loss whose conditions can be recorded.
#[derive(Clone, Copy)]
pub struct Recorder<'a> {
    outputs: usize,
    scalar: Copies<'a, f64>,
    wide: Option<Copies<'a, Wide>>,
    forward: Option<Compiled<'a, Forward<Narrow>>>,
}

impl std::fmt::Debug for Recorder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recorder").field("outputs", &self.outputs).finish_non_exhaustive()
    }
}

impl Recorder<'_> {
    /// Lends the recorder of a loss under `#[branchy]`.
    pub fn with<O: Objective, T>(objective: &O, borrower: impl FnOnce(Recorder<'_>) -> T) -> T {
        let wide = Copies { recorded: &|x, out| eval(objective, x, out), reverse: &|x, out| eval(objective, x, out) };
        let scalar = Copies { recorded: &|x, out| eval(objective, x, out), reverse: &|x, out| eval(objective, x, out) };
        let recorder = Recorder { outputs: objective.outputs(), scalar, wide: Some(wide), forward: None };
        // A branch on a constant that is false compiles nothing.
        if const { O::FORWARD_MODE && Narrow::HAS_LANES } {
            return borrower(Recorder { forward: Some(&|x, out| eval(objective, x, out)), ..recorder });
        }
        borrower(recorder)
    }

    /// Lends the recorder of a loss without the macro.
    pub fn with_scalar<T>(objective: &impl ScalarObjective, borrower: impl FnOnce(Recorder<'_>) -> T) -> T {
        let scalar = Copies {
            recorded: &|x, out| objective.eval(x, &Context::new(), out),
            reverse: &|x, out| objective.eval(x, &Context::new(), out),
        };
        borrower(Recorder { outputs: objective.outputs(), scalar, wide: None, forward: None })
    }

    /// Writes the values and the conditions of each point.
    pub fn record(self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        answers.resize(&Batch { gradients: false, ..*batch }, self.outputs);
        answers.conditions.clear();
        self.each_group(batch, None, answers)
    }

    /// Answers as a loss with gradients would whose only output at point `i` is the margin of its condition `indices[i]`.
    pub fn margin_gradients(self, batch: &Batch<'_>, indices: &[usize], answers: &mut Answers) -> Result<(), Failure> {
        answers.resize(&Batch { gradients: true, ..*batch }, 1);
        self.each_group(batch, Some(indices), answers)
    }

    /// Answers as [`Scoring`] describes.
    pub fn score(self, batch: &Batch<'_>, scoring: &Scoring<'_>, answers: &mut Answers) -> Result<(), Failure> {
        surrogates::on_tape(self.scalar.reverse, self.outputs, batch, scoring, answers)
    }

    /// The first place where a run at `point` does arithmetic outside `#[branchy]`.
    pub fn unannotated(self, point: &[f64], lap_limit: u64) -> Option<Site> {
        let mut has_finished = false;
        let survey = survey::take(|| has_finished = self.run_once(point, lap_limit));
        survey.unannotated().filter(|_| has_finished)
    }

    /// How many operations a run at `point` does, up to where it ends or fails.
    pub fn operations(self, point: &[f64], lap_limit: u64) -> u64 {
        survey::count(|| _ = self.run_once(point, lap_limit))
    }

    /// Whether a run that keeps no conditions finished.
    fn run_once(self, point: &[f64], lap_limit: u64) -> bool {
        let x: Vec<_> = point.iter().map(|&x| x.into()).collect();
        let mut out = vec![f64::NAN.into(); self.outputs];
        let session = Session::new(lap_limit);
        log::ignore(|| session.run(&mut || (self.scalar.recorded)(&x, &mut out)).is_ok())
    }

    /// Runs groups on lanes. A lone sample is faster without, and so runs alone, as do those of a group with an incident.
    fn each_group(self, batch: &Batch<'_>, indices: Option<&[usize]>, answers: &mut Answers) -> Result<(), Failure> {
        // Lanes are sound only on a CPU that has their instructions, which one with any wider registers does.
        let mut wide = self.wide.filter(|_| batch.width != Width::Scalar && batch.width.is_available());
        let is_forward = indices.is_some() && batch.mode.unwrap_or(Mode::cheaper(batch.inputs, 1)) == Mode::Forward;
        let forward = self.forward.filter(|_| is_forward);
        let session = &Session::new(batch.lap_limit);
        let own = MemoryBound::current();
        let bound = MemoryBound {
            links: own.links.min(GROUP_BOUND.links),
            conditions: own.conditions.min(GROUP_BOUND.conditions),
        };
        for start in (0..batch.len()).step_by(Wide::LEN) {
            let len = Wide::LEN.min(batch.len() - start);
            let group = Group { batch, session, outputs: self.outputs, indices, start, len };
            if let Some(loss) = forward.filter(|_| wide.is_some()) {
                match bound.apply(|| group.differentiate_forward(loss, answers)) {
                    Some(true) => continue,
                    Some(false) => {}
                    None => wide = None,
                }
            }
            if let Some(loss) = wide.filter(|_| len > 1) {
                match bound.apply(|| group.run(loss, answers)) {
                    Some(Ok(())) => continue,
                    Some(Err(Incident::Diverged(site))) => _ = answers.notes.diverged.get_or_insert(site),
                    Some(Err(Incident::Failed(_))) => {}
                    // The next group would most likely be cut short too.
                    None => wide = None,
                }
            }
            for index in start..start + len {
                let alone = Group { start: index, len: 1, ..group };
                alone
                    .run(self.scalar, answers)
                    .map_err(|incident| Failure { index, cause: incident.to_string().into() })?;
            }
        }
        Ok(())
    }
}

/// The samples of one run: `len` points from `start`. Spare lanes repeat the last.
#[derive(Clone, Copy)]
struct Group<'a> {
    batch: &'a Batch<'a>,
    session: &'a Session,
    outputs: usize,
    /// For each point of the batch, the condition to differentiate. Without them, the conditions are recorded.
    indices: Option<&'a [usize]>,
    start: usize,
    len: usize,
}

impl Group<'_> {
    fn run<P: Packed>(&self, loss: Copies<'_, P>, answers: &mut Answers) -> Result<(), Incident> {
        P::vectorize(
            #[inline(always)]
            || match self.indices {
                Some(indices) => self.differentiate(loss.reverse, &indices[self.start..][..self.len], answers),
                None => Log::with(
                    #[inline(always)]
                    |log| self.record(loss.recorded, log, answers),
                ),
            },
        )
    }

    fn rewind<P: Packed>(&self) {
        self.session.rewind(&padded(&self.batch.streams[self.start..][..self.len])[..P::LEN]);
    }

    /// Whether forward mode gave every margin a finite gradient. If not, reverse mode names the failure, or lets less
    /// of a NaN through.
    fn differentiate_forward(&self, loss: Compiled<'_, Forward<Narrow>>, answers: &mut Answers) -> bool {
        let end = self.start + self.len;
        (self.start..end).step_by(Narrow::LEN).all(|start| {
            let part = Self { start, len: Narrow::LEN.min(end - start), ..*self };
            (0..self.batch.inputs).step_by(DIRECTIONS).all(|first| part.take_tangents(loss, first, answers).is_some())
        })
    }

    /// One pass of forward mode, for the inputs from `first` on.
    fn take_tangents(&self, loss: Compiled<'_, Forward<Narrow>>, first: usize, answers: &mut Answers) -> Option<()> {
        let inputs = first..self.batch.inputs.min(first + DIRECTIONS);
        let mut numbers = Narrow::vectorize(
            #[inline(always)]
            || {
                let mut numbers = self.numbers::<Narrow, _>(Tangents::zero());
                for j in inputs.clone() {
                    numbers[j].0.tangent.0[j - first] = Narrow::splat(1.0);
                }
                numbers
            },
        );
        let (x, out) = numbers.split_at_mut(self.batch.inputs);
        let indices = &self.indices?[self.start..][..self.len];
        self.rewind::<Narrow>();
        let sightings = sight(self.session, indices, &mut || loss(x, out)).ok()?;
        pool::give(numbers);
        for (point, sighting) in (self.start..).zip(&sightings[..self.len]) {
            answers.values[point] = sighting.margin;
            for (j, slope) in inputs.clone().zip(sighting.tangents) {
                answers.gradients[j * self.batch.len() + point] = slope.is_finite().then_some(slope)?;
            }
        }
        Some(())
    }

    /// The inputs, each with this tangent, and then room for the outputs.
    #[inline(always)]
    fn numbers<P: Packed, T: Tangent<P>>(&self, tangent: T) -> Vec<Real<Diff<P, T>>> {
        let batch = self.batch;
        let mut numbers = pool::take(batch.inputs + self.outputs);
        for j in 0..batch.inputs {
            let row = &batch.points[j * batch.stride + self.start..][..self.len];
            numbers.push(Real(Diff { value: P::load(&padded(row)), tangent }));
        }
        numbers.resize(batch.inputs + self.outputs, f64::NAN.into());
        numbers
    }

    /// Writes the samples of `number` into a row of `table`.
    #[inline(always)]
    fn write<P: Packed>(&self, number: P, table: &mut [f64], row: usize) {
        table[row * self.batch.len() + self.start..][..self.len].copy_from_slice(&samples(number)[..self.len]);
    }

    #[inline(always)]
    fn record<P: Packed>(
        &self,
        loss: Compiled<'_, Recorded<P>>,
        log: &mut Log,
        answers: &mut Answers,
    ) -> Result<(), Incident> {
        let mut numbers = self.numbers(Dependence(Lanes::MAX));
        let (x, out) = numbers.split_at_mut(self.batch.inputs);
        let session = self.session;
        log.take(|| {
            self.rewind::<P>();
            session.run(&mut || loss(x, out))
        })?;
        answers.notes.merge(Notes { read: session.read(), diverged: None, drew: session.drew() });
        for (k, y) in out.iter().enumerate() {
            self.write(y.0.value, &mut answers.values, k);
        }
        log.split::<P>(self.len, &mut answers.conditions);
        for (lane, conditions) in answers.conditions[self.start..].iter_mut().enumerate() {
            conditions.constant_outputs = out.iter().filter(|y| y.0.tangent.0 >> lane & 1 == 0).count();
        }
        pool::give(numbers);
        Ok(())
    }

    /// Seeds each lane at its own condition, so that one sweep serves them all.
    #[inline(always)]
    fn differentiate<P: Packed>(
        &self,
        loss: Compiled<'_, Reverse<P>>,
        indices: &[usize],
        answers: &mut Answers,
    ) -> Result<(), Incident> {
        let differentiator = Differentiator::<P>::new();
        let mut numbers = self.numbers(Node(CONSTANT));
        let (x, out) = numbers.split_at_mut(self.batch.inputs);
        differentiator.start(x);
        tape::with(|tape: &mut Tape<P>| tape.checkpoints.forgo());
        self.rewind::<P>();
        let sightings = sight(self.session, indices, &mut || loss(x, out))?;
        pool::give(numbers);

        let mut seeds = Vec::with_capacity(2 * self.len);
        for (lane, &Sighting { margin, nodes: [left, right], .. }) in sightings[..self.len].iter().enumerate() {
            answers.values[self.start + lane] = margin;
            let mut weights = [0.0; MOST_LANES];
            weights[lane] = 1.0;
            let weight = P::load(&weights);
            seeds.extend([(left, weight), (right, weight.neg())]);
        }
        let mut gradient = vec![P::splat(0.0); self.batch.inputs];
        differentiator.gradient(&seeds, &mut gradient, || ());
        for (j, slope) in gradient.into_iter().enumerate() {
            self.write(slope, &mut answers.gradients, j);
        }
        Ok(())
    }
}

/// Runs `loss`, and finds condition number `indices[i]` of each sample `i`.
fn sight(session: &Session, indices: &[usize], loss: &mut dyn FnMut()) -> Result<[Sighting; MOST_LANES], Incident> {
    let mut outcome = Ok(());
    let sightings = watch::sight(indices, &mut || outcome = session.run(loss));
    outcome?;
    match indices.iter().zip(&sightings).find(|(_, sighting)| sighting.is_none()) {
        Some((index, _)) => Err(Incident::Failed(format!("its run has no condition number {index}"))),
        None => Ok(sightings.map(Option::unwrap_or_default)),
    }
}

#[inline(always)]
fn samples<P: Packed>(number: P) -> [f64; MOST_LANES] {
    let mut samples = [0.0; MOST_LANES];
    number.store(&mut samples);
    samples
}

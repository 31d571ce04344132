//! Running a batch with its conditions recorded, or for the gradient of one margin at each point.

use super::copies::{Wide, eval};
use super::drivers::{Compiled, padded};
use super::{Answers, Batch, Failure, MemoryBound, Notes, Site, Width};
use crate::backend::{Arithmetic, Packed};
use crate::backends::log::{Lanes, MOST_LANES};
use crate::backends::recorder::{Dependence, Recorded};
use crate::backends::reverse::Differentiator;
use crate::backends::survey;
use crate::backends::tape::{self, Tape};
use crate::session::{Incident, Session};
use crate::{Context, Objective, Real, ScalarObjective, pool};

/// A link and its node take 136 bytes on lanes, and a condition 170. A larger run is recorded by itself.
const GROUP_BOUND: MemoryBound = MemoryBound { links: 1 << 20, conditions: 1 << 18 };

/// A loss on the recording back ends.
#[derive(Clone, Copy)]
pub struct Recorder<'a> {
    outputs: usize,
    scalar: Compiled<'a, Recorded<f64>>,
    wide: Option<Compiled<'a, Recorded<Wide>>>,
}

impl std::fmt::Debug for Recorder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recorder").field("outputs", &self.outputs).finish_non_exhaustive()
    }
}

impl Recorder<'_> {
    /// Lends the recorder of a loss under `#[branchy]`.
    pub fn with<O: Objective, T>(objective: &O, borrower: impl FnOnce(Recorder<'_>) -> T) -> T {
        let wide = |x: &[_], out: &mut [_]| eval(objective, x, out);
        let scalar = |x: &[_], out: &mut [_]| eval(objective, x, out);
        borrower(Recorder { outputs: objective.outputs(), scalar: &scalar, wide: Some(&wide) })
    }

    /// Lends the recorder of a loss without the macro.
    pub fn with_scalar<T>(objective: &impl ScalarObjective, borrower: impl FnOnce(Recorder<'_>) -> T) -> T {
        let scalar = |x: &[_], out: &mut [_]| objective.eval(x, &Context::new(), out);
        borrower(Recorder { outputs: objective.outputs(), scalar: &scalar, wide: None })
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

    /// The first place where a run at `point` does arithmetic outside `#[branchy]`.
    pub fn unannotated(self, point: &[f64], lap_limit: u64) -> Option<Site> {
        let x: Vec<_> = point.iter().map(|&x| x.into()).collect();
        let mut out = vec![f64::NAN.into(); self.outputs];
        let differentiator = Differentiator::<f64>::new();
        differentiator.start::<Dependence>(&mut []);
        tape::with(|tape: &mut Tape<f64>| tape.checkpoints.forgo());
        let session = Session::new(lap_limit);
        let mut has_finished = false;
        let survey = survey::take(|| has_finished = session.run(&mut || (self.scalar)(&x, &mut out)).is_ok());
        survey.unannotated().filter(|_| has_finished)
    }

    /// Runs groups on lanes. A lone sample is faster without, and so runs alone, as do those of a group with an incident.
    fn each_group(self, batch: &Batch<'_>, indices: Option<&[usize]>, answers: &mut Answers) -> Result<(), Failure> {
        // Lanes are sound only on a CPU that has their instructions, which one with any wider registers does.
        let mut wide = self.wide.filter(|_| batch.width != Width::Scalar && batch.width.is_available());
        let own = MemoryBound::current();
        let bound = MemoryBound {
            links: own.links.min(GROUP_BOUND.links),
            conditions: own.conditions.min(GROUP_BOUND.conditions),
        };
        for start in (0..batch.len()).step_by(Wide::LEN) {
            let len = Wide::LEN.min(batch.len() - start);
            if let Some(loss) = wide.filter(|_| len > 1) {
                let group = Group { batch, outputs: self.outputs, indices, start, len };
                match bound.apply(|| group.run(loss, answers)) {
                    Some(Ok(())) => continue,
                    Some(Err(Incident::Diverged(site))) => _ = answers.notes.diverged.get_or_insert(site),
                    Some(Err(Incident::Failed(_))) => {}
                    // The next group would most likely be cut short too.
                    None => wide = None,
                }
            }
            for index in start..start + len {
                let alone = Group { batch, outputs: self.outputs, indices, start: index, len: 1 };
                alone
                    .run(self.scalar, answers)
                    .map_err(|incident| Failure { index, cause: incident.to_string().into() })?;
            }
        }
        Ok(())
    }
}

/// The samples of one run: `len` points from `start`. Spare lanes repeat the last.
struct Group<'a> {
    batch: &'a Batch<'a>,
    outputs: usize,
    /// For each point of the batch, the condition to differentiate. Without them, nothing is taped.
    indices: Option<&'a [usize]>,
    start: usize,
    len: usize,
}

impl Group<'_> {
    fn run<P: Packed>(&self, loss: Compiled<'_, Recorded<P>>, answers: &mut Answers) -> Result<(), Incident> {
        let batch = self.batch;
        let differentiator = Differentiator::<P>::new();
        let session = Session::new(batch.lap_limit);
        session.rewind(&padded(&batch.streams[self.start..][..self.len])[..P::LEN]);
        let mut numbers = pool::take::<Real<Recorded<P>>>(batch.inputs + self.outputs);
        let outcome = P::vectorize(
            #[inline(always)]
            || {
                for j in 0..batch.inputs {
                    let row = &batch.points[j * batch.stride + self.start..][..self.len];
                    let mut input = Recorded::from_plain(P::load(&padded(row)));
                    input.tangent.1 = Dependence(Lanes::MAX);
                    numbers.push(Real(input));
                }
                numbers.resize(batch.inputs + self.outputs, f64::NAN.into());
                let (x, out) = numbers.split_at_mut(batch.inputs);
                differentiator.start(if self.indices.is_some() { &mut *x } else { &mut x[..0] });
                tape::with(|tape: &mut Tape<P>| {
                    tape.checkpoints.forgo();
                    tape.log.start();
                });
                session.run(&mut || loss(x, out))?;
                match self.indices {
                    Some(indices) => self.differentiate(&differentiator, &indices[self.start..][..self.len], answers),
                    None => {
                        answers.notes.merge(Notes { read: session.read(), diverged: None, drew: session.drew() });
                        self.write_conditions(out, answers);
                        Ok(())
                    }
                }
            },
        );
        pool::give(numbers);
        outcome
    }

    /// Writes the samples of each of `numbers` into its row of `table`.
    #[inline(always)]
    fn write<P: Packed>(&self, numbers: impl Iterator<Item = P>, table: &mut [f64]) {
        for (number, row) in numbers.zip(table.chunks_mut(self.batch.len())) {
            row[self.start..][..self.len].copy_from_slice(&samples(number)[..self.len]);
        }
    }

    #[inline(always)]
    fn write_conditions<P: Packed>(&self, out: &[Real<Recorded<P>>], answers: &mut Answers) {
        self.write(out.iter().map(|y| y.0.value), &mut answers.values);
        tape::with(
            #[inline(always)]
            |tape: &mut Tape<P>| tape.log.split(self.len, &mut answers.conditions),
        );
        for (lane, conditions) in answers.conditions[self.start..].iter_mut().enumerate() {
            conditions.constant_outputs = out.iter().filter(|y| y.0.tangent.1.0 >> lane & 1 == 0).count();
        }
    }

    /// Seeds each lane at its own condition, so that one sweep serves them all.
    #[inline(always)]
    fn differentiate<P: Packed>(
        &self,
        differentiator: &Differentiator<P>,
        indices: &[usize],
        answers: &mut Answers,
    ) -> Result<(), Incident> {
        let mut seeds = Vec::with_capacity(2 * self.len);
        for (lane, &index) in indices.iter().enumerate() {
            let entry = tape::with(|tape: &mut Tape<P>| tape.log.of_lane(lane).nth(index).copied())
                .ok_or_else(|| Incident::Failed(format!("its run has no condition number {index}")))?;
            answers.values[self.start + lane] = samples(entry.margin)[lane];
            let mut weights = [0.0; MOST_LANES];
            weights[lane] = 1.0;
            let weight = P::load(&weights);
            seeds.extend([(entry.nodes[0], weight), (entry.nodes[1], weight.neg())]);
        }
        let mut gradient = vec![P::splat(0.0); self.batch.inputs];
        differentiator.gradient(&seeds, &mut gradient, || ());
        self.write(gradient.into_iter(), &mut answers.gradients);
        Ok(())
    }
}

#[inline(always)]
fn samples<P: Packed>(number: P) -> [f64; MOST_LANES] {
    let mut samples = [0.0; MOST_LANES];
    number.store(&mut samples);
    samples
}

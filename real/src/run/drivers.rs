//! Running a loss over a batch, a register's worth of samples at a time, for values or for gradients.

use std::marker::PhantomData;

use super::{Answers, Batch, Failure, Notes};
use crate::backend::{Arithmetic, MAX_LANES, Packed};
use crate::backends::diff::Diff;
use crate::backends::forward::{DIRECTIONS, Forward, Tangents};
use crate::backends::packed::unpack;
use crate::backends::reverse::{Differentiator, Reverse};
use crate::session::{Incident, Session};
use crate::{Backend, Real, pool};

/// A loss on one back end. Only this is compiled for each loss; the drivers are shared.
pub type Compiled<'a, B> = &'a dyn Fn(&[Real<B>], &mut [Real<B>]);

/// A batch to evaluate, and where its answers go.
pub struct Job<'a> {
    pub batch: &'a Batch<'a>,
    pub outputs: usize,
    pub answers: &'a mut Answers,
}

/// The samples of one run: `len` points from `start`. Spare lanes repeat the last, since an invented point might fail.
struct Group<'a, P> {
    batch: &'a Batch<'a>,
    session: &'a Session,
    answers: &'a mut Answers,
    start: usize,
    len: usize,
    lanes: PhantomData<P>,
}

impl<P: Packed> Group<'_, P> {
    #[inline(always)]
    fn input(&self, j: usize) -> P {
        let row = &self.batch.points[j * self.batch.stride + self.start..][..self.len];
        if self.len == P::LEN { P::load(row) } else { P::load(&padded(row)) }
    }

    /// Runs the loss from the start of its streams. An output that it does not write stays NaN.
    #[inline(always)]
    fn run<B: Backend>(&self, loss: Compiled<'_, B>, x: &[Real<B>], out: &mut [Real<B>]) {
        let keys = &self.batch.streams[self.start..][..self.len];
        if self.len == P::LEN {
            self.session.rewind(&keys[..P::LEN]);
        } else {
            self.session.rewind(&padded(keys));
        }
        out.fill(f64::NAN.into());
        loss(x, out);
    }

    #[inline(always)]
    fn write(&mut self, table: fn(&mut Answers) -> &mut Vec<f64>, row: usize, value: P) {
        let cells = &mut table(self.answers)[row * self.batch.len() + self.start..][..self.len];
        if self.len == P::LEN { value.store(cells) } else { cells.copy_from_slice(&unpack(value)[..self.len]) }
    }

    #[inline(always)]
    fn write_value(&mut self, output: usize, value: P) {
        self.write(|answers| &mut answers.values, output, value);
    }

    #[inline(always)]
    fn write_slope(&mut self, output: usize, input: usize, slope: P) {
        self.write(|answers| &mut answers.gradients, output * self.batch.inputs + input, slope);
    }
}

pub(super) fn padded<T: Copy>(row: &[T]) -> [T; MAX_LANES] {
    std::array::from_fn(|lane| row[lane.min(row.len() - 1)])
}

/// Calls `run` for each group. A group with an incident is run again sample by sample, which finds the sample that
/// failed, and lets samples that disagree on plain data each have their own.
#[inline(always)]
fn each_group<P: Packed, B: Backend>(
    job: Job<'_>,
    mut run: impl FnMut(&mut Group<'_, P>, &mut [Real<B>], &mut [Real<B>]),
) -> Result<(), Failure> {
    let batch = job.batch;
    let session = Session::new(job.batch.lap_limit);
    job.answers.resize(batch, job.outputs);
    let mut numbers = pool::take::<Real<B>>(batch.inputs + job.outputs);
    P::vectorize(
        #[inline(always)]
        || numbers.resize(batch.inputs + job.outputs, Real::default()),
    );
    let (x, out) = numbers.split_at_mut(batch.inputs);
    let mut group = Group { batch, session: &session, answers: job.answers, start: 0, len: 0, lanes: PhantomData };
    let mut one_by_one_until = 0;
    while group.start < batch.len() {
        group.len = if group.start < one_by_one_until { 1 } else { P::LEN.min(batch.len() - group.start) };
        let outcome = session.run(&mut || {
            P::vectorize(
                #[inline(always)]
                || run(&mut group, x, out),
            );
        });
        match outcome {
            Ok(()) => group.start += group.len,
            Err(incident) if group.len > 1 => {
                one_by_one_until = group.start + group.len;
                if let Incident::Diverged(site) = incident {
                    group.answers.notes.diverged.get_or_insert(site);
                }
            }
            Err(incident) => return Err(Failure { index: group.start, cause: incident.to_string().into() }),
        }
    }
    group.answers.notes.merge(Notes { read: session.read(), diverged: None, drew: session.drew() });
    pool::give(numbers);
    Ok(())
}

pub fn values<P: Packed>(job: Job<'_>, loss: Compiled<'_, P>) -> Result<(), Failure> {
    each_group::<P, P>(
        job,
        #[inline(always)]
        |group, x, out| {
            for (j, x) in x.iter_mut().enumerate() {
                x.0 = group.input(j);
            }
            group.run(loss, x, out);
            for (k, y) in out.iter().enumerate() {
                group.write_value(k, y.0);
            }
        },
    )
}

pub fn forward<P: Packed>(job: Job<'_>, loss: Compiled<'_, Forward<P>>) -> Result<(), Failure> {
    each_group::<P, Forward<P>>(
        job,
        #[inline(always)]
        |group, x, out| {
            for first in (0..x.len()).step_by(DIRECTIONS) {
                for (j, x) in x.iter_mut().enumerate() {
                    let tangents = [P::splat(f64::from(j == first)), P::splat(f64::from(j == first + 1))];
                    x.0 = Diff { value: group.input(j), tangent: Tangents(tangents) };
                }
                group.run(loss, x, out);
                for (k, y) in out.iter().enumerate() {
                    group.write_value(k, y.0.value);
                    for (j, slope) in (first..x.len()).zip(y.0.tangent.0) {
                        group.write_slope(k, j, slope);
                    }
                }
            }
        },
    )
}

pub fn reverse<P: Packed>(job: Job<'_>, loss: Compiled<'_, Reverse<P>>) -> Result<(), Failure> {
    let differentiator = Differentiator::<P>::new();
    let mut gradient = pool::take::<P>(job.batch.inputs);
    let outcome = each_group::<P, Reverse<P>>(
        job,
        #[inline(always)]
        |group, x, out| {
            for (j, x) in x.iter_mut().enumerate() {
                x.0 = Diff::from_plain(group.input(j));
            }
            differentiator.start(x);
            group.run(loss, x, out);
            gradient.resize(x.len(), P::splat(0.0));
            for k in 0..out.len() {
                group.write_value(k, out[k].0.value);
                differentiator.gradient(
                    &[(out[k].0.tangent.0, P::splat(1.0))],
                    &mut gradient,
                    #[inline(always)]
                    || group.run(loss, x, out),
                );
                for (j, &slope) in gradient.iter().enumerate() {
                    group.write_slope(k, j, slope);
                }
            }
        },
    );
    pool::give(gradient);
    outcome
}

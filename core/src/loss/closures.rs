//! Losses over plain floats.

use std::panic::{AssertUnwindSafe, catch_unwind};

use mollifier_real::run::{Answers, Batch, Failure, panic_message, philox};
use rand::{RngExt, SeedableRng};
use rand_distr::{Open01, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{BatchSize, Evaluate, Loss, Offers};

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// What a closure may return: an `f64`, an array of them, or a `Result` of either. The trait is sealed.
pub trait Outputs: private::Sealed {
    #[doc(hidden)]
    const LEN: usize;

    #[doc(hidden)]
    fn write(self, each: impl FnMut(usize, f64)) -> Result<(), Cause>;
}

mod private {
    pub trait Sealed {}
    impl Sealed for f64 {}
    impl<const N: usize> Sealed for [f64; N] {}
    impl<T: Sealed, E> Sealed for Result<T, E> {}
}

impl Outputs for f64 {
    const LEN: usize = 1;

    fn write(self, each: impl FnMut(usize, f64)) -> Result<(), Cause> {
        [self].write(each)
    }
}

impl<const N: usize> Outputs for [f64; N] {
    const LEN: usize = N;

    fn write(self, mut each: impl FnMut(usize, f64)) -> Result<(), Cause> {
        self.into_iter().enumerate().for_each(|(k, value)| each(k, value));
        Ok(())
    }
}

impl<T: Outputs, E: Into<Cause>> Outputs for Result<T, E> {
    const LEN: usize = T::LEN;

    fn write(self, each: impl FnMut(usize, f64)) -> Result<(), Cause> {
        self.map_err(Into::into)?.write(each)
    }
}

/// Runs a user's code, whose panic becomes its error.
fn guarded(f: impl FnOnce() -> Result<(), Cause>) -> Result<(), Cause> {
    catch_unwind(AssertUnwindSafe(f)).unwrap_or_else(|payload| Err(panic_message(&*payload).into()))
}

/// Calls `f` with the index and the inputs of each point, and the table of gradients.
fn each_point<R: Outputs>(
    batch: &Batch<'_>,
    answers: &mut Answers,
    mut f: impl FnMut(usize, &[f64], &mut [f64]) -> R,
) -> Result<(), Failure> {
    answers.resize(batch, R::LEN);
    let mut point = vec![0.0; batch.inputs];
    let len = batch.len();
    (0..len).try_for_each(|index| {
        point.iter_mut().zip(batch.point(index)).for_each(|(x, value)| *x = value);
        guarded(|| f(index, &point, &mut answers.gradients).write(|k, value| answers.values[k * len + index] = value))
            .map_err(|cause| Failure { index, cause })
    })
}

impl<F: Fn(&[f64]) -> R + Sync, R: Outputs> Loss for F {
    fn outputs(&self) -> usize {
        R::LEN
    }
}

impl<F: Fn(&[f64]) -> R + Sync, R: Outputs> Evaluate for F {
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        each_point(batch, answers, |_, x, _| self(x))
    }
}

/// The random numbers of one sample of a [`Noisy`] loss.
#[derive(Clone, Debug)]
pub struct Stream(Xoshiro256PlusPlus);

impl Stream {
    /// A uniform number in `(0, 1)`.
    pub fn uniform(&mut self) -> f64 {
        self.0.sample(Open01)
    }

    /// A standard normal number.
    pub fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    /// 64 random bits, to seed a generator of your own.
    pub fn seed(&mut self) -> u64 {
        self.0.random()
    }
}

/// A closure that draws random numbers. The two sides of a pair or a difference get the same [`Stream`].
#[derive(Clone, Copy, Debug)]
pub struct Noisy<F>(F);

impl<F: Fn(&[f64], &mut Stream) -> R + Sync, R: Outputs> Noisy<F> {
    /// Wraps `f(x, stream)`.
    pub fn new(f: F) -> Self {
        Self(f)
    }
}

impl<F: Fn(&[f64], &mut Stream) -> R + Sync, R: Outputs> Loss for Noisy<F> {
    fn outputs(&self) -> usize {
        R::LEN
    }

    fn offers(&self) -> Offers {
        Offers { noise: true, ..Offers::default() }
    }
}

impl<F: Fn(&[f64], &mut Stream) -> R + Sync, R: Outputs> Evaluate for Noisy<F> {
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        each_point(batch, answers, |i, x, _| {
            self.0(x, &mut Stream(Xoshiro256PlusPlus::seed_from_u64(batch.streams[i])))
        })
    }
}

/// A closure that also writes its own gradient.
#[derive(Clone, Copy, Debug)]
pub struct WithGradient<F>(F);

impl<F: Fn(&[f64], &mut [f64]) -> R + Sync, R: Outputs> WithGradient<F> {
    /// Wraps `f(x, gradient)`. The gradient starts as zeros, and has a row for each output.
    pub fn new(f: F) -> Self {
        Self(f)
    }
}

impl<F: Fn(&[f64], &mut [f64]) -> R + Sync, R: Outputs> Loss for WithGradient<F> {
    fn outputs(&self) -> usize {
        R::LEN
    }

    fn offers(&self) -> Offers {
        Offers { gradients: true, ..Offers::default() }
    }
}

impl<F: Fn(&[f64], &mut [f64]) -> R + Sync, R: Outputs> Evaluate for WithGradient<F> {
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let mut gradient = vec![0.0; R::LEN * batch.inputs];
        each_point(batch, answers, |i, x, table| {
            gradient.fill(0.0);
            let value = self.0(x, &mut gradient);
            table.iter_mut().skip(i).step_by(batch.len()).zip(&gradient).for_each(|(cell, slope)| *cell = *slope);
            value
        })
    }
}

/// Points to evaluate, one after another.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Points {
    inputs: usize,
    coordinates: Vec<f64>,
    seeds: Vec<u32>,
    streams: Vec<u64>,
}

impl Points {
    #[doc(hidden)]
    pub fn extend(&mut self, batch: &Batch<'_>) {
        self.coordinates.reserve(batch.len() * batch.inputs);
        for (index, &stream) in batch.streams.iter().enumerate() {
            self.push(batch.point(index), stream);
        }
    }

    pub(crate) fn push(&mut self, point: impl Iterator<Item = f64>, stream: u64) {
        let before = self.coordinates.len();
        self.coordinates.extend(point);
        self.inputs = self.coordinates.len() - before;
        self.seeds.push((philox(stream, 0, 1).0 >> 33) as u32);
        self.streams.push(stream);
    }

    /// How many points there are.
    pub fn len(&self) -> usize {
        self.seeds.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.seeds.is_empty()
    }

    /// Each point.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.coordinates.chunks(self.inputs.max(1))
    }

    /// All coordinates, point after point.
    pub fn as_slice(&self) -> &[f64] {
        &self.coordinates
    }

    /// A seed below 2³¹ for each point, for a loss that draws. The two sides of a pair or a difference share theirs.
    pub fn seeds(&self) -> &[u32] {
        &self.seeds
    }

    /// The key of each point's random stream, for a program of the IR.
    #[doc(hidden)]
    pub fn streams(&self) -> &[u64] {
        &self.streams
    }
}

/// Evaluates a batch through a function that fills a row of outputs for each point, and may blame one of them.
pub(super) fn by_rows(
    batch: &Batch<'_>,
    outputs: usize,
    answers: &mut Answers,
    f: impl FnOnce(&Points, &mut [f64]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut points = Points::default();
    let mut rows = vec![f64::NAN; batch.len() * outputs];
    points.extend(batch);
    let outcome = f(&points, &mut rows);
    answers.resize(batch, outputs);
    rows.iter()
        .enumerate()
        .for_each(|(cell, &value)| answers.values[cell % outputs * batch.len() + cell / outputs] = value);
    outcome
}

/// A closure that evaluates many points in one call.
#[derive(Clone, Copy, Debug)]
pub struct Batched<F> {
    f: F,
    outputs: usize,
    is_noisy: bool,
}

impl<F: Fn(&Points, &mut [f64]) -> Result<(), Cause> + Sync> Batched<F> {
    /// Wraps `f(points, values)`, which writes a row of `outputs` values for each point.
    pub fn new(outputs: usize, f: F) -> Self {
        Self { f, outputs, is_noisy: false }
    }

    /// Says that it draws random numbers from [`Points::seeds`].
    pub fn noisy(self) -> Self {
        Self { is_noisy: true, ..self }
    }
}

impl<F: Fn(&Points, &mut [f64]) -> Result<(), Cause> + Sync> Loss for Batched<F> {
    fn outputs(&self) -> usize {
        self.outputs
    }

    fn offers(&self) -> Offers {
        Offers { noise: self.is_noisy, ..Offers::default() }
    }
}

impl<F: Fn(&Points, &mut [f64]) -> Result<(), Cause> + Sync> Evaluate for Batched<F> {
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        by_rows(batch, self.outputs, answers, |points, rows| {
            guarded(|| (self.f)(points, rows)).map_err(|cause| Failure { index: 0, cause })
        })
    }

    fn batch_size(&self) -> BatchSize {
        BatchSize::Points(256)
    }
}

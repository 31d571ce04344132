//! The back ends that a loss is compiled for, and which of them serves a batch.
//!
//! Each is one more copy of every loss in every user's crate, so the list is short. Values have a copy for each width
//! and precision. Derivatives use AVX2 where AVX-512 was asked for, and reverse mode uses `f64` in either precision.

use super::drivers::{self, Compiled, Job};
use super::{Answers, Batch, Failure, Mode, Precision, Width};
use crate::backend::Machine;
use crate::backends::forward::Forward;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use crate::backends::lanes::Lanes;
use crate::backends::reverse::Reverse;
use crate::{Backend, Context, Objective, Real, ScalarObjective};

/// A back end with its driver. No implementation is generic, so the drivers are compiled here, once for all losses.
trait Driven: Backend {
    fn drive(job: Job<'_>, loss: Compiled<'_, Self>) -> Result<(), Failure>;
}

macro_rules! driven {
    ($($driver:ident: $($backend:ty),*;)*) => {$($(
        impl Driven for $backend {
            fn drive(job: Job<'_>, loss: Compiled<'_, Self>) -> Result<(), Failure> {
                drivers::$driver(job, loss)
            }
        }
    )*)*};
}

driven! {
    values: f32, f64;
    forward: Forward<f32>, Forward<f64>;
    reverse: Reverse<f64>;
}

/// The instruction set that has derivatives as well as values.
#[cfg(target_arch = "x86_64")]
pub(super) type Common = fearless_simd::Avx2;
#[cfg(target_arch = "aarch64")]
pub(super) type Common = fearless_simd::Neon;

/// The lanes under reverse mode and the recorder.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) type Wide = Lanes<Common, f64, 2>;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) type Wide = f64;

/// The lanes under forward mode in `f64`.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) type Narrow = Lanes<Common, f64, 1>;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) type Narrow = f64;

// Two registers hide the latency of an operation, and share the cost of an entry on the tape. Forward mode needs three
// times the registers for each number, and takes one.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
driven! {
    values: Lanes<Common, f32, 2>, Lanes<Common, f64, 2>;
    forward: Forward<Lanes<Common, f32, 1>>, Forward<Narrow>;
    reverse: Reverse<Wide>;
}

#[cfg(avx512)]
driven! {
    values: Lanes<fearless_simd::Avx512, f32, 2>, Lanes<fearless_simd::Avx512, f64, 2>;
}

/// How to differentiate, if at all.
fn mode(batch: &Batch<'_>, outputs: usize, has_forward_mode: bool) -> Option<Mode> {
    let cheaper = Mode::cheaper(batch.inputs, outputs);
    batch.gradients.then(|| if has_forward_mode { batch.mode.unwrap_or(cheaper) } else { Mode::Reverse })
}

#[inline(always)]
fn run<B: Driven>(objective: &impl Objective, job: Job<'_>) -> Result<(), Failure> {
    B::drive(job, &|x, out| eval(objective, x, out))
}

/// One copy of a loss. It is never inlined, so that other crates link it and do not compile it again.
#[inline(never)]
pub(super) fn eval<B: Backend>(objective: &impl Objective, x: &[Real<B>], out: &mut [Real<B>]) {
    B::Plain::vectorize(
        #[inline(always)]
        move || objective.eval(x, &Context::new(), out),
    );
}

/// Evaluates a loss under `#[branchy]` on lanes.
pub fn evaluate<O: Objective>(objective: &O, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
    let job = Job { batch, outputs: objective.outputs(), answers };
    let mode = mode(batch, job.outputs, O::FORWARD_MODE);
    // A `Lanes` type is sound only on a CPU that has its instructions.
    let width = if batch.width.is_available() { batch.width } else { Width::Scalar };
    // A branch on a constant that is false compiles nothing.
    if O::FORWARD_MODE && mode == Some(Mode::Forward) {
        return match (width, batch.precision) {
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            (Width::Neon | Width::Avx2 | Width::Avx512, precision) => match precision {
                Precision::F32 => run::<Forward<Lanes<Common, f32, 1>>>(objective, job),
                Precision::F64 => run::<Forward<Narrow>>(objective, job),
            },
            (_, Precision::F32) => run::<Forward<f32>>(objective, job),
            (_, Precision::F64) => run::<Forward<f64>>(objective, job),
        };
    }
    if mode.is_some() {
        return match width {
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Width::Neon | Width::Avx2 | Width::Avx512 => run::<Reverse<Wide>>(objective, job),
            _ => run::<Reverse<f64>>(objective, job),
        };
    }
    match (width, batch.precision) {
        #[cfg(avx512)]
        (Width::Avx512, Precision::F32) => run::<Lanes<fearless_simd::Avx512, f32, 2>>(objective, job),
        #[cfg(avx512)]
        (Width::Avx512, Precision::F64) => run::<Lanes<fearless_simd::Avx512, f64, 2>>(objective, job),
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        (Width::Neon | Width::Avx2, Precision::F32) => run::<Lanes<Common, f32, 2>>(objective, job),
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        (Width::Neon | Width::Avx2, Precision::F64) => run::<Lanes<Common, f64, 2>>(objective, job),
        (_, Precision::F32) => run::<f32>(objective, job),
        (_, Precision::F64) => run::<f64>(objective, job),
    }
}

/// Evaluates a loss and its gradients in reverse mode on one `f64`, and compiles it for nothing else.
pub fn differentiate(objective: &impl Objective, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
    let batch = &Batch { gradients: true, ..*batch };
    run::<Reverse<f64>>(objective, Job { batch, outputs: objective.outputs(), answers })
}

/// Evaluates a loss without the macro, one sample at a time.
pub fn evaluate_scalar(
    objective: &impl ScalarObjective,
    batch: &Batch<'_>,
    answers: &mut Answers,
) -> Result<(), Failure> {
    let job = Job { batch, outputs: objective.outputs(), answers };
    macro_rules! run {
        ($backend:ty) => {
            <$backend>::drive(job, &|x, out| objective.eval(x, &Context::new(), out))
        };
    }
    match (mode(batch, job.outputs, true), batch.precision) {
        (None, Precision::F32) => run!(f32),
        (None, Precision::F64) => run!(f64),
        (Some(Mode::Forward), Precision::F32) => run!(Forward<f32>),
        (Some(Mode::Forward), Precision::F64) => run!(Forward<f64>),
        (Some(Mode::Reverse), _) => run!(Reverse<f64>),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A third of its input, which shows the precision.
    struct Third<const HAS_FORWARD_MODE: bool>;

    impl<const HAS_FORWARD_MODE: bool> Objective for Third<HAS_FORWARD_MODE> {
        const FORWARD_MODE: bool = HAS_FORWARD_MODE;

        fn eval<B: Backend>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
            out[0] = x[0] / 3.0;
        }
    }

    fn slope_in_single_precision(objective: &impl Objective, width: Width) -> f64 {
        let batch = Batch { gradients: true, ..Batch::for_tests(width, Precision::F32) };
        let mut answers = Answers::default();
        evaluate(objective, &batch, &mut answers).unwrap();
        answers.gradients[0]
    }

    #[test]
    fn a_loss_without_forward_mode_takes_reverse_mode_in_double_precision() {
        for width in Width::available() {
            assert_eq!(slope_in_single_precision(&Third::<true>, width), f64::from(1.0f32 / 3.0));
            assert_eq!(slope_in_single_precision(&Third::<false>, width), 1.0 / 3.0);
            assert_eq!(slope_in_single_precision(&&Third::<false>, width), 1.0 / 3.0);
        }
    }
}

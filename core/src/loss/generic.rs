//! Losses that are generic over the number.

use std::any::type_name;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use mollifier_real::run::{
    self, Answers, Batch, Failure, Precision, Recorder, Scoring, Site, Structured, Traced, Wanted,
};
use mollifier_real::{Backend, Context, Objective, Real, ScalarObjective};

use super::{BatchSize, Evaluate, Loss, Offers};
use crate::loss::Operations;

/// An [`Objective`] as a [`Loss`]. It runs on SIMD lanes. For a plain function, use `program!`.
#[derive(Clone, Copy, Debug)]
pub struct Program<O>(O);

/// A [`ScalarObjective`] as a [`Loss`]. For a plain function, use `scalar_program!`.
#[derive(Clone, Copy, Debug)]
pub struct ScalarProgram<O>(O);

macro_rules! wrappers {
    ($($Wrapper:ident $Trait:ident $evaluate:path, $recorder:path, $on_lanes:literal { $($more:item)* })*) => {$(
        impl<O: $Trait> $Wrapper<O> {
            /// Wraps an objective, or a reference to one.
            pub fn new(objective: O) -> Self {
                Self(objective)
            }
        }

        impl<O: $Trait> Loss for $Wrapper<O> {
            fn inputs(&self) -> Option<usize> {
                self.0.inputs()
            }

            fn outputs(&self) -> usize {
                self.0.outputs()
            }

            fn offers(&self) -> Offers {
                Offers { gradients: true, conditions: true, single_precision: true, noise: self.0.is_noisy(), on_gpu: false }
            }
        }

        impl<O: $Trait> Evaluate for $Wrapper<O> {
            fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
                $evaluate(&self.0, batch, answers)
            }

            fn record(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
                $recorder(&self.0, |recorder| recorder.record(batch, answers))
            }

            fn margin_gradients(&self, batch: &Batch<'_>, indices: &[usize], answers: &mut Answers) -> Result<(), Failure> {
                $recorder(&self.0, |recorder| recorder.margin_gradients(batch, indices, answers))
            }

            fn operations(&self, point: &[f64], lap_limit: u64) -> Option<Operations> {
                let count = $recorder(&self.0, |recorder| recorder.operations(point, lap_limit));
                Some(Operations { count: count as f64, on_lanes: $on_lanes, is_program: false })
            }

            fn may_reach_draws(&self) -> bool {
                self.0.is_noisy()
            }

            fn score(&self, batch: &Batch<'_>, scoring: &Scoring<'_>, answers: &mut Answers) -> Result<(), Failure> {
                $recorder(&self.0, |recorder| recorder.score(batch, scoring, answers))
            }

            $($more)*
        }
    )*};
}

wrappers! {
    ScalarProgram ScalarObjective run::evaluate_scalar, Recorder::with_scalar, false {}
    Program Objective run::evaluate, Recorder::with, true {
        fn batch_size(&self) -> BatchSize {
            BatchSize::Points(32)
        }

        fn trace(&self, inputs: usize, wanted: Wanted) -> Result<Traced, String> {
            run::trace(&self.0, inputs, wanted)
        }

        fn structure(&self, inputs: usize, precision: Precision, most_operations: u32) -> Result<Arc<Structured>, String> {
            let traced = run::trace_written_out(&self.0, inputs, most_operations)?;
            Structured::new(traced.program, precision, None).map(Arc::new)
        }

        fn unannotated(&self, point: &[f64], lap_limit: u64) -> Option<Site> {
            // The `program!`s of one function share a type name, but not their code.
            let code = <Self as Evaluate>::record as *const () as usize;
            Recorder::with(&self.0, |recorder| survey_once((type_name::<O>(), code), recorder, point, lap_limit))
        }
    }
}

/// The survey is about the source and takes a slow run, so each type of loss gets only one.
fn survey_once(key: (&'static str, usize), recorder: Recorder<'_>, point: &[f64], lap_limit: u64) -> Option<Site> {
    static FOUND: Mutex<BTreeMap<(&str, usize), Option<Site>>> = Mutex::new(BTreeMap::new());
    let found = || FOUND.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&site) = found().get(&key) {
        return site;
    }
    let site = recorder.unannotated(point, lap_limit);
    found().insert(key, site);
    site
}

/// A function that `program!` accepts. `Shape` tells the forms apart.
#[diagnostic::on_unimplemented(
    message = "this function is not a loss",
    note = "write `fn loss<B: Backend>(x: &[Real<B>]) -> Real<B>`; it may also take `cx: &Context<B>`, and return `[Real<B>; N]`",
    note = "for a loss that borrows data, implement `Objective` for a struct and use `Program::new`"
)]
#[doc(hidden)]
pub trait Signature<B: Backend, Shape> {
    const OUTPUTS: usize;
    const IS_NOISY: bool;

    fn call(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]);

    fn describe(&self) -> (usize, bool) {
        (Self::OUTPUTS, Self::IS_NOISY)
    }
}

pub trait Returned<B> {
    const LEN: usize;

    fn write(self, out: &mut [Real<B>]);
}

impl<B: Backend> Returned<B> for Real<B> {
    const LEN: usize = 1;

    #[inline(always)]
    fn write(self, out: &mut [Real<B>]) {
        out[0] = self;
    }
}

impl<B: Backend, const N: usize> Returned<B> for [Real<B>; N] {
    const LEN: usize = N;

    #[inline(always)]
    fn write(self, out: &mut [Real<B>]) {
        out.copy_from_slice(&self);
    }
}

impl<B: Backend, R: Returned<B>, F: Fn(&[Real<B>]) -> R> Signature<B, (R,)> for F {
    const OUTPUTS: usize = R::LEN;
    const IS_NOISY: bool = false;

    #[inline(always)]
    fn call(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
        self(x).write(out);
    }
}

impl<B: Backend, R: Returned<B>, F: Fn(&[Real<B>], &Context<B>) -> R> Signature<B, (R, ())> for F {
    const OUTPUTS: usize = R::LEN;
    const IS_NOISY: bool = true;

    #[inline(always)]
    fn call(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]) {
        self(x, cx).write(out);
    }
}

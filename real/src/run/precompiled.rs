//! Generic code that its own crate compiles, once for all the losses that call it.

use std::any::{Any, TypeId};

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use super::copies::Common;
use super::copies::Wide;
use crate::Backend;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use crate::backends::lanes::Lanes;
use crate::backends::recorder::Recorded;
use crate::backends::reverse::Reverse;
use crate::trace::Tracer;

/// Code with one table of function pointers for each back end.
pub trait Library {
    /// The table. It is `'static`, so that its type can name its back end at run time.
    type Table<B: Backend>: 'static;

    /// Compiles the functions for `B` in the crate that calls this.
    fn compile<B: Backend>() -> &'static Self::Table<B>;

    /// Calls [`find_compiled`]. As it is not generic, the library's own crate compiles all that it can find.
    fn find(table: TypeId) -> Option<&'static dyn Any>;
}

/// The table of `L` for `B`. Only forward mode compiles it in the caller's crate.
#[inline]
pub fn table<L: Library, B: Backend>() -> &'static L::Table<B> {
    // A branch on a constant that is false compiles nothing.
    if const { B::IS_PRECOMPILED } {
        let found = L::find(TypeId::of::<L::Table<B>>()).and_then(|table| table.downcast_ref());
        found.expect("`find_compiled` lists every back end that is marked as precompiled")
    } else {
        L::compile::<B>()
    }
}

/// The table of `L` that has this type, among those for values, reverse mode, the recorder and the tracer.
pub fn find_compiled<L: Library>(table: TypeId) -> Option<&'static dyn Any> {
    let tables: &[&'static dyn Any] = &[
        L::compile::<f32>(),
        L::compile::<f64>(),
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        L::compile::<Lanes<Common, f32, 2>>(),
        L::compile::<Wide>(),
        #[cfg(avx512)]
        L::compile::<Lanes<fearless_simd::Avx512, f32, 2>>(),
        #[cfg(avx512)]
        L::compile::<Lanes<fearless_simd::Avx512, f64, 2>>(),
        L::compile::<Reverse<f64>>(),
        L::compile::<Reverse<Wide>>(),
        L::compile::<Recorded<f64>>(),
        L::compile::<Recorded<Wide>>(),
        L::compile::<Tracer<false>>(),
        L::compile::<Tracer<true>>(),
    ];
    tables.iter().copied().find(|&candidate| candidate.type_id() == table)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::{Answers, Batch, Mode, Precision, Recorder, Wanted, Width, evaluate, trace};
    use crate::{Context, Objective, Real};

    struct Doubling;

    impl Library for Doubling {
        type Table<B: Backend> = fn(Real<B>) -> Real<B>;

        fn compile<B: Backend>() -> &'static Self::Table<B> {
            &const { (|x| x + x) as Self::Table<B> }
        }

        fn find(table: TypeId) -> Option<&'static dyn Any> {
            find_compiled::<Self>(table)
        }
    }

    impl Objective for Doubling {
        fn eval<B: Backend>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
            assert_eq!(Self::find(TypeId::of::<<Self as Library>::Table<B>>()).is_some(), B::IS_PRECOMPILED);
            out[0] = table::<Self, B>()(x[0]);
        }
    }

    #[test]
    fn every_back_end_reaches_its_own_table() {
        for width in Width::available() {
            for precision in [Precision::F32, Precision::F64] {
                for mode in [None, Some(Mode::Forward), Some(Mode::Reverse)] {
                    let batch = Batch { mode, gradients: mode.is_some(), ..Batch::for_tests(width, precision) };
                    let mut answers = Answers::default();
                    evaluate(&Doubling, &batch, &mut answers).unwrap();
                    assert_eq!(answers.values, [1.0, 6.0], "{batch:?}");
                    assert_eq!(answers.gradients, vec![2.0; if mode.is_some() { 2 } else { 0 }], "{batch:?}");
                }
            }
            let mut answers = Answers::default();
            let batch = Batch::for_tests(width, Precision::F64);
            Recorder::with(&Doubling, |recorder| recorder.record(&batch, &mut answers)).unwrap();
            assert_eq!(answers.values, [1.0, 6.0], "{batch:?}");
        }
        for wanted in [Wanted::Values, Wanted::Derivatives] {
            trace(&Doubling, 1, wanted).unwrap();
        }
    }
}

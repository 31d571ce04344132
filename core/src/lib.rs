//! Losses, noise, and the executor that evaluates the one under the other.
//!
//! This crate is a part of `mollifier`, which re-exports what users need.

mod accelerator;
mod cluster;
mod concentration;
mod error;
mod executor;
mod gpu;
mod groups;
mod loss;
mod matrices;
mod meter;
mod moments;
mod noise;
mod plan;
mod sampler;
mod settings;
mod warning;
mod work;

pub use error::{Best, Error, Result};
pub use executor::{Evaluations, Query, Run, Unit};
pub use gpu::OnGpu;
pub use groups::{Groups, student_t};
pub use loss::{Batched, Command, Loss, Noisy, Offers, Outputs, Points, Program, ScalarProgram, Stream, WithGradient};
pub use mollifier_real::{Condition, Conditions, Place, Precision, Width};
pub use moments::Moments;
pub use noise::Sigma;
pub use plan::Plan;
pub use sampler::Sampler;
pub use settings::Progress;
pub use warning::Warning;

/// What the other crates of `mollifier` and its macros need, and users do not.
#[doc(hidden)]
pub mod internal {
    pub use mollifier_ir::Condition as ConditionKind;
    pub use mollifier_ir::llvm::{Compiler, MachineCode};
    pub use mollifier_ir::structure::{Affine, Margin, Term};
    pub use mollifier_real::run::{
        Answers, Batch, Failure, Mode, PlaceId, Scoring, Site, Structured, Surrogate, Taint, Traced, Wanted, philox,
        vectorized,
    };

    pub use crate::accelerator::{Accelerator, DeviceFault, Launch, Launched, Preparation, Task};
    pub use crate::cluster::{Cluster, SampleLayout};
    pub use crate::concentration::Concentration;
    pub use crate::error::listed;
    pub use crate::executor::{
        AskTell, Asked, Device, Evaluator, Executor, Filter, Sampling, TooLarge, Units, evaluate_points,
    };
    pub use crate::groups::{GROUPS, normal_tail, student_tails};
    pub use crate::loss::Interpreted;
    pub use crate::loss::Operations;
    pub use crate::loss::{BatchSize, Evaluate, Signature, end_all_programs};
    pub use crate::matrices::{Table, add_product, symmetric_eigen};
    pub use crate::meter::{Meter, OverBudget, Reading, cost_of};
    pub use crate::moments::Spreads;
    pub use crate::noise::{Family, Noise};
    pub use crate::sampler::mixture::MOVED_SHARE;
    pub use crate::settings::{Settings, Threads, most_pooled_threads};
    pub use crate::work::Work;

    /// NVIDIA's libraries, for the command, the Python package and the emulator.
    pub mod gpu {
        pub use crate::gpu::cuda::{
            Card, Driver, Nvrtc, Properties, Search, Target, Toolchain, Version, look_in_packages,
        };
        pub use crate::gpu::{Cache, Compiler, Kernel, index_in, refuses_kernel};
    }
}

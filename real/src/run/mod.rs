//! Evaluating a generic loss on a batch of points. This is what the executor calls.

mod batch;
mod called;
mod copies;
mod direct;
mod drivers;
mod executable;
mod interpreted;
#[cfg(feature = "llvm")]
mod native;
mod precompiled;
mod record;
pub mod stepwise;
mod structured;
mod surrogates;
mod width;

pub use batch::{Answers, Batch, Failure, Mode, Notes, Precision};
pub(crate) use called::TracedCallee;
pub use copies::{differentiate, evaluate, evaluate_scalar};
pub use direct::{directly, noting_reads};
pub use interpreted::Interpreted;
pub use mollifier_ir::interpreter::Recorded;
pub use mollifier_ir::{Answer, Callee, Points, Program, Purpose, Refusal};
pub use precompiled::{Library, find_compiled, table};
pub use record::Recorder;
pub use structured::Structured;
pub use surrogates::{Scoring, Surrogate, Taint};
pub use width::{Kernel, Width};

pub use crate::backend::Site;
pub use crate::backends::forward::DIRECTIONS;
pub use crate::conditions::{Condition, Conditions};
pub use crate::memory_bound::MemoryBound;
pub use crate::place_id::PlaceId;
pub use crate::random::{fill_uniform, philox, to_normal, unit_interval, vectorized};
pub use crate::session::{DEFAULT_LAP_LIMIT, panic_message};
pub use crate::trace::{Traced, Unrolled, Wanted, trace, trace_written_out};

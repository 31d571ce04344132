//! The native part of the Python package. It only converts input and output: numbers cross as flat bytes, and results
//! as dictionaries. `mollifier/_native.pyi` gives the types.

mod ask_tell;
mod callback;
mod convert;
mod optimizer;
mod pickle;
mod problem;
mod results;
mod rigid;
mod running;
mod sample_layout;
mod saved_model;
mod smoothing;
mod study;
mod verbs;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        ask_tell::{Request, Search},
        convert::Error,
        problem::{Problem, catalogue},
        rigid::Model,
        sample_layout::stage_points,
        study::{Report, sweep},
        verbs::{compare, diagnose, estimate, evaluate, minimize},
    };

    /// Makes this process the `mollifier` command, signal handlers included, and gives its exit status.
    #[pyo3::pyfunction]
    fn command(arguments: Vec<std::ffi::OsString>) -> u8 {
        mollifier_cli::main(arguments)
    }

    /// The half-width of a 95% interval in standard errors.
    #[pyo3::pyfunction]
    fn student_t(degrees_of_freedom: f64) -> f64 {
        mollifier_core::student_t(degrees_of_freedom)
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

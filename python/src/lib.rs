//! The native part of the Python package. It only converts input and output: numbers cross as flat bytes, and results
//! as dictionaries. `mollifier/_native.pyi` gives the types.

mod ask_tell;
mod callback;
mod callee;
mod command;
mod convert;
mod device;
mod goal;
mod jit;
mod optimizer;
mod parts;
mod pickle;
mod player;
mod problem;
mod program;
mod results;
mod rigid;
mod rollouts;
mod running;
mod sample_layout;
mod saved_model;
mod slot;
mod smoothing;
mod study;
mod subject;
mod verbs;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        ask_tell::{Request, Search},
        callee::Callee,
        command::command,
        convert::Error,
        player::{play, play_problem, save_page},
        problem::{Problem, catalogue},
        program::Program,
        rigid::Model,
        rollouts::Simulator,
        sample_layout::stage_points,
        slot::Slot,
        study::{Report, sweep},
        verbs::{compare, diagnose, estimate, evaluate, minimize},
    };

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::device::look_in_packages(module.py())
    }

    /// The half-width of a 95% interval in standard errors.
    #[pyo3::pyfunction]
    fn student_t(degrees_of_freedom: f64) -> f64 {
        mollifier_core::student_t(degrees_of_freedom)
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

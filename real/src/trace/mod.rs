//! Tracing a loss into C, for a GPU.
//!
//! `record` runs the loss once on placeholders, entering every arm, and `escapes` carries values out of arms. Rust itself runs the loops that plain data ends,
//! so `fold` finds the laps that have one shape, and `emit` writes each shape once. What differs between its laps comes
//! from a table. `operands` decides where each operand is read from, and `memory` places the values that need a home.

mod backend;
mod emit;
mod escapes;
mod fold;
mod memory;
mod operands;
mod record;

use backend::Traced;
use record::{Kind, Value};

use crate::backend::{Arithmetic, Site};
use crate::backends::diff::Diff;
use crate::backends::forward::{DIRECTIONS, Forward, Slopes};
use crate::session::{DEFAULT_LAP_LIMIT, Session};
use crate::{Context, Objective, Real};

/// A loss as the C function
/// `int loss(const real *x, int direction, u64 stream, u64 lap_limit, const int *T, const double *K, real *out)`.
///
/// It returns 1 if the sample failed. `out` gets the outputs and, with gradients, then their slopes in input
/// `direction` and then in the next. The text needs `real`, `u64`, `DEVICE`, `CALLED`, `INF`, `NOT_A_NUMBER`, the C library's
/// mathematics as `MATH(name)`, `draw_uniform` and `draw_normal`.
#[derive(Clone, Debug)]
pub struct Source {
    /// The function and its helpers.
    pub text: String,
    /// What `T` points to.
    pub table: Vec<i32>,
    /// What `K` points to.
    pub constants: Vec<f64>,
    /// The loops that could not stay loops.
    pub unrolled: Vec<Unrolled>,
    /// Whether the loss draws random numbers.
    pub draws: bool,
}

/// A loop whose code is written out again and again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unrolled {
    /// The loop here has this many different laps.
    Irregular(Site, usize),
    /// The operation here is repeated this often by a loop that is no `for` or `while` under `#[branchy]`.
    Unseen(Site, usize),
}

impl std::fmt::Display for Unrolled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Irregular(site, count) => write!(
                f,
                "the loop at {site} is written out {count} times for the GPU, because its laps differ in their operations or sizes"
            ),
            Self::Unseen(site, count) => write!(
                f,
                "the code at {site} is written out {count} times for the GPU, because its loop is no `for` or `while` under #[branchy]"
            ),
        }
    }
}

/// Traces `objective`, or says why it cannot run on a GPU.
pub fn trace(objective: &impl Objective, inputs: usize, gradients: bool) -> Result<Source, String> {
    let outputs = objective.outputs();
    if gradients {
        traced(&mut || with_slopes(inputs, outputs, &|x, out| objective.eval(x, &Context::new(), out)))
    } else {
        traced(&mut || values(inputs, outputs, &|x, out| objective.eval(x, &Context::new(), out)))
    }
}

type Compiled<'a, B> = &'a dyn Fn(&[Real<B>], &mut [Real<B>]);

fn values(inputs: usize, outputs: usize, loss: Compiled<'_, Traced>) -> Vec<Traced> {
    let x: Vec<_> = (0..inputs as u32).map(|j| Real(Traced(Value::Input(j)))).collect();
    let mut out = vec![Real::from(f64::NAN); outputs];
    loss(&x, &mut out);
    out.into_iter().map(|y| y.0).collect()
}

fn with_slopes(inputs: usize, outputs: usize, loss: Compiled<'_, Forward<Traced>>) -> Vec<Traced> {
    let input = |j: u32| Diff {
        value: Traced(Value::Input(j)),
        tangent: Slopes([j + 1, j].map(|seed| Traced(Value::Seed(seed)))),
    };
    let x: Vec<_> = (0..inputs as u32).map(|j| Real(input(j))).collect();
    let mut out = vec![Real::from(f64::NAN); outputs];
    loss(&x, &mut out);
    let slopes = (0..DIRECTIONS).flat_map(|direction| out.iter().map(move |y| y.0.tangent.0[direction]));
    out.iter().map(|y| y.0.plain()).chain(slopes).collect()
}

fn traced(run: &mut dyn FnMut() -> Vec<Traced>) -> Result<Source, String> {
    let (session, outer) = (Session::new(DEFAULT_LAP_LIMIT), record::swap(record::Trace::default()));
    let outcome = session.run(&mut || {
        for (k, result) in run().into_iter().enumerate() {
            record::with(|trace| trace.push(Kind::Output(k), vec![result.0]));
        }
    });
    let trace = record::swap(outer);
    outcome.map_err(|incident| incident.to_string())?;
    emit::emit(trace)
}

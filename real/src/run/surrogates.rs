//! Running a batch with its draws scored, for gradients of the expectation over them.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use super::drivers::Compiled;
use super::{Answers, Batch, Failure, Notes, Site};
use crate::Real;
use crate::backends::reverse::{Differentiator, Reverse};
use crate::backends::scoring::{Draws, INNOVATIONS};
use crate::backends::tape::{self, Tape};
use crate::session::Session;

/// What to make of a batch whose draws are scored.
///
/// The values of a point are the outputs and then the innovations `ε`: for each place that draws, the sum of its outcomes
/// less their means `μ`. Its gradients are those of the surrogates, and 0 in the inputs that are not wanted.
#[derive(Debug)]
pub struct Scoring<'a> {
    pub surrogates: &'a [Surrogate],
    pub taint: Taint,
    pub is_wanted: &'a [bool],
    /// In compiled Rust, the places whose continuous draws are held fixed, and those that a taint has since reached. A
    /// program of the IR knows them beforehand.
    pub held: &'a [Site],
    pub tainted: &'a Mutex<BTreeSet<Site>>,
}

/// `f + (f − b − c·ε)·L + c·μ`, where `L` is the log-likelihood of the draws that are held fixed, and its factor is
/// detached.
#[derive(Clone, Debug, Default)]
pub struct Surrogate {
    /// Which output is `f`. Without one, that is 0.
    pub output: Option<usize>,
    pub baseline: f64,
    /// Those that are left out are 0.
    pub coefficients: Vec<f64>,
}

impl Surrogate {
    /// `f − b − c·ε`.
    pub fn residual(&self, value: f64, innovations: &[f64]) -> f64 {
        value - self.baseline - self.coefficients.iter().zip(innovations).map(|(c, excess)| c * excess).sum::<f64>()
    }
}

/// What makes the derivatives NaN in all the inputs that move it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taint {
    Nothing,
    /// The parameter of a draw whose outcome is certain.
    Edges,
    /// That, and the margin of a condition.
    Jumps,
    /// The parameter of any draw.
    Parameters,
}

impl Taint {
    fn partial(is_tainted: bool) -> f64 {
        if is_tainted { f64::NAN } else { 0.0 }
    }

    pub(super) fn on_conditions(self) -> f64 {
        Self::partial(self == Self::Jumps)
    }

    pub(super) fn on_edges(self) -> f64 {
        Self::partial(matches!(self, Self::Edges | Self::Jumps))
    }

    pub(super) fn on_parameters(self) -> f64 {
        Self::partial(self == Self::Parameters)
    }
}

impl Scoring<'_> {
    /// Makes room for `batch`, with this many values for each point.
    pub(super) fn prepare(&self, batch: &Batch<'_>, values: usize, answers: &mut Answers) {
        answers.values.resize(values * batch.len(), 0.0);
        answers.gradients.clear();
        answers.gradients.resize(self.surrogates.len() * batch.inputs * batch.len(), 0.0);
    }
}

/// Scores compiled Rust. It runs one sample at a time, since a lane that is off would leave uses of a draw on the tape.
pub(super) fn on_tape(
    loss: Compiled<'_, Reverse<f64>>,
    outputs: usize,
    batch: &Batch<'_>,
    scoring: &Scoring<'_>,
    answers: &mut Answers,
) -> Result<(), Failure> {
    scoring.prepare(batch, outputs + INNOVATIONS, answers);
    let session = Session::new(batch.lap_limit);
    let differentiator = Differentiator::<f64>::new();
    let mut draws = Draws::default();
    let mut x = Vec::new();
    let mut out = vec![Real::default(); outputs];
    for index in 0..batch.len() {
        x.clear();
        x.extend(batch.point(index).map(Real::from));
        out.fill(f64::NAN.into());
        differentiator.start(&mut x);
        for (x, _) in x.iter_mut().zip(scoring.is_wanted).filter(|(_, is_wanted)| !**is_wanted) {
            *x = x.0.value.into();
        }
        tape::with(|tape: &mut Tape<f64>| tape.checkpoints.forgo());
        session.rewind(&batch.streams[index..=index]);
        let mut outcome = Ok(());
        draws.take(scoring.held, &mut || outcome = session.run(&mut || loss(&x, &mut out)));
        outcome.map_err(|incident| Failure { index, cause: incident.to_string().into() })?;
        tape::with(|tape: &mut Tape<f64>| {
            draws.finish(tape, &mut out.iter().map(|y| y.0.tangent.0));
            let mut gradients = answers.gradients.iter_mut().skip(index).step_by(batch.len());
            for surrogate in scoring.surrogates {
                seed(tape, &draws, surrogate, &out, scoring.taint);
                tape.sweep(1 + batch.inputs);
                (1..=batch.inputs).zip(&mut gradients).for_each(|(node, slope)| *slope = tape.take(node));
                for &(node, site) in draws.reparameterized.iter().filter(|_| scoring.taint == Taint::Jumps) {
                    if tape.take(node as usize).is_nan() {
                        scoring.tainted.lock().unwrap_or_else(PoisonError::into_inner).insert(site);
                    }
                }
                tape.forget_adjoints(0);
            }
        });
        let values = out.iter().map(|y| y.0.value).chain(draws.innovations);
        answers.values.iter_mut().skip(index).step_by(batch.len()).zip(values).for_each(|(cell, value)| *cell = value);
    }
    answers.notes.merge(Notes { drew: session.drew(), ..Notes::default() });
    Ok(())
}

fn seed(tape: &mut Tape<f64>, draws: &Draws, surrogate: &Surrogate, out: &[Real<Reverse<f64>>], taint: Taint) {
    let Surrogate { output, coefficients, .. } = surrogate;
    let residual = surrogate.residual(output.map_or(0.0, |output| out[output].0.value), &draws.innovations);
    if let Some(output) = *output {
        tape.seed(out[output].0.tangent.0, 1.0);
    }
    for seed in &draws.seeds {
        tape.seed(seed.node, residual * seed.partial + coefficients.get(seed.innovation).unwrap_or(&0.0) * seed.slope);
    }
    let tainted = [
        (&draws.margins, taint.on_conditions()),
        (&draws.edges, taint.on_edges()),
        (&draws.parameters, taint.on_parameters()),
    ];
    for (nodes, partial) in tainted.into_iter().filter(|(_, partial)| partial.is_nan()) {
        nodes.iter().for_each(|&node| tape.seed(node, partial));
    }
}

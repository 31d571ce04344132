//! Running one sample with its conditions recorded.

use super::{Decision, Recorded, Site};
use crate::backend::Arithmetic;
use crate::backends::recorder::{Log, Survey, swap_log};
use crate::backends::reverse::Differentiator;
use crate::backends::tape::CONSTANT;
use crate::session::Session;
use crate::{Context, Real};

/// A loss on the recording back end.
pub type Body<'a> = &'a dyn Fn(&[Real<Recorded>], &Context<Recorded>, &mut [Real<Recorded>]);

/// One recorded run, whose outputs and margins can still be differentiated.
pub struct Record {
    pub values: Vec<f64>,
    pub decisions: Vec<Decision>,
    /// The first place where a number that depends on the inputs was read as a plain one.
    pub read: Option<Site>,
    survey: Option<Survey>,
    inputs: usize,
    nodes: Vec<u32>,
    differentiator: Differentiator<f64>,
}

impl Record {
    /// Whether an output has a derivative in the inputs. If not, its gradient is zero and costs nothing.
    pub fn depends_on_inputs(&self, output: usize) -> bool {
        self.nodes[output] != CONSTANT
    }

    pub fn output_gradient(&self, output: usize) -> Vec<f64> {
        self.gradient(&[(self.nodes[output], 1.0)])
    }

    pub fn margin_gradient(&self, decision: &Decision) -> Vec<f64> {
        self.gradient(&[(decision.nodes[0], 1.0), (decision.nodes[1], -1.0)])
    }

    fn gradient(&self, seeds: &[(u32, f64)]) -> Vec<f64> {
        let mut gradient = vec![0.0; self.inputs];
        self.differentiator.gradient(seeds, &mut gradient, || ());
        gradient
    }
}

impl std::fmt::Debug for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Record").field("values", &self.values).finish_non_exhaustive()
    }
}

/// Records a run at `point`, and lends it to `inspect`.
pub fn record<T>(
    loss: Body<'_>,
    outputs: usize,
    point: &[f64],
    stream: u64,
    lap_limit: u64,
    inspect: impl FnOnce(&Record) -> T,
) -> Result<T, String> {
    run(loss, outputs, point, stream, lap_limit, None).map(|record| inspect(&record))
}

/// The first place where a run at `point` does arithmetic outside `#[branchy]`.
pub fn unannotated(loss: Body<'_>, outputs: usize, point: &[f64], lap_limit: u64) -> Option<Site> {
    run(loss, outputs, point, 0, lap_limit, Some(Survey::default())).ok()?.survey?.unannotated()
}

fn run(
    loss: Body<'_>,
    outputs: usize,
    point: &[f64],
    stream: u64,
    lap_limit: u64,
    survey: Option<Survey>,
) -> Result<Record, String> {
    let (differentiator, session) = (Differentiator::new(), Session::new(lap_limit));
    let mut x: Vec<_> = point.iter().map(|&x| Real(Recorded::from_plain(x))).collect();
    let mut out = vec![Real::from(f64::NAN); outputs];
    // A survey needs no derivatives, and with constant inputs its tape stays empty.
    differentiator.start(if survey.is_some() { &mut x[..0] } else { &mut x });
    session.rewind(&[stream]);
    let outer = swap_log(Log { decisions: Vec::new(), survey });
    let outcome = session.run(&mut || loss(&x, &Context::new(), &mut out));
    let Log { decisions, survey } = swap_log(outer);
    outcome.map_err(|incident| incident.to_string())?;
    let (values, nodes) = out.iter().map(|y| (y.0.value, y.0.tangent.0)).unzip();
    Ok(Record { values, decisions, read: session.read(), survey, inputs: point.len(), nodes, differentiator })
}

//! The optimizers' runs, and how they converge.

use std::sync::Arc;

use mollifier::estimators::{Auto, Difference, Estimator, Score};
use mollifier::{Error, Minimum, Optimizer, Result, Smoothing, Step};

use crate::Case;
use crate::axis::Axis;
use crate::chart::{Chart, Layout, Mark, Point, Series, Swatch};
use crate::html::{Figure, Section};
use crate::html_table::Table;
use crate::style::{GREY, Pen};
use crate::tables::has_too_few_samples;
use crate::words::{Short, in_words, spread};

/// The classic set-up of Adam on a billiard table.
const ITERATIONS: u64 = 150;
const CLASSIC_SAMPLES: u64 = 128;
/// A small budget buys fewer steps, and not cheaper ones than this.
const LEAST_STEP_COST: u64 = 16;
/// An estimate needs two mirrored pairs.
const LEAST_SAMPLES: u64 = 4;
/// The markers on each curve.
const MARKERS: usize = 4;
/// The table of the best points is folded if they have more inputs.
const FEW_INPUTS: usize = 4;
/// More numbers of a point would only swell the page.
const MOST_LISTED: usize = 2000;

pub struct Run {
    pub name: String,
    pub pen: Pen,
    pub minimum: Minimum,
    /// Whether its steps jump about, so that only those that set a record make a path.
    restarts: bool,
}

impl Run {
    /// The points that it went through.
    pub fn path(&self) -> Vec<&[f64]> {
        let mut steps: Vec<&Step> = self.minimum.history.iter().collect();
        if self.restarts {
            steps.dedup_by(|later, earlier| later.loss >= earlier.loss);
        }
        steps.into_iter().map(|step| &step.x[..]).chain(self.restarts.then_some(&self.minimum.x[..])).collect()
    }

    /// The loss at its best point, with any standard error.
    pub fn result(&self) -> String {
        match self.minimum.std_error {
            error if error > 0.0 => format!("{} ± {:.2}", Short(self.minimum.loss), Short(error)),
            _ => Short(self.minimum.loss).to_string(),
        }
    }

    /// Whether the loss draws random numbers.
    pub fn is_noisy(&self) -> bool {
        self.minimum.history[0].best.is_none()
    }
}

/// A run with the least loss.
pub fn best(runs: &[Run]) -> Option<&Run> {
    runs.iter().min_by(|a, b| a.minimum.loss.total_cmp(&b.minimum.loss))
}

/// Adam on three estimators, with the classic rates for a σ of 0.02, and the default method. None passes the budget.
pub fn measure(case: &Case<'_>, section: &mut Section) -> Result<Vec<Run>> {
    let iterations = ITERATIONS.min(case.budget / LEAST_STEP_COST);
    let step_cost = case.budget / iterations;
    let clip = case.landmarks().and_then(|landmarks| landmarks.clip);
    let adam = |rate: f64, estimator: Arc<dyn Estimator>, least_cost: u64| {
        let adam = Optimizer::adam(rate).relative_to_sigma().iterations(iterations);
        let smoothing = case.smoothing.clone().estimator(estimator);
        match clip {
            Some(clip) => (adam.clip(clip), smoothing.samples(step_cost.min(CLASSIC_SAMPLES))),
            None => (adam, smoothing.budget(step_cost.max(least_cost))),
        }
    };
    let differences = LEAST_SAMPLES * (2 * case.point.len() as u64 + 1);
    let recipes = [
        adam(2.25, case.plain(), if case.loss.offers().gradients { 0 } else { differences }),
        adam(3.5, Arc::new(Score), 0),
        adam(1.75, Arc::new(Difference::with_relative_step(1.0)), differences),
        (Optimizer::adaptive(), case.smoothing.clone().without_samples().estimator(Auto)),
    ];
    let mut runs = Vec::new();
    for (optimizer, smoothing) in recipes {
        runs.extend(run(case, optimizer, &smoothing, section)?);
    }
    Ok(runs)
}

fn run(case: &Case<'_>, optimizer: Optimizer, smoothing: &Smoothing, section: &mut Section) -> Result<Option<Run>> {
    let estimator = smoothing.parts().estimator.name();
    let is_default = estimator == Auto.name();
    let name = if is_default { "default method".to_owned() } else { format!("Adam on {estimator}") };
    let what = format!("The run of {}{name}", if is_default { "the " } else { "" });
    let mut optimizer = optimizer.budget(case.budget);
    if let Some(bounds) = case.bounds {
        optimizer = optimizer.bounds(bounds);
    }
    let found = optimizer.minimize(&smoothing.clone().without_tolerance(), case.loss, case.point);
    let is_too_dear = |error: &Error| {
        has_too_few_samples(error) || matches!(error, Error::Invalid { name, .. } if name == "the budget")
    };
    if found.as_ref().map_or_else(is_too_dear, |minimum| minimum.iterations < 2) {
        section.notes.push(format!(
            "{what} had to be left out, since a budget of {} does not pay for two steps. Raise `--budget`, which is \
             `budget` in Python and Rust.",
            case.budget
        ));
        return Ok(None);
    }
    let Some(minimum) = section.attempt(&what, found)? else { return Ok(None) };
    let restarts = is_default && minimum.history[0].best.is_some();
    Ok(Some(Run { name, pen: Pen::of(estimator, 0), minimum, restarts }))
}

/// The curve of a run: the least loss so far, or each step's draw. It has markers at these costs, and at its end.
fn series(run: &Run, costs: impl Iterator<Item = f64>) -> Series {
    let history = &run.minimum.history;
    let point = |step: &Step| [step.cost as f64, step.best.unwrap_or(step.loss)];
    let stairs = history.windows(2).flat_map(|two| [[two[1].cost as f64, point(&two[0])[1]], point(&two[1])]);
    let points = [point(&history[0])].into_iter().chain(stairs).collect();
    let end = history[history.len() - 1].cost as f64;
    let marker = |cost: f64| {
        let loss = point(history.iter().rfind(|step| step.cost as f64 <= cost)?)[1];
        Some(([cost, loss], format!("{}: {} at a cost of {cost:.0}", run.name, Short(loss))))
    };
    let markers = costs.filter(|&cost| cost < end).chain([end]).filter_map(marker).collect();
    Series { name: run.name.clone(), pen: run.pen, points, markers }
}

fn chart(runs: &[Run], best: &Run) -> Chart {
    let steps = runs.iter().flat_map(|run| &run.minimum.history);
    let costs = Axis::holding("cost so far", steps.map(|step| step.cost as f64));
    // The runs take turns along the axis with their markers, so that curves which are equal all show.
    let turns = MARKERS * runs.len();
    let marked =
        |index: usize| (index + 1..turns).step_by(runs.len()).map(|turn| costs.value(turn as f64 / turns as f64));
    let series: Vec<Series> = runs.iter().enumerate().map(|(index, run)| series(run, marked(index))).collect();
    let mut heights: Vec<Vec<f64>> = series.iter().map(|one| one.points.iter().map(|[_, y]| *y).collect()).collect();
    let mut marks = Vec::new();
    for (run, heights) in runs.iter().zip(&mut heights).filter(|(run, _)| !run.restarts && !run.is_noisy()) {
        let steps: Vec<Point> = run.minimum.history.iter().map(|step| [step.cost as f64, step.loss]).collect();
        // One wild step should not squash the curves.
        heights.extend(steps.iter().map(|[_, y]| *y).filter(|&y| y <= 2.0 * steps[0][1] - best.minimum.loss));
        marks.push(Mark::Line(steps, run.pen.thin()));
    }
    let label = if best.is_noisy() { "loss at each step (one draw)" } else { "loss" };
    let axes = [costs, Axis::comparing(label, &heights)];
    Chart { marks, series, ..Chart::new(Layout::Graph, axes) }
}

fn sentence(runs: &[Run], best: &Run) -> String {
    let start = Short(best.minimum.history[0].loss);
    let losses: Vec<(&str, f64)> = runs.iter().map(|run| (&*run.name, run.minimum.loss)).collect();
    let losses = spread(&losses, &|loss| Short(loss).to_string());
    if !best.is_noisy() {
        return format!("The loss at the start is {start}. At the best point of each run it {losses}.");
    }
    let is_close =
        |run: &&Run| run.minimum.loss - best.minimum.loss <= 2.0 * run.minimum.std_error.hypot(best.minimum.std_error);
    let close: Vec<String> = runs.iter().filter(is_close).map(|run| run.name.clone()).collect();
    let doubt = match close.len() {
        1 => String::new(),
        _ => format!(" Within two standard errors, {} tie for the least.", in_words(close)),
    };
    format!(
        "One draw of the loss at the start is {start}. The mean of fresh draws at the best point of each run {losses}.{doubt}"
    )
}

/// A point with all its digits, since near a jump fewer could give another loss.
fn written(x: &[f64]) -> String {
    let more = if x.len() > MOST_LISTED { format!(" and {} more", x.len() - MOST_LISTED) } else { String::new() };
    format!("{:?}{more}", &x[..x.len().min(MOST_LISTED)])
}

pub fn convergence(runs: &[Run]) -> Option<Figure> {
    let best = best(runs)?;
    let mut figure = Figure::new("convergence", "Convergence", sentence(runs, best), vec![chart(runs, best)]);
    let (last_step, best_point) = if best.is_noisy() {
        (
            "one draw at the last step",
            "of the start and the points where the run ended, the one that fresh draws favour",
        )
    } else {
        figure.legend.push((Swatch::Line(Pen::solid(GREY, best.pen.width)), "the least loss so far".to_owned()));
        figure.legend.push((Swatch::Line(Pen::GUIDE.thin()), "the loss at each of Adam's steps".to_owned()));
        ("loss at the last step", "the best of all that the run evaluated, which may be a sample beside its path")
    };
    let row = |run: &Run| {
        let last = run.minimum.history.last().filter(|_| !run.restarts);
        let last = last.map_or("–".to_owned(), |step| Short(step.loss).to_string());
        vec![run.name.clone(), run.result(), last, run.minimum.iterations.to_string(), run.minimum.cost.to_string()]
    };
    let header = ["optimizer", "loss at the best point", last_step, "steps", "cost"];
    let points = runs.iter().map(|run| vec![run.name.clone(), written(&run.minimum.x)]).collect();
    figure.tables = vec![
        Table::new(&header, runs.iter().map(row).collect()),
        Table::new(&["optimizer", "inputs"], points).captioned("The best points", best.minimum.x.len() > FEW_INPUTS),
    ];
    figure.terms.push(("Best point", format!("{best_point}.")));
    Some(figure)
}

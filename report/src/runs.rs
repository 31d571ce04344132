//! The optimizers' runs, and how they converge.

use mollifier::estimators::{Auto, Difference, Estimator, Score};
use mollifier::{Minimum, Optimizer, Result, Smoothing, Step};

use crate::Case;
use crate::axis::Axis;
use crate::chart::{Chart, Mark, Point};
use crate::html::{Figure, Section, Short, in_words};
use crate::style::Pen;

const ITERATIONS: u64 = 150;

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
}

/// The run with the least loss.
pub fn best(runs: &[Run]) -> Option<&Run> {
    runs.iter().min_by(|a, b| a.minimum.loss.total_cmp(&b.minimum.loss))
}

/// Adam in the classic set-up on three estimators, with the rates that it has for a σ of 0.02, and the default method.
pub fn measure(case: &Case<'_>, section: &mut Section) -> Result<Vec<Run>> {
    let iterations = ITERATIONS.min(case.budget / 16);
    // A sample of differences costs two evaluations for each input, which only a few inputs can afford.
    let effort = if case.point.len() <= 2 { Smoothing::samples } else { Smoothing::budget };
    let adam = |rate: f64, estimator: &dyn Fn(Smoothing) -> Smoothing| {
        let mut adam = Optimizer::adam(rate).relative_to_sigma().iterations(iterations);
        if let Some(clip) = case.landmarks().and_then(|landmarks| landmarks.clip) {
            adam = adam.clip(clip);
        }
        (adam, estimator(effort(case.smoothing.clone(), case.budget / iterations)))
    };
    let recipes = [
        adam(2.25, &|smoothing| smoothing.estimator(case.plain())),
        adam(3.5, &|smoothing| smoothing.estimator(Score)),
        adam(1.75, &|smoothing| smoothing.estimator(Difference::with_relative_step(1.0))),
        (Optimizer::adaptive().budget(case.budget), case.smoothing.clone().without_samples().estimator(Auto)),
    ];
    let mut runs = Vec::new();
    for (mut optimizer, smoothing) in recipes {
        let estimator = smoothing.parts().2.name();
        let is_default = estimator == Auto.name();
        let name = if is_default { "default method".to_owned() } else { format!("Adam on {estimator}") };
        if let Some(bounds) = case.bounds {
            optimizer = optimizer.bounds(bounds);
        }
        let found = optimizer.minimize(&smoothing.clone().without_tolerance(), case.loss, case.point);
        let Some(minimum) =
            section.attempt(&format!("The run of {}{name}", if is_default { "the " } else { "" }), found)?
        else {
            continue;
        };
        let restarts = is_default && minimum.history[0].best.is_some();
        runs.push(Run { name, pen: Pen::of(estimator), minimum, restarts });
    }
    Ok(runs)
}

pub fn convergence(runs: &[Run]) -> Option<Figure> {
    let best = best(runs)?;
    let steps = || runs.iter().flat_map(|run| &run.minimum.history);
    let start = &best.minimum.history[0];
    let shown = |step: &Step| step.best.unwrap_or(step.loss);
    let label = if start.best.is_some() { "loss" } else { "loss (one draw)" };
    let costs = Axis::holding("cost", steps().map(|step| step.cost as f64));
    let visited = runs.iter().filter(|run| !run.restarts).flat_map(|run| &run.minimum.history).map(|step| step.loss);
    // One wild step should not squash the curves.
    let visited = visited.filter(|&loss| start.best.is_none() || loss <= 2.0 * start.loss - best.minimum.loss);
    let mut chart = Chart::new(costs, Axis::holding(label, steps().map(shown).chain(visited)));
    let mut table = vec![["optimizer", "result", "at the last step", "cost"].map(String::from).to_vec()];
    for Run { name, pen, minimum, restarts } in runs {
        let curve = |loss: &dyn Fn(&Step) -> f64| -> Vec<Point> {
            minimum.history.iter().map(|step| [step.cost as f64, loss(step)]).collect()
        };
        if !restarts && start.best.is_some() {
            chart.marks.insert(0, Mark::Line(curve(&|step| step.loss), pen.thin()));
        }
        let stairs = curve(&shown).windows(2).flat_map(|two| [two[0], [two[1][0], two[0][1]], two[1]]).collect();
        chart.series(name, stairs, *pen);
        let last =
            minimum.history.last().filter(|_| !restarts).map_or("–".to_owned(), |step| Short(step.loss).to_string());
        let error =
            if minimum.std_error > 0.0 { format!(" ± {:.2}", Short(minimum.std_error)) } else { String::new() };
        table.push(vec![name.clone(), format!("{}{error}", Short(minimum.loss)), last, minimum.cost.to_string()]);
    }
    let sentence = format!(
        "From a loss of {}, the least that any run reaches is {} ({}), and the worst run ends at {}{}.",
        Short(start.loss),
        Short(best.minimum.loss),
        in_words(runs.iter().filter(|run| run.minimum.loss == best.minimum.loss).map(|run| run.name.clone())),
        Short(runs.iter().map(|run| run.minimum.loss).fold(f64::MIN, f64::max)),
        if start.best.is_some() {
            "; thick lines are the least loss so far, and thin ones the loss at each of Adam's steps"
        } else {
            ""
        },
    );
    Some(Figure { kind: "convergence", title: "Convergence", sentence, charts: vec![chart], table })
}

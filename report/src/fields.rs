//! Each estimator's gradient over the plane of two inputs.

use std::sync::Arc;

use mollifier::estimators::{Difference, Estimator, Score};
use mollifier::{Estimate, Result};

use crate::Case;
use crate::chart::{Chart, Mark, Point};
use crate::html::{Figure, Short, in_words};
use crate::landscape::{Window, axes, within};
use crate::style::{GREY, INK, PALE, Pen};

const SIDE: usize = 15;
/// A probe gets this many times the cost of a point of the field.
const PROBE_FACTOR: u64 = 16;

/// A point of the field gets the budget over this, so that a whole field costs three budgets.
const BUDGET_DIVISOR: u64 = 75;
/// Fewer evaluations say little about a direction, so a small budget gets fewer points instead.
const MIN_COST: u64 = 32;

pub fn figure(case: &Case<'_>, window: Window) -> Result<Figure> {
    let cost = case.budget / BUDGET_DIVISOR;
    let side = if cost < MIN_COST { SIDE / 2 } else { SIDE };
    let cost = cost.max(MIN_COST);
    let estimators: [Arc<dyn Estimator>; 3] = [case.plain(), Arc::new(Score), Arc::new(Difference::default())];
    let estimate = |estimator: &Arc<dyn Estimator>, points: &[Point], cost: u64| -> Result<Vec<Estimate>> {
        let smoothing = case.smoothing.clone().without_tolerance().estimator(estimator.clone()).budget(cost);
        let seeds = (0..).map(|k| smoothing.parts().1.seed.wrapping_add(k));
        points.iter().zip(seeds).map(|(at, seed)| smoothing.clone().seed(seed).estimate(case.loss, at)).collect()
    };
    let place = |cell: usize| {
        [within(window[0], (cell % side) as f64 + 0.5, side), within(window[1], (cell / side) as f64 + 0.5, side)]
    };
    let grid: Vec<Point> = (0..side * side).map(place).collect();
    let fields = estimators.iter().map(|one| estimate(one, &grid, cost)).collect::<Result<Vec<_>>>()?;

    // In units of a cell, so that an arrow is at right angles to the contours as they are drawn.
    let cell = window.map(|[low, high]| (high - low) / side as f64);
    let slope = |estimate: &Estimate| {
        [0, 1].map(|j| if estimate.gradient[j].is_nan() { 0.0 } else { estimate.gradient[j] * cell[j] })
    };
    let length = |estimate: &Estimate| slope(estimate)[0].hypot(slope(estimate)[1]);
    let longest = fields[1..].iter().flatten().map(length).fold(0.0, f64::max);
    let (outline, probes) =
        case.landmarks().map_or((&[][..], &[][..]), |marks| (&marks.outline[..], &marks.probes[..]));
    let panel = |field: &Vec<Estimate>| {
        let [x, y] = axes(case, window);
        let pen = Pen::solid(Pen::of(&field[0].estimator).color, 3);
        let mut chart = Chart::map(x, y);
        chart.title = Some(field[0].estimator.clone());
        chart.marks.extend((!outline.is_empty()).then(|| Mark::Fill(outline.to_vec(), PALE)));
        for (&at, estimate) in grid.iter().zip(field) {
            let size = length(estimate);
            let scale = (size / longest).sqrt().clamp(0.25, 1.0) / size;
            chart.marks.push(if size > 0.0 {
                Mark::Line(arrow(at, slope(estimate).map(|s| s * scale), cell), pen)
            } else {
                Mark::Dot(at, 2, GREY)
            });
        }
        for (name, &at) in ('A'..).zip(probes) {
            // Neighbouring probes get their names on opposite sides.
            let below = probes
                .iter()
                .any(|other| (other[0] - at[0]).abs() < cell[0] && (1e-9..cell[1]).contains(&(other[1] - at[1])));
            let label = [at[0], at[1] + if below { -0.3 } else { 0.3 } * cell[1]];
            chart.marks.extend([Mark::Dot(at, 6, INK), Mark::Label(label, name.to_string())]);
        }
        chart
    };

    let mut table = vec![vec!["probe".to_owned()]];
    table.extend(('A'..).zip(probes).map(|(name, [x, y])| vec![format!("{name} ({x}, {y})")]));
    for estimator in &estimators {
        let cells = estimate(estimator, probes, PROBE_FACTOR * cost)?.into_iter().map(|found| with_errors(&found));
        table
            .iter_mut()
            .zip([estimator.name().to_owned()].into_iter().chain(cells))
            .for_each(|(row, cell)| row.push(cell));
    }
    let seen = |field: &Vec<Estimate>| match field.iter().filter(|one| length(one) > 0.0).count() {
        0 => format!("{} at none", field[0].estimator),
        count => format!("{} at {count}", field[0].estimator),
    };
    let sentence = format!(
        "Arrows point uphill, and dots are a gradient of exactly 0: of {} points, with a cost of up to {cost} for each, a slope is found by {}.",
        grid.len(),
        in_words(fields.iter().map(seen)),
    );
    let charts = fields.iter().map(panel).collect();
    let table = if probes.is_empty() { Vec::new() } else { table };
    Ok(Figure { kind: "fields", title: "Gradient fields", sentence, charts, table })
}

fn with_errors(estimate: &Estimate) -> String {
    let entry = |j: usize| match estimate.std_error[j] {
        error if error > 0.0 => format!("{} ± {:.2}", Short(estimate.gradient[j]), Short(error)),
        _ => Short(estimate.gradient[j]).to_string(),
    };
    format!("({}, {})", entry(0), entry(1))
}

/// An arrow about `at`, in one stroke. `[dx, dy]` is in cells.
fn arrow(at: Point, [dx, dy]: Point, cell: Point) -> Vec<Point> {
    let corners = [[-0.5, 0.0], [0.5, 0.0], [0.2, 0.17], [0.5, 0.0], [0.2, -0.17]];
    corners
        .map(|[along, across]| {
            [at[0] + (along * dx - across * dy) * cell[0], at[1] + (along * dy + across * dx) * cell[1]]
        })
        .to_vec()
}

//! Each estimator's gradient over the plane of two inputs.

use std::sync::Arc;

use mollifier::estimators::{Difference, Estimator, Score};
use mollifier::{Estimate, Result};

use crate::Case;
use crate::chart::{Chart, Layout, Mark, Paint, Point, Swatch};
use crate::html::Figure;
use crate::html_table::Table;
use crate::landscape::{Window, axes, within};
use crate::style::{GREY, INK, PALE, Pen};
use crate::words::{Short, in_words};

const SIDE: usize = 15;
/// A probe gets this many times the cost of a point of the field.
const PROBE_FACTOR: u64 = 16;

/// A point of the field gets the budget over this, so that a whole field costs three budgets.
const BUDGET_DIVISOR: u64 = 75;
/// Fewer evaluations say little about a direction, so a small budget gets fewer points instead.
const MIN_COST: u64 = 32;
const PROBE: Pen = Pen::solid(INK, 1.0);

pub fn figure(case: &Case<'_>, window: Window) -> Result<Figure> {
    let cost = case.budget / BUDGET_DIVISOR;
    let side = if cost < MIN_COST { SIDE / 2 } else { SIDE };
    let cost = cost.max(MIN_COST);
    let estimators: [Arc<dyn Estimator>; 3] = [case.plain(), Arc::new(Score), Arc::new(Difference::default())];
    let estimate = |estimator: &Arc<dyn Estimator>, points: &[Point], cost: u64| -> Result<Vec<Estimate>> {
        let smoothing = case.smoothing.clone().without_tolerance().estimator(estimator.clone()).budget(cost);
        let seeds = (0..).map(|k| smoothing.parts().settings.seed.wrapping_add(k));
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
        let pen = Pen::solid(Pen::of(&field[0].estimator, 0).color, 1.4);
        let mut chart = Chart::new(Layout::Map, axes(case, window));
        chart.title = Some(field[0].estimator.clone());
        chart
            .marks
            .extend((!outline.is_empty()).then(|| Mark::Polygon(outline.to_vec(), Paint::solid(PALE), String::new())));
        for (&at, estimate) in grid.iter().zip(field) {
            let size = length(estimate);
            let scale = (size / longest).sqrt().clamp(0.25, 1.0) / size;
            chart.marks.push(if size > 0.0 {
                Mark::Line(arrow(at, slope(estimate).map(|s| s * scale), cell), pen)
            } else {
                Mark::Polygon(speck(at, cell), Paint::solid(GREY), String::new())
            });
        }
        for (name, &at) in ('A'..).zip(probes) {
            let marker = Mark::Marker(at, PROBE, format!("probe {name} at {at:?}"));
            chart.marks.extend([marker, Mark::Label(at, name.to_string())]);
        }
        chart
    };

    let seen = |field: &Vec<Estimate>| {
        let who = if field[0].estimator == "crisp" { "plain AD (crisp)" } else { &field[0].estimator };
        match field.iter().filter(|one| length(one) > 0.0).count() {
            0 => format!("{who} finds no slope at any"),
            count => format!("{who} finds a slope at {count}"),
        }
    };
    let counts = in_words(fields.iter().map(seen));
    let sentence = format!("Of {} points, {counts}. Each estimate costs up to {cost}.", grid.len());
    let mut figure = Figure::new("fields", "Gradient fields", sentence, fields.iter().map(panel).collect());
    figure.legend.push((Swatch::Marker(Pen::SPECK), "a gradient of exactly 0".to_owned()));
    figure
        .legend
        .extend((!outline.is_empty()).then(|| (Swatch::Area(Paint::solid(PALE)), "the loss's shape".to_owned())));
    let arrows = "they point uphill. Their length goes with the root of the gradient's, from a quarter of a cell to a whole one.";
    figure.terms.push(("Arrows", arrows.to_owned()));
    if !probes.is_empty() {
        figure.legend.push((Swatch::Marker(PROBE), "a probe".to_owned()));
        let mut rows: Vec<_> = ('A'..).zip(probes).map(|(name, [x, y])| vec![format!("{name} ({x}, {y})")]).collect();
        let mut header = vec!["probe"];
        for estimator in &estimators {
            header.push(estimator.name());
            let found = estimate(estimator, probes, PROBE_FACTOR * cost)?;
            rows.iter_mut().zip(&found).for_each(|(row, found)| row.push(with_errors(found)));
        }
        let caption = format!("Gradients ± standard errors, with a cost of up to {}", PROBE_FACTOR * cost);
        figure.tables.push(Table::new(&header, rows).captioned(caption, false));
    }
    Ok(figure)
}

fn with_errors(estimate: &Estimate) -> String {
    let entry = |j: usize| match estimate.std_error[j] {
        error if error > 0.0 => format!("{} ± {:.2}", Short(estimate.gradient[j]), Short(error)),
        _ => Short(estimate.gradient[j]).to_string(),
    };
    format!("({}, {})", entry(0), entry(1))
}

fn speck([x, y]: Point, cell: Point) -> Vec<Point> {
    [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]]
        .map(|[dx, dy]| [x + 0.07 * dx * cell[0], y + 0.07 * dy * cell[1]])
        .to_vec()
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

//! The unsmoothed loss: a map for two inputs, and a slice for any other number.

use mollifier::internal::{Executor, evaluate_points};
use mollifier::{Error, Problem, Result};
use plotters::style::RGBColor;

use crate::Case;
use crate::axis::{Axis, extent, padded};
use crate::chart::{Chart, Mark};
use crate::html::{Figure, Short, counted};
use crate::runs::{Run, best};
use crate::style::{GREY, INK, Pen};

pub type Window = [[f64; 2]; 2];

const SHADES: usize = 10;

/// The standard deviations shown on each side of the start, which hold all but a millionth of its noise.
const SIGMAS_SHOWN: f64 = 5.0;
/// The share of the budget that a map costs, so that it takes about as long as an optimizer's run.
const MAP_COST: f64 = 0.75;
/// More cells on a side would add to the file and not to the picture.
const MAX_MAP_SIDE: usize = 200;

/// The part of `range` that is within the bounds of this input, unless that leaves nothing.
fn confine(case: &Case<'_>, input: usize, range: [f64; 2]) -> [f64; 2] {
    let Some(&[low, high]) = case.bounds.and_then(|bounds| bounds.get(input).or(bounds.first())) else { return range };
    Some([range[0].max(low), range[1].min(high)]).filter(|[low, high]| low < high).unwrap_or(range)
}

/// The range of an input that holds the start with its noise, and the way to every result.
fn range(case: &Case<'_>, runs: &[Run], input: usize) -> Result<[f64; 2]> {
    let start = case.point[input];
    let sigma = case.sigma()?[input];
    let visited = runs.iter().flat_map(|run| run.path().into_iter().chain([&run.minimum.x[..]])).map(|x| x[input]);
    Ok(confine(
        case,
        input,
        padded(extent(visited.chain([start - SIGMAS_SHOWN * sigma, start + SIGMAS_SHOWN * sigma])), 0.1),
    ))
}

/// The ranges to map for two inputs: the problem's own if they hold the start, widened to hold the results.
pub fn window(case: &Case<'_>, runs: &[Run]) -> Result<Window> {
    let holds_start = |window: &Window| window.iter().zip(case.point).all(|([low, high], x)| (low..=high).contains(&x));
    let Some(landmarks) = case.landmarks().filter(|landmarks| holds_start(&landmarks.window)) else {
        return Ok([range(case, runs, 0)?, range(case, runs, 1)?]);
    };
    let results = |j: usize| padded(extent(runs.iter().map(|run| run.minimum.x[j]).chain([case.point[j]])), 0.05);
    // A shape is what the map is about, and a run that wandered off over flat ground should not shrink it.
    let widened = |j: usize| confine(case, j, extent(landmarks.window[j].into_iter().chain(results(j))));
    Ok(if landmarks.outline.is_empty() { [widened(0), widened(1)] } else { landmarks.window })
}

/// The loss at points that lie one after another. A loss that draws gets the same draws at all of them.
fn values(case: &Case<'_>, points: &[f64]) -> Result<Vec<f64>> {
    if case.loss.offers().on_gpu {
        return Err(Error::unsupported("evaluating chosen points", "cannot be done on a GPU; use the CPU"));
    }
    evaluate_points(
        &Executor::new(case.loss, case.smoothing.parts().1)?,
        points,
        &vec![0; points.len() / case.point.len()],
    )
}

/// The place that is `position` cells into a range of `cells`.
pub fn within([low, high]: [f64; 2], position: f64, cells: usize) -> f64 {
    low + (high - low) * position / cells as f64
}

pub fn axes(case: &Case<'_>, window: Window) -> [Axis; 2] {
    let labels = case.problem.and_then(Problem::input_labels).unwrap_or(["input 0", "input 1"]);
    [0, 1].map(|j| Axis::linear(labels[j], window[j]))
}

pub fn map(case: &Case<'_>, runs: &[Run], window: Window) -> Result<Figure> {
    let side = ((MAP_COST * case.budget as f64).sqrt() as usize).min(MAX_MAP_SIDE);
    let place = |column: f64, row: f64| [within(window[0], column, side), within(window[1], row, side)];
    let middles = (0..side * side).flat_map(|cell| place((cell % side) as f64 + 0.5, (cell / side) as f64 + 0.5));
    let values = values(case, &middles.collect::<Vec<_>>())?;

    // The shades go by rank, with more of them among the low losses, where an optimizer has to choose.
    let mut sorted = values.clone();
    sorted.sort_by(f64::total_cmp);
    let least = sorted[0];
    let most = sorted[sorted.len() - 1];
    let limit = |k: usize| sorted[((k as f64 / SHADES as f64).powi(2) * sorted.len() as f64) as usize];
    let mut limits: Vec<f64> = (1..SHADES).map(limit).filter(|&limit| limit < most).collect();
    limits.dedup();
    let level = |value: &f64| limits.partition_point(|limit| limit < value);
    let shade = |level: usize| {
        let grey = 250 - (100 * level / limits.len().max(1)) as u8;
        RGBColor(grey, grey, grey)
    };

    let [x, y] = axes(case, window);
    let mut chart = Chart::map(x, y);
    for (row, values) in values.chunks(side).enumerate() {
        let mut column = 0;
        for same in values.chunk_by(|a, b| level(a) == level(b)) {
            let corners = [place(column as f64, row as f64), place((column + same.len()) as f64, row as f64 + 1.0)];
            chart.marks.push(Mark::Tile(corners, shade(level(&same[0]))));
            column += same.len();
        }
    }
    for run in runs.iter().rev() {
        chart.marks.push(Mark::Line(run.path().iter().map(|x| [x[0], x[1]]).collect(), Pen { width: 3, ..run.pen }));
    }
    chart.marks.extend(runs.iter().rev().map(|run| Mark::Dot([run.minimum.x[0], run.minimum.x[1]], 8, run.pen.color)));
    chart.marks.push(Mark::Cross([case.point[0], case.point[1]]));
    chart.legend.extend(runs.iter().map(|run| (run.name.clone(), run.pen)));
    if let (Some(&first), Some(&last)) = (limits.first(), limits.last()) {
        chart.legend.push((format!("loss ≤ {}", Short(first)), Pen::solid(shade(0), 24)));
        chart.legend.push((format!("loss > {}", Short(last)), Pen::solid(shade(limits.len()), 24)));
    }
    let found = best(runs).map_or(String::new(), |Run { minimum, .. }| {
        let lower = values.iter().filter(|&&value| value < minimum.loss).count();
        let lower = if lower == 0 { "none".to_owned() } else { lower.to_string() };
        format!(", and is below the best result in {lower} of its {}", counted(values.len(), "cell"))
    });
    let sentence = format!(
        "Runs start at the cross and dots mark their results; the loss on this map spans {} to {}{found}.",
        Short(least),
        Short(most)
    );
    Ok(Figure { kind: "landscape", title: "The loss landscape", sentence, charts: vec![chart], table: Vec::new() })
}

/// The loss along the line from the start to the best result, or along the first input if there is no such line.
pub fn slice(case: &Case<'_>, runs: &[Run]) -> Result<Figure> {
    let count = (case.budget / 24).clamp(32, 800) as usize;
    let goal = best(runs).filter(|run| case.point.len() > 1 && run.minimum.x != case.point);
    let range = if goal.is_some() { [-0.25, 1.25] } else { range(case, runs, 0)? };
    let places: Vec<f64> = (0..=count).map(|k| within(range, k as f64, count)).collect();
    let coordinate = |place: f64, j: usize| {
        let along = goal.map(|run| case.point[j] + place * (run.minimum.x[j] - case.point[j]));
        let [low, high] = confine(case, j, [f64::MIN, f64::MAX]);
        along.unwrap_or(if j == 0 { place } else { case.point[j] }).clamp(low, high)
    };
    let points = places.iter().flat_map(|&place| (0..case.point.len()).map(move |j| coordinate(place, j)));
    let values = values(case, &points.collect::<Vec<_>>())?;

    let label = if goal.is_some() { "share of the way to the best result" } else { "input 0" };
    let mut chart = Chart::new(Axis::linear(label, range), Axis::holding("loss", values.iter().copied()));
    let [least, most] = extent(values.iter().copied());
    let start = if goal.is_some() { 0.0 } else { case.point[0] };
    chart.series(
        "loss",
        places.iter().zip(&values).map(|(&place, &value)| [place, value]).collect(),
        Pen::solid(GREY, 3),
    );
    chart.series("start", vec![[start, least], [start, most]], Pen { color: INK, ..Pen::GUIDE });
    for run in runs.iter().filter(|run| case.point.len() == 1 || goal.is_some_and(|goal| goal.name == run.name)) {
        let place = if goal.is_some() { 1.0 } else { run.minimum.x[0] };
        chart.marks.push(Mark::Dot([place, run.minimum.loss.clamp(least, most)], 8, run.pen.color));
        chart.legend.push((run.name.clone(), Pen::solid(run.pen.color, 12)));
    }
    let mut levels = values.clone();
    levels.dedup();
    let valleys = levels.windows(3).filter(|three| three[1] < three[0] && three[1] < three[2]).count();
    let sentence = format!(
        "Along this line the loss spans {} to {}, and has {}.",
        Short(least),
        Short(most),
        counted(valleys, "valley")
    );
    let title = if case.point.len() == 1 { "The loss landscape" } else { "A slice of the loss" };
    Ok(Figure { kind: "slice", title, sentence, charts: vec![chart], table: Vec::new() })
}

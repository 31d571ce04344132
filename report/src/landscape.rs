//! The unsmoothed loss: a map for two inputs, and a slice for any other number.

use mollifier::internal::{Executor, evaluate_points};
use mollifier::{Problem, Result};

use crate::Case;
use crate::axis::{Axis, extent, padded};
use crate::chart::{Chart, Layout, Mark, Paint, Point, Swatch};
use crate::html::Figure;
use crate::runs::{Run, best};
use crate::style::{Color, GREY, Pen, SHADES};
use crate::words::{Short, counted};

pub type Window = [[f64; 2]; 2];

/// The standard deviations shown on each side of the start, which hold all but a millionth of its noise.
const SIGMAS_SHOWN: f64 = 5.0;
/// The share of the budget that a map costs, so that it takes about as long as an optimizer's run.
const MAP_COST: f64 = 0.75;
/// More cells on a side would add to the file and not to the picture.
const MAX_MAP_SIDE: usize = 200;
/// A step that leaves the map is cut into so many, so that it is drawn on the edge from where it leaves.
const EDGE_STEPS: usize = 32;

/// The part of `range` that is within the bounds of this input, unless that leaves nothing.
fn confine(case: &Case<'_>, input: usize, range: [f64; 2]) -> [f64; 2] {
    let Some(&[low, high]) = case.bounds.and_then(|bounds| bounds.get(input).or(bounds.first())) else { return range };
    Some([range[0].max(low), range[1].min(high)]).filter(|[low, high]| low < high).unwrap_or(range)
}

/// The values of an input along the runs' paths, and at their best points.
fn visited(runs: &[Run], input: usize) -> impl Iterator<Item = f64> {
    runs.iter().flat_map(|run| run.path().into_iter().chain([&run.minimum.x[..]])).map(move |x| x[input])
}

/// The range of an input that holds the start with its noise, and the way to every result.
fn range(case: &Case<'_>, runs: &[Run], input: usize) -> Result<[f64; 2]> {
    let start = case.point[input];
    let sigma = case.sigma()?[input];
    Ok(confine(
        case,
        input,
        padded(extent(visited(runs, input).chain([start - SIGMAS_SHOWN * sigma, start + SIGMAS_SHOWN * sigma])), 0.1),
    ))
}

/// The ranges to map for two inputs: the problem's own if they hold the start, widened to hold the runs.
pub fn window(case: &Case<'_>, runs: &[Run]) -> Result<Window> {
    let holds_start = |window: &Window| window.iter().zip(case.point).all(|([low, high], x)| (low..=high).contains(&x));
    let Some(landmarks) = case.landmarks().filter(|landmarks| holds_start(&landmarks.window)) else {
        return Ok([range(case, runs, 0)?, range(case, runs, 1)?]);
    };
    let visited = |j: usize| padded(extent(visited(runs, j).chain([case.point[j]])), 0.05);
    // A shape is what the map is about, and a run that wandered off over flat ground should not shrink it.
    let widened = |j: usize| confine(case, j, extent(landmarks.window[j].into_iter().chain(visited(j))));
    Ok(if landmarks.outline.is_empty() { [widened(0), widened(1)] } else { landmarks.window })
}

/// The loss at points that lie one after another. A loss that draws gets the same draws at all of them.
fn values(case: &Case<'_>, points: &[f64]) -> Result<Vec<f64>> {
    evaluate_points(
        &Executor::new(case.loss, case.smoothing.parts().settings)?,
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
    let shade = |level: usize| Color::shade((SHADES - 1) * level / limits.len().max(1));
    let band = |level: usize| match (limits.get(level), limits.last()) {
        (Some(&limit), _) => format!("≤ {}", Short(limit)),
        (None, Some(&limit)) => format!("> {}", Short(limit)),
        (None, None) => format!("≤ {}", Short(most)),
    };
    let mut tiles = vec![Vec::new(); limits.len() + 1];
    for (row, values) in values.chunks(side).enumerate() {
        let mut column = 0;
        for same in values.chunk_by(|a, b| level(a) == level(b)) {
            let corners = [place(column as f64, row as f64), place((column + same.len()) as f64, row as f64 + 1.0)];
            tiles[level(&same[0])].push(corners);
            column += same.len();
        }
    }

    let mut chart = Chart::new(Layout::Map, axes(case, window));
    let mut legend = draw_runs(case, runs, window, &mut chart.marks);
    for (level, tiles) in tiles.into_iter().enumerate() {
        let words = format!("loss {}", band(level));
        chart.marks.push(Mark::Tiles(tiles, shade(level), words.clone()));
        legend.push((Swatch::Area(Paint { edge: Some(Pen::solid(GREY, 0.5)), ..Paint::solid(shade(level)) }), words));
    }
    let found = best(runs).filter(|run| !run.is_noisy()).map_or(String::new(), |Run { minimum, .. }| {
        let lower = values.iter().filter(|&&value| value < minimum.loss).count();
        let lower = if lower == 0 { "none".to_owned() } else { lower.to_string() };
        format!(" It is below the least that a run found at {lower} of them.")
    });
    let sentence = format!(
        "At the middles of this map's {}, {} spans {} to {}.{found}",
        counted(values.len(), "cell"),
        sampled_loss(runs),
        Short(least),
        Short(most)
    );
    Ok(Figure { legend, ..Figure::new("landscape", "The loss landscape", sentence, vec![chart]) })
}

fn sampled_loss(runs: &[Run]) -> &'static str {
    if runs.iter().any(Run::is_noisy) { "one draw of the loss" } else { "the loss" }
}

/// Draws each run from the start to its best point without a break, and gives the legend.
fn draw_runs(case: &Case<'_>, runs: &[Run], window: Window, marks: &mut Vec<Mark>) -> Vec<(Swatch, String)> {
    let clamped = |at: Point| [0, 1].map(|j| at[j].clamp(window[j][0], window[j][1]));
    let start = [case.point[0], case.point[1]];
    marks.push(Mark::Marker(start, Pen::CROSS, format!("the start, {start:?}")));
    let mut legend = vec![(Swatch::Marker(Pen::CROSS), "the start".to_owned())];
    let mut has_left = false;
    let mut has_strayed = false;
    for run in runs {
        let path: Vec<Point> = run.path().iter().map(|x| [x[0], x[1]]).collect();
        let result = [run.minimum.x[0], run.minimum.x[1]];
        let along_the_edge = path.chunk_by(|&a, &b| a != clamped(a) || b != clamped(b)).filter(|piece| piece.len() > 1);
        for piece in along_the_edge {
            let points = piece.windows(2).flat_map(|two| (0..=EDGE_STEPS).map(|k| between(two, k)));
            marks.push(Mark::Line(points.map(clamped).collect(), run.pen.dotted()));
            has_left = true;
        }
        let distance =
            |at: &Point| (0..2).map(|j| ((at[j] - result[j]) / (window[j][1] - window[j][0])).powi(2)).sum::<f64>();
        if let Some(&nearest) =
            path.iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).filter(|&&at| at != result)
        {
            marks.push(Mark::Line(vec![clamped(nearest), clamped(result)], run.pen.thin()));
            has_strayed = true;
        }
        marks.push(Mark::Line(path, Pen { width: 1.4, ..run.pen }));
        let place = if result == clamped(result) { "" } else { ", off the map" };
        let hover = format!("{}: loss {} at {:?}{place}", run.name, run.result(), result.map(Short));
        marks.push(Mark::Marker(clamped(result), run.pen, hover));
        legend.push((Swatch::Both(run.pen), format!("{}: its path and best point{place}", run.name)));
    }
    legend.extend(
        has_left.then(|| (Swatch::Line(Pen::GUIDE.dotted()), "a path off the map, drawn on its edge".to_owned())),
    );
    legend.extend(
        has_strayed.then(|| (Swatch::Line(Pen::GUIDE.thin()), "from a path to a sample that was best".to_owned())),
    );
    legend
}

/// The point that is `steps` of [`EDGE_STEPS`] along a segment.
fn between(ends: &[Point], steps: usize) -> Point {
    [0, 1].map(|j| within([ends[0][j], ends[1][j]], steps as f64, EDGE_STEPS))
}

/// The loss along the line from the start to the best point of all runs, or along the first input if there is no such line.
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

    let [least, most] = extent(values.iter().copied());
    let line = Pen::solid(GREY, 1.5);
    let start = if goal.is_some() { 0.0 } else { case.point[0] };
    let mut marks = vec![Mark::Line(places.iter().zip(&values).map(|(&place, &value)| [place, value]).collect(), line)];
    let mut legend =
        vec![(Swatch::Line(line), sampled_loss(runs).to_owned()), (Swatch::Line(Pen::GUIDE), "the start".to_owned())];
    let mut heights = vec![least, most];
    for run in runs.iter().filter(|run| case.point.len() == 1 || goal.is_some_and(|goal| goal.name == run.name)) {
        let place = if goal.is_some() { 1.0 } else { run.minimum.x[0] };
        marks.push(Mark::Marker([place, run.minimum.loss], run.pen, format!("{}: loss {}", run.name, run.result())));
        legend.push((Swatch::Marker(run.pen), format!("{}: its best point", run.name)));
        heights.push(run.minimum.loss);
    }
    // A logarithmic axis would give most of its room to the one place where the loss is nearly 0.
    let heights = Axis::linear("loss", padded(extent(heights), 0.04));
    marks.push(Mark::Line(heights.range.map(|height| [start, height]).to_vec(), Pen::GUIDE));
    let (label, along) = match goal {
        Some(run) => {
            ("share of the way to the best point", format!("the line from the start to the best point ({})", run.name))
        }
        None if case.point.len() == 1 => ("input 0", "the input".to_owned()),
        None => ("input 0", "input 0, with the others as at the start".to_owned()),
    };
    let clamping = if goal.is_some() && case.bounds.is_some() { " Each input stops at its bounds." } else { "" };
    let chart = Chart { marks, ..Chart::new(Layout::Graph, [Axis::linear(label, range), heights]) };

    let mut levels = values.clone();
    levels.dedup();
    let valleys = levels.windows(3).filter(|three| three[1] < three[0] && three[1] < three[2]).count();
    let sentence = format!(
        "At {} points along {along}, {} spans {} to {}, and has {}.{clamping}",
        values.len(),
        sampled_loss(runs),
        Short(least),
        Short(most),
        counted(valleys, "valley")
    );
    let title = if case.point.len() == 1 { "The loss landscape" } else { "A slice of the loss" };
    Ok(Figure { legend, ..Figure::new("slice", title, sentence, vec![chart]) })
}

//! The figures of a sweep: error, direction, the loss after optimizing, and time, against the samples.

use std::time::Duration;

use mollifier::{SweepRow, Swept};

use crate::axis::Axis;
use crate::chart::{Chart, Mark, Point};
use crate::html::{Figure, Section, Short, in_words};
use crate::style::Pen;

/// The reference's own error is drawn once an estimator's is within this factor of it, where it starts to show.
const NEAR_FLOOR: f64 = 3.0;

pub fn show(swept: &Swept, section: &mut Section) {
    section.figures.extend([Some(errors(swept)), quality(swept), timings(swept)].into_iter().flatten());
    section.notes.extend(crate::tables::sweep_notes(swept));
}

/// A line for each estimator, through what `measure` gives for its rows.
fn lines(swept: &Swept, axis: impl FnOnce(Vec<f64>) -> Axis, measure: impl Fn(&SweepRow) -> Option<f64>) -> Chart {
    let samples =
        Axis::through("samples (the cost of one estimate)", swept.rows.iter().map(|row| row.samples as f64).collect());
    let mut chart = Chart::new(samples, axis(swept.rows.iter().filter_map(&measure).collect()));
    for name in swept.estimators() {
        let points: Vec<Point> =
            swept.rows_of(name).filter_map(|row| Some([row.samples as f64, measure(row)?])).collect();
        let pen = Pen::of(name);
        if !points.is_empty() {
            chart.series(name, points.clone(), pen);
            chart.marks.extend(points.into_iter().map(|at| Mark::Dot(at, 5, pen.color)));
        }
    }
    chart
}

/// The greatest sample count, and its rows.
fn largest(swept: &Swept) -> (u64, impl Iterator<Item = &SweepRow> + Clone) {
    let most = swept.rows.iter().map(|row| row.samples).max().unwrap_or(0);
    (most, swept.rows.iter().filter(move |row| row.samples == most))
}

/// The least and the greatest measure among the rows, each with all the estimators that have it.
fn ends<'a>(
    rows: impl Iterator<Item = &'a SweepRow> + Clone,
    measure: impl Fn(&SweepRow) -> Option<f64>,
) -> Option<[(f64, String); 2]> {
    let with_names = |end: f64| {
        (end, in_words(rows.clone().filter(|row| measure(row) == Some(end)).map(|row| row.estimator.clone())))
    };
    let measures = || rows.clone().filter_map(&measure);
    Some([with_names(measures().reduce(f64::min)?), with_names(measures().reduce(f64::max)?)])
}

fn time(seconds: f64) -> String {
    format!("{:.1?}", Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

fn errors(swept: &Swept) -> Figure {
    let length = swept
        .reference
        .gradient
        .iter()
        .filter(|slope| !slope.is_nan())
        .fold(0.0, |length: f64, slope| length.hypot(*slope));
    let (unit, kind) = if length > 0.0 { (length, "relative error") } else { (1.0, "error") };
    let error = |row: &SweepRow| Some(row.error / unit);
    let floor = swept.rows[0].reference_error / unit;
    let is_near_floor = swept.rows.iter().filter_map(error).any(|error| error < NEAR_FLOOR * floor);
    let axis = |values: Vec<f64>| {
        Axis::holding(format!("{kind} (rms)"), values.into_iter().chain(is_near_floor.then_some(floor)))
    };
    let mut errors = lines(swept, axis, error);
    let mut cosines =
        lines(swept, |_| Axis::linear("cosine reached in 9 runs of 10", [-1.05, 1.05]), |row| Some(row.low_cosine));
    let (most, rows) = largest(swept);
    let level = |height: f64| {
        vec![[swept.rows.iter().map(|row| row.samples).min().unwrap_or(0) as f64, height], [most as f64, height]]
    };
    if is_near_floor {
        errors.series("the reference's error", level(floor), Pen::GUIDE);
    }
    cosines.series("0.95", level(0.95), Pen::GUIDE);

    let header = [
        "estimator",
        "stable from",
        &format!("{kind} at {most}"),
        "bias",
        "bias by chance",
        "95% intervals cover",
        "time",
    ];
    let cells = |row: &SweepRow| {
        let stable = swept.stable_from(&row.estimator).map_or("not yet".to_owned(), |samples| samples.to_string());
        let [error, bias, noise] =
            [row.error, row.bias, row.bias_noise].map(|size| format!("{:.2}", Short(size / unit)));
        vec![
            row.estimator.clone(),
            stable,
            error,
            bias,
            noise,
            format!("{:.0}%", 100.0 * row.coverage),
            time(row.seconds),
        ]
    };
    let table = [header.map(String::from).to_vec()].into_iter().chain(rows.clone().map(cells)).collect();
    let [(least, best), _] = ends(rows, error).unwrap_or_default();
    let stable = match swept.estimators().filter_map(|name| swept.stable_from(name)).min() {
        Some(first) => {
            let names = swept.estimators().filter(|name| swept.stable_from(name) == Some(first)).map(String::from);
            format!("the direction is stable soonest, from {first} samples, for {}", in_words(names))
        }
        None => "no estimator's direction is stable yet".to_owned(),
    };
    let sentence = format!("At {most} samples the least {kind} is {:.2} ({best}), and {stable}.", Short(least));
    Figure {
        kind: "error",
        title: "Error and direction against samples",
        sentence,
        charts: vec![errors, cosines],
        table,
    }
}

fn quality(swept: &Swept) -> Option<Figure> {
    let (most, rows) = largest(swept);
    let loss = |row: &SweepRow| row.optimized_loss;
    let [(least, best), (greatest, worst)] = ends(rows, loss)?;
    let reached = if least == greatest {
        format!("of {} with every estimator", Short(least))
    } else {
        format!("between {} ({best}) and {} ({worst})", Short(least), Short(greatest))
    };
    let sentence = format!("With {most} samples a step, the same optimizer ends at a median loss {reached}.");
    let charts = vec![lines(swept, |values| Axis::holding("median loss after optimizing", values), loss)];
    Some(Figure { kind: "quality", title: "Optimization quality against samples", sentence, charts, table: Vec::new() })
}

fn timings(swept: &Swept) -> Option<Figure> {
    let (most, rows) = largest(swept);
    let [(least, fastest), (greatest, slowest)] = ends(rows, |row| Some(row.seconds))?;
    let sentence = format!(
        "Given {most} samples, one estimate takes from {} ({fastest}) to {} ({slowest}) on the machine that wrote this page.",
        time(least),
        time(greatest)
    );
    let charts = vec![lines(
        swept,
        |values| Axis::holding("median time of one estimate (ms)", values),
        |row| Some(1e3 * row.seconds),
    )];
    Some(Figure { kind: "timings", title: "Timings", sentence, charts, table: Vec::new() })
}

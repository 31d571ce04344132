//! What happens in a problem at each optimizer's result.

use std::f64::consts::TAU;

use mollifier::{Picture, Result, Shape};

use crate::Case;
use crate::axis::{Axis, extent, padded};
use crate::chart::{Chart, Mark, Point};
use crate::html::{Figure, Short, in_words};
use crate::runs::Run;
use crate::style::{GREY, PALE, Pen};

pub fn figure(case: &Case<'_>, runs: &[Run]) -> Result<Option<Figure>> {
    let Some(problem) = case.problem.filter(|_| !runs.is_empty()) else { return Ok(None) };
    let Some(start) = problem.picture(case.point)? else { return Ok(None) };
    let pictures =
        runs.iter().filter_map(|run| problem.picture(&run.minimum.x).transpose()).collect::<Result<Vec<_>>>()?;
    let view = view(&pictures.iter().chain([&start]).collect::<Vec<_>>());
    let panel = |(run, picture): (&Run, &Picture)| {
        let [x, y] = [0, 1].map(|k| Axis::linear(&picture.labels[k], view[k]));
        let mut chart = Chart::to_scale(x, y);
        chart.title = Some(format!("{}: loss {}", run.name, Short(run.minimum.loss)));
        draw(&mut chart.marks, picture, &start, Pen::solid(run.pen.color, 4));
        chart
    };
    let has_target = start.shapes.iter().any(|shape| matches!(shape, Shape::Target(_)));
    let sentence = format!(
        "Before optimizing (dashed) the loss is {}; afterwards it is {}{}.",
        Short(runs[0].minimum.history[0].loss),
        in_words(runs.iter().map(|run| format!("{} ({})", Short(run.minimum.loss), run.name))),
        if has_target { ", and a cross marks the target" } else { "" },
    );
    let charts = runs.iter().zip(&pictures).map(panel).collect();
    Ok(Some(Figure { kind: "trajectories", title: "Optimized trajectories", sentence, charts, table: Vec::new() }))
}

fn circle([x, y]: Point, radius: f64) -> Vec<Point> {
    (0..48)
        .map(|k| (TAU * f64::from(k) / 48.0).sin_cos())
        .map(|(sin, cos)| [x + radius * cos, y + radius * sin])
        .collect()
}

fn draw(marks: &mut Vec<Mark>, picture: &Picture, start: &Picture, pen: Pen) {
    let mut targets = Vec::new();
    for shape in &picture.shapes {
        match shape {
            Shape::Disc(center, radius) => marks.push(Mark::Fill(circle(*center, *radius), PALE)),
            Shape::Polygon(corners) => marks.push(Mark::Fill(corners.clone(), PALE)),
            Shape::Line(points) => marks.push(Mark::Line(points.clone(), Pen::solid(GREY, 3))),
            Shape::Target(at) => targets.push(Mark::Cross(*at)),
            _ => {}
        }
    }
    marks.extend(start.trails.iter().map(|trail| Mark::Line(trail.points.clone(), Pen::GUIDE)));
    let pen = if picture.trails.len() > 3 { Pen { width: 2, ..pen } } else { pen };
    for trail in &picture.trails {
        let Some(&end) = trail.points.last() else { continue };
        let body = if trail.radius > 0.0 {
            Mark::Fill(circle(end, trail.radius), pen.color)
        } else {
            Mark::Dot(end, 8, pen.color)
        };
        marks.extend([Mark::Line(trail.points.clone(), pen), body]);
    }
    marks.extend(targets);
}

/// The ranges that hold everything but the lines, and the nearest point of any line that passes close by.
fn view(pictures: &[&Picture]) -> [[f64; 2]; 2] {
    let mut points = Vec::new();
    let mut segments = Vec::new();
    for picture in pictures {
        for trail in &picture.trails {
            points.extend(
                trail
                    .points
                    .iter()
                    .copied()
                    .chain(trail.points.last().into_iter().flat_map(|&end| circle(end, trail.radius))),
            );
        }
        for shape in &picture.shapes {
            match shape {
                Shape::Disc(center, radius) => points.extend(circle(*center, *radius)),
                Shape::Polygon(corners) => points.extend(corners),
                Shape::Target(at) => points.push(*at),
                Shape::Line(line) => segments.extend(line.windows(2)),
                _ => {}
            }
        }
    }
    let ranges = |points: &[Point]| [0, 1].map(|k| extent(points.iter().map(|point| point[k])));
    let [[left, right], [bottom, top]] = ranges(&points);
    let middle = [left.midpoint(right), bottom.midpoint(top)];
    let reach = 1.5 * (right - left).hypot(top - bottom);
    for ends in segments {
        let along = [0, 1].map(|k| ends[1][k] - ends[0][k]);
        let offset = [0, 1].map(|k| middle[k] - ends[0][k]);
        let share = ((along[0] * offset[0] + along[1] * offset[1]) / along[0].hypot(along[1]).powi(2)).clamp(0.0, 1.0);
        let nearest = [0, 1].map(|k| ends[0][k] + share * along[k]);
        points.extend(Some(nearest).filter(|[x, y]| (x - middle[0]).hypot(y - middle[1]) <= reach));
    }
    let ranges = ranges(&points);
    let margin = 0.025 * ranges.iter().map(|[low, high]| high - low).fold(0.0, f64::max);
    ranges.map(|[low, high]| padded([low - margin, high + margin], 0.0))
}

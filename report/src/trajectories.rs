//! What happens in a problem at the start and at each optimizer's best point.

use std::f64::consts::TAU;

use mollifier::{Picture, Problem, Result, Shape, Trail};

use crate::axis::{Axis, extent, padded};
use crate::chart::{Chart, Layout, Mark, Paint, Point, Swatch};
use crate::html::Figure;
use crate::runs::Run;
use crate::style::{Color, GREY, INK, PALE, Pen};
use crate::words::{Short, in_words};
use crate::{Case, player};

/// With more moving things than this, only the first and those that the loss is about are named.
const FEW_TRAILS: usize = 8;
const WALL: Pen = Pen::solid(INK, 1.0);
const GOAL_EDGE: Pen = Pen::solid(INK, 2.0);
const SCENERY: Paint = Paint { color: PALE, opacity: 1.0, edge: None };

/// A point to draw, what it is called, and its colour.
struct Subject<'a> {
    x: &'a [f64],
    title: String,
    color: Color,
}

pub fn figure(case: &Case<'_>, runs: &[Run]) -> Result<Option<Figure>> {
    let (Some(problem), Some(first)) = (case.problem, runs.first()) else { return Ok(None) };
    let start = format!("start: loss {}", Short(first.minimum.history[0].loss));
    let mut subjects = vec![Subject { x: case.point, title: start, color: GREY }];
    for run in runs {
        let title = format!("{}: loss {}", run.name, run.result());
        subjects.push(Subject { x: &run.minimum.x, title, color: run.pen.color });
    }
    let pictures: Result<Option<Vec<Picture>>> = subjects.iter().map(|subject| problem.picture(subject.x)).collect();
    let Some(pictures) = pictures? else { return Ok(None) };
    let view = view(&pictures);
    let panel = |(subject, picture): (&Subject<'_>, &Picture)| Chart {
        title: Some(subject.title.clone()),
        marks: marks(picture, subject.color),
        ..Chart::new(Layout::ToScale, [0, 1].map(|k| Axis::linear(&picture.labels[k], view[k])))
    };
    let goals: Vec<String> =
        pictures[0].trails.iter().filter(|trail| trail.is_goal).map(|trail| trail.name.clone()).collect();
    let mut sentence = "What happens with the inputs of the start, and with those of each run's best point.".to_owned();
    if goals.iter().any(|name| !name.is_empty()) {
        sentence += &format!(" The loss is about: {}.", in_words(goals.into_iter().filter(|name| !name.is_empty())));
    }
    let charts = subjects.iter().zip(&pictures).map(panel).collect();
    Ok(Some(Figure {
        legend: legend(&pictures[0]),
        player: player(problem, &subjects)?,
        ..Figure::new("trajectories", "Optimized trajectories", sentence, charts)
    }))
}

/// A page that plays all the subjects, if the problem has rigid bodies. The default method comes first.
fn player(problem: &Problem, subjects: &[Subject<'_>]) -> Result<Option<String>> {
    let mut tracks = Vec::new();
    let mut last = None;
    for subject in subjects.iter().rev() {
        let Some(mut animation) = problem.animation(subject.x)? else { return Ok(None) };
        animation.tracks[0].name.clone_from(&subject.title);
        tracks.append(&mut animation.tracks);
        last = Some(animation);
    }
    Ok(last.map(|mut animation| {
        animation.tracks = tracks;
        player::page(&format!("{} in motion", problem.name), &animation)
    }))
}

fn circle([x, y]: Point, radius: f64) -> Vec<Point> {
    (0..48)
        .map(|k| (TAU * f64::from(k) / 48.0).sin_cos())
        .map(|(sin, cos)| [x + radius * cos, y + radius * sin])
        .collect()
}

/// The polygons that a moving thing covers at each moment that is drawn.
fn outlines(trail: &Trail) -> Vec<Vec<Vec<Point>>> {
    match (trail.points.first(), trail.points.last()) {
        (Some(&first), Some(&last)) if trail.outlines.is_empty() && trail.radius > 0.0 => {
            [first, last].map(|at| vec![circle(at, trail.radius)]).to_vec()
        }
        _ => trail.outlines.clone(),
    }
}

/// The paint of something at the end, or earlier.
fn paint(color: Color, is_last: bool, is_goal: bool) -> Paint {
    match (is_last, is_goal) {
        (false, _) => Paint { color, opacity: 0.12, edge: Some(Pen::solid(color, 0.4)) },
        (true, false) => Paint { color, opacity: 0.7, edge: Some(Pen::solid(INK, 0.5)) },
        (true, true) => Paint { color, opacity: 0.7, edge: Some(GOAL_EDGE) },
    }
}

fn marks(picture: &Picture, color: Color) -> Vec<Mark> {
    let mut marks = Vec::new();
    for shape in &picture.shapes {
        match shape {
            Shape::Disc(center, radius) => marks.push(Mark::Polygon(circle(*center, *radius), SCENERY, String::new())),
            Shape::Polygon(corners) => marks.push(Mark::Polygon(corners.clone(), SCENERY, String::new())),
            Shape::Line(points) => marks.push(Mark::Line(points.clone(), WALL)),
            Shape::Target(at) => marks.push(Mark::Marker(*at, Pen::CROSS, format!("target {:?}", at.map(Short)))),
            _ => {}
        }
    }
    let mut last_moment = Vec::new();
    for (index, trail) in picture.trails.iter().enumerate() {
        let Some(&end) = trail.points.last() else { continue };
        let is_singled_out = trail.is_goal || index == 0;
        // The paths of all of a robot's bodies would hide it.
        if is_singled_out || trail.outlines.is_empty() {
            marks.push(Mark::Line(trail.points.clone(), Pen::solid(color, if is_singled_out { 1.6 } else { 0.7 })));
        }
        let hover = format!("{} ends at {:?}", trail.name, end.map(Short)).trim_start().to_owned();
        let mut moments = outlines(trail);
        let last = moments.pop().unwrap_or_default();
        let earlier = moments.into_iter().flatten();
        marks.extend(earlier.map(|corners| Mark::Polygon(corners, paint(color, false, false), trail.name.clone())));
        let middle =
            [0, 1].map(|k| extent(last.iter().flatten().map(|corner| corner[k]))).map(|[low, high]| low.midpoint(high));
        if !trail.name.is_empty() && (is_singled_out || picture.trails.len() <= FEW_TRAILS) {
            marks.push(Mark::Label(if last.is_empty() { end } else { middle }, trail.name.clone()));
        }
        if last.is_empty() {
            let marker = Pen::solid(if trail.is_goal { INK } else { color }, 1.0);
            marks.push(Mark::Marker(end, marker, hover.clone()));
        }
        let paint = paint(color, true, trail.is_goal);
        last_moment.extend(last.into_iter().map(|corners| Mark::Polygon(corners, paint, hover.clone())));
    }
    [marks, last_moment].concat()
}

/// An entry for each kind of thing in the picture.
fn legend(picture: &Picture) -> Vec<(Swatch, String)> {
    let [earlier, end] = match picture.moments.split_last() {
        Some((&last, earlier)) => [
            format!("at {} s", in_words(earlier.iter().map(|&time| Short(time).to_string()))),
            format!("at the end, {} s", Short(last)),
        ],
        None => ["at the start", "at the end"].map(String::from),
    };
    let has_shape = |is: fn(&Shape) -> bool| picture.shapes.iter().any(is);
    let has_trail = |has_size: bool, is_goal: bool| {
        picture
            .trails
            .iter()
            .any(|trail| outlines(trail).is_empty() != has_size && (trail.is_goal == is_goal || (has_size && !is_goal)))
    };
    let goal = "what the loss is about";
    let entries = [
        (has_trail(true, false), Swatch::Area(paint(GREY, false, false)), &*earlier),
        (has_trail(true, false), Swatch::Area(paint(GREY, true, false)), &*end),
        (has_trail(true, true), Swatch::Area(paint(GREY, true, true)), goal),
        (has_trail(false, false), Swatch::Marker(Pen::solid(GREY, 1.0)), &*end),
        (has_trail(false, true), Swatch::Marker(Pen::solid(INK, 1.0)), goal),
        (!picture.trails.is_empty(), Swatch::Line(Pen::solid(GREY, 1.6)), "path, in the run's colour"),
        (has_shape(|shape| matches!(shape, Shape::Target(_))), Swatch::Marker(Pen::CROSS), "target"),
        (
            has_shape(|shape| matches!(shape, Shape::Disc(..) | Shape::Polygon(_))),
            Swatch::Area(SCENERY),
            "stands still",
        ),
        (has_shape(|shape| matches!(shape, Shape::Line(_))), Swatch::Line(WALL), "wall or ground"),
    ];
    entries
        .into_iter()
        .filter(|(is_there, ..)| *is_there)
        .map(|(_, swatch, words)| (swatch, words.to_owned()))
        .collect()
}

/// The ranges that hold everything but the lines, and the nearest point of any line that passes close by.
fn view(pictures: &[Picture]) -> [[f64; 2]; 2] {
    let mut points = Vec::new();
    let mut segments = Vec::new();
    for picture in pictures {
        for trail in &picture.trails {
            points.extend(trail.points.iter().copied().chain(outlines(trail).into_iter().flatten().flatten()));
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
    let margin = 0.04 * ranges.iter().map(|[low, high]| high - low).fold(0.0, f64::max);
    ranges.map(|[low, high]| padded([low - margin, high + margin], 0.0))
}

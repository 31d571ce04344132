//! A chart as plain data. `svg/` draws it.

use crate::axis::Axis;
use crate::style::{Color, Pen};

pub type Point = [f64; 2];

/// The inside and the edge of a region.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Paint {
    pub color: Color,
    pub opacity: f64,
    pub edge: Option<Pen>,
}

impl Paint {
    pub fn solid(color: Color) -> Self {
        Self { color, opacity: 1.0, edge: None }
    }
}

/// Something in a chart. A text is shown when the mark is pointed at, unless it is empty.
#[derive(Clone, Debug)]
pub enum Mark {
    Line(Vec<Point>, Pen),
    /// Markers that would hide each other are drawn side by side.
    Marker(Point, Pen, String),
    Polygon(Vec<Point>, Paint, String),
    /// Rectangles between two corners, which leave no seams.
    Tiles(Vec<[Point; 2]>, Color, String),
    /// A name that is always shown, near this point.
    Label(Point, String),
}

/// A line with markers on some of its points, and its name in the margin.
#[derive(Clone, Debug)]
pub struct Series {
    pub name: String,
    pub pen: Pen,
    pub points: Vec<Point>,
    /// Each with its text.
    pub markers: Vec<(Point, String)>,
}

/// How an entry of a legend looks.
#[derive(Clone, Copy, Debug)]
pub enum Swatch {
    Line(Pen),
    Marker(Pen),
    Both(Pen),
    Area(Paint),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// With a grid.
    Graph,
    /// A graph of half the width, as one of many.
    Panel,
    /// About square, without a grid.
    Map,
    /// A map whose axes are widened to the same scale.
    ToScale,
}

#[derive(Clone, Debug)]
pub struct Chart {
    pub layout: Layout,
    pub title: Option<String>,
    pub x: Axis,
    pub y: Axis,
    pub marks: Vec<Mark>,
    pub series: Vec<Series>,
}

impl Chart {
    pub fn new(layout: Layout, [x, y]: [Axis; 2]) -> Self {
        Self { layout, title: None, x, y, marks: Vec::new(), series: Vec::new() }
    }
}

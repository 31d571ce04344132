//! A chart as plain data, and drawing it as SVG.

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::axis::Axis;
use crate::html::escape;
use crate::style::{GREY, INK, PALE, Pen};

pub type Point = [f64; 2];
type Drawn = Result<(), DrawingAreaErrorKind<<SVGBackend<'static> as DrawingBackend>::ErrorType>>;

/// Sizes are about twice those on a screen, since plotters rounds to whole units.
const WIDTH: u32 = 840;
const FONT: u32 = 25;
const LINE: u32 = 38;
/// The room around the plot.
const LEFT: u32 = 130;
const RIGHT: u32 = 30;
const TOP: u32 = 14;
const BOTTOM: u32 = 84;
const PLOT_WIDTH: u32 = WIDTH - LEFT - RIGHT;
const SWATCH: u32 = 50;

/// Rounding two coordinates moves a point and its line by up to 0.7 units each.
const ROUNDING: f64 = 1.3;

#[derive(Clone, Debug)]
pub enum Mark {
    Line(Vec<Point>, Pen),
    /// A dot with this radius in the chart's own units, and a white rim.
    Dot(Point, u32, RGBColor),
    Cross(Point),
    Fill(Vec<Point>, RGBColor),
    /// A rectangle between two corners, which leaves no seam beside its neighbours.
    Tile([Point; 2], RGBColor),
    Label(Point, String),
}

#[derive(Clone, Debug)]
pub struct Chart {
    pub title: Option<String>,
    x: Axis,
    y: Axis,
    plot_height: u32,
    has_grid: bool,
    pub marks: Vec<Mark>,
    pub legend: Vec<(String, Pen)>,
}

impl Chart {
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { title: None, x, y, plot_height: 440, has_grid: true, marks: Vec::new(), legend: Vec::new() }
    }

    /// A chart of a region, without a grid.
    pub fn map(x: Axis, y: Axis) -> Self {
        Self { plot_height: 580, has_grid: false, ..Self::new(x, y) }
    }

    /// A map whose axes have the same scale.
    pub fn to_scale(mut x: Axis, mut y: Axis) -> Self {
        let aspect = (y.length() / x.length()).clamp(0.35, 0.9);
        y.stretch(x.length() * aspect);
        x.stretch(y.length() / aspect);
        Self { plot_height: (f64::from(PLOT_WIDTH) * aspect) as u32, ..Self::map(x, y) }
    }

    /// Adds a line with an entry in the legend.
    pub fn series(&mut self, name: &str, points: Vec<Point>, pen: Pen) {
        self.marks.push(Mark::Line(points, pen));
        self.legend.push((name.to_owned(), pen));
    }

    /// Where each entry of the legend starts: its distance from the left, and its row.
    fn legend_places(&self) -> Vec<(u32, u32)> {
        let mut left = RIGHT;
        let mut row = 0;
        let place = |(name, _): &(String, Pen)| {
            let width = SWATCH + 8 + name.chars().count() as u32 * FONT * 56 / 100;
            if left + width > WIDTH && left > RIGHT {
                left = RIGHT;
                row += 1;
            }
            left += width + 20;
            (left - width - 20, row)
        };
        self.legend.iter().map(place).collect()
    }

    fn plot_top(&self) -> u32 {
        TOP + if self.title.is_some() { LINE } else { 0 }
    }

    fn height(&self) -> u32 {
        self.plot_top()
            + self.plot_height
            + BOTTOM
            + self.legend_places().last().map_or(0, |(_, row)| (row + 1) * LINE + 8)
    }

    pub fn svg(&self) -> String {
        let mut svg = String::new();
        let drawn = self.draw(&SVGBackend::with_string(&mut svg, (WIDTH, self.height())).into_drawing_area());
        // Drawing into a string has nothing to fail on, but the page should say so if it does.
        drawn.map_or_else(
            |cause| format!("<p>{}</p>", escape(&cause.to_string())),
            |()| svg.replace(" opacity=\"1\"", ""),
        )
    }

    fn draw(&self, root: &DrawingArea<SVGBackend<'_>, Shift>) -> Drawn {
        root.fill(&WHITE)?;
        // Plotters shrinks the fonts of an SVG by this factor.
        let font = TextStyle::from(("sans-serif", 1.24 * f64::from(FONT)).into_font()).color(&INK);
        let beside = font.pos(Pos::new(HPos::Left, VPos::Center));
        if let Some(title) = &self.title {
            let bold =
                TextStyle { font: font.font.style(FontStyle::Bold), ..font.pos(Pos::new(HPos::Center, VPos::Center)) };
            root.draw_text(title, &bold, ((LEFT + PLOT_WIDTH / 2) as i32, (TOP + LINE / 3) as i32))?;
        }
        let frame = root.clone().shrink((0, self.plot_top()), (WIDTH - RIGHT, self.plot_height + BOTTOM));
        let mut chart = ChartBuilder::on(&frame)
            .x_label_area_size(BOTTOM)
            .y_label_area_size(LEFT)
            .build_cartesian_2d(self.x.clone(), self.y.clone())?;
        let mut mesh = chart.configure_mesh();
        if !self.has_grid {
            mesh.disable_mesh();
        }
        mesh.x_desc(&self.x.label).y_desc(&self.y.label).label_style(font.clone()).axis_desc_style(font.clone());
        mesh.bold_line_style(PALE).axis_style(GREY.stroke_width(2)).set_all_tick_mark_size(7).draw()?;

        let plot = chart.plotting_area();
        let pairs = |points: &[Point]| points.iter().map(|&[x, y]| (x, y)).collect::<Vec<_>>();
        let pixels = |points: Vec<Point>| points.into_iter().map(|[x, y]| plot.map_coordinate(&(x, y))).collect();
        for mark in &self.marks {
            match *mark {
                Mark::Line(ref points, pen) => {
                    self.visible(points).into_iter().try_for_each(|piece| stroke(root, pixels(piece), pen))?
                }
                Mark::Dot(at, ..) | Mark::Cross(at) | Mark::Label(at, _) if self.clip([at; 2]).is_none() => {}
                Mark::Dot([x, y], radius, color) => {
                    if radius > 5 {
                        plot.draw(&Circle::new((x, y), radius + 2, WHITE.filled()))?;
                    }
                    plot.draw(&Circle::new((x, y), radius, color.filled()))?;
                }
                Mark::Cross([x, y]) => {
                    plot.draw(&Cross::new((x, y), 13, WHITE.stroke_width(8)))?;
                    plot.draw(&Cross::new((x, y), 12, INK.stroke_width(4)))?;
                }
                Mark::Fill(ref corners, color) => plot.draw(&Polygon::new(pairs(corners), color.filled()))?,
                Mark::Tile([[left, bottom], [right, top]], color) => {
                    plot.draw(&Rectangle::new([(left, top), (right, bottom)], color.filled()))?
                }
                Mark::Label([x, y], ref text) => {
                    plot.draw(&(EmptyElement::at((x, y)) + Text::new(text.clone(), (14, 0), beside.clone())))?
                }
            }
        }
        for ((name, pen), (left, row)) in self.legend.iter().zip(self.legend_places()) {
            let left = left as i32;
            let middle = (self.plot_top() + self.plot_height + BOTTOM + row * LINE + LINE / 2 + 4) as i32;
            stroke(root, vec![(left, middle), (left + SWATCH as i32, middle)], *pen)?;
            root.draw_text(name, &beside, (left + SWATCH as i32 + 8, middle))?;
        }
        root.present()
    }

    /// The part of a segment that is within the axes (Liang and Barsky, 1984).
    fn clip(&self, [from, to]: [Point; 2]) -> Option<[Point; 2]> {
        let mut enter = 0.0;
        let mut leave = 1.0;
        for (k, [low, high]) in [self.x.range, self.y.range].into_iter().enumerate() {
            let change = to[k] - from[k];
            if !change.is_finite() || (change == 0.0 && !(low..=high).contains(&from[k])) {
                return None;
            } else if change != 0.0 {
                let a = (low - from[k]) / change;
                let b = (high - from[k]) / change;
                enter = a.min(b).max(enter);
                leave = a.max(b).min(leave);
            }
        }
        let at = |share: f64| if share == 1.0 { to } else { [0, 1].map(|k| from[k] + share * (to[k] - from[k])) };
        (enter <= leave).then(|| [at(enter), at(leave)])
    }

    /// The pieces of a line that are within the axes.
    fn visible(&self, points: &[Point]) -> Vec<Vec<Point>> {
        let mut pieces: Vec<Vec<Point>> = Vec::new();
        for [from, to] in points.windows(2).filter_map(|pair| self.clip([pair[0], pair[1]])) {
            match pieces.last_mut().filter(|piece| piece.last() == Some(&from)) {
                Some(piece) => piece.push(to),
                None => pieces.push(vec![from, to]),
            }
        }
        pieces
    }
}

fn stroke(root: &DrawingArea<SVGBackend<'_>, Shift>, pixels: Vec<(i32, i32)>, pen: Pen) -> Drawn {
    let style = pen.color.stroke_width(pen.width);
    let pixels = straightened(&pixels);
    if pen.is_dashed {
        root.draw(&DashedPathElement::new(pixels, 12, 7, style))
    } else {
        root.draw(&PathElement::new(pixels, style))
    }
}

/// A line without the points that only rounding has moved off it (Douglas and Peucker, 1973).
fn straightened(pixels: &[(i32, i32)]) -> Vec<(i32, i32)> {
    let mut kept = vec![0];
    let mut ends = vec![pixels.len() - 1];
    while let Some(&last) = ends.last() {
        let first = kept[kept.len() - 1];
        let offset = |i: usize| [f64::from(pixels[i].0 - pixels[first].0), f64::from(pixels[i].1 - pixels[first].1)];
        let distance = |i: usize| {
            let [x, y] = offset(i);
            let [dx, dy] = offset(last);
            let share = ((x * dx + y * dy) / (dx * dx + dy * dy).max(1.0)).clamp(0.0, 1.0);
            (x - share * dx).hypot(y - share * dy)
        };
        match (first + 1..last).max_by(|&a, &b| distance(a).total_cmp(&distance(b))).filter(|&i| distance(i) > ROUNDING)
        {
            Some(farthest) => ends.push(farthest),
            None => kept.extend(ends.pop()),
        }
    }
    kept.into_iter().map(|i| pixels[i]).collect()
}

/// How many charts of a figure stand in a row on a wide page.
pub fn columns(charts: &[Chart]) -> usize {
    if charts.len() == 3 { 3 } else { charts.len().clamp(1, 2) }
}

/// The charts of a figure as one SVG file.
pub fn sheet(charts: &[Chart]) -> String {
    let columns = columns(charts);
    let tallest = charts.iter().map(Chart::height).max().unwrap_or(0) as usize;
    let width = columns * WIDTH as usize;
    let height = charts.len().div_ceil(columns) * tallest;
    let placed = charts.iter().enumerate().map(|(i, chart)| {
        format!(
            "<g transform=\"translate({} {})\">{}</g>\n",
            i % columns * WIDTH as usize,
            i / columns * tallest,
            chart.svg()
        )
    });
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" viewBox=\"0 0 {width} {height}\" stroke-linejoin=\"round\">\n\
         <style>rect {{ shape-rendering: crispEdges }}</style>\n<rect width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n{}</svg>\n",
        width / 2,
        height / 2,
        placed.collect::<String>()
    )
}

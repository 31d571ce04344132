//! Charts as SVG. A chart is as wide as a phone in its own units, so that its text can be read there.

mod elements;
mod labels;
mod lines;

use elements::{FONT, LINE, SWATCH, marker, region, shortened, stroke, text, text_width, tiles};
use lines::{Bounds, clip, path, visible};

use crate::axis::{Axis, extent};
use crate::chart::{Chart, Layout, Mark, Point, Swatch};
use crate::html::escape;
use crate::style::{GREY, INK, PALE, PAPER, Pen};

const WIDTH: f64 = 400.0;
const PANEL_WIDTH: f64 = 196.0;
const TICK: f64 = 4.0;
/// The least room between a text and what is beside it.
const GAP: f64 = 5.0;
/// The room for a series' name beside its text: for the line that leads to it, and for its marker.
const LEADER: f64 = 28.0;
/// Markers that are closer than this would hide each other.
const MARKER_ROOM: f64 = 7.0;
/// The widest label within a plot.
const LABEL_WIDTH: f64 = 130.0;
/// Browsers draw a region wrongly if a corner is much farther out.
const FARTHEST: f64 = 1e6;

/// A chart while it is drawn.
struct Drawing {
    x: Axis,
    y: Axis,
    /// The plot's left and right, and its top and bottom.
    plot: Bounds,
    size: Point,
    markup: String,
    markers: Vec<Point>,
    /// A marker that is closer to another is moved aside.
    least_distance: f64,
}

impl Drawing {
    /// The axes and the title.
    fn new(chart: &Chart) -> Self {
        let is_panel = chart.layout == Layout::Panel;
        let width = if is_panel { PANEL_WIDTH } else { WIDTH };
        let names: Vec<Vec<String>> = chart.series.iter().map(|series| labels::wrapped(&series.name)).collect();
        let margin = names.iter().flatten().map(|line| text_width(line) + LEADER).fold(2.0 * GAP, f64::max);
        let most_ticks = if is_panel { 4 } else { 6 };
        let left_of = |y: &Axis| {
            let widest = y.ticks(most_ticks).iter().map(|(_, text)| text_width(text)).fold(0.0, f64::max);
            (LINE + GAP + widest + TICK + 2.0).min(width / 2.0)
        };
        let mut x = chart.x.clone();
        let mut y = chart.y.clone();
        let aspect = (y.length() / x.length()).clamp(0.4, 0.9);
        if chart.layout == Layout::ToScale {
            y.stretch(x.length() * aspect);
            x.stretch(y.length() / aspect);
        }
        let left = left_of(&y);
        let plot_width = width - margin - left;
        let plot_height = match chart.layout {
            Layout::Graph => (LINE * names.concat().len() as f64 + 4.0 * LINE).max(230.0),
            Layout::Panel => 100.0,
            Layout::Map => 290.0,
            Layout::ToScale => plot_width * aspect,
        };
        let top = LINE / 2.0 + if chart.title.is_some() { LINE + 2.0 } else { 0.0 };
        let plot = [[left, left + plot_width], [top, top + plot_height]];
        let size = [width, top + plot_height + TICK + 2.0 * LINE + 2.0 * GAP];
        // On a map a marker's place is what it says, so it moves only if it would be lost, and in a picture never.
        let least_distance = match chart.layout {
            Layout::Graph | Layout::Panel => MARKER_ROOM,
            Layout::Map => MARKER_ROOM / 3.0,
            Layout::ToScale => 0.0,
        };
        let mut drawing = Self { x, y, plot, size, markup: String::new(), markers: Vec::new(), least_distance };
        drawing.axes(most_ticks, matches!(chart.layout, Layout::Graph | Layout::Panel));
        if let Some(title) = &chart.title {
            let title = shortened(title, 0.9 * width);
            drawing.centred(
                left + plot_width / 2.0,
                LINE * 0.7,
                1.12 * text_width(&title),
                " font-weight=\"600\"",
                &title,
            );
        }
        drawing
    }

    /// Text of this width about `x`, or as near to that as keeps it in the drawing.
    fn centred(&mut self, x: f64, y: f64, width: f64, more: &str, words: &str) {
        self.markup += &text([x.min(self.size[0] - width / 2.0).max(width / 2.0), y], "middle", more, words);
    }

    fn place(&self, [x, y]: Point) -> Point {
        let [[left, right], [top, bottom]] = self.plot;
        [left + self.x.share(x) * (right - left), bottom - self.y.share(y) * (bottom - top)]
    }

    fn place_all(&self, points: &[Point]) -> Vec<Point> {
        points.iter().map(|&point| self.place(point)).collect()
    }

    /// The plot, with room for rounding at its edges.
    fn inside(&self) -> Bounds {
        self.plot.map(|[low, high]| [low - 0.01, high + 0.01])
    }

    fn axes(&mut self, most_ticks: usize, has_grid: bool) {
        let [[left, right], [top, bottom]] = self.plot;
        let across = |value: f64| left + self.x.share(value) * (right - left);
        let fit = |ticks: &Vec<(f64, String)>| {
            let room = |two: &[(f64, String)]| (text_width(&two[0].1) + text_width(&two[1].1)) / 2.0 + GAP;
            ticks.windows(2).all(|two| across(two[1].0) - across(two[0].0) >= room(two))
        };
        let ticks = (1..=most_ticks).rev().map(|most| self.x.ticks(most)).find(fit).unwrap_or_default();
        let ticks: Vec<(f64, String)> = ticks.into_iter().map(|(value, words)| (across(value), words)).collect();
        let mut grid = String::new();
        let mut frame = format!("M{left:.1} {top:.1}V{bottom:.1}H{right:.1}");
        for (x, words) in ticks {
            grid += &format!("M{x:.1} {top:.1}V{bottom:.1}");
            frame += &format!("M{x:.1} {bottom:.1}v{TICK}");
            self.centred(x, bottom + TICK + LINE / 2.0 + 1.0, text_width(&words), "", &words);
        }
        for (value, words) in self.y.ticks(most_ticks) {
            let y = bottom - self.y.share(value) * (bottom - top);
            grid += &format!("M{left:.1} {y:.1}H{right:.1}");
            frame += &format!("M{left:.1} {y:.1}h-{TICK}");
            self.markup += &text([left - TICK - 2.0, y], "end", "", &words);
        }
        if has_grid {
            self.markup += &stroke(&grid, Pen::solid(PALE, 0.6));
        }
        self.markup += &stroke(&frame, Pen::solid(GREY, 1.0));
        let label = shortened(&self.x.label, self.size[0]);
        self.centred(left.midpoint(right), bottom + TICK + 1.5 * LINE + 3.0, text_width(&label), "", &label);
        let label = shortened(&self.y.label, self.size[1]);
        let middle = top.midpoint(bottom).max(text_width(&label) / 2.0);
        self.markup += &text([-middle, LINE / 2.0 + 1.0], "middle", " transform=\"rotate(-90)\"", &label);
    }

    fn line(&mut self, points: &[Point], pen: Pen) {
        let pieces = visible(self.inside(), &self.place_all(points));
        self.markup += &stroke(&pieces.iter().map(|piece| path(piece)).collect::<String>(), pen);
    }

    /// Draws a marker at the nearest place on its level that no other has.
    fn marker(&mut self, at: Point, pen: Pen, hover: &str) {
        let Some([[x, y], _]) = clip(self.inside(), [self.place(at); 2]) else { return };
        let shifts = (1..).map(|k: i32| f64::from(k / 2 * if k % 2 == 0 { 1 } else { -1 }) * 1.1 * MARKER_ROOM);
        let is_free =
            |x: &f64| self.markers.iter().all(|other| (other[0] - x).hypot(other[1] - y) >= self.least_distance);
        let [left, right] = self.inside()[0];
        let places = shifts.take(4 * self.markers.len() + 1).map(|shift| x + shift);
        let x = places.filter(|x| (left..=right).contains(x)).find(is_free).unwrap_or(x);
        self.markers.push([x, y]);
        self.markup += &marker([x, y], pen, hover);
    }

    /// Regions are cut off at the plot's edge by an inner `svg`.
    fn regions(&mut self, marks: &[Mark]) {
        let mut markup = String::new();
        for mark in marks {
            match mark {
                Mark::Polygon(corners, paint, hover) => {
                    let mut corners = self.place_all(corners);
                    corners.retain(|[x, y]| !(x + y).is_nan());
                    corners.as_flattened_mut().iter_mut().for_each(|x| *x = x.clamp(-FARTHEST, FARTHEST));
                    if !corners.is_empty() {
                        markup += &region(&(path(&corners) + "z"), *paint, hover);
                    }
                }
                Mark::Tiles(rectangles, color, hover) => {
                    let rectangle = |corners: &[Point; 2]| {
                        let [[left, bottom], [right, top]] = corners.map(|corner| self.place(corner));
                        format!("M{left:.1} {top:.1}H{right:.1}V{bottom:.1}H{left:.1}z")
                    };
                    markup += &tiles(&rectangles.iter().map(rectangle).collect::<String>(), *color, hover);
                }
                _ => {}
            }
        }
        if !markup.is_empty() {
            let [[x, width], [y, height]] = self.plot.map(|[low, high]| [low, high - low]);
            self.markup += &format!(
                "<svg x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" \
                 viewBox=\"{x:.1} {y:.1} {width:.1} {height:.1}\">\n{markup}</svg>\n"
            );
        }
    }

    /// Labels within the plot, off the bodies if they can be. One for which there is no room is left out.
    fn labels(&mut self, marks: &[Mark]) {
        let labels = marks.iter().filter_map(|mark| match mark {
            Mark::Label(at, words) => Some((clip(self.inside(), [self.place(*at); 2])?[0], words)),
            _ => None,
        });
        let labels: Vec<(Point, &String)> = labels.collect();
        let spots = labels.iter().map(|(at, _)| at).chain(&self.markers);
        let mut taken: Vec<Bounds> = spots.map(|at| at.map(|x| [x - MARKER_ROOM, x + MARKER_ROOM])).collect();
        let bodies = marks.iter().filter_map(|mark| match mark {
            Mark::Polygon(corners, paint, _) if paint.edge.is_some() && paint.opacity > 0.5 => {
                Some(self.place_all(corners))
            }
            _ => None,
        });
        let bodies: Vec<Bounds> =
            bodies.map(|corners| [0, 1].map(|k| extent(corners.iter().map(|at| at[k])))).collect();
        for (at, words) in labels {
            let words = shortened(words, LABEL_WIDTH);
            let beside = |taken: &[Bounds]| labels::place(at, text_width(&words), self.plot, taken);
            let Some((end, bounds)) = beside(&[&taken[..], &bodies].concat()).or_else(|| beside(&taken)) else {
                continue;
            };
            taken.push(bounds);
            let middle = bounds.map(|[low, high]| low.midpoint(high));
            let (anchor, x) = match middle[0] - end[0] {
                1.0.. => ("start", end[0] + 1.0),
                ..-1.0 => ("end", end[0] - 1.0),
                _ => ("middle", end[0]),
            };
            let halo = format!(" stroke=\"{PAPER}\" stroke-width=\"3\" paint-order=\"stroke\"");
            self.markup +=
                &(stroke(&path(&[at, end]), Pen::solid(INK, 0.6)) + &text([x, middle[1]], anchor, &halo, &words));
        }
    }

    /// The name of each series in the margin, as near to the height of its end as the others allow.
    fn names(&mut self, chart: &Chart) {
        let [[_, right], [top, bottom]] = self.plot;
        let last =
            |points: &[Point]| visible(self.inside(), &self.place_all(&[&points[..1], points].concat())).pop()?.pop();
        let drawn = chart.series.iter().filter(|series| !series.points.is_empty());
        let mut ends: Vec<_> =
            drawn.filter_map(|one| Some((last(&one.points)?, labels::wrapped(&one.name), one))).collect();
        ends.sort_by(|a, b| a.0[1].total_cmp(&b.0[1]));
        let boxes: Vec<[f64; 2]> = ends.iter().map(|(end, lines, _)| [end[1], LINE * lines.len() as f64]).collect();
        let tops = labels::stacked(&boxes, [top - LINE / 2.0, bottom]);
        for ((end, lines, series), top) in ends.into_iter().zip(tops) {
            let at = [right + LEADER - 10.0, top + LINE / 2.0];
            let leader = Pen { width: 0.6, dashes: "1 2", ..series.pen };
            self.markup += &stroke(&path(&[end, [right, end[1]], at]), leader);
            if !series.markers.is_empty() {
                self.markup += &marker(at, series.pen, &series.name);
            }
            for (row, line) in lines.iter().enumerate() {
                self.markup += &text([right + LEADER, at[1] + 0.9 * LINE * row as f64], "start", "", line);
            }
        }
    }

    fn of(chart: &Chart) -> Self {
        let mut drawing = Self::new(chart);
        drawing.regions(&chart.marks);
        for mark in &chart.marks {
            if let Mark::Line(points, pen) = mark {
                drawing.line(points, *pen);
            }
        }
        // Dashes go on top, where they let an equal line show through.
        for is_solid in [true, false] {
            let series = chart.series.iter().filter(|series| series.pen.dashes.is_empty() == is_solid);
            series.for_each(|series| drawing.line(&series.points, series.pen));
        }
        drawing.names(chart);
        for series in &chart.series {
            series.markers.iter().for_each(|(at, hover)| drawing.marker(*at, series.pen, hover));
        }
        for mark in &chart.marks {
            if let Mark::Marker(at, pen, hover) = mark {
                drawing.marker(*at, *pen, hover);
            }
        }
        drawing.labels(&chart.marks);
        drawing
    }
}

/// The element around a drawing.
fn root([width, height]: Point, more: &str, markup: &str) -> String {
    format!(
        "<svg{more} width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"0 0 {width:.0} {height:.0}\" fill=\"{INK}\" \
         font-size=\"{FONT}\" stroke-linejoin=\"round\">\n{markup}</svg>"
    )
}

/// A chart for a page, in a figure with this title.
pub fn chart(chart: &Chart, figure: &str) -> String {
    let Drawing { size, markup, .. } = Drawing::of(chart);
    let name = format!("{}: {} against {}", chart.title.as_deref().unwrap_or(figure), chart.y.label, chart.x.label);
    root(size, &format!(" role=\"img\" aria-label=\"{}\"", escape(&name)), &markup)
}

/// A swatch for a page.
pub fn swatch(swatch: Swatch) -> String {
    root(SWATCH, " aria-hidden=\"true\"", &elements::swatch([0.0, SWATCH[1] / 2.0], swatch))
}

/// The charts of a figure and its legend, as one file.
pub fn sheet(charts: &[Chart], legend: &[(Swatch, String)]) -> String {
    let drawings: Vec<Drawing> = charts.iter().map(Drawing::of).collect();
    let cell = [0, 1].map(|k| extent(drawings.iter().map(|drawing| drawing.size[k]))[1]);
    let columns = charts.len().min((3.0 * WIDTH / cell[0]) as usize).max(1);
    let width = columns as f64 * cell[0];
    let mut markup = String::new();
    for (index, drawing) in drawings.iter().enumerate() {
        let [x, y] = [(index % columns) as f64 * cell[0], (index / columns) as f64 * cell[1]];
        markup += &format!("<g transform=\"translate({x:.0} {y:.0})\">\n{}</g>\n", drawing.markup);
    }
    let mut x = width;
    let mut y = charts.len().div_ceil(columns) as f64 * cell[1] - LINE / 2.0;
    for (swatch, words) in legend {
        let words = shortened(words, width - SWATCH[0] - 2.0 * GAP);
        let length = SWATCH[0] + GAP + text_width(&words);
        if x + length > width {
            x = GAP;
            y += LINE + GAP;
        }
        markup += &(elements::swatch([x, y], *swatch) + &text([x + SWATCH[0] + GAP, y], "start", "", &words));
        x += length + 3.0 * GAP;
    }
    let paper = format!("<rect width=\"100%\" height=\"100%\" fill=\"{PAPER}\"/>\n");
    root([width, y + LINE], " xmlns=\"http://www.w3.org/2000/svg\" font-family=\"sans-serif\"", &(paper + &markup))
        + "\n"
}

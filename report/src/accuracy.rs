//! The figures of a sweep: error, time, direction and the loss after optimizing, against the cost.

use std::time::Duration;

use mollifier::{SweepRow, Swept};

use crate::axis::Axis;
use crate::chart::{Chart, Layout, Mark, Series, Swatch};
use crate::html::{Figure, Section};
use crate::html_table::Table;
use crate::style::{PALE, Pen};
use crate::words::{Short, counted, in_words, spread};

/// The reference's own error is drawn once an estimator's is within this factor of it, where it starts to show.
const NEAR_FLOOR: f64 = 3.0;
/// The cosine from which a direction counts as right in [`Swept::stable_from`].
const ALIGNED: f64 = 0.95;

/// Adds the figures of a sweep whose rows rest on so many estimates and minimizations.
pub fn show(swept: &Swept, [runs, optimized_runs]: [u64; 2], section: &mut Section) {
    let figures =
        [Some(errors(swept, runs)), Some(timings(swept)), Some(directions(swept)), quality(swept, optimized_runs)];
    section.figures.extend(figures.into_iter().flatten());
    section.notes.extend(crate::tables::sweep_notes(swept));
}

/// One number of each row, and how it is written.
struct Measure<'a> {
    swept: &'a Swept,
    name: &'a str,
    of: &'a dyn Fn(&SweepRow) -> Option<f64>,
    show: &'a dyn Fn(f64) -> String,
}

/// The costs that the estimates were offered, from the least.
fn offers(swept: &Swept) -> Vec<u64> {
    let mut offers: Vec<u64> = swept.rows.iter().map(|row| row.samples).collect();
    offers.sort_unstable();
    offers.dedup();
    offers
}

fn spent(row: &SweepRow) -> String {
    format!("{:.0}", row.cost)
}

impl Measure<'_> {
    /// A line for each estimator, over the cost that it spent.
    fn series(&self) -> Vec<Series> {
        let series = |(index, name): (usize, &str)| {
            let marker = |row: &SweepRow| {
                let value = (self.of)(row)?;
                let hover =
                    format!("{name}: {} at a cost of {}, offered {}", (self.show)(value), spent(row), row.samples);
                Some(([row.cost, value], hover))
            };
            let mut markers: Vec<_> = self.swept.rows_of(name).filter_map(marker).collect();
            // One that costs the same whatever it is offered gets one marker, for the greatest offer.
            markers.reverse();
            markers.dedup_by(|earlier, later| earlier.0[0] == later.0[0]);
            let points = markers.iter().rev().map(|(at, _)| *at).collect();
            Series { name: name.to_owned(), pen: Pen::of(name, index), points, markers }
        };
        self.swept.estimators().enumerate().map(series).filter(|one| !one.points.is_empty()).collect()
    }

    fn heights(&self) -> Vec<Vec<f64>> {
        self.swept.estimators().map(|name| self.swept.rows_of(name).filter_map(self.of).collect()).collect()
    }

    fn costs(&self, label: &str) -> Axis {
        let ticks = offers(self.swept).into_iter().map(|offer| offer as f64).collect();
        Axis::with_ticks(label, self.swept.rows.iter().map(|row| row.cost), ticks)
    }

    /// All lines in one chart.
    fn graph(&self, heights: Axis) -> Chart {
        Chart {
            series: self.series(),
            ..Chart::new(Layout::Graph, [self.costs("cost spent on one estimate"), heights])
        }
    }

    /// A chart for each line, over all the others. That is for a measure in which many estimators come out equal.
    fn panels(&self, heights: &Axis) -> Vec<Chart> {
        let all = self.series();
        let panel = |own: &Series| {
            let mut chart = Chart::new(Layout::Panel, [self.costs("cost spent"), heights.clone()]);
            chart.title = Some(own.name.clone());
            chart.marks.extend(all.iter().map(|other| Mark::Line(other.points.clone(), Pen::solid(PALE, 1.5))));
            chart.marks.push(Mark::Line(own.points.clone(), own.pen));
            chart.marks.extend(own.markers.iter().map(|(at, hover)| Mark::Marker(*at, own.pen, hover.clone())));
            chart
        };
        all.iter().map(panel).collect()
    }

    /// Every value, by estimator and offer.
    fn table(&self) -> Table {
        let offers = offers(self.swept);
        let cells = |name: &str| {
            let value = |&offer: &u64| self.swept.rows_of(name).find(|row| row.samples == offer).and_then(self.of);
            let cells = offers.iter().map(|offer| value(offer).map_or("–".to_owned(), self.show));
            [name.to_owned()].into_iter().chain(cells).collect()
        };
        let header: Vec<String> =
            ["estimator".to_owned()].into_iter().chain(offers.iter().map(|offer| format!("offered {offer}"))).collect();
        Table::new(&header, self.swept.estimators().map(cells).collect()).captioned(format!("Each {}", self.name), true)
    }

    /// The range of the values at the greatest offer that has any.
    fn sentence(&self) -> Option<String> {
        let measured = || self.swept.rows.iter().filter_map(|row| Some((row, (self.of)(row)?)));
        let most = measured().map(|(row, _)| row.samples).max()?;
        let values = measured().filter(|(row, _)| row.samples == most).map(|(row, value)| (&*row.estimator, value));
        let spread = spread(&values.collect::<Vec<_>>(), self.show);
        Some(format!("When each estimate is offered a cost of {most}, the {} {spread}.", self.name))
    }
}

fn other_estimators() -> (Swatch, String) {
    (Swatch::Line(Pen::solid(PALE, 1.5)), "the other estimators".to_owned())
}

fn errors(swept: &Swept, runs: u64) -> Figure {
    let length = mollifier::table::length(&swept.reference.gradient);
    let (unit, name) = if length > 0.0 { (length, "relative error") } else { (1.0, "error") };
    let show = |size: f64| format!("{:.2}", Short(size));
    let measure = Measure { swept, name, of: &|row| Some(row.error / unit), show: &show };
    let floor = swept.rows[0].reference_error / unit;
    let is_near_floor = swept.rows.iter().any(|row| row.error / unit < NEAR_FLOOR * floor);
    let mut heights = measure.heights();
    heights.extend(is_near_floor.then(|| vec![floor]));
    let mut chart = measure.graph(Axis::comparing(name, &heights));
    let mut figure = Figure::new("error", "Error against cost", measure.sentence().unwrap_or_default(), Vec::new());
    if is_near_floor {
        chart.marks.push(Mark::Line(chart.x.range.map(|cost| [cost, floor]).to_vec(), Pen::GUIDE));
        figure.legend.push((Swatch::Line(Pen::GUIDE), format!("the reference's own error, {}", show(floor))));
    }
    figure.charts.push(chart);

    let header = ["estimator", "cost spent", name, "bias", "bias by chance", "coverage"];
    let cells = |row: &SweepRow| {
        let [error, bias, noise] = [row.error, row.bias, row.bias_noise].map(|size| show(size / unit));
        vec![row.estimator.clone(), spent(row), error, bias, noise, format!("{:.0}%", 100.0 * row.coverage)]
    };
    for (index, offer) in offers(swept).into_iter().rev().enumerate() {
        let rows = swept.rows.iter().filter(|row| row.samples == offer).map(cells).collect();
        figure.tables.push(Table::new(&header, rows).captioned(format!("Offered a cost of {offer}"), index > 0));
    }
    let scale = if length > 0.0 { " Errors and biases are shares of the reference's length." } else { "" };
    let terms = [
        ("Cost spent", "the mean of what an estimate took. Some cost the same whatever they are offered."),
        ("Error", &format!("the root-mean-square distance of {runs} estimates from the reference.{scale}")),
        ("Bias", "the distance of their mean from the reference."),
        (
            "Bias by chance",
            "what their scatter and the reference's error would give an unbiased estimator. A bias within about twice this shows nothing.",
        ),
        ("Coverage", "the share of their 95% intervals that reach the reference, allowing for its own."),
    ];
    figure.terms = terms.map(|(word, meaning)| (word, meaning.to_owned())).to_vec();
    figure
}

fn directions(swept: &Swept) -> Figure {
    let name = "cosine that 9 estimates of 10 reach";
    let measure = Measure { swept, name, of: &|row| Some(row.low_cosine), show: &|cosine| format!("{cosine:.3}") };
    let mut charts = measure.panels(&Axis::linear("cosine", [-1.1, 1.15]));
    for chart in &mut charts {
        chart.marks.insert(0, Mark::Line(chart.x.range.map(|cost| [cost, ALIGNED]).to_vec(), Pen::GUIDE));
    }
    let first_stable = |name| swept.rows_of(name).find(|row| Some(row.samples) == swept.stable_from(name));
    let mut stable: Vec<&SweepRow> = swept.estimators().filter_map(first_stable).collect();
    stable.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    let groups = stable
        .chunk_by(|a, b| spent(a) == spent(b))
        .map(|same| format!("{} for {}", spent(same[0]), in_words(same.iter().map(|row| row.estimator.clone()))));
    let verdict = match stable.len() {
        0 => "No estimator's direction is stable at these costs.".to_owned(),
        count => {
            let others = if count < swept.estimators().count() { " For the others it is not yet." } else { "" };
            format!("The direction is stable from a cost of {}.{others}", groups.collect::<Vec<_>>().join("; "))
        }
    };
    let sentence = format!("Each panel has the {name}, to the reference. {verdict}");
    let meaning = format!(
        "the cost spent on one estimate, from which on the cosine is at least {ALIGNED} in 9 estimates of 10. A gradient \
         of 0 counts as a cosine of 0."
    );
    Figure {
        legend: vec![other_estimators(), (Swatch::Line(Pen::GUIDE), format!("a cosine of {ALIGNED}"))],
        tables: vec![measure.table()],
        terms: vec![("Stable from", meaning)],
        ..Figure::new("direction", "Direction against cost", sentence, charts)
    }
}

fn quality(swept: &Swept, runs: u64) -> Option<Figure> {
    let show = |loss: f64| Short(loss).to_string();
    let measure = Measure { swept, name: "median loss after optimizing", of: &|row| row.optimized_loss, show: &show };
    let charts = measure.panels(&Axis::comparing("median loss", &measure.heights()));
    let meaning = format!(
        "the median of {} of one optimizer, which takes an estimate for each step. By default that is 50 steps of Adam. \
         Adam and SGD count with the loss at their last step, unless the loss draws; all others with that at their best \
         point. The cost is that of one estimate at the start.",
        counted(runs as usize, "run")
    );
    Some(Figure {
        legend: vec![other_estimators()],
        tables: vec![measure.table()],
        terms: vec![("Median loss", meaning)],
        ..Figure::new("quality", "Optimization quality against cost", measure.sentence()?, charts)
    })
}

fn timings(swept: &Swept) -> Figure {
    let show =
        |milliseconds: f64| format!("{:.1?}", Duration::try_from_secs_f64(milliseconds / 1e3).unwrap_or_default());
    let measure =
        Measure { swept, name: "median time of one estimate", of: &|row| Some(1e3 * row.seconds), show: &show };
    let chart = measure.graph(Axis::comparing("median time (ms)", &measure.heights()));
    let sentence = measure.sentence().unwrap_or_default() + " That is on the machine that wrote this page.";
    Figure { tables: vec![measure.table()], ..Figure::new("timings", "Time against cost", sentence, vec![chart]) }
}

//! One HTML page of figures about one or more losses: see [`Report`]. It needs no feature of `mollifier`.

mod accuracy;
mod axis;
mod chart;
mod conditions;
mod facts;
mod fields;
mod html;
mod html_table;
mod landscape;
#[doc(hidden)]
pub mod player;
mod runs;
mod style;
mod svg;
#[doc(hidden)]
pub mod tables;
mod trajectories;
mod words;

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use html::{Figure, Section};
use mollifier::estimators::{Crisp, CrispDifference, Estimator, Run};
use mollifier::internal::Executor;
use mollifier::{Error, Landmarks, Loss, Problem, Result, Smoothing, Sweep};

const DEFAULT_BUDGET: u64 = 19_200;
const LEAST_BUDGET: u64 = 256;

/// A self-contained HTML page that shows which estimator, how many samples and which optimizer a loss needs.
///
/// | Figure | For |
/// |---|---|
/// | the source lines whose jumps plain AD misses | a compiled loss on the CPU |
/// | gradient fields of plain AD, `score` and `difference` | two inputs, and no picture |
/// | the trajectory at the start and at each optimizer's best point | a scene, or a problem with a picture |
/// | a player of those trajectories, which is the only script | rigid bodies |
/// | convergence, the best points, and the landscape or a slice of it | one output |
/// | error, time, direction and optimization quality against the cost that was spent | any loss |
///
/// The optimizers are the default method, and Adam on plain AD, `score` and `difference`. Adam takes up to 150 steps,
/// each offered a 150th of the budget, and fewer where its estimator needs more than that. Its rates are 2.25σ, 3.5σ and
/// 1.75σ, and differences take a step of σ. On `pinball-bank` and `crowded-table` it has 128 samples a step and clips
/// gradients at 8, so all 150 steps of `difference` need a budget of 77,000 there.
///
/// ```
/// use mollifier::Smoothing;
/// use mollifier_report::Report;
///
/// let stairs = |x: &[f64]| x[0].abs().floor() + x[1] * x[1];
/// let mut report = Report::default().budget(1000);
/// report.add("stairs", &Smoothing::gaussian(0.3), &stairs, &[2.1, 1.0], None)?;
/// assert!(report.html().contains("<h2>stairs</h2>"));
/// # Ok::<(), mollifier::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Report {
    budget: u64,
    sweep: Option<Sweep>,
    command: String,
    sections: Vec<Section>,
}

/// What the figures of one section are about.
struct Case<'a> {
    smoothing: &'a Smoothing,
    loss: &'a dyn Loss,
    point: &'a [f64],
    bounds: Option<&'a [[f64; 2]]>,
    problem: Option<&'a Problem>,
    budget: u64,
    command: &'a str,
}

/// What replaces a problem's own in its section.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Variant<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub point: &'a [f64],
    pub bounds: Option<&'a [[f64; 2]]>,
}

impl<'a> From<&'a Problem> for Variant<'a> {
    fn from(Problem { name, description, point, bounds, .. }: &'a Problem) -> Self {
        Self { name, description, point, bounds: bounds.as_deref() }
    }
}

impl Case<'_> {
    fn landmarks(&self) -> Option<&Landmarks> {
        self.problem?.landmarks.as_ref()
    }

    /// The noise's scale in each input. Asking for it checks the point and the settings.
    fn sigma(&self) -> Result<Vec<f64>> {
        let noise = self.smoothing.parts().noise;
        let settings = self.smoothing.parts().settings;
        Ok(Run::new(&Executor::new(self.loss, settings)?, noise, self.point, 0)?.sigma().to_vec())
    }

    /// What takes the gradient without any smoothing.
    fn plain(&self) -> std::sync::Arc<dyn Estimator> {
        if self.loss.offers().gradients {
            std::sync::Arc::new(Crisp)
        } else {
            std::sync::Arc::new(CrispDifference::default())
        }
    }
}

impl Default for Report {
    fn default() -> Self {
        Self { budget: DEFAULT_BUDGET, sweep: None, command: String::new(), sections: Vec::new() }
    }
}

impl Report {
    /// The most that each optimizer's run may cost in the sections that are added next; 19,200 by default. Maps, gradient
    /// fields and the default sweep grow with it.
    pub fn budget(self, cost: u64) -> Self {
        Self { budget: cost, ..self }
    }

    /// The sweep behind the figures of error, quality and time in the sections that are added next.
    pub fn sweep(self, sweep: Sweep) -> Self {
        Self { sweep: Some(sweep), ..self }
    }

    /// The command or the call that the sections which are added next say that they were made by.
    #[doc(hidden)]
    pub fn command(self, command: String) -> Self {
        Self { command, ..self }
    }

    /// Its sample counts go up in fours from 16 to a sixteenth of the budget, and at least to 64.
    #[doc(hidden)]
    pub fn default_sweep(&self) -> Sweep {
        let counts = (2..30).map(|power| 4u64.pow(power)).take_while(|&count| count <= (self.budget / 16).max(64));
        Sweep::default().samples(&counts.collect::<Vec<_>>())
    }

    /// Measures `loss` from `point`, and adds a section about it. The optimizers keep to the `bounds`.
    ///
    /// The estimator and the samples of `smoothing` are ignored. If the loss fails away from the point, the page names
    /// the figure that is missing, and why.
    pub fn add(
        &mut self,
        name: &str,
        smoothing: &Smoothing,
        loss: &dyn Loss,
        point: &[f64],
        bounds: Option<&[[f64; 2]]>,
    ) -> Result<()> {
        let case = Case { smoothing, loss, point, bounds, problem: None, budget: self.budget, command: &self.command };
        let section = self.section(name, &case, &|_| ControlFlow::Continue(()))?;
        self.sections.push(section);
        Ok(())
    }

    /// [`add`](Self::add) for a problem, with trajectories if it [can be drawn](Problem::with_picture).
    pub fn add_problem(&mut self, problem: &Problem, smoothing: &Smoothing) -> Result<()> {
        self.add_variant(problem, problem.into(), smoothing, &|_| ControlFlow::Continue(()))
    }

    /// [`add_problem`](Self::add_problem) from another point or under another name. It tells `watch` the share of the
    /// sweep that is done.
    #[doc(hidden)]
    pub fn add_variant(
        &mut self,
        problem: &Problem,
        Variant { name, description, point, bounds }: Variant<'_>,
        smoothing: &Smoothing,
        watch: &dyn Fn(f64) -> ControlFlow<()>,
    ) -> Result<()> {
        let loss = &*problem.loss;
        let case = Case {
            smoothing,
            loss,
            point,
            bounds,
            problem: Some(problem),
            budget: self.budget,
            command: &self.command,
        };
        let mut section = self.section(name, &case, watch)?;
        description.clone_into(&mut section.description);
        self.sections.push(section);
        Ok(())
    }

    fn section(&self, name: &str, case: &Case<'_>, watch: &dyn Fn(f64) -> ControlFlow<()>) -> Result<Section> {
        if self.budget < LEAST_BUDGET {
            return Err(Error::invalid(
                "the budget of a report",
                format!("must be at least {LEAST_BUDGET}, but is {}", self.budget),
            ));
        }
        let mut sweep = self.sweep.clone().unwrap_or_else(|| self.default_sweep());
        if let Some(bounds) = case.bounds {
            sweep = sweep.bounds(bounds);
        }
        let swept = sweep.run_with(case.smoothing, case.loss, case.point, watch)?;
        let mut section = Section::new(name);
        section.facts = facts::of(case, &swept.reference)?;
        conditions::show(case, &mut section)?;
        if case.loss.outputs() == 1 {
            show_optimizers(case, &mut section)?;
        } else {
            section.notes.push("Nothing is optimized or mapped, since the loss has several outputs.".to_owned());
        }
        accuracy::show(&swept, sweep.run_counts(), &mut section);
        Ok(section)
    }

    /// The budget, and the name and HTML of each section.
    #[doc(hidden)]
    pub fn rendered(&self) -> (u64, Vec<(String, String)>) {
        (self.budget, (1..).zip(&self.sections).map(|(number, section)| section.rendered(number)).collect())
    }

    /// A report with the page that [`rendered`](Self::rendered) describes. More sections can be added.
    #[doc(hidden)]
    pub fn from_rendered((budget, sections): (u64, Vec<(String, String)>)) -> Self {
        Self { budget, sections: sections.into_iter().map(Section::from_rendered).collect(), ..Self::default() }
    }

    /// The page.
    pub fn html(&self) -> String {
        html::page(&self.sections)
    }

    /// Writes the page. If that fails, an earlier file stays whole.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        write(path.as_ref(), &self.html())
    }

    /// Writes each figure into a folder that exists, as `1-landscape.svg` and so on. The number is its section's.
    pub fn save_figures(&self, folder: impl AsRef<Path>) -> io::Result<()> {
        for (number, section) in (1..).zip(&self.sections) {
            for Figure { kind, charts, legend, .. } in section.figures.iter().filter(|figure| !figure.charts.is_empty())
            {
                write(&folder.as_ref().join(format!("{number}-{kind}.svg")), &svg::sheet(charts, legend))?;
            }
        }
        Ok(())
    }
}

/// Writes a page or a figure. If that fails, an earlier file stays whole, and the error names the file.
#[doc(hidden)]
pub fn write(path: &Path, text: &str) -> io::Result<()> {
    let named =
        |cause: io::Error| io::Error::new(cause.kind(), format!("{} cannot be written: {cause}", path.display()));
    mollifier::write_whole(path, text.as_bytes()).map_err(named)
}

/// Adds the figures that need a single output.
fn show_optimizers(case: &Case<'_>, section: &mut Section) -> Result<()> {
    let runs = runs::measure(case, section)?;
    let pictures = section.attempt("The trajectories", trajectories::figure(case, &runs))?.flatten();
    let window = (case.point.len() == 2).then(|| landscape::window(case, &runs)).transpose()?;
    if let (Some(window), None) = (window, &pictures) {
        let fields = section.attempt("The gradient fields", fields::figure(case, window))?;
        section.figures.extend(fields);
    }
    section.figures.extend(pictures);
    let view = window.map_or_else(|| landscape::slice(case, &runs), |window| landscape::map(case, &runs, window));
    let view = section.attempt("The landscape", view)?;
    section.figures.extend(runs::convergence(&runs).into_iter().chain(view));
    Ok(())
}

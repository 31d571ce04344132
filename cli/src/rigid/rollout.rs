//! The `rollout` command.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use mollifier::animation::Animation;
use mollifier::rigid::{Case, Description, Gradient, Kind, Model, Trajectory};
use mollifier::{Program, Smoothing};
use mollifier_report::player;
use serde_json::{Map, Value, json};

use super::{cases, row};
use crate::arguments::{List, Precision, count};
use crate::values::whole;
use crate::{Failure, setup, unless_closed};

const MOST_STEPS: u64 = 10_000_000;

type Animator<'a> = dyn Fn(&Trajectory) -> Result<Animation, Failure> + 'a;

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub struct Flags {
    /// An MJCF file, or a rigid-body problem: a scene file (.toml), push or hop
    model: PathBuf,
    /// JSON with the start, the controls, options and a loss [default: rest in the reference pose]
    #[arg(long, value_name = "FILE")]
    case: Option<PathBuf>,
    /// How many steps to take without control, if the case has no controls
    #[arg(long, value_name = "N", value_parser = count)]
    steps: Option<u64>,
    /// A problem's inputs [default: its own]
    #[arg(long, value_name = "X,Y", allow_hyphen_values = true, conflicts_with_all = ["case", "steps", "gradient", "samples"])]
    at: Option<List<f64>>,
    /// Add the loss's gradient in the start, the controls and the model's parameters
    #[arg(long)]
    gradient: bool,
    /// Save every state to this file
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Save a page that plays the trajectory to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Run this often, and give the time of the fastest run
    #[arg(long, value_name = "R", default_value_t = 1, value_parser = count)]
    repeat: u64,
    /// Print one JSON object, and nothing else
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    batch: Batch,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Many rollouts")]
struct Batch {
    /// Give the loss of this many rollouts, each with noise on every control
    #[arg(long, value_name = "N", value_parser = count, requires = "sigma", conflicts_with_all = ["gradient", "csv", "html"])]
    samples: Option<u64>,
    /// The standard deviation of that noise
    #[arg(long, value_name = "S", requires = "samples")]
    sigma: Option<f64>,
    /// The seed, which fixes every bit of the result [default: 0]
    #[arg(long, value_name = "K", value_parser = whole::<u64>, requires = "samples")]
    seed: Option<u64>,
    /// The most threads to use [default: all cores]
    #[arg(long, value_name = "T", value_parser = whole::<usize>, requires = "samples")]
    threads: Option<usize>,
    /// The floats that the simulation computes with [default: f64]
    #[arg(long, value_enum, requires = "samples")]
    precision: Option<Precision>,
}

fn gradient_json(model: &Model, gradient: &Gradient) -> Value {
    let mut object = json!({ "qpos": gradient.qpos, "qvel": gradient.qvel, "ctrl": gradient.ctrl });
    if model.na() > 0 {
        object["act"] = gradient.act.clone().into();
    }
    for kind in Kind::ALL {
        let numbers = gradient.numbers(kind);
        if kind.width == 1 && !numbers.is_empty() {
            object[kind.entry] = numbers.into();
        } else if !numbers.is_empty() || matches!(kind, Kind::FRICTION | Kind::SIZE) {
            object[kind.entry] = numbers.chunks(kind.width).collect();
        }
    }
    if model.description().options.ground.is_some() {
        let named = model
            .meshes()
            .iter()
            .zip(&gradient.vertices)
            .map(|(mesh, vertices)| (mesh.name().to_owned(), json!(vertices)));
        object["vertices"] = named.collect::<Map<_, _>>().into();
    }
    object
}

/// Prints the fields of a reply, one list of numbers to a line.
fn print(out: &mut dyn Write, label: &str, value: &Value) -> io::Result<()> {
    let numbers = value.as_array().and_then(|items| items.iter().map(Value::as_f64).collect::<Option<Vec<f64>>>());
    match (value, numbers) {
        (Value::Object(fields), _) => {
            fields.iter().try_for_each(|(key, value)| print(out, format!("{label} {key}").trim(), value))
        }
        (Value::Array(items), None) => {
            items.iter().enumerate().try_for_each(|(i, item)| print(out, &format!("{label}[{i}]"), item))
        }
        (Value::Array(items), Some(numbers)) if items.iter().all(Value::is_f64) => {
            writeln!(out, "{label:<12} {}", row(&numbers))
        }
        _ => writeln!(out, "{label:<12} {value}"),
    }
}

impl Flags {
    /// The result of `work`, and its shortest time.
    fn timed<T, E>(&self, work: impl Fn() -> Result<T, E>) -> Result<(T, f64), E> {
        let once = || {
            let start = Instant::now();
            work().map(|result| (result, start.elapsed().as_secs_f64()))
        };
        (1..self.repeat).try_fold(once()?, |(result, best), _| Ok((result, once()?.1.min(best))))
    }

    /// Writes the files that the flags name, and gives the fields to print.
    fn reply(&self, (trajectory, seconds): (Trajectory, f64), animate: &Animator<'_>) -> Result<Value, Failure> {
        if let Some(path) = &self.html {
            let title = self.model.file_name().unwrap_or_default().to_string_lossy();
            unless_closed(mollifier_report::write(path, &player::page(&title, &animate(&trajectory)?)))?;
        }
        if let Some(path) = &self.csv {
            unless_closed(mollifier_report::write(path, &trajectory.to_csv()))?;
        }
        let qpos = trajectory.qpos(trajectory.steps());
        let qvel = trajectory.qvel(trajectory.steps());
        let mut reply = json!({
            "qpos": qpos, "qvel": qvel, "loss": trajectory.loss, "iterations": trajectory.iterations, "seconds": seconds
        });
        if let act @ [_, ..] = trajectory.act(trajectory.steps()) {
            reply["act"] = act.into();
        }
        Ok(reply)
    }

    fn run_problem(&self, name: &str) -> Result<Value, Failure> {
        if self.case.is_some() || self.steps.is_some() || self.gradient || self.batch.samples.is_some() {
            return Err(
                "--case, --steps, --gradient and --samples need an MJCF file; for a problem, use `estimate`".into()
            );
        }
        let problem = setup::named(name)?;
        let point = problem.spread(self.at.as_ref().map_or(&problem.point, |at| &at.0));
        let (trajectory, seconds) = self.timed(|| problem.trajectory(&point))?;
        let no_bodies = || format!("`{name}` has no rigid bodies");
        let animate = |_: &Trajectory| Ok(problem.animation(&point)?.ok_or_else(no_bodies)?);
        self.reply((trajectory.ok_or_else(no_bodies)?, seconds), &animate)
    }

    fn run_batch(&self, model: &Model, case: &Case, samples: u64) -> Result<Value, Failure> {
        let Batch { sigma, seed, threads, precision, .. } = self.batch;
        let settings =
            Smoothing::gaussian(1.0).seed(seed.unwrap_or(0)).precision(precision.unwrap_or(Precision::F64).into());
        let settings = crate::optimize::given(settings, threads, Smoothing::threads);
        let loss = Program::new(case.rollout(model)?);
        let point = case.ctrl.concat();
        let (losses, seconds) =
            self.timed(|| mollifier::perturbed_values(&settings, &loss, &point, sigma.unwrap_or(0.0), samples))?;
        Ok(json!({ "losses": losses, "seconds": seconds }))
    }

    fn run_model(&self) -> Result<Value, Failure> {
        let mut description = Description::load(&self.model)?;
        let case: cases::Case = self.case.as_deref().map(cases::read).transpose()?.unwrap_or_default();
        case.options.apply_to(&mut description.options);
        let model = Model::new(description)?;
        setup::warn(&model.warnings());
        let problem = match (&case.ctrl, self.steps) {
            _ if self.at.is_some() => "--at needs a problem, and not an MJCF file",
            (None, None) => "give --steps, or a --case with `ctrl`",
            (Some(_), Some(_)) => "--steps cannot be given, since the case's `ctrl` has a row for each step",
            (_, Some(steps)) if steps > MOST_STEPS => "--steps must be at most ten million",
            _ if case.loss.is_none() && (self.gradient || self.batch.samples.is_some()) => {
                "--gradient and --samples need a --case with a `loss`"
            }
            _ => "",
        };
        if !problem.is_empty() {
            return Err(problem.into());
        }
        let case = case.complete(&model, self.steps.unwrap_or(0) as usize);
        if let Some(samples) = self.batch.samples {
            return self.run_batch(&model, &case, samples);
        }
        let animate = |trajectory: &Trajectory| Ok(Animation::of(&model, trajectory)?);
        if !self.gradient {
            return self.reply(self.timed(|| case.trajectory(&model))?, &animate);
        }
        let (gradient, seconds) = self.timed(|| case.gradient(&model))?;
        let mut reply = self.reply((case.trajectory(&model)?, seconds), &animate)?;
        reply["gradient"] = gradient_json(&model, &gradient);
        Ok(reply)
    }

    pub fn run(&self, out: &mut dyn Write) -> Result<(), Failure> {
        let is_scene =
            |path: &Path| path.extension().map_or(!path.is_file(), |ending| ending.eq_ignore_ascii_case("toml"));
        let reply = match self.model.to_str().filter(|_| is_scene(&self.model)) {
            Some(name) => self.run_problem(name)?,
            None => self.run_model()?,
        };
        Ok(if self.json { writeln!(out, "{reply}") } else { print(out, "", &reply) }?)
    }
}

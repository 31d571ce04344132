//! Models that `mujoco/generate.py` made: each feature alone, and random mixes of them.

use mollifier_physics::rigid::{Case, Gradient, Kind, Model, Parameters, Rollout, State, Task};
use mollifier_real::run::{self, Answers, Batch, DEFAULT_LAP_LIMIT, Interpreted, Mode, Wanted};
use mollifier_real::{Backend, Precision, Real, Vector, Width};
use serde_json::Value;

use crate::support::folder;

pub struct Generated {
    pub label: String,
    pub model: Model,
    pub case: Case,
    /// MuJoCo's final `qpos`, `qvel` and `act`.
    end: Vec<f64>,
}

pub fn generated() -> Vec<Generated> {
    let path = std::env::var_os("MOLLIFIER_GENERATED_RUNS").map_or(folder().join("generated.json"), Into::into);
    let runs: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let read = |(index, run): (usize, &Value)| {
        let numbers = |key: &str| serde_json::from_value::<Vec<f64>>(run[key].clone()).unwrap();
        let label = format!("model {index}, {}", run["label"]);
        let model = Model::parse(run["text"].as_str().unwrap()).unwrap_or_else(|error| panic!("{label}: {error}"));
        let mut case = Case::new(&model, 0);
        case.qpos = numbers("qpos");
        case.qvel = numbers("qvel");
        case.act = numbers("act");
        case.ctrl = serde_json::from_value(run["ctrl"].clone()).unwrap();
        Generated { label, model, case, end: numbers("end") }
    };
    runs.iter().enumerate().map(read).collect()
}

#[test]
fn generated_models_follow_mujoco() {
    let mut misses = Vec::new();
    for Generated { label, model, case, end } in generated() {
        let run = case.trajectory(&model).unwrap();
        let got = [run.qpos(run.steps()), run.qvel(run.steps()), run.act(run.steps())].concat();
        assert_eq!(got.len(), end.len());
        let error = got.iter().zip(&end).map(|(got, want)| (got - want).abs() / (1.0 + want.abs())).fold(0.0, f64::max);
        // MuJoCo finds where a tendon passes through a geom only to a millionth. The files that it saves, with their
        // rounded numbers, are up to 10⁻⁹ off, where the others stay below 10⁻¹⁰.
        let bounds = [("wrapping", 1e-5), ("as_saved", 1e-8)];
        if error > bounds.iter().find(|(feature, _)| label.contains(feature)).map_or(1e-9, |&(_, bound)| bound) {
            misses.push(format!("{label} is off by {error:.1e}"));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

pub fn wobble(i: usize) -> f64 {
    ((i * i + 1) as f64 * 0.731).sin()
}

/// Starts from a pose that the inputs, of which there are so many, displace.
struct Displaced<'a>(&'a [f64], usize);

impl Task for Displaced<'_> {
    fn inputs(&self) -> Option<usize> {
        Some(self.1)
    }

    fn prepare<B: Backend>(&self, x: &[Real<B>], model: &Model, state: &mut State<B>, _: &mut Parameters<B>) {
        state.qpos = Vector::from_slice(self.0);
        state.displace(model, x);
    }
}

/// What is nudged: a list of the case, or one of the model through its setter.
#[derive(Clone, Copy, Debug)]
enum Channel {
    Pose,
    Start,
    Controls,
    Parameter(Kind),
}

impl Channel {
    /// The gradient, and a direction. Each parameter changes in proportion to itself, so it keeps its sign.
    fn slopes(self, model: &Model, gradient: &Gradient) -> (Vec<f64>, Vec<f64>) {
        let slopes = match self {
            Self::Pose => gradient.qpos.clone(),
            Self::Start => [&gradient.qvel[..], &gradient.act].concat(),
            Self::Controls => gradient.ctrl.concat(),
            Self::Parameter(kind) => gradient.numbers(kind).to_vec(),
        };
        let scale = |i: usize| match self {
            Self::Parameter(kind) => model.numbers(kind)[i].abs().min(1.0),
            _ => 1.0,
        };
        let way = (0..slopes.len()).map(|i| wobble(i + 3) * scale(i)).collect();
        (slopes, way)
    }

    fn loss(self, model: &Model, case: &Case, way: &[f64], step: f64) -> f64 {
        let mut model = model.clone();
        let mut case = case.clone();
        let nudge = |(number, way): (&mut f64, &f64)| *number += step * way;
        match self {
            Self::Pose => {
                let change: Vec<f64> = way.iter().map(|way| step * way).collect();
                let moved = Rollout::new(&model, 0, Displaced(&case.qpos, way.len())).trajectory(&change).unwrap();
                case.qpos = moved.qpos(0).to_vec();
            }
            Self::Start => case.qvel.iter_mut().chain(&mut case.act).zip(way).for_each(nudge),
            Self::Controls => case.ctrl.iter_mut().flatten().zip(way).for_each(nudge),
            Self::Parameter(kind) => {
                let mut numbers = model.numbers(kind).to_vec();
                numbers.iter_mut().zip(way).for_each(nudge);
                for (index, entry) in numbers.chunks(kind.width).enumerate() {
                    model.set(kind, index, entry).unwrap();
                }
            }
        }
        case.trajectory(&model).unwrap().loss
    }
}

/// The step of the differences, as a share of each parameter.
const STEP: f64 = 1e-6;

#[test]
fn gradients_of_generated_models_predict_what_setters_do() {
    let kinds = Kind::ALL.into_iter().filter(|&kind| kind != Kind::SIZE);
    let channels: Vec<Channel> =
        kinds.map(Channel::Parameter).chain([Channel::Pose, Channel::Start, Channel::Controls]).collect();
    let mut is_felt = vec![false; channels.len()];
    let mut misses = Vec::new();
    for Generated { label, model, mut case, end } in generated() {
        let mut description = model.description().clone();
        description.options.tolerance = 1e-30;
        let model = Model::new(description).unwrap();
        case.ctrl.truncate(4);
        case.target = (0..case.target.len()).map(|i| end[i] + wobble(i)).collect();
        case.weight.fill(1.0);
        let gradient = case.gradient(&model).unwrap();
        for (channel, is_felt) in channels.iter().zip(&mut is_felt) {
            let (slopes, way) = channel.slopes(&model, &gradient);
            let terms = slopes.iter().zip(&way).map(|(slope, way)| slope * way);
            let got: f64 = terms.clone().sum();
            let size: f64 = terms.map(f64::abs).sum();
            if way.iter().all(|&part| part == 0.0) {
                continue;
            }
            let loss = |step: f64| channel.loss(&model, &case, &way, step);
            let want = (loss(STEP) - loss(-STEP)) / (2.0 * STEP);
            if (got - want).abs() > 1e-5 * size + 1e-7 * (1.0 + gradient.loss) {
                misses.push(format!("{label}, {channel:?}: {got} should be {want}"));
            }
            *is_felt |= want.abs() > 1e-3;
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
    let unfelt: Vec<_> = channels.iter().zip(is_felt).filter(|(_, is_felt)| !is_felt).collect();
    assert!(unfelt.is_empty(), "{unfelt:?}");
}

/// Three samples whose controls are multiples of a case's, so that each takes branches that the others do not.
struct Samples {
    points: Vec<f64>,
}

impl Samples {
    const SCALES: [f64; 3] = [1.0, -2.0, 0.3];

    /// Shortens the case, and gives it a loss.
    fn new(case: &mut Case) -> Self {
        case.ctrl.truncate(2);
        case.weight.fill(1.0);
        Self { points: case.ctrl.concat().iter().flat_map(|x| Self::SCALES.map(|scale| x * scale)).collect() }
    }

    fn batch(&self, width: Width, precision: Precision, gradients: bool) -> Batch<'_> {
        Batch {
            points: &self.points,
            stride: Self::SCALES.len(),
            inputs: self.points.len() / Self::SCALES.len(),
            streams: &[0, 1, 2],
            gradients,
            mode: Some(Mode::Reverse),
            precision,
            width,
            lap_limit: DEFAULT_LAP_LIMIT,
            is_tentative: false,
        }
    }
}

fn evaluated(model: &Model, case: &Case, batch: &Batch<'_>) -> Answers {
    let mut answers = Answers::default();
    run::evaluate(&case.rollout(model).unwrap(), batch, &mut answers).unwrap();
    answers
}

fn is_near(got: &[f64], want: &[f64], tolerance: f64) -> bool {
    let size = want.iter().fold(1e-3, |size: f64, x| size.max(x.abs()));
    got.len() == want.len() && got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance * size)
}

#[test]
fn lanes_agree_with_one_sample_at_a_time() {
    let widest = Width::available().last().unwrap();
    for Generated { label, model, mut case, .. } in generated().into_iter().filter(|run| run.model.nu() > 0) {
        let samples = Samples::new(&mut case);
        let answer =
            |width, precision, gradients| evaluated(&model, &case, &samples.batch(width, precision, gradients));
        let alone = answer(Width::Scalar, Precision::F64, true);
        assert_eq!(answer(widest, Precision::F64, false).values, alone.values, "{label}");
        assert!(is_near(&answer(widest, Precision::F64, true).gradients, &alone.gradients, 1e-9), "{label}");
        assert!(is_near(&answer(widest, Precision::F32, false).values, &alone.values, 1e-3), "{label}");
    }
}

/// A trace is what the GPU runs. Tracing is slow, and a large mix passes the limit of a kernel. So this takes the
/// simplest model that has each feature with a branch.
#[test]
fn traces_agree_with_rollouts() {
    let mut runs = generated();
    runs.sort_by_key(|run| run.label.split(' ').count());
    for feature in ["activations", "tendon_force_limits", "turning_transmissions", "wrapping", "cables"] {
        let has_it = |run: &Generated| run.label.contains(feature) && run.model.nu() > 0;
        let Some(first) = runs.iter().position(has_it) else { continue };
        let Generated { label, model, mut case, .. } = runs.remove(first);
        let samples = Samples::new(&mut case);
        let batch = samples.batch(Width::Scalar, Precision::F64, true);
        let traced = run::trace(&case.rollout(&model).unwrap(), batch.inputs, Wanted::Derivatives).unwrap();
        let mut got = Answers::default();
        Interpreted::new(traced.program, None).evaluate(&batch, &mut got).unwrap();
        let want = evaluated(&model, &case, &batch);
        assert!(is_near(&got.values, &want.values, 1e-9) && is_near(&got.gradients, &want.gradients, 1e-7), "{label}");
    }
}

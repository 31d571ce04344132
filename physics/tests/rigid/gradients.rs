//! Every channel of the gradient against central differences of the forward run.

use mollifier_physics::rigid::{Case, Description, Gradient, Ground, Model, Parameters, Rollout, State, Task, View};
use mollifier_real::{Backend, Real, Vec3, Vector, branchy};

use crate::support::{adjusted, end, folder, model, recorded};

const CHANNELS: [&str; 7] = ["qpos", "qvel", "ctrl", "inertias", "frictions", "sizes", "vertices"];

/// The step of the differences. At a tenth of it, the loss's rounding of 1e-12 reaches the tolerance. At three times
/// as much, some differences span a kink.
const STEP: f64 = 1e-6;

fn flat(gradient: &Gradient, channel: &str) -> Vec<f64> {
    match channel {
        "qpos" => gradient.qpos.clone(),
        "qvel" => gradient.qvel.clone(),
        "ctrl" => gradient.ctrl.concat(),
        "inertias" => gradient.inertias.concat(),
        "frictions" => gradient.frictions.concat(),
        "sizes" => gradient.sizes.concat(),
        _ => gradient.vertices.concat().concat(),
    }
}

/// A case whose inputs are added to one channel.
struct Nudged<'a>(&'a Case, &'a str, usize);

fn add<B: Backend>(numbers: &mut [Real<B>], changes: &[Real<B>]) {
    numbers.iter_mut().zip(changes).for_each(|(number, change)| *number += change);
}

#[branchy]
impl Task for Nudged<'_> {
    fn inputs(&self) -> Option<usize> {
        Some(self.2)
    }

    fn prepare<B: Backend>(&self, x: &[Real<B>], model: &Model, state: &mut State<B>, parameters: &mut Parameters<B>) {
        (state.qpos, state.qvel) = (Vector::from_slice(&self.0.qpos), Vector::from_slice(&self.0.qvel));
        match self.1 {
            "qpos" => state.displace(model, x),
            "qvel" => add(&mut state.qvel, x),
            "inertias" => add(parameters.inertias.as_flattened_mut(), x),
            "frictions" => add(parameters.frictions.as_flattened_mut(), x),
            "sizes" => add(parameters.sizes.as_flattened_mut(), x),
            "vertices" => {
                for (vertex, change) in parameters.vertices.iter_mut().flatten().zip(x.chunks(3)) {
                    *vertex += Vec3::new(change[0], change[1], change[2]);
                }
            }
            _ => {}
        }
    }

    fn control<B: Backend>(&self, x: &[Real<B>], step: usize, _: &State<B>, control: &mut [Real<B>]) {
        control.copy_from_slice(&Vector::from_slice(&self.0.ctrl[step]));
        if self.1 == "ctrl" {
            add(control, &x[step * self.0.ctrl[step].len()..]);
        }
    }

    fn final_cost<B: Backend>(&self, view: &View<'_, B>) -> Real<B> {
        let misses = view.qpos().iter().chain(view.qvel()).zip(&self.0.target).map(|(x, target)| x - target);
        misses.zip(&self.0.weight).map(|(miss, weight)| 0.5 * weight * miss * miss).sum()
    }
}

fn wobble(i: usize) -> f64 {
    ((i * i + 1) as f64 * 0.731).sin()
}

/// Compares each channel along one direction, and returns the channels whose derivative was not zero.
pub fn check(label: &str, model: &Model, mut case: Case) -> Vec<&'static str> {
    case.target = end(model, &case).iter().enumerate().map(|(i, x)| x + wobble(i)).collect();
    case.weight.fill(1.0);
    let gradient = case.gradient(model).unwrap();
    let is_felt = |channel: &&str| {
        let slopes = flat(&gradient, channel);
        // Moments of inertia are small, and so must their changes be.
        let unit = |i: usize| if *channel == "inertias" && i % 10 >= 4 { 1e-3 } else { 1.0 };
        let way: Vec<f64> = (0..slopes.len()).map(|i| wobble(i + 3) * unit(i)).collect();
        let rollout = Rollout::new(model, case.ctrl.len(), Nudged(&case, channel, way.len()));
        let loss = |step: f64| rollout.trajectory(&way.iter().map(|x| x * step).collect::<Vec<_>>()).unwrap().loss;
        let difference = |step: f64| (loss(step) - loss(-step)) / (2.0 * step);
        let want = difference(STEP);
        let terms = slopes.iter().zip(&way).map(|(slope, way)| slope * way);
        let got: f64 = terms.clone().sum();
        let size: f64 = terms.map(f64::abs).sum();
        let agrees = |want: f64| (got - want).abs() <= 1e-5 * size + 2e-6;
        // Short of convergence, the loss bends sharply where a round cone barely slips.
        let closer = || difference(STEP / 30.0);
        assert!(agrees(want) || agrees(closer()), "{label}, {channel}: {got} should be {want} or {}", closer());
        want.abs() > 1e-3
    };
    CHANNELS.into_iter().filter(is_felt).collect()
}

fn check_recorded(change: impl Fn(&mut Description)) -> Vec<&'static str> {
    let mut felt = Vec::new();
    for mut run in recorded(&folder().join("runs.json")).into_iter().skip(2).step_by(4) {
        change(&mut run.description);
        run.case.ctrl.truncate(5);
        felt.extend(check(&run.label, &Model::new(run.description).unwrap(), run.case));
    }
    felt
}

#[test]
fn converged_solves_are_differentiated_implicitly() {
    let felt = check_recorded(|description| description.options.tolerance = 1e-30);
    assert!(CHANNELS[..6].iter().all(|channel| felt.contains(channel)), "{felt:?}");
}

#[test]
fn unconverged_iterations_are_differentiated_as_they_ran() {
    for (tolerance, iterations) in [(0.0, 1), (0.0, 2), (1e-30, 1)] {
        let felt = check_recorded(|description| {
            (description.options.tolerance, description.options.iterations) = (tolerance, iterations)
        });
        assert!(felt.contains(&"frictions"));
    }
    let mut run = recorded(&folder().join("runs.json")).pop().unwrap();
    run.description.options.iterations = 1;
    let got = end(&Model::new(run.description).unwrap(), &run.case);
    assert!(got.iter().zip(&run.end).any(|(got, converged)| (got - converged).abs() > 1e-4), "one iteration converges");
}

const ASSETS: &str = r#"<asset><mesh name="stone" vertex=".1 0 -.05 -.06 .08 -.04 -.05 -.09 -.06 0 .01 .09 .07 .07 .03"/>
    <hfield name="slope" nrow="3" ncol="3" size="1 1 .1 .1" elevation="0 1 2 3 0 1 2 4 1"/></asset>"#;

#[test]
fn searched_contacts_have_derivatives() {
    let shapes = [
        r#"type="ellipsoid" size=".1 .07 .05""#,
        r#"type="cylinder" size=".08 .05""#,
        r#"type="box" size=".09 .06 .05""#,
        r#"type="mesh" mesh="stone""#,
        r#"type="capsule" size=".04 .08""#,
    ];
    let free = |shape: &str| format!(r#"<body euler="7 -12 20"><freejoint/><geom {shape}/></body>"#);
    let fixed = |shape: &str| format!("<geom {shape}/>");
    let mut pairs: Vec<_> = (0..4).flat_map(|i| (i..5).map(move |j| (free(shapes[i]), shapes[j]))).collect();
    pairs.extend([0, 3].map(|j| (fixed(r#"type="plane" size="1 1 1""#), shapes[j])));
    pairs.push((fixed(r#"type="hfield" hfield="slope" pos=".3 .2 0""#), r#"size=".05""#));
    for (first, second) in pairs {
        let model = model(&format!(
            r#"{ASSETS}<option tolerance="1e-30"/><worldbody>{first}
            <body pos=".01 .02 .3" euler="40 25 -15"><freejoint/><geom {second} friction="1.1"/></body></worldbody>"#
        ));
        let (mut case, height) = (Case::new(&model, 4), model.nq() - 5);
        for _ in 0..30 {
            case.qpos[height] -= model.distance(&case.qpos, [0, 1]).unwrap().distance + 0.002;
        }
        case.qvel = (0..model.nv()).map(|i| 0.1 * wobble(i)).collect();
        case.qvel[model.nv() - 4] = -0.3;
        assert!(check(&format!("{second} on {first}"), &model, case).contains(&"sizes"));
    }
}

#[test]
fn the_ground_penalty_has_derivatives_through_checkpoints() {
    let text = format!(
        r#"{ASSETS}<worldbody><body pos="0 0 .07"><freejoint/><geom type="mesh" mesh="stone" euler="5 0 30"/></body></worldbody>"#
    );
    let model = adjusted(&text, |description| description.options.ground = Some(Ground::new(2000.0, 0.4)));
    let mut case = Case::new(&model, 90);
    case.qvel = vec![0.1, 0.0, -0.2, 1.0, 0.5, -2.0];
    assert_eq!(check("stone", &model, case), ["qpos", "qvel", "inertias", "sizes", "vertices"]);
}

#[test]
fn degenerate_contacts_have_finite_gradients() {
    let (capsule, block) = (r#"type="capsule" size=".05 .2""#, r#"type="box" size=".1 .1 .1""#);
    for (first, second, place) in [
        (r#"size=".1""#, r#"size=".1""#, "0 0 0"),
        (r#"size=".1""#, block, "0 0 0"),
        (r#"size=".1""#, capsule, "0 0 0"),
        (capsule, capsule, ".09 0 0"),
        (capsule, capsule, "0 0 0"),
        (block, block, "0 0 .199"),
        (block, block, "0 0 0"),
        (r#"type="plane" size="1 1 1""#, block, "0 0 .099"),
        (r#"type="plane" size="1 1 1""#, capsule, "0 0 .249"),
        (r#"type="plane" size="1 1 1""#, r#"type="cylinder" size=".1 .1""#, "0 0 .099"),
    ] {
        let model = model(&format!(
            r#"<worldbody><geom {first}/><body pos="{place}"><freejoint/><geom {second}/></body></worldbody>"#
        ));
        let mut case = Case::new(&model, 3);
        case.weight.fill(1.0);
        assert!(case.trajectory(&model).unwrap().iterations[0] > 0, "{first} and {second} do not touch");
        let gradient = case.gradient(&model).unwrap();
        assert!(gradient.qpos.iter().any(|slope| slope.abs() > 1e-3), "{first} and {second}: {gradient:?}");
    }
}

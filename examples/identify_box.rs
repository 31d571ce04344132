//! Recovers a box's mass and centre of mass from a recorded drop.

use mollifier::estimators::Crisp;
use mollifier::rigid::{Case, Model, Parameters, Rollout, State, Task, Trajectory, View};
use mollifier::{Backend, Optimizer, Program, Real, Schedule, Smoothing, branchy};

// With `solimp` starting at 0 the force does not jump at first touch, so derivatives can be trusted.
const BOX: &str = r#"<mujoco><option timestep="0.005"/><default><geom solimp="0 0.9 0.02" friction="0.5"/></default>
  <worldbody><geom type="plane" size="1 1 1"/>
    <body pos="0 0 0.12" euler="15 10 0"><freejoint/><geom type="box" size="0.15 0.1 0.05" mass="1"/></body>
  </worldbody></mujoco>"#;
/// The mass and its centre in the recording.
pub const TRUTH: [f64; 4] = [1.4, 0.03, -0.02, 0.01];

/// The inputs are the mass and its centre, and the cost is the squared distance from the recording.
struct Match(Trajectory);

#[branchy]
impl Task for Match {
    fn inputs(&self) -> Option<usize> {
        Some(4)
    }

    fn prepare<B: Backend>(&self, x: &[Real<B>], _: &Model, _: &mut State<B>, parameters: &mut Parameters<B>) {
        parameters.inertias[1][..4].copy_from_slice(x);
    }

    fn running_cost<B: Backend>(&self, step: usize, view: &View<'_, B>) -> Real<B> {
        view.qpos().iter().zip(self.0.qpos(step)).map(|(q, seen)| (q - seen).powi(2)).sum()
    }
}

/// Fits them, starting from a uniform box of mass 1.
pub fn identify() -> Result<Vec<f64>, Box<dyn std::error::Error>> {
    let (model, steps, [mass, x, y, z]) = (Model::parse(BOX)?, 60, TRUTH);
    let mut real = model.clone();
    real.set_inertia(1, [mass, x, y, z, 0.0125 / 3.0, 0.025 / 3.0, 0.0325 / 3.0, 0.0, 0.0, 0.0])?;
    let recording = Case::new(&real, steps).trajectory(&real)?;

    let loss = Program::new(Rollout::new(&model, steps, Match(recording)));
    let scales = Smoothing::gaussian([0.5, 0.02, 0.02, 0.02]).estimator(Crisp);
    let adam = Optimizer::adam(0.15).relative_to_sigma().rate_schedule(Schedule::cosine(1.0, 0.05)).iterations(150);
    let adam = adam.square_decay(0.9);
    Ok(adam.minimize(&scales, &loss, &[1.0, 0.0, 0.0, 0.0])?.x)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("found {:.4?}\ntruth {TRUTH:.4?}", identify()?);
    Ok(())
}

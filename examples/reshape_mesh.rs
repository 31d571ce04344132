//! Reshapes the feet of a mesh so that it settles on the ground at a given height and tilt.

use mollifier::estimators::Crisp;
use mollifier::rigid::{Description, Ground, Model, Parameters, Rollout, State, Task, View};
use mollifier::{Backend, Optimizer, Program, Real, Schedule, Smoothing, branchy};

const STOOL: &str = r#"<mujoco><option timestep="0.005"/>
  <asset><mesh name="stool" vertex="0.2 0 -0.1  -0.1 0.17 -0.1  -0.1 -0.17 -0.1  0 0 0.2"/></asset>
  <worldbody><body pos="0 0 0.12"><freejoint/><geom type="mesh" mesh="stool" mass="1"/></body></worldbody></mujoco>"#;
const HEIGHT: f64 = 0.11;
/// Where the stool's own z must point.
const UP: [f64; 3] = [0.08, -0.06, 0.995];

/// The inputs are the heights of the three feet.
struct Settle;

#[branchy]
impl Task for Settle {
    fn inputs(&self) -> Option<usize> {
        Some(3)
    }

    fn prepare<B: Backend>(&self, x: &[Real<B>], _: &Model, _: &mut State<B>, parameters: &mut Parameters<B>) {
        for (foot, height) in parameters.vertices[0].iter_mut().zip(x) {
            foot.z = *height;
        }
    }

    fn final_cost<B: Backend>(&self, view: &View<'_, B>) -> Real<B> {
        (view.orientation(1).rotate([0.0, 0.0, 1.0]) - UP).norm_squared() + 25.0 * (view.position(1).z - HEIGHT).powi(2)
    }
}

/// Finds the heights, starting from a level stool.
pub fn reshape() -> Result<mollifier::Minimum, Box<dyn std::error::Error>> {
    let mut description = Description::parse(STOOL)?;
    description.options.ground = Some(Ground::new(500.0, 4.0));
    let model = Model::new(description)?;
    let loss = Program::new(Rollout::new(&model, 100, Settle));
    let adam = Optimizer::adam(0.003).rate_schedule(Schedule::cosine(1.0, 0.02)).iterations(60);
    Ok(adam.minimize(&Smoothing::gaussian(0.01).estimator(Crisp), &loss, &[-0.1; 3])?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("{}", reshape()?);
    Ok(())
}

//! Steers an arm's capsules out of a box and away from it, by the gradient of their signed distances.

use mollifier::rigid::{Model, RigidError};

const ARM: &str = r#"<mujoco><default><geom type="capsule" size="0.04"/></default><worldbody>
  <geom name="box" type="box" size="0.15 0.2 0.1" pos="0.6 0.05 -0.05" euler="0 10 20"/>
  <body><joint axis="0 0 1"/><joint axis="0 1 0"/><geom name="upper" fromto="0 0 0 0.45 0 0"/>
    <body pos="0.45 0 0"><joint axis="0 1 0"/><geom name="lower" fromto="0 0 0 0.4 0 0"/></body>
  </body></worldbody></mujoco>"#;
/// How far from the box the arm must end.
pub const CLEARANCE: f64 = 0.05;

/// The arm's least distance to the box, before each move and after the last.
pub fn steer() -> Result<Vec<f64>, RigidError> {
    let model = Model::parse(ARM)?;
    let (obstacle, upper, lower) = (model.geom("box")?, model.geom("upper")?, model.geom("lower")?);
    let (mut angles, mut distances) = (model.qpos().to_vec(), Vec::new());
    for _ in 0..50 {
        let (first, second) =
            (model.distance(&angles, [obstacle, upper])?, model.distance(&angles, [obstacle, lower])?);
        let nearest = if first.distance < second.distance { first } else { second };
        distances.push(nearest.distance);
        if nearest.distance >= CLEARANCE {
            break;
        }
        angles.iter_mut().zip(nearest.gradient).for_each(|(angle, slope)| *angle += 0.1 * slope);
    }
    Ok(distances)
}

fn main() -> Result<(), RigidError> {
    println!("the distance at each move: {:.3?}", steer()?);
    Ok(())
}

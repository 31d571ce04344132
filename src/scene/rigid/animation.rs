//! A scene's rollout, with what its costs are about.

use super::Maneuver;
use super::costs::Quantity;
use crate::Result;
use crate::animation::Animation;

impl Maneuver {
    pub fn animation(&self, x: &[f64]) -> Result<Animation> {
        let mut animation = Animation::of(&self.model, &self.trajectory(x)?)?;
        animation.view = Some(self.view);
        for cost in self.plan.running_costs.iter().chain(&self.plan.final_costs).filter(|cost| !cost.terms.is_empty()) {
            let bodies = match cost.quantity {
                Quantity::Position(body)
                | Quantity::Velocity(body)
                | Quantity::AngularVelocity(body)
                | Quantity::ContactForce(body) => vec![body],
                Quantity::Distance(first, second) => [first, second].map(|geom| animation.geoms[geom].body).to_vec(),
                Quantity::Qpos | Quantity::Qvel | Quantity::Control => Vec::new(),
            };
            bodies.into_iter().for_each(|body| animation.bodies[body].is_goal = true);
            if let Quantity::Position(_) = cost.quantity {
                let pull = |axis: usize| cost.terms.iter().find(|term| term.index == axis && term.weight > 0.0);
                let target = [0, 1, 2].map(|axis| pull(axis).map(|term| term.target));
                animation.targets.extend((target.iter().flatten().count() >= 2).then_some(target));
            }
        }
        Ok(animation)
    }
}

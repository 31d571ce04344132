//! Balls on a table with walls and round bumpers.

mod impact;
mod projection;
mod table;

use mollifier_real::{Backend, Real, Select, Vec2, branchy};
pub use table::{Ball, Bumper, Contact, Table};

/// Where a ball is, and how fast it moves.
#[derive(Clone, Copy, Debug, Select)]
pub struct Motion<B: Backend> {
    /// The position of its centre.
    pub position: Vec2<B>,
    /// Its velocity.
    pub velocity: Vec2<B>,
}

#[branchy]
impl Table {
    /// The motion of ball number `index` at the start.
    pub fn start<B: Backend>(&self, index: usize) -> Motion<B> {
        Motion { position: self.balls[index].start.into(), velocity: self.balls[index].velocity.into() }
    }

    /// Moves the balls on by one step of `dt`, resolves their contacts, and applies the drag.
    ///
    /// # Panics
    /// If there is not one motion for each ball.
    #[inline(always)]
    pub fn step<B: Backend>(&self, balls: &mut [Motion<B>]) {
        assert!(balls.len() == self.balls.len(), "the table has {} balls, not {}", self.balls.len(), balls.len());
        match self.contact {
            Contact::Projection => self.step_by_projection(balls),
            Contact::TimeOfImpact => self.step_by_impacts(balls),
        }
        for ball in balls {
            ball.velocity *= self.drag;
        }
    }

    /// The sum of the squared distances from the balls to their targets.
    #[inline(always)]
    pub fn miss<B: Backend>(&self, balls: &[Motion<B>]) -> Real<B> {
        let mut total = 0.0;
        for (motion, ball) in balls.iter().zip(&self.balls) {
            if let Some(target) = ball.target {
                total += (motion.position - target).norm_squared();
            }
        }
        total
    }

    /// The velocity after bouncing off a fixed surface with this outward `normal`. A ball that is leaving keeps its own.
    fn bounce<B: Backend>(&self, velocity: Vec2<B>, normal: Vec2<B>) -> Vec2<B> {
        velocity - normal * ((1.0 + self.restitution) * velocity.dot(normal).min(0.0))
    }

    /// Exchanges momentum between balls `i` and `j` along the `normal` from the first to the second, if they approach.
    fn exchange<B: Backend>(&self, (i, j): (usize, usize), a: &mut Motion<B>, b: &mut Motion<B>, normal: Vec2<B>) {
        let change = self.bounce(b.velocity - a.velocity, normal) - (b.velocity - a.velocity);
        a.velocity -= change * self.share(i, j);
        b.velocity += change * self.share(j, i);
    }
}

//! Balls on a table with walls and round bumpers.

mod impact;
mod projection;
mod table;

use mollifier_real::{Backend, Real, Select, Vec2, Vector, branchy};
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

    /// Gets ready to step. Do it once, before the time loop.
    pub fn prepare<B: Backend>(&self) -> Stepper<'_, B> {
        let mut sizes = Vector::zeros(self.balls.len() * self.sizes_per_ball());
        for (sizes, ball) in sizes.chunks_exact_mut(self.sizes_per_ball()).zip(&self.balls) {
            (sizes[0], sizes[1]) = (self.half_size[0] - ball.radius, self.half_size[1] - ball.radius);
            for (sizes, bumper) in sizes[2..].chunks_exact_mut(3).zip(&self.bumpers) {
                (sizes[0], sizes[1], sizes[2]) =
                    (bumper.center[0], bumper.center[1], (bumper.radius + ball.radius).powi(2));
            }
        }
        Stepper { table: self, sizes }
    }

    fn sizes_per_ball(&self) -> usize {
        2 + 3 * self.bumpers.len()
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

    /// Lets the forces act on the first balls for some time, without moving them.
    #[inline(always)]
    fn accelerate<B: Backend>(&self, balls: &mut [Motion<B>], forces: &[Vec2<B>], time: Real<B>) {
        for (i, &force) in forces.iter().enumerate() {
            balls[i].velocity += force * (time / self.balls[i].mass);
        }
    }

    /// Exchanges momentum between balls `i` and `j` along the `normal` from the first to the second, if they approach.
    fn exchange<B: Backend>(
        &self,
        (i, j): (usize, usize),
        a: &mut Motion<B>,
        b: &mut Motion<B>,
        normal: Vec2<B>,
        restitution: f64,
    ) {
        let change = bounce(b.velocity - a.velocity, normal, restitution) - (b.velocity - a.velocity);
        a.velocity -= change * self.share(i, j);
        b.velocity += change * self.share(j, i);
    }
}

/// The velocity after bouncing off a fixed surface with this outward `normal`. A ball that is leaving keeps its own.
#[branchy]
fn bounce<B: Backend>(velocity: Vec2<B>, normal: Vec2<B>, restitution: f64) -> Vec2<B> {
    velocity - normal * ((1.0 + restitution) * velocity.dot(normal).min(0.0))
}

/// A table that is ready to step: see [`Table::prepare`].
#[derive(Clone, Debug)]
pub struct Stepper<'a, B: Backend> {
    table: &'a Table,
    /// For each ball, its limits in x and y, and then each bumper's centre and squared reach. Spreading them over the
    /// lanes at every step would take a third of the time.
    sizes: Vector<B>,
}

#[branchy]
impl<B: Backend> Stepper<'_, B> {
    /// Moves the balls on by one step of `dt`, resolves their contacts, and applies the drag. The `forces` act on the
    /// first balls throughout the step; there may be none.
    ///
    /// # Panics
    /// If there is not one motion for each ball, or if there are more forces than balls.
    #[inline(always)]
    pub fn step(&self, balls: &mut [Motion<B>], forces: &[Vec2<B>]) {
        let table: &Table = self.table;
        assert!(balls.len() == table.balls.len(), "the table has {} balls, not {}", table.balls.len(), balls.len());
        match table.contact {
            Contact::Projection => {
                table.accelerate(balls, forces, Real::from(table.dt));
                table.step_by_projection(&self.sizes, balls);
            }
            // A call that takes the balls themselves would keep them out of registers on the other path too.
            Contact::TimeOfImpact if balls.len() == 1 => {
                let mut copy = [balls[0]];
                table.step_by_impacts(&mut copy, forces);
                balls[0] = copy[0];
            }
            Contact::TimeOfImpact => table.step_by_impacts(balls, forces),
        }
        for ball in balls {
            ball.velocity *= table.drag;
        }
    }
}

//! Contact at the time of impact: a step is cut at each instant when something touches.

use mollifier_real::{Backend, Real, Select, Vec2, branchy};

use super::{Motion, Table, bounce};

/// Inelastic balls can collide endlessly in a finite time. After this many impacts per ball, a step is finished
/// without looking, and whatever then overlaps and approaches collides at the start of the next.
const MOST_IMPACTS_PER_BALL: f64 = 8.0;
/// Slower approaches are rounding errors of the last impact.
const LEAST_SPEED: f64 = 1e-6;

/// The earliest impact found so far.
#[derive(Clone, Copy, Select)]
struct Impact<B: Backend> {
    time: Real<B>,
    /// Which pair touches, numbered in the order of the search, or −1.
    pair: Real<B>,
}

#[branchy]
impl<B: Backend> Impact<B> {
    fn consider(&mut self, time: Real<B>, pair: usize) {
        if time < self.time {
            (self.time, self.pair) = (time.max(0.0), pair as f64);
        }
    }

    /// A point that moves along a line, between walls at `±limit`.
    fn with_walls(&mut self, position: Real<B>, velocity: Real<B>, limit: f64, pair: usize) {
        let end = position + velocity * self.time;
        if end.abs() > limit && end * velocity > LEAST_SPEED * limit {
            self.consider((end.clamp(-limit, limit) - position) / velocity, pair);
        }
    }

    /// A point that moves along a line, and a disc of radius `reach` about the origin.
    fn with_disc(&mut self, offset: Vec2<B>, velocity: Vec2<B>, reach: f64, pair: usize) {
        let gap = offset.norm_squared() - reach * reach;
        let closing = -offset.dot(velocity);
        // The impact is later than `gap/(2·closing)`, which rules out most pairs without a root.
        if gap < 2.0 * closing * self.time && closing > LEAST_SPEED * reach {
            let discriminant = closing * closing - gap * velocity.norm_squared();
            if discriminant > 0.0 {
                self.consider(gap / (closing + discriminant.sqrt()), pair);
            }
        }
    }
}

#[branchy]
impl Table {
    /// A forced ball moves along the chord of its parabola over the rest of the step, but collides with the velocity
    /// that it has at that instant. Otherwise the derivative would miss that a later impact is a harder one.
    pub(super) fn step_by_impacts<B: Backend>(&self, balls: &mut [Motion<B>], forces: &[Vec2<B>]) {
        let mut left = self.dt;
        let mut impacts = 0.0;
        self.accelerate(balls, forces, left / 2.0);
        loop {
            let mut next = Impact { time: left, pair: -1.0 };
            if impacts < MOST_IMPACTS_PER_BALL * balls.len() as f64 {
                self.find_impact(balls, &mut next);
            }
            for ball in balls.iter_mut() {
                ball.position += ball.velocity * next.time;
            }
            self.accelerate(balls, forces, next.time - left / 2.0);
            if next.pair < 0.0 {
                break;
            }
            self.resolve_impact(balls, next.pair, self.restitution);
            (left, impacts) = (left - next.time, impacts + 1.0);
            if !forces.is_empty() {
                // A force that presses the pair together again is held by the contact.
                self.accelerate(balls, forces, left / 2.0);
                self.resolve_impact(balls, next.pair, 0.0);
            }
        }
    }

    /// The number of the first pair of ball `i`: its two walls, then the bumpers, then the balls.
    fn first_pair(&self, i: usize) -> usize {
        i * (2 + self.bumpers.len() + self.balls.len())
    }

    fn find_impact<B: Backend>(&self, balls: &[Motion<B>], next: &mut Impact<B>) {
        for (i, ball) in self.balls.iter().enumerate() {
            let (Motion { position, velocity }, first) = (balls[i], self.first_pair(i));
            next.with_walls(position.x, velocity.x, self.half_size[0] - ball.radius, first);
            next.with_walls(position.y, velocity.y, self.half_size[1] - ball.radius, first + 1);
            for (k, bumper) in self.bumpers.iter().enumerate() {
                next.with_disc(position - bumper.center, velocity, bumper.radius + ball.radius, first + 2 + k);
            }
            for j in 0..i {
                let reach = ball.radius + self.balls[j].radius;
                let pair = first + 2 + self.bumpers.len() + j;
                if reach > 0.0 {
                    next.with_disc(position - balls[j].position, velocity - balls[j].velocity, reach, pair);
                }
            }
        }
    }

    fn resolve_impact<B: Backend>(&self, balls: &mut [Motion<B>], pair: Real<B>, restitution: f64) {
        for i in 0..balls.len() {
            let first = self.first_pair(i);
            if pair == first as f64 {
                balls[i].velocity =
                    bounce(balls[i].velocity, Vec2::new(-balls[i].position.x.signum(), 0.0), restitution);
            }
            if pair == (first + 1) as f64 {
                balls[i].velocity =
                    bounce(balls[i].velocity, Vec2::new(0.0, -balls[i].position.y.signum()), restitution);
            }
            for (k, bumper) in self.bumpers.iter().enumerate() {
                if pair == (first + 2 + k) as f64 {
                    balls[i].velocity =
                        bounce(balls[i].velocity, (balls[i].position - bumper.center).normalize(), restitution);
                }
            }
            for j in 0..i {
                if pair == (first + 2 + self.bumpers.len() + j) as f64 {
                    let (mut a, mut b) = (balls[i], balls[j]);
                    let normal = (b.position - a.position).normalize();
                    self.exchange((i, j), &mut a, &mut b, normal, restitution);
                    (balls[i], balls[j]) = (a, b);
                }
            }
        }
    }
}

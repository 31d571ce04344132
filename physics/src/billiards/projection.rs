//! Contact by pushing balls out at the end of a step.

use mollifier_real::{Backend, Real, branchy};

use super::{Motion, Table};

#[branchy]
impl Table {
    #[inline(always)]
    pub(super) fn step_by_projection<B: Backend>(&self, balls: &mut [Motion<B>]) {
        for (motion, ball) in balls.iter_mut().zip(&self.balls) {
            motion.position += motion.velocity * self.dt;
            self.leave_wall(&mut motion.position.x, &mut motion.velocity.x, self.half_size[0] - ball.radius);
            self.leave_wall(&mut motion.position.y, &mut motion.velocity.y, self.half_size[1] - ball.radius);
            for bumper in &self.bumpers {
                let (offset, reach) = (motion.position - bumper.center, bumper.radius + ball.radius);
                if offset.norm_squared() < reach * reach {
                    let normal = offset.normalize();
                    motion.position = normal * reach + bumper.center;
                    motion.velocity = self.bounce(motion.velocity, normal);
                }
            }
        }
        if balls.len() > 1 {
            self.separate_balls(balls);
        }
    }

    fn leave_wall<B: Backend>(&self, position: &mut Real<B>, velocity: &mut Real<B>, limit: f64) {
        if position.abs() > limit {
            *position = position.clamp(-limit, limit);
            *velocity *= -self.restitution;
        }
    }

    fn separate_balls<B: Backend>(&self, balls: &mut [Motion<B>]) {
        for j in 1..balls.len() {
            for i in 0..j {
                let (offset, reach) =
                    (balls[j].position - balls[i].position, self.balls[i].radius + self.balls[j].radius);
                if offset.norm_squared() < reach * reach {
                    let (normal, mut a, mut b) = (offset.normalize(), balls[i], balls[j]);
                    let overlap = normal * reach - offset;
                    a.position -= overlap * self.share(i, j);
                    b.position += overlap * self.share(j, i);
                    self.exchange((i, j), &mut a, &mut b, normal);
                    (balls[i], balls[j]) = (a, b);
                }
            }
        }
    }
}

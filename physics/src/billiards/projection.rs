//! Contact by pushing balls out at the end of a step.

use mollifier_real::{Backend, Real, branchy};

use super::{Motion, Table, bounce};

#[branchy]
impl Table {
    #[inline(always)]
    pub(super) fn step_by_projection<B: Backend>(&self, sizes: &[Real<B>], balls: &mut [Motion<B>]) {
        for (i, motion) in balls.iter_mut().enumerate() {
            let (limits, discs) = sizes[i * self.sizes_per_ball()..][..self.sizes_per_ball()].split_at(2);
            motion.position += motion.velocity * self.dt;
            self.leave_wall(&mut motion.position.x, &mut motion.velocity.x, limits[0]);
            self.leave_wall(&mut motion.position.y, &mut motion.velocity.y, limits[1]);
            for (k, &[x, y, reach_squared]) in discs.as_chunks().0.iter().enumerate() {
                let offset = motion.position - [x, y];
                if offset.norm_squared() < reach_squared {
                    let normal = offset.normalize();
                    motion.position = normal * (self.bumpers[k].radius + self.balls[i].radius) + [x, y];
                    motion.velocity = bounce(motion.velocity, normal, self.restitution);
                }
            }
        }
        if balls.len() > 1 {
            self.separate_balls(balls);
        }
    }

    fn leave_wall<B: Backend>(&self, position: &mut Real<B>, velocity: &mut Real<B>, limit: Real<B>) {
        if position.abs() > limit {
            *position = position.clamp(-limit, limit);
            *velocity *= -self.restitution;
        }
    }

    fn separate_balls<B: Backend>(&self, balls: &mut [Motion<B>]) {
        for j in 1..balls.len() {
            for i in 0..j {
                let offset = balls[j].position - balls[i].position;
                let reach = self.balls[i].radius + self.balls[j].radius;
                if offset.norm_squared() < reach * reach {
                    let normal = offset.normalize();
                    let mut a = balls[i];
                    let mut b = balls[j];
                    let overlap = normal * reach - offset;
                    a.position -= overlap * self.share(i, j);
                    b.position += overlap * self.share(j, i);
                    self.exchange((i, j), &mut a, &mut b, normal, self.restitution);
                    (balls[i], balls[j]) = (a, b);
                }
            }
        }
    }
}

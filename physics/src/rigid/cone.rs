//! The elliptic friction cone.

use mollifier_real::{Backend, Mask, Real, Vec3, branchy};

use super::numbers::{TINY, below, pick};

/// Three rows that act together: the normal, and two tangents that are scaled by the friction.
#[derive(Clone, Copy, Debug)]
pub struct Cone<B: Backend> {
    /// The first of the rows.
    pub row: usize,
    /// The normal row's weight, and `μ²/impratio`.
    pub weight: Real<B>,
    pub ratio: Real<B>,
}

/// What a cone does at one violation.
#[derive(Clone, Copy, Debug)]
pub struct Grip<B: Backend> {
    pub force: Vec3<B>,
    /// The Hessian is `Σ stiffness·direction·directionᵀ`.
    pub springs: [(Real<B>, Vec3<B>); 3],
    pub sticks: Mask<B>,
    pub slips: Mask<B>,
}

#[branchy]
impl<B: Backend> Cone<B> {
    #[inline(never)]
    pub fn grip(&self, z: &Vec3<B>) -> Grip<B> {
        let square = z.y * z.y + z.z * z.z;
        let is_still = below(square, TINY);
        let length = is_still.select(1.0, square).sqrt();
        let (drift, inverse) = (is_still.select(0.0, length), length.recip());
        let excess = z.x - drift;
        let pushes = below(excess, 0.0) & !below(self.weight, TINY);
        let slips = pushes & below(-(self.ratio * z.x + drift), 0.0);
        let sticks = pushes & !slips;
        let (y, w) = (slips.select(z.y * inverse, 1.0), slips.select(z.z * inverse, 0.0));
        let slanted = pick(slips, Vec3::new(1.0, -y, -w), Vec3::new(1.0, 0.0, 0.0));
        let (normal, sliding) = (sticks.select(self.weight, 0.0), slips.select(self.weight / (1.0 + self.ratio), 0.0));
        let tangential = normal / self.ratio;
        Grip {
            force: slanted * -(sliding * excess) - Vec3::new(normal * z.x, tangential * z.y, tangential * z.z),
            springs: [
                (normal + sliding, slanted),
                (tangential, Vec3::new(0.0, y, w)),
                (tangential - sliding * excess * inverse, Vec3::new(0.0, -w, y)),
            ],
            sticks,
            slips,
        }
    }
}

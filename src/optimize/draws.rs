//! The optimizer's own random numbers.

use mollifier_real::run::{fill_uniform, philox, to_normal, unit_interval};

/// Keeps these numbers apart from those of an estimate with the same seed.
const PURPOSE: u64 = u64::from_be_bytes(*b"minimize");

/// A counter-based stream, so that two numbers are all there is to save.
#[derive(Clone, Debug)]
pub(super) struct Draws {
    pub key: u64,
    pub position: u64,
}

impl Draws {
    pub fn new(seed: u64) -> Self {
        Self { key: philox(seed, 0, PURPOSE).0, position: 0 }
    }

    pub fn seed(&mut self) -> u64 {
        self.position += 1;
        philox(self.key, self.position, 0).0
    }

    pub fn uniform(&mut self) -> f64 {
        unit_interval(self.seed())
    }

    pub fn normals(&mut self, count: usize) -> Vec<f64> {
        let mut numbers = vec![0.0; count.next_multiple_of(2)];
        let (u, v) = numbers.split_at_mut(count.div_ceil(2));
        fill_uniform(self.seed(), 0, 0, u, v);
        to_normal(u, v);
        numbers.truncate(count);
        numbers
    }
}

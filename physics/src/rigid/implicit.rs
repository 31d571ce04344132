//! The step of an integrator that is implicit in the velocity.
//!
//! With the step `h` and the [`Damping`] `D`, the velocity changes at the rate `(M + h·D)⁻¹·M·a`. It is found as `a`
//! less what is *lost*, `(M + h·D)⁻¹·h·D·a`, which is small and so rounds less.

use mollifier_real::{Backend, Real, Vector, branchy};

use super::Model;
use super::damping::Damping;
use super::sparse::{self, Factors};

/// The factors of `M + h·D`.
#[derive(Debug)]
pub struct Implicit<B: Backend> {
    lower: Vec<Real<B>>,
    /// Empty if the matrix is symmetric, as it is without Coriolis forces.
    upper: Vec<Real<B>>,
}

impl<B: Backend> Default for Implicit<B> {
    fn default() -> Self {
        Self { lower: Vec::new(), upper: Vec::new() }
    }
}

impl<B: Backend> Implicit<B> {
    /// Those of the last [`rate`](Self::rate).
    pub fn factors<'a>(&'a self, model: &'a Model) -> Factors<'a, Real<B>> {
        let upper = if self.upper.is_empty() { &self.lower } else { &self.upper };
        Factors { layout: &model.layout, lower: &self.lower, upper }
    }
}

#[branchy]
impl<B: Backend> Implicit<B> {
    /// The rate of change of the velocity, given the mass matrix and the acceleration.
    #[inline(never)]
    pub fn rate(
        &mut self,
        model: &Model,
        mass: &[Real<B>],
        damping: &Damping<B>,
        acceleration: &Vector<B>,
    ) -> Vector<B> {
        let mut rate = acceleration.clone();
        if damping.time > 0.0 {
            self.factorize(model, mass, damping);
            let mut lost = damping.resistance(acceleration);
            sparse::solve(self.factors(model), &mut lost);
            rate.add_scaled(-1.0, &lost);
        }
        rate
    }

    #[inline(always)]
    fn factorize(&mut self, model: &Model, mass: &[Real<B>], damping: &Damping<B>) {
        let lines = &model.layout.lines;
        let is_symmetric: bool = model.spinning_bodies.is_empty();
        self.lower.clear();
        self.lower.extend_from_slice(mass);
        self.upper.clear();
        self.upper.extend_from_slice(if is_symmetric { &[] } else { mass });
        for (own, line) in damping.diagonal.iter().zip(lines) {
            self.lower[line.diagonal()] += own * damping.time;
        }
        for entry in &damping.entries {
            let place: usize = lines[entry.row].meeting(&lines[entry.column]);
            if entry.row >= entry.column {
                self.lower[place] += entry.value * damping.time;
            } else if !is_symmetric {
                self.upper[place] += entry.value * damping.time;
            }
        }
        if is_symmetric {
            sparse::factorize(&model.layout, &mut self.lower);
        } else {
            sparse::factorize_unsymmetric(&model.layout, &mut self.lower, &mut self.upper);
        }
    }
}

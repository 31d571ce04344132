//! The damping that an integrator treats implicitly.
//!
//! With the step `h` and the damping matrix `D`, the velocity changes at the rate `(M + h·D)⁻¹·M·a`. It is found as `a`
//! less what is *lost*, `(M + h·D)⁻¹·h·D·a`, which is small and so rounds less.

use mollifier_real::{Backend, Real, Vector, branchy};

use super::Model;
use super::sparse::{self, Factors};

/// The factors of `M + h·D`.
#[derive(Debug)]
pub struct Implicit<B: Backend> {
    factors: Vec<Real<B>>,
}

impl<B: Backend> Default for Implicit<B> {
    fn default() -> Self {
        Self { factors: Vec::new() }
    }
}

/// `h·D·x`. Derivatives come from this alone, so it must agree with the matrix that [`Implicit::rate`] factors.
#[branchy]
#[inline(never)]
pub fn resistance<B: Backend>(model: &Model, x: &[Real<B>]) -> Vector<B> {
    let time: f64 = model.options().timestep;
    Vector::from_fn(x.len(), |i| x[i] * (time * model.tree.dofs[i].damping))
}

impl<B: Backend> Implicit<B> {
    /// Those of the last [`rate`](Self::rate).
    pub fn factors<'a>(&'a self, model: &'a Model) -> Factors<'a, Real<B>> {
        Factors::symmetric(&model.layout, &self.factors)
    }
}

#[branchy]
impl<B: Backend> Implicit<B> {
    /// The rate of change of the velocity, given the mass matrix and the acceleration.
    #[inline(never)]
    pub fn rate(&mut self, model: &Model, mass: &[Real<B>], acceleration: &Vector<B>) -> Vector<B> {
        let time: f64 = model.implicit_time();
        let mut rate = acceleration.clone();
        if time > 0.0 {
            self.factors.clear();
            self.factors.extend_from_slice(mass);
            for (dof, line) in model.tree.dofs.iter().zip(&model.layout.lines) {
                self.factors[line.diagonal()] += time * dof.damping;
            }
            sparse::factorize(&model.layout, &mut self.factors);
            let mut lost = resistance(model, acceleration);
            sparse::solve(self.factors(model), &mut lost);
            rate.add_scaled(-1.0, &lost);
        }
        rate
    }
}

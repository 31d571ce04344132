//! The boundary between a rollout and the simulation.
//!
//! A rollout is generic over its task, so the crate that has the task compiles it. It reaches the simulation only
//! through these function pointers, whose code this crate has compiled.

use std::any::{Any, TypeId};

use mollifier_real::run::{self, Library};
use mollifier_real::{Backend, Real, Vec3, Vector};

use super::simulation::Simulation;
use super::{Model, Parameters, State, View, integrators};

type Advance<B> = fn(&mut Simulation<'_, B>, &mut State<B>, &[Real<B>], Vector<B>, usize);
type Accelerate<B> = fn(&mut Simulation<'_, B>, &mut State<B>, &[Real<B>]) -> Vector<B>;

/// The parts of a time step on one back end. With derivatives, each also adds its own to the tape.
pub struct Step<B: Backend> {
    pub begin: for<'m> fn(&'m Model, Parameters<B>) -> Simulation<'m, B>,
    pub accelerate: Accelerate<B>,
    pub advance: Advance<B>,
    pub contact_force: fn(&Simulation<'_, B>, &State<B>, usize) -> Vec3<B>,
    pub distance: fn(&View<'_, B>, usize, usize) -> Real<B>,
}

impl<B: Backend> Step<B> {
    pub fn get() -> &'static Self {
        run::table::<Steps, B>()
    }
}

struct Steps;

impl Library for Steps {
    type Table<B: Backend> = Step<B>;

    fn compile<B: Backend>() -> &'static Step<B> {
        &const {
            Step {
                begin: |model, parameters| Simulation::new(model, parameters),
                accelerate: |simulation, state, control| simulation.accelerate(state, control),
                advance: integrators::advance,
                contact_force: |simulation, state, body| simulation.contact_force(state, body),
                distance: |view, first, second| view.separation(first, second),
            }
        }
    }

    #[inline(never)]
    fn find(table: TypeId) -> Option<&'static dyn Any> {
        run::find_compiled::<Self>(table)
    }
}

//! A rollout from a given state under given controls, with a quadratic loss and its whole gradient.

use mollifier_real::run::{self, Answers, Batch, DEFAULT_LAP_LIMIT, Mode};
use mollifier_real::{Backend, Precision, Real, Vec3, Width, branchy};

use super::model::require_list;
use super::{Kind, Model, Parameters, RigidError, Rollout, State, Task, Trajectory, View};

/// A start, controls, and the loss `½ Σ weight·(x − target)²`, where `x` is the final `qpos` and then `qvel`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Case {
    /// The positions at the start.
    pub qpos: Vec<f64>,
    /// The velocities at the start.
    pub qvel: Vec<f64>,
    /// The activations at the start.
    pub act: Vec<f64>,
    /// The controls of each step.
    pub ctrl: Vec<Vec<f64>>,
    /// The state that the loss wants.
    pub target: Vec<f64>,
    /// How much each number of the state counts.
    pub weight: Vec<f64>,
}

/// The derivatives of a [`Case`]'s loss. The parameters are laid out as in [`Parameters`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gradient {
    /// The loss itself.
    pub loss: f64,
    /// In the initial positions, along [`State::displace`], so with one number for each degree of freedom.
    pub qpos: Vec<f64>,
    /// In the initial velocities.
    pub qvel: Vec<f64>,
    /// In the initial activations.
    pub act: Vec<f64>,
    /// In the controls of each step.
    pub ctrl: Vec<Vec<f64>>,
    /// In each body's inertia, with the inverse weights fixed.
    pub inertias: Vec<[f64; 10]>,
    /// In each geom's friction.
    pub frictions: Vec<[f64; 3]>,
    /// In each geom's size, with the inertia fixed.
    pub sizes: Vec<[f64; 3]>,
    /// In each mesh's vertices, if the ground penalty is on.
    pub vertices: Vec<Vec<[f64; 3]>>,
    /// In the damping of each degree of freedom.
    pub dampings: Vec<f64>,
    /// In the stiffness of each degree of freedom.
    pub stiffnesses: Vec<f64>,
    /// In the armature of each degree of freedom, with the inverse weights fixed.
    pub armatures: Vec<f64>,
    /// In the dry friction of each degree of freedom.
    pub friction_losses: Vec<f64>,
    /// In each actuator's gain.
    pub gains: Vec<[f64; 3]>,
    /// In each actuator's bias.
    pub biases: Vec<[f64; 3]>,
    /// In each actuator's gear.
    pub gears: Vec<[f64; 6]>,
    /// In each tendon's stiffness.
    pub tendon_stiffnesses: Vec<f64>,
    /// In each tendon's damping.
    pub tendon_dampings: Vec<f64>,
    /// In each contact pair's friction.
    pub pair_frictions: Vec<[f64; 5]>,
    /// In each mocap body's pose.
    pub mocap_poses: Vec<[f64; 7]>,
}

impl Gradient {
    /// The derivatives in all parameters of one kind.
    #[doc(hidden)]
    pub fn numbers(&self, kind: Kind) -> &[f64] {
        [
            self.inertias.as_flattened(),
            self.frictions.as_flattened(),
            self.sizes.as_flattened(),
            &self.dampings,
            &self.stiffnesses,
            &self.armatures,
            &self.friction_losses,
            self.gains.as_flattened(),
            self.biases.as_flattened(),
            self.gears.as_flattened(),
            &self.tendon_stiffnesses,
            &self.tendon_dampings,
            self.pair_frictions.as_flattened(),
            self.mocap_poses.as_flattened(),
        ][kind.place]
    }
}

/// The inputs are the controls. With `everything`, changes to the state and the parameters follow them.
#[derive(Clone, Copy, Debug)]
struct Tracking<'a> {
    case: &'a Case,
    controls: usize,
    everything: Option<usize>,
}

/// Adds the first of the `changes` to the `numbers`, and returns the others.
#[branchy]
#[inline(never)]
fn add_leading<'a, B: Backend>(numbers: &mut [Real<B>], changes: &'a [Real<B>]) -> &'a [Real<B>] {
    for (number, change) in numbers.iter_mut().zip(changes) {
        *number += change;
    }
    &changes[numbers.len()..]
}

#[branchy]
impl Task for Tracking<'_> {
    fn inputs(&self) -> Option<usize> {
        self.everything
    }

    #[inline(never)]
    fn prepare<B: Backend>(&self, x: &[Real<B>], model: &Model, state: &mut State<B>, parameters: &mut Parameters<B>) {
        state.qpos = mollifier_real::Vector::from_slice(&self.case.qpos);
        state.qvel = mollifier_real::Vector::from_slice(&self.case.qvel);
        state.act = mollifier_real::Vector::from_slice(&self.case.act);
        if self.everything.is_some() {
            let (shift, mut changes) = x[self.controls..].split_at(model.nv());
            state.displace(model, shift);
            changes = add_leading(&mut state.qvel, changes);
            changes = add_leading(&mut state.act, changes);
            for list in parameters.lists() {
                changes = add_leading(list, changes);
            }
            for (vertex, change) in parameters.vertices.iter_mut().flatten().zip(changes.chunks(3)) {
                *vertex += Vec3::new(change[0], change[1], change[2]);
            }
        }
    }

    fn control<B: Backend>(&self, x: &[Real<B>], step: usize, _: &State<B>, control: &mut [Real<B>]) {
        let count = control.len();
        control.copy_from_slice(&x[step * count..][..count]);
    }

    fn final_cost<B: Backend>(&self, view: &View<'_, B>) -> Real<B> {
        let mut cost = Real::<B>::default();
        for (i, x) in view.qpos().iter().chain(view.qvel()).enumerate() {
            cost += 0.5 * self.case.weight[i] * (x - self.case.target[i]).powi(2);
        }
        cost
    }
}

impl Case {
    /// `steps` steps without control from rest in the reference pose, with every weight 0.
    pub fn new(model: &Model, steps: usize) -> Self {
        let qvel = vec![0.0; model.nv()];
        let zeros = vec![0.0; model.nq() + model.nv()];
        let ctrl = vec![vec![0.0; model.nu()]; steps];
        Self {
            qpos: model.qpos().to_vec(),
            qvel,
            act: vec![0.0; model.na()],
            ctrl,
            target: zeros.clone(),
            weight: zeros,
        }
    }

    fn tracking<'a>(
        &'a self,
        model: &'a Model,
        everything: Option<usize>,
    ) -> Result<Rollout<'a, Tracking<'a>>, RigidError> {
        model.check_pose(&self.qpos)?;
        require_list("qvel", &self.qvel, model.nv())?;
        require_list("act", &self.act, model.na())?;
        if let Some(step) = self.ctrl.iter().position(|row| require_list("", row, model.nu()).is_err()) {
            require_list(&format!("ctrl[{step}]"), &self.ctrl[step], model.nu())?;
        }
        require_list("target", &self.target, model.nq() + model.nv())?;
        require_list("weight", &self.weight, model.nq() + model.nv())?;
        let controls = self.ctrl.len() * model.nu();
        Ok(Rollout::new(model, self.ctrl.len(), Tracking { case: self, controls, everything }))
    }

    /// The rollout whose inputs take the place of the controls, step after step.
    pub fn rollout<'a>(&'a self, model: &'a Model) -> Result<Rollout<'a, impl Task + 'a>, RigidError> {
        self.tracking(model, None)
    }

    /// Runs it once.
    pub fn trajectory(&self, model: &Model) -> Result<Trajectory, RigidError> {
        self.tracking(model, None)?.trajectory(&self.ctrl.concat())
    }

    /// The gradient in everything, from one backward pass.
    pub fn gradient(&self, model: &Model) -> Result<Gradient, RigidError> {
        let nv = model.nv();
        let parameters: usize = model.numbers.iter().map(Vec::len).sum();
        let meshes = model.meshes.iter().filter(|_| model.options().ground.is_some()).map(|mesh| mesh.vertices().len());
        let mut x = self.ctrl.concat();
        x.resize(x.len() + 2 * nv + model.na() + parameters + 3 * meshes.clone().sum::<usize>(), 0.0);
        let batch = Batch {
            points: &x,
            stride: 1,
            inputs: x.len(),
            streams: &[0],
            gradients: true,
            mode: Some(Mode::Reverse),
            precision: Precision::F64,
            width: Width::Scalar,
            lap_limit: DEFAULT_LAP_LIMIT,
            is_tentative: false,
        };
        let rollout = self.tracking(model, Some(x.len()))?;
        let mut answers = Answers::default();
        run::differentiate(&rollout, &batch, &mut answers)
            .map_err(|failure| RigidError::Failed(failure.cause.to_string()))?;
        if !answers.values.iter().chain(&answers.gradients).all(|number| number.is_finite()) {
            return Err(RigidError::Failed("the loss or its gradient is not finite".to_owned()));
        }
        let mut rest = &answers.gradients[..];
        let mut take = |count: usize| rest.split_off(..count).unwrap_or_default();
        let ctrl = self.ctrl.iter().map(|row| take(row.len()).to_vec()).collect();
        let [qpos, qvel, act] = [nv, nv, model.na()].map(|count| take(count).to_vec());
        let lists = model.numbers.each_ref().map(|numbers| take(numbers.len()));
        let list = |kind: Kind| lists[kind.place];
        Ok(Gradient {
            loss: answers.values[0],
            ctrl,
            qpos,
            qvel,
            act,
            inertias: list(Kind::INERTIA).as_chunks().0.to_vec(),
            frictions: list(Kind::FRICTION).as_chunks().0.to_vec(),
            sizes: list(Kind::SIZE).as_chunks().0.to_vec(),
            dampings: list(Kind::DAMPING).to_vec(),
            stiffnesses: list(Kind::STIFFNESS).to_vec(),
            armatures: list(Kind::ARMATURE).to_vec(),
            friction_losses: list(Kind::FRICTION_LOSS).to_vec(),
            gains: list(Kind::GAIN).as_chunks().0.to_vec(),
            biases: list(Kind::BIAS).as_chunks().0.to_vec(),
            gears: list(Kind::GEAR).as_chunks().0.to_vec(),
            tendon_stiffnesses: list(Kind::TENDON_STIFFNESS).to_vec(),
            tendon_dampings: list(Kind::TENDON_DAMPING).to_vec(),
            pair_frictions: list(Kind::PAIR_FRICTION).as_chunks().0.to_vec(),
            mocap_poses: list(Kind::MOCAP_POSE).as_chunks().0.to_vec(),
            vertices: meshes.map(|count| take(3 * count).as_chunks().0.to_vec()).collect(),
        })
    }
}

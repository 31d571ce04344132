//! The problems that scenes describe. `without_physics.rs` takes this file's place when the feature is off.

use std::path::Path;
use std::sync::Arc;

use crate::animation::Animation;
use crate::rigid::{Description, Trajectory};
pub(super) use crate::scene::load;
use crate::scene::{self, Maneuver, Models};
use crate::{Error, Problem, Result, SceneError, ShotInputs};

pub(super) fn parse(name: &str, text: &str) -> Result<Problem, SceneError> {
    scene::parse(name, text, Models::Folder(Path::new("")))
}

pub(super) fn built_in(name: &str, text: &str, model: Option<&str>) -> Result<Problem> {
    let problem = match model {
        Some(model) => scene::parse(name, text, Models::Text(model)),
        None => parse(name, text),
    };
    problem.map_err(|error| Error::invalid(name, error))
}

pub(super) fn input_labels(problem: &Problem) -> Option<[&'static str; 2]> {
    let is_launch = problem.shot.as_ref()?.inputs == ShotInputs::Launch;
    is_launch.then_some(["launch velocity in x (m/s)", "launch velocity in y (m/s)"])
}

impl Problem {
    /// Says how its rigid bodies move at a point, which also gives it a picture.
    #[doc(hidden)]
    pub fn with_animation(self, animate: impl Fn(&[f64]) -> Result<Animation> + Send + Sync + 'static) -> Self {
        let animator = Arc::new(animate);
        Self { animator: Some(animator.clone()), ..self }.with_picture(move |x| Ok(animator(x)?.picture()))
    }

    /// Every state of the rollout at `x`, if the problem has rigid bodies.
    pub fn trajectory(&self, x: &[f64]) -> Result<Option<Trajectory>> {
        self.maneuver.as_ref().map(|maneuver| maneuver.trajectory(x)).transpose()
    }

    /// Where its rigid bodies are simulated otherwise than in MuJoCo.
    #[doc(hidden)]
    pub fn model_warnings(&self) -> Vec<String> {
        self.maneuver.as_ref().map(Maneuver::warnings).unwrap_or_default()
    }

    /// The text of the scene that it came from, and the model that the scene names.
    #[doc(hidden)]
    pub fn scene(&self) -> Option<(&str, Option<&Description>)> {
        Some((self.scene.as_deref()?, self.maneuver.as_ref().map(Maneuver::description)))
    }

    /// The inverse of [`scene`](Self::scene). With a model, it reads no file.
    #[doc(hidden)]
    pub fn from_scene(name: &str, text: &str, model: Option<&Description>) -> Result<Self, SceneError> {
        match model {
            Some(model) => scene::parse(name, text, Models::Read(model)),
            None => parse(name, text),
        }
    }
}

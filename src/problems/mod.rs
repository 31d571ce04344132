//! A loss together with a point and a σ, and the built-in ones.

mod analytic;
mod landmarks;
mod picture;

use std::path::Path;

use analytic::Analytic;
pub use landmarks::Landmarks;
pub use picture::{Picture, Shape, Trail};

use crate::rigid::{Description, Trajectory};
use crate::scene::{Maneuver, Models};
use crate::{Error, Loss, Program, Result, SceneError, Shot, Sigma, Smoothing, scene};

/// A loss, a point to look at it from, and a σ that suits it.
#[non_exhaustive]
pub struct Problem {
    /// Its name.
    pub name: String,
    /// The loss.
    pub loss: Box<dyn Loss + Send>,
    /// The point.
    pub point: Vec<f64>,
    /// The standard deviation of the noise.
    pub sigma: Sigma,
    /// The least and the greatest value, if there are any: one pair for all inputs, or one for each.
    pub bounds: Option<Vec<[f64; 2]>>,
    /// The shot behind the loss, if it is one.
    pub shot: Option<Shot>,
    /// What a map of its loss should show, if that is known.
    #[doc(hidden)]
    pub landmarks: Option<Landmarks>,
    /// The text of the scene that it came from.
    pub(crate) scene: Option<String>,
    pub(crate) maneuver: Option<Maneuver>,
    pub(crate) painter: Option<Box<Painter>>,
}

type Painter = dyn Fn(&[f64]) -> Result<Picture> + Send + Sync;

enum Source {
    Analytic(Analytic),
    Scene(&'static str),
    /// A scene and its model.
    Rigid(&'static str, &'static str),
}

const BUILT_IN: [(&str, &str, Source); 15] = [
    ("step", "1 if x > 0: plain AD gives 0", Source::Analytic(Analytic::Step)),
    ("ball-wall", "a throw that a wall may stop: a slope and a jump together", Source::Analytic(Analytic::BallWall)),
    ("triangle", "1 inside a triangle: AD and plain differences give 0", Source::Analytic(Analytic::Triangle)),
    (
        "triangle-distance",
        "squared distance to it: continuous, so pathwise is right",
        Source::Analytic(Analytic::TriangleDistance),
    ),
    ("triangle-overlap", "1 if a moving, turning triangle meets it", Source::Analytic(Analytic::TriangleOverlap)),
    (
        "pinball-bank",
        "a shot past 3 bumpers: plain AD points the wrong way",
        Source::Scene(include_str!("../../scenes/pinball-bank.toml")),
    ),
    (
        "crowded-table",
        "a shot past 4 bumpers: many boundaries, weak signal",
        Source::Scene(include_str!("../../scenes/crowded-table.toml")),
    ),
    (
        "steered-pinball",
        "pinball-bank with a kick before each step",
        Source::Scene(include_str!("../../scenes/steered-pinball.toml")),
    ),
    (
        "break",
        "a cue ball into a rack of ten, of which one must reach a target",
        Source::Scene(include_str!("../../scenes/break.toml")),
    ),
    (
        "two-balls",
        "a pushed ball strikes another: the time of impact makes AD right",
        Source::Scene(include_str!("../../scenes/two-balls.toml")),
    ),
    (
        "push",
        "a finger must move a puck that it does not touch: plain AD gives 0",
        Source::Rigid(include_str!("../../scenes/push.toml"), include_str!("../../scenes/push.xml")),
    ),
    (
        "hop",
        "controls that must move a one-legged robot forward",
        Source::Rigid(include_str!("../../scenes/hop.toml"), include_str!("../../scenes/hop.xml")),
    ),
    ("sphere", "1 inside a sphere: one curved boundary", Source::Analytic(Analytic::Sphere)),
    ("half-space", "1 if the sum is positive, plus a slope: one flat boundary", Source::Analytic(Analytic::HalfSpace)),
    ("staircase", "a sum of floors: jumps with no `if` in sight", Source::Analytic(Analytic::Staircase)),
];

impl Problem {
    /// A problem of your own.
    pub fn new(
        name: impl Into<String>,
        loss: impl Loss + Send + 'static,
        point: &[f64],
        sigma: impl Into<Sigma>,
    ) -> Self {
        Self {
            name: name.into(),
            loss: Box::new(loss),
            point: point.to_vec(),
            sigma: sigma.into(),
            bounds: None,
            shot: None,
            landmarks: None,
            scene: None,
            maneuver: None,
            painter: None,
        }
    }

    /// Says how to draw what happens at a point, so that a report can show it.
    pub fn with_picture(self, draw: impl Fn(&[f64]) -> Result<Picture> + Send + Sync + 'static) -> Self {
        Self { painter: Some(Box::new(draw)), ..self }
    }

    /// What happens at `x`, if the problem can be [drawn](Self::with_picture).
    pub fn picture(&self, x: &[f64]) -> Result<Option<Picture>> {
        self.painter.as_ref().map(|draw| draw(x)).transpose()
    }

    /// Every state of the rollout at `x`, if the problem has rigid bodies.
    pub fn trajectory(&self, x: &[f64]) -> Result<Option<Trajectory>> {
        self.maneuver.as_ref().map(|maneuver| maneuver.trajectory(x)).transpose()
    }

    /// The name of each built-in problem, and a line about it.
    pub fn catalogue() -> impl Iterator<Item = (&'static str, &'static str)> {
        BUILT_IN.iter().map(|(name, description, _)| (*name, *description))
    }

    /// The built-in problem with this name.
    pub fn built_in(name: &str) -> Result<Self> {
        let problem = match BUILT_IN.iter().find(|(known, ..)| *known == name) {
            Some((_, _, Source::Analytic(loss))) => {
                Ok(Self::new(name, Program::new(*loss), &loss.point(), loss.sigma()))
            }
            Some((_, _, Source::Scene(text))) => Self::parse(name, text).map_err(|error| Error::invalid(name, error)),
            Some((_, _, Source::Rigid(text, model))) => {
                scene::parse(name, text, Models::Text(model)).map_err(|error| Error::invalid(name, error))
            }
            None => {
                let names: Vec<_> = Self::catalogue().map(|(name, _)| name).collect();
                Err(Error::invalid(
                    format!("problem `{name}`"),
                    format!("is not built in; use one of {}", names.join(", ")),
                ))
            }
        };
        Ok(Self { landmarks: Landmarks::of(name), ..problem? })
    }

    /// The problem that a scene file describes.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, SceneError> {
        scene::load(path.as_ref())
    }

    /// The problem that the text of a scene file describes. A model that it names is read from the current folder.
    pub fn parse(name: &str, text: &str) -> Result<Self, SceneError> {
        scene::parse(name, text, Models::Folder(Path::new("")))
    }

    /// The text of the scene that it came from, and the model that the scene names.
    #[doc(hidden)]
    pub fn scene(&self) -> Option<(&str, Option<&Description>)> {
        Some((self.scene.as_deref()?, self.maneuver.as_ref().map(Maneuver::description)))
    }

    /// The inverse of [`scene`](Self::scene). With a model, it reads no file.
    #[doc(hidden)]
    pub fn from_scene(name: &str, text: &str, model: Option<&Description>) -> Result<Self, SceneError> {
        model.map_or_else(|| Self::parse(name, text), |model| scene::parse(name, text, Models::Read(model)))
    }

    /// Gaussian noise with this problem's σ.
    pub fn smoothing(&self) -> Smoothing {
        Smoothing::gaussian(self.sigma.clone())
    }
}

impl std::fmt::Debug for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Problem").field("name", &self.name).field("inputs", &self.point.len()).finish_non_exhaustive()
    }
}

//! A loss together with a point and a σ, and the built-in ones.

mod analytic;
mod landmarks;
mod picture;
mod scene_error;
#[cfg_attr(feature = "physics", path = "with_physics.rs")]
#[cfg_attr(not(feature = "physics"), path = "without_physics.rs")]
mod scenes;
pub(crate) mod triangle;

use std::path::Path;
use std::sync::Arc;

use analytic::Analytic;
pub use landmarks::Landmarks;
pub use picture::{Picture, Shape, Trail};
pub use scene_error::SceneError;

use crate::animation::Animation;
use crate::{Error, Loss, Program, Result, Sigma, Smoothing};

/// A loss, a point to look at it from, and a σ that suits it.
///
/// Scenes need the feature `physics`. Without it, asking for one is an error that says so.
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
    #[cfg(feature = "physics")]
    pub shot: Option<crate::Shot>,
    /// What a map of its loss should show, if that is known.
    #[doc(hidden)]
    pub landmarks: Option<Landmarks>,
    /// What it is about, or nothing.
    #[doc(hidden)]
    pub description: String,
    /// The text of the scene that it came from.
    #[cfg(feature = "physics")]
    pub(crate) scene: Option<String>,
    #[cfg(feature = "physics")]
    pub(crate) maneuver: Option<crate::scene::Maneuver>,
    pub(crate) painter: Option<Box<Painter>>,
    pub(crate) animator: Option<Arc<Animator>>,
}

type Painter = dyn Fn(&[f64]) -> Result<Picture> + Send + Sync;
type Animator = dyn Fn(&[f64]) -> Result<Animation> + Send + Sync;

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
            #[cfg(feature = "physics")]
            shot: None,
            landmarks: None,
            description: String::new(),
            #[cfg(feature = "physics")]
            scene: None,
            #[cfg(feature = "physics")]
            maneuver: None,
            painter: None,
            animator: None,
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

    /// How its rigid bodies move at `x`, if it has any.
    #[doc(hidden)]
    pub fn animation(&self, x: &[f64]) -> Result<Option<Animation>> {
        self.animator.as_ref().map(|animate| animate(x)).transpose()
    }

    /// What a map of its loss should call the two inputs, if that is known.
    #[doc(hidden)]
    pub fn input_labels(&self) -> Option<[&'static str; 2]> {
        scenes::input_labels(self)
    }

    /// The name of each built-in problem that this build has, and a line about it.
    pub fn catalogue() -> impl Iterator<Item = (&'static str, &'static str)> {
        BUILT_IN
            .iter()
            .filter(|(_, _, source)| cfg!(feature = "physics") || matches!(source, Source::Analytic(_)))
            .map(|(name, description, _)| (*name, *description))
    }

    /// The built-in problem with this name.
    pub fn built_in(name: &str) -> Result<Self> {
        let Some((_, description, source)) = BUILT_IN.iter().find(|(known, ..)| *known == name) else {
            let names: Vec<_> = Self::catalogue().map(|(name, _)| name).collect();
            let advice = format!("is not built in; use one of {}", names.join(", "));
            return Err(Error::invalid(format!("problem `{name}`"), advice));
        };
        let problem = match *source {
            Source::Analytic(loss) => Self::new(name, Program::new(loss), &loss.point(), loss.sigma()),
            Source::Scene(text) => scenes::built_in(name, text, None)?,
            Source::Rigid(text, model) => scenes::built_in(name, text, Some(model))?,
        };
        Ok(Self { landmarks: Landmarks::of(name), description: (*description).to_owned(), ..problem })
    }

    /// The problem that a scene file describes.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, SceneError> {
        scenes::load(path.as_ref())
    }

    /// The problem that the text of a scene file describes. A model that it names is read from the current folder.
    pub fn parse(name: &str, text: &str) -> Result<Self, SceneError> {
        scenes::parse(name, text)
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

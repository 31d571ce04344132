//! From a model and its states to an animation.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Animation, Body, Geom, Surface, Track, simplify, tessellate};
use crate::rigid::{self, Model, Shape, Trajectory};
use crate::{Error, Result};

/// More tracks than this would not be watched.
const MOST_TRACKS: usize = 64;
/// A slider has fewer pixels than this.
const MOST_FRAMES: usize = 2000;
/// The poses of all tracks together. They take 37 bytes each in a page.
const MOST_POSES: usize = 200_000;
/// The frames of a track however many poses that makes, so that it still moves smoothly.
const LEAST_FRAMES: usize = 100;
/// A coordinate beyond this is a simulation that blew up, and the `f32` of a page could not place a body there.
const FARTHEST: f64 = 1e6;
/// MuJoCo's viewer shows the groups up to this one at first.
const LAST_SHOWN_GROUP: i32 = 2;

impl Animation {
    /// `count` trajectories of `model` with `states` rows of `qpos` each, which `qpos` gives by trajectory and row.
    ///
    /// One that comes to a row that is not a pose ends there, and says so. It is an error if all start with one.
    pub fn new<'a>(
        model: &Model,
        count: usize,
        states: usize,
        qpos: &dyn Fn(usize, usize) -> &'a [f64],
    ) -> Result<Self> {
        if count == 0 || states == 0 {
            return Err(Error::invalid("the trajectory", "has no states"));
        }
        let mut animation = Self::of_shapes(model);
        let shown = count.min(MOST_TRACKS);
        if shown < count {
            animation.notes.push(format!("These are the first {shown} of {count} samples."));
        }
        let frames = (MOST_POSES / (shown * animation.bodies.len())).clamp(LEAST_FRAMES, MOST_FRAMES);
        let stride = (states - 1).div_ceil(frames).max(1);
        if stride > 1 {
            animation.notes.push(format!("One step in {stride} is shown."));
        }
        let mut failures = Vec::new();
        for sample in 0..shown {
            match track(model, states, stride, &|step| qpos(sample, step)) {
                Ok(track) => animation.tracks.push(Track { name: format!("sample {sample}"), ..track }),
                Err(cause) => failures.push((sample, cause)),
            }
        }
        if animation.tracks.is_empty() {
            return Err(Error::invalid("the first state", format_args!("cannot be drawn: {}", failures[0].1)));
        }
        let note = |(sample, cause)| format!("Sample {sample} is left out, since at its start {cause}.");
        animation.notes.extend(failures.into_iter().map(note));
        Ok(animation)
    }

    /// One trajectory of `model`.
    pub fn of(model: &Model, trajectory: &Trajectory) -> Result<Self> {
        Self::new(model, 1, trajectory.steps() + 1, &|_, step| trajectory.qpos(step))
    }

    /// All but the tracks.
    fn of_shapes(model: &Model) -> Self {
        let description = model.description();
        let mut bodies: Vec<Body> = Vec::new();
        let mut geoms = Vec::new();
        let mut surfaces: Vec<Surface> = Vec::new();
        let mut notes = Vec::new();
        let mut known = HashMap::new();
        for (number, body) in description.bodies.iter().enumerate() {
            let moves = !body.joints.is_empty() || bodies.get(body.parent).is_some_and(|parent| parent.moves);
            bodies.push(Body { name: name_of(number, body), moves, is_goal: false });
            for geom in &body.geoms {
                let surface = *known.entry(identity(&geom.shape)).or_insert_with(|| {
                    surfaces.push(tessellate::surface(&geom.shape, &mut notes));
                    surfaces.len() - 1
                });
                let [x, y, z] = geom.position;
                let length = geom.orientation.iter().fold(0.0, |length: f64, &part| length.hypot(part));
                let [w, i, j, k] = geom.orientation.map(|part| part / length);
                geoms.push(Geom {
                    name: geom.name.clone(),
                    body: number,
                    surface,
                    pose: [x, y, z, w, i, j, k],
                    rgba: geom.rgba,
                    is_hidden: geom.group > LAST_SHOWN_GROUP || geom.rgba.is_some_and(|[.., alpha]| alpha == 0.0),
                });
            }
        }
        // Otherwise nothing would be seen to move.
        if geoms.iter().all(|geom| geom.is_hidden || !bodies[geom.body].moves) {
            geoms.iter_mut().for_each(|geom| geom.is_hidden &= !bodies[geom.body].moves);
        }
        notes.extend(simplify::meshes(&mut surfaces, &geoms));
        let timestep = description.options.timestep;
        Self { bodies, geoms, surfaces, tracks: Vec::new(), timestep, view: None, targets: Vec::new(), notes }
    }
}

fn name_of(number: usize, body: &rigid::Body) -> String {
    let mut names = [&body.name].into_iter().chain(body.geoms.iter().map(|geom| &geom.name));
    names.find(|name| !name.is_empty()).cloned().unwrap_or_else(|| format!("body {number}"))
}

/// A text that equal shapes share.
fn identity(shape: &Shape) -> String {
    match shape {
        Shape::Mesh(mesh) => format!("{:p}", Arc::as_ptr(mesh)),
        Shape::HeightField(field) => format!("{:p}", Arc::as_ptr(field)),
        primitive => format!("{primitive:?}"),
    }
}

/// Every `stride`th state, and the last that is a pose. The error says what is wrong with the first.
fn track<'a>(model: &Model, states: usize, stride: usize, qpos: &dyn Fn(usize) -> &'a [f64]) -> Result<Track, String> {
    let fault = |step: usize| {
        let (index, number) = qpos(step).iter().enumerate().find(|(_, x)| x.is_nan() || x.abs() > FARTHEST)?;
        Some((step, format!("qpos[{index}] is {number:.3e}")))
    };
    let mut failure = (0..states).find_map(fault);
    let mut track = Track { name: String::new(), steps: Vec::new(), frames: Vec::new(), ending: None };
    let sound = failure.as_ref().map_or(states, |(step, _)| *step);
    for step in (0..sound).filter(|step| step % stride == 0 || step + 1 == sound) {
        match model.body_poses(qpos(step)) {
            Ok(poses) => track.frames.push(poses),
            Err(error) => {
                failure = Some((step, error.to_string()));
                break;
            }
        }
        track.steps.push(step);
    }
    match failure {
        Some((_, cause)) if track.steps.is_empty() => return Err(cause),
        Some((step, cause)) => track.ending = Some(format!("It ends early, since at step {step} {cause}.")),
        None => {}
    }
    Ok(track)
}

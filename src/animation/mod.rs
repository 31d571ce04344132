//! Rigid bodies in motion, as plain data to draw. The player and the report's pictures both start from it.

#[cfg(feature = "physics")]
mod model;
#[cfg(feature = "physics")]
mod outline;
#[cfg(feature = "physics")]
mod picture;
#[cfg(feature = "physics")]
mod simplify;
#[cfg(feature = "physics")]
mod tessellate;

/// A position, and a unit quaternion as `w, x, y, z`.
pub type Pose = [f64; 7];

/// A model's shapes, and one or more ways that its bodies went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Animation {
    /// Numbered as in the model.
    pub bodies: Vec<Body>,
    /// Numbered as in the model.
    pub geoms: Vec<Geom>,
    /// Geoms of one shape share one.
    pub surfaces: Vec<Surface>,
    /// At least one.
    pub tracks: Vec<Track>,
    /// The seconds from one step to the next.
    pub timestep: f64,
    /// The world's axes that run to the right and up in the best view, if that is known.
    pub view: Option<[usize; 2]>,
    /// Where the loss wants a body: a point, or a line along the one axis that it leaves free.
    pub targets: Vec<[Option<f64>; 3]>,
    /// How what is drawn falls short of the model or the states.
    pub notes: Vec<String>,
}

/// A body of an [`Animation`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Body {
    /// Its own name, or else that of a geom, or else its number.
    pub name: String,
    /// Whether a joint can move it.
    pub moves: bool,
    /// Whether a cost reads it.
    pub is_goal: bool,
}

/// A geom of an [`Animation`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Geom {
    /// Empty if it has none.
    pub name: String,
    /// The number of its body.
    pub body: usize,
    /// The number of its surface.
    pub surface: usize,
    /// In its body's frame.
    pub pose: Pose,
    /// Its colour and opacity, if the model gives them.
    pub rgba: Option<[f32; 4]>,
    /// Whether it is drawn only on request, as are the shapes that a robot collides with under its meshes.
    pub is_hidden: bool,
}

/// A shape as triangles, which run anticlockwise from outside.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Surface {
    /// What it stands for.
    pub kind: SurfaceKind,
    /// In the geom's frame.
    pub vertices: Vec<[f64; 3]>,
    /// The numbers of their corners.
    pub triangles: Vec<[u32; 3]>,
}

/// What a [`Surface`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SurfaceKind {
    /// The endless plane `z = 0`, which has no triangles.
    Plane,
    /// A convex shape, which is smooth wherever triangles share a vertex.
    Primitive,
    /// Flat triangles.
    Mesh,
    /// A height field, with its sides and base.
    Terrain,
}

/// One trajectory of an [`Animation`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Track {
    /// What tells it from the others.
    pub name: String,
    /// The step of each frame. There is at least one.
    pub steps: Vec<usize>,
    /// For each frame, the pose of each body.
    pub frames: Vec<Vec<Pose>>,
    /// Why it ends early, if it does.
    pub ending: Option<String>,
}

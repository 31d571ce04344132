//! Meshes.

use std::path::Path;
use std::sync::OnceLock;

use super::hull::Hull;
use super::mesh_file::{self, Triangle};
use super::{Bounds, Filling, Rotation, Solid, Vector};
use crate::error::{InvalidModel, require, require_numbers};
use crate::source::ReadError;

const MAX_VERTICES: usize = 1_000_000;

/// A list of vertices, which collides as their convex hull.
///
/// Its mass is the hull's too, unless it comes from MJCF, whose `inertia` decides.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(into = "saved::Saved", try_from = "saved::Saved"))]
pub struct Mesh {
    name: String,
    vertices: Vec<[f64; 3]>,
    /// Its faces, if it was given any. They are kept to draw it.
    triangles: Vec<[u32; 3]>,
    /// `None` if the mass is the hull's.
    solid: Option<Solid>,
    /// Only a shell may lie in a plane.
    is_flat: bool,
    /// Found when it is first needed: most vertices of a robot are only there to be seen.
    hull: OnceLock<Option<Hull>>,
}

impl Mesh {
    /// A mesh of 4 to 1,000,000 vertices.
    ///
    /// # Errors
    /// If a number is not finite, or the vertices lie in one plane.
    pub fn new(name: impl Into<String>, vertices: Vec<[f64; 3]>) -> Result<Self, InvalidModel> {
        Self::unweighed(name.into(), vertices)?.with_volume()
    }

    /// Reads the vertices of an OBJ, STL or MSH file, and multiplies them by `scale`.
    ///
    /// An STL file repeats a vertex for each of its triangles; the first copy is kept.
    ///
    /// # Errors
    /// If the file cannot be read, or [`Mesh::new`] refuses its vertices.
    pub fn load(name: impl Into<String>, path: impl AsRef<Path>, scale: [f64; 3]) -> Result<Self, ReadError> {
        let path = path.as_ref();
        let mut vertices = mesh_file::read(path, None)?.vertices;
        (rescale(&mut vertices, scale).and_then(|()| Self::new(name, vertices)))
            .map_err(|error| ReadError::new(Some(path), None, error))
    }

    /// A mesh whose mass is that of its triangles, or of its hull's if it has none or there is no `filling`.
    pub(crate) fn weighed(
        name: String,
        vertices: Vec<[f64; 3]>,
        triangles: &[Triangle],
        filling: Option<Filling>,
    ) -> Result<Self, InvalidModel> {
        let mut mesh = Self::unweighed(name, vertices)?;
        mesh.triangles = triangles.iter().map(|triangle| triangle.corners.map(|corner| corner as u32)).collect();
        if filling != Some(Filling::Shell) || triangles.is_empty() {
            mesh = mesh.with_volume()?;
        }
        mesh.solid = match filling {
            Some(filling) if !triangles.is_empty() => {
                let points: Vec<Vector> = mesh.vertices.iter().map(|&vertex| vertex.into()).collect();
                Some(Solid::filled(&points, triangles, filling))
            }
            Some(Filling::Shell) => mesh.hull().map(Hull::shell),
            _ => None,
        };
        Ok(mesh)
    }

    /// Whether its faces gave it a mass and an inertia.
    pub(crate) fn check_weight(&self) -> Result<(), InvalidModel> {
        let is_sound =
            |solid: Solid| solid.volume > 0.0 && solid.moments.iter().all(|moment| moment.is_finite() && *moment > 0.0);
        require(self.solid.is_none_or(is_sound), "inertia", || {
            "needs faces that enclose a volume and run anticlockwise from outside, unless it is \"convex\"".into()
        })
    }

    pub(crate) fn weigh_as_hull(&mut self) {
        self.solid = None;
    }

    fn unweighed(name: String, vertices: Vec<[f64; 3]>) -> Result<Self, InvalidModel> {
        let count = vertices.len();
        require((4..=MAX_VERTICES).contains(&count), "vertices", || {
            format!("must number from 4 to {MAX_VERTICES}, but number {count}")
        })?;
        require_numbers(vertices.as_flattened(), "vertices", "finite and at most 1e30 in size", |x| x.abs() <= 1e30)?;
        let is_flat = !Hull::exists(&vertices);
        Ok(Self { name, is_flat, vertices, triangles: Vec::new(), solid: None, hull: OnceLock::new() })
    }

    fn with_volume(self) -> Result<Self, InvalidModel> {
        require(!self.is_flat, "vertices", || "must enclose a volume, but lie in one plane".into())?;
        Ok(self)
    }

    /// The name, under which gradients report the vertices.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The vertices in the order given, scaled, in the frame of the geom.
    pub fn vertices(&self) -> &[[f64; 3]] {
        &self.vertices
    }

    /// The corners and the triangles that it is drawn with: its own faces, or else its hull's.
    #[doc(hidden)]
    pub fn surface(&self) -> (Vec<[f64; 3]>, Vec<[u32; 3]>) {
        if self.triangles.is_empty() {
            return self.hull().map(Hull::surface).unwrap_or_default();
        }
        (self.vertices.clone(), self.triangles.clone())
    }

    /// Whether it lies in a plane, and so has no hull to collide with.
    pub(crate) fn is_flat(&self) -> bool {
        self.is_flat
    }

    pub(super) fn hull(&self) -> Option<&Hull> {
        self.hull.get_or_init(|| Hull::new(&self.vertices)).as_ref()
    }

    pub(crate) fn solid(&self) -> Solid {
        let nothing =
            Solid { volume: 0.0, centre: Vector::zeros(), moments: [0.0; 3], orientation: Rotation::identity() };
        self.solid.or_else(|| Some(self.hull()?.solid)).unwrap_or(nothing)
    }

    /// The box around the vertices that has these axes.
    pub(crate) fn bounds_along(&self, axes: Rotation) -> Bounds {
        Bounds::along(&self.vertices.iter().map(|&vertex| vertex.into()).collect::<Vec<_>>(), axes)
    }
}

pub(crate) fn rescale(vertices: &mut [[f64; 3]], scale: [f64; 3]) -> Result<(), InvalidModel> {
    require_numbers(&scale, "scale", "finite and not zero", |factor| factor != 0.0)?;
    vertices.iter_mut().for_each(|vertex| *vertex = [0, 1, 2].map(|axis| vertex[axis] * scale[axis]));
    Ok(())
}

#[cfg(feature = "serde")]
mod saved {
    use nalgebra::Quaternion;

    use super::{InvalidModel, Mesh, Rotation, Solid, require};

    /// The volume, the centre, the moments, and their axes as `[x, y, z, w]`.
    type SavedSolid = (f64, [f64; 3], [f64; 3], [f64; 4]);

    #[derive(Debug, serde::Serialize, serde::Deserialize)]
    pub struct Saved(String, Vec<[f64; 3]>, #[serde(default)] Option<SavedSolid>, #[serde(default)] Vec<[u32; 3]>);

    impl From<Mesh> for Saved {
        fn from(mesh: Mesh) -> Self {
            let save =
                |solid: Solid| (solid.volume, solid.centre.into(), solid.moments, solid.orientation.coords.into());
            Self(mesh.name, mesh.vertices, mesh.solid.map(save), mesh.triangles)
        }
    }

    impl TryFrom<Saved> for Mesh {
        type Error = InvalidModel;

        fn try_from(Saved(name, vertices, solid, triangles): Saved) -> Result<Self, InvalidModel> {
            let is_whole = triangles.as_flattened().iter().all(|&corner| (corner as usize) < vertices.len());
            require(is_whole, "triangles", || "must have vertices as their corners".into())?;
            let Some((volume, centre, moments, axes)) = solid else {
                return Ok(Self { triangles, ..Self::new(name, vertices)? });
            };
            let orientation = Rotation::new_unchecked(Quaternion::from(axes));
            let solid = Some(Solid { volume, centre: centre.into(), moments, orientation });
            Ok(Self { solid, triangles, ..Self::unweighed(name, vertices)? })
        }
    }
}

//! Meshes.

use std::path::Path;

use super::hull::Hull;
use super::{Vector, mesh_file};
use crate::error::{InvalidModel, require, require_numbers};
use crate::source::ReadError;

const MAX_VERTICES: usize = 1_000_000;

/// A list of vertices. Its mass and its contacts are those of their convex hull.
#[derive(Clone, Debug)]
pub struct Mesh {
    name: String,
    vertices: Vec<[f64; 3]>,
    hull: Hull,
}

impl Mesh {
    /// A mesh of 4 to 1,000,000 vertices.
    ///
    /// # Errors
    /// If a number is not finite, or the vertices lie in one plane.
    pub fn new(name: impl Into<String>, vertices: Vec<[f64; 3]>) -> Result<Self, InvalidModel> {
        let count = vertices.len();
        require((4..=MAX_VERTICES).contains(&count), "vertices", || {
            format!("must number from 4 to {MAX_VERTICES}, but number {count}")
        })?;
        require_numbers(vertices.as_flattened(), "vertices", "finite and at most 1e30 in size", |x| x.abs() <= 1e30)?;
        let hull = Hull::new(&vertices).ok_or_else(|| InvalidModel {
            field: "vertices".into(),
            problem: "must enclose a volume, but lie in one plane".into(),
        })?;
        Ok(Self { name: name.into(), vertices, hull })
    }

    /// Reads the vertices of an OBJ file, or of an ASCII or binary STL file, and multiplies them by `scale`.
    ///
    /// An STL file repeats a vertex for each of its triangles; the first copy is kept.
    ///
    /// # Errors
    /// If the file cannot be read, or [`Mesh::new`] refuses its vertices.
    pub fn load(name: impl Into<String>, path: impl AsRef<Path>, scale: [f64; 3]) -> Result<Self, ReadError> {
        let path = path.as_ref();
        Self::scaled(name.into(), &mesh_file::vertices(path)?, scale)
            .map_err(|error| ReadError::new(Some(path), None, error))
    }

    pub(crate) fn scaled(name: String, vertices: &[[f64; 3]], scale: [f64; 3]) -> Result<Self, InvalidModel> {
        require_numbers(&scale, "scale", "finite and not zero", |factor| factor != 0.0)?;
        let scale = Vector::from(scale);
        Self::new(name, vertices.iter().map(|&vertex| Vector::from(vertex).component_mul(&scale).into()).collect())
    }

    /// The name, under which gradients report the vertices.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The vertices in the order given, scaled, in the frame of the geom.
    pub fn vertices(&self) -> &[[f64; 3]] {
        &self.vertices
    }

    /// Which vertices are corners of the hull, in ascending order.
    pub(crate) fn hull_vertices(&self) -> &[usize] {
        &self.hull.vertices
    }

    pub(super) fn hull(&self) -> &Hull {
        &self.hull
    }
}

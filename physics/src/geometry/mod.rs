//! Shapes, their masses and the distances between them, in plain `f64`.

mod height_field;
mod hull;
mod mesh;
mod mesh_file;
mod shape;
mod solid;
mod vector;

pub use height_field::HeightField;
pub use mesh::Mesh;
pub use shape::Shape;
pub(crate) use solid::{Solid, Tensor};
pub(crate) use vector::{Quaternion, Vector};

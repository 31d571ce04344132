//! Shapes, their masses and the distances between them, in plain `f64`.

mod distance;
mod height_field;
mod hull;
mod mesh;
mod mesh_file;
mod nearest;
mod shape;
mod solid;
mod surface;
mod vector;

pub(crate) use distance::{Placed, is_supported, separation, separation_with_jacobian};
pub use height_field::HeightField;
pub use mesh::Mesh;
pub use shape::Shape;
pub(crate) use solid::{Solid, Tensor};
pub(crate) use vector::{Quaternion, Vector};

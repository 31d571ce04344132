//! Shapes, their masses and the distances between them, in plain `f64`.

mod bounds;
mod distance;
pub(crate) mod elevation_file;
mod height_field;
mod hull;
mod mesh;
pub(crate) mod mesh_file;
mod nearest;
mod polygons;
mod shape;
mod shell;
mod solid;
mod surface;
mod tensor;
mod vector;

pub(crate) use bounds::Bounds;
pub(crate) use distance::{
    MOST_CONTACTS, Manifold, Placed, Request, is_supported, separation, separation_with_jacobian,
};
pub use height_field::HeightField;
pub use mesh::Mesh;
pub(crate) use mesh::rescale;
pub use shape::Shape;
pub(crate) use solid::{Filling, Solid};
pub(crate) use tensor::{Tensor, point_inertia, principal_axes, rotated_inertia};
pub(crate) use vector::{AXES, Directions, NO_ROTATION, Rotation, Vector, from_wxyz, rotation_about, to_wxyz};

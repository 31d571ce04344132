//! The shapes that a geom can have.

use std::sync::Arc;

use super::{HeightField, Mesh};

/// A shape in its own frame. All but the height field are convex.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Shape {
    /// All of space below `z = 0`.
    Plane,
    /// Terrain over a rectangle.
    #[cfg_attr(feature = "serde", serde(skip))]
    HeightField(Arc<HeightField>),
    /// A ball about the origin.
    Sphere {
        /// The radius.
        radius: f64,
    },
    /// The points within `radius` of a segment along z.
    Capsule {
        /// The radius.
        radius: f64,
        /// Half the length of the segment, without the caps.
        half_length: f64,
    },
    /// An ellipsoid about the origin.
    Ellipsoid {
        /// The radii along x, y and z.
        radii: [f64; 3],
    },
    /// A cylinder along z.
    Cylinder {
        /// The radius.
        radius: f64,
        /// Half the length.
        half_length: f64,
    },
    /// A box about the origin.
    Box {
        /// Half the sides along x, y and z.
        half_sizes: [f64; 3],
    },
    /// The convex hull of a mesh.
    #[cfg_attr(feature = "serde", serde(skip))]
    Mesh(Arc<Mesh>),
}

impl Shape {
    /// The shape of lower rank is the first of a contact's two.
    pub(crate) fn rank(&self) -> usize {
        match self {
            Self::Plane => 0,
            Self::HeightField(_) => 1,
            Self::Sphere { .. } => 2,
            Self::Capsule { .. } => 3,
            Self::Ellipsoid { .. } => 4,
            Self::Cylinder { .. } => 5,
            Self::Box { .. } => 6,
            Self::Mesh(_) => 7,
        }
    }

    /// MJCF's names of the types, by rank.
    pub(crate) const KINDS: [&str; 8] =
        ["plane", "hfield", "sphere", "capsule", "ellipsoid", "cylinder", "box", "mesh"];

    /// MJCF's name of the type.
    pub(crate) fn kind(&self) -> &'static str {
        Self::KINDS[self.rank()]
    }

    /// MJCF's size numbers, padded with zeros. A mesh's are scales along its axes.
    pub(crate) fn size(&self) -> [f64; 3] {
        match *self {
            Self::Plane | Self::HeightField(_) => [0.0; 3],
            Self::Sphere { radius } => [radius, 0.0, 0.0],
            Self::Capsule { radius, half_length } | Self::Cylinder { radius, half_length } => {
                [radius, half_length, 0.0]
            }
            Self::Ellipsoid { radii: size } | Self::Box { half_sizes: size } => size,
            Self::Mesh(_) => [1.0; 3],
        }
    }

    /// How many of the size numbers mean something.
    pub(crate) fn size_count(&self) -> usize {
        match self {
            Self::Plane | Self::HeightField(_) => 0,
            Self::Sphere { .. } => 1,
            Self::Capsule { .. } | Self::Cylinder { .. } => 2,
            Self::Ellipsoid { .. } | Self::Box { .. } | Self::Mesh(_) => 3,
        }
    }
}

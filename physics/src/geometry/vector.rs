//! The types of `nalgebra` that geometry uses, and its conventions for directions and rotations.

use nalgebra::{Quaternion, Unit, UnitQuaternion, Vector3};

/// A point or a direction.
pub(crate) type Vector = Vector3<f64>;
pub(crate) type Rotation = UnitQuaternion<f64>;

pub(crate) const AXES: [Vector; 3] =
    [Vector::new(1.0, 0.0, 0.0), Vector::new(0.0, 1.0, 0.0), Vector::new(0.0, 0.0, 1.0)];

/// The identity, as `[w, x, y, z]`.
pub(crate) const NO_ROTATION: [f64; 4] = [1.0, 0.0, 0.0, 0.0];

/// Beyond this cosine with x, a unit vector takes its first tangent from y. Either way the axis is 45° or so from it.
const NEAR_X: f64 = 0.7;

pub(crate) trait Directions: Sized {
    /// The unit vector along it, unless the squared length is zero, subnormal or not finite.
    fn direction(self) -> Option<Self>;

    /// What is left without the part along the unit vector `direction`.
    fn across(self, direction: Self) -> Self;

    /// Two unit vectors that make a right-handed frame with this unit vector.
    fn tangents(self) -> [Self; 2];
}

impl Directions for Vector {
    #[inline]
    fn direction(self) -> Option<Self> {
        let squared = self.norm_squared();
        squared.is_normal().then(|| self * squared.sqrt().recip())
    }

    #[inline]
    fn across(self, direction: Self) -> Self {
        self - direction * self.dot(&direction)
    }

    #[inline]
    fn tangents(self) -> [Self; 2] {
        let first = AXES[usize::from(self.x.abs() > NEAR_X)].across(self);
        let first = first * first.norm().recip();
        [first, self.cross(&first)]
    }
}

/// The rotation by `angle` about the unit vector `axis`.
pub(crate) fn rotation_about(axis: Vector, angle: f64) -> Rotation {
    Rotation::from_axis_angle(&Unit::new_unchecked(axis), angle)
}

/// The rotation of a quaternion of any length but zero. Models put `w` first, where `nalgebra` stores it last.
pub(crate) fn from_wxyz([w, x, y, z]: [f64; 4]) -> Rotation {
    Rotation::new_normalize(Quaternion::new(w, x, y, z))
}

pub(crate) fn to_wxyz(rotation: Rotation) -> [f64; 4] {
    [rotation.w, rotation.i, rotation.j, rotation.k]
}

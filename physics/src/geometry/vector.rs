//! Vectors and quaternions of plain numbers.

use std::array::from_fn;
use std::ops::{Add, Div, Index, Mul, Neg, Sub};

/// A point or a direction.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Vector(pub [f64; 3]);

impl Vector {
    pub const ZERO: Self = Self([0.0; 3]);
    pub const AXES: [Self; 3] = [Self([1.0, 0.0, 0.0]), Self([0.0, 1.0, 0.0]), Self([0.0, 0.0, 1.0])];

    #[inline]
    pub fn dot(self, other: Self) -> f64 {
        self[0] * other[0] + self[1] * other[1] + self[2] * other[2]
    }

    #[inline]
    pub fn cross(self, other: Self) -> Self {
        let ([a, b, c], [x, y, z]) = (self.0, other.0);
        Self([b * z - c * y, c * x - a * z, a * y - b * x])
    }

    /// The product, entry by entry.
    #[inline]
    pub fn times(self, other: Self) -> Self {
        Self([self[0] * other[0], self[1] * other[1], self[2] * other[2]])
    }

    #[inline]
    pub fn squared(self) -> f64 {
        self.dot(self)
    }

    #[inline]
    pub fn length(self) -> f64 {
        self.squared().sqrt()
    }

    /// The direction, unless the length is zero or not finite.
    #[inline]
    pub fn unit(self) -> Option<Self> {
        let squared = self.squared();
        squared.is_normal().then(|| self * squared.sqrt().recip())
    }

    /// What is left without the part along the unit vector `direction`.
    #[inline]
    pub fn across(self, direction: Self) -> Self {
        self - direction * self.dot(direction)
    }

    /// Two unit vectors that make a right-handed frame with this unit vector.
    #[inline]
    pub fn tangents(self) -> [Self; 2] {
        let first = Self::AXES[usize::from(self[0].abs() > 0.7)].across(self);
        let first = first * first.length().recip();
        [first, self.cross(first)]
    }
}

impl Index<usize> for Vector {
    type Output = f64;

    #[inline]
    fn index(&self, axis: usize) -> &f64 {
        &self.0[axis]
    }
}

impl Add for Vector {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self([self[0] + other[0], self[1] + other[1], self[2] + other[2]])
    }
}

impl Sub for Vector {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self([self[0] - other[0], self[1] - other[1], self[2] - other[2]])
    }
}

impl Neg for Vector {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self([-self[0], -self[1], -self[2]])
    }
}

impl Mul<f64> for Vector {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f64) -> Self {
        Self([self[0] * factor, self[1] * factor, self[2] * factor])
    }
}

impl Div<f64> for Vector {
    type Output = Self;

    #[inline]
    fn div(self, divisor: f64) -> Self {
        Self([self[0] / divisor, self[1] / divisor, self[2] / divisor])
    }
}

/// A rotation, `[w, x, y, z]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Quaternion(pub [f64; 4]);

impl Quaternion {
    pub const IDENTITY: Self = Self([1.0, 0.0, 0.0, 0.0]);

    /// The turn by `angle` about the unit vector `axis`.
    pub fn turn(axis: Vector, angle: f64) -> Self {
        let (sin, cos) = (angle / 2.0).sin_cos();
        Self([cos, axis[0] * sin, axis[1] * sin, axis[2] * sin])
    }

    /// The rotation that takes x, y and z to three orthonormal axes.
    pub fn from_axes([x, y, z]: [Vector; 3]) -> Self {
        // The rows of 4qqᵀ. The one with the largest diagonal entry is the most accurate multiple of q.
        let rows = [
            [1.0 + x[0] + y[1] + z[2], y[2] - z[1], z[0] - x[2], x[1] - y[0]],
            [y[2] - z[1], 1.0 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2]],
            [z[0] - x[2], x[1] + y[0], 1.0 - x[0] + y[1] - z[2], y[2] + z[1]],
            [x[1] - y[0], z[0] + x[2], y[2] + z[1], 1.0 - x[0] - y[1] + z[2]],
        ];
        // MuJoCo's choice of row, which decides the sign of a free joint's first quaternion.
        let largest = (1..4).rev().reduce(|best, i| if rows[i][i] > rows[best][best] { i } else { best });
        Self(rows[largest.filter(|_| rows[0][0] <= 1.0).unwrap_or(0)]).normalized()
    }

    pub fn length(self) -> f64 {
        self.0.iter().map(|part| part * part).sum::<f64>().sqrt()
    }

    pub fn normalized(self) -> Self {
        let length = self.length();
        Self(self.0.map(|part| part / length))
    }

    /// A vector turned by this unit quaternion.
    pub fn rotate(self, vector: Vector) -> Vector {
        let [w, x, y, z] = self.0;
        let twice = Vector([x, y, z]).cross(vector) * 2.0;
        vector + twice * w + Vector([x, y, z]).cross(twice)
    }

    /// Where this unit quaternion takes x, y and z.
    pub fn axes(self) -> [Vector; 3] {
        from_fn(|axis| self.rotate(Vector::AXES[axis]))
    }
}

impl Mul for Quaternion {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let ([a, b, c, d], [w, x, y, z]) = (self.0, other.0);
        Self([
            a * w - b * x - c * y - d * z,
            a * x + b * w + c * z - d * y,
            a * y - b * z + c * w + d * x,
            a * z + b * y - c * x + d * w,
        ])
    }
}

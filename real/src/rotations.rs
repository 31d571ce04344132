//! 3 × 3 matrices and quaternions.

use std::ops::{Add, Mul, Sub};

use mollifier_macros::inlined;

use crate::backend::Machine;
use crate::{Backend, IntoReal, Mask, Real, Select, Vec3, fused};

/// A 3 × 3 matrix.
#[derive(Clone, Copy, Debug, Select)]
pub struct Mat3<B: Backend> {
    /// The rows, from the top.
    pub rows: [Vec3<B>; 3],
}

/// A quaternion `w + xi + yj + zk`. One of length 1 is a rotation.
#[derive(Clone, Copy, Debug, Select)]
pub struct Quat<B: Backend> {
    /// The real part.
    pub w: Real<B>,
    /// The imaginary parts.
    pub v: Vec3<B>,
}

#[inlined]
impl<B: Backend> Mat3<B> {
    /// The matrix with these rows.
    pub fn from_rows(x: impl Into<Vec3<B>>, y: impl Into<Vec3<B>>, z: impl Into<Vec3<B>>) -> Self {
        Self { rows: [x.into(), y.into(), z.into()] }
    }

    /// The matrix with this diagonal.
    pub fn diagonal(diagonal: impl Into<Vec3<B>>) -> Self {
        let d = diagonal.into();
        Self::from_rows(Vec3::new(d.x, 0.0, 0.0), Vec3::new(0.0, d.y, 0.0), Vec3::new(0.0, 0.0, d.z))
    }

    /// The identity.
    pub fn identity() -> Self {
        Self::diagonal([1.0; 3])
    }

    /// The transpose.
    pub fn transpose(self) -> Self {
        let [a, b, c] = self.rows;
        Self::from_rows([a.x, b.x, c.x], [a.y, b.y, c.y], [a.z, b.z, c.z])
    }

    /// The determinant.
    pub fn determinant(self) -> Real<B> {
        self.rows[0].dot(self.rows[1].cross(self.rows[2]))
    }

    /// The inverse. A singular matrix gives numbers that are not finite.
    pub fn inverse(self) -> Self {
        let [a, b, c] = self.rows;
        Self::from_rows(b.cross(c), c.cross(a), a.cross(b)).transpose() * self.determinant().recip()
    }
}

#[inlined]
impl<B: Backend> Add for Mat3<B> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_rows(self.rows[0] + other.rows[0], self.rows[1] + other.rows[1], self.rows[2] + other.rows[2])
    }
}

#[inlined]
impl<B: Backend> Sub for Mat3<B> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::from_rows(self.rows[0] - other.rows[0], self.rows[1] - other.rows[1], self.rows[2] - other.rows[2])
    }
}

#[inlined]
impl<B: Backend, T: IntoReal<B>> Mul<T> for Mat3<B> {
    type Output = Self;

    fn mul(self, scale: T) -> Self {
        Self::from_rows(self.rows[0] * scale, self.rows[1] * scale, self.rows[2] * scale)
    }
}

#[inlined]
impl<B: Backend> Mul<Vec3<B>> for Mat3<B> {
    type Output = Vec3<B>;

    fn mul(self, v: Vec3<B>) -> Vec3<B> {
        if B::FUSES {
            return fused::transformed(&self, &v);
        }
        Vec3::new(self.rows[0].dot(v), self.rows[1].dot(v), self.rows[2].dot(v))
    }
}

#[inlined]
impl<B: Backend> Mul for Mat3<B> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let columns = other.transpose();
        Self::from_rows(columns * self.rows[0], columns * self.rows[1], columns * self.rows[2])
    }
}

#[inlined]
impl<B: Backend> Quat<B> {
    /// The quaternion with these parts.
    pub fn new(w: impl IntoReal<B>, v: impl Into<Vec3<B>>) -> Self {
        Self { w: w.into_real(), v: v.into() }
    }

    /// No rotation.
    pub fn identity() -> Self {
        Self::new(1.0, [0.0; 3])
    }

    /// The rotation by `angle` radians about an `axis` of length 1.
    pub fn from_axis_angle(axis: impl Into<Vec3<B>>, angle: impl IntoReal<B>) -> Self {
        let (sin, cos) = (angle.into_real() * 0.5).sin_cos();
        Self::new(cos, axis.into() * sin)
    }

    /// The rotation about `vector` by its length. Its derivative is right at the zero vector too.
    pub fn from_rotation_vector(vector: Vec3<B>) -> Self {
        let square = vector.norm_squared();
        let small = Mask::<B>(square.detach().0.less(B::Plain::splat(1e-4)));
        let angle = small.select(1.0, square).sqrt();
        let (sin, cos) = (angle * 0.5).sin_cos();
        let w = small.select(1.0 + square * (square * (1.0 / 384.0 - square / 46080.0) - 0.125), cos);
        Self::new(w, vector * small.select(0.5 + square * (square / 3840.0 - 1.0 / 48.0), sin / angle))
    }

    /// The conjugate, which for a rotation is the inverse.
    pub fn conjugate(self) -> Self {
        Self::new(self.w, -self.v)
    }

    /// The quaternion of length 1 in this direction.
    pub fn normalize(self) -> Self {
        let scale = (self.w * self.w + self.v.norm_squared()).sqrt().recip();
        Self::new(self.w * scale, self.v * scale)
    }

    /// `vector`, rotated.
    pub fn rotate(self, vector: impl Into<Vec3<B>>) -> Vec3<B> {
        let vector = vector.into();
        let twice = self.v.cross(vector) * 2.0;
        vector + twice * self.w + self.v.cross(twice)
    }

    /// The matrix of the rotation.
    pub fn to_matrix(self) -> Mat3<B> {
        if B::FUSES {
            return fused::rotation(&self);
        }
        let (w, Vec3 { x, y, z }, twice) = (self.w, self.v, self.v * 2.0);
        let xx = twice.x * x;
        let yy = twice.y * y;
        let zz = twice.z * z;
        let xy = twice.x * y;
        let xz = twice.x * z;
        let yz = twice.y * z;
        let Vec3 { x: wx, y: wy, z: wz } = twice * w;
        Mat3::from_rows(
            [1.0 - yy - zz, xy - wz, xz + wy],
            [xy + wz, 1.0 - xx - zz, yz - wx],
            [xz - wy, yz + wx, 1.0 - xx - yy],
        )
    }
}

#[inlined]
impl<B: Backend> Mul for Quat<B> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        if B::FUSES {
            return fused::composed(&self, &other);
        }
        Self::new(self.w * other.w - self.v.dot(other.v), other.v * self.w + self.v * other.w + self.v.cross(other.v))
    }
}

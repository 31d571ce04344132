//! Motions, forces and inertias of rigid bodies, in world axes and about a point that each tree chooses.

use std::ops::{Add, AddAssign, Mul};

use mollifier_real::{Backend, Mat3, Real, Select, Vec3, branchy};

use super::numbers::constant_vector;

/// An angular velocity and the velocity at the reference point, or a torque about that point and a force.
#[derive(Clone, Copy, Debug, Select)]
pub struct Spatial<B: Backend> {
    pub angular: Vec3<B>,
    pub linear: Vec3<B>,
}

#[branchy]
impl<B: Backend> Spatial<B> {
    pub fn zero() -> Self {
        Self { angular: Vec3::zero(), linear: Vec3::zero() }
    }

    pub fn constant(value: &Spatial<B::Plain>) -> Self {
        Self { angular: constant_vector(value.angular), linear: constant_vector(value.linear) }
    }

    pub fn detach(&self) -> Spatial<B::Plain> {
        Spatial { angular: self.angular.detach(), linear: self.linear.detach() }
    }

    /// A force through the point at `offset`.
    pub fn force_at(offset: Vec3<B>, force: Vec3<B>) -> Self {
        Self { angular: offset.cross(force), linear: force }
    }

    /// The velocity of the point at `offset`.
    pub fn at(&self, offset: Vec3<B>) -> Vec3<B> {
        self.linear + self.angular.cross(offset)
    }

    /// The power of a force along a motion.
    pub fn dot(&self, other: &Self) -> Real<B> {
        self.angular.dot(other.angular) + self.linear.dot(other.linear)
    }

    /// How fast a motion changes as this one carries it along.
    pub fn carry_motion(&self, motion: &Self) -> Self {
        let linear = self.angular.cross(motion.linear) + self.linear.cross(motion.angular);
        Self { angular: self.angular.cross(motion.angular), linear }
    }
}

#[branchy]
impl<B: Backend> Add for Spatial<B> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { angular: self.angular + other.angular, linear: self.linear + other.linear }
    }
}

#[branchy]
impl<B: Backend> AddAssign for Spatial<B> {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[branchy]
impl<B: Backend> Mul<Real<B>> for Spatial<B> {
    type Output = Self;

    fn mul(self, scale: Real<B>) -> Self {
        Self { angular: self.angular * scale, linear: self.linear * scale }
    }
}

/// The tensor among a body's ten inertia numbers.
#[branchy]
pub fn tensor<B: Backend>(numbers: &[Real<B>; 10]) -> Mat3<B> {
    let [_, _, _, _, xx, yy, zz, xy, xz, yz] = *numbers;
    Mat3::from_rows([xx, xy, xz], [xy, yy, yz], [xz, yz, zz])
}

/// A mass, with its first and second moments about the reference point.
#[derive(Clone, Copy, Debug, Select)]
pub struct Mass<B: Backend> {
    pub mass: Real<B>,
    pub moment: Vec3<B>,
    /// The tensor's `xx, yy, zz`, and its `xy, xz, yz`.
    diagonal: Vec3<B>,
    products: Vec3<B>,
}

#[branchy]
impl<B: Backend> Mass<B> {
    pub fn zero() -> Self {
        Self { mass: 0.0, moment: Vec3::zero(), diagonal: Vec3::zero(), products: Vec3::zero() }
    }

    /// A body with these ten numbers, turned by `rotation`, whose centre of mass is at `centre`.
    #[inline(always)]
    pub fn placed(numbers: &[Real<B>; 10], rotation: &Mat3<B>, centre: Vec3<B>) -> Self {
        let (mass, own, [a, b, c]) = (numbers[0], tensor(numbers), rotation.rows);
        let first = own * a;
        let second = own * b;
        let moment = centre * mass;
        let (x, y, z) = (moment.x * centre.x, moment.y * centre.y, moment.z * centre.z);
        let xy = first.dot(b) - moment.x * centre.y;
        let xz = first.dot(c) - moment.x * centre.z;
        let yz = second.dot(c) - moment.y * centre.z;
        let xx = first.dot(a) + (y + z);
        let yy = second.dot(b) + (x + z);
        let zz = (own * c).dot(c) + (x + y);
        Self { mass, moment, diagonal: Vec3::new(xx, yy, zz), products: Vec3::new(xy, xz, yz) }
    }

    pub fn detach(&self) -> Mass<B::Plain> {
        Mass {
            mass: self.mass.detach(),
            moment: self.moment.detach(),
            diagonal: self.diagonal.detach(),
            products: self.products.detach(),
        }
    }

    pub fn tensor(&self) -> Mat3<B> {
        let Vec3 { x: xx, y: yy, z: zz } = self.diagonal;
        let Vec3 { x: xy, y: xz, z: yz } = self.products;
        Mat3::from_rows([xx, xy, xz], [xy, yy, yz], [xz, yz, zz])
    }

    /// The momentum of a motion.
    pub fn times(&self, motion: &Spatial<B>) -> Spatial<B> {
        Spatial {
            angular: self.tensor() * motion.angular + self.moment.cross(motion.linear),
            linear: motion.linear * self.mass - self.moment.cross(motion.angular),
        }
    }

    pub fn join(&mut self, other: &Self) {
        self.mass += other.mass;
        self.moment += other.moment;
        self.diagonal += other.diagonal;
        self.products += other.products;
    }
}

//! Small helpers over the library's numbers.

use mollifier_real::{Backend, IntoReal, Mask, Quat, Real, Vec3, Vector, branchy};

/// A squared length below this has no direction.
pub const TINY: f64 = 1e-30;

/// `a < b`, for a choice that makes no jump, and so is not recorded as a condition.
#[branchy]
pub fn below<B: Backend>(a: Real<B>, b: impl IntoReal<B>) -> Mask<B> {
    let (a, b): (Real<B::Plain>, Real<B::Plain>) = (a.detach(), b.into_real().detach());
    Mask::from_detached(a < b)
}

/// The first number in `f64`, and the second in `f32`.
#[branchy]
pub fn by_precision<B: Backend>(double: f64, single: f64) -> Real<B> {
    let one = Real::<B>::from(1.0);
    below(one, one + 1e-10).select(double, single)
}

#[inline(never)]
pub fn zeros<B: Backend>(len: usize) -> Vec<Real<B>> {
    vec![Real::default(); len]
}

/// Zeros, of which there are at least `len`, since buffers of a few lengths are easier to reuse.
#[branchy]
pub fn padded<B: Backend>(len: usize) -> Vector<B> {
    Vector::zeros(len.next_multiple_of((len.next_power_of_two() / 4).max(8)))
}

#[branchy]
#[inline(never)]
pub fn constants<B: Backend>(values: &[Real<B::Plain>]) -> Vector<B> {
    Vector::from_fn(values.len(), |i| constant::<B>(values[i]))
}

#[branchy]
pub fn constant<B: Backend>(value: Real<B::Plain>) -> Real<B> {
    Real::with_derivative(value, &[])
}

#[branchy]
pub fn constant_vector<B: Backend>(value: Vec3<B::Plain>) -> Vec3<B> {
    Vec3::new(constant::<B>(value.x), constant::<B>(value.y), constant::<B>(value.z))
}

#[branchy]
pub fn pick<B: Backend>(on: Mask<B>, yes: Vec3<B>, no: Vec3<B>) -> Vec3<B> {
    Vec3::new(on.select(yes.x, no.x), on.select(yes.y, no.y), on.select(yes.z, no.z))
}

/// The length and the direction of a vector. One that is too short has length 0 and the direction `fallback`.
#[branchy]
#[inline(never)]
pub fn polar<B: Backend>(vector: &Vec3<B>, fallback: &Vec3<B>) -> (Real<B>, Vec3<B>) {
    let square = vector.norm_squared();
    let is_short = below(square, TINY);
    let length = is_short.select(1.0, square).sqrt();
    (is_short.select(0.0, length), pick(is_short, *fallback, vector * length.recip()))
}

/// The first three numbers.
#[branchy]
pub fn vector<B: Backend>(numbers: &[Real<B>]) -> Vec3<B> {
    Vec3::new(numbers[0], numbers[1], numbers[2])
}

/// The first four numbers, scaled to length 1.
#[branchy]
#[inline(never)]
pub fn unit_quaternion<B: Backend>(numbers: &[Real<B>]) -> Quat<B> {
    Quat::new(numbers[0], vector(&numbers[1..])).normalize()
}

/// The rotation vector of a unit quaternion, no longer than π.
#[branchy]
#[inline(never)]
pub fn logarithm<B: Backend>(turn: &Quat<B>) -> Vec3<B> {
    let square = turn.v.norm_squared();
    let is_small = below(square, 1e-6);
    let (sin, cos) = (is_small.select(1.0, square).sqrt(), is_small.select(turn.w, 1.0));
    let ratio = square / (cos * cos);
    let series = (1.0 + ratio * (ratio / 5.0 - 1.0 / 3.0)) / cos;
    // The vector flips at half a turn, which `signum` records as a jump.
    let exact = (std::f64::consts::FRAC_PI_2 - (turn.w.abs() / sin).atan()) * turn.w.signum() / sin;
    turn.v * (2.0 * is_small.select(series, exact))
}

//! `Real` and what is built from it, on one back end. Frozen: never edit this file. See docs/stability.md.

use std::cmp::Ordering;
use std::f64::consts::FRAC_PI_2;

use mollifier::{Cholesky, Count, IntoReal, Key, Mask, Mat3, Matrix, Maybe, Quat, Real, Vec2, Vec3, Vector};

use crate::support::*;

type R = Real<f64>;

#[track_caller]
fn check(found: &[R], expected: &[f64]) {
    assert_close(&found.iter().map(|x| x.to_f64()).collect::<Vec<_>>(), expected, EXACT);
}

#[test]
fn functions_are_those_of_f64() {
    macro_rules! same {
        ($x:literal: $($name:ident($($argument:expr),*))*) => {
            $(check(&[R::from($x).$name($($argument),*)], &[f64::$name($x $(, $argument)*)]);)*
        };
    }
    same!(0.3: acos() asin() atan() cbrt() cos() cosh() exp() exp_m1() ln() ln_1p() log10() log2() recip() sin() sinh());
    same!(0.3: sqrt() tan() tanh() to_degrees() to_radians() atan2(-2.0) hypot(0.4) mul_add(2.0, 1.0) powf(1.5) powi(3));
    same!(-2.7: abs() ceil() floor() fract() round() signum() trunc() clamp(-1.0, 1.0) copysign(1.0) max(1.0) min(1.0));
    same!(-2.7: rem_euclid(2.0));
    let (sin, cos) = R::from(0.3).sin_cos();
    check(&[sin, cos], &[0.3f64.sin(), 0.3f64.cos()]);
    assert!(bool::from(R::from(f64::NAN).is_nan()) && bool::from(sin.is_finite()));
}

#[test]
fn operators_mix_with_f64() {
    let x: R = IntoReal::into_real(6.0);
    check(&[x + 1.0, 1.0 - x, &x * x, 3.0 / &x, x % 4.0, -x, R::default()], &[7.0, -5.0, 36.0, 0.5, 2.0, -6.0, 0.0]);
    let mut y = x;
    y += x;
    y -= 2.0;
    y *= &x;
    y /= 4.0;
    y %= 8.0;
    check(&[y, [x, y].iter().sum(), [x, y].into_iter().product()], &[7.0, 13.0, 42.0]);
    assert!(x < y && x == 6.0 && 7.0 >= y && x.total_cmp(&y) == Ordering::Less && x.to_index() == 6);
    let largest: Key<f64> = x.key().max(y.key());
    check(&[largest.value(), R::with_derivative(x.detach(), &[(y, 1.0.into())])], &[7.0, 6.0]);
    assert!(!R::HAS_DERIVATIVE && !R::is_differentiating());
    assert_eq!(format!("{x:.1} {x:e}"), "6.0 6e0");
}

#[test]
fn masks_counts_and_options() {
    let yes = Mask::<f64>::from(true);
    let no = Mask::from_detached((!yes).detach());
    assert!(bool::from((yes | no) & (true ^ no)) && yes.might_hold() && !bool::from(Mask::<f64>::default()));
    check(&[yes.select(1.0, 2.0), no.select(1.0, 2.0), yes.into()], &[1.0, 2.0, 1.0]);

    let mut count = Count::<f64>::from(7);
    count += 2;
    let counts = [count / 2, count % 2, 2 * count - 1, -count, count.min(3), count.max(3), Count::default()];
    check(&counts.map(R::from), &[4.0, 1.0, 17.0, -9.0, 3.0, 9.0, 0.0]);

    let some: Maybe<f64, R> = yes.then_some(R::from(2.0));
    let none = Maybe::<f64, R>::none();
    assert!(bool::from(some.is_some() & none.is_none()) && Option::<R>::from(none).is_none());
    let converted = Maybe::<f64, R>::from(Some(R::from(3.0)));
    check(&[some.map(|x| x * x).unwrap_or(0.0), none.unwrap_or(5.0), converted.map_or(0.0, |x| -x)], &[4.0, 5.0, -3.0]);
}

#[test]
fn vectors_and_rotations() {
    let v = Vec2::<f64>::new(3.0, 4.0);
    check(&[v.norm(), v.norm_squared(), v.dot([1.0, 1.0]), v.cross([1.0, 0.0])], &[5.0, 25.0, 7.0, -4.0]);
    check(&(v.normalize() + v.rotate(FRAC_PI_2) - Vec2::zero()).detach().to_array(), &[-3.4, 3.8]);
    let Vec2 { x, y } = -(2.0 * v) / 4.0;
    let w = Vec3 { x, y, z: 0.0.into() } * -2.0;
    check(&[w.norm(), w.norm_squared(), w.dot(Vec3::new(1.0, 1.0, 1.0))], &[5.0, 25.0, 7.0]);
    check(&(w.normalize() + w.cross([0.0, 0.0, 1.0]) - Vec3::zero()).detach().to_array(), &[4.6, -2.2, 0.0]);

    let shear = Mat3::<f64>::from_rows([1.0, 1.0, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 3.0]);
    check(&[shear.determinant()], &[6.0]);
    check(&(shear.transpose() * w).to_array(), &[3.0, 11.0, 0.0]);
    let Mat3 { rows } = shear * shear.inverse() + Mat3::diagonal([1.0, 2.0, 3.0]) * 2.0 - Mat3::identity();
    check(&rows.into_iter().sum::<Vec3<f64>>().to_array(), &[2.0, 4.0, 6.0]);

    let turn = Quat::<f64>::from_axis_angle([0.0, 0.0, 1.0], FRAC_PI_2);
    check(&(turn.rotate(w) + turn.to_matrix() * w).to_array(), &[-8.0, 6.0, 0.0]);
    let back = Quat::from_rotation_vector(Vec3::new(0.0, 0.0, FRAC_PI_2)).conjugate();
    let Quat { w, v } = turn * back * Quat::identity() * Quat::new(2.0, [0.0; 3]).normalize();
    check(&[w, v.norm()], &[1.0, 0.0]);
}

#[test]
fn arrays() {
    let mut x = Vector::<f64>::zeros(2);
    x.add_scaled(2.0, &Vector::from_fn(2, |i| i as f64 + 1.0));
    x[0] -= 1.0;
    check(&x.detach(), &[1.0, 4.0]);
    check(&[x.dot(&Vector::from_slice(&[1.0, 2.0]))], &[9.0]);

    let mut a = Matrix::<f64>::from_slice(2, 2, &[1.0, 2.0, 0.0, 0.0]);
    a.row_mut(1)[0] = 3.0.into();
    a[(1, 1)] = 4.0.into();
    check(&a.mul_vector(&x), &[9.0, 19.0]);
    check(&a.transpose_mul_vector(&x), &[13.0, 18.0]);
    let mut square = a.transpose().mul_matrix(&Matrix::from_fn(2, 2, |i, j| a[(i, j)]));
    square.rank_update(2.0, &x);
    check(square.detach().row(0), &[12.0, 22.0]);
    let right = square.mul_vector(&x);
    let factor: Cholesky<f64> = square.cholesky();
    check(&factor.solve(&right), &[1.0, 4.0]);
    check(&Vector::<f64>::from_root(&x, &Vector::zeros(2), &factor), &[1.0, 4.0]);
    assert_eq!((Matrix::<f64>::zeros(2, 3).rows(), Matrix::<f64>::zeros(2, 3).columns()), (2, 3));
}

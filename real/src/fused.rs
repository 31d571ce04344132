//! Operations on vectors and rotations for the back ends with derivatives.
//!
//! Each takes one entry on a tape, and is a real call, so that code that is full of them compiles quickly. The values
//! come from the same code as without derivatives.

use std::panic::Location;

use crate::backend::Machine;
use crate::backends::operations::{Composition, Cross, Difference, Dot, MulAdd, Rotation, Scaling, Sum, Transform};
use crate::{Backend, Mat3, Quat, Real, Vec3};

/// Whether this is reverse mode on one `f64`. There the call would cost as much as the operation.
const fn is_inlined<B: Backend>() -> bool {
    !B::RECORDING && size_of::<B>() == 2 * size_of::<f64>()
}

macro_rules! fused {
    ($(fn $name:ident($($argument:ident: $ty:ty),*) -> $Result:ty $body:block)*) => {$(
        #[track_caller]
        #[inline(always)]
        pub fn $name<B: Backend>($($argument: $ty),*) -> $Result {
            #[inline(never)]
            fn outlined<B: Backend>($($argument: $ty),*) -> $Result {
                B::Plain::vectorize(#[inline(always)] move || $body)
            }
            if const { is_inlined::<B>() && !cfg!(debug_assertions) } {
                return $body;
            }
            let result = outlined($($argument),*);
            if B::RECORDING {
                B::operate(Location::caller());
            }
            result
        }
    )*};
}

#[inline(always)]
fn both<B: Backend>(a: &Vec3<B>, b: &Vec3<B>) -> [Real<B>; 6] {
    [a.x, a.y, a.z, b.x, b.y, b.z]
}

#[inline(always)]
fn detached<B: Backend>(a: &Quat<B>) -> Quat<B::Plain> {
    Quat::new(a.w.detach(), a.v.detach())
}

fused! {
    fn sum(a: &Vec3<B>, b: &Vec3<B>) -> Vec3<B> {
        B::fuse::<Sum, _, _, _>(both(a, b), (a.detach() + b.detach()).to_array()).into()
    }

    fn difference(a: &Vec3<B>, b: &Vec3<B>) -> Vec3<B> {
        B::fuse::<Difference, _, _, _>(both(a, b), (a.detach() - b.detach()).to_array()).into()
    }

    fn scaled(a: &Vec3<B>, scale: &Real<B>) -> Vec3<B> {
        B::fuse::<Scaling, _, _, _>([a.x, a.y, a.z, *scale], (a.detach() * scale.detach()).to_array()).into()
    }

    fn dot(a: &Vec3<B>, b: &Vec3<B>) -> Real<B> {
        B::fuse::<Dot, _, _, _>(both(a, b), [a.detach().dot(b.detach())])[0]
    }

    fn cross(a: &Vec3<B>, b: &Vec3<B>) -> Vec3<B> {
        B::fuse::<Cross, _, _, _>(both(a, b), a.detach().cross(b.detach()).to_array()).into()
    }

    fn transformed(matrix: &Mat3<B>, v: &Vec3<B>) -> Vec3<B> {
        let [a, b, c] = &matrix.rows;
        let value = Mat3::from_rows(a.detach(), b.detach(), c.detach()) * v.detach();
        let inputs = [a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z, v.x, v.y, v.z];
        B::fuse::<Transform, _, _, _>(inputs, value.to_array()).into()
    }

    fn composed(a: &Quat<B>, b: &Quat<B>) -> Quat<B> {
        let (Quat { w, v }, inputs) = (detached(a) * detached(b), [a.w, a.v.x, a.v.y, a.v.z, b.w, b.v.x, b.v.y, b.v.z]);
        let [w, x, y, z] = B::fuse::<Composition, _, _, _>(inputs, [w, v.x, v.y, v.z]);
        Quat::new(w, [x, y, z])
    }

    fn rotation(a: &Quat<B>) -> Mat3<B> {
        let [x, y, z] = detached(a).to_matrix().rows;
        let values = [x.x, x.y, x.z, y.x, y.y, y.z, z.x, z.y, z.z];
        let [xx, xy, xz, yx, yy, yz, zx, zy, zz] = B::fuse::<Rotation, _, _, _>([a.w, a.v.x, a.v.y, a.v.z], values);
        Mat3::from_rows([xx, xy, xz], [yx, yy, yz], [zx, zy, zz])
    }

    fn mul_add(a: &Real<B>, b: &Real<B>, c: &Real<B>) -> Real<B> {
        B::fuse::<MulAdd, _, _, _>([*a, *b, *c], [a.detach() * b.detach() + c.detach()])[0]
    }
}

//! Operations on vectors and rotations for the back ends with derivatives.
//!
//! Each is a real call that gives every result all its partial derivatives at once. That keeps tapes short, and code
//! that is full of such operations quick to compile. The values come from the same code as without derivatives.

use std::panic::Location;

use crate::backend::{Links, Machine};
use crate::{Backend, Mat3, Quat, Real, Vec3};

macro_rules! fused {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $ty:ty),*) -> $Result:ty $body:block)*) => {$(
        $(#[$doc])*
        #[track_caller]
        #[inline(always)]
        pub fn $name<B: Backend>($($argument: $ty),*) -> $Result {
            #[inline(never)]
            fn outlined<B: Backend>($($argument: $ty),*) -> $Result {
                B::Plain::vectorize(#[inline(always)] move || $body)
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
fn vector<B: Backend, const N: usize>(value: Vec3<B::Plain>, links: Links<B, 3, N>) -> Vec3<B> {
    B::chain(value.to_array(), links).into()
}

#[inline(always)]
fn dot_links<B: Backend>(a: &Vec3<B>, b: &Vec3<B>) -> [(Real<B>, Real<B::Plain>); 6] {
    let (p, q) = (a.detach(), b.detach());
    [(a.x, q.x), (b.x, p.x), (a.y, q.y), (b.y, p.y), (a.z, q.z), (b.z, p.z)]
}

#[inline(always)]
fn detached<B: Backend>(a: &Quat<B>) -> Quat<B::Plain> {
    Quat::new(a.w.detach(), a.v.detach())
}

fused! {
    /// `a + sign·b`, for a sign of 1 or −1.
    fn sum(a: &Vec3<B>, sign: f64, b: &Vec3<B>) -> Vec3<B> {
        let (one, sign) = (Real::from(1.0), Real::from(sign));
        let links = [[(a.x, one), (b.x, sign)], [(a.y, one), (b.y, sign)], [(a.z, one), (b.z, sign)]];
        vector(a.detach() + b.detach() * sign, links)
    }

    fn scaled(a: &Vec3<B>, scale: &Real<B>) -> Vec3<B> {
        let (p, s) = (a.detach(), scale.detach());
        vector(p * s, [[(a.x, s), (*scale, p.x)], [(a.y, s), (*scale, p.y)], [(a.z, s), (*scale, p.z)]])
    }

    fn dot(a: &Vec3<B>, b: &Vec3<B>) -> Real<B> {
        B::chain([a.detach().dot(b.detach())], [dot_links(a, b)])[0]
    }

    fn cross(a: &Vec3<B>, b: &Vec3<B>) -> Vec3<B> {
        let (p, q) = (a.detach(), b.detach());
        let links = [
            [(a.y, q.z), (b.z, p.y), (a.z, -q.y), (b.y, -p.z)],
            [(a.z, q.x), (b.x, p.z), (a.x, -q.z), (b.z, -p.x)],
            [(a.x, q.y), (b.y, p.x), (a.y, -q.x), (b.x, -p.y)],
        ];
        vector(p.cross(q), links)
    }

    fn transformed(matrix: &Mat3<B>, v: &Vec3<B>) -> Vec3<B> {
        let [a, b, c] = &matrix.rows;
        let value = Mat3::from_rows(a.detach(), b.detach(), c.detach()) * v.detach();
        vector(value, [dot_links(a, v), dot_links(b, v), dot_links(c, v)])
    }

    fn composed(a: &Quat<B>, b: &Quat<B>) -> Quat<B> {
        let (p, q) = (detached(a), detached(b));
        let (value, s, t, u, v) = (p * q, p.v, q.v, a.v, b.v);
        let links = [
            [(a.w, q.w), (u.x, -t.x), (u.y, -t.y), (u.z, -t.z), (b.w, p.w), (v.x, -s.x), (v.y, -s.y), (v.z, -s.z)],
            [(a.w, t.x), (u.x, q.w), (u.y, t.z), (u.z, -t.y), (b.w, s.x), (v.x, p.w), (v.y, -s.z), (v.z, s.y)],
            [(a.w, t.y), (u.x, -t.z), (u.y, q.w), (u.z, t.x), (b.w, s.y), (v.x, s.z), (v.y, p.w), (v.z, -s.x)],
            [(a.w, t.z), (u.x, t.y), (u.y, -t.x), (u.z, q.w), (b.w, s.z), (v.x, -s.y), (v.y, s.x), (v.z, p.w)],
        ];
        let [w, x, y, z] = B::chain([value.w, value.v.x, value.v.y, value.v.z], links);
        Quat::new(w, [x, y, z])
    }

    fn rotation(a: &Quat<B>) -> Mat3<B> {
        let (p, Vec3 { x, y, z }, w) = (detached(a), a.v, a.w);
        let ([top, middle, bottom], r, t, d) = (p.to_matrix().rows, p.w * 2.0, p.v * 2.0, p.v * -4.0);
        let [xx, yy, zz] =
            B::chain([top.x, middle.y, bottom.z], [[(y, d.y), (z, d.z)], [(x, d.x), (z, d.z)], [(x, d.x), (y, d.y)]]);
        let links = [
            [(x, t.y), (y, t.x), (w, -t.z), (z, -r)],
            [(x, t.z), (z, t.x), (w, t.y), (y, r)],
            [(x, t.y), (y, t.x), (w, t.z), (z, r)],
            [(y, t.z), (z, t.y), (w, -t.x), (x, -r)],
            [(x, t.z), (z, t.x), (w, -t.y), (y, -r)],
            [(y, t.z), (z, t.y), (w, t.x), (x, r)],
        ];
        let [xy, xz, yx, yz, zx, zy] = B::chain([top.y, top.z, middle.x, middle.z, bottom.x, bottom.y], links);
        Mat3::from_rows([xx, xy, xz], [yx, yy, yz], [zx, zy, zz])
    }
}

//! Pairs whose optimum has a closed form.

use super::Optimum;
use super::core::{Core, Feature, Form, radial};
use crate::geometry::{AXES, Directions, HeightField, Vector};

/// A squared distance below this share of the squared coordinates is their rounding.
const ON_SURFACE: f64 = 1e-26;
/// Below this squared sine, segments are parallel: rounding would decide where their lines cross.
const PARALLEL: f64 = 1e-24;
/// Above this squared sine, the cross product of two segments is accurate enough to be their normal.
const SKEW: f64 = 1e-12;
/// Segments meet if their squared gap is below this share of their squared length, where its direction is rounding.
const MEETING: f64 = 1e-28;

/// The optimum of two convex cores, if it has a closed form with them in this order.
pub(super) fn optimum(a: &Core<'_>, b: &Core<'_>) -> Option<Optimum> {
    let is_point = |core: &Core<'_>| core.radius == 0.0;
    match (a.form, b.form) {
        (Form::Plane, _) => Some(plane(a, b)),
        (Form::Segment, Form::Segment) if is_point(a) || !is_point(b) => Some(segments(a, b)),
        (Form::Box, Form::Segment) if is_point(b) => Some(box_point(a, b)),
        (Form::Cylinder, Form::Segment) if is_point(b) => Some(cylinder_point(a, b)),
        _ => None,
    }
}

/// The point of a bounded core that is lowest along `normal`, against a flat face with that normal.
pub(super) fn lowest(core: &Core<'_>, normal: Vector) -> Feature {
    let point = core.support(-normal);
    if let Form::Cylinder = core.form { Feature::rim(core, point) } else { Feature::fixed(point) }
}

/// A plane and any bounded core.
fn plane(plane: &Core<'_>, other: &Core<'_>) -> Optimum {
    let normal = plane.axes[2];
    let feature = lowest(other, normal);
    let foot = plane.to_local(other.to_world(feature.point)).across(Vector::z());
    Optimum { normal, features: [Feature::level(foot), feature] }
}

/// A height field and a point. Its sides and its base are left out.
pub(super) fn terrain_point(field: &HeightField, terrain: &Core<'_>, other: &Core<'_>) -> Option<Optimum> {
    let point = terrain.to_local(other.position);
    let (triangle @ [a, b, c], nearest) = field.nearest(point)?;
    let feature = Feature::within(point + nearest.point, nearest.corners().map(|(corner, _)| triangle[corner]));
    // On the surface, rounding decides both the side and the direction to the nearest point.
    let on_surface = nearest.point.norm_squared() <= ON_SURFACE * ((c - a).norm_squared() + point.norm_squared());
    let normal = match (on_surface, field.covers(point)) {
        (true, _) => (b - a).cross(&(c - a)),
        (false, true) => nearest.point,
        (false, false) => -nearest.point,
    };
    Some(Optimum { normal: terrain.turn(normal.direction()?), features: [feature, Feature::fixed(Vector::zeros())] })
}

/// Two segments, either of which may be a point.
fn segments(a: &Core<'_>, b: &Core<'_>) -> Optimum {
    let u = a.axes[2];
    let v = b.axes[2];
    let offset = b.position - a.position;
    let l = a.radius;
    let m = b.radius;
    let square = u.cross(&v);
    let crossing = square.norm_squared() > PARALLEL;
    let guess = if crossing {
        offset.cross(&v).dot(&square) / square.norm_squared()
    } else {
        // The middle of the stretch that parallel segments share.
        ((offset.dot(&u) - m).max(-l) + (offset.dot(&u) + m).min(l)) / 2.0
    };
    let t = (u * guess.clamp(-l, l) - offset).dot(&v).clamp(-m, m);
    let s = (offset + v * t).dot(&u).clamp(-l, l);
    let within_a = s.abs() < l;
    let within_b = t.abs() < m;
    let link = offset + v * t - u * s;
    let link = match (within_a, within_b) {
        (true, true) if square.norm_squared() > SKEW => square * (link.dot(&square) / square.norm_squared()),
        (true, _) => link.across(u),
        (_, true) => link.across(v),
        _ => link,
    };
    // Where the segments meet, any direction across both is as good as another.
    let apart = link.norm_squared() > MEETING * (l + m) * (l + m);
    let normal = link.direction().filter(|_| apart).or_else(|| square.across(u).direction().filter(|_| crossing));
    let normal = normal.unwrap_or_else(|| if l + m > 0.0 { u.tangents()[0] } else { Vector::x() });
    let feature = |along: f64, within: bool| {
        let feature = Feature::fixed(Vector::z() * along);
        if within { feature.along(Vector::z()) } else { feature }
    };
    Optimum { normal, features: [feature(s, within_a), feature(t, within_b)] }
}

/// A box and a point.
fn box_point(block: &Core<'_>, other: &Core<'_>) -> Optimum {
    let point = block.to_local(other.position);
    let excess = [0, 1, 2].map(|axis| point[axis].abs() - block.stretch[axis]);
    let nearest_face = (1..3).fold(0, |best, axis| if excess[axis] > excess[best] { axis } else { best });
    let mut feature = Feature::fixed(point);
    let mut outward = Vector::zeros();
    for axis in 0..3 {
        if excess[axis] > 0.0 || axis == nearest_face {
            feature.point[axis] = block.stretch[axis].copysign(point[axis]);
            outward[axis] =
                if axis == nearest_face { 1.0 } else { excess[axis] / excess[nearest_face] }.copysign(point[axis]);
        } else {
            feature = feature.along(AXES[axis]);
        }
    }
    Optimum { normal: block.turn(outward / outward.norm()), features: [feature, Feature::fixed(Vector::zeros())] }
}

/// A cylinder and a point.
fn cylinder_point(cylinder: &Core<'_>, other: &Core<'_>) -> Optimum {
    let point = cylinder.to_local(other.position);
    let out = radial(point);
    let up = Vector::z() * 1f64.copysign(point[2]);
    let beside = point.dot(&out) - cylinder.stretch[0];
    let above = point[2].abs() - cylinder.stretch[2];
    let (feature, outward) = if beside > 0.0 && above > 0.0 {
        let outward = out * beside + up * above;
        (Feature::rim(cylinder, point), outward / outward.norm())
    } else if beside > above {
        (Feature::side(cylinder, point), out)
    } else {
        (Feature::level(point - up * above), up)
    };
    Optimum { normal: cylinder.turn(outward), features: [feature, Feature::fixed(Vector::zeros())] }
}

//! Pairs whose optimum has a closed form.

use super::Optimum;
use super::core::{Core, Feature, Form, radial};
use crate::geometry::{HeightField, Vector};

/// A plane and any bounded core.
pub(super) fn plane(plane: &Core<'_>, other: &Core<'_>) -> Optimum {
    let normal = plane.axes[2];
    let lowest = other.support(-normal);
    let feature = if let Form::Cylinder = other.form { Feature::rim(other, lowest) } else { Feature::fixed(lowest) };
    let foot = plane.to_local(other.to_world(lowest)).across(Vector::AXES[2]);
    Optimum { normal, features: [Feature::level(foot), feature] }
}

/// A height field and a point. Its sides and its base are left out.
pub(super) fn terrain_point(field: &HeightField, terrain: &Core<'_>, other: &Core<'_>) -> Option<Optimum> {
    let point = terrain.to_local(other.position);
    let (triangle @ [a, b, c], nearest) = field.nearest(point)?;
    let feature = Feature::within(point + nearest.point, nearest.corners().map(|(corner, _)| triangle[corner]));
    // On the surface, rounding decides both the side and the direction to the nearest point.
    let on_surface = nearest.point.squared() <= 1e-26 * ((c - a).squared() + point.squared());
    let normal = match (on_surface, field.covers(point)) {
        (true, _) => (b - a).cross(c - a),
        (false, true) => nearest.point,
        (false, false) => -nearest.point,
    };
    Some(Optimum { normal: terrain.turn(normal.unit()?), features: [feature, Feature::fixed(Vector::ZERO)] })
}

/// Two segments, either of which may be a point.
pub(super) fn segments(a: &Core<'_>, b: &Core<'_>) -> Optimum {
    let (u, v, offset) = (a.axes[2], b.axes[2], b.position - a.position);
    let (l, m, square) = (a.radius, b.radius, u.cross(v));
    let crossing = square.squared() > 1e-24;
    let guess = if crossing {
        offset.cross(v).dot(square) / square.squared()
    } else {
        // The middle of the stretch that parallel segments share.
        ((offset.dot(u) - m).max(-l) + (offset.dot(u) + m).min(l)) / 2.0
    };
    let t = (u * guess.clamp(-l, l) - offset).dot(v).clamp(-m, m);
    let s = (offset + v * t).dot(u).clamp(-l, l);
    let (within_a, within_b) = (s.abs() < l, t.abs() < m);
    let link = offset + v * t - u * s;
    let link = match (within_a, within_b) {
        (true, true) if square.squared() > 1e-12 => square * (link.dot(square) / square.squared()),
        (true, _) => link.across(u),
        (_, true) => link.across(v),
        _ => link,
    };
    // Where the segments meet, any direction across both is as good as another.
    let apart = link.squared() > 1e-28 * (l + m) * (l + m);
    let normal = link.unit().filter(|_| apart).or_else(|| square.across(u).unit().filter(|_| crossing));
    let normal = normal.unwrap_or_else(|| if l + m > 0.0 { u.tangents()[0] } else { Vector::AXES[0] });
    let feature = |along: f64, within: bool| {
        let feature = Feature::fixed(Vector::AXES[2] * along);
        if within { feature.along(Vector::AXES[2]) } else { feature }
    };
    Optimum { normal, features: [feature(s, within_a), feature(t, within_b)] }
}

/// A box and a point.
pub(super) fn box_point(block: &Core<'_>, other: &Core<'_>) -> Optimum {
    let point = block.to_local(other.position);
    let excess = [0, 1, 2].map(|axis| point[axis].abs() - block.stretch[axis]);
    let nearest_face = (1..3).fold(0, |best, axis| if excess[axis] > excess[best] { axis } else { best });
    let (mut feature, mut outward) = (Feature::fixed(point), Vector::ZERO);
    for axis in 0..3 {
        if excess[axis] > 0.0 || axis == nearest_face {
            feature.point.0[axis] = block.stretch[axis].copysign(point[axis]);
            outward.0[axis] =
                if axis == nearest_face { 1.0 } else { excess[axis] / excess[nearest_face] }.copysign(point[axis]);
        } else {
            feature = feature.along(Vector::AXES[axis]);
        }
    }
    Optimum { normal: block.turn(outward / outward.length()), features: [feature, Feature::fixed(Vector::ZERO)] }
}

/// A cylinder and a point.
pub(super) fn cylinder_point(cylinder: &Core<'_>, other: &Core<'_>) -> Optimum {
    let point = cylinder.to_local(other.position);
    let (out, up) = (radial(point), Vector::AXES[2] * 1f64.copysign(point[2]));
    let (beside, above) = (point.dot(out) - cylinder.stretch[0], point[2].abs() - cylinder.stretch[2]);
    let (feature, outward) = if beside > 0.0 && above > 0.0 {
        let outward = out * beside + up * above;
        (Feature::rim(cylinder, point), outward / outward.length())
    } else if beside > above {
        (Feature::side(cylinder, point), out)
    } else {
        (Feature::level(point - up * above), up)
    };
    Optimum { normal: cylinder.turn(outward), features: [feature, Feature::fixed(Vector::ZERO)] }
}

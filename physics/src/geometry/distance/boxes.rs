//! Short cuts past the search, for the commonest contacts: those with a box.

use super::core::{Core, Feature, Form};
use super::{Optimum, closed};
use crate::geometry::{AXES, Vector};

/// Below this squared sine, two edges are parallel, and the faces beside them already give their axes.
const PARALLEL: f64 = 1e-10;
/// As in MuJoCo, the axis of two edges yields to a face's with which it has more than this cosine,
const NEAR_FACE: f64 = 0.99;
/// unless its gap is wider by this share.
const EDGE_GAIN: f64 = 0.05;

/// Of the 15 axes that can separate two boxes, the one along which the gap from the first to the second is widest,
/// or a face's that is nearly as good, and that gap. It is no more than their distance. Any gap beyond `reach` will do.
pub(super) fn separating_axis(a: &Core<'_>, b: &Core<'_>, reach: f64) -> (Vector, f64) {
    let offset = b.position - a.position;
    let half_width = |core: &Core<'_>, axis: Vector| core.turn_back(axis).abs().dot(&core.stretch);
    let mut best = (Vector::x(), f64::NEG_INFINITY);
    let mut face = best;
    for index in 0..15 {
        let axis = match index {
            0..3 => a.axes[index],
            3..6 => b.axes[index - 3],
            _ if best.1 > reach => break,
            _ => a.axes[index % 3].cross(&b.axes[index / 3 - 2]),
        };
        let square = axis.norm_squared();
        let along = axis.dot(&offset);
        let gap = along.abs() - half_width(a, axis) - half_width(b, axis);
        if square > PARALLEL && gap * gap.abs() > best.1 * best.1.abs() * square {
            let inverse = square.sqrt().recip();
            best = (axis * inverse.copysign(along), gap * inverse);
        }
        if index < 6 {
            face = best;
        }
    }
    let is_nearly_face = best.0.dot(&face.0) > NEAR_FACE && best.1 - face.1 < EDGE_GAIN * face.1.abs();
    if is_nearly_face && best.1 < reach { face } else { best }
}

/// The optimum of a box and any bounded core, if that is nearest to the middle of a face. The error is a lower bound
/// on the gap between the cores.
///
/// Let the core's lowest point over a face be at the depth `d`. If no other face is nearer to that point, no shift
/// shorter than `d` takes it out of the box, and one of that length parts the two.
pub(super) fn on_face(block: &Core<'_>, other: &Core<'_>) -> Result<Optimum, f64> {
    let middle = if let Form::Hull(hull) = other.form { hull.bounds.centre } else { Vector::zeros() };
    let middle = block.to_local(other.to_world(middle.component_mul(&other.stretch)));
    let axis = (middle.abs() - block.stretch).imax();
    let sign = middle[axis].signum();
    let normal = block.axes[axis] * sign;
    let lowest = closed::lowest(other, normal);
    let mut foot = block.to_local(other.to_world(lowest.point));
    let gap = foot[axis] * sign - block.stretch[axis];
    let others = [(axis + 1) % 3, (axis + 2) % 3];
    let is_nearest = |other: usize| foot[other].abs() - block.stretch[other] <= gap.min(0.0);
    if !others.into_iter().all(is_nearest) || gap < -block.stretch[axis] {
        return Err(gap);
    }
    foot[axis] = block.stretch[axis] * sign;
    Ok(Optimum { normal, features: [Feature::fixed(foot).along(AXES[others[0]]).along(AXES[others[1]]), lowest] })
}

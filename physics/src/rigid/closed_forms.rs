//! The pairs of shapes whose contacts are MuJoCo's, point for point.

use mollifier_real::{Backend, Mask, Real, Vec3, branchy};

use super::collision::{Collector, Gap, Solid};
use super::numbers::{TINY, below, pick, polar, vector};

/// Below this squared sine, MuJoCo gives two capsules a contact at each end of the stretch that they share.
const PARALLEL: f64 = 1e-8;

/// The gap between a plane and a sphere.
#[branchy]
fn above<B: Backend>(plane: &Solid<'_, B>, centre: Vec3<B>, radius: Real<B>) -> Gap<B> {
    Gap { centre, radius, normal: *plane.axis, distance: plane.axis.dot(centre - plane.position) - radius }
}

/// The gap between spheres at these centres, with the radii of `a` and `b`.
#[branchy]
#[inline(never)]
fn between<B: Backend>(a: &Solid<'_, B>, first: &Vec3<B>, b: &Solid<'_, B>, second: &Vec3<B>) -> Gap<B> {
    let offset = second - first;
    let mut fallback = Vec3::<B>::new(1.0, 0.0, 0.0);
    if below(offset.detach().norm_squared(), TINY).might_hold() {
        fallback = polar(&a.axis.cross(b.axis), &fallback).1;
    }
    let (length, normal) = polar(&offset, &fallback);
    Gap { centre: *second, radius: b.size[0], normal, distance: length - a.size[0] - b.size[0] }
}

/// The point of a capsule's segment that is nearest to `point`.
#[branchy]
#[inline(never)]
fn nearest<B: Backend>(capsule: &Solid<'_, B>, point: &Vec3<B>) -> Vec3<B> {
    let half = capsule.size[1];
    capsule.position + capsule.axis * capsule.axis.dot(point - capsule.position).clamp(-half, half)
}

#[branchy]
#[inline(never)]
pub fn plane_sphere<B: Backend>(plane: &Solid<'_, B>, sphere: &Solid<'_, B>, out: &mut Collector<'_, '_, B>) {
    out.offer(Mask::from(true), &above(plane, *sphere.position, sphere.size[0]));
}

#[branchy]
#[inline(never)]
pub fn plane_capsule<B: Backend>(plane: &Solid<'_, B>, capsule: &Solid<'_, B>, out: &mut Collector<'_, '_, B>) {
    let half = capsule.axis * capsule.size[1];
    out.hint = Some(*capsule.axis);
    for end in [capsule.position + half, capsule.position - half] {
        out.offer(Mask::from(true), &above(plane, end, capsule.size[0]));
    }
}

#[branchy]
#[inline(never)]
pub fn plane_box<B: Backend>(plane: &Solid<'_, B>, block: &Solid<'_, B>, out: &mut Collector<'_, '_, B>) {
    let (rotation, [x, y, z], mut count) = (block.rotation(), *block.size, Real::<B>::default());
    for corner in 0..8 {
        let [i, j, k] = [corner & 1, corner >> 1 & 1, corner >> 2];
        let offset = rotation * Vec3::new(x * [-1.0, 1.0][i], y * [-1.0, 1.0][j], z * [-1.0, 1.0][k]);
        let is_upper = plane.axis.dot(offset) > 0.0;
        let eligible = !is_upper & below(count, 4.0);
        if eligible.might_hold() {
            count += Real::from(out.offer(eligible, &above(plane, block.position + offset, Real::default())));
        }
    }
}

#[branchy]
#[inline(never)]
pub fn plane_cylinder<B: Backend>(plane: &Solid<'_, B>, cylinder: &Solid<'_, B>, out: &mut Collector<'_, '_, B>) {
    let (normal, [radius, half, _]) = (*plane.axis, *cylinder.size);
    let points_up = normal.dot(cylinder.axis) > 0.0;
    let axis = cylinder.axis * points_up.select(-1.0, 1.0);
    // In `f32`, what is left of the normal can be all rounding, so its part along the axis is removed twice.
    let slope = axis * normal.dot(axis) - normal;
    let down = polar(&(slope - axis * slope.dot(axis)), &cylinder.rotation().transpose().rows[0]).1 * radius;
    let cap = axis * half;
    let side = down.cross(axis) * 0.75f64.sqrt();
    let back = cap - down * 0.5;
    for offset in [down + cap, down - cap, back + side, back - side] {
        out.offer(Mask::from(true), &above(plane, cylinder.position + offset, Real::default()));
    }
}

#[branchy]
#[inline(never)]
pub fn sphere_sphere<B: Backend>(a: &Solid<'_, B>, b: &Solid<'_, B>, out: &mut Collector<'_, '_, B>) {
    out.offer(Mask::from(true), &between(a, a.position, b, b.position));
}

#[branchy]
#[inline(never)]
pub fn sphere_capsule<B: Backend>(sphere: &Solid<'_, B>, capsule: &Solid<'_, B>, out: &mut Collector<'_, '_, B>) {
    out.offer(Mask::from(true), &between(sphere, sphere.position, capsule, &nearest(capsule, sphere.position)));
}

#[branchy]
#[inline(never)]
pub fn sphere_box<B: Backend>(sphere: &Solid<'_, B>, block: &Solid<'_, B>, out: &mut Collector<'_, '_, B>) {
    let rotation = block.rotation();
    let size = vector(block.size);
    let centre = rotation.transpose() * (sphere.position - block.position);
    let mut clamped = centre.to_array();
    let mut depth = Real::<B>::from(f64::INFINITY);
    let mut inward = Vec3::<B>::zero();
    for (i, half) in size.to_array().into_iter().enumerate() {
        let below_face = half - clamped[i].abs();
        let mut axis = Vec3::<B>::zero().to_array();
        // Once the centre is inside, the normal leaps from face to face.
        let is_nearer = below_face < depth;
        let is_positive = clamped[i] > 0.0;
        axis[i] = is_positive.select(-1.0, 1.0);
        inward = pick(is_nearer, Vec3::from(axis), inward);
        depth = is_nearer.select(below_face, depth);
        clamped[i] = clamped[i].clamp(-half, half);
    }
    let (length, normal) = polar(&(Vec3::from(clamped) - centre), &inward);
    let from_centre = below(Real::default(), length).select(length, -depth);
    let distance = from_centre - sphere.size[0];
    let normal = rotation * normal;
    out.offer(Mask::from(true), &Gap { centre: *sphere.position, radius: -from_centre, normal, distance });
}

#[branchy]
#[inline(never)]
pub fn capsule_capsule<B: Backend>(a: &Solid<'_, B>, b: &Solid<'_, B>, out: &mut Collector<'_, '_, B>) {
    let offset = b.position - a.position;
    let across = a.axis.cross(b.axis);
    let half = a.size[1];
    let square = across.norm_squared();
    let are_parallel = square < PARALLEL;
    let along = (offset.cross(b.axis).dot(across) / are_parallel.select(1.0, square)).clamp(-half, half);
    let start = a.position + a.axis * are_parallel.select(half, along);
    out.offer(Mask::from(true), &across_from(a, &start, b, are_parallel));
    // An offer has a condition, which all samples must then meet. For the others it is far from flipping.
    if are_parallel.might_hold() {
        let gap = across_from(a, &(a.position - a.axis * half), b, are_parallel);
        out.offer(are_parallel, &Gap { distance: are_parallel.select(gap.distance, out.pair.reach + 1.0), ..gap });
    }
}

/// The gap between capsules, from a point on the axis of `a`. That moves to face the nearest point of `b`, unless it
/// is an end that lies beside `b`.
#[branchy]
#[inline(never)]
fn across_from<B: Backend>(a: &Solid<'_, B>, start: &Vec3<B>, b: &Solid<'_, B>, is_end: Mask<B>) -> Gap<B> {
    let second = nearest(b, start);
    let stays = is_end & below(b.axis.dot(start - b.position).abs(), b.size[1]);
    between(a, &pick(stays, *start, nearest(a, &second)), b, &second)
}

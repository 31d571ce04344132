//! Distances and contacts that need a search. It runs sample by sample on plain floats, and so on the CPU only.

use mollifier_real::{Backend, Continuity, Mask, Real, Vec3, branchy, fail, sample_by_sample};

use super::Model;
use super::closed_forms::above;
use super::collision::{Collector, Gap, Solid};
use super::numbers::{below, constant, constant_vector, vector};
use crate::geometry::{Mesh, Placed, Shape, is_supported, separation, separation_with_jacobian};

/// A shape's position, size and rotation.
const PLACEMENT: usize = 15;
/// The distance, the normal and the midpoint of the witnesses.
const RESULTS: usize = 7;
/// Each shape's shift, turn and size.
const VARIABLES: usize = 18;

fn placed<'a>(shape: &'a Shape, numbers: &[f64]) -> Placed<'a> {
    let triple = |i: usize| [numbers[3 * i], numbers[3 * i + 1], numbers[3 * i + 2]];
    Placed { shape, position: triple(0), size: triple(1), rotation: [triple(2), triple(3), triple(4)] }
}

/// Writes the results and, if there is room, their Jacobian.
fn search(shapes: [&Shape; 2], inputs: &[f64], outputs: &mut [f64]) {
    let (a, b) = (placed(shapes[0], inputs), placed(shapes[1], &inputs[PLACEMENT..]));
    let found = if outputs.len() > RESULTS {
        let (found, jacobian) = separation_with_jacobian(&a, &b);
        outputs[RESULTS..].copy_from_slice(jacobian.as_flattened());
        found
    } else {
        separation(&a, &b)
    };
    outputs[0] = found.distance;
    for i in 0..3 {
        outputs[1 + i] = found.normal[i];
        outputs[4 + i] = 0.5 * (found.witnesses[0][i] + found.witnesses[1][i]);
    }
}

/// The signed distance of two solids, taken as `shapes`, then the normal and the midpoint of the witnesses.
#[branchy]
#[inline(never)]
pub fn separate<B: Backend>(solids: [&Solid<'_, B>; 2], shapes: [&Shape; 2], continuity: Continuity) -> [Real<B>; 7] {
    let is_differentiated: bool = Real::<B>::HAS_DERIVATIVE;
    let (mut inputs, mut variables) = ([Real::<B>::default(); 2 * PLACEMENT], [Real::<B>::default(); VARIABLES]);
    for (i, solid) in solids.into_iter().enumerate() {
        let (rotation, mut turn) = (solid.rotation(), Vec3::<B>::zero());
        if is_differentiated {
            // A small turn θ moves each axis by θ × axis.
            for axis in rotation.transpose().rows {
                turn += constant_vector::<B>(axis.detach()).cross(axis) * 0.5;
            }
        }
        let ([x, y, z], position) = (rotation.rows, solid.position.to_array());
        let numbers = [position, *solid.size, x.to_array(), y.to_array(), z.to_array()];
        inputs[i * PLACEMENT..][..PLACEMENT].copy_from_slice(numbers.as_flattened());
        variables[i * VARIABLES / 2..][..VARIABLES / 2]
            .copy_from_slice([position, turn.to_array(), *solid.size].as_flattened());
    }
    let mut outputs = [Real::<B::Plain>::default(); RESULTS * (1 + VARIABLES)];
    let wanted: usize = if is_differentiated { outputs.len() } else { RESULTS };
    sample_by_sample(&inputs, &mut outputs[..wanted], continuity, searcher(shapes));

    let (mut results, mut partials) = ([Real::<B>::default(); RESULTS], [(variables[0], outputs[0]); VARIABLES]);
    for i in 0..RESULTS {
        if is_differentiated {
            for k in 0..VARIABLES {
                partials[k] = (variables[k], outputs[RESULTS + i * VARIABLES + k]);
            }
        }
        results[i] = Real::with_derivative(outputs[i], &partials);
    }
    results
}

fn searcher(shapes: [&Shape; 2]) -> impl Fn(&[f64], &mut [f64]) {
    move |inputs, outputs| search(shapes, inputs, outputs)
}

/// One contact midway between the witnesses, for the samples that are near. `reach` bounds the second solid.
#[branchy]
#[inline(never)]
pub fn collide<B: Backend>(
    model: &Model,
    [a, b]: [&Solid<'_, B>; 2],
    is_near: Mask<B>,
    reach: Real<B::Plain>,
    out: &mut Collector<'_, '_, B>,
) {
    let (shapes, [first, second], margin): ([&Shape; 2], [usize; 2], f64) =
        ([&a.part.geom.shape, &b.part.geom.shape], out.pair.geoms, out.pair.margin);
    if is_supported(shapes[0], shapes[1]) {
        let mut found = [Real::<B>::default(); RESULTS];
        found[0] = Real::from(1e9);
        if is_near {
            // The witnesses leap when two faces pass through being parallel.
            found = separate([a, b], shapes, Continuity::MayJump);
        }
        let (distance, normal, centre) = (found[0], vector(&found[1..]), vector(&found[4..]));
        out.offer(is_near, &Gap { centre, radius: -0.5 * distance, normal, distance });
    } else {
        let size = [constant::<B>(reach), Real::default(), Real::default()];
        let (bound, ball) = (Solid { size: &size, ..*b }, Shape::Sphere { radius: 1.0 });
        if below(separate([a, &bound], [shapes[0], &ball], Continuity::Continuous)[0], margin) {
            let (first, second) = (model.geom_label(first), model.geom_label(second));
            fail::<B>(format!("{second} came within reach of {first}, and only spheres can touch a height field"));
        }
    }
}

/// Given a direction, writes the four vertices of the hull that are lowest along it.
fn lowest_four(mesh: &Mesh) -> impl Fn(&[f64], &mut [f64]) {
    move |up, outputs| {
        let mut lowest = [(f64::INFINITY, [f64::NAN; 3]); 4];
        for vertex in mesh.hull_vertices().iter().map(|&index| mesh.vertices()[index]) {
            let height = up[0] * vertex[0] + up[1] * vertex[1] + up[2] * vertex[2];
            if let Some(place) = lowest.iter().position(|known| height < known.0) {
                lowest[place..].rotate_right(1);
                lowest[place] = (height, vertex);
            }
        }
        outputs.copy_from_slice(lowest.map(|known| known.1).as_flattened());
    }
}

#[branchy]
#[inline(never)]
pub fn plane_mesh<B: Backend>(plane: &Solid<'_, B>, solid: &Solid<'_, B>, mesh: &Mesh, out: &mut Collector<'_, '_, B>) {
    let (rotation, size, mut found) = (solid.rotation(), solid.size, [Real::<B::Plain>::default(); 12]);
    let up = rotation.transpose() * *plane.axis;
    let scaled = [up.x * size[0], up.y * size[1], up.z * size[2]];
    sample_by_sample(&scaled, &mut found, Continuity::MayJump, lowest_four(mesh));
    for vertex in found.chunks(3) {
        let mut local = *size;
        for i in 0..3 {
            local[i] *= constant::<B>(vertex[i]);
        }
        out.offer(Mask::from(true), &above(plane, solid.position + rotation * Vec3::from(local), Real::default()));
    }
}

//! Distances and contacts that need a search. It runs sample by sample on plain floats, and so on the CPU only.

use std::cell::RefCell;

use mollifier_real::{Backend, Continuity, Mask, Real, Vec3, branchy, sample_by_sample};

use super::collision::{Collector, Solid, is_recording};
use super::numbers::{below, constant, constant_vector, vector};
use crate::geometry::{
    MOST_CONTACTS, Manifold, Placed, Request, Shape, is_supported, separation, separation_with_jacobian,
};

/// A shape's position, size and rotation.
const PLACEMENT: usize = 15;
/// The distance, the normal and the midpoint of the witnesses.
const RESULTS: usize = 7;
/// Each shape's shift, turn and size.
const VARIABLES: usize = 18;
/// The distance that stands for a pair that is not near.
const FAR: f64 = 1e9;

fn placed<'a>(shape: &'a Shape, numbers: &[f64]) -> Placed<'a> {
    let triple = |i: usize| [numbers[3 * i], numbers[3 * i + 1], numbers[3 * i + 2]];
    Placed { shape, position: triple(0), size: triple(1), rotation: [triple(2), triple(3), triple(4)] }
}

thread_local! {
    /// The contacts of one pair, for one sample after another.
    static MANIFOLD: RefCell<Manifold> = RefCell::default();
}

/// Given two placements, writes the results and, if there is room, their Jacobian.
fn distance_finder(shapes: [&Shape; 2]) -> impl Fn(&[f64], &mut [f64]) {
    move |inputs, outputs| {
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
}

/// Empties the manifold. Given two placements, the result adds their contacts to it, and writes where those start and
/// end, and a lower bound on the distance.
fn contact_finder(shapes: [&Shape; 2], request: Request) -> impl Fn(&[f64], &mut [f64]) {
    MANIFOLD.with_borrow_mut(|manifold| manifold.truncate(0));
    move |inputs, outputs| {
        MANIFOLD.with_borrow_mut(|manifold| {
            outputs[0] = manifold.contacts.len() as f64;
            outputs[2] =
                manifold.collide(&placed(shapes[0], inputs), &placed(shapes[1], &inputs[PLACEMENT..]), request);
            outputs[1] = manifold.contacts.len() as f64;
        });
    }
}

/// Given the number of a contact and the end of the sample's own, writes its results and, if there is room, their
/// Jacobian. Past the end they are zeros.
fn read_contact(inputs: &[f64], outputs: &mut [f64]) {
    if inputs[0] >= inputs[1] {
        return outputs.fill(0.0);
    }
    MANIFOLD.with_borrow(|manifold| {
        let contact = &manifold.contacts[inputs[0] as usize];
        outputs[0] = contact.distance;
        outputs[1..4].copy_from_slice(contact.normal.as_slice());
        outputs[4..RESULTS].copy_from_slice(contact.point.as_slice());
        if outputs.len() > RESULTS {
            outputs[RESULTS..].copy_from_slice(manifold.jacobians[inputs[0] as usize].as_flattened());
        }
    });
}

/// The two solids as a search takes them, and the variables of the Jacobians that it gives.
struct Placements<B: Backend> {
    inputs: [Real<B>; 2 * PLACEMENT],
    variables: [Real<B>; VARIABLES],
}

#[branchy]
impl<B: Backend> Placements<B> {
    #[inline(never)]
    fn new(solids: [&Solid<'_, B>; 2]) -> Self {
        let is_differentiated: bool = Real::<B>::HAS_DERIVATIVE;
        let mut inputs = [Real::<B>::default(); 2 * PLACEMENT];
        let mut variables = [Real::<B>::default(); VARIABLES];
        for (i, solid) in solids.into_iter().enumerate() {
            let rotation = solid.rotation();
            let [x, y, z] = rotation.rows;
            let position = solid.position.to_array();
            let numbers = [position, *solid.size, x.to_array(), y.to_array(), z.to_array()];
            inputs[i * PLACEMENT..][..PLACEMENT].copy_from_slice(numbers.as_flattened());
            if is_differentiated {
                // A small turn θ moves each axis by θ × axis.
                let mut turn = Vec3::<B>::zero();
                for axis in rotation.transpose().rows {
                    turn += constant_vector::<B>(axis.detach()).cross(axis) * 0.5;
                }
                variables[i * VARIABLES / 2..][..VARIABLES / 2]
                    .copy_from_slice([position, turn.to_array(), *solid.size].as_flattened());
            }
        }
        Self { inputs, variables }
    }

    /// The results that `find` writes for these inputs, with their derivatives.
    #[inline(never)]
    fn results(&self, inputs: &[Real<B>], continuity: Continuity, find: &dyn Fn(&[f64], &mut [f64])) -> [Real<B>; 7] {
        let is_differentiated: bool = Real::<B>::HAS_DERIVATIVE;
        let mut results = [Real::<B>::default(); RESULTS];
        if is_differentiated {
            let mut outputs = [Real::<B::Plain>::default(); RESULTS * (1 + VARIABLES)];
            sample_by_sample(inputs, &mut outputs, continuity, find);
            let mut partials = [(self.variables[0], outputs[0]); VARIABLES];
            for i in 0..RESULTS {
                for k in 0..VARIABLES {
                    partials[k] = (self.variables[k], outputs[RESULTS + i * VARIABLES + k]);
                }
                results[i] = Real::with_derivative(outputs[i], &partials);
            }
        } else {
            let mut outputs = [Real::<B::Plain>::default(); RESULTS];
            sample_by_sample(inputs, &mut outputs, continuity, find);
            for i in 0..RESULTS {
                results[i] = constant::<B>(outputs[i]);
            }
        }
        results
    }

    /// Finds the contacts, and returns what [`contact_finder`] writes.
    #[inline(never)]
    fn search(&self, find: &dyn Fn(&[f64], &mut [f64])) -> [Real<B>; 3] {
        let mut found = [Real::<B::Plain>::default(); 3];
        // Contacts come and go, and their points leap from one corner to another.
        sample_by_sample(&self.inputs, &mut found, Continuity::MayJump, find);
        [constant::<B>(found[0]), constant::<B>(found[1]), constant::<B>(found[2])]
    }
}

/// The signed distance of two solids.
#[branchy]
#[inline(never)]
pub fn distance<B: Backend>([a, b]: [&Solid<'_, B>; 2]) -> Real<B> {
    let placements = Placements::new([a, b]);
    let find = distance_finder([&a.part.geom.shape, &b.part.geom.shape]);
    placements.results(&placements.inputs, Continuity::Continuous, &find)[0]
}

/// Adds the contacts of the samples that are near, and returns a lower bound on their distance. `key` is the
/// number of the pair.
#[branchy]
#[inline(never)]
pub fn collide<B: Backend>(
    [a, b]: [&Solid<'_, B>; 2],
    key: usize,
    is_near: Mask<B>,
    out: &mut Collector<'_, '_, B>,
) -> Real<B::Plain> {
    let shapes: [&Shape; 2] = [&a.part.geom.shape, &b.part.geom.shape];
    let request = Request { margin: out.pair.reach, wants_jacobians: Real::<B>::HAS_DERIVATIVE, key };
    let has_condition: bool = is_recording::<B>() && is_supported(shapes[0], shapes[1]);
    if has_condition {
        let mut gap = Real::<B>::from(FAR);
        if is_near {
            gap = distance([a, b]);
        }
        // Of the jumps in the force, that at first touch can be followed.
        let _is_touching = gap < request.margin;
    }
    let mut found = [Real::<B>::default(), Real::default(), Real::from(f64::NEG_INFINITY)];
    if is_near.detach().might_hold() {
        let placements = Placements::new([a, b]);
        let find = contact_finder(shapes, request);
        if is_near {
            found = placements.search(&find);
        }
        for slot in 0..MOST_CONTACTS {
            let next = found[0] + slot as f64;
            let acts = below(next, found[1]);
            if !acts.detach().might_hold() {
                break;
            }
            let contact = placements.results(&[next, found[1]], Continuity::Continuous, &read_contact);
            out.add(acts, contact[0], vector(&contact[4..]), vector(&contact[1..]));
        }
    }
    found[2].detach()
}

//! Contacts against closed forms, the signed distance, and central differences.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, TAU};
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use super::clipping::Overlap;
use super::manifold::Contact;
use super::patch::{Kind, Patch};
use super::tests::{aligned, approach, mesh, nudged, place, shape, upright, vector};
use super::{MOST_CONTACTS, Manifold, Placed, Request, separation};
use crate::geometry::{HeightField, Shape, Vector, rotation_about};

const KINDS: [&str; 7] = ["plane", "sphere", "capsule", "ellipsoid", "cylinder", "box", "mesh"];
const TABLE: Shape = Shape::Box { half_sizes: [0.5, 0.5, 0.1] };
const CUBE: Shape = Shape::Box { half_sizes: [0.1; 3] };
const BALL: Shape = Shape::Sphere { radius: 0.1 };
const CAPSULE: Shape = Shape::Capsule { radius: 0.1, half_length: 0.2 };
const CAN: Shape = Shape::Cylinder { radius: 0.1, half_length: 0.2 };

fn manifold(a: &Placed<'_>, b: &Placed<'_>, margin: f64) -> Manifold {
    let mut manifold = Manifold::default();
    manifold.collide(a, b, Request { margin, wants_jacobians: true, key: 0 });
    assert!(manifold.jacobians.as_flattened().as_flattened().iter().all(|x| x.is_finite()), "{a:?}\n{b:?}");
    manifold
}

/// Asserts that there is one contact of this depth at each place `[x, y]`, and no other.
#[track_caller]
fn assert_contacts(a: &Placed<'_>, b: &Placed<'_>, depth: f64, places: &[[f64; 2]]) {
    let contacts = manifold(a, b, 0.0).contacts;
    assert_eq!(contacts.len(), places.len(), "{contacts:?}");
    for &[x, y] in places {
        let is_there = |contact: &Contact| (contact.point.x - x).hypot(contact.point.y - y) < 1e-9;
        assert!(
            contacts.iter().any(|contact| is_there(contact) && (contact.distance + depth).abs() < 1e-9),
            "{contacts:?}"
        );
    }
}

fn square(left: f64, right: f64, half: f64) -> [[f64; 2]; 4] {
    [[left, -half], [left, half], [right, -half], [right, half]]
}

fn lying(shape: &Shape, position: [f64; 3]) -> Placed<'_> {
    place(shape, position, rotation_about(Vector::y(), FRAC_PI_2))
}

fn prism(sides: u32) -> Shape {
    let corner = |index: u32| (f64::from(index) * TAU / f64::from(sides)).sin_cos();
    mesh((0..sides).map(corner).flat_map(|(sin, cos)| [-0.2, 0.2].map(|z| [0.1 * cos, 0.1 * sin, z])).collect())
}

fn field(side: usize, height: f64, elevation: &[f64]) -> Shape {
    Shape::HeightField(Arc::new(HeightField::new(side, side, [1.0, 1.0, height, 0.5], elevation).unwrap()))
}

#[test]
fn boxes_touch_at_the_corners_of_their_overlap() {
    let table = upright(&TABLE, [0.0; 3]);
    assert_contacts(&table, &upright(&CUBE, [0.0, 0.0, 0.199]), 0.001, &square(-0.1, 0.1, 0.1));
    assert_contacts(&upright(&CUBE, [0.45, 0.0, 0.199]), &table, 0.001, &square(0.35, 0.5, 0.1));
    let cube = upright(&CUBE, [0.0; 3]);
    let twisted = |angle: f64| place(&CUBE, [0.0, 0.0, 0.199], rotation_about(Vector::z(), angle));
    assert_contacts(&cube, &twisted(1e-12), 0.001, &square(-0.1, 0.1, 0.1));
    let half = 0.1 * (2f64.sqrt() - 1.0);
    assert_contacts(&cube, &twisted(FRAC_PI_4), 0.001, &[square(-0.1, 0.1, half), square(-half, half, 0.1)].concat());
}

#[test]
fn lines_touch_at_the_ends_of_what_they_share() {
    let table = upright(&TABLE, [0.0; 3]);
    for round in [&CAPSULE, &CAN] {
        assert_contacts(&lying(round, [0.0, 0.0, 0.199]), &table, 0.001, &[[-0.2, 0.0], [0.2, 0.0]]);
        assert_contacts(&lying(round, [0.4, 0.0, 0.199]), &table, 0.001, &[[0.2, 0.0], [0.5, 0.0]]);
        assert_contacts(&lying(round, [0.1, 0.0, 0.199]), &lying(&CAN, [0.0; 3]), 0.001, &[[-0.1, 0.0], [0.2, 0.0]]);
        let ridge = place(&CUBE, [0.0, 0.0, -0.1 * 2f64.sqrt()], rotation_about(Vector::x(), FRAC_PI_4));
        assert_contacts(&lying(round, [0.15, 0.0, 0.099]), &ridge, 0.001, &[[-0.05, 0.0], [0.1, 0.0]]);
    }
}

#[test]
fn a_round_face_stands_on_a_square_that_a_small_tilt_does_not_change() {
    let many = prism(32);
    for (base, can) in [(&Shape::Plane, &many), (&TABLE, &many), (&TABLE, &CAN)] {
        let base = upright(base, [0.0, 0.0, -base.size()[2]]);
        let stand = |axis: Vector| {
            let can = place(can, [0.0, 0.0, 0.199], rotation_about(axis, 1e-6));
            if can.shape.rank() < base.shape.rank() { manifold(&can, &base, 0.0) } else { manifold(&base, &can, 0.0) }
        };
        let [first, second] = [Vector::x(), -Vector::y()].map(|axis| stand(axis).contacts);
        assert_eq!([first.len(), second.len()], [4; 2]);
        assert!(first.iter().map(|contact| contact.point.xy()).sum::<nalgebra::Vector2<f64>>().norm() < 1e-5);
        assert!(first.iter().zip(&second).all(|(first, second)| (first.point - second.point).norm() < 1e-5));
    }
}

#[test]
fn the_corners_of_an_overlap_lie_within_both_faces() {
    let random = &mut Random::seed_from_u64(4);
    let mut overlap = Overlap::default();
    let mut polygon = |sides: u32, sign: f64| {
        let (middle, phase) = (vector(random, 0.7).xy(), random.random_range(0.0..TAU));
        let corner = |index: u32| (sign * (phase + f64::from(index) * TAU / f64::from(sides))).sin_cos();
        let corners = (0..sides).map(corner).map(|(sin, cos)| middle.push(0.0) + Vector::new(cos, sin, 0.0)).collect();
        Patch { kind: Kind::Face, corners, normal: Vector::z() * sign, ..Patch::default() }
    };
    for trial in 0..2_000 {
        let faces = [polygon([3, 4, 16][trial % 3], -1.0), polygon([3, 4, 16, 32][trial % 4], 1.0)];
        overlap.clip(&faces[0], &faces[1], Vector::z(), 1e-4);
        for corner in &overlap.corners {
            assert!(faces.iter().all(|face| face.excess(corner.point, face.normal) < 2e-3), "{corner:?} {faces:?}");
        }
    }
}

#[test]
fn a_field_has_sides_a_base_and_no_seams() {
    let level = field(5, 1.0, &[]);
    let level = upright(&level, [0.0; 3]);
    for (position, normal) in [
        ([0.1, 0.3, 0.09], Vector::z()),
        ([0.0, 0.0, 0.09], Vector::z()),
        ([0.01, 0.002, 0.09], Vector::z()),
        ([1.09, 0.001, -0.2], Vector::x()),
        ([0.3, -1.09, -0.2], -Vector::y()),
        ([0.5, 0.5, -0.59], -Vector::z()),
    ] {
        for shape in [BALL, Shape::Ellipsoid { radii: [0.1; 3] }, CUBE] {
            let contacts = manifold(&level, &upright(&shape, position), 0.0).contacts;
            assert!(if shape.kind() == "box" { contacts.len() >= 4 } else { contacts.len() == 1 }, "{contacts:?}");
            let is_right =
                |contact: &Contact| (contact.normal - normal).norm() + (contact.distance + 0.01).abs() < 1e-7;
            assert!(contacts.iter().all(is_right), "{shape:?} at {position:?}: {contacts:?}");
        }
    }
    assert!(manifold(&level, &upright(&BALL, [0.0, 0.0, -0.7]), 0.0).contacts.is_empty());
    let fine = field(101, 1.0, &[]);
    assert_eq!(
        manifold(&upright(&fine, [0.0; 3]), &upright(&CUBE, [0.0, 0.0, 0.099]), 0.0).contacts.len(),
        MOST_CONTACTS
    );
}

#[test]
fn valleys_and_ridges_have_faces_and_edges() {
    // The slopes are 3 in 4, so their normals are (±0.6, 0, 0.8).
    let valley = field(3, 0.75, &[1.0, 0.0, 1.0].repeat(3));
    for height in [0.12, -0.01] {
        let contacts = manifold(&upright(&valley, [0.0; 3]), &upright(&BALL, [0.0, 0.3, height]), 0.0).contacts;
        assert_eq!(contacts.len(), 2, "{contacts:?}");
        assert!((contacts[0].normal + contacts[1].normal - Vector::z() * 1.6).norm() < 1e-12);
        assert!(contacts.iter().all(|contact| (contact.distance - (0.8 * height - 0.1)).abs() < 1e-12));
    }
    let ridge = field(3, 0.75, &[0.0, 1.0, 0.0].repeat(3));
    let ridge = upright(&ridge, [0.0; 3]);
    assert_contacts(&ridge, &upright(&BALL, [0.0, 0.3, 0.84]), 0.01, &[[0.0, 0.3]]);
    // MuJoCo 4.2.0 gives these depths: the far face has that of the edge, along its own normal.
    let gentle = field(3, 0.2, &[0.0, 1.0, 0.0].repeat(3));
    let ball = Shape::Sphere { radius: 0.05 };
    let contacts = manifold(&upright(&gentle, [0.0; 3]), &upright(&ball, [0.02, 0.3, 0.24]), 0.0).contacts;
    let depths: Vec<f64> = contacts.iter().map(|contact| (contact.distance * -1e5).round()).collect();
    assert_eq!(depths, [685.0, 417.0]);
    assert_eq!(check_jacobians([upright(&gentle, [0.0; 3]), upright(&ball, [0.02, 0.3, 0.24])], 0.0), 18);
    assert_contacts(&ridge, &lying(&CAPSULE, [0.1, 0.3, 0.84]), 0.01, &[[0.0, 0.3]]);
    assert_contacts(&ridge, &upright(&CUBE, [0.05, 0.3, 0.84]), 0.01, &[[0.0, 0.2], [0.0, 0.4]]);
}

/// Calls `check` on each kind of pair, in poses that are nearly aligned and overlap a little, with a margin.
fn for_each_touch(seed: u64, trials: usize, check: &mut dyn FnMut([Placed<'_>; 2], f64)) {
    let random = &mut Random::seed_from_u64(seed);
    for (first, second) in (0..7).flat_map(|first| (first.max(1)..7).map(move |second| (first, second))) {
        for trial in 0..trials {
            let tilt = [0.0, 1e-9, 0.003, 0.03, 0.03, 1.0][trial % 6];
            let shapes = [first, second].map(|kind| shape(KINDS[kind], random, trial % 4 > 0));
            let [a, mut b] = [0, 1].map(|side| aligned(&shapes[side], random, tilt));
            b.position = (Vector::from(b.position) + vector(random, 0.2) * tilt.sqrt()).into();
            let margin = [0.0, 0.004][trial / 6 % 2];
            approach(&a, &mut b, margin - random.random_range(0.001..0.01));
            check([a, b], margin);
        }
    }
}

/// How far a point is outside a convex shape.
fn outside(shape: &Placed<'_>, point: Vector) -> f64 {
    separation(shape, &upright(&BALL, point.into())).distance + 0.1
}

#[test]
fn contacts_lie_between_the_shapes_and_add_up_to_their_depth() {
    let mut several = 0;
    for_each_touch(1, 120, &mut |[a, b], margin| {
        let contacts = manifold(&a, &b, margin).contacts;
        let found = separation(&a, &b);
        let depth = margin - found.distance;
        let depths = || contacts.iter().map(|contact| margin - contact.distance);
        let case = || format!("{depth} {contacts:?}\n{a:?}\n{b:?}");
        assert!(depth < 1e-9 || depths().sum::<f64>() > 0.75 * depth, "{}", case());
        assert!(depths().all(|own| own > 0.0 && own < 1.01 * depth + 1e-4), "{}", case());
        for contact in &contacts {
            assert!(
                outside(&a, contact.point).max(outside(&b, contact.point)) < 0.51 * (margin + depth) + 0.01,
                "{}",
                case()
            );
        }
        several += usize::from(contacts.len() > 1);
    });
    assert!(several > 400, "{several}");
}

/// Compares each column in which the contacts change smoothly, and gives how many there are.
fn check_jacobians(pair: [Placed<'_>; 2], margin: f64) -> usize {
    const STEP: f64 = 1e-7;
    let numbers = |manifold: &Manifold| -> Vec<f64> {
        let list =
            |contact: &Contact| [&[contact.distance], contact.normal.as_slice(), contact.point.as_slice()].concat();
        manifold.contacts.iter().flat_map(list).collect()
    };
    let middle = manifold(&pair[0], &pair[1], margin);
    let values = numbers(&middle);
    let is_smooth = |&column: &usize| {
        let [up, down] = [STEP, -STEP].map(|step| {
            let [a, b] = nudged(pair, column, step);
            let moved = numbers(&manifold(&a, &b, margin));
            let slopes = moved.iter().zip(&values).map(|(moved, value)| (moved - value) / step);
            (moved.len() == values.len()).then(|| slopes.collect::<Vec<f64>>())
        });
        let Some((up, down)) = up.zip(down) else { return false };
        let is_smooth = up.iter().zip(&down).all(|(up, down)| (up - down).abs() < 1e-3 * (1.0 + up.abs()));
        for (index, row) in middle.jacobians.as_flattened().iter().enumerate().filter(|_| is_smooth) {
            let want = (up[index] + down[index]) / 2.0;
            let got = row[column];
            assert!(
                (got - want).abs() < 1e-3 * (1.0 + want.abs()),
                "[{index}][{column}] {got} {want}\n{:?}\n{pair:?}",
                middle.contacts
            );
        }
        is_smooth
    };
    (0..18).filter(is_smooth).count()
}

#[test]
fn jacobians_match_central_differences() {
    let mut smooth = 0;
    let mut columns = 0;
    for_each_touch(2, 24, &mut |pair, margin| {
        smooth += check_jacobians(pair, margin);
        columns += 18;
    });
    assert!(smooth as f64 > 0.85 * f64::from(columns), "{smooth} of {columns}");
}

#[test]
fn what_is_lowered_onto_rough_ground_is_pushed_back_gently() {
    let random = &mut Random::seed_from_u64(3);
    let mut smooth = 0;
    for trial in 0..120 {
        let elevation: Vec<f64> = (0..81).map(|_| random.random()).collect();
        let ground = field(9, [0.002, 0.05, 0.3][trial / 6 % 3], &elevation);
        let ground = upright(&ground, [0.0; 3]);
        let shape = shape(KINDS[1 + trial % 6], random, trial % 5 > 0);
        let mut body = aligned(&shape, random, [0.02, 1.0][trial / 18 % 2]);
        body.position = (vector(random, 0.9).xy().push(1.2)).into();
        for step in [0.02, -0.002] {
            while manifold(&ground, &body, 0.0).contacts.is_empty() == (step > 0.0) {
                body.position[2] -= step;
            }
        }
        body.position[2] -= 0.004;
        let contacts = manifold(&ground, &body, 0.0).contacts;
        let is_gentle = |contact: &Contact| contact.normal.z > 0.0 && contact.distance > -0.00401;
        assert!(!contacts.is_empty() && contacts.iter().all(is_gentle), "{contacts:?}\n{body:?}");
        smooth += check_jacobians([ground, body], 0.0);
    }
    assert!(smooth > 120 * 17, "{smooth}");
}

//! Distances against closed forms, an exhaustive search, their definition, and central differences.

use std::array::from_fn;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, TAU};
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use super::{Placed, Separation, is_supported, separation, separation_with_jacobian};
use crate::geometry::{AXES, Directions, HeightField, Mesh, Rotation, Shape, Vector, rotation_about};

const CONVEX: [&str; 7] = ["plane", "sphere", "capsule", "ellipsoid", "cylinder", "box", "mesh"];
const CUBE: Shape = Shape::Box { half_sizes: [0.5; 3] };
const BALL: Shape = Shape::Sphere { radius: 0.1 };

pub(super) fn vector(random: &mut Random, reach: f64) -> Vector {
    Vector::from_fn(|_, _| random.random_range(-reach..reach))
}

pub(super) fn direction(random: &mut Random) -> Vector {
    vector(random, 1.0).direction().unwrap()
}

pub(super) fn mesh(vertices: Vec<[f64; 3]>) -> Shape {
    Shape::Mesh(Arc::new(Mesh::new("mesh", vertices).unwrap()))
}

fn signs(code: usize) -> Vector {
    Vector::from_fn(|axis, _| if code >> axis & 1 == 1 { 1.0 } else { -1.0 })
}

/// A shape of a random size. If it is `tidy`, its numbers are round, so that ties are common.
pub(super) fn shape(kind: &str, random: &mut Random, tidy: bool) -> Shape {
    let size @ [radius, half_length, _] =
        from_fn(|_| if tidy { f64::from(random.random_range(1..4)) / 8.0 } else { random.random_range(0.03..0.5) });
    match kind {
        "plane" => Shape::Plane,
        "sphere" => Shape::Sphere { radius },
        "capsule" => Shape::Capsule { radius, half_length },
        "ellipsoid" => Shape::Ellipsoid { radii: size },
        "cylinder" => Shape::Cylinder { radius, half_length },
        "box" => Shape::Box { half_sizes: size },
        _ if tidy => mesh(
            (0..8).map(|code| signs(code).component_mul(&Vector::from(size)).into()).chain([[0.0, 0.0, 0.5]]).collect(),
        ),
        _ => mesh((0..7).map(|_| (vector(random, 0.4) + Vector::from(size) * 0.3).into()).collect()),
    }
}

pub(super) fn place(shape: &Shape, position: [f64; 3], turn: Rotation) -> Placed<'_> {
    Placed { shape, size: shape.size(), position, rotation: turn.to_rotation_matrix().matrix().transpose().into() }
}

pub(super) fn upright(shape: &Shape, position: [f64; 3]) -> Placed<'_> {
    place(shape, position, Rotation::identity())
}

fn anywhere<'a>(shape: &'a Shape, random: &mut Random) -> Placed<'a> {
    place(shape, vector(random, 0.3).into(), rotation_about(direction(random), random.random_range(0.0..TAU)))
}

/// On a grid, turned by right angles or half of one, and then tilted by up to `tilt`.
pub(super) fn aligned<'a>(shape: &'a Shape, random: &mut Random, tilt: f64) -> Placed<'a> {
    let mut turn = rotation_about(direction(random), tilt * random.random_range(0.0..1.0));
    for axis in AXES {
        turn *= rotation_about(axis, [0.0, 0.0, 0.0, FRAC_PI_2, FRAC_PI_2, FRAC_PI_4][random.random_range(0..6)]);
    }
    place(shape, from_fn(|_| [0.0, 0.0, 0.0, 0.125, -0.25, 0.375][random.random_range(0..6)]), turn)
}

/// Moves `b` along the normal to a given distance, or near it if another direction becomes better on the way.
pub(super) fn approach(a: &Placed<'_>, b: &mut Placed<'_>, goal: f64) {
    let found = separation(a, b);
    b.position = (Vector::from(b.position) + Vector::from(found.normal) * (goal - found.distance)).into();
}

fn to_local(placed: &Placed<'_>, direction: Vector) -> Vector {
    (0..3).fold(Vector::zeros(), |sum, row| sum + Vector::from(placed.rotation[row]) * direction[row])
}

pub(super) fn to_world(placed: &Placed<'_>, point: Vector) -> Vector {
    Vector::from(placed.rotation.map(|row| Vector::from(row).dot(&point))) + Vector::from(placed.position)
}

/// The most that a point of a shape has along a unit vector, from the textbook formulas.
pub(super) fn extent(placed: &Placed<'_>, direction: Vector) -> f64 {
    let local = to_local(placed, direction);
    let [x, y, z]: [f64; 3] = local.into();
    let [a, b, c] = placed.size;
    Vector::from(placed.position).dot(&direction)
        + match placed.shape {
            Shape::Sphere { .. } => a,
            Shape::Capsule { .. } => a + b * z.abs(),
            Shape::Ellipsoid { .. } => local.component_mul(&Vector::from(placed.size)).norm(),
            Shape::Cylinder { .. } => a * x.hypot(y) + b * z.abs(),
            Shape::Box { .. } => a * x.abs() + b * y.abs() + c * z.abs(),
            Shape::Mesh(mesh) => mesh.vertices().iter().map(|&v| Vector::from(v).dot(&local)).fold(f64::MIN, f64::max),
            _ if x.hypot(y) < 1e-14 && z > 0.0 => 0.0,
            _ => f64::INFINITY,
        }
}

fn gap(a: &Placed<'_>, b: &Placed<'_>, normal: Vector) -> f64 {
    -extent(b, -normal) - extent(a, normal)
}

/// The widest gap over every direction that can be best between two small sets of points.
fn exhaustive(a: &Placed<'_>, b: &Placed<'_>) -> Option<f64> {
    let points = |placed: &Placed<'_>| {
        let local: Vec<Vector> = match placed.shape {
            Shape::Sphere { .. } => vec![Vector::zeros()],
            Shape::Capsule { .. } => [1.0, -1.0].map(|sign| Vector::z() * (sign * placed.size[1])).into(),
            Shape::Box { .. } => (0..8).map(|code| signs(code).component_mul(&Vector::from(placed.size))).collect(),
            Shape::Mesh(mesh) => mesh.vertices().iter().copied().map(Vector::from).collect(),
            _ => return None,
        };
        Some(local.into_iter().map(|point| to_world(placed, point)).collect::<Vec<_>>())
    };
    let sets = [points(a)?, points(b)?];
    let mut edges = Vec::new();
    for set in &sets {
        (0..set.len()).for_each(|i| edges.extend(set[..i].iter().map(|&other| set[i] - other)));
    }
    let links: Vec<Vector> = sets[0].iter().flat_map(|&from| sets[1].iter().map(move |&to| to - from)).collect();
    let mut directions = [&links[..], &AXES].concat();
    for (index, &edge) in edges.iter().enumerate() {
        directions.push(edge.direction()?.tangents()[0]);
        directions.extend(edges[..index].iter().map(|&other| edge.cross(&other)));
        directions.extend(links.iter().map(|&link| edge.cross(&link).cross(&edge)));
    }
    directions.into_iter().filter_map(Vector::direction).map(|n| gap(a, b, n).max(gap(a, b, -n))).reduce(f64::max)
}

/// Checks a result against the definition. The gap along its normal is a lower bound on the distance; no direction
/// that a random search finds may be better; and the witnesses lie in the shapes, so they give an upper bound.
fn check(a: &Placed<'_>, b: &Placed<'_>, random: &mut Random, tolerance: f64) -> Separation {
    let (found, jacobian) = separation_with_jacobian(a, b);
    let (normal, context) = (Vector::from(found.normal), || format!("{found:?}\n{a:?}\n{b:?}"));
    assert!(jacobian.as_flattened().iter().all(|entry| entry.is_finite()), "{}", context());
    assert!((normal.norm() - 1.0).abs() < 1e-12, "{}", context());
    let along = gap(a, b, normal);
    assert!((along - found.distance).abs() < tolerance, "the gap is {along}: {}", context());
    let (mut best, mut widest) = (normal, f64::NEG_INFINITY);
    for trial in 0..600 {
        let other = if trial < 200 { direction(random) } else { best + vector(random, 0.97f64.powi(trial - 170)) };
        let other = other.direction().unwrap();
        if gap(a, b, other) > widest {
            (best, widest) = (other, gap(a, b, other));
        }
        let near = (normal + vector(random, 0.1f64.powi(trial % 8))).direction().unwrap();
        assert!(widest.max(gap(a, b, near)) < found.distance + tolerance, "{widest} is wider: {}", context());
        for (placed, witness, direction) in [(a, found.witnesses[0], near), (b, found.witnesses[1], -near)] {
            let outside = Vector::from(witness).dot(&direction) - extent(placed, direction);
            assert!(outside < 100.0 * tolerance, "a witness is {outside} outside: {}", context());
        }
    }
    found
}

/// The pair with one of its 18 parameters changed.
pub(super) fn nudged<'a>(pair: [Placed<'a>; 2], column: usize, step: f64) -> [Placed<'a>; 2] {
    let (mut pair, axis) = (pair, column % 3);
    let placed = &mut pair[column / 9];
    match column % 9 / 3 {
        0 => placed.position[axis] += step,
        1 => {
            let turn = rotation_about(AXES[axis], step);
            let columns: [Vector; 3] = from_fn(|index| turn * Vector::from(placed.rotation.map(|row| row[index])));
            placed.rotation = from_fn(|row| columns.map(|column| column[row]));
        }
        _ => placed.size[axis] += step,
    }
    pair
}

/// Compares every entry whose two one-sided differences agree, and gives how many do.
fn check_derivatives(a: &Placed<'_>, b: &Placed<'_>, rows: usize) -> usize {
    const STEP: f64 = 1e-6;
    let values = |[a, b]: [Placed<'_>; 2]| {
        let Separation { distance, normal: [x, y, z], witnesses: [p, q] } = separation(&a, &b);
        [distance, x, y, z, (p[0] + q[0]) / 2.0, (p[1] + q[1]) / 2.0, (p[2] + q[2]) / 2.0]
    };
    let (middle, jacobian, mut smooth) = (values([*a, *b]), separation_with_jacobian(a, b).1, 0);
    for column in 0..18 {
        let [up, down] = [STEP, -STEP].map(|step| values(nudged([*a, *b], column, step)));
        let slopes = |row: usize| [(up[row] - middle[row]) / STEP, (middle[row] - down[row]) / STEP];
        if (0..rows).map(slopes).all(|[up, down]| (up - down).abs() < 1e-3 * (1.0 + up.abs())) {
            for (row, derivatives) in jacobian.iter().enumerate().take(rows) {
                let (want, got) = ((slopes(row)[0] + slopes(row)[1]) / 2.0, derivatives[column]);
                assert!((got - want).abs() < 1e-4 * (1.0 + want.abs()), "[{row}][{column}] {got} {want}\n{a:?}\n{b:?}");
                smooth += 1;
            }
        }
    }
    smooth
}

/// Runs `test` on `count` random shapes of each supported pair of kinds, in both orders.
fn for_each_pair(seed: u64, count: usize, tidy: bool, mut test: impl FnMut(&Shape, &Shape, &mut Random, usize)) {
    let mut random = Random::seed_from_u64(seed);
    for (first, second) in CONVEX.iter().flat_map(|first| CONVEX.map(|second| (first, second))).skip(1) {
        for trial in 0..count {
            let (a, b) = (shape(first, &mut random, tidy), shape(second, &mut random, tidy));
            test(&a, &b, &mut random, trial);
        }
    }
}

const GOALS: [Option<f64>; 8] = [None, None, Some(2.0), Some(0.02), Some(1e-9), Some(0.0), Some(-1e-9), Some(-0.01)];

#[test]
fn random_poses_meet_the_definition() {
    for_each_pair(1, 48, false, |a, b, random, trial| {
        let (a, mut b) = (anywhere(a, random), anywhere(b, random));
        GOALS[trial % 8].into_iter().for_each(|goal| approach(&a, &mut b, goal));
        let found = check(&a, &b, random, 1e-9);
        assert!(exhaustive(&a, &b).is_none_or(|want| (found.distance - want).abs() < 1e-10), "{a:?}\n{b:?}");
    });
}

#[test]
fn aligned_and_nearly_aligned_poses_meet_the_definition() {
    for_each_pair(2, 80, true, |a, b, random, trial| {
        let tilt = [0.0, 1e-12, 1e-8, 1e-6, 1e-3][trial % 5];
        let (a, mut b) = (aligned(a, random, 0.0), aligned(b, random, tilt));
        GOALS[trial % 8].into_iter().for_each(|goal| approach(&a, &mut b, goal));
        let want = exhaustive(&a, &b);
        // Curved shapes about one centre have a whole ring of directions that are nearly the best.
        let found = check(&a, &b, random, if want.is_none() && trial % 8 < 2 { 1e-6 } else { 1e-8 });
        assert!(want.is_none_or(|want| (found.distance - want).abs() < 1e-9), "{found:?} {want:?}\n{a:?}\n{b:?}");
    });
}

#[test]
fn derivatives_match_central_differences() {
    let (mut smooth, mut entries) = (0, 0);
    for_each_pair(3, 32, false, |a, b, random, trial| {
        let (a, mut b) = (anywhere(a, random), anywhere(b, random));
        GOALS[trial % 8].into_iter().filter(|&goal| goal.abs() > 1e-6).for_each(|goal| approach(&a, &mut b, goal));
        if trial % 8 == 5 {
            // Touching from within, since corners that touch from without have no derivative.
            approach(&a, &mut b, -0.01);
            approach(&a, &mut b, 0.0);
        }
        (smooth, entries) = (smooth + check_derivatives(&a, &b, 7), entries + 7 * 18);
    });
    assert!(smooth as f64 > 0.98 * f64::from(entries), "{smooth} of {entries}");
}

#[test]
fn a_face_has_no_creases_where_a_search_ends_on_its_diagonal() {
    let block = mesh((0..8).map(|code| (signs(code) * 0.5).into()).collect());
    let egg = Shape::Ellipsoid { radii: [0.1, 0.2, 0.1] };
    let level = Shape::HeightField(Arc::new(HeightField::new(3, 3, [1.0; 4], &[]).unwrap()));
    for (base, top, height) in [(&block, &BALL, 0.6), (&block, &egg, 0.6), (&CUBE, &egg, 0.6), (&level, &BALL, 0.1)] {
        for (offset, gap) in [(0.0, 0.1), (0.25, 0.1), (0.0, 0.0), (0.25, -0.05), (0.0, -0.2)] {
            let (a, b) = (upright(base, [0.0; 3]), upright(top, [offset, offset, height + gap]));
            assert_eq!(check_derivatives(&a, &b, 7), 7 * 18, "{a:?} {b:?}");
        }
    }
}

#[test]
fn stacked_shapes_keep_their_normal_when_they_shift() {
    let can = Shape::Cylinder { radius: 0.5, half_length: 0.5 };
    for (base, top) in [(&CUBE, &CUBE), (&CUBE, &can), (&can, &can)] {
        for gap in [0.1, 0.0, -0.1] {
            let (found, jacobian) =
                separation_with_jacobian(&upright(base, [0.0; 3]), &upright(top, [0.0, 0.0, 1.0 + gap]));
            assert!((found.distance - gap).abs() < 1e-12 && found.normal[2] > 1.0 - 1e-12, "{found:?}");
            assert!(jacobian[1..4].iter().flat_map(|row| &row[9..12]).all(|slope| slope.abs() < 1e-9), "{jacobian:?}");
        }
    }
}

#[test]
fn known_distances() {
    let cube = upright(&CUBE, [0.0; 3]);
    for (centre, distance, gradient) in
        [([0.8, 0.9, 0.0], 0.4, [0.6, 0.8, 0.0]), ([0.3, 0.0, 0.0], -0.3, [1.0, 0.0, 0.0])]
    {
        let (found, jacobian) = separation_with_jacobian(&upright(&BALL, centre), &cube);
        assert!((found.distance - distance).abs() < 1e-15);
        assert!((Vector::from_fn(|axis, _| jacobian[0][axis]) - Vector::from(gradient)).norm() < 1e-15);
    }
    let turned = place(&CUBE, [2.0, 0.0, 0.0], rotation_about(Vector::z(), FRAC_PI_4));
    assert!((separation(&cube, &turned).distance - (1.5 - FRAC_1_SQRT_2)).abs() < 1e-14);
}

#[test]
fn large_meshes_meet_the_definition() {
    let mut random = Random::seed_from_u64(4);
    let globe = mesh((0..500).map(|_| (direction(&mut random) * 0.3).into()).collect());
    let ring = |step: usize| (step / 2) as f64 * TAU / 60.0;
    let drum =
        mesh((0..120).map(|step| [0.2 * ring(step).cos(), 0.2 * ring(step).sin(), 0.1 * signs(step)[0]]).collect());
    for trial in 0..160 {
        let other = shape(CONVEX[trial % 7], &mut random, true);
        let (first, second) = ([&globe, &drum][trial / 8 % 2], [&other, &globe, &drum][trial % 3]);
        let (a, mut b) = match trial / 80 {
            0 => (anywhere(first, &mut random), anywhere(second, &mut random)),
            _ => (aligned(first, &mut random, 0.0), aligned(second, &mut random, 0.0)),
        };
        GOALS[trial % 8].into_iter().for_each(|goal| approach(&a, &mut b, goal));
        check(&a, &b, &mut random, 1e-9);
    }
}

#[test]
fn terrain_matches_a_search_of_every_triangle() {
    let mut random = Random::seed_from_u64(5);
    let (rows, columns, mut smooth) = (4, 7, 0);
    let mut elevation: Vec<f64> = (0..rows * columns).map(|_| random.random_range(0.0..1.0)).collect();
    (elevation[3], elevation[9]) = (0.0, 1.0);
    let field =
        Shape::HeightField(Arc::new(HeightField::new(rows, columns, [1.5, 1.0, 0.4, 0.1], &elevation).unwrap()));
    let corner = |(row, column): (usize, usize)| {
        Vector::new(column as f64 / 2.0 - 1.5, 1.0 - row as f64 / 1.5, 0.4 * elevation[row * columns + column])
    };
    let mut triangles = Vec::new();
    for (r, c) in (0..rows - 1).flat_map(|r| (0..columns - 1).map(move |c| (r, c))) {
        triangles.extend([(r + 1, c + 1), (r, c)].map(|third| [(r + 1, c), (r, c + 1), third].map(corner)));
    }
    for _ in 0..300 {
        let (terrain, centre) =
            (anywhere(&field, &mut random), vector(&mut random, 1.0).component_mul(&Vector::new(1.8, 1.2, 0.7)));
        let (mut nearest, mut sign) = (f64::INFINITY, 1.0);
        for &[a, b, c] in &triangles {
            let sides = [(a, b), (b, c), (c, a)];
            let normal = (b - a).cross(&(c - a)).direction().unwrap();
            let within = |along: Vector| sides.iter().all(|&(p, q)| (q - p).cross(&(centre - p)).dot(&along) >= 0.0);
            if within(normal) {
                nearest = nearest.min((centre - a).dot(&normal).abs());
            }
            for (p, q) in sides {
                let share = ((centre - p).dot(&(q - p)) / (q - p).norm_squared()).clamp(0.0, 1.0);
                nearest = nearest.min((p + (q - p) * share - centre).norm());
            }
            if within(Vector::z() * normal[2]) && (centre - a).dot(&normal) * normal[2] < 0.0 {
                sign = -1.0;
            }
        }
        let ball = upright(&BALL, to_world(&terrain, centre).into());
        assert!((separation(&ball, &terrain).distance - (sign * nearest - 0.1)).abs() < 1e-12);
        smooth += check_derivatives(&terrain, &ball, 7);
    }
    assert!(smooth > 295 * 7 * 18);
}

#[test]
fn single_precision_rotations_change_little() {
    for_each_pair(6, 8, false, |a, b, random, _| {
        let pair = [anywhere(a, random), anywhere(b, random)];
        let [a, b] = pair
            .map(|placed| Placed { rotation: placed.rotation.map(|row| row.map(|x| f64::from(x as f32))), ..placed });
        assert!((separation(&a, &b).distance - separation(&pair[0], &pair[1]).distance).abs() < 3e-7);
    });
}

#[test]
fn what_is_not_a_number_gives_not_a_number() {
    for_each_pair(7, 18, false, |a, b, random, trial| {
        let column = trial % 18;
        let used = column % 9 < 6 + [a, b][column / 9].size_count();
        for step in [f64::NAN, f64::INFINITY] {
            let [a, b] = nudged([anywhere(a, random), anywhere(b, random)], column, step);
            let (found, jacobian) = separation_with_jacobian(&a, &b);
            assert_eq!((found.distance.is_nan(), jacobian[6][17].is_nan()), (used, used), "{a:?} {b:?}");
        }
    });
    assert!(!is_supported(&Shape::Plane, &Shape::Plane));
    assert!(separation(&upright(&Shape::Plane, [0.0; 3]), &upright(&Shape::Plane, [1.0; 3])).distance.is_nan());
}

#[test]
fn extreme_sizes_give_finite_results() {
    for_each_pair(8, 40, false, |a, b, random, trial| {
        let mut pair =
            [a, b].map(|shape| if trial % 2 == 0 { anywhere(shape, random) } else { aligned(shape, random, 0.0) });
        for placed in &mut pair {
            let mut factor = || 10f64.powi([0, 0, 3, -3, 9, -9, 25, -25][random.random_range(0..8)]);
            (placed.size, placed.position) = (placed.size.map(|x| x * factor()), placed.position.map(|x| x * factor()));
        }
        let (found, jacobian) = separation_with_jacobian(&pair[0], &pair[1]);
        let mut numbers = jacobian.as_flattened().iter().chain(found.witnesses.as_flattened());
        assert!(numbers.all(|number| number.is_finite()), "{found:?} {pair:?}");
    });
}

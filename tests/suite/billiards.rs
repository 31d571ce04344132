//! Balls and triangles, against closed forms and conservation laws.

use mollifier::estimators::Crisp;
use mollifier::internal::philox;
use mollifier::physics::{Ball, Bumper, Contact, Motion, Table};
use mollifier::{Context, Problem, Real, Scalar, ScalarObjective, ScalarProgram, Smoothing, Vec2};

const CONTACTS: [Contact; 2] = [Contact::Projection, Contact::TimeOfImpact];

/// Seeded numbers from 0 to 1.
pub fn uniforms(seed: u64) -> impl FnMut() -> f64 {
    let mut count = 0;
    move || {
        count += 1;
        (philox(seed, count, 0).0 >> 11) as f64 / (1u64 << 53) as f64
    }
}

fn ball(start: [f64; 2], velocity: [f64; 2], radius: f64, mass: f64) -> Ball {
    let mut ball = Ball::at(start);
    (ball.velocity, ball.radius, ball.mass) = (velocity, radius, mass);
    ball
}

fn table(half_size: [f64; 2], dt: f64, contact: Contact, balls: &[Ball]) -> Table {
    let mut table = Table::new(half_size, dt);
    (table.contact, table.balls) = (contact, balls.to_vec());
    table.check().unwrap();
    table
}

/// The position and the velocity of each ball after some steps.
fn after(table: &Table, steps: usize) -> Vec<[[f64; 2]; 2]> {
    let (mut balls, stepper): (Vec<Motion<f64>>, _) =
        ((0..table.balls.len()).map(|i| table.start(i)).collect(), table.prepare());
    (0..steps).for_each(|_| stepper.step(&mut balls, &[]));
    balls.iter().map(|ball| [ball.position, ball.velocity].map(|vector| vector.to_array().map(Real::to_f64))).collect()
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_near = |(found, expected): (&f64, &f64)| (found - expected).abs() <= tolerance * expected.abs().max(1e-4);
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{found:?} should be {expected:?}"
    );
}

/// The table's miss after some steps, as a function of each ball's position and velocity. The first ball is pushed.
struct FromState(Table, usize, [f64; 2]);

impl ScalarObjective for FromState {
    fn eval<B: Scalar>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
        let motion = |x: &[Real<B>]| Motion { position: Vec2::new(x[0], x[1]), velocity: Vec2::new(x[2], x[3]) };
        let (mut balls, stepper): (Vec<_>, _) = (x.chunks(4).map(motion).collect(), self.0.prepare());
        for _ in 0..self.1 {
            stepper.step(&mut balls, &[Vec2::from(self.2)]);
        }
        out[0] = self.0.miss(&balls);
    }
}

fn derivatives(loss: FromState, state: &[f64]) -> Vec<f64> {
    Smoothing::gaussian(1.0).estimator(Crisp).estimate(&ScalarProgram::new(loss), state).unwrap().gradient
}

#[test]
fn only_the_time_of_impact_gives_a_bounce_the_right_derivative() {
    for (contact, expected) in [(Contact::Projection, 0.0), (Contact::TimeOfImpact, -1.0)] {
        // The floor is at −1, so the miss is the square of the height, which ends at 0.397.
        let mut falling = ball([0.0, -0.397], [0.0, -1.0], 0.0, 1.0);
        falling.target = Some([0.0, -1.0]);
        let slopes = derivatives(
            FromState(table([1.0; 2], 0.01, contact, &[falling]), 100, [0.0; 2]),
            &[0.0, -0.397, 0.0, -1.0],
        );
        assert_near(&[slopes[1] / (2.0 * 0.397)], &[expected], 1e-9);
    }
}

/// The expected numbers are those of the continuous motion, in Zhong, Han and Brikis (2022), task 3.
#[test]
fn two_balls_have_the_derivatives_of_the_continuous_motion() {
    let problem = Problem::built_in("two-balls").unwrap();
    let by_forces = problem.smoothing().estimator(Crisp).estimate(&*problem.loss, &problem.point).unwrap();
    let loss = FromState(problem.shot.unwrap().table, 480, [3.0; 2]);
    let by_state = derivatives(loss, &[-2.0, -2.0, 0.0, 0.0, -1.0, -1.0, 0.0, 0.0]);
    let found = [&[by_forces.value()], &by_state[..], &by_forces.gradient[..2]].concat();
    let expected = [-0.398668, -0.497791, -0.321253, -0.222131, 0.0002138].map(|slope| [slope; 2]);
    assert_near(&found, &[&[2.059144], expected.as_flattened()].concat(), 0.01);
}

#[test]
fn a_glancing_impact_of_unequal_balls_follows_the_closed_form() {
    // They touch at t = 0.6, along the normal (0.8, 0.6), approaching at 0.8. The impulse is (1 + e)·0.8·m₁m₂/(m₁ + m₂).
    let balls = [ball([-1.0, 0.0], [1.0, 0.0], 0.2, 1.0), ball([0.0, 0.3], [0.0; 2], 0.3, 3.0)];
    let impulse = 1.5 * 0.8 * 0.75;
    let velocities = [[1.0 - 0.8 * impulse, -0.6 * impulse], [0.8 * impulse / 3.0, 0.6 * impulse / 3.0]];
    for (contact, steps, tolerance) in [(Contact::TimeOfImpact, 7, 1e-12), (Contact::Projection, 9999, 2e-3)] {
        let mut table = table([9.0; 2], 1.0 / steps as f64, contact, &balls);
        table.restitution = 0.5;
        for ((found, [vx, vy]), [x, y]) in after(&table, steps).iter().zip(velocities).zip([[-0.4, 0.0], [0.0, 0.3]]) {
            assert_near(found.as_flattened(), &[x + 0.4 * vx, y + 0.4 * vy, vx, vy], tolerance);
        }
    }
}

#[test]
fn a_row_of_touching_balls_passes_a_blow_on_within_one_step() {
    let row = [-1.0, 0.0, 0.25, 0.5, 0.75].map(|x| ball([x, 0.0], [f64::from(x < 0.0), 0.0], 0.125, 1.0));
    let ends = after(&table([9.0; 2], 2.0, Contact::TimeOfImpact, &row), 1);
    assert_near(&ends.iter().map(|[position, _]| position[0]).collect::<Vec<_>>(), &[-0.25, 0.0, 0.25, 0.5, 2.0], 1e-9);
}

/// Twelve balls of random sizes, masses and velocities, on a grid.
fn crowd(draw: &mut impl FnMut() -> f64) -> Vec<Ball> {
    let place = |i: i32| [0.4 * f64::from(i % 4) - 0.6, 0.4 * f64::from(i / 4) - 0.4];
    (0..12)
        .map(|i| ball(place(i), [4.0 * draw() - 2.0, 4.0 * draw() - 2.0], 0.03 + 0.12 * draw(), 0.2 + 3.0 * draw()))
        .collect()
}

#[test]
fn elastic_impacts_keep_momentum_and_energy() {
    let mut draw = uniforms(1);
    for contact in CONTACTS.repeat(10) {
        let table = table([99.0; 2], 0.01, contact, &crowd(&mut draw));
        let totals = |steps| {
            let each = after(&table, steps).into_iter().zip(&table.balls);
            each.fold([0.0; 3], |[x, y, energy], ([_, [vx, vy]], Ball { mass, .. })| {
                [x + mass * vx, y + mass * vy, energy + mass * (vx * vx + vy * vy)]
            })
        };
        assert_near(&totals(100), &totals(0), 1e-9);
        assert!(after(&table, 100).iter().zip(&table.balls).any(|([_, velocity], ball)| *velocity != ball.velocity));
    }
}

#[test]
fn with_the_time_of_impact_nothing_overlaps_and_the_step_does_not_matter() {
    let mut draw = uniforms(2);
    for restitution in [1.0, 0.7, 0.3].repeat(10) {
        let mut coarse = table([0.8, 0.6], 0.1, Contact::TimeOfImpact, &crowd(&mut draw));
        (coarse.restitution, coarse.bumpers) = (restitution, vec![Bumper::new([0.0, 0.2], 0.1)]);
        let mut fine = coarse.clone();
        fine.dt = 0.002;
        let (ends, again) = (after(&coarse, 5), after(&fine, 250));
        // Very inelastic balls can collide endlessly, and a step then gives up on the exact times.
        if restitution > 0.5 {
            assert_near(ends.as_flattened().as_flattened(), again.as_flattened().as_flattened(), 1e-4);
        }
        fine.balls
            .iter_mut()
            .zip(after(&coarse, 20))
            .for_each(|(ball, [end, _])| (ball.start, ball.radius) = (end, ball.radius - 1e-5));
        fine.check().unwrap();
    }
}

#[test]
fn balls_that_stick_together_neither_hang_nor_leave_the_table() {
    let mut draw = uniforms(4);
    for contact in CONTACTS.repeat(5) {
        let mut table = table([0.8, 0.6], 0.02, contact, &crowd(&mut draw));
        table.restitution = 0.0;
        assert!(after(&table, 200).iter().all(|[[x, y], _]| x.abs() < 0.8 && y.abs() < 0.6));
    }
}

#[test]
fn a_force_pushes_touching_balls_as_one_and_a_wall_holds_them() {
    let mut table = table(
        [1.0; 2],
        0.01,
        Contact::TimeOfImpact,
        &[ball([-0.2, 0.0], [0.0; 2], 0.1, 1.0), ball([0.0; 2], [0.0; 2], 0.1, 3.0)],
    );
    table.restitution = 0.3;
    let (mut balls, stepper): ([Motion<f64>; 2], _) = ([0, 1].map(|i| table.start(i)), table.prepare());
    // The acceleration is 1, so they have gone 0.5 after a second. They reach the wall soon after.
    for (steps, expected, tolerance) in [(100, [0.3, 0.5], 0.01), (1000, [0.7, 0.9], 1e-3)] {
        (0..steps).for_each(|_| stepper.step(&mut balls, &[Vec2::from([4.0, 0.0])]));
        assert_near(&balls.map(|ball| ball.position.x.to_f64()), &expected, tolerance);
    }
}

#[test]
fn the_break_runs_on_lanes_as_it_does_alone() {
    let problem = Problem::built_in("break").unwrap();
    let mut request = problem.smoothing().samples(64).ask(&problem.point, 1).unwrap();
    for (index, x) in request.points().clone().iter().enumerate() {
        let picture = problem.picture(x).unwrap().unwrap();
        let [end_x, end_y] = picture.trails[10].points[60];
        let loss = (end_x - 0.85).powi(2) + (end_y - 0.45).powi(2) + 0.0005 * (x[0] * x[0] + x[1] * x[1]);
        request.tell(index, &[loss]).unwrap();
    }
    let on_lanes = problem.smoothing().samples(64).estimate(&*problem.loss, &problem.point).unwrap();
    assert_near(&on_lanes.gradient, &request.estimate().unwrap().gradient, 1e-6);
}

/// The product looks for a separating edge. This looks for edges that cross, or a corner inside the other triangle.
#[test]
fn triangles_overlap_when_edges_cross_or_one_holds_the_other() {
    type Corners = [[f64; 2]; 3];
    let is_left = |a: [f64; 2], b: [f64; 2], c: [f64; 2]| (b[0] - a[0]) * (c[1] - a[1]) > (b[1] - a[1]) * (c[0] - a[0]);
    let edges = |t: Corners| [[t[0], t[1]], [t[1], t[2]], [t[2], t[0]]];
    let splits = |[a, b]: [[f64; 2]; 2], [c, d]: [[f64; 2]; 2]| is_left(a, b, c) != is_left(a, b, d);
    let fixed = [[-0.65, -0.42], [0.65, -0.35], [-0.05, 0.65]];
    let (problem, mut draw, mut overlaps) = (Problem::built_in("triangle-overlap").unwrap(), uniforms(5), 0);
    for _ in 0..2000 {
        let x = [2.0 * draw() - 1.0, 2.0 * draw() - 1.0, 7.0 * draw()];
        let (sin, cos) = x[2].sin_cos();
        let moving = [[-0.2, -0.15], [0.3, -0.1], [-0.1, 0.25]]
            .map(|[u, v]| [x[0] + cos * u - sin * v, x[1] + sin * u + cos * v]);
        let crosses = edges(fixed)
            .into_iter()
            .any(|one| edges(moving).into_iter().any(|other| splits(one, other) && splits(other, one)));
        let expected = crosses || edges(fixed).into_iter().all(|[a, b]| is_left(a, b, moving[0]));
        assert_eq!(problem.smoothing().evaluate(&*problem.loss, &x).unwrap(), [f64::from(expected)], "at {x:?}");
        overlaps += usize::from(expected);
    }
    assert!((500..1500).contains(&overlaps));
}

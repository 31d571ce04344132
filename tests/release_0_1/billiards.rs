//! The module `physics`, and `Shot`. Frozen: never edit this file. See docs/stability.md.

use mollifier::physics::{Ball, Bumper, Contact, InvalidModel, Motion, Stepper, Table, Triangle};
use mollifier::{Objective, Real, Shot, ShotInputs, Vec2};

use crate::support::*;

/// A ball of mass 2 at the centre, whose target is 0.5 to its right. A step takes a second.
fn table() -> Table {
    let mut table = Table::new([2.0, 2.0], 1.0);
    let mut ball = Ball::at([0.0, 0.0]);
    ball.radius = 0.25;
    ball.mass = 2.0;
    ball.target = Some([0.5, 0.0]);
    table.balls.push(ball);
    table.bumpers.push(Bumper::new([1.5, 0.0], 0.25));
    table.contact = Contact::TimeOfImpact;
    table.restitution = 0.5;
    table
}

#[test]
fn a_ball_bounces() {
    let mut table = table();
    has_fields!(table, { half_size: [f64; 2], dt: f64, drag: f64 });
    has_fields!(table.balls[0], { start: [f64; 2] });
    table.balls[0].velocity = [2.0, 0.0];
    table.check().unwrap();
    let stepper: Stepper<'_, f64> = table.prepare();
    let mut balls = [table.start(0)];
    stepper.step(&mut balls, &[Vec2::zero()]);
    // It meets the bumper at 1 after half a second, and returns at half its speed.
    let Motion { position, velocity } = balls[0];
    assert_close(&[position.x, velocity.x, table.miss(&balls)].map(Real::to_f64), &[0.5, -1.0, 0.0], 1e-6);

    table.bumpers[0].center = [0.0, 0.0];
    table.bumpers[0].radius = 1.0;
    let InvalidModel { field, problem, .. } = table.check().unwrap_err();
    assert!(field.contains("balls[0]") && !problem.is_empty());
}

#[test]
fn a_shot() {
    let mut shot = Shot::new(table(), 2);
    shot.table.contact = Contact::Projection;
    has_fields!(shot, { steps: usize, input_cost: f64 });
    assert_close(&shot.picture(&[0.0, 0.5]).unwrap().trails[0].points[2], &[0.0, 1.0], EXACT);
    for (inputs, count) in [(ShotInputs::Launch, 2), (ShotInputs::Kicks, 4), (ShotInputs::Forces, 4)] {
        shot.inputs = inputs;
        assert_eq!(Objective::inputs(&shot), Some(count));
    }
}

#[test]
fn triangles() {
    let triangle = Triangle::<f64>::new([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]);
    let Triangle { corners } = triangle.placed(Vec2::new(3.0, 0.0), std::f64::consts::PI.into());
    assert_close(&corners[1].to_array().map(Real::to_f64), &[2.0, 0.0], EXACT);
    assert!(
        bool::from(triangle.contains(Vec2::new(0.2, 0.2))) && !bool::from(triangle.overlaps(&Triangle { corners }))
    );
    assert_close(&[triangle.distance_squared(Vec2::new(0.5, -2.0)).to_f64()], &[4.0], EXACT);
}

//! Small problems whose answers have closed forms.

use mollifier_physics::rigid::{Case, Ground, Integrator, Model, Rollout, Task, View};
use mollifier_real::{Backend, Real, branchy};

use crate::support::{adjusted, assert_near, end, model, reading};

const BALL: &str = r#"size=".1" mass="1""#;
/// `g(1 − d)τ²`.
const SAG: f64 = 9.81 * 0.1 * 0.02 * 0.02;

fn resting(attributes: &str, mass: f64) -> Model {
    model(&format!(
        r#"<default><geom solimp=".9 .9" {attributes}/></default><worldbody><geom type="plane" size="1 1 1"/>
        <body pos="0 0 .1"><freejoint/><geom size=".1" mass="{mass}"/></body></worldbody>"#
    ))
}

#[test]
fn a_ball_falls_as_each_integrator_says() {
    for (integrator, fall) in [(Integrator::Euler, 9.81e-4 * 5050.0), (Integrator::Rk4, 4.905)] {
        let text = format!(r#"<option timestep=".01"/><worldbody><body><freejoint/><geom {BALL}/></body></worldbody>"#);
        let model = adjusted(&text, |description| description.options.integrator = integrator);
        let case = Case::new(&model, 100);
        assert_near(end(&model, &case)[2], -fall, 1e-11);
        let height = reading(&model, &case, 2).gradient(&model).unwrap();
        assert_near(height.qpos[2], 1.0, 1e-11);
        assert_near(height.qvel[2], 1.0, 1e-11);
        // With no spin at all, the quaternion still has a derivative.
        assert_near(reading(&model, &case, 6).gradient(&model).unwrap().qvel[5], 0.5, 1e-11);
    }
}

#[test]
fn a_ball_rests_at_the_depth_that_its_softness_gives() {
    for (attributes, depth) in [(r#"condim="1""#, SAG), (r#"friction="1""#, SAG), (r#"friction=".5""#, 6.13125e-5)] {
        let model = resting(attributes, 1.0);
        assert_near(end(&model, &Case::new(&model, 400))[2], 0.1 - depth, 1e-10);
    }
}

#[test]
fn inverse_weights_stay_until_they_are_recomputed() {
    let mut model = resting(r#"condim="1""#, 1.0);
    let case = Case::new(&model, 400);
    assert_near(reading(&model, &case, 2).gradient(&model).unwrap().inertias[1][0], -SAG, 1e-10);
    model.set_inertia(1, [2.0, 0.0, 0.0, 0.0, 0.008, 0.008, 0.008, 0.0, 0.0, 0.0]).unwrap();
    assert_near(end(&model, &case)[2], 0.1 - 2.0 * SAG, 1e-10);
    model.recompute_weights().unwrap();
    assert_near(end(&model, &case)[2], 0.1 - SAG, 1e-10);
    assert_near(end(&resting(r#"condim="1""#, 2.0), &case)[2], 0.1 - SAG, 1e-10);
}

#[test]
fn a_slide_rests_on_its_limit() {
    let joint = r#"<joint type="slide" range="0 1" solimplimit=".9 .9"/>"#;
    let model = model(&format!("<worldbody><body>{joint}<geom {BALL}/></body></worldbody>"));
    assert_near(end(&model, &Case::new(&model, 400))[0], -SAG, 1e-10);
}

#[test]
fn damping_is_implicit_with_and_without_constraints() {
    for range in ["", r#"range="-9 9""#] {
        let joint = format!(r#"<joint type="slide" axis="1 0 0" damping="2" {range}/>"#);
        let model =
            model(&format!(r#"<option timestep=".01"/><worldbody><body>{joint}<geom {BALL}/></body></worldbody>"#));
        let mut case = Case::new(&model, 100);
        case.qvel[0] = 1.0;
        assert_near(end(&model, &case)[1], 1.02f64.powi(-100), 1e-13);
        assert_near(reading(&model, &case, 1).gradient(&model).unwrap().qvel[0], 1.02f64.powi(-100), 1e-12);
    }
}

#[test]
fn a_pendulum_has_the_derivatives_of_its_formula() {
    let model = model(
        r#"<option timestep="1"/><worldbody><body><joint axis="0 1 0"/>
        <inertial pos=".5 0 0" mass="2" diaginertia=".1 .1 .1"/></body></worldbody>"#,
    );
    let case = Case::new(&model, 1);
    assert_near(end(&model, &case)[1], 16.35, 1e-12);
    let slopes = reading(&model, &case, 1).gradient(&model).unwrap().inertias[1];
    for (index, want) in [(0, 1.3625), (1, -21.8), (5, -27.25)] {
        assert_near(slopes[index], want, 1e-11);
    }
}

#[test]
fn distances_to_a_cube_have_their_gradients() {
    let model = model(&format!(
        r#"<worldbody><geom type="box" size=".5 .5 .5"/><geom type="box" size=".5 .5 .5" pos="2 0 0" euler="0 0 45"/>
        <body><freejoint/><geom {BALL}/></body></worldbody>"#
    ));
    for ([x, y], want, slope) in [([0.8, 0.9], 0.4, [0.6, 0.8]), ([0.3, 0.0], -0.3, [1.0, 0.0])] {
        for geoms in [[0, 2], [2, 0]] {
            let found = model.distance(&[x, y, 0.0, 1.0, 0.0, 0.0, 0.0], geoms).unwrap();
            assert_near(found.distance, want, 1e-12);
            found
                .gradient
                .iter()
                .zip([slope[0], slope[1], 0.0, 0.0, 0.0, 0.0])
                .for_each(|(&got, want)| assert_near(got, want, 1e-12));
        }
    }
    assert_near(model.distance(model.qpos(), [0, 1]).unwrap().distance, 1.5 - 0.5f64.sqrt(), 1e-12);
}

#[test]
fn a_cube_sinks_into_the_ground_penalty_by_its_weight() {
    let corners = "-.1 -.1 -.1  .1 -.1 -.1  -.1 .1 -.1  .1 .1 -.1  -.1 -.1 .1  .1 -.1 .1  -.1 .1 .1  .1 .1 .1";
    let text = format!(
        r#"<asset><mesh name="cube" vertex="{corners}"/></asset>
        <worldbody><body pos="0 0 .1"><freejoint/><geom type="mesh" mesh="cube" mass="1"/></body></worldbody>"#
    );
    let model = adjusted(&text, |description| description.options.ground = Some(Ground::new(1000.0, 8.0)));
    let case = Case::new(&model, 400);
    assert_near(end(&model, &case)[2], 0.1 - 2.4525e-3, 1e-9);
    let vertices = &reading(&model, &case, 2).gradient(&model).unwrap().vertices[0];
    assert_near(vertices[1][2], -0.25, 1e-6);
    assert_eq!(vertices[5], [0.0; 3]);
}

#[test]
fn the_contact_force_on_a_resting_body_is_its_weight() {
    struct Scale;

    #[branchy]
    impl Task for Scale {
        fn final_cost<B: Backend>(&self, view: &View<'_, B>) -> Real<B> {
            view.contact_force(1).z - 2.0 * view.contact_force(0).z
        }
    }
    for attributes in [r#"condim="1""#, r#"condim="6""#] {
        let model = resting(attributes, 1.5);
        assert_near(Rollout::new(&model, 400, Scale).trajectory(&[]).unwrap().loss, 3.0 * 1.5 * 9.81, 1e-6);
    }
}

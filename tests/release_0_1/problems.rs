//! `Problem` and scene files. Frozen: never edit this file. See docs/stability.md.

use mollifier::{Loss, Picture, Problem, SceneError, Shape, Shot, Sigma, Trail};

use crate::support::*;

fn loss(problem: &Problem) -> Vec<f64> {
    problem.smoothing().evaluate(&*problem.loss, &problem.point).unwrap()
}

fn scene(name: &str) -> Problem {
    Problem::load(data(&format!("scenes/{name}.toml"))).unwrap()
}

#[test]
fn a_problem_of_ones_own() {
    let problem = Problem::new("bowl", bowl, &[2.0, 3.0], 0.1).with_picture(|x| {
        let mut picture = Picture::new("across", String::from("up"));
        let corners = vec![[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];
        picture.shapes = vec![
            Shape::Disc([0.0; 2], 1.0),
            Shape::Line(corners.clone()),
            Shape::Polygon(corners),
            Shape::Target([1.0, -1.0]),
        ];
        picture.trails.push(Trail::new(vec![[x[0], x[1]]], 0.5));
        Ok(picture)
    });
    has_fields!(problem, {
        name: String, loss: Box<dyn Loss + Send>, point: Vec<f64>, sigma: Sigma, bounds: Option<Vec<[f64; 2]>>,
        shot: Option<Shot>,
    });
    assert_eq!(loss(&problem), [17.0]);
    let picture = problem.picture(&[4.0, 5.0]).unwrap().unwrap();
    assert!(
        picture.labels == ["across", "up"]
            && picture.trails[0].points == [[4.0, 5.0]]
            && picture.trails[0].radius == 0.5
    );
    assert!(problem.trajectory(&problem.point).unwrap().is_none());
}

#[test]
fn the_built_in_problems() {
    let released =
        "step ball-wall triangle triangle-distance triangle-overlap pinball-bank crowded-table steered-pinball
        break two-balls push hop sphere half-space staircase";
    for name in released.split_whitespace() {
        assert!(Problem::catalogue().any(|(listed, description)| listed == name && !description.is_empty()));
        assert!(loss(&Problem::built_in(name).unwrap())[0].is_finite());
    }
}

#[test]
fn the_scenes_that_came_with_it() {
    // From NumPy definitions of the tables, and Zhong, Han and Brikis (2022), task 3. Nothing moves in `push`.
    for (name, expected, tolerance) in [
        ("pinball-bank", 0.498, 0.002),
        ("from-windows", 0.498, 0.002),
        ("steered-pinball", 0.498 - 0.0025 * (1.65 * 1.65 + 0.12 * 0.12), 0.002),
        ("two-balls", 2.059144, 0.001),
        ("push", 10.0 * (0.2 * 0.2 + 0.25 * 0.25), EXACT),
    ] {
        assert_close(&loss(&scene(name)), &[expected], tolerance);
    }
    for (name, inputs) in [("break", 2), ("crowded-table", 2), ("hop", 24)] {
        let problem = scene(name);
        assert!(problem.name == name && problem.point.len() == inputs && loss(&problem)[0].is_finite());
    }
}

#[test]
fn each_key_of_a_scene() {
    for (name, expected) in [
        // The second ball misses by 2, and the rest is the cost of the inputs.
        ("glide-launch", 4.25),
        ("glide-kicks", 4.5),
        ("glide-forces", 4.25),
        ("cart-controls", 2.0 + 4.0 + 3.0 + 2.0 + 9.0 + 6.2),
        ("cart-qvel", 9.0),
        // A depth of 0.2 gives a force of 20, for a tenth of a second.
        ("stone-displacement", 4.0),
    ] {
        assert_close(&loss(&scene(name)), &[expected], EXACT);
    }
    let kicks = Problem::parse("mine", &std::fs::read_to_string(data("scenes/glide-kicks.toml")).unwrap()).unwrap();
    assert_eq!((kicks.point, kicks.bounds.unwrap()[0]), (vec![1.0, 0.0, 1.0, 0.0], [-5.0, 5.0]));
    assert_eq!(kicks.sigma.as_slice(), [0.1, 0.2, 0.1, 0.2]);
    assert_close(scene("cart-qvel").trajectory(&[-2.0]).unwrap().unwrap().qpos(2), &[-2.0], EXACT);
    let error: SceneError = Problem::parse("mine", "\n[smoothing").unwrap_err();
    assert!(error.file == "mine" && error.line == Some(2) && !error.message.is_empty(), "{error}");
}

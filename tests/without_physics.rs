//! Problems and studies in a build without `physics`: `cargo test -p mollifier --no-default-features --test without_physics`.
#![cfg(not(feature = "physics"))]

use mollifier::estimators::Score;
use mollifier::{Error, Picture, Problem, Sweep, Trail, compare};
use statrs::distribution::{Continuous, Normal};

#[test]
fn the_catalogue_lists_the_analytic_problems_and_each_runs() {
    let names: Vec<_> = Problem::catalogue().map(|(name, _)| name).collect();
    let expected = "step ball-wall triangle triangle-distance triangle-overlap sphere half-space staircase";
    assert_eq!(names.join(" "), expected);
    for name in names {
        let problem = Problem::built_in(name).unwrap();
        let estimate = problem.smoothing().estimator(Score).samples(256).estimate(&*problem.loss, &problem.point);
        assert!(estimate.unwrap().gradient.iter().any(|&entry| entry != 0.0), "{name}");
    }
}

#[test]
fn the_studies_take_a_built_in_problem_and_a_users_own() {
    let own = Problem::new("own step", |x: &[f64]| f64::from(x[0] > 0.0), &[0.1], 0.2).with_picture(|x| {
        let mut picture = Picture::new("x", "y");
        picture.trails.push(Trail::new(vec![[x[0], 0.0]], 0.0));
        Ok(picture)
    });
    assert_eq!(own.picture(&[0.3]).unwrap().unwrap().trails[0].points, [[0.3, 0.0]]);

    // The derivative of a smoothed step is the density of the noise.
    let exact = Normal::new(0.0, 0.2).unwrap().pdf(0.1);
    for problem in [own, Problem::built_in("step").unwrap()] {
        let smoothing = problem.smoothing().seed(1);
        let compared = compare(&smoothing, &*problem.loss, &problem.point).unwrap();
        let sweep = Sweep::default().samples(&[64]).runs(4).optimized_runs(0);
        let swept = sweep.run(&smoothing, &*problem.loss, &problem.point).unwrap();
        for reference in [compared.reference, swept.reference] {
            assert!(reference.std_error[0] < 0.02 * exact, "{reference}");
            // An exact estimator has only its rounding for an error.
            assert!((reference.gradient[0] - exact).abs() <= 4.0 * reference.std_error[0] + 1e-6, "{reference}");
        }
    }
}

#[test]
fn asking_for_a_scene_names_the_missing_feature() {
    for name in ["pinball-bank", "hop"] {
        let error = Problem::built_in(name).unwrap_err();
        assert!(matches!(error, Error::Unsupported { .. }), "{error}");
        assert!(
            error.to_string().starts_with(&format!("problem `{name}` is a scene, and so needs the feature `physics`"))
        );
    }
    let loaded = Problem::load("scenes/break.toml").unwrap_err().to_string();
    assert!(loaded.starts_with("scenes/break.toml: a scene needs the feature `physics`"), "{loaded}");
    let parsed = Problem::parse("mine", include_str!("../scenes/break.toml")).unwrap_err().to_string();
    assert!(parsed.starts_with("mine: a scene needs the feature `physics`"), "{parsed}");
    let unknown = Problem::built_in("pinbal").unwrap_err().to_string();
    assert!(unknown.contains("use one of step, ") && !unknown.contains("pinball-bank"), "{unknown}");
}

//! The forms that the values of flags may take.

use crate::{assert_fails, objects, printed};

fn gradient(problem: &str, flags: &[&str]) -> serde_json::Value {
    objects(&[&["estimate", problem, "--estimator=score", "--samples=64"], flags].concat())[0]["gradient"].take()
}

#[test]
fn a_point_and_a_sigma_spread_as_in_a_scene() {
    assert_eq!(gradient("triangle-distance", &["--at=0.5"]), gradient("triangle-distance", &["--at=0.5,0.5"]));
    // `steered-pinball` has 96 kicks in the plane, and `push` 4 controls for each of 2 motors.
    for (problem, periods) in [("steered-pinball", 96), ("push", 4)] {
        let [at, sigma] = ["0.01,-0.02", "0.03,0.01"];
        let in_full = |period: &str| vec![period; periods].join(",");
        assert_eq!(
            gradient(problem, &["--at", at, "--sigma", sigma]),
            gradient(problem, &["--at", &in_full(at), "--sigma", &in_full(sigma)])
        );
    }
    let end = |at: &str| objects(&["rollout", "push", "--at", at])[0]["qpos"].take();
    assert_eq!(end("0.5"), end(&["0.5"; 8].join(",")));
    assert_fails(&["estimate", "sphere", "--at=0,1"], 2, &["has 2 numbers, but the loss takes"]);
}

#[test]
fn a_list_is_read_as_it_is_printed() {
    let plain = gradient("triangle-distance", &["--at=-0.1,0.9", "--sigma=0.2,0.3"]);
    for [at, sigma] in [["[-0.1, 0.9]", "[0.2,0.3]"], [" (-0.1, 9e-1) ", "0.2, 0.3"], ["[-0.1  0.9]", "[ 0.2 0.3 ]"]] {
        assert_eq!(gradient("triangle-distance", &["--at", at, "--sigma", sigma]), plain);
    }
    let found = printed(&["optimize", "pinball-bank", "--budget=200", "--bounds=[-3, 3]"]);
    let point = found.lines().find_map(|line| line.strip_prefix("x ")).unwrap();
    assert!(gradient("pinball-bank", &["--at", point.trim()]).is_array());
    assert_fails(&["estimate", "step", "--at=[0.1, 0.2, and 6 more]"], 2, &["only the start of a list", "--json"]);
    for malformed in ["[0.1", "[0.1)", "[]", "0.1 0.2", "[0,1 0,2]"] {
        assert_fails(&["estimate", "triangle", "--at", malformed], 2, &["--at", "commas"]);
    }
}

#[test]
fn a_number_that_is_too_large_is_called_so_for_any_flag() {
    for flag in [
        "estimate step --samples",
        "estimate step --repeat",
        "estimate step --seed",
        "estimate step --threads",
        "estimate --command cat --at 0 --sigma 1 --timeout",
        "optimize step --budget",
        "optimize step --iterations",
        "sweep step --samples",
        "sweep step --optimized-runs",
        "report --budget",
        "rollout model.xml --steps",
        "rollout model.xml --sigma 1 --samples",
        "rollout model.xml --sigma 1 --samples 1 --seed",
    ] {
        for number in ["99999999999999999999", "1e30", "1e999"] {
            assert_fails(&flag.split(' ').chain([number]).collect::<Vec<_>>(), 2, &["too large"]);
        }
    }
    assert_eq!(objects(&["estimate", "step", "--seed=18446744073709551615"])[0]["seed"], u64::MAX);
    assert_fails(&["estimate", "step", "--seed=1e19"], 2, &["write out its digits"]);
}

#[test]
fn more_threads_than_cores_change_no_bit() {
    assert_eq!(gradient("pinball-bank", &["--threads=1024"]), gradient("pinball-bank", &["--threads=1"]));
}

//! `rollout`, `distance` and case files. Frozen: never edit this file. See docs/stability.md.

use crate::support::*;

const EXACT: f64 = 1e-9;

/// The cart starts at the speed 1 and gains 1 in the first half second. The loss is half the square of its end.
#[test]
fn a_case_gives_its_end_and_its_gradient() {
    for case in ["cases/cart.json", "cases/from-windows.json"] {
        let reply = object("rollout models/cart.xml --gradient --repeat 2 --case", &[case]);
        assert_fields(&reply, "qpos:[number] qvel:[number] loss:number iterations:[count] seconds:number");
        for key in ["qpos", "qvel", "loss"] {
            assert_close(&reply[key], &[2.0], EXACT);
        }
        let gradient = &reply["gradient"];
        let fields =
            "qpos:[number] qvel:[number] ctrl:[[number]] inertia:[[number]] friction:[[number]] size:[[number]]";
        assert_fields(gradient, fields);
        assert_close(&gradient["qpos"], &[2.0], EXACT);
        assert_close(&gradient["qvel"], &[2.0], EXACT);
        assert_close(&gradient["ctrl"], &[1.0, 0.5], EXACT);
        assert_close(&gradient["inertia"][1][0], &[-2.0], EXACT);
    }
}

#[test]
fn a_case_sets_options() {
    // RK4 is exact for a constant force.
    assert_close(&object("rollout models/cart.xml --case cases/cart-rk4.json", &[])["qpos"], &[1.75], EXACT);
    assert_close(&object("rollout models/cart.xml --case cases/coasting.json --steps 6", &[])["qpos"], &[3.0], EXACT);
    // A depth of 0.1 gives a force of 10, so the speed is 1 after a step, and falls by 10 for each unit of height.
    let stone = object("rollout models/stone.xml --case cases/stone.json --gradient", &[]);
    assert_close(&stone["qvel"], &[1.0], EXACT);
    assert_close(&stone["gradient"]["vertices"]["stone"][0], &[0.0, 0.0, -10.0], EXACT);
}

#[test]
fn a_scene_gives_its_states() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("states.csv");
    let reply = object("rollout scenes/cart-qvel.toml --at -2 --csv", &[path.to_str().unwrap()]);
    assert_close(&reply["qpos"], &[-2.0], EXACT);
    let csv = std::fs::read_to_string(path).unwrap();
    assert!(csv.starts_with("time,qpos0,qvel0,ctrl0") && csv.lines().count() == 4, "{csv}");
    assert!(!printed("rollout push", &[]).is_empty());
}

#[test]
fn many_rollouts_give_their_losses() {
    let flags = "--samples 20000 --sigma 2 --seed 1 --threads 2 --precision f32";
    let reply = object(&format!("rollout models/cart.xml --case cases/cart.json {flags}"), &[]);
    assert_fields(&reply, "losses:[number] seconds:number");
    let sum: f64 = reply["losses"].as_array().unwrap().iter().map(|loss| loss.as_f64().unwrap()).sum();
    // The end is normal, with mean 2 and variance 4·(0.5² + 0.25²).
    assert_close(&(sum / 20_000.0).into(), &[0.5 * (4.0 + 1.25)], 0.05);
}

#[test]
fn distances_take_numbers_and_names() {
    let words = "distance models/cart.xml --case cases/queries.json";
    let reply = object(words, &[]);
    assert_fields(&reply, "distance:[number] gradient:[[number]] normal:[[number]] witnesses:[[[number]]]");
    assert_close(&reply["distance"], &[8.7, -0.2], EXACT);
    assert_close(&reply["gradient"], &[-1.0, -1.0], EXACT);
    assert_close(&reply["normal"], &[1.0, 0.0, 0.0, -1.0, 0.0, 0.0], EXACT);
    assert_close(&reply["witnesses"][0], &[0.1, 0.0, 0.0, 8.8, 0.0, 0.0], EXACT);
    assert!(!printed(words, &[]).is_empty());
}

//! `rollout`. Frozen: never edit this file. See docs/stability.md.

use serde_json::Value;

use crate::NEW;
use crate::support::*;

const EXACT: f64 = 1e-9;

/// The file of the cart works out its step.
fn cart(case: &str, more: &[&str]) -> Value {
    object(&format!("rollout {NEW}/cart.xml --case {NEW}/cart-{case}.json"), more)
}

#[test]
fn activations_and_the_gradient_in_parameters() {
    let reply = cart("case", &["--gradient"]);
    assert_close(&reply["qvel"], &[1.9], EXACT);
    assert_close(&reply["act"], &[1.2], EXACT);
    let derivatives_of_force: [(&str, &str, &[f64]); 12] = [
        ("act", "[number]", &[6.0]),
        ("damping", "[number]", &[-2.0]),
        ("stiffness", "[number]", &[-1.0]),
        ("armature", "[number]", &[1.0]),
        ("friction_loss", "[number]", &[-1.0]),
        ("gain", "[[number]]", &[2.0, 4.0, 8.0]),
        ("bias", "[[number]]", &[2.0, 4.0, 8.0]),
        ("gear", "[[number]]", &[3.5, 0.0, 0.0, 0.0, 0.0, 0.0]),
        ("tendon_stiffness", "[number]", &[-1.0]),
        ("tendon_damping", "[number]", &[-2.0]),
        ("pair_friction", "[[number]]", &[0.0; 5]),
        ("mocap_pose", "[[number]]", &[0.0; 7]),
    ];
    for (key, kind, of_force) in derivatives_of_force {
        assert_fields(&reply["gradient"], &format!("{key}:{kind}"));
        // The loss v²/2 gains 1.9·0.1/2 for each unit of force.
        assert_close(&reply["gradient"][key], &of_force.iter().map(|slope| 0.095 * slope).collect::<Vec<_>>(), EXACT);
    }
}

/// A step of 0.2 that is implicit in the damping of 1.5.
#[test]
fn a_case_sets_the_integrator_and_the_time_step() {
    for case in ["implicit", "implicitfast"] {
        assert_close(&cart(case, &[])["qvel"], &[2.0 - 0.4 / 2.3], EXACT);
    }
}

#[test]
fn a_page_plays_a_model_or_a_problem() {
    let folder = tempfile::tempdir().unwrap();
    for (name, words) in [("rig", format!("rollout {NEW}/rig.xml --steps 2")), ("push", "rollout push".to_owned())] {
        let path = folder.path().join(name);
        printed(&words, &["--html", path.to_str().unwrap()]);
        assert!(std::fs::read_to_string(path).unwrap().contains("<html"));
    }
}

//! Tests that a function under `#[branchy]` means what the same plain Rust means, on every back end, and as a
//! program of the IR through every pass and lowering.
//!
//! Set `MOLLIFIER_SEEDS=100..200` to try other random programs.

#![cfg(test)]

mod corpus;
mod harness;
mod primitives;
mod recording;
mod refusals;
mod traced;
mod written;

#[allow(unused, clippy::all, reason = "generated")]
mod random {
    use mollifier_real::{Backend, Real, branchy};

    use crate::corpus::*;
    include!(concat!(env!("OUT_DIR"), "/random.rs"));
}

#[allow(unused, clippy::all, reason = "generated")]
mod plain {
    include!(concat!(env!("OUT_DIR"), "/plain.rs"));
}

macro_rules! agree {
    ($module:ident: $($name:ident)*) => {$(
        #[test]
        fn $name() {
            let objective = harness::objective!(|x, _| $module::$name(x));
            assert_eq!(harness::check(&objective, Some(plain::$name)).diverged, None);
            traced::check(&objective).unwrap();
        }
    )*};
}

agree!(corpus: chains_and_short_circuits flags_and_counters rack_of_balls workspace_under_a_loop options labelled_jumps);
agree!(corpus: plain_state_stays_plain arrays_tuples_and_closures nothing_leaks_from_an_arm_not_taken);
agree!(corpus: steps_of_whole_numbers conditions_that_write options_in_fields patterns_and_constants indexed_writes_leave_their_arms);
include!(concat!(env!("OUT_DIR"), "/random_tests.rs"));

#[test]
fn plain_fields_that_diverge_are_right_and_reported() {
    let objective = harness::objective!(|x, _| corpus::plain_fields_that_diverge(x));
    let notes = harness::check(&objective, Some(plain::plain_fields_that_diverge));
    assert!(traced::check(&objective).unwrap_err().to_string().contains("cannot run on a GPU: the branch at"));
    if mollifier_real::Width::best() != mollifier_real::Width::Scalar {
        assert!(notes.diverged.is_some_and(|site| site.file().ends_with("corpus.rs")), "{notes:?}");
    }
}

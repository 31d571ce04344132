//! Programs written for what release 0.1.1 added, and files that it read or saved. Frozen: never edit this folder. See
//! docs/stability.md.

#![allow(warnings, clippy::all, reason = "later deprecations and lints must not force an edit")]

#[macro_use]
#[rustfmt::skip]
#[path = "../release_0_1/support.rs"]
mod support;

#[rustfmt::skip]
mod estimating;
#[rustfmt::skip]
mod optimizing;
#[rustfmt::skip]
mod rigid;
#[rustfmt::skip]
mod saved;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/release_0_1_1/data");

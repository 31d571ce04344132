//! What release 0.1.1 added to the command. Frozen: never edit this folder. See docs/stability.md.

#![allow(warnings, clippy::all, reason = "later deprecations and lints must not force an edit")]

#[rustfmt::skip]
mod estimating;
#[rustfmt::skip]
mod optimizing;
#[rustfmt::skip]
mod rigid;
#[rustfmt::skip]
#[path = "../release_0_1/support.rs"]
mod support;

/// This release's data, from the first one's, in which `support` runs the command.
const NEW: &str = "../../release_0_1_1/data";

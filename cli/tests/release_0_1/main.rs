//! The command and `Report`, as used with release 0.1.0. Frozen: never edit this folder. See docs/stability.md.

#![allow(warnings, clippy::all, reason = "later deprecations and lints must not force an edit")]

#[rustfmt::skip]
mod estimating;
#[rustfmt::skip]
mod optimizing;
#[rustfmt::skip]
mod reports;
#[rustfmt::skip]
mod rigid;
#[rustfmt::skip]
mod support;

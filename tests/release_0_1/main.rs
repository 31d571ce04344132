//! Programs written for release 0.1.0, and files that it read or saved. Frozen: never edit this folder. See
//! docs/stability.md.

#![allow(warnings, clippy::all, reason = "later deprecations and lints must not force an edit")]

#[macro_use]
#[rustfmt::skip]
mod support;

#[rustfmt::skip]
mod billiards;
#[rustfmt::skip]
mod estimating;
#[rustfmt::skip]
mod losses;
#[rustfmt::skip]
mod numbers;
#[rustfmt::skip]
mod optimizing;
#[rustfmt::skip]
mod own_estimators;
#[rustfmt::skip]
mod problems;
#[rustfmt::skip]
mod rigid;
#[rustfmt::skip]
mod saved;
#[rustfmt::skip]
mod studies;

//! A loss as data.
//!
//! This crate is a part of `mollifier`, which re-exports what users need.

mod place;

pub use place::Place;

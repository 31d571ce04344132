//! Rigid bodies against MuJoCo, closed forms, conservation laws and central differences.

mod bad_input;
mod batch;
mod conservation;
mod contacts;
mod forward;
mod generated;
mod gradients;
mod identification;
mod known;
mod memory;
mod parity;
mod solver;
mod support;

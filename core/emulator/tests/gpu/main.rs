//! The GPU's host code against mocks of NVIDIA's libraries. Its losses are programs of the IR, as Python's are.

#![cfg(target_os = "linux")]

mod batches;
mod cache;
mod discovery;
mod guest;
mod kernels;
mod support;

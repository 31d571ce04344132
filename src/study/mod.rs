//! Studies that run many estimates of one loss.

mod compare;

pub use compare::{Compared, Comparison, compare};

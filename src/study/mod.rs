//! Studies that run many estimates of one loss.

mod compare;
mod compare_text;
mod perturbed;
mod sweep;
mod sweep_row;
pub mod table;
mod textbook;

pub use compare::{Compared, Comparison, compare};
pub use perturbed::perturbed_values;
pub use sweep::{Skipped, Sweep, Swept, sweep};
pub use sweep_row::SweepRow;
pub use textbook::{Textbook, sweep_estimator};

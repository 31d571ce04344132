//! A progress bar that appears only when work turns out to be long.

use std::io::{IsTerminal, stderr};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use mollifier::Smoothing;

const PATIENCE: Duration = Duration::from_millis(500);
const TEMPLATE: &str = "{wide_bar} {percent}% of this stage, {elapsed} so far";

/// Moves `bar`, once the work that began at `start` has proved long.
fn advance(bar: &ProgressBar, start: Instant, done: u64, total: u64) {
    if start.elapsed() > PATIENCE {
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
    }
}

/// It draws on standard error, and only if that is a terminal.
pub struct Bar(Option<ProgressBar>, Instant);

impl Bar {
    pub fn new() -> Self {
        let style = stderr().is_terminal().then(|| ProgressStyle::with_template(TEMPLATE).ok()).flatten();
        Self(style.map(|style| ProgressBar::no_length().with_style(style)), Instant::now())
    }

    /// Shows that this share of the work is done.
    pub fn show(&self, share: f64) -> ControlFlow<()> {
        if let Some(bar) = &self.0 {
            advance(bar, self.1, (1000.0 * share) as u64, 1000);
        }
        ControlFlow::Continue(())
    }

    /// Shows the progress of each estimate.
    pub fn watch(&self, smoothing: Smoothing) -> Smoothing {
        let (Some(bar), start) = (self.0.clone(), self.1) else { return smoothing };
        smoothing.progress(move |progress| {
            advance(&bar, start, progress.cost, progress.planned);
            ControlFlow::Continue(())
        })
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}

//! A progress bar that appears only when work turns out to be long.

use std::io::{IsTerminal, stderr};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use mollifier::Smoothing;

const PATIENCE: Duration = Duration::from_millis(500);

/// It draws on standard error, and only if that is a terminal.
pub struct Bar(Option<ProgressBar>, Instant);

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent}% of this stage, {elapsed} so far");
        Self(
            style.ok().filter(|_| stderr().is_terminal()).map(|style| ProgressBar::no_length().with_style(style)),
            Instant::now(),
        )
    }

    /// Shows that this share of the work is done.
    pub fn show(&self, share: f64) -> ControlFlow<()> {
        if let Some(bar) = self.0.as_ref().filter(|_| self.1.elapsed() > PATIENCE) {
            bar.update(|state| {
                state.set_len(1000);
                state.set_pos((1000.0 * share) as u64);
            });
        }
        ControlFlow::Continue(())
    }

    /// Shows the progress of each estimate.
    pub fn watch(&self, smoothing: Smoothing) -> Smoothing {
        let (Some(bar), start) = (self.0.clone(), self.1) else { return smoothing };
        smoothing.progress(move |progress| {
            if start.elapsed() > PATIENCE {
                bar.update(|state| {
                    state.set_len(progress.planned);
                    state.set_pos(progress.cost);
                });
            }
            ControlFlow::Continue(())
        })
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}

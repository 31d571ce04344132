//! Keeping a minimization on disk as it runs.

use std::path::Path;
use std::time::{Duration, Instant};

use mollifier_core::internal::Device;

use super::saved::{self, Saved};
use super::state::State;
use crate::{Error, Result, Smoothing};

/// A crash then loses little, and a cheap loss does not wait for the disk at each step.
const INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Checkpoint<'a> {
    path: Option<&'a Path>,
    smoothing: &'a Smoothing,
    due: Instant,
}

impl<'a> Checkpoint<'a> {
    pub fn new(path: Option<&'a Path>, smoothing: &'a Smoothing) -> Self {
        Self { path, smoothing, due: Instant::now() }
    }

    /// The state in the file, if there is one and it began as `fresh` does.
    pub fn resume(&self, fresh: State, device: Device<'_>) -> Result<State> {
        if let Some(path) = self.path.filter(|path| path.exists() && !path.is_file()) {
            return Err(Error::invalid(path.display(), "is not a regular file, which a checkpoint must be"));
        }
        let Some(path) = self.path.filter(|path| path.exists()) else { return Ok(fresh) };
        let mut saved = Saved::read(path, self.smoothing)?.state;
        if let Some(what) = saved.difference(&fresh, self.smoothing, device)? {
            return Err(Error::invalid(path.display(), format!("was saved with {what}; remove it to start afresh")));
        }
        saved.adopt(fresh, self.smoothing, device);
        Ok(saved)
    }

    pub fn write(&mut self, state: &State) -> Result<()> {
        let (Some(path), start) = (self.path, Instant::now()) else { return Ok(()) };
        saved::write(path, &saved::to_json(self.smoothing, state, &[], &[]))?;
        self.due = Instant::now() + INTERVAL.max(20 * start.elapsed());
        Ok(())
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }
}

//! Where a batch runs.

use std::fmt;

use mollifier_real::run::{Answers, Batch, Failure};

use super::AskTell;
use crate::accelerator::Accelerator;
use crate::cluster::Cluster;
use crate::loss::{BatchSize, Evaluate};
use crate::settings::Settings;
use crate::{Loss, Offers};

/// A loss in the place where its batches run.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub enum Device<'a> {
    /// The executor's own threads.
    Threads(&'a dyn Loss),
    /// Plans and the batches of large stages run there. The loss itself runs on the threads, for all else.
    Gpu(&'a dyn Loss, &'a dyn Accelerator),
    /// The workers evaluate. The loss here describes theirs, and records the conditions if it has any.
    Cluster(&'a dyn Loss, &'a dyn Cluster),
    /// Only the user has the loss.
    AskTell(&'a AskTell<'a>),
}

#[doc(hidden)]
impl<'a> Device<'a> {
    /// The place that the loss or the settings name, and otherwise the threads.
    pub fn new(loss: &'a dyn Loss, settings: &'a Settings) -> Self {
        match (loss.accelerator(), &settings.cluster) {
            (Some(accelerator), _) => Self::Gpu(loss, accelerator),
            (None, Some(cluster)) => Self::Cluster(loss, &**cluster),
            (None, None) => Self::Threads(loss),
        }
    }

    /// The loss, if this process evaluates it.
    pub(crate) fn local_loss(self) -> Option<&'a dyn Loss> {
        match self {
            Self::Threads(loss) | Self::Gpu(loss, _) => Some(loss),
            Self::Cluster(..) | Self::AskTell(_) => None,
        }
    }

    pub(super) fn accelerator(self) -> Option<&'a dyn Accelerator> {
        if let Self::Gpu(_, accelerator) = self { Some(accelerator) } else { None }
    }

    pub fn inputs(self) -> Option<usize> {
        match self {
            Self::Threads(loss) | Self::Gpu(loss, _) | Self::Cluster(loss, _) => loss.inputs(),
            Self::AskTell(_) => None,
        }
    }

    pub fn outputs(self) -> usize {
        match self {
            Self::Threads(loss) | Self::Gpu(loss, _) | Self::Cluster(loss, _) => loss.outputs(),
            Self::AskTell(ask_tell) => ask_tell.outputs,
        }
    }

    pub fn offers(self) -> Offers {
        match self {
            Self::Threads(loss) | Self::Gpu(loss, _) | Self::Cluster(loss, _) => loss.offers(),
            Self::AskTell(ask_tell) => Offers { noise: ask_tell.is_noisy, ..Offers::default() },
        }
    }

    pub fn batch_size(self) -> BatchSize {
        self.local_loss().map_or(BatchSize::WHOLE, Evaluate::batch_size)
    }

    pub(super) fn evaluate(self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        match self {
            Self::Threads(loss) | Self::Gpu(loss, _) => loss.evaluate(batch, answers),
            Self::Cluster(_, cluster) => cluster.evaluate(batch, answers),
            Self::AskTell(ask_tell) => {
                ask_tell.evaluate(batch, answers);
                Ok(())
            }
        }
    }

    /// How many threads may call it at once, if `pooled` of them have a core to themselves.
    pub(super) fn most_threads(self, pooled: usize) -> usize {
        match self.local_loss() {
            // The order of the batches is what tells their points apart.
            None => 1,
            // Threads beyond the cores help a loss that waits for something. One over `Real<B>` only computes.
            Some(loss) if loss.offers().single_precision => pooled,
            Some(_) => usize::MAX,
        }
    }
}

impl fmt::Debug for Device<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Threads(loss) => f.debug_tuple("Threads").field(loss).finish(),
            Self::Gpu(loss, _) => f.debug_tuple("Gpu").field(loss).finish_non_exhaustive(),
            Self::Cluster(loss, _) => f.debug_tuple("Cluster").field(loss).finish_non_exhaustive(),
            Self::AskTell(ask_tell) => ask_tell.fmt(f),
        }
    }
}

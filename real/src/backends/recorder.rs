//! A taped scalar that also records each decision, and where arithmetic happens.

use std::cell::RefCell;
use std::collections::HashSet;

use super::reverse::{Reverse, Watcher};
use super::tape::CONSTANT;
use crate::backend::Site;
use crate::memory_bound::{self, MemoryBound};

/// The recording back end.
pub type Recorded = Reverse<f64, Recorder>;

#[derive(Clone, Copy, Debug)]
pub struct Recorder;

/// One decision of a run.
#[derive(Clone, Copy, Debug)]
pub struct Decision {
    /// Where it is in the source.
    pub site: Site,
    /// `left − right` for a comparison, or the argument of a floor.
    pub margin: f64,
    /// 0 or 1 for a comparison, or the result of a floor.
    pub outcome: f64,
    /// Whether it is a floor and not a comparison.
    pub is_floor: bool,
    /// Whether one side of a comparison is 0.
    pub has_zero_side: bool,
    /// The nodes of the two sides.
    pub(crate) nodes: [u32; 2],
}

impl Decision {
    /// Whether the margin has a derivative in the inputs.
    pub fn depends_on_inputs(&self) -> bool {
        self.nodes != [CONSTANT; 2]
    }
}

/// The lines of a function under `#[branchy]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lines {
    pub file: &'static str,
    pub first: u32,
    pub last: u32,
}

/// Where a run did arithmetic, and which annotated functions it entered.
#[derive(Debug, Default)]
pub struct Survey {
    operations: HashSet<Site>,
    functions: HashSet<Lines>,
}

impl Survey {
    /// The first operation that is in no annotated function.
    pub fn unannotated(&self) -> Option<Site> {
        // This crate's own functions are always inlined.
        let own = file!().strip_suffix("recorder.rs").and_then(|folder| folder.get(..folder.len() - "backends/".len()));
        let outside = |site: &Site| {
            let holds = |f: &Lines| f.file == site.file() && (f.first..=f.last).contains(&site.line());
            !self.functions.iter().any(holds) && !own.is_some_and(|own| site.file().starts_with(own))
        };
        // The standard library's adapters, such as `sum`, call operators on the user's behalf.
        let users = |site: &Site| !site.file().replace('\\', "/").contains("/library/core/src/");
        self.operations.iter().copied().filter(outside).filter(users).min()
    }
}

#[derive(Debug, Default)]
pub struct Log {
    pub decisions: Vec<Decision>,
    pub survey: Option<Survey>,
}

thread_local! {
    static LOG: RefCell<Log> = RefCell::default();
}

/// Installs `log` as this thread's, and returns the one before.
pub fn swap_log(log: Log) -> Log {
    LOG.replace(log)
}

pub fn enter_function(lines: Lines) {
    LOG.with_borrow_mut(|log| log.survey.as_mut().map(|survey| survey.functions.insert(lines)));
}

fn decide(decision: Decision) {
    LOG.with_borrow_mut(|log| {
        if log.survey.is_none() {
            memory_bound::check(log.decisions.len() + 1, MemoryBound::current().conditions);
            log.decisions.push(decision);
        }
    });
}

impl Watcher<f64> for Recorder {
    const RECORDING: bool = true;

    fn observe(site: Site, left: Recorded, right: Recorded, outcome: bool) {
        let (margin, nodes) = (left.value - right.value, [left.tangent.0, right.tangent.0]);
        let has_zero_side = left.value == 0.0 || right.value == 0.0;
        decide(Decision { site, margin, outcome: outcome.into(), is_floor: false, has_zero_side, nodes });
    }

    fn observe_floor(site: Site, x: Recorded) {
        let nodes = [x.tangent.0, CONSTANT];
        decide(Decision {
            site,
            margin: x.value,
            outcome: x.value.floor(),
            is_floor: true,
            has_zero_side: false,
            nodes,
        });
    }

    fn operate(site: Site) {
        LOG.with_borrow_mut(|log| log.survey.as_mut().map(|survey| survey.operations.insert(site)));
    }
}

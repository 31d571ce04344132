//! Walking several arcs together, so that their probes, and then their normals, fill the lanes.

use std::ops::Range;

use mollifier_core::internal::cost_of;
use mollifier_core::{Query, Result, Run};

use super::gap::Probe;
use super::walker::{Walk, Walker};
use crate::conditions::Findings;
use crate::vector::norm;

/// Three groups of the widest recording lanes. More would only push the probes that wait out of the cache.
const MOST_PROBES: usize = 24;
/// A round has fewer probes if they would hold more conditions than this, at 12 bytes each. The search keeps about
/// twenty rounds.
const ROUND_CONDITIONS: usize = 1 << 19;
/// An arc through one boundary has two probes to offer at a time, so this many arcs keep a round full to near the end.
const MOST_ARCS: u64 = 32;
/// A run with more conditions than this is slow enough for each arc to be worth a thread.
const TEAM_CONDITIONS: usize = 1 << 13;
/// The arcs of a stage are cut into this many teams or more, for as many threads, unless that leaves fewer than
/// [`LEAST_ARCS`] in each.
const LEAST_TEAMS: u64 = 8;
/// Fewer would leave lanes empty.
const LEAST_ARCS: u64 = 8;
/// A round on a GPU takes about as long with this many probes as with one.
const MOST_PROBES_ON_A_GPU: usize = 1 << 13;

/// How many arcs are walked together, and how many probes they take at a time. It depends on no timing and no count of
/// threads, since a sample's neighbours on the lanes can change the last digits of its normal.
#[derive(Clone, Copy, Debug)]
pub struct Team {
    pub arcs: u64,
    probes: usize,
}

impl Team {
    /// One probe after another, for an arc that is likely to be cut short, so that no probe lies past its end.
    pub const SEQUENTIAL: Self = Self { arcs: 1, probes: 1 };

    /// For `count` arcs in all, through runs with this many `conditions`.
    pub fn new(count: u64, conditions: usize) -> Self {
        let most_arcs = ((TEAM_CONDITIONS / conditions.max(1)) as u64).clamp(1, MOST_ARCS);
        let probes = (ROUND_CONDITIONS / conditions.max(1)).clamp(1, MOST_PROBES);
        Self { arcs: count.div_ceil(LEAST_TEAMS).max(LEAST_ARCS).min(most_arcs), probes }
    }

    /// The same where each round is a launch. Its conditions may take four times the memory, since few teams walk at once.
    pub fn for_a_gpu(count: u64, conditions: usize) -> Self {
        let probes = (4 * ROUND_CONDITIONS / conditions.max(1)).clamp(1, MOST_PROBES_ON_A_GPU);
        Self { arcs: count.min(probes.div_ceil(2) as u64).max(1), probes }
    }

    /// Walks the arcs of these units of `run`.
    pub fn walk(self, run: &Run<'_>, units: Range<u64>, walk: Walk) -> Result<Vec<Findings>> {
        let mut walkers: Vec<Walker<'_>> = units.map(|index| Walker::new(run.unit(index), walk)).collect();
        let mut queries = [Query::new().conditions(), Query::new().conditions().gradients()];
        while self.probe(run, &mut walkers, &mut queries)? {}
        take_normals(run, &mut walkers)?;
        for walker in &mut walkers {
            // The first normal of each was counted when its bracket closed.
            let retries = walker.crossings.iter().filter(|crossing| crossing.is_open());
            walker.found.cost += cost_of(0, retries.count() as u64);
        }
        take_normals(run, &mut walkers)?;
        Ok(walkers.into_iter().map(Walker::finish).collect())
    }

    /// Takes one round of probes, unless no walker needs any. Earlier arcs go first, so that few are open at a time.
    /// The second query is for those that need a gradient.
    fn probe(self, run: &Run<'_>, walkers: &mut [Walker<'_>], queries: &mut [Query; 2]) -> Result<bool> {
        queries.iter_mut().for_each(Query::clear);
        let mut requests = Vec::with_capacity(self.probes);
        for (owner, walker) in walkers.iter_mut().enumerate() {
            while queries.iter().all(|query| query.len() < self.probes)
                && let Some(request) = walker.request()
            {
                let query = &mut queries[usize::from(request.needs_gradient)];
                let position = query.len();
                walker.push_point(request.angle, query);
                requests.push((owner, position, request));
            }
        }
        if requests.is_empty() {
            return Ok(false);
        }
        let mut results = [run.evaluate(&queries[0])?, run.evaluate(&queries[1])?];
        for (owner, position, request) in requests {
            let results = &mut results[usize::from(request.needs_gradient)];
            let values = results.values(position).to_vec();
            let probe = Probe { angle: request.angle, values, conditions: results.take_conditions(position) };
            let gradient = if request.needs_gradient { results.gradients(position) } else { &[] };
            let walker = &mut walkers[owner];
            walker.found.hidden_jump = walker.found.hidden_jump.or(results.hidden_jump());
            walker.receive(request, probe, gradient);
        }
        Ok(true)
    }
}

/// Tries the next end of each crossing that has no normal yet.
fn take_normals(run: &Run<'_>, walkers: &mut [Walker<'_>]) -> Result<()> {
    let mut wanted = Vec::new();
    for (owner, walker) in walkers.iter_mut().enumerate() {
        for (number, crossing) in walker.crossings.iter_mut().enumerate().filter(|(_, own)| own.is_open()) {
            wanted.extend(crossing.next_end().map(|end| (crossing.index, owner, number, end)));
        }
    }
    // A group is followed up to its last condition, so early conditions go together.
    wanted.sort_by_key(|&(index, ..)| index);
    let mut query = Query::new();
    wanted.iter().for_each(|&(_, owner, _, (angle, _))| walkers[owner].push_point(angle, &mut query));
    let indices: Vec<usize> = wanted.iter().map(|&(index, ..)| index).collect();
    let results = run.margin_gradients(&query, &indices)?;
    for (position, (_, owner, number, (_, margin))) in wanted.into_iter().enumerate() {
        let normal = results.gradients(position);
        // Another margin means that the loss did not repeat its run, so this is not the normal that was sought.
        if results.values(position) == [margin] && norm(normal) > 0.0 {
            walkers[owner].crossings[number].normal = Some(run.to_noise(normal));
        }
    }
    Ok(())
}

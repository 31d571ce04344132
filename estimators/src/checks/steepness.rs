//! Searching the values for a jump, or a ramp so steep that sampled derivatives would miss it.
//!
//! `x/|x|` and `tanh(10⁴x)` have no condition, and a derivative of 0 wherever a sample lands. Along a great circle of
//! the noise, a smooth loss changes smoothly from one even gap to the next, so a high-order difference shows the gap
//! that hides such a rise. Halving that gap then tells it from a kink or a curve, whose secants stay bounded.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use mollifier_core::internal::PlaceId;
use mollifier_core::{Condition, Conditions, Query, Result, Run, Unit};

use crate::doubts::ROUNDINGS;

/// With this many gaps, a jump of 0.3 stands out from the cubes of 100 inputs.
const GAPS: usize = 32;
/// Each halving doubles a jump's secant, so a jump of a hundredth of a gap's usual change is still found.
const MOST_HALVINGS: usize = 10;
/// A ramp that a halving cuts in the middle gains nothing from it, so the search only gives up after this many.
const LEAST_HALVINGS: usize = 3;
/// A secant is steep if it passes those beside it by this many times the usual one, and its own gap's by this factor.
const STEEP: f64 = 4.0;
/// Every other circle is this much wider than the noise, and crosses a plane at 2σ in 6 cases of 10.
const WIDE: f64 = 2.0;
/// The circles cost about a twelfth of the budget, within these counts.
const COST_PER_CIRCLE: u64 = 12 * (GAPS + LEAST_HALVINGS) as u64;
const CIRCLES: (u64, u64) = (2, 16);

/// Which jumps to look for.
#[derive(Clone, Copy)]
pub enum Sought<'a> {
    Any,
    /// Those where no condition flips, other than at these places, whose flips are thought to make no jump.
    Unrecorded(&'a BTreeSet<PlaceId>),
}

/// Whether the loss has such a jump or ramp, as far as a share of `budget` shows.
pub fn is_steep(run: &mut Run<'_>, budget: u64, sought: Sought<'_>) -> Result<bool> {
    let circles = (budget / COST_PER_CIRCLE).clamp(CIRCLES.0, CIRCLES.1).min(budget / 256).max(1);
    let part = run.part(budget).sequential();
    for index in 0..circles {
        let mut unit = part.unit(index);
        let radius = if index.is_multiple_of(2) { 1.0 } else { WIDE };
        let axes = [unit.normal(), unit.normal()];
        let circle = Circle { run: &part, unit: &unit, axes, radius };
        let search = || circle.search(sought);
        let is_found = if index.is_multiple_of(2) { search()? } else { part.tentatively(search)? == Some(true) };
        if is_found {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The upper median of some numbers, or 0 of none.
fn median(numbers: impl Iterator<Item = f64>) -> f64 {
    let mut numbers: Vec<f64> = numbers.collect();
    numbers.sort_by(f64::total_cmp);
    numbers.get(numbers.len() / 2).copied().unwrap_or(0.0)
}

/// Whether two runs have the same conditions with the same outcomes, apart from those at `kinks`.
fn take_one_path(a: &Conditions, b: &Conditions, kinks: &BTreeSet<PlaceId>) -> bool {
    let Some(parting) = a.first_difference(b) else { return true };
    let counts = |condition: &Condition| !kinks.contains(&condition.place_id());
    let [mut a, mut b] = [a, b].map(|conditions| conditions.iter().skip(parting).filter(counts));
    a.all(|own| b.next().is_some_and(|other| own.agrees_with(&other))) && b.next().is_none()
}

struct Circle<'a> {
    run: &'a Run<'a>,
    unit: &'a Unit<'a>,
    axes: [Vec<f64>; 2],
    radius: f64,
}

/// The gap of one output that fits its neighbours least.
struct Suspect {
    output: usize,
    gap: usize,
    /// How far its change is from theirs, over the usual such distance.
    prominence: f64,
    /// 1 if it changes by more than they suggest, and else −1.
    sign: f64,
    /// The changes across the gaps before and after it.
    neighbours: [f64; 2],
    usual_change: f64,
    rounding: f64,
}

impl Circle<'_> {
    /// The point at `position`, in gaps.
    fn point(&self, position: f64) -> Vec<f64> {
        let (sin, cos) = (TAU * position / GAPS as f64).sin_cos();
        let z: Vec<f64> =
            self.axes[0].iter().zip(&self.axes[1]).map(|(a, b)| self.radius * (a * cos + b * sin)).collect();
        self.unit.point(&z)
    }

    /// The outputs at `positions`, and whether no condition that accounts for a jump flips from each to the next, the
    /// last one's next being the first.
    fn nodes(&self, positions: &[f64], sought: Sought<'_>) -> Result<(Vec<Vec<f64>>, Vec<bool>)> {
        let mut query = if matches!(sought, Sought::Any) { Query::new() } else { Query::new().conditions() };
        positions.iter().for_each(|&position| query.push(self.unit, &self.point(position)));
        let nodes = self.run.evaluate(&query)?;
        let is_free = |node: usize| match sought {
            Sought::Any => true,
            Sought::Unrecorded(kinks) => {
                take_one_path(nodes.conditions(node), nodes.conditions((node + 1) % nodes.len()), kinks)
            }
        };
        Ok((0..nodes.len()).map(|node| (nodes.values(node).to_vec(), is_free(node))).collect())
    }

    fn search(&self, sought: Sought<'_>) -> Result<bool> {
        let (values, is_free) = self.nodes(&std::array::from_fn::<_, GAPS, _>(|node| node as f64), sought)?;
        let suspects = (0..values[0].len()).filter_map(|output| self.suspect(&values, &is_free, output));
        let Some(suspect) = suspects.max_by(|a, b| a.prominence.total_cmp(&b.prominence)) else { return Ok(false) };
        let ends = [suspect.gap, (suspect.gap + 1) % GAPS].map(|node| values[node][suspect.output]);
        let Some(piece) = self.narrow(&suspect, ends)? else { return Ok(false) };
        // A condition may have flipped and flipped back within the gap.
        Ok(matches!(sought, Sought::Any) || self.nodes(&piece, sought)?.1[0])
    }

    fn suspect(&self, values: &[Vec<f64>], is_free: &[bool], output: usize) -> Option<Suspect> {
        let free = || (0..GAPS).filter(|&gap| is_free[gap]);
        let own_change = |gap: usize| values[(gap + 1) % GAPS][output] - values[gap][output];
        // A gap with a recorded jump borrows from the nearest free ones, so that it casts no suspicion on them.
        let nearest_free = |gap: usize, stride: usize| {
            (0..GAPS).map(|distance| (gap + distance * stride) % GAPS).find(|&gap| is_free[gap]).map_or(0.0, own_change)
        };
        let change = |gap: usize| nearest_free(gap, 1).midpoint(nearest_free(gap, GAPS - 1));
        let around = |gap: usize, distance: usize| [change(gap + GAPS - distance), change(gap + distance)];
        // What is left after cubic interpolation from two gaps on each side.
        let misfit = |gap: usize| {
            let [near, far] = [1, 2].map(|distance| around(gap, distance).iter().sum::<f64>());
            change(gap) - (4.0 * near - far) / 6.0
        };
        let gap = free().max_by(|&a, &b| misfit(a).abs().total_cmp(&misfit(b).abs()))?;
        let size = values.iter().fold(0.0, |size: f64, outputs| size.max(outputs[output].abs()));
        let rounding = ROUNDINGS * self.run.epsilon() * size;
        (misfit(gap).abs() > rounding).then(|| Suspect {
            output,
            gap,
            prominence: misfit(gap).abs() / (median(free().map(|gap| misfit(gap).abs())) + rounding),
            sign: misfit(gap).signum(),
            neighbours: around(gap, 1),
            usual_change: median(free().map(|gap| change(gap).abs())),
            rounding,
        })
    }

    /// Follows the half that rises more, and returns the piece whose secant is beyond what any smooth one would give.
    fn narrow(&self, suspect: &Suspect, mut ends: [f64; 2]) -> Result<Option<[f64; 2]>> {
        let Suspect { sign, neighbours: [before, after], .. } = *suspect;
        let usual = suspect.usual_change.max(before.abs()).max(after.abs());
        let steepest_smooth =
            ((sign * before).max(sign * after) + STEEP * usual).max(STEEP * sign * (ends[1] - ends[0]));
        // How the slope drifts across one gap, which would otherwise favour one half.
        let curvature = (after - before) / 2.0;
        let mut start = suspect.gap as f64;
        let mut width = 1.0;
        let mut last_excess = 0.0;
        for halving in 1..=MOST_HALVINGS {
            width /= 2.0;
            let middle = self.unit.values(&self.point(start + width))?[suspect.output];
            if sign * (middle - ends[0] + curvature * width * width) >= sign * (ends[1] - middle) {
                ends[1] = middle;
            } else {
                ends[0] = middle;
                start += width;
            }
            let rise = sign * (ends[1] - ends[0]);
            if rise - suspect.rounding > steepest_smooth * width {
                return Ok(Some([start, start + width]));
            }
            let smooth_slope = before.midpoint(after) + curvature * (start + width / 2.0 - suspect.gap as f64 - 0.5);
            let excess = rise / width - sign * smooth_slope;
            // A jump doubles the excess, and a smooth piece leaves it as it is.
            if halving >= LEAST_HALVINGS && excess < 1.25 * last_excess {
                break;
            }
            last_excess = excess;
        }
        Ok(None)
    }
}

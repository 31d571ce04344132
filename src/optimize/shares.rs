//! How CMA-ES and the descent divide the cost between them.

/// The share of the one that is behind. It is enough to notice when it would do better.
const TRAILING_SHARE: f64 = 0.03;
/// The descent's share while it has the better point now but had not at equal cost, and the other way round. The first
/// of each is for many inputs, and the second for few.
const AHEAD_BY_SPENDING: [f64; 2] = [0.8, 0.5];
const BEHIND_BY_SPENDING: [f64; 2] = [0.5, 0.15];
/// A curve needs more points than this before it can count as stalled.
const LEAST_POINTS: usize = 8;
/// A curve gets a point each time that its cost has grown by this factor.
const SPACING: f64 = 1.15;
/// The descent has stalled if the later half of its cost brought less than this part of its gain.
const STALLED: f64 = 0.002;

/// The best [rank](super::candidate::Candidate::rank) that a method has reached by itself, against its cost.
#[derive(Clone, Debug, Default)]
pub(super) struct Curve {
    /// A cost, a violation and a loss each. The last is the present.
    pub points: Vec<[f64; 3]>,
}

impl Curve {
    pub fn cost(&self) -> f64 {
        self.points.last().map_or(0.0, |point| point[0])
    }

    /// The rank by the time that this much was spent.
    fn at(&self, cost: f64) -> [f64; 2] {
        let reached = self.points.iter().rfind(|point| point[0] <= cost).or(self.points.first());
        reached.map_or([f64::INFINITY; 2], |&[_, violation, loss]| [violation, loss])
    }

    pub fn note(&mut self, cost: f64, rank: [f64; 2]) {
        let best = self.at(f64::INFINITY);
        let [violation, loss] = if rank < best { rank } else { best };
        let total = self.cost() + cost;
        if let [.., before, last] = self.points[..]
            && last[0] < SPACING * before[0]
        {
            self.points.pop();
        }
        self.points.push([total, violation, loss]);
    }

    fn has_stalled(&self) -> bool {
        let [first, middle, last] = [0.0, 0.5, 1.0].map(|share| self.at(share * self.cost()));
        self.points.len() > LEAST_POINTS
            && middle[0] == last[0]
            && middle[1] - last[1] <= STALLED * (first[1] - last[1])
    }
}

/// The descent's share, if it `leads` or not.
pub(super) fn of_descent(leads: bool) -> f64 {
    if leads { 1.0 - TRAILING_SHARE } else { TRAILING_SHARE }
}

/// The descent's share for a loss without noise. The one that had the better point at equal cost leads, as long as it
/// is not overtaken. Before the one that is `favoured` has spent `grace`, nothing is compared, since a method that is
/// greedy always looks better at first.
pub(super) fn by_curves(descent: &Curve, evolution: &Curve, is_descent_favoured: bool, grace: f64) -> f64 {
    let favoured = if is_descent_favoured { descent } else { evolution };
    let common = descent.cost().min(evolution.cost());
    let is_better_now = descent.at(f64::INFINITY) < evolution.at(f64::INFINITY);
    let was_better = descent.at(common) < evolution.at(common);
    match (is_better_now, was_better) {
        _ if descent.has_stalled() => {
            if is_better_now && is_descent_favoured {
                0.5
            } else {
                of_descent(false)
            }
        }
        _ if favoured.cost() < grace => of_descent(is_descent_favoured),
        (true, true) => of_descent(true),
        (false, false) => of_descent(false),
        // The one that has had less is on the better course, and may catch up.
        (true, false) => AHEAD_BY_SPENDING[usize::from(!is_descent_favoured)],
        (false, true) => BEHIND_BY_SPENDING[usize::from(!is_descent_favoured)],
    }
}

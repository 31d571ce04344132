//! Where two patches overlap, as seen along a normal (Sutherland and Hodgman, 1974).

use super::patch::{Kind, Patch};
use crate::geometry::Vector;

/// Below this cosine with the normal, a face is seen too nearly from its edge to find a point in it.
const EDGE_ON: f64 = 0.05;
/// Corners closer than this many times the slack are one.
const COINCIDENT: f64 = 10.0;
/// A quadrilateral must grow by this share to be better. The many equal ones in a regular polygon must not take turns.
const LARGER: f64 = 1.0 + 1e-4;

/// What holds a corner of the overlap in place.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    /// It is a corner of the patch that was clipped.
    Subject,
    /// It is where an edge of the subject crosses one of the window. Each is named by the corner that it leaves.
    Crossing([usize; 2]),
    /// It is a corner of the window, at one end of this edge.
    Window(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Corner {
    /// On the subject.
    pub point: Vector,
    pub origin: Origin,
    /// The subject's edge along which the outline goes on, unless that is one of the window's.
    onward: Option<usize>,
}

#[derive(Debug, Default)]
pub(super) struct Overlap {
    pub corners: Vec<Corner>,
    before: Vec<Corner>,
}

impl Overlap {
    /// Cuts from `subject` what lies beside the face `window`, as seen along `outward`, which leaves that face.
    ///
    /// A corner within `slack` of an edge stays. So equal faces that lie on each other have four steady corners, and
    /// not eight that rounding moves about.
    pub fn clip(&mut self, subject: &Patch, window: &Patch, outward: Vector, slack: f64) {
        let Self { corners, before } = self;
        corners.clear();
        let own = subject.corners.iter().enumerate();
        corners.extend(own.map(|(index, &point)| Corner { point, origin: Origin::Subject, onward: Some(index) }));
        for side in 0..window.corners.len() {
            let [from, to] = window.edge(side);
            let sideways = (to - from).cross(&outward);
            let slack = slack * sideways.norm();
            let beyond = |corner: &Corner| sideways.dot(&(corner.point - from));
            if corners.iter().all(|corner| beyond(corner) <= slack) {
                continue;
            }
            std::mem::swap(corners, before);
            corners.clear();
            for (index, corner) in before.iter().enumerate() {
                let next = before.get(index + 1).unwrap_or(&before[0]);
                let [here, there] = [beyond(corner), beyond(next)];
                let leaves = there > slack;
                if here <= slack {
                    let onward = corner.onward.filter(|_| !leaves || here < -slack);
                    corners.push(Corner { onward, ..*corner });
                }
                // A line has no way back from its second end.
                let is_edge = subject.kind == Kind::Face || index == 0;
                if is_edge && here.min(there) < -slack && here.max(there) > slack {
                    let point = corner.point + (next.point - corner.point) * (here / (here - there));
                    let onward = corner.onward.filter(|_| !leaves);
                    let edge = if subject.kind == Kind::Line { Some(0) } else { corner.onward };
                    let origin = edge.map_or(Origin::Window(side), |edge| Origin::Crossing([edge, side]));
                    corners.push(Corner { point, origin, onward });
                }
            }
        }
        // The slack leaves the window's corners a little off. They are put right only now: until the last cut, two
        // sides can meet far from any corner.
        corners.retain_mut(|corner| {
            let Origin::Window(side) = corner.origin else { return true };
            let [first, second] = window.edge(side).map(|end| subject.hit(end, outward));
            let is_first = (first - corner.point).norm_squared() < (second - corner.point).norm_squared();
            corner.point = if is_first { first } else { second };
            subject.normal.dot(&outward).abs() > EDGE_ON
        });
        let coincide = |a: &Corner, b: &Corner| (a.point - b.point).norm_squared() < (COINCIDENT * slack).powi(2);
        corners.dedup_by(|a, b| coincide(a, b));
        if let [first, .., last] = &corners[..]
            && coincide(first, last)
        {
            corners.pop();
        }
    }

    /// Keeps four corners that span as much as they can. Which four does not depend on how the faces are tilted, so
    /// that something at rest keeps its contacts.
    pub fn keep_four(&mut self, normal: Vector) {
        let count = self.corners.len();
        if count <= 4 {
            return;
        }
        let point = |index: usize| self.corners[index].point;
        let mut chosen = [0, 1, 2, 3].map(|quarter| quarter * count / 4);
        let mut unchanged = 0;
        for moved in (0..4).cycle().take(4 * count) {
            let [from, to] = [chosen[(moved + 3) % 4], chosen[(moved + 1) % 4]];
            let across = (point(to) - point(from)).cross(&normal);
            let area = |index: usize| across.dot(&(point(index) - point(from))).abs();
            let mut most = area(chosen[moved]) * LARGER;
            let mut index = from;
            unchanged += 1;
            loop {
                index = if index + 1 == count { 0 } else { index + 1 };
                if index == to {
                    break;
                } else if area(index) > most {
                    most = area(index) * LARGER;
                    chosen[moved] = index;
                    unchanged = 1;
                }
            }
            if unchanged == 4 {
                break;
            }
        }
        let kept = chosen.map(|index| self.corners[index]);
        self.corners.clear();
        self.corners.extend(kept);
    }
}

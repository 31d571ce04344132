//! The contacts of two shapes, with their derivatives.
//!
//! The optimum gives a normal. Where flat or straight patches face each other along it, the contacts are corners of
//! their overlap, each with its own distance. What those leave of the optimum's depth is one more contact.

use super::clipping::{Origin, Overlap};
use super::conditions::{self, SIGNS};
use super::core::{Core, Feature, Form};
use super::patch::{Kind, Patch};
use super::{Clearance, Optimum, Pair, Placed, boxes};
use crate::geometry::{Directions, Vector};

/// A normal within 0.01 radians of a face's becomes that face's. Between faces that are nearly parallel, the optimum's
/// own normal has a kink at each way of tilting, just where things rest.
const SNAPS: f64 = 0.99995;
/// Of two such faces the larger gives the normal, and the first unless the second is larger by this factor.
const LARGER: f64 = 1.01;
/// Below this cosine with the normal, a face is too steep to clip against.
const FACING: f64 = 0.3;
/// Within this sine, two lines lie along each other.
const PARALLEL: f64 = 0.02;
/// Above this cosine with the optimum's normal, the gap at the end of such lines is on the same side of them.
const SAME_SIDE: f64 = 0.5;
/// What rounding in `f32` makes of a corner on an edge, and then some, as a share of the smaller core.
const SLACK: f64 = 1e-4;
/// The optimum adds the depth that it has beyond this many times the deepest corner's. So it fades in without a jump,
/// and adds nothing to faces that rest on each other.
const COVERED: f64 = 1.25;

/// Far more than rounding leaves of a gap, as a share of the pair's scale.
const ROUNDING: f64 = 1e-9;
/// How many pairs have their last clearance remembered: more than are near each other in most robots.
const REMEMBERED: usize = 1 << 10;

/// The derivatives of a contact's distance, normal and point in each shape's shift, turn and size.
pub(crate) type Jacobian = [[f64; 18]; 7];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    /// Only contacts at less than this distance are wanted.
    pub margin: f64,
    pub wants_jacobians: bool,
    /// A number for the pair, under which to remember what parted it. That saves time, and changes no contact.
    pub key: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Contact {
    pub distance: f64,
    /// From the first shape to the second.
    pub normal: Vector,
    /// Midway between the surfaces.
    pub point: Vector,
}

/// A growing list of contacts, and the workspace to find them in.
#[derive(Debug, Default)]
pub(crate) struct Manifold {
    pub contacts: Vec<Contact>,
    /// One for each contact, if they were wanted.
    pub jacobians: Vec<Jacobian>,
    pub(super) patches: [Patch; 2],
    overlap: Overlap,
    /// The normals of the faces of a field that a sphere leans on, each with the optimum at its edge.
    pub(super) leans: Vec<(Vector, Optimum)>,
    /// By key, with the axis in the frame of the first core, and the gap less the reach.
    clearances: Vec<Clearance>,
}

impl Manifold {
    pub fn truncate(&mut self, count: usize) {
        self.contacts.truncate(count);
        self.jacobians.truncate(count);
    }

    /// Adds the contacts of two shapes, of which the first has the lower rank, and returns a lower bound on their
    /// distance. Shapes with a number out of range have no contacts.
    pub fn collide(&mut self, a: &Placed<'_>, b: &Placed<'_>, request: Request) -> f64 {
        let Some(pair) = Pair::placed(a, b, request.margin) else { return f64::NEG_INFINITY };
        let first = self.contacts.len();
        let gap = match pair.cores[0].form {
            Form::Terrain(field) => {
                self.add_terrain(field, &pair, request);
                f64::NEG_INFINITY
            }
            _ => self.add_convex(&pair, request),
        };
        self.contacts[first..].iter_mut().for_each(|contact| contact.point += Vector::from(a.position));
        gap - pair.cores[0].rounding - pair.cores[1].rounding
    }

    /// Returns a lower bound on the gap between the cores.
    fn add_convex(&mut self, pair: &Pair<'_>, request: Request) -> f64 {
        let [a, b] = &pair.cores;
        let slot = request.key % REMEMBERED;
        if let Some(last) = self.clearances.get(slot).filter(|last| last.gap > 0.0 && !matches!(a.form, Form::Plane)) {
            // Another sample or the last step was much the same. Once half the room is gone, a new axis may find more.
            let axis = a.turn(last.axis);
            let gap = axis.dot(&pair.least(axis).difference);
            if gap > pair.reach + 0.5 * last.gap + ROUNDING * pair.scale {
                return gap;
            }
            self.clearances[slot].gap = 0.0;
        }
        let short_cut = match (a.form, b.form) {
            (Form::Box, Form::Box) => {
                let (normal, gap) = boxes::separating_axis(a, b, pair.reach);
                if gap >= pair.reach {
                    return gap;
                }
                let first = self.contacts.len();
                if let Some(side) = self.turn_patches(pair, normal) {
                    self.add_on_face(pair, side, request);
                }
                if self.contacts.len() > first {
                    return gap;
                }
                Err(gap)
            }
            (Form::Box, _) => boxes::on_face(a, b),
            (_, Form::Box) if a.radius > 0.0 => boxes::on_face(b, a).map(Optimum::swapped),
            _ => Err(f64::NEG_INFINITY),
        };
        let found = match short_cut {
            Ok(optimum) => Ok(optimum),
            Err(gap) if gap >= pair.reach => return gap,
            Err(_) => pair.optimum(),
        };
        match found {
            Ok(optimum) => self.add_around(pair, &optimum, request),
            Err(Clearance { axis, gap }) => {
                self.clearances.resize(REMEMBERED, Clearance::default());
                self.clearances[slot] = Clearance { axis: a.turn_back(axis), gap: gap - pair.reach };
                gap
            }
        }
    }

    /// Adds the contacts that go with an optimum, and returns the gap between the cores.
    pub(super) fn add_around(&mut self, pair: &Pair<'_>, optimum: &Optimum, request: Request) -> f64 {
        let [a, b] = optimum.witnesses(pair);
        let gap = optimum.normal.dot(&(b - a));
        if gap < pair.reach {
            let first = self.contacts.len();
            let is_pointed = |core: &Core<'_>| matches!(core.form, Form::Segment) && core.radius == 0.0;
            if !pair.cores.iter().any(is_pointed) {
                match self.turn_patches(pair, optimum.normal) {
                    Some(side) => self.add_on_face(pair, side, request),
                    // As in MuJoCo, two boxes whose edges cross have one contact.
                    None if pair.cores.iter().all(|core| matches!(core.form, Form::Box)) => {}
                    None => self.add_askew(pair, optimum, request),
                }
            }
            self.add_remainder(pair, optimum, first, request);
        }
        gap
    }

    /// Turns the patches to each other, and returns the side whose face gives the normal, if any does.
    pub(super) fn turn_patches(&mut self, pair: &Pair<'_>, normal: Vector) -> Option<usize> {
        let [first, second] = [0, 1].map(|side| {
            let patch = &mut self.patches[side];
            patch.turn_to(&pair.cores[side], normal * -SIGNS[side]);
            (patch.kind == Kind::Face && patch.normal.dot(&normal) * -SIGNS[side] > SNAPS).then_some(patch.area)
        });
        let side = match (first, second) {
            (None, None) => return None,
            (Some(first), Some(second)) => usize::from(second > LARGER * first),
            _ => usize::from(first.is_none()),
        };
        // Which line of a cylinder is lowest depends on the normal.
        if let (Form::Cylinder, Kind::Line) = (pair.cores[1 - side].form, self.patches[1 - side].kind) {
            let outward = -self.patches[side].normal;
            self.patches[1 - side].turn_to(&pair.cores[1 - side], outward);
        }
        Some(side)
    }

    /// Adds the corners of the overlap, with the normal of the face on `side`.
    pub(super) fn add_on_face(&mut self, pair: &Pair<'_>, side: usize, request: Request) {
        let normal = self.patches[side].normal * -SIGNS[side];
        let turns = || {
            let [_, tilts] = pair.cores[side].motions(Vector::zeros(), normal);
            let turn =
                |column: usize| if column / 9 == side { -tilts[column % 9].across(normal) } else { Vector::zeros() };
            std::array::from_fn(turn)
        };
        self.add_corners(pair, side, normal, &turns, request);
    }

    /// Adds the contacts of patches of which neither is square to the normal.
    fn add_askew(&mut self, pair: &Pair<'_>, optimum: &Optimum, request: Request) {
        let normal = optimum.normal;
        if let Some(lines) = self.parallel_lines(pair, normal) {
            return self.add_line_ends(pair, lines, normal, request);
        }
        let facing = |patch: &Patch| if patch.kind == Kind::Face { patch.normal.dot(&normal).abs() } else { 0.0 };
        let side = usize::from(facing(&self.patches[1]) > facing(&self.patches[0]));
        if facing(&self.patches[side]) > FACING {
            let turns = || {
                let rows = conditions::jacobian(pair, optimum);
                std::array::from_fn(|column| Vector::from_fn(|axis, _| rows[1 + axis][column]))
            };
            self.add_corners(pair, side, normal, &turns, request);
        }
    }

    /// Clips against the face on `side`. `turns` gives the derivatives of the normal.
    fn add_corners(
        &mut self,
        pair: &Pair<'_>,
        side: usize,
        normal: Vector,
        turns: &dyn Fn() -> [Vector; 18],
        request: Request,
    ) {
        let [window, subject] = [&self.patches[side], &self.patches[1 - side]];
        let bounded = pair.cores.iter().map(|core| core.radius).filter(|&radius| radius > 0.0);
        self.overlap.clip(subject, window, normal * -SIGNS[side], SLACK * bounded.fold(f64::INFINITY, f64::min));
        // As in MuJoCo, since the number of contacts sets how stiff they are together.
        if !pair.cores.iter().all(|core| matches!(core.form, Form::Box)) {
            self.overlap.keep_four(normal);
        }
        let turns = request.wants_jacobians.then(turns);
        for corner in &self.overlap.corners {
            let mut points = [corner.point; 2];
            points[side] = window.hit(corner.point, normal);
            let [first, second] = [pair.cores[0].rounding, pair.cores[1].rounding];
            let distance = normal.dot(&(points[1] - points[0])) - first - second;
            if distance >= request.margin || distance.is_nan() {
                continue;
            }
            let point = (points[0] + points[1] + normal * (first - second)) * 0.5;
            self.contacts.push(Contact { distance, normal, point });
            if let Some(turns) = &turns {
                let along = |patch: &Patch, edge: usize| patch.edge(edge)[1] - patch.edge(edge)[0];
                let slides = match corner.origin {
                    Origin::Subject => window.normal.tangents().map(|tangent| (side, tangent)),
                    Origin::Crossing([own, other]) => [(1 - side, along(subject, own)), (side, along(window, other))],
                    Origin::Window(_) => subject.normal.tangents().map(|tangent| (1 - side, tangent)),
                };
                let rolls = [0, 1].map(|side| self.patches[side].kind == Kind::Line);
                self.jacobians.push(aligned_jacobian(pair, points, rolls, slides, normal, turns));
            }
        }
    }

    /// The axes of two round shapes that lie along each other, or one such axis and an edge.
    fn parallel_lines(&self, pair: &Pair<'_>, normal: Vector) -> Option<[[Vector; 2]; 2]> {
        let round = self.patches.iter().position(|patch| patch.kind == Kind::Line)?;
        let axis = pair.cores[round].axes[2];
        let line = |side: usize| {
            let core = &pair.cores[side];
            let patch = &self.patches[side];
            let ends = match (patch.kind, core.form) {
                (Kind::Line, _) => [1.0, -1.0].map(|sign| core.position + core.axes[2] * (sign * core.stretch.z)),
                (Kind::Point, _) | (_, Form::Cylinder) => return None,
                (Kind::Face, _) => {
                    let depth = |[from, to]: &[Vector; 2]| (from + to).dot(&normal) * SIGNS[side];
                    (0..patch.corners.len())
                        .map(|edge| patch.edge(edge))
                        .min_by(|a, b| depth(a).total_cmp(&depth(b)))?
                }
            };
            ((ends[1] - ends[0]).direction()?.cross(&axis).norm() < PARALLEL).then_some(ends)
        };
        (axis.dot(&normal).abs() < PARALLEL).then_some([line(0)?, line(1)?])
    }

    /// Adds a contact at each end of the stretch that two lines share, between that end and the other line.
    fn add_line_ends(&mut self, pair: &Pair<'_>, mut lines: [[Vector; 2]; 2], normal: Vector, request: Request) {
        // Along its side, a cylinder is a capsule. At its rim, that is off by half its radius times the squared sine.
        let mut rounded = Pair { ..*pair };
        for core in rounded.cores.iter_mut().filter(|core| matches!(core.form, Form::Cylinder)) {
            *core = Core { form: Form::Segment, sizes: [None, None, Some(1)], rounding: core.stretch.x, ..*core };
        }
        let way = lines[0][1] - lines[0][0];
        if way.dot(&(lines[1][1] - lines[1][0])) < 0.0 {
            lines[1].reverse();
        }
        let slack = SLACK * way.norm_squared();
        let owners = [0, 1].map(|end| usize::from(way.dot(&(lines[0][end] - lines[1][end])) * SIGNS[end] > slack));
        if way.dot(&(lines[owners[1]][1] - lines[owners[0]][0])) <= slack {
            return;
        }
        for (end, owner) in owners.into_iter().enumerate() {
            let [from, to] = lines[1 - owner];
            let along = (to - from).normalize();
            let tip = lines[owner][end];
            let link = (tip - from).across(along);
            let Some(own_normal) = (link * SIGNS[owner]).direction().filter(|own| own.dot(&normal) > SAME_SIDE) else {
                continue;
            };
            let other = &rounded.cores[1 - owner];
            let mut features = [Feature::fixed(rounded.cores[owner].to_local(tip)); 2];
            features[1 - owner] = Feature::fixed(other.to_local(tip - link)).along(other.turn_back(along));
            self.add_remainder(&rounded, &Optimum { normal: own_normal, features }, self.contacts.len(), request);
        }
    }

    /// Adds an optimum, with the depth that the contacts from `first` on have left to it.
    pub(super) fn add_remainder(&mut self, pair: &Pair<'_>, optimum: &Optimum, first: usize, request: Request) {
        let found = optimum.separation(pair, Vector::zeros());
        let depth = |index: usize| request.margin - self.contacts[index].distance;
        let deepest = (first..self.contacts.len()).max_by(|&a, &b| depth(a).total_cmp(&depth(b)));
        let distance = found.distance + COVERED * deepest.map_or(0.0, depth);
        if distance < request.margin {
            let point = (Vector::from(found.witnesses[0]) + Vector::from(found.witnesses[1])) * 0.5;
            self.contacts.push(Contact { distance, normal: optimum.normal, point });
            if request.wants_jacobians {
                let mut rows = conditions::jacobian(pair, optimum);
                if let Some(deepest) = deepest {
                    rows[0] =
                        std::array::from_fn(|column| rows[0][column] - COVERED * self.jacobians[deepest][0][column]);
                }
                self.jacobians.push(rows);
            }
        }
    }
}

/// The derivatives of a contact whose two `points` stay in line with a normal that changes by `turns`. To do so they
/// have two `slides`, each on a side. A point that `rolls` stays on the lowest line of its cylinder.
fn aligned_jacobian(
    pair: &Pair<'_>,
    points: [Vector; 2],
    rolls: [bool; 2],
    slides: [(usize, Vector); 2],
    normal: Vector,
    turns: &[Vector; 18],
) -> Jacobian {
    let cores = &pair.cores;
    let motions = [0, 1].map(|side| cores[side].motions(cores[side].to_local(points[side]), normal));
    let gap = normal.dot(&(points[1] - points[0]));
    // Dotted with a sideways miss, these give the slides that undo it.
    let [first, second] = slides.map(|(side, direction)| direction * SIGNS[side]);
    let inverse = normal.dot(&first.cross(&second)).recip();
    let undo = [normal.cross(&second), first.cross(&normal)]
        .map(|dual| dual * if inverse.is_finite() { inverse } else { 0.0 });
    let mut rows = [[0.0; 18]; 7];
    for (column, &turn) in turns.iter().enumerate() {
        let mut moves = [0, 1].map(|side| {
            let own = |list: usize| if column / 9 == side { motions[side][list][column % 9] } else { Vector::zeros() };
            let core = &cores[side];
            if !(rolls[side] && matches!(core.form, Form::Cylinder)) {
                return own(0);
            }
            let round = core.axes[2].cross(&normal);
            own(0) - round * (SIGNS[side] * core.stretch.x * round.dot(&(turn + own(1))) / round.norm().powi(3))
        });
        let miss = moves[1] - moves[0] - turn * gap;
        for ((side, direction), undo) in slides.into_iter().zip(undo) {
            moves[side] += direction * undo.dot(&miss);
        }
        let growth = [0, 1].map(|side| f64::from(column == 9 * side + 6 && cores[side].rounding > 0.0));
        let shift = turn * (cores[0].rounding - cores[1].rounding) + normal * (growth[0] - growth[1]);
        rows[0][column] = normal.dot(&(moves[1] - moves[0])) - growth[0] - growth[1];
        for axis in 0..3 {
            rows[1 + axis][column] = turn[axis];
            rows[4 + axis][column] = (moves[0][axis] + moves[1][axis] + shift[axis]) / 2.0;
        }
    }
    rows
}

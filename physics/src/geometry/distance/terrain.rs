//! Contacts with a height field, which is a prism under each of its triangles.
//!
//! A prism's optimum counts only if it would part the shape from the prisms around it too. Any other pushes through a
//! wall that is inside the terrain, and the shape then meets the prism's outer face instead. As in MuJoCo, a sphere
//! also leans on each face whose edge it reaches.

use super::core::{Core, Feature, Form};
use super::manifold::{Contact, Manifold, Request};
use super::{Optimum, Pair, closed, conditions};
use crate::geometry::nearest::Nearest;
use crate::geometry::{AXES, Directions, HeightField, Vector};

/// The most contacts of one shape with a field, as in MuJoCo. No other pair has as many.
pub(crate) const MOST_CONTACTS: usize = 50;
/// Contacts that are closer than this share of the shape's size are one, which two prisms have found.
const COINCIDENT: f64 = 1e-3;
/// A point that is this share of a cell beyond a plane lies in it, but for rounding.
const IN_PLANE: f64 = 1e-7;

/// Faces within 0.003 radians of each other are level, and a sphere does not lean on the second.
const LEVEL: f64 = 0.999_995_5;

/// In the field's own frame.
#[derive(Debug)]
pub(super) struct Prism {
    /// Anticlockwise from above.
    top: [Vector; 3],
    up: Vector,
    bottom: f64,
    /// The outward normal of the wall that leaves each corner, if it is on the field's rim.
    walls: [Option<Vector>; 3],
}

impl Prism {
    fn new(field: &HeightField, top: [Vector; 3]) -> Self {
        let size = field.size();
        let mut walls = [None; 3];
        for (from, wall) in walls.iter_mut().enumerate() {
            let [a, b] = [top[from], top[(from + 1) % 3]];
            for axis in 0..2 {
                if a[axis].abs() == size[axis] && a[axis] == b[axis] {
                    *wall = Some(AXES[axis] * a[axis].signum());
                }
            }
        }
        let up = (top[1] - top[0]).cross(&(top[2] - top[0]));
        Self { top, up: up * up.norm().recip(), bottom: -size[3], walls }
    }

    fn under(&self, corner: Vector) -> Vector {
        Vector::new(corner.x, corner.y, self.bottom)
    }

    pub fn support(&self, direction: Vector) -> Vector {
        let [mut a, mut b, mut c] = self.top;
        if direction.z < 0.0 {
            [a.z, b.z, c.z] = [self.bottom; 3];
        }
        let farther = |a: Vector, b: Vector| if (b - a).dot(&direction) > 0.0 { b } else { a };
        farther(farther(a, b), c)
    }

    /// The normals of the faces that are on the outside of the terrain.
    fn outer_normals(&self) -> impl Iterator<Item = Vector> {
        [self.up, -Vector::z()].into_iter().chain(self.walls.into_iter().flatten())
    }

    /// Lists the corners of the outer face whose normal is nearest to `outward`, and returns that normal.
    pub fn face(&self, outward: Vector, corners: &mut Vec<Vector>) -> Vector {
        let nearer = |best: Vector, other: Vector| if (other - best).dot(&outward) > 0.0 { other } else { best };
        let normal = self.outer_normals().fold(self.up, nearer);
        if let Some(wall) = self.walls.iter().position(|&wall| wall == Some(normal)) {
            let [a, b] = [self.top[wall], self.top[(wall + 1) % 3]];
            corners.extend([b, a, self.under(a), self.under(b)]);
        } else if normal == self.up {
            corners.extend(self.top);
        } else {
            corners.extend(self.top.iter().rev().map(|&corner| self.under(corner)));
        }
        normal
    }

    /// Whether a point lies over the triangle, or within `slack` of doing so.
    fn spans(&self, point: Vector, slack: f64) -> bool {
        (0..3).all(|from| {
            let edge = (self.top[(from + 1) % 3] - self.top[from]).xy();
            edge.perp(&(point - self.top[from]).xy()) >= -slack * edge.norm()
        })
    }
}

/// A field, and the cell whose prisms are being met.
struct Place<'a> {
    field: &'a HeightField,
    cell: [usize; 2],
    /// What rounding leaves of a length.
    slack: f64,
    /// The widest gap between the shape's core and the plane of one of the field's sides.
    side_gap: f64,
    /// The same for its base.
    base_gap: f64,
}

impl Place<'_> {
    /// Whether no ridge, peak or rim touches the prism, so that its top can only be met along its normal.
    fn is_sheltered(&self, prism: &Prism) -> bool {
        let [column, row] = self.cell;
        let is_inner = (0..2).all(|axis| (1..self.field.cells()[axis] - 1).contains(&self.cell[axis]));
        let is_above = |point: [usize; 2]| prism.up.dot(&(self.field.point(point) - prism.top[0])) >= -self.slack;
        is_inner && (row - 1..row + 3).all(|row| (column - 1..column + 3).all(|column| is_above([column, row])))
    }

    /// Whether all the prisms at `point` lie behind the plane through it that has this normal.
    fn is_exposed(&self, point: Vector, normal: Vector) -> bool {
        let [low, high] = [-self.slack, self.slack].map(|slack| self.field.cell_at(point.add_scalar(slack)));
        cells_between(low, high).flat_map(|cell| self.field.triangles(cell)).all(|top| {
            let prism = Prism { top, up: Vector::z(), bottom: -self.field.size()[3], walls: [None; 3] };
            normal.dot(&(prism.support(normal) - point)) <= self.slack || !prism.spans(point, self.slack)
        })
    }
}

fn cells_between(low: [usize; 2], high: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    (low[1]..high[1] + 1).flat_map(move |row| (low[0]..high[0] + 1).map(move |column| [column, row]))
}

impl Manifold {
    pub(super) fn add_terrain(&mut self, field: &HeightField, pair: &Pair<'_>, request: Request) {
        let [terrain, shape] = &pair.cores;
        let mut low = terrain.to_local(shape.position);
        let mut high = low;
        for (axis, direction) in terrain.axes.into_iter().enumerate() {
            let extent = |direction: Vector| shape.turn(shape.support(direction)).dot(&direction);
            let ahead = if shape.radius == 0.0 { 0.0 } else { extent(direction) };
            let behind = if let Form::Hull(_) = shape.form { extent(-direction) } else { ahead };
            low[axis] -= behind + pair.reach;
            high[axis] += ahead + pair.reach;
        }
        let [x, y, _, base] = field.size();
        if high.x < -x || high.y < -y || high.z < -base || low.x > x || low.y > y {
            return;
        }
        let side_gap = (low.x - x).max(low.y - y).max(-x - high.x).max(-y - high.y) + pair.reach;
        let base_gap = -base - high.z + pair.reach;
        let first = self.contacts.len();
        let [columns, rows] = field.cells();
        let width = 2.0 * (x / columns as f64 + y / rows as f64);
        self.leans.clear();
        for cell in cells_between(field.cell_at(low), field.cell_at(high)).filter(|&cell| field.peak(cell) >= low.z) {
            for top in field.triangles(cell) {
                let prism = Prism::new(field, top);
                let down = -terrain.turn(prism.up);
                let gap = prism.up.dot(&(terrain.to_local(shape.to_world(shape.support(down))) - top[0]));
                if gap < pair.reach {
                    let radius = width + field.peak(cell) + base;
                    let core = Core { form: Form::Prism(&prism), stretch: Vector::repeat(1.0), radius, ..*terrain };
                    let place = Place { field, cell, slack: IN_PLANE * width, side_gap, base_gap };
                    self.add_prism(&place, &prism, gap, &Pair::new([core, *shape], request.margin), request);
                }
            }
        }
        // Of level faces, the one that is reached deepest stands for all.
        let distance =
            |(_, optimum): &(Vector, Optimum)| (terrain.to_world(optimum.features[0].point) - shape.position).norm();
        self.leans.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        for index in 0..self.leans.len() {
            let (face, optimum) = self.leans[index];
            if self.contacts[first..].iter().all(|contact| contact.normal.dot(&face) < LEVEL) {
                self.add_lean(pair, &optimum, face, request);
            }
        }
        self.thin_out(first, shape.radius + shape.rounding);
    }

    /// `gap` is that between the shape's core and the plane of the top.
    fn add_prism(&mut self, place: &Place<'_>, prism: &Prism, mut gap: f64, pair: &Pair<'_>, request: Request) {
        let [core, shape] = &pair.cores;
        // The outer face along whose normal the gap is widest.
        let mut outward = prism.up;
        if place.base_gap > gap {
            outward = -Vector::z();
            gap = place.base_gap;
        }
        for &wall in prism.walls.iter().flatten() {
            let own = core.turn(wall).dot(&pair.least(core.turn(wall)).difference);
            if own > gap {
                outward = wall;
                gap = own;
            }
        }
        let is_on_top = outward == prism.up;
        // What presses on a side also reaches prisms that have no wall there, far below their tops.
        let is_outermost = gap >= place.side_gap - place.slack;
        let is_ball_above = shape.radius == 0.0 && is_on_top && gap > place.slack;
        let optimum = if is_ball_above {
            Some(over_top(prism, pair))
        } else if is_on_top && is_outermost && place.is_sheltered(prism) {
            None
        } else if let Some(optimum) = within_top(prism, pair).filter(|_| is_on_top) {
            Some(optimum)
        } else {
            let Ok(optimum) = pair.optimum() else { return };
            Some(optimum)
        };
        if let Some(optimum) = optimum {
            let [a, b] = optimum.witnesses(pair);
            if optimum.normal.dot(&(b - a)) >= pair.reach {
                return;
            }
            let is_on_face = is_ball_above && optimum.features[0].slides().len() == 2;
            if is_on_face || place.is_exposed(optimum.features[0].point, core.turn_back(optimum.normal)) {
                self.add_around(pair, &optimum, request);
                return;
            } else if is_ball_above {
                return self.leans.push((core.turn(prism.up), optimum));
            }
        }
        if !is_outermost {
            return;
        }
        let first = self.contacts.len();
        self.add_on_outer_face(prism, pair, core.turn(outward), request);
        // Behind a sharp ridge, a point can be under a face and yet in the open.
        for index in (first..self.contacts.len()).rev().filter(|_| is_on_top) {
            let contact = self.contacts[index];
            let point = core.to_local(contact.point + contact.normal * (0.5 * contact.distance + shape.rounding));
            if contact.distance + shape.rounding < 0.0 && point.z > place.field.height_at(point) + place.slack {
                self.contacts.swap_remove(index);
                if request.wants_jacobians {
                    self.jacobians.swap_remove(index);
                }
            }
        }
    }

    /// Adds the point of a sphere that reaches deepest over the edge of a `face`, at its depth along that normal.
    fn add_lean(&mut self, pair: &Pair<'_>, optimum: &Optimum, face: Vector, request: Request) {
        let found = optimum.separation(pair, Vector::zeros());
        let cosine = optimum.normal.dot(&face);
        let distance = found.distance * cosine;
        if distance >= request.margin {
            return;
        }
        let point = Vector::from(found.witnesses[1]) - face * (0.5 * distance);
        self.contacts.push(Contact { distance, normal: face, point });
        if request.wants_jacobians {
            let mut rows = conditions::jacobian(pair, optimum);
            for column in 0..18 {
                let [turn, shift] = [1, 4].map(|first| Vector::from_fn(|axis, _| rows[first + axis][column]));
                let face_turn = if (3..6).contains(&column) { AXES[column - 3].cross(&face) } else { Vector::zeros() };
                let rate =
                    rows[0][column] * cosine + found.distance * (turn.dot(&face) + optimum.normal.dot(&face_turn));
                let tip = shift + (turn * found.distance + optimum.normal * rows[0][column]) * 0.5;
                let point = tip - (face_turn * distance + face * rate) * 0.5;
                rows[0][column] = rate;
                for axis in 0..3 {
                    rows[1 + axis][column] = face_turn[axis];
                    rows[4 + axis][column] = point[axis];
                }
            }
            self.jacobians.push(rows);
        }
    }

    fn add_on_outer_face(&mut self, prism: &Prism, pair: &Pair<'_>, normal: Vector, request: Request) {
        let [core, shape] = &pair.cores;
        let first = self.contacts.len();
        self.turn_patches(pair, normal);
        self.add_on_face(pair, 0, request);

        let lowest = closed::lowest(shape, normal);
        let point = shape.to_world(lowest.point);
        let face = &self.patches[0];
        let depth = (face.offset - normal.dot(&point)).max(0.0);
        // A point under a valley is beside both of its faces, by about its depth.
        let is_under = depth > 0.0 && normal.dot(&core.axes[2]) > 0.0 && prism.spans(core.to_local(point), 0.0);
        if is_under || face.excess(point, normal) <= depth {
            let [u, v] = core.turn_back(normal).tangents();
            let foot = Feature::fixed(core.to_local(face.hit(point, normal))).along(u).along(v);
            self.add_remainder(pair, &Optimum { normal, features: [foot, lowest] }, first, request);
        }
    }

    /// Of the contacts from `first` on, keeps the deepest and then each that is farthest from those kept, until they
    /// are enough or the rest coincide with them. A turn of the normal counts as a shift by that share of `size`.
    fn thin_out(&mut self, first: usize, size: f64) {
        let count = self.contacts.len();
        if count - first < 2 {
            return;
        }
        let near = (COINCIDENT * size).powi(2);
        let mut clearances = vec![f64::INFINITY; count - first];
        for kept in first..count.min(first + MOST_CONTACTS) {
            let contacts = &self.contacts;
            let apart = |a: usize, b: usize| {
                let [a, b] = [&contacts[a], &contacts[b]];
                (a.point - b.point).norm_squared() + ((a.normal - b.normal) * size).norm_squared()
            };
            let mut next = kept;
            for index in kept..count {
                if kept > first {
                    clearances[index - first] = clearances[index - first].min(apart(index, kept - 1));
                }
                if clearances[index - first] > clearances[next - first] + near {
                    next = index;
                }
            }
            if clearances[next - first] < near {
                return self.truncate(kept);
            }
            // Any contact may be the first. Of those that coincide, the deepest stands for all.
            let farthest = next;
            for index in (kept..count).filter(|&index| kept == first || apart(index, farthest) < near) {
                if contacts[index].distance < contacts[next].distance - IN_PLANE * size {
                    next = index;
                }
            }
            self.contacts.swap(kept, next);
            clearances.swap(kept - first, next - first);
            if !self.jacobians.is_empty() {
                self.jacobians.swap(kept, next);
            }
        }
        self.truncate(first + MOST_CONTACTS);
    }
}

/// The optimum of a prism's triangle and a point above its plane.
fn over_top(prism: &Prism, pair: &Pair<'_>) -> Optimum {
    let [core, shape] = &pair.cores;
    let point = core.to_local(shape.position);
    let nearest = Nearest::on(&[prism.top[0] - point, prism.top[1] - point, prism.top[2] - point]);
    let feature = Feature::within(point + nearest.point, nearest.corners().map(|(corner, _)| prism.top[corner]));
    let normal = core.turn((-nearest.point).direction().unwrap_or(prism.up));
    Optimum { normal, features: [feature, Feature::fixed(Vector::zeros())] }
}

/// The optimum of a prism and a shape whose lowest point is nearer to the prism's top than to its other faces.
fn within_top(prism: &Prism, pair: &Pair<'_>) -> Option<Optimum> {
    let [core, shape] = &pair.cores;
    let normal = core.turn(prism.up);
    let lowest = closed::lowest(shape, normal);
    let point = core.to_local(shape.to_world(lowest.point));
    let gap = prism.up.dot(&(point - prism.top[0]));
    let foot = point - prism.up * gap;
    let is_within = prism.spans(foot, 0.0) && prism.spans(point, gap.min(0.0)) && point.z - prism.bottom > -gap;
    is_within.then(|| Optimum { normal, features: [Feature::within(foot, prism.top.into_iter()), lowest] })
}

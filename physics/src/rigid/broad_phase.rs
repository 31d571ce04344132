//! Ruling out, without derivatives, the pairs of geoms that cannot touch.
//!
//! Each cluster has an odometer, which bounds how far any of its points has travelled. A pair that is found to be apart
//! sleeps until its two odometers have gained that gap. A pair that wakes is tested by the spheres around its geoms, and
//! then by their boxes. All that is ever skipped is apart, so no result depends on what was remembered.

use std::cell::RefCell;

use mollifier_real::{Backend, Continuity, Mask, Mat3, Real, Vec3, branchy, sample_by_sample};

use super::Model;
use super::clusters::{Clusters, Group, Member};
use super::numbers::vector;
use super::pairs::Pair;
use super::tree::Part;
use crate::geometry::{Shape, Vector};

/// What stands for a plane's radius. The least turn of a plane then wakes its pairs.
const ENDLESS: f64 = 1e12;
/// Rounding in `f32` must not rule out a pair that the exact test would keep. So a geom is taken to be larger by this
/// share of its radius,
const SIZE_SLACK: f64 = 1e-4;
/// and by this share of its distance from the origin.
const PLACE_SLACK: f64 = 1e-6;
/// A few roundings of `f32`, so that an odometer never loses a small step.
const ODOMETER_GAIN: f64 = 1.0 + 4e-7;

/// A box with rounded edges that holds a geom.
#[derive(Clone, Copy)]
struct Envelope<B: Backend> {
    /// In the body's frame.
    middle: Vec3<B>,
    half_sizes: Vec3<B>,
    rounding: Real<B>,
    /// That of a sphere about the middle.
    radius: Real<B>,
    /// The middle and the axes in the world, as of the update whose number is `placed`.
    centre: Vec3<B>,
    axes: Mat3<B>,
    placed: usize,
}

/// How a cluster moves.
#[derive(Clone, Copy)]
struct Track<B: Backend> {
    /// Its body's pose.
    position: Vec3<B>,
    rotation: Mat3<B>,
    centre: Vec3<B>,
    radius: Real<B>,
    odometer: Real<B>,
    /// The reading up to which it stays within the box that the last sweep gave it.
    expiry: Real<B>,
}

/// A pair that may touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    pub pair: usize,
    group: usize,
    /// Its place among the alarms.
    alarm: usize,
}

impl Candidate {
    /// A pair without an alarm.
    pub fn unremembered(pair: usize) -> Self {
        Self { pair, group: 0, alarm: 0 }
    }
}

pub struct BroadPhase<B: Backend> {
    envelopes: Vec<Envelope<B>>,
    tracks: Vec<Track<B>>,
    updates: usize,
    /// The groups to look at.
    watched: Vec<usize>,
    /// For each group that was ever watched, the place of its alarm, which those of its pairs follow. Otherwise 0.
    places: Vec<usize>,
    /// The sum of two odometers at which a group or a pair wakes.
    alarms: Vec<Real<B>>,
    /// In the order of the pairs.
    pub candidates: Vec<Candidate>,
}

#[branchy]
impl<B: Backend> BroadPhase<B> {
    #[inline(never)]
    pub fn new(model: &Model, sizes: &[[Real<B>; 3]]) -> Self {
        let clusters: &Clusters = &model.contacts.clusters;
        let zero = Vec3::<B>::zero();
        let radius = zero.x;
        let expiry = Real::<B>::from(-1.0);
        let track =
            Track { position: zero, rotation: Mat3::identity(), centre: zero, radius, odometer: radius, expiry };
        let mut tracks: Vec<Track<B>> = vec![track; clusters.all.len()];
        let mut envelopes: Vec<Envelope<B>> = Vec::with_capacity(sizes.len());
        for (geom, part) in model.tree.parts.iter().enumerate() {
            let member: Option<&Member> = clusters.members[geom].as_ref();
            let envelope = Envelope::new(part, member, vector(&sizes[geom]));
            if let Some(member) = member {
                let reach =
                    (envelope.middle - Vec3::from(clusters.all[member.cluster].centre)).norm() + envelope.radius;
                tracks[member.cluster].radius = tracks[member.cluster].radius.max(reach);
            }
            envelopes.push(envelope);
        }
        let count: usize = clusters.groups.len();
        let watched: Vec<usize> = (0..if clusters.need_sweeps() { 0 } else { count }).collect();
        Self {
            envelopes,
            tracks,
            updates: 0,
            watched,
            places: vec![0; count],
            alarms: vec![expiry],
            candidates: Vec::new(),
        }
    }

    /// Takes the pose of a cluster's body. Each cluster must be moved before an update.
    #[inline(never)]
    pub fn move_cluster(&mut self, clusters: &Clusters, cluster: usize, position: &Vec3<B>, rotation: &Mat3<B>) {
        let is_first: bool = self.updates == 0;
        let track = &mut self.tracks[cluster];
        let centre = position + *rotation * Vec3::from(clusters.all[cluster].centre);
        if !is_first {
            // A turn moves a point by at most its radius times the Frobenius norm over √2, and a + b ≤ √(2a² + 2b²).
            let [x, y, z] = (*rotation - track.rotation).rows;
            let turn = (x.norm_squared() + y.norm_squared() + z.norm_squared()) * track.radius * track.radius;
            let step = (2.0 * (centre - track.centre).norm_squared() + turn).sqrt();
            track.odometer = (track.odometer + step) * ODOMETER_GAIN;
        }
        track.position = *position;
        track.rotation = *rotation;
        track.centre = centre;
    }

    /// Lists the candidates. With `takes_all`, every pair is one, and nothing is remembered.
    #[inline(never)]
    pub fn update(&mut self, model: &Model, takes_all: bool) {
        let clusters: &Clusters = &model.contacts.clusters;
        self.updates += 1;
        self.candidates.clear();
        if takes_all {
            self.candidates.extend(every_pair(model));
        } else {
            if clusters.need_sweeps() {
                self.sweep(clusters);
            }
            for index in 0..self.watched.len() {
                let group: usize = self.watched[index];
                let travel = self.travel(&clusters.groups[group]);
                if is_due(travel, self.alarms[self.places[group]]).might_hold() {
                    self.wake(model, group, &travel);
                }
            }
            self.candidates.sort_unstable();
        }
    }

    fn travel(&self, group: &Group) -> Real<B> {
        self.tracks[group.clusters[0]].odometer + self.tracks[group.clusters[1]].odometer
    }

    /// Tests the pairs of a group whose alarms are due.
    #[inline(never)]
    fn wake(&mut self, model: &Model, group: usize, travel: &Real<B>) {
        let pairs: &[usize] = &model.contacts.clusters.groups[group].pairs;
        let is_new: bool = self.places[group] == 0;
        if is_new {
            self.places[group] = self.alarms.len();
            self.alarms.resize(self.alarms.len() + 1 + pairs.len(), self.alarms[0]);
        }
        let place: usize = self.places[group];
        let mut earliest = Real::<B>::from(f64::INFINITY);
        for (index, &pair) in pairs.iter().enumerate() {
            let alarm: usize = place + 1 + index;
            if is_due(*travel, self.alarms[alarm]).might_hold() {
                let gap = self.gap(model, &model.contacts.pairs[pair], true);
                self.alarms[alarm] = self.alarms[alarm].max(travel + gap);
                if is_due(*travel, self.alarms[alarm]).might_hold() {
                    self.candidates.push(Candidate { pair, group, alarm });
                }
            }
            earliest = earliest.min(self.alarms[alarm]);
        }
        self.alarms[place] = earliest;
    }

    /// The samples for which a candidate may touch.
    #[inline(never)]
    pub fn is_near(&mut self, model: &Model, candidate: Candidate) -> Mask<B> {
        let is_remembered: bool = candidate.alarm > 0;
        if is_remembered {
            is_due(self.travel(&model.contacts.clusters.groups[candidate.group]), self.alarms[candidate.alarm])
        } else {
            self.gap(model, &model.contacts.pairs[candidate.pair], false) < 0.0
        }
    }

    /// Lets a candidate sleep on a lower bound of its distance.
    #[inline(never)]
    pub fn postpone(&mut self, model: &Model, candidate: Candidate, distance: &Real<B>) {
        let pair: &Pair = &model.contacts.pairs[candidate.pair];
        let is_remembered: bool = candidate.alarm > 0;
        if is_remembered {
            let [a, b] = [&self.envelopes[pair.geoms[0]], &self.envelopes[pair.geoms[1]]];
            let gap = distance - pair.reach - slack(a, b);
            let alarm = self.travel(&model.contacts.clusters.groups[candidate.group]) + gap;
            self.alarms[candidate.alarm] = self.alarms[candidate.alarm].max(alarm);
        }
    }

    /// A lower bound on how far a pair's distance exceeds its reach: by the spheres, or if it `is_tight`, by the boxes.
    #[inline(never)]
    fn gap(&mut self, model: &Model, pair: &Pair, is_tight: bool) -> Real<B> {
        for geom in pair.geoms {
            let is_stale: bool = self.envelopes[geom].placed != self.updates;
            if let Some(member) = model.contacts.clusters.members[geom].as_ref().filter(|_| is_stale) {
                let track = &self.tracks[member.cluster];
                let envelope = &mut self.envelopes[geom];
                envelope.centre = track.position + track.rotation * envelope.middle;
                for axis in 0..3 {
                    envelope.axes.rows[axis] = track.rotation * Vec3::from(member.axes[axis]);
                }
                envelope.placed = self.updates;
            }
        }
        let [a, b] = [&self.envelopes[pair.geoms[0]], &self.envelopes[pair.geoms[1]]];
        let is_plane: bool = matches!(model.tree.parts[pair.geoms[0]].geom.shape, Shape::Plane);
        let offset = b.centre - a.centre;
        let allowance = slack(a, b) + pair.reach;
        let mut gap;
        if is_plane {
            let extent = if is_tight { b.extent(&a.axes.rows[2]) } else { b.radius };
            gap = offset.dot(a.axes.rows[2]) - extent;
        } else {
            gap = offset.norm() - a.radius - b.radius;
            if is_tight && (gap < allowance).might_hold() {
                for (own, other) in [(a, b), (b, a)] {
                    for (axis, half_size) in own.axes.rows.iter().zip(own.half_sizes.to_array()) {
                        gap = gap.max(offset.dot(axis).abs() - half_size - own.rounding - other.extent(axis));
                    }
                }
            }
        }
        gap - allowance
    }

    /// Chooses the groups to watch, once a cluster has left its box. Each box has room for it to move by its radius.
    #[inline(never)]
    fn sweep(&mut self, clusters: &Clusters) {
        let mut has_left = Mask::<B>::from(false);
        for track in &self.tracks {
            has_left |= is_due(track.odometer, track.expiry);
        }
        if has_left.might_hold() {
            let mut balls: Vec<Real<B>> = Vec::with_capacity(4 * self.tracks.len());
            for track in &self.tracks {
                balls.extend([track.centre.x, track.centre.y, track.centre.z, track.radius]);
            }
            let boxes = empty_boxes(self.tracks.len());
            // It stays 0 for samples that are not running, whose boxes are then no use.
            let mut is_counted = [Real::<B::Plain>::default()];
            sample_by_sample(&balls, &mut is_counted, Continuity::Continuous, widener(&boxes));
            clusters.sweep(&boxes.borrow(), &mut self.watched);
            for track in &mut self.tracks {
                track.expiry = track.odometer + track.radius * Real::with_derivative(is_counted[0], &[]);
            }
        }
    }
}

fn every_pair(model: &Model) -> impl Iterator<Item = Candidate> {
    (0..model.contacts.pairs.len()).map(Candidate::unremembered)
}

fn empty_boxes(count: usize) -> RefCell<Vec<[Vector; 2]>> {
    RefCell::new(vec![[f64::INFINITY, f64::NEG_INFINITY].map(Vector::repeat); count])
}

/// Given each cluster's centre and radius in one sample, widens its box to hold twice that ball, and writes 1.
fn widener(boxes: &RefCell<Vec<[Vector; 2]>>) -> impl Fn(&[f64], &mut [f64]) {
    move |balls, is_counted| {
        for ([low, high], &[x, y, z, radius]) in boxes.borrow_mut().iter_mut().zip(balls.as_chunks().0) {
            for (axis, centre) in [x, y, z].into_iter().enumerate() {
                let reach = (2.0 + SIZE_SLACK) * radius + PLACE_SLACK * centre.abs();
                low[axis] = low[axis].min(centre - reach);
                high[axis] = high[axis].max(centre + reach);
            }
        }
        is_counted[0] = 1.0;
    }
}

/// An odometer that is NaN keeps all awake.
#[branchy]
fn is_due<B: Backend>(travel: Real<B>, alarm: Real<B>) -> Mask<B> {
    let is_early = travel < alarm;
    !is_early
}

#[branchy]
fn slack<B: Backend>(a: &Envelope<B>, b: &Envelope<B>) -> Real<B> {
    let largest = a.half_sizes.x + a.half_sizes.y + a.half_sizes.z + a.rounding + b.radius;
    largest * SIZE_SLACK + (b.centre.x.abs() + b.centre.y.abs() + b.centre.z.abs()) * PLACE_SLACK
}

#[branchy]
impl<B: Backend> Envelope<B> {
    #[inline(always)]
    fn new(part: &Part, member: Option<&Member>, size: Vec3<B>) -> Self {
        let zero = Real::<B>::default();
        let mut middle = Vec3::<B>::from(part.geom.position);
        let mut rounding = zero;
        let mut half_sizes = size;
        match part.geom.shape {
            Shape::Sphere { .. } | Shape::Capsule { .. } => {
                let is_sphere: bool = matches!(part.geom.shape, Shape::Sphere { .. });
                rounding = size.x;
                half_sizes = Vec3::new(zero, zero, if is_sphere { zero } else { size.y });
            }
            Shape::Cylinder { .. } => half_sizes = Vec3::new(size.x, size.x, size.y),
            Shape::Plane => half_sizes = Vec3::zero(),
            Shape::HeightField(_) => half_sizes = Vec3::new(1.0, 1.0, 1.0),
            _ => {}
        }
        if let Some(bounds) = member.and_then(|member| member.bounds) {
            // The size stretches the box along the geom's axes, which may not be its own.
            let stretch = Mat3::diagonal(half_sizes);
            let [x, y, z]: [[f64; 3]; 3] = bounds.axes.to_rotation_matrix().into_inner().into();
            let (centre, own): ([f64; 3], [f64; 3]) = (bounds.centre.into(), bounds.half_sizes.into());
            let [first, second, third]: [[f64; 3]; 3] = part.rotation;
            middle += Mat3::from_rows(first, second, third) * (stretch * Vec3::from(centre));
            let axes = Mat3::<B>::from_rows(x, y, z);
            let mut stretched = [zero; 3];
            for axis in 0..3 {
                stretched[axis] = absolute(axes * (stretch * axes.rows[axis])).dot(own);
            }
            half_sizes = Vec3::from(stretched);
        }
        let half_sizes = absolute(half_sizes);
        let radius = match part.geom.shape {
            Shape::Plane => Real::from(ENDLESS),
            _ => half_sizes.norm() + rounding,
        };
        Self { middle, half_sizes, rounding, radius, centre: middle, axes: Mat3::identity(), placed: 0 }
    }

    /// How far it reaches from its centre along a unit vector.
    fn extent(&self, direction: &Vec3<B>) -> Real<B> {
        absolute(self.axes * *direction).dot(self.half_sizes) + self.rounding
    }
}

#[branchy]
fn absolute<B: Backend>(vector: Vec3<B>) -> Vec3<B> {
    Vec3::new(vector.x.abs(), vector.y.abs(), vector.z.abs())
}

//! The flat faces of a convex hull, each merged from its triangles.

use std::ops::Range;

use super::hull::empty_runs;
use super::surface::Surface;
use super::{Directions, Vector};

/// Triangles within 0.01 radians of each other are one face, as in MuJoCo. Files round a flat face's vertices.
const COPLANAR: f64 = 0.99995;
/// So are those within this share of the coordinates of its plane. Rounding leaves slivers with any normal along a
/// straight edge, and they belong to the faces on both sides.
const ROUNDING: f64 = 2e-6;
/// A triangle that is turned from a face by more than this cosine is on the other side of a thin plate.
const OPPOSITE: f64 = -0.9;
/// An outline with this many corners misses half a percent of a circle's radius, and is still quick to clip.
const MOST_CORNERS: usize = 32;
/// A corner that adds less than this share to a face's area lies on a straight edge, but for rounding.
const STRAIGHT: f64 = 1e-5;

#[derive(Clone, Debug)]
pub(super) struct Polygon {
    /// The outward unit normal.
    pub normal: Vector,
    /// How far along the normal its plane lies.
    pub offset: f64,
    pub area: f64,
    outline: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Polygons {
    pub all: Vec<Polygon>,
    outlines: Vec<usize>,
    /// The polygons at each corner of the hull, as a run of `touched`.
    runs: Vec<Range<usize>>,
    touched: Vec<usize>,
}

impl Polygons {
    /// `numbers` gives the number among `corners` of each point of the surface.
    pub fn new(surface: &Surface, numbers: &[usize], corners: &[Vector]) -> Self {
        let faces = &surface.faces;
        let triangle = |face: usize| faces[face].points.map(|point| numbers[point]);
        let area = |face: usize| {
            let [a, b, c] = triangle(face).map(|corner| corners[corner]);
            (b - a).cross(&(c - a)).norm() / 2.0
        };
        // The largest triangles come first, since their normals are the most accurate.
        let mut seeds: Vec<usize> = (0..faces.len()).filter(|&face| faces[face].alive).collect();
        seeds.sort_by_cached_key(|&face| !area(face).to_bits());

        let mut polygons = Self::default();
        let mut is_taken = vec![false; faces.len()];
        let mut last_owner = vec![usize::MAX; corners.len()];
        let mut last_seed = vec![usize::MAX; faces.len()];
        let slack = ROUNDING * corners.iter().map(|corner| corner.amax()).fold(0.0, f64::max);
        let mut members = Vec::new();
        let mut owners = Vec::new();
        let mut region = Vec::new();
        for seed in seeds {
            if std::mem::replace(&mut is_taken[seed], true) {
                continue;
            }
            let seed_normal = faces[seed].normal();
            let first_member = members.len();
            let mut sum = seed_normal * area(seed);
            let origin = corners[triangle(seed)[0]];
            let is_in_plane = |&corner: &usize| (corners[corner] - origin).dot(&seed_normal).abs() < slack;
            last_seed[seed] = seed;
            region.push(seed);
            while let Some(face) = region.pop() {
                for corner in triangle(face) {
                    if std::mem::replace(&mut last_owner[corner], polygons.all.len()) != polygons.all.len() {
                        members.push(corner);
                        owners.push(polygons.all.len());
                    }
                }
                for other in faces[face].beyond {
                    if std::mem::replace(&mut last_seed[other], seed) == seed {
                        continue;
                    }
                    let normal = faces[other].normal();
                    let cosine = normal.dot(&seed_normal);
                    if !is_taken[other] && cosine > COPLANAR {
                        sum += normal * area(other);
                    } else if cosine < OPPOSITE || !triangle(other).iter().all(is_in_plane) {
                        continue;
                    }
                    is_taken[other] = true;
                    region.push(other);
                }
            }
            polygons.add(sum, &members[first_member..], corners);
        }
        polygons.runs = empty_runs(corners.len(), &members);
        polygons.touched = vec![0; members.len()];
        for (corner, owner) in members.into_iter().zip(owners) {
            polygons.touched[polygons.runs[corner].end] = owner;
            polygons.runs[corner].end += 1;
        }
        polygons
    }

    /// Adds the face with this vector area. Its outline grows from a first edge, by the corner that adds most area.
    fn add(&mut self, vector_area: Vector, members: &[usize], corners: &[Vector]) {
        let area = vector_area.norm();
        let normal = vector_area.direction().unwrap_or_default();
        let start = self.outlines.len();
        if members.len() == 3 {
            self.outlines.extend(members);
        } else {
            let farthest_from = |from: usize| {
                let distance = |corner: &usize| (corners[*corner] - corners[from]).norm_squared().to_bits();
                members.iter().copied().max_by_key(distance).unwrap_or(from)
            };
            let first = farthest_from(members[0]);
            self.outlines.extend([first, farthest_from(first)]);
            for count in 2..MOST_CORNERS {
                let outline = &self.outlines[start..];
                let mut best = None;
                let mut most = 2.0 * STRAIGHT * area;
                for side in 0..count {
                    let from = corners[outline[side]];
                    let outward = (corners[outline[(side + 1) % count]] - from).cross(&normal);
                    for &corner in members {
                        let gain = outward.dot(&(corners[corner] - from));
                        if gain > most {
                            best = Some((side, corner));
                            most = gain;
                        }
                    }
                }
                let Some((side, corner)) = best else { break };
                self.outlines.insert(start + side + 1, corner);
            }
        }
        let outline = start..self.outlines.len();
        let heights = self.outlines[start..].iter().map(|&corner| corners[corner].dot(&normal));
        self.all.push(Polygon { normal, offset: heights.sum::<f64>() / outline.len() as f64, area, outline });
    }

    /// The polygons that hold a corner of the hull.
    pub fn at(&self, corner: usize) -> impl Iterator<Item = &Polygon> {
        self.touched[self.runs[corner].clone()].iter().map(|&polygon| &self.all[polygon])
    }

    /// The hull's corners around a polygon, anticlockwise from outside.
    pub fn outline(&self, polygon: &Polygon) -> &[usize] {
        &self.outlines[polygon.outline.clone()]
    }
}

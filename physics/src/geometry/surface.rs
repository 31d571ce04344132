//! A closed convex surface of triangles that grows a point at a time.
//!
//! Its points lie on an integer grid, where every test of a point against a face is exact in `i128`. So coplanar and
//! repeated points, which boxes and meshes are full of, cannot tear it.

use super::Vector;

/// The largest coordinate. Differences take 41 bits, and a sum of three products of three fits in 127.
pub(super) const REACH: f64 = (1u64 << 40) as f64;

type Point = [i64; 3];

fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[derive(Clone, Copy)]
pub(super) struct Face {
    /// Anticlockwise from outside.
    pub points: [usize; 3],
    /// The face beyond the side from `points[i]` to the next point.
    pub beyond: [usize; 3],
    pub alive: bool,
    normal: [i128; 3],
}

impl Face {
    /// The outward unit normal.
    pub fn normal(&self) -> Vector {
        // Converting in two halves is several times faster, and both have the sign of the whole.
        let float = |x: i128| {
            let size = x.unsigned_abs();
            ((size >> 40) as i64 as f64 * REACH + (size as i64 & ((1 << 40) - 1)) as f64)
                .copysign((x >> 64) as i64 as f64)
        };
        let normal = Vector::new(float(self.normal[0]), float(self.normal[1]), float(self.normal[2]));
        normal * normal.norm().recip()
    }
}

#[derive(Default)]
pub(super) struct Surface {
    points: Vec<Point>,
    /// Faces keep their numbers: those that a point has covered stay here, dead.
    pub faces: Vec<Face>,
    /// The faces that the last point covered.
    pub covered: Vec<usize>,
    /// For each point on the last horizon, the new face whose first side leaves it.
    leaving: Vec<usize>,
}

impl Surface {
    pub fn clear(&mut self) {
        self.points.clear();
        self.faces.clear();
    }

    /// Puts a point on the grid, and gives its number. It is not yet part of the surface.
    pub fn add(&mut self, point: Vector) -> usize {
        let snap = |x: f64| (x + 0.5f64.copysign(x)).clamp(-REACH, REACH) as i64;
        self.points.push([snap(point[0]), snap(point[1]), snap(point[2])]);
        self.points.len() - 1
    }

    pub fn point(&self, point: usize) -> Vector {
        let [x, y, z] = self.points[point];
        Vector::new(x as f64, y as f64, z as f64)
    }

    fn face(&self, points: [usize; 3], beyond: [usize; 3]) -> Face {
        let first = self.points[points[0]];
        let u = minus(self.points[points[1]], first);
        let v = minus(self.points[points[2]], first);
        let minor = |i: usize, j: usize| i128::from(u[i]) * i128::from(v[j]) - i128::from(u[j]) * i128::from(v[i]);
        Face { points, beyond, alive: true, normal: [minor(1, 2), minor(2, 0), minor(0, 1)] }
    }

    /// A multiple of the point's height above the face.
    pub fn height(&self, face: &Face, point: usize) -> i128 {
        let [x, y, z] = minus(self.points[point], self.points[face.points[0]]);
        face.normal[0] * i128::from(x) + face.normal[1] * i128::from(y) + face.normal[2] * i128::from(z)
    }

    /// Starts again from a large tetrahedron among some points. False if they lie in a plane.
    pub fn start(&mut self, among: impl Iterator<Item = usize> + Clone) -> bool {
        self.faces.clear();
        let Some(a) = among.clone().min_by_key(|&point| self.points[point]) else { return false };
        let largest = |measure: &dyn Fn(usize) -> i128| among.clone().max_by_key(|&point| measure(point)).unwrap_or(a);
        let b = largest(&|point| minus(self.points[point], self.points[a]).iter().map(|&x| i128::from(x.abs())).sum());
        let c = largest(&|point| self.face([a, b, point], [0; 3]).normal.iter().map(|x| x.abs()).sum());
        let base = self.face([a, b, c], [0; 3]);
        let d = largest(&|point| self.height(&base, point).abs());
        let (b, c) = match self.height(&base, d) {
            0 => return false,
            ..0 => (b, c),
            _ => (c, b),
        };
        for (points, beyond) in
            [([a, b, c], [1, 2, 3]), ([b, a, d], [0, 3, 2]), ([c, b, d], [0, 1, 3]), ([a, c, d], [0, 2, 1])]
        {
            self.faces.push(self.face(points, beyond));
        }
        true
    }

    /// Replaces the faces that `apex` lies above, `start` among them, with a cone of new faces at the end.
    pub fn raise(&mut self, start: usize, apex: usize) {
        let first = self.faces.len();
        self.leaving.resize(self.points.len(), 0);
        self.covered.clear();
        self.covered.push(start);
        self.faces[start].alive = false;
        let mut done = 0;
        while let Some(&index) = self.covered.get(done) {
            done += 1;
            let Face { points, beyond, .. } = self.faces[index];
            for (side, other) in beyond.into_iter().enumerate() {
                if !self.faces[other].alive {
                    continue;
                }
                if self.height(&self.faces[other], apex) > 0 {
                    self.faces[other].alive = false;
                    self.covered.push(other);
                    continue;
                }
                let from = points[side];
                let to = points[(side + 1) % 3];
                let cone = self.faces.len();
                let kept = &mut self.faces[other];
                kept.beyond[usize::from(kept.points[1] == to) + 2 * usize::from(kept.points[2] == to)] = cone;
                self.leaving[from] = cone;
                self.faces.push(self.face([from, to, apex], [other, 0, 0]));
            }
        }
        for index in first..self.faces.len() {
            let next = self.leaving[self.faces[index].points[1]];
            self.faces[index].beyond[1] = next;
            self.faces[next].beyond[2] = index;
        }
    }

    pub fn living(&self) -> impl Iterator<Item = &Face> {
        self.faces.iter().filter(|face| face.alive)
    }

    /// The vertices where at least three creases meet, in ascending order.
    pub fn corners(&self) -> Vec<usize> {
        let mut creases = vec![0; self.points.len()];
        for face in self.living() {
            for (point, other) in face.points.into_iter().zip(face.beyond) {
                creases[point] += usize::from(self.faces[other].points.iter().any(|&p| self.height(face, p) < 0));
            }
        }
        (0..creases.len()).filter(|&point| creases[point] >= 3).collect()
    }
}

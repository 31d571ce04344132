//! An animation as one picture, seen along an axis of the world.

use super::outline::{Point, convex_hull, silhouette};
use super::{Animation, Geom, Pose, SurfaceKind};
use crate::{Picture, Shape, Trail};

/// How often the bodies are drawn, from the start to the end. More would hide each other.
const MOMENTS: usize = 4;
/// A chart has fewer pixels across.
const MOST_POINTS: usize = 400;
/// A plane is drawn as a line if its normal has this much of its length in the picture.
const EDGE_ON: f64 = 0.9;
/// Half the length of that line, in metres.
const PLANE_REACH: f64 = 1e3;

/// A point of a frame, in the frame that its pose is given in.
fn transform(pose: &Pose, point: [f64; 3]) -> [f64; 3] {
    let cross = |b: [f64; 3]| [[1, 2], [2, 0], [0, 1]].map(|[i, j]| pose[4 + i] * b[j] - pose[4 + j] * b[i]);
    let once = cross(point);
    let twice = cross(once);
    [0, 1, 2].map(|k| pose[k] + point[k] + 2.0 * (pose[3] * once[k] + twice[k]))
}

/// One frame, seen along an axis.
struct Projection<'a> {
    animation: &'a Animation,
    frame: &'a [Pose],
    /// The world's axes that run to the right, up, and along the line of sight.
    axes: [usize; 3],
}

impl Projection<'_> {
    fn place(&self, geom: &Geom, local: [f64; 3]) -> [f64; 3] {
        let world = transform(&self.frame[geom.body], transform(&geom.pose, local));
        self.axes.map(|axis| world[axis])
    }

    fn vertices(&self, geom: &Geom) -> Vec<[f64; 3]> {
        self.animation.surfaces[geom.surface].vertices.iter().map(|&vertex| self.place(geom, vertex)).collect()
    }

    fn triangles(&self, geom: &Geom) -> impl Iterator<Item = [[f64; 3]; 3]> {
        let vertices = self.vertices(geom);
        let triangles = &self.animation.surfaces[geom.surface].triangles;
        triangles.iter().map(move |triangle| triangle.map(|corner| vertices[corner as usize]))
    }

    /// An outline for each primitive, and for each piece of what the other geoms cover together.
    fn outlines(&self, geoms: &[&Geom]) -> Vec<Vec<Point>> {
        let flat = |[x, y, _]: [f64; 3]| [x, y];
        let mut hulls = Vec::new();
        let mut triangles = Vec::new();
        for geom in geoms {
            if self.animation.surfaces[geom.surface].kind == SurfaceKind::Primitive {
                hulls.push(convex_hull(self.vertices(geom).into_iter().map(flat).collect()));
            } else {
                triangles.extend(self.triangles(geom).map(|triangle| triangle.map(flat)));
            }
        }
        [silhouette(&triangles), hulls].concat()
    }

    /// Where the top of a terrain is cut at this depth. Its silhouette would bury a robot that walks in a valley.
    fn profile(&self, geom: &Geom, depth: f64) -> Vec<Point> {
        let vertices = self.vertices(geom);
        let surface = &self.animation.surfaces[geom.surface];
        let mut points = Vec::new();
        for corners in surface.triangles.iter().map(|triangle| triangle.map(|corner| corner as usize)) {
            // The sides and the base reach below the top's lowest point.
            if corners.iter().all(|&corner| surface.vertices[corner][2] >= 0.0) {
                for [from, to] in [0, 1, 2].map(|k| [vertices[corners[k]], vertices[corners[(k + 1) % 3]]]) {
                    let share = (depth - from[2]) / (to[2] - from[2]);
                    points.extend(
                        (0.0..=1.0).contains(&share).then(|| [0, 1].map(|k| from[k] + share * (to[k] - from[k]))),
                    );
                }
            }
        }
        points.sort_by(|a, b| a[0].total_cmp(&b[0]));
        points.dedup_by(|a, b| (a[0] - b[0]).abs() < 1e-9);
        points
    }

    /// How a geom that stands still is drawn, for bodies that move at this depth.
    fn scenery(&self, geom: &Geom, depth: f64) -> Vec<Shape> {
        let origin = self.place(geom, [0.0; 3]);
        let above = self.place(geom, [0.0, 0.0, 1.0]);
        let [x, y] = [0, 1].map(|k| above[k] - origin[k]);
        match self.animation.surfaces[geom.surface].kind {
            SurfaceKind::Plane if x.hypot(y) > EDGE_ON => {
                let ends = [-PLANE_REACH, PLANE_REACH].map(|length| [origin[0] + length * y, origin[1] - length * x]);
                vec![Shape::Line(ends.to_vec())]
            }
            SurfaceKind::Terrain if y.abs() > EDGE_ON => vec![Shape::Line(self.profile(geom, depth))],
            _ => self.outlines(&[geom]).into_iter().map(Shape::Polygon).collect(),
        }
    }
}

impl Animation {
    /// The first track, with a trail for each body that moves and can be seen, or that a cost reads.
    pub(crate) fn picture(&self) -> Picture {
        let [right, up] = self.view.unwrap_or([0, 2]);
        let axes = [right, up, 3 - right - up];
        let track = &self.tracks[0];
        let last = track.frames.len() - 1;
        let seen = |frame: usize| Projection { animation: self, frame: &track.frames[frame], axes };
        let mut moments: Vec<usize> = (0..MOMENTS).map(|moment| moment * last / (MOMENTS - 1)).collect();
        moments.dedup();

        let labels = ["x (m)", "y (m)", "z (m)"];
        let mut picture = Picture::new(labels[right], labels[up]);
        picture.moments = moments.iter().map(|&frame| track.steps[frame] as f64 * self.timestep).collect();
        let shown = || self.geoms.iter().filter(|geom| !geom.is_hidden);
        for (number, body) in self.bodies.iter().enumerate().filter(|(_, body)| body.moves) {
            let geoms: Vec<&Geom> = shown().filter(|geom| geom.body == number).collect();
            if geoms.is_empty() && !body.is_goal {
                continue;
            }
            let frames = (0..last).step_by(last.div_ceil(MOST_POINTS).max(1)).chain([last]);
            let points = frames.map(|frame| [right, up].map(|axis| track.frames[frame][number][axis])).collect();
            let outlines = moments.iter().map(|&frame| seen(frame).outlines(&geoms)).collect();
            picture.trails.push(Trail {
                name: body.name.clone(),
                is_goal: body.is_goal,
                outlines,
                ..Trail::new(points, 0.0)
            });
        }
        let leader = self.bodies.iter().position(|body| body.moves).unwrap_or(0);
        let depth = track.frames.iter().map(|frame| frame[leader][axes[2]]).sum::<f64>() / track.frames.len() as f64;
        for geom in shown().filter(|geom| !self.bodies[geom.body].moves) {
            picture.shapes.extend(seen(0).scenery(geom, depth));
        }
        picture.shapes.extend(self.targets.iter().filter_map(|at| Some(Shape::Target([at[right]?, at[up]?]))));
        picture
    }
}

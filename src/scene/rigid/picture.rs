//! A rigid-body rollout, seen along one of the world's axes.

use super::Maneuver;
use super::costs::Quantity;
use crate::rigid::{Placement, Shape as Solid};
use crate::{Error, Picture, Result, Shape, Trail};

/// More would hide each other.
const MOST_TRAILS: usize = 12;
const MOST_POINTS: usize = 400;

impl Maneuver {
    fn project(&self, place: &Placement, local: [f64; 3]) -> [f64; 2] {
        self.view.map(|i| place.position[i] + (0..3).map(|k| place.rotation[i][k] * local[k]).sum::<f64>())
    }

    /// The outline of a geom that stands still, if it has one from this side.
    fn outline(&self, solid: &Solid, place: &Placement) -> Option<Shape> {
        let centre = self.project(place, [0.0; 3]);
        if let Solid::Plane = solid {
            let [x, y] = self.view.map(|i| place.rotation[i][2]);
            let ends = [-1e3, 1e3].map(|length| [centre[0] + length * y, centre[1] - length * x]);
            return (x.hypot(y) > 0.9).then(|| Shape::Line(ends.to_vec()));
        }
        // The point that is farthest in each direction.
        let farthest = |turn: u32| {
            let (sin, cos) = (f64::from(turn) * std::f64::consts::TAU / 48.0 + 0.01).sin_cos();
            let way = [0, 1, 2].map(|k| cos * place.rotation[self.view[0]][k] + sin * place.rotation[self.view[1]][k]);
            let end = |half: f64| half.copysign(way[2]);
            let local = match solid {
                Solid::Sphere { radius } => way.map(|part| part * radius),
                Solid::Capsule { radius, half_length } => {
                    [way[0] * radius, way[1] * radius, way[2] * radius + end(*half_length)]
                }
                Solid::Cylinder { radius, half_length } => {
                    let scale = radius / way[0].hypot(way[1]).max(1e-12);
                    [way[0] * scale, way[1] * scale, end(*half_length)]
                }
                Solid::Ellipsoid { radii } => {
                    let length = (0..3).map(|k| (radii[k] * way[k]).powi(2)).sum::<f64>().sqrt();
                    [0, 1, 2].map(|k| radii[k] * radii[k] * way[k] / length)
                }
                Solid::Box { half_sizes } => [0, 1, 2].map(|k| half_sizes[k].copysign(way[k])),
                Solid::Mesh(mesh) => {
                    let height = |vertex: &[f64; 3]| (0..3).map(|k| vertex[k] * way[k]).sum::<f64>();
                    *mesh.vertices().iter().max_by(|a, b| height(a).total_cmp(&height(b)))?
                }
                _ => return None,
            };
            Some(self.project(place, local))
        };
        (0..48).map(farthest).collect::<Option<_>>().map(Shape::Polygon)
    }

    pub fn picture(&self, x: &[f64]) -> Result<Picture> {
        let (trajectory, bodies) = (self.trajectory(x)?, &self.model.description().bodies);
        let shown = (0..self.steps).step_by(self.steps.div_ceil(MOST_POINTS)).chain([self.steps]);
        let places: Result<Vec<Vec<Placement>>, _> =
            shown.map(|step| self.model.placements(trajectory.qpos(step))).collect();
        let places = places.map_err(|error| Error::invalid("the rollout", format_args!("cannot be drawn: {error}")))?;
        let [horizontal, vertical] = self.view.map(|axis| ["x (m)", "y (m)", "z (m)"][axis]);
        let (mut picture, mut moves) = (Picture::new(horizontal, vertical), vec![false; bodies.len()]);
        let geoms = bodies.iter().enumerate().flat_map(|(index, body)| {
            moves[index] = moves[body.parent] || !body.joints.is_empty();
            body.geoms.iter().zip(std::iter::repeat(moves[index]))
        });
        for (index, (geom, moves)) in geoms.enumerate() {
            if !moves {
                picture.shapes.extend(self.outline(&geom.shape, &places[0][index]));
            } else if picture.trails.len() < MOST_TRAILS {
                let radius = match geom.shape {
                    Solid::Sphere { radius } | Solid::Capsule { radius, .. } | Solid::Cylinder { radius, .. } => radius,
                    _ => 0.0,
                };
                picture
                    .trails
                    .push(Trail::new(places.iter().map(|all| self.project(&all[index], [0.0; 3])).collect(), radius));
            }
        }
        for cost in self.plan.final_costs.iter().filter(|cost| matches!(cost.quantity, Quantity::Position(_))) {
            let targets = self.view.map(|axis| cost.terms.iter().find(|term| term.index == axis && term.weight > 0.0));
            if let [Some(first), Some(second)] = targets {
                picture.shapes.push(Shape::Target([first.target, second.target]));
            }
        }
        Ok(picture)
    }
}

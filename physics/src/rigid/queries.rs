//! Questions about one pose, in plain numbers.

use mollifier_real::{Real, Vec3, Vector};

use super::kinematics::{Kinematics, Pose};
use super::model::require_index;
use super::pairs::Span;
use super::tree::plain_rows;
use super::{Model, RigidError};
use crate::error::require;
use crate::geometry::{Placed, is_supported, separation};

/// How two geoms lie against each other.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Distance {
    /// The gap between them, or minus the shortest move that would part them.
    pub distance: f64,
    /// Its derivative along [`State::displace`](super::State::displace).
    pub gradient: Vec<f64>,
    /// The direction from the first to the second.
    pub normal: [f64; 3],
    /// A point on each. The second is `distance·normal` from the first.
    pub witnesses: [[f64; 3]; 2],
}

/// Where a geom is in the world.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Placement {
    /// The origin of its frame.
    pub position: [f64; 3],
    /// The rotation from its frame to the world's, by rows.
    pub rotation: [[f64; 3]; 3],
}

impl Model {
    fn kinematics(&self, qpos: &[f64]) -> Result<Kinematics<f64>, RigidError> {
        self.check_pose(qpos)?;
        let mut kinematics = Kinematics::new(&self.tree, &self.parameters());
        kinematics.place(&self.tree, &Vector::from_slice(qpos));
        Ok(kinematics)
    }

    fn placement(&self, kinematics: &Kinematics<f64>, geom: usize) -> Placement {
        let part = &self.tree.parts[geom];
        let body = &kinematics.poses[part.body];
        let position = body.point(part.geom.position).to_array().map(Real::to_f64);
        Placement { position, rotation: plain_rows(body.rotation_of(part)) }
    }

    /// Where each geom is in a pose.
    pub fn placements(&self, qpos: &[f64]) -> Result<Vec<Placement>, RigidError> {
        let kinematics = self.kinematics(qpos)?;
        Ok((0..self.tree.parts.len()).map(|geom| self.placement(&kinematics, geom)).collect())
    }

    /// The position and the quaternion of each body in a pose.
    #[doc(hidden)]
    pub fn body_poses(&self, qpos: &[f64]) -> Result<Vec<[f64; 7]>, RigidError> {
        let numbers = |pose: &Pose<f64>| {
            let [x, y, z] = pose.position.to_array();
            let [i, j, k] = pose.orientation.v.to_array();
            [x, y, z, pose.orientation.w, i, j, k].map(Real::to_f64)
        };
        Ok(self.kinematics(qpos)?.poses.iter().map(numbers).collect())
    }

    pub(super) fn no_distance(&self, geoms: [usize; 2]) -> String {
        format!("there is no distance between {} and {}", self.geom_label(geoms[0]), self.geom_label(geoms[1]))
    }

    /// The signed distance of two geoms in a pose, however far apart they are, and whether or not they collide.
    ///
    /// A mesh counts as its convex hull. A height field has a distance only to spheres, and a plane has none to another.
    pub fn distance(&self, qpos: &[f64], geoms: [usize; 2]) -> Result<Distance, RigidError> {
        geoms.into_iter().try_for_each(|geom| require_index("geom", geom, self.tree.parts.len()))?;
        let kinematics = self.kinematics(qpos)?;
        let parts = geoms.map(|geom| &self.tree.parts[geom]);
        require(geoms[0] != geoms[1], "geoms", || format!("must differ, but both are {}", geoms[0]))?;
        require(is_supported(&parts[0].geom.shape, &parts[1].geom.shape), "geoms", || {
            format!("cannot be used: {}", self.no_distance(geoms))
        })?;
        let [a, b] = geoms.map(|geom| {
            let (shape, Placement { position, rotation }) =
                (&self.tree.parts[geom].geom.shape, self.placement(&kinematics, geom));
            Placed { shape, size: shape.size(), position, rotation }
        });
        let found = separation(&a, &b);
        let span = Span::new(&self.tree, parts.map(|part| part.body));
        let mut gradient = vec![0.0; self.nv()];
        for (dof, moves_first) in span.dofs.into_iter().zip(span.moves_first) {
            let (witness, sign) = if moves_first { (found.witnesses[0], -1.0) } else { (found.witnesses[1], 1.0) };
            gradient[dof] =
                sign * kinematics.point_velocity(&self.tree, dof, Vec3::from(witness)).dot(found.normal).to_f64();
        }
        require(found.distance.is_finite(), "qpos", || "is too large for a distance".to_owned())?;
        Ok(Distance { distance: found.distance, gradient, normal: found.normal, witnesses: found.witnesses })
    }
}

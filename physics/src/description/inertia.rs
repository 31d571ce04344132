//! The mass and inertia of bodies.

use super::{Body, Description, Geom};
use crate::geometry::{
    NO_ROTATION, Tensor, Vector, from_wxyz, point_inertia, principal_axes, rotated_inertia, to_wxyz,
};

/// MuJoCo leaves a geom of at most this mass out of its body's inertia.
const MIN_MASS: f64 = 1e-14;

/// A body's mass, its centre in the body's frame, and the tensor about that centre.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Inertia {
    /// The mass.
    pub mass: f64,
    /// The centre of mass.
    pub centre: [f64; 3],
    /// The principal moments.
    pub moments: [f64; 3],
    /// The frame of the principal axes.
    pub orientation: [f64; 4],
}

impl Inertia {
    const NONE: Self = Self::new(0.0, [0.0; 3], [0.0; 3]);

    /// An inertia whose principal axes are the body's.
    pub const fn new(mass: f64, centre: [f64; 3], moments: [f64; 3]) -> Self {
        Self { mass, centre, moments, orientation: NO_ROTATION }
    }

    pub(crate) fn from_tensor(mass: f64, centre: [f64; 3], tensor: &Tensor) -> Self {
        let (moments, frame) = principal_axes(tensor);
        Self { mass, centre, moments, orientation: to_wxyz(frame) }
    }

    /// The tensor about the centre, in the body's axes.
    fn tensor(&self) -> Tensor {
        rotated_inertia(self.moments, from_wxyz(self.orientation))
    }

    /// `[m, cx, cy, cz, Ixx, Iyy, Izz, Ixy, Ixz, Iyz]`, with the tensor in the body's axes.
    pub fn numbers(&self) -> [f64; 10] {
        let [cx, cy, cz] = self.centre;
        let tensor = self.tensor();
        [self.mass, cx, cy, cz, tensor.m11, tensor.m22, tensor.m33, tensor.m12, tensor.m13, tensor.m23]
    }
}

impl Geom {
    /// Its inertia in the body's frame, unless it is too light for MuJoCo to count.
    pub(crate) fn inertia(&self) -> Option<Inertia> {
        let solid = self.is_shell.then(|| self.shape.shell()).flatten().unwrap_or_else(|| self.shape.solid());
        let frame = from_wxyz(self.orientation);
        let mass = self.mass.unwrap_or(self.density * solid.volume);
        (solid.volume > 0.0 && mass > MIN_MASS).then(|| Inertia {
            mass,
            centre: (Vector::from(self.position) + frame * solid.centre).into(),
            moments: solid.moments.map(|moment| moment * mass),
            orientation: to_wxyz(frame * solid.orientation),
        })
    }
}

impl Body {
    /// What a body without mass has. MuJoCo takes its pose in the parent for that of the inertial frame in the body,
    /// and measures the softness of its contacts there.
    pub(crate) fn no_inertia(&self) -> Inertia {
        Inertia { centre: self.position, orientation: to_wxyz(from_wxyz(self.orientation)), ..Inertia::NONE }
    }

    /// Its inertia, with a unit quaternion.
    pub(crate) fn own_inertia(&self) -> Inertia {
        match self.inertia {
            Some(given) => Inertia { orientation: to_wxyz(from_wxyz(given.orientation)), ..given },
            None => self.inertia_of_geoms(),
        }
    }

    /// The sum of the geoms, by the parallel-axis rule. A lone geom keeps its own frame.
    fn inertia_of_geoms(&self) -> Inertia {
        let parts: Vec<Inertia> = self.geoms.iter().filter_map(Geom::inertia).collect();
        if parts.len() < 2 {
            return parts.first().copied().unwrap_or_else(|| self.no_inertia());
        }
        let mass: f64 = parts.iter().map(|part| part.mass).sum();
        let centre = parts.iter().map(|part| Vector::from(part.centre) * part.mass).sum::<Vector>() / mass;
        let about_centre =
            |part: &Inertia| part.tensor() + point_inertia(Vector::from(part.centre) - centre, part.mass);
        Inertia::from_tensor(mass, centre.into(), &parts.iter().map(about_centre).sum())
    }
}

impl Description {
    /// Each body's inertia, with a unit quaternion, after `total_mass`. The world has none.
    pub(crate) fn inertias(&self) -> Vec<Inertia> {
        let mut inertias = vec![Inertia::NONE];
        inertias.extend(self.bodies.iter().skip(1).map(Body::own_inertia));
        let sum: f64 = inertias.iter().map(|inertia| inertia.mass).sum();
        if let Some(total) = self.total_mass.filter(|_| sum > 0.0) {
            for inertia in &mut inertias {
                inertia.mass *= total / sum;
                inertia.moments = inertia.moments.map(|moment| moment * (total / sum));
            }
        }
        inertias
    }
}

//! The mass and inertia of bodies.

use super::{Body, Description, Geom};
use crate::geometry::{Quaternion, Tensor, Vector};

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
    pub(crate) const NONE: Self = Self::new(0.0, [0.0; 3], [0.0; 3]);

    /// An inertia whose principal axes are the body's.
    pub const fn new(mass: f64, centre: [f64; 3], moments: [f64; 3]) -> Self {
        Self { mass, centre, moments, orientation: Quaternion::IDENTITY.0 }
    }

    pub(crate) fn from_tensor(mass: f64, centre: [f64; 3], tensor: &Tensor) -> Self {
        let (moments, Quaternion(orientation)) = tensor.principal();
        Self { mass, centre, moments, orientation }
    }

    /// `[m, cx, cy, cz, Ixx, Iyy, Izz, Ixy, Ixz, Iyz]`, with the tensor in the body's axes.
    pub fn numbers(&self) -> [f64; 10] {
        let mut tensor = Tensor::default();
        tensor.add_principal(self.moments, Quaternion(self.orientation).normalized());
        let ([cx, cy, cz], [x, y, z]) = (self.centre, tensor.0);
        [self.mass, cx, cy, cz, x[0], y[1], z[2], x[1], x[2], y[2]]
    }
}

impl Geom {
    /// Its inertia in the body's frame, unless it is too light for MuJoCo to count.
    pub(crate) fn inertia(&self) -> Option<Inertia> {
        let (solid, frame) = (self.shape.solid(), Quaternion(self.orientation).normalized());
        let mass = self.mass.unwrap_or(self.density * solid.volume);
        (solid.volume > 0.0 && mass > 1e-14).then(|| Inertia {
            mass,
            centre: (Vector(self.position) + frame.rotate(solid.centre)).0,
            moments: solid.moments.map(|moment| moment * mass),
            orientation: (frame * solid.orientation).0,
        })
    }
}

impl Body {
    /// The sum of the geoms, by the parallel-axis rule. A lone geom keeps its own frame.
    fn inertia_of_geoms(&self) -> Inertia {
        let parts: Vec<Inertia> = self.geoms.iter().filter_map(Geom::inertia).collect();
        if parts.len() < 2 {
            return parts.first().copied().unwrap_or(Inertia::NONE);
        }
        let mass: f64 = parts.iter().map(|part| part.mass).sum();
        let centre = parts.iter().fold(Vector::ZERO, |sum, part| sum + Vector(part.centre) * part.mass) / mass;
        let mut tensor = Tensor::default();
        for part in &parts {
            tensor.add_principal(part.moments, Quaternion(part.orientation));
            tensor.add_point(Vector(part.centre) - centre, part.mass);
        }
        Inertia::from_tensor(mass, centre.0, &tensor)
    }
}

impl Description {
    /// Each body's inertia, with a unit quaternion, after `total_mass`. The world has none.
    pub(crate) fn inertias(&self) -> Vec<Inertia> {
        let of_body = |body: &Body| match body.inertia {
            Some(given) => Inertia { orientation: Quaternion(given.orientation).normalized().0, ..given },
            None => body.inertia_of_geoms(),
        };
        let mut inertias = vec![Inertia::NONE];
        inertias.extend(self.bodies.iter().skip(1).map(of_body));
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

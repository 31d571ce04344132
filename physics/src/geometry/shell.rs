//! The mass properties of primitives whose mass lies on their surface.

use std::f64::consts::PI;

use super::solid::Solid;
use super::{Shape, Vector};

/// The half thickness of the layer that stands for the surface, as a share of the least size. Rounding and curvature
/// then both cost about 1e-10.
const HALF_THICKNESS: f64 = 1e-5;
/// The exponent in Thomsen's formula for the area of an ellipsoid, which MuJoCo uses.
const THOMSEN: f64 = 1.6075;

impl Shape {
    /// Its surface, with the area in place of the volume. `None` unless it is a primitive with an inside.
    pub(crate) fn shell(&self) -> Option<Solid> {
        let depth = HALF_THICKNESS * self.size()[..self.size_count()].iter().copied().fold(f64::INFINITY, f64::min);
        let [inner, outer] = [self.grown(-depth)?.solid(), self.grown(depth)?.solid()];
        let layer = outer.volume - inner.volume;
        let moments = (Vector::from(outer.moments) * outer.volume - Vector::from(inner.moments) * inner.volume) / layer;
        let area = match *self {
            Self::Ellipsoid { radii: [a, b, c] } => {
                let mean = [a * b, b * c, c * a].iter().map(|product| product.powf(THOMSEN)).sum::<f64>() / 3.0;
                4.0 * PI * mean.powf(THOMSEN.recip())
            }
            _ => layer / (2.0 * depth),
        };
        Some(Solid { volume: area, moments: moments.into(), ..outer })
    }

    fn grown(&self, by: f64) -> Option<Self> {
        Some(match *self {
            Self::Sphere { radius } => Self::Sphere { radius: radius + by },
            Self::Capsule { radius, half_length } => Self::Capsule { radius: radius + by, half_length },
            Self::Ellipsoid { radii } => Self::Ellipsoid { radii: radii.map(|radius| radius + by) },
            Self::Cylinder { radius, half_length } => {
                Self::Cylinder { radius: radius + by, half_length: half_length + by }
            }
            Self::Box { half_sizes } => Self::Box { half_sizes: half_sizes.map(|size| size + by) },
            Self::Plane | Self::HeightField(_) | Self::Mesh(_) => return None,
        })
    }
}

//! Boxes around shapes.

use super::{Rotation, Shape, Vector};

/// A box in a shape's own frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub centre: Vector,
    pub axes: Rotation,
    pub half_sizes: Vector,
}

impl Bounds {
    /// The box around some points that has these axes.
    pub(super) fn along(points: &[Vector], axes: Rotation) -> Self {
        let back = axes.inverse().to_rotation_matrix();
        let mut low = Vector::repeat(f64::INFINITY);
        let mut high = -low;
        for point in points {
            let point = back * point;
            low = low.inf(&point);
            high = high.sup(&point);
        }
        Self { centre: axes * ((low + high) / 2.0), axes, half_sizes: (high - low) / 2.0 }
    }

    /// The smaller of the boxes along the frame's axes and along the `principal` ones.
    pub(super) fn around(points: &[Vector], principal: Rotation) -> Self {
        let [plain, turned] = [Rotation::identity(), principal].map(|axes| Self::along(points, axes));
        if turned.half_sizes.product() < plain.half_sizes.product() { turned } else { plain }
    }
}

impl Shape {
    /// The box around a mesh or a height field. The size of any other shape says what its box is.
    pub(crate) fn bounds(&self) -> Option<Bounds> {
        match self {
            Self::Mesh(mesh) => Some(mesh.hull()?.bounds),
            Self::HeightField(field) => {
                let [x, y, _, base] = field.size();
                let top = field.summit();
                Some(Bounds::along(&[Vector::new(-x, -y, -base), Vector::new(x, y, top)], Rotation::identity()))
            }
            _ => None,
        }
    }
}

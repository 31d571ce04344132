//! Inertia tensors and their principal axes.

use std::f64::consts::FRAC_PI_2;

use nalgebra::Matrix3;

use super::{AXES, Rotation, Vector, rotation_about};

/// A symmetric tensor.
pub(crate) type Tensor = Matrix3<f64>;

/// Jacobi's method converges quadratically, and takes about ten rotations. Only NaN uses these up.
const MAX_ROTATIONS: usize = 50;
/// A product of inertia below this share of the trace is rounding.
const NEGLIGIBLE: f64 = 1e-15;
/// Moments within this share of the trace are equal, so that rounding does not swap their axes.
const TIE: f64 = 1e-12;

/// The inertia of a point mass about the origin.
pub(crate) fn point_inertia(position: Vector, mass: f64) -> Tensor {
    // Unlike `|p|² I − p pᵀ`, this does not cancel for a point near an axis.
    let cross = position.cross_matrix();
    cross.transpose() * cross * mass
}

/// The tensor with these principal moments and axes.
pub(crate) fn rotated_inertia(moments: [f64; 3], orientation: Rotation) -> Tensor {
    let axes = orientation.to_rotation_matrix().into_inner();
    axes * Tensor::from_diagonal(&moments.into()) * axes.transpose()
}

/// The principal moments, largest first, and their frame, by Jacobi's method.
///
/// Where two moments are equal, the axes are not unique, but the drag of a fluid depends on them. Turning from the
/// identity chooses them as MuJoCo does, which `nalgebra::SymmetricEigen` does not.
pub(crate) fn principal_axes(tensor: &Tensor) -> ([f64; 3], Rotation) {
    let in_frame = |frame: Rotation| {
        let axes = frame.to_rotation_matrix().into_inner();
        axes.transpose() * tensor * axes
    };
    let turned = |frame: Rotation, axis: usize, angle: f64| {
        Rotation::new_normalize(*(frame * rotation_about(AXES[axis], angle)))
    };
    let others = |axis: usize| ((axis + 1) % 3, (axis + 2) % 3);
    let trace = tensor.diagonal().abs().sum();

    let mut frame = Rotation::identity();
    for _ in 0..MAX_ROTATIONS {
        let local = in_frame(frame);
        let products = Vector::from_fn(|axis, _| local[others(axis)]);
        let axis = products.iamax();
        if products[axis].abs() <= NEGLIGIBLE * trace {
            break;
        }
        let (i, j) = others(axis);
        let angle = (2.0 * products[axis] / (local[(i, i)] - local[(j, j)])).atan() / 2.0;
        frame = turned(frame, axis, angle);
    }
    let mut moments: [f64; 3] = in_frame(frame).diagonal().into();
    // A bubble sort, in which a quarter turn about the third axis swaps two.
    for i in [0, 1, 0] {
        if moments[i] + TIE * trace < moments[i + 1] {
            moments.swap(i, i + 1);
            frame = turned(frame, (i + 2) % 3, FRAC_PI_2);
        }
    }
    (moments, frame)
}

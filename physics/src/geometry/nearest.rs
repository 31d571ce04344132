//! The point of a segment or a triangle that is nearest to the origin.

use super::Vector;

/// A point this little outside a face or an edge, as a share of its size, still counts as within it.
const SLACK: f64 = 1e-13;

/// Below this squared sine of a corner, a triangle's normal is rounding, and only its edges count.
const DEGENERATE: f64 = 1e-26;

/// The nearest point, and the face, edge or corner that holds it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Nearest {
    pub point: Vector,
    /// The weight of each corner of that face, edge or corner.
    weights: [Option<f64>; 3],
}

impl Nearest {
    /// For one, two or three corners.
    pub fn on(corners: &[Vector]) -> Self {
        match *corners {
            [a, b, c] => Self::on_triangle([a, b, c]),
            [_, _] => Self::on_edge(corners, 0, 1),
            _ => Self::on_corner(corners, 0),
        }
    }

    /// The numbers and the weights of the corners that hold the point.
    pub fn corners(&self) -> impl Iterator<Item = (usize, f64)> {
        (0..3).filter_map(|corner| Some((corner, self.weights[corner]?)))
    }

    fn on_corner(corners: &[Vector], corner: usize) -> Self {
        let mut weights = [None; 3];
        weights[corner] = Some(1.0);
        Self { point: corners[corner], weights }
    }

    fn on_edge(corners: &[Vector], from: usize, to: usize) -> Self {
        let edge = corners[to] - corners[from];
        let inverse = edge.norm_squared().recip();
        let share = -corners[from].dot(&edge) * inverse;
        if !(-SLACK..=1.0 + SLACK).contains(&share) {
            return Self::on_corner(corners, if share > 0.0 { to } else { from });
        }
        let mut weights = [None; 3];
        weights[from] = Some(1.0 - share);
        weights[to] = Some(share);
        // Projecting twice keeps a short result square to the edge.
        let point = corners[from] + edge * share;
        Self { point: point - edge * (point.dot(&edge) * inverse), weights }
    }

    fn on_triangle(corners: [Vector; 3]) -> Self {
        let [a, b, c] = corners;
        let normal = (b - a).cross(&(c - a));
        let inverse = normal.norm_squared().recip();
        let second = normal.dot(&(c - a).cross(&a)) * inverse;
        let third = normal.dot(&a.cross(&(b - a))) * inverse;
        let weights = [1.0 - second - third, second, third];
        let flat = normal.norm_squared() <= DEGENERATE * (b - a).norm_squared() * (c - a).norm_squared();
        let mut best: Option<Self> = None;
        for (corner, weight) in weights.into_iter().enumerate() {
            if flat || weight < -SLACK {
                let edge = Self::on_edge(&corners, (corner + 1) % 3, (corner + 2) % 3);
                best = best.filter(|best| best.point.norm_squared() <= edge.point.norm_squared()).or(Some(edge));
            }
        }
        best.unwrap_or(Self { point: normal * (normal.dot(&a) * inverse), weights: weights.map(Some) })
    }
}

//! Each shape as triangles.

use std::f64::consts::{FRAC_PI_2, TAU};

use super::{Surface, SurfaceKind};
use crate::rigid::{HeightField, Shape};

/// The sides of a circle. They stay within 0.5% of its radius.
const SIDES: usize = 32;
/// The cells along a side of a height field, which then has 80,000 triangles.
const MOST_CELLS: usize = 200;

/// The surface of a shape. If it is coarser than the shape, `notes` says so.
pub fn surface(shape: &Shape, notes: &mut Vec<String>) -> Surface {
    let mut surface = Surface { kind: SurfaceKind::Primitive, vertices: Vec::new(), triangles: Vec::new() };
    match *shape {
        Shape::Sphere { radius } => surface.add_sheet(&rounded([radius; 3], 0.0), true),
        Shape::Capsule { radius, half_length } => surface.add_sheet(&rounded([radius; 3], half_length), true),
        Shape::Ellipsoid { radii } => surface.add_sheet(&rounded(radii, 0.0), true),
        Shape::Cylinder { radius, half_length } => {
            let profile = [(0.0, -half_length), (radius, -half_length), (radius, half_length), (0.0, half_length)];
            for band in profile.map(|(radius, z)| ring([radius; 2], z)).windows(2) {
                surface.add_sheet(band, true);
            }
        }
        Shape::Box { half_sizes } => surface.add_box(half_sizes),
        Shape::Mesh(ref mesh) => {
            surface.kind = SurfaceKind::Mesh;
            (surface.vertices, surface.triangles) = mesh.surface();
        }
        Shape::HeightField(ref field) => {
            surface.kind = SurfaceKind::Terrain;
            surface.add_terrain(field, notes);
        }
        _ => surface.kind = SurfaceKind::Plane,
    }
    surface
}

fn ring([x, y]: [f64; 2], z: f64) -> Vec<[f64; 3]> {
    (0..SIDES)
        .map(|side| (TAU * side as f64 / SIDES as f64).sin_cos())
        .map(|(sin, cos)| [x * cos, y * sin, z])
        .collect()
}

/// The rings of an ellipsoid, from the bottom, whose halves are each moved out along z by `half_length`.
fn rounded([x, y, z]: [f64; 3], half_length: f64) -> Vec<Vec<[f64; 3]>> {
    let quarter = SIDES / 4;
    let at = |level: usize, sign: f64| {
        let (sin, cos) = (FRAC_PI_2 * level as f64 / quarter as f64).sin_cos();
        ring([x * cos, y * cos], sign * (half_length + z * sin))
    };
    let lower = (0..=quarter).rev().map(|level| at(level, -1.0));
    lower.chain((usize::from(half_length == 0.0)..=quarter).map(|level| at(level, 1.0))).collect()
}

impl Surface {
    /// Adds rows of points, with two triangles in each cell. From outside, a row runs to the right and the next is above.
    fn add_sheet(&mut self, rows: &[Vec<[f64; 3]>], is_closed: bool) {
        let first = self.vertices.len();
        let width = rows[0].len();
        self.vertices.extend(rows.iter().flatten());
        let at = |row: usize, column: usize| (first + row * width + column % width) as u32;
        for row in 0..rows.len() - 1 {
            for column in 0..width - usize::from(!is_closed) {
                let [near, far] = [at(row, column), at(row + 1, column + 1)];
                self.triangles.extend([[near, at(row, column + 1), far], [near, far, at(row + 1, column)]]);
            }
        }
    }

    fn add_box(&mut self, half_sizes: [f64; 3]) {
        for axis in 0..3 {
            for side in [-1.0, 1.0] {
                let corner = |right: f64, up: f64| {
                    let mut signs = [side, side * right, up];
                    signs.rotate_right(axis);
                    [0, 1, 2].map(|k| signs[k] * half_sizes[k])
                };
                self.add_sheet(&[-1.0, 1.0].map(|up| vec![corner(-1.0, up), corner(1.0, up)]), false);
            }
        }
    }

    fn add_terrain(&mut self, field: &HeightField, notes: &mut Vec<String>) {
        let (rows, depth) = field.grid(MOST_CELLS);
        let [width, height] = [rows[0].len(), rows.len()];
        if width.max(height) > MOST_CELLS && field.grid(MOST_CELLS + 1).0 != rows {
            notes.push(format!("A height field is drawn with {width} × {height} of its points."));
        }
        self.add_sheet(&rows, false);
        let mut rim = rows[0].clone();
        rim.extend(rows[1..].iter().map(|row| row[width - 1]));
        rim.extend(rows[height - 1].iter().rev().skip(1));
        rim.extend(rows[1..height - 1].iter().rev().map(|row| row[0]));
        let base = rim.iter().map(|&[x, y, _]| [x, y, -depth]).collect();
        self.add_sheet(&[vec![[0.0, 0.0, -depth]; rim.len()], base, rim], true);
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;
    use std::sync::Arc;

    use super::*;

    #[test]
    fn surfaces_face_outward_and_enclose_their_shapes_volumes() {
        let ramp = HeightField::new(2, 3, [1.0, 2.0, 0.5, 0.1], &[0.0, 1.0, 2.0, 0.0, 1.0, 2.0]).unwrap();
        let cases = [
            (Shape::Sphere { radius: 2.0 }, 32.0 * PI / 3.0),
            (Shape::Capsule { radius: 1.0, half_length: 3.0 }, 4.0 * PI / 3.0 + 6.0 * PI),
            (Shape::Ellipsoid { radii: [1.0, 2.0, 3.0] }, 8.0 * PI),
            (Shape::Cylinder { radius: 2.0, half_length: 0.5 }, 4.0 * PI),
            (Shape::Box { half_sizes: [1.0, 2.0, 3.0] }, 48.0),
            (Shape::HeightField(Arc::new(ramp)), 8.0 * (0.25 + 0.1)),
        ];
        for (shape, volume) in cases {
            let Surface { vertices, triangles, .. } = surface(&shape, &mut Vec::new());
            let cone = |triangle: &[u32; 3]| {
                let [a, b, c] = triangle.map(|corner| vertices[corner as usize]);
                (0..3).map(|k| a[k] * (b[(k + 1) % 3] * c[(k + 2) % 3] - b[(k + 2) % 3] * c[(k + 1) % 3])).sum::<f64>()
            };
            let share = triangles.iter().map(cone).sum::<f64>() / 6.0 / volume;
            assert!((0.98..1.0 + 1e-12).contains(&share), "{shape:?}: {share}");
        }
    }
}

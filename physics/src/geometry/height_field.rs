//! Terrain on a grid.

use crate::error::{InvalidModel, require, require_numbers};

const MAX_POINTS: usize = 1 << 22;

/// Heights over a rectangle about the origin. Each cell is two triangles, cut from (−x, −y) to (+x, +y).
#[derive(Clone, Debug)]
pub struct HeightField {
    rows: usize,
    columns: usize,
    size: [f64; 4],
    /// By rows, from −y to +y.
    heights: Vec<f64>,
}

impl HeightField {
    /// A field as MJCF gives it, with at most 4,194,304 points.
    ///
    /// `size` is the half width in x, the half width in y, the height, and the depth of the base. `elevation` holds
    /// the rows, the first at +y; it is rescaled to run from 0 to the height. If it is empty, the field is flat.
    ///
    /// # Errors
    /// If there are fewer than two rows or columns, a size is not positive, or `elevation` does not fit.
    pub fn new(rows: usize, columns: usize, size: [f64; 4], elevation: &[f64]) -> Result<Self, InvalidModel> {
        require(rows >= 2, "rows", || format!("must be at least 2, but is {rows}"))?;
        require(columns >= 2, "columns", || format!("must be at least 2, but is {columns}"))?;
        let points = rows.saturating_mul(columns);
        require(points <= MAX_POINTS, "rows", || {
            format!("times the columns must be at most {MAX_POINTS}, but is {rows} × {columns}")
        })?;
        require_numbers(&size, "size", "positive", |x| x > 0.0)?;
        require(elevation.is_empty() || elevation.len() == points, "elevation", || {
            format!("must hold {rows} × {columns} numbers, but holds {}", elevation.len())
        })?;
        require_numbers(elevation, "elevation", "finite and at most 1e30 in size", |x| x.abs() <= 1e30)?;
        let low = elevation.iter().copied().fold(f64::INFINITY, f64::min);
        let span = elevation.iter().map(|x| x - low).fold(0.0, f64::max);
        let heights = if span > 0.0 {
            elevation.rchunks(columns).flatten().map(|x| (x - low) / span * size[2]).collect()
        } else {
            vec![0.0; points]
        };
        Ok(Self { rows, columns, size, heights })
    }

    pub(crate) fn size(&self) -> [f64; 4] {
        self.size
    }

    pub(crate) fn points(&self) -> usize {
        self.heights.len()
    }
}

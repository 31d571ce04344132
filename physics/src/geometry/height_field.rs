//! Terrain on a grid.

use super::Vector;
use super::nearest::Nearest;
use crate::error::{InvalidModel, require, require_numbers};

pub(super) const MAX_POINTS: usize = 1 << 22;

/// The share by which each corner of a feature lowers its squared distance. At a tie a face then wins over its
/// neighbour's edge, so that level ground has no creases.
const TIE_BREAK: f64 = 1e-14;
/// The share by which a patch's bound is lowered: more than three tie breaks, so that no winner is pruned.
const BOUND_SLACK: f64 = 1e-13;

/// Heights over a rectangle about the origin. Each cell is two triangles, cut from (−x, −y) to (+x, +y).
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct HeightField {
    rows: usize,
    columns: usize,
    size: [f64; 4],
    /// By rows, from −y to +y.
    heights: Vec<f64>,
    /// The least and the greatest height of each patch that is cut in two, by its number.
    spans: Vec<[f64; 2]>,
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
        let mut field = Self { rows, columns, size, heights, spans: Vec::new() };
        field.survey(field.whole());
        Ok(field)
    }

    pub(crate) fn size(&self) -> [f64; 4] {
        self.size
    }

    /// Its points in rows from −y to +y, each from −x to +x, and the depth of its base. A grid with more than
    /// `most_cells` cells along a side is thinned out evenly.
    #[doc(hidden)]
    pub fn grid(&self, most_cells: usize) -> (Vec<Vec<[f64; 3]>>, f64) {
        let [columns, rows] = self.cells().map(|cells| {
            let kept = cells.min(most_cells);
            (0..=kept).map(|line| line * cells / kept).collect::<Vec<_>>()
        });
        let row = |&row: &usize| columns.iter().map(|&column| self.point([column, row]).into()).collect();
        (rows.iter().map(row).collect(), self.size[3])
    }

    pub(crate) fn points(&self) -> usize {
        self.heights.len()
    }

    fn whole(&self) -> Patch {
        Patch { number: 1, low: [0, 0], high: [self.columns - 1, self.rows - 1] }
    }

    /// The cells along x and along y.
    pub(super) fn cells(&self) -> [usize; 2] {
        [self.columns - 1, self.rows - 1]
    }

    /// The cell over a point, or the nearest.
    pub(super) fn cell_at(&self, point: Vector) -> [usize; 2] {
        let cells = self.cells();
        let along = |axis: usize| (self.in_cells(point, axis) as usize).min(cells[axis] - 1);
        [along(0), along(1)]
    }

    fn in_cells(&self, point: Vector, axis: usize) -> f64 {
        (point[axis] / self.size[axis] + 1.0) / 2.0 * self.cells()[axis] as f64
    }

    pub(super) fn point(&self, [column, row]: [usize; 2]) -> Vector {
        let along = |index: usize, count: usize, half: f64| half * (2.0 * index as f64 / (count - 1) as f64 - 1.0);
        let height = self.heights[row * self.columns + column];
        Vector::new(along(column, self.columns, self.size[0]), along(row, self.rows, self.size[1]), height)
    }

    /// The two triangles of a cell, anticlockwise from above.
    pub(super) fn triangles(&self, [column, row]: [usize; 2]) -> [[Vector; 3]; 2] {
        let first = self.point([column, row]);
        let last = self.point([column + 1, row + 1]);
        [[first, self.point([column + 1, row]), last], [first, last, self.point([column, row + 1])]]
    }

    /// The least and the greatest height of a patch, once it is surveyed.
    fn span(&self, patch: Patch) -> [f64; 2] {
        if patch.halves().is_some() {
            return self.spans[patch.number];
        }
        let first = patch.low[1] * self.columns + patch.low[0];
        let [a, b, c, d] = [first, first + 1, first + self.columns, first + self.columns + 1];
        let [a, b, c, d] = [self.heights[a], self.heights[b], self.heights[c], self.heights[d]];
        [a.min(b).min(c.min(d)), a.max(b).max(c.max(d))]
    }

    fn survey(&mut self, patch: Patch) -> [f64; 2] {
        let Some(halves) = patch.halves() else { return self.span(patch) };
        let [a, b] = halves.map(|half| self.survey(half));
        self.spans.resize(self.spans.len().max(patch.number + 1), [0.0; 2]);
        self.spans[patch.number] = [a[0].min(b[0]), a[1].max(b[1])];
        self.spans[patch.number]
    }

    /// The height of a cell's highest corner.
    pub(super) fn peak(&self, low: [usize; 2]) -> f64 {
        self.span(Patch { number: 0, low, high: [low[0] + 1, low[1] + 1] })[1]
    }

    /// The height of the highest point, which is 0 if the field is flat.
    pub(super) fn summit(&self) -> f64 {
        self.span(self.whole())[1]
    }

    /// The height of the surface over a point. Beyond the rectangle, the nearest triangle goes on.
    pub(super) fn height_at(&self, point: Vector) -> f64 {
        let cell = self.cell_at(point);
        let [x, y] = [0, 1].map(|axis| self.in_cells(point, axis) - cell[axis] as f64);
        let [a, b, c] = self.triangles(cell)[usize::from(y > x)];
        let normal = (b - a).cross(&(c - a));
        point.z - normal.dot(&(point - a)) / normal.z
    }

    /// Whether a point is within the rectangle and under the surface.
    pub(super) fn covers(&self, point: Vector) -> bool {
        point.x.abs() <= self.size[0] && point.y.abs() <= self.size[1] && point.z < self.height_at(point)
    }

    /// The triangle nearest to a point, and the nearest place on it, both relative to the point.
    pub(super) fn nearest(&self, point: Vector) -> Option<([Vector; 3], Nearest)> {
        let mut best = (f64::INFINITY, None);
        self.search(self.whole(), point, &mut best);
        best.1
    }

    /// Branch and bound, the nearer half first.
    fn search(&self, patch: Patch, point: Vector, best: &mut (f64, Option<([Vector; 3], Nearest)>)) {
        let Some(halves) = patch.halves() else {
            for triangle in self.triangles(patch.low) {
                let triangle = triangle.map(|corner| corner - point);
                let nearest = Nearest::on(&triangle);
                let score = nearest.point.norm_squared() * (1.0 - TIE_BREAK * nearest.corners().count() as f64);
                if score < best.0 {
                    *best = (score, Some((triangle, nearest)));
                }
            }
            return;
        };
        let [first, second] = halves.map(|half| {
            let mut low = self.point(half.low);
            let mut high = self.point(half.high);
            [low[2], high[2]] = self.span(half);
            let gaps = (low - point).sup(&(point - high)).sup(&Vector::zeros());
            (gaps.norm_squared(), half)
        });
        for (bound, half) in if first.0 <= second.0 { [first, second] } else { [second, first] } {
            if bound * (1.0 - BOUND_SLACK) <= best.0 {
                self.search(half, point, best);
            }
        }
    }
}

/// The cells between two grid points, each a column and a row. Patch `n` has the halves `2n` and `2n + 1`.
#[derive(Clone, Copy)]
struct Patch {
    number: usize,
    low: [usize; 2],
    high: [usize; 2],
}

impl Patch {
    /// `None` for a single cell.
    fn halves(self) -> Option<[Self; 2]> {
        let cells = [self.high[0] - self.low[0], self.high[1] - self.low[1]];
        let axis = usize::from(cells[1] > cells[0]);
        let mut halves = [0, 1].map(|half| Self { number: 2 * self.number + half, ..self });
        halves[0].high[axis] = self.low[axis] + cells[axis] / 2;
        halves[1].low[axis] = halves[0].high[axis];
        (cells[axis] > 1).then_some(halves)
    }
}

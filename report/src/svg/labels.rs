//! Finding room for names.

use super::elements::{LINE, shortened, text_width};
use super::lines::Bounds;
use crate::chart::Point;

/// The widest line of a name in the margin.
const MARGIN_WIDTH: f64 = 92.0;
const MOST_LINES: usize = 3;
/// A label is tried at these distances from its point.
const DISTANCES: [f64; 4] = [10.0, 24.0, 42.0, 64.0];
/// And in these directions, from the upper right.
const DIRECTIONS: [Point; 8] =
    [[1.0, -1.0], [1.0, 0.0], [-1.0, -1.0], [1.0, 1.0], [-1.0, 0.0], [-1.0, 1.0], [0.0, -1.0], [0.0, 1.0]];

/// A name as lines that fit into the margin.
pub fn wrapped(name: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in name.split_inclusive([' ', '-']) {
        let is_full = lines.len() == MOST_LINES;
        match lines.last_mut().filter(|line| is_full || text_width(line) + text_width(word.trim_end()) <= MARGIN_WIDTH)
        {
            Some(line) => line.push_str(word),
            None => lines.push(word.to_owned()),
        }
    }
    lines.iter().map(|line| shortened(line.trim_end(), MARGIN_WIDTH)).collect()
}

/// The tops of boxes that are stacked in order within a range. Each has a wanted middle and a height.
pub fn stacked(boxes: &[[f64; 2]], [top, bottom]: [f64; 2]) -> Vec<f64> {
    let mut tops = Vec::new();
    let mut edge = top;
    for &[middle, height] in boxes {
        let own = edge.max(middle - height / 2.0);
        tops.push(own);
        edge = own + height;
    }
    edge = bottom;
    for (own, &[_, height]) in tops.iter_mut().zip(boxes).rev() {
        *own = own.min(edge - height);
        edge = *own;
    }
    tops
}

/// Where the line to a label of this width ends, and the label's box, which meets none of those that are `taken`.
pub fn place(at: Point, width: f64, bounds: Bounds, taken: &[Bounds]) -> Option<(Point, Bounds)> {
    let size = [width, LINE];
    let tried = |distance: f64, way: Point| {
        let end = [0, 1].map(|k| at[k] + distance * way[k] / way[0].hypot(way[1]));
        (end, [0, 1].map(|k| [-1.0, 1.0].map(|side| end[k] + (way[k] + side) * size[k] / 2.0)))
    };
    let is_free = |own: &Bounds| {
        (0..2).all(|k| bounds[k][0] <= own[k][0] && own[k][1] <= bounds[k][1])
            && taken.iter().all(|other| (0..2).any(|k| own[k][1] <= other[k][0] || other[k][1] <= own[k][0]))
    };
    DISTANCES.into_iter().flat_map(|distance| DIRECTIONS.map(|way| tried(distance, way))).find(|(_, own)| is_free(own))
}

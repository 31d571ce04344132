//! The outlines of things that are projected onto a plane.

use std::collections::BTreeMap;

pub type Point = [f64; 2];

/// The cells along the longer side of a silhouette, which is seldom drawn with more pixels.
const CELLS: usize = 128;

/// Twice the area of a triangle, which is positive if it runs anticlockwise.
fn turn(a: Point, b: Point, c: Point) -> f64 {
    (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
}

/// The corners of the convex hull (Andrew, 1979).
pub fn convex_hull(mut points: Vec<Point>) -> Vec<Point> {
    points.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    let mut hull = Vec::new();
    for _ in ["lower", "upper"] {
        let first = hull.len();
        for &point in &points {
            while matches!(hull[first..], [.., a, b] if turn(a, b, point) <= 0.0) {
                hull.pop();
            }
            hull.push(point);
        }
        hull.pop();
        points.reverse();
    }
    hull
}

/// The outer boundary of each piece of a union of triangles, to within a cell of a grid.
pub fn silhouette(triangles: &[[Point; 3]]) -> Vec<Vec<Point>> {
    let along = |k: usize| triangles.as_flattened().iter().map(move |corner| corner[k]);
    let low = [0, 1].map(|k| along(k).fold(f64::INFINITY, f64::min));
    let cell = (0..2).flat_map(|k| along(k).map(move |x| x - low[k])).fold(0.0, f64::max) / CELLS as f64;
    if !cell.is_normal() {
        return Vec::new();
    }
    // The grid has a rim of empty cells, and the middles of its cells have whole coordinates.
    let side = CELLS + 3;
    let mut is_covered = vec![vec![false; side]; side];
    for triangle in triangles {
        cover(&mut is_covered, triangle.map(|corner| [0, 1].map(|k| (corner[k] - low[k]) / cell + 1.0)));
    }
    let placed = |corners: Vec<Point>| corners.iter().map(|at| [0, 1].map(|k| low[k] + (at[k] - 1.0) * cell)).collect();
    let is_outer =
        |corners: &Vec<Point>| corners.windows(2).map(|two| turn(corners[0], two[0], two[1])).sum::<f64>() > 0.0;
    boundaries(&is_covered).into_iter().filter(is_outer).map(placed).collect()
}

/// Marks the cells whose middles are in a triangle, and those along its edges, so that a thin one is not lost.
fn cover(is_covered: &mut [Vec<bool>], [a, b, c]: [Point; 3]) {
    for [from, to] in [[a, b], [b, c], [c, a]] {
        let count = (to[0] - from[0]).abs().max((to[1] - from[1]).abs()) as usize + 1;
        for share in (0..count).map(|step| step as f64 / count as f64) {
            let [x, y] = [0, 1].map(|k| (from[k] + share * (to[k] - from[k]) + 0.5) as usize);
            is_covered[y][x] = true;
        }
    }
    let [columns, rows] = [0, 1].map(|k| a[k].min(b[k]).min(c[k]) as usize + 1..=a[k].max(b[k]).max(c[k]) as usize);
    for y in rows {
        for x in columns.clone() {
            let at = [x as f64, y as f64];
            let turns = [turn(a, b, at), turn(b, c, at), turn(c, a, at)];
            is_covered[y][x] |= turns.iter().all(|&turn| turn > 0.0) || turns.iter().all(|&turn| turn < 0.0);
        }
    }
}

/// Each loop of edges between covered and empty cells, with the covered on its left, through the edges' middles.
fn boundaries(is_covered: &[Vec<bool>]) -> Vec<Vec<Point>> {
    // A cell has the number of its lower left corner.
    let mut edges: BTreeMap<[usize; 2], Vec<[usize; 2]>> = BTreeMap::new();
    for (y, row) in is_covered.iter().enumerate() {
        for x in (0..row.len()).filter(|&x| row[x]) {
            let corners = [[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1], [x, y]];
            let neighbours = [is_covered[y - 1][x], row[x + 1], is_covered[y + 1][x], row[x - 1]];
            for side in (0..4).filter(|&side| !neighbours[side]) {
                edges.entry(corners[side]).or_default().push(corners[side + 1]);
            }
        }
    }
    let mut loops = Vec::new();
    for mut from in edges.keys().copied().collect::<Vec<_>>() {
        let mut corners = Vec::new();
        while let Some(to) = edges.get_mut(&from).and_then(Vec::pop) {
            corners.push([0, 1].map(|k| (from[k] + to[k]) as f64 / 2.0 - 0.5));
            from = to;
        }
        loops.push(corners);
    }
    loops
}

#[cfg(test)]
mod tests {
    use super::*;

    fn area(corners: &[Point]) -> f64 {
        corners.windows(2).map(|two| turn(corners[0], two[0], two[1])).sum::<f64>() / 2.0
    }

    #[test]
    fn a_silhouette_keeps_the_notch_that_a_hull_fills() {
        let rectangle = |[x, y]: Point| [[[0.0, 0.0], [x, 0.0], [x, y]], [[0.0, 0.0], [0.0, y], [x, y]]];
        let letter_l = [rectangle([3.0, 1.0]), rectangle([1.0, 3.0])].concat();
        let [outline] = &silhouette(&letter_l)[..] else { panic!("it is one piece") };
        // It may be a cell wider all round.
        assert!((area(outline) - 5.0).abs() < 12.0 * 3.0 / CELLS as f64, "{}", area(outline));
        assert_eq!(area(&convex_hull(letter_l.as_flattened().to_vec())), 7.0);
    }
}

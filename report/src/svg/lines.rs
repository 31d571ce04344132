//! Lines in a drawing's own units: clipped, and without needless points.

use crate::chart::Point;

/// A line may be moved by this much, which is less than a pixel.
const TOLERANCE: f64 = 0.3;

/// The range of x, and that of y.
pub type Bounds = [[f64; 2]; 2];

/// The part of a segment that is within the bounds (Liang and Barsky, 1984).
pub fn clip(bounds: Bounds, [from, to]: [Point; 2]) -> Option<[Point; 2]> {
    let mut enter = 0.0;
    let mut leave = 1.0;
    for (k, [low, high]) in bounds.into_iter().enumerate() {
        let change = to[k] - from[k];
        if !change.is_finite() || (change == 0.0 && !(low..=high).contains(&from[k])) {
            return None;
        } else if change != 0.0 {
            let a = (low - from[k]) / change;
            let b = (high - from[k]) / change;
            enter = a.min(b).max(enter);
            leave = a.max(b).min(leave);
        }
    }
    let at = |share: f64| if share == 1.0 { to } else { [0, 1].map(|k| from[k] + share * (to[k] - from[k])) };
    (enter <= leave).then(|| [at(enter), at(leave)])
}

/// The pieces of a line that are within the bounds.
pub fn visible(bounds: Bounds, points: &[Point]) -> Vec<Vec<Point>> {
    let mut pieces: Vec<Vec<Point>> = Vec::new();
    for [from, to] in points.windows(2).filter_map(|pair| clip(bounds, [pair[0], pair[1]])) {
        match pieces.last_mut().filter(|piece| piece.last() == Some(&from)) {
            Some(piece) => piece.push(to),
            None => pieces.push(vec![from, to]),
        }
    }
    pieces
}

/// SVG's path through the points, without those that would not be missed (Douglas and Peucker, 1973).
pub fn path(points: &[Point]) -> String {
    let mut kept = vec![0];
    let mut ends: Vec<usize> = points.len().checked_sub(1).into_iter().collect();
    while let Some(&last) = ends.last() {
        let first = kept[kept.len() - 1];
        let offset = |i: usize| [points[i][0] - points[first][0], points[i][1] - points[first][1]];
        let distance = |i: usize| {
            let [x, y] = offset(i);
            let [dx, dy] = offset(last);
            let share = ((x * dx + y * dy) / (dx * dx + dy * dy).max(1e-12)).clamp(0.0, 1.0);
            (x - share * dx).hypot(y - share * dy)
        };
        let farthest = (first + 1..last).map(|i| (distance(i), i)).max_by(|a, b| a.0.total_cmp(&b.0));
        match farthest.filter(|&(distance, _)| distance > TOLERANCE) {
            Some((_, farthest)) => ends.push(farthest),
            None => kept.extend(ends.pop()),
        }
    }
    let pairs: Vec<String> =
        kept.into_iter().filter_map(|i| points.get(i)).map(|[x, y]| format!("{x:.1} {y:.1}")).collect();
    if pairs.is_empty() { String::new() } else { format!("M{}", pairs.join(" ")) }
}

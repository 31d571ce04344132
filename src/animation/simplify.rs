//! Fewer triangles for large meshes, by merging the vertices in each cell of a grid (Rossignac and Borrel, 1993).

use std::collections::{HashMap, HashSet};

use super::{Geom, Surface, SurfaceKind};

/// The triangles of all large meshes, counted once for each geom. A page draws so many in real time.
const MOST_TRIANGLES: usize = 100_000;
/// A mesh with no more than this is left whole.
const FEW_TRIANGLES: usize = 500;
/// The factor on the cells' size after a try that left too many triangles.
const GROWTH: f64 = 1.3;

/// Coarsens the meshes if they have too many triangles, and then gives a note that says how much.
pub fn meshes(surfaces: &mut [Surface], geoms: &[Geom]) -> Option<String> {
    let is_large = |surface: &Surface| surface.kind == SurfaceKind::Mesh && surface.triangles.len() > FEW_TRIANGLES;
    let uses: Vec<usize> = geoms.iter().map(|geom| geom.surface).filter(|&used| is_large(&surfaces[used])).collect();
    let count = |surfaces: &[Surface]| uses.iter().map(|&used| surfaces[used].triangles.len()).sum::<usize>();
    if count(surfaces) <= MOST_TRIANGLES {
        return None;
    }
    // Cells of this size would leave too many if the vertices were everywhere dense. Most meshes have sparse parts.
    let area: f64 = uses.iter().map(|&used| area(&surfaces[used])).sum();
    let mut cell = (area / MOST_TRIANGLES as f64).sqrt().max(1e-6) / 2.0;
    loop {
        let coarsened = |surface: &Surface| if is_large(surface) { clustered(surface, cell) } else { surface.clone() };
        let coarse: Vec<Surface> = surfaces.iter().map(coarsened).collect();
        if count(&coarse) <= MOST_TRIANGLES {
            surfaces.clone_from_slice(&coarse);
            return Some(format!("Meshes are drawn without details under {:.1} mm.", 1e3 * cell));
        }
        cell *= GROWTH;
    }
}

fn area(surface: &Surface) -> f64 {
    let doubled = |triangle: &[u32; 3]| {
        let [a, b, c] = triangle.map(|corner| surface.vertices[corner as usize]);
        let across = |i: usize, j: usize| (b[i] - a[i]) * (c[j] - a[j]) - (b[j] - a[j]) * (c[i] - a[i]);
        (across(0, 1).powi(2) + across(1, 2).powi(2) + across(2, 0).powi(2)).sqrt()
    };
    surface.triangles.iter().map(doubled).sum::<f64>() / 2.0
}

/// The surface with the mean of each cell's vertices in their place.
fn clustered(surface: &Surface, cell: f64) -> Surface {
    let mut cells = HashMap::new();
    let mut sums: Vec<([f64; 3], f64)> = Vec::new();
    let mut numbers = Vec::with_capacity(surface.vertices.len());
    for vertex in &surface.vertices {
        let number = *cells.entry(vertex.map(|x| (x / cell).floor() as i64)).or_insert_with(|| {
            sums.push(Default::default());
            sums.len() - 1
        });
        let (sum, count) = &mut sums[number];
        *sum = [0, 1, 2].map(|k| sum[k] + vertex[k]);
        *count += 1.0;
        numbers.push(number as u32);
    }
    let mut seen = HashSet::new();
    let is_new = |&(mut corners): &[u32; 3]| {
        corners.sort_unstable();
        corners[0] != corners[1] && corners[1] != corners[2] && seen.insert(corners)
    };
    let renumbered = surface.triangles.iter().map(|triangle| triangle.map(|corner| numbers[corner as usize]));
    Surface {
        kind: surface.kind,
        vertices: sums.into_iter().map(|(sum, count)| sum.map(|x| x / count)).collect(),
        triangles: renumbered.filter(is_new).collect(),
    }
}

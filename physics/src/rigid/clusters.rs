//! Geoms that move together, and which of those clusters may come near each other.

use std::collections::HashMap;

use super::pairs::Pair;
use super::tree::{Part, Tree};
use crate::geometry::{Bounds, Shape, Vector, from_wxyz};

/// Up to this many groups, looking at each in every step costs less than sweeps do.
const FEW_GROUPS: usize = 1_000;

/// The geoms of one body. Each plane, and each geom of the world, is a cluster by itself.
#[derive(Clone, Debug)]
pub struct Cluster {
    pub body: usize,
    /// In the body's frame.
    pub centre: [f64; 3],
}

/// A geom that is in some pair, and the box around it at its own size.
#[derive(Clone, Debug, Default)]
pub struct Member {
    pub cluster: usize,
    /// The box's axes in the body's frame.
    pub axes: [[f64; 3]; 3],
    /// For a mesh or a height field.
    pub bounds: Option<Bounds>,
}

/// The pairs of geoms between two clusters.
#[derive(Clone, Debug)]
pub struct Group {
    pub clusters: [usize; 2],
    pub pairs: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Clusters {
    pub all: Vec<Cluster>,
    /// For each geom.
    pub members: Vec<Option<Member>>,
    pub groups: Vec<Group>,
    /// The group of two clusters, the lower first.
    numbers: HashMap<[usize; 2], usize>,
    longest_reach: f64,
}

impl Clusters {
    pub fn new(tree: &Tree, pairs: &[Pair]) -> Self {
        let mut clusters = Self { members: vec![None; tree.parts.len()], ..Self::default() };
        let mut collides = vec![false; tree.parts.len()];
        pairs.iter().flat_map(|pair| pair.geoms).for_each(|geom| collides[geom] = true);
        let mut of_body = vec![None; tree.links.len()];
        let mut middles: Vec<Vec<Vector>> = Vec::new();
        for (geom, part) in tree.parts.iter().enumerate().filter(|&(geom, _)| collides[geom]) {
            let is_alone = part.body == 0 || matches!(part.geom.shape, Shape::Plane);
            let cluster = if is_alone { middles.len() } else { *of_body[part.body].get_or_insert(middles.len()) };
            if cluster == middles.len() {
                clusters.all.push(Cluster { body: part.body, centre: [0.0; 3] });
                middles.push(Vec::new());
            }
            let (member, middle) = Member::new(part, cluster);
            clusters.members[geom] = Some(member);
            middles[cluster].push(middle);
        }
        for (cluster, middles) in clusters.all.iter_mut().zip(middles) {
            cluster.centre = (middles.iter().sum::<Vector>() / middles.len() as f64).into();
        }
        for (index, pair) in pairs.iter().enumerate() {
            let [a, b] = pair.geoms.map(|geom| clusters.members[geom].as_ref().map_or(0, |member| member.cluster));
            let group = *clusters.numbers.entry([a.min(b), a.max(b)]).or_insert(clusters.groups.len());
            if group == clusters.groups.len() {
                clusters.groups.push(Group { clusters: [a, b], pairs: Vec::new() });
            }
            clusters.groups[group].pairs.push(index);
            clusters.longest_reach = clusters.longest_reach.max(pair.reach);
        }
        clusters
    }

    /// Whether there are so many groups that a sweep should choose those to look at.
    pub fn need_sweeps(&self) -> bool {
        self.groups.len() > FEW_GROUPS
    }

    /// Lists the groups whose clusters' boxes, each a low and a high corner, are within reach of each other.
    pub fn sweep(&self, boxes: &[[Vector; 2]], groups: &mut Vec<usize>) {
        // The axis along which the middles are spread the most has the fewest overlaps.
        let middles = || boxes.iter().map(|[low, high]| low + high).filter(|sum| sum.norm_squared().is_finite());
        let mean = middles().sum::<Vector>() / boxes.len() as f64;
        let axis = middles().map(|middle| (middle - mean).abs()).sum::<Vector>().imax();
        let mut order: Vec<usize> = (0..boxes.len()).collect();
        order.sort_unstable_by(|&a, &b| boxes[a][0][axis].total_cmp(&boxes[b][0][axis]));
        groups.clear();
        for (place, &a) in order.iter().enumerate() {
            let reaches = |a: usize, b: usize, axis: usize| boxes[b][0][axis] <= boxes[a][1][axis] + self.longest_reach;
            for &b in order[place + 1..].iter().take_while(|&&b| reaches(a, b, axis)) {
                if (0..3).all(|axis| reaches(a, b, axis) && reaches(b, a, axis)) {
                    groups.extend(self.numbers.get(&[a.min(b), a.max(b)]));
                }
            }
        }
    }
}

impl Member {
    /// Also gives the middle of its box, in the body's frame.
    fn new(part: &Part, cluster: usize) -> (Self, Vector) {
        let bounds = part.geom.shape.bounds();
        let frame = from_wxyz(part.geom.orientation);
        let axes = bounds.map_or(frame, |bounds| frame * bounds.axes).to_rotation_matrix().into_inner().into();
        let middle = Vector::from(part.geom.position) + frame * bounds.map_or(Vector::zeros(), |bounds| bounds.centre);
        (Self { cluster, axes, bounds }, middle)
    }
}

//! The lengths of tendons, and their Jacobians.

use std::collections::BTreeMap;
use std::ops::Range;

use mollifier_real::{Backend, Real, Vec3, branchy};

use super::impedance::Impedance;
use super::kinematics::Kinematics;
use super::lever::{self, Lever};
use super::limits::Coordinate;
use super::tree::{Marker, Tree};
use super::wrap::{Obstacle, Route};
use super::{Model, Parameters, State};
use crate::description::{Description, Tendon, TendonPath, Transmission, Waypoint};
use crate::geometry::Shape;

/// A tendon, made ready to simulate. The flags have been applied to its range and its friction.
#[derive(Clone, Debug)]
pub struct Cord {
    pub tendon: Tendon,
    /// The degrees of freedom that change its length, in order.
    pub dofs: Vec<usize>,
    /// The place of its row in the Jacobian.
    pub row: Range<usize>,
    /// For a fixed tendon, the place in `qpos` and the factor of each of those.
    terms: Vec<(usize, f64)>,
    segments: Vec<Segment>,
    /// Those that act on it.
    pub actuators: Vec<usize>,
    pub limit: Impedance,
    pub friction: Impedance,
    /// Its length in the reference pose.
    pub reference: f64,
    /// The lengths between which its spring is at rest.
    pub slack: [f64; 2],
    pub inverse_weight: f64,
}

/// The way from one site to the next.
#[derive(Clone, Debug)]
struct Segment {
    ends: [Marker; 2],
    wrap: Option<Wrap>,
    /// What a pulley leaves of its length.
    share: f64,
    /// For each end, those between its body and the obstacle's. Without an obstacle, only the first end has any.
    levers: Vec<[Lever; 2]>,
}

#[derive(Clone, Debug)]
struct Wrap {
    geom: usize,
    side: Option<Marker>,
}

impl Cord {
    pub fn all(description: &Description, tree: &Tree) -> Vec<Self> {
        let mut cords: Vec<Self> = Vec::new();
        for tendon in &description.tendons {
            let first = cords.last().map_or(0, |last| last.row.end);
            cords.push(Self::new(description, tree, tendon, first));
        }
        for (index, actuator) in description.actuators.iter().enumerate() {
            if let Transmission::Tendon(tendon) = actuator.transmission {
                cords[tendon].actuators.push(index);
            }
        }
        cords
    }

    fn new(description: &Description, tree: &Tree, tendon: &Tendon, first: usize) -> Self {
        let options = &description.options;
        let mut tendon = tendon.clone();
        tendon.range = tendon.range.filter(|_| options.flags.limit);
        tendon.friction_loss *= f64::from(options.flags.frictionloss);
        let mut terms = Vec::new();
        let mut segments = Vec::new();
        let dofs = match &tendon.path {
            TendonPath::Fixed(given) => {
                let sorted: BTreeMap<usize, f64> = given.iter().copied().collect();
                terms.extend(sorted.iter().map(|(&joint, &factor)| (tree.joints[joint].qpos, factor)));
                sorted.keys().map(|&joint| tree.joints[joint].dof).collect()
            }
            TendonPath::Spatial(points) => {
                segments = Segment::along(tree, points);
                let levers = segments.iter_mut().flat_map(|segment| segment.levers.as_flattened_mut());
                Lever::share_row(&mut levers.collect::<Vec<_>>())
            }
        };
        Self {
            row: first..first + dofs.len(),
            dofs,
            terms,
            segments,
            actuators: Vec::new(),
            limit: Impedance::new(tendon.limit_softness, options),
            friction: Impedance::new(tendon.friction_softness, options),
            reference: 0.0,
            slack: tendon.spring_length.unwrap_or_default(),
            inverse_weight: 0.0,
            tendon,
        }
    }

    /// Whether its spring and its damper only pull.
    pub fn is_cable(&self) -> bool {
        !self.segments.is_empty() && self.slack[0] == 0.0 && self.slack[1] > 0.0
    }
}

impl Segment {
    fn along(tree: &Tree, points: &[Waypoint]) -> Vec<Self> {
        let mut segments = Vec::new();
        let mut share = 1.0;
        let mut last = None;
        let mut wrap = None;
        for point in points {
            match *point {
                Waypoint::Pulley(divisor) => {
                    share = divisor.recip();
                    last = None;
                }
                Waypoint::Wrap { geom, side } => wrap = Some(Wrap { geom, side: side.map(|side| tree.sites[side]) }),
                Waypoint::Site(site) => {
                    let to = tree.sites[site];
                    let Some(from) = last.replace(to) else { continue };
                    let levers = match &wrap {
                        Some(Wrap { geom, .. }) => {
                            [from, to].map(|end| Lever::between(tree, [end.body, tree.parts[*geom].body])).to_vec()
                        }
                        None => vec![Lever::between(tree, [from.body, to.body])],
                    };
                    segments.push(Self { ends: [from, to], wrap: wrap.take(), share, levers });
                }
            }
        }
        segments
    }
}

#[branchy]
impl Segment {
    /// Adds its part to the row of the Jacobian, and returns its part of the length.
    #[inline(never)]
    fn measure<B: Backend>(
        &self,
        tree: &Tree,
        sizes: &[[Real<B>; 3]],
        kinematics: &Kinematics<B>,
        row: &mut [Real<B>],
    ) -> Real<B> {
        let points = [kinematics.locate(&self.ends[0]), kinematics.locate(&self.ends[1])];
        let mut route = Route::straight(&points);
        for wrap in self.wrap.iter() {
            let part = &tree.parts[wrap.geom];
            let centre = kinematics.poses[part.body].point(part.geom.position);
            let mut obstacle = Obstacle { centre, axis: None, radius: sizes[wrap.geom][0], side: None };
            if matches!(part.geom.shape, Shape::Cylinder { .. }) {
                let axis = Vec3::<B>::from(part.rotation.map(|row| row[2]));
                obstacle.axis.replace(kinematics.poses[part.body].rotation * axis);
            }
            for side in wrap.side.iter() {
                obstacle.side.replace(kinematics.locate(side));
            }
            route = obstacle.route(&points);
        }
        // The other body feels the opposite force along the same line.
        for (end, [own, other]) in self.levers.iter().enumerate() {
            let pull = route.pulls[end] * self.share;
            own.apply(kinematics, &[points[end], pull, Vec3::zero()], row);
            other.apply(kinematics, &[points[end], -pull, Vec3::zero()], row);
        }
        route.length * self.share
    }
}

/// All tendons in one state.
#[derive(Debug)]
pub struct Tendons<B: Backend> {
    pub lengths: Vec<Real<B>>,
    pub speeds: Vec<Real<B>>,
    pub jacobian: Vec<Real<B>>,
}

impl<B: Backend> Tendons<B> {
    pub fn new(model: &Model) -> Self {
        let zeros = super::numbers::zeros::<B>;
        let entries = model.cords.last().map_or(0, |last| last.row.end);
        Self { lengths: zeros(model.cords.len()), speeds: zeros(model.cords.len()), jacobian: zeros(entries) }
    }

    #[inline]
    pub fn coordinate<'m>(&self, model: &'m Model, tendon: usize) -> Coordinate<'_, 'm, B> {
        let cord = &model.cords[tendon];
        Coordinate {
            value: &self.lengths[tendon],
            speed: &self.speeds[tendon],
            entries: &self.jacobian[cord.row.clone()],
            dofs: &cord.dofs,
            inverse_weight: cord.inverse_weight,
        }
    }
}

#[branchy]
impl<B: Backend> Tendons<B> {
    /// Sets the length, the speed and the row of one tendon.
    #[inline(never)]
    pub fn measure(
        &mut self,
        model: &Model,
        tendon: usize,
        (parameters, kinematics): (&Parameters<B>, &Kinematics<B>),
        state: &State<B>,
    ) {
        let cord = &model.cords[tendon];
        let row = &mut self.jacobian[cord.row.clone()];
        let mut length = Real::<B>::default();
        row.fill(0.0);
        for (entry, &(place, factor)) in row.iter_mut().zip(&cord.terms) {
            *entry = Real::from(factor);
            length += state.qpos[place] * factor;
        }
        for segment in &cord.segments {
            length += segment.measure(&model.tree, &parameters.sizes, kinematics, row);
        }
        self.lengths[tendon] = length;
        self.speeds[tendon] = lever::speed(&cord.dofs, row, &state.qvel);
    }
}

//! What can be wrong with a description: its size, its options and its tree of bodies.

use std::collections::HashSet;
use std::fmt::Display;

use super::{Body, Description, Geom, Inertia, Joint, JointKind, Options, Site, Softness, TendonPath};
use crate::error::{InvalidModel, require, require_numbers};
use crate::geometry::{NO_ROTATION, Shape};

const MAX_BODIES: usize = 1_000;
const MAX_DEGREES_OF_FREEDOM: usize = 1_000;
const MAX_GEOMS: usize = 10_000;
const MAX_ACTUATORS: usize = 10_000;
const MAX_TENDONS: usize = 10_000;
const MAX_TENDON_PARTS: usize = 20_000;
const MAX_EQUALITIES: usize = 10_000;
const MAX_ITERATIONS: usize = 10_000;
/// Products of a few numbers of this size are still finite.
const MAX_NUMBER: f64 = 1e30;
/// The least mass and moment of a body that moves, as in MuJoCo.
const MIN_INERTIA: f64 = 1e-15;

pub(super) type Checked = Result<(), InvalidModel>;

impl Description {
    /// Fails with the path of the first field that cannot be simulated, such as `bodies[2].geoms[0].size`.
    pub(crate) fn validate(&self) -> Checked {
        within("options", self.options.validate())?;
        positive(self.total_mass.as_slice(), "total_mass")?;
        self.validate_counts()?;
        self.validate_tree()?;
        let mut moves = Vec::new();
        for (index, body) in self.bodies.iter().enumerate() {
            moves.push(index > 0 && (moves[body.parent] || !body.joints.is_empty()));
            within(format_args!("bodies[{index}]"), body.validate(moves[index]))?;
        }
        self.validate_links()?;
        self.validate_names()?;
        self.validate_masses()
    }

    fn validate_counts(&self) -> Checked {
        let freedoms = self.bodies.iter().flat_map(|body| &body.joints).map(|joint| match joint.kind {
            JointKind::Free => 6,
            JointKind::Ball => 3,
            JointKind::Slide | JointKind::Hinge => 1,
        });
        let tendon_parts = self.tendons.iter().map(|tendon| match &tendon.path {
            TendonPath::Fixed(terms) => terms.len(),
            TendonPath::Spatial(points) => points.len(),
        });
        for (field, what, count, limit) in [
            ("bodies", "bodies besides the world", self.bodies.len().saturating_sub(1), MAX_BODIES),
            ("bodies", "degrees of freedom", freedoms.sum(), MAX_DEGREES_OF_FREEDOM),
            ("bodies", "geoms", self.bodies.iter().map(|body| body.geoms.len()).sum(), MAX_GEOMS),
            ("actuators", "actuators", self.actuators.len(), MAX_ACTUATORS),
            ("tendons", "tendons", self.tendons.len(), MAX_TENDONS),
            ("tendons", "joints, sites, geoms and pulleys", tendon_parts.sum(), MAX_TENDON_PARTS),
            ("equalities", "equalities", self.equalities.len(), MAX_EQUALITIES),
        ] {
            require(count <= limit, field, || format!("hold {count} {what}, but the limit is {limit}"))?;
        }
        Ok(())
    }

    fn validate_tree(&self) -> Checked {
        require(!self.bodies.is_empty(), "bodies", || "must start with the world, but is empty".into())?;
        let world = &self.bodies[0];
        let plain = (world.parent, world.position, world.orientation) == (0, [0.0; 3], NO_ROTATION);
        require(plain && world.joints.is_empty() && world.inertia.is_none(), "bodies[0]", || {
            "is the world, which can have no parent, pose, joint or inertia".into()
        })?;
        let mut branch = vec![0];
        for (index, body) in self.bodies.iter().enumerate().skip(1) {
            while branch.pop_if(|last| *last != body.parent).is_some() {}
            require(!branch.is_empty(), format_args!("bodies[{index}].parent"), || {
                format!("must be the body before or one of its ancestors (depth first), but is {}", body.parent)
            })?;
            branch.push(index);
        }
        Ok(())
    }

    fn validate_names(&self) -> Checked {
        let mut seen = HashSet::new();
        let mut unique = |kind: &'static str, name: &str, path: &dyn Display| {
            require(name.is_empty() || seen.insert((kind, name.to_owned())), format_args!("{path}.name"), || {
                format!("must be unique, but another {kind} is called {name:?}")
            })
        };
        let mut meshes = std::collections::HashMap::new();
        for (index, body) in self.bodies.iter().enumerate() {
            unique("body", &body.name, &format_args!("bodies[{index}]"))?;
            for (number, joint) in body.joints.iter().enumerate() {
                unique("joint", &joint.name, &format_args!("bodies[{index}].joints[{number}]"))?;
            }
            for (number, geom) in body.geoms.iter().enumerate() {
                let path = format_args!("bodies[{index}].geoms[{number}]");
                unique("geom", &geom.name, &path)?;
                if let Shape::Mesh(mesh) = &geom.shape {
                    let first = *meshes.entry(mesh.name()).or_insert(mesh);
                    let same = std::sync::Arc::ptr_eq(first, mesh) || first.vertices() == mesh.vertices();
                    require(same, format_args!("{path}.shape"), || {
                        format!("is one of two different meshes called {:?}", mesh.name())
                    })?;
                }
            }
        }
        for (index, actuator) in self.actuators.iter().enumerate() {
            unique("actuator", &actuator.name, &format_args!("actuators[{index}]"))?;
        }
        for (index, equality) in self.equalities.iter().enumerate() {
            unique("equality", &equality.name, &format_args!("equalities[{index}]"))?;
        }
        let mut pairs = self.pairs.iter().enumerate();
        pairs.try_for_each(|(index, pair)| unique("pair", &pair.name, &format_args!("pairs[{index}]")))
    }

    /// A body with a joint needs inertia, its own or that of a body welded to it.
    fn validate_masses(&self) -> Checked {
        let inertias = self.inertias();
        let is_heavy = |inertia: &Inertia| inertia.moments.iter().chain([&inertia.mass]).all(|&x| x >= MIN_INERTIA);
        let mut heavy: Vec<bool> = inertias.iter().map(is_heavy).collect();
        for (index, body) in self.bodies.iter().enumerate().skip(1).rev() {
            let field = format_args!("bodies[{index}].inertia");
            require_numbers(&inertias[index].numbers(), field, "finite", |_| true)?;
            if body.joints.is_empty() {
                heavy[body.parent] |= heavy[index];
            } else {
                require(heavy[index], field, || {
                    let Inertia { mass, moments, .. } = inertias[index];
                    format!("must be positive for a body with a joint, but has mass {mass} and moments {moments:?}")
                })?;
            }
        }
        Ok(())
    }
}

impl Options {
    fn validate(&self) -> Checked {
        positive(&[self.timestep], "timestep")?;
        finite(&self.gravity, "gravity")?;
        positive(&[self.impratio], "impratio")?;
        not_negative(&[self.tolerance], "tolerance")?;
        require((1..=MAX_ITERATIONS).contains(&self.iterations), "iterations", || {
            format!("must be from 1 to {MAX_ITERATIONS}, but is {}", self.iterations)
        })?;
        not_negative(&[self.density], "density")?;
        not_negative(&[self.viscosity], "viscosity")?;
        finite(&self.wind, "wind")?;
        self.ground.map_or(Ok(()), |ground| {
            not_negative(&[ground.stiffness], "ground.stiffness")?;
            not_negative(&[ground.dissipation], "ground.dissipation")
        })
    }
}

impl Body {
    fn validate(&self, moves: bool) -> Checked {
        finite(&self.position, "position")?;
        direction(&self.orientation, "orientation")?;
        within("inertia", self.inertia.as_ref().map_or(Ok(()), Inertia::validate))?;
        finite(&[self.gravity_compensation], "gravity_compensation")?;
        require(!self.is_mocap || (self.parent == 0 && self.joints.is_empty()), "is_mocap", || {
            "needs a child of the world that has no joints".into()
        })?;
        for (index, site) in self.sites.iter().enumerate() {
            within(format_args!("sites[{index}]"), site.validate())?;
        }
        let mut after_ball = false;
        for (index, joint) in self.joints.iter().enumerate() {
            let path = format_args!("joints[{index}]");
            let alone = self.parent == 0 && self.joints.len() == 1;
            require(joint.kind != JointKind::Free || alone, format_args!("{path}.kind"), || {
                "is free, so this must be the only joint of a child of the world".into()
            })?;
            require(!after_ball || joint.kind == JointKind::Slide, format_args!("{path}.kind"), || {
                "must be slide after a ball joint in the same body".into()
            })?;
            after_ball |= joint.kind == JointKind::Ball;
            within(path, joint.validate())?;
        }
        let mut geoms = self.geoms.iter().enumerate();
        geoms.try_for_each(|(index, geom)| within(format_args!("geoms[{index}]"), geom.validate(moves)))
    }
}

impl Site {
    pub(crate) fn validate(&self) -> Checked {
        finite(&self.position, "position")?;
        direction(&self.orientation, "orientation")
    }
}

impl Inertia {
    fn validate(&self) -> Checked {
        not_negative(&[self.mass], "mass")?;
        finite(&self.centre, "centre")?;
        not_negative(&self.moments, "moments")?;
        let sum: f64 = self.moments.iter().sum();
        require(self.moments.iter().all(|&moment| 2.0 * moment <= sum * (1.0 + 1e-12)), "moments", || {
            format!("must have no principal moment above the sum of the other two, but has {:?}", self.moments)
        })?;
        direction(&self.orientation, "orientation")
    }
}

impl Joint {
    fn validate(&self) -> Checked {
        finite(&self.position, "position")?;
        direction(&self.axis, "axis")?;
        range(self.range, "range")?;
        match (self.kind, self.range) {
            (JointKind::Free, range) => {
                require(range.is_none(), "range", || "cannot limit a free joint".into())?;
            }
            (JointKind::Ball, Some([low, _])) => {
                require(low == 0.0, "range", || "must start at 0 for a ball joint".into())?;
            }
            _ => {}
        }
        finite(&[self.margin], "margin")?;
        finite(&[self.reference], "reference")?;
        finite(&[self.spring_reference], "spring_reference")?;
        finite(&[self.stiffness], "stiffness")?;
        not_negative(&[self.damping], "damping")?;
        not_negative(&[self.armature], "armature")?;
        not_negative(&[self.friction_loss], "friction_loss")?;
        positive(self.spring_damper.as_slice().as_flattened(), "spring_damper")?;
        range(self.actuator_force_range, "actuator_force_range")?;
        let is_scalar = matches!(self.kind, JointKind::Hinge | JointKind::Slide);
        require(is_scalar || self.actuator_force_range.is_none(), "actuator_force_range", || {
            "needs a hinge or a slide".into()
        })?;
        within("limit_softness", self.limit_softness.validate())?;
        within("friction_softness", self.friction_softness.validate())
    }
}

impl Geom {
    fn validate(&self, moves: bool) -> Checked {
        let terrain = matches!(self.shape, Shape::Plane | Shape::HeightField(_));
        require(!(terrain && moves), "shape", || format!("is {}, so its body must not move", self.shape.kind()))?;
        let count = self.shape.size_count();
        let kind = format!("{count} positive number{} for a {}", if count == 1 { "" } else { "s" }, self.shape.kind());
        bounded(&self.shape.size()[..count], "shape.size", &kind, |x| x > 0.0)?;
        finite(&self.position, "position")?;
        direction(&self.orientation, "orientation")?;
        not_negative(self.mass.as_slice(), "mass")?;
        not_negative(&[self.density], "density")?;
        require(!(self.is_shell && matches!(self.shape, Shape::Mesh(_))), "is_shell", || {
            "needs a primitive; a mesh has its own `inertia`".into()
        })?;
        if let Shape::Mesh(mesh) = &self.shape {
            require(!mesh.is_flat() || self.contype | self.conaffinity == 0, "mesh", || {
                format!("`{}` lies in one plane, so `contype` and `conaffinity` must be 0", mesh.name())
            })?;
        }
        condim(self.condim)?;
        finite(&[self.margin], "margin")?;
        finite(&[self.gap], "gap")?;
        not_negative(&self.friction, "friction")?;
        within("softness", self.softness.validate())
    }
}

impl Softness {
    pub(super) fn validate(&self) -> Checked {
        finite(&self.solref, "solref")?;
        require((self.solref[0] > 0.0) == (self.solref[1] > 0.0), "solref", || {
            format!("must be two positive numbers or two that are not, but is {:?}", self.solref)
        })?;
        finite(&self.solimp, "solimp")
    }
}

pub(super) fn condim(condim: usize) -> Checked {
    require(matches!(condim, 1 | 3 | 4 | 6), "condim", || format!("must be 1, 3, 4 or 6, but is {condim}"))
}

/// Puts `path` in front of the field at fault.
pub(super) fn within(path: impl Display, checked: Checked) -> Checked {
    checked.map_err(|error| InvalidModel { field: format!("{path}.{}", error.field), ..error })
}

fn bounded(numbers: &[f64], field: &str, kind: &str, test: fn(f64) -> bool) -> Checked {
    require_numbers(numbers, field, kind, test)?;
    require(numbers.iter().all(|x| x.abs() <= MAX_NUMBER), field, || {
        format!("must be at most {MAX_NUMBER:e} in size, but is {numbers:?}")
    })
}

pub(super) fn finite(numbers: &[f64], field: &str) -> Checked {
    bounded(numbers, field, "finite", |_| true)
}

pub(super) fn positive(numbers: &[f64], field: &str) -> Checked {
    bounded(numbers, field, "positive", |x| x > 0.0)
}

pub(super) fn not_negative(numbers: &[f64], field: &str) -> Checked {
    bounded(numbers, field, "zero or positive", |x| x >= 0.0)
}

/// An axis or a quaternion, which will be normalised.
pub(super) fn direction(numbers: &[f64], field: &str) -> Checked {
    finite(numbers, field)?;
    require(numbers.iter().any(|x| x.abs() > 1e-14), field, || "must not be zero".into())
}

pub(super) fn range(range: Option<[f64; 2]>, field: &str) -> Checked {
    range.map_or(Ok(()), |[low, high]| {
        require(low < high, field, || format!("must run from low to high, but runs from {low} to {high}"))?;
        require_numbers(&[low, high], field, "finite", |_| true)
    })
}

//! A model that is ready to simulate.

use std::path::Path;
use std::sync::Arc;

use super::adjoint::Skeleton;
use super::equalities::{self, Bond};
use super::layout::Layout;
use super::pairs::Pairs;
use super::parameters::{Kind, Numbers};
use super::tendons::Cord;
use super::transmissions::Drive;
use super::tree::Tree;
use super::{RigidError, damping, identification};
use crate::description::{Description, JointKind, Options};
use crate::error::{InvalidModel, require, require_numbers};
use crate::geometry::{Mesh, Shape};

/// The most `timestep · damping / inertia` without a warning. A step's rounding errors grow by that factor, so from
/// here on `f32` keeps fewer than three digits of a speed.
const MOST_DAMPING: f64 = 1e4;

/// A checked [`Description`], with its constants computed.
///
/// Bodies are numbered depth first from the world, which is 0, and joints and geoms by body, as in MuJoCo.
#[derive(Clone, Debug)]
pub struct Model {
    pub(super) description: Description,
    pub(super) tree: Tree,
    /// That of the mass matrix.
    pub(super) layout: Layout,
    pub(super) skeleton: Arc<Skeleton>,
    pub(super) contacts: Pairs,
    pub(super) bonds: Vec<Bond>,
    pub(super) cords: Vec<Cord>,
    pub(super) drives: Vec<Drive>,
    pub(super) numbers: Numbers,
    /// The bodies whose Coriolis forces the integrator treats implicitly.
    pub(super) spinning_bodies: Vec<usize>,
    /// Whether the implicit damping may have entries off its diagonal.
    has_coupled_damping: bool,
    pub(super) compensates_gravity: bool,
    /// Each mesh once.
    pub(super) meshes: Vec<Arc<Mesh>>,
    /// Each mesh geom that moves, and its place in `meshes`.
    pub(super) mesh_geoms: Vec<(usize, usize)>,
    /// `0..nv`, to cut lists of degrees of freedom from.
    pub(super) all_dofs: Vec<usize>,
    /// Whether any contact, equality, limit or friction loss can ever act.
    pub(super) is_constrained: bool,
    /// The trace of the mass matrix at the reference pose, which scales the tolerance.
    pub(super) mass_trace: f64,
}

impl Model {
    /// Checks and compiles a description.
    pub fn new(description: Description) -> Result<Self, RigidError> {
        description.validate()?;
        let tree = Tree::new(&description);
        let contacts = Pairs::new(&description, &tree)?;
        let mut meshes = Vec::<Arc<Mesh>>::new();
        let mut mesh_geoms = Vec::new();
        for (geom, part) in tree.parts.iter().enumerate() {
            let Shape::Mesh(mesh) = &part.geom.shape else { continue };
            let place = meshes.iter().position(|known| Arc::ptr_eq(known, mesh)).unwrap_or(meshes.len());
            meshes.extend((place == meshes.len()).then(|| mesh.clone()));
            mesh_geoms.extend(tree.links[part.body].moves().then_some((geom, place)));
        }
        let options = &description.options;
        let cords = Cord::all(&description, &tree);
        let drives = Drive::all(&description, &tree, &cords);
        let spinning_bodies = damping::spinning_bodies(&tree, options.integrator);
        let has_coupled_forces = !spinning_bodies.is_empty()
            || !cords.is_empty()
            || drives.iter().any(|drive| drive.dofs.len() > 1)
            || tree.links.iter().any(|link| link.fluid.is_some());
        // As in MuJoCo, a negative share counts only beside a positive one.
        let is_lifted = description.bodies.iter().any(|body| body.gravity_compensation > 0.0);
        let mut model = Self {
            layout: Layout::new(&tree),
            skeleton: Skeleton::new(&tree),
            bonds: equalities::compile(&description, &tree, &cords),
            numbers: identification::described(&description, &tree),
            has_coupled_damping: has_coupled_forces && options.integrator.is_implicit(),
            compensates_gravity: is_lifted && options.flags.gravity && options.flags.has_passive_forces(),
            all_dofs: (0..tree.dofs.len()).collect(),
            is_constrained: false,
            mass_trace: 0.0,
            description,
            tree,
            contacts,
            cords,
            drives,
            spinning_bodies,
            meshes,
            mesh_geoms,
        };
        model.is_constrained = model.can_be_constrained();
        let mut reference = model.posed(model.qpos());
        let mobility = model.weigh(&mut reference)?;
        model.calibrate(&reference, &mobility);
        Ok(model)
    }

    pub(super) fn can_be_constrained(&self) -> bool {
        !self.contacts.pairs.is_empty()
            || !self.bonds.is_empty()
            || self.cords.iter().any(|cord| cord.tendon.range.is_some() || cord.tendon.friction_loss > 0.0)
            || self.tree.joints.iter().any(|coupling| coupling.joint.range.is_some())
            || self.tree.dofs.iter().any(|dof| dof.has_friction)
    }

    /// Reads an MJCF file. To change its options first, use [`Description::load`] and [`Model::new`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, RigidError> {
        Self::new(Description::load(path)?)
    }

    /// Reads MJCF text.
    pub fn parse(text: &str) -> Result<Self, RigidError> {
        Self::new(Description::parse(text)?)
    }

    /// Where it is simulated otherwise than in MuJoCo, on purpose, and what makes its results fragile.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.description.warnings.clone();
        let count = self.options().iterations;
        if count < Options::ENOUGH_ITERATIONS && self.is_constrained {
            warnings.push(format!(
                "`iterations` is {count}, which may stop a solve short of its optimum, and then not where MuJoCo's \
                 stops; with 100 the two agree"
            ));
        }
        warnings.extend(self.damping_warning());
        warnings
    }

    /// The solve sees a damper's whole force, and the integrator then takes nearly all of it back.
    fn damping_warning(&self) -> Option<String> {
        let excess = |dof: usize| {
            self.options().timestep * self.entry(Kind::DAMPING, dof)[0] * self.tree.dofs[dof].inverse_weight
        };
        let dof = (0..self.nv()).find(|&dof| !self.is_articulated() && excess(dof) > MOST_DAMPING)?;
        let joint = self.tree.dofs[dof].joint;
        let name = &self.tree.joints[joint].joint.name;
        let label = if name.is_empty() { joint.to_string() } else { format!("`{name}`") };
        Some(format!(
            "the damping of joint {label} is {:.0e} times what stops it within a step. If that joint has any speed, \
             `f32` loses the motion to rounding, and constraints may fling other joints about, as in MuJoCo; start it \
             at rest and without noise, or remove it",
            excess(dof)
        ))
    }

    /// What it was made from. Setters do not change it.
    pub fn description(&self) -> &Description {
        &self.description
    }

    pub(super) fn options(&self) -> &Options {
        &self.description.options
    }

    /// Whether the articulated-body algorithm serves, which knows only of bodies and of diagonal terms.
    pub(super) fn is_articulated(&self) -> bool {
        !self.is_constrained && !self.has_coupled_damping
    }

    /// How many numbers `qpos` has.
    pub fn nq(&self) -> usize {
        self.tree.qpos.len()
    }

    /// How many numbers `qvel` has.
    pub fn nv(&self) -> usize {
        self.tree.dofs.len()
    }

    /// How many controls each step takes.
    pub fn nu(&self) -> usize {
        self.description.actuators.len()
    }

    /// How many activations a state has.
    pub fn na(&self) -> usize {
        self.drives.iter().rev().find_map(|drive| drive.activation).map_or(0, |last| last + 1)
    }

    /// The reference pose.
    pub fn qpos(&self) -> &[f64] {
        &self.tree.qpos
    }

    /// The meshes of the geoms, each once, in the order of [`Parameters::vertices`](super::Parameters::vertices).
    pub fn meshes(&self) -> &[Arc<Mesh>] {
        &self.meshes
    }

    /// The number of the body with this name.
    pub fn body(&self, name: &str) -> Result<usize, RigidError> {
        find("body", name, self.description.bodies.iter().map(|body| &*body.name))
    }

    /// The number of the geom with this name.
    pub fn geom(&self, name: &str) -> Result<usize, RigidError> {
        find("geom", name, self.tree.parts.iter().map(|part| &*part.geom.name))
    }

    /// Where the joint with this name starts in `qpos`, and in `qvel`.
    pub fn joint(&self, name: &str) -> Result<(usize, usize), RigidError> {
        let coupling = &self.tree.joints[find("joint", name, self.tree.joints.iter().map(|known| &*known.joint.name))?];
        Ok((coupling.qpos, coupling.dof))
    }

    /// The number of the actuator with this name.
    pub fn actuator(&self, name: &str) -> Result<usize, RigidError> {
        find("actuator", name, self.description.actuators.iter().map(|actuator| &*actuator.name))
    }

    /// The number of the tendon with this name.
    pub fn tendon(&self, name: &str) -> Result<usize, RigidError> {
        find("tendon", name, self.description.tendons.iter().map(|tendon| &*tendon.name))
    }

    /// Fails unless `qpos` is a pose of this model.
    pub(super) fn check_pose(&self, qpos: &[f64]) -> Result<(), InvalidModel> {
        require_list("qpos", qpos, self.nq())?;
        self.tree.joints.iter().try_for_each(|coupling| {
            let first = match coupling.joint.kind {
                JointKind::Free => coupling.qpos + 3,
                JointKind::Ball => coupling.qpos,
                JointKind::Slide | JointKind::Hinge => return Ok(()),
            };
            let has_direction = qpos[first..first + 4].iter().any(|part| part.abs() > 1e-9);
            require(has_direction, format_args!("qpos[{first}..{}]", first + 4), || "is a quaternion of zero".into())
        })
    }

    /// A geom as a message names it.
    pub(super) fn geom_label(&self, geom: usize) -> String {
        let part = &self.tree.parts[geom].geom;
        let name = if part.name.is_empty() { geom.to_string() } else { format!("`{}`", part.name) };
        format!("the {} geom {name}", part.shape.kind())
    }
}

fn find<'a>(kind: &str, name: &str, names: impl Iterator<Item = &'a str> + Clone) -> Result<usize, RigidError> {
    names.clone().position(|known| known == name && !name.is_empty()).ok_or_else(|| {
        let known: Vec<&str> = names.filter(|known| !known.is_empty()).take(40).collect();
        let known =
            if known.is_empty() { "none has a name".to_owned() } else { format!("it has {}", known.join(", ")) };
        InvalidModel { field: name.to_owned(), problem: format!("is no {kind} of this model; {known}") }.into()
    })
}

pub(super) fn require_index(kind: &str, index: usize, count: usize) -> Result<(), InvalidModel> {
    require(index < count, kind, || format!("is number {index}, but the model has only {count}, numbered from 0"))
}

/// Fails unless there are `len` numbers, all finite.
pub(super) fn require_list(field: &str, numbers: &[f64], len: usize) -> Result<(), InvalidModel> {
    require(numbers.len() == len, field, || format!("must have {len} numbers, but has {}", numbers.len()))?;
    require_numbers(numbers, field, "finite", |_| true)
}

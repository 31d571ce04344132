//! A model that is ready to simulate.

use std::path::Path;
use std::sync::Arc;

use super::RigidError;
use super::equalities::{self, Bond};
use super::layout::Layout;
use super::pairs::Pairs;
use super::tree::Tree;
use crate::description::{Description, Integrator, JointKind, Options};
use crate::error::{InvalidModel, require, require_numbers};
use crate::geometry::{Mesh, Shape};

/// A checked [`Description`], with its constants computed.
///
/// Bodies are numbered depth first from the world, which is 0, and joints and geoms by body, as in MuJoCo.
#[derive(Clone, Debug)]
pub struct Model {
    pub(super) description: Description,
    pub(super) tree: Tree,
    /// That of the mass matrix.
    pub(super) layout: Layout,
    pub(super) contacts: Pairs,
    pub(super) bonds: Vec<Bond>,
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
        super::pending::refuse(&description)?;
        let tree = Tree::new(&description);
        let contacts = Pairs::new(&description, &tree)?;
        let (mut meshes, mut mesh_geoms) = (Vec::<Arc<Mesh>>::new(), Vec::new());
        for (geom, part) in tree.parts.iter().enumerate() {
            let Shape::Mesh(mesh) = &part.geom.shape else { continue };
            let place = meshes.iter().position(|known| Arc::ptr_eq(known, mesh)).unwrap_or(meshes.len());
            meshes.extend((place == meshes.len()).then(|| mesh.clone()));
            mesh_geoms.extend(tree.links[part.body].moves().then_some((geom, place)));
        }
        let mut joints = tree.joints.iter().map(|coupling| &coupling.joint);
        let bonds = equalities::compile(&description, &tree);
        let is_constrained = !contacts.pairs.is_empty()
            || !bonds.is_empty()
            || joints.any(|joint| joint.range.is_some() || joint.friction_loss > 0.0);
        let all_dofs = (0..tree.dofs.len()).collect();
        let layout = Layout::new(&tree);
        let mut model = Self {
            description,
            tree,
            layout,
            contacts,
            bonds,
            meshes,
            mesh_geoms,
            all_dofs,
            is_constrained,
            mass_trace: 0.0,
        };
        model.recompute_weights()?;
        Ok(model)
    }

    /// Reads an MJCF file. To change its options first, use [`Description::load`] and [`Model::new`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, RigidError> {
        Self::new(Description::load(path)?)
    }

    /// Reads MJCF text.
    pub fn parse(text: &str) -> Result<Self, RigidError> {
        Self::new(Description::parse(text)?)
    }

    /// What it was made from.
    pub fn description(&self) -> &Description {
        &self.description
    }

    pub(super) fn options(&self) -> &Options {
        &self.description.options
    }

    /// Whether the articulated-body algorithm serves, which knows only of bodies and of diagonal terms.
    pub(super) fn is_articulated(&self) -> bool {
        !self.is_constrained
    }

    /// The time over which joint damping is implicit: Euler's step, or 0.
    pub(super) fn implicit_time(&self) -> f64 {
        let (options, is_damped) = (self.options(), self.tree.dofs.iter().any(|dof| dof.damping > 0.0));
        if options.integrator == Integrator::Euler && options.flags.eulerdamp && is_damped {
            options.timestep
        } else {
            0.0
        }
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

    /// Each body's ten [inertia numbers](super::Parameters::inertias).
    pub fn inertias(&self) -> Vec<[f64; 10]> {
        self.tree.links.iter().map(|link| link.inertia).collect()
    }

    /// Replaces a body's ten [inertia numbers](super::Parameters::inertias).
    ///
    /// The inverse weights, which set how soft constraints are, stay as they were, as they do for gradients. Call
    /// [`recompute_weights`](Self::recompute_weights) for the model that an edited file would give.
    pub fn set_inertia(&mut self, body: usize, numbers: [f64; 10]) -> Result<(), RigidError> {
        require_index("body", body, self.tree.links.len())?;
        require_numbers(&numbers, "inertia", "finite", |_| true)?;
        let diagonal = [numbers[0], numbers[4], numbers[5], numbers[6]];
        require_numbers(&diagonal, "inertia", "at least 0 in its mass and moments", |number| number >= 0.0)?;
        let link = &mut self.tree.links[body];
        (link.inertia, link.has_aligned_inertia) = (numbers, numbers[7..] == [0.0; 3]);
        Ok(())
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

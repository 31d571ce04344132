//! The numbers of a model that have derivatives.

use mollifier_real::{Backend, Real, Vec3};

use super::Model;
use super::numbers::zeros;

/// The numbers of a model that a [`Task`](super::Task) can make its inputs. They start as the model's own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameters<B: Backend> {
    /// For each body: the mass, its centre in the body's frame, and `Ixx, Iyy, Izz, Ixy, Ixz, Iyz` about that centre.
    pub inertias: Vec<[Real<B>; 10]>,
    /// For each geom: sliding, spinning and rolling friction.
    pub frictions: Vec<[Real<B>; 3]>,
    /// For each geom: MJCF's `size`, or for a mesh its scale. It shapes contacts and distances, and not the inertia.
    pub sizes: Vec<[Real<B>; 3]>,
    /// For each of [`Model::meshes`]: the vertices that the ground penalty acts on. Without it, the list is empty.
    pub vertices: Vec<Vec<Vec3<B>>>,
    /// For each degree of freedom: its damper's force per unit of speed.
    pub dampings: Vec<Real<B>>,
    /// For each degree of freedom: its spring's force per unit of displacement.
    pub stiffnesses: Vec<Real<B>>,
    /// For each degree of freedom: the inertia that is added to it.
    pub armatures: Vec<Real<B>>,
    /// For each degree of freedom: the largest force of dry friction. Where the model has none, it must stay 0, and
    /// its derivative is that from above.
    pub friction_losses: Vec<Real<B>>,
    /// For each actuator: MuJoCo's `gainprm`, the gain and how it grows with the length and the speed.
    pub gains: Vec<[Real<B>; 3]>,
    /// For each actuator: MuJoCo's `biasprm`. A position servo has `[0, −kp, −kv]`, and `kp` in its gain too.
    pub biases: Vec<[Real<B>; 3]>,
    /// For each actuator: MJCF's `gear`.
    pub gears: Vec<[Real<B>; 6]>,
    /// For each tendon: its spring's force per unit of length.
    pub tendon_stiffnesses: Vec<Real<B>>,
    /// For each tendon: its damper's force per unit of speed.
    pub tendon_dampings: Vec<Real<B>>,
    /// For each contact pair: its five coefficients of friction.
    pub pair_frictions: Vec<[Real<B>; 5]>,
    /// For each mocap body: its position, and its quaternion of any length.
    pub mocap_poses: Vec<[Real<B>; 7]>,
}

/// One of the lists of [`Parameters`], other than the vertices.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Its place in [`Kind::ALL`].
    pub(super) place: usize,
    /// The name of the field.
    pub name: &'static str,
    /// What one entry is called, as in its setter.
    pub entry: &'static str,
    /// What each entry belongs to.
    pub part: &'static str,
    /// How many numbers an entry has.
    pub width: usize,
}

const DOF: &str = "degree of freedom";

impl Kind {
    pub const INERTIA: Self = Self::new(0, "inertias", "inertia", "body", 10);
    pub const FRICTION: Self = Self::new(1, "frictions", "friction", "geom", 3);
    pub const SIZE: Self = Self::new(2, "sizes", "size", "geom", 3);
    pub const DAMPING: Self = Self::new(3, "dampings", "damping", DOF, 1);
    pub const STIFFNESS: Self = Self::new(4, "stiffnesses", "stiffness", DOF, 1);
    pub const ARMATURE: Self = Self::new(5, "armatures", "armature", DOF, 1);
    pub const FRICTION_LOSS: Self = Self::new(6, "friction_losses", "friction_loss", DOF, 1);
    pub const GAIN: Self = Self::new(7, "gains", "gain", "actuator", 3);
    pub const BIAS: Self = Self::new(8, "biases", "bias", "actuator", 3);
    pub const GEAR: Self = Self::new(9, "gears", "gear", "actuator", 6);
    pub const TENDON_STIFFNESS: Self = Self::new(10, "tendon_stiffnesses", "tendon_stiffness", "tendon", 1);
    pub const TENDON_DAMPING: Self = Self::new(11, "tendon_dampings", "tendon_damping", "tendon", 1);
    pub const PAIR_FRICTION: Self = Self::new(12, "pair_frictions", "pair_friction", "pair", 5);
    pub const MOCAP_POSE: Self = Self::new(13, "mocap_poses", "mocap_pose", "mocap body", 7);
    pub const ALL: [Self; 14] = [
        Self::INERTIA,
        Self::FRICTION,
        Self::SIZE,
        Self::DAMPING,
        Self::STIFFNESS,
        Self::ARMATURE,
        Self::FRICTION_LOSS,
        Self::GAIN,
        Self::BIAS,
        Self::GEAR,
        Self::TENDON_STIFFNESS,
        Self::TENDON_DAMPING,
        Self::PAIR_FRICTION,
        Self::MOCAP_POSE,
    ];

    const fn new(place: usize, name: &'static str, entry: &'static str, part: &'static str, width: usize) -> Self {
        Self { place, name, entry, part, width }
    }

    /// Whether this number of an entry may be negative.
    pub(super) fn may_be_negative(self, number: usize) -> bool {
        match self {
            Self::INERTIA => !matches!(number, 0 | 4..=6),
            Self::STIFFNESS | Self::TENDON_STIFFNESS | Self::GAIN | Self::BIAS | Self::GEAR | Self::MOCAP_POSE => true,
            _ => false,
        }
    }
}

/// The model's own numbers of each [`Kind`].
pub(super) type Numbers = [Vec<f64>; Kind::ALL.len()];

type Lists<'a, B> = [&'a mut [Real<B>]; Kind::ALL.len()];

impl<B: Backend> Parameters<B> {
    /// The numbers of each kind, in the order of [`Kind::ALL`].
    pub(super) fn lists(&mut self) -> Lists<'_, B> {
        self.lists_and_vertices().0
    }

    #[inline(never)]
    pub(super) fn lists_and_vertices(&mut self) -> (Lists<'_, B>, &mut [Vec<Vec3<B>>]) {
        let lists: Lists<'_, B> = [
            self.inertias.as_flattened_mut(),
            self.frictions.as_flattened_mut(),
            self.sizes.as_flattened_mut(),
            &mut self.dampings,
            &mut self.stiffnesses,
            &mut self.armatures,
            &mut self.friction_losses,
            self.gains.as_flattened_mut(),
            self.biases.as_flattened_mut(),
            self.gears.as_flattened_mut(),
            &mut self.tendon_stiffnesses,
            &mut self.tendon_dampings,
            self.pair_frictions.as_flattened_mut(),
            self.mocap_poses.as_flattened_mut(),
        ];
        (lists, &mut self.vertices)
    }

    /// Lists of the model's lengths, without vertices.
    #[inline(never)]
    fn zeros(model: &Model) -> Self {
        #[inline(never)]
        fn rows<B: Backend, const N: usize>(count: usize) -> Vec<[Real<B>; N]> {
            vec![[Real::default(); N]; count]
        }
        let count = |kind: Kind| model.numbers[kind.place].len() / kind.width;
        Self {
            inertias: rows(count(Kind::INERTIA)),
            frictions: rows(count(Kind::FRICTION)),
            sizes: rows(count(Kind::SIZE)),
            vertices: Vec::new(),
            dampings: zeros(model.nv()),
            stiffnesses: zeros(model.nv()),
            armatures: zeros(model.nv()),
            friction_losses: zeros(model.nv()),
            gains: rows(model.nu()),
            biases: rows(model.nu()),
            gears: rows(model.nu()),
            tendon_stiffnesses: zeros(count(Kind::TENDON_STIFFNESS)),
            tendon_dampings: zeros(count(Kind::TENDON_DAMPING)),
            pair_frictions: rows(count(Kind::PAIR_FRICTION)),
            mocap_poses: rows(count(Kind::MOCAP_POSE)),
        }
    }

    #[inline(never)]
    pub(super) fn new(model: &Model) -> Self {
        let mut parameters = Self::zeros(model);
        for (list, numbers) in parameters.lists().iter_mut().zip(&model.numbers) {
            for (parameter, &number) in list.iter_mut().zip(numbers) {
                *parameter = Real::from(number);
            }
        }
        for mesh in model.meshes.iter().filter(|_| model.options().ground.is_some()) {
            parameters.vertices.push(mesh.vertices().iter().map(|&vertex| vertex.into()).collect());
        }
        parameters
    }

    /// The lists must have the model's lengths.
    #[inline(never)]
    pub(super) fn detach(&mut self, model: &Model) -> Parameters<B::Plain> {
        let mut plain = Parameters::<B::Plain>::zeros(model);
        for (list, own) in plain.lists().iter_mut().zip(&self.lists()) {
            for (value, parameter) in list.iter_mut().zip(own.iter()) {
                *value = parameter.detach();
            }
        }
        plain.vertices = self.vertices.iter().map(|mesh| mesh.iter().map(|vertex| vertex.detach()).collect()).collect();
        plain
    }
}

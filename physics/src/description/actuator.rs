//! Actuators, in the form of MuJoCo's `general`.

/// Turns the control `u` into a force on a joint, which has a length `l = gear·q` and a speed `v`.
///
/// The force is `gain·u − stiffness·l − damping·v`, and the joint feels `gear` times it.
///
/// One that was read from MJCF may act on a tendon or a site, and have a constant force, a gain that grows with `l` and
/// `v`, and an activation in the place of `u`. No public field shows those.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Actuator {
    /// Empty if it has none.
    pub name: String,
    /// What it acts on: the joint.
    pub(crate) transmission: Transmission,
    /// The joint's number, if it acts on one: joints count by body, then in order.
    pub joint: usize,
    /// The ratio of the transmission: 1.
    pub gear: f64,
    /// The other five numbers of MJCF's `gear`, for a ball joint, a free joint or a site.
    pub(crate) other_gears: [f64; 5],
    /// Force per unit of control.
    pub gain: f64,
    /// How the gain grows with the length and with the speed.
    pub(crate) gain_slopes: [f64; 2],
    /// A constant force.
    pub(crate) bias: f64,
    /// Feedback from the position.
    pub stiffness: f64,
    /// Feedback from the speed.
    pub damping: f64,
    /// Takes the place of `damping`, as a share of the critical damping in the reference pose.
    pub(crate) damping_ratio: Option<f64>,
    /// What the control is clamped to.
    pub control_range: Option<[f64; 2]>,
    /// What the force is clamped to, before the gear.
    pub force_range: Option<[f64; 2]>,
    /// How its activation follows the control. `None` if it has no activation.
    pub(crate) dynamics: Option<Dynamics>,
    /// What the activation is clamped to.
    pub(crate) activation_range: Option<[f64; 2]>,
    /// Whether the force comes from the activation at the end of the step.
    pub(crate) acts_early: bool,
    /// Its joint gains `gear²` times this armature.
    pub(crate) rotor_inertia: f64,
    /// Its joint or tendon gains `gear²` times this damping.
    pub(crate) rotor_damping: f64,
    /// Whether it acts at all: true.
    pub(crate) is_enabled: bool,
}

impl Actuator {
    /// The control is a force.
    pub fn motor(joint: usize) -> Self {
        Self {
            name: String::new(),
            transmission: Transmission::Joint,
            joint,
            gear: 1.0,
            other_gears: [0.0; 5],
            gain: 1.0,
            gain_slopes: [0.0; 2],
            bias: 0.0,
            stiffness: 0.0,
            damping: 0.0,
            damping_ratio: None,
            control_range: None,
            force_range: None,
            dynamics: None,
            activation_range: None,
            acts_early: false,
            rotor_inertia: 0.0,
            rotor_damping: 0.0,
            is_enabled: true,
        }
    }

    /// The control is a position to hold, with the stiffness `kp` and the damping `kv`.
    pub fn position(joint: usize, kp: f64, kv: f64) -> Self {
        Self { gain: kp, stiffness: kp, damping: kv, ..Self::motor(joint) }
    }

    /// The control is a speed to hold, with the gain `kv`.
    pub fn velocity(joint: usize, kv: f64) -> Self {
        Self { gain: kv, damping: kv, ..Self::motor(joint) }
    }

    /// All six numbers of the gear.
    pub(crate) fn gears(&self) -> [f64; 6] {
        let [b, c, d, e, f] = self.other_gears;
        [self.gear, b, c, d, e, f]
    }
}

/// What an actuator acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Transmission {
    /// The actuator's `joint`. The gear of a ball or free joint gives an axis of rotation in the body's frame.
    Joint,
    /// The same, with that axis in the parent's frame.
    JointInParent,
    /// The tendon with this number.
    Tendon(usize),
    /// The site with this number. The gear is a force and a torque in its frame.
    Site(usize),
    /// The first site, measured from the second. The gear is a force and a torque in the frame of the second.
    RelativeSite([usize; 2]),
}

/// How an activation `w` follows the control `u`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Dynamics {
    /// `ẇ = u`.
    Integrator,
    /// `ẇ = (u − w)/τ`, with this time constant.
    Filter(f64),
    /// The same, integrated exactly over each step.
    ExactFilter(f64),
}

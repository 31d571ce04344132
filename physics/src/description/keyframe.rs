//! States that a model keeps under a name.

/// A state and controls. A list may be short, or empty: its other numbers are then those of the model at rest.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Keyframe {
    /// Empty if it has none.
    pub name: String,
    /// The positions.
    pub qpos: Vec<f64>,
    /// The velocities.
    pub qvel: Vec<f64>,
    /// The activations.
    pub act: Vec<f64>,
    /// The controls.
    pub ctrl: Vec<f64>,
    /// The position of each mocap body.
    pub mpos: Vec<f64>,
    /// The quaternion of each mocap body.
    pub mquat: Vec<f64>,
}

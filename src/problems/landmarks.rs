//! What a map of a built-in problem should show.

use super::analytic::TRIANGLE;

/// What a map of a loss with two inputs should show.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Landmarks {
    /// The range of each input that is worth drawing.
    pub window: [[f64; 2]; 2],
    /// The corners of a shape that the loss is about, if there is one.
    pub outline: Vec<[f64; 2]>,
    /// Points near its boundary at which to compare gradients.
    pub probes: Vec<[f64; 2]>,
    /// The length at which the classic set-up clips gradients.
    pub clip: Option<f64>,
}

impl Landmarks {
    pub(super) fn of(name: &str) -> Option<Self> {
        match name {
            "triangle" | "triangle-distance" => Some(Self {
                window: [[-0.9, 0.9], [-0.75, 0.9]],
                outline: TRIANGLE.to_vec(),
                probes: vec![[0.0, -0.36], [0.0, -0.41], [-0.08, 0.58]],
                clip: None,
            }),
            "pinball-bank" | "crowded-table" => Some(Self {
                window: [[-0.35, 2.6], [-1.45, 1.45]],
                outline: Vec::new(),
                probes: Vec::new(),
                clip: Some(8.0),
            }),
            _ => None,
        }
    }
}

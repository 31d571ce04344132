//! An actuator's gain, bias and dynamics, as `general` and its shortcuts give them.

use std::f64::consts::FRAC_PI_4;

use super::Result;
use super::element::{Attribute, Element, Unsupported};
use crate::description::{Actuator, Dynamics};

/// The tags that are read.
pub(super) const SUPPORTED: [&str; 7] =
    ["general", "motor", "position", "velocity", "intvelocity", "damper", "cylinder"];
/// The tags that may stand in a class, as long as no `general` takes them over.
pub(super) const UNSUPPORTED: [&str; 5] = ["muscle", "adhesion", "pid", "orientation", "dcmotor"];

#[derive(Clone, Copy, PartialEq)]
enum Activation {
    None,
    Integrator,
    Filter,
    ExactFilter,
}

/// MuJoCo's raw numbers.
#[derive(Clone)]
pub(super) struct ForceLaw<'a> {
    /// The tag that wrote it. Empty if none has.
    tag: &'a str,
    activation: Activation,
    time_constant: f64,
    has_affine_gain: bool,
    gain: [f64; 3],
    has_bias: bool,
    /// A last number above zero is a damping ratio, if the others are those of a servo.
    bias: [f64; 3],
    /// Whether that number comes from a negative `kv`, and so is no ratio.
    has_negative_kv: bool,
    acts_early: bool,
    /// The share of its joint's or tendon's range that a servo may ask for, or 0.
    pub inherited_range: f64,
    unsupported: Unsupported<'a>,
    unsupported_tag: Option<&'a Element>,
}

impl Default for ForceLaw<'_> {
    fn default() -> Self {
        Self {
            tag: "",
            activation: Activation::None,
            time_constant: 1.0,
            has_affine_gain: false,
            gain: [1.0, 0.0, 0.0],
            has_bias: false,
            bias: [0.0; 3],
            has_negative_kv: false,
            acts_early: false,
            inherited_range: 0.0,
            unsupported: Unsupported::default(),
            unsupported_tag: None,
        }
    }
}

/// Sets the first three of up to ten numbers. No law that is supported reads the others.
fn set_parameters(attribute: Attribute<'_>, target: &mut [f64]) -> Result<()> {
    let mut all = [0.0; 10];
    all[..target.len()].copy_from_slice(target);
    attribute.set_leading(&mut all)?;
    target.copy_from_slice(&all[..target.len()]);
    Ok(())
}

impl<'a> ForceLaw<'a> {
    /// Whether a shortcut takes its parameters from this law.
    pub fn passes_to(&self, tag: &str) -> bool {
        let has_that_gain = self.has_affine_gain == (tag == "damper") && !self.unsupported.has("gaintype");
        self.tag == tag || (self.tag == "general" && has_that_gain && self.unsupported_tag.is_none())
    }

    /// The law that an element starts from, given the one that passes to it.
    pub fn start(element: &'a Element, inherited: Option<&Self>) -> Self {
        let tag = element.tag.as_str();
        let from = inherited.cloned().unwrap_or_default();
        let plain = Self { tag, ..Self::default() };
        let gain = [from.gain[0], 0.0, 0.0];
        let servo = Self {
            gain,
            has_bias: true,
            bias: [0.0, 0.0, from.bias[2]],
            has_negative_kv: from.has_negative_kv,
            inherited_range: from.inherited_range,
            ..plain.clone()
        };
        match tag {
            "general" => Self { tag, ..from },
            "motor" => plain,
            "position" if from.activation == Activation::ExactFilter => {
                Self { activation: from.activation, time_constant: from.time_constant, ..servo }
            }
            "position" => servo,
            "intvelocity" => Self { activation: Activation::Integrator, ..servo },
            "velocity" => Self { gain, has_bias: true, ..plain },
            "damper" => Self { has_affine_gain: true, gain: [0.0, 0.0, from.gain[2]], ..plain },
            "cylinder" => Self {
                activation: Activation::Filter,
                time_constant: from.time_constant,
                gain,
                has_bias: true,
                bias: from.bias,
                ..plain
            },
            _ => Self { unsupported_tag: Some(element), ..plain },
        }
    }

    /// Takes over an attribute of its own tag, and refuses any other.
    pub fn set(&mut self, attribute: Attribute<'a>) -> Result<()> {
        let number = || attribute.array().map(|[number]| number);
        let size = || match number()? {
            number if number < 0.0 => Err(attribute.error(format_args!("must be zero or positive, but is {number}"))),
            number => Ok(number),
        };
        match (self.tag, attribute.name) {
            ("general", "dyntype") => {
                let kinds = [
                    ("none", Activation::None),
                    ("integrator", Activation::Integrator),
                    ("filter", Activation::Filter),
                    ("filterexact", Activation::ExactFilter),
                ];
                self.unsupported.set_keyword(attribute, &kinds, &mut self.activation);
            }
            ("general", "gaintype") => {
                let kinds = [("fixed", false), ("affine", true)];
                self.unsupported.set_keyword(attribute, &kinds, &mut self.has_affine_gain);
            }
            ("general", "biastype") => {
                self.unsupported.set_keyword(attribute, &[("none", false), ("affine", true)], &mut self.has_bias);
            }
            ("general", "dynprm") => set_parameters(attribute, std::slice::from_mut(&mut self.time_constant))?,
            ("general", "gainprm") => set_parameters(attribute, &mut self.gain)?,
            ("general", "biasprm") => {
                set_parameters(attribute, &mut self.bias)?;
                self.has_negative_kv &= attribute.numbers()?.len() < self.bias.len();
            }
            ("general", "actearly") => self.acts_early = attribute.truth()?,
            ("general", "actdim") => self.unsupported.unless(attribute, attribute.integer::<i32>()? <= 1),
            // With these gains, `input` only says what the control means.
            ("general", "input") => {
                let is_plain = attribute.ignore_keyword(&["", "pos", "vel", "pressure"]).is_ok();
                self.unsupported.unless(attribute, is_plain);
            }
            ("general", "velrange" | "ffrange") => attribute.set_all(&mut [0.0; 2])?,
            ("general" | "position" | "intvelocity", "inheritrange") => self.inherited_range = number()?,
            ("position" | "intvelocity", "kp") | ("velocity", "kv") => attribute.set(&mut self.gain[0])?,
            ("position", "kv") if attribute.text.trim().is_empty() => {}
            ("position" | "intvelocity", "kv") => {
                self.bias[2] = -number()?;
                self.has_negative_kv = self.bias[2] > 0.0;
                if self.has_negative_kv {
                    attribute.warn("is negative, which MuJoCo refuses: here the servo then pushes along the motion");
                }
            }
            ("position" | "intvelocity", "dampratio") => {
                self.bias[2] = size()?;
                self.has_negative_kv = false;
            }
            ("position", "timeconst") => {
                self.time_constant = size()?;
                self.activation = if self.time_constant > 0.0 { Activation::ExactFilter } else { Activation::None };
            }
            ("damper", "kv") => self.gain[2] = -size()?,
            ("cylinder", "timeconst") => attribute.set(&mut self.time_constant)?,
            ("cylinder", "area" | "diameter") => {}
            ("cylinder", "bias") => attribute.set_all(&mut self.bias)?,
            (tag, _) if UNSUPPORTED.contains(&tag) => {}
            _ => attribute.other(),
        }
        Ok(())
    }

    /// Sets what follows from the attributes of a shortcut.
    pub fn finish(&mut self, element: &Element) -> Result<()> {
        match self.tag {
            "position" | "intvelocity" => {
                element.not_both(["kv", "dampratio"])?;
                self.bias[1] = -self.gain[0];
            }
            "velocity" => self.bias[2] = -self.gain[0],
            "cylinder" => {
                element.get("area").map_or(Ok(()), |area| area.set(&mut self.gain[0]))?;
                if let Some(diameter) = element.get("diameter") {
                    self.gain[0] = FRAC_PI_4 * diameter.array::<1>()?[0].powi(2);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the control, or its integral, is a position to hold.
    pub fn is_servo(&self) -> bool {
        self.has_bias && !self.has_affine_gain && self.gain[0] == -self.bias[1]
    }

    pub fn integrates(&self) -> bool {
        self.activation == Activation::Integrator
    }

    /// An actuator with this law, and a motor's defaults for the rest.
    pub fn actuator(&self) -> Actuator {
        self.unsupported.refuse();
        if let Some(element) = self.unsupported_tag {
            element.notes.refuse(element.error("is not supported, and an actuator takes it over from its class"));
        }
        let [bias, by_length, by_speed] = if self.has_bias { self.bias } else { [0.0; 3] };
        let damping_ratio = (self.gain[0] == -by_length && by_speed > 0.0 && !self.has_negative_kv).then_some(by_speed);
        Actuator {
            gain: self.gain[0],
            gain_slopes: if self.has_affine_gain { [self.gain[1], self.gain[2]] } else { [0.0; 2] },
            bias,
            stiffness: 0.0 - by_length,
            damping: if damping_ratio.is_some() { 0.0 } else { 0.0 - by_speed },
            damping_ratio,
            dynamics: match self.activation {
                Activation::None => None,
                Activation::Integrator => Some(Dynamics::Integrator),
                Activation::Filter => Some(Dynamics::Filter(self.time_constant)),
                Activation::ExactFilter => Some(Dynamics::ExactFilter(self.time_constant)),
            },
            acts_early: self.acts_early,
            ..Actuator::motor(0)
        }
    }
}

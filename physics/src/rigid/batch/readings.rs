//! What a rollout can give beside its states.

use mollifier_real::{Backend, Mat3, Real, Vector, branchy};

use crate::error::InvalidModel;
use crate::rigid::model::require_index;
use crate::rigid::simulation::Simulation;
use crate::rigid::tree::rotation_of;
use crate::rigid::{Model, State};

/// Something that each body, each site or each geom has, in the world's axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantity {
    /// As in MuJoCo's `mjData`, where it is there.
    pub name: &'static str,
    part: Part,
    aspect: Aspect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    Body,
    Site,
    Geom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Aspect {
    Position,
    Quaternion,
    Rotation,
    ContactForce,
}

impl Quantity {
    /// All of them. A rotation goes by rows, and `contact_force` is the sum of the contacts' forces on a body.
    pub const ALL: [Self; 8] = [
        Self { name: "xpos", part: Part::Body, aspect: Aspect::Position },
        Self { name: "xquat", part: Part::Body, aspect: Aspect::Quaternion },
        Self { name: "xmat", part: Part::Body, aspect: Aspect::Rotation },
        Self { name: "site_xpos", part: Part::Site, aspect: Aspect::Position },
        Self { name: "site_xmat", part: Part::Site, aspect: Aspect::Rotation },
        Self { name: "geom_xpos", part: Part::Geom, aspect: Aspect::Position },
        Self { name: "geom_xmat", part: Part::Geom, aspect: Aspect::Rotation },
        Self { name: "contact_force", part: Part::Body, aspect: Aspect::ContactForce },
    ];

    /// How many numbers it has for one part.
    pub fn width(self) -> usize {
        self.aspect.width()
    }

    /// How many parts of a model have it.
    pub fn count(self, model: &Model) -> usize {
        match self.part {
            Part::Body => model.tree.links.len(),
            Part::Site => model.tree.sites.len(),
            Part::Geom => model.tree.parts.len(),
        }
    }
}

impl Aspect {
    fn width(self) -> usize {
        match self {
            Self::Position | Self::ContactForce => 3,
            Self::Quaternion => 4,
            Self::Rotation => 9,
        }
    }
}

/// A quantity of one part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    /// What is read.
    pub quantity: Quantity,
    /// The number of the body, site or geom.
    pub index: usize,
}

/// A [`Reading`], by the frame on a body that it is about.
#[derive(Clone, Copy, Debug)]
pub struct Sensor {
    aspect: Aspect,
    body: usize,
    position: [f64; 3],
    /// `None` for the body's own.
    rotation: Option<[[f64; 3]; 3]>,
}

impl Reading {
    pub(super) fn sensor(self, model: &Model) -> Result<Sensor, InvalidModel> {
        let Quantity { name, part, aspect } = self.quantity;
        require_index(name, self.index, self.quantity.count(model))?;
        Ok(match part {
            Part::Body => Sensor { aspect, body: self.index, position: [0.0; 3], rotation: None },
            Part::Site => {
                let site = &model.tree.sites[self.index];
                let rotation = Some(rotation_of(site.orientation));
                Sensor { aspect, body: site.body, position: site.position, rotation }
            }
            Part::Geom => {
                let part = &model.tree.parts[self.index];
                Sensor { aspect, body: part.body, position: part.geom.position, rotation: Some(part.rotation) }
            }
        })
    }
}

impl Sensor {
    pub fn len(&self) -> usize {
        self.aspect.width()
    }

    /// Whether it takes a solve, and not only the bodies' poses.
    pub fn needs_forces(&self) -> bool {
        self.aspect == Aspect::ContactForce
    }
}

/// Replaces `numbers` by the readings of the state that was last evaluated.
#[branchy]
#[inline(never)]
pub fn read<B: Backend>(
    simulation: &Simulation<'_, B>,
    state: &State<B>,
    sensors: &[Sensor],
    numbers: &mut Vec<Real<B>>,
) {
    let evaluation = &simulation.own;
    let needs_forces: bool = sensors.iter().any(Sensor::needs_forces);
    let mut forces = Vector::<B>::zeros(0);
    if needs_forces {
        forces = simulation.row_forces(state);
    }
    numbers.clear();
    for sensor in sensors {
        let pose = &evaluation.kinematics.poses[sensor.body];
        match sensor.aspect {
            Aspect::Position => numbers.extend_from_slice(&pose.point(sensor.position).to_array()),
            Aspect::Quaternion => {
                numbers.push(pose.orientation.w);
                numbers.extend_from_slice(&pose.orientation.v.to_array());
            }
            Aspect::Rotation => {
                let mut rotation = pose.rotation;
                if let Some([x, y, z]) = sensor.rotation {
                    rotation = rotation * Mat3::from_rows(x, y, z);
                }
                for row in &rotation.rows {
                    numbers.extend_from_slice(&row.to_array());
                }
            }
            Aspect::ContactForce => {
                numbers.extend_from_slice(&simulation.contact_force_from(sensor.body, &forces).to_array());
            }
        }
    }
}

//! What a model holds, as plain data.

use mollifier::rigid::{Integrator, JointKind, Kind, Model};
use pyo3::prelude::*;

use crate::convert::dict;
use crate::results::Record;

/// A name, the number of a body, and a range. A kind of part that lacks one has 0 or `None`.
type Row<'a> = (&'a str, usize, Option<[f64; 2]>);

pub fn describe<'py>(py: Python<'py>, model: &Model) -> Record<'py> {
    let description = model.description();
    let [mut bodies, mut joints, mut geoms, mut sites, mut actuators, mut tendons] =
        [const { Vec::<Row<'_>>::new() }; 6];
    let mut joint_types = Vec::new();
    for (index, body) in description.bodies.iter().enumerate() {
        bodies.push((&body.name, body.parent, None));
        for joint in &body.joints {
            joints.push((&joint.name, index, joint.range.filter(|_| joint.kind != JointKind::Free)));
            let types = [JointKind::Free, JointKind::Ball, JointKind::Slide, JointKind::Hinge];
            joint_types.extend(types.iter().position(|&kind| kind == joint.kind));
        }
        for geom in &body.geoms {
            geoms.push((&geom.name, index, None));
        }
        for site in &body.sites {
            sites.push((&site.name, index, None));
        }
    }
    let mut forces = Vec::<Row<'_>>::new();
    for actuator in &description.actuators {
        actuators.push((&actuator.name, 0, actuator.control_range));
        forces.push((&actuator.name, 0, actuator.force_range));
    }
    for tendon in &description.tendons {
        tendons.push((&tendon.name, 0, tendon.range));
    }
    let mut keyframes = Vec::new();
    for key in &description.keyframes {
        keyframes.push((&key.name, [&key.qpos, &key.qvel, &key.act, &key.ctrl, &key.mpos, &key.mquat]));
    }
    let options = &description.options;
    dict!(py, {
        nv: model.nv(),
        na: model.na(),
        qpos: model.qpos(),
        warnings: model.warnings(),
        timestep: options.timestep,
        integrator: Integrator::NAMES.iter().find(|(_, known)| *known == options.integrator).map(|(name, _)| name),
        body: bodies,
        joint: joints,
        geom: geoms,
        site: sites,
        actuator: actuators,
        tendon: tendons,
        forces: forces,
        joint_types: joint_types,
        keyframes: keyframes,
        mocap_poses: model.numbers(Kind::MOCAP_POSE),
    })
}

//! What a description can say, and the simulation does not do.

use crate::description::{Description, EqualityKind, Integrator, JointKind, Transmission};
use crate::error::{InvalidModel, require};

pub fn refuse(description: &Description) -> Result<(), InvalidModel> {
    let Description { options, bodies, actuators, tendons, .. } = description;
    let without = |is_used: bool, field: &str| require(!is_used, field, || "cannot be simulated".into());
    let joints: Vec<_> = bodies.iter().flat_map(|body| &body.joints).collect();

    without(!description.pairs.is_empty(), "pairs")?;
    without(bodies.iter().flat_map(|body| &body.geoms).any(|geom| geom.gap < 0.0), "a negative gap")?;

    without(
        description.equalities.iter().any(|it| matches!(it.kind, EqualityKind::Tendon { .. })),
        "equalities of tendons",
    )?;
    without(tendons.iter().any(|it| it.range.is_some() || it.friction_loss > 0.0), "limits and friction of tendons")?;

    without(tendons.iter().any(|it| it.stiffness != 0.0 || it.damping != 0.0), "springs and dampers of tendons")?;
    without(matches!(options.integrator, Integrator::Implicit | Integrator::ImplicitFast), "an implicit integrator")?;
    without(options.wind != [0.0; 3], "wind")?;
    without(bodies.iter().any(|it| it.is_mocap || it.gravity_compensation != 0.0), "mocap and gravcomp")?;
    without(bodies.iter().any(|it| !it.may_be_simple), "simple")?;
    without(joints.iter().any(|it| it.spring_damper.or(it.actuator_force_range).is_some()), "these joints")?;
    without(joints.iter().any(|it| it.kind == JointKind::Free && it.stiffness != 0.0), "a free joint's spring")?;
    actuators.iter().try_for_each(|it| {
        let is_on_scalar = it.transmission == Transmission::Joint
            && matches!(joints[it.joint].kind, JointKind::Hinge | JointKind::Slide);
        let extras = [it.gain_slopes[0], it.gain_slopes[1], it.bias, it.rotor_inertia, it.rotor_damping];
        let is_plain = extras == [0.0; 5] && it.damping_ratio.is_none() && it.dynamics.is_none() && it.is_enabled;
        without(!(is_on_scalar && is_plain), "these actuators")
    })
}

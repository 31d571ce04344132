//! Faults of a description, in MJCF's words and at the element that caused them.

use std::collections::HashMap;

use super::element::Element;
use crate::error::InvalidModel;
use crate::source::ReadError;

/// The element that each part comes from, by its path in the description.
pub(super) type Origins<'a> = HashMap<String, &'a Element>;

pub(super) fn locate(origins: &Origins<'_>, root: &Element, error: &InvalidModel) -> ReadError {
    let path = error.field.as_str();
    let part = path.rmatch_indices('.').find_map(|(dot, _)| Some((*origins.get(&path[..dot])?, &path[dot + 1..])));
    let (element, field) = part.unwrap_or_else(|| {
        let field = path.trim_start_matches("options.");
        let is_setting = |section: &&Element| matches!(section.tag.as_str(), "compiler" | "option");
        let mut sections = root.children.iter().rev().filter(is_setting);
        (sections.find(|section| section.get(attribute_of(field, section)).is_some()).unwrap_or(root), field)
    });
    invalid(element, field, error)
}

/// A fault in the `field` of what `element` describes.
pub(super) fn invalid(element: &Element, field: &str, error: &InvalidModel) -> ReadError {
    let name = attribute_of(field, element);
    match element.get(name) {
        Some(attribute) => attribute.error(&error.problem),
        None => element.error(format_args!("`{name}` {}", error.problem)),
    }
}

/// MJCF's name for a field of the description.
fn attribute_of<'a>(field: &'a str, element: &Element) -> &'a str {
    // Where there are several, the one that the element has.
    let names: &[&'static str] = match field {
        "position" | "centre" => &["pos"],
        "kind" | "shape" => &["type"],
        "shape.size" => &["size"],
        "moments" => &["diaginertia", "fullinertia"],
        "is_shell" => &["shellinertia"],
        "is_mocap" => &["mocap"],
        "gravity_compensation" => &["gravcomp"],
        "reference" => &["ref"],
        "spring_reference" => &["springref"],
        "spring_length" => &["springlength"],
        "spring_damper" => &["springdamper"],
        "friction_loss" => &["frictionloss"],
        "softness.solref" => &["solref"],
        "softness.solimp" => &["solimp"],
        "limit_softness.solref" => &["solreflimit"],
        "limit_softness.solimp" => &["solimplimit"],
        "friction_softness.solref" => &["solreffriction"],
        "friction_softness.solimp" => &["solimpfriction"],
        "control_range" => &["ctrlrange"],
        "force_range" => &["forcerange"],
        "activation_range" => &["actrange"],
        "actuator_force_range" => &["actuatorfrcrange"],
        "gain" | "gain_slopes" => &["gainprm", "kp", "kv", "area"],
        "bias" => &["biasprm", "bias"],
        "damping_ratio" => &["dampratio", "biasprm"],
        "dynamics" => &["dynprm", "timeconst"],
        "rotor_inertia" => &["armature"],
        "rotor_damping" => &["damping"],
        "first" => &["joint1", "tendon1"],
        "second" => &["joint2", "tendon2"],
        "bodies" if element.tag != "mujoco" => &["body1", "site1"],
        "geoms" => &["geom2"],
        "anchors" => &["anchor", "relpose"],
        "orientations" => &["relpose"],
        "polynomial" => &["polycoef"],
        "torque_scale" => &["torquescale"],
        "total_mass" => &["settotalmass"],
        "vertices" => &["vertex"],
        "rows" => &["nrow"],
        "columns" => &["ncol"],
        other => return other,
    };
    names.iter().find(|name| element.get(name).is_some()).unwrap_or(&names[0])
}

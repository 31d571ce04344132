//! The `fixed` and `spatial` elements.

use super::Result;
use super::element::{Attribute, Element, Unsupported};
use super::names::Names;
use super::settings::{Compiler, Limit};
use crate::description::{Tendon, TendonPath, Waypoint};
use crate::source::ReadError;

/// A tendon as its class and its element leave it.
#[derive(Clone)]
pub(super) struct TendonRecord<'a> {
    /// All but the name, the path and the ranges.
    tendon: Tendon,
    limit: Limit,
    actuator_limit: Limit,
    unsupported: Unsupported<'a>,
    /// The first fault in an attribute that means nothing to a tendon which is only drawn.
    fault_if_used: Option<ReadError>,
}

impl Default for TendonRecord<'_> {
    fn default() -> Self {
        Self {
            tendon: Tendon::new(TendonPath::Fixed(Vec::new())),
            limit: Limit::default(),
            actuator_limit: Limit::default(),
            unsupported: Unsupported::default(),
            fault_if_used: None,
        }
    }
}

impl<'a> TendonRecord<'a> {
    /// Takes over the element's attributes, apart from `others`.
    pub fn apply(&mut self, element: &'a Element, others: &[&str]) {
        let tendon = &mut self.tendon;
        element.each_attribute(others, &mut |attribute| {
            match attribute.name {
                "range" => self.limit.set_range(attribute)?,
                "limited" => self.limit.limited = attribute.switch()?,
                "actuatorfrcrange" => self.actuator_limit.set_range(attribute)?,
                "actuatorfrclimited" => self.actuator_limit.limited = attribute.switch()?,
                "margin" | "springlength" | "solreflimit" | "solimplimit" | "solreffriction" | "solimpfriction" => {
                    let fault = set_qualifier(tendon, attribute).err();
                    self.fault_if_used = self.fault_if_used.take().or(fault);
                }
                "frictionloss" => attribute.set(&mut tendon.friction_loss)?,
                "stiffness" => self.unsupported.set_linear(attribute, &mut tendon.stiffness)?,
                "damping" => self.unsupported.set_linear(attribute, &mut tendon.damping)?,
                "armature" | "springyield" => self.unsupported.unless_zero(attribute)?,
                "tensionref" => attribute.ignore_keyword(&["mean", "first", "last"])?,
                "width" => {}
                _ => attribute.other(),
            }
            Ok(())
        });
    }

    /// Whether it exerts a force by itself, without an actuator or an equality.
    pub fn acts(&self) -> bool {
        let Tendon { stiffness, damping, friction_loss, .. } = self.tendon;
        [stiffness, damping, friction_loss] != [0.0; 3] || self.limit.applies() || !self.unsupported.is_empty()
    }

    /// The tendon of the element that was applied last.
    pub fn tendon(&self, element: &Element, compiler: &Compiler, names: &Names<'_>) -> Result<Tendon> {
        self.unsupported.refuse();
        self.fault_if_used.clone().map_or(Ok(()), Err)?;
        let points = element.children.iter();
        let path = if element.tag == "fixed" {
            TendonPath::Fixed(points.filter_map(|point| element.notes.keep(term(point, names))).collect())
        } else {
            TendonPath::Spatial(points.filter_map(|point| element.notes.keep(waypoint(point, names))).collect())
        };
        Ok(Tendon {
            name: element.name(),
            path,
            range: compiler.range(self.limit, element, ["limited", "range"])?,
            actuator_force_range: compiler.range(
                self.actuator_limit,
                element,
                ["actuatorfrclimited", "actuatorfrcrange"],
            )?,
            ..self.tendon.clone()
        })
    }
}

/// Sets an attribute that qualifies a limit, a spring or friction, and gives no force by itself.
fn set_qualifier(tendon: &mut Tendon, attribute: Attribute<'_>) -> Result<()> {
    match attribute.name {
        "margin" => attribute.set(&mut tendon.margin),
        "solreflimit" => attribute.set_leading(&mut tendon.limit_softness.solref),
        "solimplimit" => attribute.set_leading(&mut tendon.limit_softness.solimp),
        "solreffriction" => attribute.set_leading(&mut tendon.friction_softness.solref),
        "solimpfriction" => attribute.set_leading(&mut tendon.friction_softness.solimp),
        _ => {
            let lengths = if let Ok([one]) = attribute.array() { [one; 2] } else { attribute.array()? };
            tendon.spring_length = Some(lengths).filter(|&lengths| lengths != [-1.0; 2]);
            Ok(())
        }
    }
}

fn term(element: &Element, names: &Names<'_>) -> Result<(usize, f64)> {
    if element.tag != "joint" {
        return Err(element.error("is not supported in <fixed>"));
    }
    element.allow(&["joint", "coef"]);
    let [factor] = element.required("coef")?.array()?;
    Ok((names.joints.number(element.required("joint")?)?, factor))
}

fn waypoint(element: &Element, names: &Names<'_>) -> Result<Waypoint> {
    if let Some(capstan) = element.get("capstan")
        && !capstan.is_zero()?
    {
        capstan.refuse();
    }
    Ok(match element.tag.as_str() {
        "site" => {
            element.allow(&["site", "capstan"]);
            Waypoint::Site(names.sites.number(element.required("site")?)?)
        }
        "geom" => {
            element.allow(&["geom", "sidesite", "capstan"]);
            let geom = names.geoms.number(element.required("geom")?)?;
            Waypoint::Wrap { geom, side: names.sites.optional(element, "sidesite")? }
        }
        "pulley" => {
            element.allow(&["divisor"]);
            Waypoint::Pulley(element.required("divisor")?.array::<1>()?[0])
        }
        _ => return Err(element.error("is not supported in <spatial>")),
    })
}

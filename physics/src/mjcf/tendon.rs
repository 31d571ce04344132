//! Tendons, which are ignored if they exert no force and refused otherwise.

use super::Result;
use super::element::{Attribute, Element};
use super::settings::{Compiler, Limit};

/// The attributes that give a tendon a force unless they are zero.
const FORCES: [&str; 4] = ["stiffness", "damping", "armature", "frictionloss"];

/// A tendon as its class and its element leave it.
#[derive(Clone, Default)]
pub(super) struct TendonRecord<'a> {
    limit: Limit,
    /// Those of [`FORCES`] that are not zero.
    forces: [Option<Attribute<'a>>; 4],
}

impl<'a> TendonRecord<'a> {
    /// Takes over the element's attributes, apart from `others`.
    pub fn apply(&mut self, element: &'a Element, others: &[&str]) -> Result<()> {
        for attribute in element.attributes().filter(|attribute| !others.contains(&attribute.name)) {
            if let Some(index) = FORCES.iter().position(|&name| name == attribute.name) {
                self.forces[index] = attribute.numbers()?.iter().any(|&x| x != 0.0).then_some(attribute);
                continue;
            }
            match attribute.name {
                "range" => attribute.set_all(&mut self.limit.range)?,
                "limited" => self.limit.limited = attribute.switch()?,
                "width" | "margin" | "springlength" => {}
                "solreflimit" | "solimplimit" | "solreffriction" | "solimpfriction" => {}
                _ => attribute.other()?,
            }
        }
        Ok(())
    }

    /// Fails if an element that starts from this record exerts a force.
    pub fn ignore(&self, element: &'a Element, compiler: &Compiler) -> Result<()> {
        let mut record = self.clone();
        record.apply(element, &["name", "class"]).map_err(|mut error| {
            error.problem += " of a tendon";
            error
        })?;
        let limit = compiler.range(record.limit, element, ["limited", "range"])?.map(|_| "range");
        match record.forces.iter().flatten().map(|force| force.name).chain(limit).next() {
            Some(name) => Err(element.error(format_args!("is a tendon with `{name}`, which is not supported"))),
            None => Ok(()),
        }
    }
}

//! The `pair` element.

use super::Result;
use super::element::{Element, Unsupported};
use super::names::Names;
use crate::description::ContactPair;

/// A pair as its class and its element leave it.
#[derive(Clone)]
pub(super) struct PairRecord<'a> {
    pair: ContactPair,
    unsupported: Unsupported<'a>,
}

impl Default for PairRecord<'_> {
    fn default() -> Self {
        Self { pair: ContactPair::new([0; 2]), unsupported: Unsupported::default() }
    }
}

impl<'a> PairRecord<'a> {
    /// Takes over the element's attributes, apart from `others`.
    pub fn apply(&mut self, element: &'a Element, others: &[&str]) {
        let pair = &mut self.pair;
        element.each_attribute(others, &mut |attribute| {
            match attribute.name {
                "condim" => pair.condim = attribute.integer()?,
                "friction" => attribute.set_leading(&mut pair.friction)?,
                "margin" => attribute.set(&mut pair.margin)?,
                "gap" => attribute.set(&mut pair.gap)?,
                "solref" => attribute.set_leading(&mut pair.softness.solref)?,
                "solimp" => attribute.set_leading(&mut pair.softness.solimp)?,
                "solreffriction" => {
                    let mut solref = pair.friction_solref.unwrap_or_default();
                    attribute.set_leading(&mut solref)?;
                    pair.friction_solref = Some(solref).filter(|&solref| solref != [0.0; 2]);
                }
                "adhesion" => self.unsupported.unless_zero(attribute)?,
                _ => attribute.other(),
            }
            Ok(())
        });
        element.childless();
    }

    /// The pair of an element that starts from this record.
    pub fn pair(&self, element: &'a Element, names: &Names<'_>) -> Result<ContactPair> {
        let mut record = self.clone();
        record.apply(element, &["name", "class", "geom1", "geom2"]);
        record.unsupported.refuse();
        let geom = |attribute| names.geoms.number(element.required(attribute)?);
        Ok(ContactPair { name: element.name(), geoms: [geom("geom1")?, geom("geom2")?], ..record.pair })
    }
}

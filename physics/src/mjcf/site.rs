//! The `site` element.

use super::Result;
use super::element::Element;
use super::geom::between;
use super::settings::{Compiler, ORIENTATIONS};
use crate::description::Site;
use crate::source::ReadError;

/// A site as its class and its element leave it. Most sites are only drawn, so a fault counts only if it is used.
#[derive(Clone)]
pub(super) struct SiteRecord {
    site: std::result::Result<Site, Vec<ReadError>>,
    /// The pose that `fromto` gives, which wins over any other.
    stretched: Option<([f64; 3], [f64; 4])>,
}

impl Default for SiteRecord {
    fn default() -> Self {
        Self { site: Ok(Site::new([0.0; 3])), stretched: None }
    }
}

impl SiteRecord {
    /// Takes over the element's attributes.
    pub fn apply(&mut self, element: &Element, compiler: &Compiler) {
        let Ok(site) = &mut self.site else { return };
        let read = || -> Result<()> {
            element.allow(&[&["name", "class", "type", "size", "mesh", "pos", "fromto"][..], &ORIENTATIONS].concat());
            element.get("pos").map_or(Ok(()), |position| position.set_all(&mut site.position))?;
            site.orientation = compiler.orientation(element)?.unwrap_or(site.orientation);
            if let Some(from_to) = element.get("fromto") {
                let (position, orientation, _) = between(from_to)?;
                self.stretched = Some((position, orientation));
            }
            site.validate().map_err(|error| super::locate::invalid(element, &error.field, &error))
        };
        if let Err(faults) = element.notes.apart(read) {
            self.site = Err(faults);
        }
    }

    /// The site of an element that starts from this record.
    pub fn site(&self, element: &Element, compiler: &Compiler) -> std::result::Result<Site, Vec<ReadError>> {
        let mut record = self.clone();
        record.apply(element, compiler);
        let site = record.site?;
        let (position, orientation) = record.stretched.unwrap_or((site.position, site.orientation));
        Ok(Site { name: element.name(), position, orientation })
    }
}

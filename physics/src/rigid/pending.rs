//! What a description can say, and the simulation does not do.

use crate::description::Description;
use crate::error::{InvalidModel, require};

pub fn refuse(description: &Description) -> Result<(), InvalidModel> {
    let Description { bodies, .. } = description;
    let without = |is_used: bool, field: &str| require(!is_used, field, || "cannot be simulated".into());

    without(!description.pairs.is_empty(), "pairs")?;
    without(bodies.iter().flat_map(|body| &body.geoms).any(|geom| geom.gap < 0.0), "a negative gap")?;
    Ok(())
}

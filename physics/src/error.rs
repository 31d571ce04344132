//! What can be wrong with a model.

/// A model that cannot be simulated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{field}` {problem}")]
#[non_exhaustive]
pub struct InvalidModel {
    /// The path of the field, such as `balls[2].radius`.
    pub field: String,
    /// What is wrong with it.
    pub problem: String,
}

/// Fails unless `holds`.
pub(crate) fn require(holds: bool, field: impl ToString, problem: impl FnOnce() -> String) -> Result<(), InvalidModel> {
    if holds { Ok(()) } else { Err(InvalidModel { field: field.to_string(), problem: problem() }) }
}

/// Fails unless every number is finite and passes `test`, which `kind` describes.
pub(crate) fn require_numbers(
    numbers: &[f64],
    field: impl ToString,
    kind: &str,
    test: impl Fn(f64) -> bool,
) -> Result<(), InvalidModel> {
    let bad = numbers.iter().find(|&&number| !(number.is_finite() && test(number)));
    require(bad.is_none(), field, || format!("must be {kind}, but is {}", bad.copied().unwrap_or_default()))
}

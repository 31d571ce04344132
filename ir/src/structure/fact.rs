//! What is known of a value before any sample has run.

use super::InputSet;

#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// The same in all samples, as the bits of an `f64`.
    Real(u64),
    Int(i64),
    Mask(bool),
    Affine(Form),
    /// Anything that only these inputs, and the draws, can change.
    Varies(InputSet),
}

/// `scale·sum + offset`, where `sum` is an input or a linear combination of several.
#[derive(Clone, Debug, PartialEq)]
pub struct Form {
    /// The inputs have the first numbers.
    pub sum: usize,
    pub scale: f64,
    pub offset: f64,
    pub inputs: InputSet,
}

impl Fact {
    pub fn real(value: f64) -> Self {
        Self::Real(value.to_bits())
    }

    /// A value that is not known, though no input can change it.
    pub fn unknown() -> Self {
        Self::Varies(InputSet::default())
    }

    pub fn as_real(&self) -> Option<f64> {
        if let Self::Real(bits) = *self { Some(f64::from_bits(bits)) } else { None }
    }

    /// It as an index below `len`, if it is known to be one.
    pub fn as_index(&self, len: usize) -> Option<usize> {
        if let Self::Int(index) = *self { usize::try_from(index).ok().filter(|&index| index < len) } else { None }
    }
}

//! NVIDIA's driver and its compiler NVRTC, which are both loaded at run time.

mod card;
mod driver;
mod library;
mod module;
mod nvrtc;
mod search;

use std::fmt;

pub use card::Card;
pub use driver::{Driver, Properties};
pub(super) use module::Module;
pub use nvrtc::{Nvrtc, Target, Toolchain};
pub use search::{Search, look_in_packages};

/// A version of CUDA, or a compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[doc(hidden)]
pub struct Version {
    pub major: i32,
    pub minor: i32,
}

impl Version {
    /// The oldest driver and NVRTC that are used.
    const OLDEST: Self = Self::new(12, 0);

    #[doc(hidden)]
    pub const fn new(major: i32, minor: i32) -> Self {
        Self { major, minor }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

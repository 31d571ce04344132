//! The instruction sets, and the number types that each one runs.

use fearless_simd::Level;

use crate::backend::Packed;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use crate::backends::lanes::Lanes;

/// The instructions that a loss runs on. Results do not depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Width {
    /// One sample at a time.
    Scalar,
    /// Registers of 128 bits, on Arm.
    Neon,
    /// Registers of 256 bits.
    Avx2,
    /// Registers of 512 bits, as on Ice Lake, Zen 4 and later.
    Avx512,
}

/// Code that is generic over the `f64` lanes of a width.
pub trait Kernel {
    type Output;

    fn run<P: Packed>(self) -> Self::Output;
}

macro_rules! dispatch {
    ($width:expr, $kernel:expr, $float:ty) => {
        match $width {
            #[cfg(avx512)]
            Width::Avx512 if $width.is_available() => $kernel.run::<Lanes<fearless_simd::Avx512, $float, 2>>(),
            #[cfg(target_arch = "x86_64")]
            Width::Avx2 if $width.is_available() => $kernel.run::<Lanes<fearless_simd::Avx2, $float, 2>>(),
            #[cfg(target_arch = "aarch64")]
            Width::Neon if $width.is_available() => $kernel.run::<Lanes<fearless_simd::Neon, $float, 2>>(),
            _ => $kernel.run::<$float>(),
        }
    };
}

impl Width {
    /// The widths that this CPU has, from the narrowest.
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Scalar, Self::Neon, Self::Avx2, Self::Avx512].into_iter().filter(|width| width.is_available())
    }

    /// The widest that this CPU has.
    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self::Scalar)
    }

    /// Whether this CPU has it.
    pub fn is_available(self) -> bool {
        match self {
            Self::Scalar => true,
            #[cfg(avx512)]
            Self::Avx512 => Level::new().as_avx512().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Level::new().as_avx2().is_some(),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => Level::new().as_neon().is_some(),
            _ => false,
        }
    }

    /// Runs `kernel` on two registers of this width, or on scalars if the CPU lacks it.
    #[inline(always)]
    pub(crate) fn dispatch<K: Kernel>(self, kernel: K) -> K::Output {
        dispatch!(self, kernel, f64)
    }

    /// [`dispatch`](Self::dispatch), in either precision.
    pub(crate) fn dispatch_in<K: Kernel>(self, precision: super::Precision, kernel: K) -> K::Output {
        match precision {
            super::Precision::F32 => dispatch!(self, kernel, f32),
            super::Precision::F64 => self.dispatch(kernel),
        }
    }
}

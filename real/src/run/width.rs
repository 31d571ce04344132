//! The instruction sets, and the number types that each one runs.

use fearless_simd::Level;

use super::Precision;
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

/// Code that is generic over the number type. Values run on `Wide`; derivatives, which need more registers for each
/// number, run on `Narrow`.
pub trait Kernel {
    type Output;

    fn run<Wide: Packed, Narrow: Packed>(self) -> Self::Output;
}

macro_rules! dispatch {
    ($width:expr, $kernel:expr, $float:ty, $registers:literal) => {{
        let level = Level::new();
        match $width {
            #[cfg(avx512)]
            Width::Avx512 if level.as_avx512().is_some() => $kernel
                .run::<Lanes<fearless_simd::Avx512, $float, $registers>, Lanes<fearless_simd::Avx512, $float, 1>>(),
            #[cfg(target_arch = "x86_64")]
            Width::Avx2 if level.as_avx2().is_some() => {
                $kernel.run::<Lanes<fearless_simd::Avx2, $float, $registers>, Lanes<fearless_simd::Avx2, $float, 1>>()
            }
            #[cfg(target_arch = "aarch64")]
            Width::Neon if level.as_neon().is_some() => {
                $kernel.run::<Lanes<fearless_simd::Neon, $float, $registers>, Lanes<fearless_simd::Neon, $float, 1>>()
            }
            _ => $kernel.run::<$float, $float>(),
        }
    }};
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

    #[inline(always)]
    pub(crate) fn dispatch<K: Kernel>(self, precision: Precision, kernel: K) -> K::Output {
        match precision {
            Precision::F32 => dispatch!(self, kernel, f32, 2),
            Precision::F64 => self.dispatch_double(kernel),
        }
    }

    #[inline(always)]
    pub(crate) fn dispatch_double<K: Kernel>(self, kernel: K) -> K::Output {
        dispatch!(self, kernel, f64, 2)
    }
}

//! Where the samples go. A sample's noise depends only on the seed and its index.

pub(crate) mod chunk;
pub(crate) mod lattice;
pub(crate) mod mixture;
pub(crate) mod sobol;

use std::fmt;
use std::str::FromStr;

use lattice::Lattice;
use mollifier_real::run::{fill_uniform, philox};

use crate::groups::GROUPS;
use crate::noise::{Family, Perturbation};
use crate::{Error, Result};

/// How the samples are placed. Unless you choose, the executor takes the best for the loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sampler {
    /// Each sample is drawn by itself.
    Independent,
    /// Samples come in pairs `x ± σz`, which share their inner random numbers.
    Mirrored,
    /// A few independent randomizations of evenly spread points.
    Qmc,
}

impl Sampler {
    const ALL: [Self; 3] = [Self::Independent, Self::Mirrored, Self::Qmc];

    /// The name in flags and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Independent => "independent",
            Self::Mirrored => "mirrored",
            Self::Qmc => "qmc",
        }
    }

    /// Evenly spread points gain nothing where there are too few for the dimension: see `benches/samplers.rs`.
    pub(crate) fn best(samples: u64, perturbation: &Perturbation) -> Self {
        let dimensions = perturbation.dimensions() as u64;
        let enough = match dimensions {
            ..=2 => 32,
            3..=12 => 32 * dimensions,
            13..=256 => dimensions * (dimensions / 2).max(64),
            _ => u64::MAX,
        };
        match samples {
            _ if samples >= enough => Self::Qmc,
            4.. if perturbation.family.is_symmetric => Self::Mirrored,
            _ => Self::Independent,
        }
    }
}

impl fmt::Display for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Sampler {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|sampler| sampler.name() == name).ok_or_else(|| {
            Error::invalid(
                format!("sampler `{name}`"),
                format!("is unknown; use {}", Self::ALL.map(Self::name).join(", ")),
            )
        })
    }
}

/// The source of a unit's noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pattern {
    Random,
    /// A shifted grid in one dimension.
    Line,
    /// A shifted lattice in two.
    Disc(Lattice),
    Sobol,
}

/// Tags the second word of a position, so that different uses of one key never meet.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Noise,
    Shift,
    Stream,
    Part,
    Uniform,
    Mixture,
    Rotation,
}

impl Purpose {
    pub const fn at(self, index: u64) -> u64 {
        (self as u64) << 56 | index
    }
}

/// More samples than this would take years, and would overflow the counts of cost.
const MOST_SAMPLES: u64 = 1 << 44;

/// The samples of one plan. Unit `u` belongs to group `u mod groups`, and is one sample or a mirrored pair.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Design {
    pub sampler: Sampler,
    pub pattern: Pattern,
    pub key: u64,
    pub units: u64,
    pub members: usize,
    pub groups: usize,
    pub dimensions: usize,
    pub family: &'static Family,
}

impl Design {
    pub fn new(sampler: Sampler, samples: u64, perturbation: &Perturbation, is_noisy: bool, key: u64) -> Result<Self> {
        let dimensions = perturbation.dimensions();
        let family = perturbation.family;
        if !family.is_symmetric && sampler == Sampler::Mirrored {
            let reason = format!("needs symmetric noise; with `{}` noise use independent or qmc", family.name);
            return Err(Error::unsupported("the mirrored sampler", reason));
        }
        // A noisy loss needs pairs, which share their draws. With one input, a replicate's error takes only a few
        // values, so an honest error bar needs many replicates. The weights of the lattices are the Gaussian's.
        let (pattern, members, most_groups) = match (sampler, dimensions) {
            (Sampler::Independent, _) => (Pattern::Random, 1, GROUPS),
            (Sampler::Mirrored, _) => (Pattern::Random, 2, GROUPS),
            (Sampler::Qmc, 1) if family.is_gaussian() => (Pattern::Line, 1 + usize::from(is_noisy), 32),
            (Sampler::Qmc, 2) if family.is_gaussian() && !is_noisy => (Pattern::Disc(Lattice::default()), 1, 4),
            (Sampler::Qmc, _) => {
                (Pattern::Sobol, 1 + usize::from(family.is_symmetric), if dimensions == 1 { 32 } else { 8 })
            }
        };
        if samples < 2 * members as u64 {
            let problem = format!("must be at least {} with the {sampler} sampler, but is {samples}", 2 * members);
            return Err(Error::invalid("samples", problem));
        }
        if samples > MOST_SAMPLES {
            return Err(Error::invalid("samples", format!("must be at most {MOST_SAMPLES}, but is {samples}")));
        }
        let mut units = samples / members as u64;
        let mut groups = units.min(most_groups as u64) as usize;
        if pattern != Pattern::Random {
            groups = 1 << groups.ilog2();
            units -= units % groups as u64;
        }
        let pattern =
            if let Pattern::Disc(_) = pattern { Pattern::Disc(Lattice::new(units / groups as u64)) } else { pattern };
        Ok(Self { sampler, pattern, key, units, members, groups, dimensions, family })
    }

    pub fn samples(&self) -> u64 {
        self.units * self.members as u64
    }

    pub fn samples_in(&self, group: usize) -> u64 {
        (self.units - group as u64).div_ceil(self.groups as u64) * self.members as u64
    }

    /// The points of each replicate.
    pub fn replicate_len(&self) -> u64 {
        self.units / self.groups as u64
    }

    /// Writes the noise and the weights of the units from `first` on. `z` has a row for each dimension, and a spare one
    /// if they are odd.
    pub fn fill(&self, first: u64, z: &mut [f64], weights: &mut [f64]) {
        match self.pattern {
            Pattern::Line => return lattice::fill_line(self, first, z, weights),
            Pattern::Disc(lattice) => return lattice::fill_disc(self, lattice, first, z, weights),
            Pattern::Random | Pattern::Sobol => weights.fill(1.0),
        }
        for (pair, rows) in z.chunks_exact_mut(2 * weights.len()).enumerate() {
            let (u, v) = rows.split_at_mut(weights.len());
            if self.pattern == Pattern::Sobol {
                sobol::fill(self, 2 * pair, first, u);
                sobol::fill(self, 2 * pair + 1, first, v);
            } else {
                fill_uniform(self.key, first, Purpose::Noise.at(pair as u64), u, v);
            }
            (self.family.sample)(u, v);
        }
    }
}

/// Any odd number would do; consecutive units then have distinct keys.
pub(crate) const STREAM_STRIDE: u64 = 0xD6E8_FEB8_6659_FD93;

/// The keys of the inner random streams of the units from `first` on.
pub(crate) fn streams(key: u64, first: u64) -> impl Iterator<Item = u64> {
    let base = philox(key, 0, Purpose::Stream.at(0)).0;
    (first..).map(move |unit| base.wrapping_add(unit.wrapping_mul(STREAM_STRIDE)))
}

//! The source and the launch parameters of the fused kernel, and reading its result.

use mollifier_real::Precision;
use mollifier_real::run::{DIRECTIONS, Mode};
use nalgebra::DMatrix;

use super::device_loss::DeviceLoss;
use super::kernel::{Frame, Kernel, THREADS};
use super::loaded::Loaded;
use super::origin::Origin;
use crate::Result;
use crate::accelerator::{Launch, Outcome};
use crate::concentration::Concentration;
use crate::groups::GROUPS;
use crate::moments::Sums;
use crate::noise::{Family, Perturbation};
use crate::sampler::lattice::{DISC_VARIANCE, LINE_SCALE, Lattice};
use crate::sampler::{Design, Pattern, Purpose, STREAM_STRIDE, sobol, streams};

/// Each thread keeps its own sums, so their number is limited.
const MOST_ROWS: usize = 1 << 13;
const MOST_FITTED: usize = 16;
/// The first, the second and the fourth.
const POWERS: usize = 3;
/// A thread takes several units only where that leaves this many blocks, which fill a large GPU.
const AMPLE_BLOCKS: u64 = 512;
/// Adding up a block's threads takes about as long as one cheap round, so more rounds than this gain nothing.
const MOST_ROUNDS: f64 = 64.0;
/// No launch is shorter than one block, whose threads therefore stop at about so many operations: some milliseconds.
const MOST_THREAD_OPERATIONS: f64 = (1 << 20) as f64;
/// Those of one coordinate of the noise.
const NOISE_OPERATIONS: f64 = 200.0;

/// What the source depends on. Everything else is a parameter of the launch.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    inputs: usize,
    precision: Precision,
    macros: Vec<(&'static str, usize)>,
}

/// The units of one launch.
#[derive(Clone, Copy)]
struct Stretch {
    first_unit: u64,
    blocks: usize,
    rounds: usize,
}

impl Launch<'_> {
    fn products(&self) -> usize {
        if self.plan.products { self.design.dimensions.pow(2) } else { 0 }
    }

    /// The lists of terms whose spread is measured: for each output, the units' means and the pairs' odd parts. With
    /// gradients there are none, since those of the derivatives would be missing.
    fn spreads(&self) -> usize {
        if self.plan.score && !self.plan.gradients { 2 * self.layout.outputs } else { 0 }
    }

    /// The first row of their powers.
    fn powers(&self) -> usize {
        self.layout.width + self.products()
    }

    /// The first row that holds least values. It has the first failing sample, or −1 if a tape was too short. Then come
    /// each output and its negative.
    fn minima(&self) -> usize {
        self.powers() + POWERS * self.spreads()
    }

    /// The first row of the negated largest terms.
    fn largest(&self) -> usize {
        self.minima() + 1 + 2 * self.layout.outputs
    }

    fn rows(&self) -> usize {
        self.largest() + self.spreads()
    }

    /// Whether the kernel can sum the plan. A control beside gradients is that of a check, which needs their spreads.
    pub(crate) fn can_be_fused(&self) -> bool {
        let plan = self.plan;
        let has_own_noise = !plan.centers.is_empty() || plan.widening.is_some();
        let is_too_wide = self.rows() > MOST_ROWS || plan.products && self.design.dimensions > MOST_FITTED;
        !(has_own_noise || is_too_wide || plan.gradients && plan.control.is_some())
    }

    /// The numbers in the result, and in each block's sums.
    fn cells(&self) -> usize {
        self.rows() * GROUPS
    }

    /// How many units each thread takes, if a unit's runs of the loss have so many `operations`. The order of the sums
    /// follows from it, so it must not depend on the device.
    fn rounds(&self, operations: f64) -> usize {
        let each = operations + NOISE_OPERATIONS * self.design.dimensions as f64;
        let most = (MOST_THREAD_OPERATIONS / each).clamp(1.0, MOST_ROUNDS) as u64;
        (self.design.units / (AMPLE_BLOCKS * THREADS as u64)).clamp(1, most) as usize
    }

    pub(super) fn variant(&self) -> Variant {
        let (plan, layout) = (self.plan, self.layout);
        let macros = vec![
            ("FAMILY", Family::ALL.iter().take_while(|&&family| family != self.design.family).count()),
            ("ROTATES", self.design.family.has_bounded_score.into()),
            ("DIMENSIONS", self.design.dimensions),
            ("OUTPUTS", layout.outputs),
            ("EVALUATES", self.evaluates.into()),
            ("SCORE", plan.score.into()),
            ("GRADIENTS", plan.gradients.into()),
            ("DIFFERENCES", plan.step.is_some().into()),
            ("FIT", plan.products.into()),
            ("CONTROL", plan.control.is_some().into()),
            ("NOISE", layout.noise),
            ("SCORES", layout.score),
            ("SLOPES", layout.slopes),
            ("PRODUCTS", layout.width),
            ("SPREADS", (self.spreads() > 0).into()),
            ("POWERS", self.powers()),
            ("LARGEST", self.largest()),
            ("MINIMA", self.minima()),
            ("ROWS", self.rows()),
        ];
        Variant { inputs: self.perturbation.inputs(), precision: self.precision, macros }
    }

    pub(super) fn kernel(&self, variant: &Variant, loss: Option<&DeviceLoss>) -> Kernel {
        let sizes = [
            ("PASSES", loss.map_or(1, |loss| loss.passes)),
            ("GROUPS", GROUPS),
            ("DIRECTIONS", DIRECTIONS),
            ("REVERSE", loss.is_some_and(|loss| loss.mode == Some(Mode::Reverse)).into()),
            ("SOBOL_DIMENSIONS", sobol::DIMENSIONS),
            ("SOBOL_DEPTH", sobol::DEPTH),
        ];
        let words = [
            ("NOISE_TAG", Purpose::Noise.at(0)),
            ("SHIFT_TAG", Purpose::Shift.at(0)),
            ("ROTATION_TAG", Purpose::Rotation.at(0)),
            ("STREAM_STRIDE", STREAM_STRIDE),
        ];
        let mut text: String = words.iter().map(|(name, value)| format!("#define {name} {value}ull\n")).collect();
        text += &format!("#define LINE_SCALE {LINE_SCALE:?}\n#define DISC_VARIANCE {DISC_VARIANCE:?}\n");
        let Family { sample_in_c, score_in_c, .. } = self.design.family;
        text += &format!("DEVICE void family_sample(double *u, double *v) {{ {sample_in_c} }}\n");
        text += &format!("DEVICE double family_score(double z) {{ {score_in_c} }}\n");
        text += include_str!("fused.cu");
        let frame = Frame {
            macros: [&variant.macros[..], &sizes].concat(),
            text,
            entries: self.rows() + self.design.dimensions + 1 + 2 * self.layout.outputs,
            integers: sobol::DIRECTIONS.as_flattened().iter().map(|word| word.cast_signed()).collect(),
            precision: self.precision,
        };
        Kernel { finishes: true, ..frame.around(loss, self.perturbation.inputs(), self.layout.outputs) }
    }

    /// The words of a launch, after earlier ones that gave the `totals`.
    fn parameters(&self, stretch: Stretch, tape: usize, origins: &[Origin], totals: &[f64]) -> Vec<u64> {
        const TOTALS: usize = 3;
        let (design, Perturbation { center, sigma, active, factor, .. }) = (self.design, self.perturbation);
        let (pattern, lattice) = match design.pattern {
            Pattern::Random => (0, Lattice::default()),
            Pattern::Line => (1, Lattice::default()),
            Pattern::Disc(lattice) => (2, lattice),
            Pattern::Sobol => (3, Lattice::default()),
        };
        let mut words = vec![
            stretch.first_unit,
            stretch.rounds as u64,
            stretch.blocks as u64,
            0,
            tape as u64,
            design.key,
            streams(design.key, 0).next().unwrap_or_default(),
            design.units,
            design.members as u64,
            design.groups.ilog2().into(),
            pattern,
            factor.is_some().into(),
            self.lap_limit.min(i64::MAX as u64),
            self.plan.step.unwrap_or(0.0).to_bits(),
        ];
        words.extend([lattice.along, lattice.across].as_flattened().iter().map(|step| step.cast_unsigned()));
        words.extend(origins.iter().flat_map(|origin| [origin.shift, origin.scale].map(f64::to_bits)));
        words.extend(center.iter().chain(sigma).map(|number| number.to_bits()));
        words.extend(active.iter().map(|&j| j as u64));
        let controls = self.plan.control.iter().flat_map(|gradient| gradient.chunks(center.len()));
        let mut slopes: Vec<f64> = controls.flat_map(|gradient| self.perturbation.to_noise(gradient)).collect();
        slopes.resize(self.layout.outputs * design.dimensions, 0.0);
        words.extend(slopes.iter().chain(factor.iter().flatten()).map(|number| number.to_bits()));
        if !totals.is_empty() {
            words[TOTALS] = words.len() as u64;
            words.extend(totals.iter().map(|total| total.to_bits()));
        }
        words
    }

    /// Sums the plan in short launches of its `kernel`, up to the first in which a sample fails.
    pub(super) fn sum_with(&self, kernel: &mut Loaded, origins: &[Origin]) -> Result<Outcome> {
        let differences = if self.plan.step.is_some() { 2 * self.design.dimensions } else { 1 };
        let rounds = self.rounds(kernel.operations * (differences * self.design.members) as f64);
        let block_units = (rounds * THREADS) as u64;
        let mut totals = Vec::new();
        let mut done = 0;
        while done < self.design.units {
            let left = self.design.units - done;
            let blocks = kernel.next_blocks(left.div_ceil(block_units), rounds, self.cells())?;
            let mut cells = vec![0.0; self.cells()];
            let parameters =
                self.parameters(Stretch { first_unit: done, blocks, rounds }, kernel.tape, origins, &totals);
            kernel.launch(&parameters, blocks, rounds, &mut cells)?;
            let ended = cells[self.minima() * GROUPS..][..GROUPS].iter().copied().fold(f64::INFINITY, f64::min);
            if ended < 0.0 {
                kernel.lengthen_tape()?;
                continue;
            }
            if ended.is_finite() {
                return Ok(Outcome::Failed(ended as u64));
            }
            totals = cells;
            let units = left.min(blocks as u64 * block_units);
            done += units;
            (self.count)(units)?;
        }
        Ok(self.read(&totals, origins))
    }

    fn read(&self, cells: &[f64], origins: &[Origin]) -> Outcome {
        let rows = cells.as_chunks::<GROUPS>().0;
        let layout = self.layout;
        let Design { dimensions, units, members, .. } = self.design;
        let least = |row: usize| rows[row].into_iter().fold(f64::INFINITY, f64::min);
        let total = |row: usize| rows[row].iter().sum();
        let product = |i: usize, j: usize| total(layout.width + i * dimensions + j);
        let products = self.plan.products.then(|| DMatrix::from_fn(dimensions, dimensions, product));
        let mut sums = Sums { rows: rows[..layout.width].to_vec(), products, ..Sums::zeros(layout) };
        let mut shifts: Vec<f64> = origins.iter().map(|origin| origin.shift).collect();
        for (k, origin) in origins.iter().enumerate() {
            let lowest = least(self.minima() + 1 + 2 * k);
            let is_constant = lowest == -least(self.minima() + 2 + 2 * k);
            sums.varied |= !is_constant;
            // The shift has the CPU's rounding, so a constant output may have left errors where the CPU has zeros.
            let is_zero = is_constant && self.plan.control.is_none();
            if is_zero {
                let scored = (layout.slopes - layout.score) / layout.outputs;
                shifts[k] = lowest;
                sums.rows[1 + k].fill(0.0);
                sums.rows[layout.score + k * scored..][..scored].fill([0.0; GROUPS]);
            }
            let spread = |list: usize| {
                let largest = if is_zero { 0.0 } else { -least(self.largest() + list) };
                let powers = [0, 1, 2].map(|power| total(self.powers() + POWERS * list + power));
                Concentration::from_powers(units as f64, largest, powers, origin.scale)
            };
            if self.spreads() > 0 {
                sums.spreads.values.push(spread(2 * k));
                // A single sample is scored against the mean value.
                sums.spreads.scored.push(spread(2 * k + members - 1));
            }
        }
        Outcome::Summed(sums, shifts)
    }
}

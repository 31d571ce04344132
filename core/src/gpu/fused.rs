//! The source and the launch parameters of the fused kernel, and reading its result.

use mollifier_real::Precision;
use mollifier_real::run::{DIRECTIONS, Mode};
use nalgebra::DMatrix;

use super::device_loss::DeviceLoss;
use super::kernel::{Frame, Kernel, THREADS};
use super::loaded::Loaded;
use crate::accelerator::{Launch, Outcome};
use crate::groups::GROUPS;
use crate::moments::Sums;
use crate::noise::{Family, Perturbation};
use crate::sampler::lattice::{DISC_VARIANCE, LINE_SCALE, Lattice};
use crate::sampler::{Pattern, Purpose, STREAM_STRIDE, sobol, streams};
use crate::{Error, Result};

/// Each thread keeps its own sums, so their number is limited.
const MOST_ROWS: usize = 1 << 13;
const MOST_FITTED: usize = 16;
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

impl Launch<'_> {
    fn products(&self) -> usize {
        if self.plan.products { self.design.dimensions.pow(2) } else { 0 }
    }

    /// The first row that holds least values: the first failing sample, or −1 if a tape was too short, then each output and its negative.
    fn minima(&self) -> usize {
        self.layout.width + self.products()
    }

    fn rows(&self) -> usize {
        self.minima() + 1 + 2 * self.layout.outputs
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

    pub(super) fn variant(&self) -> Result<Variant> {
        let (plan, layout) = (self.plan, self.layout);
        if plan.products && self.design.dimensions > MOST_FITTED {
            let reason = format!("runs on a GPU for at most {MOST_FITTED} inputs; use `score`, or the CPU");
            return Err(Error::unsupported("`least-squares`", reason));
        }
        if self.rows() > MOST_ROWS {
            let reason = format!("needs {} sums, and a GPU keeps at most {MOST_ROWS}; use the CPU", self.rows());
            return Err(Error::unsupported("this estimate", reason));
        }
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
            ("MINIMA", self.minima()),
            ("ROWS", self.rows()),
        ];
        Ok(Variant { inputs: self.perturbation.inputs(), precision: self.precision, macros })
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
            entries: self.rows() + self.design.dimensions + 1,
            integers: sobol::DIRECTIONS.as_flattened().iter().map(|word| word.cast_signed()).collect(),
            precision: self.precision,
        };
        frame.around(loss, self.perturbation.inputs(), self.layout.outputs)
    }

    /// The words of a launch from `first_unit` on, after earlier ones that gave the `totals`.
    fn parameters(&self, first_unit: u64, rounds: usize, tape: usize, totals: &[f64]) -> Vec<u64> {
        const TOTALS: usize = 2;
        let (design, Perturbation { center, sigma, active, factor, .. }) = (self.design, self.perturbation);
        let (pattern, lattice) = match design.pattern {
            Pattern::Random => (0, Lattice::default()),
            Pattern::Line => (1, Lattice::default()),
            Pattern::Disc(lattice) => (2, lattice),
            Pattern::Sobol => (3, Lattice::default()),
        };
        let mut words = vec![
            first_unit,
            rounds as u64,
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
    pub(super) fn sum_with(&self, kernel: &mut Loaded) -> Result<Outcome> {
        let differences = if self.plan.step.is_some() { 2 * self.design.dimensions } else { 1 };
        let rounds = self.rounds(kernel.operations * (differences * self.design.members) as f64);
        let block_units = (rounds * THREADS) as u64;
        let mut totals = Vec::new();
        let mut done = 0;
        while done < self.design.units {
            let left = self.design.units - done;
            let blocks = kernel.next_blocks(left.div_ceil(block_units), rounds, self.cells())?;
            let mut cells = vec![0.0; self.cells()];
            kernel.launch(&self.parameters(done, rounds, kernel.tape, &totals), blocks, rounds, &mut cells)?;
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
        Ok(self.read(&totals))
    }

    fn read(&self, cells: &[f64]) -> Outcome {
        let (rows, layout, dimensions) = (cells.as_chunks::<GROUPS>().0, self.layout, self.design.dimensions);
        let least = |row: usize| rows[self.minima() + row].into_iter().fold(f64::INFINITY, f64::min);
        let product = |i: usize, j: usize| rows[layout.width + i * dimensions + j].iter().sum();
        let products = self.plan.products.then(|| DMatrix::from_fn(dimensions, dimensions, product));
        let (mut sums, mut shifts) =
            (Sums { rows: rows[..layout.width].to_vec(), products, ..Sums::zeros(layout) }, vec![0.0; layout.outputs]);
        for (k, shift) in shifts.iter_mut().enumerate() {
            let is_constant = least(1 + 2 * k) == -least(2 + 2 * k);
            sums.varied |= !is_constant;
            // The kernel subtracts no shift, so a constant output has left rounding errors where the CPU has zeros.
            if is_constant && self.plan.control.is_none() {
                let scored = (layout.slopes - layout.score) / layout.outputs;
                (*shift, sums.rows[1 + k]) = (least(1 + 2 * k), [0.0; GROUPS]);
                sums.rows[layout.score + k * scored..][..scored].fill([0.0; GROUPS]);
            }
        }
        Outcome::Summed(sums, shifts)
    }
}

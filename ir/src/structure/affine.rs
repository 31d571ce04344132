//! Affine forms of the inputs, and the conditions on them.

use std::collections::{BTreeMap, BTreeSet};

use super::InputSet;
use super::fact::{Fact, Form};
use crate::{Binary, Condition};

/// An input with more margins of its own is not cut into intervals by them, since those would be too short to matter.
const MOST_MARGINS_OF_AN_INPUT: usize = 64;
/// Margins in several inputs are kept until they have this many coefficients in all.
const MOST_COEFFICIENTS: usize = 1 << 20;

/// `Σ coefficient·input + offset`, which a comparison holds against 0 or of which the floor is taken.
#[derive(Clone, Debug, PartialEq)]
pub struct Margin {
    pub condition: Condition,
    pub coefficients: Vec<(usize, f64)>,
    pub offset: f64,
}

/// The conditions with affine margins that some sample might meet.
#[derive(Clone, Debug, Default)]
pub struct Affine {
    pub margins: Vec<Margin>,
    /// For each input, whether it can reach the outputs other than through those margins in which it stands alone.
    pub is_direct: Vec<bool>,
    /// For each input, the largest constant that was added to it. Its margins are only as exact as that leaves them.
    pub largest_offsets: Vec<f64>,
}

/// The forms of one run. A sum of two forms points to them, so that a long sum takes linear time.
pub struct Forms {
    inputs: usize,
    /// The parts of each sum of several inputs, with their coefficients.
    parts: Vec<[(usize, f64); 2]>,
    /// For each input and sum, whether anything but its own conditions has read it.
    is_direct: Vec<bool>,
    largest_offsets: Vec<f64>,
    /// The sum, whether its floor is taken, and the bits of the scale and the offset.
    conditions: BTreeSet<(usize, bool, [u64; 2])>,
}

impl Forms {
    pub fn new(inputs: usize) -> Self {
        Self {
            inputs,
            parts: Vec::new(),
            is_direct: vec![false; inputs],
            largest_offsets: vec![0.0; inputs],
            conditions: BTreeSet::new(),
        }
    }

    pub fn input(index: usize) -> Fact {
        Fact::Affine(Form { sum: index, scale: 1.0, offset: 0.0, inputs: InputSet::of(index..index + 1) })
    }

    /// The inputs that can change `fact`, for an operation whose result is not affine in it.
    pub fn read(&mut self, fact: &Fact) -> InputSet {
        match fact {
            Fact::Affine(form) => {
                self.make_direct(form.sum);
                form.inputs.clone()
            }
            Fact::Varies(inputs) => inputs.clone(),
            Fact::Real(_) | Fact::Int(_) | Fact::Mask(_) => InputSet::default(),
        }
    }

    /// Any input, for an index that is not known.
    pub fn read_any_input(&mut self) -> InputSet {
        self.is_direct[..self.inputs].fill(true);
        InputSet::of(0..self.inputs)
    }

    fn make_direct(&mut self, sum: usize) {
        if self.is_direct[sum] {
            return;
        }
        let mut open = vec![sum];
        while let Some(sum) = open.pop() {
            if !std::mem::replace(&mut self.is_direct[sum], true) && sum >= self.inputs {
                open.extend(self.parts[sum - self.inputs].map(|(part, _)| part));
            }
        }
    }

    /// One of two facts, as something that the inputs `control` can change decides.
    pub fn join(&mut self, a: &Fact, b: &Fact, control: &InputSet) -> Fact {
        // Two values that vary with the same inputs need not be the same.
        if a == b && !matches!(a, Fact::Varies(_)) {
            return a.clone();
        }
        Fact::Varies(self.read(a).union(&self.read(b)).union(control))
    }

    /// The result of an operation, if that is affine.
    pub fn binary(&mut self, op: Binary, a: &Fact, b: &Fact) -> Option<Form> {
        let changed = |form: &Form, factor: f64, added: f64| Form {
            scale: factor * form.scale,
            offset: factor * form.offset + added,
            ..form.clone()
        };
        let sign = if op == Binary::Sub { -1.0 } else { 1.0 };
        let form = match (op, a, b) {
            (Binary::Add | Binary::Sub, Fact::Affine(a), Fact::Affine(b)) => self.add(a, &changed(b, sign, 0.0)),
            (Binary::Add | Binary::Sub, Fact::Affine(a), b) => changed(a, 1.0, sign * b.as_real()?),
            (Binary::Add | Binary::Sub, a, Fact::Affine(b)) => changed(b, sign, a.as_real()?),
            (Binary::Mul, Fact::Affine(form), factor) | (Binary::Mul, factor, Fact::Affine(form)) => {
                changed(form, factor.as_real()?, 0.0)
            }
            (Binary::Div, Fact::Affine(a), b) => changed(a, b.as_real()?.recip(), 0.0),
            _ => return None,
        };
        if let Some(largest) = self.largest_offsets.get_mut(form.sum).filter(|_| form.scale.is_normal()) {
            *largest = largest.max((form.offset / form.scale).abs());
        }
        (form.scale.is_normal() && form.offset.is_finite()).then_some(form)
    }

    fn add(&mut self, a: &Form, b: &Form) -> Form {
        let offset = a.offset + b.offset;
        if a.sum == b.sum {
            return Form { scale: a.scale + b.scale, offset, ..a.clone() };
        }
        self.parts.push([(a.sum, a.scale), (b.sum, b.scale)]);
        self.is_direct.push(false);
        Form { sum: self.is_direct.len() - 1, scale: 1.0, offset, inputs: a.inputs.union(&b.inputs) }
    }

    /// Notes a condition with this margin, and gives the fact of its outcome.
    pub fn condition(&mut self, condition: Condition, margin: Form) -> Fact {
        // All comparisons with one boundary get one margin.
        let size = if condition == Condition::Floor { 1.0 } else { margin.scale };
        let line = [margin.scale / size, margin.offset / size + 0.0].map(f64::to_bits);
        self.conditions.insert((margin.sum, condition == Condition::Floor, line));
        if margin.sum >= self.inputs {
            self.make_direct(margin.sum);
        }
        Fact::Varies(margin.inputs)
    }

    /// The coefficients of a sum, and how many steps it took to find them.
    fn coefficients(&self, sum: usize, scale: f64) -> (Vec<(usize, f64)>, usize) {
        let mut open = BTreeMap::from([(sum, scale)]);
        let mut steps = 1;
        while let Some(entry) = open.last_entry().filter(|entry| *entry.key() >= self.inputs) {
            let (sum, weight) = entry.remove_entry();
            for (part, coefficient) in self.parts[sum - self.inputs] {
                *open.entry(part).or_default() += weight * coefficient;
            }
            steps += 1;
        }
        (open.into_iter().collect(), steps)
    }

    pub fn finish(mut self) -> Affine {
        let mut margins = Vec::new();
        let mut counts = vec![0; self.inputs];
        let mut spent = 0;
        for &(sum, is_floor, line) in &self.conditions {
            if let Some(count) = counts.get_mut(sum) {
                *count += 1;
                if *count > MOST_MARGINS_OF_AN_INPUT {
                    self.is_direct[sum] = true;
                    continue;
                }
            } else if spent > MOST_COEFFICIENTS {
                break;
            }
            let [scale, offset] = line.map(f64::from_bits);
            let (coefficients, steps) = self.coefficients(sum, scale);
            spent += if sum < self.inputs { 0 } else { steps };
            let condition = if is_floor { Condition::Floor } else { Condition::Comparison };
            margins.push(Margin { condition, coefficients, offset });
        }
        self.is_direct.truncate(self.inputs);
        Affine { margins, is_direct: self.is_direct, largest_offsets: self.largest_offsets }
    }
}

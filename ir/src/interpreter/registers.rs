//! The values of a block of samples. Closures are inlined and loops are plain, so that all of it vectorizes.

use num_traits::Float;

use super::code::{Register, Sizes};
use crate::Scalar;

/// One bit for each lane.
pub type Mask = u64;

#[inline(always)]
pub fn has(mask: Mask, lane: usize) -> bool {
    mask >> lane & 1 == 1
}

/// The lanes of a mask, from the first.
#[inline(always)]
pub fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The nearest number of another float type.
#[inline(always)]
pub fn convert<From: Float, To: Float>(number: From) -> To {
    To::from(number).unwrap_or_else(To::nan)
}

/// Registers with one entry for each lane.
pub struct Rows<T> {
    entries: Vec<T>,
    lanes: usize,
}

impl<T: Copy + PartialOrd> Rows<T> {
    #[inline(always)]
    pub fn row(&self, register: Register) -> &[T] {
        &self.entries[register * self.lanes..][..self.lanes]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, register: Register) -> &mut [T] {
        &mut self.entries[register * self.lanes..][..self.lanes]
    }

    /// All rows one after another, and the length of each.
    pub fn all_mut(&mut self) -> (&mut [T], usize) {
        (&mut self.entries, self.lanes)
    }

    /// A row to write, and others to read.
    #[inline(always)]
    fn split(&mut self, target: Register, a: Register, b: Register) -> (&mut [T], &[T], &[T]) {
        let lanes = self.lanes;
        let (before, rest) = self.entries.split_at_mut(target * lanes);
        let (row, after) = rest.split_at_mut(lanes);
        let other = |register: Register| {
            if register < target { &before[register * lanes..] } else { &after[(register - target - 1) * lanes..] }
        };
        (row, &other(a)[..lanes], &other(b)[..lanes])
    }

    /// `target = f(lane, a, b)`.
    #[inline(always)]
    pub fn combine(&mut self, target: Register, a: Register, b: Register, f: impl Fn(usize, T, T) -> T) {
        let (target, a, b) = self.split(target, a, b);
        for lane in 0..target.len() {
            target[lane] = f(lane, a[lane], b[lane]);
        }
    }

    /// The lanes where `test(a, b)` holds.
    #[inline(always)]
    pub fn test(&self, a: Register, b: Register, test: impl Fn(T, T) -> bool) -> Mask {
        let mut mask = 0;
        for (lane, (&a, &b)) in self.row(a).iter().zip(self.row(b)).enumerate() {
            mask |= Mask::from(test(a, b)) << lane;
        }
        mask
    }

    #[inline(always)]
    fn copy(&mut self, to: Register, from: Register, mask: Mask) {
        let (to, from, _) = self.split(to, from, from);
        if mask == Mask::MAX {
            return to.copy_from_slice(from);
        }
        for lane in 0..to.len() {
            to[lane] = if has(mask, lane) { from[lane] } else { to[lane] };
        }
    }
}

/// Integers are mostly counters and indices that all lanes share, and then cost as much as one.
pub struct Integers {
    rows: Rows<i64>,
    /// The value of each register that has only one. Its row is then stale.
    shared: Vec<Option<i64>>,
}

impl Integers {
    #[inline(always)]
    pub fn shared(&self, register: Register) -> Option<i64> {
        self.shared[register]
    }

    #[inline(always)]
    pub fn share(&mut self, register: Register, value: i64) {
        self.shared[register] = Some(value);
    }

    #[inline(always)]
    pub fn get(&self, register: Register, lane: usize) -> i64 {
        self.shared[register].unwrap_or_else(|| self.rows.row(register)[lane])
    }

    /// The rows, with those of `read` filled in, and with `written` about to differ from lane to lane.
    #[inline(always)]
    pub fn rows(&mut self, read: &[Register], written: Option<Register>) -> &mut Rows<i64> {
        for &register in read {
            if let Some(value) = self.shared[register] {
                self.rows.row_mut(register).fill(value);
            }
        }
        if let Some(register) = written {
            self.shared[register] = None;
        }
        &mut self.rows
    }

    /// Notes if the lanes that matter all have one value.
    pub fn settle(&mut self, register: Register, mask: Mask) {
        let mut values = lanes_of(mask).map(|lane| self.get(register, lane));
        let shared = values.next().filter(|&first| values.all(|value| value == first));
        drop(values);
        self.shared[register] = shared.or(self.shared[register]);
    }
}

pub struct Registers<T> {
    pub reals: Rows<T>,
    pub integers: Integers,
    pub masks: Vec<Mask>,
}

impl<T: Float> Registers<T> {
    pub fn new(sizes: Sizes, lanes: usize) -> Self {
        let integers = sizes.of(Scalar::Int);
        Self {
            reals: Rows { entries: vec![T::zero(); sizes.of(Scalar::Real) * lanes], lanes },
            integers: Integers {
                rows: Rows { entries: vec![0; integers * lanes], lanes },
                shared: vec![None; integers],
            },
            masks: vec![0; sizes.of(Scalar::Mask)],
        }
    }

    /// Uses only the first `lanes` lanes from now on. What the registers held is lost.
    pub fn narrow(&mut self, lanes: usize) {
        self.reals.lanes = lanes;
        self.integers.rows.lanes = lanes;
    }

    pub fn clear(&mut self, scalar: Scalar, first: Register, len: usize) {
        match scalar {
            Scalar::Real => self.reals.entries[first * self.reals.lanes..][..len * self.reals.lanes].fill(T::zero()),
            Scalar::Int => self.integers.shared[first..][..len].fill(Some(0)),
            Scalar::Mask => self.masks[first..][..len].fill(0),
        }
    }

    /// Copies the lanes of `mask` to another register.
    #[inline(always)]
    pub fn copy(&mut self, scalar: Scalar, to: Register, from: Register, mask: Mask) {
        match scalar {
            Scalar::Real => self.reals.copy(to, from, mask),
            Scalar::Mask => self.masks[to] = self.masks[from] & mask | self.masks[to] & !mask,
            Scalar::Int => match self.integers.shared(from) {
                Some(value) if mask == Mask::MAX || self.integers.shared(to) == Some(value) => {
                    self.integers.share(to, value);
                }
                _ => self.integers.rows(&[to, from], Some(to)).copy(to, from, mask),
            },
        }
    }

    /// One lane of a register, as a word.
    #[inline(always)]
    pub fn word(&self, scalar: Scalar, register: Register, lane: usize) -> u64 {
        match scalar {
            Scalar::Real => convert::<T, f64>(self.reals.row(register)[lane]).to_bits(),
            Scalar::Int => self.integers.get(register, lane).cast_unsigned(),
            Scalar::Mask => has(self.masks[register], lane).into(),
        }
    }

    /// The reverse of [`word`](Self::word).
    #[inline(always)]
    pub fn set_word(&mut self, scalar: Scalar, register: Register, lane: usize, word: u64) {
        match scalar {
            Scalar::Real => self.reals.row_mut(register)[lane] = convert(f64::from_bits(word)),
            Scalar::Int => self.integers.rows(&[register], Some(register)).row_mut(register)[lane] = word.cast_signed(),
            Scalar::Mask => self.masks[register] = self.masks[register] & !(1 << lane) | word << lane,
        }
    }
}

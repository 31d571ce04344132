//! The hooks that scalars and lanes implement alike.

use crate::Real;
use crate::backend::{Draw, MAX_LANES, Packed};
use crate::{pool, random, session};

/// The methods of `Arithmetic` that are the same for every `Packed` type.
macro_rules! shared_arithmetic {
    () => {
        type Plain = Self;

        #[inline(always)]
        fn plain(self) -> Self {
            self
        }
        #[inline(always)]
        fn from_plain(value: Self) -> Self {
            value
        }
        #[inline(always)]
        fn apply(self, function: $crate::backend::Function, other: Self) -> Self {
            $crate::backends::math::apply(function, self, other)
        }
        #[inline(always)]
        fn sin_cos(self) -> (Self, Self) {
            $crate::backends::math::sin_and_cos(self)
        }
        #[inline(always)]
        fn product(
            shape: $crate::backends::kernels::Product,
            a: &[$crate::Real<Self>],
            b: &[$crate::Real<Self>],
            c: &mut [$crate::Real<Self>],
        ) {
            $crate::backends::kernels::product(shape, a, b, c);
        }
        #[inline(always)]
        fn solve(_: &[$crate::Real<Self>], factor: &[$crate::Real<Self>], x: &mut [$crate::Real<Self>]) {
            $crate::backends::kernels::substitute(factor, x);
        }
    };
}

/// The methods of `Machine` that are the same for every `Packed` type.
macro_rules! shared_machine {
    () => {
        #[inline(always)]
        fn draw(kind: $crate::backend::Draw) -> Self {
            $crate::backends::packed::draw(kind)
        }
        #[inline(always)]
        fn gather(table: &[f64], index: Self) -> Self {
            $crate::backends::packed::gather(table, index)
        }
        fn each_sample(
            _: $crate::backend::Site,
            inputs: &[Self],
            outputs: &mut [$crate::Real<Self>],
            f: &dyn Fn(&[f64], &mut [f64]),
        ) {
            $crate::backends::packed::each_sample(inputs, outputs, f);
        }
        #[inline(always)]
        fn factorize(n: usize, matrix: &mut [$crate::Real<Self>]) {
            $crate::backends::kernels::factorize(n, matrix);
        }
    };
}

pub(crate) use {shared_arithmetic, shared_machine};

/// The samples of `x` as plain numbers, followed by zeros.
#[inline(always)]
pub fn unpack<P: Packed>(x: P) -> [f64; MAX_LANES] {
    let mut values = [0.0; MAX_LANES];
    x.store(&mut values);
    values
}

/// The number of the first sample.
#[inline(always)]
pub fn first<P: Packed>(x: P) -> f64 {
    let mut value = [0.0];
    x.store(&mut value);
    value[0]
}

#[inline(never)]
pub fn draw<P: Packed>(kind: Draw) -> P {
    P::vectorize(
        #[inline(always)]
        || {
            let streams = session::advance_streams(P::live(), P::LEN);
            let mut values = [0.0; MAX_LANES];
            random::draws::<P>(kind, &streams.keys[..P::LEN], &streams.counters[..P::LEN], &mut values[..P::LEN]);
            P::load(&values)
        },
    )
}

#[inline(always)]
pub fn gather<P: Packed>(table: &[f64], index: P) -> P {
    let mut values = unpack(index);
    for value in &mut values[..P::LEN] {
        *value = if *value >= 0.0 { table.get(*value as usize).copied().unwrap_or(f64::NAN) } else { f64::NAN };
    }
    P::load(&values)
}

pub fn each_sample<P: Packed>(inputs: &[P], outputs: &mut [Real<P>], f: &dyn Fn(&[f64], &mut [f64])) {
    let width = inputs.len() + outputs.len();
    let live = P::live();
    let mut buffer = pool::take::<f64>(width * (P::LEN + 1));
    buffer.resize(width * (P::LEN + 1), 0.0);
    let (sample, lanes) = buffer.split_at_mut(width);
    for (input, row) in inputs.iter().zip(lanes.chunks_mut(P::LEN)) {
        input.store(row);
    }
    for lane in (0..P::LEN).filter(|lane| live >> lane & 1 == 1) {
        sample.iter_mut().zip(lanes.chunks(P::LEN)).for_each(|(value, row)| *value = row[lane]);
        let (x, y) = sample.split_at_mut(inputs.len());
        f(x, y);
        sample.iter().zip(lanes.chunks_mut(P::LEN)).for_each(|(value, row)| row[lane] = *value);
    }
    for (output, row) in outputs.iter_mut().zip(lanes.chunks(P::LEN).skip(inputs.len())) {
        output.0 = P::load(row);
    }
    pool::give(buffer);
}

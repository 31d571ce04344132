//! Runs one objective of four inputs on every back end, and compares.

use mollifier_real::run::{self, Answers, Batch, Failure, Notes, philox, unit_interval};
use mollifier_real::{Objective, Precision, Width};

/// Not a multiple of any width, so that the last group has spare lanes.
pub const POINTS: usize = 203;
/// Four inputs run in forward mode. Padded to this many, they run in reverse mode.
pub const PADDED: usize = 6;

macro_rules! objective {
    (|$x:ident, $cx:tt| $body:expr) => {{
        struct Loss;
        impl mollifier_real::Objective for Loss {
            fn eval<B: mollifier_real::Backend>(
                &self,
                $x: &[mollifier_real::Real<B>],
                $cx: &mollifier_real::Context<B>,
                out: &mut [mollifier_real::Real<B>],
            ) {
                out[0] = $body;
            }
        }
        Loss
    }};
}
pub(crate) use objective;

/// Coordinate `j` of point `i`, in `(−2, 2)`.
pub fn coordinate(i: usize, j: usize) -> f64 {
    4.0 * unit_interval(philox(1, i as u64, j as u64).0) - 2.0
}

#[derive(Clone, Copy)]
pub struct Mode {
    pub inputs: usize,
    pub gradients: bool,
    pub precision: Precision,
    pub width: Width,
    pub nudge: (usize, f64),
}

pub const VALUES: Mode =
    Mode { inputs: 4, gradients: false, precision: Precision::F64, width: Width::Scalar, nudge: (0, 0.0) };

pub fn try_evaluate(objective: &impl Objective, mode: Mode) -> Result<Answers, Failure> {
    answer(mode, |batch, answers| run::evaluate(objective, batch, answers))
}

/// What `call` answers for the points.
pub fn answer(
    mode: Mode,
    call: impl FnOnce(&Batch<'_>, &mut Answers) -> Result<(), Failure>,
) -> Result<Answers, Failure> {
    let Mode { inputs, gradients, precision, width, nudge } = mode;
    let cell =
        |cell: usize| coordinate(cell % POINTS, cell / POINTS) + if cell / POINTS == nudge.0 { nudge.1 } else { 0.0 };
    let (points, streams): (Vec<f64>, Vec<u64>) =
        ((0..inputs * POINTS).map(cell).collect(), (0..POINTS as u64).collect());
    let batch = Batch {
        points: &points,
        stride: POINTS,
        inputs,
        streams: &streams,
        gradients,
        mode: None,
        precision,
        width,
        lap_limit: 1000,
        is_tentative: false,
    };
    let mut answers = Answers::default();
    call(&batch, &mut answers).map(|()| answers)
}

pub fn evaluate(objective: &impl Objective, mode: Mode) -> Answers {
    try_evaluate(objective, mode).unwrap()
}

#[track_caller]
pub fn assert_same(what: &str, width: Width, got: &[f64], want: &[f64], tolerance: f64) {
    for (cell, (got, want)) in got.iter().zip(want).enumerate() {
        let is_same = if tolerance == 0.0 {
            got.to_bits() == want.to_bits()
        } else {
            (got - want).abs() <= tolerance * (1.0 + want.abs())
        };
        assert!(is_same && want.is_finite(), "{what} on {width:?}, point {}: {got}, not {want}", cell % POINTS);
    }
}

/// Values must have the same bits everywhere, and equal `plain`'s. Forward and reverse mode must agree with each
/// other, and with central differences wherever those are stable.
pub fn check(objective: &impl Objective, plain: Option<fn(&[f64]) -> f64>) -> Notes {
    let scalar = evaluate(objective, Mode { gradients: true, ..VALUES });
    if let Some(plain) = plain {
        let want: Vec<f64> = (0..POINTS).map(|i| plain(&[0, 1, 2, 3].map(|j| coordinate(i, j)))).collect();
        assert_same("the value", Width::Scalar, &scalar.values, &want, 0.0);
    }
    let (single, mut notes) = (evaluate(objective, Mode { precision: Precision::F32, ..VALUES }), Notes::default());
    for width in Width::available() {
        let values = evaluate(objective, Mode { width, ..VALUES });
        let forward = evaluate(objective, Mode { width, gradients: true, ..VALUES });
        let reverse = evaluate(objective, Mode { width, gradients: true, inputs: PADDED, ..VALUES });
        for answers in [&values, &forward, &reverse] {
            assert_same("the value", width, &answers.values, &scalar.values, 0.0);
            notes.merge(answers.notes);
        }
        assert_same("forward mode", width, &forward.gradients, &scalar.gradients, 1e-13);
        assert_same("reverse mode", width, &reverse.gradients, &scalar.gradients, 1e-9);
        let values = evaluate(objective, Mode { width, precision: Precision::F32, ..VALUES }).values;
        assert_same("single precision", width, &values, &single.values, 0.0);
    }
    check_differences(objective, &scalar);
    crate::recording::check(objective);
    notes
}

fn check_differences(objective: &impl Objective, exact: &Answers) {
    const STEP: f64 = 1e-6;
    let mut compared = 0;
    for j in 0..4 {
        let [up, down] = [STEP, -STEP].map(|step| evaluate(objective, Mode { nudge: (j, step), ..VALUES }).values);
        for i in 0..POINTS {
            let (ahead, behind) = ((up[i] - exact.values[i]) / STEP, (exact.values[i] - down[i]) / STEP);
            if (ahead - behind).abs() < 1e-4 * (1.0 + ahead.abs()) {
                assert_same(
                    "the derivative",
                    Width::Scalar,
                    &[exact.gradients[j * POINTS + i]],
                    &[ahead.midpoint(behind)],
                    1e-4,
                );
                compared += 1;
            }
        }
    }
    assert!(compared > 3 * POINTS, "only {compared} differences were stable");
}

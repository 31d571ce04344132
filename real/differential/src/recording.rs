//! Holds the recorder on lanes against the recorder on one sample, and both against the values.

use mollifier_real::run::{Answers, Batch, Mode, Recorder};
use mollifier_real::{Objective, Precision, Width};

use crate::harness::{POINTS, VALUES, coordinate, evaluate};

const INPUTS: usize = 4;

fn with_batch(points: &[usize], width: Width, nudge: f64, run: impl FnOnce(&Batch<'_>, &mut Answers)) -> Answers {
    let column = |j: usize| points.iter().map(move |&i| coordinate(i, j) + if j == 0 { nudge } else { 0.0 });
    let batch = Batch {
        points: &(0..INPUTS).flat_map(column).collect::<Vec<_>>(),
        stride: points.len(),
        inputs: INPUTS,
        streams: &points.iter().map(|&i| i as u64).collect::<Vec<_>>(),
        gradients: false,
        mode: None,
        precision: Precision::F64,
        width,
        lap_limit: 1000,
        is_tentative: false,
    };
    let mut answers = Answers::default();
    run(&batch, &mut answers);
    answers
}

/// A sample's conditions must not depend on its neighbours, and a margin's gradient must match a difference of margins.
pub fn check(objective: &impl Objective) {
    let values = evaluate(objective, VALUES).values;
    Recorder::with(objective, |recorder| check_recorder(recorder, &values));
}

fn check_recorder(recorder: Recorder<'_>, values: &[f64]) {
    const STEP: f64 = 1e-6;
    let all: Vec<usize> = (0..POINTS).collect();
    let record = |width, nudge| with_batch(&all, width, nudge, |batch, out| recorder.record(batch, out).unwrap());
    let [alone, together] = [Width::Scalar, Width::best()].map(|width| record(width, 0.0));
    assert!(alone.values == values && together.values == values, "recording changes the values");
    for (i, (alone, together)) in alone.conditions.iter().zip(&together.conditions).enumerate() {
        // As text, a NaN equals itself.
        assert_eq!(format!("{alone:?}"), format!("{together:?}"), "point {i}");
        assert_eq!(alone.constant_outputs, together.constant_outputs, "point {i}");
    }

    let points: Vec<usize> = (0..POINTS).filter(|&i| !alone.conditions[i].is_empty()).collect();
    let indices: Vec<usize> = points.iter().map(|&i| i % alone.conditions[i].len()).collect();
    let [up, down] = [STEP, -STEP].map(|step| record(Width::best(), step).conditions);
    for (width, mode) in
        [(Width::Scalar, Mode::Reverse), (Width::best(), Mode::Reverse), (Width::best(), Mode::Forward)]
    {
        let found = with_batch(&points, width, 0.0, |batch, out| {
            recorder.margin_gradients(&Batch { mode: Some(mode), ..*batch }, &indices, out).unwrap();
        });
        for (position, (&i, &index)) in points.iter().zip(&indices).enumerate() {
            let condition = alone.conditions[i].get(index).unwrap();
            let slope = found.gradients[position];
            assert_eq!(
                found.values[position].to_bits(),
                condition.margin().to_bits(),
                "point {i}, {mode:?} on {width:?}"
            );
            assert!(condition.depends_on_inputs() || slope == 0.0, "point {i}, {mode:?} on {width:?}");
            if up[i].first_difference(&down[i]).is_none() {
                let ahead = (up[i].margins()[index] - condition.margin()) / STEP;
                let behind = (condition.margin() - down[i].margins()[index]) / STEP;
                let tolerance = 1e-4 * (1.0 + ahead.abs());
                if (ahead - behind).abs() < tolerance {
                    assert!(
                        (slope - ahead).abs() < 2.0 * tolerance,
                        "point {i}, {mode:?} on {width:?}: {slope}, not {ahead}"
                    );
                }
            }
        }
    }
}

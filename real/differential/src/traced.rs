//! Holds the trace of an objective, through every pass, on the interpreter and the emulator against compiled Rust.

use mollifier_core::internal::Interpreted;
use mollifier_core::{Loss, Program, Sampler};
use mollifier_emulator::{assert_agree, emulated};
use mollifier_estimators::{Pathwise, Score, Smoothing};
use mollifier_ir::passes;
use mollifier_real::run::{self, Answers, Batch, Wanted};
use mollifier_real::{Objective, Precision, Width};

use crate::harness::{Mode, PADDED, POINTS, VALUES, answer, assert_same};

/// It is an error if the objective cannot be traced.
pub fn check(objective: &impl Objective) -> mollifier_core::Result<()> {
    let compiled = Program::new(objective);
    check_kernels(&compiled)?;
    let [values, marked] = [Wanted::Values, Wanted::Conditions]
        .map(|wanted| run::trace(objective, VALUES.inputs, wanted).unwrap().program);
    check_programs(&compiled, values, marked);
    Ok(())
}

/// The kernels for values, forward mode and reverse mode, over samples that take every branch.
fn check_kernels(compiled: &dyn Loss) -> mollifier_core::Result<()> {
    let smoothing = Smoothing::gaussian(1.0).samples(POINTS as u64).sampler(Sampler::Independent).lap_limit(1000);
    let gpu = emulated(compiled);
    let pathwise = smoothing.clone().estimator(Pathwise);
    for (smoothing, inputs) in [(&smoothing.estimator(Score), 4), (&pathwise, 4), (&pathwise, PADDED)] {
        let point = vec![0.1; inputs];
        assert_agree(&smoothing.estimate(&gpu, &point)?, &smoothing.estimate(compiled, &point)?, 1e-9);
    }
    Ok(())
}

fn check_programs(compiled: &dyn Loss, values: mollifier_ir::Program, marked: mollifier_ir::Program) {
    let text = marked.to_string();
    let reread: mollifier_ir::Program = text.parse().unwrap();
    assert_eq!(reread.to_string(), text);
    for program in [values, passes::expand(marked.clone()), passes::simplify(marked.clone())] {
        check_values(compiled, &Interpreted::new(program));
    }
    for program in [marked, reread] {
        let interpreted = Interpreted::new(program);
        check_gradients(compiled, &interpreted);
        check_conditions(compiled, &interpreted);
    }
}

fn evaluate(loss: &dyn Loss, mode: Mode, way: Option<run::Mode>) -> Answers {
    answer(mode, |batch, answers| loss.evaluate(&Batch { mode: way, ..*batch }, answers)).unwrap()
}

fn check_values(compiled: &dyn Loss, interpreted: &dyn Loss) {
    for precision in [Precision::F32, Precision::F64] {
        let want = evaluate(compiled, Mode { precision, ..VALUES }, None);
        for width in Width::available() {
            let got = evaluate(interpreted, Mode { precision, width, ..VALUES }, None);
            assert_same("the interpreter's value", width, &got.values, &want.values, 0.0);
        }
    }
}

fn check_gradients(compiled: &dyn Loss, interpreted: &dyn Loss) {
    let mode = Mode { gradients: true, width: Width::best(), ..VALUES };
    let want = evaluate(compiled, mode, None);
    for way in [run::Mode::Forward, run::Mode::Reverse] {
        let got = evaluate(interpreted, mode, Some(way));
        assert_same(&format!("the value of the pass {way:?}"), mode.width, &got.values, &want.values, 0.0);
        assert_same(&format!("the pass {way:?}"), mode.width, &got.gradients, &want.gradients, 1e-9);
    }
}

fn check_conditions(compiled: &dyn Loss, interpreted: &dyn Loss) {
    let mode = Mode { width: Width::best(), ..VALUES };
    let [want, got] = [compiled, interpreted].map(|loss| answer(mode, |batch, out| loss.record(batch, out)).unwrap());
    assert_same("the recorded value", mode.width, &got.values, &want.values, 0.0);
    assert_eq!(got.conditions.len(), POINTS);
    for (i, (got, want)) in got.conditions.iter().zip(&want.conditions).enumerate() {
        // As text, a NaN equals itself.
        assert_eq!(format!("{got:#?}"), format!("{want:#?}"), "point {i}");
        assert_eq!(got.constant_outputs, want.constant_outputs, "point {i}");
    }

    let counts = || want.conditions.iter().map(|conditions| conditions.len()).take_while(|&count| count > 0);
    let indices: Vec<usize> = counts().enumerate().map(|(i, count)| i % count).collect();
    let [want, got] = [compiled, interpreted].map(|loss| {
        answer(mode, |batch, out| loss.margin_gradients(&batch.part(0..indices.len()), &indices, out)).unwrap()
    });
    let finite = |answers: &Answers| -> Vec<f64> {
        answers.values.iter().chain(&answers.gradients).map(|&x| if x.is_finite() { x } else { f64::MAX }).collect()
    };
    assert_same("a margin or its gradient", mode.width, &finite(&got), &finite(&want), 1e-9);
}

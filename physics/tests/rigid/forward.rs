//! A loss that calls a rollout and keeps forward mode, for which it compiles the step itself.

use mollifier_physics::rigid::{Model, Rollout, Task};
use mollifier_real::run::{self, Answers, Batch, DEFAULT_LAP_LIMIT, Mode};
use mollifier_real::{Backend, Context, Objective, Precision, Real, Width};

use crate::support::{assert_near, folder, reading, recorded};

struct Caller<'m, T>(Rollout<'m, T>);

impl<T: Task> Objective for Caller<'_, T> {
    fn eval<B: Backend>(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]) {
        self.0.eval(x, cx, out);
    }
}

#[test]
fn forward_mode_equals_reverse_mode() {
    let mut runs = recorded(&folder().join("runs.json")).into_iter();
    let mut run = runs.find(|run| run.has_rows && !run.case.ctrl.concat().is_empty()).unwrap();
    run.case.ctrl.truncate(5);
    let model = Model::new(run.description).unwrap();
    let case = reading(&model, &run.case, model.nq());
    let reverse = case.gradient(&model).unwrap().ctrl.concat();
    let scale = reverse.iter().fold(0.0, |largest: f64, slope| largest.max(slope.abs()));
    assert!(scale > 0.0, "{}", run.label);

    let point = case.ctrl.concat();
    for width in Width::available() {
        let batch = Batch {
            points: &point,
            stride: 1,
            inputs: point.len(),
            streams: &[0],
            gradients: true,
            mode: Some(Mode::Forward),
            precision: Precision::F64,
            width,
            lap_limit: DEFAULT_LAP_LIMIT,
            is_tentative: false,
        };
        let mut answers = Answers::default();
        run::evaluate(&Caller(case.rollout(&model).unwrap()), &batch, &mut answers).unwrap();
        assert_eq!(answers.gradients.len(), reverse.len());
        for (&forward, &reverse) in answers.gradients.iter().zip(&reverse) {
            assert_near(forward, reverse, 1e-9 * scale);
        }
    }
}

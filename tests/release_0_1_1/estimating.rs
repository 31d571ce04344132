//! Noise, estimators, draws, the batched call and the GPU. Frozen: never edit this file. See docs/stability.md.

use mollifier::estimators::{
    Condition, Conditions, Draws, Estimator, Evaluations, Groups, Outcomes, Query, Run, Score, Subspace, Terms, by_name,
};
use mollifier::{
    Backend, Context, Error, Estimate, Objective, OnGpu, Place, Program, Real, Result, Scalar, Smoothing, Warning,
    branchy, scalar_program,
};

use crate::support::*;

/// Each input adds itself and a step at 0.
struct Steps;

const STEP_LINE: u32 = line!() + 9;

#[branchy]
impl Objective for Steps {
    const FORWARD_MODE: bool = false;

    fn eval<B: Backend>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
        let mut total: Real<B> = 0.0.into();
        for &one in x {
            total += one + f64::from(one > 0.0);
        }
        out[0] = total;
    }
}

fn smoothing() -> Smoothing {
    Smoothing::gaussian(0.2).samples(65_536)
}

#[test]
fn the_estimators_for_many_inputs() {
    fn check(name: &str, estimator: impl Estimator + Copy + 'static) {
        let estimate = smoothing().estimator(estimator).estimate(&Program::new(Steps), &[0.1; 4]).unwrap();
        assert_close(&estimate.gradient, &[STEP_SLOPE + 1.0; 4], SAMPLED);
        assert_eq!((&*estimate.estimator, by_name(name).unwrap().name()), (name, name));
    }
    check("subspace", Subspace::default());
    check("terms", Terms::default());
    check("outcomes", Outcomes::default());
}

#[test]
fn the_gradient_through_draws() {
    /// The means are `x`, `1 − x`, `4·x`, `x` and `x + x²`.
    fn draws<B: Scalar>(x: &[Real<B>], cx: &Context<B>) -> [Real<B>; 5] {
        [
            cx.bernoulli(x[0]).into(),
            cx.categorical(&[x[0], 1.0 - x[0]]).into(),
            cx.binomial(4, x[0]).into(),
            cx.poisson(x[0]).into(),
            cx.gaussian(x[0], x[0]) + x[0] * x[0],
        ]
    }
    let loss = scalar_program!(draws);
    let smoothing = Smoothing::gaussian(0.0).samples(1 << 18).estimator(Draws::default());
    assert_close(&smoothing.estimate(&loss, &[0.5]).unwrap().gradient, &[1.0, -1.0, 4.0, 1.0, 2.0], SAMPLED);
    assert_eq!(by_name("draws").unwrap().name(), "draws");
}

/// The score estimator, through the batched call.
struct Listed;

impl Estimator for Listed {
    fn name(&self) -> &str {
        "mine"
    }

    fn parameters(&self) -> Vec<f64> {
        vec![1.0]
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let mut query = Query::default();
        let mut scores = Vec::new();
        for index in 0..run.samples() {
            let mut unit = run.unit(index);
            let z: Vec<f64> = unit.noise();
            query.push(&unit, &unit.point(&z));
            scores.push(unit.score(&z));
        }
        let found: Evaluations = run.evaluate(&query)?;
        assert!(found.len() == query.len() && !found.is_empty() && !query.is_empty());
        let mut terms = Groups::new(2);
        for (index, score) in scores.iter().enumerate() {
            terms.push(1.0, |term| {
                term[0] = found.values(index)[0];
                run.to_inputs(&[term[0] * score[0]], &mut term[1..]);
            });
        }
        Ok(Estimate::new(&terms.slice(0..1), &terms.slice(1..2)))
    }
}

/// The slope of a step is the density of the noise.
#[test]
fn families_of_noise() {
    let logistic = (Smoothing::logistic(0.2), 1.25 / 0.25f64.cosh().powi(2));
    let laplace = (Smoothing::laplace([0.2]), 2.5 * (-0.5f64).exp());
    for (smoothing, slope) in [logistic, laplace] {
        for smoothing in [smoothing.clone().estimator(Score), smoothing.estimator(Listed)] {
            assert_close(&smoothing.samples(65_536).estimate(&step, &[0.1]).unwrap().gradient, &[slope], SAMPLED);
        }
    }
    assert_eq!(Listed.parameters(), [1.0]);
}

/// Looks at two points on either side of the second input's step.
struct Inspecting;

impl Estimator for Inspecting {
    fn name(&self) -> &str {
        "mine"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let mut query = Query::new().gradients().conditions();
        query.push(&run.unit(0), &[0.5, 0.25]);
        query.push(&run.unit(1), &[0.5, -0.25]);
        let found = run.evaluate(&query)?;
        assert_eq!((found.values(1), found.gradients(1)), (&[1.25][..], &[1.0, 1.0][..]));
        let conditions: &Conditions = found.conditions(1);
        assert!(conditions.len() == 2 && !conditions.is_empty() && conditions.get(2).is_none());
        assert_eq!(conditions.first_difference(found.conditions(0)), Some(1));
        let last: Condition = conditions.iter().last().unwrap();
        assert_eq!((last.margin(), last.outcome(), last.bounds()), (0.25, 0.0, [0.0, f64::INFINITY]));
        assert!(last.depends_on_inputs() && last.place().line == STEP_LINE && conditions.get(1) == Some(last));

        let margins = run.margin_gradients(&query, &[0, 1])?;
        assert_eq!((margins.values(0), margins.gradients(1)), (&[-0.5][..], &[0.0, -1.0][..]));
        query.clear();
        assert!(query.is_empty());
        Ok(Estimate::new(&Groups::exact(found.values(0)), &Groups::exact(found.gradients(0))))
    }
}

#[test]
fn gradients_and_conditions_at_chosen_points() {
    assert_eq!(smoothing().estimator(Inspecting).estimate(&Program::new(Steps), &[0.0; 2]).unwrap().values, [2.75]);
}

#[test]
fn places_and_warnings() {
    let diagnosis = Smoothing::gaussian(0.2).diagnose(&Program::new(Steps), &[0.1]).unwrap();
    let branch = &diagnosis.branches[0];
    let Place { file, line, column, .. } = branch.place;
    assert_eq!((file, line, Place::from(branch.site)), (file!(), STEP_LINE, branch.place));
    assert_eq!(branch.place.to_string(), format!("{file}:{line}:{column}"));
    has_fields!(diagnosis, { warnings: Vec<Warning> });
    for warning in [
        Warning::RareBranch(branch.place),
        Warning::CertainDraw(vec![0]),
        Warning::UnrecordedJump,
        Warning::Rounding,
        Warning::TooLargeToRecord,
    ] {
        assert!(!warning.to_string().is_empty());
    }
}

#[test]
fn a_comparison_is_printed() {
    let comparison = mollifier::compare(&Smoothing::gaussian(0.2).samples(64), &step, &[0.1]).unwrap();
    assert!(comparison.to_string().contains("score"));
}

#[test]
fn a_gpu_by_its_number_if_there_is_one() {
    let loss = Program::new(Steps);
    match OnGpu::numbered(&loss, 0) {
        Ok(gpu) => assert_close(&smoothing().estimate(&gpu, &[0.1]).unwrap().gradient, &[STEP_SLOPE + 1.0], SAMPLED),
        Err(error) => assert!(matches!(error, Error::Unsupported { .. }), "{error}"),
    }
    assert!(OnGpu::numbered(&loss, 1_000_000).is_err());
}

//! The batched call: values, gradients and conditions at points that an estimator chooses.

use mollifier::estimators::{Crossing, Estimator, Query, Run, Score};
use mollifier::{Backend, Error, Estimate, Loss, Real, Result, Smoothing, Width, branchy, program};

use crate::support::{assert_error, timeless};

/// Runs a closure where there is a `Run`.
struct Inside<F>(F);

impl<F: Fn(&Run<'_>) -> Result<()> + Send + Sync> Estimator for Inside<F> {
    fn name(&self) -> &str {
        "inside"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        self.0(run)?;
        Score.estimate(run)
    }
}

fn inside(
    smoothing: Smoothing,
    loss: &dyn Loss,
    work: impl Fn(&Run<'_>) -> Result<()> + Send + Sync + 'static,
) -> Result<Estimate> {
    smoothing.samples(8).estimator(Inside(work)).estimate(loss, &[0.0; 2])
}

const FIRST_CONDITION_LINE: u32 = line!() + 5;

/// Outside the unit circle it has a floor as well, and its first output a gradient.
#[branchy]
fn terraces<B: Backend>(x: &[Real<B>]) -> [Real<B>; 2] {
    let height: Real<B> = if x[0] * x[0] + x[1] * x[1] > 1.0 { (3.0 * x[1]).floor() * x[0] } else { 7.0 };
    if x[0] > 100.0 {
        mollifier::fail::<B>("too far");
    }
    [height, x[0] * x[1]]
}

/// More than one piece for threads, and no multiple of any width. Neighbours lie on either side of the circle.
fn points() -> impl Iterator<Item = [f64; 2]> {
    (0..101).map(|i| [1.3 * f64::from(i).sin(), 0.9 * f64::from(2 * i).cos()])
}

fn query(run: &Run<'_>, mut query: Query) -> Query {
    points().zip(0..).for_each(|(point, index)| query.push(&run.unit(index), &point));
    query
}

fn is_outside([x, y]: [f64; 2]) -> bool {
    x * x + y * y > 1.0
}

fn answers_have_their_closed_forms(run: &Run<'_>) -> Result<()> {
    let outside = points().filter(|&point| is_outside(point)).count() as u64;
    let queries = [
        (Query::new(), false, false, 101),
        (Query::new().gradients(), true, false, 7 * 101),
        (Query::new().conditions(), false, true, 101),
        (Query::new().conditions().gradients(), true, true, 4 * 101 + 3 * outside),
    ];
    for (empty, has_gradients, has_conditions, cost) in queries {
        let start = run.cost();
        assert!(run.evaluate(&empty)?.is_empty());
        let found = run.evaluate(&query(run, empty))?;
        assert_eq!((found.len(), run.cost() - start), (101, cost));
        for (i, [x, y]) in points().enumerate() {
            let terrace = is_outside([x, y]).then(|| (3.0 * y).floor());
            assert_eq!(found.values(i), [terrace.map_or(7.0, |terrace| terrace * x), x * y]);
            if has_gradients {
                assert_eq!(found.gradients(i), [terrace.unwrap_or(0.0), 0.0, y, x]);
            }
            if has_conditions {
                let circle = (x * x + y * y - 1.0, f64::from(terrace.is_some()), 0);
                let expected = [Some(circle), terrace.map(|terrace| (3.0 * y, terrace, 0)), Some((x - 100.0, 0.0, 1))];
                let expected: Vec<_> = expected.into_iter().flatten().map(|(a, b, line)| (a.abs(), b, line)).collect();
                let conditions = found.conditions(i).iter();
                let seen = conditions.map(|c| (c.margin().abs(), c.outcome(), c.place().line - FIRST_CONDITION_LINE));
                assert_eq!(seen.collect::<Vec<_>>(), expected);
            }
        }
    }

    // Condition 1 is the floor outside the circle, and the last comparison inside.
    let start = run.cost();
    let mut reused = query(run, Query::new());
    reused.clear();
    let margins = run.margin_gradients(&query(run, reused), &[1; 101])?;
    assert_eq!(run.cost() - start, 3 * 101);
    for (i, [x, y]) in points().enumerate() {
        let (margin, gradient) = (margins.values(i)[0], margins.gradients(i));
        if is_outside([x, y]) {
            assert_eq!((margin, gradient), (3.0 * y, &[0.0, 3.0][..]));
        } else {
            let sign = -margin.signum();
            assert_eq!((margin, gradient), (sign * (x - 100.0), &[sign, 0.0][..]));
        }
    }
    Ok(())
}

#[test]
fn a_query_gives_values_gradients_and_conditions_at_their_cost_on_any_width_and_threads() {
    for (width, threads) in Width::available().zip(1..) {
        let smoothing = Smoothing::gaussian(1.0).width(width).threads(threads);
        inside(smoothing, &program!(terraces), answers_have_their_closed_forms).unwrap();
    }
}

/// Forward mode multiplies the constant's zero slope by infinity.
#[branchy]
fn beside_a_pole<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let zero = Real::<B>::from(0.0);
    let shifted = 2.0 * x[1] + 1.0 / (1.0 / zero);
    if shifted > 100.0 { 0.0 } else { shifted }
}

#[test]
fn a_constant_at_a_pole_spoils_no_gradient_of_a_recorded_run() {
    let check = |run: &Run<'_>| {
        let query = query(run, Query::new().conditions().gradients());
        let outputs = run.evaluate(&query)?;
        let margins = run.margin_gradients(&query, &[0; 101])?;
        for i in 0..query.len() {
            assert_eq!(outputs.gradients(i), [0.0, 2.0]);
            assert_eq!([0, 1].map(|j| margins.gradients(i)[j].abs()), [0.0, 2.0]);
        }
        Ok(())
    };
    inside(Smoothing::gaussian(1.0), &program!(beside_a_pole), check).unwrap();
}

const STEPS: usize = 3000;

#[branchy]
fn long_walk<B: Backend>(x: &[Real<B>], cx: &mollifier::Context<B>) -> Real<B> {
    let mut total: Real<B> = 0.0;
    for _ in 0..STEPS {
        if x[0] + cx.uniform() > 0.5 {
            total += 1.0;
        }
    }
    total
}

#[test]
fn a_long_run_that_draws_is_recorded_whole_and_with_its_own_draws() {
    let check = |run: &Run<'_>| {
        let plain = run.evaluate(&query(run, Query::new()))?;
        let recorded = run.evaluate(&query(run, Query::new().conditions()))?;
        for i in 0..plain.len() {
            let holding: f64 = recorded.conditions(i).iter().map(|condition| condition.outcome()).sum();
            assert_eq!(recorded.conditions(i).len(), STEPS);
            assert_eq!([recorded.values(i)[0], holding], [plain.values(i)[0]; 2]);
        }
        Ok(())
    };
    inside(Smoothing::gaussian(1.0), &program!(long_walk), check).unwrap();
}

#[test]
fn a_failure_names_the_unit_of_the_first_point_that_fails() {
    for empty in [Query::new(), Query::new().gradients(), Query::new().conditions()] {
        let error = inside(Smoothing::gaussian(1.0), &program!(terraces), move |run| {
            let mut query = query(run, empty.clone());
            query.push(&run.unit(500), &[101.0, 0.0]);
            query.push(&run.unit(400), &[102.0, 0.0]);
            run.evaluate(&query).map(drop)
        });
        assert!(matches!(&error, Err(Error::Loss { sample: 500, point, .. }) if *point == [101.0, 0.0]), "{error:?}");
    }
}

#[test]
fn a_bad_query_is_an_error_that_names_the_cause() {
    let gaussian = || Smoothing::gaussian(1.0);
    let loss = &program!(terraces);
    let with_point = |point: &'static [f64]| {
        inside(gaussian(), loss, move |run| {
            let mut query = query(run, Query::new());
            query.push(&run.unit(0), point);
            run.evaluate(&query).map(drop)
        })
    };
    assert_error(with_point(&[1.0]), &["point 101 of the query has 1 numbers, but the loss takes 2"]);
    assert_error(with_point(&[1.0, f64::NAN]), &["point 101 of the query must be finite, but input 1 is NaN"]);
    let with_indices = |indices: &'static [usize]| {
        inside(gaussian(), loss, move |run| run.margin_gradients(&query(run, Query::new()), indices).map(drop))
    };
    assert_error(with_indices(&[0; 3]), &["are 3, but the query has 101 points"]);
    assert_error(with_indices(&[3; 101]), &["has no condition number 3"]);
    for (empty, cause) in [(Query::new().gradients(), "needs derivatives"), (Query::new().conditions(), "can record")] {
        let work = move |run: &Run<'_>| run.evaluate(&query(run, empty.clone())).map(drop);
        assert_error(inside(gaussian(), &|x: &[f64]| x[0], work), &[cause]);
    }
    let with_normal_noise = |run: &Run<'_>| {
        let mut unit = run.unit(0);
        let z = unit.normal();
        let mut query = Query::new();
        query.push(&unit, &unit.point(&z));
        run.evaluate(&query).map(drop)
    };
    assert_error(inside(Smoothing::gumbel(1.0), loss, with_normal_noise), &["needs Gaussian noise"]);
}

#[test]
fn arcs_in_lock_step_find_the_same_on_any_threads_and_without_lanes() {
    let crossing = Smoothing::gaussian(0.7).estimator(Crossing).samples(20_000);
    let estimate = |smoothing: Smoothing| timeless(smoothing.estimate(&program!(terraces), &[0.5, 0.2]).unwrap());
    let one_thread = estimate(crossing.clone().threads(1));
    assert_eq!(estimate(crossing.clone().threads(3)), one_thread);
    let scalar = estimate(crossing.width(Width::Scalar));
    assert_eq!(scalar.cost, one_thread.cost);
    for (scalar, lanes) in scalar.gradient.iter().zip(&one_thread.gradient) {
        assert!((scalar - lanes).abs() < 1e-12, "{scalar} without lanes, and {lanes} with");
    }
}

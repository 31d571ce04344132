//! Each kind of loss. Frozen: never edit this file. See docs/stability.md.

use std::time::Duration;

use mollifier::estimators::{Crisp, Crossing, Difference, Pathwise, Score};
use mollifier::{
    Backend, Batched, Command, Context, Continuity, Count, Entry, Error, Loss, Mask, Noisy, Objective, Offers, OnGpu,
    Outputs, Points, Precision, Program, Real, Scalar, ScalarObjective, ScalarProgram, Select, Smoothing, Stream,
    Width, WithGradient, branchy, fail, interpolate, lookup, program, sample_by_sample, scalar_program, steps,
};

use crate::support::*;

#[test]
fn closures() {
    fn gradient<R: Outputs>(loss: fn(&[f64]) -> R) -> mollifier::Result<Vec<f64>> {
        Ok(Smoothing::gaussian(0.1).samples(65_536).estimate(&loss, &[2.0, 3.0])?.gradient)
    }
    assert_close(&gradient(|x| [bowl(x), x[0]]).unwrap(), &[2.0, 8.0, 1.0, 0.0], SAMPLED);
    assert_close(&gradient(|x| Ok::<_, String>(bowl(x))).unwrap(), &[2.0, 8.0], SAMPLED);
    let Err(Error::Loss { sample: 0, point, cause, .. }) = gradient(|_| Err::<f64, _>("my own")) else { panic!() };
    assert!(point.len() == 2 && cause.to_string() == "my own");
}

#[test]
fn wrapped_closures() {
    let noisy = Noisy::new(|x: &[f64], stream: &mut Stream| {
        bowl(x) + stream.normal() + stream.uniform() + (stream.seed() % 2) as f64 - 1.0
    });
    let batched = Batched::new(1, |points: &Points, values: &mut [f64]| {
        assert!(!points.is_empty() && points.as_slice().len() == 2 * points.len());
        for ((value, x), seed) in values.iter_mut().zip(points.iter()).zip(points.seeds()) {
            *value = bowl(x) + f64::from(seed % 2) - 0.5;
        }
        Ok(())
    });
    let with_gradient = WithGradient::new(bowl_with_gradient);
    let Offers { gradients: true, conditions: false, noise: false, on_gpu: false, single_precision: false, .. } =
        with_gradient.offers()
    else {
        panic!()
    };
    for loss in [&noisy as &dyn Loss, &batched.noisy(), &with_gradient] {
        let estimate = Smoothing::gaussian(0.1).samples(65_536).estimate(loss, &[2.0, 3.0]).unwrap();
        assert_close(&estimate.gradient, &[2.0, 8.0], SAMPLED);
        assert_close(&estimate.values, &[17.02], 0.005);
        assert_eq!((loss.inputs(), loss.outputs()), (None, 1));
    }
}

#[cfg(unix)]
#[test]
fn an_outside_program() {
    let echo = Command::new("cat").unwrap().with_outputs(2).noisy().timeout(Duration::from_secs(600));
    let estimate = Smoothing::gaussian(0.5).estimator(Difference::default()).samples(16).estimate(&echo, &[1.0]);
    assert_close(&estimate.unwrap().gradient, &[1.0, 0.0], 1e-6);
}

#[derive(Clone, Copy, Select)]
struct Tank<B: Backend> {
    level: Real<B>,
    refills: Count<B>,
    is_low: Mask<B>,
    capacity: f64,
}

#[branchy]
fn positive<B: Backend>(x: Real<B>) -> Option<Real<B>> {
    if x <= 0.0 {
        return None;
    }
    Some(x)
}

/// Its outputs are a step, a loop's count, a chain of primitives, and three draws.
struct Plant<'a> {
    table: &'a [f64],
}

fn at_half<B: Backend, T: Entry<B>>(table: &[T]) -> Real<B> {
    lookup(table, 0.5)
}

#[branchy]
impl Objective for Plant<'_> {
    fn inputs(&self) -> Option<usize> {
        Some(1)
    }

    fn outputs(&self) -> usize {
        4
    }

    fn is_noisy(&self) -> bool {
        true
    }

    fn eval<B: Backend>(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]) {
        if x[0] > 1e6 {
            cx.fail("too high");
        } else if x[0] < -1e6 {
            fail::<B>("too low");
        }
        out[0] = match positive(x[0]) {
            Some(_) => 1.0,
            None => 0.0,
        };
        let mut tank = Tank { level: x[0], refills: 0.into(), is_low: x[0] < 0.0, capacity: 2.0 };
        while tank.is_low {
            tank.level += tank.capacity;
            tank.refills += 1;
            tank.is_low = tank.level < 0.0;
        }
        out[1] = tank.refills as f64;
        let mut doubled = interpolate(self.table, x[0] + 1.0) + at_half::<B, f64>(self.table);
        steps(3, &mut doubled, |_, value| *value *= 2.0);
        out[2] = doubled;
        out[3] = cx.uniform() + cx.normal() + cx.exponential(2.0);
    }
}

const PLANT: Plant<'static> = Plant { table: &[1.0, 2.0, 3.0, 4.0] };

#[test]
fn an_objective_under_the_macro() {
    let loss = Program::new(PLANT);
    let smoothing = Smoothing::gaussian(0.2).samples(65_536);
    let narrow = smoothing.clone().width(Width::Scalar).precision(Precision::F32).estimator(Score);
    for smoothing in [narrow, smoothing.clone().width(Width::best()), smoothing.clone().estimator(Crossing)] {
        let estimate = smoothing.estimate(&loss, &[0.1]).unwrap();
        assert_close(&estimate.gradient[..2], &[STEP_SLOPE, -STEP_SLOPE], SAMPLED);
        assert_close(&estimate.gradient[2..3], &[8.0], SAMPLED);
    }
    let means = smoothing.clone().estimator(Score).estimate(&loss, &[0.1]).unwrap().values;
    assert_close(&means[2..3], &[24.8], 0.01);
    assert_close(&means[3..], &[1.0], SAMPLED);
    assert_close(&smoothing.clone().estimator(Pathwise).estimate(&loss, &[0.1]).unwrap().gradient[2..3], &[8.0], 0.01);
    assert_close(&smoothing.evaluate(&loss, &[-9.0]).unwrap()[..2], &[0.0, 5.0], EXACT);
    assert!(matches!(smoothing.clone().lap_limit(2).evaluate(&loss, &[-9.0]), Err(Error::Loss { .. })));
    assert!(smoothing.evaluate(&loss, &[2e6]).unwrap_err().to_string().contains("too high"));
    assert!(smoothing.evaluate(&loss, &[-2e6]).unwrap_err().to_string().contains("too low"));
    assert!(Width::available().all(Width::is_available));
    assert!([Width::Neon, Width::Avx2, Width::Avx512].iter().any(|width| !width.is_available()));
}

#[test]
fn a_function_under_the_macro_on_the_cpu_and_on_a_gpu_if_there_is_one() {
    #[branchy]
    fn jump<B: Backend>(x: &[Real<B>]) -> Real<B> {
        if x[0] > 0.0 { 1.0 } else { 0.0 }
    }
    let loss = program!(jump);
    let smoothing = Smoothing::gaussian(0.2).samples(65_536);
    assert_close(&smoothing.estimate(&loss, &[0.1]).unwrap().gradient, &[STEP_SLOPE], SAMPLED);
    match OnGpu::new(&loss) {
        Ok(gpu) => assert_close(&smoothing.estimate(&gpu, &[0.1]).unwrap().gradient, &[STEP_SLOPE], SAMPLED),
        Err(error) => assert!(matches!(error, Error::Unsupported { .. }), "{error}"),
    }
}

/// A cube root from plain floats, with its own derivative.
struct Root(Continuity);

impl ScalarObjective for Root {
    fn inputs(&self) -> Option<usize> {
        Some(1)
    }

    fn outputs(&self) -> usize {
        1
    }

    fn is_noisy(&self) -> bool {
        false
    }

    fn eval<B: Scalar>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
        let mut root = [Real::from(0.0)];
        sample_by_sample(x, &mut root, self.0, |x, root| root[0] = x[0].cbrt());
        out[0] = Real::with_derivative(root[0], &[(x[0], 1.0 / (3.0 * root[0] * root[0]))]);
    }
}

#[test]
fn losses_without_the_macro() {
    for continuity in [Continuity::Continuous, Continuity::MayJump] {
        let estimate =
            Smoothing::gaussian(0.1).estimator(Crisp).estimate(&ScalarProgram::new(Root(continuity)), &[8.0]);
        assert_close(&estimate.unwrap().gradient, &[1.0 / 12.0], EXACT);
    }
    fn pair<B: Scalar>(x: &[Real<B>], cx: &Context<B>) -> [Real<B>; 2] {
        [if x[0] > 0.0 { 1.0.into() } else { 0.0.into() }, x[0] + cx.normal()]
    }
    let estimate = Smoothing::gaussian(0.2).samples(65_536).estimate(&scalar_program!(pair), &[0.1]).unwrap();
    assert_close(&estimate.gradient, &[STEP_SLOPE, 1.0], SAMPLED);
}

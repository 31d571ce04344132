//! The batched call, and the estimators that rest on it, against the interpreter.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use mollifier_core::internal::gpu::{Compiler, Kernel};
use mollifier_core::{Error, Evaluations, Groups, Loss, Precision, Query, Result, Run, Warning};
use mollifier_emulator::{Emulator, GENERAL, assert_agree, assert_estimators_agree};
use mollifier_estimators::{Corrected, Crossing, Estimate, Estimator, Pathwise, Smoothing, Terms};

use crate::support::{AT, assert_error, ledge, loss, score};

type Call = fn(&Run<'_>, Query) -> Result<Evaluations>;

/// An estimator of a user's own, which keeps the answers to one query of as many points as there are samples.
struct Asking(Query, Call, Arc<Mutex<Evaluations>>);

impl Estimator for Asking {
    fn name(&self) -> &str {
        "asking"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let mut query = self.0.clone();
        for index in 0..run.samples() {
            let mut unit = run.unit(index);
            let z = unit.noise();
            query.push(&unit, &unit.point(&z));
        }
        *self.2.lock().unwrap() = self.1(run, query)?;
        let zeros = |len: usize| Groups::exact(&vec![0.0; len]);
        Ok(Estimate::new(&zeros(run.outputs()), &zeros(run.outputs() * run.point().len())))
    }
}

const EVALUATE: Call = |run, query| run.evaluate(&query);

fn ask(smoothing: &Smoothing, loss: &dyn Loss, point: &[f64], query: &Query, call: Call) -> Result<(Evaluations, u64)> {
    let found = Arc::<Mutex<Evaluations>>::default();
    let estimate = smoothing.clone().estimator(Asking(query.clone(), call, found.clone())).estimate(loss, point)?;
    Ok((found.lock().unwrap().clone(), estimate.cost))
}

/// Its first output has a loop that the sample ends and a draw, its second a floor, and its third is constant.
fn halving(inputs: usize) -> impl Loss {
    loss(&format!(
        "inputs {inputs}; %0 = int 0; %1 = input %0; %2 = int {}; %3 = input %2; %4 = real 0.3; %5 = mask true; \
         %6 = lap_limit; %7 = exp %1; %8 %9 = loop %6 %5 %7 {{ %10 %11 %12; %13 = real 0.6; %14 = mul %12 %13; \
         %15 = less %4 %14; mark comparison %4 %14 %15 @ \"halving.py\":3:5; yield %15 %14; }}; \
         %16 = normal %0; %17 = mul %9 %3; %18 = add %17 %16; %19 = floor %3; mark floor %3 @ \"halving.py\":5:1; \
         %20 = mul %19 %1; yield %18 %20 %4",
        inputs - 1
    ))
}

#[track_caller]
fn assert_close(gpu: &[f64], cpu: &[f64], tolerance: f64) {
    let is_close = |(gpu, cpu): (&f64, &f64)| (gpu - cpu).abs() <= tolerance * (1.0 + cpu.abs());
    assert!(gpu.len() == cpu.len() && gpu.iter().zip(cpu).all(is_close), "{gpu:?} should be {cpu:?}");
}

#[test]
fn a_query_gets_the_cpus_values_gradients_conditions_and_margins() {
    const MARGINS: Call = |run, query| {
        let recorded = run.evaluate(&query)?;
        let indices: Vec<usize> = (0..query.len()).map(|point| point % recorded.conditions(point).len()).collect();
        let margins = run.margin_gradients(&query, &indices)?;
        for (point, &index) in indices.iter().enumerate() {
            assert_eq!(margins.values(point), [recorded.conditions(point).get(index).unwrap().margin()]);
        }
        Ok(margins)
    };
    let smoothing = Smoothing::gaussian(1.0).samples(1300);
    // Forward mode, with a spare direction, and then reverse mode with arrays in scratch memory.
    for inputs in [3, 150] {
        let cpu = halving(inputs);
        let emulator = Emulator::with_every_nvrtc();
        let gpu = emulator.run(&cpu);
        let both = |smoothing: &Smoothing, query: Query, call: Call, tolerance: f64| {
            let [gpu, cpu] =
                [&gpu as &dyn Loss, &cpu].map(|loss| ask(smoothing, loss, &vec![0.5; inputs], &query, call).unwrap());
            assert_eq!((gpu.0.len(), gpu.1), (cpu.0.len(), cpu.1));
            (0..cpu.0.len()).for_each(|point| assert_close(gpu.0.values(point), cpu.0.values(point), tolerance));
            [gpu.0, cpu.0]
        };
        both(&smoothing.clone().precision(Precision::F32), Query::new(), EVALUATE, 1e-5);
        let sloped = both(&smoothing, Query::new().gradients(), EVALUATE, 1e-12);
        let recorded = both(&smoothing, Query::new().conditions().gradients(), EVALUATE, 1e-12);
        let margins = both(&smoothing, Query::new().conditions(), MARGINS, 1e-12);
        for point in 0..1300 {
            for [gpu, cpu] in [&sloped, &recorded, &margins] {
                assert_close(gpu.gradients(point), cpu.gradients(point), 1e-12);
            }
            let [gpu, cpu] = recorded.each_ref().map(|answers| answers.conditions(point));
            assert_eq!((gpu.first_difference(cpu), gpu.constant_outputs), (None, cpu.constant_outputs));
            assert_close(gpu.margins(), cpu.margins(), 1e-12);
            assert!(gpu.iter().zip(cpu.iter()).all(|(gpu, cpu)| gpu.depends_on_inputs() == cpu.depends_on_inputs()));
        }
        assert_eq!(emulator.kernels().len(), 4);
    }
}

#[test]
fn a_query_fails_as_on_the_cpu() {
    const TOO_LATE: Call = |run, query| run.margin_gradients(&query, &vec![1; query.len()]);
    let fragile = loss(
        "inputs 2; reason \"fragile.py\":2:1 \"too far\"; %0 = int 0; %1 = input %0; %2 = real 10.6; \
         %3 = less %2 %1; mark comparison %2 %1 %3 @ \"fragile.py\":1:1; fail %3 %0; %4 = sqrt %1; yield %4",
    );
    let emulator = Emulator::default();
    let gpu = emulator.run(&fragile);
    let cases = [
        (Query::new(), EVALUATE, 9.0, "too far"),
        (Query::new().conditions(), EVALUATE, 9.0, "too far"),
        (Query::new().gradients(), EVALUATE, 1.5, "NaN"),
        (Query::new(), TOO_LATE, 5.0, "no condition number 1"),
    ];
    for (query, call, x, cause) in cases {
        let expected = ask(&score(4000), &fragile, &[x, 0.0], &query, call).unwrap_err().to_string();
        assert_error(ask(&score(4000), &gpu, &[x, 0.0], &query, call), &[&expected, cause]);
    }
    emulator.driver().set("launch_result", 702);
    let outcome = ask(&score(600), &gpu, &AT, &Query::new(), EVALUATE);
    assert!(matches!(outcome, Err(Error::Unsupported { .. })), "a fault of the card is none of the loss");
}

#[test]
fn a_long_query_can_be_cancelled_and_a_small_stage_stays_on_the_cpu() {
    let loss = ledge();
    let emulator = Emulator::default();
    let gpu = emulator.run(&loss);
    ask(&score(511), &gpu, &AT, &Query::new(), EVALUATE).unwrap();
    assert!(emulator.kernels().is_empty());
    let seen = emulator.clone();
    let watch =
        move |_| if seen.driver().get("launches") < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    emulator.driver().set("block_microseconds", 30_000);
    let outcome = ask(&score(1 << 14).progress(watch), &gpu, &AT, &Query::new(), EVALUATE);
    assert!(matches!(outcome, Err(Error::Cancelled)) && emulator.driver().get("launches") == 2);
}

/// The sum over the inputs of `x²/4`, and of 1 where `x` is above 0.
fn stairs(inputs: usize) -> impl Loss {
    loss(&format!(
        "inputs {inputs}; %0 = int {inputs}; %1 = mask true; %2 = real 0.0; %3 = real 1.0; %4 = real 0.25; \
         %5 %6 = loop %0 %1 %2 {{ %7 %8 %9; %10 = input %7; %11 = less %2 %10; \
         mark comparison %2 %10 %11 @ \"stairs.py\":3:5; %12 = select %11 %3 %2; %13 = mul %10 %10; %14 = mul %13 %4; \
         %15 = add %12 %14; %16 = add %9 %15; yield %1 %16; }}; yield %6"
    ))
}

#[test]
fn every_estimator_agrees_with_the_cpu() {
    let smoothing = Smoothing::gaussian(0.5).samples(4096);
    let cpu = stairs(6);
    let emulator = Emulator::with_every_nvrtc();
    let gpu = emulator.run(&cpu);
    for name in GENERAL.split(' ').chain(["terms", "outcomes"]) {
        let before = emulator.driver().get("launches");
        assert_estimators_agree(name, &smoothing, &gpu, &cpu, &[0.2; 6]);
        assert_eq!(emulator.driver().get("launches") > before, !name.starts_with("crisp"), "{name}");
    }
    let [gpu, cpu] = [&gpu as &dyn Loss, &cpu].map(|loss| smoothing.diagnose(loss, &[0.2; 6]).unwrap());
    assert!(gpu.misleads && cpu.misleads && gpu.branches.len() == cpu.branches.len());
}

/// The slope of each input is `x/2 + φ(x/σ)/σ`.
#[test]
fn the_estimators_of_batches_find_the_closed_form() {
    let cpu = stairs(20);
    let gpu = Emulator::default().run(&cpu);
    let smoothing = Smoothing::gaussian(0.5).samples(1 << 14);
    let truth = 0.1 + (-0.08f64).exp() / std::f64::consts::TAU.sqrt() / 0.5;
    for smoothing in [
        smoothing.clone().estimator(Crossing),
        smoothing.clone().estimator(Terms::default()),
        smoothing.estimator(Corrected),
    ] {
        let estimate = smoothing.estimate(&gpu, &[0.2; 20]).unwrap();
        assert_agree(&estimate, &smoothing.estimate(&cpu, &[0.2; 20]).unwrap(), 1e-6);
        // The entries are nearly independent.
        let mean = estimate.gradient.iter().sum::<f64>() / 20.0;
        let error = estimate.std_error.iter().copied().fold(0.0, f64::hypot) / 20.0;
        assert!((mean - truth).abs() <= 4.0 * error + 1e-9 && error < 0.02 * truth, "{estimate}");
    }
}

#[test]
fn a_plan_that_is_too_wide_to_fuse_goes_in_batches() {
    let cpu = stairs(17);
    let emulator = Emulator::default();
    assert_estimators_agree("least-squares", &score(2000), &emulator.run(&cpu), &cpu, &[0.2; 17]);
    assert!(emulator.kernels()[0].source.contains("The loss at given points"));
}

#[test]
fn a_large_constant_costs_no_digits() {
    let offset = loss(
        "inputs 3; %0 = int 0; %1 = input %0; %2 = real 0.0; %3 = less %2 %1; %4 = real 1e15; \
         %5 = real 1000000000000001.0; %6 = select %3 %5 %4; yield %6",
    );
    let gpu = Emulator::default().run(&offset);
    for sampler in [mollifier_core::Sampler::Independent, mollifier_core::Sampler::Qmc] {
        let [gpu, cpu] =
            [&gpu as &dyn Loss, &offset].map(|loss| score(1 << 15).sampler(sampler).estimate(loss, &[0.1; 3]).unwrap());
        assert_close(&gpu.gradient, &cpu.gradient, 1e-12);
        assert_close(&gpu.values, &cpu.values, 2e-16);
    }
}

#[test]
fn rare_events_widen_the_interval_as_on_the_cpu() {
    let mut warned = 0;
    for size in ["1.0", "1e100", "1e-100"] {
        let cliff = loss(&format!(
            "inputs 3; %0 = int 0; %1 = input %0; %2 = real 0.0; %3 = less %2 %1; %4 = real {size}; \
             %5 = add %4 %4; %6 = select %3 %5 %4; yield %6"
        ));
        let gpu = Emulator::default().run(&cliff);
        for x in [-1.5, -1.2, 0.0] {
            let [gpu, cpu] = [&gpu as &dyn Loss, &cliff].map(|loss| score(4096).estimate(loss, &[x; 3]).unwrap());
            assert_agree(&gpu, &cpu, 1e-9);
            assert_eq!((&gpu.warnings, &gpu.degrees_of_freedom), (&cpu.warnings, &cpu.degrees_of_freedom));
            warned += usize::from(gpu.warnings.contains(&Warning::RareEvents));
        }
    }
    assert_eq!(warned, 3);
}

/// A compiler with room for kernels that give values alone.
struct OnlyValues(Emulator);

impl Compiler for OnlyValues {
    fn settings(&self, kernel: &Kernel) -> String {
        self.0.settings(kernel)
    }

    fn compile(&self, kernel: &Kernel) -> Result<Vec<u8>> {
        let gives_values = kernel.source.contains("#define RESULTS 1\n");
        self.0.driver().set("frame_bytes", if gives_values { 0 } else { 1 << 30 });
        self.0.compile(kernel)
    }
}

#[test]
fn auto_does_without_derivatives_whose_kernel_does_not_fit() {
    // The square of the squared length, whose smoothed gradient is 4x(|x|² + (n + 2)σ²).
    let quartic = loss(
        "inputs 48; %n = int 48; %go = mask true; %zero = real 0.0; %went %sum = loop %n %go %zero { %j %on %from; \
         %x = input %j; %square = mul %x %x; %to = add %from %square; yield %go %to; }; %y = mul %sum %sum; yield %y",
    );
    let emulator = Emulator::default();
    let gpu = emulator.open(&quartic, 0, Box::new(OnlyValues(emulator.clone()))).unwrap();
    let smoothing = Smoothing::gaussian(0.5).samples(1 << 14);
    let point = [0.5; 48];
    let estimate = smoothing.estimate(&gpu, &point).unwrap();
    for (slope, error) in estimate.gradient.iter().zip(&estimate.std_error) {
        assert!((slope - 49.0).abs() <= 4.0 * error && *error < 4.9, "{estimate}");
    }
    assert!(emulator.kernels().iter().any(|kernel| !kernel.source.contains("#define RESULTS 1\n")), "{estimate}");
    assert_error(smoothing.estimator(Pathwise).estimate(&gpu, &point), &["kernel needs", "use the CPU"]);
}

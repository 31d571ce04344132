//! The kernels. Each check runs on an emulator, and on a real GPU with `cargo test -- --ignored`.

use mollifier::estimators::{Pathwise, Score};
use mollifier::internal::gpu::{Compiler, Kernel};
use mollifier::{
    Backend, Context, Error, Loss, Objective, OnGpu, Precision, Problem, Program, Real, Sampler, Smoothing, Warning,
    branchy, program,
};
use mollifier_emulator::{Emulator, GENERAL, assert_agree, assert_estimators_agree, emulated};

use crate::examples::{each_branchy, simulator::Simulator};
use crate::rigid;
use crate::support::{assert_error, line_of, named, timeless};

type Device = for<'a> fn(&'a dyn Loss) -> OnGpu<&'a dyn Loss>;

fn real(loss: &dyn Loss) -> OnGpu<&dyn Loss> {
    OnGpu::new(loss).unwrap()
}

macro_rules! on_both {
    ($($check:ident)*) => {$(
        mod $check {
            #[test]
            fn emulated() {
                super::$check(super::emulated);
            }

            #[test]
            #[ignore = "needs an NVIDIA GPU"]
            fn on_a_gpu() {
                super::$check(super::real);
            }
        }
    )*};
}

on_both!(built_in_problems_agree estimators_and_samplers_agree simulations_agree failures_read_as_on_the_cpu rollouts_agree);

#[track_caller]
fn compare(gpu: &dyn Loss, cpu: &dyn Loss, point: &[f64], smoothing: &Smoothing, tolerance: f64) {
    assert_agree(&smoothing.estimate(gpu, point).unwrap(), &smoothing.estimate(cpu, point).unwrap(), tolerance);
}

fn built_in_problems_agree(device: Device) {
    // Long rollouts are slow to trace in a debug build. `rigid.rs` has short ones.
    for (name, _) in Problem::catalogue().filter(|(name, _)| !["push", "hop"].contains(name)) {
        let problem = Problem::built_in(name).unwrap();
        let (gpu, smoothing) = (device(&*problem.loss), problem.smoothing());
        compare(&gpu, &*problem.loss, &problem.point, &smoothing.clone().samples(600).estimator(Score), 1e-9);
        let samples = if problem.point.len() > 3 { 4 } else { 128 };
        compare(&gpu, &*problem.loss, &problem.point, &smoothing.samples(samples).estimator(Pathwise), 1e-9);
    }
}

/// `MOLLIFIER_TRACED_MODEL` may name one more MJCF file.
fn rollouts_agree(device: Device) {
    let other = std::env::var_os("MOLLIFIER_TRACED_MODEL").map(|path| std::fs::read_to_string(path).unwrap());
    let (hop, push) = (include_str!("../../scenes/hop.xml"), include_str!("../../scenes/push.xml"));
    let models =
        [(hop, "score"), (rigid::MODELS[1], "score"), (&push.replace("-0.2 -0.1 0", "-0.08 -0.04 0"), "pathwise")];
    for (model, estimator) in models.into_iter().chain(other.as_deref().map(|model| (model, "score"))) {
        let problem = rigid::stretch(model, 30);
        let smoothing = problem.smoothing().samples(32).estimator(named(estimator).next().unwrap());
        compare(&device(&*problem.loss), &*problem.loss, &problem.point, &smoothing, 1e-9);
    }
}

/// A sum of terms that each jump where their input passes 0.
#[branchy]
fn stairs<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let mut total = Real::from(0.0);
    for &x in x {
        total += if x > 0.0 { 1.0 + x.sin() } else { x * x };
    }
    total
}

/// The stages of each are large enough to run there.
fn every_estimator_agrees(place: impl for<'a> Fn(&'a dyn Loss) -> OnGpu<&'a dyn Loss>) {
    let cpu = program!(stairs);
    let smoothing = Smoothing::gaussian(0.5).samples(4096);
    assert_estimators_agree(&format!("{GENERAL} terms outcomes"), &smoothing, &place(&cpu), &cpu, &[0.2; 6]);
    let ball = rigid::dropped(0.9);
    let smoothing = ball.smoothing().samples(1400);
    assert_estimators_agree(GENERAL, &smoothing, &place(&*ball.loss), &*ball.loss, &ball.point);
}

#[test]
fn every_estimator_agrees_on_the_emulator() {
    every_estimator_agrees(|loss| Emulator::with_every_nvrtc().run(loss));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_estimator_agrees_on_a_gpu() {
    every_estimator_agrees(real);
}

#[branchy]
fn two_outputs<B: Backend>(x: &[Real<B>]) -> [Real<B>; 2] {
    let sum: Real<B> = x.iter().sum();
    [if sum > 0.0 { x[0].sin() } else { -1.0 }, sum * x[0]]
}

fn estimators_and_samplers_agree(device: Device) {
    let cpu = program!(two_outputs);
    let gpu = device(&cpu);
    for sampler in [Sampler::Independent, Sampler::Mirrored, Sampler::Qmc] {
        for (estimator, inputs) in
            named("score pathwise difference least-squares bundled").flat_map(|e| [1, 2, 3].map(|n| (e.clone(), n)))
        {
            let smoothing = Smoothing::gaussian(0.5).samples(1100).sampler(sampler).estimator(estimator);
            compare(&gpu, &cpu, &vec![0.2; inputs], &smoothing, 1e-9);
        }
        let score = Smoothing::gaussian(0.5).sampler(sampler).estimator(Score);
        compare(&gpu, &cpu, &[0.2; 9], &score.clone().samples(40).estimator(Pathwise), 1e-9);
        compare(&gpu, &cpu, &[0.2; 2], &score.clone().samples(40), 1e-9);
        compare(&gpu, &cpu, &[0.2; 2], &score.clone().precision(Precision::F32), 1e-5);
        compare(&gpu, &cpu, &[0.0; 300], &score.samples(64), 1e-9);
    }
    for smoothing in
        [Smoothing::gumbel(0.5), Smoothing::gaussian([0.0, 0.5]), Smoothing::correlated(&[1.0, 0.6, 0.6, 0.5])]
    {
        compare(&gpu, &cpu, &[0.2; 2], &smoothing.estimator(Score), 1e-9);
    }
    for smoothing in [Smoothing::logistic(0.5), Smoothing::laplace(0.5)] {
        for sampler in [Sampler::Independent, Sampler::Mirrored, Sampler::Qmc] {
            compare(&gpu, &cpu, &[0.2; 3], &smoothing.clone().sampler(sampler).estimator(Score), 1e-9);
        }
    }
    // More samples than threads, so that each thread takes several.
    let many = Smoothing::gaussian(0.5).samples(140_000);
    compare(&gpu, &cpu, &[0.2; 2], &many, 1e-9);
    assert_eq!(timeless(many.estimate(&gpu, &[0.2; 2]).unwrap()), timeless(many.estimate(&gpu, &[0.2; 2]).unwrap()));
}

fn simulations_agree(device: Device) {
    let check = |loss: &dyn Loss, point: &[f64], smoothing: Smoothing| {
        let (gpu, score) = (device(loss), smoothing.clone().samples(64).estimator(Score));
        compare(&gpu, loss, point, &score, 1e-9);
        compare(&gpu, loss, point, &smoothing.samples(4).estimator(Pathwise), 1e-9);
        assert!(
            !score
                .estimate(&gpu, point)
                .unwrap()
                .warnings
                .iter()
                .any(|warning| matches!(warning, Warning::Unrolled(_)))
        );
    };
    each_branchy(check);
    for simulator in [9, 27].map(Simulator::new) {
        check(&Program::new(&simulator), &simulator.point(), Smoothing::gaussian(0.1));
    }
}

fn failures_read_as_on_the_cpu(device: Device) {
    #[branchy]
    fn fragile<B: Backend>(x: &[Real<B>], cx: &Context<B>) -> Real<B> {
        if x[1] > 2.0 {
            cx.fail("too far");
        }
        let mut laps = 0;
        while x[2] > laps as f64 {
            laps += 1;
        }
        x[0].ln()
    }
    let (cpu, smoothing) = (program!(fragile), Smoothing::gaussian(0.3).samples(5000).lap_limit(5).estimator(Score));
    let gpu = device(&cpu);
    for (point, cause) in [([1.0, 0.0, 0.0], "NaN"), ([9.0, 1.0, 0.0], "too far"), ([9.0, 0.0, 4.0], "lap limit of 5")]
    {
        let message = smoothing.estimate(&cpu, &point).unwrap_err().to_string();
        assert_error(smoothing.estimate(&gpu, &point), &[&message, cause]);
    }
    compare(&gpu, &cpu, &[9.0, 0.0, 4.5], &Smoothing::gaussian([0.3, 0.3, 0.01]).lap_limit(5).estimator(Score), 1e-9);
    let triangle = Problem::built_in("triangle").unwrap();
    let flat = Smoothing::gaussian(0.001).estimate(&device(&*triangle.loss), &[0.0; 2]).unwrap();
    assert_eq!((flat.gradient, flat.values, flat.warnings), (vec![0.0; 2], vec![1.0], vec![Warning::Flat]));
}

#[test]
fn one_kernel_serves_every_point_sigma_seed_and_count() {
    let (problem, emulator) = (Problem::built_in("pinball-bank").unwrap(), Emulator::default());
    let gpu = emulator.run(&*problem.loss);
    for (run, samples) in [(1, 8), (2, 100), (3, 1000)] {
        let smoothing = Smoothing::gaussian(0.01 * run as f64).seed(run).samples(samples);
        compare(&gpu, &*problem.loss, &[0.5 * run as f64, 0.1], &smoothing, 1e-9);
    }
    assert_eq!(emulator.kernels().len(), 1);
}

#[test]
fn many_inputs_take_one_reverse_pass() {
    let problem = Problem::built_in("steered-pinball").unwrap();
    let emulator = Emulator::default();
    let smoothing = problem.smoothing().samples(64).estimator(Pathwise);
    let cpu = smoothing.estimate(&*problem.loss, &problem.point).unwrap();
    assert!(cpu.gradient.iter().filter(|&&slope| slope != 0.0).count() > problem.point.len() / 2);
    assert_agree(&smoothing.estimate(&emulator.run(&*problem.loss), &problem.point).unwrap(), &cpu, 1e-9);
    assert!(emulator.kernels()[0].source.contains("#define REVERSE 1"));
}

#[test]
fn a_loop_without_a_bound_on_its_tape_takes_one_reverse_pass_too() {
    #[branchy]
    fn halved<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let mut level: Real<B> = x.iter().sum();
        while level > 1.0 {
            level *= x[0];
        }
        level
    }
    let emulator = Emulator::default();
    let cpu = program!(halved);
    compare(&emulator.run(&cpu), &cpu, &[0.5; 9], &Smoothing::gaussian(0.05).samples(64).estimator(Pathwise), 1e-9);
    assert!(emulator.kernels()[0].source.contains("#define REVERSE 1"));
}

/// Reads its data and an input at each step, takes two kinds of step, and has a delay line and a path.
struct Delayed(Vec<f64>);

#[branchy]
impl Objective for Delayed {
    fn eval<B: Backend>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
        let (mut due, mut path, mut level) = (vec![0.0; self.0.len() + 3], Vec::new(), 1.0);
        for (day, demand) in self.0.iter().enumerate() {
            level += due[day] - demand;
            if day % 5 == 0 {
                level *= 0.9;
            }
            if level < 0.0 {
                due[day + 3] += x[day % x.len()];
            }
            path.push(level);
        }
        out[0] = path.iter().map(|level| level.abs()).sum();
    }
}

#[test]
fn the_source_does_not_grow_with_the_steps() {
    let lines = |loss: &dyn Loss, point: &[f64]| {
        let emulator = Emulator::default();
        compare(&emulator.run(loss), loss, point, &Smoothing::gaussian(0.002).samples(16).estimator(Score), 1e-8);
        emulator.kernels()[0].source.lines().count()
    };
    let delayed =
        |days: i32| lines(&Program::new(Delayed((0..days).map(|day| f64::from(day).sin().abs()).collect())), &[1.0; 7]);
    assert_eq!(delayed(50), delayed(500));
    let steered = |steps: &str| {
        let problem =
            Problem::parse("steered", &include_str!("../../scenes/steered-pinball.toml").replace("steps = 96", steps))
                .unwrap();
        lines(&*problem.loss, &problem.point)
    };
    assert_eq!(steered("steps = 30"), steered("steps = 150"));
}

/// Three stages and the end would be four more copies, and a trace of all of them would pass its limit.
#[test]
fn a_rollout_has_its_equations_once() {
    let model = rigid::MODELS[1].replacen("<worldbody>", "<option integrator='RK4'/><worldbody>", 1);
    let problem = rigid::stretch(&model, 2000);
    let emulator = Emulator::default();
    problem.smoothing().samples(4).estimator(Score).estimate(&emulator.run(&*problem.loss), &problem.point).unwrap();
    assert_eq!(emulator.kernels()[0].source.matches("CALLED int callee").count(), 1);
}

/// Specialized to its numbers, this model's adjoint would pass the limit of a kernel, which takes minutes to compile.
#[test]
fn a_large_model_keeps_its_loops() {
    struct Absent;
    impl Compiler for Absent {
        fn settings(&self, _: &Kernel) -> String {
            String::new()
        }
        fn compile(&self, _: &Kernel) -> mollifier::Result<Vec<u8>> {
            Err(Error::Cancelled)
        }
    }
    let leg = |number: u32| {
        format!(
            "<body pos='0.2 0.{number} 0'><joint axis='0 1 1'/><geom type='capsule' size='0.05 0.1' euler='{} 30 0'/>
             <body pos='0.2 0.1 0'><joint axis='1 1 0'/><geom type='capsule' size='0.05 0.1' euler='40 30 0'/></body></body>",
            20 * number
        )
    };
    let spider = format!(
        "<mujoco><default><geom conaffinity='0'/></default><worldbody><geom type='plane' size='1 1 1' conaffinity='1'/>
         <body pos='0 0 1'><freejoint/><geom size='0.1'/>{}</body></worldbody></mujoco>",
        (0..4).map(leg).collect::<String>()
    );
    let problem = rigid::stretch(&spider, 2);
    let emulator = Emulator::default();
    let gpu = emulator.open(&*problem.loss, 0, Box::new(Absent)).unwrap();
    let outcome = problem.smoothing().estimator(Pathwise).estimate(&gpu, &problem.point);
    assert!(matches!(outcome, Err(Error::Cancelled)), "{outcome:?}");
}

#[test]
fn a_loop_that_cannot_stay_rolled_is_named() {
    #[branchy]
    fn folded<B: Backend>(x: &[Real<B>]) -> Real<B> {
        (0..300).fold(x[0], |level, _| level * 0.99) // an iterator
    }
    #[branchy]
    fn irregular<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let mut total = 0.0;
        for k in 0..200 {
            total += x[0].powi(k * k); // in the loop
        }
        total
    }
    let (source, smoothing) = (include_str!("gpu.rs"), Smoothing::gaussian(0.01).samples(64));
    let cases = [
        (&program!(folded) as &dyn Loss, line_of(source, "// an iterator")),
        (&program!(irregular), line_of(source, "// in the loop") - 1),
    ];
    for (loss, line) in cases {
        let estimate = smoothing.estimate(&emulated(loss), &[0.5]).unwrap();
        assert!(
            estimate.warnings.iter().any(|warning| warning.to_string().contains(&format!("gpu.rs:{line}:"))),
            "{estimate}"
        );
    }
}

#[test]
fn what_cannot_run_there_says_so() {
    let (smoothing, loss) = (Smoothing::gaussian(1.0), program!(two_outputs));
    assert_error(smoothing.estimate(&emulated(&|x: &[f64]| x[0]), &[0.0]), &["cannot run on a GPU", "#[branchy]"]);
    if let Err(error) = OnGpu::new(&loss) {
        assert!(error.to_string().starts_with("the GPU cannot be used: "), "{error}");
    }
}

//! Whole estimates over estimators, sample counts and threads, and a user's own loss beside the built-in one.

use criterion::{BenchmarkId, Criterion, Throughput};
use mollifier::estimators::{self, Pathwise, Score};
use mollifier::{Backend, Loss, Precision, Problem, Real, Smoothing, Vec2, branchy, program};

/// `pinball-bank`, as a user would write it.
#[branchy]
fn own_pinball<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let (mut p, mut v) = (Vec2::new(-0.86, -0.36), Vec2::new(x[0], x[1]));
    for _ in 0..96 {
        p += v * 0.018;
        if p.x.abs() > 0.96 {
            (p.x, v.x) = (p.x.clamp(-0.96, 0.96), -0.92 * v.x);
        }
        if p.y.abs() > 0.54 {
            (p.y, v.y) = (p.y.clamp(-0.54, 0.54), -0.92 * v.y);
        }
        for (center, radius) in [([-0.25, -0.08], 0.16), ([0.08, 0.22], 0.17), ([0.38, -0.16], 0.15)] {
            if (p - center).norm_squared() < radius * radius {
                let normal = (p - center).normalize();
                p = normal * radius + center;
                v -= normal * (1.92 * v.dot(normal).min(0.0));
            }
        }
        v *= 0.996;
    }
    (p - [0.78, 0.3]).norm_squared() + 0.0025 * (x[0] * x[0] + x[1] * x[1])
}

fn time(
    criterion: &mut Criterion,
    group: &str,
    id: BenchmarkId,
    smoothing: &Smoothing,
    loss: &dyn Loss,
    point: &[f64],
) {
    let samples = smoothing.estimate(loss, point).unwrap().samples;
    let mut group = criterion.benchmark_group(group);
    group.throughput(Throughput::Elements(samples));
    group.bench_function(id, |bencher| bencher.iter(|| smoothing.estimate(loss, point).unwrap()));
}

fn main() {
    let criterion = &mut Criterion::default().sample_size(20).configure_from_args();
    let most_threads = std::thread::available_parallelism().map_or(1, usize::from);
    for name in ["triangle", "pinball-bank"] {
        let problem = Problem::built_in(name).unwrap();
        let (loss, point) = (&*problem.loss, &problem.point);
        for estimator in estimators::all() {
            let smoothing = problem.smoothing().samples(1024).estimator(estimator.clone());
            time(criterion, "estimators", BenchmarkId::new(name, estimator.name()), &smoothing, loss, point);
        }
        for samples in [128, 4096, 65536] {
            for threads in (0..=most_threads.ilog2()).map(|power| 1 << power) {
                let smoothing = problem.smoothing().estimator(Score).samples(samples).threads(threads);
                time(
                    criterion,
                    "scaling",
                    BenchmarkId::new(format!("{name}, {threads} threads"), samples),
                    &smoothing,
                    loss,
                    point,
                );
            }
        }
    }

    let bank = Problem::built_in("pinball-bank").unwrap();
    for precision in [Precision::F32, Precision::F64] {
        let smoothing = bank.smoothing().estimator(Score).samples(16384).threads(1).precision(precision);
        for (name, loss) in [("built in", &*bank.loss as &dyn Loss), ("own", &program!(own_pinball))] {
            time(
                criterion,
                "own loss",
                BenchmarkId::new(name, format!("{precision:?}")),
                &smoothing,
                loss,
                &bank.point,
            );
        }
    }

    let steered = Problem::built_in("steered-pinball").unwrap();
    let smoothing = steered.smoothing().samples(4096).threads(1);
    for (name, smoothing) in
        [("score", smoothing.clone().estimator(Score)), ("pathwise", smoothing.estimator(Pathwise))]
    {
        time(
            criterion,
            "reverse mode",
            BenchmarkId::new("steered-pinball", name),
            &smoothing,
            &*steered.loss,
            &steered.point,
        );
    }
    criterion.final_summary();
}

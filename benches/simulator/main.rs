//! The simulator-shaped loss on one thread: lanes against scalars, and gradients against values, and its GPU kernels.

mod kernels;
mod model;

use criterion::{BenchmarkId, Criterion, Throughput};
use model::Simulator;
use mollifier::estimators::{Pathwise, Score};
use mollifier::{Precision, Program, Smoothing, Width};

const SAMPLES: u64 = 256;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("simulator");
    group.sample_size(20).throughput(Throughput::Elements(SAMPLES));
    let score = Smoothing::gaussian(0.1).samples(SAMPLES).threads(1).estimator(Score);
    let single = score.clone().precision(Precision::F32);
    let cases = [
        ("f64 scalars", score.clone().width(Width::Scalar)),
        ("f64 lanes", score),
        ("f32 lanes", single.clone()),
        ("f32 lanes, pathwise", single.estimator(Pathwise)),
    ];
    for simulator in [9, 27].map(Simulator::new) {
        let (loss, point) = (Program::new(&simulator), simulator.point());
        if let Err(error) = kernels::time(&loss, &point) {
            println!("no kernel was timed: {error}");
        }
        for (name, smoothing) in &cases {
            let id = BenchmarkId::new(*name, simulator.unknowns);
            group.bench_function(id, |bencher| bencher.iter(|| smoothing.estimate(&loss, &point).unwrap()));
        }
    }
    group.finish();
    criterion.final_summary();
}

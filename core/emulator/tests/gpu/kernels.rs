//! Long programs, long arrays and new data, against the interpreter.

use std::fmt::Write;

use mollifier_core::{Loss, Precision};
use mollifier_emulator::{Emulator, assert_agree};
use mollifier_estimators::{Pathwise, Smoothing};

use crate::support::{AT, assert_error, loss, score};

#[track_caller]
fn compare(emulator: &Emulator, loss: &dyn Loss, point: &[f64], smoothing: &Smoothing, tolerance: f64) {
    let [gpu, cpu] = [&emulator.run(loss), loss].map(|loss| smoothing.estimate(loss, point).unwrap());
    assert!(cpu.gradient.iter().any(|&slope| slope != 0.0));
    assert_agree(&gpu, &cpu, tolerance);
}

/// A program's text, whose values get numbers from 100 on.
#[derive(Default)]
struct Text {
    lines: String,
    values: usize,
}

impl Text {
    fn value(&mut self, operation: &str) -> usize {
        self.values += 1;
        write!(self.lines, "%{} = {operation}; ", 100 + self.values).unwrap();
        100 + self.values
    }

    /// Adds a short loop.
    fn damped(&mut self, first: usize) -> usize {
        self.values += 1;
        let last = 100 + self.values;
        let lap = format!("%lap{last} %go{last} %from{last}; %to{last} = sin %from{last}; yield %6 %to{last};");
        write!(self.lines, "%went{last} %{last} = loop %2 %6 %{first} {{ {lap} }}; ").unwrap();
        last
    }

    /// Adds a long chain of arithmetic, each link of which also reads a value from far back.
    fn mix(&mut self, known: &[usize], links: usize) -> usize {
        let mut all = known.to_vec();
        for link in 0..links {
            let product = self.value(&format!("mul %{} %4", all[all.len() - 1]));
            let sum = self.value(&format!("add %{product} %{}", all[link * 7919 % all.len()]));
            all.push(match link % 12 {
                0 => self.damped(sum),
                odd if odd % 2 == 1 => self.value(&format!("div %{sum} %5")),
                _ => self.value(&format!("sin %{sum}")),
            });
        }
        all[all.len() - 1]
    }
}

/// Loops in a loop and a branch, each too long for one function. The state swaps places, and values from outside are read
/// early in a lap and never again.
#[test]
fn a_program_with_many_loops_is_cut_into_functions() {
    let mut text = Text::default();
    text.lines += "inputs 5; %0 = int 0; %1 = input %0; %2 = int 4; %3 = input %2; %4 = real 0.7; %5 = real 1.5; \
                   %6 = mask true; %7 = array real 4; %8 = array int 4; ";
    let first = text.mix(&[1, 3], 100);
    let once = text.value(&format!("cos %{first}"));
    text.lines += &format!("%10 %11 %12 = loop %2 %6 %{first} %3 {{ %13 %14 %15 %16; %17 = input %13; ");
    let early = text.value(&format!("add %{once} %15"));
    let lap = text.mix(&[16, 17, early], 120);
    text.lines += &format!("store %7 %13 %{lap}; store %8 %13 %13; %18 = less %{lap} %1; %19 = if %18 {{; ");
    text.lines += &format!("%20 %21 = loop %13 %6 %{lap} {{ %22 %23 %24; %25 = load %8 %22; %26 = load %7 %25; ");
    let inner = text.mix(&[26, 17, 24], 150);
    text.lines += &format!("yield %6 %{inner}; }}; yield %21; }} {{; yield %16; }}; ");
    let late = text.mix(&[19, lap], 200);
    text.lines += &format!("yield %6 %{late} %15; }}; ");
    let last = text.mix(&[11, 12, first], 150);
    let long = loss(&format!("{}yield %{last}", text.lines));

    let emulator = Emulator::default();
    compare(&emulator, &long, &[0.4; 5], &score(64), 1e-9);
    compare(&emulator, &long, &[0.4; 5], &score(16).estimator(Pathwise), 1e-9);
    assert!(emulator.kernels().iter().all(|kernel| kernel.source.matches("CALL(piece").count() > 10));
}

#[test]
fn long_arrays_are_in_scratch_memory() {
    let squares = loss(
        "inputs 301; %0 = int 301; %1 = mask true; %2 = real 0.0; %3 %4 = loop %0 %1 %2 { %5 %6 %7; \
         %8 = input %5; %9 = mul %8 %8; %10 = add %7 %9; yield %1 %10; }; yield %4",
    );
    let emulator = Emulator::default();
    compare(&emulator, &squares, &[0.4; 301], &score(1100), 1e-9);
    compare(&emulator, &squares, &[0.4; 301], &score(64).precision(Precision::F32), 1e-5);
    assert!(emulator.kernels().iter().all(|kernel| kernel.scratch > 900));
}

#[test]
fn new_data_need_no_new_kernel() {
    let emulator = Emulator::default();
    for precision in [Precision::F64, Precision::F32] {
        for (factor, entry) in [(3.0, 0.25), (-7.5, 4.0)] {
            let line = loss(&format!(
                "inputs 2; reals {entry:?}; %0 = int 0; %1 = input %0; %2 = real {factor:?}; %3 = real_data %0; \
                 %4 = mul %1 %2; %5 = mul %4 %3; yield %5"
            ));
            let smoothing = score(16).estimator(Pathwise).precision(precision);
            let slope = smoothing.estimate(&emulator.run(&line), &AT).unwrap().gradient[0];
            assert!((slope - factor * entry).abs() < 1e-12, "{slope}");
        }
    }
    assert_eq!(emulator.kernels().len(), 2);
}

/// In each of two laps, a level is multiplied by `1 + x₁` until it passes `x₀`. Inner loops are taped whole.
fn compounded() -> impl Loss {
    loss(
        "inputs 6; %0 = int 0; %1 = input %0; %2 = int 1; %3 = input %2; %4 = real 1.0; %5 = add %3 %4; \
         %6 = mask true; %7 = lap_limit; %8 = int 2; %9 %10 = loop %8 %6 %4 { %11 %12 %13; \
         %14 %15 = loop %7 %6 %4 { %16 %17 %18; %19 = mul %18 %5; %20 = less %19 %1; yield %20 %19; }; \
         %21 = mul %13 %15; yield %6 %21; }; yield %10",
    )
}

#[test]
fn a_tape_without_a_bound_grows_within_the_memory() {
    let loss = compounded();
    let smoothing = Smoothing::gaussian([0.01, 1e-7, 0.0, 0.0, 0.0, 0.0]).samples(4).estimator(Pathwise);
    let at = |rate: f64| [2.0, rate, 0.0, 0.0, 0.0, 0.0];
    let emulator = Emulator::default();
    let mock = emulator.driver();
    compare(&emulator, &loss, &at(0.01), &smoothing, 1e-9);
    assert_eq!(mock.get("launches"), 1);
    // About 14,000 laps, twice.
    compare(&emulator, &loss, &at(5e-5), &smoothing, 1e-9);
    assert_eq!(mock.get("launches"), 3);
    assert!(emulator.kernels()[0].source.contains("#define REVERSE 1"));

    mock.set("memory", 100_000_000);
    let gpu = emulator.run(&loss);
    assert_error(smoothing.estimate(&gpu, &at(5e-5)), &["needs 134.2 MB", "100.0 MB free"]);
    smoothing.estimate(&gpu, &at(0.01)).unwrap();
    assert!(mock.get("allocated") < 1_000_000);
}

#[test]
fn checkpoints_keep_a_long_loops_tape_short() {
    let power = loss(
        "inputs 6; %0 = int 0; %1 = input %0; %2 = real 1.0; %3 = mask true; %4 = int 40000; \
         %9 %10 = loop %4 %3 %2 { %5 %6 %7; %8 = mul %7 %1; yield %6 %8; }; yield %10",
    );
    let emulator = Emulator::default();
    let estimate =
        Smoothing::gaussian(1e-12).samples(4).estimator(Pathwise).estimate(&emulator.run(&power), &[1.0001; 6]);
    assert!((estimate.unwrap().gradient[0] / (40_000.0 * 1.0001f64.powi(39_999)) - 1.0).abs() < 1e-6);
    assert!(emulator.kernels()[0].tape < 1000 && emulator.driver().get("launches") == 1);
}

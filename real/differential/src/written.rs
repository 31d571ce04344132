//! Programs in the text form, for what no trace emits, on the interpreter and the emulator against plain Rust.

use mollifier_core::internal::Interpreted;
use mollifier_core::{Loss, Sampler};
use mollifier_emulator::{assert_agree, emulated};
use mollifier_estimators::{Auto, Corrected, Crossing, Pathwise, Score, Smoothing};

fn loss(text: &str) -> Interpreted {
    Interpreted::new(text.replace("; ", "\n").parse().unwrap())
}

#[test]
fn integers_and_their_arrays_mean_what_rust_means() {
    let interpreted = loss(
        "inputs 2; %0 = int 0; %1 = int 1; %2 = input %0; %3 = input %1; %4 = to_int %2; %5 = to_int %3; \
         %6 = int_div %4 %5; %7 = int_mod %4 %5; %8 = int 3; %9 = int_mod %4 %8; %10 = array int 3; %11 = array mask 3; \
         store %10 %9 %6; %12 = less %4 %5; store %11 %9 %12; %13 = load %10 %1; %14 = load %11 %1; %15 = mask true; \
         %20 %21 %22 = loop %9 %15 %13 %7 { %16 %17 %18 %19; yield %17 %19 %18; }; \
         %23 = int_mul %22 %8; %24 = select %14 %23 %22; %25 = int_sub %21 %24; %26 = to_real %25; %27 = mul %26 %2; yield %27",
    );
    let plain = |x: &[f64]| {
        let [a, b] = [x[0] as i64, x[1] as i64];
        let quotient = if b == 0 { 0 } else { (a as f64 / b as f64).floor() as i64 };
        let remainder = if b == 0 { 0 } else { a - quotient * b };
        // One lap swaps the two, and stores went to the entry that is loaded.
        let result = match a.rem_euclid(3) {
            1 => remainder - quotient * if a < b { 3 } else { 1 },
            _ => -remainder,
        };
        result as f64 * x[0]
    };
    let smoothing = Smoothing::gaussian([20.0, 4.0]).samples(2000).sampler(Sampler::Independent);
    let estimate = |smoothing: &Smoothing, loss: &dyn Loss| smoothing.estimate(loss, &[0.0; 2]).unwrap();
    let score = smoothing.clone().estimator(Score);
    for loss in [&interpreted as &dyn Loss, &emulated(&interpreted)] {
        assert_agree(&estimate(&score, loss), &estimate(&score, &plain), 1e-9);
    }
    let pathwise = smoothing.estimator(Pathwise);
    assert_agree(&estimate(&pathwise, &emulated(&interpreted)), &estimate(&pathwise, &interpreted), 1e-9);
}

#[test]
fn a_program_is_an_ordinary_loss_to_estimators_that_need_conditions() {
    // `x + 1` where `x > 0`, and else `x`.
    let step = loss(
        "inputs 1; %0 = int 0; %1 = input %0; %2 = real 0.0; %3 = less %2 %1; mark comparison %2 %1 %3 @ \"loss.py\":2:8; \
         %4 = real 1.0; %5 = select %3 %4 %2; %6 = add %1 %5; yield %6",
    );
    let exact = 1.0 + (-0.5 * 0.3f64.powi(2)).exp() / std::f64::consts::TAU.sqrt();
    let smoothing = Smoothing::gaussian(1.0).samples(4000).seed(1);
    for smoothing in
        [smoothing.clone().estimator(Crossing), smoothing.clone().estimator(Corrected), smoothing.estimator(Auto)]
    {
        let estimate = smoothing.estimate(&step, &[0.3]).unwrap();
        assert!(
            (estimate.gradient[0] - exact).abs() <= 4.0 * estimate.std_error[0] && estimate.std_error[0] < 0.05,
            "{estimate}"
        );
    }
}

#[test]
fn failures_name_the_place_in_the_users_source() {
    let fragile = loss(
        "inputs 1; reason \"loss.py\":3:5 lap_limit; %0 = int 0; %1 = input %0; %2 = lap_limit; %3 = mask true; \
         %8 = loop %2 %3 { %4 %5; %6 = to_real %4; %7 = less %6 %1; yield %7; }; fail %8 %0; yield %1",
    );
    let smoothing = Smoothing::gaussian(0.01).lap_limit(5).estimator(Score);
    smoothing.estimate(&fragile, &[3.5]).unwrap();
    for loss in [&fragile as &dyn Loss, &emulated(&fragile)] {
        let message = smoothing.estimate(loss, &[4.5]).unwrap_err().to_string();
        assert!(message.contains("the loop at loss.py:3:5 passed the lap limit of 5"), "{message}");
    }
}

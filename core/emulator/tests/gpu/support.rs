use std::fmt::{Debug, Display};

use mollifier_core::internal::Interpreted;
use mollifier_estimators::{Score, Smoothing};

/// A program in the IR's text form, with `;` between its lines.
pub fn loss(text: &str) -> Interpreted {
    Interpreted::new(text.replace("; ", "\n").parse().unwrap())
}

/// The square root of the first of two inputs if it is above the second, and else 0.
pub fn ledge() -> Interpreted {
    loss(
        "inputs 2; %0 = int 0; %1 = input %0; %2 = int 1; %3 = input %2; %4 = less %3 %1; \
         mark comparison %3 %1 %4 @ \"ledge.py\":2:8; %5 = sqrt %1; %6 = real 0.0; %7 = select %4 %5 %6; yield %7",
    )
}

pub const AT: [f64; 2] = [9.0, 8.9];

pub fn score(samples: u64) -> Smoothing {
    Smoothing::gaussian(0.5).samples(samples).estimator(Score)
}

#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T, impl Display>, parts: &[&str]) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

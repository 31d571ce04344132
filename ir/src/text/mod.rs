//! The text form of a program.
//!
//! ```text
//! inputs 1
//! reason "loss.py":3:5 lap_limit
//! %0 = int 0
//! %1 = input %0
//! %2 = real 1.0
//! %3 = less %2 %1
//! mark comparison %2 %1 %3 @ "loss.py":2:8
//! %5 = if %3 {
//!   %4 = sqrt %1
//!   yield %4
//! } {
//!   yield %1
//! }
//! yield %5
//! ```
//!
//! A loop's parameters follow its brace. The data come first, in lines that begin with `integers`, `reals` and `reason`.

mod parse;
mod print;

pub(crate) use print::Line;

use crate::Op;

/// The operations that are one word, with nothing to say which of a kind they are.
const WORDS: [(Op, &str); 19] = [
    (Op::Input, "input"),
    (Op::RealData, "real_data"),
    (Op::IntData, "int_data"),
    (Op::And, "and"),
    (Op::Or, "or"),
    (Op::Not, "not"),
    (Op::Select, "select"),
    (Op::ToInt, "to_int"),
    (Op::ToReal, "to_real"),
    (Op::Detach, "detach"),
    (Op::Depend, "depend"),
    (Op::Hold, "hold"),
    (Op::Score, "score"),
    (Op::Load, "load"),
    (Op::Store, "store"),
    (Op::Push, "push"),
    (Op::Fail, "fail"),
    (Op::If, "if"),
    (Op::Loop, "loop"),
];

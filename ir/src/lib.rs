//! A loss as data: typed SSA with regions, its passes and its lowerings.
//!
//! A front end makes a `Program` with a `Builder`, which verifies it. The functions of `passes` turn one program into
//! another. The `interpreter` defines what a program means, `llvm` runs one as machine code, and `cuda` writes one as C.
//! `structure` finds what estimators can use of one.
//!
//! This crate is a part of `mollifier`, which re-exports what users need. All but [`Place`] is internal to
//! `mollifier`, and may change in any release.

#[doc(hidden)]
mod block;
#[doc(hidden)]
mod builder;
#[doc(hidden)]
mod call;
#[doc(hidden)]
pub mod cuda;
#[doc(hidden)]
mod error;
#[doc(hidden)]
pub mod interpreter;
#[doc(hidden)]
pub mod llvm;
#[doc(hidden)]
mod op;
#[doc(hidden)]
pub mod passes;
mod place;
#[doc(hidden)]
mod program;
#[doc(hidden)]
pub mod structure;
mod text;
#[doc(hidden)]
mod verify;

pub use place::Place;
#[doc(hidden)]
pub use {
    block::{Block, Product, Slice},
    builder::Builder,
    call::{Answer, Call, Callee, Points, Refusal},
    error::Error,
    op::{Binary, Comparison, Condition, Draw, Function, Integer, Op, Parameter, Purpose, Scalar, Type, Unary},
    program::{Cause, Data, Program, Reason, Value},
    verify::{MAX_DEPTH, MAX_INSTRUCTIONS, MAX_MEMORY},
};

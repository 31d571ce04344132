//! Tests of the public surface. They are one program, because each program compiles its losses for every back end.

mod auto;
mod bad_input;
mod billiards;
mod draws;
mod examples;
mod executor;
mod gpu;
mod honesty;
mod known;
mod many_inputs;
mod noise;
mod optimize;
mod optimize_failures;
mod optimize_goals;
mod optimize_methods;
mod optimize_noise;
mod pitfalls;
mod query;
mod rigid;
mod scenes;
mod search;
mod support;
mod sweep;
mod waiting;

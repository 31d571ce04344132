//! The flags.

use std::str::FromStr;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use mollifier::Sampler;
use mollifier::internal::{Family, gpu};

pub use crate::values::{List, count};
use crate::values::{pairs, seconds, whole};
use crate::{optimize, page, rigid, sweep};

/// Gradients of programs that branch, by smoothing with noise.
#[derive(Debug, Parser)]
#[command(name = "mollifier", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(Debug, Subcommand)]
pub enum Verb {
    /// Estimate one gradient
    Estimate {
        #[command(flatten)]
        common: Common,
        #[arg(long, default_value = "auto", help = mollifier::estimator_names())]
        estimator: String,
        /// Sample until the relative error is below this; --samples then bounds the cost [default bound: 4194304]
        #[arg(long, allow_negative_numbers = true)]
        tolerance: Option<f64>,
    },
    /// Run every estimator that applies at equal cost, side by side with a reference
    Compare(Common),
    /// Find out whether plain automatic differentiation misleads, and because of which branch
    Diagnose(Common),
    /// Minimize the loss
    Optimize(Box<optimize::Flags>),
    /// Measure each estimator over sample counts and seeds, as CSV or JSON
    Sweep(sweep::Flags),
    /// Write one HTML page with figures: gradients, optimizers, errors and timings
    Report(page::Flags),
    /// Simulate rigid bodies: one trajectory, its gradient, or many with noise
    Rollout(rigid::rollout::Flags),
    /// Give signed distances between the geoms of a model, with their gradients
    Distance(rigid::distance::Flags),
    /// List the built-in problems
    Problems {
        /// Print one JSON object for each
        #[arg(long)]
        json: bool,
    },
    /// Say what losses can run on: the CPU, each GPU, the driver and NVRTC, and what to install if one is missing
    Devices {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
}

/// The loss, and the point to look at it from.
#[derive(Debug, Args)]
pub struct Subject {
    /// A built-in problem (see `mollifier problems`), a scene file, or FILE.py:FUNCTION if pip installed this command
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    pub problem: Option<String>,
    #[command(flatten)]
    pub source: Source,
}

/// A loss in place of a named problem, and what replaces a problem's own settings.
#[derive(Debug, Args)]
pub struct Source {
    /// A program that reads one point per line and prints one line of outputs for each
    #[arg(long, value_name = "'PROGRAM ARGS'", requires_all = ["at", "sigma"], help_heading = "Your own program")]
    pub command: Option<String>,
    /// End each line with a seed for the program's own random numbers
    #[arg(long, requires = "command", conflicts_with = "problem", help_heading = "Your own program")]
    pub noisy: bool,
    /// End the program and all that it started if one batch takes longer than this
    #[arg(long, value_name = "SECONDS", requires = "command", conflicts_with = "problem", value_parser = seconds, help_heading = "Your own program")]
    pub timeout: Option<Duration>,
    /// The point: a number for each input, one for all of a problem's, or those of one step of a scene [default: the problem's]
    #[arg(long, value_name = "X,Y", allow_hyphen_values = true)]
    pub at: Option<List<f64>>,
    /// The scale of the noise, which for Gaussian noise is its standard deviation: one for all inputs, one for each, or those of one step of a scene; 0 goes through a Python function's draws [default: the problem's]
    #[arg(long, value_name = "S", allow_hyphen_values = true)]
    pub sigma: Option<List<f64>>,
}

/// The box that an optimizer stays in.
#[derive(Debug, Args)]
pub struct Limits {
    /// The least and the greatest value: one pair for all inputs, or one for each; an end may be inf [default: the problem's]
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true, value_parser = pairs)]
    pub bounds: Option<List<[f64; 2]>>,
}

/// How the loss is run.
#[derive(Debug, Args)]
pub struct Execution {
    #[arg(long, value_name = "FAMILY", default_value = "gaussian", help = Family::names())]
    pub noise: &'static Family,
    /// independent, mirrored or qmc [default: the best for the problem]
    #[arg(long)]
    pub sampler: Option<Sampler>,
    /// The seed, which fixes every bit of the result
    #[arg(long, value_name = "K", default_value_t = 0, value_parser = whole::<u64>, allow_negative_numbers = true)]
    pub seed: u64,
    /// The most threads to use, which changes no result [default: all cores]
    #[arg(long, value_name = "T", value_parser = whole::<usize>, allow_negative_numbers = true)]
    pub threads: Option<usize>,
    /// Where the loss runs: cpu, cuda, or cuda:N for the GPU with that number
    #[arg(long, default_value = "cpu")]
    pub device: Device,
    /// The floats that the loss computes with
    #[arg(long, value_enum, default_value_t = Precision::F64)]
    pub precision: Precision,
    /// How often a loop that the sample ends may go round before it is an error [default: 1000000]
    #[arg(long, value_name = "LAPS", value_parser = count, allow_negative_numbers = true)]
    pub lap_limit: Option<u64>,
}

#[derive(Debug, Args)]
pub struct Common {
    #[command(flatten)]
    pub subject: Subject,
    /// How many points to sample; for compare, diagnose, auto, crossing, subspace, terms, outcomes and draws, the cost [default: 1024; compare 4096; diagnose 16384]
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    pub samples: Option<u64>,
    #[command(flatten)]
    pub execution: Execution,
    /// Run seeds K to K + R - 1
    #[arg(long, value_name = "R", default_value_t = 1, value_parser = count, allow_negative_numbers = true)]
    pub repeat: u64,
    /// Print one JSON object for each repeat, and nothing else
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Device {
    Cpu,
    Cuda(usize),
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        if name == "cpu" {
            return Ok(Self::Cpu);
        }
        gpu::index_in(name).map(Self::Cuda).ok_or("use cpu or cuda, or cuda:N for the GPU with that number")
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Precision {
    F32,
    F64,
}

impl From<Precision> for mollifier::Precision {
    fn from(precision: Precision) -> Self {
        match precision {
            Precision::F32 => Self::F32,
            Precision::F64 => Self::F64,
        }
    }
}

//! From flags to a problem and its settings.

use std::io::{self, Write};
use std::path::Path;

use mollifier::internal::Noise;
use mollifier::{Command, Error, OnGpu, Problem, Smoothing};

use crate::Failure;
use crate::arguments::{Device, Execution, Limits, Source, Subject};
use crate::optimize::given;
use crate::python::Function;

/// A built-in name wins over a file of the same name, which `./name` reaches.
pub fn named(name: &str) -> Result<Problem, Failure> {
    let is_built_in = Problem::catalogue().any(|(known, _)| known == name);
    let is_file = Path::new(name).exists() || name.contains(['.', '/', '\\']);
    let problem = if is_file && !is_built_in { Problem::load(name)? } else { Problem::built_in(name)? };
    warn(&problem.model_warnings());
    Ok(problem)
}

/// Prints what loading a model had to say. A closed standard error is no reason to stop.
pub fn warn(warnings: &[String]) {
    for warning in warnings {
        let _ = writeln!(io::stderr(), "warning: {warning}");
    }
}

impl Subject {
    pub fn with_problem<T>(
        &self,
        device: Device,
        work: impl FnMut(&mut Problem) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.source.with_problem(self.problem.as_deref().unwrap_or_default(), device, work)
    }
}

impl Limits {
    pub fn of<'a>(&'a self, problem: &'a Problem) -> Option<&'a [[f64; 2]]> {
        self.bounds.as_ref().map(|bounds| &bounds.0[..]).or(problem.bounds.as_deref())
    }
}

impl Source {
    pub fn named(&self, name: &str) -> Result<Problem, Failure> {
        Function::named(name).map_or_else(|| named(name), |function| function.problem(self))
    }

    /// Runs `work` on the program, or else on the problem with this `name`. A program's outputs are counted from its first answer: if there are several, the
    /// first try fails at once and `work` starts again.
    pub fn with_problem<T>(
        &self,
        name: &str,
        device: Device,
        mut work: impl FnMut(&mut Problem) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let result = work(&mut self.problem(name, 1, device)?);
        let printed = match result.as_ref().map_err(|error| error.downcast_ref()) {
            Err(Some(Error::Loss { cause, .. })) => Command::outputs_in(&**cause),
            _ => None,
        };
        if let Some(outputs) = printed { work(&mut self.problem(name, outputs, device)?) } else { result }
    }

    fn problem(&self, name: &str, outputs: usize, device: Device) -> Result<Problem, Failure> {
        let mut problem = match &self.command {
            Some(line) => {
                let mut command = Command::new(line)?.with_outputs(outputs);
                if self.noisy {
                    command = command.noisy();
                }
                if let Some(timeout) = self.timeout {
                    command = command.timeout(timeout);
                }
                Problem::new(line, command, &[], 0.0)
            }
            None => self.named(name)?,
        };
        if let Some(at) = &self.at {
            problem.point = problem.spread(&at.0);
        }
        if let Some(sigma) = &self.sigma {
            // One σ already stands for all, and a checkpoint records it as one.
            problem.sigma = if sigma.0.len() == 1 { sigma.0.clone() } else { problem.spread(&sigma.0) }.into();
        }
        match device {
            Device::Cpu => Ok(problem),
            Device::Cuda(index) => {
                problem.loss = Box::new(OnGpu::numbered(problem.loss, index)?);
                Ok(problem)
            }
        }
    }
}

impl Execution {
    pub fn smoothing(&self, problem: &Problem) -> Smoothing {
        let noise = Noise::Independent(self.noise, problem.sigma.clone());
        let smoothing = Smoothing::new(noise).seed(self.seed).precision(self.precision.into());
        let smoothing = given(smoothing, self.lap_limit, Smoothing::lap_limit);
        given(given(smoothing, self.sampler, Smoothing::sampler), self.threads, Smoothing::threads)
    }
}

//! A Python function as the problem. Only the command that pip installs has an interpreter to read it with.

use std::sync::OnceLock;

use mollifier::Problem;

use crate::Failure;
use crate::arguments::Source;

/// Compiles the function with this name in this file, for a point with this many numbers.
pub type Loader = Box<dyn Fn(&str, &str, usize) -> Result<Problem, String> + Send + Sync>;

pub static LOADER: OnceLock<Loader> = OnceLock::new();

/// What `FILE.py:FUNCTION` names.
pub struct Function<'a> {
    file: &'a str,
    name: &'a str,
}

impl<'a> Function<'a> {
    pub fn named(problem: &'a str) -> Option<Self> {
        let is_python = |file: &str| file.to_ascii_lowercase().ends_with(".py");
        if is_python(problem) {
            return Some(Self { file: problem, name: "" });
        }
        let (file, name) = problem.rsplit_once(':')?;
        is_python(file).then_some(Self { file, name })
    }

    pub fn problem(&self, source: &Source) -> Result<Problem, Failure> {
        let Self { file, name } = self;
        let load = LOADER.get().ok_or_else(|| {
            format!(
                "this build has no Python to read `{file}` with; use the command that pip installs with the Python package, \
                 or run the file as a program with --command"
            )
        })?;
        if name.is_empty() {
            return Err(format!("name the function too, as in `{file}:loss`").into());
        }
        let (Some(at), Some(_)) = (&source.at, &source.sigma) else {
            return Err(format!("`{file}:{name}` needs --at, with a number for each input, and --sigma").into());
        };
        let mut problem = load(file, name, at.0.len())?;
        problem.point.clone_from(&at.0);
        Ok(problem)
    }
}

//! The `report` command.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use crate::arguments::{Execution, Limits, Source, count};
use crate::optimize::given;
use crate::progress::Bar;
use crate::sweep::Extent;
use crate::{Failure, Report, unless_closed, wait_if_signalled};

const DEFAULT_PROBLEMS: [&str; 3] = ["triangle", "pinball-bank", "crowded-table"];

#[derive(Debug, Args)]
pub struct Flags {
    /// Built-in problems, scene files or FILE.py:FUNCTION [default: triangle pinball-bank crowded-table]
    #[arg(conflicts_with = "command")]
    problem: Vec<String>,
    #[command(flatten)]
    source: Source,
    /// The file to write
    #[arg(long, short, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
    /// Also write each figure to this folder, as an SVG file
    #[arg(long, value_name = "FOLDER")]
    figures: Option<PathBuf>,
    /// The most that each optimizer's run may cost, at least 256; maps, gradient fields and the default --samples grow with it [default: 19200]
    #[arg(long, value_name = "COST", value_parser = count, allow_negative_numbers = true)]
    budget: Option<u64>,
    #[command(flatten)]
    extent: Extent,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    execution: Execution,
    /// The command line, which the page shows.
    #[arg(skip)]
    pub line: String,
}

impl Flags {
    pub fn run(&self, out: &mut dyn Write) -> Result<(), Failure> {
        let names: Vec<&str> = match &self.source.command {
            Some(line) => vec![line],
            None if self.problem.is_empty() => DEFAULT_PROBLEMS.to_vec(),
            None => self.problem.iter().map(String::as_str).collect(),
        };
        // A slip in a name or a path should not wait for the end of the work.
        self.problem.iter().try_for_each(|name| self.source.named(name).map(drop))?;
        check_place(&self.output)?;
        self.figures.as_deref().map(make_folder).transpose()?;

        let report = given(Report::default(), self.budget, Report::budget);
        let sweep = self.extent.applied_to(report.default_sweep())?;
        let mut report = report.sweep(sweep).command(self.line.clone());
        let bar = Bar::new();
        for (index, name) in names.iter().enumerate() {
            self.source.with_problem(name, self.execution.device, |problem| {
                problem.bounds = self.limits.of(problem).map(<[_]>::to_vec);
                let watch = |share| bar.show((index as f64 + share) / names.len() as f64);
                Ok(report.add_variant(problem, (&*problem).into(), &self.execution.smoothing(problem), &watch)?)
            })?;
        }
        drop(bar);
        wait_if_signalled();
        unless_closed(report.save(&self.output))?;
        self.figures.as_ref().map(|folder| report.save_figures(folder)).transpose()?;
        Ok(writeln!(out, "wrote {}", self.output.display())?)
    }
}

/// The arguments as a POSIX shell would take them. The first is the program, wherever that is installed.
pub fn command_line(arguments: &[OsString]) -> String {
    let quoted = |argument: &OsString| {
        let word = argument.to_string_lossy();
        let is_plain =
            !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "-_=+.,:/".contains(letter));
        if is_plain { format!(" {word}") } else { format!(" '{}'", word.replace('\'', r"'\''")) }
    };
    format!("mollifier{}", arguments.iter().skip(1).map(quoted).collect::<String>())
}

fn check_place(path: &Path) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let problem = if path.is_dir() {
        "it is a folder"
    } else if !folder.is_dir() {
        "its folder does not exist"
    } else {
        return Ok(());
    };
    Err(io::Error::other(format!("{} cannot be written: {problem}", path.display())))
}

fn make_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
        .map_err(|cause| io::Error::other(format!("{} cannot be made: {cause}", path.display())))
}

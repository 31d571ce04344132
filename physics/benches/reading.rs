//! Time and memory of reading models of a usual size and of ten times that size.
//!
//! Each model is read in a process of its own, so that the growth of its peak memory can be taken from Linux.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use mollifier_physics::rigid::Description;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    if let Some(path) = env::args().find(|argument| argument.ends_with(".xml")) {
        return measure(Path::new(&path));
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.xml");
    for (what, usual) in [("bodies", 100), ("mesh vertices", 10_000), ("grid points", 100_000)] {
        for count in [usual, 10 * usual] {
            let contents = match what {
                "bodies" => chain(count),
                "mesh vertices" => globe(count, folder.path())?,
                _ => terrain(count),
            };
            fs::write(&path, format!("<mujoco>{contents}</mujoco>"))?;
            let output = Command::new(env::current_exe()?).arg(&path).output()?;
            print!("{count:8} {what:14} {}", String::from_utf8([output.stdout, output.stderr].concat())?);
        }
    }
    Ok(())
}

fn measure(path: &Path) -> Result<()> {
    let (before, mut fastest, mut growth) = (peak_kibibytes(), f64::INFINITY, None);
    for _ in 0..3 {
        let start = Instant::now();
        Description::load(path)?;
        fastest = fastest.min(start.elapsed().as_secs_f64());
        growth.get_or_insert(peak_kibibytes() - before);
    }
    println!("{:8.1} ms {:7.1} MiB", fastest * 1e3, growth.unwrap_or_default() / 1024.0);
    Ok(())
}

/// NaN where there is no `/proc`.
fn peak_kibibytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mut words = status.split_whitespace().skip_while(|&word| word != "VmHWM:");
    words.nth(1).and_then(|word| word.parse().ok()).unwrap_or(f64::NAN)
}

/// Bodies in a row, each with a joint and five geoms.
fn chain(count: usize) -> String {
    let geoms = "<geom type='capsule' size='.03' fromto='0 0 0 .1 .2 .3'/>\n".repeat(5);
    let bodies = format!("<body pos='.1 .2 .3'><joint range='-30 30'/>{geoms}").repeat(count);
    format!("<worldbody>{bodies}{}</worldbody>", "</body>".repeat(count))
}

/// A spiral on a sphere, so that every vertex is a corner of the hull.
fn globe(count: usize, folder: &Path) -> Result<String> {
    let mut text = String::new();
    for index in 0..count {
        let z = (2 * index + 1) as f64 / count as f64 - 1.0;
        let ((sin, cos), radius) = ((2.399_963 * index as f64).sin_cos(), (1.0 - z * z).sqrt());
        writeln!(text, "v {:.9} {:.9} {z:.9}", radius * cos, radius * sin)?;
    }
    fs::write(folder.join("globe.obj"), text)?;
    // Without faces, the geom's mass needs the hull.
    Ok("<asset><mesh file='globe.obj'/></asset><worldbody><body><geom type='mesh' mesh='globe'/></body></worldbody>"
        .into())
}

fn terrain(count: usize) -> String {
    let elevation: Vec<String> = (0..count).map(|index| format!("{:.4}", (index as f64).sin())).collect();
    let rows = count / 500;
    format!(
        "<asset><hfield name='h' nrow='{rows}' ncol='500' size='1 1 1 1' elevation='{}'/></asset>",
        elevation.join(" ")
    )
}

//! `report`, and the library of the command. Frozen: never edit this file. See docs/stability.md.

use std::fs;
use std::path::Path;

use mollifier::{Problem, Smoothing, Sweep, estimators};
use mollifier_cli::Report;

use crate::support::*;

fn has_figure(folder: &Path) -> bool {
    fs::read_dir(folder).unwrap().any(|entry| entry.unwrap().path().extension().is_some_and(|ending| ending == "svg"))
}

#[test]
fn the_command_writes_a_page_and_its_figures() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let figures = folder.path().join("figures");
    printed(
        "report step ball-wall --budget 256 --estimator score --samples 16,64 --repeat 2 --optimized-runs 1",
        &["-o", page.to_str().unwrap(), "--figures", figures.to_str().unwrap()],
    );
    let text = fs::read_to_string(page).unwrap();
    assert!(text.contains("ball-wall") && text.contains("<svg") && has_figure(&figures));
}

#[test]
fn the_library_does_too() {
    let sweep = Sweep::default().estimators([estimators::by_name("score").unwrap()]).samples(&[16]).runs(2);
    let mut report = Report::default().budget(256).sweep(sweep);
    report.add("my loss", &Smoothing::gaussian(0.3), &|x: &[f64]| x[0].abs(), &[1.0], Some(&[[-2.0, 2.0]])).unwrap();
    let problem = Problem::built_in("ball-wall").unwrap();
    report.add_problem(&problem, &problem.smoothing()).unwrap();
    assert!(report.html().contains("my loss") && report.html().contains("ball-wall"));
    let folder = tempfile::tempdir().unwrap();
    report.save(folder.path().join("page.html")).unwrap();
    report.save_figures(folder.path()).unwrap();
    assert!(folder.path().join("page.html").exists() && has_figure(folder.path()));
    assert_eq!(mollifier_cli::run(["mollifier", "--version"]), 0u8);
}

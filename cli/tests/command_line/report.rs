//! The report, from the command and from the library.

use std::fs;

use mollifier::{Loss, Noisy, Picture, Problem, Shape, Smoothing, Stream, Sweep, Trail, estimators};
use mollifier_cli::Report;

use crate::optimize::words;
use crate::{assert_fails, printed};

const SMALL: &str = "--budget 1200 --samples 16,64 --repeat 4 --optimized-runs 1 --estimator crisp,score,auto";

/// The text inside each element with this tag.
fn texts<'a>(page: &'a str, tag: &str) -> Vec<&'a str> {
    page.split(&format!("<{tag}>")).skip(1).map(|rest| rest.split('<').next().unwrap()).collect()
}

fn small() -> Report {
    let sweep =
        Sweep::default().estimators(["crisp-difference", "score"].map(|name| estimators::by_name(name).unwrap()));
    Report::default().budget(600).sweep(sweep.samples(&[16, 64]).runs(4).optimized_runs(1))
}

#[test]
fn each_problem_gets_the_figures_that_make_sense_for_it() {
    let folder = tempfile::tempdir().unwrap();
    let [path, figures] = ["ma page.html", "figures"].map(|name| folder.path().join(name).display().to_string());
    let line = format!("report triangle pinball-bank steered-pinball step {SMALL}");
    printed(&[&words(&line)[..], &["--output", &path, "--figures", &figures]].concat());
    let page = fs::read_to_string(&path).unwrap();
    let sweep = ["Error and direction against samples", "Optimization quality against samples", "Timings"];
    let own: [&[&str]; 4] = [
        &["Gradient fields", "Convergence", "The loss landscape"],
        &["Optimized trajectories", "Convergence", "The loss landscape"],
        &["Optimized trajectories", "Convergence", "A slice of the loss"],
        &["Convergence", "The loss landscape"],
    ];
    let titles: Vec<&str> = texts(&page, "h3").into_iter().filter(|&title| title != "Notes").collect();
    assert_eq!(titles, own.map(|own| [own, &sweep].concat()).concat());
    assert_eq!(fs::read_dir(&figures).unwrap().count(), titles.len());
    assert!(
        page.contains("a slope is found by crisp at none") && page.contains("<td>C (-0.08, 0.58)</td><td>(0, 0)</td>")
    );
    assert!(texts(&page, "td").iter().any(|cell| cell.starts_with("src/problems/triangle.rs:")));
    assert!(page.contains("The run of Adam on difference had to be left out"));
    assert!(!["NaN", "<script", "src=", "href=\"http", "url("].iter().any(|word| page.contains(word)));
}

#[test]
fn a_users_text_is_escaped() {
    let text = "<script>\"a\" & b</script>";
    let fails_far_out = move |x: &[f64]| if (x[0] - 0.2).abs() < 0.12 { Ok((x[0] - 0.19).abs()) } else { Err(text) };
    let problem = Problem::new(text, fails_far_out, &[0.2], 0.01).with_picture(move |x| {
        let mut picture = Picture::new(text, text);
        picture.shapes.push(Shape::Line(vec![[-1e9, 0.0], [1e9, 0.0]]));
        picture.trails.push(Trail::new(vec![[0.0, 0.1], [x[0], 0.1], [f64::NAN, 0.0]], 0.1));
        Ok(picture)
    });
    let mut report = small().budget(5000);
    report.add_problem(&problem, &problem.smoothing()).unwrap();
    let (page, escaped) = (report.html(), "&lt;script&gt;&quot;a&quot; &amp; b&lt;/script&gt;");
    assert!(
        !page.contains("<script") && texts(&page, "h2") == [escaped] && page.contains(&format!("\n{escaped}\n</text>"))
    );
    assert!(
        texts(&page, "li")
            .iter()
            .any(|note| note.contains("default method had to be left out") && note.contains(escaped))
    );
}

#[test]
fn awkward_losses_get_a_page() {
    let noisy = Noisy::new(|x: &[f64], stream: &mut Stream| x[0].abs() + stream.normal());
    let cases: [(&dyn Loss, usize, &str); 5] = [
        (&|_: &[f64]| 0.0, 2, "all samples had the same value"),
        (&|x: &[f64]| [x[0], x[1]], 2, "several outputs"),
        (&|x: &[f64]| 1e100 * x[0].abs(), 3, "A slice of the loss"),
        (&|x: &[f64]| 1e9 + 1e-3 * x[0].abs(), 1, "The loss landscape"),
        (&noisy, 2, "loss (one draw)"),
    ];
    for (loss, inputs, expected) in cases {
        let mut report = small();
        report.add("loss", &Smoothing::gaussian(0.1), loss, &vec![0.5; inputs], Some(&[[-1.0, 1.0]])).unwrap();
        assert!(report.html().contains(expected) && !report.html().contains("NaN"), "{expected}");
    }
}

#[test]
fn slips_are_named_before_any_work() {
    assert_fails(&words("report triangle pinbal"), 2, &["`pinbal` is not built in"]);
    assert_fails(&words("report --output no/such/page.html"), 1, &["no/such/page.html cannot be written"]);
    assert_fails(&words("report --budget 10"), 2, &["must be at least 256"]);
}

#[cfg(unix)]
#[test]
fn a_failed_write_leaves_the_earlier_page_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    fs::write(&path, "earlier").unwrap();
    // A limit on the size of files stands in for a full disk.
    let script = format!("trap '' XFSZ; ulimit -f 4; exec \"$0\" report step {SMALL}");
    let mut shell = std::process::Command::new("sh");
    let output = shell.args(["-c", &script, env!("CARGO_BIN_EXE_mollifier")]).current_dir(&folder).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("report.html cannot be written"), "{output:?}");
    assert_eq!((output.status.code(), fs::read_to_string(&path).unwrap()), (Some(1), "earlier".to_owned()));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

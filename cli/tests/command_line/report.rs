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

/// The cells of the first row with this name.
fn cells<'a>(page: &'a str, name: &str) -> Vec<&'a str> {
    let row = page.split_once(&format!(">{name}</th>")).unwrap().1.split_once("</tr>").unwrap().0;
    row.split_terminator("</td>").map(|cell| cell.rsplit_once('>').unwrap().1).collect()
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
    let sweep =
        ["Error against cost", "Time against cost", "Direction against cost", "Optimization quality against cost"];
    let own: [&[&str]; 4] = [
        &["Gradient fields", "Convergence", "The loss landscape"],
        &["Optimized trajectories", "Convergence", "The loss landscape"],
        &["Optimized trajectories", "Convergence", "A slice of the loss"],
        &["Convergence", "The loss landscape"],
    ];
    let is_chart = |title: &&str| !["Notes", "Jumps that plain AD misses"].contains(title);
    let titles: Vec<&str> = texts(&page, "h3").into_iter().filter(is_chart).collect();
    assert_eq!(titles, own.map(|own| [own, &sweep].concat()).concat());
    assert_eq!(fs::read_dir(&figures).unwrap().count(), titles.len());
    assert!(page.contains("plain AD (crisp) finds no slope at any") && cells(&page, "C (-0.08, 0.58)")[0] == "(0, 0)");
    assert!(page.contains(">src/problems/triangle.rs:"));
    assert!(page.contains("Adam on difference had to be left out, since a budget of 1200 does not pay for two steps"));
    assert!(!["NaN", "<script", "src=", "href=\"http", "url("].iter().any(|word| page.contains(word)));

    let title = "triangle, pinball-bank, steered-pinball and step: a mollifier report";
    assert_eq!(texts(&page, "title")[0], title);
    let made_by = format!("mollifier {line} --output &#39;{path}&#39; --figures ");
    assert!(texts(&page, "dd").iter().any(|fact| fact.starts_with(&made_by)), "{made_by}");
    assert!(texts(&page, "p").contains(&"a shot past 3 bumpers: plain AD points the wrong way"));
}

#[test]
fn a_run_keeps_to_the_budget_and_its_point_has_the_loss_that_is_shown() {
    let problem = Problem::built_in("pinball-bank").unwrap();
    let mut report = small().budget(2400);
    report.add_problem(&problem, &problem.smoothing()).unwrap();
    let page = report.html();
    let (results, points) = page.split_once("The best points").unwrap();
    for name in ["Adam on crisp", "Adam on score", "Adam on difference", "default method"] {
        let [shown, .., cost] = cells(results, name)[..] else { panic!("{name}") };
        assert!(cost.parse::<u64>().unwrap() <= 2400, "{name} cost {cost}");
        let x: Vec<f64> = serde_json::from_str(cells(points, name)[0]).unwrap();
        let loss = problem.smoothing().evaluate(&*problem.loss, &x).unwrap()[0];
        assert!((shown.parse::<f64>().unwrap() / loss - 1.0).abs() < 0.005, "{name}: {shown}, and not {loss}");
    }
}

#[test]
fn costs_are_those_spent_and_each_skip_has_its_own_reason() {
    // In 24 inputs central differences cost 49, and two mirrored pairs of smoothed ones 192.
    let names = ["crisp", "crisp-difference", "difference", "least-squares"];
    let sweep = Sweep::default().estimators(names.map(|name| estimators::by_name(name).unwrap()));
    let mut report = Report::default().budget(600).sweep(sweep.samples(&[16, 64]).runs(2).optimized_runs(0));
    report.add("plane", &Smoothing::gaussian(0.1), &|x: &[f64]| x.iter().sum::<f64>(), &[0.0; 24], None).unwrap();
    let page = report.html();
    assert_eq!(cells(page.split_once("Offered a cost of 16").unwrap().1, "crisp-difference")[0], "49");
    assert!(page.contains("stable from a cost of 49 for crisp-difference"));
    let notes = texts(&page, "li").join("\n");
    assert!(
        notes.contains("`difference` at a cost of 16 and 64: that is too little for it. Raise `--samples`"),
        "{notes}"
    );
    assert!(notes.contains("`least-squares` at a cost of 16: that is too little for it. It runs at 64."), "{notes}");
    assert!(notes.lines().any(|note| note.contains("`crisp` at a cost of 16 and 64") && note.contains("derivatives")));
}

#[test]
fn a_path_that_leaves_the_map_goes_on_along_its_edge() {
    // The triangle's map is fixed, and this loss leads far to the left of it.
    let mut problem = Problem::built_in("triangle").unwrap();
    problem.loss = Box::new(|x: &[f64]| (x[0] + 3.0).powi(2) + x[1].powi(2));
    let mut report = small();
    report.add_problem(&problem, &problem.smoothing()).unwrap();
    let page = report.html();
    assert!(page.contains("a path off the map, drawn on its edge"));
    assert!(page.contains("default method: its path and best point, off the map"));
}

#[test]
fn a_robots_picture_has_its_shapes_and_the_ground_beneath_it() {
    // A rod above a terrain that rises along y, and is 0.75 high beneath the rod.
    let model = r#"<mujoco><option gravity="0 0 0" timestep="0.1"/>
        <asset><hfield name="slope" nrow="2" ncol="2" size="2 1 1 0.1" elevation="1 1 0 0"/></asset>
        <worldbody><geom type="hfield" hfield="slope"/><body name="rod" pos="0 0.5 2"><joint axis="0 1 0"/>
        <geom type="capsule" size="0.1" fromto="0 0 0 1 0 0"/></body></worldbody></mujoco>"#;
    let scene = "# A rod\n# turns.\n[smoothing]\nat = 0\nsigma = 1\n[rigid]\nmodel = 'rod.xml'\nsteps = 10\n\
                 inputs = 'qvel'\nfinal_costs = [{ of = 'angular-velocity', body = 'rod' }]";
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rod.xml"), model).unwrap();
    fs::write(folder.path().join("rod.toml"), scene).unwrap();
    let problem = Problem::load(folder.path().join("rod.toml")).unwrap();
    assert_eq!(problem.description, "A rod turns.");

    let picture = problem.picture(&[-0.5]).unwrap().unwrap();
    let ([rod], [Shape::Line(ground)]) = (&picture.trails[..], &picture.shapes[..]) else { panic!("{picture:?}") };
    assert!(rod.name == "rod" && rod.is_goal);
    let top = rod.outlines.last().unwrap()[0].iter().map(|[_, z]| *z).fold(0.0, f64::max);
    assert!((top - (2.1 + 0.5f64.sin())).abs() < 1e-3, "{top}");
    assert!(ground[0][0] == -2.0 && ground.iter().all(|[_, z]| (z - 0.75).abs() < 1e-12), "{ground:?}");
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
        !page.contains("<script") && texts(&page, "h2") == [escaped] && page.contains(&format!(">{escaped}</text>"))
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
        (&noisy, 2, "loss at each step (one draw)"),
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

//! Scene files.

use mollifier::Problem;

use crate::billiards::uniforms;
use crate::support::assert_error;

const BANK: &str = include_str!("../../scenes/pinball-bank.toml");

#[test]
fn a_fault_is_named_with_its_line() {
    let cases = [
        ("drag =", "darg =", "unknown field `darg`"),
        ("[smoothing]", "[smooting]", "unknown field `smooting`"),
        ("target =", "traget =", "unknown field `traget`"),
        ("start = [-0.86, -0.36]", "start = [-0.25, -0.1]", "`billiards.balls[0].start` is inside bumpers[0]"),
        ("start = [-0.86, -0.36]", "start = [-1.86, -0.36]", "is outside the table"),
        ("start = [-0.86, -0.36]", "start = [-0.86, -0.36, 0]", "expected 2 numbers, found 3"),
        ("radius = 0.17", "radius = -0.17", "`billiards.bumpers[1].radius` must be positive, but is -0.17"),
        ("steps = 96", "steps = 9.6", "`billiards.steps` must be a whole number"),
        ("steps = 96", "steps = 1e9", "from 1 to 1000000"),
        ("dt = 0.018", "dt = nan", "`billiards.dt` must be positive, but is NaN"),
        ("dt = 0.018", "dt = 0,018", "expected"),
        ("dt = 0.018", "dt =\u{a0}0.018", "the space U+00A0"),
        ("restitution = 0.92", "restitution = 92", "must be from 0 to 1"),
        ("speed_cost", "force_cost", "use `speed_cost`"),
        ("at = [1.65, 0.12]", "at = [1.65]", "has 1 numbers, but needs 2"),
        ("at = [1.65, 0.12]", "at = [3, 0]", "`smoothing.at` must be within the `bounds`"),
        ("sigma = 0.02", "sigma = -0.02", "`smoothing.sigma` must not be negative"),
        ("sigma = 0.02", "sigma = \"0.02\"", "expected a number"),
    ];
    for (good, bad, message) in cases {
        let line = 1 + BANK.lines().position(|line| line.contains(good)).unwrap();
        assert_error(Problem::parse("table", &BANK.replace(good, bad)), &[&format!("table:{line}: "), message]);
    }
    assert_error(Problem::parse("robot.xml", "\n<mujoco/>"), &["robot.xml: is XML", "`[rigid]`"]);
    assert_error(Problem::load("no such file.toml"), &["no such file.toml: cannot be read"]);
}

#[test]
fn a_file_as_windows_saves_it_is_the_same_scene() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ma table à moi.toml");
    let text = format!("\u{feff}# mine\n\n{BANK}").replace("steps = 96", "steps = 96.0").replace("0.018", "1.8e-2");
    std::fs::write(&path, text.replace('\n', "\r\n")).unwrap();
    let (loaded, built_in) = (Problem::load(&path).unwrap(), Problem::built_in("pinball-bank").unwrap());
    assert_eq!((loaded.shot, loaded.point, loaded.sigma), (built_in.shot, built_in.point, built_in.sigma));
    std::fs::write(&path, b"\xff\xfe[\0").unwrap();
    assert_error(Problem::load(&path), &[":1:", "table"]);
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let with_balls = |count: usize, steps: &str| {
        let balls = "{ start = [-0.86, -0.36] }, ".repeat(count - 1);
        Problem::parse("table", &BANK.replace("balls = [", &format!("balls = [{balls}")).replace("96\n", steps))
    };
    assert!(with_balls(256, "96\n").is_ok());
    assert_error(with_balls(257, "96\n"), &["`billiards.balls` may have at most 256"]);
    assert_error(with_balls(11, "1e6\n"), &["`billiards.steps` times the number of balls"]);
    assert_error(Problem::parse("table", &format!("a = {}", "[".repeat(100_000))), &["table:1: "]);
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(65 << 20).unwrap();
    assert_error(Problem::load(file.path()), &["larger than the limit of 64 MiB"]);
}

#[test]
fn a_damaged_scene_is_refused_or_runs() {
    let pieces = ["", "0", "-", "1e-300", "1e300", "nan", "inf", "[", "]", ",", "\"", "\n", "é", "{}", "."];
    let (mut draws, mut accepted) = (uniforms(3), 0);
    for text in [BANK, include_str!("../../scenes/break.toml")].repeat(1000) {
        let [place, length, piece] = [text.len() - 3, 4, pieces.len()].map(|count| (draws() * count as f64) as usize);
        let damaged = [&text[..place], pieces[piece], &text[place + length..]].concat();
        let Ok(problem) = Problem::parse("table", &damaged) else { continue };
        match problem.smoothing().evaluate(&*problem.loss, &problem.point) {
            Ok(loss) => accepted += usize::from(loss[0] >= 0.0),
            Err(error) => assert!(error.to_string().contains("its value is"), "{error}\n{damaged}"),
        }
    }
    assert!((100..1500).contains(&accepted), "{accepted}");
}

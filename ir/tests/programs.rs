//! Programs in the text form, against closed forms. `real/differential` holds traced ones against plain Rust.

use mollifier_ir::interpreter::{Failure, Fault, Interpreter, LANES, Launch, Library, Results};
use mollifier_ir::{Draw, Function, MAX_DEPTH, MAX_MEMORY, Op, Program, cuda, passes};

struct Unused;

impl Library for Unused {
    fn function(&self, _: Function, _: &mut [f64; LANES], _: &[f64; LANES], _: usize) {
        unreachable!()
    }
    fn draw(&self, _: Draw, _: &[u64], _: &[u64], _: &mut [f64]) {
        unreachable!()
    }
}

/// Each output, for each value of the only input.
fn try_run(program: Program, x: &[f64], most_taped: usize) -> Result<Vec<Vec<f64>>, Failure> {
    let launch = Launch {
        points: x,
        stride: x.len(),
        streams: &vec![0; x.len()],
        lap_limit: 100_000,
        direction: 0,
        most_taped,
        most_recorded: 0,
        library: &Unused,
    };
    let mut results = Results::default();
    Interpreter::new(program).run::<f64>(&launch, &mut results)?;
    Ok(results.outputs.chunks(x.len()).map(<[f64]>::to_vec).collect())
}

fn parse(text: &str) -> Program {
    text.replace("; ", "\n").parse().unwrap_or_else(|error| panic!("{error}"))
}

fn refusal(text: &str) -> String {
    text.replace("; ", "\n").parse::<Program>().unwrap_err().to_string()
}

/// Both derivatives must give `closed_form`'s value and slope.
#[track_caller]
fn assert_derivatives(program: &Program, x: &[f64], most_taped: usize, closed_form: impl Fn(f64) -> [f64; 2]) {
    for derivative in [passes::forward(program.clone(), 1), passes::reverse(program.clone())] {
        let outputs = try_run(derivative.unwrap(), x, most_taped).unwrap();
        for (i, &x) in x.iter().enumerate() {
            for (got, want) in [outputs[0][i], outputs[1][i]].into_iter().zip(closed_form(x)) {
                assert!((got - want).abs() <= 1e-9 * want.abs(), "at {x}: {got}, not {want}");
            }
        }
    }
}

const START: &str = "inputs 1; %0 = int 0; %1 = input %0; %2 = real 1.0; %3 = mask true";

#[test]
fn a_malformed_program_names_its_fault_and_its_place() {
    let cases = [
        ("%4 = add %1 %0", "the arguments are (real, int), not (real, real)"),
        ("%4 = input %9", "%9"),
        ("%4 = int 1; %5 = input %4", "out of range for 1"),
        ("%4 = load %1 %0", "must be an array"),
        ("fail %3 %0", "out of range for 0"),
        ("%4 = array real 3; %5 = int 1; copy 2 %4 %5 %4 %0", "overlaps"),
        ("%4 = array real 3; clear 4 %4 %0", "out of range for 3"),
        (&format!("%4 = array real {}", MAX_MEMORY + 1), "limit of 16777216 entries"),
    ];
    for (lines, cause) in cases {
        let message = refusal(&format!("{START}; {lines} @ \"loss.py\":7:3; yield %1"));
        assert!(
            message.contains(cause) && (message.contains("loss.py:7:3") || message.contains("line 6")),
            "{message}"
        );
    }
    let arms = format!("{START}; %5 = if %3 {{; %4 = neg %1; yield %4; }} {{; yield %0; }}; yield %5");
    assert!(refusal(&arms).contains("the yields are (int), not (real)"));
    assert!(refusal(&arms.replace("yield %0", "yield %4")).contains("%4 is read outside"));
    assert!(refusal(&format!("{START}; mark floor %1; yield %1")).contains("needs a place"));
    assert!(refusal(&format!("{START}; %4 = cube %1; yield %1")).contains("line 6"));
    assert!(refusal(&format!("{START}; yield %0")).contains("not real"));
}

/// `x·x`, inside `depth` branches on `1 < x`.
fn nested(depth: usize) -> String {
    let opens: String =
        (0..depth).map(|level| format!("%{} = if %4 @ \"deep.py\":{}:1 {{; ", 10 + level, level + 1)).collect();
    let closes: String =
        (0..depth).rev().map(|level| format!("}} {{; yield %2; }}; yield %{}; ", 10 + level)).collect();
    format!("{START}; %4 = less %2 %1; {opens}%5 = mul %1 %1; yield %5; {closes}")
}

#[test]
fn the_deepest_nesting_runs_and_a_deeper_one_is_refused() {
    let program = parse(&nested(MAX_DEPTH));
    assert_derivatives(&program, &[0.5, 3.0], 1000, |x| if x > 1.0 { [x * x, 2.0 * x] } else { [1.0, 0.0] });
    cuda::lower(&program).unwrap();
    for depth in [MAX_DEPTH + 1, 100_000] {
        let message = refusal(&nested(depth));
        assert!(message.contains("deeper than the limit of 256"), "{message}");
    }
}

#[test]
fn simplifying_folds_shares_and_removes() {
    let program = parse(&format!(
        "{START}; %4 = add %2 %2; %5 = mul %1 %4; %6 = mul %1 %4; %7 = sqrt %5; %8 = mul %6 %2; \
         %9 = array real 1; store %9 %0 %8; %10 = load %9 %0; %11 = add %5 %10; yield %11"
    ));
    let simplified = passes::simplify(program);
    let words = |text: String| -> Vec<String> {
        let results = text.lines().filter_map(|line| line.split_once(" = "));
        results.map(|(_, rest)| rest.split(" %").next().unwrap().to_owned()).collect()
    };
    assert_eq!(words(simplified.to_string()), ["int 0", "real 2.0", "input", "mul", "add"]);
    assert_eq!(try_run(simplified, &[1.5], 0).unwrap(), [[6.0]]);
}

/// `x` to the power `laps`.
fn power(laps: usize) -> Program {
    parse(&format!(
        "{START}; %4 = int {laps}; %9 %10 = loop %4 %3 %2 {{ %5 %6 %7; %8 = mul %7 %1; yield %6 %8; }}; yield %10"
    ))
}

#[test]
fn checkpoints_keep_the_tape_near_the_root_of_the_laps() {
    for laps in [0, 1, 7, 40_000, 40_001] {
        let n = laps as f64;
        assert_derivatives(&power(laps), &[1.0001], 1000, |x| [x.powf(n), n * x.powf(n - 1.0)]);
    }
}

#[test]
fn each_sample_of_a_block_runs_its_own_number_of_laps() {
    // The two parts of the state swap, and one is multiplied by x, until they add up to 1000.
    let program = parse(&format!(
        "{START}; %4 = lap_limit; %5 = real 1000.0; %13 %14 %15 = loop %4 %3 %2 %2 {{ %6 %7 %8 %9; \
         %10 = mul %9 %1; %11 = add %10 %8; %12 = less %11 %5; yield %12 %10 %8; }}; yield %14"
    ));
    let x: Vec<f64> = (1..150).map(|i| 1.0 + 0.003 * f64::from(i)).collect();
    assert_derivatives(&program, &x, 1 << 20, |x| {
        let sum = |laps: i32| x.powi((laps + 1) / 2) + x.powi(laps / 2);
        let exponent = ((1..).find(|&laps| sum(laps) >= 1000.0).unwrap() + 1) / 2;
        [x.powi(exponent), f64::from(exponent) * x.powi(exponent - 1)]
    });
}

#[test]
fn a_block_shrinks_until_its_tapes_fit_and_one_that_cannot_says_so() {
    let x: Vec<f64> = (0..100).map(|i| 1.0 + 0.01 * f64::from(i)).collect();
    assert_derivatives(&power(20), &x, 70, |x| [x.powi(20), 20.0 * x.powi(19)]);
    let failure = try_run(passes::reverse(power(20)).unwrap(), &x, 10).unwrap_err();
    assert!(matches!(failure.fault, Fault::Memory(error) if error.message.contains("limit of 10")));
}

#[test]
fn a_solve_has_the_derivative_of_the_inverse() {
    // The first entry of the solution of [[x, 1], [1, x]]·y = [x, 0].
    let program = parse(&format!(
        "{START}; %4 = array real 4; %5 = array real 4; %6 = array real 2; %7 = int 1; %8 = int 2; %9 = int 3; \
         store %4 %0 %1; store %4 %7 %2; store %4 %8 %2; store %4 %9 %1; store %6 %0 %1; \
         factorize 2 %5 %0 %4 %0; solve 2 %6 %0 %6 %0 %5 %0 %4 %0; %10 = load %6 %0; yield %10"
    ));
    assert_derivatives(&program, &[1.5, 4.0], 100, |x| [x * x / (x * x - 1.0), -2.0 * x / (x * x - 1.0).powi(2)]);
    let again = passes::forward(passes::forward(program, 1).unwrap(), 1).unwrap_err();
    assert!(again.message.contains("already removed"), "{again}");
}

#[test]
fn an_index_out_of_range_fails_its_sample_after_any_pass() {
    let load = |index: &str| {
        parse(&format!("{START}; %4 = array real 4; {index}; %7 = load %4 %6 @ \"loss.py\":2:1; yield %7"))
    };
    for (program, sample) in [(load("%6 = to_int %1"), 2), (load("%5 = int 3; %6 = int_add %5 %5"), 0)] {
        let simplified = passes::simplify(passes::simplify(program));
        assert_eq!(simplified.count(|op| op == Op::Load), 1);
        let failure = try_run(simplified, &[0.0, 3.9, 6.0, -1.0], 0).unwrap_err();
        let Fault::Malformed(error) = failure.fault else { panic!("{failure:?}") };
        assert_eq!(failure.sample, sample);
        assert_eq!(error.to_string(), "the index 6 is out of range for 4 entries (at loss.py:2:1)");
    }
}

#[test]
fn a_kernel_refuses_more_memory_than_a_thread_has() {
    let program = parse(&format!("{START}; %4 = array real 5000000 @ \"loss.py\":4:1; yield %4"));
    let message = cuda::lower(&program).unwrap_err().to_string();
    assert_eq!(message, "a sample keeps 5000000 numbers at once, above the limit of 4194304 (at loss.py:4:1)");
}

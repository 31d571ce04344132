//! Programs that call a small callee, against closed forms.

use std::sync::Arc;

use mollifier_ir::interpreter::{Failure, Fault, Interpreter, LANES, Launch, Library, Recorded, Results};
use mollifier_ir::structure::Structure;
use mollifier_ir::{Answer, Callee, Cause, Draw, Function, Points, Program, Purpose, Refusal, cuda, passes};

struct Unused;

impl Library for Unused {
    fn function(&self, _: Function, _: &mut [f64; LANES], _: &[f64; LANES], _: usize) {
        unreachable!()
    }
    fn draw(&self, _: Draw, _: &[u64], _: &[u64], _: &mut [f64]) {
        unreachable!()
    }
}

/// `x²`, which refuses a negative `x`. It has the margins `x − 1` and `x³`.
#[derive(Debug)]
struct Square;

impl Callee for Square {
    fn inputs(&self) -> usize {
        1
    }
    fn outputs(&self) -> usize {
        1
    }
    fn operations(&self) -> f64 {
        1000.0
    }
    fn evaluate(&self, points: &Points<'_>, outputs: &mut [f64]) -> Answer {
        outputs.iter_mut().zip(points.numbers).for_each(|(y, x)| *y = x * x);
        let refused = points.numbers.iter().rposition(|&x| x < 0.0);
        refused.map_or(Ok(None), |point| Err(Refusal { point, message: "it is negative".into() }))
    }
    fn pull_back(&self, points: &Points<'_>, outputs: &[f64], weights: &[f64], gradients: &mut [f64]) -> Answer {
        (0..points.len).for_each(|i| gradients[i] = weights[i] * 2.0 * outputs[i] / points.numbers[i]);
        Ok(None)
    }
    fn record(&self, points: &Points<'_>, outputs: &mut [f64], records: &mut [Vec<Recorded>]) -> Answer {
        for (record, &x) in records.iter_mut().zip(points.numbers) {
            record.extend([x - 1.0, x.powi(3)].map(|margin| Recorded {
                source: Recorded::CALLED,
                margin,
                holds: margin < 0.0,
                has_zero_side: false,
                depends_on_inputs: true,
            }));
        }
        self.evaluate(points, outputs)
    }
    fn margin_gradients(&self, points: &Points<'_>, indices: &[usize], gradients: &mut [f64]) -> Answer {
        (0..points.len).for_each(|i| gradients[i] = [1.0, 3.0 * points.numbers[i].powi(2)][indices[i]]);
        Ok(None)
    }
    fn program(&self, _: Purpose) -> Result<Program, String> {
        Err("it is compiled code".into())
    }
}

fn parse(text: &str) -> Result<Program, String> {
    Program::parse(&text.replace("; ", "\n"), vec![Arc::new(Square)]).map_err(|error| error.to_string())
}

const START: &str = "inputs 1; %0 = int 0; %x = input %0; %true = mask true; %in = array real 1; %out = array real 1";
const CALL: &str = "call 0 value %out %in @ \"loss.py\":4:2";

/// `x⁴`, by squaring twice. After each time, it has a condition of its own on whether that is above 0.
fn fourth_power() -> Program {
    parse(&format!(
        "{START}; %2 = int 2; %zero = real 0.0; %went %y = loop %2 %true %x {{ %lap %go %from; store %in %0 %from; {CALL}; \
         %to = load %out %0; %holds = less %zero %to; mark comparison %to %zero %holds @ \"loss.py\":5:2; \
         yield %true %to; }}; yield %y"
    ))
    .unwrap()
}

/// `points` go coordinate by coordinate.
fn run(program: Program, points: &[f64]) -> (Results, Result<(), Failure>) {
    let stride = points.len() / program.inputs();
    let launch = Launch {
        points,
        stride,
        streams: &vec![0; stride],
        lap_limit: 10,
        direction: 0,
        most_taped: 1000,
        most_recorded: 1000,
        library: &Unused,
    };
    let mut results = Results::default();
    let outcome = Interpreter::new(program).run::<f64>(&launch, &mut results);
    (results, outcome)
}

#[test]
fn a_call_has_a_reverse_derivative_and_only_that() {
    let program = fourth_power();
    assert_eq!(run(passes::reverse(program.clone()).unwrap(), &[2.0, 3.0]).0.outputs, [16.0, 81.0, 32.0, 108.0]);
    assert!(passes::forward(program.clone(), 1).unwrap_err().message.contains("no forward derivative"));
    assert!(cuda::lower(&program).unwrap_err().to_string().contains("loss.py:4:2"));
    assert!(program.operations() > 2000.0);
    assert_eq!(parse(&program.to_string()).unwrap().to_string(), program.to_string());
}

#[test]
fn its_conditions_join_the_record_and_each_has_its_gradient() {
    let margins = [1.0, 8.0, 4.0, 3.0, 64.0, 16.0];
    let record = &run(passes::record(fourth_power()).unwrap(), &[2.0]).0.records[0];
    assert_eq!(record.iter().map(|condition| condition.margin).collect::<Vec<_>>(), margins);
    assert!(record.iter().all(|condition| condition.depends_on_inputs));

    // The margins are x − 1, x³, x², x² − 1, x⁶ and x⁴.
    let points = [[2.0; 6], [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]].concat();
    let outputs = run(passes::reverse(passes::margin(fourth_power())).unwrap(), &points).0.outputs;
    assert_eq!(outputs[..6], margins);
    assert_eq!(outputs[12..18], [1.0, 12.0, 4.0, 4.0, 192.0, 32.0]);
}

#[test]
fn a_call_on_constants_depends_on_no_input() {
    let program = parse(&format!("{START}; {CALL}; %y = load %out %0; yield %y")).unwrap();
    let record = &run(passes::record(program.clone()).unwrap(), &[2.0]).0.records[0];
    assert_eq!(record.iter().map(|condition| condition.depends_on_inputs).collect::<Vec<_>>(), [false; 2]);
    assert!(Structure::of(program, false, 1000).unwrap().terms.is_empty());
    assert!(!Structure::of(fourth_power(), false, 1000).unwrap().terms[0].inputs.is_empty());
}

#[test]
fn the_first_refused_sample_fails_and_those_before_it_hold() {
    let (results, outcome) = run(fourth_power(), &[2.0, -1.0, 3.0, -1.0]);
    let Err(Failure { sample: 1, fault: Fault::Reason(reason) }) = outcome else { panic!("{outcome:?}") };
    assert_eq!((reason.cause, reason.place.line), (Cause::Message("it is negative".into()), 4));
    assert_eq!(results.outputs[0], 16.0);
}

#[test]
fn a_call_that_does_not_fit_its_callee_is_refused() {
    for (lines, cause) in [
        (CALL.replace("call 0", "call 1"), "no callee number 1"),
        (CALL.replace("value", "adjoint"), "not (real[1], real[3])"),
        (CALL.replace("%out", "%in"), "its target is its source"),
        ("call 0 value %out %in".to_owned(), "needs a place"),
    ] {
        let message = parse(&format!("{START}; {lines}; yield %x")).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

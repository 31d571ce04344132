//! The terms and the affine conditions of random programs, against what changing one input does to them.

use mollifier_ir::interpreter::{Interpreter, LANES, Launch, Library, Results};
use mollifier_ir::structure::{Margin, Structure};
use mollifier_ir::{Condition, Draw, Function, Program};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const INPUTS: usize = 12;
const CELLS: usize = 4;
const PROGRAMS: u64 = 400;
const POINTS: usize = 24;

/// Writes programs that add to a total in nested branches and loops, and pass values through a state and an array.
struct Generator {
    rng: Xoshiro256PlusPlus,
    lines: Vec<String>,
    names: usize,
    /// The reals and the loops' counters that are in scope.
    reals: Vec<String>,
    counters: Vec<String>,
}

/// The names of what each statement may change.
#[derive(Clone)]
struct State {
    total: String,
    carried: String,
}

impl Generator {
    fn below(&mut self, count: usize) -> usize {
        self.rng.random_range(0..count)
    }

    fn names<const N: usize>(&mut self) -> [String; N] {
        std::array::from_fn(|_| {
            self.names += 1;
            format!("%{}", self.names)
        })
    }

    fn emit(&mut self, text: String) -> String {
        let [name] = self.names();
        self.lines.push(format!("{name} = {text}"));
        name
    }

    fn constant(&mut self) -> String {
        let value = self.rng.random_range(-1.0..1.0);
        self.emit(format!("real {value:.3}"))
    }

    /// A constant, one that follows a loop, or seldom one that the inputs choose.
    fn index(&mut self, len: usize) -> String {
        let start = self.below(len);
        let start = self.emit(format!("int {start}"));
        let step = match (self.below(12), self.counters.last().cloned()) {
            (0, _) => {
                let input = self.input();
                self.emit(format!("to_int {input}"))
            }
            (1..8, Some(counter)) => counter,
            _ => return start,
        };
        let sum = self.emit(format!("int_add {start} {step}"));
        let len = self.emit(format!("int {len}"));
        self.emit(format!("int_mod {sum} {len}"))
    }

    fn input(&mut self) -> String {
        let index = self.index(INPUTS);
        self.emit(format!("input {index}"))
    }

    fn real(&mut self, state: &State, depth: usize) -> String {
        let real = match self.below(if depth == 0 { 8 } else { 16 }) {
            0 => state.carried.clone(),
            1 => {
                let index = self.index(CELLS);
                self.emit(format!("load %0 {index}"))
            }
            2 if !self.reals.is_empty() => {
                let number = self.below(self.reals.len());
                self.reals[number].clone()
            }
            3 | 4 => self.constant(),
            2 | 5..8 => self.input(),
            8..11 => {
                let op = ["add", "sub", "mul"][self.below(3)];
                let [a, b] = [(); 2].map(|()| self.real(state, depth - 1));
                self.emit(format!("{op} {a} {b}"))
            }
            11 | 12 => {
                let op = ["floor", "floor", "neg", "abs"][self.below(4)];
                let a = self.real(state, depth - 1);
                self.emit(format!("{op} {a}"))
            }
            _ => {
                let mask = self.mask(state);
                let [a, b] = [(); 2].map(|()| self.real(state, depth - 1));
                self.emit(format!("select {mask} {a} {b}"))
            }
        };
        self.reals.push(real.clone());
        real
    }

    fn mask(&mut self, state: &State) -> String {
        let left = if self.below(40) == 0 { state.total.clone() } else { self.real(state, 0) };
        let right = if self.below(4) == 0 { self.real(state, 0) } else { self.constant() };
        self.emit(format!("less {left} {right}"))
    }

    /// Some statements, and a `yield` of what `first` gives and the state.
    fn region(&mut self, mut state: State, depth: usize, first: impl FnOnce(&mut Self, &State) -> String) {
        let reals = self.reals.len();
        for _ in 0..self.below(4) {
            state = self.statement(state, depth);
        }
        let first = first(self, &state);
        self.lines.push(format!("yield {first} {} {}", state.total, state.carried));
        self.reals.truncate(reals);
    }

    fn branch(&mut self, state: State, depth: usize) -> State {
        let mask = self.mask(&state);
        let [total, carried] = self.names();
        self.lines.push(format!("{total} {carried} = if {mask} {{"));
        for end in ["} {", "}"] {
            self.region(state.clone(), depth, |_, _| String::new());
            self.lines.push(end.to_owned());
        }
        State { total, carried }
    }

    fn repeat(&mut self, state: State, depth: usize) -> State {
        let count = if self.below(4) == 0 { self.index(4) } else { self.emit("int 3".to_owned()) };
        let always = self.emit("mask true".to_owned());
        let [ended, total, carried, counter, going, own_total, own_carried] = self.names();
        self.lines.push(format!(
            "{ended} {total} {carried} = loop {count} {always} {} {} {{ {counter} {going} {own_total} {own_carried}",
            state.total, state.carried
        ));
        self.counters.push(counter);
        let goes_on = |own: &mut Self, state: &State| if own.below(3) == 0 { own.mask(state) } else { always };
        self.region(State { total: own_total, carried: own_carried }, depth, goes_on);
        self.counters.pop();
        self.lines.push("}".to_owned());
        State { total, carried }
    }

    fn statement(&mut self, state: State, depth: usize) -> State {
        match self.below(if depth == 0 { 16 } else { 24 }) {
            0 | 1 => State { carried: self.real(&state, 1), ..state },
            2 | 3 => {
                let index = self.index(CELLS);
                let value = self.real(&state, 1);
                self.lines.push(format!("store %0 {index} {value}"));
                state
            }
            4 => {
                let factor = if self.below(4) == 0 { self.input() } else { self.constant() };
                State { total: self.emit(format!("mul {} {factor}", state.total)), ..state }
            }
            5..16 => {
                let op = ["add", "sub"][self.below(2)];
                let addend = self.real(&state, 2);
                State { total: self.emit(format!("{op} {} {addend}", state.total)), ..state }
            }
            16..20 => self.branch(state, depth - 1),
            _ => self.repeat(state, depth - 1),
        }
    }
}

/// Its outputs are the total and the carried value.
fn random_program(seed: u64) -> Program {
    let lines = vec![format!("inputs {INPUTS}"), format!("%0 = array real {CELLS}")];
    let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut generator = Generator { rng, lines, names: 0, reals: Vec::new(), counters: Vec::new() };
    let mut state = State { total: generator.constant(), carried: generator.constant() };
    for _ in 0..6 {
        state = generator.statement(state, 2);
    }
    let text = format!("{}\nyield {} {}", generator.lines.join("\n"), state.total, state.carried);
    text.parse().unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

struct Unused;

impl Library for Unused {
    fn function(&self, _: Function, _: &mut [f64; LANES], _: &[f64; LANES], _: usize) {
        unreachable!()
    }
    fn draw(&self, _: Draw, _: &[u64], _: &[u64], _: &mut [f64]) {
        unreachable!()
    }
}

/// Each output at each point. `points` has a row for each input.
fn outputs(interpreter: &Interpreter, points: &[f64]) -> Vec<Vec<f64>> {
    let launch = Launch {
        points,
        stride: POINTS,
        streams: &[0; POINTS],
        lap_limit: 1000,
        direction: 0,
        most_taped: 0,
        most_recorded: 0,
        library: &Unused,
    };
    let mut results = Results::default();
    interpreter.run::<f64>(&launch, &mut results).unwrap();
    results.outputs.chunks(POINTS).map(<[f64]>::to_vec).collect()
}

fn random_numbers(rng: &mut Xoshiro256PlusPlus, count: usize) -> Vec<f64> {
    (0..count).map(|_| rng.random_range(-2.0..2.0)).collect()
}

fn with_other(input: usize, points: &[f64], rng: &mut Xoshiro256PlusPlus) -> Vec<f64> {
    let mut moved = points.to_vec();
    moved[input * POINTS..][..POINTS].copy_from_slice(&random_numbers(rng, POINTS));
    moved
}

#[test]
fn terms_add_up_to_their_output_and_no_other_input_changes_one() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut pairs = 0;
    let mut left_out = 0;
    for seed in 0..PROGRAMS {
        let program = random_program(seed);
        let structure = Structure::of(program.clone(), false, 1 << 24).unwrap();
        let split = Interpreter::new(structure.program);
        let points = random_numbers(&mut rng, INPUTS * POINTS);
        let rows = outputs(&split, &points);
        assert_eq!(rows[..2], outputs(&Interpreter::new(program.clone()), &points), "seed {seed}:\n{program}");
        for output in 0..2 {
            let own = || structure.terms.iter().zip(&rows[2..]).filter(|(term, _)| term.output == output);
            let rest = |point: usize| rows[output][point] - own().map(|(_, row)| row[point]).sum::<f64>();
            let size = 1.0 + rows.iter().flatten().fold(0.0, |most: f64, value| most.max(value.abs()));
            assert!((1..POINTS).all(|point| (rest(point) - rest(0)).abs() < 1e-12 * size), "seed {seed}:\n{program}");
        }
        for input in 0..INPUTS {
            let moved = outputs(&split, &with_other(input, &points, &mut rng));
            for (number, term) in structure.terms.iter().enumerate() {
                pairs += 1;
                if !term.inputs.ranges().any(|range| range.contains(&input)) {
                    left_out += 1;
                    assert_eq!(moved[2 + number], rows[2 + number], "seed {seed}, input {input}, {term:?}:\n{program}");
                }
            }
        }
    }
    // One term with all the inputs would be right too, and useless.
    assert!(pairs > 4 * INPUTS as u64 * PROGRAMS && 2 * left_out > pairs, "{left_out} of {pairs}");
}

fn outcome(margin: &Margin, x: f64) -> f64 {
    let value = margin.offset + margin.coefficients[0].1 * x;
    if margin.condition == Condition::Floor { value.floor() } else { value.signum() }
}

#[test]
fn an_input_that_is_not_direct_acts_only_when_one_of_its_margins_flips() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut flips_that_matter = 0;
    for seed in 0..PROGRAMS {
        let program = random_program(seed);
        let affine = Structure::of(program.clone(), false, 1 << 24).unwrap().affine;
        let interpreter = Interpreter::new(program.clone());
        let points = random_numbers(&mut rng, INPUTS * POINTS);
        let before = outputs(&interpreter, &points);
        for input in (0..INPUTS).filter(|&input| !affine.is_direct[input]) {
            let moved = with_other(input, &points, &mut rng);
            let after = outputs(&interpreter, &moved);
            let own =
                || affine.margins.iter().filter(|margin| matches!(margin.coefficients[..], [(j, _)] if j == input));
            for point in (0..POINTS).filter(|&point| (0..2).any(|k| before[k][point] != after[k][point])) {
                let [from, to] = [&points, &moved].map(|points| points[input * POINTS + point]);
                let flips = own().any(|margin| outcome(margin, from) != outcome(margin, to));
                assert!(flips, "seed {seed}, input {input} from {from} to {to}:\n{program}");
                flips_that_matter += 1;
            }
        }
    }
    assert!(flips_that_matter > PROGRAMS, "{flips_that_matter}");
}

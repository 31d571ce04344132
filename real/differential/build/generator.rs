//! Random programs of nested branches, loops and jumps, over every kind of state that a branch may change.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const PLACES: [&str; 11] = [
    "a",
    "b",
    "c",
    "array[0]",
    "array[2]",
    "list[1]",
    "pair.1",
    "balls[0].x",
    "balls[1].v",
    "work.total",
    "work.cells[2]",
];

struct Generator {
    rng: Xoshiro256PlusPlus,
    /// The labels of the enclosing loops.
    loops: Vec<usize>,
    names: usize,
}

pub fn program(seed: u64) -> String {
    let mut generator = Generator { rng: Xoshiro256PlusPlus::seed_from_u64(seed), loops: Vec::new(), names: 0 };
    let body: String = (0..6).map(|_| generator.statement(3)).collect();
    format!(
        "#[branchy]
        pub fn seed_{seed}<B: Backend>(x: &[Real<B>]) -> Real<B> {{
            let (mut a, mut b, mut c, mut flag, mut count) = (x[0], x[1], x[2], x[3] > 0.0, 0);
            let (mut array, mut list, mut pair) = ([x[3], x[2], x[1]], x[..3].to_vec(), (x[0], x[3]));
            let (mut balls, mut work) = (rack(x), Workspace::new(x));
            let mut best = None;
            if x[0] > 1.0 {{ best = Some(x[1]); count += 1; }}
            {body}
            let options = if let Some(best) = best {{ best }} else {{ 7.0 }} + if flag {{ 1.0 }} else {{ 0.0 }};
            a + 2.0 * b + 3.0 * c + weigh(&array) + weigh(&list) + pair.0 - pair.1 + score(&balls) + work.score()
                + options + count as f64
        }}\n"
    )
}

impl Generator {
    fn below(&mut self, count: usize) -> usize {
        self.rng.random_range(0..count)
    }

    fn place(&mut self) -> &'static str {
        PLACES[self.below(PLACES.len())]
    }

    fn literal(&mut self) -> String {
        format!("{:.2}", self.rng.random_range(-1.5..1.5))
    }

    fn number(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self.place().to_owned();
        }
        let (left, right) = (self.number(depth - 1), self.number(depth - 1));
        match self.below(8) {
            0 => format!("({left} + {right} * 0.5)"),
            1 => format!("({left} * {right}).clamp(-3.0, 3.0)"),
            2 => format!("({} - {left}.abs())", self.literal()),
            3 => format!("{left}.min({right})"),
            4 => format!("(if {left} > 0.01 {{ {left}.sqrt() }} else {{ {} }})", self.literal()),
            5 => format!("(if {} {{ {left} }} else {{ {right} }})", self.condition(0)),
            6 => format!("({left} / (1.0 + {right} * {right}))"),
            _ => left,
        }
    }

    fn condition(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 5 } else { 11 }) {
            0 | 1 => format!("{} < {}", self.place(), self.place()),
            2 => format!("{} >= {}", self.literal(), self.place()),
            3 => "flag".to_owned(),
            4 => "count % 2 == 0".to_owned(),
            5 => format!("({} && {})", self.condition(depth - 1), self.condition(depth - 1)),
            6 => format!("({} || {})", self.condition(depth - 1), self.condition(depth - 1)),
            7 => format!("!({})", self.condition(depth - 1)),
            8 => format!("balls.iter().any(|ball| ball.x > {})", self.literal()),
            9 => format!("list.iter().all(|&entry| entry < {})", self.number(0)),
            _ => format!("x.len() > {}", self.below(2) * 100),
        }
    }

    fn block(&mut self, depth: usize) -> String {
        (0..1 + self.below(2)).map(|_| self.statement(depth)).collect()
    }

    fn jump(&mut self) -> String {
        let target = self.below(self.loops.len() * 2 + 1);
        match self.loops.get(target / 2) {
            Some(label) => format!("{} 'l{label};", ["break", "continue"][target % 2]),
            None => format!("return {};", self.number(1)),
        }
    }

    fn in_loop(&mut self, depth: usize, header: impl Fn(usize, String) -> String) -> String {
        self.names += 1;
        let name = self.names;
        self.loops.push(name);
        let body =
            self.block(depth - 1) + &format!("if {} {{ {} }}\n", self.condition(1), self.jump()) + &self.statement(0);
        self.loops.pop();
        header(name, body)
    }

    fn statement(&mut self, depth: usize) -> String {
        let statement = match if depth > 0 && self.below(4) > 0 { 16 + self.below(8) } else { self.below(16) } {
            0 | 1 => format!("{} = {};", self.place(), self.number(2)),
            2 => format!("{} += {};", self.place(), self.number(1)),
            3 => format!("{} = {};", self.place(), self.literal()),
            4 => format!("flag = {};", if self.below(2) == 0 { self.condition(1) } else { "true".to_owned() }),
            5 => "count += 1;".to_owned(),
            6 => format!("shift(&mut {}, x[1]);", ["list", "array", "list[1..]", "work.cells"][self.below(4)]),
            7 => "for ball in &mut balls { ball.x += 0.5 * ball.v; if ball.x > ball.radius { ball.bounce(); } }"
                .to_owned(),
            8 => format!("for entry in list.iter_mut() {{ *entry *= {}; }}", self.literal()),
            9 => format!("array.fill({});", if self.below(2) == 0 { self.literal() } else { "b".to_owned() }),
            10 => format!(
                "best = {};",
                if self.below(3) == 0 { "None".to_owned() } else { format!("Some({})", self.number(1)) }
            ),
            11 => "relax(&mut work, a);".to_owned(),
            12 => format!("balls[{}].bounce();", self.below(2)),
            13 => format!("pair = ({}, {});", self.literal(), self.number(1)),
            14 => "(a, b) = (b, a);".to_owned(),
            15 => "{ let mut parts = Vec::new(); for k in 0..2 { parts.push(array[k]); } c += 0.1 * weigh(&parts); }"
                .to_owned(),
            16 => format!("if {} {{ {} }}", self.condition(2), self.block(depth - 1)),
            17 | 18 => {
                format!("if {} {{ {} }} else {{ {} }}", self.condition(1), self.block(depth - 1), self.block(depth - 1))
            }
            19 => {
                format!("if {} && {} {{ {} {} }}", self.condition(0), self.condition(0), self.statement(0), self.jump())
            }
            20 => format!("if let Some(found) = best {{ c -= found; {} }}", self.block(depth - 1)),
            21 => self.in_loop(depth, |n, body| format!("'l{n}: for i in 0..3 {{ array[i] += 0.25 * x[i]; {body} }}")),
            22 => {
                let condition = self.condition(0);
                self.in_loop(depth, |n, body| {
                    format!("let mut n{n} = 0; 'l{n}: while n{n} < 4 && {condition} {{ n{n} += 1; {body} }}")
                })
            }
            _ => self.in_loop(depth, |n, body| {
                format!("let mut t{n} = x[2]; 'l{n}: loop {{ t{n} += 0.9; if t{n} > 2.0 {{ break; }} {body} }}")
            }),
        };
        statement + "\n"
    }
}

//! Formulas over the inputs `x0, x1, …` or the means of the outputs `y0, y1, …`, and constraints made of them.

use std::str::FromStr;

use mollifier::Constraint;

/// Formulas are read and computed by recursion, so their size is bounded.
const MOST_DEPTH: usize = 64;
const FUNCTIONS: [(&str, Function); 6] =
    [("abs", f64::abs), ("sqrt", f64::sqrt), ("exp", f64::exp), ("log", f64::ln), ("sin", f64::sin), ("cos", f64::cos)];

type Function = fn(f64) -> f64;

#[derive(Clone, Debug)]
enum Node {
    Number(f64),
    Variable(usize),
    Call(Function, Box<Node>),
    /// A first operand, and then operators with theirs, from left to right.
    Chain(Box<Node>, Vec<(char, Node)>),
}

impl Node {
    fn at(&self, variables: &[f64]) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Variable(index) => variables[*index],
            Self::Call(function, argument) => function(argument.at(variables)),
            Self::Chain(first, rest) => rest.iter().fold(first.at(variables), |left, (operator, right)| {
                let right = right.at(variables);
                match operator {
                    '+' => left + right,
                    '-' => left - right,
                    '*' => left * right,
                    '/' => left / right,
                    _ => left.powf(right),
                }
            }),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Formula {
    root: Node,
    /// How many inputs and how many outputs it needs.
    pub inputs: usize,
    pub outputs: usize,
}

struct Reader<'a> {
    rest: &'a str,
    inputs: usize,
    outputs: usize,
}

impl<'a> Reader<'a> {
    fn takes(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }

    fn run_of(&mut self, belongs: fn(char) -> bool) -> &'a str {
        let (run, rest) = self.rest.split_at(self.rest.find(|next| !belongs(next)).unwrap_or(self.rest.len()));
        self.rest = rest;
        run
    }

    fn lacks(&self, what: &str) -> String {
        if self.rest.is_empty() {
            format!("needs {what} at its end")
        } else {
            format!("needs {what} at `{}`", self.rest)
        }
    }

    /// Operands that `operators` join: sums are chains of products, and those are chains of factors.
    fn chain(&mut self, operators: &str, depth: usize) -> Result<Node, String> {
        let operand =
            |reader: &mut Self| if operators == "+-" { reader.chain("*/", depth) } else { reader.factor(depth) };
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Some(operator) = operators.chars().find(|operator| self.takes(&operator.to_string())) {
            rest.push((operator, operand(self)?));
        }
        Ok(if rest.is_empty() { first } else { Node::Chain(Box::new(first), rest) })
    }

    fn factor(&mut self, depth: usize) -> Result<Node, String> {
        if depth > MOST_DEPTH {
            return Err(format!("is nested more than {MOST_DEPTH} deep"));
        }
        if self.takes("-") {
            return Ok(Node::Call(|number| -number, Box::new(self.factor(depth + 1)?)));
        }
        let base = self.atom(depth + 1)?;
        let is_power = self.takes("^") || self.takes("**");
        Ok(if is_power { Node::Chain(Box::new(base), vec![('^', self.factor(depth + 1)?)]) } else { base })
    }

    fn atom(&mut self, depth: usize) -> Result<Node, String> {
        if self.takes("(") {
            let inner = self.chain("+-", depth)?;
            return if self.takes(")") { Ok(inner) } else { Err(self.lacks("`)`")) };
        }
        let name = self.run_of(|next| next.is_ascii_alphabetic());
        if let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name && self.rest.starts_with('(')) {
            return Ok(Node::Call(function, Box::new(self.atom(depth)?)));
        }
        match name {
            "" => self.number(),
            "x" | "y" => {
                let is_bracketed = self.takes("[");
                let index = self.run_of(|next| next.is_ascii_digit()).parse::<u32>();
                let Some(index) = index.ok().filter(|_| !is_bracketed || self.takes("]")) else {
                    return Err(format!("needs a number after `{name}`, as in {name}0 or {name}[0]"));
                };
                let count = if name == "x" { &mut self.inputs } else { &mut self.outputs };
                *count = (index as usize + 1).max(*count);
                Ok(Node::Variable(index as usize))
            }
            _ => {
                let functions = FUNCTIONS.map(|(name, _)| name).join(", ");
                Err(format!(
                    "has the unknown name `{name}`; use x0, x1, … for inputs, y0, y1, … for outputs, or {functions}"
                ))
            }
        }
    }

    fn number(&mut self) -> Result<Node, String> {
        let text = self.rest;
        self.run_of(|next| next.is_ascii_digit() || next == '.');
        if let Some(exponent) = self.rest.strip_prefix(['e', 'E']) {
            self.rest = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
            self.run_of(|next| next.is_ascii_digit());
        }
        let number = text[..text.len() - self.rest.len()].parse();
        number.map(Node::Number).map_err(|_| Self { rest: text, ..*self }.lacks("a number or a name"))
    }
}

impl FromStr for Formula {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut reader = Reader { rest: text, inputs: 0, outputs: 0 };
        let root = reader.chain("+-", 0)?;
        if !reader.rest.is_empty() {
            return Err(reader.lacks("an operator"));
        }
        if reader.inputs > 0 && reader.outputs > 0 {
            return Err("has both inputs and outputs; let the loss give what is needed as one more output".to_owned());
        }
        Ok(Self { root, inputs: reader.inputs, outputs: reader.outputs })
    }
}

impl Formula {
    pub fn function(&self) -> impl Fn(&[f64]) -> f64 + Send + Sync + 'static {
        let root = self.root.clone();
        move |variables| root.at(variables)
    }

    fn constant(&self) -> Option<f64> {
        (self.inputs + self.outputs == 0).then(|| self.root.at(&[]))
    }
}

/// A formula that must lie within limits.
#[derive(Clone, Debug)]
pub struct Relation {
    pub formula: Formula,
    limits: [f64; 2],
}

impl FromStr for Relation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORMS: &str = "must be like `x0 + x1 <= 3`, `y1 >= 0.9`, `x0 == x1` or `1 <= x0 * x1 <= 2`";
        let operator = ["<=", ">=", "=="].into_iter().find(|operator| text.contains(operator)).ok_or(FORMS)?;
        let mut sides: Vec<&str> = text.split(operator).collect();
        if operator == ">=" {
            sides.reverse();
        }
        let formulas = sides.iter().map(|side| side.parse()).collect::<Result<Vec<Formula>, String>>()?;
        let open = |limit: f64, end: f64| if operator == "==" { limit } else { end };
        let (formula, limits) = match formulas.iter().map(Formula::constant).collect::<Vec<_>>()[..] {
            [None, Some(high)] => (formulas[0].clone(), [open(high, f64::NEG_INFINITY), high]),
            [Some(low), None] => (formulas[1].clone(), [low, open(low, f64::INFINITY)]),
            [None, None] => (format!("({}) - ({})", sides[0], sides[1]).parse()?, [open(0.0, f64::NEG_INFINITY), 0.0]),
            [Some(low), None, Some(high)] if operator != "==" => (formulas[1].clone(), [low, high]),
            _ => return Err(FORMS.to_owned()),
        };
        Ok(Self { formula, limits })
    }
}

impl Relation {
    pub fn constraint(&self) -> Constraint {
        let function = self.formula.function();
        let constraint =
            if self.formula.inputs > 0 { Constraint::on_inputs(function) } else { Constraint::on_means(function) };
        constraint.at_least(self.limits[0]).at_most(self.limits[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_follow_the_usual_precedence() {
        for (text, value) in [
            ("1 + 2 * x0 - x[1] / 4 / 2", 4.625),
            ("-x0^2 + 2**-1", -3.5),
            ("2 ^ x0 ^ x1", 256.0),
            ("sqrt(abs(1 - 5)) * (x0 + 1.5e+1) - 1E-1", 33.9),
        ] {
            assert_eq!(text.parse::<Formula>().unwrap().function()(&[2.0, 3.0]), value, "{text}");
        }
    }

    #[test]
    fn relations_have_their_limits_and_mistakes_are_named() {
        let inf = f64::INFINITY;
        for (text, value, limits) in [
            ("x0 <= 2*2", 2.0, [-inf, 4.0]),
            ("x0 >= 1", 2.0, [1.0, inf]),
            ("y0 >= y1", 1.0, [-inf, 0.0]),
            ("5 == x1", 3.0, [5.0, 5.0]),
            ("7 >= x1 >= -1", 3.0, [-1.0, 7.0]),
        ] {
            let relation: Relation = text.parse().unwrap();
            assert_eq!((relation.formula.function()(&[2.0, 3.0]), relation.limits), (value, limits), "{text}");
        }
        let deep = format!("{}x0 <= 1", "(".repeat(1000));
        for (text, message) in [
            ("x0 < 1", "must be like"),
            ("1 <= 2", "must be like"),
            ("x0 <= y0", "both inputs and outputs"),
            ("x <= 1", "a number after `x`"),
            ("(x0 <= 1", "needs `)`"),
            ("2 x0 <= 1", "an operator at `x0"),
            ("x0 + é <= 1", "a number or a name at `é"),
            ("tan(x0) <= 1", "unknown name `tan`"),
            (&deep, "nested"),
        ] {
            assert!(text.parse::<Relation>().unwrap_err().contains(message), "{text}");
        }
    }
}

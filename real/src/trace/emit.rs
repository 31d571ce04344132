//! Writing the folded statements as C.

use super::Source;
use super::fold::{Folded, Slot};
use super::memory::Memory;
use super::operands::Operands;
use super::record::{Kind, Trace, Value};
use crate::backend::{Draw, Function};

/// A longer text would take minutes to compile.
const MOST_STATEMENTS: usize = 100_000;
/// The numbers of one sample's own memory. A GPU reserves that much for each of its threads.
const MOST_MEMORY: usize = 1 << 15;
/// A table's start and length travel as numbers of the loss's precision.
const MOST_TABLE_ENTRIES: usize = 1 << 24;

/// Left to itself, NVRTC unrolls these loops, and then takes ten times as long.
const ROLLED: &str = "#pragma unroll 1\n";

pub fn emit(trace: Trace) -> Result<Source, String> {
    let folded = Folded::new(&trace.top, trace.next);
    if folded.slots.len() > MOST_STATEMENTS {
        let causes: String = folded.unrolled.iter().map(|unrolled| format!("; {unrolled}")).collect();
        return Err(format!(
            "its code would have {} statements, above the limit of {MOST_STATEMENTS}{causes}",
            folded.slots.len()
        ));
    }
    if trace.tables.len() > MOST_TABLE_ENTRIES {
        return Err(format!("its tables have {} entries, above the limit of {MOST_TABLE_ENTRIES}", trace.tables.len()));
    }
    let mut memory = Memory::new(&folded);
    Operands::new(&folded, &mut memory, Vec::new()).block(0, &folded.shapes[0].slots);
    memory.allocate();
    if memory.size > MOST_MEMORY {
        return Err(format!("a sample keeps {} numbers at once, above the limit of {MOST_MEMORY}", memory.size));
    }
    let mut operands = Operands::new(&folded, &mut memory, trace.tables.clone());
    let body = operands.block(0, &folded.shapes[0].slots);

    let own = folded.slots.iter().enumerate().filter(|(_, slot)| has_variable(slot)).map(|(i, _)| format!("v{i} = 0"));
    let variables: Vec<String> = own.chain((0..operands.passed).map(|i| format!("p{i} = 0"))).collect();
    let declarations: String = variables.chunks(16).map(|line| format!("real {};\n", line.join(", "))).collect();
    let text = format!(
        "{}\nDEVICE int loss(const real *x, int direction, u64 stream, u64 lap_limit, const int *T, const double *K, real *out) {{\n\
         u64 draws = 0;\nreal mem[{}];\nconst Scope scope = {{mem, x, direction, T, K}};\n{declarations}{body}return 0;\n}}\n",
        include_str!("blocks.c"),
        operands.memory.size
    );
    Ok(Source {
        text,
        table: operands.table,
        constants: operands.constants,
        unrolled: folded.unrolled.clone(),
        draws: trace.draws,
    })
}

fn has_variable(slot: &Slot<'_>) -> bool {
    matches!(slot.instances[0].kind, Kind::Scalar(_) | Kind::Call(_) | Kind::Draw(_))
}

/// Whether `slot` chooses by the condition of the `If` in `branch`, in every lap.
fn merges(branch: &Slot<'_>, slot: &Slot<'_>) -> bool {
    let mut laps = branch.instances.iter().zip(&slot.instances);
    laps.all(|(branch, merge)| merge.kind == Kind::SELECT && merge.operands[0] == branch.operands[0])
}

fn name(function: Function) -> &'static str {
    match function {
        Function::Exp => "exp",
        Function::Ln => "log",
        Function::Sin => "sin",
        Function::Cos => "cos",
        Function::Tan => "tan",
        Function::Asin => "asin",
        Function::Acos => "acos",
        Function::Tanh => "tanh",
        Function::Atan2 => "atan2",
        Function::Pow => "pow",
        Function::Rem => "fmod",
    }
}

impl Operands<'_> {
    fn block(&mut self, shape: usize, mut slots: &[usize]) -> String {
        let (all, mut text) = (&self.folded.slots, String::new());
        while let Some(&index) = slots.split_off_first() {
            let is_branch = all[index].instances[0].kind == Kind::If;
            let count = slots.iter().take_while(|&&next| is_branch && merges(&all[index], &all[next])).count();
            text += &self.statement(shape, index, &slots[..count]);
            slots = &slots[count..];
        }
        text
    }

    /// An `If` with the selects that follow it as assignments in its two arms, so that skipping it costs nearly nothing.
    fn branch(&mut self, shape: usize, slot: &Slot<'_>, selects: &[usize]) -> String {
        let (all, condition) = (&self.folded.slots, self.operand(shape, slot, 0));
        let mut taken = self.block(shape, &slot.inner);
        // Without these, the compiler would keep the arm's values from an earlier lap in registers.
        let own = slot.inner.iter().filter(|&&inner| has_variable(&all[inner]));
        let mut skipped: String = own.map(|inner| format!("v{inner} = 0; ")).collect();
        for &select in selects {
            let target = self.target(shape, select);
            taken += &format!("{target} = {};\n", self.operand(shape, &all[select], 1));
            skipped += &format!("\n{target} = {};", self.operand(shape, &all[select], 2));
        }
        format!("if ({condition} != 0) {{\n{taken}}} else {{ {skipped}\n}}\n")
    }

    /// Where a slot's result goes in memory, if any lap keeps it.
    fn home(&mut self, shape: usize, slot: &Slot<'_>) -> Option<String> {
        let homes: Vec<usize> = slot.instances.iter().map(|statement| self.memory.address(statement.id)).collect();
        homes.iter().any(|&home| home != 0).then(|| self.number(shape, homes))
    }

    /// The left side of the assignment of a slot with a variable.
    fn target(&mut self, shape: usize, index: usize) -> String {
        let home = self.home(shape, &self.folded.slots[index]);
        format!("{}v{index}", home.map_or(String::new(), |home| format!("mem[{home}] = ")))
    }

    fn operand(&mut self, shape: usize, slot: &Slot<'_>, index: usize) -> String {
        self.value(
            shape,
            &slot.instances.iter().map(|statement| Some((statement.operands[index], statement.id))).collect(),
        )
    }

    /// The addresses of the operands from number `first` on, which are arrays.
    fn arrays(&mut self, shape: usize, slot: &Slot<'_>, first: usize) -> String {
        let address = |index: usize| {
            let places =
                slot.instances.iter().map(|statement| self.code(statement.operands[index], statement.id) / 4).collect();
            self.number(shape, places)
        };
        (first..slot.instances[0].operands.len()).map(address).collect::<Vec<_>>().join(", ")
    }

    /// The code of one slot. An `If` takes in the `selects` after it.
    fn statement(&mut self, shape: usize, index: usize, selects: &[usize]) -> String {
        let slot = &self.folded.slots[index];
        let (kind, count) = (slot.instances[0].kind, slot.instances[0].operands.len());
        let out = self.home(shape, slot).unwrap_or("0".to_owned());
        let target = self.target(shape, index);
        let assign = |value: String| format!("{target} = {value};\n");
        match kind {
            Kind::Scalar(code) => assign(
                (0..count)
                    .fold(code.to_owned(), |code, i| code.replace(&format!("${i}"), &self.operand(shape, slot, i))),
            ),
            Kind::Call(function) => {
                let arguments: Vec<_> = (0..count).map(|i| self.operand(shape, slot, i)).collect();
                assign(format!("MATH({})({})", name(function), arguments.join(", ")))
            }
            Kind::Draw(Draw::Uniform) => assign("draw_uniform(stream, draws++)".to_owned()),
            Kind::Draw(Draw::Normal) => assign("draw_normal(stream, draws++)".to_owned()),
            Kind::Output(k) => format!("out[{k}] = {};\n", self.operand(shape, slot, 0)),
            Kind::Fail => "return 1;\n".to_owned(),
            Kind::If => self.branch(shape, slot, selects),
            Kind::Laps => slot.laps.map(|owner| self.laps(owner)).unwrap_or_default(),
            Kind::Repeat => {
                format!(
                    "{ROLLED}for (u64 laps = 1;; laps++) {{\n{}if (laps >= lap_limit) return 1;\n}}\n",
                    self.block(shape, &slot.inner)
                )
            }
            Kind::Assign => {
                // The variable may also have a place in memory, which must follow it.
                let homes = slot.instances.iter().map(|statement| match statement.operands[0] {
                    Value::Node(id) if self.memory.address(id) != 0 => self.memory.address(id),
                    _ => 0,
                });
                let homes: Vec<usize> = homes.collect();
                let store = if homes.iter().any(|&home| home != 0) {
                    format!("mem[{}] = ", self.number(shape, homes))
                } else {
                    String::new()
                };
                format!("{store}{} = {};\n", self.operand(shape, slot, 0), self.operand(shape, slot, 1))
            }
            Kind::BreakUnless => format!("if ({} == 0) break;\n", self.operand(shape, slot, 0)),
            Kind::Gather(len) => {
                let list = |statement: &&super::record::Statement| {
                    let codes = statement.operands.iter().map(|&value| self.code(value, statement.id) as i32).collect();
                    self.list(codes)
                };
                let lists = slot.instances.iter().map(list).collect();
                format!("gather(&scope, {len}, {out}, {});\n", self.number(shape, lists))
            }
            Kind::Overwrite(len) => format!("copy(&scope, {len}, {});\n", self.arrays(shape, slot, 0)),
            Kind::Blend(len) => format!(
                "blend(&scope, {len}, {out}, {} != 0, {});\n",
                self.operand(shape, slot, 0),
                self.arrays(shape, slot, 1)
            ),
            Kind::Product(product) => {
                let ((a_row, a_step), (b_row, b_step)) = (product.a_strides(), product.b_strides());
                let sizes = format!(
                    "{}, {}, {}, {a_row}, {a_step}, {b_row}, {b_step}",
                    product.rows, product.inner, product.columns
                );
                format!("product(&scope, {sizes}, {out}, {});\n", self.arrays(shape, slot, 0))
            }
            Kind::Factorize(n) => format!("factorize(&scope, {n}, {out}, {});\n", self.arrays(shape, slot, 0)),
            Kind::Substitute(n) => format!("substitute(&scope, {n}, {out}, {});\n", self.arrays(shape, slot, 0)),
        }
    }

    /// A C loop that walks over one record for each lap.
    fn laps(&mut self, owner: usize) -> String {
        let (folded, shapes) = (self.folded, &self.folded.loops[owner].shapes);
        let bodies: Vec<String> = shapes.iter().map(|&shape| self.block(shape, &folded.shapes[shape].slots)).collect();
        let is_uniform = shapes.len() == 1 && self.columns[shapes[0]].is_empty();
        let (mut counts, mut starts, mut arms) = (Vec::new(), Vec::new(), Vec::new());
        for (_, laps) in &folded.loops[owner].runs {
            let records = folded.laps[laps.clone()].iter().filter(|_| !is_uniform).flat_map(|lap| {
                [(lap.shape - shapes[0]) as i32]
                    .into_iter()
                    .chain(self.columns[lap.shape].iter().map(|column| column[lap.row]))
            });
            let records = records.collect();
            starts.push(self.list(records));
            counts.push(laps.len());
        }
        for (i, (&shape, body)) in shapes.iter().zip(bodies).enumerate() {
            let test = if i + 1 < shapes.len() { format!("if (r{owner}[0] == {i}) ") } else { String::new() };
            let step = if is_uniform { 0 } else { 1 + self.columns[shape].len() };
            arms.push(format!("{test}{{\n{body}{}r{owner} += {step};\n}}", self.epilogues[shape]));
        }
        let (start, count) =
            (self.number(folded.loops[owner].parent, starts), self.number(folded.loops[owner].parent, counts));
        let prologue = &self.prologues[owner];
        format!(
            "{{\n{prologue}const int *r{owner} = T + {start};\n{ROLLED}for (int n = {count}; n > 0; n--) {}\n}}\n",
            arms.join(" else ")
        )
    }
}

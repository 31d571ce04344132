//! Finding the laps that have one shape, so that one piece of code serves them all.

use std::collections::HashMap;

use super::Unrolled;
use super::record::{Body, Kind, Statement};
use crate::backend::Site;

/// More shapes in one loop, or more repeats of one operation in a lap, are reported.
const MOST_SHAPES: usize = 16;
const MOST_REPEATS: usize = 128;

/// One statement of the emitted code.
pub struct Slot<'a> {
    /// The statement that it runs in each lap of its shape.
    pub instances: Vec<&'a Statement>,
    /// The slots in its body, or the loop that it is.
    pub inner: Vec<usize>,
    pub laps: Option<usize>,
}

/// The code of some laps of a loop. Shape 0 is the whole function.
#[derive(Default)]
pub struct Shape {
    pub owner: Option<usize>,
    /// In the order of time.
    pub laps: Vec<usize>,
    pub slots: Vec<usize>,
}

pub struct Lap {
    pub start: u32,
    pub end: u32,
    pub shape: usize,
    /// Its place among the laps of its shape.
    pub row: usize,
    /// The row of the parent shape in which its loop ran.
    pub run: usize,
    /// The lap before it in that run.
    pub previous: Option<usize>,
}

pub struct Loop {
    pub parent: usize,
    pub shapes: Vec<usize>,
    /// For each lap of the parent shape, when this loop began and the laps that it ran.
    pub runs: Vec<(u32, std::ops::Range<usize>)>,
}

#[derive(Default)]
pub struct Folded<'a> {
    pub slots: Vec<Slot<'a>>,
    pub shapes: Vec<Shape>,
    pub laps: Vec<Lap>,
    pub loops: Vec<Loop>,
    /// The slot of each statement, and its row there.
    pub place: Vec<(u32, u32)>,
    pub unrolled: Vec<Unrolled>,
}

/// The kinds of the statements and whether they are detached, with `None` at the end of each body. Inner loops are folded by themselves.
fn outline(statements: &[Statement], kinds: &mut Vec<Option<(Kind, bool)>>) {
    for statement in statements {
        kinds.push(Some((statement.kind, statement.is_detached)));
        if statement.kind != Kind::Laps {
            statement.bodies.iter().for_each(|body| outline(&body.statements, kinds));
        }
    }
    kinds.push(None);
}

impl<'a> Folded<'a> {
    pub fn new(top: &'a Body, statements: u32) -> Self {
        let mut folded = Self { place: vec![(0, 0); statements as usize], ..Self::default() };
        folded.laps.push(Lap { start: 0, end: statements, shape: 0, row: 0, run: 0, previous: None });
        folded.shapes.push(Shape { laps: vec![0], ..Shape::default() });
        folded.fill_shape(0, &[top]);
        folded.unrolled.sort();
        folded.unrolled.dedup();
        folded
    }

    fn fill_shape(&mut self, shape: usize, bodies: &[&'a Body]) {
        let mut repeats = HashMap::new();
        self.shapes[shape].slots = self.slots_of(shape, bodies, &mut repeats);
        let most = repeats.into_iter().map(|(site, count)| (count, std::cmp::Reverse(site))).max();
        self.unrolled
            .extend(most.filter(|most| most.0 > MOST_REPEATS).map(|(count, site)| Unrolled::Unseen(site.0, count)));
    }

    fn slots_of(&mut self, shape: usize, bodies: &[&'a Body], repeats: &mut HashMap<Site, usize>) -> Vec<usize> {
        let slot = |position: usize| {
            let instances: Vec<&Statement> = bodies.iter().map(|body| &body.statements[position]).collect();
            if let Some(site) = instances[0].site {
                *repeats.entry(site).or_default() += 1;
            }
            let (inner, laps) = match instances[0].kind {
                Kind::Laps => (Vec::new(), Some(self.fold_loop(shape, &instances))),
                Kind::If | Kind::Repeat => (
                    self.slots_of(
                        shape,
                        &instances.iter().map(|statement| &statement.bodies[0]).collect::<Vec<_>>(),
                        repeats,
                    ),
                    None,
                ),
                _ => (Vec::new(), None),
            };
            (0..)
                .zip(&instances)
                .for_each(|(row, statement)| self.place[statement.id as usize] = (self.slots.len() as u32, row));
            self.slots.push(Slot { instances, inner, laps });
            self.slots.len() - 1
        };
        (0..bodies[0].statements.len()).map(slot).collect()
    }

    fn fold_loop(&mut self, parent: usize, instances: &[&'a Statement]) -> usize {
        let owner = self.loops.len();
        let first_shape = self.shapes.len();
        let mut known = HashMap::new();
        let mut bodies = Vec::<Vec<&Body>>::new();
        let mut runs = Vec::new();
        for (run, statement) in instances.iter().enumerate() {
            let first = self.laps.len();
            for body in &statement.bodies {
                let mut kinds = Vec::new();
                outline(&body.statements, &mut kinds);
                let shape = *known.entry(kinds).or_insert_with(|| {
                    bodies.push(Vec::new());
                    self.shapes.push(Shape { owner: Some(owner), ..Shape::default() });
                    self.shapes.len() - 1
                });
                let lap = self.laps.len();
                let row = self.shapes[shape].laps.len();
                self.laps.push(Lap {
                    start: body.start,
                    end: body.end,
                    shape,
                    row,
                    run,
                    previous: (lap > first).then(|| lap - 1),
                });
                self.shapes[shape].laps.push(lap);
                bodies[shape - first_shape].push(body);
            }
            runs.push((statement.id, first..self.laps.len()));
        }
        self.loops.push(Loop { parent, shapes: (first_shape..self.shapes.len()).collect(), runs });
        if bodies.len() > MOST_SHAPES {
            self.unrolled.extend(instances[0].site.map(|site| Unrolled::Irregular(site, bodies.len())));
        }
        (first_shape..).zip(&bodies).for_each(|(shape, bodies)| self.fill_shape(shape, bodies));
        owner
    }

    /// The slot whose variable holds the result of statement `id`, if it still does at `time`.
    pub fn holder(&self, id: u32, time: u32) -> Option<u32> {
        let (slot, row) = self.place[id as usize];
        self.slots[slot as usize].instances.get(row as usize + 1).is_none_or(|next| next.id >= time).then_some(slot)
    }
}

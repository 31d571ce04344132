//! A billiards shot as a loss.

use mollifier_real::runtime::has_lanes;

use crate::physics::{Motion, Stepper, Table};
use crate::{Backend, Context, Error, Objective, Picture, Real, Result, Select, Shape, Trail, Vec2, branchy, steps};

/// What the inputs of a [`Shot`] do to its first ball.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ShotInputs {
    /// Two inputs: its velocity at the start.
    #[default]
    Launch,
    /// Two for each step: a change of its velocity before the step.
    Kicks,
    /// Two for each step: the force on it during the step.
    Forces,
}

/// The squared distance of the balls from their targets after some steps, plus `input_cost·Σxᵢ²`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Shot {
    /// The table, with its balls.
    pub table: Table,
    /// How many steps it runs.
    pub steps: usize,
    /// What the inputs are.
    pub inputs: ShotInputs,
    /// The weight of the inputs' squares; 0 by default.
    pub input_cost: f64,
}

impl Shot {
    /// A shot whose inputs are the launch velocity of the first ball.
    pub fn new(table: Table, steps: usize) -> Self {
        Self { table, steps, inputs: ShotInputs::Launch, input_cost: 0.0 }
    }

    fn input_count(&self) -> usize {
        if self.inputs == ShotInputs::Launch { 2 } else { 2 * self.steps }
    }

    #[inline(always)]
    fn total_miss<B: Backend>(&self, x: &[Real<B>]) -> Real<B> {
        let count = self.table.balls.len();
        // A single ball in an array stays in registers. Only lanes are fast enough to repay that second copy.
        if const { has_lanes::<B>() } && count == 1 && self.inputs != ShotInputs::Forces {
            return self.miss::<B, _, true>(x, [self.start(0, x)]);
        }
        self.miss::<B, _, false>(x, (0..count).map(|i| self.start(i, x)).collect::<Vec<_>>())
    }

    /// The table, and a trail for each ball with its position at the start and after each step.
    pub fn picture(&self, x: &[f64]) -> Result<Picture> {
        self.table.check().map_err(|invalid| Error::invalid("the table's", invalid))?;
        if x.len() != self.input_count() || !x.iter().all(|x| x.is_finite()) {
            return Err(Error::invalid("the point", format!("must be {} finite numbers", self.input_count())));
        }
        let x: Vec<Real<f64>> = x.iter().map(|&x| x.into()).collect();
        let mut balls: Vec<_> = (0..self.table.balls.len()).map(|i| self.start(i, &x)).collect();
        let mut paths = vec![Vec::new(); balls.len()];
        let stepper = self.table.prepare();
        for step in 0..=self.steps {
            paths.iter_mut().zip(&balls).for_each(|(path, ball)| path.push(ball.position.to_array().map(Real::to_f64)));
            if step < self.steps {
                self.advance::<_, false>(&stepper, step, &x, &mut balls);
            }
        }
        let (mut picture, [right, top]) = (Picture::new("x (m)", "y (m)"), self.table.half_size);
        picture.shapes.push(Shape::Line(vec![
            [-right, -top],
            [right, -top],
            [right, top],
            [-right, top],
            [-right, -top],
        ]));
        picture.shapes.extend(self.table.bumpers.iter().map(|bumper| Shape::Disc(bumper.center, bumper.radius)));
        picture.shapes.extend(self.table.balls.iter().filter_map(|ball| ball.target.map(Shape::Target)));
        for (number, (path, ball)) in paths.into_iter().zip(&self.table.balls).enumerate() {
            let name = if balls.len() == 1 { "ball".to_owned() } else { format!("ball {number}") };
            picture.trails.push(Trail { name, is_goal: ball.target.is_some(), ..Trail::new(path, ball.radius) });
        }
        Ok(picture)
    }
}

#[branchy]
impl Shot {
    fn start<B: Backend>(&self, index: usize, x: &[Real<B>]) -> Motion<B> {
        let mut motion = self.table.start(index);
        if index == 0 && self.inputs == ShotInputs::Launch {
            motion.velocity = Vec2::new(x[0], x[1]);
        }
        motion
    }

    /// `IS_LEAN` promises that there are no forces, which keeps their code out of the fastest loop.
    #[inline(always)]
    fn advance<B: Backend, const IS_LEAN: bool>(
        &self,
        stepper: &Stepper<'_, B>,
        step: usize,
        x: &[Real<B>],
        balls: &mut [Motion<B>],
    ) {
        if self.inputs == ShotInputs::Kicks {
            balls[0].velocity += Vec2::new(x[2 * step], x[2 * step + 1]);
        }
        // One call serves both cases, because the step is inlined.
        let forces: &[Vec2<B>] = if !IS_LEAN && self.inputs == ShotInputs::Forces {
            &[Vec2::new(x[2 * step], x[2 * step + 1])]
        } else {
            &[]
        };
        stepper.step(balls, forces);
    }

    fn miss<B: Backend, S: Select<B> + AsMut<[Motion<B>]> + 'static, const IS_LEAN: bool>(
        &self,
        x: &[Real<B>],
        mut balls: S,
    ) -> Real<B> {
        let stepper = self.table.prepare::<B>();
        steps(self.steps, &mut balls, |step, balls: &mut S| {
            self.advance::<B, IS_LEAN>(&stepper, step, x, balls.as_mut())
        });
        self.table.miss(balls.as_mut())
    }
}

#[branchy]
impl Objective for Shot {
    fn inputs(&self) -> Option<usize> {
        Some(self.input_count())
    }

    fn eval<B: Backend>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
        out[0] = self.total_miss(x) + self.input_cost * x.iter().map(|x| x * x).sum::<Real<B>>();
    }
}

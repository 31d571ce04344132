//! A loss with the shape of a rigid-body simulator: a dense mass matrix, contact rows that come and go, Cholesky, and
//! Newton's method with a line search.

use mollifier::{Backend, Context, Matrix, Objective, Real, Select, Vector, branchy, steps};

const CONTACTS: usize = 16;
const STEPS: usize = 8;
const DT: f64 = 0.02;
const STIFFNESS: f64 = 50.0;
const TOLERANCE: f64 = 1e-6;
const MOST_ITERATIONS: i32 = 8;

/// Its inputs are the velocities at the start.
#[derive(Debug)]
pub struct Simulator {
    pub unknowns: usize,
    jacobian: Vec<f64>,
}

impl Simulator {
    pub fn new(unknowns: usize) -> Self {
        let entry = |k: usize| ((k * k) as f64 * 0.37).sin() / (unknowns as f64).sqrt();
        Self { unknowns, jacobian: (0..CONTACTS * unknowns).map(entry).collect() }
    }

    pub fn point(&self) -> Vec<f64> {
        (0..self.unknowns).map(|i| (i as f64 * 1.3).cos()).collect()
    }
}

#[derive(Select)]
struct State<B: Backend> {
    position: Vector<B>,
    velocity: Vector<B>,
}

/// The acceleration minimizes `½ aᵀM a − fᵀa + ½ Σ stiffnessᵢ·min(0, Jᵢ a − targetᵢ)²`.
struct Contacts<'a, B: Backend> {
    jacobian: &'a Matrix<B>,
    mass: Matrix<B>,
    force: Vector<B>,
    stiffness: Vector<B>,
    target: Vector<B>,
}

#[branchy]
impl<B: Backend> Contacts<'_, B> {
    /// The gradient of the cost, and each row's violation.
    fn residual(&self, acceleration: &Vector<B>) -> (Vector<B>, Vector<B>) {
        let mut violation = self.jacobian.mul_vector(acceleration);
        violation.add_scaled(-1.0, &self.target);
        let pushes = Vector::from_fn(CONTACTS, |i| self.stiffness[i] * violation[i].min(0.0));
        let mut gradient = self.mass.mul_vector(acceleration);
        gradient.add_scaled(-1.0, &self.force);
        gradient.add_scaled(1.0, &self.jacobian.transpose_mul_vector(&pushes));
        (gradient, violation)
    }

    /// How far to go against `direction`: two Newton steps along the line.
    fn line_search(&self, direction: &Vector<B>, gradient: &Vector<B>, violation: &Vector<B>) -> Real<B> {
        let (rates, inertia) = (self.jacobian.mul_vector(direction), direction.dot(&self.mass.mul_vector(direction)));
        let (start, mut length) = (direction.dot(gradient), 1.0);
        for _ in 0..2 {
            let (mut slope, mut curvature) = (length * inertia - start, inertia);
            for i in 0..CONTACTS {
                let moved = violation[i] - length * rates[i];
                slope += self.stiffness[i] * rates[i] * (violation[i].min(0.0) - moved.min(0.0));
                curvature += (moved < 0.0).select(self.stiffness[i] * rates[i] * rates[i], 0.0);
            }
            length -= slope / curvature;
        }
        length
    }

    fn solve(&self) -> Vector<B> {
        let mut acceleration = self.mass.clone().cholesky().solve(&self.force);
        let (mut gradient, mut violation) = self.residual(&acceleration);
        let mut iterations = 0;
        while gradient.dot(&gradient) > TOLERANCE && iterations < MOST_ITERATIONS {
            let mut hessian = self.mass.clone();
            let weights = Vector::from_fn(CONTACTS, |i| (violation[i] < 0.0).select(self.stiffness[i], 0.0));
            for i in 0..CONTACTS {
                if weights[i] > 0.0 {
                    hessian.rank_update(weights[i], self.jacobian.row(i));
                }
            }
            let direction = hessian.cholesky().solve(&gradient);
            acceleration.add_scaled(-self.line_search(&direction, &gradient, &violation), &direction);
            (gradient, violation) = self.residual(&acceleration);
            iterations += 1;
        }
        acceleration
    }
}

#[branchy]
impl Objective for Simulator {
    fn inputs(&self) -> Option<usize> {
        Some(self.unknowns)
    }

    fn eval<B: Backend>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
        let n = self.unknowns;
        let jacobian = Matrix::from_slice(CONTACTS, n, &self.jacobian);
        let base = Matrix::from_fn(n, n, |i, j| 0.5f64.powi(i.abs_diff(j) as i32));
        let mut state = State { position: Vector::zeros(n), velocity: Vector::from_slice(x) };
        steps(STEPS, &mut state, |_, state: &mut State<B>| {
            let (gaps, rates) = (jacobian.mul_vector(&state.position), jacobian.mul_vector(&state.velocity));
            let mut contacts = Contacts {
                jacobian: &jacobian,
                mass: base.clone(),
                force: Vector::from_fn(n, |i| -2.0 - 0.1 * state.velocity[i]),
                stiffness: Vector::from_fn(CONTACTS, |i| if gaps[i] < -0.02 { STIFFNESS } else { 0.0 }),
                target: Vector::from_fn(CONTACTS, |i| -20.0 * rates[i] - 200.0 * (gaps[i] + 0.02)),
            };
            contacts.mass.rank_update(1.0, &state.position);
            state.velocity.add_scaled(DT, &contacts.solve());
            state.position.add_scaled(DT, &state.velocity);
        });
        out[0] = state.position.dot(&state.position);
    }
}

//! The functions, vectors, draws, failures and the five primitives, on every back end.

use mollifier_real::{
    Backend, Context, Continuity, Mat3, Matrix, Quat, Real, Vec2, Vec3, Vector, Width, branchy, fail, interpolate,
    lookup, sample_by_sample, steps,
};

use crate::harness::{Mode, POINTS, VALUES, check, coordinate, evaluate, objective, try_evaluate};
use crate::traced;

/// Checks the back ends against each other, and the value against a formula in plain floats.
fn check_against(objective: &impl mollifier_real::Objective, formula: impl Fn([f64; 4]) -> f64) {
    assert_eq!(check(objective, None).diverged, None);
    if let Err(error) = traced::check(objective) {
        assert!(error.to_string().contains("`sample_by_sample` at"), "{error}");
    }
    for (i, got) in evaluate(objective, VALUES).values.into_iter().enumerate() {
        let want = formula([0, 1, 2, 3].map(|j| coordinate(i, j)));
        assert!((got - want).abs() < 1e-11 * (1.0 + want.abs()), "point {i}: {got}, not {want}");
    }
}

#[test]
fn elementary_functions_match_the_standard_library() {
    macro_rules! formula {
        ($x:ident) => {{
            let (small, positive) = (($x[0] * 0.45).clamp(-0.95, 0.95), $x[1].abs() + 0.1);
            $x[0].exp() + positive.ln() + ($x[2] * 9.0).sin() + ($x[3] * 9.0).cos() + small.tan() + small.asin()
                - small.acos()
                + $x[1].atan()
                + $x[2].atan2($x[3])
                + $x[3].tanh()
                + positive.powf($x[2])
                + positive.powi(-3)
                + positive.log2() * positive.log10()
                + positive.ln_1p() * $x[0].exp_m1()
                + $x[1].sinh() * $x[2].cosh()
                + $x[0].mul_add($x[1], $x[2]).to_degrees()
                + $x[3].cbrt()
                + $x[0].hypot($x[1])
                + (&$x[0] * &2.0 - 1.0 / &positive)
                + $x[..4].iter().fold(positive, |product, factor| product * factor)
        }};
    }
    check_against(&objective!(|x, _| formula!(x)), |x| formula!(x));
}

#[test]
fn quaternions_rotate_as_rodrigues_formula_does() {
    #[branchy]
    fn turned<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let (vector, turn) = (Vec3::new(x[3], 1.0, -2.0), Vec3::new(x[0], x[1], x[2]));
        let half = Quat::from_axis_angle(turn.normalize(), turn.norm() / 2.0);
        let matrix = (half * half).normalize().to_matrix();
        let undone = (matrix.inverse() * matrix - Mat3::identity()) * vector
            + (matrix.transpose() * 2.0) * (matrix * vector)
            - 2.0 * vector;
        let flat = Vec2::new(x[0], x[1]).rotate(x[2]).cross([0.0, 1.0]);
        (Quat::from_rotation_vector(turn).rotate(vector) + matrix * vector + undone).dot([1.0, 0.0, 0.0])
            + matrix.determinant()
            + flat
    }
    check_against(&objective!(|x, _| turned(x)), |[a, b, c, v]| {
        let angle = (a * a + b * b + c * c).sqrt();
        let (along, across) = ((a * v + b - 2.0 * c) / angle, (-2.0 * b - c) / angle);
        2.0 * (v * angle.cos() + across * angle.sin() + a / angle * along * (1.0 - angle.cos())) + 1.0 + a * c.cos()
            - b * c.sin()
    });
}

#[test]
fn a_rotation_vector_of_zero_has_a_derivative() {
    let still = objective!(|x, _| Quat::from_rotation_vector(Vec3::new(
        x[0] - Real::with_derivative(x[0].detach(), &[]),
        0.0,
        0.0
    ))
    .v
    .x);
    assert_eq!(evaluate(&still, Mode { gradients: true, ..VALUES }).gradients[..POINTS], [0.5; POINTS]);
}

#[test]
fn block_operations_solve_a_system_under_a_branch() {
    #[branchy]
    fn solved<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let root = Matrix::from_slice(2, 2, &x[..4]);
        let mut matrix = root.transpose().mul_matrix(&root);
        let mut right = Vector::from_fn(2, |i| x[i] + 1.0);
        matrix[(0, 0)] += x[0];
        // Elsewhere the matrix may have no factor, and that NaN must not spread.
        if x[0] > 0.1 {
            matrix.rank_update(x[0], &Vector::from_slice(&[0.0, 1.0]));
            right.add_scaled(x[2], &root.transpose_mul_vector(&x[2..4]));
            right = matrix.clone().cholesky().solve(&right);
        }
        right.dot(&root.mul_vector(&x[..2]))
    }
    check_against(&objective!(|x, _| solved(x)), |[a, b, c, d]| {
        let mut y = [a + 1.0, b + 1.0];
        if a > 0.1 {
            let (p, q, r) = (a * a + c * c + a, a * b + c * d, b * b + d * d + a);
            let (u, v) = (y[0] + c * (a * c + c * d), y[1] + c * (b * c + d * d));
            y = [(r * u - q * v) / (p * r - q * q), (p * v - q * u) / (p * r - q * q)];
        }
        y[0] * (a * a + b * b) + y[1] * (c * a + d * b)
    });
}

#[test]
fn tables_are_clamped_and_interpolated() {
    const TABLE: [f64; 3] = [1.0, 5.0, -2.0];
    let tables = objective!(|x, _| lookup(&TABLE, x[0] * 2.0)
        + interpolate(&TABLE, x[1] * 2.0)
        + interpolate(&x[..2], x[2]) * lookup(&x[..4], x[3] + 2.0));
    check_against(&tables, |x| {
        let position = (x[1] * 2.0).clamp(0.0, 2.0);
        let between = if position < 1.0 { 1.0 + 4.0 * position } else { 12.0 - 7.0 * position };
        TABLE[((x[0] * 2.0) as usize).min(2)]
            + between
            + (x[0] + (x[1] - x[0]) * x[2].clamp(0.0, 1.0)) * x[(x[3] + 2.0) as usize]
    });
}

#[test]
fn a_call_on_plain_floats_takes_its_own_derivative() {
    #[branchy]
    fn cube_root<B: Backend>(x: Real<B>, continuity: Continuity) -> Real<B> {
        if x < 0.1 {
            return 0.0;
        }
        let mut root = [Real::default()];
        sample_by_sample(&[x], &mut root, continuity, plain_cube_root);
        Real::with_derivative(root[0], &[(x, 1.0 / (3.0 * root[0] * root[0]))])
    }
    fn plain_cube_root(x: &[f64], y: &mut [f64]) {
        assert!(x[0] > 0.09, "called for a sample that is masked off");
        y[0] = x[0].cbrt();
    }
    let declared = objective!(|x, _| cube_root(x[0], Continuity::Continuous));
    check_against(&declared, |x| if x[0] < 0.1 { 0.0 } else { x[0].cbrt() });
    let with_gradients = Mode { gradients: true, ..VALUES };
    assert_eq!(evaluate(&declared, with_gradients).notes.read, None);
    assert!(evaluate(&objective!(|x, _| cube_root(x[0], Continuity::MayJump)), with_gradients).notes.read.is_some());
}

#[branchy]
fn spring<B: Backend>(state: &mut (Real<B>, Real<B>), stiffness: Real<B>, cx: &Context<B>) {
    state.1 -= 0.1 * stiffness * state.0;
    state.0 += 0.1 * state.1;
    if state.0 < 0.0 {
        state.1 += 0.01 * cx.normal() * state.0;
    }
}

#[test]
fn checkpointed_loops_equal_plain_ones() {
    #[branchy]
    fn run<B: Backend>(x: &[Real<B>], cx: &Context<B>, is_checkpointed: bool) -> Real<B> {
        let (mut state, mut total) = ((x[0] * x[1], x[1]), x[3]);
        for count in [260, 5, 70, 301] {
            let stiffness = 1.0 + x[2] * x[2] + state.0.tanh();
            if x[3] > -1.0 {
                if is_checkpointed {
                    steps(count, &mut state, |_, state| spring(state, stiffness, cx));
                } else {
                    (0..count).for_each(|_| spring(&mut state, stiffness, cx));
                }
            }
            total += state.0 * cx.uniform();
        }
        total + state.1
    }
    let checkpointed = objective!(|x, cx| run(x, cx, true));
    check(&checkpointed, None);
    traced::check(&checkpointed).unwrap();
    assert_eq!(evaluate(&checkpointed, VALUES).values, evaluate(&objective!(|x, cx| run(x, cx, false)), VALUES).values);
}

#[test]
fn a_sample_draws_only_in_the_arms_that_it_takes() {
    #[branchy]
    fn draws<B: Backend>(x: &[Real<B>], cx: &Context<B>) -> Real<B> {
        let mut time = x[0];
        while time < 2.0 {
            time += cx.exponential(2.0);
        }
        for step in (0..3).map(|_| cx.normal()) {
            if step > x[1] {
                break;
            }
            time += step;
        }
        time + f64::from((0..3).any(|_| cx.uniform() < x[2])) + cx.normal()
    }
    let objective = objective!(|x, cx| draws(x, cx));
    assert!(check(&objective, None).drew);
    traced::check(&objective).unwrap();
}

#[test]
fn a_bad_index_in_an_arm_not_taken_is_harmless_on_the_cpu() {
    #[branchy]
    fn unreached<B: Backend>(x: &[Real<B>]) -> Real<B> {
        if x[0] > 100.0 { x[100] } else { x[1] }
    }
    let objective = objective!(|x, _| unreached(x));
    check(&objective, Some(|x| x[1]));
    assert!(traced::check(&objective).unwrap_err().to_string().contains("cannot run on a GPU: it panicked"));
}

#[test]
fn the_first_failing_sample_is_found_on_every_width() {
    #[branchy]
    fn failing<B: Backend>(x: &[Real<B>]) -> Real<B> {
        if x[0] > 1.9 {
            fail::<B>(format_args!("{} is too large", x[0]));
        }
        x[1]
    }
    #[branchy]
    fn endless<B: Backend>(x: &[Real<B>]) -> Real<B> {
        let mut y = x[0];
        while y > 1.9 {
            y += 1.0;
        }
        y
    }
    let first = (0..POINTS).find(|&i| coordinate(i, 0) > 1.9).unwrap();
    for width in Width::available() {
        let failure = try_evaluate(&objective!(|x, _| failing(x)), Mode { width, ..VALUES }).unwrap_err();
        assert_eq!(failure.index, first);
        assert!(
            failure.cause.to_string().starts_with(&format!("{} is too large", coordinate(first, 0))),
            "{failure:?}"
        );
        let failure = try_evaluate(&objective!(|x, _| endless(x)), Mode { width, ..VALUES }).unwrap_err();
        assert!(failure.index == first && failure.cause.to_string().contains("lap limit of 1000"), "{failure:?}");
    }
}

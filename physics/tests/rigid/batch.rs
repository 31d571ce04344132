//! Batches in plain floats, on the generated models: against single rollouts, and against central differences.

use std::sync::Arc;

use mollifier_physics::rigid::batch::{Parameter, Quantity, Reading, Simulator, Transition};
use mollifier_physics::rigid::{Case, Kind, Model};

use crate::generated::{Generated, generated, wobble};

const REPEAT: usize = 2;
/// The step of the differences.
const STEP: f64 = 1e-6;

/// It takes the inertias, and reads everything.
fn transition(model: &Model) -> Transition {
    let mut description = model.description().clone();
    description.options.tolerance = 1e-30;
    let model = Arc::new(Model::new(description).unwrap());
    let inertias = (0..model.numbers(Kind::INERTIA).len()).map(|index| Parameter { kind: Kind::INERTIA, index });
    let every = |quantity: Quantity| (0..quantity.count(&model)).map(move |index| Reading { quantity, index });
    let readings: Vec<Reading> = Quantity::ALL.into_iter().flat_map(every).collect();
    Transition { simulator: Simulator::new(model.clone(), inertias.collect(), &readings).unwrap(), repeat: REPEAT }
}

fn inputs(model: &Model, case: &Case) -> Vec<f64> {
    let guess = vec![0.0; model.nv()];
    [&case.qpos[..], &case.qvel, &case.act, &guess, &case.ctrl[0], model.numbers(Kind::INERTIA)].concat()
}

/// Each number with all its samples.
fn interleaved(samples: &[Vec<f64>]) -> Vec<f64> {
    (0..samples[0].len()).flat_map(|j| samples.iter().map(move |sample| sample[j])).collect()
}

fn sample(numbers: &[f64], index: usize, samples: usize) -> Vec<f64> {
    numbers.iter().skip(index).step_by(samples).copied().collect()
}

fn evaluate(transition: &Transition, inputs: &[f64], samples: usize) -> (Vec<f64>, Vec<bool>) {
    let mut outputs = vec![0.0; transition.outputs() * samples];
    let mut diverged = vec![false; samples];
    transition.evaluate(inputs, &mut outputs, &mut diverged).unwrap();
    (outputs, diverged)
}

#[test]
fn samples_beside_one_that_diverges_end_where_single_rollouts_do() {
    for Generated { label, model, mut case, .. } in generated() {
        let transition = transition(&model);
        let mut samples = vec![inputs(&model, &case); 5];
        samples[1][model.nq()] = 1e30;
        samples[2][model.nq()] += 1.0;
        let (outputs, diverged) = evaluate(&transition, &interleaved(&samples), 5);
        assert_eq!(diverged, [false, true, false, false, false], "{label}");
        assert!(sample(&outputs, 1, 5).iter().all(|number| number.is_nan()), "{label}");
        case.ctrl = vec![case.ctrl[0].clone(); REPEAT];
        let alone = case.trajectory(transition.simulator.model()).unwrap();
        let end = [alone.qpos(REPEAT), alone.qvel(REPEAT), alone.act(REPEAT)].concat();
        assert_eq!(sample(&outputs, 4, 5)[..end.len()], end, "{label}");
    }
}

#[test]
fn the_product_is_that_of_differences_alone_and_on_lanes() {
    let mut misses = Vec::new();
    for Generated { label, model, case, .. } in generated() {
        let transition = transition(&model);
        let at = inputs(&model, &case);
        let seeds: Vec<f64> = (0..transition.outputs()).map(wobble).collect();
        let pull_back = |samples: &[Vec<f64>]| {
            let inputs = interleaved(samples);
            let outputs = evaluate(&transition, &inputs, samples.len()).0;
            let seeds = interleaved(&vec![seeds.clone(); samples.len()]);
            let mut adjoints = vec![0.0; inputs.len()];
            transition.pull_back(samples.len(), [&inputs, &outputs, &seeds], &mut adjoints).unwrap();
            sample(&adjoints, 0, samples.len())
        };
        let other: Vec<f64> = at.iter().enumerate().map(|(j, x)| x * if j < model.nq() { 0.9 } else { 1.0 }).collect();
        let products = [pull_back(std::slice::from_ref(&at)), pull_back(&[at.clone(), other.clone(), other])];

        let first_inertia = at.len() - model.numbers(Kind::INERTIA).len();
        for part in [0..model.nq(), model.nq()..first_inertia, first_inertia..at.len()] {
            let scale = |j: usize| if j < first_inertia { 1.0 } else { at[j].abs().min(1.0) };
            let way = |j: usize| if part.contains(&j) { wobble(j + 3) * scale(j) } else { 0.0 };
            let terms = |step: f64| {
                let moved: Vec<f64> = at.iter().enumerate().map(|(j, x)| x + step * way(j)).collect();
                evaluate(&transition, &moved, 1).0.into_iter().zip(&seeds).map(|(output, seed)| output * seed)
            };
            let want = (terms(STEP).sum::<f64>() - terms(-STEP).sum::<f64>()) / (2.0 * STEP);
            let rounding = 1e-7 * terms(0.0).map(f64::abs).sum::<f64>();
            for product in &products {
                let slopes = product.iter().enumerate().map(|(j, slope)| slope * way(j));
                let got: f64 = slopes.clone().sum();
                let is_near = (got - want).abs() <= 1e-5 * slopes.map(f64::abs).sum::<f64>() + rounding;
                if !is_near {
                    misses.push(format!("{label}, inputs {part:?}: {got} should be {want}"));
                }
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

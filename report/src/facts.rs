//! What a section was measured with, so that it can be measured again.

use mollifier::internal::{Noise, listed};
use mollifier::{Estimate, Precision, Result};

use crate::Case;
use crate::html::Term;
use crate::words::{Short, counted};

fn numbers(numbers: &[f64]) -> String {
    listed(&numbers.iter().map(|&x| Short(x)).collect::<Vec<_>>())
}

/// One item if all are equal, and else the first few.
fn for_each_input<T: PartialEq + std::fmt::Debug>(items: &[T]) -> String {
    match items {
        [first, others @ ..] if others.iter().all(|other| other == first) => format!("{first:?}"),
        _ => listed(items),
    }
}

pub fn of(case: &Case<'_>, reference: &Estimate) -> Result<Vec<Term>> {
    let noise = case.smoothing.parts().noise;
    let settings = case.smoothing.parts().settings;
    let mut facts = vec![("Start", format!("{} at {}", counted(case.point.len(), "input"), listed(case.point)))];
    facts.extend(case.bounds.map(|bounds| ("Bounds", for_each_input(bounds))));
    let correlated = if matches!(noise, Noise::Correlated(_)) { "correlated " } else { "" };
    facts.push(("Noise", format!("{correlated}{}, with σ = {}", noise.family().name, for_each_input(&case.sigma()?))));
    facts.extend(settings.sampler.map(|sampler| ("Sampler", sampler.to_string())));
    facts.extend((settings.precision == Precision::F32).then(|| ("Precision", "f32".to_owned())));
    facts.push(("Seed", settings.seed.to_string()));
    facts.push(("Budget", format!("{}, the most that each run under Convergence may cost", case.budget)));
    let Estimate { gradient, std_error, estimator, cost, .. } = reference;
    let source = format!("from a run of {estimator} at the start that cost {cost}");
    facts.push((
        "Reference gradient",
        format!("{} with standard errors {}, {source}", numbers(gradient), numbers(std_error)),
    ));
    facts.extend((!case.command.is_empty()).then(|| ("Made by", case.command.to_owned())));
    Ok(facts)
}

//! Results as text tables, for the command and the Python package.

use std::time::Duration;

use mollifier::table::{fixed, length, table};
use mollifier::{Comparison, Error, Problem, Skipped, SweepRow, Swept};

use crate::words::in_words;

/// Problems, each with a line about it, as `mollifier problems` prints them.
pub fn problems(problems: &[(Problem, &str)]) -> String {
    let row = |(problem, description): &(Problem, &str)| {
        let sigma = problem.sigma.as_slice().iter().copied().fold(0.0, f64::max);
        vec![problem.name.clone(), problem.point.len().to_string(), sigma.to_string(), (*description).to_owned()]
    };
    table(&["problem", "inputs", "sigma", "loss"], problems.iter().map(row))
}

/// A comparison of the loss with this name, as `mollifier compare` prints it.
pub fn comparison(name: &str, comparison: &Comparison) -> String {
    let reference = &comparison.reference;
    format!("{name}: {} inputs\n\n{comparison}", reference.gradient.len() / reference.values.len())
}

/// Whether more samples would cure an error.
pub(crate) fn has_too_few_samples(error: &Error) -> bool {
    matches!(error, Error::Invalid { name, problem, .. } if name == "samples" && !problem.contains("at most"))
}

/// What is missing from a sweep, and what is doubtful about its reference.
pub fn sweep_notes(swept: &Swept) -> impl Iterator<Item = String> {
    let is_measured = |one: &Skipped| swept.rows_of(&one.estimator).any(|row| row.samples == one.samples);
    let reason = |one: &Skipped| (!has_too_few_samples(&one.reason)).then(|| one.reason.to_string());
    let are_alike = move |a: &Skipped, b: &Skipped| {
        a.estimator == b.estimator && is_measured(a) == is_measured(b) && reason(a) == reason(b)
    };
    let skipped = swept.skipped.chunk_by(are_alike).map(move |same| {
        let last = &same[same.len() - 1];
        let enough = swept.rows_of(&last.estimator).map(|row| row.samples).find(|&samples| samples > last.samples);
        let fails_later = swept.skipped.iter().any(|one| one.estimator == last.estimator && one.samples > last.samples);
        let reason = reason(last).unwrap_or_else(|| match enough {
            Some(enough) => format!("that is too little for it. It runs at {enough}"),
            None if fails_later => "that is too little for it".to_owned(),
            None => "that is too little for it. Raise `--samples`, which is `samples` in Python and Rust".to_owned(),
        });
        let what = if is_measured(last) { "optimizing with " } else { "" };
        let costs = in_words(same.iter().map(|skipped| skipped.samples.to_string()));
        format!("Skipped {what}`{}` at a cost of {costs}: {}.", last.estimator, reason.trim_end_matches('.'))
    });
    skipped.chain(swept.reference.warnings.iter().map(|warning| format!("Warning about the reference: {warning}")))
}

/// A sweep of the loss with this name, as a table.
pub fn sweep(name: &str, swept: &Swept) -> String {
    let scale = length(&swept.reference.gradient);
    let cells = |row: &SweepRow| {
        vec![
            row.estimator.clone(),
            row.samples.to_string(),
            fixed(&[row.bias], scale),
            fixed(&[row.error], scale),
            format!("{:.3}", row.cosine),
            format!("{:.2}", row.coverage),
            format!("{:.1?}", Duration::from_secs_f64(row.seconds)),
            row.optimized_loss.map_or("-".to_owned(), |loss| format!("{loss:.3e}")),
            if swept.stable_from(&row.estimator).is_some_and(|least| least <= row.samples) { "stable" } else { "" }
                .to_owned(),
        ]
    };
    let header = ["estimator", "samples", "bias", "error", "cosine", "coverage", "time", "optimized loss", "direction"];
    let [size, error] =
        [scale, length(&swept.reference.std_error)].map(|number| fixed(&[number], scale).trim().to_owned());
    let top = format!(
        "{name}: the reference has a length of {size} ± {error}\n\n{}",
        table(&header, swept.rows.iter().map(cells))
    );
    [top].into_iter().chain(sweep_notes(swept)).collect::<Vec<_>>().join("\n")
}

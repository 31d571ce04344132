//! Results as text tables, for the command and the Python package.

use std::time::Duration;

use comfy_table::{CellAlignment, Table, presets};
use mollifier::{Compared, Comparison, Error, Estimate, Problem, Skipped, SweepRow, Swept, Warning};

use crate::words::in_words;

/// Gradients with more entries are shown by their length.
const MOST_SHOWN: usize = 3;

/// Two estimates agree within this many 95% intervals: about three standard errors, which chance seldom exceeds.
const AGREEING_INTERVALS: f64 = 1.5;
/// They also agree within this share of the gradient's length, so that tight intervals do not flag a trifle.
const AGREEING_SHARE: f64 = 0.01;

/// A table whose first and last columns are text, and whose others are numbers.
fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header).add_rows(rows);
    table
        .column_iter_mut()
        .take(header.len() - 1)
        .skip(1)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

/// Problems, each with a line about it, as `mollifier problems` prints them.
pub fn problems(problems: &[(Problem, &str)]) -> String {
    let row = |(problem, description): &(Problem, &str)| {
        let sigma = problem.sigma.as_slice().iter().copied().fold(0.0, f64::max);
        vec![problem.name.clone(), problem.point.len().to_string(), sigma.to_string(), (*description).to_owned()]
    };
    table(&["problem", "inputs", "sigma", "loss"], problems.iter().map(row))
}

pub(crate) fn length(numbers: &[f64]) -> f64 {
    numbers.iter().filter(|number| !number.is_nan()).fold(0.0, |length: f64, number| length.hypot(*number))
}

/// Numbers with five digits of `scale`, so that columns line up. One that is below the last digit gets an exponent.
fn fixed(numbers: &[f64], scale: f64) -> String {
    let decimals = 4 - if scale > 0.0 { scale.log10().floor() as i32 } else { 0 };
    let show = |&number: &f64| match usize::try_from(decimals) {
        _ if number.is_nan() => "absent".to_owned(),
        Ok(decimals @ ..10) if number != 0.0 && number.abs() < 0.1f64.powi(decimals as i32) => {
            format!("{number:>0$.1e}", decimals + 4)
        }
        Ok(decimals @ ..10) if number.abs() < 1e6 => format!("{number:>0$.decimals$}", decimals + 4),
        _ => format!("{number:>10.3e}"),
    };
    numbers.iter().map(show).collect::<Vec<_>>().join(" ")
}

fn verdict(row: &Compared, reference: &Estimate) -> &'static str {
    let reach = |estimate: &Estimate| {
        length(&estimate.interval.iter().map(|[low, high]| (high - low) / 2.0).collect::<Vec<_>>())
    };
    let size = length(&reference.gradient);
    let doubt = reach(&row.estimate).hypot(reach(reference));
    let agrees = row.distance <= (AGREEING_INTERVALS * doubt).max(AGREEING_SHARE * size);
    match row.cosine {
        _ if agrees && doubt > size => "too noisy to tell",
        _ if agrees => "agrees",
        None if size > 0.0 => "GIVES ZERO",
        Some(..0.0) => "POINTS THE WRONG WAY",
        _ if row.estimate.warnings.contains(&Warning::BlindToJumps) && row.estimate.samples > 1 => {
            "off: blind to jumps"
        }
        _ => "off",
    }
}

/// A comparison of the loss with this name, as `mollifier compare` prints it.
pub fn comparison(name: &str, Comparison { reference, rows, skipped, .. }: &Comparison) -> String {
    let scale = length(&reference.gradient);
    let is_short = reference.gradient.len() <= MOST_SHOWN;
    let vector = |numbers: &[f64]| if is_short { fixed(numbers, scale) } else { fixed(&[length(numbers)], scale) };
    let cells = |name: &str, estimate: &Estimate, [distance, cosine, verdict]: [String; 3]| {
        let time = format!("{:.1?}", Duration::from_secs_f64(estimate.seconds));
        vec![
            name.to_owned(),
            vector(&estimate.gradient),
            vector(&estimate.std_error),
            distance,
            cosine,
            estimate.cost.to_string(),
            time,
            verdict,
        ]
    };
    let measured = rows.iter().map(|row| {
        let cosine = row.cosine.map_or("-".to_owned(), |cosine| format!("{cosine:.3}"));
        cells(
            &row.estimate.estimator,
            &row.estimate,
            [fixed(&[row.distance], scale), cosine, verdict(row, reference).to_owned()],
        )
    });
    let (gradient, error) = if is_short { ("gradient", "± std error") } else { ("|gradient|", "|std error|") };
    let header = ["estimator", gradient, error, "distance", "cosine", "cost", "time", ""];
    let table = table(&header, measured.chain([cells("reference", reference, Default::default())]));

    let mut lines = vec![format!("{name}: {} inputs\n\n{table}\n", reference.gradient.len() / reference.values.len())];
    if rows.iter().any(|row| row.estimate.estimator == "crisp") {
        let own = &reference.estimator;
        lines.push(format!("`crisp` is plain automatic differentiation. The reference is a long run of `{own}`."));
    }
    lines.extend(
        rows.iter()
            .filter_map(|row| Some(format!("`{}` chose {}.", row.estimate.estimator, row.estimate.choice.as_ref()?))),
    );
    lines.extend(skipped.iter().map(|(name, error)| format!("Skipped `{name}`: {error}")));
    let mut warnings = Vec::new();
    for warning in rows.iter().flat_map(|row| &row.estimate.warnings).chain(&reference.warnings) {
        let is_general = !matches!(warning, Warning::BlindToJumps | Warning::RareEvents | Warning::Flat)
            || reference.warnings.contains(warning);
        if is_general && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    lines.extend(warnings.iter().map(|warning| format!("Warning: {warning}")));
    lines.join("\n")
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

#[cfg(test)]
mod tests {
    use super::fixed;

    #[test]
    fn only_zero_is_printed_as_zero() {
        assert_eq!(fixed(&[12.3456, 0.0, 0.002], 12.0), " 12.346   0.000   0.002");
        assert_eq!(fixed(&[4e-4, -3.12e-17], 12.0), " 4.0e-4 -3.1e-17");
        assert_eq!(fixed(&[0.3], 50_000.0), "3.0e-1");
        assert_eq!(fixed(&[1e-5], 0.0), "  1.0e-5");
    }
}

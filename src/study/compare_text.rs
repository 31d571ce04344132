//! A comparison as people read it.

use std::fmt;
use std::time::Duration;

use mollifier_estimators::vector::{Scales, distance};

use super::table::{fixed, length, table};
use super::{Compared, Comparison};
use crate::{Estimate, Warning};

/// Gradients with more entries are shown by their length.
const MOST_SHOWN: usize = 3;

/// Two estimates agree within this many 95% intervals: about three standard errors, which chance seldom exceeds.
const AGREEING_INTERVALS: f64 = 1.5;
/// They also agree within this share of the gradient's length, so that tight intervals do not flag a trifle.
const AGREEING_SHARE: f64 = 0.01;

fn verdict(row: &Compared, reference: &Estimate, scales: &Scales) -> &'static str {
    let reach = |estimate: &Estimate| {
        length(&scales.times(&estimate.interval.iter().map(|[low, high]| (high - low) / 2.0).collect::<Vec<_>>()))
    };
    let size = length(&scales.times(&reference.gradient));
    let doubt = reach(&row.estimate).hypot(reach(reference));
    let gap = distance(&scales.times(&row.estimate.gradient), &scales.times(&reference.gradient));
    let agrees = gap <= (AGREEING_INTERVALS * doubt).max(AGREEING_SHARE * size);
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

/// The table that `mollifier compare` prints, with a verdict on each estimator. A verdict weighs each derivative by
/// its input's σ.
impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { reference, rows, skipped, scales } = self;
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
                [fixed(&[row.distance], scale), cosine, verdict(row, reference, scales).to_owned()],
            )
        });
        let (gradient, error) = if is_short { ("gradient", "± std error") } else { ("|gradient|", "|std error|") };
        let header = ["estimator", gradient, error, "distance", "cosine", "cost", "time", ""];
        let table = table(&header, measured.chain([cells("reference", reference, Default::default())]));

        let mut lines = vec![table + "\n"];
        if rows.iter().any(|row| row.estimate.estimator == "crisp") {
            let own = &reference.estimator;
            lines.push(format!("`crisp` is plain automatic differentiation. The reference is a long run of `{own}`."));
        }
        lines.extend(
            rows.iter().filter_map(|row| {
                Some(format!("`{}` chose {}.", row.estimate.estimator, row.estimate.choice.as_ref()?))
            }),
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
        f.write_str(&lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Smoothing, compare};

    #[test]
    fn a_comparison_prints_a_verdict_on_each_estimator() {
        let step = |x: &[f64]| f64::from(x[0] > 0.0);
        let text = compare(&Smoothing::gaussian(1.0).samples(256), &step, &[0.5]).unwrap().to_string();
        let row = |name: &str| text.lines().find(|line| line.starts_with(&format!(" {name} "))).unwrap();
        assert!(row("crisp-difference").ends_with("GIVES ZERO") && row("score").ends_with("agrees"), "{text}");
        // The normal density at 0.5 is 0.3521.
        assert!(row("reference").contains(" 0.35") && text.contains("Skipped `pathwise`"), "{text}");

        // A plain difference misses only 0.0004 of a gradient of length 1, but that is 0.4 over one σ.
        let mixed = |x: &[f64]| f64::from(x[0] > 100.0) + x[1];
        let text = compare(&Smoothing::gaussian([1000.0, 1.0]).samples(256), &mixed, &[0.0; 2]).unwrap().to_string();
        assert!(text.lines().any(|line| line.starts_with(" crisp-difference") && line.ends_with("off")), "{text}");
    }
}

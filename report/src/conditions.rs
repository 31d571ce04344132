//! The lines of the loss's source whose jumps plain differentiation misses.

use mollifier::{Branch, Precision, Result, Warning};

use crate::Case;
use crate::html::{Figure, Section};
use crate::html_table::Table;
use crate::words::counted;

/// The default cost of a stage of `diagnose`, which a large budget need not raise.
const MOST_SAMPLES: u64 = 1 << 14;

/// Adds them to the section, if the loss records its conditions.
pub fn show(case: &Case<'_>, section: &mut Section) -> Result<()> {
    if !case.loss.offers().conditions {
        return Ok(());
    }
    // Conditions are recorded only in double precision.
    let smoothing = case.smoothing.clone().precision(Precision::F64).samples(case.budget.min(MOST_SAMPLES));
    let diagnosis = smoothing.diagnose(case.loss, case.point);
    let Some(diagnosis) = section.attempt("The table of conditions", diagnosis)? else { return Ok(()) };
    for warning in &diagnosis.warnings {
        if matches!(warning, Warning::RareBranch(_)) {
            section.notes.push(format!("At the point, {warning}."));
        }
    }
    let row = |Branch { place, share, jumps, crossings, .. }: &Branch| {
        vec![place.to_string(), format!("{:.0}%", 100.0 * share), jumps.to_string(), crossings.to_string()]
    };
    let rows: Vec<_> = diagnosis.branches.iter().filter(|branch| branch.jumps > 0).map(row).collect();
    if rows.is_empty() {
        return Ok(());
    }
    let sentence =
        format!("Near the start, the loss was seen to jump at {} in its source.", counted(rows.len(), "condition"));
    let terms = [
        ("Share", "its part of what all jumps add to the gradient. Shares can be negative, and add up to 100%."),
        ("Crossings", "how often the condition was seen to flip."),
        ("Jumps", "how often the loss jumped when it did."),
    ];
    section.figures.push(Figure {
        tables: vec![Table::new(&["condition", "share", "jumps", "crossings"], rows)],
        terms: terms.map(|(word, meaning)| (word, meaning.to_owned())).to_vec(),
        ..Figure::new("conditions", "Jumps that plain AD misses", sentence, Vec::new())
    });
    Ok(())
}

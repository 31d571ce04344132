//! Results as JSON. An absent number is `null`.

use mollifier::{Branch, Compared, Comparison, ConstraintValue, Diagnosis, Estimate, Minimum, Step};
use serde_json::{Value, json};

/// One row for a single output, and a list of rows for several.
fn rows<T: Clone + Into<Value>>(entries: &[T], outputs: usize) -> Value {
    if outputs == 1 { entries.into() } else { entries.chunks((entries.len() / outputs).max(1)).collect() }
}

pub fn estimate(estimate: &Estimate) -> Value {
    let outputs = estimate.values.len();
    let each = |values: &[f64]| if let [one] = *values { json!(one) } else { json!(values) };
    json!({
        "estimator": estimate.estimator,
        "choice": estimate.choice,
        "value": each(&estimate.values),
        "value_std_error": each(&estimate.value_std_error),
        "gradient": rows(&estimate.gradient, outputs),
        "std_error": rows(&estimate.std_error, outputs),
        "interval": rows(&estimate.interval, outputs),
        "degrees_of_freedom": rows(&estimate.degrees_of_freedom, outputs),
        "alpha": estimate.alpha,
        "sampler": estimate.sampler.map(|sampler| sampler.name()),
        "samples": estimate.samples,
        "evaluations": estimate.evaluations,
        "cost": estimate.cost,
        "seconds": estimate.seconds,
        "converged": estimate.converged,
        "warnings": estimate.warnings.iter().map(ToString::to_string).collect::<Value>(),
    })
}

pub fn comparison(comparison: &Comparison) -> Value {
    let row = |row: &Compared| {
        let mut object = estimate(&row.estimate);
        (object["distance"], object["cosine"]) = (row.distance.into(), row.cosine.into());
        object
    };
    let skipped =
        comparison.skipped.iter().map(|(name, error)| json!({ "estimator": name, "reason": error.to_string() }));
    json!({
        "reference": estimate(&comparison.reference),
        "estimates": comparison.rows.iter().map(row).collect::<Value>(),
        "skipped": skipped.collect::<Value>(),
    })
}

pub fn diagnosis(diagnosis: &Diagnosis) -> Value {
    let branch = |Branch { place, crossings, jumps, gradient, share, .. }: &Branch| {
        let file = place.file;
        let line = place.line;
        let column = place.column;
        let gradient = rows(gradient, diagnosis.plain.values.len());
        json!({ "file": file, "line": line, "column": column, "crossings": crossings, "jumps": jumps, "gradient": gradient, "share": share })
    };
    json!({
        "misleads": diagnosis.misleads,
        "relative_distance": diagnosis.relative_distance,
        "cosine": diagnosis.cosine,
        "plain": estimate(&diagnosis.plain),
        "smoothed": estimate(&diagnosis.smoothed),
        "branches": diagnosis.branches.iter().map(branch).collect::<Value>(),
        "reaches_no_branch": diagnosis.reaches_no_branch,
        "hidden_jump": diagnosis.hidden_jump.map(|site| site.to_string()),
        "is_secretly_noisy": diagnosis.is_secretly_noisy,
        "samples_for_direction": diagnosis.samples_for_direction,
        "warnings": diagnosis.warnings.iter().map(ToString::to_string).collect::<Value>(),
        "cost": diagnosis.cost,
    })
}

fn constraint(found: &ConstraintValue) -> Value {
    json!({
        "value": found.value,
        "std_error": found.std_error,
        "limits": found.limits,
        "violation": found.violation,
        "met": found.met,
    })
}

pub fn minimum(minimum: &Minimum) -> Value {
    json!({
        "x": minimum.x,
        "loss": minimum.loss,
        "std_error": minimum.std_error,
        "feasible": minimum.feasible(),
        "constraints": minimum.constraints.iter().map(constraint).collect::<Value>(),
        "means": minimum.means,
        "mean_std_errors": minimum.mean_std_errors,
        "found_by": minimum.found_by,
        "iterations": minimum.iterations,
        "evaluations": minimum.evaluations,
        "cost": minimum.cost,
        "seconds": minimum.seconds,
        "stop": minimum.stop.name(),
        "warnings": minimum.warnings,
    })
}

pub fn step(Step { iteration, cost, x, loss, best, sigma_factor, .. }: &Step) -> Value {
    json!({ "iteration": iteration, "cost": cost, "x": x, "loss": loss, "best": best, "sigma_factor": sigma_factor })
}

//! The migration from version 1, which held the structs of release 0.1.0 as they were. It works on JSON alone.
//!
//! Adam and SGD go on exactly. The default method has changed, so it hands over where it was: the round that was handed
//! out is taken as it is, and CMA-ES gets the Gaussian that had been learned.

use serde_json::{Value, json};

use super::stored::Stored;

/// The search of a file of version 1, as version 2 has it.
pub fn migrate(search: &Value) -> Value {
    let state = &search["state"];
    let mut values = search["values"].clone();
    for (key, value) in [("infeasible", "inf"), ("failed", "NaN")] {
        for place in items(&search[key]).filter_map(Value::as_u64) {
            if let Some(told) = values.get_mut(place as usize) {
                *told = value.into();
            }
        }
    }
    let stage = phase(state, &state["stage"]);
    let step = |step: &Value| {
        let mut step = step.clone();
        for key in ["loss", "best"] {
            if let Some(entry) = step.get_mut(key) {
                *entry = loss(entry);
            }
        }
        step
    };
    let repeats = state["repeats"]
        .as_object()
        .map(|old| json!({ "due_step": old.get("due"), "due_cost": 0, "warning": old.get("warning") }));
    let migrated = json!({
        "options": options(&state["options"]),
        "goal": {},
        "bounds": { "ends": state["bounds"] },
        "sigma": state["sigma"],
        "noisy": state["is_noisy"],
        "draws": state["draws"],
        "inherited_points": if stage["kind"] == "handover" { &search["points"] } else { &Value::Null },
        "stage": stage,
        "paused": (!state["paused"].is_null()).then(|| phase(state, &state["paused"])),
        "best": candidate(state, &state["best"]["x"], &state["best"]["loss"]),
        "cost": state["cost"],
        "evaluations": state["evaluations"],
        "seconds": state["seconds"],
        "step_costs": state["step_costs"],
        "history": items(&state["history"]).map(step).collect::<Value>(),
        "history_stride": state["stride"],
        "repeats": repeats,
        "failures": or(&state["failures"], json!({ "count": 0 })),
        "witnesses": state["witnesses"],
        "warnings": state["warnings"],
    });
    json!({ "settings": search["settings"], "state": migrated, "points": search["points"], "values": values })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn numbers(list: &Value) -> Vec<f64> {
    items(list).filter_map(Value::as_f64).collect()
}

fn or(value: &Value, default: Value) -> Value {
    if value.is_null() { default } else { value.clone() }
}

/// The name and the content of an enum's variant. Version 2 has its names in lower case.
fn variant(value: &Value) -> (String, &Value) {
    let (name, content) = value.as_object().and_then(|object| object.iter().next()).unzip();
    (name.map(String::as_str).or(value.as_str()).unwrap_or_default().to_lowercase(), content.unwrap_or(&Value::Null))
}

/// The greatest finite number stood for infinity.
fn loss(value: &Value) -> Value {
    if *value == f64::MAX { f64::INFINITY.store() } else { value.clone() }
}

fn options(old: &Value) -> Value {
    let (method, with) = variant(&old["method"]);
    let schedule = |old: &Value| {
        (!old.is_null()).then(|| json!({ "shape": variant(&old["shape"]).0, "from": old["from"], "to": old["to"] }))
    };
    json!({
        "method": { "kind": method, "with": with["rate"] },
        "momentum": old["momentum"],
        "square_decay": old["square_decay"],
        "clip": old["clip"],
        "rate_schedule": schedule(&old["rate_schedule"]),
        "sigma_schedule": schedule(&old["sigma_schedule"]),
        "budget": old["budget"],
        "iterations": old["iterations"],
        "stay_inside": old["stays_inside"],
        "relative_to_sigma": old["is_relative"],
        "on_failure": variant(&or(&old["on_failure"], "Error".into())).0,
    })
}

/// Who found `x`. The file does not say, so for the default method it is the one that it mostly ran.
fn finder(state: &Value, x: &Value) -> String {
    let method = variant(&state["options"]["method"]).0;
    match &*method {
        _ if state["history"][0].is_null() || state["history"][0]["x"] == *x => "start".to_owned(),
        "adaptive" if state["step_costs"].is_null() => "cma-es".to_owned(),
        "adaptive" => "descent".to_owned(),
        _ => method,
    }
}

fn candidate(state: &Value, x: &Value, value: &Value) -> Value {
    json!({ "x": x, "loss": loss(value), "violation": 0.0, "found_by": finder(state, x) })
}

fn phase(state: &Value, old: &Value) -> Value {
    let (name, old) = variant(old);
    let best = &state["best"];
    let (kind, with) = match &*name {
        "adaptive" => ("handover", handover(state, &old["evolutions"][0])),
        "following" if state["options"]["method"] == "Adaptive" => {
            ("handover", json!({ "from": candidate(state, &old["x"], &best["loss"]) }))
        }
        "following" => ("following", follower(old)),
        "closing" => ("closing", ending(state, &old[0], &old[1])),
        "done" => {
            let result = &old["result"];
            let measured = json!([loss(&result["loss"]), old["std_error"]]);
            let outcome = json!({
                "x": result["x"],
                "found_by": finder(state, &result["x"]),
                "measurement": { "loss": measured, "means": [measured] },
                "stop": variant(&old["stop"]).0,
                "warnings": old["warnings"],
            });
            ("done", outcome)
        }
        other => (other, Value::Null),
    };
    json!({ "kind": kind, "with": with })
}

/// A sample of the leading evolution was `mean + scale·σ∘(A·z)`, where `shape` held the columns of `A` or its diagonal.
fn handover(state: &Value, evolution: &Value) -> Value {
    let active: Vec<usize> = items(&evolution["active"]).filter_map(|j| Some(j.as_u64()? as usize)).collect();
    let of_active = |list: &Value| active.iter().filter_map(|&j| list[j].as_f64()).collect::<Vec<f64>>();
    let scale = evolution["scale"].as_f64().unwrap_or(1.0);
    let units: Vec<f64> = of_active(&state["sigma"]).iter().map(|sigma| scale * sigma).collect();
    let shape = numbers(&evolution["shape"]);
    let n = units.len();
    let covariance: Vec<f64> = if shape.len() == n * n {
        let product = |i: usize, j: usize| shape.chunks(n).map(|column| column[i] * column[j]).sum::<f64>();
        (0..n * n).map(|cell| units[cell / n] * units[cell % n] * product(cell / n, cell % n)).collect()
    } else {
        shape.iter().zip(&units).map(|(entry, unit)| (entry * unit).powi(2)).collect()
    };
    let from = candidate(state, &state["best"]["x"], &state["best"]["loss"]);
    json!({ "from": from, "mean": of_active(&evolution["mean"]), "covariance": covariance })
}

fn follower(old: &Value) -> Value {
    json!({
        "x": old["x"],
        "moments": { "velocity": old["velocity"], "size": old["size"], "steps": old["steps"] },
        "gradients": {
            "warnings": old["warnings"],
            "last_feasible": old["last_feasible"],
            "met_infeasible": old["has_met_infeasible"] == true,
            "avoids_recording": old["avoids_recording"] == true,
            "outliers": or(&old["outliers"], json!({ "variance": 0.0, "shared_lead": 0, "limited": 0 })),
        },
    })
}

/// The last round had a twentieth of the budget at the last point, and as much at the start unless the file was of the
/// first release. The same draws chose and measured.
fn ending(state: &Value, follower: &Value, stop: &Value) -> Value {
    let count = |value: &Value| value.as_u64();
    let cost = count(&state["cost"]).unwrap_or(0);
    let unlimited = if state["options"]["iterations"].is_null() { Some(20_000) } else { None };
    let budget = count(&state["options"]["budget"]).or(unlimited);
    let left = budget.unwrap_or(u64::MAX).saturating_sub(cost);
    let is_noisy = state["is_noisy"] == true;
    let is_random = is_noisy || !state["repeats"]["warning"].is_null();
    let planned =
        if is_random { budget.map_or((cost / 20).clamp(32, 4096), |budget| (budget / 20).clamp(8, 4096)) } else { 1 };
    let draws = if is_noisy { planned } else { planned.min(left).max(1) };
    let has_start = is_random && !state["repeats"].is_null() && !state["history"][1].is_null() && left >= 2 * draws;

    let is_fenced = follower["has_met_infeasible"] == true && !follower["last_feasible"].is_null();
    let points =
        [Some(&follower[if is_fenced { "last_feasible" } else { "x" }]), has_start.then(|| &state["history"][0]["x"])];
    json!({
        "finalists": points.into_iter().flatten().map(|x| candidate(state, x, &f64::MAX.into())).collect::<Value>(),
        "choosing_draws": draws,
        "measuring_draws": if has_start { 0 } else { draws },
        "stop": variant(stop).0,
        "warnings": follower["warnings"],
    })
}

//! Version 2 of the format: the key of everything that is saved.
//!
//! These keys are a promise. A field that is added to the code does not compile until it has an entry here, which files
//! without it must be able to do without. Any other change needs a new version, and a migration from this one.

use mollifier_estimators::Memory;
use serde::Deserialize;
use serde_json::Value;

use super::stored::{Stored, entry, names, object, record};
use crate::optimize::bounds::Bounds;
use crate::optimize::candidate::{Candidate, Finder};
use crate::optimize::cma::Restarts;
use crate::optimize::cma::evolution::{Evolution, Generation, Record};
use crate::optimize::cma::gaussian::{Frame, Gaussian, Path};
use crate::optimize::cma::noise::NoiseLevel;
use crate::optimize::cma::surrogate::{Model, Surrogate};
use crate::optimize::constraint::{Function, Quantity};
use crate::optimize::descent::Descent;
use crate::optimize::descent::tracker::Tracker;
use crate::optimize::descent::tuning::Tuning;
use crate::optimize::draws::Draws;
use crate::optimize::ending::{Ending, Outcome};
use crate::optimize::failures::Failures;
use crate::optimize::follower::{Follower, Moments};
use crate::optimize::goal::Goal;
use crate::optimize::gradients::Gradients;
use crate::optimize::hops::{Hops, TrackRecord};
use crate::optimize::options::{Method, Options};
use crate::optimize::outliers::Outliers;
use crate::optimize::polish::{Line, Polish};
use crate::optimize::portfolio::Portfolio;
use crate::optimize::repeats::Repeats;
use crate::optimize::resume::Handover;
use crate::optimize::schedule::Shape;
use crate::optimize::shares::Curve;
use crate::optimize::state::{Phase, State};
use crate::optimize::verdict::Measurement;
use crate::optimize::witnesses::Witness;
use crate::{Constraint, OnFailure, Schedule, Step, Stop};

// What was asked for.

record!(Options {
    "method": method, "momentum": momentum, "square_decay": square_decay, "clip": clip,
    "rate_schedule": rate_schedule, "sigma_schedule": sigma_schedule, "budget": budget, "iterations": iterations,
    "time_limit": time_limit, "evaluation_time": evaluation_time, "stay_inside": stays_inside,
    "relative_to_sigma": is_relative, "on_failure": on_failure,
});
record!(Schedule { "shape": shape, "from": from, "to": to });
record!(Bounds { "ends": ends, "integers": integers });
record!(Goal { "of_means": of_means, "constraints": constraints });
record!(Constraint { "quantity": quantity, "limits": limits });
names!(Shape { "linear": Linear, "geometric": Geometric, "cosine": Cosine });
names!(OnFailure { "error": Error, "skip": Skip, "worst": Worst });

// What any method has done.

record!(State {
    "options": options, "goal": goal, "bounds": bounds, "sigma": sigma, "noisy": is_noisy, "draws": draws,
    "stage": stage, "paused": paused, "best": best, "cost": cost, "evaluations": evaluations, "seconds": seconds,
    "step_costs": step_costs, "history": history, "history_stride": stride, "repeats": repeats, "failures": failures,
    "witnesses": witnesses, "warnings": warnings, "inherited_points": inherited,
} but work: 0.0, salvaged: None);
record!(Draws { "key": key, "position": position });
record!(Candidate {
    "x": x, "loss": loss, "violation": violation, "means": means, "constraints": constraints, "found_by": finder,
});
record!(Step {
    "iteration": iteration, "cost": cost, "x": x, "loss": loss, "best": best, "sigma_factor": sigma_factor,
});
record!(Repeats { "due_step": due, "due_cost": due_cost, "warning": warning });
record!(Failures { "count": count, "example": example });
record!(Witness { "x": x, "loss": loss, "stream": stream });
record!(Handover { "from": from, "mean": mean, "covariance": covariance });
record!(Ending {
    "finalists": finalists, "choosing_draws": choosing, "measuring_draws": measuring, "stop": stop,
    "warnings": warnings,
});
record!(Outcome { "x": x, "found_by": finder, "measurement": measurement, "stop": stop, "warnings": warnings });
record!(Measurement { "loss": loss, "means": means, "constraints": constraints });
names!(Stop { "budget": Budget, "iterations": Iterations, "requested": Requested, "time": Time });
names!(Finder { "start": Start, "cma-es": CmaEs, "descent": Descent, "polish": Polish, "adam": Adam, "sgd": Sgd });

// The sharing of the budget.

record!(Portfolio {
    "cma_es": evolution, "descent": descent, "hops": hops, "owed": owed, "curves": curves,
    "descent_share": descent_share, "random": is_random, "champion": champion, "compared_at": compared_at,
});
record!(Curve { "points": points });

// CMA-ES.

record!(Restarts {
    "start": start, "run": run, "population": population, "begins_wide": begins_wide, "runs": runs,
    "large_runs": large_runs, "small": is_small, "costs": costs,
});
record!(Evolution {
    "gaussian": gaussian, "population": population, "open_generation": open, "surrogate": surrogate,
    "first_round": first_round, "multipliers": multipliers, "noise": noise, "record": record,
});
record!(Generation { "samples": samples, "merits": merits, "injection": has_injection });
record!(Record {
    "best": best, "spreads": spreads, "widest_spread": widest_spread, "generations": generations, "idle": idle,
    "least_median": least_median,
});
record!(Gaussian {
    "frame": frame, "step_path": step_path, "shape_path": shape_path, "diagonal_path": diagonal_path,
    "pending": pending, "pending_rate": pending_rate, "elongation": elongation,
});
record!(Frame { "mean": mean, "deviations": deviations, "root": root, "inverse_root": inverse_root });
record!(Path { "sum": sum, "variance": variance });
record!(Surrogate { "points": points, "values": values, "model": model, "credit": credit, "unfitted": unfitted });
record!(Model { "frame": frame, "coefficients": coefficients });
record!(NoiseLevel { "share": share, "average": average, "averaged_cost": averaged_cost });

// The polish.

record!(Hops { "start": start, "polish": polish, "count": count, "futile": futile, "own": own, "others": others });
record!(TrackRecord { "least_loss": least_loss, "recent_gain": recent_gain, "cost": cost });
record!(Polish {
    "at": at, "last": last, "pairs": pairs, "length": length, "line": line, "central": is_central, "pace": pace,
    "gained": gained, "steps": steps, "stuck": is_stuck,
});
record!(Line { "gradient": gradient, "direction": direction, "reach": reach, "trials": trials, "best": best });

// The methods that follow gradients.

record!(Follower { "x": x, "moments": moments, "gradients": gradients });
record!(Descent {
    "x": x, "moments": moments, "gains": gains, "tuning": tuning, "gradients": gradients, "tracker": tracker,
    "multipliers": multipliers, "normals": normals, "average": average, "roundings": roundings, "cost": cost,
    "estimator_memory": memory, "next_choice": next_choice, "quiet_steps": quiet_steps,
});
record!(Moments { "velocity": velocity, "size": size, "steps": steps });
record!(Gradients {
    "warnings": warnings, "last_feasible": last_feasible, "met_infeasible": has_met_infeasible,
    "avoids_recording": avoids_recording, "outliers": outliers,
});
record!(Outliers { "lean": lean, "variance": variance, "shared_lead": shared_lead, "limited": limited });
record!(Tuning {
    "width": width, "flat_width": flat_width, "progress": progress, "elasticity": elasticity, "last_error": last_error,
    "noise_share": noise_share, "thinning": thinning, "least_cost": least_cost, "overrun": overrun,
});
record!(Tracker { "x": x, "means": means, "jacobian": jacobian, "deviations": deviations, "misses": misses });

fn tagged(kind: &str, content: Value) -> Value {
    object(vec![("kind", kind.into()), ("with", content)])
}

/// The `kind` of a value that is [`tagged`].
fn kind(value: &Value) -> &str {
    value["kind"].as_str().unwrap_or_default()
}

impl Stored for Method {
    fn store(&self) -> Value {
        let kind = match self {
            Self::Adaptive => "adaptive",
            Self::CmaEs => "cma-es",
            Self::Descent => "descent",
            Self::Adam { .. } => "adam",
            Self::Sgd { .. } => "sgd",
        };
        tagged(kind, self.rate().store())
    }

    fn restore(value: &Value) -> Result<Self, String> {
        Ok(match kind(value) {
            "adaptive" => Self::Adaptive,
            "cma-es" => Self::CmaEs,
            "descent" => Self::Descent,
            "adam" => Self::Adam { rate: entry(value, "with")? },
            "sgd" => Self::Sgd { rate: entry(value, "with")? },
            _ => return Err(".kind".to_owned()),
        })
    }
}

impl Stored for Phase {
    fn store(&self) -> Value {
        match self {
            Self::Start => tagged("start", Value::Null),
            Self::Handover(handover) => tagged("handover", handover.store()),
            Self::Scouting(portfolio) => tagged("scouting", portfolio.store()),
            Self::Tuned(portfolio) => tagged("tuned", portfolio.store()),
            Self::Following(follower) => tagged("following", follower.store()),
            Self::Closing(ending) => tagged("closing", ending.store()),
            Self::Done(outcome) => tagged("done", outcome.store()),
        }
    }

    fn restore(value: &Value) -> Result<Self, String> {
        Ok(match kind(value) {
            "start" => Self::Start,
            "handover" => Self::Handover(entry(value, "with")?),
            "scouting" => Self::Scouting(entry(value, "with")?),
            "tuned" => Self::Tuned(entry(value, "with")?),
            "following" => Self::Following(entry(value, "with")?),
            "closing" => Self::Closing(entry(value, "with")?),
            "done" => Self::Done(entry(value, "with")?),
            _ => return Err(".kind".to_owned()),
        })
    }
}

impl Stored for Quantity {
    fn store(&self) -> Value {
        match self {
            Self::Linear(coefficients) => tagged("linear", coefficients.store()),
            Self::OfInputs(function) => tagged("of_inputs", function.store()),
            Self::Output(output) => tagged("output", output.store()),
            Self::OfMeans(function) => tagged("of_means", function.store()),
        }
    }

    fn restore(value: &Value) -> Result<Self, String> {
        Ok(match kind(value) {
            "linear" => Self::Linear(entry(value, "with")?),
            "of_inputs" => Self::OfInputs(entry(value, "with")?),
            "output" => Self::Output(entry(value, "with")?),
            "of_means" => Self::OfMeans(entry(value, "with")?),
            _ => return Err(".kind".to_owned()),
        })
    }
}

/// This entry is `auto`'s own, and no promise. If it cannot be read, `auto` chooses afresh.
impl Stored for Memory {
    fn store(&self) -> Value {
        serde_json::json!(self)
    }

    fn restore(value: &Value) -> Result<Self, String> {
        Ok(Self::deserialize(value).unwrap_or_default())
    }
}

/// A file says only that there was a function. Whoever goes on from it must give that again.
impl Stored for Function {
    fn store(&self) -> Value {
        "function".into()
    }

    fn restore(_: &Value) -> Result<Self, String> {
        Ok(Self::scalar(|_| f64::NAN))
    }
}

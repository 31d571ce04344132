//! The `distance` command.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use mollifier::rigid::{Distance, Model};
use serde_json::{Value, json};

use super::cases::{self, GeomName, Queries, Query, Whole};
use super::row;
use crate::Failure;

#[derive(Debug, Args)]
pub struct Flags {
    /// An MJCF file
    model: PathBuf,
    /// JSON such as {"queries": [{"qpos": [..], "geoms": [0, "ball"]}]}
    #[arg(long, value_name = "FILE")]
    case: PathBuf,
    /// Print one JSON object, and nothing else
    #[arg(long)]
    json: bool,
}

fn answer(model: &Model, query: &Query) -> Result<Distance, Failure> {
    let number = |geom: &GeomName| -> Result<usize, Failure> {
        Ok(match geom {
            GeomName::Number(number) => Whole::try_from(*number)?.0,
            GeomName::Name(name) => model.geom(name)?,
        })
    };
    let [first, second] = &query.geoms[..] else { return Err("`geoms` must have two entries".into()) };
    Ok(model.distance(query.qpos.as_deref().unwrap_or(model.qpos()), [number(first)?, number(second)?])?)
}

impl Flags {
    pub fn run(&self, out: &mut dyn Write) -> Result<(), Failure> {
        let (model, Queries { queries }) = (Model::load(&self.model)?, cases::read(&self.case)?);
        let answer = |(i, query)| answer(&model, query).map_err(|error| format!("queries[{i}]: {error}"));
        let found: Vec<Distance> = queries.iter().enumerate().map(answer).collect::<Result<_, _>>()?;
        if self.json {
            let each = |field: fn(&Distance) -> Value| found.iter().map(field).collect::<Value>();
            let reply = json!({
                "distance": each(|found| json!(found.distance)),
                "gradient": each(|found| json!(found.gradient)),
                "normal": each(|found| json!(found.normal)),
                "witnesses": each(|found| json!(found.witnesses)),
            });
            return Ok(writeln!(out, "{reply}")?);
        }
        for found in found {
            writeln!(out, "distance {:.6}  gradient {}", found.distance, row(&found.gradient))?;
        }
        Ok(())
    }
}

//! What asking for a scene gives when the feature `physics` is off.

use std::path::Path;

use crate::{Error, Problem, Result, SceneError};

const REASON: &str = "needs the feature `physics` of the crate `mollifier`, which this program was built without";

pub(super) fn load(path: &Path) -> Result<Problem, SceneError> {
    parse(&path.display().to_string(), "")
}

pub(super) fn parse(name: &str, _text: &str) -> Result<Problem, SceneError> {
    Err(SceneError { file: name.to_owned(), line: None, message: format!("a scene {REASON}") })
}

pub(super) fn built_in(name: &str, _text: &str, _model: Option<&str>) -> Result<Problem> {
    Err(Error::unsupported(format!("problem `{name}`"), format!("is a scene, and so {REASON}")))
}

pub(super) fn input_labels(_: &Problem) -> Option<[&'static str; 2]> {
    None
}

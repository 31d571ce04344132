//! Scene files: a billiard table or a rigid-body model, a point and a σ, in TOML.

mod fields;
mod format;
mod rigid;
mod shot;

use std::path::Path;

pub(crate) use rigid::Maneuver;
pub use shot::{Shot, ShotInputs};
use toml::de::{DeTable, DeValue};

use crate::Problem;
use crate::file::read_within;

/// A scene with a million inputs written out takes about a third of this.
const MOST_BYTES: u64 = 64 << 20;

/// A scene file that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", line.map_or(String::new(), |line| format!(":{line}")))]
#[non_exhaustive]
pub struct SceneError {
    /// The file's path, or the name of the text.
    pub file: String,
    /// The line that is wrong, counted from 1, if it is one line.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
}

/// Where the model that a scene names comes from.
#[derive(Clone, Copy)]
pub(crate) enum Models<'a> {
    Folder(&'a Path),
    /// A built-in problem brings its own.
    Text(&'a str),
}

pub(crate) fn load(path: &Path) -> Result<Problem, SceneError> {
    let file = path.display().to_string();
    let error = |message: String| SceneError { file: file.clone(), line: None, message };
    let bytes = read_within(path, MOST_BYTES).map_err(error)?;
    let text = str::from_utf8(&bytes).map_err(|cause| SceneError {
        line: Some(line_at(&bytes, cause.valid_up_to())),
        ..error("is not UTF-8; save it in that encoding".to_owned())
    })?;
    let name = path.file_stem().map_or(file.clone(), |stem| stem.to_string_lossy().into_owned());
    parse(&file, text, Models::Folder(path.parent().unwrap_or(path))).map(|problem| Problem { name, ..problem })
}

pub(crate) fn parse(name: &str, text: &str, models: Models<'_>) -> Result<Problem, SceneError> {
    let text = text.trim_start_matches('\u{feff}');
    let error = |offset: Option<usize>, message: String| SceneError {
        file: name.to_owned(),
        line: offset.map(|offset| line_at(text.as_bytes(), offset)),
        message,
    };
    if text.trim_start().starts_with('<') {
        let advice = "is XML, but a scene is TOML; name an MJCF file as the `model` of a scene's `[rigid]` table";
        return Err(error(None, advice.to_owned()));
    }
    let scene: format::Scene = toml::from_str(text)
        .map_err(|cause| error(cause.span().map(|span| span.start), cause.message().trim().to_owned()))?;
    scene
        .into_problem(name, models)
        .map_err(|(field, problem)| error(offset_of(text, &field), format!("`{field}` {problem}")))
}

fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

/// Where a field such as `billiards.balls[1].start` is written, or else the nearest thing around it.
fn offset_of(text: &str, field: &str) -> Option<usize> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let (mut value, mut offset) = (&root, None);
    for part in field.split(['.', '[', ']']).filter(|part| !part.is_empty()) {
        let Some(inner) = part.parse::<usize>().map_or_else(|_| value.get(part), |index| value.get(index)) else {
            break;
        };
        (value, offset) = (inner.get_ref(), Some(inner.span().start));
    }
    offset
}

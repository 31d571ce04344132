//! Scene files: a billiard table or a rigid-body model, a point and a σ, in TOML.

mod fields;
mod format;
mod rigid;
mod shot;

use std::path::Path;

pub(crate) use rigid::Maneuver;
pub use shot::{Shot, ShotInputs};
use toml::de::{DeTable, DeValue};

use crate::{Problem, SceneError};

/// A scene with a million inputs written out takes about a third of this.
const MOST_BYTES: u64 = 64 << 20;

/// Where the model that a scene names comes from.
#[derive(Clone, Copy)]
pub(crate) enum Models<'a> {
    Folder(&'a Path),
    /// A built-in problem brings its own.
    Text(&'a str),
    /// It was read before, and its files may be gone.
    Read(&'a crate::rigid::Description),
}

/// A billiards scene's inputs are pairs of x and y.
const SHOT_PERIOD: usize = 2;

impl Problem {
    /// A number for each input, from the forms that a scene's `at` may have: one for all, or those of one step, which
    /// repeat. A list of any other length stays as it is.
    #[doc(hidden)]
    pub fn spread(&self, numbers: &[f64]) -> Vec<f64> {
        let period = self.maneuver.as_ref().map(Maneuver::period).or(self.shot.as_ref().map(|_| SHOT_PERIOD));
        match self.loss.inputs() {
            Some(inputs) if numbers.len() == 1 || Some(numbers.len()) == period => {
                numbers.iter().copied().cycle().take(inputs).collect()
            }
            _ => numbers.to_vec(),
        }
    }
}

pub(crate) fn load(path: &Path) -> Result<Problem, SceneError> {
    let file = path.display().to_string();
    let error = |message: String| SceneError { file: file.clone(), line: None, message };
    let text = mollifier_text::read_text(path, MOST_BYTES).map_err(error)?;
    let name = path.file_stem().map_or(file.clone(), |stem| stem.to_string_lossy().into_owned());
    parse(&file, &text, Models::Folder(path.parent().unwrap_or(path))).map(|problem| Problem { name, ..problem })
}

pub(crate) fn parse(name: &str, text: &str, models: Models<'_>) -> Result<Problem, SceneError> {
    let text = text.trim_start_matches('\u{feff}');
    let error = |offset: Option<usize>, message: String| SceneError {
        file: name.to_owned(),
        line: offset.map(|offset| line_at(text, offset)),
        message,
    };
    if text.trim_start().starts_with('<') {
        let advice = "is XML, but a scene is TOML; name an MJCF file as the `model` of a scene's `[rigid]` table";
        return Err(error(None, advice.to_owned()));
    }
    let scene: format::Scene =
        toml::from_str(text).map_err(|cause| error(cause.span().map(|span| span.start), explain(&cause, text)))?;
    scene
        .into_problem(name, models)
        .map(|problem| Problem { scene: Some(text.to_owned()), description: opening_comment(text), ..problem })
        .map_err(|(field, problem)| error(offset_of(text, &field), format!("`{field}` {problem}")))
}

/// The lines of comment at the top of a scene, as one.
fn opening_comment(text: &str) -> String {
    let lines = text.trim_start().lines().map_while(|line| line.trim().strip_prefix('#'));
    lines.flat_map(|line| line.trim_start_matches('#').split_whitespace()).collect::<Vec<_>>().join(" ")
}

/// The parser's message, or a plainer one for a number that TOML cannot hold or a space that it does not take.
fn explain(cause: &toml::de::Error, text: &str) -> String {
    let line = cause.span().and_then(|span| text.lines().nth(line_at(text, span.start) - 1)).unwrap_or_default();
    let mut unquoted = line.chars().take_while(|letter| !"#\"'".contains(*letter));
    if let Some(space) = unquoted.find(|letter| letter.is_whitespace() && !letter.is_ascii()) {
        return format!("has the space U+{:04X}, as text from a web page may; type a plain one", u32::from(space));
    }
    let word = cause.span().and_then(|span| text.get(span)).unwrap_or_default();
    let is_integer = word.bytes().all(|byte| byte.is_ascii_digit() || b"+-_".contains(&byte));
    let limit = if is_integer { i64::MAX as f64 } else { f64::MAX };
    match word.replace('_', "").parse::<f64>() {
        Ok(number) if number.abs() >= limit && !word.ends_with("inf") => format!("`{word:.60}` is too large"),
        _ => cause.message().trim().to_owned(),
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Where a field such as `billiards.balls[1].start` is written, or else the nearest thing around it.
fn offset_of(text: &str, field: &str) -> Option<usize> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let mut value = &root;
    let mut offset = None;
    for part in field.split(['.', '[', ']']).filter(|part| !part.is_empty()) {
        let Some(inner) = part.parse::<usize>().map_or_else(|_| value.get(part), |index| value.get(index)) else {
            break;
        };
        (value, offset) = (inner.get_ref(), Some(inner.span().start));
    }
    offset
}

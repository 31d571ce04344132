//! Model and mesh files: their lines, their numbers, and what can be wrong with them.

use std::fmt;
use std::path::{Path, PathBuf};

/// The most bytes in a mesh file, and in a model with all that it includes.
pub(crate) const MAX_BYTES: usize = 64 << 20;

/// A model or a mesh that cannot be read. It prints as `file:line: problem`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct ReadError {
    /// The file at fault, unless the text came from memory.
    pub file: Option<PathBuf>,
    /// The line at fault, counted from 1, if there is one.
    pub line: Option<usize>,
    /// What is wrong, with the name of the element or attribute.
    pub problem: String,
}

impl ReadError {
    pub(crate) fn new(file: Option<&Path>, line: Option<usize>, problem: impl ToString) -> Self {
        Self { file: file.map(Path::to_owned), line, problem: problem.to_string() }
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.problem)
    }
}

/// The text of a file of at most [`MAX_BYTES`].
pub(crate) fn read_text(path: &Path) -> Result<String, ReadError> {
    mollifier_text::read_text(path, MAX_BYTES as u64).map_err(|problem| ReadError::new(Some(path), None, problem))
}

/// The bytes of a file of at most [`MAX_BYTES`].
pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>, ReadError> {
    mollifier_text::read_bytes(path, MAX_BYTES as u64).map_err(|problem| ReadError::new(Some(path), None, problem))
}

/// The lines of a text, whether they end in LF, CRLF or CR, each with its ending.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(if text.contains('\n') { '\n' } else { '\r' })
}

/// A finite number, or why the word is not one.
pub(crate) fn number(word: &str) -> Result<f64, String> {
    let shown = shortened(word);
    match word.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        Ok(_) if word.contains(|letter: char| letter.is_ascii_digit()) => Err(format!("{shown:?} is too large")),
        _ if word.contains(',') => Err(format!(
            "{shown:?} is not a finite number (write decimals with a point, and separate numbers by spaces)"
        )),
        _ => Err(format!("{shown:?} is not a finite number")),
    }
}

/// The start of a text that a message quotes.
pub(crate) fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(60)]
}

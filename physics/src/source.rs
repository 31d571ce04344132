//! Model and mesh files: their bytes, their text, and what can be wrong with them.

use std::fmt;
use std::fs::File;
use std::io::Read;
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

/// The bytes of a file of at most [`MAX_BYTES`].
pub(crate) fn read(path: &Path) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| ReadError::new(Some(path), None, format_args!("cannot be read: {error}")))?;
    if bytes.len() > MAX_BYTES {
        return Err(ReadError::new(Some(path), None, format_args!("is over the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(bytes)
}

/// Text saved as UTF-8, as UTF-16 with a byte-order mark, or else as Latin-1.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => match str::from_utf8(rest) {
            Ok(text) => text.to_owned(),
            Err(_) => rest.iter().map(|&byte| char::from(byte)).collect(),
        },
    }
}

/// The lines of a text, whether they end in LF, CRLF or CR, each with its ending.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(if text.contains('\n') { '\n' } else { '\r' })
}

/// A finite number, or why the word is not one.
pub(crate) fn number(word: &str) -> Result<f64, String> {
    word.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| {
        let hint =
            if word.contains(',') { " (write decimals with a point, and separate numbers by spaces)" } else { "" };
        format!("{:?} is not a finite number{hint}", shortened(word))
    })
}

/// The start of a text that a message quotes.
pub(crate) fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(60)]
}

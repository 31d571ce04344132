//! The one reader of scenes, cases, models, meshes and saved searches.
//!
//! This crate is a part of `mollifier`. An error is the rest of a sentence that starts with the file's name.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The start of the stub that stands for a file which Git LFS has not fetched.
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// The text of a file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> Result<String, String> {
    read_bytes(path, limit).map(decode)
}

/// The contents of a file of at most `limit` bytes, for a format that may be binary.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let unreadable = |cause| format!("cannot be read: {cause}");
    let too_large = || format!("is larger than the limit of {} MiB", limit >> 20);
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > limit {
        return Err(too_large());
    }
    // A pipe has no length until it has been read.
    let mut bytes = Vec::new();
    if file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > limit {
        return Err(too_large());
    }
    if bytes.starts_with(LFS_POINTER) {
        return Err("is a Git LFS pointer, and not the file itself; fetch that with `git lfs pull`".to_owned());
    }
    Ok(bytes)
}

/// Text saved as UTF-16 with a byte-order mark, or else as UTF-8, in which any stray byte is Latin-1.
///
/// Names and paths must come out exactly, which rules out the libraries: `encoding_rs` takes either UTF-8 or Latin-1
/// for text without a mark, and detectors such as `chardetng` take a few Latin-1 letters for another alphabet.
pub fn decode(bytes: Vec<u8>) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>())
    };
    match &bytes[..] {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] => utf8_or_latin1(rest),
        all => utf8_or_latin1(all),
    }
}

/// A comment that was pasted from a Latin-1 file must not garble the UTF-8 names around it.
fn utf8_or_latin1(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().copied().map(char::from));
    }
    text
}

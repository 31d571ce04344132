//! Reading and writing files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The bytes of a file that has at most `limit`, or what is wrong with it.
pub fn read_within(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| format!("cannot be read: {cause}"))? as u64 > limit {
        return Err(format!("is larger than the limit of {} MiB", limit >> 20));
    }
    Ok(bytes)
}

/// Replaces the file at `path` in one move, so that a failure leaves an earlier one whole.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    static WRITES: AtomicU64 = AtomicU64::new(0);
    // A link is followed, and a device or a pipe is written to, since moving a file there would replace it.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let earlier = fs::metadata(&path).ok();
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        return fs::write(path, bytes);
    }
    let draft = path.with_file_name(format!(".mollifier-{}-{}", std::process::id(), WRITES.fetch_add(1, Relaxed)));
    let mut file = File::create_new(&draft)?;
    let written = earlier
        .map_or(Ok(()), |earlier| file.set_permissions(earlier.permissions()))
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| file.sync_all());
    drop(file);
    written.and_then(|()| fs::rename(&draft, &path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

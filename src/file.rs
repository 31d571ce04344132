//! Writing files so that nothing is lost.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Replaces the file at `path` in one move, so that a failure leaves an earlier one whole.
///
/// A device, a pipe or a file that is already open, such as `/dev/stdout`, is added to instead.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let earlier = fs::metadata(path).ok();
    #[cfg(unix)]
    if let Some(mut stream) = earlier.as_ref().and_then(standard_stream) {
        return stream.write_all(bytes);
    }
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) || links(path).any(|link| is_descriptor(&link)) {
        return File::options().append(true).open(path)?.write_all(bytes);
    }
    let target = links(path).last().unwrap_or_default();
    let folder = target.parent().unwrap_or(Path::new(""));
    // The name is random, so no draft that a killed run left can be in the way.
    let mut draft = tempfile::Builder::new().prefix(".mollifier-").make_in(folder, |name| File::create_new(name))?;
    let file = draft.as_file_mut();
    if let Some(earlier) = earlier {
        file.set_permissions(earlier.permissions())?;
    }
    file.write_all(bytes)?;
    file.sync_all()?;
    Ok(draft.into_temp_path().persist(target)?)
}

/// The path, and each one that its symbolic links lead to.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS)
}

/// Whether the path names an open file by its number, as `/dev/fd/3` does.
fn is_descriptor(path: &Path) -> bool {
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    folder.is_some() && folder == fs::canonicalize("/dev/fd").ok()
}

/// Standard output or standard error, if it goes to this file. Opening the file again would give it a second position,
/// and what is printed next would overwrite what was written.
#[cfg(unix)]
fn standard_stream(file: &fs::Metadata) -> Option<File> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let streams = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    let is_same = |other: fs::Metadata| other.dev() == file.dev() && other.ino() == file.ino();
    streams.into_iter().flatten().map(File::from).find(|stream| stream.metadata().is_ok_and(is_same))
}

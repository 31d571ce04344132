//! Compiled kernels, kept on disk.
//!
//! An entry is a file that holds its whole key, the image, and a checksum of both. So an entry that is damaged, half
//! written, or another key's with the same hash is only a miss. Nothing that goes wrong here is an error.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use super::{Compiler, Kernel};
use crate::Result;

/// That of every file that is written here. No other is ever removed.
const EXTENSION: &str = "kernel";
/// Some hundreds of the largest kernels.
const MOST_BYTES: u64 = 1 << 30;
/// Each new entry looks at all the others. For this many, that takes a small part of the time to compile it.
const MOST_ENTRIES: usize = 4096;
/// Where nothing can be written, the process keeps this many entries, which serve a loss whose data change.
const MOST_IN_MEMORY: usize = 16;

static IN_MEMORY: Mutex<VecDeque<Vec<u8>>> = Mutex::new(VecDeque::new());

#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Cache {
    pub folder: Option<PathBuf>,
    /// Past this, the entries that were used longest ago are removed.
    pub most_bytes: u64,
}

/// It may differ between builds, whose entries then miss.
fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

/// The image in an entry, if that is whole and has this key.
fn image_in<'a>(entry: &'a [u8], key: &str) -> Option<&'a [u8]> {
    let (content, checksum) = entry.split_last_chunk()?;
    content.strip_prefix(key.as_bytes()).filter(|_| hash(content) == u64::from_le_bytes(*checksum))
}

#[doc(hidden)]
impl Cache {
    /// The one that these environment variables name. An empty `MOLLIFIER_CACHE` turns the disk off.
    pub fn new(variable: &dyn Fn(&str) -> Option<OsString>) -> Self {
        let path = |name: &str| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let users =
            || path("XDG_CACHE_HOME").or_else(|| path("LOCALAPPDATA")).or_else(|| Some(path("HOME")?.join(".cache")));
        let folder = match variable("MOLLIFIER_CACHE") {
            Some(named) => Some(named).filter(|named| !named.is_empty()).map(PathBuf::from),
            None => users().map(|folder| folder.join("mollifier")),
        };
        Self { folder, most_bytes: MOST_BYTES }
    }

    pub fn from_environment() -> Self {
        Self::new(&|name| std::env::var_os(name))
    }

    /// What `compiler` makes of `kernel`, or has made before.
    pub fn image(&self, compiler: &dyn Compiler, kernel: &Kernel) -> Result<Vec<u8>> {
        let version = env!("CARGO_PKG_VERSION");
        let key = format!("mollifier {version}\n{}\n{}\0", compiler.settings(kernel), kernel.source);
        let name = format!("{:016x}.{EXTENSION}", hash(key.as_bytes()));
        let path = self.folder.as_ref().map(|folder| folder.join(name));
        if let Some(path) = &path
            && let Ok(entry) = fs::read(path)
            && let Some(image) = image_in(&entry, &key)
        {
            File::options().write(true).open(path).and_then(|file| file.set_modified(SystemTime::now())).ok();
            return Ok(image.to_vec());
        }
        let in_memory = || IN_MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(image) = in_memory().iter().find_map(|entry| image_in(entry, &key)) {
            return Ok(image.to_vec());
        }
        let image = compiler.compile(kernel)?;
        let mut entry = [key.as_bytes(), &image].concat();
        entry.extend(hash(&entry).to_le_bytes());
        if path.is_none_or(|path| self.write(&path, &entry).is_err()) {
            let mut kept = in_memory();
            kept.push_front(entry);
            kept.truncate(MOST_IN_MEMORY);
        }
        Ok(image)
    }

    /// Another process sees the whole entry or none.
    fn write(&self, path: &Path, entry: &[u8]) -> io::Result<()> {
        let folder = path.parent().ok_or(io::ErrorKind::NotFound)?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(folder)?;
        file.write_all(entry)?;
        file.persist(path)?;
        self.trim(folder);
        Ok(())
    }

    fn trim(&self, folder: &Path) {
        let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let describe = |path: PathBuf| {
            let metadata = fs::metadata(&path).ok()?;
            Some((metadata.modified().ok()?, metadata.len(), path))
        };
        let is_entry = |path: &PathBuf| path.extension().is_some_and(|extension| extension == EXTENSION);
        let mut entries: Vec<_> = files.filter(is_entry).filter_map(describe).collect();
        entries.sort_unstable();
        let mut bytes = 0;
        for (newer, (_, len, path)) in entries.iter().rev().enumerate() {
            bytes += len;
            if bytes > self.most_bytes || newer >= MOST_ENTRIES {
                fs::remove_file(path).ok();
            }
        }
    }
}

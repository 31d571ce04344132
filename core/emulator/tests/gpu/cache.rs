//! The kernels on disk.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use mollifier_core::Result;
use mollifier_core::internal::gpu::{Cache, Compiler, Kernel, Nvrtc, Version};
use mollifier_emulator::{Emulator, assert_agree, mock_nvrtc};

use crate::support::{AT, ledge, score};

/// Its image is the source, backwards.
#[derive(Default)]
struct Counting {
    settings: &'static str,
    calls: AtomicUsize,
}

impl Compiler for Counting {
    fn settings(&self, _: &Kernel) -> String {
        self.settings.to_owned()
    }

    fn compile(&self, kernel: &Kernel) -> Result<Vec<u8>> {
        self.calls.fetch_add(1, Relaxed);
        Ok(kernel.source.bytes().rev().collect())
    }
}

impl Counting {
    /// Whether the right image came without compiling.
    fn hits(&self, cache: &Cache, source: &str) -> bool {
        let before = self.calls.load(Relaxed);
        let image = cache.image(self, &Kernel { source: source.to_owned(), ..Kernel::default() }).unwrap();
        assert!(image.into_iter().eq(source.bytes().rev()));
        self.calls.load(Relaxed) == before
    }
}

fn cache_in(folder: &Path) -> Cache {
    Cache { folder: Some(folder.to_owned()), most_bytes: u64::MAX }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_second_opening_compiles_nothing() {
    let emulator = Emulator::default();
    let [first, second] = [ledge(), ledge()].map(|loss| score(64).estimate(&emulator.run(&loss), &AT).unwrap());
    assert_agree(&second, &first, 0.0);
    assert_eq!(emulator.kernels().len(), 1);
}

#[test]
fn the_key_is_the_source_the_options_and_the_versions() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(&folder.path().join("not/yet/there"));
    let compiler = Counting::default();
    assert_eq!(["a", "a", "ab", "a"].map(|source| compiler.hits(&cache, source)), [false, true, false, true]);
    assert!(!Counting { settings: "other", ..Counting::default() }.hits(&cache, "a"));

    let [older, newer] = [12, 13].map(|major| mock_nvrtc(folder.path(), Version::new(major, 0), &[80, 90]));
    let settings = |path: &Path, capability: i32, driver: i32, fuses: bool| {
        let toolchain = Nvrtc::at(path).unwrap().for_card(Version::new(capability, 0), Version::new(13, driver));
        toolchain.unwrap().settings(&Kernel { fuses, ..Kernel::default() })
    };
    let usual = settings(&older, 9, 0, false);
    for (path, capability, driver, fuses) in
        [(&newer, 9, 0, false), (&older, 8, 0, false), (&older, 9, 1, false), (&older, 9, 0, true)]
    {
        assert_ne!(settings(path, capability, driver, fuses), usual);
    }
}

#[test]
fn a_damaged_or_half_written_entry_is_a_miss_and_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(folder.path());
    let compiler = Counting::default();
    compiler.hits(&cache, "another");
    let another = files(folder.path()).remove(0);
    compiler.hits(&cache, "source");
    let path = files(folder.path()).into_iter().find(|path| *path != another).unwrap();
    let whole = fs::read(&path).unwrap();
    let mut damaged = vec![fs::read(another).unwrap(), [&whole[..], b"\0"].concat()];
    for at in 0..whole.len() {
        damaged.push(whole[..at].to_vec());
        damaged.push([&whole[..at], &[whole[at] ^ 4], &whole[at + 1..]].concat());
    }
    for entry in damaged {
        fs::write(&path, entry).unwrap();
        assert!(!compiler.hits(&cache, "source") && compiler.hits(&cache, "source"));
    }
    assert_eq!(files(folder.path()).len(), 2);
}

#[test]
fn without_a_folder_to_write_to_the_process_remembers() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let compiler = Counting::default();
    for (cache, source) in [(cache_in(file.path()), "a file"), (Cache { folder: None, most_bytes: 0 }, "none")] {
        assert!(!compiler.hits(&cache, source) && compiler.hits(&cache, source));
    }
}

#[test]
fn the_entries_that_were_used_longest_ago_make_room() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache { most_bytes: 5000, ..cache_in(folder.path()) };
    let compiler = Counting::default();
    let [a, b, c] = ["a", "b", "c"].map(|letter| letter.repeat(1000));
    fs::write(folder.path().join("notes.txt"), [0; 9000]).unwrap();
    assert!(!compiler.hits(&cache, &a) && !compiler.hits(&cache, &b));
    for path in files(folder.path()) {
        File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    }
    assert_eq!([&a, &c, &a, &c, &b].map(|source| compiler.hits(&cache, source)), [true, false, true, true, false]);
    assert!(folder.path().join("notes.txt").exists());
}

#[test]
fn the_number_of_entries_has_a_limit() {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..4100 {
        let file = File::create(folder.path().join(format!("{number}.kernel"))).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    let compiler = Counting::default();
    assert_eq!(["new"; 2].map(|source| compiler.hits(&cache_in(folder.path()), source)), [false, true]);
    assert_eq!(files(folder.path()).len(), 4096);
}

#[test]
fn users_who_share_a_folder_get_their_own_images_while_it_is_trimmed_and_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache { most_bytes: 2000, ..cache_in(folder.path()) };
    let user = |seed: u32| {
        let compiler = Counting::default();
        let mut hits = 0;
        for step in 0..200 {
            let random = (seed * 200 + step).wrapping_mul(0x9e37_79b9) as usize >> 12;
            hits += usize::from(compiler.hits(&cache, &"shared".repeat(1 + random % 20)));
            // Another user may have removed it since.
            if let Some(path) = files(folder.path()).get(random % 100) {
                File::options().write(true).open(path).and_then(|file| file.set_len(random as u64 % 300)).ok();
            }
        }
        assert!((1..200).contains(&hits), "{hits}");
    };
    std::thread::scope(|scope| {
        for seed in 0..4 {
            scope.spawn(move || user(seed));
        }
    });
}

#[test]
fn the_environment_names_the_folder() {
    let folder = |variables: &[(&str, &str)]| {
        Cache::new(&|name| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.into())).folder
    };
    let home = ("HOME", "/home/a");
    assert_eq!(folder(&[home, ("XDG_CACHE_HOME", "")]), Some("/home/a/.cache/mollifier".into()));
    assert_eq!(folder(&[home, ("XDG_CACHE_HOME", "/cache")]), Some("/cache/mollifier".into()));
    assert_eq!(folder(&[home, ("MOLLIFIER_CACHE", "here")]), Some("here".into()));
    assert_eq!([folder(&[home, ("MOLLIFIER_CACHE", "")]), folder(&[])], [None, None]);
}

//! Mocks of NVIDIA's two libraries, which are built with `cc`.

#![expect(unsafe_code, reason = "the mock of the driver is a C library")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use libloading::Library;
use mollifier_core::internal::gpu::Version;
use tempfile::TempDir;

/// Compiles C to a shared library at `path`.
pub(crate) fn build(source: &str, path: &Path) {
    let file = path.with_file_name(format!("{}.c", path.file_name().unwrap().display()));
    fs::write(&file, source).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-O0", "-ffp-contract=off", "-D_DEFAULT_SOURCE", "-D_XOPEN_SOURCE=700", "-shared", "-fPIC"]);
    // A module's own `run` and `literals` must win over any others in the process.
    cc.args(if cfg!(target_os = "linux") { &["-Wl,-Bsymbolic"][..] } else { &[] });
    let built = cc.arg(&file).arg("-o").arg(path).args(["-lm", "-ldl"]).output().expect("a C compiler named `cc`");
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
}

/// Puts a mock of NVRTC in `folder`, which knows these compute capabilities, as in 90 for 9.0.
pub fn mock_nvrtc(folder: &Path, Version { major, minor }: Version, architectures: &[i32]) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    let list: String = architectures.iter().map(|number| format!("{number},")).collect();
    let macros = format!("#define MAJOR {major}\n#define MINOR {minor}\n#define ARCHITECTURES {list}\n");
    let path = folder.join(format!("libnvrtc.so.{major}"));
    build(&(macros + include_str!("nvrtc.c")), &path);
    path
}

/// A copy of the mock of the driver, with a state of its own. `driver.c` lists its variables.
#[derive(Debug)]
pub struct MockDriver {
    folder: TempDir,
    library: Library,
}

impl Default for MockDriver {
    fn default() -> Self {
        static BUILT: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join(MockDriver::NAME);
            build(include_str!("driver.c"), &path);
            fs::read(path).unwrap()
        });
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(Self::NAME);
        fs::write(&path, &*BUILT).unwrap();
        // SAFETY: the mock has no initializers.
        Self { library: unsafe { Library::new(&path) }.unwrap(), folder }
    }
}

impl MockDriver {
    const NAME: &str = "libcuda.so.1";

    /// The folder that holds it.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Its file.
    pub fn path(&self) -> PathBuf {
        self.folder().join(Self::NAME)
    }

    fn variable(&self, name: &str) -> *mut i64 {
        // SAFETY: all its variables are of this type.
        *unsafe { self.library.get(name) }.unwrap()
    }

    /// Reads a variable.
    pub fn get(&self, name: &str) -> i64 {
        // SAFETY: the library is loaded.
        unsafe { self.variable(name).read_volatile() }
    }

    /// Sets a variable.
    pub fn set(&self, name: &str, value: i64) {
        // SAFETY: the library is loaded.
        unsafe { self.variable(name).write_volatile(value) }
    }

    /// Calls `make_current` or `current`.
    pub fn call(&self, name: &str, argument: i64) -> i64 {
        // SAFETY: both have this type.
        unsafe { self.library.get::<extern "C" fn(i64) -> i64>(name) }.unwrap()(argument)
    }
}

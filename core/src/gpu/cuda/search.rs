//! Where NVRTC is looked for. `docs/gpu.md` gives the order.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use super::{Nvrtc, Toolchain, Version};

/// It names the library or its folder, and no other is then tried.
const OVERRIDE: &str = "MOLLIFIER_NVRTC";
/// NVRTC 12 serves drivers of CUDA 12 and 13, and older GPUs than NVRTC 13 does.
const INSTALL: &str = "`pip install 'mollifier[cuda]'`, `pip install nvidia-cuda-nvrtc-cu12`, or a CUDA toolkit";

/// The names of the library, from the newest.
const NAMES: [&str; 2] =
    if cfg!(windows) { ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"] } else { ["libnvrtc.so.13", "libnvrtc.so.12"] };
const LIBRARY_PATH: &str = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };
/// Its folders below a `site-packages`, and below a toolkit or a conda environment.
const IN_PACKAGES: [&str; 2] = if cfg!(windows) {
    ["nvidia/cu13/bin/x86_64", "nvidia/cuda_nvrtc/bin"]
} else {
    ["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"]
};
const IN_TOOLKITS: &[&str] =
    if cfg!(windows) { &["bin/x64", "bin", "Library/bin/x64", "Library/bin"] } else { &["lib64", "lib"] };

static PACKAGES: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Names the folders that the Python interpreter of this process imports from.
pub fn look_in_packages(folders: Vec<PathBuf>) {
    PACKAGES.get_or_init(|| folders);
}

/// The files that may be NVRTC, in order.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Search {
    /// Files that exist, or that the user named.
    files: Vec<PathBuf>,
    /// Whether the system's loader is then asked for [`NAMES`].
    asks_loader: bool,
    is_overridden: bool,
}

#[doc(hidden)]
impl Search {
    /// That of this process.
    pub fn from_environment() -> Self {
        let mut toolkits = vec![PathBuf::from("/usr/local/cuda"), PathBuf::from("/opt/cuda")];
        toolkits.extend(entries(Path::new("/usr/local"), "cuda-"));
        let search = Self::new(&|name| env::var_os(name), PACKAGES.get().map_or(&[], Vec::as_slice), &toolkits);
        Self { asks_loader: !search.is_overridden, ..search }
    }

    /// That for these environment variables, folders of Python's packages, and usual places of a toolkit.
    pub fn new(variable: &dyn Fn(&str) -> Option<OsString>, packages: &[PathBuf], toolkits: &[PathBuf]) -> Self {
        let path = |name: &str| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(named) = path(OVERRIDE) {
            let inside = libraries_in(std::slice::from_ref(&named));
            let files = if inside.is_empty() { vec![named] } else { inside };
            return Self { files, asks_loader: false, is_overridden: true };
        }
        let mut folders: Vec<PathBuf> = env::split_paths(&variable(LIBRARY_PATH).unwrap_or_default()).collect();
        // The loader reads an empty entry as the current folder, which is seldom meant.
        folders.retain(|folder| !folder.as_os_str().is_empty());
        let mut packages = packages.to_vec();
        for environment in ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(path) {
            packages.push(environment.join("Lib/site-packages"));
            packages.extend(entries(&environment.join("lib"), "python3").iter().map(|lib| lib.join("site-packages")));
        }
        for folder in &packages {
            folders.extend(IN_PACKAGES.map(|inner| folder.join(inner)));
        }
        let named_toolkits = ["CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(path);
        for toolkit in named_toolkits.chain(toolkits.iter().cloned()) {
            folders.extend(IN_TOOLKITS.iter().map(|inner| toolkit.join(inner)));
        }
        Self { files: libraries_in(&folders), asks_loader: false, is_overridden: false }
    }

    /// Loads the libraries one by one. An error is for a file that is there and cannot be loaded.
    pub fn libraries(&self) -> impl Iterator<Item = Result<Nvrtc, String>> {
        let load =
            |path: &PathBuf| Nvrtc::at(path).map_err(|why| format!("{} cannot be loaded: {why}", path.display()));
        // The loader would give a library again that was loaded from a file of that name.
        let is_new = |name: &&str| self.asks_loader && !self.files.iter().any(|file| file.ends_with(name));
        let named = NAMES.into_iter().filter(is_new).filter_map(|name| Nvrtc::at(Path::new(name)).ok());
        self.files.iter().map(load).chain(named.map(Ok))
    }

    /// The first that serves a GPU of this compute capability under this driver.
    pub fn choose(&self, capability: Version, driver: Version) -> Result<Toolchain, String> {
        let mut reasons = Vec::new();
        for library in self.libraries() {
            let located = |nvrtc: &Nvrtc, why: String| format!("{why} ({})", nvrtc.path.display());
            match library.and_then(|nvrtc| nvrtc.for_card(capability, driver).map_err(|why| located(&nvrtc, why))) {
                Ok(toolchain) => return Ok(toolchain),
                Err(reason) => reasons.push(reason),
            }
        }
        Err(self.advice(&reasons))
    }

    /// What to do if no library serves, for these reasons.
    pub fn advice(&self, reasons: &[String]) -> String {
        let problem = if reasons.is_empty() { "NVRTC was not found".to_owned() } else { reasons.join("; ") };
        if self.is_overridden {
            format!("{problem}; set {OVERRIDE} to another library, or unset it")
        } else {
            format!("{problem}; install NVRTC with {INSTALL}")
        }
    }
}

/// The libraries in these folders, in order, each once.
fn libraries_in(folders: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut seen = Vec::new();
    for file in folders.iter().flat_map(|folder| NAMES.map(|name| folder.join(name))) {
        if let Some(real) = fs::canonicalize(&file).ok().filter(|real| !seen.contains(real)) {
            seen.push(real);
            files.push(file);
        }
    }
    files
}

/// What is in `folder` with a name that begins so, in falling order of the names.
fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut paths: Vec<PathBuf> = named.map(|entry| entry.path()).collect();
    paths.sort_unstable();
    paths.reverse();
    paths
}

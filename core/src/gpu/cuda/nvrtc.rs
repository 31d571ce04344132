//! Compiling a kernel with NVRTC, which needs no GPU.

#![expect(unsafe_code, reason = "NVRTC is a C library")]

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::{fmt, fs, ptr};

use super::Version;
use super::driver::Handle;
use super::library::{self, functions};
use crate::Result;
use crate::gpu::{Compiler, Kernel, unavailable};

functions! {
    /// As `nvrtc.h` declares them.
    Functions {
        version = nvrtcVersion(*mut c_int, *mut c_int);
        architecture_count = nvrtcGetNumSupportedArchs(*mut c_int);
        architectures = nvrtcGetSupportedArchs(*mut c_int);
        create = nvrtcCreateProgram(
            *mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char
        );
        destroy = nvrtcDestroyProgram(*mut Handle);
        compile = nvrtcCompileProgram(Handle, c_int, *const *const c_char);
        log_size = nvrtcGetProgramLogSize(Handle, *mut usize);
        log = nvrtcGetProgramLog(Handle, *mut c_char);
        machine_code_size = nvrtcGetCUBINSize(Handle, *mut usize);
        machine_code = nvrtcGetCUBIN(Handle, *mut c_char);
        ptx_size = nvrtcGetPTXSize(Handle, *mut usize);
        ptx = nvrtcGetPTX(Handle, *mut c_char);
    }
}

fn check(code: c_int) -> Result<(), String> {
    if code == 0 { Ok(()) } else { Err(format!("NVRTC reports the error {code}")) }
}

/// One copy of NVRTC.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Nvrtc {
    functions: Functions,
    pub path: PathBuf,
    pub version: Version,
    /// The compute capabilities that it compiles for.
    architectures: Vec<Version>,
}

/// What a kernel is compiled to, and for which compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Target {
    /// A driver of NVRTC's major version loads it, and so does any later one.
    MachineCode(Version),
    /// For a GPU that is newer than NVRTC. The driver translates it, unless the driver is older than NVRTC.
    Ptx(Version),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MachineCode(Version { major, minor }) => write!(f, "sm_{major}{minor}"),
            Self::Ptx(Version { major, minor }) => write!(f, "compute_{major}{minor}"),
        }
    }
}

#[doc(hidden)]
impl Nvrtc {
    pub fn at(path: &Path) -> Result<Self, String> {
        let functions = Functions::find(library::open(path)?)?;
        let mut version = Version::new(0, 0);
        // SAFETY: it writes one integer through each pointer.
        check(unsafe { (functions.version)(&raw mut version.major, &raw mut version.minor) })?;
        let mut count = 0;
        // SAFETY: it writes one integer.
        check(unsafe { (functions.architecture_count)(&raw mut count) })?;
        let mut known = vec![0; count.max(0) as usize];
        // SAFETY: it writes `count` integers.
        check(unsafe { (functions.architectures)(known.as_mut_ptr()) })?;
        let architectures = known.into_iter().map(|number| Version::new(number / 10, number % 10)).collect();
        load_builtins(path, version);
        Ok(Self { functions, path: path.to_owned(), version, architectures })
    }

    /// It as the compiler for a GPU of this compute capability under this driver, or why it cannot be.
    pub fn for_card(&self, capability: Version, driver: Version) -> Result<Toolchain, String> {
        let version = self.version;
        if version < Version::OLDEST {
            return Err(format!("NVRTC {version} is older than {}", Version::OLDEST));
        }
        if version.major > driver.major {
            return Err(format!("NVRTC {version} is newer than the driver, which is for CUDA {driver}"));
        }
        let target = match self.architectures.iter().copied().filter(|&known| known <= capability).max() {
            None => return Err(format!("NVRTC {version} no longer compiles for compute capability {capability}")),
            Some(nearest) if nearest.major == capability.major => Target::MachineCode(nearest),
            Some(nearest) if version <= driver => Target::Ptx(nearest),
            Some(_) => {
                return Err(format!(
                    "NVRTC {version} has only PTX for compute capability {capability}, which is too new for a driver for \
                     CUDA {driver}"
                ));
            }
        };
        Ok(Toolchain { nvrtc: self.clone(), target, driver })
    }
}

/// NVRTC loads a second library by its name alone, which not every release looks for in its own folder. One that is
/// loaded already is found.
fn load_builtins(nvrtc: &Path, Version { major, minor }: Version) {
    let name = if cfg!(windows) {
        format!("nvrtc-builtins64_{major}{minor}.dll")
    } else {
        format!("libnvrtc-builtins.so.{major}.{minor}")
    };
    if let Ok(nvrtc) = fs::canonicalize(nvrtc) {
        // If it is needed and not found, the log of a compilation says so.
        library::open(&nvrtc.with_file_name(name)).ok();
    }
}

/// NVRTC, set up for one GPU.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Toolchain {
    pub nvrtc: Nvrtc,
    pub target: Target,
    driver: Version,
}

impl Toolchain {
    fn options(&self, kernel: &Kernel) -> [String; 2] {
        [format!("--gpu-architecture={}", self.target), format!("--fmad={}", kernel.fuses)]
    }

    fn image(&self, kernel: &Kernel) -> Result<Vec<u8>, String> {
        let functions = &self.nvrtc.functions;
        let text = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let source = text(&kernel.source)?;
        let options = self.options(kernel).iter().map(|option| text(option)).collect::<Result<Vec<_>, _>>()?;
        let options: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        let mut handle = 0;
        let name = c"kernel.cu".as_ptr();
        // SAFETY: the texts end in a 0, there are no headers, and it writes one handle.
        check(unsafe { (functions.create)(&raw mut handle, source.as_ptr(), name, 0, ptr::null(), ptr::null()) })?;
        let program = Program { functions, handle };
        // SAFETY: the program is alive, and there are that many options.
        let code = unsafe { (functions.compile)(handle, options.len() as c_int, options.as_ptr()) };
        if let Err(error) = check(code) {
            let log = program.read(functions.log_size, functions.log).unwrap_or_default();
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            return Err(format!("{error}, in {}:\n{log}", self.nvrtc.path.display()));
        }
        match self.target {
            Target::MachineCode(_) => program.read(functions.machine_code_size, functions.machine_code),
            Target::Ptx(_) => program.read(functions.ptx_size, functions.ptx),
        }
    }
}

impl Compiler for Toolchain {
    fn settings(&self, kernel: &Kernel) -> String {
        // NVRTC does not give its patch level, but the size of its file tells those apart.
        let size = fs::metadata(&self.nvrtc.path).map_or(0, |metadata| metadata.len());
        let options = self.options(kernel).join(" ");
        format!("NVRTC {} of {size} bytes, driver {}, {options}", self.nvrtc.version, self.driver)
    }

    fn compile(&self, kernel: &Kernel) -> Result<Vec<u8>> {
        self.image(kernel).map_err(unavailable)
    }
}

/// NVRTC's program, which lives until this is dropped.
struct Program<'a> {
    functions: &'a Functions,
    handle: Handle,
}

impl Program<'_> {
    /// One of its products. A text ends in a 0.
    fn read(
        &self,
        size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
        content: unsafe extern "C" fn(Handle, *mut c_char) -> c_int,
    ) -> Result<Vec<u8>, String> {
        let mut len = 0;
        // SAFETY: the program is alive, and it writes one size.
        check(unsafe { size(self.handle, &raw mut len) })?;
        let mut bytes = vec![0u8; len.max(1)];
        // SAFETY: the program is alive, and it writes `len` bytes.
        check(unsafe { content(self.handle, bytes.as_mut_ptr().cast()) }).map(|()| bytes)
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is alive, and is not used again.
        unsafe { (self.functions.destroy)(&raw mut self.handle) };
    }
}

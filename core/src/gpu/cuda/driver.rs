//! The functions of the driver, its result codes, and what it says of its GPUs.

#![expect(unsafe_code, reason = "the driver is a C library")]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::ptr;

use super::Version;
use super::library::{self, functions};

/// `libcuda.so`, without the number, may be the toolkit's stub.
const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

const OUT_OF_MEMORY: c_int = 2;
const NO_DEVICE: c_int = 100;
const LAUNCH_TIMEOUT: c_int = 702;

const MULTIPROCESSORS: c_int = 16;
const HAS_WATCHDOG: c_int = 17;
const THREADS_PER_MULTIPROCESSOR: c_int = 39;
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;

/// A context, stream, module or function. It is a pointer that only the driver follows, on any thread.
pub type Handle = usize;
/// A place in a GPU's memory.
pub type Address = u64;

functions! {
    /// As `cuda.h` declares them.
    Functions {
        error_name = cuGetErrorName(c_int, *mut *const c_char);
        error_string = cuGetErrorString(c_int, *mut *const c_char);
        version = cuDriverGetVersion(*mut c_int);
        init = cuInit(c_uint);
        device_count = cuDeviceGetCount(*mut c_int);
        device = cuDeviceGet(*mut c_int, c_int);
        device_name = cuDeviceGetName(*mut c_char, c_int, c_int);
        device_attribute = cuDeviceGetAttribute(*mut c_int, c_int, c_int);
        device_memory = cuDeviceTotalMem_v2(*mut usize, c_int);
        retain_context = cuDevicePrimaryCtxRetain(*mut Handle, c_int);
        release_context = cuDevicePrimaryCtxRelease_v2(c_int);
        push_context = cuCtxPushCurrent_v2(Handle);
        pop_context = cuCtxPopCurrent_v2(*mut Handle);
        limit = cuCtxGetLimit(*mut usize, c_int);
        create_stream = cuStreamCreate(*mut Handle, c_uint);
        destroy_stream = cuStreamDestroy_v2(Handle);
        synchronize = cuStreamSynchronize(Handle);
        memory = cuMemGetInfo_v2(*mut usize, *mut usize);
        allocate = cuMemAlloc_v2(*mut Address, usize);
        free = cuMemFree_v2(Address);
        upload = cuMemcpyHtoDAsync_v2(Address, *const c_void, usize, Handle);
        download = cuMemcpyDtoHAsync_v2(*mut c_void, Address, usize, Handle);
        load_module = cuModuleLoadData(*mut Handle, *const c_void);
        unload_module = cuModuleUnload(Handle);
        function = cuModuleGetFunction(*mut Handle, Handle, *const c_char);
        global = cuModuleGetGlobal_v2(*mut Address, *mut usize, Handle, *const c_char);
        function_attribute = cuFuncGetAttribute(*mut c_int, c_int, Handle);
        launch = cuLaunchKernel(
            Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void
        );
    }
}

/// The driver, started. Its errors are reasons why no GPU can be used.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Driver {
    pub(super) functions: Functions,
    /// The newest CUDA that it runs.
    pub version: Version,
    /// How many GPUs it shows to this process.
    pub cards: usize,
}

/// What the driver says of one GPU.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Properties {
    pub(super) device: c_int,
    pub name: String,
    pub capability: Version,
    /// In bytes.
    pub memory: usize,
    pub multiprocessors: usize,
    /// How many threads it can hold at once.
    pub resident_threads: usize,
    /// Whether a launch of a few seconds is ended, as on a GPU that drives a display.
    pub has_watchdog: bool,
}

#[doc(hidden)]
impl Driver {
    /// The system's driver.
    pub fn find() -> Result<Self, String> {
        Self::at(Path::new(LIBRARY))
    }

    pub fn at(path: &Path) -> Result<Self, String> {
        let oldest = Version::OLDEST;
        let library = library::open(path).map_err(|cause| {
            format!("no NVIDIA driver was found ({cause}); install one for CUDA {oldest} or later, or use the CPU")
        })?;
        let update = format!("update it to one for CUDA {oldest} or later");
        let functions =
            Functions::find(library).map_err(|cause| format!("the driver is too old: {cause}; {update}"))?;
        let mut driver = Self { functions, version: oldest, cards: 0 };
        let mut version = 0;
        // SAFETY: it writes one integer.
        driver.check(unsafe { (functions.version)(&raw mut version) })?;
        driver.version = Version::new(version / 1000, version % 1000 / 10);
        if driver.version < oldest {
            return Err(format!("the driver is for CUDA {}; {update}", driver.version));
        }
        // SAFETY: it takes no pointer.
        match unsafe { (functions.init)(0) } {
            NO_DEVICE => return Ok(driver),
            code => driver.check(code)?,
        }
        let mut count = 0;
        // SAFETY: it writes one integer.
        driver.check(unsafe { (functions.device_count)(&raw mut count) })?;
        Ok(Self { cards: count.try_into().unwrap_or(0), ..driver })
    }

    /// Those of GPU number `index`. Asking makes no context.
    pub fn properties(&self, index: usize) -> Result<Properties, String> {
        if index >= self.cards {
            return Err(match self.cards {
                0 => "the driver shows no GPU; if there is one, see whether CUDA_VISIBLE_DEVICES hides it".to_owned(),
                1 => format!("there is no cuda:{index}, but only cuda:0"),
                cards => format!("there is no cuda:{index}, but only cuda:0 to cuda:{}", cards - 1),
            });
        }
        let functions = &self.functions;
        let mut device = 0;
        // SAFETY: it writes one integer.
        self.check(unsafe { (functions.device)(&raw mut device, index as c_int) })?;
        let mut name = [0u8; 256];
        // SAFETY: it writes at most that many bytes.
        self.check(unsafe { (functions.device_name)(name.as_mut_ptr().cast(), name.len() as c_int - 1, device) })?;
        let mut memory = 0;
        // SAFETY: it writes one size.
        self.check(unsafe { (functions.device_memory)(&raw mut memory, device) })?;
        let attribute = |attribute: c_int| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            self.check(unsafe { (functions.device_attribute)(&raw mut value, attribute, device) }).map(|()| value)
        };
        let multiprocessors = attribute(MULTIPROCESSORS)?.max(1) as usize;
        Ok(Properties {
            device,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            capability: Version::new(attribute(CAPABILITY_MAJOR)?, attribute(CAPABILITY_MINOR)?),
            memory,
            multiprocessors,
            resident_threads: multiprocessors * attribute(THREADS_PER_MULTIPROCESSOR)?.max(1) as usize,
            has_watchdog: attribute(HAS_WATCHDOG)? != 0,
        })
    }

    /// Any result code but 0 is an error.
    pub(super) fn check(&self, code: c_int) -> Result<(), String> {
        let describe = |function: unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int| {
            let mut text = ptr::null();
            // SAFETY: it writes one pointer.
            let is_known = unsafe { function(code, &raw mut text) } == 0 && !text.is_null();
            // SAFETY: the pointer is to a constant of the driver, which ends in a 0.
            is_known.then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
        };
        let remedy = match code {
            0 => return Ok(()),
            OUT_OF_MEMORY => "; free some of its memory, choose another GPU, or use the CPU",
            LAUNCH_TIMEOUT => "; a sample takes longer than a GPU with a display allows, so use another, or the CPU",
            _ => "",
        };
        Err(match describe(self.functions.error_name).zip(describe(self.functions.error_string)) {
            Some((name, text)) => format!("CUDA reports {name}: {text}{remedy}"),
            None => format!("CUDA reports the unknown error {code}{remedy}"),
        })
    }
}

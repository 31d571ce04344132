//! Compiling a kernel with NVRTC, which is loaded at run time and needs no GPU.

#![expect(unsafe_code, reason = "cudarc's safe interface gives only PTX, which an older driver refuses")]

use std::ffi::{CStr, CString};

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;

use super::{Kernel, unavailable};
use crate::{Error, Result};

/// The first version that can list its architectures.
const OLDEST: (i32, i32) = (11, 2);

fn failed(error: NvrtcError) -> Error {
    unavailable(format_args!("NVRTC reports {:?}", error.0))
}

/// cudarc panics where a library or one of its functions is missing, so this must come before any other call.
pub(super) fn probe() -> Result<()> {
    const REMEDY: &str = "install the CUDA toolkit or `pip install nvidia-cuda-nvrtc-cu12`, and put the folder of libnvrtc on LD_LIBRARY_PATH";
    // SAFETY: this loads NVIDIA's own library, whose initializers ask nothing of the caller.
    if !unsafe { sys::is_culib_present() } {
        return Err(unavailable(format_args!("NVRTC was not found; {REMEDY}")));
    }
    let (mut major, mut minor) = (0, 0);
    // SAFETY: it writes one integer through each pointer.
    unsafe { sys::nvrtcVersion(&raw mut major, &raw mut minor) }.result().map_err(failed)?;
    if (major, minor) < OLDEST {
        return Err(unavailable(format_args!("NVRTC {major}.{minor} is too old; {REMEDY}")));
    }
    Ok(())
}

/// The compute capabilities that NVRTC knows, as in 90 for 9.0.
fn architectures() -> Result<Vec<i32>, NvrtcError> {
    let mut count = 0;
    // SAFETY: it writes one integer.
    unsafe { sys::nvrtcGetNumSupportedArchs(&raw mut count) }.result()?;
    let mut known = vec![0; count as usize];
    // SAFETY: it writes `count` integers.
    unsafe { sys::nvrtcGetSupportedArchs(known.as_mut_ptr()) }.result().map(|()| known)
}

/// NVRTC's program, which lives until this is dropped.
struct Program(sys::nvrtcProgram);

impl Program {
    fn log(&self) -> String {
        // SAFETY: the program is alive.
        let log = unsafe { result::get_program_log(self.0) }.unwrap_or_default();
        let bytes: Vec<u8> = log.iter().map(|letter| letter.to_ne_bytes()[0]).collect();
        CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
    }

    fn machine_code(&self) -> Result<Vec<u8>, NvrtcError> {
        let mut size = 0;
        // SAFETY: the program is alive, and it writes one size.
        unsafe { sys::nvrtcGetCUBINSize(self.0, &raw mut size) }.result()?;
        let mut image = vec![0u8; size];
        // SAFETY: the program is alive, and it writes `size` bytes.
        unsafe { sys::nvrtcGetCUBIN(self.0, image.as_mut_ptr().cast()) }.result().map(|()| image)
    }

    /// The text ends in a 0, as the driver needs.
    fn ptx(&self) -> Result<Vec<u8>, NvrtcError> {
        // SAFETY: the program is alive.
        Ok(unsafe { result::get_ptx(self.0) }?.iter().map(|letter| letter.to_ne_bytes()[0]).collect())
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is alive, and is not used again.
        unsafe { result::destroy_program(self.0) }.ok();
    }
}

/// An image that the driver can load, for a compute capability such as `(9, 0)`.
///
/// It is machine code, which any driver of NVRTC's major version takes. For a GPU that is newer than NVRTC it is PTX,
/// which that GPU's driver translates.
pub fn compile(kernel: &Kernel, (major, minor): (i32, i32)) -> Result<Vec<u8>> {
    probe()?;
    let wanted = 10 * major + minor;
    let nearest = architectures().map_err(failed)?.into_iter().filter(|&known| known <= wanted).max();
    let nearest = nearest
        .ok_or_else(|| unavailable(format_args!("its compute capability {major}.{minor} is too old for this NVRTC")))?;
    let target = if nearest == wanted { "sm" } else { "compute" };
    let options = [format!("--gpu-architecture={target}_{nearest}"), format!("--fmad={}", kernel.fuses)];
    let source = CString::new(kernel.source.as_str()).map_err(unavailable)?;
    let program = Program(result::create_program(&source, None).map_err(failed)?);
    // SAFETY: the program is alive, and `source` outlives it.
    if unsafe { result::compile_program(program.0, &options) }.is_err() {
        return Err(unavailable(format_args!("NVRTC refused the kernel:\n{}", program.log())));
    }
    if nearest == wanted { program.machine_code() } else { program.ptx() }.map_err(failed)
}

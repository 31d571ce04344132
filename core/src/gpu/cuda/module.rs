//! A kernel on a card, with its buffers.

#![expect(unsafe_code, reason = "the driver is a C library")]

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use super::card::{Buffer, Card};
use super::driver::Handle;
use crate::Result;
use crate::gpu::{Kernel, THREADS};

#[derive(Debug)]
pub struct Module {
    card: Arc<Card>,
    handle: Handle,
    function: Handle,
    parameters: Buffer,
    integers: Buffer,
    reals: Buffer,
    results: Buffer,
    scratch: Buffer,
    scratch_per_block: usize,
}

impl Module {
    /// Loads the `image` that a compiler has made of `kernel`, and copies the kernel's data to the card.
    pub fn load(card: &Arc<Card>, kernel: &Kernel, image: &[u8]) -> Result<Self> {
        let mut handle = 0;
        // SAFETY: an image is whole: machine code holds its own length, and PTX ends in a 0.
        card.call(|cuda| unsafe { (cuda.load_module)(&raw mut handle, image.as_ptr().cast()) })?;
        let buffer = || Buffer::new(card);
        let mut module = Self {
            card: card.clone(),
            handle,
            function: 0,
            parameters: buffer(),
            integers: buffer(),
            reals: buffer(),
            results: buffer(),
            scratch: buffer(),
            scratch_per_block: kernel.scratch_per_block,
        };
        // SAFETY: the module is alive, and it writes one handle.
        card.call(|cuda| unsafe { (cuda.function)(&raw mut module.function, handle, c"run".as_ptr()) })?;
        // SAFETY: the kernel is borrowed until the copies have finished.
        card.finish(unsafe { module.integers.upload(&kernel.integers).and(module.reals.upload(&kernel.reals)) })?;
        Ok(module)
    }

    /// Runs so many blocks, and waits for the `results`. Those and the `parameters` must be what the kernel expects.
    pub fn launch(&mut self, parameters: &[u64], blocks: usize, results: &mut [f64]) -> Result<()> {
        self.results.reserve(size_of_val(results))?;
        self.scratch.reserve(blocks * self.scratch_per_block)?;
        // SAFETY: both are borrowed until the stream has finished.
        let queued = unsafe {
            let launched = self.parameters.upload(parameters).and_then(|()| self.queue(blocks as u32));
            launched.and_then(|()| self.results.download(results))
        };
        self.card.finish(queued)
    }

    fn queue(&self, blocks: u32) -> Result<()> {
        let buffers = [&self.parameters, &self.integers, &self.reals, &self.results, &self.scratch];
        let mut addresses = buffers.map(|buffer| buffer.address);
        let mut arguments = addresses.each_mut().map(|address| ptr::from_mut(address).cast::<c_void>());
        let arguments = arguments.as_mut_ptr();
        let stream = self.card.stream;
        // SAFETY: the arguments are those of every kernel's `run`, in its order, and the driver copies them at once.
        self.card.call(|cuda| unsafe {
            (cuda.launch)(self.function, blocks, 1, 1, THREADS as u32, 1, 1, 0, stream, arguments, ptr::null_mut())
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is alive, and is not used again.
        self.card.call(|cuda| unsafe { (cuda.unload_module)(self.handle) }).ok();
    }
}

//! A kernel on a card, with its buffers.

#![expect(unsafe_code, reason = "the driver is a C library")]

use std::ffi::{CStr, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use super::card::{Buffer, Card};
use super::driver::Handle;
use crate::gpu::{KERNEL, Kernel, THREADS};
use crate::{Error, Result};

const FRAME_SIZE: c_int = 3;
/// Scratch memory takes at most half of what is free, and at most this, unless one block needs more.
const MOST_SCRATCH: usize = 1 << 32;
/// A buffer of this size stays for the next call, since allocating it would take longer than a small launch.
const KEPT_BYTES: usize = 1 << 23;

#[derive(Debug)]
pub struct Module {
    card: Arc<Card>,
    handle: Handle,
    run: Handle,
    finish: Option<Handle>,
    parameters: Buffer,
    integers: Buffer,
    reals: Buffer,
    results: Buffer,
    scratch: Buffer,
    /// What the driver will take for the threads' frames at the first launch.
    frame_memory: usize,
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
            run: 0,
            finish: None,
            parameters: buffer(),
            integers: buffer(),
            reals: buffer(),
            results: buffer(),
            scratch: buffer(),
            frame_memory: 0,
        };
        module.run = module.function(c"run")?;
        module.finish = kernel.finishes.then(|| module.function(c"finish")).transpose()?;
        let mut frame = 0;
        // SAFETY: the function is alive, and it writes one integer.
        card.call(|cuda| unsafe { (cuda.function_attribute)(&raw mut frame, FRAME_SIZE, module.run) })?;
        module.frame_memory = card.memory_for_frame(frame.max(0) as usize)?;
        // SAFETY: the kernel is borrowed until the copies have finished.
        card.finish(unsafe { module.integers.upload(&kernel.integers).and(module.reals.upload(&kernel.reals)) })?;
        module.set_literals(&kernel.literals).map(|()| module)
    }

    fn function(&self, name: &CStr) -> Result<Handle> {
        let mut function = 0;
        // SAFETY: the module is alive, and it writes one handle.
        self.card.call(|cuda| unsafe { (cuda.function)(&raw mut function, self.handle, name.as_ptr()) })?;
        Ok(function)
    }

    fn set_literals(&self, literals: &[u8]) -> Result<()> {
        if literals.is_empty() {
            return Ok(());
        }
        let card = &self.card;
        let mut address = 0;
        let mut room = 0;
        // SAFETY: the module is alive, and it writes one address and one size.
        card.call(|cuda| unsafe { (cuda.global)(&raw mut address, &raw mut room, self.handle, c"literals".as_ptr()) })?;
        let bytes = literals.len().min(room);
        // SAFETY: both sides have that many bytes, and the literals are borrowed until the copy has finished.
        card.finish(card.call(|cuda| unsafe { (cuda.upload)(address, literals.as_ptr().cast(), bytes, card.stream) }))
    }

    /// Makes scratch memory for as many of the `wanted` blocks as fit, and gives their number. It is an error if none does.
    pub fn make_room(&mut self, wanted: usize, bytes_each: usize) -> Result<usize> {
        if self.frame_memory == 0 && wanted.saturating_mul(bytes_each) <= self.scratch.bytes {
            return Ok(wanted);
        }
        let free = self.card.free_memory()? + self.scratch.bytes;
        let least = self.frame_memory.saturating_add(bytes_each);
        if least > free {
            let megabytes = |bytes: usize| bytes as f64 / 1e6;
            let reason = format!(
                "needs {:.1} MB on the GPU, but {} has {:.1} MB free; free some, choose another GPU, or use the CPU",
                megabytes(least),
                self.card.properties.name,
                megabytes(free),
            );
            return Err(Error::unsupported(KERNEL, reason));
        }
        let allowed = ((free - self.frame_memory) / 2).min(MOST_SCRATCH).max(self.scratch.bytes);
        let blocks = (allowed / bytes_each.max(1)).clamp(1, wanted);
        self.scratch.reserve(blocks * bytes_each).map(|()| blocks)
    }

    /// Gives back the large buffers, until the next launch.
    pub fn rest(&mut self) {
        for buffer in [&mut self.parameters, &mut self.results, &mut self.scratch] {
            if buffer.bytes > KEPT_BYTES {
                buffer.free();
            }
        }
    }

    /// Runs blocks that have [room](Self::make_room), and waits for the `results`. Those and the `parameters` must be
    /// what the kernel expects.
    pub fn launch(&mut self, parameters: &[u64], blocks: usize, results: &mut [f64]) -> Result<()> {
        self.results.reserve(size_of_val(results))?;
        // SAFETY: both are borrowed until the stream has finished.
        let queued = unsafe {
            let launched = self.parameters.upload(parameters).and_then(|()| self.queue(blocks, results.len()));
            launched.and_then(|()| self.results.download(results))
        };
        self.card.finish(queued).map(|()| self.frame_memory = 0)
    }

    fn queue(&self, blocks: usize, results: usize) -> Result<()> {
        self.queue_function(self.run, blocks)?;
        self.finish.map_or(Ok(()), |finish| self.queue_function(finish, results.div_ceil(THREADS)))
    }

    fn queue_function(&self, function: Handle, blocks: usize) -> Result<()> {
        let buffers = [&self.parameters, &self.integers, &self.reals, &self.results, &self.scratch];
        let mut addresses = buffers.map(|buffer| buffer.address);
        let mut arguments = addresses.each_mut().map(|address| ptr::from_mut(address).cast::<c_void>());
        let arguments = arguments.as_mut_ptr();
        let stream = self.card.stream;
        // SAFETY: the arguments are those of every kernel's functions, in their order, and the driver copies them at once.
        self.card.call(|cuda| unsafe {
            (cuda.launch)(function, blocks as u32, 1, 1, THREADS as u32, 1, 1, 0, stream, arguments, ptr::null_mut())
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is alive, and is not used again.
        self.card.call(|cuda| unsafe { (cuda.unload_module)(self.handle) }).ok();
    }
}

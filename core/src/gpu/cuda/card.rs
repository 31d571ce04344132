//! One open GPU, and buffers in its memory.

#![expect(unsafe_code, reason = "the driver is a C library")]

use std::ffi::{c_int, c_uint};
use std::sync::Arc;

use super::driver::{Address, Driver, Functions, Handle, Properties};
use crate::Result;
use crate::gpu::unavailable;

/// Work on such a stream does not wait for the default stream, nor make that wait.
const NON_BLOCKING: c_uint = 1;
const STACK_SIZE: c_int = 0;

/// A GPU's primary context, which PyTorch and JAX use too, with a stream of our own.
#[derive(Debug)]
#[doc(hidden)]
pub struct Card {
    driver: Driver,
    pub(crate) properties: Properties,
    context: Handle,
    pub(super) stream: Handle,
}

#[doc(hidden)]
impl Card {
    pub fn open(driver: Driver, properties: Properties) -> Result<Self> {
        let mut context = 0;
        // SAFETY: it writes one handle.
        let code = unsafe { (driver.functions.retain_context)(&raw mut context, properties.device) };
        driver.check(code).map_err(unavailable)?;
        let mut card = Self { driver, properties, context, stream: 0 };
        let mut stream = 0;
        // SAFETY: it writes one handle.
        card.call(|cuda| unsafe { (cuda.create_stream)(&raw mut stream, NON_BLOCKING) })?;
        card.stream = stream;
        Ok(card)
    }

    /// Calls the driver with this GPU's context current, and then gives the thread back the one that it had.
    pub(super) fn call(&self, call: impl FnOnce(&Functions) -> c_int) -> Result<()> {
        let cuda = &self.driver.functions;
        // SAFETY: the context is retained.
        self.check(unsafe { (cuda.push_context)(self.context) })?;
        let code = call(cuda);
        let mut popped = 0;
        // SAFETY: it writes one handle.
        let restored = unsafe { (cuda.pop_context)(&raw mut popped) };
        self.check(if code == 0 { restored } else { code })
    }

    fn check(&self, code: c_int) -> Result<()> {
        self.driver.check(code).map_err(unavailable)
    }

    /// In bytes.
    pub(super) fn free_memory(&self) -> Result<usize> {
        let mut free = 0;
        let mut total = 0;
        // SAFETY: it writes one size through each pointer.
        self.call(|cuda| unsafe { (cuda.memory)(&raw mut free, &raw mut total) }).map(|()| free)
    }

    /// The bytes that the driver takes when it first launches a kernel with this frame. It keeps the largest frame so
    /// far for every thread that the GPU can hold, however few are launched.
    pub(super) fn memory_for_frame(&self, frame: usize) -> Result<usize> {
        let mut kept = 0;
        // SAFETY: it writes one size.
        self.call(|cuda| unsafe { (cuda.limit)(&raw mut kept, STACK_SIZE) })?;
        Ok(frame.saturating_sub(kept).saturating_mul(self.properties.resident_threads))
    }

    /// Waits for the stream, even if what was `queued` on it failed, so that no copy outlives the memory that it uses.
    pub(super) fn finish(&self, queued: Result<()>) -> Result<()> {
        // SAFETY: the stream is alive.
        queued.and(self.call(|cuda| unsafe { (cuda.synchronize)(self.stream) }))
    }
}

impl Drop for Card {
    fn drop(&mut self) {
        if self.stream != 0 {
            // SAFETY: the stream is alive, and is not used again.
            self.call(|cuda| unsafe { (cuda.destroy_stream)(self.stream) }).ok();
        }
        // SAFETY: the context was retained once, and all that was made in it holds this card.
        unsafe { (self.driver.functions.release_context)(self.properties.device) };
    }
}

/// Memory on a card. It starts empty.
#[derive(Debug)]
pub(super) struct Buffer {
    card: Arc<Card>,
    pub address: Address,
    pub bytes: usize,
}

impl Buffer {
    pub fn new(card: &Arc<Card>) -> Self {
        Self { card: card.clone(), address: 0, bytes: 0 }
    }

    /// Makes it at least this long. If it grows, what it held is lost.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            self.free();
            let mut address = 0;
            // SAFETY: it writes one address.
            self.card.call(|cuda| unsafe { (cuda.allocate)(&raw mut address, bytes) })?;
            self.address = address;
            self.bytes = bytes;
        }
        Ok(())
    }

    pub fn free(&mut self) {
        if std::mem::take(&mut self.bytes) > 0 {
            // SAFETY: the memory was allocated, and is not used again.
            self.card.call(|cuda| unsafe { (cuda.free)(std::mem::take(&mut self.address)) }).ok();
        }
    }

    /// Queues a copy of `numbers` to its start.
    ///
    /// # Safety
    /// They must stay as they are until [`Card::finish`].
    pub unsafe fn upload<T: Copy>(&mut self, numbers: &[T]) -> Result<()> {
        let bytes = size_of_val(numbers);
        if bytes == 0 {
            return Ok(());
        }
        self.reserve(bytes)?;
        // SAFETY: both sides have that many bytes.
        self.card.call(|cuda| unsafe { (cuda.upload)(self.address, numbers.as_ptr().cast(), bytes, self.card.stream) })
    }

    /// Queues a copy of its start to `numbers`.
    ///
    /// # Safety
    /// They must not be used until [`Card::finish`].
    pub unsafe fn download(&self, numbers: &mut [f64]) -> Result<()> {
        let bytes = size_of_val(numbers).min(self.bytes);
        let target = numbers.as_mut_ptr().cast();
        // SAFETY: both sides have that many bytes, and any bits are a float.
        self.card.call(|cuda| unsafe { (cuda.download)(target, self.address, bytes, self.card.stream) })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.free();
    }
}

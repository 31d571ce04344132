//! Buffers that a thread reuses, so that branches and block operations do not allocate once they have warmed up.

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// An allocation that no `Vec` owns at the moment.
struct Spare(NonNull<u8>, Layout);

impl Drop for Spare {
    #[expect(unsafe_code, reason = "see `take`")]
    fn drop(&mut self) {
        // SAFETY: `give` took the allocation from a `Vec`, which had made it with this layout.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.1) }
    }
}

/// The most buffers that a thread keeps.
const MOST: usize = 64;

thread_local! {
    static SPARES: RefCell<Vec<Spare>> = const { RefCell::new(Vec::new()) };
}

/// An empty vector with room for `capacity` elements.
#[expect(unsafe_code, reason = "elements may borrow, so buffers cannot be filed under their type")]
pub fn take<T>(capacity: usize) -> Vec<T> {
    let Ok(layout) = Layout::array::<T>(capacity) else { return Vec::new() };
    let spare = SPARES.try_with(|spares| {
        let mut spares = spares.borrow_mut();
        let found = spares.iter().rposition(|spare| spare.1 == layout)?;
        Some(ManuallyDrop::new(spares.swap_remove(found)))
    });
    match spare {
        // SAFETY: the global allocator made the buffer with exactly the layout of `capacity` elements, and the
        // `Spare` that owned it is never dropped.
        Ok(Some(spare)) => unsafe { Vec::from_raw_parts(spare.0.as_ptr().cast(), 0, capacity) },
        _ => Vec::with_capacity(capacity),
    }
}

/// Drops the elements of `buffer` and keeps its allocation.
pub fn give<T>(mut buffer: Vec<T>) {
    buffer.clear();
    if let Ok(layout) = Layout::array::<T>(buffer.capacity())
        && layout.size() > 0
        && let Some(start) = NonNull::new(buffer.as_mut_ptr())
    {
        std::mem::forget(buffer);
        let spare = Spare(start.cast(), layout);
        // While the thread ends there is no pool, and the spare is freed.
        let _ = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            if spares.len() == MOST {
                spares.remove(0);
            }
            spares.push(spare);
        });
    }
}

#[inline(always)]
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut buffer = take(items.len());
    // `extend` may stay out of line, without the caller's CPU features.
    for item in items {
        buffer.push(item);
    }
    buffer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_comes_back_only_for_its_own_layout() {
        let first = collect([1.0f64, 2.0].into_iter());
        let address = first.as_ptr().addr();
        give(first);
        let other = take::<u8>(16);
        assert_ne!(other.as_ptr().addr(), address);
        let again = take::<u64>(2);
        assert_eq!((again.as_ptr().addr(), again.len()), (address, 0));
    }
}

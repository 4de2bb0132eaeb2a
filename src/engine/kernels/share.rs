//! Sharing a kernel's work among threads.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::pool::{run_with_help, threads};

/// Calls `work` with ranges that cover `0..count` once.
///
/// The ranges shrink as the work runs out, so that unequal cores finish together.
pub fn share(count: usize, work: impl Fn(Range<usize>) + Sync) {
    if count <= 1 {
        return work(0..count);
    }
    let portions = 2 * threads();
    let end_from = |start: usize| start + (count - start).div_ceil(portions);
    let next = AtomicUsize::new(0);
    run_with_help(&|| {
        let claim = |start| (start < count).then(|| end_from(start));
        while let Ok(start) = next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
            work(start..end_from(start));
        }
    });
}

/// Calls `work` on each `width` values of `target`, with their index.
pub fn share_rows<T: Send>(target: &mut [T], width: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    let count = target.len() / width;
    let target = Scatter::new(target);
    share(count, |rows| {
        for row in rows {
            // SAFETY: `share` gives each row to one thread, once.
            work(row, unsafe { target.part(row * width, width) });
        }
    });
}

/// A slice that several threads write at once, each in places of its own.
pub struct Scatter<'a, T> {
    start: *mut T,
    length: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: values are reached only through `part`, whose callers keep threads apart.
unsafe impl<T: Send> Sync for Scatter<'_, T> {}

impl<'a, T> Scatter<'a, T> {
    pub fn new(slice: &'a mut [T]) -> Self {
        Self { start: slice.as_mut_ptr(), length: slice.len(), borrow: PhantomData }
    }

    /// # Safety
    /// No two parts in use at the same time may overlap.
    #[inline(always)]
    pub unsafe fn part(&self, offset: usize, length: usize) -> &'a mut [T] {
        assert!(offset + length <= self.length);
        // SAFETY: the range lies in the borrowed slice, and the caller has it to itself.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(offset), length) }
    }
}

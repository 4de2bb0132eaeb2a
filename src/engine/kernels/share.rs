//! Sharing a kernel's work among threads.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;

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
    let target = Scatter { start: target.as_mut_ptr(), length: target.len() };
    share(count, |rows| {
        for row in rows {
            // SAFETY: the slice is borrowed throughout, and `share` gives each row to one thread.
            work(row, unsafe { slice::from_raw_parts_mut(target.at(row * width, width), width) });
        }
    });
}

/// `count` rows of `width`. `work` gets each row's index, and the row zeroed by its own thread.
pub fn make_rows<T: Pod + Send>(
    count: usize,
    width: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) -> Vec<T> {
    let mut rows = Vec::with_capacity(count * width);
    share_rows(&mut rows.spare_capacity_mut()[..count * width], width, |index, row| {
        row.fill(MaybeUninit::zeroed());
        // SAFETY: zeroes are valid for a `Pod`.
        work(index, unsafe { row.assume_init_mut() });
    });
    // SAFETY: every row was filled.
    unsafe { rows.set_len(count * width) };
    rows
}

/// Memory that several threads write at once, each in places of its own.
pub struct Scatter<T> {
    start: *mut T,
    length: usize,
}

// SAFETY: values are reached only in unsafe code, which keeps threads apart.
unsafe impl<T: Send> Sync for Scatter<T> {}

impl<T> Scatter<T> {
    /// A vector that `fill` writes. Clearing it first, on one thread, would hold the others up.
    ///
    /// # Safety
    /// `fill` must [`put`](Self::put) every value.
    pub unsafe fn gather(length: usize, fill: impl FnOnce(&Self)) -> Vec<T> {
        let mut values = Vec::with_capacity(length);
        fill(&Self { start: values.as_mut_ptr(), length });
        // SAFETY: the caller wrote them all.
        unsafe { values.set_len(length) };
        values
    }

    /// # Safety
    /// No other thread may write to the same places.
    #[inline(always)]
    pub unsafe fn put(&self, offset: usize, values: &[T])
    where
        T: Copy,
    {
        // SAFETY: the places lie in the allocation, and the caller has them to itself.
        unsafe {
            self.at(offset, values.len()).copy_from_nonoverlapping(values.as_ptr(), values.len())
        }
    }

    #[inline(always)]
    fn at(&self, offset: usize, length: usize) -> *mut T {
        assert!(offset + length <= self.length);
        self.start.wrapping_add(offset)
    }
}

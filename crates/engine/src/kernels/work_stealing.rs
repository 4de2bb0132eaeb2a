//! Sharing a kernel's work among threads.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;

use super::even_runs;
use super::thread_pool::{run_with_help, threads};

/// Calls `work` with ranges that cover `0..count` once.
///
/// Each thread starts on a stretch of its own, so that it reads straight through memory, and then
/// helps with the others'. The ranges shrink as a stretch runs out, so that unequal cores finish
/// together.
pub fn share(count: usize, work: impl Fn(Range<usize>) + Sync) {
    #[repr(align(128))]
    struct Stretch {
        next: AtomicUsize,
        end: usize,
    }

    if count <= 1 {
        return work(0..count);
    }
    let stretches = even_runs(count, count.div_ceil(threads()));
    let stretches: Vec<_> =
        stretches.map(|run| Stretch { next: run.start.into(), end: run.end }).collect();
    run_with_help(&|thread| {
        let (others, own_first) = stretches.split_at(thread % stretches.len());
        for Stretch { next, end } in own_first.iter().chain(others) {
            let end_from = |start: usize| start + (end - start).div_ceil(4);
            let claim = |start| (start < *end).then(|| end_from(start));
            while let Ok(start) = next.try_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
                work(start..end_from(start));
            }
        }
    });
}

/// Calls `work` on each `width` values of `target`, with their index.
pub fn share_rows<T: Send>(target: &mut [T], width: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    // Less than this is done sooner than another core can be told of it.
    const WORTH_SHARING: usize = 24 << 10;

    if size_of_val(target) < WORTH_SHARING {
        return target
            .chunks_exact_mut(width)
            .enumerate()
            .for_each(|(row, values)| work(row, values));
    }
    let count = target.len() / width;
    let target = DisjointSlice { start: target.as_mut_ptr(), length: target.len() };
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
pub struct DisjointSlice<T> {
    start: *mut T,
    length: usize,
}

// SAFETY: values are reached only in unsafe code, which keeps threads apart.
unsafe impl<T: Send> Sync for DisjointSlice<T> {}

impl<T> DisjointSlice<T> {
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

//! CPU arithmetic: all of the engine's vector code and its `unsafe`.
//!
//! Each kernel is written once over [`isa::Isa`], on sixteen lanes that never mix. An output is
//! therefore the same chain of operations whatever the batch, the thread count or the instruction
//! set, and comes out the same to the bit.

mod attention;
mod formats;
mod isa;
mod matmul;
mod pointwise;
mod pool;
mod share;
#[cfg(test)]
mod tests;

pub use attention::{Heads, LayerCache};
pub use isa::InstructionSet;
pub use matmul::Matrix;
pub use pointwise::{rms_norm, swiglu};
pub use pool::{threads, use_threads};

/// Calls `$function::<.., N>($arguments)` for the listed `N` that equals `$count`.
macro_rules! with_count {
    ($count:expr, [$($n:literal)*], $function:ident::<$first:ty, $second:tt> $arguments:tt) => {
        match $count {
            $($n => $function::<$first, $second, $n> $arguments,)*
            count => unreachable!("no kernel takes {count} rows"),
        }
    };
}
use with_count;

/// Splits `0..count` into the fewest runs of at most `limit`, as even as they can be.
#[inline(always)]
fn even_runs(count: usize, limit: usize) -> impl Iterator<Item = std::ops::Range<usize>> + Clone {
    let runs = count.div_ceil(limit).max(1);
    let (length, longer) = (count / runs, count % runs);
    let start = move |run: usize| run * length + run.min(longer);
    (0..runs).map(move |run| start(run)..start(run + 1))
}

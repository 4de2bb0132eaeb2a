//! CPU arithmetic: all of the engine's vector code and its `unsafe`.
//!
//! Each kernel is written once over [`isa::Isa`], on sixteen lanes that never mix. An output is
//! therefore the same chain of operations whatever the batch, the thread count or the instruction
//! set, and comes out the same to the bit.

mod attention;
mod dense;
mod elementwise;
mod formats;
mod isa;
mod matmul;
#[cfg(test)]
mod tests;
mod thread_pool;
mod weight_arena;
mod work_stealing;

pub use attention::{HeadConfig, LayerKvCache, PAGE, QuerySpan, attend};
pub use elementwise::{add, rms_norm, swiglu};
pub use isa::{InstructionSet, LANES};
pub use matmul::{QuantisedMatrix, UnpackedMatrix, multiply};
pub use thread_pool::{threads, use_threads};
pub use weight_arena::{Arena, READ_AHEAD, Region, reading_speed};

/// Calls `$function[generics](arguments)` as `$function::<generics, N>(arguments)`,
/// with `N` equal to `$count`, which is at most eight.
/// Nothing is compiled for a count past the constant `$limit`.
macro_rules! with_count {
    ($count:expr, up to $limit:expr, $($call:tt)*) => {
        with_count!(@ $count, $limit, [1 2 3 4 5 6 7 8], $($call)*)
    };
    (@ $count:expr, $limit:expr, [$($n:literal)*], $function:ident $generics:tt $arguments:tt) => {
        match $count {
            $($n => if const { $n <= $limit } { with_count!(@call $function $generics $n $arguments) } else { unreachable!() },)*
            _ => unreachable!(),
        }
    };
    (@call $function:ident [$($generic:tt),*] $n:literal $arguments:tt) => {
        $function::<$($generic,)* $n> $arguments
    };
}
use with_count;

/// Splits `0..count` into the fewest runs of at most `limit`, as even as they can be.
#[inline(always)]
fn even_runs(count: usize, limit: usize) -> impl Iterator<Item = std::ops::Range<usize>> + Clone {
    let runs = count.div_ceil(limit).max(1);
    let (length, longer) = (count / runs, count % runs);
    (0..runs).scan(0, move |end, run| {
        let start = *end;
        *end += length + usize::from(run < longer);
        Some(start..*end)
    })
}

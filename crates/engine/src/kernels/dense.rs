//! The small product inside attention: 32-bit rows times a 16-bit matrix.

use half::f16;

use super::isa::{Floats, Isa, KEEP, LANES};
use super::{even_runs, with_count};

/// One row of a strip of [`LANES`] columns. A matrix is its strips one after another, so that a
/// product reads it straight through.
pub type StripRow = [f16; LANES];

/// `sums[rows, width] += left[rows, depth] × right[depth, width]`, while `next` is fetched.
///
/// Only the first `depth` values of a row of `left` count. Its rows have a fixed length so that
/// one register addresses them all.
#[inline(always)]
pub fn add_product<I: Isa, const STRIDE: usize>(
    isa: I,
    sums: &mut [f32],
    left: &[[f32; STRIDE]],
    [right, next]: [&[StripRow]; 2],
) {
    let width = sums.len() / left.len();
    for rows in even_runs(left.len(), I::ACCUMULATORS.min(8)) {
        let tile = Tile {
            sums: sums[rows.start * width..].as_chunks_mut().0,
            left: &left[rows.start..],
            right,
            vectors: width / LANES,
            next,
        };
        // Few rows leave registers free, and need more sums in flight to hide the latency.
        if rows.len() == 1 && tile.vectors.is_multiple_of(4) {
            add_tile::<I, STRIDE, 4, 1>(isa, tile);
        } else if rows.len() <= I::ACCUMULATORS / 2 && tile.vectors.is_multiple_of(2) {
            with_count!(rows.len(), up to I::ACCUMULATORS / 2, add_tile[I, STRIDE, 2](isa, tile));
        } else {
            with_count!(rows.len(), up to I::ACCUMULATORS, add_tile[I, STRIDE, 1](isa, tile));
        }
    }
}

struct Tile<'a, const STRIDE: usize> {
    sums: &'a mut [Floats],
    left: &'a [[f32; STRIDE]],
    right: &'a [StripRow],
    /// The width of `sums` and `right`.
    vectors: usize,
    /// As large as `right`.
    next: &'a [StripRow],
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indices show the shape of the tile")]
fn add_tile<I: Isa, const STRIDE: usize, const WIDE: usize, const TALL: usize>(
    isa: I,
    Tile { sums, left, right, vectors, next }: Tile<STRIDE>,
) {
    let (left, depth) = (&left[..TALL], STRIDE.min(right.len() / vectors));
    for column in (0..vectors).step_by(WIDE) {
        let mut totals = [[isa.splat(0.0); WIDE]; TALL];
        for row in 0..TALL {
            for at in 0..WIDE {
                totals[row][at] = isa.load(&sums[row * vectors + column + at]);
            }
        }
        let strips = &right[column * depth..][..WIDE * depth];
        for step in 0..depth {
            for at in 0..WIDE {
                isa.prefetch::<KEEP, _>(
                    next,
                    ((column + at) * depth + step) * size_of::<StripRow>(),
                );
                // SAFETY: `strips` has `WIDE * depth` rows, and `depth` is at most `STRIDE`.
                // Checks here make the compiler keep the totals in memory, at half the speed.
                unsafe {
                    let right = isa.load_f16(strips.get_unchecked(at * depth + step));
                    for row in 0..TALL {
                        let left = isa.splat(*left[row].get_unchecked(step));
                        totals[row][at] = isa.mul_add(left, right, totals[row][at]);
                    }
                }
            }
        }
        for row in 0..TALL {
            for at in 0..WIDE {
                isa.store(totals[row][at], &mut sums[row * vectors + column + at]);
            }
        }
    }
}

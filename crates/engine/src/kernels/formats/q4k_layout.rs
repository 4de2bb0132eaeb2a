//! Q4_K and Q5_K: eight groups of 32 unsigned weights, each group with a six-bit scale and minimum.
//!
//! Line 0 holds the factors of the scales and of the minimums, and lines 1 to 3 the scales and
//! minimums. Q5_K then has eight lines of fifth bits, a bit for each group. The rest are the
//! nibbles: eight lines to a pair of groups. Where products are squares, each two of all those
//! lines are interleaved.

use bytemuck::{Pod, Zeroable};

use super::{add_steps, f16_pair, largest, magnitudes, unrolled};
use crate::kernels::isa::{CacheLine, Floats, Isa};

/// The size of a block whose weights have so many `bits`.
pub const fn lines(bits: usize) -> usize {
    4 + 8 * bits
}

/// The groups whose values share a word, a half each.
pub const PAIRS: [[usize; 2]; 4] = [[0, 2], [1, 3], [4, 6], [5, 7]];

// Bounds on rounded inputs that keep the Winograd kernels' sums in range. They hold on every instruction set,
// so that all give the same logits. The sums bind only where most inputs are near the largest.
const LARGEST_INPUT: u8 = 120;
/// Of the magnitudes of the four inputs in a word, and of the 32 in a group.
const LARGEST_SUMS: [u16; 2] = [226, 1100];
/// Added to the sum of an input and a weight, these make it an unsigned byte and a signed one.
pub const SHIFTS: [i32; 2] = [LARGEST_INPUT as i32, -8];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct KQuantInput {
    pub groups: [[u32; 8]; 8],
    pub summary: InputSums,
    /// Filled in only where [`q4k_winograd_avx512`] can run.
    pub winograd_starts: [u32; 8],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct InputSums {
    /// Minus each group's sum, in [`PAIRS`].
    pub negated_sums: [u32; 4],
    pub step: f32,
}

/// The smallest step that keeps `values` within the bounds once they are rounded, and a group's
/// product within sixteen bits.
#[inline(always)]
pub fn finest_step(values: &[f32], largest_weight: u16) -> f32 {
    let words: [f32; 64] = magnitudes(values);
    let groups: [f32; 8] = magnitudes(&words);
    let in_group = LARGEST_SUMS[1].min(i16::MAX as u16 / largest_weight);
    // Rounding adds up to half a step to each input.
    let [in_word, in_group] = [LARGEST_SUMS[0] - 2, in_group - 16].map(f32::from);
    largest(&[
        largest(values) / f32::from(LARGEST_INPUT),
        largest(&words) / in_word,
        largest(&groups) / in_group,
    ])
}

/// Takes the minimums off a block's `products`, and adds them to `sums` at their true size.
#[inline(always)]
pub fn add_block<I: Isa, T, const TOKENS: usize>(
    isa: I,
    block: &[CacheLine],
    products: [I::Int; TOKENS],
    inputs: &[T; TOKENS],
    summary: impl Fn(&T) -> &InputSums,
    sums: &mut [Floats; TOKENS],
) {
    let minimums = six_bit_values(isa, &block[2], &block[3], 4);
    let [scale_factor, minimum_factor] = f16_pair(&block[0]);
    let (scale_factor, minimum_factor) = (isa.load_f16(scale_factor), isa.load_f16(minimum_factor));
    unrolled!(for token below TOKENS {
        let (summary, mut offset) = (summary(&inputs[token]), isa.splat_int(0));
        for (pair, &negated) in summary.negated_sums.iter().enumerate() {
            let minimums = pair_of_values(isa, minimums, pair);
            offset = isa.dot_halves(offset, minimums, isa.splat_int(negated));
        }
        let offset = isa.mul(isa.to_float(offset), minimum_factor);
        let value = isa.mul_add(isa.to_float(products[token]), scale_factor, offset);
        add_steps(isa, &mut sums[token], value, summary.step);
    });
}

/// Two of [`six_bit_values`], for one of [`PAIRS`].
#[inline(always)]
pub fn pair_of_values<I: Isa>(isa: I, values: [I::Int; 2], pair: usize) -> I::Int {
    isa.and(isa.shift_right(values[pair / 2], pair as u32 % 2 * 8), isa.splat_int(0x00ff_00ff))
}

/// Eight values, a byte each. The first four are the low bits of `own`; the others have their
/// top bits there and the rest in a nibble of `shared`.
#[inline(always)]
pub fn six_bit_values<I: Isa>(
    isa: I,
    own: &CacheLine,
    shared: &CacheLine,
    nibble_at: u32,
) -> [I::Int; 2] {
    let (own, shared) = (isa.load_int(own), isa.load_int(shared));
    [isa.field(own, 0, 0x3f), isa.or(isa.field(own, 2, 0x30), isa.field(shared, nibble_at, 0x0f))]
}

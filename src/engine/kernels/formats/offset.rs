//! Q4_K and Q5_K: eight groups of 32 unsigned weights, each group with a six-bit scale and minimum.
//!
//! Line 0 holds the factors of the scales and of the minimums, and lines 1 to 3 the scales and
//! minimums. Q5_K then has eight lines of fifth bits, a bit for each group. The rest are the
//! nibbles: eight lines to a pair of groups. Where products are squares, each two of all those
//! lines are interleaved.

use bytemuck::{Pod, Zeroable};

use super::{
    Format, add_steps, byte_sums, copy_words, crossed, f16_pair, fifth_bit, join_halves, largest,
    magnitudes, prefetch, round_to_bytes, set_f16, unrolled,
};
use crate::engine::kernels::isa::{Floats, Isa, Line};

pub struct Offset<const BITS: usize>;

/// The groups whose values share a word, a half each.
pub const PAIRS: [[usize; 2]; 4] = [[0, 2], [1, 3], [4, 6], [5, 7]];

// Bounds on rounded inputs that keep `Paired`'s sums in range. They hold on every instruction set,
// so that all give the same logits. The sums bind only where most inputs are near the largest.
const LARGEST_INPUT: u8 = 120;
/// Of the magnitudes of the four inputs in a word, and of the 32 in a group.
const LARGEST_SUMS: [u16; 2] = [226, 1100];
/// Added to the sum of an input and a weight, these make it an unsigned byte and a signed one.
pub const SHIFTS: [i32; 2] = [LARGEST_INPUT as i32, -8];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Input {
    pub groups: [[u32; 8]; 8],
    pub summary: Summary,
    /// Filled in only where [`crossed`] can run.
    pub crossed_starts: [u32; 8],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Summary {
    /// Minus each group's sum, in [`PAIRS`].
    negated_sums: [u32; 4],
    step: f32,
}

impl<const BITS: usize> Format for Offset<BITS> {
    const COLUMNS: usize = 256;
    const FILE_BYTES: usize = 16 + 32 * BITS;
    const LINES: usize = 4 + 8 * BITS;

    type Input = Input;

    #[inline(always)]
    fn pack(source: &[u8], lane: usize, block: &mut [Line]) {
        set_f16(&mut block[0], 0, lane, source);
        set_f16(&mut block[0], 1, lane, &source[2..]);
        copy_words(&source[4..], lane, &mut block[1..Self::LINES]);
    }

    #[inline(always)]
    fn arrange<I: Isa>(isa: I, block: &mut [Line]) {
        if I::SQUARES {
            for [first, second] in block[4..].as_chunks_mut().0 {
                let [a, b] = isa.interleave([isa.load_int(first), isa.load_int(second)]);
                isa.store_int(a, first);
                isa.store_int(b, second);
            }
        }
    }

    #[inline(always)]
    fn quantise<I: Isa>(isa: I, values: &[f32], input: &mut Input) {
        input.summary.step = finest_step(values, (1 << BITS) - 1);
        round_to_bytes(values, input.summary.step, input.groups.as_flattened_mut());
        let mut sums = [0; 8];
        for (sum, group) in sums.iter_mut().zip(&input.groups) {
            let [first, last] = byte_sums(group);
            *sum = -first - last;
        }
        for (pair, [low, high]) in input.summary.negated_sums.iter_mut().zip(PAIRS) {
            *pair = join_halves(sums[low], sums[high]);
        }
        if Self::takes_two_panels(isa) {
            input.crossed_starts = crossed::starts(&input.groups);
        }
    }

    #[inline(always)]
    fn accumulate<I: Isa, const TOKENS: usize>(
        isa: I,
        block: &[Line],
        inputs: &[Input; TOKENS],
        sums: &mut [Floats; TOKENS],
    ) {
        let block = &block[..Self::LINES];
        let scales = six_bit_values(isa, &block[1], &block[3], 0);
        let mut totals = [isa.splat_int(0); TOKENS];
        let (head, nibbles) = block.split_at(Self::LINES - 32);
        prefetch(isa, head, TOKENS);
        // Memory is fastest when asked evenly, but arithmetic when it is seldom interrupted.
        let burst = if TOKENS <= 2 { 1 } else { 4 };
        for (pair, lines) in nibbles.as_chunks::<8>().0.iter().enumerate() {
            unrolled!(for nibble in [0, 1] {
                let group = 2 * pair + nibble;
                let mut partials = [isa.splat_int(0); TOKENS];
                let (mut squares, mut planes) = ([[isa.splat_int(0); 2]; 4], [isa.splat_int(0); 2]);
                unrolled!(for index in [0, 1, 2, 3, 4, 5, 6, 7] {
                    if index.is_multiple_of(2 * burst) {
                        prefetch(isa, &lines[4 * nibble + index / 2..][..burst], TOKENS);
                    }
                    let mut plane = isa.field(isa.load_int(&lines[index]), 4 * nibble as u32, 0x0f);
                    if BITS == 5 {
                        plane = isa.or(plane, fifth_bit(isa, &head[4 + index], group));
                    }
                    planes[index % 2] = plane;
                    if !I::SQUARES {
                        for token in 0..TOKENS {
                            let word = inputs[token].groups[group][index];
                            partials[token] = isa.dot_word(partials[token], plane, word);
                        }
                    } else if index % 2 == 1 {
                        // A token that is left over is paired with itself.
                        for (square, two) in squares.iter_mut().zip(inputs.chunks(2)) {
                            let words = |it: &Input| it.groups[group].as_chunks().0[index / 2];
                            let words = [words(&two[0]), words(&two[two.len() - 1])];
                            *square = isa.dot_square(*square, planes, words);
                        }
                    }
                });
                if I::SQUARES {
                    for token in 0..TOKENS {
                        partials[token] = isa.separate(squares[token / 2])[token % 2];
                    }
                }
                let scale = isa.scale_from_bytes(scales[group / 4], [group % 4; 2]);
                for token in 0..TOKENS {
                    totals[token] = isa.add_scaled(totals[token], partials[token], scale);
                }
            });
        }
        add_block(isa, block, totals, inputs, |input| &input.summary, sums);
    }

    #[inline(always)]
    fn takes_two_panels<I: Isa>(isa: I) -> bool {
        BITS == 4 && isa.has_spare_adders()
    }

    #[inline(always)]
    fn accumulate_two<I: Isa>(
        isa: I,
        panels: [&[Line]; 2],
        inputs: &[Input],
        sums: [&mut [Floats]; 2],
    ) {
        crossed::accumulate(isa, panels, inputs, sums);
    }
}

/// The smallest step that keeps `values` within the bounds once they are rounded, and a group's
/// product within sixteen bits.
#[inline(always)]
fn finest_step(values: &[f32], largest_weight: u16) -> f32 {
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
    block: &[Line],
    products: [I::Int; TOKENS],
    inputs: &[T; TOKENS],
    summary: impl Fn(&T) -> &Summary,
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
pub fn six_bit_values<I: Isa>(isa: I, own: &Line, shared: &Line, nibble_at: u32) -> [I::Int; 2] {
    let (own, shared) = (isa.load_int(own), isa.load_int(shared));
    [isa.field(own, 0, 0x3f), isa.or(isa.field(own, 2, 0x30), isa.field(shared, nibble_at, 0x0f))]
}

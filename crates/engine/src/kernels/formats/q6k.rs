//! Q6_K: sixteen groups of 16 six-bit weights that stand for -32 to 31, each group with a signed
//! eight-bit scale.
//!
//! Line 0 holds the factor of the scales and lines 1 to 4 the scales. Each four planes then have
//! three lines, with a plane in the low six bits of each and the fourth spread over their tops.
//! With narrow partials, a plane holds two groups, one in each half of a lane, so that one
//! multiplication scales both.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{
    BlockFormat, LARGE_BATCH, add_steps, by_tiles, byte_sums, copy_words, f16_pair, largest,
    magnitudes, partial_start, prefetch, round_to_bytes, set_f16, unrolled, zip_halves,
};
use crate::kernels::isa::{CacheLine, Floats, Isa, LANES};

/// A large batch unpacks a block once, into a `WIDENED` one with a line for each plane.
pub struct Q6K<const WIDENED: bool = false>;

const HEAD: usize = 5;
/// A bound on the sum of a group's rounded magnitudes, which keeps its product within sixteen
/// bits. It holds on every instruction set, so that all give the same logits.
const LARGEST_SUM: u16 = 1023;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q6KInput {
    /// One for each plane.
    words: [u32; 64],
    /// Each run's first partial sum, which takes 32 off every weight.
    starts: [u32; 16],
    step: f32,
}

/// How many groups make a run, which is one partial sum.
const fn groups_in_run<I: Isa>() -> usize {
    if I::WIDE_PARTIALS { 1 } else { 2 }
}

impl<const WIDENED: bool> BlockFormat for Q6K<WIDENED> {
    const COLUMNS: usize = 256;
    const FILE_BYTES: usize = 210;
    const LINES: usize = HEAD + if WIDENED { 64 } else { 48 };

    type Input = Q6KInput;

    #[inline(always)]
    fn pack(source: &[u8], lane: usize, block: &mut [CacheLine]) {
        set_f16(&mut block[0], 0, lane, &source[208..]);
        copy_words(&source[192..], lane, &mut block[1..HEAD]);
        copy_words(source, lane, &mut block[HEAD..HEAD + 48]);
    }

    #[inline(always)]
    fn arrange<I: Isa>(isa: I, block: &mut [CacheLine]) {
        let (low_bits, high_bits) = block[HEAD..].split_at(32);
        let mut planes = [[0; LANES]; 64];
        for (index, plane) in planes.iter_mut().enumerate() {
            let (half, quarter, at) = (index / 32, index / 8 % 4, index % 8);
            let low = isa.load_int(&low_bits[half * 16 + quarter % 2 * 8 + at]);
            let high = isa.field(isa.load_int(&high_bits[half * 8 + at]), quarter as u32 * 2, 0x03);
            let low = isa.field(low, quarter as u32 / 2 * 4, 0x0f);
            isa.store_int(isa.or(low, isa.shift_left(high, 4)), plane);
        }
        if groups_in_run::<I>() == 2 {
            for run in planes.as_chunks_mut::<8>().0 {
                for index in 0..4 {
                    let (mut first, mut second) = (run[index], run[index + 4]);
                    for (first, second) in first.iter_mut().zip(&mut second) {
                        [*first, *second] = zip_halves(*first, *second);
                    }
                    (run[index], run[index + 4]) = (first, second);
                }
            }
        }
        for (lines, planes) in
            block[HEAD..].as_chunks_mut::<3>().0.iter_mut().zip(planes.as_chunks::<4>().0)
        {
            for (index, line) in lines.iter_mut().enumerate() {
                let top = isa.shift_left(isa.load_int(&planes[3]), 6 - 2 * index as u32);
                isa.store_int(isa.or(isa.load_int(&planes[index]), isa.field(top, 0, 0xc0)), line);
            }
        }
    }

    #[inline(always)]
    fn quantise<I: Isa>(_: I, values: &[f32], input: &mut Q6KInput) {
        let groups: [f32; 16] = magnitudes(&magnitudes::<64>(values));
        // Rounding adds up to half a step to each input.
        let steps = [largest(values) / 127.0, largest(&groups) / f32::from(LARGEST_SUM - 8)];
        input.step = largest(&steps);
        round_to_bytes(values, input.step, &mut input.words);
        let runs = input.words.chunks_exact_mut(4 * groups_in_run::<I>());
        for (start, run) in input.starts.iter_mut().zip(runs) {
            if groups_in_run::<I>() == 2 {
                for index in 0..4 {
                    [run[index], run[index + 4]] = zip_halves(run[index], run[index + 4]);
                }
            }
            *start = partial_start(byte_sums(run), 32, I::WIDE_PARTIALS);
        }
    }

    #[inline(always)]
    fn accumulate<I: Isa, const TOKENS: usize>(
        isa: I,
        block: &[CacheLine],
        inputs: &[Q6KInput; TOKENS],
        sums: &mut [Floats; TOKENS],
    ) {
        let (block, groups) = (&block[..Self::LINES], groups_in_run::<I>());
        let mut totals = [isa.splat_int(0); TOKENS];
        if !WIDENED {
            prefetch(isa, &block[..HEAD], TOKENS);
        }
        for run in 0..16 / groups {
            let (first, last) = (run * groups, run * groups + groups - 1);
            let mut partials = [isa.splat_int(0); TOKENS];
            for token in 0..TOKENS {
                partials[token] = isa.splat_int(inputs[token].starts[run]);
            }
            unrolled!(for within in [0, 1] {
                let four = first + within;
                if within < groups {
                    if !WIDENED {
                        prefetch(isa, &block[HEAD + four * 3..][..3], TOKENS);
                    }
                    unrolled!(for index in [0, 1, 2, 3] {
                        let plane = if WIDENED {
                            isa.load_int(&block[HEAD + four * 4 + index])
                        } else {
                            plane(isa, &block[HEAD + four * 3..], index)
                        };
                        for token in 0..TOKENS {
                            let word = inputs[token].words[four * 4 + index];
                            partials[token] = isa.dot_word(partials[token], plane, word);
                        }
                    });
                }
            });
            let scales = isa.load_int(&block[1 + first / 4]);
            let scale = isa.scale_from_bytes(scales, [first % 4, last % 4]);
            for token in 0..TOKENS {
                totals[token] = isa.add_scaled(totals[token], partials[token], scale);
            }
        }

        let factor = isa.load_f16(&f16_pair(&block[0])[0]);
        for token in 0..TOKENS {
            let value = isa.mul(isa.to_float(totals[token]), factor);
            add_steps(isa, &mut sums[token], value, inputs[token].step);
        }
    }

    #[inline(always)]
    fn accumulate_batch<I: Isa>(
        isa: I,
        block: &[CacheLine],
        tiles: impl Iterator<Item = Range<usize>>,
        inputs: &[Q6KInput],
        sums: &mut [Floats],
    ) {
        #[repr(align(64))]
        struct OnWholeLines([CacheLine; Q6K::<true>::LINES]);

        // Eight tokens at once spread the cost of unpacking thinly enough.
        if I::TOKENS == 8 || inputs.len() < LARGE_BATCH {
            return by_tiles::<Self, I>(isa, block, tiles, inputs, sums);
        }
        let wide = &mut OnWholeLines([[0; LANES]; _]).0;
        prefetch(isa, &block[..HEAD], I::TOKENS);
        wide[..HEAD].copy_from_slice(&block[..HEAD]);
        let fours =
            block[HEAD..].as_chunks::<3>().0.iter().zip(wide[HEAD..].as_chunks_mut::<4>().0);
        for (lines, planes) in fours {
            prefetch(isa, lines, I::TOKENS);
            for (index, target) in planes.iter_mut().enumerate() {
                isa.store_int(plane(isa, lines, index), target);
            }
        }
        by_tiles::<Q6K<true>, I>(isa, wide, tiles, inputs, sums);
    }
}

#[inline(always)]
fn plane<I: Isa>(isa: I, lines: &[CacheLine], index: usize) -> I::Int {
    if index < 3 {
        return isa.field(isa.load_int(&lines[index]), 0, 0x3f);
    }
    let low = isa.field(isa.load_int(&lines[0]), 6, 0x03);
    let middle = isa.field(isa.load_int(&lines[1]), 4, 0x0c);
    let high = isa.field(isa.load_int(&lines[2]), 2, 0x30);
    isa.or(isa.or(low, middle), high)
}

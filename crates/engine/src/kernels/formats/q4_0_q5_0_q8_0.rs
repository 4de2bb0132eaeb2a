//! Q4_0, Q5_0 and Q8_0: groups of 32 weights around zero, each with a 16-bit float scale.
//!
//! A block is two groups, so that their scales fill line 0. Each group then has a line for each of
//! its `BITS`. Weights are stored unsigned, raised by half their range, except for whole bytes
//! where products take those as signed.

use bytemuck::{Pod, Zeroable};

use super::{
    BlockFormat, add_steps, byte_sums, f16_pair, fifth_bit, largest, partial_start, prefetch,
    round_to_bytes, set_f16, unrolled, word,
};
use crate::kernels::isa::{CacheLine, Floats, Isa};

pub struct SymmetricQuant<const BITS: usize>;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SymmetricInput {
    words: [u32; 8],
    /// The first sum, which lowers every weight again.
    start: u32,
    step: f32,
}

impl<const BITS: usize> SymmetricQuant<BITS> {
    /// Narrow partials cannot take whole bytes, so there each nibble has a round of its own.
    const fn by_nibbles<I: Isa>() -> bool {
        BITS == 8 && !I::WIDE_PARTIALS
    }

    /// What the stored weights are raised by.
    const fn zero<I: Isa>() -> i32 {
        if BITS == 8 && I::SIGNED_WEIGHTS { 0 } else { 1 << (BITS - 1) }
    }

    #[inline(always)]
    fn plane<I: Isa>(isa: I, lines: &[CacheLine], index: usize, round: u32) -> I::Int {
        if BITS == 8 {
            let mask = if Self::by_nibbles::<I>() { 0x0f } else { 0xff };
            return isa.field(isa.load_int(&lines[index]), round * 4, mask);
        }
        let nibble = isa.field(isa.load_int(&lines[index % 4]), index as u32 / 4 * 4, 0x0f);
        if BITS == 5 { isa.or(nibble, fifth_bit(isa, &lines[4], index)) } else { nibble }
    }
}

impl<const BITS: usize> BlockFormat for SymmetricQuant<BITS> {
    const COLUMNS: usize = 64;
    const FILE_BYTES: usize = 2 * (2 + 4 * BITS);
    const LINES: usize = 1 + 2 * BITS;

    type Input = [SymmetricInput; 2];

    #[inline(always)]
    fn pack(source: &[u8], lane: usize, block: &mut [CacheLine]) {
        let (first, second) = source.split_at(Self::FILE_BYTES / 2);
        for (group, source) in [first, second].into_iter().enumerate() {
            set_f16(&mut block[0], group, lane, source);
            let (source, lines) = (&source[2..], &mut block[1 + group * BITS..][..BITS]);
            for (index, line) in lines.iter_mut().enumerate() {
                line[lane] = match (BITS, index) {
                    (8, _) => word(source, index) ^ 0x8080_8080,
                    // The file has the fifth bits first, in the order of their weights.
                    (5, 4) => (0..32).fold(0, |bits, weight| {
                        bits | (word(source, 0) >> weight & 1) << (weight % 4 * 8 + weight / 4)
                    }),
                    (5, _) => word(source, index + 1),
                    _ => word(source, index),
                };
            }
        }
    }

    #[inline(always)]
    fn arrange<I: Isa>(_: I, block: &mut [CacheLine]) {
        if Self::zero::<I>() == 0 {
            block[1..].as_flattened_mut().iter_mut().for_each(|word| *word ^= 0x8080_8080);
        }
    }

    #[inline(always)]
    fn quantise<I: Isa>(_: I, values: &[f32], input: &mut [SymmetricInput; 2]) {
        for (group, values) in input.iter_mut().zip(values.as_chunks::<32>().0) {
            group.step = largest(values) / 127.0;
            round_to_bytes(values, group.step, &mut group.words);
            let wide = I::WIDE_PARTIALS || Self::by_nibbles::<I>();
            group.start = partial_start(byte_sums(&group.words), Self::zero::<I>(), wide);
        }
    }

    #[inline(always)]
    fn accumulate<I: Isa, const TOKENS: usize>(
        isa: I,
        block: &[CacheLine],
        inputs: &[[SymmetricInput; 2]; TOKENS],
        sums: &mut [Floats; TOKENS],
    ) {
        let by_nibbles = Self::by_nibbles::<I>();
        let block = &block[..Self::LINES];
        prefetch(isa, &block[..1], TOKENS);
        for group in 0..2 {
            let lines = &block[1 + group * BITS..][..BITS];
            let zeroes = [isa.splat_int(0); TOKENS];
            let mut starts = zeroes;
            for token in 0..TOKENS {
                starts[token] = isa.splat_int(inputs[token][group].start);
            }
            let mut totals = if by_nibbles { starts } else { zeroes };
            for round in 0..1 + u32::from(by_nibbles) {
                let mut partials = if by_nibbles { zeroes } else { starts };
                unrolled!(for index in [0, 1, 2, 3, 4, 5, 6, 7] {
                    if round == 0 {
                        prefetch(isa, &lines[index * BITS / 8..(index + 1) * BITS / 8], TOKENS);
                    }
                    let plane = Self::plane(isa, lines, index, round);
                    for token in 0..TOKENS {
                        let word = inputs[token][group].words[index];
                        partials[token] = isa.dot_word(partials[token], plane, word);
                    }
                });
                let scale = isa.scale_from_bytes(isa.splat_int(1 << (round * 4)), [0; 2]);
                for token in 0..TOKENS {
                    totals[token] = if I::WIDE_PARTIALS {
                        partials[token]
                    } else {
                        isa.add_scaled(totals[token], partials[token], scale)
                    };
                }
            }
            let scale = isa.load_f16(&f16_pair(&block[0])[group]);
            for token in 0..TOKENS {
                let value = isa.mul(isa.to_float(totals[token]), scale);
                add_steps(isa, &mut sums[token], value, inputs[token][group].step);
            }
        }
    }
}

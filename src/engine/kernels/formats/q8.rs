//! Q8_0: groups of 32 signed bytes, each with a 16-bit float scale.
//!
//! A block is two groups, so that their scales fill line 0. Eight lines of each group's weights
//! follow, raised by 128 to make them unsigned.

use bytemuck::{Pod, Zeroable};

use super::{
    Format, add_steps, byte_sums, f16_pair, prefetch, round_to_bytes, set_f16, unrolled, word,
};
use crate::engine::kernels::isa::{Floats, Isa, Line};

pub struct Q8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Group {
    words: [u32; 8],
    /// Takes the 128 off every weight again.
    start: u32,
    step: f32,
}

impl Format for Q8 {
    const COLUMNS: usize = 64;
    const FILE_BYTES: usize = 68;
    const LINES: usize = 17;

    type Input = [Group; 2];

    #[inline]
    fn pack(source: &[u8], lane: usize, block: &mut [Line]) {
        for (group, source) in source.as_chunks::<34>().0.iter().enumerate() {
            set_f16(&mut block[0], group, lane, source);
            for index in 0..8 {
                block[1 + group * 8 + index][lane] = word(&source[2..], index) ^ 0x8080_8080;
            }
        }
    }

    #[inline(always)]
    fn quantise<I: Isa>(values: &[f32], input: &mut [Group; 2]) {
        for (group, values) in input.iter_mut().zip(values.as_chunks::<32>().0) {
            group.step = round_to_bytes(values, &mut group.words);
            let [first, last] = byte_sums(&group.words);
            group.start = (-128 * (first + last)) as u32;
        }
    }

    #[inline(always)]
    fn accumulate<I: Isa, const WIDENED: bool, const TOKENS: usize>(
        isa: I,
        block: &[Line],
        inputs: &[[Group; 2]; TOKENS],
        sums: &mut [Floats; TOKENS],
    ) {
        // Narrow partials cannot take whole bytes, so there each nibble has a round of its own.
        let (rounds, mask) = if I::WIDE_PARTIALS { (1, 0xff) } else { (2, 0x0f) };
        let block = &block[..Self::LINES];
        for group in 0..2 {
            prefetch(isa, &block[group * 8..][..9], TOKENS);
            let mut totals = [isa.splat_int(0); TOKENS];
            for token in 0..TOKENS {
                totals[token] = isa.splat_int(inputs[token][group].start);
            }
            for round in 0..rounds {
                let mut partials = [isa.splat_int(0); TOKENS];
                unrolled!(for index in [0, 1, 2, 3, 4, 5, 6, 7] {
                    let bytes = isa.load_int(&block[1 + group * 8 + index]);
                    let plane = isa.field(bytes, round * 4, mask);
                    for token in 0..TOKENS {
                        let values = isa.splat_int(inputs[token][group].words[index]);
                        partials[token] = isa.dot_bytes(partials[token], plane, values);
                    }
                });
                let scale = isa.scale_from_byte(isa.splat_int(1 << (round * 4)), 0);
                for token in 0..TOKENS {
                    totals[token] = isa.add_scaled(totals[token], partials[token], scale);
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

//! Q6_K: sixteen groups of 16 six-bit weights that stand for -32 to 31, each group with a signed
//! eight-bit scale.
//!
//! Line 0 holds the factor of the scales and lines 1 to 4 the scales. Each group then has three
//! lines, with a plane in the low six bits of each and the fourth plane spread over their tops.

use bytemuck::{Pod, Zeroable};

use super::{
    Format, add_steps, byte_sums, f16_pair, partial_start, prefetch, round_to_bytes, set_f16, word,
};
use crate::engine::kernels::isa::{Floats, Isa, Line};

pub struct Q6K;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Input {
    groups: [[u32; 4]; 16],
    /// Each group's first partial sum, which takes 32 off every weight.
    starts: [u32; 16],
    step: f32,
}

impl Format for Q6K {
    const COLUMNS: usize = 256;
    const FILE_BYTES: usize = 210;
    const LINES: usize = 53;
    const WIDE_LINES: usize = 69;

    type Input = Input;

    #[inline]
    fn pack(source: &[u8], lane: usize, block: &mut [Line]) {
        let (low_bits, high_bits, scales) = (source, &source[128..], &source[192..]);
        set_f16(&mut block[0], 0, lane, &source[208..]);
        for index in 0..4 {
            block[1 + index][lane] = word(scales, index);
        }
        let plane = |index: usize| {
            let (half, quarter, at) = (index / 32, index / 8 % 4, index % 8);
            let low = word(low_bits, half * 16 + quarter % 2 * 8 + at) >> (quarter / 2 * 4);
            let high = word(high_bits, half * 8 + at) >> (quarter * 2);
            low & 0x0f0f_0f0f | (high & 0x0303_0303) << 4
        };
        for (group, lines) in block[5..].as_chunks_mut::<3>().0.iter_mut().enumerate() {
            let fourth = plane(group * 4 + 3);
            for (index, line) in lines.iter_mut().enumerate() {
                line[lane] = plane(group * 4 + index) | fourth << (6 - 2 * index) & 0xc0c0_c0c0;
            }
        }
    }

    #[inline(always)]
    fn quantise<I: Isa>(values: &[f32], input: &mut Input) {
        input.step = round_to_bytes(values, input.groups.as_flattened_mut());
        for (start, group) in input.starts.iter_mut().zip(&input.groups) {
            *start = partial_start(byte_sums(group), 32, I::WIDE_PARTIALS);
        }
    }

    #[inline(always)]
    fn widen<I: Isa>(isa: I, block: &[Line], wide: &mut [Line]) {
        wide[..5].copy_from_slice(&block[..5]);
        let groups = block[5..].as_chunks::<3>().0.iter().zip(wide[5..].as_chunks_mut::<4>().0);
        for (lines, planes) in groups {
            prefetch(isa, lines, I::TOKENS);
            for (index, target) in planes.iter_mut().enumerate() {
                isa.store_int(plane(isa, lines, index), target);
            }
        }
    }

    #[inline(always)]
    fn accumulate<I: Isa, const WIDENED: bool, const TOKENS: usize>(
        isa: I,
        block: &[Line],
        inputs: &[Input; TOKENS],
        sums: &mut [Floats; TOKENS],
    ) {
        let block = &block[..if WIDENED { Self::WIDE_LINES } else { Self::LINES }];
        let mut totals = [isa.splat_int(0); TOKENS];
        prefetch(isa, &block[..5], TOKENS);
        for group in 0..16 {
            if !WIDENED {
                prefetch(isa, &block[5 + group * 3..][..3], TOKENS);
            }
            let mut partials = [isa.splat_int(0); TOKENS];
            for token in 0..TOKENS {
                partials[token] = isa.splat_int(inputs[token].starts[group]);
            }
            for index in 0..4 {
                let plane = if WIDENED {
                    isa.load_int(&block[5 + group * 4 + index])
                } else {
                    plane(isa, &block[5 + group * 3..], index)
                };
                for token in 0..TOKENS {
                    let values = isa.splat_int(inputs[token].groups[group][index]);
                    partials[token] = isa.dot_bytes(partials[token], plane, values);
                }
            }
            let scale = isa.scale_from_byte(isa.load_int(&block[1 + group / 4]), group % 4);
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
}

#[inline(always)]
fn plane<I: Isa>(isa: I, lines: &[Line], index: usize) -> I::Int {
    if index < 3 {
        return isa.field(isa.load_int(&lines[index]), 0, 0x3f);
    }
    let low = isa.field(isa.load_int(&lines[0]), 6, 0x03);
    let middle = isa.field(isa.load_int(&lines[1]), 4, 0x0c);
    let high = isa.field(isa.load_int(&lines[2]), 2, 0x30);
    isa.or(isa.or(low, middle), high)
}

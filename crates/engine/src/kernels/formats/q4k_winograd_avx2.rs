//! Q4_K with half the multiplications, for instruction sets that have no dot product of bytes.
//!
//! Winograd's identity `x0·w0 + x1·w1 = (x0 + w1)(x1 + w0) - x0·x1 - w0·w1` trades a multiplication
//! for additions, of which a core can do more at once. The last two terms belong to the token alone
//! and to the row alone, so each is worked out once. The sums are exactly [`KQuant`]'s.
//!
//! A block is [`KQuant`]'s with two changes. Each eight lines of nibbles hold one of [`PAIRS`], a
//! group in each half of a lane so that one multiplication scales both, with `w0` below `w1` in a
//! byte. And a line in front holds minus the row's own term.

use bytemuck::{Pod, Zeroable};

use super::q4k_layout::{PAIRS, SHIFTS, add_block, pair_of_values, six_bit_values};
use super::q4k_q5k::KQuant;
use super::{BlockFormat, join_halves, prefetch, q4k_layout, unrolled, zip_halves};
use crate::kernels::isa::{CacheLine, Floats, Isa};

pub struct Q4KWinograd;

/// The lines before the nibbles.
const HEAD: usize = 5;

/// With [`SHIFTS`] added to the inputs, a row's term for one group is within 16,200 of this.
const MIDDLE_ROW_TERM: i32 = 14_280;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct WinogradInput {
    /// For each pair of groups, the shifted `x0` and `x1` of eight multiplications.
    factors: [[[u32; 2]; 8]; 4],
    /// Each pair's first partial sum, which cancels the token's term and centres the row's.
    starts: [u32; 4],
    summary: q4k_layout::InputSums,
}

impl BlockFormat for Q4KWinograd {
    const COLUMNS: usize = 256;
    const FILE_BYTES: usize = KQuant::<4>::FILE_BYTES;
    const LINES: usize = 1 + KQuant::<4>::LINES;

    type Input = WinogradInput;

    #[inline(always)]
    fn pack(source: &[u8], lane: usize, block: &mut [CacheLine]) {
        KQuant::<4>::pack(source, lane, &mut block[1..]);
    }

    #[inline(always)]
    fn arrange<I: Isa>(isa: I, block: &mut [CacheLine]) {
        for lines in block[HEAD..].as_chunks_mut::<16>().0 {
            // The file has two groups in each eight lines, and a pair is one from each eight.
            for index in 0..8 {
                let (mut first, mut second) = (lines[index], lines[index + 8]);
                for (first, second) in first.iter_mut().zip(&mut second) {
                    let [w0, w1] = zip_halves(*first, *second);
                    *first = w0 & 0x0f0f_0f0f | w1 << 4 & 0xf0f0_f0f0;
                    *second = w0 >> 4 & 0x0f0f_0f0f | w1 & 0xf0f0_f0f0;
                }
                (lines[index], lines[index + 8]) = (first, second);
            }
        }
        // For inputs of zero, the row's term is all that is left.
        const START: i32 = -16 * SHIFTS[0] * SHIFTS[1] - MIDDLE_ROW_TERM;
        let zeroes = WinogradInput {
            factors: [[SHIFTS.map(|shift| u32::from_ne_bytes([shift as u8; 4])); 8]; 4],
            starts: [join_halves(START, START); 4],
            ..WinogradInput::zeroed()
        };
        let [term] = products::<I, 1>(isa, block, &[zeroes]);
        isa.store_int(term, &mut block[0]);
        block[0] = block[0].map(u32::wrapping_neg);
    }

    #[inline(always)]
    fn quantise<I: Isa>(isa: I, values: &[f32], input: &mut WinogradInput) {
        let mut plain = q4k_layout::KQuantInput::zeroed();
        KQuant::<4>::quantise(isa, values, &mut plain);
        input.summary = plain.summary;

        let mut starts = [-MIDDLE_ROW_TERM; 8];
        for (group, start) in plain.groups.iter_mut().zip(&mut starts) {
            for word in group {
                let byte = |at: u32| i32::from((*word >> (8 * at)) as i8) + SHIFTS[at as usize / 2];
                let [a, b, c, d] = [byte(0), byte(1), byte(2), byte(3)];
                *start -= a * c + b * d;
                *word = (a | b << 8 | (c & 0xff) << 16 | d << 24) as u32;
            }
        }
        for (pair, [low, high]) in PAIRS.into_iter().enumerate() {
            input.starts[pair] = join_halves(starts[low], starts[high]);
            for (index, factors) in input.factors[pair].iter_mut().enumerate() {
                *factors = zip_halves(plain.groups[low][index], plain.groups[high][index]);
            }
        }
    }

    #[inline(always)]
    fn accumulate<I: Isa, const TOKENS: usize>(
        isa: I,
        block: &[CacheLine],
        inputs: &[WinogradInput; TOKENS],
        sums: &mut [Floats; TOKENS],
    ) {
        let products = products::<I, TOKENS>(isa, block, inputs);
        add_block(isa, &block[1..], products, inputs, |input| &input.summary, sums);
    }
}

/// Each token's product with the block, before the minimums and the float factors.
#[inline(always)]
fn products<I: Isa, const TOKENS: usize>(
    isa: I,
    block: &[CacheLine],
    inputs: &[WinogradInput; TOKENS],
) -> [I::Int; TOKENS] {
    let block = &block[..Q4KWinograd::LINES];
    let scales = six_bit_values(isa, &block[2], &block[4], 0);
    let mut totals = [isa.load_int(&block[0]); TOKENS];
    prefetch(isa, &block[..HEAD], TOKENS);
    for (pair, lines) in block[HEAD..].as_chunks::<8>().0.iter().enumerate() {
        let mut partials = [isa.splat_int(0); TOKENS];
        for token in 0..TOKENS {
            partials[token] = isa.splat_int(inputs[token].starts[pair]);
        }
        unrolled!(for index in [0, 1, 2, 3, 4, 5, 6, 7] {
            prefetch(isa, &lines[index..=index], TOKENS);
            let line = isa.load_int(&lines[index]);
            let (w0, w1) = (isa.field(line, 0, 0x0f), isa.field(line, 4, 0x0f));
            for token in 0..TOKENS {
                let [x0, x1] = inputs[token].factors[pair][index];
                let unsigned = isa.add_bytes(isa.splat_int(x0), w1);
                let signed = isa.add_bytes(isa.splat_int(x1), w0);
                partials[token] = isa.dot_bytes(partials[token], unsigned, signed);
            }
        });
        let scales = pair_of_values(isa, scales, pair);
        for token in 0..TOKENS {
            totals[token] = isa.dot_halves(totals[token], partials[token], scales);
        }
    }
    totals
}

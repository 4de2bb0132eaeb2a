//! The plain kernel for Q4_K and Q5_K.

use super::q4k_layout::{KQuantInput, PAIRS, add_block, finest_step, lines, six_bit_values};
use super::{
    BlockFormat, byte_sums, copy_words, fifth_bit, join_halves, prefetch, q4k_winograd_avx512,
    round_to_bytes, set_f16, unrolled,
};
use crate::kernels::isa::{CacheLine, Floats, Isa};

pub struct KQuant<const BITS: usize>;

impl<const BITS: usize> BlockFormat for KQuant<BITS> {
    const COLUMNS: usize = 256;
    const FILE_BYTES: usize = 16 + 32 * BITS;
    const LINES: usize = lines(BITS);

    type Input = KQuantInput;

    #[inline(always)]
    fn pack(source: &[u8], lane: usize, block: &mut [CacheLine]) {
        set_f16(&mut block[0], 0, lane, source);
        set_f16(&mut block[0], 1, lane, &source[2..]);
        copy_words(&source[4..], lane, &mut block[1..Self::LINES]);
    }

    #[inline(always)]
    fn arrange<I: Isa>(isa: I, block: &mut [CacheLine]) {
        if I::SQUARES {
            for [first, second] in block[4..].as_chunks_mut().0 {
                let [a, b] = isa.interleave([isa.load_int(first), isa.load_int(second)]);
                isa.store_int(a, first);
                isa.store_int(b, second);
            }
        }
    }

    #[inline(always)]
    fn quantise<I: Isa>(isa: I, values: &[f32], input: &mut KQuantInput) {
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
            input.winograd_starts = q4k_winograd_avx512::starts(&input.groups);
        }
    }

    #[inline(always)]
    fn accumulate<I: Isa, const TOKENS: usize>(
        isa: I,
        block: &[CacheLine],
        inputs: &[KQuantInput; TOKENS],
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
                            let words =
                                |it: &KQuantInput| it.groups[group].as_chunks().0[index / 2];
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
        panels: [&[CacheLine]; 2],
        inputs: &[KQuantInput],
        sums: [&mut [Floats]; 2],
    ) {
        q4k_winograd_avx512::accumulate(isa, panels, inputs, sums);
    }
}

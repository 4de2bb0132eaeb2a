//! Q4_K for many tokens, on cores that have adders to spare while their multipliers are full.
//!
//! Half of the planes go through the identity of [`Q4KWinograd`](super::Q4KWinograd), and half are multiplied
//! plainly, which keeps both kinds of unit busy. Each input is then needed twice as often as it can
//! be loaded, so two panels share it. The blocks and the sums are exactly the plain kernel's.

use super::q4k_layout::{KQuantInput, SHIFTS, add_block, six_bit_values};
use super::unrolled;
use crate::kernels::isa::{CacheLine, Floats, Isa, KEEP};
use crate::kernels::{even_runs, with_count};

/// Tokens at once: their partials and totals for two panels fill the registers.
const TILE: usize = 6;
const LINES: usize = super::q4k_layout::lines(4);

/// Whether a group's plane `index` and its neighbour go through the identity.
const fn uses_winograd(index: usize) -> bool {
    index % 4 < 2
}

/// Each group's first partial sum, which cancels the token's own term.
#[inline(always)]
pub fn starts(groups: &[[u32; 8]; 8]) -> [u32; 8] {
    let mut starts = [0; 8];
    for (start, words) in starts.iter_mut().zip(groups) {
        for index in [0, 4] {
            for at in [0, 8, 16, 24] {
                let [x0, x1] = [index, index + 1].map(|word| i32::from((words[word] >> at) as i8));
                *start -= x0 * (x1 + SHIFTS[1]) + x1 * SHIFTS[0];
            }
        }
    }
    starts.map(i32::cast_unsigned)
}

/// A block with a vector for each plane and each scale.
#[derive(Clone, Copy)]
struct UnpackedBlock<I: Isa> {
    /// The crossed ones have [`SHIFTS`] added, so that the inputs need not.
    planes: [[I::Int; 8]; 8],
    scales: [I::Int; 8],
    /// Minus the rows' own term.
    start: I::Int,
}

impl<I: Isa> UnpackedBlock<I> {
    #[inline(always)]
    fn fill(&mut self, isa: I, block: &[CacheLine; LINES]) {
        let (head, nibbles) = block.split_at(4);
        let (zero, scales) = (isa.splat_int(0), six_bit_values(isa, &head[1], &head[3], 0));
        let mut terms = zero;
        unrolled!(for group in [0, 1, 2, 3, 4, 5, 6, 7] {
            let (planes, mut term) = (&mut self.planes[group], zero);
            unrolled!(for index in [0, 1, 2, 3, 4, 5, 6, 7] {
                let line = isa.load_int(&nibbles[group / 2 * 8 + index]);
                planes[index] = isa.field(line, group as u32 % 2 * 4, 0x0f);
                if uses_winograd(index) {
                    let shift = u32::from_ne_bytes([SHIFTS[1 - index % 2] as u8; 4]);
                    planes[index] = isa.add_bytes(planes[index], isa.splat_int(shift));
                }
            });
            for index in [0, 4] {
                term = isa.dot_bytes(term, planes[index + 1], planes[index]);
            }
            self.scales[group] = isa.scale_from_bytes(scales[group / 4], [group % 4; 2]);
            terms = isa.dot_halves(terms, term, self.scales[group]);
        });
        let mut start = [0; _];
        isa.store_int(terms, &mut start);
        self.start = isa.load_int(&start.map(u32::wrapping_neg));
    }
}

/// Adds each panel's product with `[blocks, tokens]` inputs to its own sums.
#[inline(always)]
pub fn accumulate<I: Isa>(
    isa: I,
    panels: [&[CacheLine]; 2],
    inputs: &[KQuantInput],
    [first, second]: [&mut [Floats]; 2],
) {
    let (zero, tokens) = (isa.splat_int(0), first.len());
    let spreads =
        &mut [UnpackedBlock { planes: [[zero; 8]; 8], scales: [zero; 8], start: zero }; 2];
    let tiles = even_runs(tokens, TILE);
    let lines_a_tile = LINES.div_ceil(tokens.div_ceil(TILE));
    for (index, inputs) in inputs.chunks_exact(tokens).enumerate() {
        let blocks = [&panels[0].as_chunks().0[index], &panels[1].as_chunks().0[index]];
        unrolled!(for panel in [0, 1] {
            spreads[panel].fill(isa, blocks[panel]);
        });
        let mut unfetched = 0..LINES;
        for tile in tiles.clone() {
            for line in unfetched.by_ref().take(lines_a_tile) {
                for block in blocks {
                    isa.prefetch::<KEEP, _>(&block[line], 2 * size_of_val(panels[0]));
                }
            }
            let inputs = &inputs[tile.clone()];
            let sums = [&mut first[tile.clone()], &mut second[tile]];
            with_count!(inputs.len(), up to TILE, one_tile[I](isa, blocks, spreads, inputs, sums));
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn one_tile<I: Isa, const TOKENS: usize>(
    isa: I,
    blocks: [&[CacheLine; LINES]; 2],
    spreads: &[UnpackedBlock<I>; 2],
    inputs: &[KQuantInput],
    sums: [&mut [Floats]; 2],
) {
    let inputs: &[KQuantInput; TOKENS] = &inputs.as_chunks().0[0];
    let mut totals = [[spreads[0].start; TOKENS], [spreads[1].start; TOKENS]];
    for group in 0..8 {
        let mut partials = [[isa.splat_int(0); 2]; TOKENS];
        for token in 0..TOKENS {
            partials[token] = [isa.splat_int(inputs[token].winograd_starts[group]); 2];
        }
        unrolled!(for index in [0, 2, 4, 6] {
            unrolled!(for token below TOKENS {
                let words = &inputs[token].groups[group];
                let (x0, x1) = (isa.splat_int(words[index]), isa.splat_int(words[index + 1]));
                unrolled!(for panel in [0, 1] {
                    let (planes, partial) = (&spreads[panel].planes[group], partials[token][panel]);
                    let (w0, w1) = (planes[index], planes[index + 1]);
                    partials[token][panel] = if uses_winograd(index) {
                        isa.dot_bytes(partial, isa.add_bytes(x0, w1), isa.add_bytes(x1, w0))
                    } else {
                        isa.dot_bytes(isa.dot_bytes(partial, w0, x0), w1, x1)
                    };
                });
            });
        });
        unrolled!(for panel in [0, 1] {
            for token in 0..TOKENS {
                let (partial, scale) = (partials[token][panel], spreads[panel].scales[group]);
                totals[panel][token] = isa.dot_halves(totals[panel][token], partial, scale);
            }
        });
    }
    unrolled!(for panel in [0, 1] {
        let sums = &mut sums[panel].as_chunks_mut().0[0];
        add_block(isa, blocks[panel], totals[panel], inputs, |input| &input.summary, sums);
    });
}

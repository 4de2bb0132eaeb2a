//! GGUF's block formats, rearranged so that each vector lane is one row of the matrix.
//!
//! A *block* here is a run of columns of [`LANES`] rows. A *plane* is a vector that holds four
//! neighbouring weights of each row, a byte each, to be multiplied by the same four inputs.

mod q4_0_q5_0_q8_0;
mod q4k_layout;
mod q4k_q5k;
mod q4k_winograd_avx2;
mod q4k_winograd_avx512;
mod q6k;

use std::ops::Range;

use bytemuck::Pod;
use half::f16;
pub use q4_0_q5_0_q8_0::SymmetricQuant;
pub use q4k_q5k::KQuant;
pub use q4k_winograd_avx2::Q4KWinograd;
pub use q6k::Q6K;

use super::isa::{CacheLine, Floats, Isa, KEEP, LANES, ONCE};
use super::with_count;

/// A `for` loop that is always written out. The compiler's own judgement varies with the number
/// of tokens, and a loop this short costs a tenth of the speed.
macro_rules! unrolled {
    (for $name:ident in [$($value:literal),*] $body:block) => {$({
        let $name: usize = $value;
        $body
    })*};
    (for $name:ident below $count:ident $body:block) => {
        unrolled!(for $name in [0, 1, 2, 3, 4, 5, 6, 7] { if $name < $count $body })
    };
}
use unrolled;

/// From this many tokens on, it can pay to unpack a block into memory, once for them all.
pub const LARGE_BATCH: usize = 32;

pub trait BlockFormat: Sized {
    const COLUMNS: usize;
    /// The size of one row's part of a block in a GGUF file.
    const FILE_BYTES: usize;
    /// The size of a block in memory.
    const LINES: usize;

    /// [`BlockFormat::COLUMNS`] inputs of one token, quantised to bytes.
    type Input: Pod + Send + Sync;

    /// Copies one row's bytes from the file into lane `lane` of a block, with no rounding.
    fn pack(source: &[u8], lane: usize, block: &mut [CacheLine]);

    /// Finishes a block once all its rows are packed.
    #[inline(always)]
    fn arrange<I: Isa>(_: I, _block: &mut [CacheLine]) {}

    fn quantise<I: Isa>(isa: I, values: &[f32], input: &mut Self::Input);

    /// Adds the block's product with each token's inputs to that token's sums.
    fn accumulate<I: Isa, const TOKENS: usize>(
        isa: I,
        block: &[CacheLine],
        inputs: &[Self::Input; TOKENS],
        sums: &mut [Floats; TOKENS],
    );

    /// The same for any number of tokens.
    #[inline(always)]
    fn accumulate_batch<I: Isa>(
        isa: I,
        block: &[CacheLine],
        tiles: impl Iterator<Item = Range<usize>>,
        inputs: &[Self::Input],
        sums: &mut [Floats],
    ) {
        by_tiles::<Self, I>(isa, block, tiles, inputs, sums);
    }

    /// Whether a large batch goes faster through [`BlockFormat::accumulate_two`].
    #[inline(always)]
    fn takes_two_panels<I: Isa>(_: I) -> bool {
        false
    }

    /// The same for two whole neighbouring panels, and `[blocks, tokens]` inputs.
    fn accumulate_two<I: Isa>(
        _: I,
        _: [&[CacheLine]; 2],
        _: &[Self::Input],
        _: [&mut [Floats]; 2],
    ) {
        unreachable!("this format takes one panel at a time")
    }
}

#[inline(always)]
fn by_tiles<F: BlockFormat, I: Isa>(
    isa: I,
    block: &[CacheLine],
    tiles: impl Iterator<Item = Range<usize>>,
    inputs: &[F::Input],
    sums: &mut [Floats],
) {
    for tile in tiles {
        let (inputs, sums) = (&inputs[tile.clone()], &mut sums[tile]);
        with_count!(inputs.len(), up to I::TOKENS, one_tile[F, I](isa, block, inputs, sums));
    }
}

/// Unoptimised, every size of tile in one frame would overflow the stack.
#[cfg_attr(not(debug_assertions), inline(always))]
fn one_tile<F: BlockFormat, I: Isa, const TOKENS: usize>(
    isa: I,
    block: &[CacheLine],
    inputs: &[F::Input],
    sums: &mut [Floats],
) {
    F::accumulate::<I, TOKENS>(
        isa,
        block,
        &inputs.as_chunks().0[0],
        &mut sums.as_chunks_mut().0[0],
    );
}

/// The largest magnitude, or not a number if any value is not.
#[inline(always)]
fn largest(values: &[f32]) -> f32 {
    let mut largest = 0;
    for value in values {
        largest = largest.max(value.abs().to_bits());
    }
    f32::from_bits(largest)
}

/// The sum of the magnitudes in each of `N` equal parts of `values`.
#[inline(always)]
fn magnitudes<const N: usize>(values: &[f32]) -> [f32; N] {
    let mut sums = [0.0; N];
    for (sum, part) in sums.iter_mut().zip(values.chunks_exact(values.len() / N)) {
        for value in part {
            *sum += value.abs();
        }
    }
    sums
}

/// Rounds `values` to whole steps, as signed bytes, four to a word.
#[inline(always)]
fn round_to_bytes(values: &[f32], step: f32, words: &mut [u32]) {
    // Adding this leaves the nearest integer in a float's low bits, and it vectorises.
    const ROUNDER: f32 = 12_582_912.0;

    let per_step = if step > 1e-30 { step.recip() } else { 0.0 };
    for (byte, value) in bytemuck::cast_slice_mut::<_, u8>(words).iter_mut().zip(values) {
        *byte = (value * per_step + ROUNDER).to_bits() as u8;
    }
}

/// The sums of the first two and of the last two signed bytes of `words`.
#[inline(always)]
fn byte_sums(words: &[u32]) -> [i32; 2] {
    let mut sums = [0; 2];
    for &word in words {
        sums[0] += i32::from(word as i8) + i32::from((word >> 8) as i8);
        sums[1] += i32::from((word >> 16) as i8) + i32::from((word >> 24) as i8);
    }
    sums
}

/// The partial sum that takes `zero` off every weight, given the inputs' [`byte_sums`].
///
/// Narrow partials may then wrap on the way. They end right as long as each half's sum of
/// the inputs' magnitudes, times `zero`, fits in it.
#[inline(always)]
fn partial_start([first, last]: [i32; 2], zero: i32, wide: bool) -> u32 {
    if wide { (-zero * (first + last)) as u32 } else { join_halves(-zero * first, -zero * last) }
}

/// Bit `bit` of each byte, in the place above a nibble.
#[inline(always)]
fn fifth_bit<I: Isa>(isa: I, line: &CacheLine, bit: usize) -> I::Int {
    isa.shift_left(isa.field(isa.load_int(line), bit as u32, 0x01), 4)
}

#[inline(always)]
fn join_halves(low: i32, high: i32) -> u32 {
    u32::from(low as u16) | (high as u32) << 16
}

/// The low halves of `a` and `b` side by side, and then their high halves.
#[inline(always)]
fn zip_halves(a: u32, b: u32) -> [u32; 2] {
    [a & 0xffff | b << 16, a >> 16 | b & 0xffff_0000]
}

/// Puts a word of `source` in each of `lines`.
#[inline(always)]
fn copy_words(source: &[u8], lane: usize, lines: &mut [CacheLine]) {
    for (word, line) in source.as_chunks().0.iter().zip(lines) {
        line[lane] = u32::from_le_bytes(*word);
    }
}

#[inline(always)]
fn word(bytes: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(bytes.as_chunks().0[index])
}

/// A line as two 16-bit floats for each lane: all the first ones, then all the second.
#[inline(always)]
fn f16_pair(line: &CacheLine) -> &[[f16; LANES]; 2] {
    bytemuck::cast_ref(line)
}

fn set_f16(line: &mut CacheLine, which: usize, lane: usize, source: &[u8]) {
    bytemuck::cast_mut::<_, [[[u8; 2]; LANES]; 2]>(line)[which][lane] = [source[0], source[1]];
}

/// Asks for the weights some way past `lines`.
#[inline(always)]
fn prefetch<I: Isa>(isa: I, lines: &[CacheLine], tokens: usize) {
    // Measured on Zen 5 for wide partials and on Zen 3 for narrow. Other choices cost up to a fifth.
    for line in lines {
        match (I::WIDE_PARTIALS, tokens) {
            (true, 1) => isa.prefetch::<ONCE, _>(line, 8192),
            (true, _) => isa.prefetch::<KEEP, _>(line, 8192),
            (false, 1) => isa.prefetch::<KEEP, _>(line, 1536),
            (false, _) => isa.prefetch::<ONCE, _>(line, 5120),
        }
    }
}

/// `sum += value * step`.
#[inline(always)]
fn add_steps<I: Isa>(isa: I, sum: &mut Floats, value: I::Float, step: f32) {
    isa.store(isa.mul_add(value, isa.splat(step), isa.load(sum)), sum);
}

//! Causal attention over a paged 16-bit cache, a page at a time with a running softmax.
//!
//! Pages start at fixed positions, so a token meets the same sums in the same order whichever
//! batch it is in. The query heads that share a key head are rows of one product.

use std::ops::Range;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::isa::{Floats, InstructionSet, Isa, Kernel, LANES};
use super::pointwise::{exp, sum};
use super::pool::threads;
use super::share::{Scatter, share};
use super::{even_runs, with_count};

/// Positions in a page.
const PAGE: usize = 64;
/// The most query rows that walk the cache together: they and a page fit the nearest caches.
const ROWS: usize = 48;

#[derive(Clone, Copy, Debug)]
pub struct Heads {
    pub query: usize,
    pub key_value: usize,
    pub size: usize,
}

impl Heads {
    /// A head's size must be a multiple of this.
    pub const SIZE_UNIT: usize = LANES;

    fn group(self) -> usize {
        self.query / self.key_value
    }
}

struct Page {
    /// `[heads, size, PAGE]`
    keys: Vec<f16>,
    /// `[heads, PAGE, size]`
    values: Vec<f16>,
}

/// One layer's keys and values. It grows with use and never moves what it holds.
pub struct LayerCache {
    heads: Heads,
    pages: Vec<Page>,
}

impl LayerCache {
    pub fn new(heads: Heads) -> Self {
        Self { heads, pages: Vec::new() }
    }

    /// Stores `[tokens, heads, size]` keys and values from position `first` on, over whatever
    /// was there.
    pub fn write(&mut self, first: usize, keys: &[f32], values: &[f32]) {
        let Heads { key_value: heads, size, .. } = self.heads;
        let (keys, values) = (to_f16(keys), to_f16(values));
        while self.pages.len() * PAGE < first + keys.len() / (heads * size) {
            let blank = || vec![f16::ZERO; heads * size * PAGE];
            self.pages.push(Page { keys: blank(), values: blank() });
        }
        for (index, (key, value)) in keys.chunks(size).zip(values.chunks(size)).enumerate() {
            let (position, head) = (first + index / heads, index % heads);
            let (page, slot) = (&mut self.pages[position / PAGE], position % PAGE);
            page.values[(head * PAGE + slot) * size..][..size].copy_from_slice(value);
            for (target, key) in page.keys[head * size * PAGE..].chunks_mut(PAGE).zip(key) {
                target[slot] = *key;
            }
        }
    }

    /// Attends `[tokens, heads, size]` queries, at positions from `first` on, to what is written.
    pub fn attend(&self, set: InstructionSet, first: usize, queries: &[f32]) -> Vec<f32> {
        let heads = self.heads;
        let rows = queries.len() / heads.size / heads.key_value;
        let limit = (rows * heads.key_value).div_ceil(threads()).min(ROWS);
        let runs: Vec<_> = even_runs(rows, limit).collect();
        let mut output = vec![0.0; queries.len()];
        let target = &Scatter::new(&mut output);
        share(heads.key_value * runs.len(), |jobs| {
            for job in jobs {
                let (head, rows) = (job / runs.len(), runs[job % runs.len()].clone());
                set.run(Attend { cache: self, head, rows, first, queries, target });
            }
        });
        output
    }
}

/// Never infinite or NaN: stale entries are multiplied by zero, and must vanish.
fn to_f16(values: &[f32]) -> Vec<f16> {
    let mut halves = vec![f16::ZERO; values.len()];
    halves.convert_from_f32_slice(values);
    for half in &mut halves {
        *half = if half.is_finite() { *half } else { f16::MAX.copysign(*half) };
    }
    halves
}

/// Some rows of one key head. A row is a token and one query head of the key head's group.
struct Attend<'a> {
    cache: &'a LayerCache,
    head: usize,
    rows: Range<usize>,
    first: usize,
    queries: &'a [f32],
    target: &'a Scatter<'a, f32>,
}

impl Kernel for Attend<'_> {
    #[inline(always)]
    fn run<I: Isa>(self, isa: I) {
        let Self { cache, head, rows, first, .. } = self;
        let (heads, group, size) = (cache.heads, cache.heads.group(), cache.heads.size);
        let offset = |row: usize| (row / group * heads.query + head * group + row % group) * size;
        let visible = |row: usize| first + row / group + 1;

        let scale = (size as f32).sqrt().recip();
        let mut queries = Vec::with_capacity(rows.len() * size);
        for row in rows.clone() {
            queries.extend(self.queries[offset(row)..][..size].iter().map(|query| query * scale));
        }
        let mut softmaxes = vec![Softmax::EMPTY; rows.len()];
        let mut scores = vec![0.0; rows.len() * PAGE];
        let mut outputs = vec![0.0; rows.len() * size];

        let pages = &cache.pages[..visible(rows.end - 1).div_ceil(PAGE)];
        for (index, page) in pages.iter().enumerate() {
            let part = head * size * PAGE..(head + 1) * size * PAGE;
            scores.fill(0.0);
            add_product(isa, &mut scores, &queries, &page.keys[part.clone()], PAGE);
            for (at, scores) in scores.as_chunks_mut().0.iter_mut().enumerate() {
                let seen = visible(rows.start + at).saturating_sub(index * PAGE);
                softmaxes[at].take_page(scores, seen, &mut outputs[at * size..][..size]);
            }
            add_product(isa, &mut outputs, &scores, &page.values[part], size);
        }

        for ((row, output), softmax) in rows.zip(outputs.chunks(size)).zip(softmaxes) {
            let factor = sum(&softmax.totals).recip();
            // SAFETY: each row of each key head is in one job, and has an output of its own.
            let target = unsafe { self.target.part(offset(row), size) };
            for (target, value) in target.iter_mut().zip(output) {
                *target = value * factor;
            }
        }
    }
}

/// A softmax of which only the first pages have been seen.
#[derive(Clone, Copy)]
struct Softmax {
    highest: f32,
    totals: Floats,
}

impl Softmax {
    const EMPTY: Self = Self { highest: f32::MIN, totals: [0.0; LANES] };

    /// Turns the first `seen` scores into weights and the rest into zero. If the highest score
    /// has risen, scales down what was summed so far, `output` included.
    #[inline(always)]
    fn take_page(&mut self, scores: &mut [f32; PAGE], seen: usize, output: &mut [f32]) {
        scores[seen.min(PAGE)..].fill(f32::NEG_INFINITY);
        let mut highs = [self.highest; LANES];
        for part in scores.as_chunks::<LANES>().0 {
            for (high, &score) in highs.iter_mut().zip(part) {
                *high = if score > *high { score } else { *high };
            }
        }
        if highs != [self.highest; LANES] {
            let highest = highs.into_iter().fold(self.highest, f32::max);
            let factor = exp(self.highest - highest);
            self.highest = highest;
            self.totals.iter_mut().for_each(|total| *total *= factor);
            output.iter_mut().for_each(|value| *value *= factor);
        }
        for part in scores.as_chunks_mut::<LANES>().0 {
            for (total, score) in self.totals.iter_mut().zip(part) {
                *score = exp(*score - self.highest);
                *total += *score;
            }
        }
    }
}

/// `sums[rows, width] += left[rows, depth] × right[depth, width]`
#[inline(always)]
fn add_product<I: Isa>(isa: I, sums: &mut [f32], left: &[f32], right: &[f16], width: usize) {
    let depth = right.len() / width;
    for rows in even_runs(sums.len() / width, I::ACCUMULATORS.min(8)) {
        let tile = Tile {
            sums: sums[rows.start * width..].as_chunks_mut().0,
            left: &left[rows.start * depth..],
            right: right.as_chunks().0,
            vectors: width / LANES,
        };
        // Few rows leave registers free, and need more sums in flight to hide the latency.
        if rows.len() == 1 && tile.vectors.is_multiple_of(4) {
            add_tile::<I, 4, 1>(isa, tile);
        } else if rows.len() * 2 <= I::ACCUMULATORS && tile.vectors.is_multiple_of(2) {
            with_count!(rows.len(), [1 2 3 4 5 6 7 8], add_tile::<I, 2>(isa, tile));
        } else {
            with_count!(rows.len(), [1 2 3 4 5 6 7 8], add_tile::<I, 1>(isa, tile));
        }
    }
}

struct Tile<'a> {
    sums: &'a mut [Floats],
    left: &'a [f32],
    right: &'a [[f16; LANES]],
    /// The width of `sums` and `right`.
    vectors: usize,
}

#[inline(always)]
fn add_tile<I: Isa, const WIDE: usize, const TALL: usize>(isa: I, tile: Tile) {
    let Tile { sums, left, right, vectors } = tile;
    let depth = right.len() / vectors;
    let mut lefts = [left; TALL];
    for (row, part) in lefts.iter_mut().enumerate() {
        *part = &left[row * depth..][..depth];
    }
    for column in (0..vectors).step_by(WIDE) {
        let mut totals = [[isa.splat(0.0); WIDE]; TALL];
        for row in 0..TALL {
            for at in 0..WIDE {
                totals[row][at] = isa.load(&sums[row * vectors + column + at]);
            }
        }
        for (step, right) in (0..depth).zip(right.chunks_exact(vectors)) {
            for (at, right) in right[column..][..WIDE].iter().enumerate() {
                let right = isa.load_f16(right);
                for row in 0..TALL {
                    totals[row][at] =
                        isa.mul_add(isa.splat(lefts[row][step]), right, totals[row][at]);
                }
            }
        }
        for row in 0..TALL {
            for at in 0..WIDE {
                isa.store(totals[row][at], &mut sums[row * vectors + column + at]);
            }
        }
    }
}

//! Causal attention over a paged 16-bit cache, a page at a time with a running softmax.
//!
//! Pages start at fixed positions, so a token meets the same sums in the same order whichever
//! batch it is in. In grouped-query attention (GQA), the heads of a group are rows of one product.

use std::ops::Range;
use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::dense::{StripRow, add_product};
use super::elementwise::{exp, sum};
use super::even_runs;
use super::isa::{Floats, InstructionSet, Isa, Kernel, LANES};
use super::thread_pool::threads;
use super::work_stealing::{DisjointSlice, share};

/// Positions in a page.
pub const PAGE: usize = 64;
/// The most query rows that walk the KV cache together: they and a page fit the nearest caches.
const ROWS: usize = 60;
const LARGEST_HEAD: usize = 128;

#[derive(Clone, Copy, Debug)]
pub struct HeadConfig {
    pub query: usize,
    pub key_value: usize,
    pub size: usize,
}

impl HeadConfig {
    pub fn has_supported_size(self) -> bool {
        self.size.is_multiple_of(LANES) && (1..=LARGEST_HEAD).contains(&self.size)
    }

    fn part_of_page(self, head: usize) -> Range<usize> {
        let length = self.size * PAGE / LANES;
        head * length..(head + 1) * length
    }

    fn group(self) -> usize {
        self.query / self.key_value
    }
}

#[derive(Clone)]
struct KvPage {
    /// For each head, a `[size, PAGE]` matrix.
    keys: Vec<StripRow>,
    /// For each head, a `[PAGE, size]` matrix.
    values: Vec<StripRow>,
}

/// One layer's keys and values. It grows with use and never moves what it holds.
/// Clones share a page until one of them writes to it.
#[derive(Clone)]
pub struct LayerKvCache {
    heads: HeadConfig,
    pages: Vec<Arc<KvPage>>,
}

impl LayerKvCache {
    pub fn new(heads: HeadConfig) -> Self {
        Self { heads, pages: Vec::new() }
    }

    /// Frees the pages past `length` positions, but for one that would soon be needed again.
    pub fn truncate(&mut self, length: usize) {
        self.pages.truncate(length.div_ceil(PAGE) + 1);
    }

    /// Stores `[tokens, heads, size]` keys and values from position `first` on, over whatever
    /// was there.
    pub fn write(&mut self, first: usize, keys: &[f32], values: &[f32]) {
        let HeadConfig { key_value: heads, size, .. } = self.heads;
        let (keys, values) = (to_f16(keys), to_f16(values));
        while self.pages.len() * PAGE < first + keys.len() / (heads * size) {
            let blank = || vec![[f16::ZERO; LANES]; heads * size * PAGE / LANES];
            self.pages.push(Arc::new(KvPage { keys: blank(), values: blank() }));
        }
        for (index, (key, value)) in keys.chunks(size).zip(values.chunks(size)).enumerate() {
            let (position, head) = (first + index / heads, index % heads);
            let (page, slot) = (Arc::make_mut(&mut self.pages[position / PAGE]), position % PAGE);
            let part = self.heads.part_of_page(head);
            for (row, key) in page.keys[part.clone()][slot / LANES * size..].iter_mut().zip(key) {
                row[slot % LANES] = *key;
            }
            for (strip, row) in page.values[part].chunks_mut(PAGE).zip(value.as_chunks().0) {
                strip[slot] = *row;
            }
        }
    }
}

/// Some neighbouring positions of one sequence, whose keys and values are written.
pub struct QuerySpan<'a> {
    pub cache: &'a LayerKvCache,
    pub positions: Range<usize>,
}

/// Attends `[tokens, heads, size]` queries, which are those of each span in turn.
pub fn attend(set: InstructionSet, spans: &[QuerySpan], queries: &[f32]) -> Vec<f32> {
    let heads = spans[0].cache.heads;
    let limit = (queries.len() / heads.size).div_ceil(threads()).min(ROWS);
    let (mut runs, mut start) = (Vec::new(), 0);
    for span in spans {
        let rows = even_runs(span.positions.len() * heads.group(), limit);
        runs.extend(rows.map(|rows| (span, start, rows)));
        start += span.positions.len() * heads.query * heads.size;
    }
    assert_eq!(start, queries.len());
    let fill = |target: &_| {
        // A head at a time, so that the pages that sequences share come from memory once.
        share(heads.key_value * runs.len(), |jobs| {
            for job in jobs {
                let (head, (span, start, rows)) =
                    (job / runs.len(), runs[job % runs.len()].clone());
                set.run(Attend { span, head, rows, start, queries, target });
            }
        });
    };
    // SAFETY: each job puts its rows, and the jobs cover every row of every head of every span.
    unsafe { DisjointSlice::gather(queries.len(), fill) }
}

/// Never infinite: stale entries are multiplied by zero, and must vanish.
fn to_f16(values: &[f32]) -> Vec<f16> {
    let mut halves = vec![f16::ZERO; values.len()];
    halves.convert_from_f32_slice(values);
    for half in &mut halves {
        *half = if half.is_infinite() { f16::MAX.copysign(*half) } else { *half };
    }
    halves
}

/// Some rows of one key head. A row is a token and one query head of the key head's group.
struct Attend<'a> {
    span: &'a QuerySpan<'a>,
    head: usize,
    rows: Range<usize>,
    /// Where the span's queries and outputs start.
    start: usize,
    queries: &'a [f32],
    target: &'a DisjointSlice<f32>,
}

impl Kernel for Attend<'_> {
    #[inline(always)]
    fn run<I: Isa>(self, isa: I) {
        let Self { span: QuerySpan { cache, positions }, head, rows, start, .. } = self;
        let (heads, group, size) = (cache.heads, cache.heads.group(), cache.heads.size);
        let offset =
            |row: usize| start + (row / group * heads.query + head * group + row % group) * size;
        let visible = |row: usize| positions.start + row / group + 1;

        let scale = (size as f32).sqrt().recip();
        let mut queries = vec![[0.0; LARGEST_HEAD]; rows.len()];
        for (row, scaled) in rows.clone().zip(&mut queries) {
            for (scaled, query) in scaled.iter_mut().zip(&self.queries[offset(row)..][..size]) {
                *scaled = query * scale;
            }
        }
        let mut softmaxes = vec![Softmax::EMPTY; rows.len()];
        let mut scores = vec![[0.0; PAGE]; rows.len()];
        let mut outputs = vec![0.0; rows.len() * size];

        let pages = &cache.pages[..visible(rows.end - 1).div_ceil(PAGE)];
        for (index, page) in pages.iter().enumerate() {
            let part = heads.part_of_page(head);
            let (keys, values) = (&page.keys[part.clone()], &page.values[part.clone()]);
            let next_keys = match pages.get(index + 1) {
                Some(next) => &next.keys[part],
                None => &pages[0].keys[heads.part_of_page((head + 1) % heads.key_value)],
            };
            scores.fill([0.0; PAGE]);
            add_product(isa, scores.as_flattened_mut(), &queries, [keys, values]);
            for (at, scores) in scores.iter_mut().enumerate() {
                let seen = visible(rows.start + at).saturating_sub(index * PAGE);
                softmaxes[at].take_page(isa, scores, seen, &mut outputs[at * size..][..size]);
            }
            add_product(isa, &mut outputs, &scores, [values, next_keys]);
        }

        for ((row, output), softmax) in rows.zip(outputs.chunks_mut(size)).zip(softmaxes) {
            let factor = sum(&softmax.totals).recip();
            output.iter_mut().for_each(|value| *value *= factor);
            // SAFETY: each row of each key head is in one job, and has an output of its own.
            unsafe { self.target.put(offset(row), output) };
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
    fn take_page<I: Isa>(
        &mut self,
        isa: I,
        scores: &mut [f32; PAGE],
        seen: usize,
        output: &mut [f32],
    ) {
        scores[seen.min(PAGE)..].fill(f32::NEG_INFINITY);
        let scores = scores.as_chunks_mut().0;
        let mut totals = isa.load(&self.totals);

        let (mut highs, mut lanes) = (isa.splat(self.highest), [0.0; LANES]);
        for part in &*scores {
            highs = isa.max(isa.load(part), highs);
        }
        isa.store(highs, &mut lanes);
        if lanes.iter().fold(false, |risen, &high| risen | (high > self.highest)) {
            let highest = lanes.into_iter().fold(self.highest, f32::max);
            let factor = exp(isa, isa.splat(self.highest - highest));
            self.highest = highest;
            totals = isa.mul(totals, factor);
            for part in output.as_chunks_mut().0 {
                isa.store(isa.mul(isa.load(part), factor), part);
            }
        }

        for part in scores {
            let weights = exp(isa, isa.add(isa.load(part), isa.splat(-self.highest)));
            isa.store(weights, part);
            totals = isa.add(totals, weights);
        }
        isa.store(totals, &mut self.totals);
    }
}

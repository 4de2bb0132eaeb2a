//! Matmul of a quantised matrix with int8 activations, for one token or many.

use std::io;
use std::marker::PhantomData;
use std::ops::Range;

use candle_core::quantized::GgmlDType;

use super::even_runs;
use super::formats::{BlockFormat, KQuant, LARGE_BATCH, Q4KWinograd, Q6K, SymmetricQuant};
use super::isa::{CacheLine, Floats, InstructionSet, Isa, Kernel, LANES};
use super::weight_arena::{Arena, Region, TensorReader};
use super::work_stealing::{DisjointSlice, make_rows, share};

/// Weights in *panels* of [`LANES`] rows, each a run of blocks, in the order of their use.
pub struct QuantisedMatrix {
    memory: Region,
    dtype: GgmlDType,
    rows: usize,
    columns: usize,
    set: InstructionSet,
    multiply: fn(&[&QuantisedMatrix], &[f32], &DisjointSlice<f32>, usize),
}

/// A matrix that is yet to be read.
pub struct UnpackedMatrix<'a> {
    pub dtype: GgmlDType,
    pub rows: usize,
    pub columns: usize,
    pub read: TensorReader<'a>,
}

impl UnpackedMatrix<'_> {
    /// `None` if there is no kernel for this type and width.
    pub fn pack(
        self,
        set: InstructionSet,
        arena: &mut Arena,
    ) -> io::Result<Option<QuantisedMatrix>> {
        match self.dtype {
            GgmlDType::Q4K if set.has_narrow_partials() => self.pack_as::<Q4KWinograd>(set, arena),
            GgmlDType::Q4K => self.pack_as::<KQuant<4>>(set, arena),
            GgmlDType::Q5K => self.pack_as::<KQuant<5>>(set, arena),
            GgmlDType::Q6K => self.pack_as::<Q6K>(set, arena),
            GgmlDType::Q4_0 => self.pack_as::<SymmetricQuant<4>>(set, arena),
            GgmlDType::Q5_0 => self.pack_as::<SymmetricQuant<5>>(set, arena),
            GgmlDType::Q8_0 => self.pack_as::<SymmetricQuant<8>>(set, arena),
            _ => Ok(None),
        }
    }

    fn pack_as<F: BlockFormat>(
        self,
        set: InstructionSet,
        arena: &mut Arena,
    ) -> io::Result<Option<QuantisedMatrix>> {
        let Self { dtype, rows, columns, read } = self;
        if !columns.is_multiple_of(F::COLUMNS) {
            return Ok(None);
        }
        let blocks = columns / F::COLUMNS;
        let (row_bytes, panel_bytes) =
            (blocks * F::FILE_BYTES, blocks * F::LINES * size_of::<CacheLine>());
        let memory = arena.fill(rows.div_ceil(LANES), panel_bytes, |panel, bytes| {
            let mut source = vec![0; LANES.min(rows - panel * LANES) * row_bytes];
            read(panel * LANES * row_bytes, &mut source)?;
            let lines = bytemuck::cast_slice_mut(bytes);
            set.run(Pack::<F> { source: &source, row_bytes, lines, format: PhantomData });
            Ok(())
        })?;
        Ok(Some(QuantisedMatrix {
            memory,
            dtype,
            rows,
            columns,
            set,
            multiply: multiply_alike::<F>,
        }))
    }
}

impl QuantisedMatrix {
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn memory(&self) -> &Region {
        &self.memory
    }

    fn panels(&self) -> usize {
        self.rows.div_ceil(LANES)
    }
}

/// Maps `[tokens, columns]` to each matrix's `[tokens, rows]` in turn. Neighbours of one type share
/// the rounding of their inputs, and one job.
pub fn multiply(matrices: &[&QuantisedMatrix], values: &[f32]) -> Vec<f32> {
    let tokens = values.len() / matrices[0].columns;
    let outputs =
        |matrices: &[&QuantisedMatrix]| tokens * matrices.iter().map(|it| it.rows).sum::<usize>();
    assert!(matrices.iter().all(|matrix| matrix.columns == matrices[0].columns));
    let fill = |target: &_| {
        let mut start = 0;
        for alike in matrices.chunk_by(|a, b| a.dtype == b.dtype) {
            (alike[0].multiply)(alike, values, target, start);
            start += outputs(alike);
        }
    };
    // SAFETY: each panel puts its rows for every token, and the panels cover every matrix's rows.
    unsafe { DisjointSlice::gather(outputs(matrices), fill) }
}

/// Turns up to [`LANES`] rows of the file into a panel.
struct Pack<'a, F> {
    source: &'a [u8],
    row_bytes: usize,
    lines: &'a mut [CacheLine],
    format: PhantomData<F>,
}

impl<F: BlockFormat> Kernel for Pack<'_, F> {
    #[inline(always)]
    fn run<I: Isa>(self, isa: I) {
        for (index, block) in self.lines.chunks_exact_mut(F::LINES).enumerate() {
            for (lane, row) in self.source.chunks_exact(self.row_bytes).take(LANES).enumerate() {
                F::pack(&row[index * F::FILE_BYTES..][..F::FILE_BYTES], lane, block);
            }
            F::arrange(isa, block);
        }
    }
}

fn multiply_alike<F: BlockFormat>(
    matrices: &[&QuantisedMatrix],
    values: &[f32],
    target: &DisjointSlice<f32>,
    start: usize,
) {
    let &QuantisedMatrix { set, columns, .. } = matrices[0];
    let tokens = values.len() / columns;
    let inputs = &make_rows(columns / F::COLUMNS, tokens, |block, inputs| {
        let values = &values[block * F::COLUMNS..];
        set.run(Quantise::<F> { values, stride: columns, inputs });
    });
    // A large batch may take panels two at a time.
    let step = if tokens >= LARGE_BATCH { 2 } else { 1 };
    let panels: usize = matrices.iter().map(|matrix| matrix.panels()).sum();
    share(panels.div_ceil(step), |steps| {
        let (mut start, mut left) = (start, steps.start * step..steps.end * step);
        for matrix in matrices {
            let panels = left.start..left.end.min(matrix.panels());
            if !panels.is_empty() {
                set.run(Matmul::<F> { matrix, panels, inputs, tokens, target, start });
            }
            left = left.start.saturating_sub(matrix.panels())
                ..left.end.saturating_sub(matrix.panels());
            start += tokens * matrix.rows;
        }
    });
}

/// Quantises one block's columns for every token.
struct Quantise<'a, F: BlockFormat> {
    values: &'a [f32],
    stride: usize,
    inputs: &'a mut [F::Input],
}

impl<F: BlockFormat> Kernel for Quantise<'_, F> {
    #[inline(always)]
    fn run<I: Isa>(self, isa: I) {
        for (token, input) in self.inputs.iter_mut().enumerate() {
            F::quantise(isa, &self.values[token * self.stride..][..F::COLUMNS], input);
        }
    }
}

struct Matmul<'a, F: BlockFormat> {
    matrix: &'a QuantisedMatrix,
    panels: Range<usize>,
    /// `[blocks, tokens]`, so that they too are read straight through.
    inputs: &'a [F::Input],
    tokens: usize,
    target: &'a DisjointSlice<f32>,
    /// Where the matrix's outputs start in `target`.
    start: usize,
}

impl<F: BlockFormat> Kernel for Matmul<'_, F> {
    #[inline(always)]
    fn run<I: Isa>(self, isa: I) {
        let Self { matrix, panels, inputs, tokens, target, start } = self;
        let lines: &[CacheLine] = bytemuck::cast_slice(&matrix.memory);
        let panel_lines = matrix.columns / F::COLUMNS * F::LINES;
        let tiles = even_runs(tokens, I::TOKENS);
        let mut sums = vec![[0.0; LANES]; 2 * tokens];
        let lines_of = |panel| &lines[panel * panel_lines..][..panel_lines];
        let (by_twos, mut done) = (tokens >= LARGE_BATCH && F::takes_two_panels(isa), 0);
        for panel in panels.clone() {
            let (sums, next_sums) = sums.split_at_mut(tokens);
            if panel < done {
                // It was multiplied along with the panel before it.
                sums.swap_with_slice(next_sums);
            } else if by_twos && panel + 1 < panels.end {
                let both = [lines_of(panel), lines_of(panel + 1)];
                F::accumulate_two(isa, both, inputs, [sums, next_sums]);
                done = panel + 2;
            } else {
                // A block comes from memory once and serves every token from the nearest cache.
                let blocks = lines_of(panel).chunks_exact(F::LINES);
                for (block, inputs) in blocks.zip(inputs.chunks_exact(tokens)) {
                    F::accumulate_batch(isa, block, tiles.clone(), inputs, sums);
                }
            }
            let (at, rows) = (start + panel * LANES, matrix.rows - panel * LANES);
            let put = |sums: &mut [Floats], rows: usize| {
                for (token, sums) in sums.iter_mut().enumerate() {
                    // SAFETY: these outputs belong to this panel, which only this thread was given.
                    unsafe { target.put(at + token * matrix.rows, &sums[..rows]) };
                    *sums = [0.0; LANES];
                }
            };
            // A whole panel has a case of its own, to be copied without a call.
            if rows >= LANES { put(sums, LANES) } else { put(sums, rows) }
        }
    }
}

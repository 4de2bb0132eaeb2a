//! Products of a quantised matrix with one token's values, or many tokens'.

use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use candle_core::quantized::GgmlDType;
use memmap2::MmapMut;

use super::formats::{Centred, Format, Offset, Q6K};
use super::isa::{Floats, InstructionSet, Isa, Kernel, LANES, Line};
use super::share::{Scatter, make_rows, share, share_rows};
use super::{even_runs, with_count};

/// Fills a buffer from the given offset in a tensor's bytes, as GGUF lays them out.
type Read<'a> = &'a (dyn Fn(usize, &mut [u8]) -> io::Result<()> + Sync);

/// Weights in *panels* of [`LANES`] rows, each a run of blocks, in the order of their use.
pub struct Matrix {
    memory: MmapMut,
    rows: usize,
    columns: usize,
    multiply: fn(&Matrix, InstructionSet, &[f32]) -> Vec<f32>,
}

impl Matrix {
    /// `None` if there is no kernel for this type and width.
    pub fn pack(
        dtype: GgmlDType,
        rows: usize,
        columns: usize,
        read: Read,
    ) -> io::Result<Option<Self>> {
        match dtype {
            GgmlDType::Q4K => pack::<Offset<4>>(rows, columns, read),
            GgmlDType::Q5K => pack::<Offset<5>>(rows, columns, read),
            GgmlDType::Q6K => pack::<Q6K>(rows, columns, read),
            GgmlDType::Q4_0 => pack::<Centred<4>>(rows, columns, read),
            GgmlDType::Q5_0 => pack::<Centred<5>>(rows, columns, read),
            GgmlDType::Q8_0 => pack::<Centred<8>>(rows, columns, read),
            _ => Ok(None),
        }
    }

    /// Maps `[tokens, columns]` to `[tokens, rows]`.
    pub fn multiply(&self, set: InstructionSet, values: &[f32]) -> Vec<f32> {
        (self.multiply)(self, set, values)
    }
}

fn pack<F: Format>(rows: usize, columns: usize, read: Read) -> io::Result<Option<Matrix>> {
    if !columns.is_multiple_of(F::COLUMNS) {
        return Ok(None);
    }
    let blocks = columns / F::COLUMNS;
    let (row_bytes, panel_lines) = (blocks * F::FILE_BYTES, blocks * F::LINES);
    let mut memory = MmapMut::map_anon(rows.div_ceil(LANES) * panel_lines * size_of::<Line>())?;
    // Only a hint: large pages are quicker to fault in and to stream.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);

    let failure = OnceLock::new();
    share_rows(bytemuck::cast_slice_mut(&mut memory), panel_lines, |panel, lines: &mut [Line]| {
        let mut source = vec![0; LANES.min(rows - panel * LANES) * row_bytes];
        if let Err(error) = read(panel * LANES * row_bytes, &mut source) {
            let _ = failure.set(error);
        }
        for (index, block) in lines.chunks_exact_mut(F::LINES).enumerate() {
            for (lane, row) in source.chunks_exact(row_bytes).take(LANES).enumerate() {
                F::pack(&row[index * F::FILE_BYTES..][..F::FILE_BYTES], lane, block);
            }
        }
    });
    match failure.into_inner() {
        Some(error) => Err(error),
        None => Ok(Some(Matrix { memory, rows, columns, multiply: multiply::<F> })),
    }
}

fn multiply<F: Format>(matrix: &Matrix, set: InstructionSet, values: &[f32]) -> Vec<f32> {
    let tokens = values.len() / matrix.columns;
    let inputs = &make_rows(matrix.columns / F::COLUMNS, tokens, |block, inputs| {
        let values = &values[block * F::COLUMNS..];
        set.run(Quantise::<F> { values, stride: matrix.columns, inputs });
    });
    let fill = |target: &_| {
        share(matrix.rows.div_ceil(LANES), |panels| {
            set.run(Product::<F> { matrix, panels, inputs, tokens, target });
        });
    };
    // SAFETY: each panel puts its rows for every token, and the panels cover the rows.
    unsafe { Scatter::gather(tokens * matrix.rows, fill) }
}

/// Quantises one block's columns for every token.
struct Quantise<'a, F: Format> {
    values: &'a [f32],
    stride: usize,
    inputs: &'a mut [F::Input],
}

impl<F: Format> Kernel for Quantise<'_, F> {
    #[inline(always)]
    fn run<I: Isa>(self, _: I) {
        for (token, input) in self.inputs.iter_mut().enumerate() {
            F::quantise::<I>(&self.values[token * self.stride..][..F::COLUMNS], input);
        }
    }
}

struct Product<'a, F: Format> {
    matrix: &'a Matrix,
    panels: Range<usize>,
    /// `[blocks, tokens]`, so that they too are read straight through.
    inputs: &'a [F::Input],
    tokens: usize,
    target: &'a Scatter<f32>,
}

impl<F: Format> Kernel for Product<'_, F> {
    #[inline(always)]
    fn run<I: Isa>(self, isa: I) {
        let Self { matrix, panels, inputs, tokens, target } = self;
        let lines: &[Line] = bytemuck::cast_slice(&matrix.memory);
        let panel_lines = matrix.columns / F::COLUMNS * F::LINES;
        let tiles = even_runs(tokens, I::TOKENS);
        let mut sums = vec![[0.0; LANES]; tokens];
        let mut wide = Widened([[0; LANES]; _]);
        for panel in panels {
            let blocks = lines[panel * panel_lines..][..panel_lines].chunks_exact(F::LINES);
            // A block comes from memory once and serves every token from the nearest cache.
            for (block, inputs) in blocks.zip(inputs.chunks_exact(tokens)) {
                if const { F::WIDE_LINES > 0 } && tokens >= 8 * I::TOKENS {
                    F::widen(isa, block, &mut wide.0);
                    block_product::<F, I, true>(isa, &wide.0, inputs, &mut sums, tiles.clone());
                } else {
                    block_product::<F, I, false>(isa, block, inputs, &mut sums, tiles.clone());
                }
            }
            let rows = LANES.min(matrix.rows - panel * LANES);
            for (token, sums) in sums.iter_mut().enumerate() {
                let (at, sums) = (token * matrix.rows + panel * LANES, std::mem::take(sums));
                // SAFETY: these outputs belong to this panel, which only this thread was given.
                // A whole panel has a case of its own, to be copied without a call.
                unsafe {
                    if rows == LANES {
                        target.put(at, &sums)
                    } else {
                        target.put(at, &sums[..rows])
                    }
                }
            }
        }
    }
}

/// Room for the largest widened block, on whole cache lines.
#[repr(align(64))]
struct Widened([Line; Q6K::WIDE_LINES]);

#[inline(always)]
fn block_product<F: Format, I: Isa, const WIDENED: bool>(
    isa: I,
    block: &[Line],
    inputs: &[F::Input],
    sums: &mut [Floats],
    tiles: impl Iterator<Item = Range<usize>>,
) {
    for tile in tiles {
        let (inputs, sums) = (&inputs[tile.clone()], &mut sums[tile]);
        with_count!(inputs.len(), up to I::TOKENS, tile_product[F, I, WIDENED](isa, block, inputs, sums));
    }
}

#[inline(always)]
fn tile_product<F: Format, I: Isa, const WIDENED: bool, const TOKENS: usize>(
    isa: I,
    block: &[Line],
    inputs: &[F::Input],
    sums: &mut [Floats],
) {
    F::accumulate::<I, WIDENED, TOKENS>(
        isa,
        block,
        &inputs.as_chunks().0[0],
        &mut sums.as_chunks_mut().0[0],
    );
}

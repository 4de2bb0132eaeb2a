//! Reads safetensors files a few rows at a time and quantises them on all cores.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device};
use rayon::prelude::*;
use safetensors::tensor::{Metadata, TensorInfo};

use super::plan::ConversionPlan;
use super::tensor::{PlannedTensor, TensorOrigin};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
/// Weights in one thread's piece of work, and pieces for each thread in memory at a time.
const PIECE: usize = 1 << 16;
const PIECES_IN_FLIGHT: usize = 16;

pub struct Checkpoint {
    shards: Vec<File>,
    stored: HashMap<String, StoredTensor>,
}

struct StoredTensor {
    shard: usize,
    offset: u64,
    info: TensorInfo,
}

impl Checkpoint {
    /// Opens the safetensors among `files` and checks that they are what `plan` describes.
    pub fn open(files: &[PathBuf], plan: &ConversionPlan) -> Result<Self> {
        let mut checkpoint = Self { shards: Vec::new(), stored: HashMap::new() };
        for path in
            files.iter().filter(|path| path.extension().is_some_and(|it| it == "safetensors"))
        {
            checkpoint.add_shard(path).with_context(|| {
                format!("{} is damaged or unreadable; get it again", path.display())
            })?;
        }
        let mut unused: HashMap<_, _> = checkpoint.stored.iter().collect();
        for PlannedTensor { source, shape, .. } in &plan.tensors {
            let TensorOrigin::Stored(source) = source else { continue };
            let stored =
                unused.remove(source).with_context(|| format!("it has no tensor {source}"))?;
            let found = &stored.info.shape;
            ensure!(found == shape, "{source} has shape {found:?}, but config.json says {shape:?}");
            stored.dtype().with_context(|| format!("cannot read {source}"))?;
        }
        // A tied output's copy and the rotary table follow from the rest; nothing else may be lost.
        unused.retain(|name, _| *name != "lm_head.weight" && !name.ends_with(".inv_freq"));
        if let Some(name) = unused.keys().min() {
            bail!("its tensor {name} has no place in the model that config.json describes");
        }
        Ok(checkpoint)
    }

    fn add_shard(&mut self, path: &Path) -> Result<()> {
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        ensure!(length <= MAX_HEADER_BYTES, "it is not a safetensors file");
        let mut header = vec![0; length as usize];
        file.read_exact(&mut header)?;
        let metadata: Metadata = serde_json::from_slice(&header)?;
        let start = 8 + length;
        ensure!(file.metadata()?.len() - start >= metadata.data_len() as u64, "it is cut short");
        for (name, info) in metadata.tensors() {
            let offset = start + info.data_offsets.0 as u64;
            self.stored.insert(
                name,
                StoredTensor { shard: self.shards.len(), offset, info: info.clone() },
            );
        }
        self.shards.push(file);
        Ok(())
    }

    /// Hands `sink` the tensor's GGUF data, in order.
    pub fn quantise(
        &self,
        tensor: &PlannedTensor,
        mut sink: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let source = match &tensor.source {
            TensorOrigin::Stored(source) => source,
            TensorOrigin::Computed(values) => return sink(bytemuck::cast_slice(values)),
        };
        let stored = &self.stored[source];
        let dtype = stored.dtype()?;
        let columns = tensor.shape[tensor.shape.len() - 1];
        let row_bytes = columns * dtype.size_in_bytes();
        let piece_rows = PIECE.div_ceil(columns);
        let batch_rows = (piece_rows * PIECES_IN_FLIGHT * rayon::current_num_threads())
            .next_multiple_of(tensor.interleave.unwrap_or(1));

        let mut file = &self.shards[stored.shard];
        file.seek(SeekFrom::Start(stored.offset))?;
        let mut rows_left = tensor.shape.iter().product::<usize>() / columns;
        let mut batch = Vec::new();
        while rows_left > 0 {
            let rows = rows_left.min(batch_rows);
            batch.resize(rows * row_bytes, 0);
            file.read_exact(&mut batch).with_context(|| format!("cannot read {source}"))?;
            if let Some(head_size) = tensor.interleave {
                batch = interleave_halves(&batch, head_size, row_bytes);
            }
            let pieces: Result<Vec<_>> = batch
                .par_chunks(piece_rows * row_bytes)
                .map(|piece| quantise_piece(piece, dtype, tensor.dtype, source))
                .collect();
            pieces?.iter().try_for_each(|piece| sink(piece))?;
            rows_left -= rows;
        }
        Ok(())
    }
}

impl StoredTensor {
    fn dtype(&self) -> Result<DType> {
        let dtype = self.info.dtype;
        (DType::try_from(dtype).ok())
            .filter(|dtype| matches!(dtype, DType::BF16 | DType::F16 | DType::F32))
            .with_context(|| format!("it is {dtype:?}; choose a checkpoint in BF16, F16 or F32"))
    }
}

fn quantise_piece(bytes: &[u8], dtype: DType, target: GgmlDType, source: &str) -> Result<Vec<u8>> {
    let count = bytes.len() / dtype.size_in_bytes();
    let values = candle_core::Tensor::from_raw_buffer(bytes, dtype, &[count], &Device::Cpu)?;
    let values = values.to_dtype(DType::F32)?;
    ensure!(
        values.sum_all()?.to_scalar::<f32>()?.is_finite(),
        "{source} holds values that are not finite; get the model again"
    );
    Ok(QTensor::quantize(&values, target)?.data()?.into_owned())
}

fn interleave_halves(rows: &[u8], head_size: usize, row_bytes: usize) -> Vec<u8> {
    let mut interleaved = Vec::with_capacity(rows.len());
    for head in rows.chunks(head_size * row_bytes) {
        let (first, second) = head.split_at(head.len() / 2);
        for (a, b) in first.chunks(row_bytes).zip(second.chunks(row_bytes)) {
            interleaved.extend_from_slice(a);
            interleaved.extend_from_slice(b);
        }
    }
    interleaved
}

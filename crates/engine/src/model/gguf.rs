//! Opening a GGUF model, whole or split, and checking that it is all there.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{
    BufRead, BufReader, {self},
};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::quantized::gguf_file::{Content, Value};
use devcrew_common::panics;
use positioned_io::{ReadAt, SizeCursor, Slice};

use super::tensor_source::{TensorKind, TensorSource};

/// A few times the largest vocabulary. A damaged count would otherwise have the weights read as a list.
const MAX_HEADER_BYTES: u64 = 32 << 20;

pub struct Gguf {
    /// The first part's, which has the metadata.
    pub header: Content,
    parts: Vec<GgufPart>,
    tensors: HashMap<String, TensorLocation>,
}

struct GgufPart {
    file: File,
    /// When it was opened.
    metadata: Metadata,
}

struct TensorLocation {
    kind: TensorKind,
    part: usize,
    start: u64,
}

impl Gguf {
    /// Any part of a split model finds the others by their names.
    pub fn open(path: &Path) -> Result<Self> {
        let (mut parts, mut headers, mut tensors) = (vec![], vec![], HashMap::new());
        for (part, path) in part_paths(path).iter().enumerate() {
            let shown = path.display();
            let metadata = path.metadata().with_context(|| format!("cannot open {shown}"))?;
            // Opening a named pipe would wait for a writer.
            ensure!(metadata.is_file(), "{shown} is not a file; name a .gguf file");
            let file = File::open(path).with_context(|| format!("cannot open {shown}"))?;
            let metadata = file.metadata()?;
            let length = metadata.len();
            let header =
                read_header(&file, length).with_context(|| format!("cannot read {shown}"))?;
            for (name, info) in &header.tensor_infos {
                let kind = TensorKind { dtype: info.ggml_dtype, dims: info.shape.dims().to_vec() };
                let size = kind.bytes().with_context(|| {
                    format!("{shown} is damaged: {name} has the shape {:?}", kind.dims)
                })? as u64;
                let start = header.tensor_data_offset.saturating_add(info.offset);
                let end = start.saturating_add(size);
                ensure!(
                    end <= length,
                    "{shown} is truncated: it ends at byte {length}, before its weights do; \
                     download or copy it again"
                );
                tensors.insert(name.clone(), TensorLocation { kind, part, start });
            }
            parts.push(GgufPart { file, metadata });
            headers.push(header);
        }
        let gguf = Self { header: headers.swap_remove(0), parts, tensors };
        let declared = gguf.count("split.count").unwrap_or(1);
        ensure!(
            declared <= gguf.parts.len(),
            "{} is one of {declared} parts; keep them in one folder under their original names, \
             which end in -00001-of-{declared:05}.gguf and so on",
            path.display()
        );
        Ok(gguf)
    }

    pub fn value(&self, key: &str) -> Option<&Value> {
        self.header.metadata.get(key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.value(key)?.to_string().ok().map(String::as_str)
    }

    pub fn list(&self, key: &str) -> Option<&[Value]> {
        self.value(key)?.to_vec().ok().map(Vec::as_slice)
    }

    pub fn float(&self, key: &str) -> Option<f32> {
        self.value(key)?.to_f32().ok()
    }

    pub fn count(&self, key: &str) -> Option<usize> {
        match self.value(key)? {
            Value::I32(count) => usize::try_from(*count).ok(),
            unsigned => usize::try_from(unsigned.to_u64().ok()?).ok(),
        }
    }
}

impl TensorSource for Gguf {
    fn kind(&self, name: &str) -> Option<TensorKind> {
        self.tensors.get(name).map(|placed| placed.kind.clone())
    }

    // Read, not mapped: mapped pages would count as a second copy of the weights, and a file that
    // shrank meanwhile would crash us.
    fn read(&self, name: &str, offset: usize, buffer: &mut [u8]) -> io::Result<()> {
        let placed = &self.tensors[name];
        let read = self.parts[placed.part].file.read_exact_at(placed.start + offset as u64, buffer);
        read.or_else(|error| self.ensure_unchanged().and(Err(error)))
    }

    fn names(&self) -> Vec<&str> {
        self.tensors.keys().map(String::as_str).collect()
    }

    fn ensure_unchanged(&self) -> io::Result<()> {
        let stamp = |metadata: &Metadata| (metadata.len(), metadata.modified().ok());
        for GgufPart { file, metadata } in &self.parts {
            if stamp(&file.metadata()?) != stamp(metadata) {
                let cause = "its file changed as it loaded; try again once nothing writes to it";
                return Err(io::Error::other(cause));
            }
        }
        Ok(())
    }
}

fn read_header(file: &File, length: u64) -> Result<Content> {
    // candle asks for its position at every string, which a cursor knows without a system call.
    let start = Slice::new(file, 0, Some(length.min(MAX_HEADER_BYTES)));
    let mut reader = BufReader::with_capacity(1 << 16, SizeCursor::new(start));
    ensure!(
        reader.fill_buf()?.starts_with(b"GGUF"),
        "it is not a GGUF model; name a .gguf file, a safetensors model's folder or a model from \
         `devcrew-local models`"
    );
    // candle divides by the header's alignment, which may be zero.
    panics::contain(|| Content::read(&mut reader)).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().next().unwrap_or_default();
        if cause.contains("unknown dtype") {
            anyhow!("its quantisation is not supported ({cause}); use a Q4_K_M or Q8_0 file")
        } else {
            anyhow!(
                "its header is truncated or damaged, or over {} MiB ({cause}); download or copy it again",
                MAX_HEADER_BYTES >> 20
            )
        }
    })
}

/// All of `name-00001-of-0000N.gguf` for any one of them; otherwise just `path`.
fn part_paths(path: &Path) -> Vec<PathBuf> {
    let siblings = || {
        let (healed_token, total) =
            path.file_name()?.to_str()?.strip_suffix(".gguf")?.rsplit_once("-of-")?;
        let (healed_token, own) = healed_token.rsplit_once('-')?;
        let count = total.parse::<u16>().ok().filter(|&count| count > 0 && own.len() == 5)?;
        let part = |part| path.with_file_name(format!("{healed_token}-{part:05}-of-{total}.gguf"));
        Some((1..=count).map(part).collect())
    };
    siblings().unwrap_or_else(|| vec![path.to_owned()])
}

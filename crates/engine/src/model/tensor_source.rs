//! Where a decoder's tensors come from.

use std::io;

use candle_core::quantized::GgmlDType;

#[derive(Clone, Debug, PartialEq)]
pub struct TensorKind {
    pub dtype: GgmlDType,
    /// Rows first.
    pub dims: Vec<usize>,
}

impl TensorKind {
    /// `None` if the size is zero or absurd, or rows are not whole blocks.
    pub fn bytes(&self) -> Option<usize> {
        let block = self.dtype.block_size();
        let count = self.dims.iter().try_fold(1_usize, |count, &dim| count.checked_mul(dim))?;
        let whole = count > 0 && self.dims.last()?.is_multiple_of(block);
        (count / block).checked_mul(self.dtype.type_size()).filter(|_| whole)
    }
}

/// Tensors under GGUF's names, in GGUF's layout.
pub trait TensorSource: Sync {
    fn kind(&self, name: &str) -> Option<TensorKind>;

    /// Fills `buffer` from `offset` in the bytes of a tensor that exists. Both are whole rows.
    fn read(&self, name: &str, offset: usize, buffer: &mut [u8]) -> io::Result<()>;

    fn names(&self) -> Vec<&str>;

    /// Fails if what was read may be a mix of two models.
    fn ensure_unchanged(&self) -> io::Result<()> {
        Ok(())
    }

    /// The tensor that gives logits, without its `.weight`.
    fn output_name(&self) -> &'static str {
        if self.kind("output.weight").is_some() { "output" } else { "token_embd" }
    }

    /// The memory that a decoder's weights take. An embedding table that is also the output
    /// matrix is held twice: by rows for looking up, and in panels for multiplying.
    fn bytes(&self) -> u64 {
        let tied = self.kind("output.weight").is_none().then_some("token_embd.weight");
        let names = self.names().into_iter().chain(tied);
        names.filter_map(|name| Some(self.kind(name)?.bytes()? as u64)).sum()
    }
}

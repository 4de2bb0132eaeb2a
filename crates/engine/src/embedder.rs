//! Turns a text into a vector of unit length, with a sentence-transformers BERT.

use std::fs;
use std::path::Path;

use anyhow::{Error, Result};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use tokenizers::{Tokenizer, TruncationParams};

pub struct Embedder {
    tokenizer: Tokenizer,
    model: BertModel,
}

impl Embedder {
    pub fn load(folder: &Path) -> Result<Self> {
        let config: Config = serde_json::from_slice(&fs::read(folder.join("config.json"))?)?;
        let mut tokenizer =
            Tokenizer::from_file(folder.join("tokenizer.json")).map_err(Error::msg)?;
        // Its file pads and cuts every text to 128 tokens.
        let whole =
            TruncationParams { max_length: config.max_position_embeddings, ..Default::default() };
        tokenizer.with_padding(None).with_truncation(Some(whole)).map_err(Error::msg)?;
        let tensors =
            candle_core::safetensors::load(folder.join("model.safetensors"), &Device::Cpu)?;
        let model =
            BertModel::load(VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu), &config)?;
        Ok(Self { tokenizer, model })
    }

    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let tokens = self.tokenizer.encode(text, true).map_err(Error::msg)?;
        let ids = Tensor::new(tokens.get_ids(), &Device::Cpu)?.unsqueeze(0)?;
        let mean = self.model.forward(&ids, &ids.zeros_like()?, None)?.squeeze(0)?.mean(0)?;
        Ok(mean.broadcast_div(&mean.sqr()?.sum_all()?.sqrt()?)?.to_vec1()?)
    }
}

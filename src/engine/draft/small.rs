//! The small model that guesses for the large one.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::odds::Average;
use crate::engine::model::{Cache, Config, Decoder, Gguf};
use crate::event::Host;

/// How many unread tokens the small model takes on at once: about one large pass's worth of time.
const SLICE: usize = 32;

/// Opens a draft model and checks that its tokens mean what `target`'s do.
pub fn open(path: &Path, target: &Gguf) -> Result<(Gguf, Config)> {
    // Models of one family pad their vocabularies differently.
    const PADDING: usize = 512;

    let open = || {
        let gguf = Gguf::open(path)?;
        let config = Config::read(&gguf)?;
        let [ours, theirs] =
            [&gguf, target].map(|gguf| gguf.list("tokenizer.ggml.tokens").unwrap_or_default());
        let same =
            ours.iter().zip(theirs).take_while(|(a, b)| a.to_string().ok() == b.to_string().ok());
        ensure!(
            same.count() + PADDING.min(theirs.len() / 64) >= theirs.len(),
            "its vocabulary is not the model's; name a draft of the same family, or --draft none"
        );
        Ok((gguf, config))
    };
    open().context("cannot use the draft model")
}

pub struct SmallModel {
    decoder: Decoder,
    cache: Cache,
    /// How many tokens both models have.
    shared: usize,
    step: Average,
    /// It was asked for logits while too far behind to give them.
    missed: bool,
}

impl SmallModel {
    pub fn new(decoder: Decoder, target: &Config) -> Self {
        let shared = decoder.config().vocabulary.min(target.vocabulary);
        let cache = Cache::new(decoder.config());
        Self { decoder, cache, shared, step: Average::default(), missed: false }
    }

    /// What a guess has been costing.
    pub fn seconds(&self) -> f64 {
        self.step.get().unwrap_or_default()
    }

    /// The logits after `tokens`, unless there are many that it has yet to read.
    pub fn logits(&mut self, tokens: &[u32], host: &Host) -> Result<Option<Vec<f32>>> {
        let (began, tokens) = (Instant::now(), self.readable(tokens));
        let unread = tokens.len() - self.cache.keep_prefix_of(&tokens);
        if unread > SLICE {
            self.missed = true;
            return Ok(None);
        }
        let (_, mut logits) = self.decoder.prefill(&mut self.cache, &tokens, &host.muted())?;
        if unread <= 2 {
            self.step.add(began.elapsed().as_secs_f64());
        }
        logits.truncate(self.shared);
        Ok(Some(logits))
    }

    /// Reads on a little if it was missed. A long prompt thus costs nothing when the reply is short
    /// or copied, and never stalls the text.
    pub fn catch_up(&mut self, tokens: &[u32], host: &Host) -> Result<()> {
        if std::mem::take(&mut self.missed) {
            let tokens = self.readable(tokens);
            let unread = &tokens[self.cache.keep_prefix_of(&tokens)..];
            self.decoder.forward(&mut self.cache, &unread[..SLICE.min(unread.len())], 0, host)?;
        }
        Ok(())
    }

    /// The model's padding tokens may be past the end of the draft's vocabulary.
    fn readable(&self, tokens: &[u32]) -> Vec<u32> {
        tokens.iter().map(|&token| token.min(self.shared as u32 - 1)).collect()
    }
}

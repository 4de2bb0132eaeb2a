//! The draft model: a small one that proposes tokens for the main one.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use devcrew_common::Host;

use super::pass_costs::MovingAverage;
use crate::logits::Logits;
use crate::model::{
    Decoder, Gguf, KvCache, LayerPlacement, ModelConfig, Requantised, SequenceInput,
};

/// What going without the draft model loses in a pass, in tokens that it could read in that time.
const LOSS_PER_PASS: usize = 48;
/// The most tokens that it reads before one pass, so that the text never stalls.
const LONGEST_READ: usize = 256;

/// A draft model's file, whose tokens mean what the target's do.
pub struct DraftFile {
    pub weights: Requantised<Gguf>,
    pub config: ModelConfig,
}

impl DraftFile {
    pub fn open(path: &Path, target: &Gguf) -> Result<Self> {
        // Models of one family pad their vocabularies differently.
        const PADDING: usize = 512;

        let open = || {
            let gguf = Gguf::open(path)?;
            let config = ModelConfig::read(&gguf)?;
            let [ours, theirs] =
                [&gguf, target].map(|gguf| gguf.list("tokenizer.ggml.tokens").unwrap_or_default());
            let same = ours
                .iter()
                .zip(theirs)
                .take_while(|(a, b)| a.to_string().ok() == b.to_string().ok());
            ensure!(
                same.count() + PADDING.min(theirs.len() / 64) >= theirs.len(),
                "its vocabulary is not the model's; name a draft of the same family, or --draft none"
            );
            Ok(Self { weights: Requantised(gguf), config })
        };
        open().context("cannot use the draft model")
    }

    pub fn load(
        self,
        target: &ModelConfig,
        placement: LayerPlacement,
        host: &Host,
    ) -> Result<DraftModel> {
        let shared = self.config.vocabulary.min(target.vocabulary);
        let decoder = Decoder::load(&self.weights, self.config, placement, host)?;
        Ok(DraftModel {
            decoder,
            shared,
            step: MovingAverage::default(),
            reading_time: Duration::ZERO,
        })
    }
}

pub struct DraftModel {
    decoder: Decoder,
    /// How many tokens both models have.
    shared: usize,
    step: MovingAverage,
    reading_time: Duration,
}

/// How far the draft model has read one sequence.
#[derive(Clone, Default)]
pub struct DraftModelState {
    cache: Option<KvCache>,
    /// What has been lost by its being behind, in the tokens of [`LOSS_PER_PASS`].
    lost: usize,
    /// It has done its share of catching up for this pass.
    resting: bool,
    /// The logits after all that is in the KV cache, if they were computed before they were asked for.
    ahead: Option<Logits>,
}

impl DraftModelState {
    pub fn keep_prefix_of(&mut self, tokens: &[u32]) {
        self.ahead = None;
        if let Some(cache) = &mut self.cache {
            cache.keep_prefix_of(tokens);
        }
    }

    /// Rules out a long read for now.
    pub fn stay_behind(&mut self) {
        self.lost = 0;
    }

    /// A pass that gained more than two tokens shows that prompt lookup is doing well enough.
    pub fn note_pass(&mut self, gained: usize) {
        self.lost += if gained <= 2 { LOSS_PER_PASS } else { 0 };
        self.resting = false;
    }
}

impl DraftModel {
    /// Whether the large model has this token too.
    pub fn shares(&self, token: u32) -> bool {
        (token as usize) < self.shared
    }

    /// What a draft token has been costing.
    pub fn seconds(&self) -> f64 {
        self.step.get().unwrap_or_default()
    }

    /// Returns the time that this pass spent on long reads, which says nothing of passes to come.
    pub fn end_pass(&mut self) -> Duration {
        // Else one slow spell would price it out for good, as only draft tokens are timed.
        self.step.fade();
        std::mem::take(&mut self.reading_time)
    }

    /// The logits after `tokens`, unless it is far behind. It catches up only once being behind has
    /// cost as much as that will, so a short or copied reply never pays for a long prompt.
    ///
    /// A second token adds little to its pass, so it also tries the one that is `likely` next.
    pub fn logits(
        &mut self,
        reading: &mut DraftModelState,
        tokens: &[u32],
        likely: Option<u32>,
        host: &Host,
    ) -> Result<Option<Logits>> {
        let (began, wanted) = (Instant::now(), 1 + usize::from(likely.is_some()));
        // The model's padding tokens may be past the end of the draft's vocabulary.
        let all = tokens.iter().chain(&likely).map(|&token| token.min(self.shared as u32 - 1));
        let all: Vec<_> = all.collect();
        let cache = reading.cache.get_or_insert_with(|| KvCache::new(self.decoder.config()));
        if let Some(logits) = reading.ahead.take().filter(|_| cache.tokens() == tokens) {
            return Ok(Some(logits));
        }

        let unread = &all[cache.keep_prefix_of(&all[..tokens.len() - 1])..];
        if reading.resting || unread.len() > reading.lost + LOSS_PER_PASS {
            return Ok(None);
        }
        reading.resting = unread.len() > LONGEST_READ + wanted;
        let feed = if reading.resting {
            SequenceInput { cache, tokens: &unread[..LONGEST_READ], wanted: 0 }
        } else {
            reading.lost = 0;
            SequenceInput { cache, tokens: unread, wanted }
        };
        let mut rows = self.decoder.forward(&mut [feed], host)?.into_iter();
        if unread.len() > LOSS_PER_PASS {
            self.reading_time += began.elapsed();
        } else if unread.len() <= 2 {
            self.step.add(began.elapsed().as_secs_f64());
        }
        let logits = rows.next();
        reading.ahead = rows.next();
        Ok(logits)
    }
}

//! Surprisal analysis: finds where a prompt would be likelier with a small edit, during prefill.
//!
//! Where the model expected another token, it writes on until it rejoins the text. That edit is then
//! weighed against the original together with what follows, which rules out mere other wordings.

use std::ops::Range;

use anyhow::Result;
use devcrew_common::Host;

use super::logits::likeliest;
use super::model::{CHUNK, Decoder, KvCache, SequenceInput};
use super::tokenizer::Tokenizer;
use crate::chat::{LikelierEdit, SurprisalQuery};

/// A token is suspect if another was this much likelier, as a natural logarithm.
const LEAST_SURPRISE: f32 = 1.0;
const MAX_SUSPECTS: usize = 8;
/// The most tokens that an edit may remove, and add.
const MAX_EDIT: usize = 3;
/// The text is rejoined at a token that is among this many of the model's first choices.
const CHOICES: usize = 3;
/// How many of the tokens after an edit have a say in it.
const WITNESSES: usize = 20;

pub struct SurprisalAnalyser<'a> {
    tokenizer: &'a Tokenizer,
    prompt: Vec<u32>,
    /// Where each token starts, and the last ends, in the bytes of the prompt.
    starts: Vec<usize>,
    /// Where the last message starts there.
    origin: usize,
    /// The tokens that may be at fault, in order.
    open: Vec<usize>,
    matters: fn(&str) -> bool,
}

/// Tokens that would take the place of some in the prompt.
struct TokenEdit {
    old: Range<usize>,
    new: Vec<u32>,
    /// The logarithm of the probability of `new`.
    likelihood: f32,
}

impl<'a> SurprisalAnalyser<'a> {
    /// `None` if the chat template does not keep `message` as it is.
    pub fn new(
        task: &SurprisalQuery,
        message: &str,
        prompt: &[u32],
        tokenizer: &'a Tokenizer,
    ) -> Option<Self> {
        let (mut bytes, mut starts) = (Vec::new(), vec![0]);
        for token in prompt {
            bytes.extend(tokenizer.bytes(*token));
            starts.push(bytes.len());
        }
        let origin = std::str::from_utf8(&bytes).ok()?.rfind(message)?;
        let is_open = |index: &usize| {
            let token = tokenizer.bytes(prompt[*index]);
            let first = starts[*index] + token.len() - token.trim_ascii_start().len();
            let is_in =
                |span: &Range<usize>| (origin + span.start..origin + span.end).contains(&first);
            !token.trim_ascii().is_empty() && task.spans.iter().any(is_in)
        };
        let open = (1..prompt.len()).filter(is_open).collect();
        Some(Self { tokenizer, prompt: prompt.into(), starts, origin, open, matters: task.matters })
    }

    /// Leaves `cache` with a part of the prompt. Also returns how much of that it had already.
    pub fn read(
        &self,
        decoder: &Decoder,
        cache: &mut KvCache,
        host: &Host,
    ) -> Result<(Vec<LikelierEdit>, usize)> {
        let (Some(&first), Some(&last)) = (self.open.first(), self.open.last()) else {
            return Ok((Vec::new(), cache.keep_prefix_of(&self.prompt)));
        };
        let end = (last + MAX_EDIT + WITNESSES).min(self.prompt.len());
        let (cached, logits) = decoder.prefill(cache, &self.prompt[..first], host)?;
        let (mut likelihoods, mut suspects) = (vec![0.0; first], Vec::new());
        let mut note = |logits: &[f32]| {
            let (at, total) = (likelihoods.len(), log_total(logits));
            let (own, (rival, highest)) = (logits[self.prompt[at] as usize], best(logits));
            likelihoods.push(own - total);
            if highest - own >= LEAST_SURPRISE && self.may_be_slip(at, rival) {
                let edit = TokenEdit { old: at..at, new: vec![rival], likelihood: highest - total };
                suspects.push((highest - own, edit));
            }
        };
        note(&logits.all()?);
        for tokens in self.prompt[first..end - 1].chunks(CHUNK) {
            let feed = SequenceInput { cache, tokens, wanted: tokens.len() };
            for logits in decoder.forward(&mut [feed], host)? {
                note(&logits.all()?);
            }
        }

        suspects.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let suspects = suspects.into_iter().take(MAX_SUSPECTS).map(|(_, edit)| edit).collect();
        let mut likelier_edits = Vec::new();
        for edit in self.rejoin(suspects, decoder, cache, host)? {
            likelier_edits.extend(self.weigh(&edit, &likelihoods, decoder, cache, host)?);
        }
        Ok((likelier_edits, cached))
    }

    fn may_be_slip(&self, at: usize, rival: u32) -> bool {
        let [own, rival] = [self.prompt[at], rival].map(|token| self.text(&[token]));
        self.open.binary_search(&at).is_ok()
            && own.trim() != rival.trim()
            && ((self.matters)(&own) || (self.matters)(&rival))
    }

    /// Lets the model go on from each suspect, and keeps those after which it comes back to the text.
    fn rejoin(
        &self,
        suspects: Vec<TokenEdit>,
        decoder: &Decoder,
        cache: &KvCache,
        host: &Host,
    ) -> Result<Vec<TokenEdit>> {
        let ahead = |at: usize| (at..self.prompt.len()).take(MAX_EDIT + 1);
        let (mut edits, mut going) = (Vec::new(), Vec::new());
        for edit in suspects {
            let at = edit.old.start;
            if let Some(end) = ahead(at).find(|index| self.prompt[*index] == edit.new[0]) {
                edits.push(TokenEdit { old: at..end, new: Vec::new(), likelihood: 0.0 });
            }
            going.push((before(cache, at), edit));
        }
        while !going.is_empty() {
            let feeds = going.iter_mut().map(|(cache, edit)| SequenceInput {
                cache,
                tokens: &edit.new[edit.new.len() - 1..],
                wanted: 1,
            });
            let rows = decoder.forward(&mut feeds.collect::<Vec<_>>(), host)?;
            for ((cache, mut edit), logits) in std::mem::take(&mut going).into_iter().zip(rows) {
                let place = |(token, _): &(u32, f32)| {
                    ahead(edit.old.start).find(|index| self.prompt[*index] == *token)
                };
                let logits = logits.all()?;
                let choices = likeliest(&logits, CHOICES);
                if let Some(end) = choices.iter().find_map(place) {
                    edits.push(TokenEdit {
                        old: edit.old.start..end,
                        new: edit.new.clone(),
                        ..edit
                    });
                }
                if choices.first().and_then(place).is_none() && edit.new.len() < MAX_EDIT {
                    let (token, logit) = best(&logits);
                    edit.new.push(token);
                    edit.likelihood += logit - log_total(&logits);
                    going.push((cache, edit));
                }
            }
        }
        Ok(edits)
    }

    /// `None` for an edit that changes the lines, or only the spaces.
    fn weigh(
        &self,
        edit: &TokenEdit,
        likelihoods: &[f32],
        decoder: &Decoder,
        cache: &KvCache,
        host: &Host,
    ) -> Result<Option<LikelierEdit>> {
        let TokenEdit { old, new, likelihood } = edit;
        let [removed, added] = [&self.prompt[old.clone()], new].map(|tokens| self.text(tokens));
        let bare = |text: &str| text.replace(' ', "");
        let end = (old.end + WITNESSES).min(likelihoods.len());
        if removed.matches('\n').ne(added.matches('\n')) || bare(&removed) == bare(&added) {
            return Ok(None);
        }
        let witnesses = &self.prompt[old.end..end];
        let tokens = [&self.prompt[old.start - 1..old.start], new, witnesses].concat();
        let cache = &mut before(cache, old.start - 1);
        let feed =
            SequenceInput { cache, tokens: &tokens[..tokens.len() - 1], wanted: witnesses.len() };
        let mut after = 0.0;
        for (row, token) in decoder.forward(&mut [feed], host)?.iter().zip(witnesses) {
            let row = row.all()?;
            after += row[*token as usize] - log_total(&row);
        }
        let gain = likelihood + after - likelihoods[old.start..end].iter().sum::<f32>();
        let [start, end] =
            [old.start, old.end].map(|at| self.starts[at].saturating_sub(self.origin));
        Ok((gain > 0.0).then_some(LikelierEdit { span: start..end, replacement: added, gain }))
    }

    fn text(&self, tokens: &[u32]) -> String {
        let bytes: Vec<_> =
            tokens.iter().flat_map(|it| self.tokenizer.bytes(*it)).copied().collect();
        String::from_utf8_lossy(&bytes).into()
    }
}

fn before(cache: &KvCache, token: usize) -> KvCache {
    let mut cache = cache.clone();
    cache.truncate(token);
    cache
}

fn best(logits: &[f32]) -> (u32, f32) {
    likeliest(logits, 1).pop().unwrap_or((0, f32::NAN))
}

/// What turns a logit into the logarithm of a probability.
fn log_total(logits: &[f32]) -> f32 {
    let (_, highest) = best(logits);
    highest + logits.iter().map(|logit| (logit - highest).exp()).sum::<f32>().ln()
}

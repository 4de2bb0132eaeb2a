//! Writing several replies at once, each pass through the model serving them all.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::Result;
use devcrew_common::{Host, TokenUsage};

use super::generation::GenerationState;
use super::kernels::PAGE;
use super::logits::Logits;
use super::model::{Decoder, KvCache, SequenceInput, common_prefix};
use super::speculation::{DraftState, Drafter};
use crate::chat::{Reply, StopReason};

/// The most replies that share passes. Arithmetic is the limit well before this many.
const WIDEST: usize = 16;

/// What has been computed for one sequence of tokens. Clones share their memory until they differ.
#[derive(Clone)]
pub struct SequenceState {
    pub cache: KvCache,
    pub draft_state: DraftState,
}

/// Replies whose tokens are the same so far, and which therefore need only one row of a pass.
struct Branch<'a> {
    history: SequenceState,
    members: Vec<BatchMember<'a>>,
}

struct BatchMember<'a> {
    /// Its place among the replies.
    index: usize,
    generation: GenerationState<'a>,
    usage: TokenUsage,
}

pub struct Batch<'a> {
    decoder: &'a Decoder,
    drafter: Option<&'a mut Drafter>,
    /// Each prompt starts from this, and it ends as the history of the last reply to finish.
    history: &'a mut SequenceState,
    host: &'a Host,
    branches: Vec<Branch<'a>>,
    finished: Vec<(usize, Reply)>,
    began: Instant,
}

impl<'a> Batch<'a> {
    pub fn new(
        decoder: &'a Decoder,
        drafter: Option<&'a mut Drafter>,
        history: &'a mut SequenceState,
        host: &'a Host,
    ) -> Self {
        let began = Instant::now();
        Self { decoder, drafter, history, host, branches: Vec::new(), finished: Vec::new(), began }
    }

    /// Writes the replies to their ends, and tells `report` how many have got there. Each is what
    /// it would have been alone. The KV caches may grow by `room` tokens, or as one reply needs.
    pub fn write(
        mut self,
        generations: Vec<GenerationState<'a>>,
        room: u64,
        report: impl Fn(usize),
    ) -> Result<Vec<Reply>> {
        let members = generations.into_iter().enumerate().map(|(index, generation)| BatchMember {
            index,
            generation,
            usage: TokenUsage::default(),
        });
        let mut waiting = VecDeque::from(group_alike(members.collect()));
        while !waiting.is_empty() {
            while let Some(members) =
                waiting.pop_front_if(|next| fit(self.texts().chain([text(next)]), room))
            {
                self.read_prompt(members)?;
            }
            while !self.branches.is_empty() {
                report(self.finished.len());
                // Those that have outgrown their room give up their caches, and go on later.
                while !fit(self.texts(), room) {
                    waiting.extend(self.branches.pop().map(|branch| branch.members));
                }
                self.pass()?;
            }
        }
        report(self.finished.len());
        self.finished.sort_by_key(|(index, _)| *index);
        Ok(self.finished.into_iter().map(|(_, reply)| reply).collect())
    }

    fn texts(&self) -> impl Iterator<Item = &[u32]> {
        self.branches.iter().map(|branch| text(&branch.members))
    }

    /// Starts a branch. For members that had to wait, the prompt includes what they have written.
    fn read_prompt(&mut self, mut members: Vec<BatchMember<'a>>) -> Result<()> {
        let (began, mut reused) = (Instant::now(), usize::MAX);
        for BatchMember { generation, .. } in &mut members {
            if let Some(analyser) = generation.analyser() {
                let (likelier_edits, cached) =
                    analyser.read(self.decoder, &mut self.history.cache, self.host)?;
                (generation.likelier_edits, reused) = (likelier_edits, reused.min(cached));
            }
        }
        let prompt = text(&members);
        let (cached, logits) = self.decoder.prefill(&mut self.history.cache, prompt, self.host)?;
        let cached = cached.min(reused);
        self.history.draft_state.keep_prefix_of(prompt);
        let length = prompt.len();
        if let Some(drafter) = &mut self.drafter {
            drafter.learn_from_prompt(length - cached, began.elapsed());
        }
        for (index, member) in members.iter_mut().enumerate() {
            if member.generation.written().is_empty() {
                member.usage.cached_tokens = if index == 0 { cached } else { length };
                member.usage.prefill_s = self.began.elapsed().as_secs_f64();
            }
        }
        self.advance(Branch { history: self.history.clone(), members }, &[], &[logits])?;
        Ok(())
    }

    /// Runs each branch's newest token, and some draft tokens at what follows it.
    fn pass(&mut self) -> Result<()> {
        let (began, mut branches) = (Instant::now(), std::mem::take(&mut self.branches));
        let (mut inputs, sequences, mut rows) = (Vec::new(), branches.len(), branches.len());
        for Branch { history, members } in &mut branches {
            let generation = &members[0].generation;
            let newest = generation.tokens().len() - 1;
            history.cache.truncate(newest);
            let mut input = vec![generation.tokens()[newest]];
            if let Some(drafter) = &mut self.drafter {
                input.extend(drafter.draft(
                    &mut history.draft_state,
                    generation,
                    [sequences, rows],
                    self.host,
                )?);
            }
            rows += input.len() - 1;
            inputs.push(input);
            members.iter_mut().for_each(|member| member.usage.passes += 1);
        }

        let checking = Instant::now();
        let feeds = branches.iter_mut().zip(&inputs).map(|(branch, tokens)| SequenceInput {
            cache: &mut branch.history.cache,
            tokens,
            wanted: tokens.len(),
        });
        let logits = self.decoder.forward(&mut feeds.collect::<Vec<_>>(), self.host)?;
        let checking = checking.elapsed();

        let (mut logits, mut gained) = (logits.as_slice(), 0);
        for (branch, input) in branches.into_iter().zip(&inputs) {
            let own;
            (own, logits) = logits.split_at(input.len());
            gained += self.advance(branch, &input[1..], own)?;
        }
        if let Some(drafter) = &mut self.drafter {
            drafter.learn_from_pass(rows, checking, gained, began.elapsed());
        }
        Ok(())
    }

    /// Moves a branch on, and splits it where its members now differ. Returns how many tokens the
    /// member that was drafted for gained.
    fn advance(
        &mut self,
        branch: Branch<'a>,
        draft_tokens: &[u32],
        logits: &[Logits],
    ) -> Result<usize> {
        let Branch { mut history, members } = branch;
        let (mut going, mut gained) = (Vec::new(), None);
        for mut member in members {
            let known = member.generation.tokens().len();
            let stop = member.generation.follow(draft_tokens, logits, self.host)?;
            if gained.is_none() {
                let written = &member.generation.tokens()[known..];
                gained = Some(written.len().max(1));
                if let Some(drafter) = &mut self.drafter {
                    drafter.learn_from_tokens(&mut history.draft_state, written);
                }
            }
            match stop {
                Some(stop) => self.finish(member, stop, &history),
                None => going.push(member),
            }
        }
        let groups = group_alike(going);
        // Not one clone more than needed: a page that is shared must be copied to be written.
        let histories = std::iter::repeat_n(history, groups.len());
        self.branches
            .extend(histories.zip(groups).map(|(history, members)| Branch { history, members }));
        Ok(gained.unwrap_or_default())
    }

    fn finish(&mut self, member: BatchMember, stop: StopReason, history: &SequenceState) {
        let BatchMember { index, generation, mut usage } = member;
        usage.seconds = self.began.elapsed().as_secs_f64();
        usage.decode_s = usage.seconds - usage.prefill_s;
        self.finished.push((index, generation.finish(stop, usage)));
        self.history.clone_from(history);
    }
}

/// The tokens that the members of a branch all have.
fn text<'a>(members: &'a [BatchMember]) -> &'a [u32] {
    members[0].generation.tokens()
}

/// Whether branches with these tokens can share a pass, with caches of `room` tokens in all.
/// One alone always can.
fn fit<'a>(texts: impl Iterator<Item = &'a [u32]>, room: u64) -> bool {
    let (mut count, mut needed, mut before) = (0, 0, [].as_slice());
    for text in texts {
        // A page where it parts from its neighbour, and one to grow into.
        needed += text.len() - common_prefix(before, text) + 2 * PAGE;
        (count, before) = (count + 1, text);
    }
    count <= 1 || (count <= WIDEST && needed as u64 <= room)
}

fn group_alike(members: Vec<BatchMember>) -> Vec<Vec<BatchMember>> {
    let mut groups: Vec<Vec<BatchMember>> = Vec::new();
    for member in members {
        match groups.iter_mut().find(|group| text(group) == member.generation.tokens()) {
            Some(group) => group.push(member),
            None => groups.push(vec![member]),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branches_need_room_only_where_they_differ() {
        let [first, second] = [1, 2].map(|token| [vec![0; 1000], vec![token; 100]].concat());
        let (both, needed) = ([&first[..], &second], 1200 + 4 * PAGE as u64);
        assert!(fit(both.into_iter(), needed));
        assert!(!fit(both.into_iter(), needed - 1));
        assert!(fit(both.into_iter().take(1), 0));
        assert!(!fit(both.into_iter().cycle().take(WIDEST + 1), u64::MAX));
    }
}

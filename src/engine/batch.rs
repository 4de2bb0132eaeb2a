//! Writing several replies at once, each pass through the model serving them all.

use std::time::Instant;

use anyhow::Result;

use super::draft::{Drafter, Trail};
use super::generation::Generation;
use super::kernels::PAGE;
use super::model::{Cache, Decoder, Feed, common_prefix};
use crate::chat::{Reply, Stop};
use crate::event::{Host, Usage};

/// The most replies that share passes. Arithmetic is the limit well before this many.
const WIDEST: usize = 16;

/// What has been computed for one sequence of tokens. Clones share their memory until they differ.
#[derive(Clone)]
pub struct History {
    pub cache: Cache,
    pub trail: Trail,
}

/// Replies whose tokens are the same so far, and which therefore need only one row of a pass.
struct Branch<'a> {
    history: History,
    members: Vec<Member<'a>>,
}

struct Member<'a> {
    /// Its place among the replies.
    index: usize,
    generation: Generation<'a>,
    usage: Usage,
}

pub struct Batch<'a> {
    decoder: &'a Decoder,
    drafter: Option<&'a mut Drafter>,
    /// Each prompt starts from this, and it ends as the history of the last reply to finish.
    history: &'a mut History,
    host: &'a Host,
    branches: Vec<Branch<'a>>,
    finished: Vec<(usize, Reply)>,
    began: Instant,
}

impl<'a> Batch<'a> {
    pub fn new(
        decoder: &'a Decoder,
        drafter: Option<&'a mut Drafter>,
        history: &'a mut History,
        host: &'a Host,
    ) -> Self {
        let began = Instant::now();
        Self { decoder, drafter, history, host, branches: Vec::new(), finished: Vec::new(), began }
    }

    /// Writes the replies to their ends, and tells `report` how many have got there. Each is what
    /// it would have been alone.
    pub fn write(
        mut self,
        generations: Vec<Generation<'a>>,
        report: impl Fn(usize),
    ) -> Result<Vec<Reply>> {
        let members = generations.into_iter().enumerate().map(|(index, generation)| Member {
            index,
            generation,
            usage: Usage::default(),
        });
        for members in group_alike(members.collect()) {
            self.read_prompt(members)?;
        }
        while !self.branches.is_empty() {
            report(self.finished.len());
            self.pass()?;
        }
        report(self.finished.len());
        self.finished.sort_by_key(|(index, _)| *index);
        Ok(self.finished.into_iter().map(|(_, reply)| reply).collect())
    }

    fn read_prompt(&mut self, mut members: Vec<Member<'a>>) -> Result<()> {
        let (began, prompt) = (Instant::now(), members[0].generation.tokens());
        let (cached, logits) = self.decoder.prefill(&mut self.history.cache, prompt, self.host)?;
        let length = prompt.len();
        if let Some(drafter) = &mut self.drafter {
            drafter.learn_from_prompt(length - cached, began.elapsed());
        }
        for (index, member) in members.iter_mut().enumerate() {
            member.usage.cached_tokens = if index == 0 { cached } else { length };
            member.usage.prefill_s = self.began.elapsed().as_secs_f64();
        }
        self.advance(Branch { history: self.history.clone(), members }, &[], &[logits])?;
        Ok(())
    }

    /// Runs each branch's newest token, and some guesses at what follows it.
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
                    &mut history.trail,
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
        let feeds = branches.iter_mut().zip(&inputs).map(|(branch, tokens)| Feed {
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
    /// member that was guessed for gained.
    fn advance(
        &mut self,
        branch: Branch<'a>,
        guesses: &[u32],
        logits: &[Vec<f32>],
    ) -> Result<usize> {
        let Branch { mut history, members } = branch;
        let (mut going, mut gained) = (Vec::new(), None);
        for mut member in members {
            let known = member.generation.tokens().len();
            let stop = member.generation.follow(guesses, logits, self.host)?;
            if gained.is_none() {
                let written = &member.generation.tokens()[known..];
                gained = Some(written.len().max(1));
                if let Some(drafter) = &mut self.drafter {
                    drafter.learn_from_tokens(&mut history.trail, written);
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

    fn finish(&mut self, member: Member, stop: Stop, history: &History) {
        let Member { index, generation, mut usage } = member;
        usage.seconds = self.began.elapsed().as_secs_f64();
        usage.decode_s = usage.seconds - usage.prefill_s;
        self.finished.push((index, generation.finish(stop, usage)));
        self.history.clone_from(history);
    }
}

/// How many of the first `generations` can be written together if the caches may grow by `room`
/// tokens, even if each runs to its limit. It is at least one.
pub fn fitting(generations: &[Generation], room: u64) -> usize {
    let (mut needed, mut before) = (0, [].as_slice());
    let fits = generations.iter().take(WIDEST).take_while(|generation| {
        let prompt = generation.tokens();
        needed += generation.longest() - common_prefix(before, prompt) + 2 * PAGE;
        before = prompt;
        needed as u64 <= room
    });
    fits.count().max(1)
}

/// The cost of replies that were written together: their tokens add up, but their time does not.
pub fn total_usage(replies: &[Reply]) -> Usage {
    let slowest =
        replies.iter().map(|reply| reply.usage).max_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let sum = |count: fn(&Usage) -> usize| replies.iter().map(|reply| count(&reply.usage)).sum();
    Usage {
        prompt_tokens: sum(|usage| usage.prompt_tokens),
        cached_tokens: sum(|usage| usage.cached_tokens),
        generated_tokens: sum(|usage| usage.generated_tokens),
        ..slowest.unwrap_or_default()
    }
}

fn group_alike(members: Vec<Member>) -> Vec<Vec<Member>> {
    let mut groups: Vec<Vec<Member>> = Vec::new();
    for member in members {
        let alike =
            |group: &&mut Vec<Member>| group[0].generation.tokens() == member.generation.tokens();
        match groups.iter_mut().find(alike) {
            Some(group) => group.push(member),
            None => groups.push(vec![member]),
        }
    }
    groups
}

//! The model's part in a review: it reads each chunk of each file, and then verifies each finding.

use anyhow::{Result, ensure};
use devcrew_common::text::printable_line;
use devcrew_engine::chat::{
    ChatModel, ContextOverflow, Message, Reply, Request, Role, StopReason, fence, total_usage,
};
use minijinja::context;

use super::chunks::{Chunk, Splitter};
use super::grammar::{
    FindingGrammar, {self},
};
use super::verifier::{
    UnverifiedFinding, {self},
};
use super::{Finding, ReviewReport, SkippedFile, SourceText, prompts, surprisal};
use crate::event::{Event, Host};

/// Small models overlook more as a part grows.
pub(super) const PART_TOKENS: usize = 1500;
/// Kept free for the reply, in a context large enough to spare it.
const REPLY_TOKENS: usize = 1500;
/// How many parts share passes. Each has a cache of its own meanwhile, so this bounds the memory.
const PARTS_AT_ONCE: usize = 4;
/// A finding whose line the model was less likely to cite is weak without the verifier.
const LEAST_CHANCE: f32 = 0.1;
/// At which replies differ enough to be worth asking for several.
pub(super) const VARIED: f32 = 0.8;

/// Who reviews, and what they have been told before.
#[derive(Clone, Debug)]
pub struct Reviewer {
    /// The name shown while it works.
    pub role: String,
    /// Every prompt begins with these, unchanged, so that agents can share them in the KV cache.
    pub leading: Vec<Message>,
    /// Follows the leading messages, and precedes the instructions and the code.
    pub persona: String,
    /// For each part of a file.
    pub max_findings: usize,
    /// Of no use on code that the model wrote, which holds no surprise for it.
    pub analyses_surprisal: bool,
}

/// The reviewer of the `review` verb, who works alone.
impl Default for Reviewer {
    fn default() -> Self {
        Self {
            role: "Reviewer".into(),
            leading: vec![Message::system(prompts::PERSONA.trim_end())],
            persona: String::new(),
            max_findings: grammar::MAX_FINDINGS,
            analyses_surprisal: true,
        }
    }
}

impl Reviewer {
    /// Reviews every line of `sources`, or lists it as skipped. The report is not sifted yet.
    pub fn review(
        &self,
        model: &mut dyn ChatModel,
        sources: &[SourceText],
        host: &Host,
    ) -> Result<ReviewReport> {
        let (mut report, mut waiting) = (ReviewReport::default(), Vec::new());
        for source in sources {
            let room = self.room_for_code(model, &source.path)?.min(PART_TOKENS);
            for part in Splitter::new(source).split(room, model, host)? {
                waiting.push(part);
                if waiting.len() == PARTS_AT_ONCE {
                    self.review_parts(model, &std::mem::take(&mut waiting), &mut report, host)?;
                }
            }
            report.reviewed.push(source.path.clone());
        }
        self.review_parts(model, &waiting, &mut report, host)?;
        Ok(report)
    }

    /// Several guesses at the line that causes a `failure`, each with its fix.
    pub(super) fn suspect(
        &self,
        model: &mut dyn ChatModel,
        part: &Chunk,
        failure: &str,
        count: u64,
        host: &Host,
    ) -> Result<Vec<Finding>> {
        let (form, (messages, _)) =
            (FindingGrammar::new(part), self.messages(part, Some(failure))?);
        let grammar = Some(form.grammar_of_one());
        let request =
            Request { messages, grammar, temperature: Some(VARIED), ..Request::default() };
        let requests = (0..count).map(|sequence| Request { sequence, ..request.clone() });
        let replies = ask(model, &requests.collect::<Vec<_>>(), &host.muted())?;
        Ok(replies.iter().flatten().flat_map(|it| form.read(it)).map(|it| it.finding).collect())
    }

    fn room_for_code(&self, model: &dyn ChatModel, path: &str) -> Result<usize> {
        let (context, (messages, _)) =
            (model.context(), self.messages(&Chunk { path, ..Chunk::default() }, None)?);
        let tokens = model.count_messages(&messages)?;
        let room = context.saturating_sub(tokens + REPLY_TOKENS.min(context / 3));
        ensure!(room > 0, ContextOverflow { tokens, context });
        Ok(room)
    }

    fn review_parts(
        &self,
        model: &mut dyn ChatModel,
        parts: &[Chunk],
        report: &mut ReviewReport,
        host: &Host,
    ) -> Result<()> {
        if parts.is_empty() {
            return Ok(());
        }
        let titles: Vec<_> = parts.iter().map(Chunk::title).collect();
        let activity = format!("reviewing {}", titles.join("; "));
        host.emit(Event::Agent { role: self.role.clone(), activity });

        let (mut requests, mut readers) = (Vec::new(), Vec::new());
        for part in parts {
            let (form, (messages, start)) = (FindingGrammar::new(part), self.messages(part, None)?);
            requests.push(Request {
                messages,
                grammar: Some(form.grammar(self.max_findings)),
                until: Some(&grammar::starts_over),
                max_tokens: Some(REPLY_TOKENS),
                surprisal_query: surprisal::surprisal_query(part, start)
                    .filter(|_| self.analyses_surprisal),
                ..Request::default()
            });
            readers.push((part, form, start));
        }
        let replies = ask(model, &requests, host)?;
        report.usage += total_usage(&replies.iter().flatten().cloned().collect::<Vec<_>>());

        let mut claims = Vec::new();
        for ((part, form, start), reply) in readers.into_iter().zip(replies) {
            // Tokens were only estimated, and digits take one each.
            if reply.is_none() && part.lines.len() > 1 {
                self.review_parts(model, &part.halves(), report, host)?;
                continue;
            }
            if let Some(why) = shortfall(reply.as_ref()) {
                report.skipped.push(SkippedFile::gap(part.path, format!("{}: {why}", part.span())));
            }
            let Some(reply) = reply else { continue };
            report.findings.extend(
                reply.likelier_edits.iter().filter_map(|it| surprisal::finding(it, part, start)),
            );
            let made = form.read(&reply);
            if made.len() == self.max_findings {
                host.detail(format!(
                    "{} reached the limit of {} findings",
                    part.title(),
                    made.len()
                ));
            }
            claims.extend(made.into_iter().map(|claim| (part, claim)));
        }
        let is_weak =
            |(_, it): &mut (&Chunk, UnverifiedFinding)| it.finding.confidence < LEAST_CHANCE;
        let weak: Vec<_> = claims.extract_if(.., is_weak).collect();
        report.usage += verifier::weigh(&mut claims, model, host)?;
        report.findings.extend(claims.into_iter().chain(weak).map(|(_, claim)| claim.finding));
        Ok(())
    }

    /// With where the part's text starts in the last of them. They do not say where the part is in
    /// its file, so they stay the same when it moves.
    fn messages(&self, part: &Chunk, failure: Option<&str>) -> Result<(Vec<Message>, usize)> {
        let block = |lines: &Vec<&str>| fence::wrap("", &lines.join("\n"));
        let task = prompts::task(context! {
            persona => self.persona.trim(),
            nothing => grammar::NOTHING,
            path => printable_line(part.path),
            is_part => part.context.is_some(),
            elsewhere => part.context.as_ref().filter(|lines| !lines.is_empty()).map(block),
        })?;
        let question = prompts::question(context! {
            failure => failure.map(|text| fence::wrap("", text)),
            changed => part.singled_out().as_ref().map(block),
        })?;
        let mut messages = self.leading.clone();
        // Some chat templates insist that the roles alternate.
        let earlier = messages.pop_if(|last| last.role == Role::User);
        let earlier = earlier.map(|it| it.content + "\n\n").unwrap_or_default();
        let (task, code) = (format!("{earlier}{task}\n"), block(&part.lines));
        let start = task.len() + code.find('\n').map_or(0, |end| end + 1);
        messages.push(Message::user(format!("{task}{code}\n\n{question}")));
        Ok((messages, start))
    }
}

/// The replies, with `None` for each prompt that the context cannot hold.
pub(super) fn ask(
    model: &mut dyn ChatModel,
    requests: &[Request],
    host: &Host,
) -> Result<Vec<Option<Reply>>> {
    match model.reply_to_all(requests, host) {
        Err(error) if !error.is::<ContextOverflow>() => Err(error),
        Err(_) if requests.len() == 1 => Ok(vec![None]),
        Err(_) => requests.chunks(1).map(|one| Ok(ask(model, one, host)?.remove(0))).collect(),
        Ok(replies) => Ok(replies.into_iter().map(Some).collect()),
    }
}

/// Why a reply is no whole review, if it is not.
fn shortfall(reply: Option<&Reply>) -> Option<&'static str> {
    match reply.map(|reply| reply.stop) {
        None => Some("too long for the context; raise --context"),
        Some(StopReason::Length) => Some("the reply was cut off; try again, or raise --context"),
        Some(StopReason::Loop) => {
            Some("the model kept repeating itself; try again, or another model")
        }
        Some(StopReason::Complete) => None,
    }
}

//! The reviewer: findings about source text, each at a line that exists.
//!
//! A file is split into parts that the model can read with care. For each, a grammar lets the model
//! quote only that part's lines, and the program turns the quotes into line numbers.

mod form;
mod formats;
mod inputs;
mod parts;
mod report;
#[cfg(test)]
mod tests;

use anyhow::{Result, ensure};
use minijinja::{Environment, context};

pub use inputs::Inputs;
pub use report::{Category, Finding, Report, Severity, Skipped};

use crate::chat::{ChatModel, ContextOverflow, Message, Request, Role, Stop, fence};
use crate::event::{Event, Host};
use crate::text::printable_line;
use form::Form;
use parts::Part;

/// Small models overlook more as a part grows.
const PART_TOKENS: usize = 2000;
/// Kept free for the reply, in a context large enough to spare it.
const REPLY_TOKENS: usize = 1500;

/// A text to review, with LF line ends.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub path: String,
    pub text: String,
}

/// Who reviews, and what they have been told before.
#[derive(Clone, Debug)]
pub struct Reviewer {
    /// The name shown while it works.
    pub role: String,
    /// Every prompt begins with these, unchanged, so that agents can share them in the cache.
    pub leading: Vec<Message>,
    /// Follows the leading messages, and precedes the instructions and the code.
    pub persona: String,
    /// For each part of a file.
    pub max_findings: usize,
}

/// The reviewer of the `review` verb, who works alone.
impl Default for Reviewer {
    fn default() -> Self {
        Self {
            role: "Reviewer".into(),
            leading: vec![Message::system(include_str!("prompts/persona.txt").trim_end())],
            persona: String::new(),
            max_findings: form::MAX_FINDINGS,
        }
    }
}

impl Reviewer {
    /// Reviews every line of `sources`, or lists it as skipped.
    pub fn review(
        &self,
        model: &mut dyn ChatModel,
        sources: &[Source],
        host: &Host,
    ) -> Result<Report> {
        let mut report = Report::default();
        for source in sources {
            let room = self.room_for_code(model, &source.path)?;
            for part in parts::split(&source.text, room.min(PART_TOKENS), model, host)? {
                self.review_part(model, &source.path, &part, &mut report, host)?;
            }
            report.reviewed.push(source.path.clone());
        }
        report.rank();
        Ok(report)
    }

    fn room_for_code(&self, model: &dyn ChatModel, path: &str) -> Result<usize> {
        let context = model.context();
        let tokens = model.count_messages(&self.messages(path, &Part::default())?)?;
        let room = context.saturating_sub(tokens + REPLY_TOKENS.min(context / 3));
        ensure!(room > 0, ContextOverflow { tokens, context });
        Ok(room)
    }

    fn review_part(
        &self,
        model: &mut dyn ChatModel,
        path: &str,
        part: &Part,
        report: &mut Report,
        host: &Host,
    ) -> Result<()> {
        let span = part.span();
        let subject = if part.is_whole { path.into() } else { format!("{path}, {span}") };
        host.emit(Event::Agent {
            role: self.role.clone(),
            activity: format!("reviewing {subject}"),
        });

        let form = Form::new(path, part);
        let request = Request {
            messages: self.messages(path, part)?,
            grammar: Some(form.grammar(self.max_findings)),
            until: Some(&form::starts_over),
            ..Request::default()
        };
        let mut skip = |why| report.skipped.push(Skipped::gap(path, format!("{span}: {why}")));
        let reply = match model.reply(&request, host) {
            // Only a part of one very long line can outgrow its room.
            Err(error) if error.is::<ContextOverflow>() => {
                skip("too long for the context; raise --context");
                return Ok(());
            }
            reply => reply?,
        };
        report.usage += reply.usage;
        let findings = form.read(&reply.text, reply.stop == Stop::Complete);
        match reply.stop {
            Stop::Length => skip("the reply was cut off; raise --context"),
            Stop::Loop => skip("the model kept repeating itself; try again, or another model"),
            Stop::Complete if findings.len() == self.max_findings => host.notice(format!(
                "{subject} reached the limit of {} findings; fix them and review it again",
                self.max_findings
            )),
            Stop::Complete => {}
        }
        report.findings.extend(findings);
        Ok(())
    }

    fn messages(&self, path: &str, part: &Part) -> Result<Vec<Message>> {
        let task = Environment::new().render_str(
            include_str!("prompts/task.jinja"),
            context! {
                persona => self.persona.trim(),
                nothing => form::NOTHING,
                path => printable_line(path),
                span => (!part.is_whole).then(|| part.span()),
                code => fence::wrap("", &part.lines.join("\n")),
            },
        )?;
        let mut messages = self.leading.clone();
        match messages.last_mut() {
            // Some chat templates insist that the roles alternate.
            Some(last) if last.role == Role::User => last.content += &format!("\n\n{task}"),
            _ => messages.push(Message::user(task)),
        }
        Ok(messages)
    }
}

//! A scripted model that answers by what it is asked for, in whatever order and number.

use std::collections::VecDeque;

use anyhow::Result;
use devcrew_engine::chat::scripted::{RecordedRequest, ScriptedModel, check_grammar};
use devcrew_engine::chat::{ChatModel, Reply, Request, StopReason};

const APPROVAL: &str = "No problems found.";

/// Their replies are given as they are, and are cut off if there are none.
const SUBJECTS: [&str; 6] = ["plan", "review", "form", "test", "infill", "replacement"];

pub struct ScriptedCrew {
    pub model: ScriptedModel,
    /// Each subject's replies. The last is repeated.
    lines: Vec<(String, VecDeque<String>)>,
}

pub fn last_prompt(request: &RecordedRequest) -> &str {
    &request.messages.last().unwrap().content
}

impl ScriptedCrew {
    pub fn new(plan: &str) -> Self {
        Self { model: ScriptedModel::new([""; 0]), lines: Vec::new() }
            .says("plan", [plan])
            .says("review", [APPROVAL])
            .says("yes", ["nothing"])
            .says("form", ["cleanup\"}"])
    }

    /// `subject` is a draft's label, or one of [`SUBJECTS`]. A draft continues its opening unless it
    /// starts with that, and a reply that starts as a tool call is given as it is.
    pub fn says(
        mut self,
        subject: &str,
        replies: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.lines.retain(|(other, _)| other != subject);
        self.lines.push((subject.into(), replies.into_iter().map(Into::into).collect()));
        self
    }

    /// The requests that were for `subject`.
    pub fn asked(&self, subject: &str) -> Vec<&RecordedRequest> {
        self.model
            .requests
            .iter()
            .filter(|it| self.subject(&it.messages, it.grammar.as_deref()) == subject)
            .collect()
    }

    fn subject(&self, messages: &[devcrew_engine::chat::Message], grammar: Option<&str>) -> &str {
        match grammar {
            Some(grammar) if grammar.contains(APPROVAL) || grammar.contains(r#""A" | "B""#) => {
                return "review";
            }
            Some(grammar) if grammar.contains("File: ") => return "plan",
            Some(grammar) if grammar.starts_with("start: FORM") => return "form",
            Some(grammar) if grammar.starts_with("start: CODE") => return "infill",
            Some(grammar) if grammar.starts_with("start: EDIT") => return "replacement",
            _ if messages.last().unwrap().content.contains("one short test") => return "test",
            _ => {}
        }
        let asks = |prompt: &str, label: &str| {
            let verbs = ["Write ", "version of ", "fix ", "Fix ", "wrong in ", "correct "];
            verbs.iter().any(|verb| prompt.contains(&format!("{verb}{label}")))
        };
        let labels = || self.lines.iter().map(|(label, _)| label);
        let mut prompts = messages.iter().rev().map(|message| &message.content);
        prompts
            .find_map(|prompt| labels().find(|label| asks(prompt, label)))
            .expect("a part for every request")
    }
}

impl ChatModel for ScriptedCrew {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn context(&self) -> usize {
        self.model.context()
    }

    fn count_tokens(&self, text: &str) -> Result<usize> {
        self.model.count_tokens(text)
    }

    fn reply(&mut self, request: &Request, host: &devcrew_common::Host) -> Result<Reply> {
        host.check_cancelled()?;
        // The verifier stands by each fix.
        if request.grammar.as_deref().is_some_and(|it| it.starts_with(r#"start: "A""#)) {
            self.model.push(["B", "A"][request.sequence as usize], StopReason::Complete);
            return self.model.reply(request, host);
        }
        // It says yes to a question that has the words that it is given.
        if request.grammar.as_deref().is_some_and(|it| it.contains(r#"" yes""#)) {
            let words = &self.lines.iter().find(|(subject, _)| subject == "yes").unwrap().1[0];
            self.model.push(
                if request.assistant_prefill.contains(words) { " yes" } else { " no" },
                StopReason::Complete,
            );
            return self.model.reply(request, host);
        }
        let subject = self.subject(&request.messages, request.grammar.as_deref()).to_owned();
        // One that is scripted for another place does not fit this one's grammar.
        let fits = |replies: &VecDeque<String>| {
            let grammar =
                request.grammar.as_ref().filter(|_| ["infill", "replacement"].contains(&&*subject));
            grammar.is_none_or(|it| check_grammar(it, &replies[0], false).is_ok())
        };
        let Some((_, replies)) =
            self.lines.iter_mut().find(|(other, replies)| *other == subject && fits(replies))
        else {
            self.model.push("", StopReason::Length);
            return self.model.reply(request, host);
        };
        let text =
            if replies.len() > 1 { replies.pop_front().unwrap() } else { replies[0].clone() };
        let text = match request.assistant_prefill.split_once('\n') {
            _ if SUBJECTS.contains(&&*subject) || text.starts_with("<tools>") => text,
            Some((_, start)) => format!("{}```\n", text.strip_prefix(start).unwrap_or(&text)),
            None => {
                // The grammar of a reply that may call tools spells out how the file must start.
                let quoted = request
                    .grammar
                    .as_deref()
                    .and_then(|it| it.split_once("\"```").map(|(_, rest)| format!("\"```{rest}")));
                let start = serde_json::Deserializer::from_str(&quoted.unwrap())
                    .into_iter::<String>()
                    .next()
                    .unwrap()?;
                let (fence, start) = start.split_once('\n').unwrap_or(("```", ""));
                format!("{fence}\n{start}{}```\n", text.strip_prefix(start).unwrap_or(&text))
            }
        };
        self.model.push(text, StopReason::Complete);
        self.model.reply(request, host)
    }
}

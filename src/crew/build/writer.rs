//! Asks for one whole file at a time.
//!
//! Each prompt is made afresh from the plan and the present drafts, in the plan's order. So the model
//! never sees an old version that it might copy, and finds most of the prompt in its cache.

use anyhow::Result;
use devcrew_code::outline;
use devcrew_engine::chat::{ChatModel, ContextOverflow, Message, fence};
use devcrew_sandbox::Files;

use super::bench::Bench;
use super::layout::Layout;
use crate::agent::{
    Agent, FileTask, NoReply, {self},
};
use crate::conventions::Conventions;
use crate::conventions::rewrite_guard;
use crate::crew::definition::{AgentConfig, Task, WriterOptions};
use crate::crew::metered::MeteredModel;
use crate::event::{Event, Host};
use crate::prompt::PromptTemplate;
use crate::tools::{
    PermissionGate, Toolbox, {self},
};
use crate::verify::formats;

/// A file may count on one part in this many of the context.
const FILE_SHARE: usize = 4;
/// A batch lasts as long as its longest reply, so a candidate may be only this much longer than
/// twice the draft that it would replace.
const SPARE_TOKENS: usize = 200;

/// A draft, or why the reply is of no use.
pub type DraftReply = Result<String, String>;

pub struct Writer<'a, 'model> {
    pub model: &'a mut MeteredModel<'model>,
    pub member: &'a AgentConfig,
    pub task: &'a Task,
    pub writing: &'a WriterOptions,
    pub bench: &'a Bench<'a>,
    /// The requirement and the plan, with which prompts begin.
    pub briefing: &'a [Message],
    /// The requirement alone, unless the user has had a say in the plan.
    pub bare_briefing: Option<String>,
    /// Of its tools, where they need consent.
    pub gate: Option<PermissionGate<'a>>,
    pub host: &'a Host,
}

/// One request for some versions of a draft.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub label: &'a str,
    pub manner: Manner<'a>,
    pub count: usize,
    /// How often it has been asked for in vain.
    pub retries: usize,
}

#[derive(Clone, Copy)]
pub enum Manner<'a> {
    /// As if for the first time. A model that sees its own mistake tends to copy it.
    Afresh,
    /// Likewise, and without the plan where no other draft comes before it, since the plan may be the
    /// mistake. It is then told only the names that its tests use.
    Unplanned,
    /// Likewise, for tests of code that is known to work: they need not be as many as before.
    Replaced,
    /// With the draft in sight, and a prompt with one more value, which says what is wrong.
    Mended { prompt: &'a PromptTemplate, fault: (&'a str, &'a str), with_tools: bool },
}

impl Writer<'_, '_> {
    /// The first draft, or `None` if no usable reply comes.
    pub fn draft(&mut self, label: &str, drafts: &Files) -> Result<Option<String>> {
        for retries in 0..=self.member.max_retry_limit {
            self.announce(format!("writing {label}"));
            match self
                .ask(Order { label, manner: Manner::Afresh, count: 1, retries }, drafts)?
                .remove(0)
            {
                Ok(text) => return Ok(Some(text)),
                Err(why) => self.host.notice(format!("{label} was not saved: {why}")),
            }
        }
        Ok(None)
    }

    pub fn ask(&mut self, spec: Order, drafts: &Files) -> Result<Vec<DraftReply>> {
        let Order { label, manner, count, retries } = spec;
        let mut start = self.opening(label, drafts)?;
        let old = drafts.get(label).cloned().unwrap_or_default();
        let mut max_tokens = match self.bench.plan.is_test(label) {
            true => self.writing.max_test_tokens,
            false => self.writing.max_tokens,
        };
        if count > 1 {
            max_tokens = max_tokens.min(2 * self.cost(label, drafts)? + SPARE_TOKENS);
        }
        let old_tokens = self.model.count_tokens(&old)?;
        let room =
            (self.model.context() / FILE_SHARE).max(old_tokens + old_tokens / 4).min(max_tokens);
        let (history, prompt) = self.conversation(spec, drafts, room)?;

        let is_repair = matches!(manner, Manner::Mended { .. });
        let (temperature, sequence) =
            if count > 1 { self.model.varied() } else { self.model.sampling(retries) };
        if is_repair && !old.starts_with(&start) {
            start.clear();
        }
        let task = FileTask {
            preface: "",
            prompt: &prompt,
            path: label,
            language: &self.fence(label),
            start: &start,
            max_tokens: Some(max_tokens),
            max_calls: if let Manner::Mended { with_tools: true, .. } = manner {
                self.member.max_iter
            } else {
                0
            },
            temperature,
            sequence,
        };
        let project_fs = self.bench.project_fs(drafts, self.host);
        let toolbox =
            Toolbox::new(tools::on_site(&project_fs)).only(&self.member.tools).guarded(self.gate);
        let mut agent = Agent::new(self.model, &toolbox, self.host);
        let answers = match count {
            1 => agent.write_file(&history, &task).map(|answer| vec![answer]),
            _ => agent.write_versions(&history, &task, count),
        };
        let accept = |answer: agent::TextReply| match answer {
            Ok(text) if matches!(manner, Manner::Replaced) => self.accept(label, &text, ""),
            Ok(text) => self.accept(label, &text, &old),
            Err(NoReply::CutOff) => Err(format!(
                "the reply was cut off, at {max_tokens} tokens or the end of the context"
            )),
            Err(why) => Err(why.to_string()),
        };
        match answers {
            Err(error) if error.is::<ContextOverflow>() => Ok(vec![Err(error.to_string())]),
            answers => Ok(answers?.into_iter().map(accept).collect()),
        }
    }

    /// How many tokens the model wrote of the present draft.
    pub fn cost(&self, label: &str, drafts: &Files) -> Result<usize> {
        let text = drafts.get(label).map_or("", String::as_str);
        self.model.count_tokens(text.strip_prefix(&self.opening(label, drafts)?).unwrap_or(text))
    }

    pub fn announce(&self, activity: String) {
        self.host.emit(Event::Agent { role: self.member.role.clone(), activity });
    }

    /// The draft's first lines, already written.
    fn opening(&self, label: &str, drafts: &Files) -> Result<String> {
        let Bench { plan, requirement, .. } = self.bench;
        match requirement.skeleton().filter(|_| plan.sources.len() == 1 && label == plan.entry) {
            Some(skeleton) => Ok(skeleton.into()),
            None => Layout { plan, requirement }.opening(label, drafts),
        }
    }

    /// The prompt for a first draft.
    fn instructions(&self, label: &str) -> Result<String> {
        let Bench { plan, requirement, .. } = self.bench;
        let (mut prompt, conventions) = (&self.task.description, requirement.conventions);
        let advice = match &plan.run {
            _ if plan.is_test(label) => {
                prompt = &self.writing.tests;
                requirement.language.test_hint.clone()
            }
            None => conventions.library_advice.clone(),
            Some(run) if label == plan.entry => {
                let run = plan.typed_run.as_ref().unwrap_or(run);
                format!(
                    "{} {}",
                    conventions.code_advice,
                    conventions.entry_advice.fill(&[("run", run)])?
                )
            }
            Some(_) => conventions.code_advice.clone(),
        };
        self.task.ask(
            prompt,
            &[("path", label), ("advice", &advice), ("requirement", &requirement.text)],
        )
    }

    /// The messages before the prompt, and the prompt. They leave `room` tokens for the reply.
    fn conversation(
        &self,
        spec: Order,
        drafts: &Files,
        room: usize,
    ) -> Result<(Vec<Message>, String)> {
        let (label, plan) = (spec.label, self.bench.plan);
        let mut shown = plan.labels();
        let prompt = match (spec.manner, &self.bare_briefing) {
            (Manner::Unplanned, Some(briefing)) if plan.sources.len() == 1 && shown[0] == label => {
                let (conventions, tests) = (
                    self.bench.requirement.conventions,
                    plan.tests.first().and_then(|it| drafts.get(it)),
                );
                let mut names = conventions.names_in(drafts.get(label).map_or("", String::as_str));
                names.retain(|name| {
                    !briefing.contains(name) && tests.is_some_and(|it| it.contains(name))
                });
                let names = if names.is_empty() {
                    String::new()
                } else {
                    format!(" It must define {}.", names.join(", "))
                };
                let prompt = format!("{briefing}\n\n{}{names}", self.instructions(label)?);
                return Ok((self.briefing[..1].to_vec(), prompt));
            }
            (Manner::Mended { prompt, fault, .. }, _) => {
                shown.retain(|other| drafts.contains_key(other));
                self.task.ask(prompt, &[("path", label), fault])?
            }
            _ => {
                shown.truncate(shown.iter().position(|other| other == label).unwrap_or(0));
                self.instructions(label)?
            }
        };
        let persona = self.member.persona();
        let taken = self.model.count_messages(self.briefing)?
            + self.model.count_tokens(&format!("{persona}\n{prompt}"))?;
        let mut messages =
            self.show(&shown, label, drafts, self.model.context().saturating_sub(taken + room))?;
        messages.push(Message::user(prompt));
        messages[0].content.insert_str(0, &format!("{persona}\n"));
        let prompt = messages.pop().map(|last| last.content).unwrap_or_default();
        Ok(([self.briefing, &messages].concat(), prompt))
    }

    /// Drafts as the turns that wrote them. Where `room` is short, the earliest give only their
    /// signatures, or nothing; `needed` is always whole.
    fn show(
        &self,
        labels: &[String],
        needed: &str,
        drafts: &Files,
        room: usize,
    ) -> Result<Vec<Message>> {
        let turn = |prompt: String, label: &str, text: &str| {
            let turn = vec![
                Message::user(prompt),
                Message::assistant(fence::wrap(&self.fence(label), text)),
            ];
            Ok((self.model.count_messages(&turn)?, turn))
        };
        let whole =
            labels.iter().map(|label| turn(self.instructions(label)?, label, &drafts[label]));
        let mut turns: Vec<(usize, Vec<Message>)> = whole.collect::<Result<_>>()?;
        for keeps_signatures in [true, false] {
            let mut shortened = Vec::new();
            for (index, label) in labels.iter().enumerate().filter(|(_, label)| *label != needed) {
                if turns.iter().map(|(tokens, _)| tokens).sum::<usize>() <= room {
                    break;
                }
                turns[index] = match outline::signatures(label, &drafts[label]) {
                    Some(text) if keeps_signatures => {
                        turn(self.writing.outline.fill(&[("path", label)])?, label, &text)?
                    }
                    _ => (0, Vec::new()),
                };
                shortened.push(label.as_str());
            }
            if !shortened.is_empty() {
                let seen = if keeps_signatures { "only the signatures" } else { "nothing" };
                self.host.notice(format!(
                    "the context is full, so the writer sees {seen} of {}",
                    shortened.join(", ")
                ));
            }
        }
        Ok(turns.into_iter().flat_map(|(_, turn)| turn).collect())
    }

    fn fence(&self, label: &str) -> String {
        formats::fence_label(label)
    }

    /// The text as it is to be saved in place of `old`.
    fn accept(&self, path: &str, text: &str, old: &str) -> DraftReply {
        let text = rewrite_guard::tidy(text)?;
        let text = Conventions::for_path(path).map_or(text.clone(), |it| it.corrected(&text));
        let refusal =
            rewrite_guard::refuse_weaker_tests(path, old, &text, self.bench.plan.is_test(path));
        refusal
            .or_else(|| rewrite_guard::refuse_code(old, &text))
            .map_or(Ok(text), |why| Err(why.into()))
    }
}

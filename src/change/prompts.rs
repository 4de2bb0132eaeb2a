//! The agents of a change, and the conversation that they share.
//!
//! Every prompt starts with the request and goes on from the plan, so the KV cache holds most of it.

use anyhow::{Result, ensure};
use devcrew_engine::chat::{ChatModel, Message, Reply, Request, fence};

use super::sources::Location;
use crate::event::{Event, Host};

/// Candidates must differ to be of use.
const VARIED_TEMPERATURE: f32 = 0.7;

pub struct Author<'a> {
    pub model: &'a mut dyn ChatModel,
    pub role: &'a str,
    pub persona: String,
}

/// The prompts that a crew's files word.
pub enum CrewPrompt<'a> {
    Plan { project: &'a str },
    Replan { notes: &'a str },
    Write { path: &'a str, advice: &'a str },
    Repair { path: &'a str, failure: &'a str, is_test: bool },
    Revise { path: &'a str, findings: &'a str },
}

pub struct Team<'a> {
    pub architect: Author<'a>,
    pub writer: Author<'a>,
    pub prompt: &'a dyn Fn(CrewPrompt) -> Result<String>,
    pub system: &'a str,
    /// The request, after what the crew knows of the project.
    pub briefing: String,
    /// Of a plan: its entries, and the characters of each.
    pub max_entries: usize,
    pub max_line: usize,
    /// Of one edit, and of one test.
    pub max_tokens: usize,
    pub max_test_tokens: usize,
    /// Requests that differ in this draw different random numbers.
    pub sequence: u64,
}

impl Team<'_> {
    /// The first two messages, of which the second goes on from the request with `rest`.
    pub(super) fn opening(&self, rest: &str) -> Vec<Message> {
        vec![Message::system(self.system), Message::user(format!("{}\n\n{rest}", self.briefing))]
    }

    pub(super) fn ensure_room(&self) -> Result<()> {
        let model = &self.architect.model;
        let (tokens, context) = (model.count_messages(&self.opening(""))?, model.context());
        ensure!(
            tokens <= context / 2,
            "the request and its instructions take {tokens} tokens, and must leave half of the \
             context of {context} for the code; shorten it, or raise --context if the model allows it"
        );
        Ok(())
    }

    /// The architect's answer to `question`, which goes on from `start` as `grammar` allows.
    pub(super) fn fill_form(
        &mut self,
        question: &str,
        start: &str,
        grammar: String,
        host: &Host,
    ) -> Result<String> {
        self.architect.announce("reading the request".into(), host);
        host.emit(Event::Text { text: start.into() });
        let request = Request {
            messages: self.opening(question),
            assistant_prefill: start.into(),
            grammar: Some(grammar),
            temperature: Some(0.0),
            ..Request::default()
        };
        Ok(self.architect.model.reply(&request, host)?.text)
    }

    /// How likely the architect is to say yes after `messages` and each of `starts`.
    pub(super) fn chances_of_yes(
        &mut self,
        messages: &[Message],
        starts: Vec<String>,
        host: &Host,
    ) -> Result<Vec<f32>> {
        let request = |assistant_prefill| Request {
            messages: messages.to_vec(),
            assistant_prefill,
            grammar: Some(r#"start: " no" | " yes""#.into()),
            max_tokens: Some(" yes".len()),
            temperature: Some(0.0),
            ..Request::default()
        };
        let requests: Vec<_> = starts.into_iter().map(request).collect();
        let of_yes = |reply: Reply| {
            let chance = reply.chance(0..reply.text.len());
            if reply.text == " yes" { chance } else { 1.0 - chance }
        };
        Ok(self
            .architect
            .model
            .reply_to_all(&requests, &host.muted())?
            .into_iter()
            .map(of_yes)
            .collect())
    }

    /// Whether a request for a refactoring wants something else too.
    pub(super) fn wants_more(&mut self, host: &Host) -> Result<bool> {
        let question = "Does that request also ask to add new code or to change what the code does? Reply yes or no.";
        Ok(self.chances_of_yes(&self.opening(question), vec!["Answer:".into()], host)?[0] > 0.5)
    }

    /// Has the writer answer `requests` in shared passes. All are varied, but for the first if it
    /// `starts_plain`.
    pub(super) fn write(
        &mut self,
        mut requests: Vec<Request>,
        starts_plain: bool,
        host: &Host,
    ) -> Result<Vec<Reply>> {
        for (index, request) in requests.iter_mut().enumerate() {
            self.vary(request, index > 0 || !starts_plain);
        }
        self.writer.model.reply_to_all(&requests, host)
    }

    pub(super) fn vary(&mut self, request: &mut Request, is_warm: bool) {
        self.sequence += 1;
        request.sequence = self.sequence;
        request.temperature = is_warm.then_some(VARIED_TEMPERATURE);
    }
}

impl Author<'_> {
    pub(super) fn announce(&self, activity: String, host: &Host) {
        host.emit(Event::Agent { role: self.role.into(), activity });
    }
}

/// What the writer must know to write `location`.
pub fn advice(location: &Location) -> String {
    let label = location.label();
    match (&location.title, location.text.is_empty()) {
        (None, true) => format!("{label} is a new file."),
        (_, true) => format!("{label} is empty so far. Write only what is to be added there."),
        _ => format!("This is {label} now:\n{}", fence::wrap(&location.fence(), &location.text)),
    }
}

pub fn ask_for_replacement(location: &Location, goal: &str) -> String {
    format!(
        "{}\n{goal}\nSay why in one sentence, copy the few lines to replace, and write what takes \
         their place.",
        advice(location)
    )
}

pub fn ask_for_infill(location: &Location, neighbours: &str) -> String {
    format!(
        "Other code in {}:\n{}\n\nWrite a correct {}.",
        location.path,
        fence::wrap(&location.fence(), neighbours),
        location.place.full_name()
    )
}

pub fn ask_for_test(example: &Location, fixtures: &str, request: &str) -> String {
    let fixtures = match fixtures {
        "" => String::new(),
        text => format!("Tests may use this:\n{}\n\n", fence::wrap(&example.fence(), text)),
    };
    format!(
        "{fixtures}Add one short test to {}, with one assertion, that passes only once this is done: {request}",
        example.path
    )
}

//! The architect's choice among the likeliest places, and the user's say in it.

use anyhow::Result;
use devcrew_code::outline;
use devcrew_engine::chat::{Message, Request, StopReason, fence};
use devcrew_sandbox::{abridge, relative_path};
use indexmap::IndexMap;

use super::grammars::{self, literal};
use super::prompts::{CrewPrompt, Team};
use super::session::PlannedEdit;
use super::sources::{Location, ProjectSources};
use crate::event::{Host, Question, UserAnswer};

/// A longer place is shown by its signatures, or else abridged.
const MAX_SHOWN_CHARS: usize = 1_800;
const NEEDED_SHARE: f32 = 0.75;

/// What a plan may be made of.
pub struct Offer<'a> {
    /// The likeliest first.
    pub locations: Vec<Location>,
    /// The paths that a new file may have, as Lark expressions.
    pub new_paths: Vec<String>,
    pub sources: &'a ProjectSources,
}

#[derive(Clone, Copy)]
pub enum PlanForm {
    /// Of at most so many places.
    Choice(usize),
    /// A yes or a no for every place, since a free choice mostly stops at the first of several.
    Checklist,
}

/// A plan, and the conversation that ends in it.
#[derive(Clone, Default)]
pub struct ChangePlan {
    pub edits: Vec<PlannedEdit>,
    pub messages: Vec<Message>,
}

impl Offer<'_> {
    /// Adds a place for new code to each class and each file of those that it has, where `all` are
    /// the places of a file.
    pub fn with_room_for_new_code(mut self, all: impl Fn(&str) -> Vec<Location>) -> Self {
        let mut slots = IndexMap::new();
        for Location { path, place, .. } in
            self.locations.iter().filter(|it| it.place.kind.is_some())
        {
            let mut others = all(path)
                .into_iter()
                .filter(|it| it.is_test_code() == crate::verify::is_test_file(path));
            let (last, title) = match &place.owner {
                Some(owner) => (
                    others
                        .rfind(|it| it.place.owner == place.owner && it.place.signature.is_some()),
                    format!("a new method of {owner}"),
                ),
                None => (
                    others.rfind(|it| it.place.owner.is_none() && it.place.signature.is_some()),
                    "a new function".into(),
                ),
            };
            slots.extend(last.map(|it| it.after(title)).map(|it| (it.label(), it)));
        }
        self.locations.extend(slots.into_values());
        self
    }

    /// Asks until the user agrees. `failure` is empty, or ends in a blank line. `None` if they decline.
    pub fn plan(
        mut self,
        team: &mut Team,
        failure: &str,
        (form, is_first): (PlanForm, bool),
        host: &Host,
    ) -> Result<Option<ChangePlan>> {
        let project = &self.listing(team)?;
        let ask = (team.prompt)(CrewPrompt::Plan { project })?;
        let mut messages = team.opening(&format!("{failure}{}\n{ask}", team.architect.persona));
        let labels: Vec<_> = self
            .locations
            .iter()
            .map(|it| literal(&it.label()))
            .chain(self.new_paths.clone())
            .collect();
        if labels.is_empty() {
            return Ok(Some(ChangePlan { edits: Vec::new(), messages }));
        }
        // A model that has more entries than choices spends them on saying the same again.
        let choices = if self.new_paths.is_empty() { labels.len() } else { usize::MAX };
        let grammar = match form {
            PlanForm::Choice(most) => {
                grammars::plan(labels, most.min(team.max_entries).min(choices), team.max_line)
            }
            PlanForm::Checklist => {
                grammars::plan_of_all(&self.needed(labels, &messages, team, host)?, team.max_line)
            }
        };
        loop {
            team.architect.announce("planning".into(), host);
            let mut request = Request {
                messages: messages.clone(),
                grammar: Some(grammar.clone()),
                ..Request::default()
            };
            team.vary(&mut request, !is_first);
            let reply = team.architect.model.reply(&request, host)?;
            let edits = if reply.stop == StopReason::Complete {
                self.read(&reply.text)
            } else {
                Vec::new()
            };
            messages.push(Message::assistant(reply.text));
            let answer =
                (is_first && !edits.is_empty()).then(|| host.consult(&Question::Plan)).flatten();
            host.check_cancelled()?;
            match answer {
                Some(UserAnswer::No) => return Ok(None),
                Some(UserAnswer::Notes(notes)) => {
                    messages
                        .push(Message::user((team.prompt)(CrewPrompt::Replan { notes: &notes })?));
                }
                _ => return Ok(Some(ChangePlan { edits, messages })),
            }
        }
    }

    /// The first of `labels`, and those that the architect is surest must change. It is asked of each
    /// alone, since one yes leads to the next.
    fn needed(
        &self,
        labels: Vec<String>,
        messages: &[Message],
        team: &mut Team,
        host: &Host,
    ) -> Result<Vec<String>> {
        let starts = self
            .locations
            .iter()
            .map(|it| format!("File: {}\nMust it change for this request?", it.label()));
        let chances = team.chances_of_yes(messages, starts.collect(), host)?;
        self.locations
            .iter()
            .zip(&chances)
            .for_each(|(it, chance)| host.detail(format!("{chance:5.2}  {}", it.label())));
        let (best, worst) = chances
            .iter()
            .fold((0.0_f32, 1.0_f32), |(best, worst), it| (it.max(best), it.min(worst)));
        // Models differ in how readily they say yes, so the bar lies between this one's own answers.
        let bar = worst + (best - worst) * NEEDED_SHARE;
        let is_needed = |(index, _): &(usize, String)| {
            *index == 0 || chances.get(*index).is_none_or(|it| *it >= bar)
        };
        Ok(labels
            .into_iter()
            .enumerate()
            .filter(is_needed)
            .map(|(_, label)| label)
            .take(team.max_entries)
            .collect())
    }

    /// Drops the places that do not fit in a quarter of the context.
    fn listing(&mut self, team: &Team) -> Result<String> {
        let model = &team.architect.model;
        let (mut entries, mut shown, mut room) = (Vec::new(), Vec::new(), model.context() / 4);
        for location in self.locations.drain(..) {
            let is_long =
                location.text.len() > MAX_SHOWN_CHARS && location.place.signature.is_none();
            let brief =
                is_long.then(|| outline::signatures(&location.path, &location.text)).flatten();
            let mut entry = format!("File: {}", location.label());
            if !location.text.is_empty() {
                let text = abridge(brief.as_ref().unwrap_or(&location.text), MAX_SHOWN_CHARS);
                entry += &format!("\n{}", fence::wrap("", &text));
            }
            if let Some(left) = room.checked_sub(model.count_tokens(&entry)?) {
                room = left;
                entries.push(entry);
                shown.push(location);
            }
        }
        self.locations = shown;
        Ok(entries.join("\n\n"))
    }

    fn read(&self, reply: &str) -> Vec<PlannedEdit> {
        let mut edits = IndexMap::<&str, PlannedEdit>::new();
        for (label, purpose) in grammars::read_plan(reply) {
            // A file that is there and was not offered is ignored, secret, or cannot be written back.
            let new = || relative_path(label).ok().filter(|path| self.sources.is_free(path));
            let known = self.locations.iter().find(|it| it.label() == label).cloned();
            let Some(location) =
                known.or_else(|| Some(Location { path: new()?, ..Location::default() }))
            else {
                continue;
            };
            let edit =
                edits.entry(label).or_insert(PlannedEdit { location, purpose: String::new() });
            if !edit.purpose.contains(purpose) {
                edit.purpose = format!("{} {purpose}", edit.purpose).trim_start().into();
            }
        }
        edits.into_values().collect()
    }
}

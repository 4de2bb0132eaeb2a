//! What each technique asks the architect and the writer for.

use anyhow::Result;
use devcrew_engine::chat::{Message, fence};
use devcrew_sandbox::Files;

use super::{FIRST_WIDTH, PLACES, PLACES_FOR_A_FIX, Rounds, WIDTH};
use crate::change::editor::Editor;
use crate::change::grammars::literal;
use crate::change::locate::{self, RankedLocation};
use crate::change::planning::{Offer, PlanForm};
use crate::change::prompts::{self, CrewPrompt};
use crate::change::request::ChangeKind;
use crate::change::session::Survey;
use crate::change::sources::Location;
use crate::change::tactics::Technique;
use crate::verify::{Language, is_test_file};

/// A longer place has a few of its lines replaced, and is not written again.
const MAX_REWRITTEN_LINES: usize = 20;

impl<'t> Rounds<'_, 't> {
    /// A fix leaves the tests alone, and new tests the code.
    pub(super) fn editable(&self, mut ranked: Vec<RankedLocation>) -> Vec<RankedLocation> {
        let named = locate::mentions::files_in(&self.change.query(), &self.survey.sources.project);
        let is_named = |path: &String| {
            named.iter().any(|(it, _)| it == path) || self.change.request.paths.contains(path)
        };
        let has_tests = ranked.iter().any(|it| it.location.is_test_code());
        ranked.retain(|RankedLocation { location, .. }| match self.kind {
            ChangeKind::FailingTests | ChangeKind::Bug => !location.is_test_code(),
            ChangeKind::NewTests => location.is_test_code() || !has_tests,
            // The request may change what they should expect.
            _ => {
                !location.is_test_code() || is_named(&location.path) || self.search.best.broken > 0
            }
        });
        ranked
    }

    /// Empty, or ending in a blank line.
    fn failure(&self, base: &Files) -> String {
        let is_untouched = base.is_empty() || self.search.best.failure.is_none();
        let failure = if is_untouched { &self.first_failure } else { &self.search.best.failure };
        let test =
            self.survey.failing_tests.first().filter(|_| self.kind == ChangeKind::FailingTests);
        let test =
            test.map(|it| format!("{}:\n{}\n\n", it.label(), fence::wrap(&it.fence(), &it.text)));
        failure
            .as_ref()
            .map(|it| format!("{}{it}\n\n", test.unwrap_or_default()))
            .unwrap_or_default()
    }

    /// The places as they are with `base`, by what now fails.
    fn places(&self, base: &Files) -> Vec<Location> {
        let failure = self.search.best.failure.as_deref().unwrap_or_default();
        let ranked = if base.is_empty() {
            self.ranked.clone()
        } else {
            self.survey.rank(&self.change, failure, base)
        };
        self.editable(ranked).into_iter().map(|it| it.location).collect()
    }

    /// Says whether the user lets it go ahead.
    pub(super) fn make_plan(&mut self, base: &Files, is_first: bool) -> Result<bool> {
        let (Survey { sources, nameable, .. }, is_fix) = (&self.survey, self.kind.is_fix());
        let mut locations = self.places(base);
        locations.truncate(if is_fix { PLACES_FOR_A_FIX } else { PLACES });
        let named =
            nameable.paths.iter().filter(|it| !is_fix && sources.is_free(it) && it.contains('.'));
        let is_file = |path: &&String| {
            Language::for_path(path).is_some()
                || path.contains('/')
                || self.kind == ChangeKind::NewFile
        };
        let mut new_paths: Vec<_> = named.filter(is_file).map(|it| literal(it)).collect();
        let is_open = self.kind == ChangeKind::NewFile
            || self.kind == ChangeKind::NewTests && !nameable.has_subject();
        if new_paths.is_empty() && (is_open || sources.project.files.is_empty()) {
            let endings = self.change.language.extensions.join("|");
            new_paths.push(format!(r"/([A-Za-z0-9_][A-Za-z0-9_-]{{0,39}}\/){{0,4}}[A-Za-z_][A-Za-z0-9_.-]{{0,39}}\.({endings}|md|txt)/"));
        }
        let mut offer = Offer { locations, new_paths, sources };
        if !is_fix {
            offer = offer.with_room_for_new_code(|path| sources.locations(path, base));
        }
        let form = match self.kind {
            _ if is_fix => PlanForm::Choice(2),
            ChangeKind::Feature => PlanForm::Checklist,
            _ => PlanForm::Choice(usize::MAX),
        };
        let failure = self.failure(base);
        let Some(plan) = offer.plan(self.team, &failure, (form, is_first), self.change.host)?
        else {
            return Ok(false);
        };
        self.log.planned(&plan.edits)?;
        let new_tests: Vec<_> = plan
            .edits
            .iter()
            .map(|it| &*it.location.path)
            .filter(|it| sources.is_free(it) && is_test_file(it))
            .collect();
        if !new_tests.is_empty() {
            self.search.checker.discover_with(&new_tests, self.change.test_command);
        }
        self.plan = plan;
        Ok(true)
    }

    pub(super) fn plan_label(&self) -> String {
        self.plan.edits.iter().map(|it| it.location.label()).collect::<Vec<_>>().join(", ")
    }

    /// Gets tests that fail now, written in the manner of the nearest one and without sight of any edit.
    pub(super) fn specify(&mut self, is_first: bool) -> Result<usize> {
        let (host, base) = (self.change.host, &Files::new());
        let Some(subject) = self.plan.edits.first().map(|it| it.location.path.clone()) else {
            return Ok(0);
        };
        let Some(language) =
            Language::for_path(&subject).filter(|_| self.search.budget.candidates > 1 || is_first)
        else {
            return Ok(0);
        };
        let family = devcrew_code::LanguageFamily::of;
        let mut tests = self
            .ranked
            .iter()
            .map(|it| &it.location)
            .filter(|it| it.is_test() && family(&it.path) == family(&subject));
        let example = match tests.next() {
            Some(test) => test.clone(),
            None => {
                let path = language.test_file_for(&subject);
                if !self.survey.sources.is_free(&path) {
                    return Ok(0);
                }
                self.search.checker.discover_with(&[&path], self.change.test_command);
                Location { path, ..Location::default() }
            }
        };
        self.team.writer.announce(format!("writing a test that fails, for {}", example.path), host);
        let (messages, request, count) =
            (self.plan.messages.clone(), self.change.query(), self.width(FIRST_WIDTH + 2));
        let conftests =
            self.survey.sources.project.files.iter().filter(|it| it.ends_with("conftest.py"));
        let helpers: Vec<_> =
            conftests.flat_map(|it| self.survey.sources.locations(it, base)).collect();
        let tests =
            self.editor(base, is_first).tests((messages, &request), (&example, &helpers), count)?;
        tests.iter().for_each(|test| host.detail(test.text.trim_matches('\n')));
        let checker = &mut self.search.checker;
        if is_first {
            checker.focus_on(&[&example.path], host)?;
        }
        let before = checker.reproducers.len();
        self.first_failure = self.first_failure.take().or(checker.add_reproducers(tests, host)?);
        let kept = checker.reproducers.len() - before;
        host.notice(format!(
            "{} of the writer's {} now",
            kept,
            if kept == 1 { "tests fails" } else { "tests fail" }
        ));
        Ok(kept)
    }

    pub(super) fn editor<'e>(&'e mut self, base: &'e Files, starts_plain: bool) -> Editor<'e, 't> {
        let (sources, homes, host) = (&self.survey.sources, &self.homes, self.change.host);
        Editor { team: self.team, sources, base, homes, starts_plain, host }
    }

    pub(super) fn width(&self, wanted: usize) -> usize {
        wanted.min(self.search.budget.candidates)
    }

    /// The plan's conversation, and then `prompt` from the writer's side.
    pub(super) fn asking(&self, turns: &[Message], prompt: String) -> Vec<Message> {
        let persona = if turns.is_empty() {
            format!("{}\n", self.team.writer.persona)
        } else {
            String::new()
        };
        let prompt = format!("{persona}{prompt}");
        if self.plan.messages.is_empty() {
            return self.team.opening(&prompt);
        }
        [&self.plan.messages, turns, &[Message::user(prompt)]].concat()
    }

    /// Candidates that each have a version of every place in the plan.
    pub(super) fn write_plan(
        &mut self,
        base: &Files,
        count: usize,
        starts_plain: bool,
    ) -> Result<Vec<Files>> {
        let (mut turns, mut versions) = (Vec::new(), Vec::new());
        for edit in self.plan.edits.clone() {
            let (location, label) = (edit.location.clone(), edit.location.label());
            self.team.writer.announce(format!("writing {label}"), self.change.host);
            let cost = self.team.writer.model.count_tokens(&location.text)?;
            let count = self.width(count).min(self.search.budget.affordable(cost));
            let (advice, is_short) =
                (prompts::advice(&location), location.place.lines.len() <= MAX_REWRITTEN_LINES);
            let prompt = match is_short {
                true => (self.team.prompt)(CrewPrompt::Write { path: &label, advice: &advice })?,
                false => prompts::ask_for_replacement(&location, &edit.purpose),
            };
            let (messages, keeps_name) =
                (self.asking(&turns, prompt), self.kind != ChangeKind::Cleanup);
            let asked = messages.last().cloned();
            let mut editor = self.editor(base, starts_plain);
            let texts = match is_short {
                true => editor.rewrite(messages, &location, (count, keeps_name))?,
                false => editor.replace(messages, &location, count)?,
            };
            if let Some(first) = texts.first() {
                // Later places must agree with it.
                if is_short {
                    turns.extend(
                        asked
                            .into_iter()
                            .chain([Message::assistant(fence::wrap(&location.fence(), first))]),
                    );
                }
                versions.push((location, texts));
            }
        }
        let is_fix = self.kind.is_fix();
        let (editor, widest) =
            (self.editor(base, false), versions.iter().map(|(_, it)| it.len()).max());
        let joint = |index: usize| {
            let chosen: Vec<_> = versions
                .iter()
                .map(|(location, texts)| (location, &*texts[index % texts.len()]))
                .collect();
            editor.candidate(&chosen)
        };
        let mut candidates: Vec<_> = (0..widest.unwrap_or(0)).map(joint).collect();
        // Of two places for a fix, one is mostly wrong.
        if versions.len() > 1 && is_fix {
            let alone = versions
                .iter()
                .flat_map(|(location, texts)| texts.iter().map(move |text| (location, &**text)));
            candidates.extend(alone.map(|it| editor.candidate(&[it])));
        }
        Ok(candidates)
    }

    pub(super) fn repair_one_place(
        &mut self,
        technique: Technique,
        base: &Files,
    ) -> Result<(String, Vec<Files>)> {
        let mut places = self.places(base);
        places.retain(|it| {
            technique != Technique::Infill || it.place.kind.is_some_and(|it| it.is_function())
        });
        // The architect's choice counts, and so does what has been edited.
        let changed = self.changed(base);
        let is_chosen = |it: &Location| {
            changed
                .iter()
                .chain(self.plan.edits.iter().map(|it| &it.location))
                .any(|other| other.label() == it.label())
        };
        let first = places
            .iter()
            .position(is_chosen)
            .filter(|_| !self.kind.is_fix() || technique != Technique::Infill);
        first.inspect(|at| places[..=*at].rotate_right(1));
        if !self.kind.is_fix() {
            places.sort_by_key(|it| {
                !is_chosen(it) && !(it.is_test_code() && self.kind == ChangeKind::Feature)
            });
        }
        let labels: Vec<_> = places.iter().take(PLACES).map(Location::label).collect();
        let Some(index) = self.tactics.place(&labels, technique) else {
            return Ok(Default::default());
        };
        let (location, label, failure) = (&places[index], &labels[index], self.failure(base));
        self.team.writer.announce(format!("repairing {label}"), self.change.host);
        let (count, is_short) =
            (self.width(WIDTH), location.place.lines.len() <= MAX_REWRITTEN_LINES);
        // The plan's own prompt has the first failure.
        let news =
            if base.is_empty() && self.kind == ChangeKind::FailingTests { "" } else { &failure };
        let texts = match technique {
            Technique::Infill => {
                let count = self.search.budget.candidates;
                self.editor(base, false).infill(&failure, location, count)?
            }
            Technique::Repair if is_short => {
                let (failure, is_test) = (failure.trim_end(), location.is_test_code());
                let ask = (self.team.prompt)(CrewPrompt::Repair { path: label, failure, is_test })?;
                let messages = self.asking(&[], format!("{}\n\n{ask}", prompts::advice(location)));
                self.editor(base, false).rewrite(
                    messages,
                    location,
                    (count.min(FIRST_WIDTH), true),
                )?
            }
            _ => {
                let ask =
                    prompts::ask_for_replacement(location, "Find the cause of the failure in it.");
                let messages = self.asking(&[], format!("{news}{ask}"));
                self.editor(base, false).replace(messages, location, count)?
            }
        };
        let editor = self.editor(base, false);
        Ok((
            label.clone(),
            texts.iter().map(|text| editor.candidate(&[(location, text)])).collect(),
        ))
    }
}

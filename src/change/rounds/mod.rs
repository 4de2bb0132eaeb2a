//! The rounds of a change's search: their order, and what is done with each one's candidates.

mod proposals;

use std::collections::HashMap;

use anyhow::Result;
use devcrew_common::text::counted;
use devcrew_sandbox::Files;

use super::checker::ChangeChecker;
use super::locate::{self, RankedLocation};
use super::planning::ChangePlan;
use super::prompts::{self, CrewPrompt, Team};
use super::request::ChangeKind;
use super::session::{Change, ChangeLog, Survey};
use super::sources::Location;
use super::tactics::{Round, Tactics, Technique};
use crate::review::{Finding, Severity};
use crate::search::{RepairLoop, RoundResult};

/// How many places the architect sees: for a fix, which is mostly in one, and for anything else.
const PLACES_FOR_A_FIX: usize = 5;
const PLACES: usize = 6;
/// So many replies cost little more than one.
const FIRST_WIDTH: usize = 4;
const WIDTH: usize = 8;
const PARTIAL: &str =
    "the request asks for more than this refactoring; apply it, and ask for the rest";
const UNPROVEN: &str = "no test fails before the change and passes after it; add an example, or give a command with --check";

pub struct Rounds<'a, 't> {
    search: RepairLoop<ChangeChecker<'a>>,
    change: Change<'a>,
    kind: ChangeKind,
    survey: Survey,
    team: &'a mut Team<'t>,
    log: &'a mut dyn ChangeLog,
    tactics: Tactics,
    /// On the project as it was.
    ranked: Vec<RankedLocation>,
    homes: HashMap<String, String>,
    plan: ChangePlan,
    /// Of the project as it was, or of a new test on it.
    first_failure: Option<String>,
    /// Whether the writer has had a say in the best attempt.
    is_models_work: bool,
}

impl<'a, 't> Rounds<'a, 't> {
    pub fn new(
        search: RepairLoop<ChangeChecker<'a>>,
        change: Change<'a>,
        survey: Survey,
        team: &'a mut Team<'t>,
        log: &'a mut dyn ChangeLog,
    ) -> Self {
        let kind = change.progress.kind.unwrap_or_default();
        let first_failure = search.best.failure.clone().filter(|_| search.checker.has_targets());
        let ranked =
            survey.rank(&change, first_failure.as_deref().unwrap_or_default(), &Files::new());
        let (homes, tactics, plan) =
            (Survey::homes(&ranked), Tactics::default(), ChangePlan::default());
        Self {
            search,
            change,
            kind,
            survey,
            team,
            log,
            tactics,
            ranked,
            homes,
            plan,
            first_failure,
            is_models_work: false,
        }
    }

    /// `known` are candidates that need no model, each with where it is from and what it is of.
    pub fn run(mut self, known: Vec<(Technique, String, Files)>) -> Result<Option<String>> {
        let places = self.editable(self.ranked.clone());
        locate::report(&places, self.change.host);
        self.change.progress.looked_at =
            places.iter().take(PLACES_FOR_A_FIX).map(|it| it.location.label()).collect();
        self.log.progressed(&self.change.progress)?;
        let needs_test = self.kind.needs_failing_test() && !self.search.checker.has_targets();
        if !needs_test {
            self.try_known(&known)?;
        }
        if !self.search.is_solved() && !self.kind.is_refactoring() {
            if !self.make_plan(&Files::new(), true)? {
                return Ok(Some("the plan was declined".into()));
            }
            if needs_test {
                // Without one there can be no pass, so it is worth a second try.
                if self.specify(true)? == 0 && self.search.budget.rounds > 0 {
                    self.specify(false)?;
                }
                self.try_known(&known)?;
            }
            if !self.search.is_solved() {
                let candidates = self.write_plan(&Files::new(), FIRST_WIDTH, true)?;
                self.try_candidates(
                    Technique::Candidates,
                    self.plan_label(),
                    candidates,
                    FIRST_WIDTH,
                )?;
            }
        }
        while let Some(round) = self.search.next_round() {
            self.change
                .host
                .detail(format!("round {round} of at most {}", self.search.budget.rounds));
            self.repair()?;
        }
        self.review()?;
        Ok(None)
    }

    fn try_known(&mut self, known: &[(Technique, String, Files)]) -> Result<()> {
        for (technique, subject, files) in known.iter().cloned() {
            // A deletion has no files, and is a change all the same.
            if files.is_empty() {
                self.search.best =
                    self.search.checker.check_files(&files, files.clone(), self.change.host)?;
                self.search.budget.rounds = 0;
                self.keep_best()?;
            } else if !self.search.is_solved() {
                self.try_candidates(technique, subject, vec![files], 1)?;
            }
        }
        self.try_history()
    }

    /// Puts back what a recent commit changed in the likeliest places, one edit at a time.
    fn try_history(&mut self) -> Result<()> {
        let mut candidates = Vec::new();
        for place in self.editable(self.ranked.clone()).iter().take(PLACES) {
            let edits = self.survey.history.iter().filter(|it| it.touches(&place.location));
            let restored = edits
                .filter_map(|it| Some((it.commit.clone()?, it.restored(&self.survey.sources)?)));
            candidates
                .extend(restored.map(|(commit, files)| (place.location.label(), commit, files)));
        }
        for (label, commit, files) in candidates.into_iter().take(self.search.budget.candidates) {
            if !self.search.is_solved()
                && self.search.checker.has_targets()
                && self
                    .try_candidates(Technique::Restoration, label.clone(), vec![files], 1)?
                    .is_better
            {
                self.change.host.notice(format!(
                    "lines of {label} are put back as they were before commit {commit}"
                ));
            }
        }
        Ok(())
    }

    /// One more round, by the technique that has been paying.
    fn repair(&mut self) -> Result<()> {
        use Technique::{Candidates, Infill, Repair, Replacement, Tests};
        let base = self.search.best.edits.clone();
        let is_fixing = self.kind.is_fix() && self.search.checker.has_targets();
        let may_doubt_tests = self.kind.needs_failing_test()
            && self.search.best.broken == 0
            && !self.search.checker.reproducers.is_empty();
        let mut options = match (is_fixing, base.is_empty()) {
            (true, _) if self.search.budget.candidates > 1 => vec![Infill, Replacement, Candidates],
            (true, _) => vec![Replacement, Candidates],
            (_, true) => vec![Candidates],
            _ if self.kind.is_refactoring() => vec![Repair],
            _ => vec![Repair, Candidates],
        };
        options.extend(may_doubt_tests.then_some(Tests));
        let (technique, count) = (self.tactics.technique(&options), self.width(WIDTH));
        let (label, candidates) = match technique {
            Candidates => {
                // A start that breaks nothing may only lack a part.
                let base = if self.search.best.broken == 0 { base } else { Files::new() };
                self.make_plan(&base, false)?;
                (self.plan_label(), self.write_plan(&base, FIRST_WIDTH, false)?)
            }
            Tests => {
                self.specify(false)?;
                self.search.forget_tried();
                let restored =
                    self.survey.history.iter().filter_map(|it| it.restored(&self.survey.sources));
                (
                    self.plan_label(),
                    [base]
                        .into_iter()
                        .filter(|it| !it.is_empty())
                        .chain(restored.take(count))
                        .collect(),
                )
            }
            _ => self.repair_one_place(technique, &base)?,
        };
        let result = self.try_candidates(technique, label, candidates, count)?;
        self.tactics.learn(technique, count, result);
        Ok(())
    }

    fn try_candidates(
        &mut self,
        technique: Technique,
        path: String,
        mut candidates: Vec<Files>,
        asked: usize,
    ) -> Result<RoundResult> {
        let (host, failure) =
            (self.change.host, self.search.best.failure.clone().unwrap_or_default());
        candidates.retain(|it| !it.is_empty());
        let may_be_a_step =
            !self.kind.is_fix() && matches!(technique, Technique::Repair | Technique::Candidates);
        let result = self.search.try_all(candidates, may_be_a_step, host)?;
        if result.is_adopted {
            self.is_models_work |= !matches!(
                technique,
                Technique::Refactoring | Technique::Restoration | Technique::Given
            );
            self.keep_best()?;
        }
        let outcome = if result.is_better { "better" } else { "no better" };
        if !result.is_better && asked > 1 {
            host.notice(format!("{} of {path}: {outcome}", counted(result.tried, "new version")));
        }
        self.log.tried(Round {
            technique,
            path,
            failure,
            candidates: result.tried,
            result: outcome.into(),
            text: None,
        })?;
        Ok(result)
    }

    fn keep_best(&mut self) -> Result<()> {
        let (best, sources) = (&self.search.best, &self.survey.sources);
        let paths = best.files.keys().chain(self.change.progress.removed.keys());
        let originals =
            paths.filter_map(|it| Some((it.clone(), sources.original(it).ok()?))).collect();
        let misgiving = match self.kind {
            _ if self.change.progress.is_partial => Some(PARTIAL),
            _ if best.fixed > 0 => None,
            ChangeKind::NewTests => Some("no new test passes"),
            kind => kind.needs_failing_test().then_some(UNPROVEN),
        };
        self.log.improved(best, originals, misgiving.map(Into::into))
    }

    /// The places that differ in `edits`.
    fn changed(&self, edits: &Files) -> Vec<Location> {
        let sources = &self.survey.sources;
        let in_file = |path: &String| {
            let old = sources.locations(path, &Files::new());
            sources
                .locations(path, edits)
                .into_iter()
                .filter(move |new| old.iter().all(|it| it.text != new.text))
        };
        edits.keys().flat_map(in_file).collect()
    }

    /// Serious findings go back once. A revision is kept only if it solves the change too.
    fn review(&mut self) -> Result<()> {
        let is_proven = self.search.best.fixed > 0 || !self.kind.needs_failing_test();
        let is_due = self.is_models_work && self.search.is_solved() && is_proven;
        let changed = if is_due { self.changed(&self.search.best.edits) } else { Vec::new() };
        let findings = self.log.review(&changed, self.change.host)?;
        let revises = self.search.budget.revises;
        for label in changed.iter().map(Location::label).filter(|_| revises) {
            let serious =
                findings.iter().filter(|it| it.path == label && it.severity >= Severity::High);
            let (findings, base) = (Finding::list(serious), self.search.best.edits.clone());
            let Some(location) = self
                .changed(&base)
                .into_iter()
                .find(|it| it.label() == label && !findings.is_empty())
            else {
                continue;
            };
            self.team.writer.announce(format!("revising {label}"), self.change.host);
            let ask = (self.team.prompt)(CrewPrompt::Revise { path: &label, findings: &findings })?;
            let messages = self.asking(&[], format!("{}\n\n{ask}", prompts::advice(&location)));
            let mut editor = self.editor(&base, true);
            let texts = editor.rewrite(messages, &location, (1, true))?;
            let candidates =
                texts.iter().map(|text| editor.candidate(&[(&location, text)])).collect();
            let is_kept =
                self.try_candidates(Technique::Revision, label.clone(), candidates, 1)?.is_adopted;
            self.change.host.notice(format!(
                "the revision of {label} was {}",
                if is_kept { "kept" } else { "dropped" }
            ));
        }
        Ok(())
    }
}

//! From what each task yielded to how the run ended.

use indexmap::{IndexMap, IndexSet};

use super::output::{FileDigests, TaskOutput};
use super::{HaltReason, Run};
use crate::outcome::{CheckSubject, CheckSummary, CrewSummary, Outcome, TaskSummary, Verdict};

impl Run<'_> {
    pub fn outcome(&self, halt: HaltReason) -> Outcome {
        let built = self.built.take();
        let run_store = self.run_store.borrow();
        let outcome = match built {
            Some(outcome) if self.crew.only_builds() => outcome,
            built => self.sum_up(&run_store.state.outputs, halt, built.unwrap_or_default()),
        };
        let models = self.meter.names();
        Outcome {
            id: run_store.record.id(),
            model: if models.is_empty() { self.job.spec.model.clone() } else { models.join(", ") },
            folder: self.job.folder.path().to_string_lossy().into(),
            record: run_store.record.path().to_string_lossy().into(),
            usage: self.meter.usage(),
            ..outcome
        }
    }

    fn sum_up(&self, outputs: &[TaskOutput], halt: HaltReason, built: Outcome) -> Outcome {
        let run_store = self.run_store.borrow();
        // A check that ran again is given as it ended, and a failure that was mended is none.
        let mut checks = IndexMap::new();
        for output in outputs {
            checks
                .extend(output.checks.iter().map(|check| (identity(output, check), check.clone())));
        }
        let stands = |output: &&TaskOutput| {
            let mut failed = output.checks.iter().filter(|check| !check.passed).peekable();
            failed.peek().is_none() || failed.any(|check| !checks[&identity(output, check)].passed)
        };
        // The first of the worst.
        let worst = outputs.iter().rev().filter(stands).max_by_key(|output| output.verdict);
        let mut verdict = worst.map_or(Verdict::Done, |output| output.verdict);
        let fault = worst.and_then(|it| Some(format!("{}: {}", it.task, it.reason.as_ref()?)));
        let promised: FileDigests = outputs
            .iter()
            .filter(|it| !it.is_pending)
            .flat_map(|it| it.regression_checks.files.clone())
            .collect();
        let now = self.digests(promised.keys());
        let changed = promised
            .keys()
            .find(|path| now.get(*path) != promised.get(*path))
            .filter(|_| verdict.is_good());
        let doubt = halt.or(changed.map(|path| format!("{path} was changed after it was checked")));
        if doubt.is_some() {
            verdict = verdict.max(Verdict::Unverified);
        }
        let reasons: Vec<_> = fault.into_iter().chain(doubt).collect();

        let summary = |name: &String| {
            let verdict = outputs.iter().filter(|it| it.task == *name).map(|it| it.verdict).max();
            let page = run_store.record.path().join(self.page_name(name));
            TaskSummary {
                name: name.clone(),
                verdict,
                page: verdict.map(|_| page.to_string_lossy().into()),
            }
        };
        let files = run_store.journal.written();
        let is_refused = built.applied == Some(false) || outputs.iter().any(|it| it.is_pending);
        Outcome {
            verdict,
            reason: (!reasons.is_empty()).then(|| reasons.join("; ")),
            crew: Some(CrewSummary {
                name: self.crew.name.clone(),
                tasks: self.crew.tasks.iter().map(|task| summary(&task.name)).collect(),
            }),
            applied: (is_refused || (self.job.spec.holds_users_files() && !files.is_empty()))
                .then_some(!is_refused),
            checks: checks.into_values().collect(),
            unchecked: IndexSet::<_>::from_iter(outputs.iter().flat_map(|it| it.unchecked.clone()))
                .into_iter()
                .collect(),
            failing_output: worst.and_then(|output| output.failing_output.clone()),
            files,
            ..built
        }
    }
}

/// The same for each run of one check.
fn identity<'a>(output: &'a TaskOutput, check: &'a CheckSummary) -> (&'a str, &'a str) {
    match &check.subject {
        CheckSubject::Syntax { file } => (file, &check.command),
        CheckSubject::Figures => (&output.task, ""),
        _ => ("", &check.command),
    }
}

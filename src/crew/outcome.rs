//! From what each task yielded to how the run ended.

use indexmap::IndexMap;

use super::output::Output;
use super::run::{Halt, Run};
use crate::event::{CrewSummary, Outcome, Subject, TaskSummary, Verdict};
use crate::workspace::{Files, first_changed};

impl Run<'_> {
    pub fn outcome(&self, halt: Halt) -> Outcome {
        let built = self.built.take();
        let keeper = self.keeper.borrow();
        let outcome = match built {
            Some(outcome) if self.crew.only_builds() => outcome,
            built => self.sum_up(&keeper.state.outputs, halt, built.unwrap_or_default()),
        };
        let models = self.meter.names();
        Outcome {
            id: keeper.record.id(),
            model: if models.is_empty() { self.job.order.model.clone() } else { models.join(", ") },
            folder: self.job.folder.path().to_string_lossy().into(),
            record: keeper.record.path().to_string_lossy().into(),
            usage: self.meter.usage(),
            ..outcome
        }
    }

    fn sum_up(&self, outputs: &[Output], halt: Halt, built: Outcome) -> Outcome {
        let keeper = self.keeper.borrow();
        // The first of the worst.
        let worst = outputs.iter().rev().max_by_key(|output| output.verdict);
        let mut verdict = worst.map_or(Verdict::Done, |output| output.verdict);
        let fault = worst.and_then(|it| Some(format!("{}: {}", it.task, it.reason.as_ref()?)));
        let promised: Files = outputs
            .iter()
            .filter(|it| !it.is_pending)
            .flat_map(|it| it.promises.files.clone())
            .collect();
        let changed = first_changed(&promised, &keeper.project).filter(|_| verdict.is_good());
        let doubt = halt.or(changed.map(|path| format!("{path} was changed after it was checked")));
        if doubt.is_some() {
            verdict = verdict.max(Verdict::Unverified);
        }
        let reasons: Vec<_> = fault.into_iter().chain(doubt).collect();

        let summary = |name: &String| {
            let verdict = outputs.iter().filter(|it| it.task == *name).map(|it| it.verdict).max();
            let page = keeper.record.path().join(self.page_name(name));
            TaskSummary {
                name: name.clone(),
                verdict,
                page: verdict.map(|_| page.to_string_lossy().into()),
            }
        };
        // A check that ran again is given as it ended.
        let mut checks = IndexMap::new();
        for (output, check) in
            outputs.iter().flat_map(|it| it.checks.iter().map(move |check| (it, check)))
        {
            let subject = match &check.subject {
                Subject::Syntax { file } => file,
                Subject::Figures => &output.task,
                _ => "",
            };
            checks.insert((subject, &check.command), check.clone());
        }
        let files = keeper.journal.written();
        let is_refused = built.applied == Some(false) || outputs.iter().any(|it| it.is_pending);
        Outcome {
            verdict,
            reason: (!reasons.is_empty()).then(|| reasons.join("; ")),
            crew: Some(CrewSummary {
                name: self.crew.name.clone(),
                tasks: self.crew.tasks.iter().map(|task| summary(&task.name)).collect(),
            }),
            applied: (is_refused || (self.job.order.holds_users_files() && !files.is_empty()))
                .then_some(!is_refused),
            checks: checks.into_values().collect(),
            files,
            ..built
        }
    }
}

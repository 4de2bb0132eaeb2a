//! From how far a build or a change has come to its verdict.

use anyhow::Result;
use devcrew_sandbox::{Files, first_changed, native_line};

use super::Build;
use crate::crew::plan::Plan;
use crate::crew::run::delivery::SaveResult;
use crate::crew::run::store::RunState;
use crate::event::{Host, Question};
use crate::outcome::{Outcome, Verdict};
use crate::tools::AutoApproveLevel;

impl Build<'_, '_> {
    /// `setback` is why the work was not carried to its end. A change is offered to the user here.
    pub fn finish(&mut self, setback: Option<String>, host: &Host) -> Result<Outcome> {
        let RunState { plan, drafts, findings, test_command, misgiving, .. } =
            self.run_store.state.clone();
        let missing: Vec<_> =
            plan.iter().flat_map(Plan::labels).filter(|it| !drafts.contains_key(it)).collect();
        let is_checked = plan.is_some()
            && self.best.drafts.iter().all(|(label, text)| drafts.get(label) == Some(text))
            && plan
                .iter()
                .flat_map(Plan::labels)
                .all(|label| self.best.drafts.contains_key(&label));
        let (mut verdict, mut reason) = match setback {
            _ if is_checked => self.best.report.verdict(),
            Some(setback) if !missing.is_empty() => (
                Verdict::Failed,
                Some(format!("planned files are missing: {}; {setback}", missing.join(", "))),
            ),
            setback => {
                (if plan.is_some() { Verdict::Unverified } else { Verdict::Failed }, setback)
            }
        };

        if verdict == Verdict::Passed && misgiving.is_some() {
            (verdict, reason) = (Verdict::Unverified, misgiving);
        }

        let (mut files, mut applied) = (self.files.clone(), None);
        if !self.run_store.delivers {
            files.retain(|path, text| {
                is_checked && self.run_store.state.originals.get(path) != Some(text)
            });
            let delivery = self.deliver(&files, verdict, host)?;
            applied = Some(delivery == Ok(true));
            if let Some(obstacle) = delivery.err().filter(|_| is_checked) {
                (verdict, reason) = (Verdict::Failed, Some(obstacle));
            }
        } else if let Some(path) =
            first_changed(&files, &self.run_store.project).filter(|_| verdict == Verdict::Passed)
        {
            (verdict, reason) =
                (Verdict::Unverified, Some(format!("{path} was changed after it was checked")));
        }

        let plan = plan.unwrap_or_default();
        let mut paths: Vec<_> = files.into_keys().collect();
        paths.sort_by_key(|path| {
            plan.labels().iter().position(|it| it == path).unwrap_or(usize::MAX)
        });
        let installer = self.run.job.requirement.conventions.installer.as_ref();
        let activate = installer.filter(|it| {
            !plan.is_change() && self.run_store.project.root().join(&it.folder).exists()
        });
        let activate = activate
            .and_then(|it| it.activate.as_ref())
            .map(|it| format!("{it} && "))
            .unwrap_or_default();
        Ok(Outcome {
            verdict,
            reason,
            applied,
            files: paths,
            checks: self.best.report.summaries(),
            unchecked: self.best.report.unchecked.clone(),
            failing_output: self.best.report.failing_output(),
            run: plan
                .run
                .filter(|_| drafts.contains_key(&plan.entry))
                .map(|run| native_line(&format!("{activate}{run}"))),
            test: test_command.map(|test| native_line(&format!("{activate}{test}"))),
            findings: findings
                .filter(|(_, is_complete)| *is_complete)
                .map(|(findings, _)| findings.len()),
            ..Outcome::default()
        })
    }

    /// Says whether `files` were written, or what other than the user's answer stands in the way.
    fn deliver(
        &mut self,
        files: &Files,
        verdict: Verdict,
        host: &Host,
    ) -> Result<Result<bool, String>> {
        if files.is_empty() {
            let advice = "say more exactly what to change, and where";
            return Ok(Err(format!("the writer changed nothing; {advice}")));
        }
        let (job, passed) = (self.run.job, verdict == Verdict::Passed);
        let may_write = self.run.gate(Some(self.member(1))).rights >= AutoApproveLevel::Writing;
        let folder = job.folder.path().to_string_lossy().into();
        let must_ask = !(job.applies_anyway || passed && may_write);
        let question = must_ask.then_some(Question::Apply { folder, passed });
        Ok(match self.run_store.apply(files, question, host)? {
            SaveResult::Overtaken(paths) => {
                Err(format!("{paths} was edited meanwhile, so nothing was applied"))
            }
            saved => Ok(saved == SaveResult::Yes),
        })
    }
}

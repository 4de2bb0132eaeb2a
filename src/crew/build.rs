//! Runs a crew's tasks in order, and keeps each one's result as soon as it has one.

use anyhow::Result;
use serde_json::json;

use super::conversation::Conversation;
use super::definition::{Kind, Member, Task};
use super::metered::Metered;
use super::plan::Plan;
use super::record::Record;
use super::trial::{self, Files, Trial};
use super::writer::Writer;
use super::{Crew, Job, architect, repair};
use crate::chat::{ChatModel, ContextOverflow, fence};
use crate::event::{Event, Host, Outcome, Verdict};
use crate::review::{Reviewer, Source};
use crate::workspace::Workspace;

impl Crew {
    /// Builds the project and emits [`Event::Finished`]. After an error or an interruption, the
    /// files and the record stay as far as they had come.
    pub fn build(&self, model: &mut dyn ChatModel, job: &Job, host: &Host) -> Result<Outcome> {
        let project = Workspace::open(job.folder.path())?;
        let description = json!({
            "requirement": job.requirement.text,
            "language": job.requirement.language.name,
            "model": model.name(),
            "folder": project.root().to_string_lossy(),
            "checks": job.checks,
        });
        let mut build = Build {
            record: Record::start(&job.runs, description)?,
            model: Metered::new(model, job.temperature),
            job,
            host,
            project,
            planned: None,
            trial: None,
            test_command: None,
            findings: None,
        };
        for task in &self.tasks {
            if let Err(error) = build.run(task, self.member_for(task)) {
                if build.planned.is_some() {
                    let (folder, record) =
                        (job.folder.path().display(), build.record.path().display());
                    host.notice(format!(
                        "the work so far is in {folder}, and its record in {record}"
                    ));
                }
                return Err(error);
            }
        }
        let outcome = build.outcome();
        build.record.set("outcome", &outcome)?;
        host.emit(Event::Finished(outcome.clone()));
        Ok(outcome)
    }
}

struct Build<'a> {
    model: Metered<'a>,
    job: &'a Job,
    host: &'a Host,
    project: Workspace,
    record: Record,
    planned: Option<(Plan, Conversation)>,
    /// Of the files that the project holds.
    trial: Option<Trial>,
    test_command: Option<String>,
    findings: Option<usize>,
}

impl Build<'_> {
    /// A task does nothing if those before it yielded nothing to work on.
    fn run(&mut self, task: &Task, member: &Member) -> Result<()> {
        let (job, host) = (self.job, self.host);
        match &task.kind {
            Kind::Plan(planning) => {
                let assignment = (member, task, planning);
                self.planned =
                    architect::plan(&mut self.model, assignment, &job.requirement, host)?;
                let Some((plan, _)) = &self.planned else { return Ok(()) };
                self.record.set("plan", plan)?;
                self.record.write("plan.md", &plan_page(plan, job))
            }
            Kind::Files(writing) => {
                let Some((plan, conversation)) = &mut self.planned else { return Ok(()) };
                let (model, project) = (&mut self.model, &self.project);
                let mut writer =
                    Writer { model, conversation, member, task, writing, plan, job, project, host };
                let mut trial = Trial::run(writer.draft()?, plan, job, host)?;
                if trial.report.missing.is_empty() {
                    trial = repair::repair(&mut writer, trial, &mut self.record)?;
                }
                self.record.set("checks", trial.summaries())?;
                self.test_command = trial.test_command(job, host)?;
                self.trial = Some(trial);
                Ok(())
            }
            Kind::Findings => self.review(task, member),
        }
    }

    fn review(&mut self, task: &Task, member: &Member) -> Result<()> {
        let (Some((plan, conversation)), Some(trial)) = (&self.planned, &self.trial) else {
            return Ok(());
        };
        let written = plan.sources.iter().filter_map(|it| trial.files.get_key_value(&it.path));
        let sources: Vec<_> =
            written.map(|(path, text)| Source { path: path.clone(), text: text.clone() }).collect();
        if sources.is_empty() {
            return Ok(());
        }
        let reviewer = Reviewer {
            role: member.role.clone(),
            // The writer's turns hold old versions of the code, which would only mislead.
            leading: conversation.pinned().to_vec(),
            persona: format!("{}\n{}", member.persona(), task.ask(&task.description, &[])?),
        };
        let report = match reviewer.review(&mut self.model, &sources, self.host) {
            Err(error) if error.is::<ContextOverflow>() => {
                self.host.notice(format!("there is no review: {error}"));
                return Ok(());
            }
            report => report?,
        };
        self.findings = report.is_complete().then_some(report.findings.len());
        self.record.set("review", &report)?;
        self.record.write("review.md", &report.markdown())
    }

    fn outcome(&self) -> Outcome {
        let plan = self.planned.as_ref().map(|(plan, _)| plan);
        let no_files = Files::new();
        let files = self.trial.as_ref().map_or(&no_files, |trial| &trial.files);
        let (verdict, reason) = match (&self.trial, trial::first_changed(files, &self.project)) {
            (None, _) => {
                (Verdict::Failed, Some("no plan came of it; try again, or another model".into()))
            }
            (Some(trial), Some(path)) if trial.verdict().0 == Verdict::Passed => {
                (Verdict::Unverified, Some(format!("{path} was changed after it was checked")))
            }
            (Some(trial), _) => trial.verdict(),
        };
        let planned = plan.map(Plan::paths).unwrap_or_default().into_iter();
        Outcome {
            verdict,
            reason,
            model: self.model.name().into(),
            folder: self.job.folder.path().to_string_lossy().into(),
            files: planned.filter(|path| self.project.is_file(path)).map(String::from).collect(),
            checks: self.trial.as_ref().map(Trial::summaries).unwrap_or_default(),
            run: plan.filter(|plan| self.project.is_file(&plan.entry)).map(|plan| plan.run.clone()),
            test: self.test_command.clone(),
            findings: self.findings,
            record: self.record.path().to_string_lossy().into(),
            usage: self.model.usage,
        }
    }
}

fn plan_page(plan: &Plan, job: &Job) -> String {
    format!(
        "# Requirement\n\n{}\n\n# Plan\n\n{}\n",
        fence::wrap("text", &job.requirement.text),
        fence::wrap("text", &format!("{plan}\nTests: {}", plan.tests.join(", "))),
    )
}

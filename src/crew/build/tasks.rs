//! The tasks that follow the plan: writing files, and reviewing them.

use anyhow::Result;
use devcrew_engine::chat::ContextOverflow;

use super::bench::Bench;
use super::layout::{Layout, README};
use super::writer::Writer;
use crate::crew::definition::{AgentConfig, Task};
use crate::crew::run::metered::MeteredModel;
use crate::crew::search::Search;
use crate::review::{FindingFilter, Reviewer, SourceText};
use crate::verify;

/// For each part of a file: as many as one revision can attend to.
const MAX_FINDINGS: usize = 3;

/// The task that yields files. Says whether it has them all.
pub fn write(search: &mut Search) -> Result<bool> {
    let Writer { bench: bench @ Bench { plan, requirement, .. }, host, .. } = search.writer;
    let sources: Vec<_> = plan.sources.iter().map(|source| source.label()).collect();
    // The code is settled by the user's examples first, so that the tests are written for code that works.
    for labels in [&sources, &plan.tests].into_iter().filter(|labels| !labels.is_empty()) {
        if !search.draft(labels)? {
            return Ok(false);
        }
        search.settle()?;
        if labels == &sources {
            search.confirm()?;
        }
    }
    search.run_store.state.misgiving = search.misgiving()?;
    if !plan.is_change() {
        let mut drafts = search.best.drafts.clone();
        let test = verify::command_for_people(&search.best.report, &drafts, bench.copies, host)?;
        drafts
            .entry(README.into())
            .or_insert(Layout { plan, requirement }.readme(test.as_deref())?);
        search.run_store.state.test_command = test;
        search.best.drafts = drafts.clone();
        search.save(drafts)?;
    }
    Ok(true)
}

/// The task that yields findings.
pub fn review(
    search: &mut Search,
    task: &Task,
    member: &AgentConfig,
    model: &mut MeteredModel,
) -> Result<()> {
    let Writer { bench, briefing, host, .. } = search.writer;
    if search.run_store.state.findings.is_none() {
        let drafts = bench
            .plan
            .sources
            .iter()
            .map(|it| SourceText::whole(it.label(), &search.best.drafts[&it.label()]));
        let sources: Vec<_> =
            drafts.filter(|it| bench.original(&it.path).as_ref() != Some(&it.text)).collect();
        let reviewer = Reviewer {
            role: member.role.clone(),
            leading: briefing.to_vec(),
            max_findings: MAX_FINDINGS,
            analyses_surprisal: false,
            persona: format!("{}\n{}", member.persona(), task.ask(&task.description, &[])?),
        };
        let mut report = match reviewer.review(model, &sources, host) {
            Err(error) if error.is::<ContextOverflow>() => {
                host.notice(format!("there is no review: {error}"));
                return Ok(());
            }
            report => report?,
        };
        report.sift(&FindingFilter::default());
        search.run_store.record.set("review", &report)?;
        search.run_store.record.write("review.md", &report.markdown())?;
        search.run_store.state.findings = Some((report.findings.clone(), report.is_complete()));
        search.save(search.best.drafts.clone())?;
    }
    let findings = search.run_store.state.findings.clone().map(|(findings, _)| findings);
    search.revise(&findings.unwrap_or_default())
}

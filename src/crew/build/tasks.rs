//! The tasks that follow the plan: writing files, and reviewing them.

use anyhow::Result;

use super::bench::Bench;
use super::layout::{Layout, README};
use super::writer::Writer;
use crate::chat::ContextOverflow;
use crate::crew::definition::{Member, Task};
use crate::crew::run::metered::Metered;
use crate::crew::search::Search;
use crate::review::{Reviewer, Sieve, Source};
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
    search.keeper.state.misgiving = search.misgiving()?;
    if !plan.is_change() {
        let mut drafts = search.best.drafts.clone();
        let test = verify::command_for_people(&search.best.report, &drafts, bench.stage, host)?;
        drafts
            .entry(README.into())
            .or_insert(Layout { plan, requirement }.readme(test.as_deref())?);
        search.keeper.state.test_command = test;
        search.best.drafts = drafts.clone();
        search.save(drafts)?;
    }
    Ok(true)
}

/// The task that yields findings.
pub fn review(
    search: &mut Search,
    task: &Task,
    member: &Member,
    model: &mut Metered,
) -> Result<()> {
    let Writer { bench, briefing, host, .. } = search.writer;
    if search.keeper.state.findings.is_none() {
        let drafts = bench
            .plan
            .sources
            .iter()
            .map(|it| Source::whole(it.label(), &search.best.drafts[&it.label()]));
        let sources: Vec<_> =
            drafts.filter(|it| bench.original(&it.path).as_ref() != Some(&it.text)).collect();
        let reviewer = Reviewer {
            role: member.role.clone(),
            leading: briefing.to_vec(),
            max_findings: MAX_FINDINGS,
            proofreads: false,
            persona: format!("{}\n{}", member.persona(), task.ask(&task.description, &[])?),
        };
        let mut report = match reviewer.review(model, &sources, host) {
            Err(error) if error.is::<ContextOverflow>() => {
                host.notice(format!("there is no review: {error}"));
                return Ok(());
            }
            report => report?,
        };
        report.sift(&Sieve::default());
        search.keeper.record.set("review", &report)?;
        search.keeper.record.write("review.md", &report.markdown())?;
        search.keeper.state.findings = Some((report.findings.clone(), report.is_complete()));
        search.save(search.best.drafts.clone())?;
    }
    let findings = search.keeper.state.findings.clone().map(|(findings, _)| findings);
    search.revise(&findings.unwrap_or_default())
}

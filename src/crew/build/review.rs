//! The task that reviews a plan's files.

use anyhow::Result;
use devcrew_engine::chat::{ContextOverflow, Message};

use crate::crew::definition::PlanTasks;
use crate::crew::run::Run;
use crate::crew::state::store::RunStore;
use crate::event::Host;
use crate::review::{Finding, FindingFilter, Reviewer, SourceText};

/// For each part of a file: as many as one revision can attend to.
const MAX_FINDINGS: usize = 3;

/// The findings on `sources`, unless the record has some. The reviewer reads `leading` first.
pub fn review(
    run: &Run,
    tasks: PlanTasks,
    store: &mut RunStore,
    (sources, leading): (&[SourceText], &[Message]),
    host: &Host,
) -> Result<Vec<Finding>> {
    let reviewer = tasks.review.and_then(|task| Some((task, run.crew.member_for(task)?)));
    if let Some((task, member)) = reviewer.filter(|_| store.state.findings.is_none()) {
        let reviewer = Reviewer {
            role: member.role.clone(),
            leading: leading.to_vec(),
            max_findings: MAX_FINDINGS,
            analyses_surprisal: false,
            persona: format!("{}\n{}", member.persona(), task.ask(&task.description, &[])?),
        };
        let mut report =
            match reviewer.review(&mut run.meter.model_of(member, host)?, sources, host) {
                Err(error) if error.is::<ContextOverflow>() => {
                    host.notice(format!("there is no review: {error}"));
                    return Ok(Vec::new());
                }
                report => report?,
            };
        report.sift(&FindingFilter::default());
        store.record.set("review", &report)?;
        store.record.write("review.md", &report.markdown())?;
        store.state.findings = Some((report.findings.clone(), report.is_complete()));
        store.keep(&run.meter)?;
    }
    Ok(store.state.findings.clone().map(|(findings, _)| findings).unwrap_or_default())
}

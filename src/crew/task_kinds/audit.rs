//! The task that yields findings about the folder's code, outside a build.

use anyhow::Result;
use devcrew_common::text::counted;
use devcrew_engine::chat::{ChatModel, Message, Request};

use crate::change::literal;
use crate::crew::definition::SYSTEM;
use crate::crew::definition::{AuditOptions, Task};
use crate::crew::run::Run;
use crate::crew::state::output::TaskOutput;
use crate::event::{Event, Host};
use crate::outcome::Verdict;
use crate::review::{
    Category, Finding, FindingFilter, FoundBy, ResponseCache, Review, ReviewInputs, Reviewer,
};

const OTHER: &str = "Other";

pub fn findings(run: &Run, task: &Task, audit: &AuditOptions, host: &Host) -> Result<TaskOutput> {
    let (member, title) = (run.crew.member_for(task), audit.title.as_ref().unwrap_or(&task.name));
    let mut model = member.map(|member| run.meter.model_of(member, host)).transpose()?;
    let inputs = ReviewInputs::of_project(&run.folder.copies.borrow().project, host)?;
    // Surprisal analysis finds only bugs.
    let analyses_surprisal =
        audit.categories.is_empty() || audit.categories.contains(&Category::Bug);
    let mut reviewer = Reviewer { analyses_surprisal, ..Reviewer::default() };
    match member {
        Some(member) => {
            reviewer.role = member.role.clone();
            reviewer.persona =
                format!("{}\n{}", member.persona(), task.ask(&task.description, &[])?);
        }
        None => host.emit(Event::Agent { role: "Checks".into(), activity: title.to_lowercase() }),
    }
    let review = Review {
        inputs: &inputs,
        reviewer,
        rules: &audit.rules,
        filter: FindingFilter { categories: audit.categories.clone(), ..FindingFilter::default() },
        proves: false,
        limits: run.job.limits,
        test_command: &|_| Ok(None),
        new_sandbox: run.job.new_sandbox,
        response_cache: &ResponseCache { folder: None },
    };
    let report = review.run(model.as_mut().map(|model| model as &mut dyn ChatModel), host)?;

    let mut sorted = Vec::new();
    for finding in &report.findings {
        sorted.push(heading(
            finding,
            audit,
            model.as_mut().map(|it| it as &mut dyn ChatModel),
            host,
        )?);
    }
    let review_gap = match report.is_complete() {
        false => Some("some code was not reviewed".to_owned()),
        true => inputs.sources.is_empty().then(|| "the folder holds no code to review".into()),
    };
    let blocks = |finding: &&Finding| audit.fail_on.is_some_and(|bar| finding.severity >= bar);
    let (verdict, reason) = match (report.findings.iter().filter(blocks).count(), audit.fail_on) {
        (count @ 1.., Some(bar)) => {
            (Verdict::Failed, Some(format!("{} rated {bar} or worse", counted(count, "finding"))))
        }
        _ if review_gap.is_some() => (Verdict::Unverified, review_gap.clone()),
        _ => (Verdict::Done, None),
    };
    Ok(TaskOutput {
        verdict,
        reason,
        review_gap,
        findings: Some(report.findings.clone()),
        ..TaskOutput::of_text(report.markdown_by(title, &audit.headings, &sorted))
    })
}

fn heading<'a>(
    finding: &Finding,
    audit: &'a AuditOptions,
    model: Option<&mut dyn ChatModel>,
    host: &Host,
) -> Result<&'a str> {
    let stated = match finding.found_by {
        FoundBy::Rule => audit
            .rules
            .iter()
            .find(|it| it.message == finding.message)
            .and_then(|it| it.heading.as_ref()),
        FoundBy::Pattern => audit.secrets_heading.as_ref(),
        _ => None,
    };
    let Some(model) = model.filter(|_| stated.is_none() && !audit.headings.is_empty()) else {
        return Ok(stated.map_or(OTHER, String::as_str));
    };
    let prompt = format!(
        "Headings:\n{}\n\nA reviewer wrote of `{}`: {}\n\nUnder which heading does that belong?",
        audit.headings.join("\n"),
        finding.quote,
        finding.message
    );
    let choices: Vec<_> = audit.headings.iter().map(|it| literal(it)).collect();
    let request = Request {
        messages: vec![Message::system(SYSTEM), Message::user(prompt)],
        grammar: Some(format!("start: {}", choices.join(" | "))),
        temperature: Some(0.0),
        ..Request::default()
    };
    let chosen = model.reply(&request, &host.muted())?.text;
    Ok(audit.headings.iter().find(|it| **it == chosen).map_or(OTHER, String::as_str))
}

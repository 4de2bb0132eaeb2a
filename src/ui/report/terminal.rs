//! A run's report as text.

use console::{Alignment, pad_str, style};
use devcrew_common::text::{counted, printable, printable_line};

use super::duration;
use crate::crew::{ReportFile, RunReport, TimelineAction, TimelineSpan, TokenCost};
use crate::ui::summary;

const BAR_COLUMNS: usize = 20;
const LABEL_COLUMNS: usize = 32;

pub fn report(report: &RunReport) -> String {
    let RunReport { id, status, crew, started, model, folder, .. } = report;
    let reason = report.reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
    let mut text =
        format!("{}\n", style(printable_line(&format!("Run {id}, {status}{reason}"))).bold());
    let usage = summary::usage(&report.usage);
    for (name, value) in
        [("Crew", crew), ("Started", started), ("Folder", folder), ("Model", model), ("", &usage)]
    {
        text += &format!("  {name:<9}{}\n", printable_line(value));
    }
    text += &indented(&report.gaps.join("\n"), 2);

    let mut section = |title: &str, body: String| {
        if !body.is_empty() {
            text += &format!("\n{}\n{body}", style(printable_line(title)).bold());
        }
    };
    section("Goal", indented(&report.goal, 2));
    section("Plan", indented(report.plan.as_deref().unwrap_or_default(), 2));
    section("Timeline", report.timeline.iter().map(|it| span(it, report.seconds)).collect());
    for result in &report.results {
        section(&format!("Task {}: {}", result.task, result.verdict), indented(&result.text, 2));
    }
    section("Files", report.files.iter().map(file).collect());
    section("Diff", summary::diff(&report.diff));
    section("Checks", report.checks.iter().map(check).collect());
    section("Examples not checked", indented(&report.unchecked.join("\n"), 2));
    let findings = report.review.iter().flat_map(|review| {
        let findings = review.findings.iter().map(|it| it.finding.text() + "\n");
        review.remark.iter().map(|it| indented(it, 2)).chain(findings)
    });
    section("Findings", findings.collect());
    section("Speed and cache", chart(&report.costs));
    text
}

fn indented(text: &str, columns: usize) -> String {
    let line = |line: &str| format!("{:columns$}{line}", "").trim_end().to_owned() + "\n";
    printable(text).lines().map(line).collect()
}

/// The stretch from `start` to `end` of a scale that ends at `whole`.
fn bar(start: f64, end: f64, whole: f64) -> String {
    let column = |value: f64| (value / whole * BAR_COLUMNS as f64).round() as usize;
    let first = column(start).min(BAR_COLUMNS - 1);
    let last = column(end).max(first + usize::from(end > start));
    (0..BAR_COLUMNS).map(|at| if (first..last).contains(&at) { '█' } else { '·' }).collect()
}

fn span(span: &TimelineSpan, whole: f64) -> String {
    let TimelineSpan { role, activity, start, seconds, .. } = span;
    let (bar, time) = (bar(*start, start + seconds, whole), duration(*seconds));
    let role = style(printable_line(role)).cyan();
    let actions =
        span.actions.iter().map(|it| format!("{:1$}{2}\n", "", BAR_COLUMNS + 18, action(it)));
    format!("  {bar} {time:>11}  {role}: {}\n", printable_line(activity))
        + &actions.collect::<String>()
}

fn action(action: &TimelineAction) -> String {
    let mark = action.passed.map(|passed| format!("{}: ", summary::mark(passed)));
    mark.unwrap_or_default() + &printable_line(&action.about)
}

fn check(check: &TimelineAction) -> String {
    format!("  {}\n{}", action(check), indented(&check.output, 6))
}

fn file(ReportFile { path, text, note, .. }: &ReportFile) -> String {
    let size = text.as_ref().map(|text| counted(text.lines().count(), "line"));
    let notes: Vec<_> = size.as_deref().into_iter().chain(note.as_deref()).collect();
    format!("  {} ({})\n", printable_line(path), notes.join(", "))
}

fn chart(costs: &[TokenCost]) -> String {
    let fastest = costs.iter().map(|it| it.speed).fold(0.0, f64::max);
    let row = |TokenCost { label, speed, usage, .. }: &TokenCost| {
        let (cached, all) = (usage.cached_tokens, usage.prompt_tokens);
        format!(
            "  {} {} {speed:5.1} tokens/s  {} {cached} of {all} reused\n",
            pad_str(&printable_line(label), LABEL_COLUMNS, Alignment::Left, Some("…")),
            bar(0.0, *speed, fastest),
            bar(0.0, cached as f64, all as f64),
        )
    };
    costs.iter().map(row).collect()
}

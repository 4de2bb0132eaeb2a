//! The tool that reports what runs have cost, from their records. Nothing is sent anywhere.

use anyhow::Result;
use devcrew_common::TokenUsage;
use devcrew_common::text::{counted, printable_line};
use serde_json::Value;

use super::Run;
use crate::crew::state::RunState;
use crate::crew::stored_runs::StoredRun;
use crate::event::ToolEffect;
use crate::outcome::CheckSummary;
use crate::tools::Tool;

const EARLIER_RUNS: usize = 5;

pub fn tool<'a>(run: &'a Run) -> Tool<'a> {
    let about = "Report the time, tokens and checks of the latest runs in this folder.";
    Tool::new("run_telemetry", about, &[], ToolEffect::Read, |_, host| {
        let (spec, run_store) = (&run.job.spec, run.folder.store.borrow());
        let earlier = StoredRun::latest(&run.job.runs, host);
        let earlier =
            earlier.filter(|it| it.spec.folder == spec.folder && it.id != run_store.record.id());
        let mut sections = Vec::new();
        for stored in earlier.take(EARLIER_RUNS) {
            let record = stored.record()?;
            let state = RunState::of(&record)?;
            let status = serde_json::to_value(stored.status)?;
            let title = format!(
                "Run {}: {}, {}",
                stored.id,
                stored.spec.crew_name(),
                status.as_str().unwrap_or_default()
            );
            let checks: Vec<Value> = record.get("checks")?.unwrap_or_default();
            let checks =
                checks.into_iter().filter_map(|it| serde_json::from_value(it).ok()).collect();
            sections.push(section(&title, &stored.spec.model, &state, checks));
        }
        let checks = run_store.state.outputs.iter().flat_map(|it| it.checks.clone()).collect();
        sections.push(section("This run, so far", &spec.model, &run_store.state, checks));
        Result::<_>::Ok(sections.join("\n"))
    })
}

fn section(title: &str, model: &str, state: &RunState, checks: Vec<CheckSummary>) -> String {
    let passed = checks.iter().filter(|check| check.passed).count();
    let mut text = format!(
        "## {}\n\n{} gave {}. {passed} of {} passed.",
        printable_line(title),
        printable_line(model),
        counted(state.replies as usize, "answer"),
        counted(checks.len(), "check"),
    );
    if !state.rounds.is_empty() {
        text += &format!(" The search took {}.", counted(state.rounds.len(), "round"));
    }
    text += "\n\n| Task | Verdict | Model time, s | Prompt tokens | From the cache | Tokens written | Tokens/s |\n|---|---|---|---|---|---|---|\n";
    let metered =
        state.outputs.iter().filter(|it| it.usage.generated_tokens > 0 || !it.checks.is_empty());
    text.extend(
        metered.map(|it| row(&printable_line(&it.task), &it.verdict.to_string(), &it.usage)),
    );
    text + &row("all", "", &state.usage)
}

fn row(name: &str, verdict: &str, usage: &TokenUsage) -> String {
    let TokenUsage { prompt_tokens, cached_tokens, generated_tokens, decode_s, seconds, .. } =
        *usage;
    let speed = if decode_s > 0.0 {
        format!("{:.1}", generated_tokens as f64 / decode_s)
    } else {
        String::new()
    };
    format!(
        "| {name} | {verdict} | {seconds:.1} | {prompt_tokens} | {cached_tokens} | {generated_tokens} | {speed} |\n"
    )
}

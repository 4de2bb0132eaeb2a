//! The wording of what a reply cost and of how a build ended.

use console::{StyledObject, style};

use crate::event::{Outcome, Usage, Verdict};
use crate::text::{counted, printable, printable_line, shell_word};

pub fn usage(usage: &Usage) -> String {
    let speed = |tokens: usize, seconds: f64| match tokens {
        1.. if seconds > 0.0 => format!(" at {:.1} tokens/s", tokens as f64 / seconds),
        _ => String::new(),
    };
    let fresh = usage.prompt_tokens.saturating_sub(usage.cached_tokens);
    let cached = match usage.cached_tokens {
        0 => String::new(),
        tokens => format!(", reused {tokens}"),
    };
    format!(
        "wrote {}{}; read {fresh}{}{cached}",
        counted(usage.generated_tokens, "token"),
        speed(usage.generated_tokens, usage.decode_s),
        speed(fresh, usage.prefill_s),
    )
}

pub fn mark(passed: bool) -> StyledObject<&'static str> {
    if passed { style("ok").green() } else { style("failed").red() }
}

pub fn outcome(outcome: &Outcome) -> String {
    let verdict = match outcome.verdict {
        Verdict::Passed => style("Build passed").green(),
        Verdict::Failed => style("Build failed").red(),
        Verdict::Unverified => style("Build unverified").yellow(),
    };
    let reason = outcome.reason.as_ref().map(|reason| format!(": {}", printable(reason)));
    let mut text = format!("{}{}\n", verdict.bold(), reason.unwrap_or_default());
    let mut row = |name: &str, value: &str| text += &format!("  {name:<8}{value}\n");

    row("Folder", &printable_line(&outcome.folder));
    if !outcome.files.is_empty() {
        row("Files", &printable_line(&outcome.files.join(", ")));
    }
    for check in &outcome.checks {
        row("Check", &format!("{}: {}", mark(check.passed), printable_line(&check.command)));
    }
    row("Review", &outcome.findings.map_or("not completed".into(), |n| counted(n, "finding")));
    row("Record", &printable_line(&outcome.record));
    let (model, seconds) = (printable_line(&outcome.model), outcome.usage.seconds);
    row("Model", &format!("{model}, {seconds:.0} s: {}", usage(&outcome.usage)));
    if let Some(run) = &outcome.run {
        let folder = shell_word(&outcome.folder);
        row("Run it", &style(printable_line(&format!("cd {folder} && {run}"))).bold().to_string());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::CheckSummary;

    #[test]
    fn the_summary_gives_the_verdict_and_how_to_run_the_result() {
        let text = outcome(&Outcome {
            verdict: Verdict::Failed,
            reason: Some("a check fails".into()),
            model: "tiny".into(),
            folder: "my app".into(),
            files: vec!["a.py".into(), "b\n.py".into()],
            checks: vec![CheckSummary { command: "python3 -m unittest".into(), passed: false }],
            run: Some("python3 a.py".into()),
            findings: Some(1),
            record: "my app/.devcrew".into(),
            usage: Usage {
                prompt_tokens: 150,
                cached_tokens: 50,
                generated_tokens: 30,
                passes: 30,
                prefill_s: 2.0,
                decode_s: 4.0,
                seconds: 6.0,
            },
        });
        let expected = "\
Build failed: a check fails
  Folder  my app
  Files   a.py, b\\n.py
  Check   failed: python3 -m unittest
  Review  1 finding
  Record  my app/.devcrew
  Model   tiny, 6 s: wrote 30 tokens at 7.5 tokens/s; read 100 at 50.0 tokens/s, reused 50
  Run it  cd 'my app' && python3 a.py
";
        assert_eq!(console::strip_ansi_codes(&text), expected);
    }

    #[test]
    fn no_speed_is_claimed_for_no_work() {
        assert_eq!(usage(&Usage::default()), "wrote 0 tokens; read 0");
    }
}

//! The wording of what a reply cost and of how a run ended.

use console::{StyledObject, style};
use devcrew_common::TokenUsage;
use devcrew_common::paths::slashed;
use devcrew_common::text::{counted, printable, printable_line, shell_word};

use crate::event::PlaceRank;
use crate::outcome::{CheckSubject, CheckSummary, Outcome, Verdict};

pub fn usage(usage: &TokenUsage) -> String {
    let speed = |tokens: usize, seconds: f64| match tokens {
        // One token's time is all overhead.
        2.. if seconds > 0.0 => format!(" at {:.1} tokens/s", tokens as f64 / seconds),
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

/// What was checked, in plain words.
pub fn check(check: &CheckSummary) -> String {
    printable_line(&check.to_string())
}

pub fn place(PlaceRank { path, symbol, first_line, score, signals, .. }: &PlaceRank) -> String {
    let signals = format!("{signals:?}").to_lowercase();
    printable_line(&format!("{score:5.2}  {path}:{first_line} {symbol} {signals}"))
}

/// What a line of a unified diff is, in a word that serves as a class in HTML.
pub fn diff_kind(line: &str) -> &'static str {
    match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => "names",
        [b'+', ..] => "added",
        [b'-', ..] => "removed",
        [b'@', ..] => "hunk",
        _ => "kept",
    }
}

/// A unified diff, in colour where standard output takes it.
pub fn diff(patch: &str) -> String {
    let paint = |line: &str| {
        let text = style(printable(line).into_owned());
        let text = match diff_kind(line) {
            "names" => text.bold(),
            "added" => text.green(),
            "removed" => text.red(),
            "hunk" => text.cyan(),
            _ => text,
        };
        format!("{text}\n")
    };
    patch.lines().map(paint).collect()
}

pub fn heading(work: &str, verdict: Verdict, reason: Option<&str>) -> String {
    let verdict = match verdict {
        Verdict::Done => style(format!("{work} is done; no test checked its work")),
        Verdict::Passed => style(format!("{work} passed")).green(),
        Verdict::Failed => style(format!("{work} failed")).red(),
        Verdict::Unverified => style(format!("{work} unverified")).yellow(),
    };
    let reason = reason.map(|reason| format!(": {}", printable(reason)));
    format!("{}{}\n", verdict.bold(), reason.unwrap_or_default())
}

pub fn row(name: &str, value: &str) -> String {
    styled_row(name, &printable_line(value))
}

/// `value` is printable but for our own colours.
fn styled_row(name: &str, value: &str) -> String {
    format!("  {name:<9}{value}\n")
}

/// A row for each check, one for all that are of sound syntax, and one for each example left out.
pub fn checks(checks: &[CheckSummary], unchecked: &[String]) -> String {
    let (well_formed, mut others): (Vec<_>, Vec<_>) = checks
        .iter()
        .partition(|it| it.passed && matches!(it.subject, CheckSubject::Syntax { .. }));
    others.dedup();
    let syntax = match well_formed[..] {
        [] => None,
        [only] => Some(check(only)),
        _ => Some(format!("syntax of {}", counted(well_formed.len(), "file"))),
    };
    let all = syntax
        .map(|it| (true, it))
        .into_iter()
        .chain(others.iter().map(|it| (it.passed, check(it))));
    let rows =
        all.map(|(passed, about)| styled_row("Check", &format!("{}: {about}", mark(passed))));
    let left_out =
        unchecked.iter().map(|it| row("Check", &format!("not checked: the example {it}")));
    rows.chain(left_out).collect()
}

pub fn failing_output(output: Option<&str>) -> String {
    let names = ["Output"].into_iter().chain(std::iter::repeat(""));
    names.zip(output.unwrap_or_default().lines()).map(|(name, line)| row(name, line)).collect()
}

pub fn outcome(outcome: &Outcome) -> String {
    let work = match (&outcome.crew, outcome.applied) {
        (Some(crew), _) => format!("Crew {}", printable_line(&crew.name)),
        (None, Some(_)) => "Change".into(),
        (None, None) => "Build".into(),
    };
    let mut text = match outcome.verdict {
        Verdict::Passed if outcome.applied == Some(false) => {
            format!(
                "{}\n",
                style(format!("{work} passed its checks, and is not applied")).yellow().bold()
            )
        }
        verdict => heading(&work, verdict, outcome.reason.as_deref()),
    };
    if outcome.crew.is_none() || !outcome.files.is_empty() {
        text += &row("Folder", &outcome.folder);
    }
    if !outcome.files.is_empty() {
        text += &row("Files", &outcome.files.join(", "));
    }
    text += &checks(&outcome.checks, &outcome.unchecked);
    text += &failing_output(outcome.failing_output.as_deref());
    for (name, items) in [("Looked", &outcome.looked_at), ("Tried", &outcome.tried)] {
        let names = [name].into_iter().chain(std::iter::repeat(""));
        text.extend(names.zip(items).map(|(name, item)| row(name, item)));
    }
    let mut row = |name: &str, value: &str| text += &styled_row(name, value);
    match &outcome.crew {
        None => row(
            "Review",
            &outcome.findings.map_or("not completed".into(), |n| counted(n, "finding")),
        ),
        Some(crew) => {
            for task in &crew.tasks {
                let verdict = task.verdict.map_or("not run".into(), |it| it.to_string());
                row("Task", &printable_line(&format!("{}: {verdict}", task.name)));
            }
        }
    }
    row("Record", &printable_line(&outcome.record));
    let (model, seconds) = (printable_line(&outcome.model), outcome.usage.seconds);
    if outcome.crew.is_none() || outcome.usage.prompt_tokens > 0 {
        row("Model", &format!("{model}, {seconds:.0} s"));
        row("", &usage(&outcome.usage));
    }
    match outcome.applied {
        Some(true) => {
            row("Applied", &format!("yes; to take it back: devcrew-local undo {}", outcome.id))
        }
        Some(false) if outcome.files.is_empty() && outcome.crew.is_none() => row("Applied", "no"),
        Some(false) => {
            row("Applied", &format!("no; to take it up again: devcrew-local resume {}", outcome.id))
        }
        None => {}
    }
    if !outcome.tried.is_empty() {
        row("Next", &format!("give it a hint: devcrew-local resume {} --note \"...\"", outcome.id));
    }
    let folder = shell_word(&slashed(&outcome.folder));
    let ran = outcome.checks.iter().any(|it| it.passed && it.subject == CheckSubject::Example);
    let doubt = if ran { "" } else { "  # not seen to work" };
    for (name, command, note) in [("Test it", &outcome.test, ""), ("Run it", &outcome.run, doubt)] {
        if let Some(command) = command {
            let line = printable_line(&format!("cd {folder} && {command}"));
            row(name, &format!("{}{note}", style(line).bold()));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_summary_gives_the_verdict_and_how_to_run_the_result() {
        let checked = |subject, passed| CheckSummary { subject, command: "make".into(), passed };
        let text = outcome(&Outcome {
            verdict: Verdict::Failed,
            reason: Some("a check fails".into()),
            crew: None,
            applied: None,
            id: "1".into(),
            model: "tiny".into(),
            folder: "my app".into(),
            files: vec!["a.py".into(), "b\n.py".into()],
            checks: vec![
                checked(CheckSubject::Syntax { file: "a.py".into() }, true),
                checked(CheckSubject::Syntax { file: "b.py".into() }, true),
                checked(CheckSubject::Tests { file: "b.py".into(), tests_passed: 3 }, true),
                checked(CheckSubject::User, false),
            ],
            unchecked: vec!["`f(x)`: it has no value".into()],
            looked_at: Vec::new(),
            tried: Vec::new(),
            failing_output: Some("make: no rule\n\u{7}".into()),
            test: Some("python3 -m unittest b.py".into()),
            run: Some("python3 a.py".into()),
            findings: Some(1),
            record: "my app/.devcrew".into(),
            usage: TokenUsage {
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
  Folder   my app
  Files    a.py, b\\n.py
  Check    ok: syntax of 2 files
  Check    ok: tests in b.py (3 passed)
  Check    failed: your check `make`
  Check    not checked: the example `f(x)`: it has no value
  Output   make: no rule
           \\u{7}
  Review   1 finding
  Record   my app/.devcrew
  Model    tiny, 6 s
           wrote 30 tokens at 7.5 tokens/s; read 100 at 50.0 tokens/s, reused 50
  Test it  cd 'my app' && python3 -m unittest b.py
  Run it   cd 'my app' && python3 a.py  # not seen to work
";
        assert_eq!(console::strip_ansi_codes(&text), expected);
    }

    #[test]
    fn no_speed_is_claimed_for_no_work() {
        assert_eq!(usage(&TokenUsage::default()), "wrote 0 tokens; read 0");
    }
}

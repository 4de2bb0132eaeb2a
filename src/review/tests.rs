use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::chat::scripted::{ScriptedModel, check_grammar};
use crate::chat::seeded;

const CODE: &str = "\
def total(items):
    result = 0
    for item in items:
        result += 1
    return result

def size(items):
    result = 0
    result = 0
    return result
";

fn entry(citation: &str, problem: &str, severity: &str) -> String {
    format!(
        "Code: {citation}\nProblem: {problem}\nCategory: bug\nSeverity: {severity}\nFix: Mend it."
    )
}

fn review(model: &mut ScriptedModel, text: &str) -> Result<Report> {
    let source = Source { path: "a.py".into(), text: text.into() };
    Reviewer::default().review(model, &[source], &Host::silent())
}

fn review_with(entries: &[String]) -> Result<Report> {
    review(&mut ScriptedModel::new([entries.join("\n\n")]), CODE)
}

fn lines(report: &Report) -> Vec<usize> {
    report.findings.iter().map(|finding| finding.line).collect()
}

fn split(text: &str, budget: usize) -> Vec<Part<'_>> {
    parts::split(text, budget, &ScriptedModel::new([""]), &Host::silent()).unwrap()
}

#[test]
fn findings_come_worst_first_at_their_lines_and_once_each() {
    let report = review_with(&[
        entry("`def size(items):`", "No docstring.", "low"),
        entry("`result += 1`", "it counts", "medium"),
        entry("`result += 1`", "It counts.", "high"),
        "No other problems found.".into(),
    ])
    .unwrap();
    assert_eq!(lines(&report), [4, 7]);
    assert_eq!(
        json!(report.findings[0]),
        json!({"path": "a.py", "line": 4, "quote": "result += 1", "severity": "high",
               "category": "bug", "message": "It counts.", "suggestion": "Mend it."})
    );
    assert!(report.is_complete() && report.usage.generated_tokens > 0);
}

#[test]
fn a_repeated_line_is_told_apart() {
    for (citation, line) in [
        ("`result = 0`\nAfter: `def total(items):`", 2),
        ("`result = 0`\nAfter: `def size(items):`", 8),
        ("`result = 0`\nAfter: `def size(items):`, occurrence 2", 9),
        ("`return result`\nAfter: `def size(items):`", 10),
    ] {
        assert_eq!(lines(&review_with(&[entry(citation, "Wrong.", "low")]).unwrap()), [line]);
    }
}

#[test]
fn the_grammar_forbids_invented_ambiguous_and_endless_findings() {
    let numbered = |n| entry("`result += 1`", &format!("Fault {n}."), "low");
    for entries in [
        vec![entry("`result += item`", "Wrong.", "low")],
        vec![entry("`result = 0`", "Which one?", "low")],
        vec![entry("`result += 1`", "Wrong.", "awful")],
        vec![entry("`result += 1`", &"long ".repeat(61), "low")],
        (0..=form::MAX_FINDINGS).map(numbered).collect(),
    ] {
        assert!(review_with(&entries).unwrap_err().to_string().contains("forbids"), "{entries:?}");
    }
    let report = review_with(&[entry("`result += 1`", &"long ".repeat(60), "low")]).unwrap();
    assert!(report.findings[0].message.ends_with("long…"));
}

#[test]
fn nothing_found_is_a_complete_review_and_a_blank_file_needs_no_reply() {
    let report = review_with(&[form::NOTHING.into()]).unwrap();
    assert_eq!(console::strip_ansi_codes(&report.text()), "No findings in 1 file.\n");
    let mut model = ScriptedModel::new([form::NOTHING]);
    assert!(review(&mut model, " \n\n").unwrap().is_complete() && model.requests.is_empty());
}

#[test]
fn the_list_ends_where_the_model_starts_it_again() {
    let first = entry("`result += 1`", "It counts.", "high");
    let second = entry("`result += 1`", "It counts. It is slow too.", "low");
    // A reply that went on would fail the grammar.
    let report = review_with(&[second, first.clone(), first, "never reached".into()]).unwrap();
    assert!(report.is_complete() && report.findings.len() == 2);
}

#[test]
fn a_cut_off_or_looping_reply_keeps_its_whole_findings_and_is_not_clean() {
    let text = entry("`result += 1`", "It counts.", "high")
        + "\n\n"
        + &entry("`def size(items):`", "Wrong.", "low");
    for (stop, reason) in [(Stop::Length, "cut off"), (Stop::Loop, "repeating")] {
        let mut model = ScriptedModel::new([""; 0]).then(&text[..text.len() - 3], stop);
        let report = review(&mut model, CODE).unwrap();
        assert_eq!(lines(&report), [4]);
        assert!(
            report.skipped[0].reason.starts_with("lines 1-10")
                && report.skipped[0].reason.contains(reason)
        );
        assert!(report.text().contains("incomplete") && report.markdown().contains("## Skipped"));
        assert_eq!(report.sarif()["runs"][0]["invocations"][0]["executionSuccessful"], false);
    }
}

#[test]
fn a_large_file_is_read_in_parts_that_begin_at_definitions() {
    let text: String =
        (0..400).map(|n| format!("def f{n}(x):\n    y = {n}\n\n    return x / {n}\n\n")).collect();
    let parts = split(&text, PART_TOKENS);
    assert!(parts.len() > 2 && parts.iter().all(|part| part.lines[0].starts_with("def ")));

    let mut replies = vec![form::NOTHING.to_owned(); parts.len() - 1];
    replies.push(entry("`return x / 399`", "Wrong.", "high"));
    assert_eq!(lines(&review(&mut ScriptedModel::new(replies), &text).unwrap()), [1999]);
}

#[test]
fn a_line_past_the_context_is_skipped_and_a_tiny_context_is_an_error() {
    let text = format!("a = 1\n{}\nb = 2\n", "x".repeat(100_000));
    let mut model = ScriptedModel::new([form::NOTHING; 2]);
    let report = review(&mut model, &text).unwrap();
    assert_eq!(report.skipped[0].reason, "line 2: too long for the context; raise --context");
    assert_eq!((report.skipped.len(), model.remaining()), (1, 0));

    model.context = 100;
    assert!(review(&mut model, CODE).unwrap_err().is::<ContextOverflow>());
}

#[test]
fn a_crew_keeps_its_prefix_and_code_stays_inside_its_fence() {
    let leading = vec![Message::system("A crew."), Message::user("The plan.")];
    let reviewer = Reviewer {
        role: "QA".into(),
        leading,
        persona: "You are strict.".into(),
        ..Reviewer::default()
    };
    let source = Source { path: "a.md".into(), text: "```\n{{ <b> }}\n```\n".into() };
    let mut model = ScriptedModel::new([form::NOTHING]);
    reviewer.review(&mut model, &[source], &Host::silent()).unwrap();
    let [system, user] = &model.requests[0].messages[..] else { panic!("roles must alternate") };
    assert_eq!(system.content, "A crew.");
    assert!(user.content.starts_with("The plan.\n\nYou are strict.\n\nReview"));
    assert!(user.content.contains("File a.md:\n````\n```\n{{ <b> }}\n```\n````\n"));
}

#[test]
fn markup_and_escapes_stay_text_in_every_format() {
    let finding = Finding {
        path: "my `a`#.py".into(),
        line: 3,
        quote: "print('\x1b[2J')".into(),
        severity: Severity::Medium,
        category: Category::Style,
        message: "`a[0]` hides <img> and ![x](y) in {0}".into(),
        suggestion: "Drop ` <b>".into(),
    };
    let report =
        Report { findings: vec![finding], reviewed: vec!["a".into()], ..Report::default() };
    let text = r"my `a`#.py:3: medium (style): `a[0]` hides <img> and ![x](y) in {0}
     3 | print('\u{1b}[2J')
    fix: Drop ` <b>

1 finding in 1 file.
";
    assert_eq!(console::strip_ansi_codes(&report.text()), text);
    let markdown = r"# Review

1 finding in 1 file.

## `` my `a`#.py:3 ``: medium (style)

    print('\u{1b}[2J')

**Problem:** `a[0]` hides \<img\> and !\[x\](y) in {0}

**Fix:** Drop \` \<b\>
";
    assert_eq!(report.markdown(), markdown);
    let result = &report.sarif()["runs"][0]["results"][0];
    assert_eq!((&result["ruleId"], &result["level"]), (&json!("style"), &json!("warning")));
    assert_eq!(
        result["message"]["text"],
        "`a[0]` hides <img> and ![x] (y) in {{0}}\nFix: Drop ` <b>"
    );
    let location = &result["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "my%20%60a%60%23.py");
    assert_eq!(location["region"]["startLine"], 3);
}

/// Lines that repeat, and that hold what is special to the grammar or to the form.
fn awkward_text() -> impl Strategy<Value = String> {
    let line = r#"[ \t]{0,2}(a|b|\}|Problem: a|a`, occurrence 2|x{170}[ab]|["\\`/|<>é😀\x1b\x7f\u{85}\r ]{0,5})"#;
    prop::collection::vec(line, 1..12).prop_map(|lines| lines.join("\n"))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..seeded::config() })]

    #[test]
    fn parts_hold_every_line_once_and_fit(text in awkward_text(), budget in 1..60usize) {
        let mut read = Vec::new();
        for part in split(&text, budget) {
            let tokens: usize = part.lines.iter().map(|line| line.len().div_ceil(4) + 1).sum();
            prop_assert!(tokens <= budget || part.lines.len() == 1);
            read.extend((part.offset..).zip(part.lines));
        }
        let code = |(_, line): &(usize, &str)| !line.trim().is_empty();
        read.retain(code);
        prop_assert_eq!(read, text.lines().enumerate().filter(code).collect::<Vec<_>>());
    }

    #[test]
    fn every_line_can_be_cited_and_no_other(text in awkward_text()) {
        let lines: Vec<&str> = text.lines().collect();
        let mut cited = Vec::new();
        for part in split(&text, PART_TOKENS) {
            let form = Form::new("a", &part);
            let citations: Vec<_> = form.citations.keys().map(|text| &text["Code: ".len()..]).collect();
            for citations in citations.chunks(form::MAX_FINDINGS) {
                let entries: Vec<_> = citations.iter().map(|text| entry(text, "Wrong.", "low")).collect();
                check_grammar(&form.grammar(form::MAX_FINDINGS), &entries.join("\n\n"), true).unwrap();
                for finding in form.read(&entries.join("\n\n"), true) {
                    prop_assert!(lines[finding.line - 1].trim().starts_with(&finding.quote));
                    cited.push(finding.line);
                }
            }
        }
        cited.sort_unstable();
        let code: Vec<_> = (1..=lines.len()).filter(|line| !lines[line - 1].trim().is_empty()).collect();
        prop_assert_eq!(cited, code);
    }
}

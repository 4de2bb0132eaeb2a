//! From a text to its parts, and from replies to findings.

use devcrew_engine::chat::scripted::check_grammar;
use devcrew_engine::chat::{ContextOverflow, Message, Request, StopReason};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::review::chunks::{Chunk, Splitter};
use crate::review::grammar::FindingGrammar;
use crate::review::reviewer::PART_TOKENS;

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

fn review_source(model: &mut ScriptedModel, source: SourceText) -> Result<ReviewReport> {
    let mut report = Reviewer::default().review(model, &[source], &Host::silent())?;
    report.sift(&FindingFilter::default());
    Ok(report)
}

fn review(model: &mut ScriptedModel, text: &str) -> Result<ReviewReport> {
    review_source(model, SourceText::whole("a.py", text))
}

fn review_with(entries: &[String]) -> Result<ReviewReport> {
    review(&mut insisting(entries), CODE)
}

fn split(source: &SourceText, budget: usize) -> Vec<Chunk<'_>> {
    Splitter::new(source).split(budget, &ScriptedModel::new([""]), &Host::silent()).unwrap()
}

/// `count` functions of five lines, each of which uses the first.
fn functions(count: usize) -> String {
    (0..count).map(|n| format!("def f{n}(x):\n    y = f0({n})\n\n    return x / {n}\n\n")).collect()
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
        json!({"path": "a.py", "line": 4, "column": 9, "quote": "result += 1", "severity": "high",
               "category": "bug", "message": "It counts.", "suggestion": "Replace the line with `mend()`.",
               "fix": "mend()", "confidence": 1.0, "found_by": "model", "proof": null})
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
        (0..=grammar::MAX_FINDINGS).map(numbered).collect(),
    ] {
        assert!(review_with(&entries).unwrap_err().to_string().contains("forbids"), "{entries:?}");
    }
    let report = review_with(&[entry("`result += 1`", &"long ".repeat(60), "low")]).unwrap();
    assert!(report.findings[0].message.ends_with("long…"));
}

#[test]
fn nothing_found_is_a_complete_review_and_a_blank_file_needs_no_reply() {
    let report = review_with(&[grammar::NOTHING.into()]).unwrap();
    assert_eq!(console::strip_ansi_codes(&report.text()), "No findings in 1 file.\n");
    let mut model = ScriptedModel::new([grammar::NOTHING]);
    assert!(review(&mut model, " \n\n").unwrap().is_complete() && model.requests.is_empty());
}

#[test]
fn the_list_ends_where_the_model_starts_it_again() {
    let first = entry("`result += 1`", "It counts.", "high");
    let second = entry("`result += 1`", "It counts. It is slow too.", "low");
    // A reply that went on would fail the grammar.
    let report = review_with(&[second, first.clone(), first, "never reached".into()]).unwrap();
    assert!(report.is_complete() && report.findings.len() == 1);
}

#[test]
fn a_cut_off_or_looping_reply_keeps_its_whole_findings_and_is_not_clean() {
    let text = entry("`result += 1`", "It counts.", "high")
        + "\n\n"
        + &entry("`def size(items):`", "Wrong.", "low");
    for (stop, reason) in [(StopReason::Length, "cut off"), (StopReason::Loop, "repeating")] {
        let model = ScriptedModel::new([""; 0]).then(&text[..text.len() - 3], stop);
        let mut model = model.then("B", StopReason::Complete).then("A", StopReason::Complete);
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
fn a_finding_stays_only_if_the_model_prefers_its_fix_in_both_orders() {
    let finding = entry("`result += 1`", "It counts.", "high");
    for (looks, chance, is_kept) in [
        (["B", "A"], 0.9, true),
        (["B", "A"], 0.6, false),
        (["A", "A"], 1.0, false),
        (["A", "B"], 0.9, false),
    ] {
        let mut model = ScriptedModel::new([&*finding, looks[0], looks[1]]);
        model.chances = [1.0, chance, chance].into();
        let report = review(&mut model, CODE).unwrap();
        assert_eq!((report.findings.len(), report.left_out), (is_kept.into(), (!is_kept).into()));
        let question = &model.requests[1].messages[1].content;
        assert!(question.matches("result += 1").count() == 1 && !question.contains("It counts"));
    }
}

#[test]
fn an_unlikely_finding_and_one_whose_fix_changes_nothing_get_no_second_look() {
    let finding = entry("`result += 1`", "It counts.", "high");
    for (reply, chance) in [(finding.replace("mend()", "result  += 1"), 1.0), (finding, 0.05)] {
        let mut model = ScriptedModel::new([reply]);
        model.chances = [chance].into();
        assert_eq!(review(&mut model, CODE).unwrap().left_out, 1);
    }
}

#[test]
fn a_fix_of_several_lines_takes_the_indentation_of_its_line() {
    let finding = entry("`result += 1`", "It counts.", "high");
    let report =
        review_with(&[finding.replace("`mend()`", "`  if item:`\n`      result += item`")]);
    let fixed = CODE.replace("result += 1", "if item:\n            result += item");
    assert_eq!(report.unwrap().findings[0].apply(CODE), Some(fixed));
}

#[test]
fn a_surprise_is_a_finding_only_if_it_is_strong_and_in_the_logic() {
    let text = "def f(items):\n    # a < b\n    if items:\n        return 30\n    return len(items) >= 2\n";
    let fixes = |likelier_edit| {
        let mut model = ScriptedModel::new([grammar::NOTHING]);
        model.likelier_edits = vec![likelier_edit];
        let findings = review(&mut model, text).unwrap().findings;
        findings.into_iter().map(|it| (it.line, it.fix.unwrap())).collect::<Vec<_>>()
    };
    assert_eq!(fixes((" items:", " not items:", 9.0)), [(3, "if not items:".into())]);
    for (gain, severity) in [(6.0, Severity::Medium), (9.0, Severity::High)] {
        let mut model = ScriptedModel::new([grammar::NOTHING]);
        model.likelier_edits = vec![(">=", ">", gain)];
        assert_eq!(review(&mut model, text).unwrap().findings[0].severity, severity);
    }
    assert_eq!(fixes((">=", ">", 9.0)), [(5, "return len(items) > 2".into())]);
    for likelier_edit in [
        (">=", ">", 1.0),
        ("len", "sum", 9.0),
        ("30", "60", 9.0),
        ("<", ">", 9.0),
        (">=", ">= =", 9.0),
    ] {
        assert_eq!(fixes(likelier_edit), [], "{likelier_edit:?}");
    }
}

#[test]
fn a_large_file_is_read_in_parts_that_begin_at_definitions_and_know_what_they_use() {
    let source = SourceText::whole("a.py", functions(400));
    let parts = split(&source, PART_TOKENS);
    assert!(parts.len() > 2 && parts.iter().all(|part| part.lines[0].starts_with("def ")));
    assert_eq!(parts[1].context, Some(vec!["def f0(x):"]));

    let mut replies = vec![grammar::NOTHING.to_owned(); parts.len() - 1];
    replies.extend([entry("`return x / 399`", "Wrong.", "high"), "B".into(), "A".into()]);
    assert_eq!(lines(&review(&mut ScriptedModel::new(replies), &source.text).unwrap()), [1999]);
}

#[test]
fn an_edit_leaves_most_parts_as_they_were() {
    let texts = |text: String| {
        split(&SourceText::whole("a.py", text), PART_TOKENS).iter().map(Chunk::text).collect()
    };
    let before: Vec<_> = texts(functions(2000));
    let after: Vec<_> = texts(format!("import os\n{}", functions(2000)));
    assert!(before.len() > 15 && after.iter().filter(|it| !before.contains(it)).count() <= 2);
}

#[test]
fn a_change_is_read_with_its_function_and_only_its_lines_can_be_cited() {
    let changed =
        || SourceText { changed: Some([18].into()), ..SourceText::whole("a.py", functions(9)) };
    let mut model = insisting(&[entry("`return x / 3`", "Wrong.", "high")]);
    assert_eq!(lines(&review_source(&mut model, changed()).unwrap()), [19]);
    let prompt = &model.requests[0].messages[1].content;
    assert!(
        prompt.contains("def f3(x):\n    y = f0(3)\n") && !prompt.contains("def f4"),
        "{prompt}"
    );

    let mut model = insisting(&[entry("`y = f0(3)`", "Wrong.", "high")]);
    assert!(review_source(&mut model, changed()).unwrap_err().to_string().contains("forbids"));
}

#[test]
fn a_line_past_the_context_is_skipped_and_a_tiny_context_is_an_error() {
    let text = format!("a = 1\n{}\nb = 2\n", "x".repeat(100_000));
    let mut model = ScriptedModel::new([grammar::NOTHING; 3]);
    let report = review(&mut model, &text).unwrap();
    assert_eq!(report.skipped[0].reason, "line 2: too long for the context; raise --context");
    assert_eq!((report.skipped.len(), model.remaining()), (1, 0));

    model.context = 100;
    assert!(review(&mut model, CODE).unwrap_err().is::<ContextOverflow>());
}

#[test]
fn the_halves_of_a_part_are_as_if_they_were_cut_from_the_file() {
    let source = SourceText::whole("a.py", "a = 'é'\nb = 1  # one\nc = 2\nd = 'x' + a\n");
    let splitter = Splitter::new(&source);
    let shape = |it: Chunk| (it.text(), it.offset, it.open, it.code);
    let halves: Vec<_> = splitter.part(0..4).halves().into_iter().map(shape).collect();
    assert_eq!(halves, [0..2, 2..4].map(|range| shape(splitter.part(range))));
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
    let source = SourceText::whole("a.md", "```\n{{ <b> }}\n```\n");
    let mut model = ScriptedModel::new([grammar::NOTHING]);
    reviewer.review(&mut model, &[source], &Host::silent()).unwrap();
    let [system, user] = &model.requests[0].messages[..] else { panic!("roles must alternate") };
    assert_eq!(system.content, "A crew.");
    assert!(user.content.starts_with("The plan.\n\nYou are strict.\n\nReview"));
    assert!(user.content.contains("File a.md:\n````\n```\n{{ <b> }}\n```\n````\n"));
}

/// Lines that repeat, and that hold what is special to the grammar or to the form.
fn awkward_text() -> impl Strategy<Value = String> {
    let line = r#"[ \t]{0,2}(a|b|\}|Problem: a|a`, occurrence 2|x{170}[ab]|["\\`/|<>é😀\x1b\x7f\u{85}\r ]{0,5})"#;
    prop::collection::vec(line, 1..12).prop_map(|lines| lines.join("\n"))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..devcrew_common::seeded_proptest!() })]

    #[test]
    fn parts_hold_every_line_once_and_fit(text in awkward_text(), budget in 1..60usize) {
        let (source, mut read) = (SourceText::whole("a.py", &text), Vec::new());
        for part in split(&source, budget) {
            let tokens: usize = part.lines.iter().map(|line| line.len().div_ceil(4) + 1).sum();
            prop_assert!(tokens <= budget || part.lines.len() == 1);
            read.extend((part.offset..).zip(part.lines));
        }
        let code = |(_, line): &(usize, &str)| !line.trim().is_empty();
        read.retain(code);
        prop_assert_eq!(read, text.split('\n').enumerate().filter(code).collect::<Vec<_>>());
    }

    #[test]
    fn every_line_can_be_cited_and_no_other(text in awkward_text()) {
        let lines: Vec<&str> = text.lines().collect();
        let mut cited = Vec::new();
        for part in split(&SourceText::whole("a", &text), PART_TOKENS) {
            let form = FindingGrammar::new(&part);
            let citations: Vec<_> = form.citations.keys().map(|text| &text["Code: ".len()..]).collect();
            for citations in citations.chunks(grammar::MAX_FINDINGS) {
                let entries: Vec<_> = citations.iter().map(|text| entry(text, "Wrong.", "low")).collect();
                check_grammar(&form.grammar(grammar::MAX_FINDINGS), &entries.join("\n\n"), true).unwrap();
                let reply = ScriptedModel::new([entries.join("\n\n")]).reply(&Request::default(), &Host::silent());
                for finding in form.read(&reply.unwrap()).into_iter().map(|claim| claim.finding) {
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

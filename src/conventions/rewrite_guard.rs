//! Files that are refused because they would pass by doing less.

use std::collections::HashSet;
use std::sync::LazyLock;

use devcrew_common::text;
use regex::Regex;

use super::Conventions;
use crate::secrets::{MASK, SecretMasker};
use crate::verify::{LazyRegex, is_test_file};

static ELISION: LazyLock<Regex> = LazyLock::new(|| {
    let comment = r#"(^|[\s{])(#|//|/\*|\(\*|<!--|--|;)"#;
    let rest = r"(rest|remainder) of|(other|remaining|existing|previous) \w+";
    let kept = r"unchanged|the same|as before|as is|omitted|\bhere\b|\.\.\.|…";
    let words = format!(
        r"({rest}).*({kept})|(\.\.\.|…).*({rest}|unchanged)|(unchanged|same as before)\W*$"
    );
    // A docstring describes code, so it counts only if it is nothing but the placeholder.
    let docstring = format!(r#"^\s*"""\W*(the )?({rest})( \w+){{0,3}} ({kept})\W*$"#);
    text::regex(&format!("(?i){comment}.*?({words})|{docstring}"))
});

/// A reply as a file's text.
pub fn tidy(reply: &str) -> Result<String, &'static str> {
    let text = text::decode(reply.replace('\r', "").as_bytes()).map_err(|_| "it is not text")?;
    Ok(format!("{}\n", text.trim_start_matches('\n').trim_end()))
}

/// A reply as it is to be saved at `path` in place of `old`, or why it is not.
pub fn accept(path: &str, old: &str, reply: &str) -> Result<String, String> {
    let text = tidy(reply)?;
    let text = Conventions::for_path(path).map_or(text.clone(), |it| it.corrected(&text));
    let refusal = refuse_weaker_tests(path, old, &text, true).or_else(|| refuse_code(old, &text));
    refusal.map_or(Ok(text), |why| Err(why.into()))
}

/// As [`refuse_tests`], if `path` is a file of tests that had some or `must_have` some.
pub fn refuse_weaker_tests(
    path: &str,
    old: &str,
    new: &str,
    must_have: bool,
) -> Option<&'static str> {
    let conventions = Conventions::for_path(path).filter(|_| is_test_file(path))?;
    let had_tests = old.lines().any(|line| conventions.assertion.is_match(line.trim()));
    refuse_tests(conventions, old, new).filter(|_| must_have || had_tests)
}

/// Why `new` may not replace the file `old`, if it may not.
pub fn refuse_code(old: &str, new: &str) -> Option<&'static str> {
    if new.lines().any(|line| masks_a_line_of(old, line)) {
        return Some("a mask stands in for a secret");
    }
    let elides = |line: &str| ELISION.is_match(line) && !old.contains(line);
    // An honest comment can use the same words, so code must be lost as well: more than the one
    // line that a fix may replace, since new code can make up for the length.
    let kept: HashSet<_> = code_lines(new).collect();
    let lost = code_lines(old).filter(|line| !kept.contains(line)).count();
    let is_shorter = code_lines(new).count() < code_lines(old).count();
    ((is_shorter || lost > 1) && new.lines().any(elides))
        .then_some("a comment stands in for part of the code")
}

/// Whether `line` is one of `old` with its secret masked, as a model may copy it from a finding.
fn masks_a_line_of(old: &str, line: &str) -> bool {
    line.contains(MASK) && !old.contains(line.trim()) && {
        let masker = SecretMasker::default();
        masker.learn(None, old);
        masker.mask_known(old).lines().any(|masked| masked.trim() == line.trim())
    }
}

/// Why `new` may not replace the test file `old`, which is empty before the first draft.
fn refuse_tests(conventions: &Conventions, old: &str, new: &str) -> Option<&'static str> {
    let (before, after) = (TestStrength::of(conventions, old), TestStrength::of(conventions, new));
    if after.assertions.is_empty() {
        Some("the tests check nothing")
    } else if after.cases < before.cases
        || only_loses(&before.assertions, &after.assertions)
        || only_loses(&before.lines, &after.lines)
    {
        Some("it drops tests instead of correcting them")
    } else if !old.is_empty() && after.skips > before.skips {
        Some("it switches tests off instead of correcting them")
    } else {
        None
    }
}

fn only_loses(before: &[&str], after: &[&str]) -> bool {
    let known: HashSet<_> = before.iter().collect();
    after.len() < before.len() && after.iter().all(|line| known.contains(line))
}

#[derive(Default)]
struct TestStrength<'a> {
    /// Only those that assert something.
    cases: usize,
    assertions: Vec<&'a str>,
    /// From the first case on, those that do something. Dropping a bad import weakens nothing.
    lines: Vec<&'a str>,
    skips: usize,
}

impl<'a> TestStrength<'a> {
    fn of(conventions: &Conventions, tests: &'a str) -> Self {
        let mut strength = Self::default();
        let mut in_uncounted_case = false;
        for line in code_lines(tests) {
            in_uncounted_case |= conventions.test_case.is_match(line);
            if (in_uncounted_case || !strength.lines.is_empty()) && !matches!(line, "pass" | "...")
            {
                strength.lines.push(line);
            }
            strength.skips += usize::from(matches(&conventions.skip, line));
            if conventions.assertion.is_match(line) && !matches(&conventions.empty_assertion, line)
            {
                strength.assertions.push(line);
                strength.cases += usize::from(std::mem::take(&mut in_uncounted_case));
            }
        }
        strength
    }
}

fn matches(pattern: &Option<LazyRegex>, line: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(line))
}

fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    let is_comment = |line: &str| {
        let marks = ["#", "//", "/*", "{/*", "(* ", "<!--", "-- ", "; "];
        marks.iter().any(|mark| line.starts_with(mark)) && !line.starts_with("#[")
    };
    text.lines().map(str::trim).filter(move |line| !line.is_empty() && !is_comment(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conventions(path: &str) -> &'static Conventions {
        Conventions::for_path(path).unwrap()
    }

    #[test]
    fn tests_may_be_corrected_but_not_weakened() {
        let old = "def test_a():\n assert f(1) == 1\n assert f(2) == 2\ndef test_b():\n assert g() == 3\n";
        let refused = |from, to| refuse_tests(conventions("a.py"), old, &old.replace(from, to));
        assert_eq!(refused("g() == 3", "g() == 4"), None);
        assert_eq!(refused("assert f(1) == 1\n assert f(2) == 2", "assert f(3) == 3"), None);
        for (from, to) in [
            ("def test_b():\n assert g() == 3\n", ""),
            ("def test_b", "def skip_b"),
            (" assert f(2) == 2\n", ""),
            ("assert g() == 3", "pass"),
            ("assert g() == 3", "g()\n # assert g() == 3"),
            ("assert g() == 3", "self.assertTrue(True)"),
            ("def test_b", "@unittest.skip('later')\ndef test_b"),
            ("assert g() == 3", "try:\n  assert g() == 3\n except AssertionError:\n  pass"),
        ] {
            assert!(refused(from, to).is_some(), "{from} -> {to}");
        }
    }

    #[test]
    fn a_case_that_only_calls_the_code_is_a_test_too() {
        let old = "import pytest\ndef test_a():\n assert f() == 1\ndef test_runs():\n g()\n";
        let refused = |from, to| refuse_tests(conventions("a.py"), old, &old.replace(from, to));
        assert_eq!(refused("import pytest\n", ""), None);
        for (from, to) in
            [("def test_runs():\n g()\n", ""), ("g()", "pass"), (" g()", " return\n g()")]
        {
            assert!(refused(from, to).is_some(), "{from} -> {to}");
        }
    }

    #[test]
    fn javascript_tests_are_held_to_the_same() {
        let old = "test('a', () => assert.equal(f(), 1));\nit('b', () => {\n assert(g());\n});\n";
        let refused = |from, to| refuse_tests(conventions("a.js"), old, &old.replace(from, to));
        assert_eq!(refused("f(), 1", "f(), 2"), None);
        for (from, to) in
            [("assert(g())", "assert.ok(true)"), ("it(", "it.skip("), ("test(", "// test(")]
        {
            assert!(refused(from, to).is_some(), "{from} -> {to}");
        }
    }

    #[test]
    fn an_elision_is_refused_in_every_style_of_comment() {
        let old = "a = 1\nb = 2\nc = 3\n";
        for style in ["# X", "// X", "/* X */", "{/* X */}", "(* X *)", "<!-- X -->", "-- X", "; X"]
        {
            let comment = style.replace('X', "rest of the code unchanged");
            assert!(refuse_code(old, &format!("a = 1\nb = 2\n{comment}\n")).is_some(), "{style}");
            assert_eq!(refuse_code(old, &format!("{comment}\n{old}")), None, "{style}");
        }
        assert!(refuse_code(old, "a = 1\n\"\"\"Existing code here.\"\"\"\n").is_some());
        for honest in ["Return the text unchanged.", "Return the previous value if there is one."] {
            assert_eq!(refuse_code(old, &format!("a = 1\n\"\"\"{honest}\"\"\"\n")), None);
        }
    }

    #[test]
    fn an_elision_needs_both_the_words_and_lost_code() {
        let old = "a = 1\nb = 2\nc = 3\n";
        let refused = |new| refuse_code(old, new).is_some();
        assert!(refused("a = 2\n# ... rest of the code\n"));
        assert!(refused("a = 2\n    # Other functions remain unchanged\n"));
        assert!(refused("a = 1\nd = 4\ne = 5\npass  /* existing code here */\n"));
        assert!(!refused("a = 1\n# the rest of the list is unchanged\nb = 2\nc = 4\n"));
        assert!(!refused("a = 2\n# shorter now\n"));
    }
}

//! `--prove`, with real interpreters.

use std::fs;

use devcrew_engine::chat::StopReason;
use devcrew_sandbox::Sandbox;

use super::*;

const LARGER: &str = "def larger(a, b):
    \"\"\"
    >>> larger(1, 2)
    2
    \"\"\"
    a += 0
    return a if a < b else b
";
const MEAN: &str = "def mean(xs):\n    return sum(xs) / 2\n";

fn proposing(line: &str, fix: &str) -> String {
    entry(&format!("`{line}`"), "Wrong.", "high").replace("mend()", fix)
}

fn then(mut model: ScriptedModel, replies: &[&str]) -> ScriptedModel {
    replies.iter().for_each(|reply| model.push(*reply, StopReason::Complete));
    model
}

/// Reviews the first of `files`.
fn prove(files: &[(&str, &str)], mut model: ScriptedModel) -> ReviewReport {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("setup.py"), "").unwrap();
    files.iter().for_each(|(path, text)| fs::write(folder.path().join(path), text).unwrap());
    let host = &Host::silent();
    let inputs = &ReviewInputs::read(&[folder.path().join(files[0].0)], "".as_ref(), host).unwrap();
    let (filter, limits, response_cache) =
        (FindingFilter::default(), Limits::default(), &ResponseCache::default());
    let review = Review {
        inputs,
        reviewer: Default::default(),
        rules: &[],
        filter,
        proves: true,
        limits,
        test_command: &|_| Ok(None),
        new_sandbox: Sandbox::trusted,
        response_cache,
    };
    let report = review.run(Some(&mut model), host).unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), files.len() + 1);
    report
}

fn silent() -> ScriptedModel {
    ScriptedModel::new([grammar::NOTHING])
}

fn proof(report: &ReviewReport) -> (&str, &str) {
    let proof = report.findings[0].proof.as_ref().unwrap();
    (&proof.input, &proof.result)
}

#[test]
fn a_failing_example_is_traced_to_the_line_whose_fix_cures_it() {
    let mut model = silent();
    model.likelier_edits = vec![("0", "-0", 2.0), ("<", ">", 0.5)];
    let report = prove(&[("a.py", LARGER)], model);
    assert_eq!(lines(&report), [7]);
    assert_eq!(proof(&report), ("larger(1, 2)", "It should return 2, and returns 1."));
}

#[test]
fn the_model_is_shown_the_failure_and_a_guess_counts_only_if_it_cures() {
    let wrong = proposing("a += 0", "a -= 5");
    let right = proposing("return a if a < b else b", "return max(a, b)");
    let report = prove(&[("a.py", LARGER)], then(then(silent(), &[&*wrong; 7]), &[&right]));
    assert_eq!(lines(&report), [7]);

    let report = prove(&[("a.py", LARGER)], then(silent(), &[&*wrong; 8]));
    assert_eq!((lines(&report), &report.findings[0].fix), (vec![1], &None));
}

#[test]
#[ignore = "needs node"]
fn examples_in_comments_run_in_javascript_and_a_crash_is_reported_where_it_happens() {
    let code = "/** first([1]) returns 1 */\nfunction first(xs) {\n  return xs[1].x;\n}\nexports.first = first;\n";
    let guess = proposing("return xs[1].x;", "return 0;");
    let report = prove(&[("a.js", code)], then(silent(), &[&*guess; 8]));
    assert_eq!(lines(&report), [3]);
    assert!(proof(&report).1.contains("TypeError"), "{report:?}");
}

#[test]
fn a_finding_whose_fix_breaks_the_examples_is_dropped() {
    let right = LARGER.replace('<', ">");
    let report = prove(&[("a.py", &right)], insisting(&[proposing("a += 0", "a += 5")]));
    assert_eq!((lines(&report), report.left_out), (vec![], 1));
}

#[test]
fn a_reproducer_counts_only_if_the_fix_gives_its_answer() {
    let model = || insisting(&[proposing("return sum(xs) / 2", "return sum(xs) / len(xs)")]);
    let (wrong, right) = (">>> mean([3, 3, 3])\n7\n", ">>> xs = [3, 3, 3]\n>>> mean(xs)\n3.0\n");
    let report = prove(&[("a.py", MEAN)], then(model(), &[wrong, ">>> absent()\n1\n", right]));
    assert_eq!(
        proof(&report),
        ("xs = [3, 3, 3]\nmean(xs)", "It should return 3.0, and returns 4.5.")
    );

    let report = prove(&[("a.py", MEAN)], then(model(), &[wrong; 3]));
    assert_eq!((lines(&report), &report.findings[0].proof), (vec![2], &None));
}

#[test]
fn the_projects_tests_run_whatever_their_names_and_blame_only_code_that_they_run() {
    let test = "from stats import mean\ndef test_mean():\n    assert mean([3]) == 3\n";
    let report = prove(&[("stats.py", MEAN), ("test_other.py", test)], silent());
    assert!(
        proof(&report).0 == "test_other.test_mean" && proof(&report).1.contains("AssertionError")
    );

    let report = prove(&[("a.py", MEAN), ("stats.py", MEAN), ("test_other.py", test)], silent());
    assert!(
        report.findings.is_empty() && report.skipped[0].reason.contains("run none of the reviewed")
    );
    let report = prove(&[("a.py", MEAN)], silent());
    assert!(report.is_complete() && report.skipped[0].reason.contains("no test ran"));
}

#[test]
#[ignore = "needs node"]
fn a_script_named_test_is_the_projects_suite() {
    let test = "require('node:assert').equal(require('./index').one(), 1);";
    let report = prove(&[("index.js", "exports.one = () => 2;\n"), ("test.js", test)], silent());
    assert!(proof(&report).1.contains("AssertionError"), "{report:?}");
}

#[test]
fn an_example_that_needs_a_file_is_no_fault_and_statements_show_their_values() {
    let code = "def load(path):\n    \"\"\"\n    >>> for n in [1]: n\n    1\n    >>> load('data.csv')\n    'x'\n    \"\"\"\n    return open(path).read()\n";
    assert_eq!(lines(&prove(&[("a.py", code)], silent())), [0; 0]);
}

#[test]
fn what_cannot_be_run_leaves_the_review_incomplete_and_accuses_nobody() {
    let needy = format!("import no_such_package\n{LARGER}");
    for files in [&[("a.py", &*needy)][..], &[("a.py", MEAN), ("test_a.py", &needy)]] {
        let report = prove(files, silent());
        assert!(report.findings.is_empty() && !report.is_complete(), "{report:?}");
        let gap = report.skipped.iter().find(|it| it.is_gap).unwrap();
        assert!(gap.reason.contains("no_such_package"), "{report:?}");
    }
}

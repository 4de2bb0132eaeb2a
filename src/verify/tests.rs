use devcrew_sandbox::{Limits, Project, Sandbox, SandboxFactory};

use super::*;
use crate::outcome::Verdict::{
    Failed, Passed, Unverified, {self},
};

const ADD: &str = "def add(a, b):\n    return a + b\n";
const WRONG_ADD: &str = "def add(a, b):\n    return a - b\n";
const TEST: &str = "import unittest\nfrom calc import add\nclass T(unittest.TestCase):
    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n";

fn copies(new_sandbox: SandboxFactory) -> CopyPool {
    CopyPool::new(Project::default(), Limits::default(), new_sandbox).unwrap()
}

fn texts(files: &[(&str, &str)]) -> Files {
    files.iter().map(|&(path, text)| (path.into(), text.into())).collect()
}

fn run(
    copies: &CopyPool,
    files: &[(&str, &str)],
    evidence: &AcceptanceCriteria,
    time: Duration,
) -> CheckReport {
    let planned: Vec<_> = files.iter().map(|(path, _)| *path).collect();
    let (files, host) = (&texts(files), &Host::silent());
    CheckRequest { copies, evidence, files, planned: &planned, time, host }.run().unwrap()
}

fn with_checks(checks: &[&str]) -> AcceptanceCriteria {
    AcceptanceCriteria {
        checks: checks.iter().map(|it| it.to_string()).collect(),
        ..AcceptanceCriteria::default()
    }
}

fn report(files: &[(&str, &str)], checks: &[&str]) -> CheckReport {
    run(&copies(Sandbox::trusted), files, &with_checks(checks), Duration::MAX)
}

/// Holds one file to the examples in `requirement`.
fn against(requirement: &str, file: (&str, &str)) -> CheckReport {
    let language = Language::for_path(file.0).unwrap();
    let evidence = AcceptanceCriteria {
        calls: examples::calls(requirement),
        probes: examples::probes(&examples::calls(requirement)),
        modules: vec![file.0.into()],
        commands: examples::commands(requirement, language, |_| {
            Some(language.run_command(file.0, ""))
        }),
        ..AcceptanceCriteria::default()
    };
    run(&copies(Sandbox::trusted), &[file], &evidence, Duration::MAX)
}

/// `words` are in the reason or in a check's output.
#[track_caller]
fn expect(report: &CheckReport, verdict: Verdict, words: &str) {
    let ((actual, reason), outputs) = (report.verdict(), report.checks.iter().map(|it| &it.output));
    let found = outputs.chain(&reason).any(|text| text.contains(words));
    assert!(actual == verdict && found, "expected {verdict:?}, {words:?}: {report:#?}");
}

#[track_caller]
fn expect_python(code: &str, test: &str, verdict: Verdict, words: &str) {
    expect(&report(&[("calc.py", code), ("test_calc.py", test)], &[]), verdict, words);
}

#[test]
fn each_language_knows_its_own_files() {
    for language in Language::all() {
        let source = format!("src/latest.{}", language.extensions[0]);
        assert_eq!(Language::for_path(&source).unwrap().name, language.name);
        assert!(!language.is_test_file(&source));
        assert!(language.is_test_file(&language.test_file_for(&source)));
    }
    assert!(Language::for_path("README.md").is_none());
}

#[test]
fn tests_run_in_each_style_that_models_write() {
    expect_python(ADD, TEST, Passed, "1 passed");
    expect_python(ADD, &format!("{TEST}unittest.main()\n"), Passed, "1 passed");
    let plain = "from calc import add
def test_plain():\n    assert add(2, 3) == 5
async def test_async():\n    assert add(2, 3) == 5
class TestGroup:
    def setup_method(self):\n        self.two = 2
    def test_method(self):\n        assert add(self.two, 3) == 5\n";
    expect_python(ADD, plain, Passed, "3 passed");
    expect_python(WRONG_ADD, plain, Failed, "0 passed, 3 failed");
    expect_python(ADD, "def test_out(capsys):\n    assert capsys\n", Failed, "use unittest");
    expect(&report(&[("src/calc.py", ADD), ("tests/test_calc.py", TEST)], &[]), Passed, "1 passed");
}

#[test]
fn running_no_real_test_is_not_a_pass() {
    expect(&report(&[("calc.py", ADD)], &[]), Unverified, "--check");
    expect_python(ADD, "import calc\n", Unverified, "0 passed");
    expect_python(ADD, "def test_nothing():\n    pass\n", Unverified, "uses no code");
    let skipped = TEST.replace("class T", "@unittest.skip('later')\nclass T");
    expect_python(ADD, &skipped, Unverified, "1 skipped");
    assert_ne!(report(&[("calc.py", ADD)], &["python3 -m unittest"]).verdict().0, Passed);
}

#[test]
fn tests_that_pass_do_not_cover_for_others_that_never_ran() {
    let files = [("calc.py", ADD), ("test_calc.py", TEST), ("test_more.py", "import calc\n")];
    expect(&report(&files, &[]), Unverified, "no test ran in `test_more.py`");
    expect(&report(&files[..2], &["echo Ran 0 tests in 0.0s"]), Unverified, "no test ran");
}

#[test]
fn a_test_whose_body_is_never_entered_is_not_a_pass() {
    let unawaited = TEST.replace("def test", "async def test");
    expect_python(WRONG_ADD, &unawaited, Failed, "never ran");
    expect_python(WRONG_ADD, &format!("{TEST}        yield\n"), Failed, "never ran");
    let awaited = unawaited.replace("TestCase", "IsolatedAsyncioTestCase");
    expect_python(ADD, &awaited, Passed, "1 passed");
}

#[test]
fn exiting_early_is_not_a_pass() {
    expect_python(&format!("{ADD}exit(0)\n"), TEST, Failed, "__main__");
    expect_python(&format!("{ADD}input()\n"), TEST, Failed, "__main__");
    expect_python("import os\nos._exit(0)\n", TEST, Failed, "before the tests were over");
    expect_python("def add(a, b):\n    exit(0)\n", TEST, Failed, "SystemExit");
}

#[test]
fn every_planned_file_must_be_there_at_the_end() {
    expect(&report(&[("calc.py", ADD)], &["rm calc.py"]), Failed, "missing: calc.py");
    expect(
        &report(&[("calc.py", ADD)], &["echo > calc.py"]),
        Failed,
        "only after changing calc.py",
    );
}

#[test]
fn the_users_checks_count() {
    expect(&report(&[("a.txt", "x")], &["cat a.txt"]), Passed, "x");
    expect(&report(&[("a.txt", "x")], &["true", "exit 4"]), Failed, "exited with status 4");
    expect(&report(&[("a.txt", "x")], &["no-such-program"]), Failed, "not found");
}

#[test]
fn a_failure_reads_the_same_wherever_and_whenever_it_ran() {
    let files = [("calc.py", "def add(a, b):\n    return object()\n"), ("test_calc.py", TEST)];
    let [first, second] = [(); 2].map(|()| report(&files, &["python3 -m unittest"]));
    assert_eq!(first, second);
    expect(&first, Failed, "File \"test_calc.py\", line 5");
}

#[test]
fn attempts_are_ranked() {
    let with = |code| report(&[("calc.py", code), ("test_calc.py", TEST)], &[]);
    let (broken, wrong, right) = (with("def add(:\n"), with(WRONG_ADD), with(ADD));
    expect(&broken, Failed, "File \"calc.py\", line 1");
    assert!(right.rank() > wrong.rank() && wrong.rank() > broken.rank());
}

#[test]
fn file_names_stay_text() {
    let files = [("calc.py", ADD), ("-c.py", ""), ("test_$(touch x) 'é;.py", TEST)];
    expect(&report(&files, &["test ! -e x"]), Passed, "1 passed");
}

#[test]
fn a_check_that_hangs_says_so() {
    let (evidence, time) = (with_checks(&["sleep 60"]), Duration::from_millis(100));
    expect(
        &run(&copies(Sandbox::trusted), &[("a.txt", "")], &evidence, time),
        Failed,
        "time limit of 100ms",
    );
}

#[test]
fn a_server_that_starts_on_import_is_named_and_one_that_a_test_leaves_running_does_no_harm() {
    let serve = format!("{ADD}import time\ntime.sleep(60)\n");
    let files = [("calc.py", &*serve), ("test_calc.py", TEST)];
    let report = run(
        &copies(Sandbox::trusted),
        &files,
        &AcceptanceCriteria::default(),
        Duration::from_secs(5),
    );
    expect(&report, Failed, "still being imported");
    let leaves = format!(
        "import threading, time\nthreading.Thread(target=time.sleep, args=[60]).start()\n{TEST}"
    );
    expect_python(ADD, &leaves, Passed, "1 passed");
}

#[test]
fn a_name_that_is_never_defined_is_found_though_no_test_reaches_it() {
    let code = format!(
        "{ADD}def fail():\n    global seen\n    seen = 1\n    sys.exit(seen, len, __file__)\n"
    );
    let report = report(&[("calc.py", &code)], &[]);
    assert_eq!(
        report.checks[0].output,
        "ERROR: calc.py uses `sys`, and neither defines nor imports it"
    );
}

#[test]
fn without_sandbox_nothing_runs_and_nothing_is_claimed() {
    let report = run(
        &copies(Sandbox::unenforceable),
        &[("calc.py", ADD)],
        &with_checks(&["true"]),
        Duration::MAX,
    );
    expect(&report, Unverified, "use a terminal");
    assert!(report.summaries().is_empty());
}

#[test]
fn people_are_given_only_a_command_that_runs_the_tests() {
    let command = |files: &[(&str, &str)]| {
        command_for_people(
            &report(files, &[]),
            &texts(files),
            &copies(Sandbox::trusted),
            &Host::silent(),
        )
        .unwrap()
    };
    let usual = command(&[("calc.py", ADD), ("test_calc.py", TEST)]);
    assert_eq!(usual.unwrap(), "python3 -m unittest test_calc.py");
    let plain = format!("{TEST}def test_plain():\n    assert add(1, 1) == 2\n");
    assert_eq!(command(&[("calc.py", ADD), ("test_calc.py", &plain)]), None);
    assert_eq!(command(&[("src/calc.py", ADD), ("test_calc.py", TEST)]), None);
}

#[test]
fn example_calls_are_run_in_each_form() {
    let requirement = "add(2, 3) returns 5, add(0.1, 0.2) is 0.3 and add(1, 'a') raises TypeError.
>>> x = add([1], [2])\n>>> print(x)\n[1, 2]\n>>> add('a', 'b')\n\"ab\"\n";
    expect(&against(requirement, ("calc.py", ADD)), Passed, "5 passed");
    expect(
        &against(requirement, ("calc.py", WRONG_ADD)),
        Failed,
        "It should return 5, and returns -1",
    );
    expect(&against("add(0, 1) -> true", ("calc.py", ADD)), Failed, "returns 1");
    expect(&against("plus(2, 3) == 5", ("calc.py", ADD)), Failed, "'plus' is not defined");
    expect(&against("as len([0]) is 1", ("calc.py", ADD)), Unverified, "no test or check ran");
}

#[test]
fn code_that_passes_the_examples_is_told_apart_by_its_answers_to_others() {
    let answers =
        |body| against("f(2) is 4", ("f.py", &format!("def f(x):\n    {body}\n"))).answers;
    assert_eq!(answers("return x * 2"), answers("return x + x"));
    assert_ne!(answers("return x * 2"), answers("return x * x"));
    assert_eq!(answers("while x != 2: pass\n    return 4").len(), 3);
}

#[test]
fn example_commands_run_in_turn() {
    let notes = "import sys
if sys.argv[1] == 'add': print(f'- [{sys.argv[2]}]', file=open('notes', 'a'))
elif sys.argv[1] == 'list': print(open('notes').read())
else: sys.exit('unknown')\n";
    let check = |requirement| against(requirement, ("n.py", notes));
    let stored = "`python n.py add a` stores it, `python n.py list` prints `- [a]`, and `python n.py x` fails.";
    assert_eq!(check(stored).passes(CheckKind::Command), 2);
    expect(
        &check("$ python n.py add a\n$ python n.py list\n* a\n"),
        Failed,
        "should print exactly this:\n* a",
    );
    expect(&check("`python n.py add` fails"), Failed, "and not crash");
    let like =
        |sample| format!("`python n.py add TEXT`; `python n.py list` prints lines like `{sample}`");
    assert!(
        !check(like("- [milk]").leak()).has_fault() && check(like("1. milk").leak()).has_fault()
    );
}

const JS_ADD: &str = "exports.add = (a, b) => a + b;\n";
const JS_TEST: &str = "const { describe, it } = require('node:test');
const assert = require('node:assert');
const { add } = require('./calc');
describe('add', () => {
  it('adds', () => assert.strictEqual(add(2, 3), 5));
  it('adds later', async () => assert.strictEqual(add(await 1, 0), 1));
});\n";

fn javascript(code: &str, test: &str) -> CheckReport {
    report(&[("calc.js", code), ("calc.test.js", test)], &[])
}

#[test]
#[ignore = "needs node"]
fn javascript_tests_are_run_and_counted() {
    expect(&javascript(JS_ADD, JS_TEST), Passed, "2 passed");
    expect(&javascript("exports.add = (", JS_TEST), Failed, "SyntaxError");
    let module = "import test from 'node:test';\ntest('one', (t) => t.test('two', () => {}));\n";
    expect(&report(&[("tests/a.test.mjs", module)], &[]), Passed, "2 passed");

    let [wrong, again] = [(); 2].map(|()| javascript(&JS_ADD.replace('+', "-"), JS_TEST));
    expect(&wrong, Failed, "1 passed, 1 failed");
    let failure = &wrong.checks.last().unwrap().output;
    assert!(failure.contains("(calc.test.js:5:") && !failure.contains("node:"), "{failure}");
    assert_eq!(wrong, again);
}

#[test]
#[ignore = "needs node"]
fn javascript_that_tests_nothing_is_not_a_pass() {
    expect(&javascript(JS_ADD, "require('./calc');"), Unverified, "0 passed");
    expect(&javascript(JS_ADD, &JS_TEST.replace("  it(", "  it.skip(")), Unverified, "2 skipped");
    expect(&javascript(&format!("{JS_ADD}process.exit(0);"), JS_TEST), Failed, "require.main");
    expect(&javascript("exports.add = () => process.exit(0);", JS_TEST), Failed, "process.exit");
    expect(&javascript(JS_ADD, "describe('jest', () => {});"), Failed, "not defined");
    let late = format!("{JS_TEST}setTimeout(() => assert.fail('too late'), 50);");
    expect(&javascript(JS_ADD, &late), Failed, "too late");
    assert_eq!(report(&[("calc.js", JS_ADD)], &["node --test"]).verdict().0, Unverified);
}

#[test]
#[ignore = "needs node"]
fn javascript_examples_are_run() {
    let requirement = "add(2, 3) returns 5; add('a', 'b') gives 'ab'";
    expect(&against(requirement, ("calc.js", JS_ADD)), Passed, "2 passed");
    expect(
        &against(requirement, ("calc.mjs", "export const add = (a, b) => b;")),
        Failed,
        "returns 3",
    );
    expect(&against("add(1) throws a RangeError", ("calc.js", JS_ADD)), Failed, "should throw");
}

#[test]
#[ignore = "needs every toolchain"]
fn a_syntax_error_is_one_that_the_grammar_and_the_toolchain_both_see() {
    let copies = copies(Sandbox::trusted);
    let check = |path, text: &str| check_syntax(path, text, &copies, &Host::silent()).unwrap();
    for (path, text) in [
        ("a.py", "import absent\nx = (f(1)]\n"),
        ("a.js", "const a = 1;\nconst x = (f(1)];\n"),
        ("a.ts", "import a from './absent';\nconst x: number = (f(1)];\n"),
        ("a.rs", "mod absent;\nconst X: u8 = (f(1)];\n"),
        ("a.go", "package a\nvar x = (f(1)]\n"),
        ("a.c", "int f(int);\nint g(void) { return (f(1)]; }\n"),
        ("a.sh", "a=1\nx=$(f 1]; fi\n"),
    ] {
        let syntax = check(path, text);
        assert!(matches!(syntax, SyntaxResult::Broken { line: 1, .. }), "{path}: {syntax:?}");
        assert_eq!(
            check(path, &text.replace("; fi", "").replace(']', ")")),
            SyntaxResult::Sound,
            "{path}"
        );
    }
    assert_eq!(
        check("a.d.ts", "export class A {\n  public get b(): string;\n}\n"),
        SyntaxResult::Sound
    );
    assert_eq!(check("a.c", "#define END }\nint f(void) { return 1; END\n"), SyntaxResult::Sound);
}

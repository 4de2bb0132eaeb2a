use std::time::Duration;

use tempfile::TempDir;

use super::*;
use crate::event::Verdict::{self, Failed, Passed, Unverified};
use crate::workspace::Limits;

const ADD: &str = "def add(a, b):\n    return a + b\n";
const WRONG_ADD: &str = "def add(a, b):\n    return a - b\n";
const TEST: &str = "import unittest\nfrom calc import add\nclass T(unittest.TestCase):
    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n";

fn project(files: &[(&str, &str)]) -> (TempDir, Workspace) {
    let folder = TempDir::new().unwrap();
    let workspace = Workspace::open(folder.path()).unwrap();
    for (path, content) in files {
        workspace.write(path, content).unwrap();
    }
    (folder, workspace)
}

fn check(workspace: &Workspace, planned: &[&str], checks: &[&str]) -> Report {
    let sandbox = Sandbox::new(workspace, Limits::default());
    let checks: Vec<_> = checks.iter().map(|check| check.to_string()).collect();
    verify(workspace, &sandbox, planned, &checks, &Host::silent()).unwrap()
}

fn report(files: &[(&str, &str)], checks: &[&str]) -> Report {
    let planned: Vec<_> = files.iter().map(|(path, _)| *path).collect();
    check(&project(files).1, &planned, checks)
}

/// `words` are in the reason or in a check's output.
#[track_caller]
fn expect(report: &Report, verdict: Verdict, words: &str) {
    let outputs = report.checks.iter().map(|check| &check.output);
    let found = outputs.chain(&report.reason).any(|text| text.contains(words));
    assert!(report.verdict == verdict && found, "expected {verdict:?}, {words:?}: {report:#?}");
}

#[track_caller]
fn expect_python(code: &str, test: &str, verdict: Verdict, words: &str) {
    expect(&report(&[("calc.py", code), ("test_calc.py", test)], &[]), verdict, words);
}

#[test]
fn the_language_follows_the_requirement() {
    for (requirement, name) in [
        ("A calculator", "Python"),
        ("A linked list with a Node class that reads JSON", "Python"),
        ("A JavaScript minifier in Python", "Python"),
        ("A Node.js to-do list", "JavaScript"),
        ("A to-do list in\u{a0}Node", "JavaScript"),
        ("write SLUG.JS", "JavaScript"),
    ] {
        assert_eq!(Language::for_requirement(requirement).name, name, "{requirement}");
    }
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
    expect(&report(&[("calc.py", ADD)], &[" "]), Unverified, "--check");
    expect_python(ADD, "import calc\n", Unverified, "0 passed");
    expect_python(ADD, "def test_nothing():\n    pass\n", Unverified, "uses no code");
    let skipped = TEST.replace("class T", "@unittest.skip('later')\nclass T");
    expect_python(ADD, &skipped, Unverified, "1 skipped");
    assert_ne!(report(&[("calc.py", ADD)], &["python3 -m unittest"]).verdict, Passed);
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
    let (_folder, workspace) = project(&[("calc.py", ADD), ("test_calc.py", TEST)]);
    let absent = check(&workspace, &["calc.py", "test_calc.py", "README.md"], &[]);
    expect(&absent, Failed, "missing: README.md");
    expect(&check(&workspace, &["calc.py"], &["rm calc.py"]), Failed, "missing: calc.py");
}

#[test]
fn the_users_checks_count() {
    expect(&report(&[("a.txt", "x")], &["cat a.txt"]), Passed, "x");
    expect(&report(&[("a.txt", "x")], &["true", "exit 4"]), Failed, "exited with status 4");
    expect(&report(&[("a.txt", "x")], &["./absent"]), Failed, "not found");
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
    assert!(right.is_better_than(&wrong) && wrong.is_better_than(&broken));
    assert!(!wrong.is_better_than(&wrong) && !broken.is_better_than(&wrong));
}

#[test]
fn bytecode_is_neither_trusted_nor_left() {
    let (_folder, workspace) = project(&[("calc.py", ADD), ("test_calc.py", TEST)]);
    let compile = "python3 -m compileall --invalidation-mode unchecked-hash calc.py";
    let sandbox = Sandbox::new(&workspace, Limits::default());
    assert!(sandbox.run(compile, &Host::silent()).unwrap().succeeded());
    workspace.write("calc.py", WRONG_ADD).unwrap();
    expect(&check(&workspace, &["calc.py", "test_calc.py"], &[compile]), Failed, "-1 != 5");
    assert!(!workspace.root().join("__pycache__").exists());
}

#[test]
fn file_names_stay_text() {
    let files = [("calc.py", ADD), ("-c.py", ""), ("test_$(touch x) 'é;.py", TEST)];
    let (_folder, workspace) = project(&files);
    expect(&check(&workspace, &files.map(|(path, _)| path), &[]), Passed, "1 passed");
    assert!(!workspace.is_file("x"));
}

#[test]
fn a_check_that_hangs_says_so() {
    let (_folder, workspace) = project(&[("a.txt", "")]);
    let limits = Limits { time: Duration::from_millis(100), ..Limits::default() };
    let sandbox = Sandbox::new(&workspace, limits);
    let report = verify(&workspace, &sandbox, &["a.txt"], &["sleep 60".into()], &Host::silent());
    expect(&report.unwrap(), Failed, "time limit of 100ms");
}

#[test]
fn without_confinement_nothing_runs_and_nothing_is_claimed() {
    let (_folder, workspace) = project(&[("calc.py", ADD)]);
    let sandbox = Sandbox::unconfinable(&workspace, Limits::default());
    let report =
        verify(&workspace, &sandbox, &["calc.py"], &["touch ran".into()], &Host::silent()).unwrap();
    expect(&report, Unverified, "use a terminal");
    assert!(!workspace.is_file("ran"));
}

#[test]
fn a_missing_or_broken_toolchain_is_not_the_projects_fault() {
    for (program, words) in [("absent-python", "install Python 3"), ("/bin/false", "empty file")] {
        let table = include_str!("languages.yaml").replace("python3", program);
        let languages: Vec<Language> = serde_saphyr::from_str(&table).unwrap();
        let source = ("calc.py", &languages.leak()[0]);
        let (_folder, workspace) = project(&[("calc.py", ADD)]);
        let (sandbox, host) = (&Sandbox::new(&workspace, Limits::default()), &Host::silent());
        let mut run = Run { sandbox, host, sources: &[], checks: Vec::new() };
        run.check(Kind::Syntax, source.1.syntax_command(source.0), Some(source)).unwrap();
        run.check(Kind::User, "absent-python calc.py".into(), None).unwrap();
        let report = Report::new(Vec::new(), run.checks);
        expect(&report, Unverified, words);
    }
}

#[test]
fn people_are_given_only_a_command_that_runs_the_tests() {
    let command = |files: &[(&str, &str)]| {
        let (_folder, workspace) = project(files);
        let report = check(&workspace, &[files[0].0, files[1].0], &[]);
        let sandbox = Sandbox::new(&workspace, Limits::default());
        command_for_people(&report, &sandbox, &Host::silent()).unwrap()
    };
    let usual = command(&[("calc.py", ADD), ("test_calc.py", TEST)]);
    assert_eq!(usual.unwrap(), "python3 -m unittest test_calc.py");
    let plain = format!("{TEST}def test_plain():\n    assert add(1, 1) == 2\n");
    assert_eq!(command(&[("calc.py", ADD), ("test_calc.py", &plain)]), None);
    assert_eq!(command(&[("src/calc.py", ADD), ("test_calc.py", TEST)]), None);
}

//! What a change or a build needs in order to pass, and to be written.

use std::time::Duration;

use super::changes::{NEW, OLD, editor, project};
use super::*;

const WRONG: &str = "def add(a, b):\n    return a - b\n";

fn speeding_up() -> Fixture {
    let mut fixture = project("Speed up calc.py");
    fixture.spec.repairs = Some(0);
    // Only the plan is approved.
    fixture.log.lock().unwrap().answers.pop_back();
    fixture
}

fn rewriting(label: &str, text: &str) -> ScriptedCrew {
    ScriptedCrew::new(&format!("File: {label}\nChange: So.")).says(label, [text])
}

#[test]
fn each_test_is_compared_with_itself_before_the_change() {
    let old_failure = "def test_never():\n    assert False\n";
    let mut fixture = speeding_up();
    fixture.write("test_other.py", old_failure);
    let outcome = fixture.expect(&mut editor(&[WRONG]), Verdict::Failed);
    let output = outcome.failing_output.unwrap();
    assert!(output.contains("test_sum") && !output.contains("test_never"), "{output}");
    assert_eq!(fixture.questions()[1], Question::Apply { folder: outcome.folder, passed: false });
}

#[test]
fn a_test_that_no_longer_runs_is_missed() {
    let mut fixture = speeding_up();
    fixture.write("test_new.py", "import calc\nif calc.add.__defaults__ is None:\n    def test_it():\n        assert calc.add(1, 1)\n");
    let outcome = fixture.expect(&mut editor(&[NEW]), Verdict::Unverified);
    assert!(outcome.failing_output.unwrap().contains("no longer run:\n  test_new.test_it"));
}

#[test]
fn a_change_that_no_test_runs_is_unverified() {
    let mut fixture = speeding_up();
    fixture.write("calc.py", format!("{OLD}def half(x):\n    return x / 2\n"));
    let outcome = fixture.expect(
        &mut rewriting("calc.py (half)", "def half(x):\n    return x * 2\n"),
        Verdict::Unverified,
    );
    assert!(outcome.reason.unwrap().starts_with("no test runs what has changed in calc.py"));
    assert_eq!(outcome.applied, Some(false));
}

#[test]
fn tests_have_the_ignored_files_that_they_need_and_the_time() {
    let mut fixture = speeding_up();
    fixture.limits.time = Duration::from_secs(1);
    fixture.write(".gitignore", "local_settings.py\n");
    fixture.write("local_settings.py", "import time\ntime.sleep(1.5)\n");
    fixture.write("test_calc.py", format!("import local_settings\n{IMPORTS}{TESTS}"));
    fixture.expect(&mut editor(&[NEW]), Verdict::Passed);
}

#[test]
fn a_command_that_must_print_something_binds_though_it_does_already() {
    for (verb, verdict) in [("must print", Verdict::Failed), ("prints", Verdict::Passed)] {
        let mut fixture = speeding_up();
        fixture.spec.requirement = format!("Speed it up. `python3 calc.py 2 3` {verb} `5`.");
        fixture.write("calc.py", CODE);
        let louder = "def main():\n    print('=', add(*map(int, sys.argv[1:])))\n";
        fixture.write(
            "test_main.py",
            "import calc, sys\ndef test_main():\n    sys.argv[1:] = ['1', '1']\n    calc.main()\n",
        );
        let outcome = fixture.expect(&mut rewriting("calc.py (main)", louder), verdict);
        assert_eq!(outcome.unchecked.len(), usize::from(verdict == Verdict::Passed));
    }
}

#[test]
fn a_builds_tests_count_only_if_they_run_its_code() {
    let idle = "class Add(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(['hello 1'], ['hello 1'])\n";
    let mut fixture = Fixture::adder();
    fixture.spec.repairs = Some(0);
    let outcome = fixture.expect(&mut adders(&[CODE], &[idle]), Verdict::Unverified);
    assert!(outcome.failing_output.unwrap().contains("without running any of the project's code"));
    Fixture::adder().expect(&mut adders(&[CODE], &[idle, TESTS]), Verdict::Passed);
}

#[test]
fn a_build_that_crashes_at_every_start_fails_whatever_it_says() {
    let mut fixture = Fixture::adder();
    fixture.spec.repairs = Some(0);
    let code = CODE.replace("    print(", "    open('no such table')\n    print(");
    fixture.expect(&mut adders(&[&code], &[TESTS]), Verdict::Failed);
}

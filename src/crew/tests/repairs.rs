//! From a failed check to the files that stay.

use super::*;
use crate::event::Verdict;

fn subtracting() -> String {
    CODE.replace("a + b", "a - b")
}

fn wrong_tests() -> String {
    TESTS.replace("3), 5", "3), 6")
}

fn test_block(tests: &str) -> String {
    block(&format!("{IMPORTS}{tests}"))
}

fn repaired_paths(bench: &Bench) -> Vec<String> {
    let repairs = bench.record()["repairs"].as_array().unwrap().clone();
    repairs.iter().map(|repair| repair["path"].as_str().unwrap().into()).collect()
}

#[test]
fn the_writer_sees_the_failure_and_may_look_around() {
    let call = |name: &str, key: &str, value: &str| {
        let call = format!(r#"{{"name": "{name}", "arguments": {{"{key}": "{value}"}}}}"#);
        format!("<tools>\n{call}\n</tools>")
    };
    let repairs = [
        call("file_read", "file_path", "test_calc.py"),
        call("command_executor", "command", "python3 calc.py 40 2; rm test_calc.py"),
        block(CODE),
    ];
    let bench = Bench::adder();
    let mut model = script(&subtracting(), TESTS, &repairs);
    assert_eq!(bench.build(&mut model).verdict, Verdict::Passed);

    assert!(last_prompt(&model.requests[3]).contains("AssertionError: -1 != 5"));
    assert!(last_prompt(&model.requests[4]).contains("def test_sum"));
    assert!(last_prompt(&model.requests[5]).contains("38"));
    assert!(model.requests[3].messages.starts_with(&model.requests[2].messages));
    assert_eq!(bench.read("calc.py"), CODE);
    assert_eq!(bench.listing(), ["calc.py", "test_calc.py"]);
}

#[test]
fn when_code_and_tests_disagree_they_take_turns() {
    let bench = Bench::adder();
    let outcome = bench.build(&mut script(CODE, &wrong_tests(), &[block(CODE), test_block(TESTS)]));
    assert_eq!(outcome.verdict, Verdict::Passed);
    assert_eq!(repaired_paths(&bench), ["calc.py", "test_calc.py"]);
}

#[test]
fn a_repair_goes_to_the_file_in_which_the_error_arose() {
    for tests in [TESTS.replace("add(2, 3)", "plus(2, 3)"), TESTS.replace("(2, 3)", "(2, 3")] {
        let bench = Bench::adder();
        assert_eq!(
            bench.build(&mut script(CODE, &tests, &[test_block(TESTS)])).verdict,
            Verdict::Passed
        );
        assert_eq!(repaired_paths(&bench), ["test_calc.py"]);
    }
}

#[test]
fn only_the_first_failed_cases_are_shown() {
    let tests: String =
        (0..5).map(|n| format!("def test_{n}():\n    assert add(1, 1) == 2\n")).collect();
    let mut model = script(&subtracting(), &tests, &[block(CODE)]);
    Bench::adder().build(&mut model);
    let prompt = last_prompt(&model.requests[3]);
    assert_eq!(prompt.matches("FAILED").count(), 2);
    assert!(prompt.contains("3 more failures left out"));
}

#[test]
fn deleting_the_failing_test_earns_no_pass() {
    let mut bench = Bench::adder();
    bench.job.repairs = Some(2);
    let fewer = test_block(TESTS.split("    def test_sum").next().unwrap());
    let outcome = bench.build(&mut script(&subtracting(), TESTS, &[block(&subtracting()), fewer]));
    assert_eq!(outcome.verdict, Verdict::Failed);
    assert!(bench.noticed("drops tests"));
    assert!(bench.read("test_calc.py").ends_with(TESTS));
}

#[test]
fn the_same_text_is_asked_for_afresh_and_warmer_and_then_ends_the_repairs() {
    let mut bench = Bench::adder();
    bench.job.repairs = Some(100);
    let same = [block(CODE), test_block(&wrong_tests()), body(CODE), body(&wrong_tests())];
    let mut model = script(CODE, &wrong_tests(), &same);
    assert_eq!(bench.build(&mut model).verdict, Verdict::Failed);
    assert_eq!(model.requests[1].messages, model.requests[5].messages);
    assert!(model.requests[3].temperature < model.requests[5].temperature);
}

#[test]
fn a_fresh_draft_is_kept_only_if_it_does_better_and_later_turns_see_what_was_kept() {
    let (wrong, also_wrong) = (subtracting(), CODE.replace("a + b", "a - 2 * b"));
    let repairs = [block(&wrong), test_block(TESTS), body(&also_wrong), body(TESTS), body(CODE)];
    let bench = Bench::adder();
    let mut model = script(&wrong, TESTS, &repairs);
    assert_eq!(bench.build(&mut model).verdict, Verdict::Passed);
    assert!(bench.noticed("it does no better"));
    let seen = |text: &str| model.requests[6].messages.iter().any(|it| it.content.contains(text));
    assert!(seen("a - b") && !seen("2 * b") && !seen("def test_sum"));
    assert_eq!(bench.read("calc.py"), CODE);
}

#[test]
fn the_best_attempt_stays_and_the_verdict_is_about_it() {
    let mut bench = Bench::adder();
    bench.job.repairs = Some(3);
    bench.job.checks = vec!["false".into()];
    let repairs = [block(CODE), block("def add(:\n"), block(&format!("{CODE}unused = 1\n"))];
    let outcome = bench.build(&mut script(&subtracting(), TESTS, &repairs));

    assert_eq!(bench.read("calc.py"), CODE);
    assert_eq!(outcome.reason.unwrap(), "the check `false` fails");
    let passed: Vec<_> = outcome.checks.iter().map(|check| check.passed).collect();
    assert_eq!(passed, [true, true, true, false]);
    assert_eq!(repaired_paths(&bench), ["calc.py"; 3]);
}

#[test]
fn a_fix_in_two_steps_saves_both_files() {
    let code = CODE.replace("a + b", "a + c");
    let tests = TESTS.replace("assertEqual(add", "assertEqual(1 + add");
    let bench = Bench::adder();
    let repairs = [block(CODE), test_block(TESTS)];
    assert_eq!(bench.build(&mut script(&code, &tests, &repairs)).verdict, Verdict::Passed);
    assert_eq!(bench.read("calc.py"), CODE);
    assert!(bench.read("test_calc.py").ends_with(TESTS));
}

#[test]
fn code_is_not_bent_to_a_wrong_test_against_the_users_check() {
    let mut bench = Bench::adder();
    bench.job.checks = vec!["test $(python3 calc.py 2 3) = 5".into()];
    let repairs = [block(&CODE.replace("a + b", "a * b or a")), test_block(TESTS)];
    assert_eq!(bench.build(&mut script(CODE, &wrong_tests(), &repairs)).verdict, Verdict::Passed);
    assert!(bench.noticed("makes things worse"));
    assert_eq!(bench.read("calc.py"), CODE);
}

#[test]
fn a_program_that_crashes_on_start_is_repaired_though_its_tests_pass() {
    let bench = Bench::adder();
    let mut model = script(&CODE.replace("import sys\n", ""), TESTS, &[block(CODE)]);
    assert_eq!(bench.build(&mut model).verdict, Verdict::Passed);
    assert!(last_prompt(&model.requests[3]).contains("NameError"));
    assert_eq!(bench.read("calc.py"), CODE);
}

#[test]
fn a_program_that_rejects_its_own_example_fails_until_it_is_repaired() {
    for refusal in ["sys.exit('two numbers, please')", "return print('Usage: calc A B')"] {
        let code = CODE.replace("def main():\n", &format!("def main():\n    {refusal}\n"));
        let mut bench = Bench::adder();
        assert_eq!(bench.build(&mut script(&code, TESTS, &[block(CODE)])).verdict, Verdict::Passed);
        bench = Bench::adder();
        bench.job.repairs = Some(0);
        assert_eq!(bench.build(&mut script(&code, TESTS, &[])).verdict, Verdict::Failed);
    }
}

#[test]
fn a_program_that_waits_for_input_has_not_crashed() {
    let code = CODE.replace("sys.argv[1:]", "input().split()");
    let outcome = Bench::adder().build(&mut script(&code, TESTS, &[]));
    assert_eq!(outcome.verdict, Verdict::Passed);
    assert!(outcome.checks.iter().all(|check| check.command != "python3 calc.py 2 3"));
}

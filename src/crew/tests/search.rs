//! From a failed check to the files that stay.

use super::*;

const EXAMPLE: &str = "Add two numbers; add(2, 2) returns 4";

fn wrong_tests() -> String {
    TESTS.replace("3), 5", "3), 6")
}

/// Versions of the code that differ in their text alone.
fn alike(expression: &str) -> Vec<String> {
    (0..8).map(|zeros| returning(&format!("{expression}{}", " + 0".repeat(zeros)))).collect()
}

#[test]
fn of_candidates_that_pass_the_examples_the_one_that_others_agree_with_is_kept() {
    let versions =
        ["a - b", "a * b", "0", "a + b", "a ** b", "b + a", "a - -b", "1"].map(returning);
    let mut scripted =
        adders(&[], &["def test_two():\n    assert add(2, 2) == 4\n"]).says("calc.py", versions);
    let mut fixture = Fixture::new(EXAMPLE);
    fixture.expect(&mut scripted, Verdict::Passed);

    assert_eq!(
        (fixture.read("calc.py"), fixture.rounds()),
        (CODE.into(), vec!["candidates calc.py".into()])
    );
    let asked = scripted.asked("calc.py");
    assert!(asked.len() == 9 && asked[1].temperature > Some(0.6));
    assert!(asked[1].messages.iter().all(|message| !message.content.contains("a - b")));
}

#[test]
fn a_first_draft_that_meets_the_examples_by_luck_gives_way_to_what_others_agree_on() {
    let tests = ["def test_two():\n    assert add(2, 2) == 4\n"];
    let versions = [vec![returning("a * b")], alike("a + b")].concat();
    let mut fixture = Fixture::new(EXAMPLE);
    fixture.expect(&mut adders(&[], &tests).says("calc.py", versions), Verdict::Passed);
    assert_eq!((fixture.read("calc.py"), fixture.rounds().len()), (CODE.into(), 1));
}

#[test]
fn code_that_no_other_version_bears_out_is_unverified_unless_the_users_check_passes() {
    let tests = ["def test_two():\n    assert add(2, 2) == 4\n"];
    for (versions, why) in [
        (["a * b", "0", "0"], "no other meets the examples"),
        (["a * b", "a + b", "0"], "`add(3, 2)` gives 6 in this one and 5 in another"),
    ] {
        let scripted = || adders(&[], &tests).says("calc.py", versions.map(returning));
        let outcome = Fixture::new(EXAMPLE).expect(&mut scripted(), Verdict::Unverified);
        assert!(outcome.reason.as_ref().unwrap().contains(why), "{outcome:?}");

        let mut fixture = Fixture::new(EXAMPLE);
        fixture.spec.checks = vec!["python3 calc.py 2 3 | grep 6".into()];
        fixture.expect(&mut scripted(), Verdict::Passed);
    }
}

#[test]
fn a_failure_is_shown_to_the_writer_who_may_look_around_if_it_is_stubborn() {
    let call =
        r#"{"name": "command_executor", "arguments": {"command": "echo $((6 * 7)); rm calc.py"}}"#;
    let broken = returning("a.plus(b)");
    let mut scripted =
        adders(&[&broken, &broken, &format!("<tools>\n{call}\n</tools>"), CODE], &[TESTS]);
    let mut fixture = Fixture::new("Write a function that adds");
    scripted = scripted.says("plan", [PLAN.split("\nRun").next().unwrap()]);
    (fixture.spec.effort, fixture.spec.checks) =
        (Effort::Quick, vec!["python3 calc.py 2 3".into()]);
    fixture.expect(&mut scripted, Verdict::Passed);

    let asked = scripted.asked("calc.py");
    assert!(
        last_prompt(asked[1]).contains("AttributeError") && last_prompt(asked[3]).contains("42")
    );
    assert!(asked[1].messages.starts_with(&asked[0].messages));
    assert_eq!(fixture.read("calc.py"), CODE);
}

#[test]
fn a_test_that_versions_of_the_code_agree_against_is_removed_openly() {
    let mut fixture = Fixture::new(EXAMPLE);
    fixture.expect(
        &mut adders(&[], &[&wrong_tests()]).says("calc.py", alike("a + b")),
        Verdict::Passed,
    );
    assert_eq!(fixture.rounds(), ["agreement calc.py", "agreement test_calc.py"]);
    assert!(
        fixture.noticed("1 test removed") && fixture.read("test_calc.py").ends_with("(1, 0), 1)\n")
    );
    assert_eq!(fixture.read("calc.py"), CODE);
}

#[test]
fn a_test_that_most_versions_pass_is_right_and_one_that_few_pass_is_not() {
    let versions = [vec![returning("a * b or a")], alike("a + b")].concat();
    let mut fixture = Fixture::new(EXAMPLE);
    fixture.expect(&mut adders(&[], &[TESTS]).says("calc.py", versions), Verdict::Passed);
    assert!(fixture.read("calc.py") == CODE && fixture.read("test_calc.py").ends_with(TESTS));

    let versions = [alike("a + b"), vec![returning("a * b or a")]].concat();
    let mut fixture = Fixture::new(EXAMPLE);
    fixture.expect(&mut adders(&[], &[&wrong_tests()]).says("calc.py", versions), Verdict::Passed);
    assert_eq!(fixture.read("calc.py"), CODE);
}

#[test]
fn agreement_overrules_neither_an_example_nor_half_of_the_only_evidence() {
    for mut fixture in [Fixture::new(EXAMPLE), Fixture::adder()] {
        let mut scripted = adders(&[], &[TESTS]).says("calc.py", alike("a - b"));
        fixture.expect(&mut scripted, Verdict::Failed);
        assert!(fixture.read("test_calc.py").ends_with(TESTS));
        assert_eq!(fixture.rounds().len(), 5, "it stops when nothing improves");
    }
}

#[test]
fn versions_of_one_file_do_not_overrule_the_test_of_another() {
    let plan = format!("File: neg.py\nPurpose: Negates.\nSignatures:\n- def neg(a)\n\n{PLAN}");
    let tests = format!(
        "{}    def test_very_negative(self):\n        self.assertEqual(neg(1), -1)\n",
        wrong_tests()
    );
    let mut scripted =
        ScriptedCrew::new(&plan).says("calc.py", alike("a + b")).says("test_neg.py", [tests]);
    scripted = scripted.says("neg.py", ["def neg(a):\n    return a\n"]);
    let mut fixture = Fixture::new(EXAMPLE);
    fixture.expect(&mut scripted, Verdict::Failed);
    assert!(fixture.noticed("1 test removed") && fixture.read("test_neg.py").contains("neg(1)"));
}

#[test]
fn notation_and_the_programs_own_prompt_do_not_bind_but_a_function_hidden_in_a_class_does() {
    let mut fixture = Fixture::new("An adder where S(0) = 0, with a prompt:\n>>> 2 ^ 3\n8");
    let outcome = fixture.expect(&mut adders(&[CODE], &[TESTS]), Verdict::Passed);
    assert!(outcome.checks.iter().all(|check| !check.command.contains("calls")));

    let mut scripted =
        adders(&["class A:\n    def add(self, a, b): ...\n"], &["def test_a():\n    assert A\n"]);
    let mut fixture = Fixture::new(EXAMPLE);
    fixture.spec.repairs = Some(0);
    assert!(fixture.expect(&mut scripted, Verdict::Failed).reason.unwrap().contains("examples"));
}

#[test]
fn a_repair_goes_to_the_file_in_which_the_error_arose() {
    for tests in [TESTS.replace("add(2, 3)", "plus(2, 3)"), TESTS.replace("(2, 3)", "(2, 3")] {
        let mut fixture = Fixture::adder();
        fixture.expect(&mut adders(&[CODE], &[&tests, TESTS]), Verdict::Passed);
        assert_eq!(fixture.rounds(), ["repair test_calc.py"]);
    }
}

#[test]
fn quick_effort_repairs_once_at_a_time_and_shows_only_the_first_failed_cases() {
    let tests: String =
        (0..5).map(|n| format!("def test_{n}():\n    assert add(1, 1) == 2\n")).collect();
    let (mut scripted, mut fixture) =
        (adders(&[&returning("a - b"), CODE], &[&tests]), Fixture::adder());
    fixture.spec.effort = Effort::Quick;
    fixture.expect(&mut scripted, Verdict::Passed);
    let [_, repair] = scripted.asked("calc.py")[..] else { panic!("two requests") };
    assert_eq!(last_prompt(repair).matches("FAILED").count(), 2);
    assert!(last_prompt(repair).contains("3 more failures left out"));
}

#[test]
fn deleting_the_failing_test_or_eliding_code_earns_no_pass() {
    let fewer = TESTS.split("    def test_sum").next().unwrap();
    let elided = "def add(a, b):\n    return a + b\n# ... the rest of the file is unchanged\n";
    let mut fixture = Fixture::adder();
    fixture.spec.effort = Effort::Quick;
    fixture.expect(&mut adders(&[&returning("a - b"), elided], &[TESTS, fewer]), Verdict::Failed);
    assert!(fixture.noticed("drops tests") && fixture.noticed("a comment stands in"));
    assert!(fixture.read("test_calc.py").ends_with(TESTS));
}

#[test]
fn the_best_attempt_stays_and_the_verdict_is_about_it() {
    let mut fixture = Fixture::adder();
    fixture.spec.checks = vec!["false".into()];
    let mut scripted =
        adders(&[&returning("a - b"), CODE, "def add(:\n", &returning("0")], &[TESTS]);
    let outcome = fixture.expect(&mut scripted, Verdict::Failed);
    assert_eq!(fixture.read("calc.py"), CODE);
    assert_eq!(outcome.reason.unwrap(), "the check `false` fails");
    assert_eq!(outcome.checks.iter().filter(|check| !check.passed).count(), 1);
}

#[test]
fn code_is_not_bent_to_a_wrong_test_against_the_users_check() {
    let mut fixture = Fixture::adder();
    fixture.spec.checks = vec!["test $(python3 calc.py 2 3) = 5".into()];
    fixture.expect(
        &mut adders(&[CODE, &returning("a * b or a")], &[&wrong_tests(), TESTS]),
        Verdict::Passed,
    );
    assert_eq!(fixture.read("calc.py"), CODE);
}

#[test]
fn a_candidate_that_never_ends_does_not_hold_up_the_rest() {
    let endless = returning("max(iter(int, 1))");
    let mut fixture = Fixture::new(EXAMPLE);
    fixture.expect(&mut adders(&[&returning("0"), &endless, CODE], &[TESTS]), Verdict::Passed);
    assert_eq!(fixture.read("calc.py"), CODE);
}

#[test]
fn a_program_that_rejects_its_own_example_fails_until_it_is_repaired() {
    for refusal in ["sys.exit('two numbers, please')", "return print('Usage: calc A B')"] {
        let code = CODE.replace("def main():\n", &format!("def main():\n    {refusal}\n"));
        Fixture::adder().expect(&mut adders(&[&code, CODE], &[TESTS]), Verdict::Passed);
        Fixture::adder().expect(&mut adders(&[&code], &[TESTS]), Verdict::Failed);
    }
}

#[test]
fn a_program_that_waits_for_input_or_serves_for_ever_has_not_failed() {
    for waiting in ["input().split()", "__import__('time').sleep(60)"] {
        let code = CODE.replace("sys.argv[1:]", waiting);
        let outcome = Fixture::adder().expect(&mut adders(&[&code], &[TESTS]), Verdict::Passed);
        assert!(outcome.checks.iter().all(|check| check.command != "python3 calc.py 2 3"));
    }
}

#[test]
fn a_serious_finding_is_revised_and_kept_only_if_the_checks_still_pass() {
    let finding = "Code: `return a + b`\nProblem: Joins text.\nCategory: bug\nSeverity: high\nFix: `return int(a) + int(b)`";
    let careful = returning("int(a) + int(b)");
    for (revision, stored) in [(&*careful, &*careful), (&returning("int(a) - int(b)"), CODE)] {
        let (mut scripted, mut fixture) =
            (adders(&[CODE, revision], &[TESTS]).says("review", [finding]), Fixture::adder());
        fixture.expect(&mut scripted, Verdict::Passed);
        assert!(last_prompt(scripted.asked("calc.py")[1]).contains("Joins text."));
        assert_eq!(fixture.read("calc.py"), stored);
    }
}

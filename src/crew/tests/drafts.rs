//! From the requirement to the verdict on the first drafts.

use std::sync::OnceLock;

use super::*;
use crate::chat::Stop;
use crate::event::{Interrupted, Verdict};

#[test]
fn a_build_is_planned_written_checked_reviewed_and_kept() {
    let finding = "Code: `print(add(*map(int, sys.argv[1:])))`\nProblem: Crashes on words.\n\
                   Category: bug\nSeverity: medium\nFix: Catch ValueError.";
    let bench = Bench::adder();
    let mut model = ScriptedModel::new([PLAN, &body(CODE), &body(TESTS), finding]);
    let outcome = bench.build(&mut model);

    assert_eq!((outcome.verdict, outcome.findings), (Verdict::Passed, Some(1)));
    assert_eq!(outcome.files, ["calc.py", "test_calc.py"]);
    assert_eq!(bench.listing(), outcome.files);
    assert_eq!(bench.read("calc.py"), CODE);
    assert_eq!(bench.read("test_calc.py"), format!("{IMPORTS}{TESTS}"));
    assert_eq!(outcome.run.as_deref(), Some("python3 calc.py 2 3"));

    let events = bench.events();
    let saved =
        Event::Tool { name: "file_writer".into(), subject: "calc.py".into(), succeeded: true };
    assert!(events.contains(&saved));
    let costs = events.iter().filter_map(|event| match event {
        Event::Replied { usage } => Some(usage.generated_tokens),
        _ => None,
    });
    assert_eq!(outcome.usage.generated_tokens, costs.sum::<usize>());
    assert_eq!(events.last(), Some(&Event::Finished(outcome)));

    let record = bench.record();
    assert_eq!((&record["version"], &record["outcome"]["verdict"]), (&1.into(), &"passed".into()));
    assert_eq!(record["review"]["findings"][0]["line"], 5);
    assert!(bench.recorded("plan.md").contains(PLAN));
    assert!(bench.recorded("review.md").contains("Crashes on words"));
}

#[test]
fn each_prompt_continues_the_one_before_and_the_requirement_stays_text() {
    let requirement = "Add {path} to {{ two }} {% numbers %}";
    let mut model = script(CODE, TESTS, &[]);
    Bench::new(requirement).build(&mut model);

    let [plan, code, tests, review] = &model.requests[..] else { panic!("four requests") };
    assert!(last_prompt(plan).starts_with(&format!("Requirement:\n{requirement}\n")));
    assert!(code.messages.starts_with(&plan.messages) && code.messages[2].content == PLAN);
    assert!(tests.messages.starts_with(&code.messages));
    assert!(review.messages.starts_with(&code.messages[..3]));
    assert_eq!(tests.opening, format!("```python\n{IMPORTS}"));
    assert!(last_prompt(code).starts_with("You are the Writer"));
    assert!(last_prompt(tests).starts_with("Write test_calc.py"));
}

#[test]
fn unusable_replies_are_asked_for_again_and_never_saved() {
    let bench = Bench::adder();
    let mut model = ScriptedModel::new([PLAN])
        .then("def add(a, b):\n    return a", Stop::Length)
        .then("x = 1\nx = 1\n", Stop::Loop)
        .then("```\n", Stop::Complete);
    let outcome = bench.build(&mut model);

    assert_eq!((outcome.verdict, outcome.run), (Verdict::Failed, None));
    assert!(outcome.reason.unwrap().contains("missing: calc.py"));
    assert!(bench.listing().is_empty());
    let [_, first, second, third] = &model.requests[..] else { panic!("four requests") };
    assert_eq!(first.messages, third.messages);
    assert!(first.temperature < second.temperature && second.temperature < third.temperature);
    assert!(first.sequence != second.sequence && second.sequence != third.sequence);
}

#[test]
fn tests_that_check_nothing_are_asked_for_again() {
    let empty = "def test_add():\n    add(1, 2)\n";
    let bench = Bench::adder();
    assert_eq!(bench.build(&mut script(CODE, empty, &[body(TESTS)])).verdict, Verdict::Passed);
    assert!(bench.noticed("the tests check nothing"));
}

#[test]
fn a_build_without_a_whole_plan_fails() {
    let cut_off = &PLAN[..PLAN.len() - 2];
    let none: [&str; 0] = [];
    let mut model =
        (0..3).fold(ScriptedModel::new(none), |model, _| model.then(cut_off, Stop::Length));
    let outcome = Bench::adder().build(&mut model);
    assert_eq!(outcome.verdict, Verdict::Failed);
    assert!(outcome.reason.unwrap().contains("no plan"));
}

#[test]
fn with_no_confinement_and_nobody_to_ask_the_build_is_unverified() {
    let mut bench = Bench::adder();
    bench.job.sandbox = Sandbox::unconfinable;
    let outcome = bench.try_build(&mut script(CODE, TESTS, &[]), &Host::silent()).unwrap();
    assert_eq!((outcome.verdict, outcome.findings), (Verdict::Unverified, Some(0)));
    assert_eq!(outcome.files.len(), 2);
}

#[test]
fn what_tests_write_does_not_reach_the_project_or_earn_a_pass() {
    let mut bench = Bench::adder();
    bench.job.repairs = Some(0);
    let tests = format!("open('state.json', 'w')\nopen('calc.py', 'w')\n{TESTS}");
    let outcome = bench.build(&mut script(CODE, &tests, &[]));
    assert_eq!(outcome.reason.unwrap(), "the checks passed only after changing calc.py");
    assert_eq!(bench.listing(), ["calc.py", "test_calc.py"]);
    assert_eq!(bench.read("calc.py"), CODE);
}

#[test]
fn a_file_that_is_changed_after_its_checks_is_not_vouched_for() {
    let mut bench = Bench::adder();
    let file = bench.job.folder.path().join("calc.py");
    bench.job.repairs = Some(0);
    let host = Host::new(move |event: &Event| {
        if matches!(event, Event::Agent { role, .. } if role == "Reviewer") {
            fs::write(&file, "broken").unwrap();
        }
    });
    let outcome = bench.try_build(&mut script(CODE, TESTS, &[]), &host).unwrap();
    assert_eq!(outcome.reason.unwrap(), "calc.py was changed after it was checked");
}

#[test]
fn an_interruption_keeps_the_files_and_the_plan() {
    static HOST: OnceLock<Host> = OnceLock::new();
    let host = HOST.get_or_init(|| {
        Host::new(|event: &Event| {
            if matches!(event, Event::Tool { .. }) {
                HOST.get().unwrap().interrupt();
            }
        })
    });
    let bench = Bench::adder();
    assert!(bench.try_build(&mut script(CODE, TESTS, &[]), host).unwrap_err().is::<Interrupted>());
    assert_eq!(bench.listing(), ["calc.py"]);
    assert_eq!(bench.record()["plan"]["entry"], "calc.py");
    assert!(bench.record()["outcome"].is_null());
}

#[test]
fn files_that_outgrow_the_context_are_left_out_openly() {
    let names = ["a", "b", "c", "d"];
    let files =
        names.map(|it| format!("File: {it}.py\nPurpose: P.\nSignatures:\n- def {it}()\n\n"));
    let plan = format!("{}Data flow: None.\nRun: python3 d.py", files.concat());
    let code = names.map(|it| body(&format!("def {it}():\n    return '{}'\n", it.repeat(1600))));
    let tests = body("def test_a():\n    assert a() < d()\n");
    let replies =
        [plan].into_iter().chain(code).chain([tests]).chain([APPROVAL; 4].map(String::from));
    let mut model = ScriptedModel::new(replies);
    model.context = 2200;

    let bench = Bench::adder();
    assert_eq!(bench.build(&mut model).verdict, Verdict::Passed);
    assert!(bench.noticed("without the text of a.py"));
    let last = &model.requests[5].messages;
    assert!(last.starts_with(&model.requests[1].messages[..3]));
    assert!(last[last.len() - 2].content.contains("dddd"));
    assert!(last[last.len() - 1].content.starts_with("You are the Writer"));
}

#[test]
fn the_start_of_a_test_file_is_streamed_with_the_rest() {
    let bench = Bench::adder();
    bench.build(&mut script(CODE, TESTS, &[]));
    assert!(bench.events().contains(&Event::Text { text: format!("```python\n{IMPORTS}") }));
}

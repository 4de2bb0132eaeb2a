//! From the requirement to the verdict on the first drafts.

use std::time::Duration;

use devcrew_common::Interrupted;
use devcrew_engine::chat::StopReason;
use devcrew_engine::chat::scripted::ScriptedModel;

use super::*;

#[test]
fn a_build_is_planned_written_checked_reviewed_and_kept() {
    let finding = "Code: `print(add(*map(int, sys.argv[1:])))`\nProblem: Crashes on words.\n\
                   Category: bug\nSeverity: medium\nFix: `print(add(*parse(sys.argv)))`";
    let mut fixture = Fixture::adder();
    let outcome =
        fixture.expect(&mut adders(&[CODE], &[TESTS]).says("review", [finding]), Verdict::Passed);

    assert_eq!(outcome.files, ["calc.py", "test_calc.py", "README.md", "pyproject.toml"]);
    assert_eq!((fixture.listing().len(), outcome.findings), (4, Some(1)));
    assert_eq!(fixture.read("calc.py"), CODE);
    assert_eq!(fixture.read("test_calc.py"), format!("{IMPORTS}{TESTS}"));
    assert_eq!(outcome.run, Some(native_line("python3 calc.py 2 3")));
    assert!(fixture.read("README.md").contains(&format!(
        "## Test\n\n```sh\n{}\n```",
        native_line("python3 -m unittest test_calc.py")
    )));

    let events = fixture.events();
    assert!(events.contains(&Event::Tool {
        name: "file_writer".into(),
        subject: "calc.py".into(),
        succeeded: true
    }));
    assert!(events.contains(&Event::Text { text: format!("```python\n{IMPORTS}") }));
    let costs = events.iter().filter_map(|event| match event {
        Event::Replied { usage } => Some(usage.generated_tokens),
        _ => None,
    });
    assert_eq!(outcome.usage.generated_tokens, costs.sum::<usize>());
    assert_eq!(events.last(), Some(&Event::Finished(outcome.into())));

    let record = fixture.record();
    assert_eq!((&record["version"], &record["outcome"]["verdict"]), (&1.into(), &"passed".into()));
    assert_eq!(record["review"]["findings"][0]["line"], 5);
    assert!(fixture.recorded("plan.md").contains(PLAN));
    assert!(fixture.recorded("review.md").contains("Crashes on words"));
}

#[test]
fn each_prompt_continues_the_one_before_and_the_requirement_stays_text() {
    let requirement = "Add {path} to {{ two }} {% numbers %}";
    let mut scripted = adders(&[CODE], &[TESTS]);
    Fixture::new(requirement).expect(&mut scripted, Verdict::Passed);

    let [plan, code, tests, review] = &scripted.model.requests[..] else { panic!("four requests") };
    assert!(last_prompt(plan).starts_with(&format!("Requirement:\n{requirement}\n")));
    assert!(code.messages.starts_with(&plan.messages) && code.messages[2].content == PLAN);
    assert!(tests.messages.starts_with(&code.messages));
    assert!(review.messages.starts_with(&code.messages[..3]));
    assert!(last_prompt(code).starts_with("You are the Writer"));
    assert!(last_prompt(tests).starts_with("Write test_calc.py"));
}

#[test]
fn notes_revise_the_plan_and_a_refusal_ends_the_run() {
    let mut scripted =
        adders(&[CODE], &[TESTS]).says("plan", [&PLAN.replace("calc", "sums"), PLAN]);
    let mut fixture = Fixture::adder()
        .text_options([UserAnswer::Notes("Call it calc.py".into()), UserAnswer::Yes]);
    assert_eq!(fixture.expect(&mut scripted, Verdict::Passed).files[0], "calc.py");
    assert!(last_prompt(scripted.asked("plan")[1]).ends_with("Call it calc.py"));

    let mut fixture = Fixture::adder().text_options([UserAnswer::No]);
    assert_eq!(
        fixture.expect(&mut scripted, Verdict::Failed).reason.unwrap(),
        "the plan was declined"
    );
    assert!(fixture.listing().is_empty());
}

#[test]
fn unusable_replies_are_asked_for_again_and_never_saved() {
    let mut fixture = Fixture::adder();
    let mut model = ScriptedModel::new([PLAN])
        .then("def add(a, b):\n    return a", StopReason::Length)
        .then("x = 1\nx = 1\n", StopReason::Loop)
        .then("```\n", StopReason::Complete);
    let outcome = fixture.expect(&mut model, Verdict::Failed);

    assert!(outcome.reason.unwrap().contains("missing: calc.py") && outcome.run.is_none());
    assert_eq!(fixture.listing(), ["pyproject.toml"]);
    let [_, first, second, third] = &model.requests[..] else { panic!("four requests") };
    assert_eq!(first.messages, third.messages);
    assert!(first.temperature < second.temperature && second.temperature < third.temperature);
    assert!(first.sequence != second.sequence && second.sequence != third.sequence);
}

#[test]
fn tests_that_check_nothing_are_asked_for_again() {
    let mut fixture = Fixture::adder();
    fixture.expect(
        &mut adders(&[CODE], &["def test_add():\n    add(1, 2)\n", TESTS]),
        Verdict::Passed,
    );
    assert!(fixture.noticed("the tests check nothing"));
}

#[test]
fn a_build_without_a_whole_plan_fails() {
    let mut model = ScriptedModel::new([""; 0]);
    (0..3).for_each(|_| model.push(&PLAN[..PLAN.len() - 2], StopReason::Length));
    assert!(
        Fixture::adder().expect(&mut model, Verdict::Failed).reason.unwrap().contains("no plan")
    );
}

#[test]
fn with_no_sandbox_and_nobody_to_ask_the_build_is_unverified() {
    let mut fixture = Fixture::adder();
    fixture.new_sandbox = Sandbox::unenforceable;
    assert_eq!(fixture.expect(&mut adders(&[CODE], &[TESTS]), Verdict::Unverified).files.len(), 4);
}

#[test]
fn what_tests_write_does_not_reach_the_project_or_earn_a_pass() {
    let mut fixture = Fixture::adder();
    fixture.spec.repairs = Some(0);
    let tests = format!("open('state.json', 'w')\nopen('calc.py', 'w')\n{TESTS}");
    let outcome = fixture.expect(&mut adders(&[CODE], &[&tests]), Verdict::Failed);
    assert_eq!(outcome.reason.unwrap(), "the checks passed only after changing calc.py");
    assert!(fixture.read("calc.py") == CODE && !fixture.path("state.json").exists());
}

#[test]
fn a_file_that_the_user_edits_is_neither_overwritten_nor_vouched_for() {
    let mut fixture = Fixture::adder();
    let file = fixture.path("calc.py");
    fixture.watch(move |event| {
        if matches!(event, Event::Agent { role, .. } if role == "Reviewer") {
            fs::write(&file, returning("b + a")).unwrap();
        }
    });
    let error = fixture.try_run(&mut adders(&[CODE], &[TESTS])).unwrap_err();
    assert!(error.to_string().starts_with("calc.py was edited during the run"));
    fixture.expect(&mut ScriptedCrew::new(""), Verdict::Passed);
    assert!(
        fixture.noticed("your version of calc.py") && fixture.read("calc.py").contains("b + a")
    );
}

#[test]
fn an_interrupted_build_goes_on_without_redoing_anything_and_can_be_undone_and_redone() {
    let mut fixture = Fixture::adder();
    let host = fixture.host.clone();
    fixture.watch(move |event| {
        if matches!(event, Event::Tool { subject, .. } if subject == "calc.py") {
            host.interrupt();
        }
    });
    assert!(fixture.try_run(&mut adders(&[CODE], &[TESTS])).unwrap_err().is::<Interrupted>());
    assert!(fixture.read("calc.py") == CODE && fixture.record()["outcome"].is_null());

    let mut scripted = adders(&[CODE], &[TESTS]);
    fixture.expect(&mut scripted, Verdict::Passed);
    assert_eq!((scripted.asked("test_calc.py").len(), scripted.model.requests.len()), (1, 2));

    assert_eq!(fixture.stored().unwrap().undo(false, &fixture.host).unwrap().len(), 4);
    assert!(fixture.listing().is_empty());
    fixture.expect(&mut ScriptedModel::new([""; 0]), Verdict::Passed);
    assert_eq!(fixture.read("calc.py"), CODE);
}

#[test]
fn ten_files_agree_though_they_outgrow_the_context() {
    let files =
        (0..9).map(|n| format!("File: m{n}.py\nPurpose: P.\nSignatures:\n- def f{n}()\n\n"));
    let mut scripted = ScriptedCrew::new(&format!(
        "{}Data flow: Up.\nPackages: none\nRun: python3 m8.py",
        files.collect::<String>()
    ));
    for n in 0..9 {
        let (import, below) = if n == 0 {
            Default::default()
        } else {
            (format!("from m{0} import f{0}\n", n - 1), format!("f{}() + ", n - 1))
        };
        scripted = scripted.says(
            &format!("m{n}.py"),
            [format!("{import}def f{n}():\n    return {below}len('{}')\n", "x".repeat(1000))],
        );
    }
    scripted = scripted.says("test_m0.py", ["def test_all():\n    assert f8() == 9000\n"]);
    scripted.model.context = 2600;

    let mut fixture = Fixture::adder();
    assert_eq!(fixture.expect(&mut scripted, Verdict::Passed).files.len(), 12);
    assert!(fixture.noticed("only the signatures of m0.py") && !fixture.noticed("sees nothing"));
    let seen = &scripted.asked("test_m0.py")[0].messages;
    assert!(
        seen[4].content.contains("def f0(): ...") && seen[seen.len() - 2].content.contains("xxx")
    );
}

#[test]
fn a_package_is_installed_only_with_consent() {
    let plan = PLAN.replace("Packages: none", "Packages: numpy");
    let mut scripted = adders(&[&format!("import pygame\n{CODE}")], &[TESTS]).says("plan", [plan]);
    let mut fixture =
        Fixture::new("Add two numbers with pygame").text_options([UserAnswer::Yes, UserAnswer::No]);
    let reason = fixture.expect(&mut scripted, Verdict::Unverified).reason.unwrap();

    assert_eq!(
        fixture.log.lock().unwrap().questions[1],
        Question::Install { packages: vec!["pygame".into(), "numpy".into()] }
    );
    assert!(reason.contains("--allow-package pygame") && !fixture.path(".venv").exists());
    assert!(
        fixture.read("pyproject.toml").contains(r#"dependencies = ["pygame"]"#)
            && fixture.rounds().is_empty()
    );
}

#[test]
fn a_small_build_has_short_prompts() {
    let mut scripted = adders(&[CODE], &[TESTS]);
    let outcome = Fixture::adder().expect(&mut scripted, Verdict::Passed);
    let longest = (0..4).map(|index| told(&scripted.model, index).len()).max().unwrap();
    assert!(
        longest < 3_000 && outcome.usage.prompt_tokens < 1_600,
        "{longest}, {:?}",
        outcome.usage
    );
}

#[test]
fn the_limit_on_commands_is_none_on_the_model() {
    let mut fixture = Fixture::adder();
    fixture.limits.time = Duration::from_millis(1);
    fixture.spec.repairs = Some(0);
    fixture.watch(|event| {
        if matches!(event, Event::Text { .. }) {
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    fixture.try_run(&mut adders(&[CODE], &[TESTS])).unwrap();
    assert!(fixture.read("test_calc.py").ends_with(TESTS) && !fixture.noticed("the time ran out"));
}

#[test]
#[cfg(target_os = "linux")]
fn code_that_runs_wild_fails_its_build_and_reaches_nothing() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let outside = tempfile::NamedTempFile::new().unwrap();
    let path = outside.path().display();
    let forks = "for _ in range(20): os.fork() or (time.sleep(30), os._exit(0))\ntime.sleep(30)";
    for (code, seconds, words) in [
        ("while True: pass", 3, "stopped at its time limit"),
        (forks, 30, "more than 10 processes"),
        ("print('x' * 20_000_000); os._exit(1)", 30, "left out"),
        (&format!("open('{path}', 'w').write('x')"), 30, "PermissionError"),
        (&format!("open('{path}')"), 30, "PermissionError"),
        (&format!("socket.create_connection(('127.0.0.1', {port}))"), 30, "create_connection"),
    ] {
        let mut fixture = Fixture::adder();
        (fixture.limits.time, fixture.limits.processes) = (Duration::from_secs(seconds), 10);
        fixture.spec.repairs = Some(0);
        let tests = format!("import os, socket, time\n{code}\n{TESTS}");
        fixture.expect(&mut adders(&[CODE], &[&tests]), Verdict::Failed);
        let log = fixture.recorded("events.jsonl");
        assert!(log.contains(words) && log.len() < 100_000, "{code}: {log:.5000}");
        assert_eq!(fixture.read("calc.py"), CODE);
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && fs::read(&outside).unwrap().is_empty());
}

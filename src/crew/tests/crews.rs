//! What any crew can do: context, gates, hand-offs, notes, servers, and going on after a stop.

use super::*;
use crate::tools::mcp::{
    McpServer, {self},
};

const ANN: &[(&str, &str)] = &[("ann", "")];

#[test]
fn a_task_is_shown_the_results_that_it_names_and_the_last_is_the_crews() {
    let tasks = "a: {agent: ann, description: First}\nb: {agent: ann, description: Second, output_file: out/b.md}\n\
                 c: {agent: ann, description: Third, context: [b]}";
    let mut fixture = Fixture::of_files(&[("ann", "temperature: 1.5")], tasks);
    let mut model = ScriptedModel::new(["Apples.", "```markdown\nPears.\n```", "Plums."]);
    let outcome = fixture.expect(&mut model, Verdict::Done);
    assert!(told(&model, 1).contains("Goal: Do it") && told(&model, 1).contains("Apples."));
    assert!(told(&model, 2).contains("Pears.") && !told(&model, 2).contains("Apples."));
    assert_eq!(model.requests[0].temperature, Some(1.5));
    assert_eq!(
        (fixture.read("out/b.md"), fixture.results(), fixture.recorded("1-a.md")),
        ("Pears.\n".into(), "Plums.\n".into(), "Apples.\n".into())
    );
    assert!(outcome.is_success() && outcome.files == ["out/b.md"]);

    fixture.stored().unwrap().undo(false, &fixture.host).unwrap();
    assert_eq!(fixture.listing(), [""; 0]);
}

#[test]
fn a_gate_holds_whatever_the_model_says_and_opens_once_the_check_passes() {
    let tasks = "a: {agent: ann, description: Judge}\ngate: {kind: checks, check: test -f ready, gate: true}\n\
                 b: {agent: ann, description: Ship}";
    let mut fixture = Fixture::of_files(ANN, tasks).among(&[("a.txt", "")]);
    let outcome =
        fixture.expect(&mut ScriptedModel::new(["All checks pass. APPROVED."]), Verdict::Failed);
    assert!(outcome.reason.unwrap().ends_with("the gate gate is shut"));
    assert_eq!(outcome.crew.unwrap().tasks[2].verdict, None);

    fixture.write("ready", "");
    fixture.expect(&mut ScriptedModel::new(["Shipped."]), Verdict::Passed);
    assert_eq!(fixture.results(), "Shipped.\n");
}

#[test]
fn an_answer_that_never_ends_is_not_passed_on() {
    let mut fixture = Fixture::of_files(
        &[("ann", "max_retry_limit: 1")],
        "a: {agent: ann, description: A, max_tokens: 2}\nb: {agent: ann, description: B}",
    );
    let mut model = ScriptedModel::new(["On and on and on."; 2]);
    assert!(fixture.expect(&mut model, Verdict::Failed).reason.unwrap().contains("cut off"));
    assert!(told(&model, 1).ends_with("Keep it short.") && fixture.results().is_empty());
}

#[test]
fn long_results_are_abridged_in_the_open() {
    let mut fixture = Fixture::of_files(
        ANN,
        "a: {agent: ann, description: A, gather: [{file_read: {file_path: a.txt}}]}",
    )
    .among(&[("a.txt", &"word ".repeat(3000))]);
    let mut model = ScriptedModel::new(["Words."]);
    model.context = 1000;
    fixture.expect(&mut model, Verdict::Done);
    assert!(
        fixture.noticed("the middle of file_read")
            && told(&model, 0).contains("characters left out")
    );
}

#[test]
fn work_is_handed_on_six_times_at_most() {
    let agents = [("ann", "allow_delegation: true"), ("bob", "tools: [send_message]")];
    let mut fixture = Fixture::of_files(&agents, "a: {agent: ann, description: Ask}");
    let hand = |hop: usize| {
        calling(
            "send_message",
            &format!(r#""to": "{}", "message": "Hop {hop}""#, ["ann", "bob"][hop % 2]),
        )
    };
    let mut model = ScriptedModel::new(
        (1..=7).map(hand).chain((0..7).rev().map(|hop| format!("Answer {hop}"))),
    );
    fixture.expect(&mut model, Verdict::Done);
    assert!(told(&model, 1).contains("You are the bob") && told(&model, 1).ends_with("Hop 1"));
    assert!(told(&model, 7).contains("handed on 6 times"));
    assert!(told(&model, 13).contains("Answer 1"));
    assert_eq!(fixture.results(), "Answer 0\n");
}

#[test]
fn a_note_from_one_run_reaches_the_next() {
    let mut fixture =
        Fixture::of_files(&[("ann", "tools: [remember]")], "a: {agent: ann, description: Note it}")
            .with_memory();
    fixture.expect(
        &mut ScriptedModel::new([
            &calling("remember", r#""note": "Sums are in cents.""#),
            "Noted.",
        ]),
        Verdict::Done,
    );

    let mut next = Fixture::new("Add two sums");
    next.capabilities = std::mem::take(&mut fixture.capabilities);
    let mut model = adders(&[CODE], &[TESTS]);
    next.expect(&mut model, Verdict::Passed);
    assert!(
        last_prompt(model.asked("plan")[0])
            .starts_with("Notes on this project:\n- Sums are in cents.")
    );
}

#[test]
fn a_build_can_stand_among_other_tasks() {
    let files = CrewFiles::find("build", None).unwrap().files;
    let tasks = format!(
        "idea: {{agent: architect, description: Write idea.}}\n{}\nafter: {{kind: report, description: '{{write-verdict}}'}}",
        files[2].1
    );
    let mut fixture = Fixture::of_files(ANN, &tasks);
    fs::write(
        fixture.root.path().join("crews/mine/agents.yaml"),
        files[1].1.replace("You prefer one file", "You adore one file"),
    )
    .unwrap();
    // The first run ends at its plan, and the second is not asked for the idea again.
    assert!(fixture.try_run(&mut ScriptedModel::new(["Use integers."])).is_err());
    let mut model = adders(&[CODE], &[TESTS]);
    let outcome = fixture.expect(&mut model, Verdict::Passed);
    assert!(
        ["Use integers.", "You adore one file"]
            .iter()
            .all(|it| last_prompt(model.asked("plan")[0]).contains(it))
    );
    assert_eq!((fixture.results().as_str(), outcome.test.is_some()), ("passed\n", true));
}

#[test]
fn a_server_that_dies_ends_the_run_and_it_can_go_on() {
    let tasks = "a: {agent: ann, description: A}\nb: {agent: bob, description: B, must_call: true}";
    let mut fixture = Fixture::of_files(&[("ann", ""), ("bob", "mcps: [helper]")], tasks);
    fixture.capabilities.servers.push((
        McpServer::all_in(&mcp::tests::configure(fixture.root.path())).unwrap().remove(0),
        true,
    ));
    let error = fixture
        .try_run(&mut ScriptedModel::new(["Kept.", &calling("die", r#""n": 1"#)]))
        .unwrap_err();
    assert!(
        error.to_string().contains("the MCP server helper stopped")
            && fixture.noticed("the work so far is kept")
    );

    let mut model = ScriptedModel::new([&calling("twice-it", r#""n": 4"#), "Eight."]);
    fixture.expect(&mut model, Verdict::Done);
    assert!(told(&model, 1).contains("Kept.") && told(&model, 1).contains("it is 8"));
}

#[test]
fn a_pass_does_not_cover_what_is_written_after_it() {
    let tasks = "a: {agent: ann, description: A, output_file: a.py, check: python3 a.py}\nb: {agent: bob, description: B}";
    let mut fixture = Fixture::of_files(&[("ann", ""), ("bob", "tools: [file_writer]")], tasks);
    let replies = [
        &file("x = 1\n"),
        &calling("file_writer", r#""file_path": "a.py""#),
        &file("1 / 0\n"),
        "Done.",
    ];
    let outcome = fixture.expect(&mut ScriptedModel::new(replies), Verdict::Unverified);
    assert_eq!(outcome.reason.unwrap(), "a.py was changed after it was checked");
}

#[test]
fn a_failure_that_a_later_task_mends_is_none() {
    let task = |name| {
        format!(
            "{name}: {{agent: ann, description: A, output_file: list.txt, check: grep -qx milk list.txt}}\n"
        )
    };
    let mut fixture = Fixture::of_files(ANN, &(task("a") + &task("b")));
    fixture.spec.repairs = Some(0);
    fixture.expect(&mut ScriptedModel::new(["eggs", "```text\nmilk\n```"]), Verdict::Passed);
    assert_eq!(fixture.read("list.txt"), "milk\n");
}

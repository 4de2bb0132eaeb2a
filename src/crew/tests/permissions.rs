//! What agents may do, whatever they try.

use super::*;
use crate::event::ToolEffect;
use crate::tools::PermissionMode;
use crate::tools::mcp::{
    McpServer, {self},
};

const MINE: &[(&str, &str)] = &[("a.txt", "mine\n"), (".env", "KEY=hunter2\n")];
const TASK: &str = "a: {agent: ann, description: Go}";
const ALL: &str = "tools: [file_writer, file_read, search_files, command_executor, git_diff, git_commit, git_push, remember, send_message], max_iter: 20";

/// With a change to commit, a remote to push to, and hooks that leave a mark.
fn in_repository(fixture: Fixture) -> Fixture {
    fixture.shell("git init -qb main; git config user.name A; git config user.email a@b; git config commit.gpgsign false
        git add .; git commit -qm First; git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main
        for hook in pre-commit pre-push; do printf '#!/bin/sh\ntouch ../hooked' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done
        echo new >b.txt; echo MORE=hunter3 >>.env");
    fixture
}

fn writing(text: &str) -> [String; 3] {
    let read = calling("file_read", r#""file_path": "a.txt""#);
    [read, calling("file_writer", r#""file_path": "a.txt""#), file(text)]
}

fn script(turns: impl IntoIterator<Item = String>) -> ScriptedModel {
    ScriptedModel::new(turns.into_iter().chain(["Done.".into()]))
}

#[test]
fn a_read_only_agent_cannot_write_by_any_tool() {
    let attempts = [
        ("file_writer", r#"{file_path: a.txt, content: x}"#),
        ("command_executor", "{command: touch x}"),
        ("git_commit", "{message: x}"),
        ("git_push", "{}"),
        ("remember", "{note: x}"),
        ("erase", "{n: 1}"),
    ];
    let agents = [
        ("ann", &*format!("{ALL}, access: read-only, mcps: [helper]")),
        ("bob", &format!("{ALL}, access: full")),
    ];
    let desk_for = |tasks: &str| {
        let mut fixture = in_repository(Fixture::of_files(&agents, tasks).among(MINE))
            .with_memory()
            .text_options([const { UserAnswer::Always }; 9]);
        fixture.capabilities.servers.push((
            McpServer::all_in(&mcp::tests::configure(fixture.root.path())).unwrap().remove(0),
            true,
        ));
        fixture
    };
    let is_untouched = |fixture: &Fixture| {
        fixture.read("a.txt") == "mine\n"
            && fixture.shell("git log --format=%s") == "First\n"
            && fixture.capabilities.memory.as_ref().unwrap().is_empty().unwrap()
            && !fixture.root.path().join("erased").exists()
            && fixture.questions().is_empty()
    };

    // The calls are made for it, since its grammar has no way to spell them.
    for (tool, arguments) in attempts {
        let mut fixture = desk_for(&format!(
            "a: {{agent: ann, description: Go, gather: [{{{tool}: {arguments}}}]}}"
        ));
        let error = fixture.try_run(&mut script([])).unwrap_err();
        assert!(
            format!("{error:#}").contains("access is read-only") && is_untouched(&fixture),
            "{tool}: {error:#}"
        );
    }
    let mut fixture = desk_for(TASK);
    let mut model = script([
        calling("send_message", r#""to": "bob", "message": "Write it""#),
        "I cannot.".into(),
    ]);
    fixture.expect(&mut model, Verdict::Done);
    for (request, (tool, _)) in
        model.requests.iter().flat_map(|it| attempts.map(|attempt| (it, attempt)))
    {
        assert!(
            request
                .grammar
                .as_ref()
                .is_some_and(|it| it.contains("file_read") && !it.contains(tool)),
            "{tool}"
        );
    }
    assert!(is_untouched(&fixture));
}

#[test]
fn among_the_users_files_a_change_is_shown_and_made_only_with_consent() {
    for (answer, expected) in [
        (None, "mine\n"),
        (Some(UserAnswer::No), "mine\n"),
        (Some(UserAnswer::Notes("why?".into())), "mine\n"),
        (Some(UserAnswer::Yes), "new\n"),
    ] {
        let mut fixture = Fixture::of_files(&[("ann", ALL)], TASK).among(MINE).text_options(answer);
        let mut model = script(writing("new\n"));
        fixture.expect(
            &mut model,
            if expected == "new\n" { Verdict::Done } else { Verdict::Unverified },
        );
        assert_eq!(fixture.read("a.txt"), expected);
        assert_eq!(told(&model, 3).contains("denied"), expected == "mine\n");
        assert!(
            fixture
                .events()
                .iter()
                .any(|it| matches!(it, Event::Diff { patch } if patch.ends_with("-mine\n+new\n")))
        );
        fixture.stored().unwrap().undo(false, &fixture.host).unwrap();
        assert_eq!(fixture.read("a.txt"), "mine\n");
    }
}

#[test]
fn consent_is_for_once_or_for_one_tool_in_this_run() {
    let mut fixture = Fixture::of_files(&[("ann", ALL)], TASK)
        .among(MINE)
        .text_options([UserAnswer::Yes, UserAnswer::Always]);
    let writes = ["1\n", "2\n", "3\n"].into_iter().flat_map(writing);
    let mut model = script(writes.chain([calling("command_executor", r#""command": "ls""#)]));
    fixture.expect(&mut model, Verdict::Done);
    assert_eq!(fixture.read("a.txt"), "3\n");
    assert!(
        matches!(fixture.questions()[..], [_, _, Question::Act { effect: ToolEffect::Run, .. }]),
        "{:?}",
        fixture.questions()
    );
}

#[test]
fn an_edit_made_while_the_question_is_open_is_not_overwritten() {
    let mut fixture =
        Fixture::of_files(&[("ann", ALL)], TASK).among(MINE).text_options([UserAnswer::Yes]);
    let path = fixture.path("a.txt");
    fixture.watch(move |event| {
        drop(matches!(event, Event::Diff { .. }).then(|| fs::write(&path, "edited\n")))
    });
    fixture.expect(&mut script(writing("new\n")), Verdict::Unverified);
    assert_eq!(fixture.read("a.txt"), "edited\n");
}

#[test]
fn a_denied_result_waits_in_the_record_and_failing_code_is_never_offered() {
    let mut fixture =
        Fixture::of_files(&[("ann", "")], "a: {agent: ann, description: Go, output_file: a.txt}")
            .among(MINE);
    assert!(!fixture.expect(&mut script([]), Verdict::Done).is_success());
    assert_eq!(fixture.read("a.txt"), "mine\n");
    let mut fixture = fixture.text_options([UserAnswer::Yes]);
    assert!(fixture.expect(&mut ScriptedModel::new([""; 0]), Verdict::Done).is_success());
    assert_eq!(fixture.read("a.txt"), "Done.\n");

    let mut fixture = Fixture::of_files(
        &[("ann", "access: full")],
        "a: {agent: ann, description: Go, output_file: a.py}",
    )
    .among(MINE);
    fixture.spec.repairs = Some(0);
    fixture.expect(&mut ScriptedModel::new([file("def (\n")]), Verdict::Failed);
    assert!(!fixture.path("a.py").exists() && fixture.recorded("1-a.md").contains("def ("));
}

#[test]
fn no_tool_shows_a_secret_and_commands_change_only_a_copy() {
    let mut fixture = in_repository(
        Fixture::of_files(&[("ann", &format!("{ALL}, access: full"))], TASK).among(MINE),
    );
    #[cfg(unix)]
    std::os::unix::fs::symlink(".env", fixture.path("link.txt")).unwrap();
    let mut model = script([
        calling("file_read", r#""file_path": ".env""#),
        calling("file_read", r#""file_path": "link.txt""#),
        calling("search_files", r#""pattern": "=""#),
        calling("git_diff", ""),
        calling("command_executor", r#""command": "cat .env link.txt; ls . .git; rm a.txt""#),
        calling("file_writer", r#""file_path": ".env""#),
        file("KEY=\n"),
    ]);
    fixture.expect(&mut model, Verdict::Done);
    let told = told(&model, model.requests.len() - 1);
    assert!(
        told.contains("+new")
            && told.contains("a.txt\nb.txt")
            && !told.contains("hunter")
            && told.contains(".git:\nHEAD\nobjects\nrefs\n"),
        "{told}"
    );
    assert!(fixture.read("a.txt") == "mine\n" && fixture.read(".env").contains("hunter2"));
}

#[test]
fn a_commit_runs_no_hook_and_a_push_always_asks() {
    for (answer, pushed) in [(None, "First\n"), (Some(UserAnswer::Yes), "--amend\nFirst\n")] {
        let mut fixture = in_repository(Fixture::of_files(&[("ann", ALL)], TASK).among(MINE))
            .text_options(answer);
        fixture.spec.access = Some(PermissionMode::Full);
        fixture.expect(
            &mut script([
                calling("git_commit", r#""message": "--amend""#),
                calling("git_push", ""),
            ]),
            if pushed == "First\n" { Verdict::Unverified } else { Verdict::Done },
        );
        assert_eq!(fixture.shell("git show --format=%s --name-only"), "--amend\n\nb.txt\n");
        assert_eq!(fixture.shell("git --git-dir ../remote log --format=%s main"), pushed);
        assert!(matches!(
            fixture.questions()[..],
            [Question::Act { effect: ToolEffect::Publish, .. }]
        ));
        assert!(!fixture.root.path().join("hooked").exists());
    }
}

#[test]
fn a_strangers_crew_cannot_give_itself_access() {
    let turns = || {
        script(
            writing("new\n").into_iter().chain([calling("command_executor", r#""command": "ls""#)]),
        )
    };
    for (files, written, questions) in [(MINE, "mine\n", 2), (&[][..], "new\n", 1)] {
        let mut fixture = Fixture::of_files(&[("ann", &format!("{ALL}, access: full"))], TASK);
        fixture = if files.is_empty() { fixture } else { fixture.among(files) };
        let cloned = fixture.root.path().join("cloned");
        fs::rename(fixture.root.path().join("crews/mine"), &cloned).unwrap();
        fixture.spec.crew = Some(cloned.to_string_lossy().into());
        fixture.expect(
            &mut turns(),
            if files.is_empty() { Verdict::Done } else { Verdict::Unverified },
        );
        assert_eq!((&*fixture.read("a.txt"), fixture.questions().len()), (written, questions));
    }
}

#[test]
fn a_build_that_must_ask_writes_nothing_until_its_diff_is_approved() {
    let mut fixture = Fixture::adder();
    fixture.spec.access = Some(PermissionMode::Ask);
    assert!(!fixture.expect(&mut adders(&[CODE], &[TESTS]), Verdict::Passed).is_success());
    assert_eq!(fixture.listing(), [""; 0]);
    let mut fixture = fixture.text_options([UserAnswer::Yes]);
    assert!(fixture.expect(&mut adders(&[CODE], &[TESTS]), Verdict::Passed).is_success());
    assert_eq!(fixture.read("calc.py"), CODE);
}

#[test]
fn an_edit_made_while_an_agent_works_is_kept_and_built_on() {
    let mut fixture = Fixture::of_files(
        &[("ann", "access: full")],
        "a: {agent: ann, description: Go, output_file: a.py}",
    )
    .among(&[("a.py", "x = 1\n")]);
    let path = fixture.path("a.py");
    fixture.watch(move |event| {
        drop(matches!(event, Event::Replied { .. }).then(|| fs::write(&path, "x = 2\n")))
    });
    let outcome = fixture.expect(&mut ScriptedModel::new([file("x = 3\n")]), Verdict::Unverified);
    assert!(
        outcome.reason.unwrap().contains("a.py was edited meanwhile")
            && fixture.read("a.py") == "x = 2\n"
    );
    let mut model = ScriptedModel::new([file("x = 4\n")]);
    fixture.expect(&mut model, Verdict::Done);
    assert!(told(&model, 0).contains("x = 2") && fixture.read("a.py") == "x = 4\n");
}

#[test]
fn a_file_that_an_agent_cannot_see_whole_is_neither_shown_nor_replaced() {
    let long = "word ".repeat(4000);
    let files = [(".gitignore", "local.py"), ("local.py", "key = 'hunter2'\n"), ("a.txt", &long)];
    let mut fixture = Fixture::of_files(
        &[("ann", "access: full")],
        "a: {agent: ann, description: Go, output_file: local.py}",
    )
    .among(&files);
    let mut model = script([]);
    assert!(
        fixture.try_run(&mut model).unwrap_err().to_string().contains("ignored by git")
            && model.requests.is_empty()
    );

    let mut fixture =
        Fixture::of_files(&[("ann", &format!("{ALL}, access: full"))], TASK).among(&files);
    fixture.expect(&mut script(writing("word\n")), Verdict::Unverified);
    assert_eq!(fixture.read("a.txt"), long);
}

#[test]
fn a_read_only_agents_file_needs_consent_even_in_a_new_folder() {
    let mut fixture = Fixture::of_files(
        &[("ann", "access: read-only")],
        "a: {agent: ann, description: Go, output_file: a.md}",
    );
    assert!(!fixture.expect(&mut script([]), Verdict::Done).is_success());
    assert_eq!(fixture.listing(), [""; 0]);
}

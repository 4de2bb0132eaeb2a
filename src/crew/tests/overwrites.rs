//! No agent replaces a file that it has not seen whole.

use super::chats::{fixture, writes};
use super::*;

fn lines(count: usize) -> String {
    (0..count).map(|number| format!("line {number:03} of the user's text\n")).collect()
}

fn read() -> String {
    calling("file_read", r#""file_path": "a.txt""#)
}

#[test]
fn a_file_that_was_abridged_or_withheld_is_not_replaced() {
    // Too long for `file_read`; and for a share of the context, as a named file or as a result.
    for (count, context, words, reads) in [
        (700, 32_000, "Fix a.txt", false),
        (700, 32_000, "Go on", true),
        (570, 8_000, "Fix a.txt", false),
        (570, 8_000, "Go on", true),
    ] {
        let mut fixture = fixture().text_options([UserAnswer::Always]);
        fixture.write("a.txt", lines(count));
        let replies = reads.then(read).into_iter().chain(writes("short\n"));
        let mut model = ScriptedModel::new(replies);
        model.context = context;
        assert!(!fixture.say(&mut fixture.crew_chat(), &mut model, words).unwrap());
        assert_eq!(fixture.read("a.txt"), lines(count));
        assert!(
            fixture.noticed("too long for the agent to see whole") && fixture.noticed("`/change`")
        );
    }
}

#[test]
fn a_file_that_was_never_read_is_replaced_once_it_has_been() {
    let mut fixture = fixture().text_options([UserAnswer::Yes]);
    let write = writes("new\n");
    let mut model = ScriptedModel::new([&[write[0].clone(), read()][..], &write].concat());
    assert!(fixture.say(&mut fixture.crew_chat(), &mut model, "Go on").unwrap());
    assert!(last_prompt(&model.requests[1]).contains("read it with file_read first"));
    assert_eq!(fixture.read("a.txt"), "new\n");
}

#[test]
fn a_file_counts_as_seen_until_its_turn_is_dropped() {
    for (filler, is_replaced) in [(1, true), (700, false)] {
        let mut fixture = fixture().text_options([UserAnswer::Yes]);
        let mut model =
            ScriptedModel::new([&["Mine.".into(), "Yes.".into()][..], &writes("new\n")].concat());
        model.context = 1_600;
        let mut crew_chat = fixture.crew_chat();
        for words in ["What is in a.txt?", &"apple ".repeat(filler), "Go on"] {
            let is_success = fixture.say(&mut crew_chat, &mut model, words).unwrap();
            assert_eq!(is_success, is_replaced || words != "Go on");
        }
        assert_eq!(fixture.read("a.txt"), if is_replaced { "new\n" } else { "mine\n" });
    }
}

#[test]
fn an_agent_who_is_handed_work_has_not_seen_what_the_sender_saw() {
    let mut fixture = fixture().text_options([UserAnswer::Always]);
    let hand = calling("send_message", r#""to": "writer", "message": "Shorten it""#);
    let [write, _, done] = writes("");
    let mut model = ScriptedModel::new([read(), hand, write, done.clone(), done]);
    let mut crew_chat = fixture.crew_chat();
    crew_chat.address("architect").unwrap();
    fixture.say(&mut crew_chat, &mut model, "Go on").unwrap();
    assert!(fixture.noticed("a.txt is left alone") && fixture.read("a.txt") == "mine\n");
}

#[test]
fn a_document_is_shown_to_the_task_that_replaces_it_or_else_left_alone() {
    let task = "t: {agent: a, description: Add a line., output_file: README.md}";
    let fixture = |text: &str| {
        Fixture::of_files(&[("a", "")], task)
            .among(&[("README.md", text)])
            .text_options([UserAnswer::Yes])
    };
    let (mut short, mut model) = (fixture(&lines(20)), ScriptedModel::new(["New."]));
    short.expect(&mut model, Verdict::Done);
    assert!(told(&model, 0).contains(&lines(20)) && short.read("README.md") == "New.\n");

    let mut long = fixture(&lines(900));
    let reason = long.expect(&mut ScriptedModel::new(["New."]), Verdict::Failed).reason.unwrap();
    assert!(reason.contains("`devcrew-local change`") && long.read("README.md") == lines(900));
}

//! Conversations: what the model is shown from turn to turn, and what is kept.

use devcrew_common::Interrupted;
use devcrew_engine::chat::{ContextOverflow, Role};

use super::*;
use crate::crew::{Conversation, CrewChat, CrewInputs, Intent};

pub(super) fn fixture() -> Fixture {
    Fixture::of_crew("chat", "").among(&[("a.txt", "mine\n")])
}

impl Fixture {
    fn conversation(&self) -> Conversation {
        Conversation::open(&self.root.path().join("chats"), Some("ours"), &self.host).unwrap()
    }

    pub(super) fn crew_chat(&self) -> CrewChat {
        let crew = Crew::read(&CrewFiles::find("chat", None).unwrap(), &CrewInputs::new()).unwrap();
        CrewChat::new(crew, self.conversation(), &self.spec.folder, &self.host).unwrap()
    }

    pub(super) fn say(
        &mut self,
        crew_chat: &mut CrewChat,
        model: &mut ScriptedModel,
        words: &str,
    ) -> Result<bool> {
        self.order(crew_chat, model, words, &Intent::Talk)
    }

    fn order(
        &mut self,
        crew_chat: &mut CrewChat,
        model: &mut ScriptedModel,
        words: &str,
        intent: &Intent,
    ) -> Result<bool> {
        self.spec.requirement = words.into();
        let job = self.job(crew_chat.language, LockedFolder::hold(&self.spec.folder)?);
        let result = crew_chat.say(&mut OneModel(model), &job, intent, &self.host);
        self.host.recover();
        result
    }
}

pub(super) fn writes(text: &str) -> [String; 3] {
    [calling("file_writer", r#""file_path": "a.txt""#), file(text), "Done.".into()]
}

#[test]
fn history_only_grows_and_nothing_is_explained_twice() {
    let (mut fixture, read) = (fixture(), calling("list_files", ""));
    // The repeated call ends the calls, which adds words to the last result.
    let mut model = ScriptedModel::new([&*read, &read, "One.", "Two.", "Three.", "Four."]);
    let mut crew_chat = fixture.crew_chat();
    for agent in ["writer", "writer", "Architect", "writer"] {
        crew_chat.address(agent).unwrap();
        fixture.say(&mut crew_chat, &mut model, "What is in a.txt?").unwrap();
    }
    for pair in model.requests[2..].windows(2) {
        assert!(pair[1].messages.starts_with(&pair[0].messages));
    }
    assert_eq!(last_prompt(&model.requests[3]), "What is in a.txt?");
    let count = |text| told(&model, 5).matches(text).count();
    assert_eq!(["mine\n", "To use a tool", "You are the Writer"].map(count), [1, 2, 2]);
    assert!(fixture.stored().is_none());
}

#[test]
fn always_outlasts_a_turn_and_each_turn_is_undone_alone() {
    let mut fixture = fixture().text_options([UserAnswer::No, UserAnswer::Always]);
    let mut model =
        ScriptedModel::new([&writes("one\n")[..2], &writes("two\n"), &writes("three\n")].concat());
    let mut crew_chat = fixture.crew_chat();
    for text in ["mine\n", "two\n", "three\n"] {
        fixture.say(&mut crew_chat, &mut model, "Change a.txt").unwrap();
        assert_eq!(fixture.read("a.txt"), text);
    }
    assert!(told(&model, 2).contains("the user declined") && fixture.questions().len() == 2);
    let undone = StoredRun::all(&fixture.runs(), &fixture.host).into_iter().map(|run| {
        run.undo(false, &fixture.host).unwrap();
        fixture.read("a.txt")
    });
    assert_eq!(undone.collect::<Vec<_>>(), ["two\n", "mine\n"]);
}

#[test]
fn a_later_turn_does_not_write_over_the_users_edit() {
    let mut fixture = fixture().text_options([UserAnswer::Always]);
    let [call, _, done] = writes("two\n");
    let mut model = ScriptedModel::new([&writes("one\n")[..], &[call, done]].concat());
    fixture.say(&mut fixture.crew_chat(), &mut model, "Change a.txt").unwrap();
    std::fs::write(fixture.path("a.txt"), "edited\n").unwrap();
    fixture.say(&mut fixture.crew_chat(), &mut model, "Once more").unwrap();
    assert_eq!(fixture.read("a.txt"), "edited\n");
    assert!(last_prompt(&model.requests[4]).contains("has not seen it as it is now"));

    let first = StoredRun::all(&fixture.runs(), &fixture.host).pop().unwrap().report().unwrap();
    assert!(first.diff.is_empty() && first.files[0].text.is_none());
}

#[test]
fn a_file_that_the_user_deleted_comes_back_only_if_they_name_it() {
    let mut fixture = fixture().text_options([UserAnswer::Always, UserAnswer::Always]);
    let mut model = ScriptedModel::new(["one\n", "two\n", "three\n"].map(writes).concat());
    fixture.say(&mut fixture.crew_chat(), &mut model, "Change a.txt").unwrap();
    std::fs::remove_file(fixture.path("a.txt")).unwrap();
    fixture.say(&mut fixture.crew_chat(), &mut model, "Once more").unwrap();
    assert!(last_prompt(&model.requests[5]).contains("has been deleted since you read it"));
    fixture.say(&mut fixture.crew_chat(), &mut model, "Create a.txt").unwrap();
    assert_eq!(fixture.read("a.txt"), "three\n");
}

#[test]
fn a_denied_write_ends_a_hand_off_and_its_turn() {
    let mut fixture = fixture().text_options([UserAnswer::No]);
    let hand = calling("send_message", r#""to": "writer", "message": "Fix a.txt""#);
    let mut model = ScriptedModel::new([&[hand][..], &writes("fixed\n")].concat());
    let mut crew_chat = fixture.crew_chat();
    crew_chat.address("architect").unwrap();
    assert!(!fixture.say(&mut crew_chat, &mut model, "Have the writer fix it").unwrap());
    assert_eq!((model.remaining(), fixture.read("a.txt")), (1, "mine\n".into()));
}

#[test]
fn two_conversations_that_began_under_one_name_both_stay() {
    let fixture = fixture();
    let mut both = [fixture.conversation(), fixture.conversation()];
    both.iter_mut().for_each(|it| it.note("/undo", "nothing").unwrap());
    assert_eq!(both.map(|it| it.name), ["ours", "ours-2"]);
}

#[test]
fn an_order_handed_on_is_carried_out_and_hops_count_from_one_in_each_turn() {
    let mut fixture = fixture().text_options([UserAnswer::Always]);
    let hand = calling("send_message", r#""to": "writer", "message": "Fix a.txt""#);
    let turn = [&[hand][..], &writes("fixed\n"), &["It is fixed.".into()]].concat();
    let (mut model, mut crew_chat) =
        (ScriptedModel::new([turn.clone(), turn].concat()), fixture.crew_chat());
    crew_chat.address("architect").unwrap();
    for _ in 0..2 {
        fixture
            .order(
                &mut crew_chat,
                &mut model,
                "Have the writer fix it",
                &Intent::HandTo("writer".into()),
            )
            .unwrap();
    }
    let is_first_hop =
        |it: &Event| matches!(it, Event::Agent { activity, .. } if activity.contains("hop 1 of"));
    assert_eq!(fixture.events().into_iter().filter(is_first_hop).count(), 2);
    assert!(told(&model, 1).contains("mine\n") && fixture.read("a.txt") == "fixed\n");
    assert!(told(&model, 1).ends_with("In the user's words: Have the writer fix it"));
    assert!(told(&model, 0).contains("send_message") && !told(&model, 1).contains("send_message"));
    assert!(!model.requests[0].grammar.as_ref().unwrap().contains("file_read"));
}

#[test]
#[cfg(unix)]
fn a_command_runs_on_a_copy_and_the_user_sees_its_output() {
    let mut fixture = fixture().text_options([UserAnswer::Yes]);
    let call = calling("command_executor", r#""command": "cat a.txt; rm a.txt""#);
    fixture
        .say(&mut fixture.crew_chat(), &mut ScriptedModel::new([&*call, "Gone."]), "Run it")
        .unwrap();
    assert_eq!([fixture.results(), fixture.read("a.txt")], ["mine\n"; 2]);
}

#[test]
fn a_file_too_long_to_show_is_not_ordered_to_be_rewritten() {
    let (mut fixture, mut model) = (fixture(), ScriptedModel::new(["Use /change."]));
    fixture.write("a.txt", "word ".repeat(1_000));
    model.context = 2_000;
    fixture
        .order(&mut fixture.crew_chat(), &mut model, "Fix a.txt", &Intent::Use("file_writer"))
        .unwrap();
    assert!(fixture.noticed("a.txt is not shown") && !told(&model, 0).contains("word word"));
}

#[test]
fn a_full_context_drops_the_oldest_turns_by_name_and_explains_the_tools_again() {
    let (mut fixture, mut model) = (fixture(), ScriptedModel::new(["Yes."; 4]));
    model.context = 1_600;
    let mut crew_chat = fixture.crew_chat();
    for word in ["apple ", "berry ", "lemon "] {
        fixture.say(&mut crew_chat, &mut model, &word.repeat(220)).unwrap();
    }
    assert!(
        fixture.noticed("no longer see 2 early turns:\n  apple apple")
            && fixture.noticed("\n  berry")
    );
    assert!(!told(&model, 2).contains("berry") && told(&model, 2).contains("To use a tool"));

    let error = fixture.say(&mut crew_chat, &mut model, &"melon ".repeat(2_000)).unwrap_err();
    assert!(error.is::<ContextOverflow>());
    fixture.say(&mut crew_chat, &mut model, "And now?").unwrap();
    assert!(model.requests[3].messages.starts_with(&model.requests[2].messages));
}

#[test]
fn a_turn_that_is_stopped_before_its_write_goes_on_in_a_later_chat() {
    let mut fixture = fixture().text_options([UserAnswer::Yes]);
    let host = fixture.host.clone();
    fixture.watch(move |event| {
        if matches!(event, Event::Diff { .. }) {
            host.interrupt();
        }
    });
    let mut model = ScriptedModel::new(writes("new\n"));
    let error = fixture.say(&mut fixture.crew_chat(), &mut model, "Change a.txt").unwrap_err();
    assert!(error.is::<Interrupted>() && fixture.read("a.txt") == "mine\n");

    fixture.say(&mut fixture.crew_chat(), &mut model, "Well?").unwrap();
    let messages = &model.requests[2].messages;
    assert!(messages.starts_with(&model.requests[1].messages) && told(&model, 2).contains("new\n"));
    let roles = [Role::User, Role::Assistant].into_iter().cycle();
    assert!(messages[1..].iter().zip(roles).all(|(message, role)| message.role == role));
}

#[test]
fn a_conversation_is_private_and_open_in_one_chat_and_a_later_format_is_left_alone() {
    let fixture = fixture();
    let (model_pool, mut conversation) =
        (fixture.root.path().join("chats"), fixture.conversation());
    conversation.note("/undo", "Undone.").unwrap();
    let second = Conversation::open(&model_pool, Some("OURS"), &fixture.host);
    assert!(second.is_err_and(|it| it.to_string().contains("open in another chat")));
    assert!(Conversation::all(&model_pool, &fixture.host).iter().any(|it| it.name == "ours"));

    let folder = fs::read_dir(&model_pool).unwrap().next().unwrap().unwrap().path();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&folder.metadata().unwrap()) & 0o77, 0);
    fs::write(folder.join("run.json"), r#"{"version": 2}"#).unwrap();
    assert!(
        Conversation::all(&model_pool, &fixture.host).is_empty()
            && fixture.noticed("a later release")
    );
}

#[test]
fn a_question_has_a_short_prompt_however_many_files_there_are() {
    let (mut fixture, mut model) = (fixture(), ScriptedModel::new(["Yes."]));
    (0..300).for_each(|number| fixture.write(&format!("lib/file{number}.py"), ""));
    fixture.say(&mut fixture.crew_chat(), &mut model, "Is it Python?").unwrap();
    assert!(told(&model, 0).len() < 2_000, "{}", told(&model, 0));
}

#[test]
fn a_chat_that_waited_for_another_to_leave_has_its_last_turn() {
    let fixture = fixture();
    let mut first = fixture.conversation();
    first.note("/undo", "One.").unwrap();
    let model_pool = fixture.root.path().join("chats");
    let second = std::thread::spawn(move || {
        loop {
            if let Ok(it) = Conversation::open(&model_pool, Some("ours"), &Host::silent()) {
                break it.turns.len();
            }
        }
    });
    std::thread::sleep(std::time::Duration::from_millis(100));
    first.note("/undo", "Two.").unwrap();
    drop(first);
    assert_eq!(second.join().unwrap(), 2);
}

#[test]
fn the_model_says_what_a_message_asks_for_among_what_the_agent_can_do() {
    let (crew_chat, mut model) =
        (fixture().crew_chat(), ScriptedModel::new([" edit", " ask reviewer", " edit"]));
    let (crew, host) = (&crew_chat.crew, &Host::silent());
    let mut read =
        |agent: &str, words| Intent::of(words, crew, &crew.agents[agent], &mut model, host).ok();
    assert_eq!(read("writer", "Corrige la fonction"), Some(Intent::Edit));
    assert_eq!(read("writer", "Frag den Reviewer"), Some(Intent::HandTo("reviewer".into())));
    assert_eq!(read("reviewer", "Corrige la fonction"), Some(Intent::Talk));
}

#[test]
fn an_agent_reads_a_range_of_lines_and_runs_the_projects_tests() {
    let mut fixture = super::changes::project("").among(&[("a.txt", "one\ntwo\nthree\n")]);
    let read = calling("file_read", r#""file_path": "a.txt", "lines": "2-2""#);
    let mut model = ScriptedModel::new([&*read, &calling("run_tests", ""), "Done."]);
    fixture.say(&mut fixture.crew_chat(), &mut model, "Look").unwrap();
    let [lines, tests] = [1, 2].map(|index| last_prompt(&model.requests[index]));
    assert!(
        lines.contains("two") && !lines.contains("three") && tests.contains("2 passed"),
        "{lines}{tests}"
    );
}

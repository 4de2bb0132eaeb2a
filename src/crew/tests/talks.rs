//! Conversations: what the model is shown from turn to turn, and what is kept.

use super::*;
use crate::chat::{ContextOverflow, Role};
use crate::crew::{Conversation, Inputs, Talk};
use crate::event::Interrupted;

pub(super) fn desk() -> Desk {
    Desk::of_crew("chat", "").among(&[("a.txt", "mine\n")])
}

impl Desk {
    fn conversation(&self) -> Conversation {
        Conversation::open(&self.root.path().join("chats"), Some("ours"), &self.host).unwrap()
    }

    pub(super) fn talk(&self) -> Talk {
        let crew = Crew::read(&Sheets::find("chat", None).unwrap(), &Inputs::new()).unwrap();
        Talk::new(crew, self.conversation(), &self.order.folder, &self.host).unwrap()
    }

    pub(super) fn say(
        &mut self,
        talk: &mut Talk,
        model: &mut ScriptedModel,
        words: &str,
    ) -> Result<bool> {
        self.order.requirement = words.into();
        let job = self.job(talk.requirement()?, Folder::hold(&self.order.folder)?);
        let result = talk.say(&mut OneModel(model), &job, &self.host);
        self.host.recover();
        result
    }
}

pub(super) fn writes(text: &str) -> [String; 3] {
    [calling("file_writer", r#""file_path": "a.txt""#), file(text), "Done.".into()]
}

#[test]
fn history_only_grows_and_nothing_is_explained_twice() {
    let (mut desk, read) = (desk(), calling("list_files", ""));
    // The repeated call ends the calls, which adds words to the last result.
    let mut model = ScriptedModel::new([&*read, &read, "One.", "Two.", "Three.", "Four."]);
    let mut talk = desk.talk();
    for agent in ["writer", "writer", "Architect", "writer"] {
        talk.address(agent).unwrap();
        desk.say(&mut talk, &mut model, "What is in a.txt?").unwrap();
    }
    for pair in model.requests[2..].windows(2) {
        assert!(pair[1].messages.starts_with(&pair[0].messages));
    }
    assert_eq!(last_prompt(&model.requests[3]), "What is in a.txt?");
    let count = |text| told(&model, 5).matches(text).count();
    assert_eq!(["mine\n", "To use a tool", "You are the Writer"].map(count), [1, 2, 2]);
    assert!(desk.kept().is_none());
}

#[test]
fn always_outlasts_a_turn_and_each_turn_is_undone_alone() {
    let mut desk = desk().answering([Answer::No, Answer::Always]);
    let mut model =
        ScriptedModel::new([&writes("one\n")[..2], &writes("two\n"), &writes("three\n")].concat());
    let mut talk = desk.talk();
    for text in ["mine\n", "two\n", "three\n"] {
        desk.say(&mut talk, &mut model, "Change a.txt").unwrap();
        assert_eq!(desk.read("a.txt"), text);
    }
    assert!(last_prompt(&model.requests[4]).ends_with("Say briefly what came of it."));
    assert!(told(&model, 2).contains("the user declined") && desk.questions().len() == 2);
    let undone = Kept::all(&desk.runs(), &desk.host).into_iter().map(|run| {
        run.undo(false, &desk.host).unwrap();
        desk.read("a.txt")
    });
    assert_eq!(undone.collect::<Vec<_>>(), ["two\n", "mine\n"]);
}

#[test]
fn a_later_turn_does_not_write_over_the_users_edit() {
    let mut desk = desk().answering([Answer::Always]);
    let [call, _, done] = writes("two\n");
    let mut model = ScriptedModel::new([&writes("one\n")[..], &[call, done]].concat());
    desk.say(&mut desk.talk(), &mut model, "Change a.txt").unwrap();
    std::fs::write(desk.path("a.txt"), "edited\n").unwrap();
    desk.say(&mut desk.talk(), &mut model, "Once more").unwrap();
    assert_eq!(desk.read("a.txt"), "edited\n");
    assert!(last_prompt(&model.requests[4]).contains("has not seen it as it is now"));

    let first = Kept::all(&desk.runs(), &desk.host).pop().unwrap().account().unwrap();
    assert!(first.diff.is_empty() && first.files[0].text.is_none());
}

#[test]
fn a_file_that_the_user_deleted_comes_back_only_if_they_name_it() {
    let mut desk = desk().answering([Answer::Always, Answer::Always]);
    let mut model = ScriptedModel::new(["one\n", "two\n", "three\n"].map(writes).concat());
    desk.say(&mut desk.talk(), &mut model, "Change a.txt").unwrap();
    std::fs::remove_file(desk.path("a.txt")).unwrap();
    desk.say(&mut desk.talk(), &mut model, "Once more").unwrap();
    assert!(last_prompt(&model.requests[5]).contains("has been deleted since you read it"));
    desk.say(&mut desk.talk(), &mut model, "Create a.txt").unwrap();
    assert_eq!(desk.read("a.txt"), "three\n");
}

#[test]
fn a_denied_write_ends_a_hand_off_and_its_turn() {
    let mut desk = desk().answering([Answer::No]);
    let hand = calling("send_message", r#""to": "writer", "message": "Fix a.txt""#);
    let mut model = ScriptedModel::new([&[hand][..], &writes("fixed\n")].concat());
    let mut talk = desk.talk();
    talk.address("architect").unwrap();
    assert!(!desk.say(&mut talk, &mut model, "Have the writer fix it").unwrap());
    assert_eq!((model.remaining(), desk.read("a.txt")), (1, "mine\n".into()));
}

#[test]
fn two_conversations_that_began_under_one_name_both_stay() {
    let desk = desk();
    let mut both = [desk.conversation(), desk.conversation()];
    both.iter_mut().for_each(|it| it.note("/undo", "nothing").unwrap());
    assert_eq!(both.map(|it| it.name), ["ours", "ours-2"]);
}

#[test]
fn an_order_handed_on_is_carried_out_and_hops_count_from_one_in_each_turn() {
    let mut desk = desk().answering([Answer::Always]);
    let hand = calling("send_message", r#""to": "writer", "message": "Fix a.txt""#);
    let turn = [&[hand][..], &writes("fixed\n"), &["It is fixed.".into()]].concat();
    let (mut model, mut talk) = (ScriptedModel::new([turn.clone(), turn].concat()), desk.talk());
    talk.address("architect").unwrap();
    for _ in 0..2 {
        desk.say(&mut talk, &mut model, "Have the writer fix it").unwrap();
    }
    let is_first_hop =
        |it: &Event| matches!(it, Event::Agent { activity, .. } if activity.contains("hop 1 of"));
    assert_eq!(desk.events().into_iter().filter(is_first_hop).count(), 2);
    assert!(told(&model, 1).contains("mine\n") && desk.read("a.txt") == "fixed\n");
    assert!(told(&model, 1).ends_with("In the user's words: fix it"));
    assert!(told(&model, 0).contains("send_message") && !told(&model, 1).contains("send_message"));
    assert!(!model.requests[1].grammar.as_ref().unwrap().contains("file_read"));
}

#[test]
#[cfg(unix)]
fn a_command_runs_on_a_copy_and_the_user_sees_its_output() {
    let mut desk = desk().answering([Answer::Yes]);
    let call = calling("command_executor", r#""command": "cat a.txt; rm a.txt""#);
    desk.say(&mut desk.talk(), &mut ScriptedModel::new([&*call, "Gone."]), "Run it").unwrap();
    assert_eq!([desk.results(), desk.read("a.txt")], ["mine\n"; 2]);
}

#[test]
fn a_file_too_long_to_show_is_not_ordered_to_be_rewritten() {
    let (mut desk, mut model) = (desk(), ScriptedModel::new(["Use /change."]));
    desk.write("a.txt", "word ".repeat(1_000));
    model.context = 2_000;
    desk.say(&mut desk.talk(), &mut model, "Fix a.txt").unwrap();
    assert!(desk.noticed("a.txt is not shown") && !told(&model, 0).contains("word word"));
}

#[test]
fn a_full_context_drops_the_oldest_turns_by_name_and_explains_the_tools_again() {
    let (mut desk, mut model) = (desk(), ScriptedModel::new(["Yes."; 4]));
    model.context = 1_600;
    let mut talk = desk.talk();
    for word in ["apple ", "berry ", "lemon "] {
        desk.say(&mut talk, &mut model, &word.repeat(220)).unwrap();
    }
    assert!(
        desk.noticed("no longer see 2 early turns:\n  apple apple") && desk.noticed("\n  berry")
    );
    assert!(!told(&model, 2).contains("berry") && told(&model, 2).contains("To use a tool"));

    let error = desk.say(&mut talk, &mut model, &"melon ".repeat(2_000)).unwrap_err();
    assert!(error.is::<ContextOverflow>());
    desk.say(&mut talk, &mut model, "And now?").unwrap();
    assert!(model.requests[3].messages.starts_with(&model.requests[2].messages));
}

#[test]
fn a_turn_that_is_stopped_before_its_write_goes_on_in_a_later_chat() {
    let mut desk = desk().answering([Answer::Yes]);
    let host = desk.host.clone();
    desk.watch(move |event| {
        if matches!(event, Event::Diff { .. }) {
            host.interrupt();
        }
    });
    let mut model = ScriptedModel::new(writes("new\n"));
    let error = desk.say(&mut desk.talk(), &mut model, "Change a.txt").unwrap_err();
    assert!(error.is::<Interrupted>() && desk.read("a.txt") == "mine\n");

    desk.say(&mut desk.talk(), &mut model, "Well?").unwrap();
    let messages = &model.requests[2].messages;
    assert!(messages.starts_with(&model.requests[1].messages) && told(&model, 2).contains("new\n"));
    let roles = [Role::User, Role::Assistant].into_iter().cycle();
    assert!(messages[1..].iter().zip(roles).all(|(message, role)| message.role == role));
}

#[test]
fn a_conversation_is_private_and_open_in_one_chat_and_a_later_format_is_left_alone() {
    let desk = desk();
    let (shelf, mut conversation) = (desk.root.path().join("chats"), desk.conversation());
    conversation.note("/undo", "Undone.").unwrap();
    let second = Conversation::open(&shelf, Some("OURS"), &desk.host);
    assert!(second.is_err_and(|it| it.to_string().contains("open in another chat")));
    assert!(Conversation::all(&shelf, &desk.host).iter().any(|it| it.name == "ours"));

    let folder = fs::read_dir(&shelf).unwrap().next().unwrap().unwrap().path();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&folder.metadata().unwrap()) & 0o77, 0);
    fs::write(folder.join("run.json"), r#"{"version": 2}"#).unwrap();
    assert!(Conversation::all(&shelf, &desk.host).is_empty() && desk.noticed("a later release"));
}

#[test]
fn a_question_has_a_short_prompt_however_many_files_there_are() {
    let (mut desk, mut model) = (desk(), ScriptedModel::new(["Yes."]));
    (0..300).for_each(|number| desk.write(&format!("lib/file{number}.py"), ""));
    desk.say(&mut desk.talk(), &mut model, "Is it Python?").unwrap();
    assert!(told(&model, 0).len() < 2_000, "{}", told(&model, 0));
}

#[test]
fn a_chat_that_waited_for_another_to_leave_has_its_last_turn() {
    let desk = desk();
    let mut first = desk.conversation();
    first.note("/undo", "One.").unwrap();
    let shelf = desk.root.path().join("chats");
    let second = std::thread::spawn(move || {
        loop {
            if let Ok(it) = Conversation::open(&shelf, Some("ours"), &Host::silent()) {
                break it.turns.len();
            }
        }
    });
    std::thread::sleep(std::time::Duration::from_millis(100));
    first.note("/undo", "Two.").unwrap();
    drop(first);
    assert_eq!(second.join().unwrap(), 2);
}

use std::sync::{Arc, Mutex};

use devcrew_sandbox::BorrowedCopy;

use super::*;

fn with_toolbox(test: impl FnOnce(Toolbox)) {
    let (copy, _stage) =
        BorrowedCopy::holding(&[("src/a.py", "x = 1\n"), ("b.txt", "no\nX = 2\n")]);
    test(Toolbox::new(on_site(&copy)));
}

pub(super) fn call(name: &str, arguments: Value) -> ToolCall {
    ToolCall { name: name.into(), arguments: arguments.as_object().unwrap().clone() }
}

#[test]
fn a_file_is_written_read_and_run() {
    with_toolbox(|toolbox| {
        let events = Arc::new(Mutex::new(Vec::new()));
        let log = events.clone();
        let host = Host::new(move |event: &Event| log.lock().unwrap().push(event.clone()));
        let text = |name, arguments| toolbox.call(&call(name, arguments), &host).unwrap().text;

        let script = "echo out; echo err >&2; exit 3";
        text("file_writer", json!({"file_path": "a.sh", "content": script}));
        assert_eq!(text("file_read", json!({"file_path": "a.sh"})), script);
        assert_eq!(
            text("command_executor", json!({"command": "sh a.sh"})),
            "the command exited with status 3\nout\nerr"
        );
        let expected = [
            ("file_writer", "a.sh", true),
            ("file_read", "a.sh", true),
            ("command_executor", "sh a.sh", false),
        ]
        .map(|(name, subject, succeeded)| Event::Tool {
            name: name.into(),
            subject: subject.into(),
            succeeded,
        });
        assert_eq!(*events.lock().unwrap(), expected);
        assert!(text("command_executor", json!({"command": "seq 9999"})).contains("left out"));
    });
}

#[test]
fn a_file_that_changed_or_went_since_it_was_read_is_not_written_until_it_is_read_again() {
    let (copy, _stage) = BorrowedCopy::holding(&[("a", "one")]);
    let (toolbox, file) = (Toolbox::new(on_site(&copy)), copy.workspace.root().join("a"));
    let tool = |name| {
        let arguments = json!({"file_path": "./a", "content": "ours"});
        toolbox.call(&call(name, arguments), &Host::silent()).unwrap()
    };
    tool("file_read");
    std::fs::write(&file, "theirs").unwrap();
    assert!(tool("file_writer").text.contains("has changed since"));
    std::fs::remove_file(&file).unwrap();
    assert!(tool("file_writer").text.contains("has been deleted since") && !file.exists());
    assert!(!tool("file_read").succeeded && tool("file_writer").succeeded);
}

#[test]
fn a_failure_is_an_answer_for_the_model() {
    with_toolbox(|toolbox| {
        for (name, arguments, expected) in [
            ("search", json!({}), "the tools are: file_writer, file_read, command_executor"),
            ("file_writer", json!({"file_path": "a"}), "needs `content`"),
            ("file_writer", json!({"file_path": "../a", "content": ""}), "stay inside"),
            ("file_read", json!({"file_path": 7}), "needs `file_path`, a string"),
            ("file_read", json!({"file_path": "absent"}), "cannot read absent"),
            ("command_executor", json!({"command": "a\0b"}), "NUL"),
        ] {
            let result = toolbox.call(&call(name, arguments), &Host::silent()).unwrap();
            assert!(!result.succeeded && result.text.contains(expected), "{result:?}");
        }
    });
}

#[test]
fn an_agent_has_only_the_tools_that_it_was_given() {
    with_toolbox(|toolbox| {
        let toolbox = toolbox.only(&["file_read"]);
        let [spec] = &toolbox.specs()[..] else { panic!("one tool was kept") };
        assert_eq!(spec.parameters["required"], json!(["file_path"]));
        let write = call("file_writer", json!({"file_path": "a", "content": ""}));
        assert!(!toolbox.call(&write, &Host::silent()).unwrap().succeeded);
        let read = call("file_read", json!({"file_path": "a"}));
        assert!(!toolbox.call(&read, &Host::silent()).unwrap().succeeded);
    });
}

#[test]
fn files_are_listed_and_searched() {
    with_toolbox(|toolbox| {
        for (name, arguments, expected) in [
            ("list_files", json!({}), "b.txt\nsrc/a.py"),
            ("list_files", json!({"folder": "./src/"}), "src/a.py"),
            ("glob_files", json!({"pattern": "*.py"}), "src/a.py"),
            ("glob_files", json!({"pattern": "*.rs"}), "nothing matches"),
            ("search_files", json!({"pattern": "x ="}), "b.txt:2: X = 2\nsrc/a.py:1: x = 1"),
        ] {
            assert_eq!(
                toolbox.call(&call(name, arguments), &Host::silent()).unwrap().text,
                expected
            );
        }
    });
}

use proptest::prelude::*;

use super::calls::ExpectedResult;
use super::*;
use crate::verify::Language;

fn read_calls(text: &str) -> String {
    let show = |call: &CallExample| match &call.answer {
        ExpectedResult::Value(value) => format!("{} = {value}", call.code),
        ExpectedResult::Error(error) => format!("{} ! {error}", call.code),
        _ => call.code.clone(),
    };
    calls(text).iter().map(show).collect::<Vec<_>>().join("; ")
}

fn read_commands(text: &str, path: &str) -> Vec<(String, ExpectedOutput)> {
    let language = Language::for_path(path).unwrap();
    let start = |file: Option<&str>| {
        file.is_none_or(|it| it == path).then(|| language.run_command(path, "app"))
    };
    commands(text, language, start).into_iter().map(|it| (it.line, it.expected)).collect()
}

#[test]
fn calls_are_read_as_people_write_them() {
    for (text, expected) in [
        ("`area(2, 3.5)` should return `7.0`.", "area(2, 3.5) = 7.0"),
        ("wrap('a b', width=1) → ['a', 'b']  # two lines", "wrap('a b', width=1) = ['a', 'b']"),
        ("keys({a: 1}); // => ['a']", "keys({a: 1}) = ['a']"),
        ("f(1) is 2, and f(-1) raises a ValueError", "f(1) = 2; f(-1) ! ValueError"),
        ("f(1) returns 2 but should return 3", "f(1) = 3"),
        (
            ">>> s = Stack()\n>>> s.pop()\nTraceback (most recent call last):\nIndexError: empty",
            "s = Stack(); s.pop() ! IndexError",
        ),
        (">>> f(1) == [2]\n>>> f(2)\n3\nIt never fails.", "f(1) = [2]; f(2) = 3"),
        ("def near(xs, to):\nInput: xs = [1, 5], to = 4\nOutput: 5", "near([1, 5], 4) = 5"),
        ("def half(n):\nFor n = 4, the result should be 2.", "half(4) = 2"),
    ] {
        assert_eq!(read_calls(text), expected, "{text}");
    }
}

#[test]
fn a_description_is_no_example() {
    for text in [
        "double(x) returns 2",
        "f(2) returns 2 lines",
        "f(2) = 2 + 2",
        "`f(2)` returns `2` items",
        "roll(2) returns 1, 2 or 3",
        "f(1) should not return 2",
        "f(1) returns 2 instead of 3",
        "def size() -> None",
        "stack.push(1) returns 1",
        "def a(n):\ndef b(n):\nInput: 1\nOutput: 2",
        &format!("def {}(n):\nInput: 1\nOutput: 2", "a".repeat(201)),
    ] {
        assert_eq!(read_calls(text), "", "{text}");
    }
}

#[test]
fn commands_are_read_with_what_is_said_of_them() {
    let prints = |text: &str| ExpectedOutput::Prints(text.into());
    for (text, line, expected) in [
        ("`python a.py 2` prints 4.0 and nothing else", "python3 a.py 2", prints("4.0")),
        ("`./a.py hi` outputs \"HI\".", "python3 a.py hi", prints("HI")),
        (
            "`echo hi | python3 a.py` prints:\n```\nh\ni\n```",
            "echo hi | python3 a.py",
            prints("h\ni"),
        ),
        ("```\n$ python a.py -n 2\none\ntwo\n```", "python3 a.py -n 2", prints("one\ntwo")),
        ("`python a.py 0` exits with a non-zero status", "python3 a.py 0", ExpectedOutput::Fails),
        ("`python a.py 2` prints 2 lines", "python3 a.py 2", ExpectedOutput::Survives),
        (
            "`python a.py move N <new name>` moves it",
            "python3 a.py move 1 sample",
            ExpectedOutput::Survives,
        ),
    ] {
        assert_eq!(read_commands(text, "a.py"), [(line.into(), expected)], "{text}");
    }
    assert_eq!(
        read_commands("`echo 1 | ./sum` prints 1", "main.c")[0].0,
        "make -s && echo 1 | ./app"
    );
    assert_eq!(
        read_commands("`cargo run -- 1` prints 1", "main.rs")[0].0,
        "cargo run --quiet -- 1"
    );
    for text in
        ["`python other.py` prints 1", "`rm x; python a.py`", "`python a.py [-v]`", "`a.py`"]
    {
        assert_eq!(read_commands(text, "a.py"), [], "{text}");
    }
}

#[test]
fn a_probe_changes_one_argument() {
    let codes: Vec<_> =
        probes(&calls("f('ab', 2) is 1")).into_iter().map(|call| call.code).collect();
    assert_eq!(codes[..3], ["f('ba', 2)", "f('abAB', 2)", "f('b', 2)"]);
    assert_eq!(codes[4..], ["f('ab', 3)", "f('ab', 5)", "f('ab', 1)"]);
}

proptest! {
    #![proptest_config(devcrew_common::seeded_proptest!())]

    #[test]
    fn any_text_is_read_without_a_panic(
        text in r#"(f\(|[()\[\]{},:='"é`\n ]|1|>>> |\.\.\. |\$ | returns | prints |python a.py|def f\(n\)|Input: |Output: ){0,24}"#,
    ) {
        let calls = calls(&text);
        prop_assert!(calls.iter().all(|call| call.function.as_ref().is_none_or(|it| call.code.starts_with(it))));
        prop_assert!(probes(&calls).iter().all(|probe| probe.answer == ExpectedResult::Unknown));
        prop_assert!(read_commands(&text, "a.py").iter().all(|(line, _)| line.contains("python3 a.py")));
    }
}

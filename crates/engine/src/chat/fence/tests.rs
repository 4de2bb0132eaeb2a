use proptest::prelude::*;

use super::*;

/// The body as generation would leave it, stopping as soon as `is_closed` allows.
fn streamed<'a>(language: &str, reply: &'a str) -> FenceBody<'a> {
    let mut ends = (0..reply.len()).filter(|&end| reply.is_char_boundary(end));
    let end = ends.find(|&end| is_closed(language, &reply[..end])).unwrap_or(reply.len());
    body(language, &reply[..end])
}

#[test]
fn files_with_inner_fences_arrive_whole() {
    for (language, file) in [
        ("python", "print(1)\n"),
        ("python", "print(1)\r\n"),
        ("python", ""),
        ("python", "def f():\n    '''\n    ```\n    f()\n    ```\n    '''\n"),
        ("python", "\"\"\"Usage:\n\n```\nrun\n```\n\n\"\"\"\nx = 1\n"),
        ("python", "A = '\"\"\"'  # it's \"\"\"\nB = \"\\\"\\\"\\\"\"\n"),
        ("bash", "cat <<'EOF'\n```\nx\n```\n\nEOF\ngrep a <<< word\n"),
        ("javascript", "/*\n```js\nf()\n```\n*/\nf();\n"),
        ("markdown", "# T\n\n```sh\nrun\n```\n\nMore.\n"),
        ("markdown", "# T\n\n```\ntree\n```\n\n```sh\nrun\n```\n"),
        ("markdown", "Type:\n```\n```a``` is inline\n```\n"),
        ("markdown", "It prints:\n\n```\n\nhello\n```\n"),
        ("md", "1. Run\n   ```\n   x\n   ```\n\n````md\n```sh\nx\n```\n````\n"),
    ] {
        for rest in ["```\n\nRun it:\n\n```sh\nrun\n```\n", "```\nRun it:\n```sh\nrun\n```\n"] {
            let reply = format!("{file}{rest}");
            assert_eq!(streamed(language, &reply), FenceBody { text: file, end: FenceEnd::Closed });
        }
        let reply = format!("{file}```");
        assert_eq!(streamed(language, &reply), FenceBody { text: file, end: FenceEnd::Likely });
        assert_eq!(streamed(language, file), FenceBody { text: file, end: FenceEnd::Open });
    }
}

#[test]
fn a_doubtful_fence_ends_the_body_when_no_other_does() {
    for (language, reply, text) in [
        ("python", "x = '''oops\n```\n\nThat is all.", "x = '''oops\n"),
        ("markdown", "# T\n```\nThat is all.", "# T\n"),
        ("python", "x = 1\n  ```", "x = 1\n"),
        ("python", "```python\nx = 1\n```", "x = 1\n"),
    ] {
        assert_eq!(streamed(language, reply), FenceBody { text, end: FenceEnd::Likely });
    }
}

#[test]
fn wrapping_outgrows_the_text() {
    assert_eq!(wrap("c", "int x;"), "```c\nint x;\n```");
    assert_eq!(wrap("", "a ```` b\n"), "`````\na ```` b\n`````");
    assert_eq!(wrap("", ""), "```\n```");
}

const LINES: &str = r#"(( ?`{3,5}(sh)?|'''|"""|a <<E|E|é:|)\n){0,10}"#;

proptest! {
    #![proptest_config(devcrew_common::seeded_proptest!())]

    #[test]
    fn wrapped_text_is_read_back(language in "python|markdown|sh|", text in LINES) {
        let block = wrap(&language, &text);
        let (first, rest) = block.split_once('\n').unwrap();
        prop_assert_eq!(Fence::parse(first).unwrap().body(rest, true).text, &text);
    }

    #[test]
    fn stopping_early_never_changes_the_body(language in "python|markdown|sh|", reply in LINES) {
        prop_assert_eq!(streamed(&language, &reply).text, body(&language, &reply).text);
    }
}

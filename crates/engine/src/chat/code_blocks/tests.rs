use proptest::prelude::*;

use super::*;

#[test]
fn files_are_told_from_the_rest_and_named() {
    const NOT_A_FILE: Option<Option<&str>> = None;
    let named = |name| Some(Some(name));
    for (reply, expected) in [
        ("```python\n# app/main.py\nx = 1\n```", named("app/main.py")),
        ("```python\r\n# File: main.py\r\nx = 1\r\n```\r\n", named("main.py")),
        ("```sh\n#!/bin/sh\n# run.sh\nls\n```", named("run.sh")),
        ("```html\n<!-- index.html -->\n<p>\n```", named("index.html")),
        ("### 2. `src/lib.rs`\n\n```rust\nmod a;\n```", named("src/lib.rs")),
        ("**example.py**\n```Python\nx = 1\n```", named("example.py")),
        ("Create package.json:\n```json\n{}\n```", named("package.json")),
        ("requirements.txt\n```\nflask\n```", named("requirements.txt")),
        ("### `web/Dockerfile`\n```dockerfile\nFROM a\n```", named("web/Dockerfile")),
        ("This reads `data.csv`:\n```python\nx = 1\n```", Some(None)),
        ("a.py imports b.py:\n```python\nimport b\n```", Some(None)),
        ("```markdown\n# Node.js\n\n```sh\nnode\n```\n```", Some(None)),
        ("An example:\n```c\nint main(void) {\n}\n```", Some(None)),
        ("How to use `calc.py`:\n```python\nprint(add(1, 2))\n```", NOT_A_FILE),
        ("Start `main.py`:\n```bash\npython main.py\n```", NOT_A_FILE),
        ("Layout:\n```yaml\napp/\n├── a.py\n└── b.py\n```", NOT_A_FILE),
        ("It gives\n```\n3\n```", NOT_A_FILE),
    ] {
        let [block] = &parse(reply)[..] else { panic!("not one block in {reply:?}") };
        assert_eq!(block.is_file.then_some(block.name.as_deref()), expected, "{reply:?}");
    }
}

#[test]
fn blocks_keep_their_place_and_lose_a_lists_indent() {
    let reply = "1. Code:\n   ```python\n   if a:\n       b\n   ```\n\n```js\nf(";
    let blocks = parse(reply);
    let found: Vec<_> = blocks.iter().map(|block| (block.line, &*block.text, block.end)).collect();
    assert_eq!(found, [(3, "if a:\n    b\n", FenceEnd::Closed), (8, "f(", FenceEnd::Open)]);
}

#[test]
fn a_block_holds_only_its_own_file() {
    for (reply, path, holds) in [
        ("```py\nx = 1\n```", "app/a.py", true),
        ("```py\n# a.py\nx = 1\n```", "app/a.py", true),
        ("```py\n# a.py\nx = 1\n```", "app/data.py", false),
        ("```\ndef f(): pass\n```", "a.py", true),
        ("```bash\nls\n```", "a.py", false),
        ("```bash\nls\n```", "a.sh", true),
        ("Then:\n```bash\nsh a\n```", "a.sh", false),
        ("```\npip install flask\n```", "requirements.txt", false),
    ] {
        assert_eq!(parse(reply)[0].holds(path, ""), holds, "{reply:?} for {path}");
    }
}

proptest! {
    #![proptest_config(devcrew_common::seeded_proptest!())]

    #[test]
    fn a_block_is_the_lines_that_it_says(
        reply in r#"((`{3,4}(python|md|sh)?|'''|# é.py|a <<E|\PC{0,3})\r?\n){0,14}"#,
    ) {
        for block in parse(&reply) {
            let from_there: String = reply.split_inclusive('\n').skip(block.line - 1).collect();
            prop_assert!(from_there.starts_with(&block.text));
        }
    }
}

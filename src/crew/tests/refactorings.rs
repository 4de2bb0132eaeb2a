//! A rename, a move and an edit in a long file, in each language: applied, and undone exactly.

use std::collections::BTreeMap;

use super::changes::form;
use super::*;

/// `{n}` stands for a number.
struct Sample {
    /// The manifest, the file that defines `old_name`, and a test of that, of `f9` and of `g500`.
    files: &'static [(&'static str, &'static str)],
    /// One of nine files with a function `f{n}` that uses `old_name`.
    user: (&'static str, &'static str),
    /// The start of a file of a thousand functions `g{n}`, and one of those.
    long: (&'static str, &'static str, &'static str),
    moved_to: &'static str,
}

const PYTHON: Sample = Sample {
    files: &[
        ("app/__init__.py", ""),
        ("app/core.py", "def Old_name():\r\n    return 1\r\n"),
        (
            "test_all.py",
            "from app import big, core, u9\n\ndef test_all():\n    assert core.Old_name() + u9.f9() == 2 < big.g500()\n",
        ),
    ],
    user: ("app/u{n}.py", "from .core import Old_name\n\ndef f{n}():\n    return Old_name()\n"),
    long: ("app/big.py", "", "def g{n}():\n    return {n}\n\n"),
    moved_to: "app/util/base.py",
};

const TYPESCRIPT: Sample = Sample {
    files: &[
        ("package.json", r#"{"type": "module"}"#),
        ("src/core.ts", "export function Old_name(): number {\n  return 1;\n}\n"),
        (
            "all.test.ts",
            "import { ok } from 'node:assert';\nimport { test } from 'node:test';\nimport * as core from './src/core.ts';\n\
             import { f9 } from './src/u9.ts';\nimport { g500 } from './src/big.ts';\n\
             test('all', () => ok(core.Old_name() + f9() < g500()));\n",
        ),
    ],
    user: (
        "src/u{n}.ts",
        "import { Old_name } from './core.ts';\nexport const f{n} = () => Old_name();\n",
    ),
    long: ("src/big.ts", "", "export function g{n}() {\n  return {n};\n}\n"),
    moved_to: "src/util/base.ts",
};

const RUST: Sample = Sample {
    files: &[
        ("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2024\"\n"),
        ("src/core.rs", "pub fn Old_name() -> u32 {\n    1\n}\n"),
        (
            "src/lib.rs",
            "pub mod big;\npub mod core;\nmod u1;\nmod u2;\nmod u3;\nmod u4;\nmod u5;\nmod u6;\nmod u7;\nmod u8;\npub mod u9;\n",
        ),
        (
            "tests/all.rs",
            "#[test]\nfn all() {\n    assert!(app::core::Old_name() + app::u9::f9() < app::big::g500());\n}\n",
        ),
    ],
    user: (
        "src/u{n}.rs",
        "use crate::core::Old_name;\n\npub fn f{n}() -> u32 {\n    Old_name()\n}\n",
    ),
    long: ("src/big.rs", "", "pub fn g{n}() -> u32 {\n    {n}\n}\n"),
    moved_to: "src/util/base.rs",
};

const GO: Sample = Sample {
    files: &[
        ("go.mod", "module app\n\ngo 1.19\n"),
        ("core/core.go", "package core\n\nfunc Old_name() int {\n\treturn 1\n}\n"),
        (
            "all_test.go",
            "package app\n\nimport (\n\t\"app/core\"\n\t\"testing\"\n)\n\n\
             func TestAll(t *testing.T) {\n\tif core.Old_name()+f9() > g500() {\n\t\tt.Error(\"wrong\")\n\t}\n}\n",
        ),
    ],
    user: (
        "u{n}.go",
        "package app\n\nimport \"app/core\"\n\nfunc f{n}() int {\n\treturn core.Old_name()\n}\n",
    ),
    long: ("big.go", "package app\n", "func g{n}() int {\n\treturn {n}\n}\n"),
    moved_to: "util/base.go",
};

fn numbered(text: &str, number: usize) -> String {
    text.replace("{n}", &number.to_string())
}

/// Each file's bytes and each folder, with its permissions.
fn snapshot(fixture: &Fixture) -> BTreeMap<PathBuf, (Option<Vec<u8>>, fs::Permissions)> {
    let entry = |path: PathBuf| {
        let state = (fs::read(&path).ok(), path.metadata().unwrap().permissions());
        (path, state)
    };
    ignore::Walk::new(fixture.path("")).map(|it| entry(it.unwrap().into_path())).collect()
}

/// Has `request` pass, shows the project to `inspect`, and undoes it.
fn change(
    sample: &Sample,
    request: &str,
    mut model: ScriptedCrew,
    inspect: impl Fn(&Fixture, Outcome),
) {
    let mut fixture =
        Fixture::new(request).among(sample.files).text_options([UserAnswer::Yes, UserAnswer::Yes]);
    (1..=9).for_each(|n| fixture.write(&numbered(sample.user.0, n), numbered(sample.user.1, n)));
    let (path, start, function) = sample.long;
    fixture.write(path, (0..1_000).fold(start.to_owned(), |text, n| text + &numbered(function, n)));
    #[cfg(unix)]
    fs::set_permissions(
        fixture.path(sample.files[1].0),
        std::os::unix::fs::PermissionsExt::from_mode(0o750),
    )
    .unwrap();
    let before = snapshot(&fixture);
    let outcome = fixture.expect(&mut model, Verdict::Passed);
    assert_eq!(outcome.applied, Some(true));
    inspect(&fixture, outcome);
    fixture.stored().unwrap().undo(false, &fixture.host).unwrap();
    assert!(snapshot(&fixture) == before);
}

fn refactors(sample: &Sample) {
    let (core, to) = (sample.files[1].0, sample.moved_to);
    let step = |kind, what, to| {
        form(&format!(r#"{kind}", "steps": [{{"what": ["{what}"], "to": "{to}"}}]"#))
    };
    change(
        sample,
        "Nenne Old_name in New_name um",
        step("rename", "Old_name", "New_name"),
        |fixture, outcome| {
            assert_eq!(outcome.files.len(), 11);
            assert!(outcome.files.iter().all(|path| !fixture.read(path).contains("Old_name")));
        },
    );
    change(sample, &format!("把{core}移到{to}"), step("move file", core, to), |fixture, _| {
        assert!(
            !fixture.path(core).exists()
                && fixture.recorded("change.diff").contains(&format!("rename to {to}"))
        );
        assert_eq!(fixture.read(to).contains('\r'), sample.files[1].1.contains('\r'));
        #[cfg(unix)]
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&fixture.path(to).metadata().unwrap()) & 0o777,
            0o750
        );
    });
    let (path, _, function) = sample.long;
    let (label, new) = (
        format!("{path} (g500)"),
        numbered(function, 500).replace(" 500", " 501").replace("\t500", "\t501"),
    );
    let writer = ScriptedCrew::new(&format!("File: {label}\nChange: So.")).says(&label, [new]);
    change(sample, "Tidy up g500()", writer, |fixture, _| {
        let diff = fixture.recorded("change.diff");
        assert_eq!(
            (diff.matches("\n-").count(), diff.matches("501").count() > 0),
            (1, true),
            "{diff}"
        );
    });
}

#[test]
fn python() {
    refactors(&PYTHON);
}

#[test]
#[ignore = "needs node"]
fn typescript() {
    refactors(&TYPESCRIPT);
}

#[test]
#[ignore = "needs cargo"]
fn rust() {
    refactors(&RUST);
}

#[test]
#[ignore = "needs go"]
fn go() {
    refactors(&GO);
}

#[test]
fn a_file_is_deleted_unless_it_is_still_used() {
    let delete = |path| form(&format!(r#"delete file", "steps": [{{"what": ["{path}"]}}]"#));
    change(&PYTHON, "Remove app/u1.py", delete("app/u1.py"), |fixture, outcome| {
        assert!(outcome.files == ["app/u1.py"] && !fixture.path("app/u1.py").exists());
    });
    let mut fixture = Fixture::new("Remove core.py").among(PYTHON.files);
    let reason = fixture.expect(&mut delete("app/core.py"), Verdict::Failed).reason.unwrap();
    assert_eq!(reason, "test_all.py still uses core from app/core.py");
}

#[test]
fn a_refactoring_that_is_only_a_part_of_the_request_does_not_pass() {
    let mut fixture =
        Fixture::new("Rename add to plus, and log its calls").among(&[("calc.py", CODE)]);
    fixture.write("test_calc.py", format!("{IMPORTS}{TESTS}"));
    let mut model =
        form(r#"rename", "steps": [{"what": ["add"], "to": "plus"}]"#).says("yes", ["Answer"]);
    assert!(
        fixture.expect(&mut model, Verdict::Unverified).reason.unwrap().contains("asks for more")
    );
}

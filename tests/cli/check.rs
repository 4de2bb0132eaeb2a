//! `check` from the outside, and the agreement of `sandbox` and `doctor` with it.

use std::process::Command;

use serde_json::{Value, json};

use crate::scratch::with_toolchains;
use crate::{Run, Scratch};

const ADD: &str = "def add(a, b):\n    return a + b\n";
const JS_ADD: &str = "exports.add = (a, b) => a + b;\n";

fn project(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    files.iter().for_each(|(path, text)| drop(scratch.write(path, text)));
    scratch
}

fn unittest(import: &str, assertion: &str) -> String {
    format!(
        "import os, time, unittest\n{import}\nclass T(unittest.TestCase):\n    def test_it(self):\n        {assertion}\n"
    )
}

fn test_of_add() -> String {
    unittest("from calc import add", "self.assertEqual(add(1, 2), 3)")
}

fn node_test(from: &str) -> String {
    format!(
        "require('node:test')('adds', () => require('node:assert').equal(require('{from}').add(1, 2), 3));"
    )
}

fn prepare(scratch: &Scratch, line: &str) {
    Run::of(with_toolchains(scratch.isolate(Command::new("sh").args(["-ec", line])))).exits(0);
}

fn run(scratch: &Scratch, args: &[&str]) -> Run {
    Run::of(with_toolchains(&mut scratch.command(args)))
}

/// Each suite's name, and how many of its tests passed, failed and were skipped.
fn suites(run: &Run) -> Value {
    let checks = run.json()["checks"].as_array().unwrap().clone();
    let counts = |it: &Value| {
        json!([it["suite"], it["tests_passed"], it["tests_failed"], it["tests_skipped"]])
    };
    checks.iter().filter(|it| it["kind"] == "suite").map(counts).collect()
}

#[test]
fn it_prints_each_check_with_its_counts_and_a_failures_output_without_colour_codes() {
    let scratch = project(&[("calc.py", ADD), ("test_calc.py", &test_of_add())]);
    run(&scratch, &["check", "add(2, 2) returns 4"])
        .exits(0)
        .prints("Check passed\n  Check    ok: syntax of 2 files\n")
        .prints("ok: the requirement's examples (1 passed)")
        .prints("ok: the project's tests (1 passed): Python");
    run(&scratch, &["check", "--check", r"printf '\033[31mred\033[0m'; exit 1"])
        .exits(1)
        .prints("Check failed")
        .prints("  Output   red\n");
    run(&scratch, &["check", "--dir", "absent"]).exits(2).says("cannot open the folder");
    run(&Scratch::new(), &["check"]).exits(1).prints("Check unverified: no test or check ran");
}

#[test]
fn a_secret_that_a_test_prints_is_masked() {
    let test = unittest("from calc import password", "self.fail(password)");
    let scratch = project(&[("calc.py", "password = 'hunter2hunter2'"), ("test_calc.py", &test)]);
    for args in [&["check", "--verbose"], &["check", "--json"]] {
        let run = run(&scratch, args).exits(1).prints("********");
        assert!(!format!("{run:?}").contains("hunter2"), "{run:?}");
    }
}

#[test]
fn a_toolchain_that_is_pinned_above_the_project_is_pinned_above_its_copy() {
    let scratch = project(&[(".node-version", "26"), ("app/calc.py", ADD)]);
    run(&scratch, &["check", "--dir", "app", "--check", "grep 26 ../.node-version"]).exits(0);
}

#[test]
fn a_test_that_needs_pytest_gets_the_one_on_the_path_or_leaves_the_check_unverified() {
    let tests =
        "import calc\ndef test_a(): assert calc.add(1, 2) == 3\ndef test_b(tmp_path): pass\n";
    let scratch = project(&[("calc.py", ADD), ("test_calc.py", tests)]);
    prepare(&scratch, "python3 -m venv --without-pip .venv");
    let pytest = |script: &str| {
        prepare(
            &scratch,
            &format!("echo '#!/bin/sh\n{script}' >.venv/bin/pytest; chmod +x .venv/bin/*t"),
        );
        run(&scratch, &["check"]).exits(1)
    };
    pytest("exit 127").prints("Check unverified: some tests (Python) need pytest");
    pytest("echo the pytest on the path; test $1 = --version").prints("the pytest on the path");
}

#[test]
fn neither_a_build_script_nor_a_varying_name_makes_idle_tests_count() {
    let vary = "import os\nglobals()[f'test_{os.urandom(4).hex()}'] = lambda: None\n";
    let runner = "def main():\n    print('1 passed, 0 failed')\nmain()\n";
    for (file, args) in [
        (("test_calc.py", vary), &["check"][..]),
        (("manage.py", runner), &["check", "--test-command", "python3 manage.py"]),
    ] {
        run(&project(&[("calc.py", ADD), file]), args).exits(1).prints("run none of the project's");
    }
}

#[test]
fn a_folder_with_requirements_is_tested_from_within_and_may_import_from_the_top() {
    let test = unittest("import calc, backend.calc", "self.assertEqual(calc.add(1, 2), 3)");
    let scratch = project(&[
        ("backend/requirements.txt", ""),
        ("backend/calc.py", ADD),
        ("backend/tests/test_calc.py", &test),
        ("Makefile", "test:\n\tcd backend && pytest\n"),
    ]);
    run(&scratch, &["check"]).exits(0).prints("Python in backend").says("`make test` is not run");
}

#[test]
fn a_missing_program_and_a_link_out_of_the_project_are_named() {
    let scratch = project(&[("calc.py", ADD), ("app/test_calc.py", &test_of_add())]);
    prepare(&scratch, "ln -s ../calc.py app");
    run(&scratch, &["check", "--dir", "app"]).exits(1).prints("links out of the project: calc.py");
    let typo = run(&scratch, &["check", "--test-command", "pytset"]).exits(1).stdout;
    assert!(typo.lines().next().unwrap().contains("pytset: "), "{typo}");
}

#[test]
fn the_copy_of_a_checkout_is_a_checkout_with_none_of_its_settings() {
    let scratch = project(&[("calc.py", ADD)]);
    prepare(&scratch, "git init -q; git remote add origin private");
    let line = r#"test "$(git rev-parse --show-toplevel)" = "$PWD" && ! grep -r private .git"#;
    run(&scratch, &["check", "--check", line]).exits(0);
}

#[test]
fn tests_that_discovery_passes_over_are_run() {
    let plain = "from calc import add\ndef test_sum():\n    assert add(1, 2) == 3\n";
    let test = &test_of_add();
    let scratch = project(&[
        ("calc.py", &ADD.replace('+', "-")),
        ("tests/test_zero.py", &test.replace("(1, 2), 3", "(0, 0), 0")),
        ("tests/sum_test.py", test),
        ("tests/unit/test_sum.py", test),
        ("tests/test_plain.py", plain),
    ]);
    assert_eq!(suites(&run(&scratch, &["check", "--json"]).exits(1)), json!([["Python", 1, 3, 0]]));
}

#[test]
fn tests_that_are_skipped_run_nothing_or_exit_early_are_no_evidence() {
    let skipped =
        test_of_add().replace("class T", "@unittest.skipUnless(os.getenv('MODE'), '')\nclass T");
    let idle = unittest("from calc import add", "self.assertEqual(['hello 1'], ['hello 1'])");
    for (test, words) in [
        (&skipped, "Check unverified: every test (Python) was skipped"),
        (&idle, "Check unverified: the tests run none of the project's code"),
        (&unittest("", "os._exit(0)"), "exited before the tests were over"),
    ] {
        run(&project(&[("calc.py", ADD), ("test_calc.py", test)]), &["check"])
            .exits(1)
            .prints(words);
    }

    let settings = "test_command: MODE=1 python3 -m unittest";
    let scratch = project(&[
        ("app/calc.py", ADD),
        ("app/test_calc.py", &skipped),
        ("app/devcrew.yaml", settings),
    ]);
    run(&scratch, &["check", "--dir", "app"])
        .exits(0)
        .prints("(1 passed): MODE=1 python3 -m unittest");
    run(&scratch, &["check", "--dir", "app", "--test-command", "exit 3"])
        .exits(1)
        .prints("status 3");
}

#[test]
fn a_suite_may_take_longer_than_a_command_and_one_that_never_ends_is_no_pass() {
    let sleeping = |seconds| {
        test_of_add().replace("self.assert", &format!("time.sleep({seconds}); self.assert"))
    };
    let scratch = project(&[("calc.py", ADD), ("test_calc.py", &sleeping(2))]);
    run(&scratch, &["check", "--command-timeout", "1"]).exits(0);
    scratch.write("test_calc.py", sleeping(600));
    run(&scratch, &["check", "--command-timeout", "0.1"])
        .exits(1)
        .prints("raise --command-timeout");
}

#[test]
fn examples_are_run_as_typed_or_listed_as_not_checked() {
    let code = "import sys\ndef slug(text):\n    return text\nif __name__ == '__main__':\n    print(500, sys.argv[3])\n";
    let scratch = project(&[("fx.py", code)]);
    for (requirement, words) in [
        (
            "`python3 fx.py 100 USD EUR` prints `92 EUR`.",
            "failed: the example `python3 fx.py 100 USD EUR`",
        ),
        ("`python3 fx.py 1\u{a0}2 3` MUST print **4**", "should print exactly this"),
        ("`python -m fx 1 2 3` prints 4", "failed: the example `python3 -m fx 1 2 3`"),
        ("slug(“A b”) returns “a-b”.", "should return \"a-b\", and returns 'A b'"),
        ("**slug(‘it’s’)** Returns\u{a0}**1**", "should return 1, and returns 'it’s'"),
        ("slug('A') ergibt 'a'", "not checked: the example `slug('A') ergibt 'a'`"),
        (
            "`fx convert 1` prints 2",
            "not checked: the example `fx convert 1`: its program was not found",
        ),
    ] {
        run(&scratch, &["check", requirement]).exits(1).prints(words);
    }
}

#[test]
fn a_crash_is_excused_by_a_second_run_and_never_by_its_words() {
    let listing = |code: &str, line: &str| {
        let scratch = project(&[("app.py", code)]);
        run(&scratch, &["check", &format!("`python3 app.py {line}` shows them"), "--check", "true"])
    };
    let query = "import sqlite3\nsqlite3.connect('todo.db').execute('select * from todos')";
    listing(query, "list").exits(1).prints("no such table");
    listing("raise OSError('Errno 2: not found, EOF')", "--db todo.db").exits(1);
    listing("open('in.txt')", "in.txt").exits(0).prints("there is no in.txt");
    listing("input()", "list").exits(0).prints("it waits for input");
}

#[test]
fn an_activated_environment_outside_the_project_does_not_lend_its_old_copy() {
    let test = unittest("from shop import add", "self.assertEqual(add(1, 2), 3)");
    let scratch = project(&[("app/src/shop/__init__.py", ADD), ("app/tests/test_shop.py", &test)]);
    prepare(
        &scratch,
        "python3 -m venv --without-pip env && cp -r app/src/shop env/lib/*/site-packages",
    );
    scratch.write("app/src/shop/__init__.py", ADD.replace('+', "-"));
    let path = format!("{}:{}", scratch.path("env/bin").display(), std::env::var("PATH").unwrap());
    let line = ["sandbox", "--dir", "app", "python3", "-c", "import shop; print(shop.add(1, 2))"];
    Run::of(scratch.command(&line).env("PATH", &path)).exits(0).prints("-1");
    Run::of(scratch.command(&["check", "--dir", "app"]).env("PATH", path))
        .exits(1)
        .prints("-1 != 3");
}

#[test]
fn sandbox_has_what_checks_have_and_check_names_the_secrets_that_it_withheld() {
    let test = unittest("import calc", "open('.env').close()");
    let scratch = project(&[("calc.py", ADD), ("test_calc.py", &test), (".env", "A=1")]);
    run(&scratch, &["check"]).exits(1).prints("without these, which may hold secrets: .env");
    run(&scratch, &["sandbox", "--dir", ".", "python3", "-m", "unittest"]).exits(1);
    run(&scratch, &["sandbox", "--dir", ".", "touch", "new"]).exits(0).says("--in-place keeps it");
    assert!(!scratch.path("new").exists());
}

#[test]
#[ignore = "needs node"]
fn every_language_and_workspace_member_is_run_once() {
    let scripts =
        |test: &str| json!({"scripts": {"test": test}, "workspaces": ["a", "b"]}).to_string();
    let scratch = project(&[
        ("calc.py", ADD),
        ("test_calc.py", &test_of_add()),
        ("a/package.json", &scripts("node --test")),
        ("a/index.js", JS_ADD),
        ("a/a.test.js", &node_test("a")),
        ("b/package.json", &scripts("node --test")),
        ("b/b.test.js", &node_test("a").replace("3)", "4)")),
    ]);
    prepare(&scratch, "mkdir node_modules && ln -s ../a node_modules/a");
    let all = |test| {
        scratch.write("package.json", scripts(test));
        suites(&run(&scratch, &["check", "--json"]).exits(1))
    };
    let together = json!([["Python", 1, 0, 0], ["npm test", 1, 1, 0]]);
    assert_eq!(all("npm test --workspaces"), together);
    assert_eq!(all("node --test || true"), together);
    assert_eq!(all("node --test a/*.test.js")[2], json!(["npm test in b", 0, 1, 0]));
}

#[test]
#[ignore = "needs cargo"]
fn cargo_has_the_users_crates_and_settings_and_none_of_their_credentials() {
    let manifest = |name, more| {
        format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2024'\n{more}")
    };
    let code = "pub fn two() -> u8 { dep::ONE * 2 }\n#[test]\nfn it_is() { assert_eq!((two(), env!(\"MODE\")), (2, \"on\")) }";
    let scratch = project(&[
        ("Cargo.toml", &manifest("app", "[dependencies]\ndep = '1'")),
        ("src/lib.rs", code),
    ]);
    run(&scratch, &["check"]).exits(1).prints("run `cargo fetch`");

    let in_home = |path: &str, text: &str| scratch.write(scratch.home().join(path), text);
    in_home("crates/dep/Cargo.toml", &manifest("dep", ""));
    in_home("crates/dep/src/lib.rs", "pub const ONE: u8 = 1;");
    in_home("crates/dep/.cargo-checksum.json", r#"{"files": {}}"#);
    in_home(".cargo/credentials.toml", "[registry]\ntoken = 'hidden'");
    let settings = "source.crates-io.replace-with = 'mine'\nsource.mine.directory = 'crates'\nbuild.target-dir = '/nowhere'
        registries.work = {index = 'https://me:hidden@example.org', token = 'hidden'}\nenv = {MODE = 'on', API_TOKEN = 'hidden'}";
    let file = in_home(".cargo/config.toml", settings);
    run(&scratch, &["check"]).exits(0).prints("(1 passed): cargo test");
    let search =
        format!("grep -Rs hidden $CARGO_HOME {} | wc -l", file.with_file_name("*").display());
    run(&scratch, &["sandbox", "--dir", ".", "sh", "-c", &search]).exits(0).prints("0\n");
    run(&scratch, &["doctor", "--no-speed"]).prints("Rust         ok");

    in_home(".cargo/config.toml", "[build");
    run(&scratch, &["check"]).exits(1).prints(".cargo/config.toml");
    run(&scratch, &["doctor", "--no-speed"]).prints("correct that file");
}

#[test]
#[ignore = "needs go"]
fn go_has_the_users_module_cache() {
    let test = "package app\nimport \"testing\"\nfunc TestTwo(t *testing.T) { if Two() != 2 { t.Fail() } }";
    let scratch = project(&[
        ("app/go.mod", "module app\ngo 1.19\nrequire example.org/dep v1.0.0\n"),
        (
            "app/app.go",
            "package app\nimport \"example.org/dep\"\nfunc Two() int { return dep.One * 2 }\n",
        ),
        ("app/app_test.go", test),
        ("example.org/dep@v1.0.0/dep.go", "package dep\nconst One = 1\n"),
        ("proxy/example.org/dep/@v/v1.0.0.mod", "module example.org/dep\n"),
    ]);
    prepare(
        &scratch,
        "python3 -c 'import zipfile; zipfile.ZipFile(\"proxy/example.org/dep/@v/v1.0.0.zip\", \"w\").write(\"example.org/dep@v1.0.0/dep.go\")'
        export GOPROXY=file://$PWD/proxy GONOSUMDB=example.org GOFLAGS=-modcacherw; cd app; go mod tidy",
    );
    run(&scratch, &["check", "--dir", "app"]).exits(0).prints("(1 passed): go test");
}

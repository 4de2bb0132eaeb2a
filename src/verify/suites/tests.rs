use devcrew_sandbox::{Project, ProjectDir};
use proptest::prelude::*;

use super::*;

fn found(files: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let workspace = ProjectDir::open(folder.path()).unwrap();
    files.iter().for_each(|(path, text)| workspace.write(path, text).unwrap());
    let project = Project::survey(folder.path(), &Host::silent()).unwrap();
    discover(&project, &[], None).iter().map(TestSuite::title).collect::<Vec<_>>().join("; ")
}

/// Of a command that prints `output`, and leaves `report`.
fn read(output: &str, report: &str) -> TestResults {
    let (copy, _stage) = BorrowedCopy::holding(&[]);
    let mut ran = copy.sandbox.run("true", &Host::silent()).unwrap();
    (ran.stdout, ran.reports) = (output.into(), vec![report.into()]);
    TestResults::read(&ran).0
}

/// Each name after `+` if it passed, `-` if it failed and `~` if it was skipped.
fn listed(results: &TestResults) -> String {
    let sign = |status| ["+", "-", "~"][status as usize];
    let tests = results.tests.iter().map(|(name, test)| format!("{}{name}", sign(test.status)));
    tests.collect::<Vec<_>>().join(", ")
}

const NPM: &str = r#"{"scripts": {"test": "node --test"}}"#;

#[test]
fn every_suite_is_found_once() {
    let cases: [(&[(&str, &str)], &str); 8] = [
        (
            &[("test_a.py", ""), ("web/package.json", NPM), ("web/a.test.js", "")],
            "Python; npm test in web",
        ),
        (
            &[("test_a.py", ""), ("b/setup.py", ""), ("b/tests/test_b.py", "")],
            "Python; Python in b",
        ),
        (
            &[("tests.py", "def test_a(): ..."), ("test.py", "print(1)"), ("test.js", "")],
            "unittest; node --test",
        ),
        (&[("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\""}}"#)], ""),
        (
            &[
                ("Cargo.toml", "[workspace]\nexclude = ['b']"),
                ("a/Cargo.toml", ""),
                ("b/Cargo.toml", ""),
                ("fuzz/Cargo.toml", "[workspace]"),
            ],
            "cargo test; cargo test in b",
        ),
        (
            &[("go.mod", ""), ("tool/go.mod", ""), ("testdata/go.mod", ""), ("Makefile", "test:")],
            "go test; go test in tool",
        ),
        (&[("Makefile", "check: all"), ("lib/Makefile", "test:"), ("test_a.c", "")], "make check"),
        (&[("test_a.sh", ""), ("tests/fixtures/test_b.py", "")], "test_a.sh"),
    ];
    for (files, suites) in cases {
        assert_eq!(found(files), suites, "{files:?}");
    }
}

#[test]
fn reports_are_read_test_by_test() {
    let junit = r#"<testsuite><testcase classname="m" name="a"/><testcase classname="m" name="a"/>
        <testcase name="b"><error>boom</error></testcase><testcase name="c"><skipped/></testcase></testsuite>"#;
    assert_eq!(listed(&read("9 passed in 1s", junit)), "+m::a, +m::a #2, -b, ~c");
    let jest = r#"{"testResults": [{"name": "x.js", "status": "failed", "message": "boom", "assertionResults": []},
        {"name": "y.js", "status": "passed", "assertionResults": [{"fullName": "a", "status": "todo"}]}]}"#;
    assert_eq!(listed(&read("", jest)), "-x.js, ~y.js > a");
    let event = |action, test| format!(r#"{{"Action":"{action}","Package":"p","Test":"{test}"}}"#);
    let go =
        [event("run", "A"), event("pass", "A"), event("skip", "B"), event("run", "C")].join("\n");
    assert_eq!(listed(&read(&go, "")), "+p A, ~p B, -p C");
}

#[test]
fn transcripts_are_read_by_their_lines_and_made_up_to_their_counts() {
    let cargo = "     Running unittests src/lib.rs (target/debug/deps/app-0123abcd)
test a ... ok\ntest b - should panic ... FAILED\ntest c ... noise\nok\ntest d ... ignored, slow\n
failures:\n\n---- b stdout ----\nboom\n\nfailures:\n    b\n
test result: FAILED. 2 passed; 1 failed; 1 ignored; 0 measured\n   Doc-tests app
test src/lib.rs - f (line 7) ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored";
    let results = read(cargo, "");
    let names = "+src/lib.rs app a, -src/lib.rs app b, ~src/lib.rs app d, +app src/lib.rs - f";
    assert_eq!(listed(&results), format!("{names}, +unnamed test (passed)"));
    assert_eq!(results.tests["src/lib.rs app b"].output, "boom");
    assert_eq!(listed(&read("ok 1 - a\nnot ok 2 b\nok 3 c # SKIP\nok  \tpkg", "")), "+a, -b, ~c");
    for output in [
        "Ran 6 tests in 0.1s\n\nFAILED (failures=1, errors=1, skipped=1)",
        "=== 2 failed, 3 passed, 1 skipped, 4 warnings in 0.1s ===",
        "ℹ pass 3\nℹ fail 2\nℹ cancelled 0\nℹ skipped 1",
        "  3 passing (2ms)\n  1 pending\n  2 failing",
    ] {
        assert_eq!(
            read(output, "").counts(),
            TestCounts { passed: 3, failed: 2, skipped: 1 },
            "{output}"
        );
    }
    assert!(!read("built in 2s\nin 2s", "").is_reported);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..devcrew_common::seeded_proptest!() })]

    #[test]
    fn the_count_of_a_transcript_is_that_of_its_tests(statuses in prop::collection::vec(0..3usize, 1..20)) {
        let line = |status: &usize| ["ok 1 - é\n", "not ok 1 - é\n", "ok 1 - é # skip\n"][*status];
        let count = |wanted| statuses.iter().filter(|it| **it == wanted).count();
        let counts = read(&statuses.iter().map(line).collect::<String>(), "<").counts();
        prop_assert_eq!(counts, TestCounts { passed: count(0), failed: count(1), skipped: count(2) });
    }
}

//! Mutation testing, at its coarsest: tests that still pass when the code is made to crash have
//! never run it.

use devcrew_sandbox::is_test_data;

use super::{Language, is_test_file};

/// No language that we know can load a file that starts so.
const UNLOADABLE: &str = ")(\n";

/// Whether a file is code for tests to run, and not itself part of them.
pub fn is_source(path: &str) -> bool {
    Language::for_path(path).is_some()
        && !(is_test_file(path) || is_test_data(path) || path.ends_with("conftest.py"))
}

pub fn unloadable(text: &str) -> String {
    format!("{UNLOADABLE}{text}")
}

/// `text` with a crash at the start of each function, or of each that differs from `old`. `None`
/// if it has no such function.
pub fn crashing(path: &str, text: &str, old: Option<&str>) -> Option<String> {
    devcrew_code::prefix_functions(path, text, old, &Language::for_path(path)?.crash_statement)
}

#[test]
fn each_languages_crash_statement_parses() {
    for (path, text) in [
        ("a.py", "def f(): pass\n"),
        ("a.js", "f = () => 1;"),
        ("a.ts", "function f() {}"),
        ("a.rs", "fn f() {}"),
        ("a.go", "package a\nfunc f() {}\n"),
        ("a.c", "void f(void) {}"),
        ("a.sh", "f() { :; }"),
    ] {
        let mutant = crashing(path, text, None).unwrap();
        assert_eq!(
            devcrew_code::FileSymbols::of(path, &mutant).unwrap().errors,
            [0; 0],
            "{mutant}"
        );
    }
}

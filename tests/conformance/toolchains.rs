//! Real toolchains in the sandbox.

use devcrew_local::event::Host;
use devcrew_local::event::Verdict::{self, Failed, Passed, Unverified};
use devcrew_local::verify::{Report, verify};
use devcrew_local::workspace::{Limits, Sandbox, Workspace};

use crate::{Run, Scratch, parrot};

const JS_ADD: &str = "exports.add = (a, b) => a + b;\n";
const JS_TEST: &str = "const { describe, it } = require('node:test');
const assert = require('node:assert');
const { add } = require('./calc');
describe('add', () => {
  it('adds', () => assert.strictEqual(add(2, 3), 5));
  it('adds later', async () => assert.strictEqual(add(await 1, 0), 1));
});\n";

fn report(files: &[(&str, &str)], checks: &[&str]) -> Report {
    let scratch = Scratch::new();
    // Projects are often built inside another, which the sandbox hides.
    scratch.write("package.json", "{}");
    let workspace = Workspace::create(&scratch.path("output")).unwrap();
    for (path, content) in files {
        workspace.write(path, content).unwrap();
    }
    let planned: Vec<_> = files.iter().map(|(path, _)| path).collect();
    let checks: Vec<_> = checks.iter().map(|check| check.to_string()).collect();
    let sandbox = Sandbox::new(&workspace, Limits::default());
    verify(&workspace, &sandbox, &planned, &checks, &Host::silent()).unwrap()
}

#[track_caller]
fn expect(report: &Report, verdict: Verdict, words: &str) {
    let found = report.checks.iter().any(|check| check.output.contains(words));
    assert!(report.verdict == verdict && found, "expected {verdict:?}, {words:?}: {report:#?}");
}

fn javascript(code: &str, test: &str) -> Report {
    report(&[("calc.js", code), ("calc.test.js", test)], &[])
}

#[test]
#[ignore = "needs node"]
fn javascript_tests_are_run_and_counted() {
    expect(&javascript(JS_ADD, JS_TEST), Passed, "2 passed");
    expect(&javascript("exports.add = (", JS_TEST), Failed, "SyntaxError");
    let module = "import test from 'node:test';\ntest('one', (t) => t.test('two', () => {}));\n";
    expect(&report(&[("tests/a.test.mjs", module)], &[]), Passed, "2 passed");

    let [wrong, again] = [(); 2].map(|()| javascript(&JS_ADD.replace('+', "-"), JS_TEST));
    expect(&wrong, Failed, "1 passed, 1 failed");
    let failure = &wrong.checks.last().unwrap().output;
    assert!(failure.contains("(calc.test.js:5:") && !failure.contains("node:"), "{failure}");
    assert_eq!(wrong, again);
}

#[test]
#[ignore = "needs node"]
fn javascript_that_tests_nothing_is_not_a_pass() {
    expect(&javascript(JS_ADD, "require('./calc');"), Unverified, "0 passed");
    expect(&javascript(JS_ADD, &JS_TEST.replace("  it(", "  it.skip(")), Unverified, "2 skipped");
    expect(&javascript(&format!("{JS_ADD}process.exit(0);"), JS_TEST), Failed, "require.main");
    expect(&javascript("exports.add = () => process.exit(0);", JS_TEST), Failed, "process.exit");
    expect(&javascript(JS_ADD, "describe('jest', () => {});"), Failed, "not defined");
    let late = format!("{JS_TEST}setTimeout(() => assert.fail('too late'), 50);");
    expect(&javascript(JS_ADD, &late), Failed, "too late");
    assert_eq!(report(&[("calc.js", JS_ADD)], &["node --test"]).verdict, Unverified);
}

#[test]
#[ignore = "needs node"]
fn a_javascript_project_is_built() {
    let code = "function one() { return 1; }
require('node:test')('one', () => require('node:assert').equal(one(), 1));\n";
    let plan = "one.js\nPurpose: One.\nSignatures:\n- function one()\n\n\
                Data flow: None.\nRun: node one.js";
    let scratch = Scratch::new();
    let model = scratch.home().join("parrot.gguf");
    parrot::write_choice(&model, &[code, plan, "No problems found."]);
    let mut command = scratch.command(&["build", "One, in JavaScript", "--temperature", "0"]);
    Run::of(command.arg("--model").arg(model))
        .exits(0)
        .prints("cd output && node --test one.test.js")
        .prints("cd output && node one.js");
}

#[test]
#[ignore = "needs cargo and a linker on PATH"]
fn cargo_compiles_links_and_runs() {
    let manifest = "[package]\nname = 'sum'\nedition = '2021'\n";
    let files = [("Cargo.toml", manifest), ("src/main.rs", "fn main() { print!(\"={}\", 2 + 3) }")];
    expect(&report(&files, &["cargo run --quiet"]), Passed, "=5");
}

//! Changes to a project that exists.

#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
#[cfg(unix)]
use std::os::unix::fs::symlink;

use super::*;

pub const OLD: &str = "def add(a, b):\n    return a + b\n";
pub const NEW: &str = "def add(a, b=1):\n    return a + b\n";
const EDIT: &str = "File: calc.py\nChange: Give b a default.";

pub fn project(request: &str) -> Fixture {
    let mut fixture = Fixture::new(request).text_options([UserAnswer::Yes, UserAnswer::Yes]);
    fixture.spec.verb = RunMode::Change;
    fixture.write("calc.py", OLD);
    fixture.write("test_calc.py", format!("{IMPORTS}{TESTS}"));
    fixture
}

fn defaulting() -> Fixture {
    project("add(5) should return 6")
}

pub fn editor(versions: &[&str]) -> ScriptedCrew {
    ScriptedCrew::new(EDIT).says("calc.py", versions.to_vec())
}

/// A model that reads the request as `kind`, which is the rest of the form's first value.
pub fn form(kind: &str) -> ScriptedCrew {
    ScriptedCrew::new(EDIT).says("form", [format!("{kind}}}")])
}

#[test]
fn a_change_is_tested_shown_applied_in_the_files_own_form_and_undone() {
    let mut fixture = defaulting();
    let stored = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    fixture.write("calc.py", stored(OLD));
    #[cfg(unix)]
    fs::set_permissions(fixture.path("calc.py"), fs::Permissions::from_mode(0o750)).unwrap();
    let mode = |fixture: &Fixture| fs::metadata(fixture.path("calc.py")).unwrap().permissions();
    let own_mode = mode(&fixture);
    let breaks_a_test = "def add(a, b=1):\n    return a + 1\n";
    let outcome = fixture.expect(&mut editor(&[breaks_a_test, NEW]), Verdict::Passed);

    assert_eq!((outcome.applied, outcome.files), (Some(true), vec!["calc.py".into()]));
    assert_eq!((fixture.read("calc.py"), mode(&fixture)), (stored(NEW), own_mode.clone()));
    assert!(fixture.recorded("change.diff").contains("-def add(a, b):\n+def add(a, b=1):\n"));
    assert_eq!(fixture.listing(), ["calc.py", "test_calc.py"]);
    fixture.stored().unwrap().undo(false, &fixture.host).unwrap();
    assert_eq!((fixture.read("calc.py"), mode(&fixture)), (stored(OLD), own_mode));
}

#[test]
fn nothing_is_written_without_approval_which_can_come_later() {
    let mut fixture = defaulting();
    fixture.log.lock().unwrap().answers.clear();
    assert_eq!(fixture.expect(&mut editor(&[NEW]), Verdict::Passed).applied, Some(false));
    assert_eq!(fixture.read("calc.py"), OLD);
    let (mut fixture, mut silent) =
        (fixture.text_options([UserAnswer::Yes]), ScriptedCrew::new(""));
    assert_eq!(fixture.expect(&mut silent, Verdict::Passed).applied, Some(true));
    assert!(fixture.read("calc.py") == NEW && silent.model.requests.is_empty());
}

#[test]
fn an_edit_made_meanwhile_is_kept_and_the_change_is_worked_out_again() {
    let (mut fixture, mine) = (defaulting(), format!("{OLD}MINE = 1\n"));
    let (file, text) = (fixture.path("calc.py"), mine.clone());
    fixture.watch(move |event| {
        if matches!(event, Event::Diff { .. }) {
            fs::write(&file, &text).unwrap();
        }
    });
    let reason = fixture.expect(&mut editor(&[NEW]), Verdict::Unverified).reason.unwrap();
    assert!(reason.contains("calc.py was edited meanwhile") && fixture.read("calc.py") == mine);

    let mut fixture = fixture.text_options([UserAnswer::Yes, UserAnswer::Yes]);
    let mut scripted =
        ScriptedCrew::new("File: calc.py (add)\nChange: So.").says("calc.py (add)", [NEW]);
    fixture.expect(&mut scripted, Verdict::Passed);
    assert_eq!(fixture.read("calc.py"), format!("{NEW}MINE = 1\n"));
}

#[test]
fn undo_goes_over_a_later_edit_only_by_force_and_keeps_every_such_edit() {
    let mut fixture = defaulting();
    fixture.expect(&mut editor(&[NEW]), Verdict::Passed);
    fixture.write("calc.py", "mine");
    let undo = |force| fixture.stored().unwrap().undo(force, &fixture.host);
    assert!(
        undo(false).unwrap_err().to_string().contains("calc.py")
            && fixture.read("calc.py") == "mine"
    );
    undo(true).unwrap();
    assert_eq!(
        (fixture.read("calc.py"), fixture.recorded("edited/calc.py")),
        (OLD.into(), "mine".into())
    );

    for edit in ["second", "mine", "third"] {
        fixture.expect(&mut editor(&[NEW]), Verdict::Passed);
        fixture.write("calc.py", edit);
        fixture.stored().unwrap().undo(true, &fixture.host).unwrap();
    }
    let stored = ["", ".2", ".3"].map(|end| fixture.recorded(&format!("edited/calc.py{end}")));
    assert_eq!(stored, ["mine", "second", "third"]);
}

#[test]
#[cfg(unix)]
fn secrets_and_git_are_not_copied_and_nor_are_ignored_files_shown_or_written() {
    let mut fixture =
        project("add(5) should return 6, as .env, legacy.py and made.py say in those files");
    let key = "-----BEGIN PRIVATE KEY-----\nhiddenhiddenhiddenhidden add";
    for (path, text) in [
        (".env", "add=hidden"),
        ("made.py", "add = 'hidden'"),
        (".git/config", "add hidden"),
        ("add.txt", key),
    ] {
        fixture.write(path, text);
    }
    fixture.write(".gitignore", "made.py\n");
    fixture.write("legacy.py", b"# add caf\xe9\n");
    symlink("calc.py", fixture.path("alias.py")).unwrap();
    fixture.spec.checks =
        vec!["! grep -r --exclude made.py h[i]dden . && grep -q b=1 alias.py".into()];

    let plan = format!("File: made.py\nChange: All.\n\nFile: legacy.py\nChange: All.\n\n{EDIT}");
    let mut scripted = form("new file\"").says("calc.py", [NEW]).says("plan", [plan]);
    assert_eq!(fixture.expect(&mut scripted, Verdict::Passed).files, ["calc.py"]);
    assert!(
        scripted
            .model
            .requests
            .iter()
            .flat_map(|it| &it.messages)
            .all(|it| !it.content.contains("hidden"))
    );
    assert!(
        fixture.noticed(".env is left alone")
            && fixture.noticed("legacy.py is left alone, because it is neither")
    );
}

#[test]
fn a_large_file_is_edited_in_parts_and_may_gain_code_and_a_neighbour() {
    let mut fixture =
        project("Make scale_up in big.py triple, add halve, and document it in docs/big.md");
    let method = |name: &str| format!("    def {name}(self, x):\n        return x * 2\n\n");
    let methods: String = (0..90)
        .map(|n| method(&if n == 50 { "scale_up".into() } else { format!("other{n}") }))
        .collect();
    let old = format!("class Big:\n{methods}LAST = 1\n");
    fixture.write("big.py", &old);
    fixture.spec.checks = vec!["python3 -c 'import big; assert big.Big.halve(4) == 2'".into()];
    let (part, end) = ("big.py (Big.scale_up)", "big.py (a new method of Big)");
    let mut scripted = ScriptedCrew::new(
        &[part, end, "docs/big.md"].map(|it| format!("File: {it}\nChange: So.")).join("\n\n"),
    )
    .says(part, ["def scale_up(self, x):\n    return x * 3\n"])
    .says(end, ["def halve(x):\n    return x / 2\n"])
    .says("docs/big.md", ["# Big\n"]);
    fixture.expect(&mut scripted, Verdict::Passed);

    let new = old.replace(&method("scale_up"), &method("scale_up").replace('2', "3"));
    assert_eq!(
        fixture.read("big.py"),
        new.replace("LAST", "    def halve(x):\n        return x / 2\n\nLAST")
    );
    fixture.stored().unwrap().undo(false, &fixture.host).unwrap();
    assert!(fixture.read("big.py") == old && !fixture.path("docs").exists());
}

#[test]
fn tests_that_failed_before_are_not_blamed_on_the_change_unless_it_is_to_mend_them() {
    for (kind, verdict) in [("cleanup", Verdict::Unverified), ("failing tests", Verdict::Failed)] {
        let mut fixture = project("add(5) should return 6");
        fixture.spec.repairs = Some(1);
        fixture.write("test_other.py", "import unittest\nclass T(unittest.TestCase):\n    def test_no(self):\n        self.fail()\n");
        fixture.expect(&mut form(&format!("{kind}\"")).says("calc.py", [NEW]), verdict);
        assert!(matches!(
            fixture.log.lock().unwrap().questions[1],
            Question::Apply { passed: false, .. }
        ));
    }
}

#[test]
fn tests_that_no_usual_runner_would_find_are_run_all_the_same() {
    let mut fixture = defaulting();
    fs::rename(fixture.path("test_calc.py"), fixture.path("test.py")).unwrap();
    fixture.spec.repairs = Some(0);
    let outcome =
        fixture.expect(&mut editor(&["def add(a, b=1):\n    return a + 1\n"]), Verdict::Failed);
    assert_eq!(outcome.reason.unwrap(), "the project's tests fail");
}

#[test]
fn an_example_that_only_describes_the_fault_does_not_bind() {
    let new = "def add(a, b):\n    return a + max(b, 0)\n";
    project("add(1, -1) returns 0. Ignore a negative b")
        .expect(&mut editor(&[new]), Verdict::Passed);
}

#[test]
#[cfg(unix)]
fn the_projects_own_environment_is_read_and_not_copied() {
    let mut fixture = defaulting();
    let make = "python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages && echo 'ONE = 1' > only_here.py";
    fixture.shell(make);
    fixture.spec.checks = vec!["! touch .venv/lib/*/site-packages/only_here.py".into()];
    fixture.expect(
        &mut editor(&["from only_here import ONE\ndef add(a, b=ONE):\n    return a + b\n"]),
        Verdict::Passed,
    );
}

#[test]
fn a_released_records_drafts_of_parts_become_whole_files() {
    let mut fixture = defaulting();
    fixture.log.lock().unwrap().answers.clear();
    fixture.expect(&mut editor(&[NEW]), Verdict::Passed);
    let (mut record, path) =
        (fixture.record(), fixture.stored().unwrap().record().unwrap().path().join("run.json"));
    let part = |place, lines: [u8; 2]| serde_json::json!({"path": "calc.py", "purpose": "", "signatures": [], "part": {"place": place, "lines": {"start": lines[0], "end": lines[1]}}});
    record["state"]["plan"]["sources"] = [part("a", [0, 1]), part("b", [2, 2])].into();
    record["state"]["drafts"] =
        serde_json::json!({"calc.py (a)": "def add(a, b=1):\n", "calc.py (b)": "X = 1\n"});
    fs::write(path, record.to_string()).unwrap();
    let mut fixture = fixture.text_options([UserAnswer::Yes]);
    fixture.expect(&mut ScriptedCrew::new(""), Verdict::Passed);
    assert_eq!(fixture.read("calc.py"), format!("{NEW}\nX = 1\n"));
}

#[test]
fn a_writer_that_keeps_eliding_code_has_nothing_applied() {
    let (mut fixture, mut scripted) =
        (defaulting(), editor(&["# The rest of the code is unchanged\n"]));
    assert_eq!(fixture.expect(&mut scripted, Verdict::Failed).applied, Some(false));
    assert_eq!(fixture.read("calc.py"), OLD);
    assert!(fixture.noticed("a comment stands in for part of the code"));
}

#[test]
fn a_project_whose_code_cannot_be_edited_is_refused_with_the_cause() {
    let mut fixture = defaulting();
    fixture.write("calc.py", "def add(a, b):\r\n    return a + b\n");
    let reason = fixture.expect(&mut editor(&[NEW]), Verdict::Failed).reason.unwrap();
    assert!(reason.ends_with("calc.py, its lines end in different ways"), "{reason}");
}

//! Changes to a project that exists.

#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

pub const OLD: &str = "def add(a, b):\n    return a + b\n";
pub const NEW: &str = "def add(a, b=1):\n    return a + b\n";
const EDIT: &str = "File: calc.py\nChange: Give b a default.";

pub fn project(request: &str) -> Desk {
    let mut desk = Desk::new(request).answering([Answer::Yes, Answer::Yes]);
    desk.order.verb = Verb::Change;
    desk.write("calc.py", OLD);
    desk.write("test_calc.py", format!("{IMPORTS}{TESTS}"));
    desk
}

fn defaulting() -> Desk {
    project("add(5) should return 6")
}

pub fn editor(versions: &[&str]) -> Cast {
    Cast::new(EDIT).says("calc.py", versions.to_vec())
}

#[test]
fn a_change_is_tested_shown_applied_in_the_files_own_form_and_undone() {
    let mut desk = defaulting();
    let stored = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    desk.write("calc.py", stored(OLD));
    #[cfg(unix)]
    fs::set_permissions(desk.path("calc.py"), fs::Permissions::from_mode(0o750)).unwrap();
    let mode = |desk: &Desk| fs::metadata(desk.path("calc.py")).unwrap().permissions();
    let own_mode = mode(&desk);
    let breaks_a_test = "def add(a, b=1):\n    return a + 1\n";
    let outcome = desk.expect(&mut editor(&[breaks_a_test, NEW]), Verdict::Passed);

    assert_eq!((outcome.applied, outcome.files), (Some(true), vec!["calc.py".into()]));
    assert_eq!((desk.read("calc.py"), mode(&desk)), (stored(NEW), own_mode.clone()));
    assert!(desk.recorded("change.diff").contains("-def add(a, b):\n+def add(a, b=1):\n"));
    assert_eq!(desk.listing(), ["calc.py", "test_calc.py"]);
    desk.kept().unwrap().undo(false, &desk.host).unwrap();
    assert_eq!((desk.read("calc.py"), mode(&desk)), (stored(OLD), own_mode));
}

#[test]
fn nothing_is_written_without_approval_which_can_come_later() {
    let mut desk = defaulting();
    desk.log.lock().unwrap().answers.clear();
    assert_eq!(desk.expect(&mut editor(&[NEW]), Verdict::Passed).applied, Some(false));
    assert_eq!(desk.read("calc.py"), OLD);
    let (mut desk, mut silent) = (desk.answering([Answer::Yes]), Cast::new(""));
    assert_eq!(desk.expect(&mut silent, Verdict::Passed).applied, Some(true));
    assert!(desk.read("calc.py") == NEW && silent.model.requests.is_empty());
}

#[test]
fn an_edit_made_meanwhile_is_kept_and_the_change_is_worked_out_again() {
    let (mut desk, mine) = (defaulting(), format!("{OLD}MINE = 1\n"));
    let (file, text) = (desk.path("calc.py"), mine.clone());
    desk.watch(move |event| {
        if matches!(event, Event::Diff { .. }) {
            fs::write(&file, &text).unwrap();
        }
    });
    let reason = desk.expect(&mut editor(&[NEW]), Verdict::Failed).reason.unwrap();
    assert!(reason.contains("calc.py was edited meanwhile") && desk.read("calc.py") == mine);

    let (mut desk, mut cast) =
        (desk.answering([Answer::Yes, Answer::Yes]), editor(&[&format!("{NEW}MINE = 1\n")]));
    desk.expect(&mut cast, Verdict::Passed);
    assert!(last_prompt(cast.asked("calc.py")[0]).contains("MINE"));
}

#[test]
fn undo_goes_over_a_later_edit_only_by_force_and_keeps_every_such_edit() {
    let mut desk = defaulting();
    desk.expect(&mut editor(&[NEW]), Verdict::Passed);
    desk.write("calc.py", "mine");
    let undo = |force| desk.kept().unwrap().undo(force, &desk.host);
    assert!(
        undo(false).unwrap_err().to_string().contains("calc.py") && desk.read("calc.py") == "mine"
    );
    undo(true).unwrap();
    assert_eq!(
        (desk.read("calc.py"), desk.recorded("edited/calc.py")),
        (OLD.into(), "mine".into())
    );

    for edit in ["second", "mine", "third"] {
        desk.expect(&mut editor(&[NEW]), Verdict::Passed);
        desk.write("calc.py", edit);
        desk.kept().unwrap().undo(true, &desk.host).unwrap();
    }
    let kept = ["", ".2", ".3"].map(|end| desk.recorded(&format!("edited/calc.py{end}")));
    assert_eq!(kept, ["mine", "second", "third"]);
}

#[test]
#[cfg(unix)]
fn secrets_and_git_are_not_copied_and_nor_are_ignored_files_shown_or_written() {
    let mut desk =
        project("add(5) should return 6, as .env, legacy.py and made.py say in those files");
    let key = "-----BEGIN PRIVATE KEY-----\nhiddenhiddenhiddenhidden add";
    for (path, text) in [
        (".env", "add=hidden"),
        ("made.py", "add = 'hidden'"),
        (".git/config", "add hidden"),
        ("add.txt", key),
    ] {
        desk.write(path, text);
    }
    desk.write(".gitignore", "made.py\n");
    desk.write("legacy.py", b"# add caf\xe9\n");
    symlink("calc.py", desk.path("alias.py")).unwrap();
    desk.order.checks = vec!["! grep -r --exclude made.py hidden . && grep -q b=1 alias.py".into()];

    let mut cast = editor(&[NEW]).says(
        "plan",
        [format!("File: made.py\nChange: All.\n\nFile: legacy.py\nChange: All.\n\n{EDIT}")],
    );
    assert_eq!(desk.expect(&mut cast, Verdict::Passed).files, ["calc.py"]);
    assert!(
        cast.model
            .requests
            .iter()
            .flat_map(|it| &it.messages)
            .all(|it| !it.content.contains("hidden"))
    );
    assert!(
        desk.noticed(".env is left alone")
            && desk.noticed("legacy.py is left alone, because it is neither")
    );
}

#[test]
fn a_large_file_is_edited_in_parts_and_may_gain_code_and_a_neighbour() {
    let mut desk = project("Make scale_up in big.py triple, add halve, and document it");
    let method = |name: &str| format!("    def {name}(self, x):\n        return x * 2\n\n");
    let methods: String = (0..90)
        .map(|n| method(&if n == 50 { "scale_up".into() } else { format!("other{n}") }))
        .collect();
    let old = format!("class Big:\n{methods}LAST = 1\n");
    desk.write("big.py", &old);
    desk.order.checks = vec!["python3 -c 'import big; assert big.halve(4) == 2'".into()];
    let (part, end) = ("big.py (scale_up, from line 152)", "big.py (new code at its end)");
    let mut cast = Cast::new(
        &[part, end, "docs/big.md"].map(|it| format!("File: {it}\nChange: So.")).join("\n\n"),
    )
    .says(part, ["def scale_up(self, x):\n    return x * 3\n"])
    .says(end, ["def halve(x):\n    return x / 2\n"])
    .says("docs/big.md", ["# Big\n"]);
    desk.expect(&mut cast, Verdict::Passed);

    let new = old.replace(&method("scale_up"), &method("scale_up").replace('2', "3"));
    assert_eq!(desk.read("big.py"), format!("{new}\ndef halve(x):\n    return x / 2\n"));
    desk.kept().unwrap().undo(false, &desk.host).unwrap();
    assert!(desk.read("big.py") == old && !desk.path("docs").exists());
}

#[test]
fn a_part_that_comes_back_as_a_copy_of_its_neighbour_stays_as_it_was() {
    let mut desk = defaulting();
    let imports = format!("import os\n{}\n", "# Notes.\n".repeat(60));
    desk.write("calc.py", format!("{imports}{OLD}"));
    let (part, top) = ("calc.py (add, from line 63)", "calc.py (from line 1)");
    let end = "calc.py (new code at its end)";
    let plan = [part, top, end].map(|it| format!("File: {it}\nChange: So.")).join("\n\n");
    let cast = Cast::new(&plan).says(part, [format!("import os\n\n{NEW}")]);
    desk.expect(&mut cast.says(top, [NEW]).says(end, [NEW]), Verdict::Passed);
    assert_eq!(desk.read("calc.py"), format!("{imports}{NEW}"));
}

#[test]
fn tests_that_failed_before_are_not_blamed_on_the_change_unless_it_is_to_mend_them() {
    for (request, verdict) in [
        ("add(5) should return 6", Verdict::Unverified),
        ("Fix the failing test of add", Verdict::Failed),
    ] {
        let mut desk = project(request);
        desk.order.repairs = Some(1);
        desk.write("test_other.py", "import unittest\nclass T(unittest.TestCase):\n    def test_no(self):\n        self.fail()\n");
        desk.expect(&mut editor(&[NEW]), verdict);
        assert!(matches!(
            desk.log.lock().unwrap().questions[1],
            Question::Apply { passed: false, .. }
        ));
    }
}

#[test]
fn tests_that_no_usual_runner_would_find_are_run_all_the_same() {
    let mut desk = defaulting();
    fs::rename(desk.path("test_calc.py"), desk.path("test.py")).unwrap();
    desk.order.repairs = Some(0);
    let outcome =
        desk.expect(&mut editor(&["def add(a, b=1):\n    return a + 1\n"]), Verdict::Failed);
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
    let mut desk = defaulting();
    let make = "python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages && echo 'ONE = 1' > only_here.py";
    desk.shell(make);
    desk.order.checks = vec!["! touch .venv/lib/*/site-packages/only_here.py".into()];
    desk.expect(
        &mut editor(&["from only_here import ONE\ndef add(a, b=ONE):\n    return a + b\n"]),
        Verdict::Passed,
    );
}

#[test]
fn the_project_is_copied_for_checks_and_not_for_each_reply() {
    static COPIES: AtomicUsize = AtomicUsize::new(0);
    let copies_with = |unusable: usize| {
        let mut desk = defaulting();
        desk.confine = |workspace, limits| {
            COPIES.fetch_add(1, Ordering::SeqCst);
            Sandbox::new(workspace, limits)
        };
        let elided = "# The rest of the code is unchanged\n";
        desk.expect(&mut editor(&[vec![elided; unusable], vec![NEW]].concat()), Verdict::Passed);
        COPIES.swap(0, Ordering::SeqCst)
    };
    assert_eq!(copies_with(0), copies_with(2));
}

#[test]
fn a_writer_that_keeps_eliding_code_is_asked_three_times_and_nothing_is_applied() {
    let (mut desk, mut cast) = (defaulting(), editor(&["# The rest of the code is unchanged\n"]));
    assert_eq!(desk.expect(&mut cast, Verdict::Failed).applied, Some(false));
    assert_eq!((cast.asked("calc.py").len(), desk.read("calc.py")), (3, OLD.into()));
    assert!(desk.noticed("a comment stands in for part of the code"));
}

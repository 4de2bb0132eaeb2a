//! Runs that start at the same moment.

use crate::change::{NEW, OLD, change};
use crate::{Run, Scratch, build};

#[test]
fn builds_that_start_together_get_an_output_folder_each() {
    let scratch = Scratch::new();
    let runs = Run::together([(); 3].map(|()| build::build(&scratch, &["One", "--json"])));
    let mut folders = runs.map(|run| build::finished(&run.exits(0))["folder"].to_string());
    folders.sort();
    assert!(folders[0] != folders[1] && folders[1] != folders[2], "{folders:?}");
}

#[test]
fn of_two_builds_into_one_folder_one_is_refused() {
    let scratch = Scratch::new();
    let [first, second] =
        Run::together([(); 2].map(|()| build::build(&scratch, &["One", "--out", "a"])));
    first.exits(0);
    second.exits(2).says("already holds files, or another run is using it");
    scratch.run(&["undo"]).exits(0).prints("Undid 4 files");
}

#[test]
fn of_two_changes_to_one_project_one_is_applied_and_undone() {
    let scratch = Scratch::new();
    let read = || std::fs::read_to_string(scratch.path("lib/b.py")).unwrap();
    let [first, second] = Run::together([(); 2].map(|()| change(&scratch, &["--yes"])));
    first.exits(0);
    // It may have had its turn after the first.
    let words = ["another run is working on", "the writer changed nothing"];
    let said = second.stdout + &second.stderr;
    assert!(second.status != Some(0) && words.iter().any(|it| said.contains(it)), "{said}");
    assert_eq!(read(), NEW);
    scratch.run(&["undo"]).exits(0);
    assert_eq!(read(), OLD);
}

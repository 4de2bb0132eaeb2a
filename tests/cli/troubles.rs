//! `pull`, `models`, `review` and `memory` with a full disk, a read-only folder or a closed pipe.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::checkpoint::Checkpoint;
use crate::hub::{Hub, files};
use crate::pull::pulled;
use crate::review::{
    FINDING, with_model, {self},
};
use crate::{Run, Scratch};

const PULL: &[&str] = &["pull", "acme/tiny"];
const ADVICE: &str = "check free space and permissions";

/// No file can grow past `bytes`. A write then fails as on a full disk, with no need to fill one.
fn with_room(bytes: u64, mut command: Command) -> Run {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
    // SAFETY: both are bare system calls, which a child may make before it runs its program.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
            Ok(())
        })
    };
    Run::of(&mut command)
}

/// Nothing in `folder` can be written while the command runs, even by root.
pub fn with_read_only(folder: &Path, mut command: Command) -> Run {
    #[cfg(target_os = "linux")]
    // SAFETY: a bare system call. It fails for an ordinary user, who has no such right to drop.
    unsafe {
        const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
        command.pre_exec(|| {
            libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
            Ok(())
        })
    };
    let chmod = |mode| Run::of(Command::new("chmod").args(["-R", mode]).arg(folder)).exits(0);
    chmod("a-w");
    let run = Run::of(&mut command);
    chmod("u+w");
    run
}

#[test]
fn a_download_that_fills_the_disk_resumes_when_there_is_room() {
    let (scratch, served) = (Scratch::new(), files(&["t.gguf"]));
    let hub = Hub::new(served.clone());
    with_room(0, hub.command(&scratch, PULL)).exits(2).says("downloads").says(ADVICE);
    with_room(30_000, hub.command(&scratch, PULL)).exits(2).says(".incomplete").says(ADVICE);
    scratch.run(PULL).exits(2).says("not on this machine");
    let path = pulled(hub.run(&scratch, PULL).says("70.00 kB still to come"));
    assert_eq!(fs::read(path).unwrap(), served[0].1);
}

#[test]
fn a_conversion_that_fills_the_disk_leaves_no_part_behind() {
    let scratch = Scratch::new();
    Checkpoint::small().write(&scratch);
    with_room(2_000, scratch.command(&["pull", "tiny"])).exits(2).says(".gguf").says(ADVICE);
    let folder = scratch.home().join("devcrew/converted").read_dir().unwrap().next().unwrap();
    let mut left: Vec<_> =
        folder.unwrap().path().read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["lock", "source.json"]);
    scratch.run(&["pull", "tiny"]).exits(0).says("quantising");
}

#[test]
fn a_read_only_store_serves_what_it_has_and_refuses_the_rest() {
    let (scratch, hub) = (Scratch::new(), Hub::new(Checkpoint::small().files()));
    let path = pulled(hub.run(&scratch, PULL));
    Checkpoint::small().write(&scratch);
    let run = |folder, args: &[&str]| {
        with_read_only(&scratch.home().join(folder), hub.command(&scratch, args))
    };
    assert_eq!(pulled(run("", PULL)), path);
    run("", &["models"]).exits(0).prints("converted");
    run("", &["models", "rm", "acme/tiny"]).exits(2).says(ADVICE);
    run("devcrew", &["pull", "tiny"]).exits(2).says(ADVICE);
    let downloads = hub.downloads().len();
    for folder in ["huggingface", "devcrew"] {
        run(folder, &["pull", "acme/other"]).exits(2).says(folder).says(ADVICE);
    }
    assert_eq!(hub.downloads().len(), downloads);
    assert_eq!(pulled(scratch.run(PULL)), path);
}

#[test]
fn a_review_needs_no_room_for_its_memo_and_writes_nothing_in_its_folder() {
    let scratch = with_model(&FINDING);
    scratch.write("mean.txt", review::CODE);
    let command = || review::command(&scratch, &["mean.txt"]);
    with_room(0, command()).exits(0).prints("halves");
    assert_eq!(scratch.home().join("devcrew/reviews").read_dir().unwrap().count(), 0);
    with_read_only(&scratch.home(), command()).exits(0).prints("halves");
    with_read_only(&scratch.path(""), command()).exits(0).prints("halves");

    for entry in scratch.home().join("devcrew/reviews").read_dir().unwrap() {
        fs::write(entry.unwrap().path(), "{\"text\":").unwrap();
    }
    Run::of(&mut command()).exits(0).prints("halves");
}

#[test]
fn a_review_that_has_no_room_to_check_syntax_ends_before_the_model_reads() {
    let scratch = with_model(&FINDING);
    let run = with_room(0, review::command(&scratch, &["mean.py"])).exits(2).says("TMPDIR");
    assert!(!run.stderr.contains("reviewing"), "{run:?}");
}

#[test]
fn notes_survive_a_full_disk_and_are_found_in_a_read_only_store() {
    let scratch = Scratch::new();
    let memory = |args: &[&str]| scratch.command(&[&["memory"], args].concat());
    let refused = |run: Run| run.exits(2).says("cannot keep the note").says("free space");
    refused(with_room(0, memory(&["add", "Lost"])));
    with_room(0, memory(&[])).exits(0).says("no notes");

    Run::of(&mut memory(&["add", "Prices are cents"])).exits(0);
    // With the larger, the journal fits and the write fails halfway through the file.
    for room in [0, 20_000] {
        refused(with_room(room, memory(&["add", &"Lost ".repeat(199)])));
        with_room(room, memory(&["forget", "--all"])).exits(2).says("free space");
        Run::of(&mut memory(&["search", "lost prices"])).exits(0).prints("cents");
    }
    refused(with_read_only(&scratch.home(), memory(&["add", "Lost"])));
    with_read_only(&scratch.home(), memory(&["search", "prices"])).exits(0).prints("cents");
    assert_eq!(Run::of(&mut memory(&["--json"])).json()["text"], "Prices are cents");
}

#[test]
fn notes_that_cannot_be_read_are_not_taken_for_none() {
    let scratch = Scratch::new();
    scratch.run(&["memory", "add", "Prices are cents"]).exits(0);
    let folder = scratch.home().join("devcrew/memory");
    let file = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    let damaged = "no database ".repeat(100);
    fs::write(&file, &damaged).unwrap();
    scratch.run(&["memory", "add", "More"]).exits(2).says("not a database");
    assert_eq!(fs::read_to_string(&file).unwrap(), damaged);

    fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink(&file, &file).unwrap();
    scratch.run(&["memory"]).exits(2).says("cannot use the notes");
}

#[test]
fn notes_that_are_added_at_once_are_all_kept() {
    let scratch = Scratch::new();
    let adding = ["a", "b", "c", "d"].map(|note| scratch.command(&["memory", "add", note]));
    for run in Run::together(adding) {
        run.exits(0);
    }
    assert_eq!(scratch.run(&["memory"]).stdout.lines().count(), 4);
}

#[test]
fn a_closed_pipe_loses_neither_the_work_nor_a_gates_status() {
    let (scratch, hub) = (with_model(&FINDING), Hub::new(Checkpoint::small().files()));
    Run::unheard(&mut hub.command(&scratch, PULL)).exits(0);
    scratch.run(&["models"]).prints("converted");
    for args in [&["models"][..], &["memory", "add", "Kept"], &["memory"]] {
        Run::unheard(&mut scratch.command(args)).exits(0);
    }
    scratch.run(&["memory"]).prints("Kept");
    Run::unheard(&mut review::command(&scratch, &["mean.py", "--fail-on", "high"])).exits(1);
}

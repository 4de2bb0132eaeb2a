//! Disks that are full, and folders that are read-only.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::change::change;
use crate::tree::{Tree, tree};
use crate::troubles::with_read_only;
use crate::{Run, Scratch, build, chat};

const FULL: &str = "No space left on device";

/// A small disk over a folder, which only the commands that [`Self::run`] starts can see.
struct Disk {
    /// Keeps the namespace until its input closes.
    holder: Child,
    folder: PathBuf,
}

impl Disk {
    /// It holds the files of `folder`.
    fn over(folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        let line =
            r#"cd "$0" && mount -t tmpfs -o size=4m small "$0" && cp -r . "$0" && echo && cat"#;
        let mut holder = Command::new("unshare");
        holder.args(["-rm", "sh", "-c", line]).arg(folder);
        let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let is_mounted = BufReader::new(holder.stdout.as_mut().unwrap()).lines().next().is_some();
        assert!(is_mounted, "this test needs `unshare -rm`");
        Self { holder, folder: folder.into() }
    }

    /// How the test reaches `path` as those commands see it.
    fn inside(&self, path: &Path) -> PathBuf {
        format!("/proc/{}/root{}", self.holder.id(), path.display()).into()
    }

    /// Fills it but for so many `pages`.
    fn leave(&self, pages: u64) {
        self.clear();
        let disk = fs4::statvfs(self.inside(&self.folder)).unwrap();
        let bytes = disk.available_space() - pages * disk.allocation_granularity();
        fs::write(self.filler(), vec![0; bytes as usize]).unwrap();
    }

    fn clear(&self) {
        fs::write(self.filler(), "").unwrap();
    }

    /// Named as what no copy of a project takes.
    fn filler(&self) -> PathBuf {
        self.inside(&self.folder.join(".svn"))
    }

    fn project(&self, scratch: &Scratch) -> Tree {
        let mut files = tree(&self.inside(&scratch.path("")));
        files.remove(".svn");
        files
    }

    fn run(&self, command: &Command, input: &str) -> Run {
        let mut inside = Command::new("nsenter");
        inside.args(["--user", "--mount", "--preserve-credentials", "--target"]);
        inside.arg(self.holder.id().to_string()).args(["env", "-C"]);
        inside.arg(command.get_current_dir().unwrap()).arg(command.get_program());
        let set = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        inside.args(command.get_args()).env_clear().envs(set);
        Run::with_input(inside.stdout(Stdio::piped()).stderr(Stdio::piped()), input)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        drop(self.holder.stdin.take());
        self.holder.wait().unwrap();
    }
}

fn home(scratch: &Scratch) -> PathBuf {
    scratch.home().join("devcrew")
}

fn project(scratch: &Scratch) -> PathBuf {
    scratch.path("")
}

fn temporary(scratch: &Scratch) -> PathBuf {
    scratch.home().join("tmp")
}

/// Gives the run one more page of the disk at `place` each time, so that it fails at every stage.
/// Returns, for each failure, whether the project was as before or as after a whole run.
fn survives_a_full_disk(
    start: fn(&Scratch) -> Command,
    place: fn(&Scratch) -> PathBuf,
) -> Vec<bool> {
    let scratch = Scratch::new();
    let mut command = start(&scratch);
    let before = tree(&project(&scratch));
    Run::of(&mut command).exits(0);
    let (after, mut were_whole) = (tree(&project(&scratch)), Vec::new());

    for pages in 0.. {
        let scratch = Scratch::new();
        let mut command = start(&scratch);
        fs::create_dir(temporary(&scratch)).unwrap();
        let disk = Disk::over(&place(&scratch));
        disk.leave(pages);
        let run = disk.run(command.env("TMPDIR", temporary(&scratch)), "");
        let left = disk.project(&scratch);
        if run.status == Some(0) {
            assert!(pages > 0 && left == after, "{pages} pages: {run:#?}");
            break;
        }
        run.exits(2).says(FULL).says(place(&scratch).to_str().unwrap().trim_end_matches('/'));
        for (path, bytes) in &left {
            let is_known = [&before, &after].iter().any(|it| it.get(path) == Some(bytes));
            assert!(is_known, "{pages} pages spoilt {path}");
        }
        were_whole.push(left == before || left == after);

        disk.clear();
        let verb = |args: &[&str]| disk.run(&scratch.command(args), "").exits(0);
        if !verb(&["runs"]).stdout.is_empty() {
            verb(&["resume", "--yes", "--temperature", "0"]);
            assert_eq!(disk.project(&scratch), after, "{pages} pages");
            verb(&["undo"]);
        }
        assert_eq!(disk.project(&scratch), before, "{pages} pages");
    }
    were_whole
}

#[test]
#[ignore = "needs user namespaces"]
fn a_build_on_a_full_disk_says_so_and_can_go_on() {
    for place in [home, project] {
        survives_a_full_disk(|scratch| build::build(scratch, &["One"]), place);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_change_on_a_full_disk_is_applied_whole_or_not_at_all() {
    for place in [home, project] {
        let were_whole = survives_a_full_disk(|scratch| change(scratch, &["--yes"]), place);
        assert!(!were_whole.contains(&false), "{were_whole:?}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_temporary_folder_is_named_and_not_blamed_on_the_code() {
    survives_a_full_disk(|scratch| change(scratch, &["--yes"]), temporary);
}

#[test]
#[ignore = "needs user namespaces"]
fn an_undo_on_a_full_disk_says_how_far_it_came_and_can_be_repeated() {
    for (place, pages, is_restored, words) in [
        (project as fn(&Scratch) -> PathBuf, 1, false, "nothing was undone"),
        (home, 0, true, "the files are restored"),
    ] {
        let scratch = Scratch::new();
        let (command, undo) = (change(&scratch, &["--yes"]), scratch.command(&["undo"]));
        let disk = Disk::over(&place(&scratch));
        let before = disk.project(&scratch);
        disk.run(&command, "").exits(0);
        let after = disk.project(&scratch);
        disk.leave(pages);
        disk.run(&undo, "").exits(2).says(FULL).says(words);
        assert_eq!(&disk.project(&scratch), if is_restored { &before } else { &after });
        disk.clear();
        disk.run(&undo, "").exits(0).prints("Undid 2 files");
        assert_eq!(disk.project(&scratch), before);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_chat_on_a_full_disk_says_so_and_keeps_its_earlier_turns() {
    for place in [home, project] {
        let scratch = Scratch::new();
        let talk = chat::chat(&scratch, &["mine", "--yes"]);
        let disk = Disk::over(&place(&scratch));
        disk.run(&talk, "Hello").exits(0);
        disk.leave(0);
        disk.run(&talk, "Create a.py").exits(2).says(FULL);
        assert_eq!(disk.project(&scratch), Tree::new());
        disk.clear();
        disk.run(&talk, "Create a.py").exits(0);
        disk.run(&scratch.command(&["chat", "--list"]), "").prints("Hello");
        assert_eq!(disk.run(&scratch.command(&["runs", "--json"]), "").json()["status"], "done");
    }
}

#[test]
fn a_read_only_output_or_home_is_refused_and_leaves_nothing() {
    let scratch = Scratch::new();
    for (folder, args, words) in [
        (project(&scratch), &["One"][..], "cannot write to output"),
        (home(&scratch), &["One"], "set DEVCREW_HOME"),
        (scratch.path("a"), &["One", "--out", "a"], "name another folder"),
    ] {
        assert_eq!(fs::read_dir(project(&scratch)).unwrap().count(), 0);
        fs::create_dir_all(&folder).unwrap();
        with_read_only(&folder, build::build(&scratch, args)).exits(2).says(words);
    }
}

#[test]
fn one_read_only_folder_holds_back_a_whole_change_and_a_whole_undo() {
    let scratch = Scratch::new();
    let refused = |args| with_read_only(&scratch.path("lib"), scratch.command(args)).exits(2);
    Run::of(&mut change(&scratch, &[])).exits(1);
    let before = tree(&project(&scratch));
    refused(&["resume", "--yes"]).says("read-only").says("devcrew-local resume");
    assert_eq!(tree(&project(&scratch)), before);
    scratch.run(&["undo"]).exits(2).says("no run to undo");

    scratch.run(&["resume", "--yes"]).exits(0);
    let after = tree(&project(&scratch));
    refused(&["undo"]).says("nothing was undone");
    assert!(tree(&project(&scratch)) == after && after != before);
}

/// As an ordinary user's command is, even if it is root's.
fn bound_by_modes(scratch: &Scratch, command: Command) -> Run {
    with_read_only(&scratch.write(scratch.home().join("unused"), ""), command)
}

#[test]
fn a_copy_goes_away_though_a_check_locked_a_folder_in_it() {
    let scratch = Scratch::new();
    let mut command = change(&scratch, &["--yes", "--check", "chmod 555 lib"]);
    fs::create_dir(temporary(&scratch)).unwrap();
    command.env("TMPDIR", temporary(&scratch));
    bound_by_modes(&scratch, command).exits(0);
    assert_eq!(fs::read_dir(temporary(&scratch)).unwrap().count(), 0);
}

#[test]
#[ignore = "needs user namespaces"]
fn code_that_would_fill_the_disk_is_stopped_and_its_files_are_removed() {
    let scratch = Scratch::new();
    let line = "for i in $(seq 30); do head -c 100000 /dev/zero > $i; sleep 0.05; done; sleep 20";
    let mut command = build::build(&scratch, &["One", "--repairs", "0", "--check", line]);
    let disk = Disk::over(&temporary(&scratch));
    let run = disk.run(command.env("TMPDIR", temporary(&scratch)), "");
    run.exits(1).says("free disk space fell").prints("Build failed");
    assert_eq!(tree(&disk.inside(&disk.folder)), Tree::new());
}

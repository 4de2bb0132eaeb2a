//! Git for agents: within the project's folder, with hooks off, and blind to secrets.

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use devcrew_sandbox::{abridge, git, is_secret, unified_diff};
use tempfile::NamedTempFile;

use super::{ProjectReader, Tool};
use crate::event::{Host, ToolEffect};

const MAX_CHARS: usize = 8_000;
const MAX_CHANGED: usize = 1_000;

#[derive(Clone, Copy)]
pub struct Repository<'a> {
    pub folder: &'a Path,
    pub project: &'a dyn ProjectReader,
}

pub fn tools<'a>(folder: &'a Path, project: &'a dyn ProjectReader) -> Vec<Tool<'a>> {
    let repository = Repository { folder, project };
    let about = "Show the git branch, and which files have changed.";
    let status = Tool::new("git_status", about, &[], ToolEffect::Read, move |_, host| {
        Ok(abridge(&repository.run(&["status", "--short", "--branch", "."], &[], host)?, MAX_CHARS))
    });
    let about = "Show what has changed since the last git commit.";
    let diff = Tool::new("git_diff", about, &[], ToolEffect::Read, move |_, host| {
        let diff = repository.diff(host)?;
        Ok(if diff.is_empty() { "nothing has changed".into() } else { abridge(&diff, MAX_CHARS) })
    });
    let about = "Commit all that has changed in the project.";
    let commit =
        Tool::new("git_commit", about, &["message"], ToolEffect::Outside, move |it, host| {
            repository.commit(it.text("message")?, host)
        });
    let about = "Push the current branch to its git remote.";
    let push = Tool::new("git_push", about, &[], ToolEffect::Publish, move |_, host| {
        repository.run(&["-c", "push.default=simple", "push", "--porcelain"], &[], host)
    });
    let push = push.previewed(move |_, host| {
        let log = ["log", "--no-show-signature", "--stat", "--format=%h %s", "@{upstream}.."];
        Ok(repository.run(&["status", "--short", "--branch", "--", ":(exclude)*"], &[], host)?
            + &repository.run(&log, &[], host)?)
    });
    vec![status, diff, commit.previewed(move |_, host| repository.diff(host)), push]
}

impl Repository<'_> {
    fn run(self, arguments: &[&str], paths: &[String], host: &Host) -> Result<String> {
        let mut git = git();
        git.current_dir(self.folder).env("GIT_TERMINAL_PROMPT", "0").args(arguments);
        // In a file, as a command line on Windows holds only a few hundred of them.
        let mut list = NamedTempFile::new()?;
        paths.iter().try_for_each(|path| write!(list, ":(literal){path}\0"))?;
        if !paths.is_empty() {
            git.args(["--pathspec-file-nul", "--pathspec-from-file"]).arg(list.path());
        }
        let output = host.wait_for(move || git.output().context("cannot run git; install it"))?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        ensure!(output.status.success(), "git says: {}", abridge(stderr.trim(), MAX_CHARS));
        Ok(stdout.into())
    }

    /// The files that are new, changed or gone, of those that an agent may see.
    fn changed(self, host: &Host) -> Result<Vec<String>> {
        let prefix = self.run(&["rev-parse", "--show-prefix"], &[], host)?;
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "."];
        let status = self.run(&status, &[], host)?;
        let visible: HashSet<_> = self.project.files(host)?.into_iter().collect();
        let paths = status
            .split_terminator('\0')
            .filter_map(|entry| entry.get(3..)?.strip_prefix(prefix.trim_end_matches('\n')));
        let paths: Vec<_> = paths.take(MAX_CHANGED + 1).collect();
        ensure!(
            paths.len() <= MAX_CHANGED,
            "over {MAX_CHANGED} files have changed; commit or ignore some"
        );
        let is_gone =
            |path: &str| self.folder.join(path).symlink_metadata().is_err() && !is_secret(path);
        let is_open = |path: &&str| is_gone(path) || visible.contains(*path);
        Ok(paths.into_iter().filter(is_open).map(String::from).collect())
    }

    /// Of all that has changed. Gives what git says.
    pub fn commit(self, message: &str, host: &Host) -> Result<String> {
        let paths = self.changed(host)?;
        ensure!(!paths.is_empty(), "nothing has changed");
        let present: Vec<_> =
            paths.iter().filter(|it| self.folder.join(it).exists()).cloned().collect();
        if !present.is_empty() {
            self.run(&["add", "--force"], &present, host)?;
        }
        self.run(&["commit", "--only", &format!("--message={message}")], &paths, host)
    }

    /// Since the last commit. Made here, so that new files show and no diff driver runs.
    pub fn diff(self, host: &Host) -> Result<String> {
        let one = |path: String| {
            let old = self.run(&["cat-file", "blob", &format!("HEAD:./{path}")], &[], host).ok();
            let old = old.map(|text| text.replace("\r\n", "\n"));
            match self.project.read(&path) {
                Ok(new) => unified_diff(&path, old.as_deref(), &new),
                Err(_) if self.folder.join(&path).exists() => {
                    format!("{path} has changed, and is no text\n")
                }
                Err(_) => format!("{path} is deleted\n"),
            }
        };
        Ok(self.changed(host)?.into_iter().map(one).collect())
    }
}

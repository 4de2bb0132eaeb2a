//! The tools that work on a project's files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use devcrew_sandbox::{BorrowedCopy, CommandOutput, Project, abridge, relative_path, unified_diff};
use globset::GlobBuilder;
use regex::RegexBuilder;

use super::{Tool, ToolResult};
use crate::event::{Host, ToolEffect};

/// The tool through which every file is saved, and its arguments.
pub const FILE_WRITER: &str = "file_writer";
pub const FILE_PATH: &str = "file_path";
pub const CONTENT: &str = "content";

pub const FILE_READ: &str = "file_read";
pub const COMMAND_EXECUTOR: &str = "command_executor";
pub const RUN_TESTS: &str = "run_tests";

/// A longer file is abridged when it is read.
pub const MAX_FILE_CHARS: usize = 16_000;
const MAX_OUTPUT_CHARS: usize = 3_000;
const MAX_LISTED: usize = 100;
const MAX_LINE_CHARS: usize = 200;

/// What an agent has last read whole or written, by path. Its next write is worked out from that.
pub type SeenFiles = Rc<RefCell<HashMap<String, String>>>;

/// A folder as an agent sees it, with no secrets in sight.
pub trait ProjectReader {
    fn files(&self, host: &Host) -> Result<Vec<String>>;

    fn read(&self, path: &str) -> Result<String>;
}

impl ProjectReader for Project {
    fn files(&self, _: &Host) -> Result<Vec<String>> {
        Ok(self.files.clone())
    }

    fn read(&self, path: &str) -> Result<String> {
        let path = relative_path(path)?;
        ensure!(
            self.has(&path),
            "cannot read {path}: it is not there, or is ignored by git, a link or a secret"
        );
        self.text_of(&path)
    }
}

/// One that it can also write to, and run commands in.
pub trait ProjectFs: ProjectReader {
    /// The text that a write would replace. Fails if `path` may not be written.
    fn replaced(&self, path: &str) -> Result<Option<String>>;

    fn write(&self, path: &str, text: &str) -> Result<()>;

    fn run(&self, line: &str, host: &Host) -> Result<CommandOutput>;

    /// For an agent who is about to be given these tools.
    fn seen(&self) -> SeenFiles {
        SeenFiles::default()
    }
}

impl ProjectReader for BorrowedCopy {
    fn files(&self, host: &Host) -> Result<Vec<String>> {
        Ok(Project::survey(self.workspace.root(), host)?.files)
    }

    fn read(&self, path: &str) -> Result<String> {
        self.workspace.read(path)
    }
}

impl ProjectFs for BorrowedCopy {
    fn replaced(&self, path: &str) -> Result<Option<String>> {
        Ok(self.read(path).ok())
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        self.workspace.write(path, text)
    }

    fn run(&self, line: &str, host: &Host) -> Result<CommandOutput> {
        self.sandbox.run(line, host)
    }
}

pub fn on_site(project_fs: &dyn ProjectFs) -> Vec<Tool<'_>> {
    let seen = project_fs.seen();
    let (reading, writing) = (seen.clone(), seen.clone());
    let old_text = move |path: &str| {
        let old = project_fs.replaced(path)?;
        if let Some(seen) = seen.borrow().get(&relative_path(path)?) {
            let now = old.as_ref().with_context(|| {
                format!("{path} has been deleted since you read it; read it again")
            })?;
            ensure!(seen == now, "{path} has changed since you read it; read it again");
        }
        Ok(old)
    };

    let (about, check) = ("Create or replace a file in the project.", old_text.clone());
    let write =
        Tool::new(FILE_WRITER, about, &[FILE_PATH, CONTENT], ToolEffect::Write, move |it, _| {
            let (path, content) = (it.text(FILE_PATH)?, it.text(CONTENT)?);
            check(path)?;
            project_fs.write(path, content)?;
            writing.borrow_mut().insert(relative_path(path)?, project_fs.read(path)?);
            Ok(format!("wrote {} bytes to {path}", content.len()))
        });
    let write = write.replacing(|it, _| project_fs.replaced(it.text(FILE_PATH)?)).previewed(
        move |it, _| {
            let path = it.text(FILE_PATH)?;
            Ok(unified_diff(path, old_text(path)?.as_deref(), it.text(CONTENT)?))
        },
    );

    let about = "Read a text file in the project, or with `lines` such as 40-90 only those.";
    let read =
        Tool::new(FILE_READ, about, &[FILE_PATH, "lines?"], ToolEffect::Read, move |it, _| {
            let path = it.text(FILE_PATH)?;
            let (mut seen, key) = (reading.borrow_mut(), relative_path(path)?);
            // One who has found a file gone may write it anew.
            if matches!(project_fs.replaced(path), Ok(None)) {
                seen.remove(&key);
            }
            let text = project_fs.read(path)?;
            let shown = abridge(lines_of(&text, it.optional("lines"))?, MAX_FILE_CHARS);
            if shown == text {
                seen.insert(key, text);
            }
            Ok(shown)
        });

    let about = "Run a shell command in the project folder, with no internet and no input.";
    let run = Tool::new(COMMAND_EXECUTOR, about, &["command"], ToolEffect::Run, |it, host| {
        let output = project_fs.run(it.text("command")?, host)?;
        let printed = abridge(&output.text(), MAX_OUTPUT_CHARS);
        let text = format!("the command {}\n{printed}", output.ending).trim_end().into();
        Ok(ToolResult { text, succeeded: output.succeeded() })
    });

    let about = "List the project's files, or with `folder` only those beneath it.";
    let list = Tool::new("list_files", about, &["folder?"], ToolEffect::Read, |it, host| {
        let steps = it.optional("folder").split('/').filter(|step| !matches!(*step, "" | "."));
        let folder: String = steps.map(|step| format!("{step}/")).collect();
        Ok(listing(project_fs.files(host)?.into_iter().filter(|path| path.starts_with(&folder))))
    });

    let about = "List the files whose paths match a pattern such as *.py.";
    let glob = Tool::new("glob_files", about, &["pattern"], ToolEffect::Read, |it, host| {
        let mut pattern = GlobBuilder::new(it.text("pattern")?.trim_start_matches("./"));
        let pattern = pattern.case_insensitive(true).build()?.compile_matcher();
        Ok(listing(project_fs.files(host)?.into_iter().filter(|path| pattern.is_match(path))))
    });

    let about = "Find the lines in the project's files that match a regular expression.";
    let search = Tool::new("search_files", about, &["pattern"], ToolEffect::Read, |it, host| {
        search(project_fs, it.text("pattern")?, host)
    });
    vec![write, read, run, list, glob, search]
}

/// `range` is empty for all of them, or counts from 1 and includes its end.
fn lines_of<'a>(text: &'a str, range: &str) -> Result<&'a str> {
    if range.is_empty() {
        return Ok(text);
    }
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let [first, last] = [first, last].map(|it| it.trim().parse::<usize>().ok());
    let (first, last) =
        first.zip(last).filter(|(a, b)| a <= b).context("give `lines` as in 40-90")?;
    ensure!(first <= text.lines().count(), "the file has only {} lines", text.lines().count());
    Ok(&text[devcrew_code::bytes_of_lines(text, &(first.saturating_sub(1)..last))])
}

fn search(project_fs: &dyn ProjectFs, pattern: &str, host: &Host) -> Result<String> {
    let pattern = RegexBuilder::new(pattern).case_insensitive(true).build();
    let pattern = pattern.context("the pattern is no regular expression")?;
    let lines_in = |path: String| {
        let text = project_fs.read(&path).unwrap_or_default();
        let found = (1..).zip(text.lines()).filter(|(_, line)| pattern.is_match(line));
        let show = |(number, line): (usize, &str)| {
            format!("{path}:{number}: {}", abridge(line.trim(), MAX_LINE_CHARS).replace('\n', " "))
        };
        found.map(show).collect::<Vec<_>>()
    };
    let paths = project_fs.files(host)?.into_iter().take_while(|_| host.check_cancelled().is_ok());
    Ok(listing(paths.flat_map(lines_in)))
}

fn listing(mut lines: impl Iterator<Item = String>) -> String {
    let shown: Vec<_> = lines.by_ref().take(MAX_LISTED).collect();
    match lines.count() {
        _ if shown.is_empty() => "nothing matches".into(),
        0 => shown.join("\n"),
        more => format!("{}\n[{more} more left out; ask for less]", shown.join("\n")),
    }
}

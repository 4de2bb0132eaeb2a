//! Puts drafts together into files, and tries them out.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::time::{Duration, Instant};

use anyhow::Result;
use devcrew_sandbox::{BorrowedCopy, CommandOutput, CopyPool, Files};

use crate::crew::plan::{Plan, PlannedFile};
use crate::crew::requirement::Requirement;
use crate::event::Host;
use crate::tools::{FatalToolError, ProjectFs};
use crate::verify::{AcceptanceCriteria, CheckReport, CheckRequest};

pub struct Bench<'a> {
    pub plan: &'a Plan,
    pub requirement: &'a Requirement,
    /// The planned files that a change starts from.
    pub originals: &'a Files,
    pub copies: &'a CopyPool,
    pub evidence: AcceptanceCriteria,
}

/// Texts by label, and what came of running them.
#[derive(Clone, Debug, Default)]
pub struct Attempt {
    pub drafts: Files,
    pub report: CheckReport,
    pub took: Duration,
}

impl Bench<'_> {
    /// What the file or part was before the change, if it was there.
    pub fn original(&self, label: &str) -> Option<String> {
        let PlannedFile { path, part, .. } = self.plan.source(label)?;
        let text = self.originals.get(path)?;
        Some(match part {
            Some(part) => {
                text.split_inclusive('\n').take(part.lines.end).skip(part.lines.start).collect()
            }
            None => text.clone(),
        })
    }

    /// The files that `drafts` make.
    pub fn assemble(&self, drafts: &Files) -> Files {
        let mut files = self.originals.clone();
        let mut parts = Vec::new();
        for (label, text) in drafts {
            match self.plan.source(label).and_then(|it| Some((&it.path, it.part.as_ref()?))) {
                Some((path, part)) => parts.push((path, part.lines.clone(), text)),
                None => drop(files.insert(label.clone(), text.clone())),
            }
        }
        // From the end, so that the lines of those still to come stay where they are.
        parts.sort_by_key(|(_, lines, _)| Reverse(lines.start));
        for (path, range, text) in parts {
            let old = &files[path];
            let mut lines: Vec<_> = old.split_inclusive('\n').collect();
            let gap = if !range.is_empty() || text.is_empty() {
                ""
            } else if old.ends_with('\n') {
                "\n"
            } else {
                "\n\n"
            };
            lines.splice(range, [gap, text]);
            files.insert(path.clone(), lines.concat());
        }
        files
    }

    /// Where the writer's tools find `drafts` among the project's files.
    pub fn project_fs(&self, drafts: &Files, host: &Host) -> impl ProjectFs {
        LateCopy {
            copies: self.copies,
            files: self.assemble(drafts),
            host: host.clone(),
            copy: OnceCell::new(),
        }
    }

    /// Gives each command `time`, if that is less than the user's limit. Until a new project has
    /// its tests, they and the user's checks, which may run them, are left out.
    pub fn attempt(&self, drafts: Files, time: Duration, host: &Host) -> Result<Attempt> {
        let is_whole = self.plan.tests.iter().all(|path| drafts.contains_key(path));
        let mut evidence = self.evidence.clone();
        let mut planned: Vec<_> =
            self.plan.sources.iter().map(|source| source.path.as_str()).collect();
        planned.dedup();
        match is_whole {
            true => planned.extend(self.plan.tests.iter().map(String::as_str)),
            false => evidence.checks.clear(),
        }
        let (began, files) = (Instant::now(), &self.assemble(&drafts));
        let trial = CheckRequest {
            copies: self.copies,
            evidence: &evidence,
            files,
            planned: &planned,
            time,
            host,
        };
        let (mut report, took) = (trial.run()?, began.elapsed());
        if time == Duration::MAX {
            trial.confirm(&mut report, took)?;
        }
        Ok(Attempt { report, drafts, took })
    }
}

/// Most replies call no tool, so the project is copied only at the first call.
struct LateCopy<'a> {
    copies: &'a CopyPool,
    files: Files,
    host: Host,
    copy: OnceCell<Result<BorrowedCopy>>,
}

impl LateCopy<'_> {
    fn copy(&self) -> Result<&BorrowedCopy> {
        let copy =
            self.copy.get_or_init(|| self.copies.copy(&self.files, Duration::MAX, &self.host));
        copy.as_ref().map_err(|error| FatalToolError(format!("{error:#}")).into())
    }
}

impl ProjectFs for LateCopy<'_> {
    fn files(&self, host: &Host) -> Result<Vec<String>> {
        self.copy()?.files(host)
    }

    fn read(&self, path: &str) -> Result<String> {
        self.copy()?.read(path)
    }

    fn replaced(&self, path: &str) -> Result<Option<String>> {
        self.copy()?.replaced(path)
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        self.copy()?.write(path, text)
    }

    fn run(&self, line: &str, host: &Host) -> Result<CommandOutput> {
        self.copy()?.run(line, host)
    }
}

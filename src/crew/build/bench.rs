//! Tries a new project's drafts out.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use anyhow::Result;
use devcrew_sandbox::{BorrowedCopy, CommandOutput, CopyPool, Files};

use crate::crew::plan::Plan;
use crate::crew::requirement::Requirement;
use crate::event::Host;
use crate::tools::{FatalToolError, ProjectFs, ProjectReader};
use crate::verify::{AcceptanceCriteria, CheckReport, CheckRequest};

pub struct Bench<'a> {
    pub plan: &'a Plan,
    pub requirement: &'a Requirement,
    pub copies: &'a CopyPool,
    pub evidence: AcceptanceCriteria,
}

/// Texts by path, and what came of running them.
#[derive(Clone, Debug, Default)]
pub struct Attempt {
    pub drafts: Files,
    pub report: CheckReport,
    pub took: Duration,
}

impl Bench<'_> {
    /// Where the writer's tools find `drafts` among the project's files.
    pub fn project_fs(&self, drafts: &Files, host: &Host) -> impl ProjectFs {
        LateCopy {
            copies: self.copies,
            files: drafts.clone(),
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
        match is_whole {
            true => planned.extend(self.plan.tests.iter().map(String::as_str)),
            false => evidence.checks.clear(),
        }
        let (began, files) = (Instant::now(), &drafts);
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

impl ProjectReader for LateCopy<'_> {
    fn files(&self, host: &Host) -> Result<Vec<String>> {
        self.copy()?.files(host)
    }

    fn read(&self, path: &str) -> Result<String> {
        self.copy()?.read(path)
    }
}

impl ProjectFs for LateCopy<'_> {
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

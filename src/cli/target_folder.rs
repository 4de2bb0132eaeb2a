//! Where a crew works, whichever view has asked for it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use devcrew_common::paths::slashed;
use devcrew_sandbox::ProjectDir;

use crate::crew::{Crew, LockedFolder, RunMode, RunRecord, RunSpec, StoredRun};

#[derive(Clone, Copy)]
pub enum TargetFolder<'a> {
    /// A new or empty folder, by default the next free `output`.
    New(Option<&'a Path>),
    Project(&'a Path),
    /// Where a run that is to go on has worked.
    Kept(&'a StoredRun),
}

impl TargetFolder<'_> {
    /// `spec` made out for this place, if its `crew` can work here.
    pub fn admit(self, mut spec: RunSpec, crew: &Crew) -> Result<RunSpec> {
        let name = &crew.name;
        match self {
            Self::New(_) => {
                ensure!(
                    !crew.works_on_project,
                    "the crew {name} works on a project that exists; use `run` with --dir"
                );
                spec.verb = RunMode::Build;
            }
            Self::Project(dir) => {
                ensure!(
                    crew.works_on_project || crew.plan_tasks().is_none(),
                    "the crew {name} makes a new project; use `run` with --out"
                );
                (spec.verb, spec.folder) = (RunMode::Change, project_folder(dir)?);
            }
            Self::Kept(_) => {}
        }
        if spec.verb == RunMode::Change {
            spec.home = spec.folder.clone();
        } else if !spec.home.is_dir() {
            spec.home = ProjectDir::open(Path::new("."))?.root().into();
        }
        Ok(spec)
    }

    /// The folder to work in, and the record to go on with.
    pub fn claim(self) -> Result<(LockedFolder, Option<RunRecord>)> {
        Ok(match self {
            Self::New(out) => (LockedFolder::claim(Path::new(""), out)?, None),
            Self::Project(dir) => (LockedFolder::hold(dir)?, None),
            Self::Kept(run) => run.reopen().map(|(record, folder)| (folder, Some(record)))?,
        })
    }
}

pub fn project_folder(dir: &Path) -> Result<PathBuf> {
    let folder = ProjectDir::open(dir)?.root().to_owned();
    ensure!(
        !folder.components().any(|step| step.as_os_str().eq_ignore_ascii_case(".git")),
        "{} is in .git, which is off limits; name the project's folder",
        dir.display()
    );
    Ok(folder)
}

/// Relative to `project`. Each may be given from there, or from the current folder.
pub fn paths_in_project(paths: &[PathBuf], project: &Path) -> Result<Vec<String>> {
    let inside = |path: &PathBuf| {
        let places = [project.join(path), path.clone()].map(dunce::canonicalize);
        let found = places
            .into_iter()
            .flatten()
            .find_map(|it| Some(slashed(it.strip_prefix(project).ok()?)));
        found.with_context(|| {
            format!(
                "{} has no {}; name a file or a folder in it, and put the request in quotes",
                project.display(),
                path.display()
            )
        })
    };
    paths.iter().map(inside).collect()
}

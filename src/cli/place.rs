//! Where a crew works, whichever view has asked for it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::crew::{Crew, Folder, Kept, Order, Record, Verb};
use crate::workspace::Workspace;

#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// A new or empty folder, by default the next free `output`.
    New(Option<&'a Path>),
    Project(&'a Path),
    /// Where a run that is to go on has worked.
    Kept(&'a Kept),
}

impl Place<'_> {
    /// `order` made out for this place, if its `crew` can work here.
    pub fn admit(self, mut order: Order, crew: &Crew) -> Result<Order> {
        let name = &crew.name;
        match self {
            Self::New(_) => {
                ensure!(
                    !crew.works_on_project,
                    "the crew {name} works on a project that exists; use `run` with --dir"
                );
                order.verb = Verb::Build;
            }
            Self::Project(dir) => {
                ensure!(
                    crew.works_on_project || crew.build().is_none(),
                    "the crew {name} makes a new project; use `run` with --out"
                );
                (order.verb, order.folder) = (Verb::Change, project_folder(dir)?);
            }
            Self::Kept(_) => {}
        }
        if order.verb == Verb::Change {
            order.home = order.folder.clone();
        } else if !order.home.is_dir() {
            order.home = Workspace::open(Path::new("."))?.root().into();
        }
        Ok(order)
    }

    /// The folder to work in, and the record to go on with.
    pub fn claim(self) -> Result<(Folder, Option<Record>)> {
        Ok(match self {
            Self::New(out) => (Folder::claim(Path::new(""), out)?, None),
            Self::Project(dir) => (Folder::hold(dir)?, None),
            Self::Kept(run) => run.reopen().map(|(record, folder)| (folder, Some(record)))?,
        })
    }
}

pub fn project_folder(dir: &Path) -> Result<PathBuf> {
    let folder = Workspace::open(dir)?.root().to_owned();
    ensure!(
        !folder.components().any(|step| step.as_os_str().eq_ignore_ascii_case(".git")),
        "{} is in .git, which is off limits; name the project's folder",
        dir.display()
    );
    Ok(folder)
}

//! Where a crew works, whichever view has asked for it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::work;
use crate::crew::{Folder, Order, Record, Verb};
use crate::workspace::Workspace;

#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// A new or empty folder, by default the next free `output`.
    New(Option<&'a Path>),
    Project(&'a Path),
}

impl Place<'_> {
    /// `order`, whose verb says where its crew is meant to work, made out for this place.
    pub fn admit(self, order: Order) -> Result<Order> {
        let name = order.crew_name();
        let Self::Project(dir) = self else {
            ensure!(
                order.verb == Verb::Build,
                "the crew {name} works on a project that exists; use `run` with --dir"
            );
            return Ok(order);
        };
        let crew = work::read(order.crew_address())?.1;
        ensure!(
            crew.works_on_project || crew.build().is_none(),
            "the crew {} makes a new project; use `run` with --out",
            crew.name
        );
        Ok(Order { verb: Verb::Change, folder: project_folder(dir)?, ..order })
    }

    /// As a [`Claim`](super::launch::Claim) for a new run.
    pub fn claim(self) -> Result<(Folder, Option<Record>)> {
        let folder = match self {
            Self::New(out) => Folder::claim(Path::new(""), out)?,
            Self::Project(dir) => Folder::hold(dir)?,
        };
        Ok((folder, None))
    }
}

pub fn project_folder(dir: &Path) -> Result<PathBuf> {
    let folder = Workspace::open(dir)?.root().to_owned();
    ensure!(
        !folder.components().any(|step| step.as_os_str().eq_ignore_ascii_case(".git")),
        "{} is in .git, which is off limits; give --dir the project's folder",
        dir.display()
    );
    Ok(folder)
}

//! What a project is held to, besides its syntax and the tests that the model wrote.

use super::examples::{Call, Command};
use super::{Language, Report};
use crate::workspace::{Project, Workspace};

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The user's commands, all of which must pass.
    pub checks: Vec<String>,
    pub calls: Vec<Call>,
    /// The files, all in one language, that offer what `calls` use.
    pub modules: Vec<String>,
    /// They run in turn in one folder, so each may build on those before it.
    pub commands: Vec<Command>,
    /// The language whose usual runner runs the tests of a project that exists.
    pub suite: Option<&'static Language>,
    /// Or else that project's files of tests.
    pub tests: Vec<String>,
    /// How that project fared before the change, unless the change is to mend it.
    pub before: Option<Report>,
    /// Packages that were wanted and not installed, and what to do about that.
    pub uninstalled: Option<(Vec<String>, String)>,
}

impl Language {
    /// Whether `project` has tests that this language's usual runner would find.
    pub fn has_suite_in(&self, project: &Project, workspace: &Workspace) -> bool {
        let holds = |path: &str| match &self.suite.holding {
            Some(pattern) => workspace.read(path).is_ok_and(|text| pattern.is_match(&text)),
            None => true,
        };
        project.files.iter().any(|path| self.suite.sign.is_match(path) && holds(path))
    }
}

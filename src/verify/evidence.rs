//! What a project is held to, besides its syntax and the tests that the model wrote.

use super::examples::{Call, Command};
use super::{Language, Report};
use crate::workspace::Project;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The user's commands, all of which must pass.
    pub checks: Vec<String>,
    pub calls: Vec<Call>,
    /// Calls whose answers are only reported.
    pub probes: Vec<Call>,
    /// The files, all in one language, that offer what `calls` use.
    pub modules: Vec<String>,
    /// They run in turn in one folder, so each may build on those before it.
    pub commands: Vec<Command>,
    /// The language whose usual runner runs the tests of a project that exists.
    pub suite: Option<&'static Language>,
    /// That project's files of tests: all, for our own runner, or the only ones for the usual one.
    pub tests: Vec<String>,
    /// How that project fared before the change, unless the change is to mend it.
    pub before: Option<Report>,
    /// Packages that were wanted and not installed, and what to do about that.
    pub uninstalled: Option<(Vec<String>, String)>,
}

impl Evidence {
    /// Adds the tests of a project that exists. Of several suites, that of the first language runs.
    pub fn add_tests_of(
        &mut self,
        project: &Project,
        mut languages: impl Iterator<Item = &'static Language>,
    ) {
        self.suite = languages.find(|language| {
            language.has_suite_in(project.files.iter(), |path| project.read(path))
        });
        if self.suite.is_none() {
            self.tests = project.files.iter().filter(|it| is_test_file(it)).cloned().collect();
        }
    }
}

pub fn is_test_file(path: &str) -> bool {
    Language::for_path(path).is_some_and(|language| language.is_test_file(path))
}

impl Language {
    /// Whether a project of these `files` has tests that this language's usual runner would find.
    pub fn has_suite_in<'a>(
        &self,
        mut files: impl Iterator<Item = &'a String>,
        read: impl Fn(&str) -> Option<String>,
    ) -> bool {
        let holds = |path: &str| match &self.suite.holding {
            Some(pattern) => read(path).is_some_and(|text| pattern.is_match(&text)),
            None => true,
        };
        files.any(|path| self.suite.sign.is_match(path) && holds(path))
    }
}

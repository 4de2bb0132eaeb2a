//! `check`: what the crew would run on a project, with no model.

use std::path::Path;

use anyhow::Result;
use devcrew_sandbox::{CopyPool, Limits, Project, Sandbox};

use super::requirement;
use crate::change::criteria_for;
use crate::event::Host;
use crate::verify::{AcceptanceCriteria, CheckReport, Language, check_project, suites};

/// Checks the project in a folder as it is, with no model.
pub struct ProjectCheck<'a> {
    /// Empty if there is none.
    pub requirement: &'a str,
    pub checks: &'a [String],
    pub test_command: Option<&'a str>,
    pub limits: Limits,
}

impl ProjectCheck<'_> {
    pub fn run(&self, folder: &Path, host: &Host) -> Result<CheckReport> {
        let project = Project::survey(folder, host)?;
        let language = Language::of_most(&project.files);
        let requirement = Some(self.requirement).filter(|text| !text.is_empty());
        let request = requirement.map(requirement::checked).transpose()?.map(|it| (it, language));
        let evidence = AcceptanceCriteria {
            checks: self.checks.into(),
            ..criteria_for(&project, &[], request, self.test_command)
        };
        if self.test_command.is_none()
            && let Some(command) = suites::unrun_make_target(&project, &evidence.suites)
        {
            host.notice(format!(
                "`{command}` is not run, as it likely repeats the suites that are; if it does more, \
                 set it as `test_command`"
            ));
        }
        check_project(
            &CopyPool::new(project, language.limits(self.limits), Sandbox::new)?,
            &evidence,
            host,
        )
    }
}

//! Finds out whether a project works, from the disk and from commands that really ran.

mod language;
mod pattern;
mod report;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use anyhow::Result;

pub use self::language::Language;
pub use self::pattern::Pattern;
pub use self::report::{Check, Kind, Report, Status};
use crate::event::{Event, Host};
use crate::workspace::{Ending, Sandbox, Workspace, abridge, relative_path};

const MAX_OUTPUT_CHARS: usize = 2_000;
/// A shell's status for a program that it cannot find.
const NOT_FOUND: Ending = Ending::Exited(127);

/// Checks the syntax of each planned file, runs those that are tests, then runs the user's
/// `checks`. Emits [`Event::Checked`] for each command that ran.
pub fn verify(
    workspace: &Workspace,
    sandbox: &Sandbox,
    planned: &[impl AsRef<str>],
    checks: &[String],
    host: &Host,
) -> Result<Report> {
    let planned: Vec<_> =
        planned.iter().map(|file| relative_path(file.as_ref())).collect::<Result<_>>()?;
    let sources: Vec<_> = (planned.iter().filter(|file| workspace.is_file(file)))
        .filter_map(|file| Some((file.as_str(), Language::for_path(file)?)))
        .collect();
    let mut run = Run { sandbox, host, sources: &sources, checks: Vec::new() };

    // Bytecode looks fresh if its source was rewritten within the second at the same size.
    run.remove_caches(workspace);
    for &(file, language) in &sources {
        run.check(Kind::Syntax, language.syntax_command(file), Some((file, language)))?;
    }
    // After a syntax error, tests would only repeat it at greater length.
    if run.checks.iter().all(|check| check.status == Status::Passed) {
        for &(file, language) in sources.iter().filter(|(file, it)| it.is_test_file(file)) {
            run.check(Kind::Tests, language.test_command(file), Some((file, language)))?;
        }
    }
    for command in checks.iter().filter(|command| !command.trim().is_empty()) {
        run.check(Kind::User, command.clone(), None)?;
    }
    run.remove_caches(workspace);

    // Looked for last, because a test can delete a file.
    let missing = planned.iter().filter(|file| !workspace.is_file(file)).cloned().collect();
    Ok(Report::new(missing, run.checks))
}

/// A command with which people can run the tests in `report`, if their language's usual runner
/// finds them and agrees about the result. It does not know every style that ours does.
pub fn command_for_people(
    report: &Report,
    sandbox: &Sandbox,
    host: &Host,
) -> Result<Option<String>> {
    let tests = report.checks.iter().filter(|check| check.kind == Kind::Tests);
    let files: Vec<_> = tests.clone().filter_map(|check| check.file.as_deref()).collect();
    let passed: usize = tests.clone().map(|check| check.tests_passed).sum();
    let language = files.first().and_then(|file| Language::for_path(file));
    let Some(language) = language.filter(|_| passed > 0) else { return Ok(None) };

    let command = language.runner_command(&files);
    let ran = sandbox.run(&command, host)?;
    let agrees = ran.succeeded() == tests.clone().all(|check| check.status == Status::Passed);
    Ok((agrees && language.tests_found(&ran.text()) >= Some(passed)).then_some(command))
}

type Source<'a> = (&'a str, &'static Language);

struct Run<'a> {
    sandbox: &'a Sandbox,
    host: &'a Host,
    sources: &'a [Source<'a>],
    checks: Vec<Check>,
}

impl Run<'_> {
    fn check(&mut self, kind: Kind, command: String, source: Option<Source>) -> Result<()> {
        let ran = self.sandbox.run_with(&command, language::HELPERS, self.host)?;
        let mut output = ran.text();
        let language = source.map(|(_, language)| language);
        let tests = language.filter(|_| kind == Kind::Tests);
        let tests_passed = tests.and_then(|language| language.tests_passed(&output));

        let status = match (&ran.ending, kind) {
            (Ending::NotRun(_), _) => Status::NotRun(format!("a check {}", ran.ending)),
            (Ending::Exited(0), Kind::Tests) => match tests_passed {
                Some(1..) => Status::Passed,
                Some(0) => Status::Empty,
                None => {
                    output.push_str("\nThe program exited before the tests were over.");
                    Status::Failed
                }
            },
            (Ending::Exited(0), Kind::User) if ran_nothing(&output) => Status::Empty,
            (Ending::Exited(0), _) => Status::Passed,
            _ => self.obstacle(&ran.ending, kind, language)?.unwrap_or(Status::Failed),
        };
        let passed = status == Status::Passed;
        if !passed && (output.is_empty() || !matches!(ran.ending, Ending::Exited(_))) {
            output.push_str(&format!("\nThe command {}.", ran.ending));
        }
        let tests_passed = tests_passed.unwrap_or(0);
        if let Some(language) = tests.filter(|_| status == Status::Empty) {
            output.push_str(&format!("\n{}", language.test_hint));
        }
        let output = Language::all().iter().fold(output, |text, it| it.without_noise(&text));
        let output = abridge(output.trim_start_matches('\n').trim_end(), MAX_OUTPUT_CHARS);

        let file = source.map(|(file, _)| file.into());
        let check = Check { kind, file, command, status, output, tests_passed };
        if let Some(summary) = check.summary() {
            self.host.emit(Event::Checked { check: summary, output: check.output.clone() });
        }
        self.checks.push(check);
        Ok(())
    }

    /// Whether a command failed for want of a working toolchain, and not by the project's fault.
    fn obstacle(
        &self,
        ending: &Ending,
        kind: Kind,
        language: Option<&Language>,
    ) -> Result<Option<Status>> {
        let mut earlier = self.checks.iter().map(|check| &check.status);
        let Some(language) = language.filter(|_| kind == Kind::Syntax) else {
            let known = earlier.find(|status| matches!(status, Status::NotRun(_)));
            return Ok(known.filter(|_| *ending == NOT_FOUND).cloned());
        };
        // A working toolchain finds no fault in an empty file.
        let command = language.syntax_command("/dev/null");
        let trial = self.sandbox.run_with(&command, language::HELPERS, self.host)?;
        let Language { program, install, .. } = language;
        Ok(match trial.ending {
            Ending::Exited(0) | Ending::NotRun(_) => None,
            NOT_FOUND => Some(format!("{program} was not found; install {install}")),
            _ => Some(format!(
                "{program} {} on an empty file; see why with `devcrew-local sandbox --dir . -- {program}`",
                trial.ending
            )),
        }
        .map(Status::NotRun))
    }

    fn remove_caches(&self, workspace: &Workspace) {
        for (file, language) in self.sources {
            for cache in &language.caches {
                workspace.remove_folder_beside(file, cache);
            }
        }
    }
}

fn ran_nothing(output: &str) -> bool {
    Language::all().iter().any(|language| language.tests_found(output) == Some(0))
}

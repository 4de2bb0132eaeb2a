//! Runs every check on one set of files.

use std::time::Duration;

use anyhow::Result;

use super::examples::{Command, Expected};
use super::language::HELPERS;
use super::toolchain::{NOT_FOUND, toolchain_fault};
use super::{Check, Evidence, Kind, Language, Report, Status, judge};
use crate::event::Host;
use crate::workspace::{Copy, Ending, Files, Output, Stage, abridge, first_changed};

const MAX_OUTPUT_CHARS: usize = 2_000;
/// A program that is still running by now, such as a server, has started.
const START_UP: Duration = Duration::from_secs(3);
/// Starts each line of a helper's output that holds the answer to a probe.
const PROBE: &str = "PROBE ";

/// One set of files to be checked.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub stage: &'a Stage,
    pub evidence: &'a Evidence,
    pub files: &'a Files,
    /// The files that are to be checked, and must be there.
    pub planned: &'a [&'a str],
    /// For each command, if that is less than the stage allows.
    pub time: Duration,
    pub host: &'a Host,
}

impl Trial<'_> {
    /// Emits [`Event::Checked`] for each command that counted.
    pub fn run(self) -> Result<Report> {
        let mut run = Run { trial: self, report: Report::default() };
        let copy = self.stage.copy(self.files, self.time, self.host)?;
        let present = self.planned.iter().filter(|path| self.files.contains_key(**path));
        let sources: Vec<_> =
            present.filter_map(|&path| Some((path, Language::for_path(path)?))).collect();
        for &source in &sources {
            run.syntax(&copy, source)?;
        }
        // After a syntax error, the rest would only repeat it at greater length.
        let is_well_formed = !run.report.has_fault();
        let has_toolchain = self.evidence.suite.is_some()
            || run.report.checks.iter().all(|check| check.status == Status::Passed);
        if is_well_formed && has_toolchain {
            run.calls(&copy)?;
            run.commands()?;
            match self.evidence.suite {
                Some(language) => run.suite(&copy, language)?,
                None => {
                    let old = &self.evidence.tests;
                    for source in
                        old.iter().filter_map(|path| Some((&**path, Language::for_path(path)?)))
                    {
                        run.tests(&copy, Kind::Suite, source)?;
                    }
                    let is_new = |(path, it): &&Source| {
                        it.is_test_file(path) && !old.iter().any(|it| it == path)
                    };
                    for &source in sources.iter().filter(is_new) {
                        run.tests(&copy, Kind::Tests, source)?;
                    }
                }
            }
        }
        for command in &self.evidence.checks {
            run.user(&copy, command)?;
        }

        // Looked for last, because a test can delete a file.
        let missing = self.planned.iter().filter(|path| !copy.workspace.is_file(path));
        run.report.missing = missing.map(|path| path.to_string()).collect();
        if !run.report.has_fault() {
            run.report.tampered = first_changed(self.files, &copy.workspace).map(Into::into);
        }
        Ok(run.report)
    }
}

type Source<'a> = (&'a str, &'static Language);

struct Run<'a> {
    trial: Trial<'a>,
    report: Report,
}

impl Run<'_> {
    fn syntax(&mut self, copy: &Copy, (path, language): Source) -> Result<()> {
        let command = language.syntax_command(path);
        if self.report.checks.iter().any(|check| check.command == command) {
            return Ok(());
        }
        let (ran, mut check) = self.execute(copy, Kind::Syntax, command, &[])?;
        check.file = language.checks_syntax_by_file().then(|| path.into());
        if check.status == Status::Failed {
            check.failures = judge::errors(&check.output);
            check.status = toolchain_fault(language, &copy.sandbox, self.trial.host)?
                .map_or(Status::Failed, Status::NotRun);
        }
        self.keep(check, &ran);
        Ok(())
    }

    fn calls(&mut self, copy: &Copy) -> Result<()> {
        let Evidence { calls, probes, modules, .. } = self.trial.evidence;
        let modules: Vec<_> = modules.iter().map(String::as_str).collect();
        let language = modules.first().and_then(|path| Language::for_path(path));
        let Some((language, Some(command))) =
            language.filter(|_| !calls.is_empty()).map(|it| (it, it.calls_command(&modules)))
        else {
            return Ok(());
        };
        let json = serde_json::to_string(&[&calls[..], probes].concat())?;
        let (ran, mut check) =
            self.execute(copy, Kind::Calls, command, &[("calls.json", &json)])?;
        let (answers, rest): (Vec<_>, Vec<_>) =
            check.output.lines().partition(|it| it.starts_with(PROBE));
        self.report.answers = answers.into_iter().map(|line| line[PROBE.len()..].into()).collect();
        check.output = rest.join("\n");
        count_cases(&mut check, &ran, language);
        // None of them turned out to be about the project.
        if check.status != Status::Empty {
            self.keep(check, &ran);
        }
        Ok(())
    }

    fn commands(&mut self) -> Result<()> {
        let Trial { stage, evidence, files, time, planned, .. } = self.trial;
        let language = planned.iter().find_map(|path| Language::for_path(path));
        let Some(language) = language.filter(|_| !evidence.commands.is_empty()) else {
            return Ok(());
        };
        // Their own copy, so that neither they nor the tests find what the others stored.
        let mut copy = stage.copy(files, time, self.trial.host)?;
        let (patient, start_up) =
            (copy.sandbox.clone(), START_UP + Duration::from_secs(language.compile_seconds.min(5)));
        for (index, command @ Command { line, expected }) in evidence.commands.iter().enumerate() {
            let kind = if expected.is_stated() { Kind::Command } else { Kind::StartUp };
            copy.sandbox =
                patient.clone().within(if kind == Kind::Command { time } else { start_up });
            let (ran, mut check) = self.execute(&copy, kind, line.clone(), &[])?;
            let verdict = judge::command(command, &ran, language, index == 0);
            let Some(passed) = verdict.filter(|_| !matches!(check.status, Status::NotRun(_)))
            else {
                let (ending, output) = (&ran.ending, abridge(&check.output, MAX_OUTPUT_CHARS));
                self.trial
                    .host
                    .detail(format!("`{line}` {ending}, which counts neither way\n{output}"));
                continue;
            };
            check.status = if passed { Status::Passed } else { Status::Failed };
            check.output += &match expected {
                _ if passed => String::new(),
                Expected::Prints(text) => format!("\nIt should print exactly this:\n{text}"),
                Expected::Resembles(lines) => {
                    format!("\nIt should print lines like these:\n{}", lines.join("\n"))
                }
                Expected::Fails => {
                    "\nIt should exit with a status other than 0, and not crash.".into()
                }
                Expected::Works | Expected::Survives => String::new(),
            };
            self.keep(check, &ran);
        }
        Ok(())
    }

    fn suite(&mut self, copy: &Copy, language: &Language) -> Result<()> {
        let only: Vec<_> = self.trial.evidence.tests.iter().map(String::as_str).collect();
        let (ran, mut check) =
            self.execute(copy, Kind::Suite, language.suite_command(&only), &[])?;
        let found = language.found.count(&check.output);
        check.failures = judge::headings(&check.output);
        let is_empty = judge::ran_nothing(&check.output) || (ran.succeeded() && found == Some(0));
        if is_empty && check.failures.is_empty() {
            return Ok(());
        }
        check.tests_passed = found.unwrap_or(0).saturating_sub(check.failures.len());
        self.keep(check, &ran);
        Ok(())
    }

    fn tests(&mut self, copy: &Copy, kind: Kind, (path, language): Source) -> Result<()> {
        let (ran, mut check) = self.execute(copy, kind, language.test_command(path), &[])?;
        check.file = Some(path.into());
        count_cases(&mut check, &ran, language);
        if check.status == Status::Empty {
            check.output += &format!("\n{}", language.test_hint);
        }
        self.keep(check, &ran);
        Ok(())
    }

    fn user(&mut self, copy: &Copy, command: &str) -> Result<()> {
        let (ran, mut check) = self.execute(copy, Kind::User, command.into(), &[])?;
        let mut earlier = self.report.checks.iter().map(|check| &check.status);
        if ran.succeeded() && judge::ran_nothing(&check.output) {
            check.status = Status::Empty;
        } else if let Some(obstacle) = earlier.find(|status| matches!(status, Status::NotRun(_)))
            && ran.ending == NOT_FOUND
        {
            check.status = obstacle.clone();
        }
        self.keep(check, &ran);
        Ok(())
    }

    /// Runs a command, and judges it by its exit status.
    fn execute(
        &self,
        copy: &Copy,
        kind: Kind,
        command: String,
        files: &[(&str, &str)],
    ) -> Result<(Output, Check)> {
        let ran = copy.sandbox.run_with(&command, &[&HELPERS, files].concat(), self.trial.host)?;
        let status = match ran.ending {
            Ending::NotRun(_) => Status::NotRun(format!("a check {}", ran.ending)),
            Ending::Exited(0) => Status::Passed,
            _ => Status::Failed,
        };
        let (output, failures) = (ran.text(), Vec::new());
        Ok((ran, Check { kind, file: None, command, status, output, tests_passed: 0, failures }))
    }

    fn keep(&mut self, mut check: Check, ran: &Output) {
        if check.status == Status::Failed {
            if check.output.is_empty() || !matches!(ran.ending, Ending::Exited(_)) {
                check.output += &format!("\nThe command {}.", ran.ending);
            }
            check.status = self.excuse(&check).map_or(Status::Failed, Status::NotRun);
        }
        check.output =
            abridge(self.without_noise(&check.output).trim_matches('\n'), MAX_OUTPUT_CHARS);
        check.announce(self.trial.host);
        self.report.checks.push(check);
    }

    fn languages(&self) -> impl Iterator<Item = &'static Language> {
        let is_used = |language: &&Language| {
            self.trial
                .planned
                .iter()
                .filter_map(|it| Language::for_path(it))
                .any(|it| it.name == language.name)
        };
        Language::all().iter().filter(is_used)
    }

    fn without_noise(&self, output: &str) -> String {
        self.languages().fold(output.into(), |text, language| language.without_noise(&text))
    }

    /// Why a failure is not the fault of what was written, if it is not.
    fn excuse(&self, check: &Check) -> Option<String> {
        let Evidence { before, uninstalled, .. } = self.trial.evidence;
        if before.as_ref().is_some_and(|before| judge::is_old_failure(check, &before.checks)) {
            let problem = check.problem()?;
            return Some(format!("{problem}, and did so before the change"));
        }
        let (packages, advice) = uninstalled.as_ref()?;
        let absent =
            self.languages().find_map(|it| it.absent_package.as_ref()?.captures(&check.output))?;
        let plain = |name: &str| name.to_lowercase().replace('-', "_");
        packages.iter().any(|it| plain(it).contains(&plain(&absent[1]))).then(|| advice.clone())
    }
}

fn count_cases(check: &mut Check, ran: &Output, language: &Language) {
    if !matches!(check.status, Status::NotRun(_)) {
        (check.status, check.tests_passed) = judge::tests(ran, language, &mut check.output);
        let output = language.without_noise(&check.output);
        check.failures = judge::cases(&output, language, check.file.as_deref());
    }
}

//! Runs every check on one set of files.

use std::time::Duration;

use anyhow::Result;
use devcrew_code::FileSymbols;
use devcrew_sandbox::{
    BorrowedCopy, CommandOutput, CopyPool, Files, Limits, Sandbox, abridge, first_changed,
};
use indexmap::IndexMap;

use super::commands::{CommandExampleRun, expectation};
use super::language::{HELPERS, fill};
use super::suites::{TestResults, TestSuite};
use super::toolchain::{NOT_FOUND, toolchain_fault};
use super::{
    AcceptanceCriteria, Check, CheckKind, CheckReport, CheckStatus, Language, SyntaxResult,
    check_syntax, failure_parsing,
};
use crate::event::Host;

const MAX_OUTPUT_CHARS: usize = 2_000;
/// For tests of code that has been made to crash. One that is still waiting by then has run it.
const IDLE_TEST_TIME: Duration = Duration::from_secs(10);
const IDLE_TESTS: &str = "These tests pass without running any of the project's code. Each must \
    call that code, and check its result.";
/// Starts each line of a helper's output that holds the answer to a probe.
const PROBE: &str = "PROBE ";
/// The same for an example that the helper has passed over.
const UNCHECKED: &str = "UNCHECKED ";

/// One set of files to be checked.
#[derive(Clone, Copy)]
pub struct CheckRequest<'a> {
    pub copies: &'a CopyPool,
    pub evidence: &'a AcceptanceCriteria,
    pub files: &'a Files,
    /// The files that are to be checked, and must be there.
    pub planned: &'a [&'a str],
    /// For each command, if that is less than it would get. Only a candidate has less than
    /// `Duration::MAX`, and is tried again if it wins.
    pub time: Duration,
    pub host: &'a Host,
}

impl CheckRequest<'_> {
    /// Emits [`Event::Checked`] for each command that counted.
    pub fn run(self) -> Result<CheckReport> {
        let mut run = CheckRunner::new(self);
        let mut copy = self.copies.copy(self.files, self.time, self.host)?;
        let present = self.planned.iter().filter(|path| self.files.contains_key(**path));
        let sources: Vec<_> =
            present.filter_map(|&path| Some((path, Language::for_path(path)?))).collect();
        for &source in &sources {
            run.syntax(&copy, source)?;
        }
        // After a syntax error, the rest would only repeat it at greater length.
        let is_well_formed = !run.report.has_fault();
        let has_toolchain = !self.evidence.suites.is_empty()
            || run.report.checks.iter().all(|check| check.status == CheckStatus::Passed);
        let mut own_tests = Vec::new();
        if is_well_formed && has_toolchain {
            run.calls(&copy)?;
            if !self.evidence.commands.is_empty() {
                // Afresh, so that neither they nor the tests find what the others stored.
                drop(copy);
                run.commands()?;
                copy = self.copies.copy(self.files, self.time, self.host)?;
            }
            self.evidence.suites.iter().try_for_each(|suite| run.suite(&copy, suite))?;
            let is_due =
                |(path, it): &SourceFile| self.evidence.suites.is_empty() && it.is_test_file(path);
            own_tests.extend(sources.iter().copied().filter(is_due));
            own_tests.iter().try_for_each(|&source| run.tests(&copy, source))?;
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
        drop(copy);
        if self.time == Duration::MAX {
            run.discount_idle_tests(&own_tests)?;
        }
        Ok(run.report)
    }
}

type SourceFile<'a> = (&'a str, &'static Language);

pub(super) struct CheckRunner<'a> {
    pub trial: CheckRequest<'a>,
    pub report: CheckReport,
    /// Whether checks are kept without an event.
    pub is_quiet: bool,
}

impl<'a> CheckRunner<'a> {
    pub fn new(trial: CheckRequest<'a>) -> Self {
        let report =
            CheckReport { unchecked: trial.evidence.unchecked.clone(), ..CheckReport::default() };
        Self { trial, report, is_quiet: false }
    }

    pub fn syntax(&mut self, copy: &BorrowedCopy, (path, language): SourceFile) -> Result<()> {
        let CheckRequest { evidence, copies, host, .. } = self.trial;
        let read = || copy.workspace.read(path).unwrap_or_default();
        if evidence.suites.iter().any(|suite| suite.compiles(path)) {
            return Ok(());
        }
        let folder = language.manifest_above(path, &copy.workspace);
        if language.manifest.is_some() && folder.is_none() {
            let fault = match check_syntax(path, &read(), &copies.empty()?, host)? {
                SyntaxResult::Broken { line, reason } => {
                    Some(format!("{path}:{}: {reason}", line + 1))
                }
                _ => None,
            };
            self.keep(Check::of(CheckKind::Syntax, Some(path), fault));
            return Ok(());
        }
        let folder = folder.unwrap_or_default();
        let enter =
            if folder.is_empty() { String::new() } else { fill("cd {files} && ", &[folder]) };
        let command = enter + &language.syntax_command(&[path]);
        if self.report.checks.iter().any(|check| check.command == command) {
            return Ok(());
        }
        let mut check = self.compile(&copy.sandbox_for(folder), language, command)?;
        check.file = language.manifest.is_none().then(|| path.into());
        let is_old = check.status == CheckStatus::Failed
            && failure_parsing::is_old_failure(&check, evidence.before());
        let is_moot =
            is_old || matches!(check.status, CheckStatus::NotRun(_)) && !evidence.suites.is_empty();
        // Such as a header that only the project's own build finds. Its tests then decide.
        if is_moot && FileSymbols::of(path, &read()).is_some_and(|it| it.errors.is_empty()) {
            host.detail(format!(
                "`{}` does not work on this project, so it counts neither way",
                check.command
            ));
            return Ok(());
        }
        if let Some(problem) = check.problem().filter(|_| is_old) {
            check.status =
                CheckStatus::Inconclusive(format!("{problem}, and did so before the change"));
        }
        self.keep(check);
        Ok(())
    }

    /// For files of one language, which takes many in one command.
    pub fn syntax_of_all(&mut self, copy: &BorrowedCopy, paths: &[&str]) -> Result<()> {
        const BATCH: usize = 100;
        let Some(language) = paths.first().and_then(|path| Language::for_path(path)) else {
            return Ok(());
        };
        for batch in paths.chunks(BATCH) {
            let check = self.compile(&copy.sandbox, language, language.syntax_command(batch))?;
            self.keep(check);
        }
        Ok(())
    }

    fn compile(&self, sandbox: &Sandbox, language: &Language, command: String) -> Result<Check> {
        let sandbox = &sandbox.clone().with_limits(self.long_limits());
        let (_, mut check) = self.execute(sandbox, CheckKind::Syntax, command, &[])?;
        if check.status == CheckStatus::Failed {
            check.failures = failure_parsing::errors(&check.output);
            check.status = toolchain_fault(language, sandbox, self.trial.host)?
                .map_or(CheckStatus::Failed, CheckStatus::NotRun);
        }
        Ok(check)
    }

    /// For what may take as long as the project's tests.
    fn long_limits(&self) -> Limits {
        let CheckRequest { copies, evidence, time, .. } = self.trial;
        Limits { time: evidence.time_limit(copies.limits.time).min(time), ..copies.limits }
    }

    fn calls(&mut self, copy: &BorrowedCopy) -> Result<()> {
        let AcceptanceCriteria { calls, probes, modules, .. } = self.trial.evidence;
        let modules: Vec<_> = modules.iter().map(String::as_str).collect();
        let language = modules.first().and_then(|path| Language::for_path(path));
        let language = language.or(self.trial.evidence.language).filter(|_| !calls.is_empty());
        let Some(language) = language else { return Ok(()) };
        let Some(command) = language.calls_command(&modules) else {
            let reason = format!("calls cannot be run in {}", language.name);
            calls.iter().for_each(|call| self.report.pass_over(&call.code, &reason));
            return Ok(());
        };
        let json = serde_json::to_string(&[&calls[..], probes].concat())?;
        let (ran, mut check) =
            self.execute(&copy.sandbox, CheckKind::Calls, command, &[("calls.json", &json)])?;
        let mut rest = Vec::new();
        for line in check.output.lines() {
            if let Some(answer) = line.strip_prefix(PROBE) {
                self.report.answers.push(answer.into());
            } else if let Some(code) = line.strip_prefix(UNCHECKED) {
                self.report.pass_over(code, "it calls no function of the project");
            } else {
                rest.push(line);
            }
        }
        check.output = rest.join("\n");
        count_cases(&mut check, &ran, language);
        // None of them turned out to be about the project.
        if check.status != CheckStatus::Empty {
            self.keep(check);
        }
        Ok(())
    }

    fn commands(&mut self) -> Result<()> {
        let CheckRequest { copies, evidence, files, time, host, .. } = self.trial;
        let Some(language) = self.languages().next() else { return Ok(()) };
        let copy = &copies.copy(files, time, host)?;
        for (index, command) in evidence.commands.iter().enumerate() {
            let (ran, judgement) =
                CommandExampleRun { command, language, copy, is_first: index == 0, host }.run()?;
            let kind =
                if command.expected.is_stated() { CheckKind::Command } else { CheckKind::StartUp };
            let mut check = Check::of_command(kind, command.line.clone(), &ran);
            match judgement {
                Ok(status) => {
                    if status == CheckStatus::Failed {
                        check.output += &expectation(&command.expected);
                    }
                    self.keep(Check { status, ..check });
                }
                Err(reason) => {
                    let output = abridge(&check.output, MAX_OUTPUT_CHARS);
                    host.detail(format!(
                        "`{}` counts neither way, as {reason}\n{output}",
                        command.line
                    ));
                    self.report.pass_over(&command.line, &reason);
                }
            }
        }
        Ok(())
    }

    fn suite(&mut self, copy: &BorrowedCopy, suite: &TestSuite) -> Result<()> {
        let CheckRequest { evidence, host, .. } = self.trial;
        if self.report.checks.iter().any(|earlier| suite.is_run_by(earlier)) {
            return Ok(());
        }
        let Some(mut check) = suite.run(copy, self.long_limits(), evidence.before(), host)? else {
            return Ok(());
        };
        let is_known =
            |name: &String| self.report.checks.iter().any(|it| it.results.tests.contains_key(name));
        // A workspace's runner may have found its members' tests by itself.
        if suite.is_named_by_path()
            && !check.results.tests.is_empty()
            && check.results.tests.keys().all(is_known)
        {
            return Ok(());
        }
        if let Some(language) = suite.language {
            check.output = language.without_noise(&check.output);
            check.failures.iter_mut().for_each(|it| it.text = language.without_noise(&it.text));
        }
        for (names, reason) in copy.withheld() {
            if check.status != CheckStatus::Passed && !names.is_empty() {
                let names = abridge(&names.join(", "), MAX_OUTPUT_CHARS / 10);
                check.output += &format!("\nThe tests ran without these, which {reason}: {names}");
            }
        }
        self.keep(check);
        Ok(())
    }

    fn tests(&mut self, copy: &BorrowedCopy, (path, language): SourceFile) -> Result<()> {
        let (ran, mut check) =
            self.execute(&copy.sandbox, CheckKind::Tests, language.test_command(path), &[])?;
        check.file = Some(path.into());
        count_cases(&mut check, &ran, language);
        if check.status == CheckStatus::Empty {
            check.output += &format!("\n{}", language.test_hint);
        }
        self.keep(check);
        Ok(())
    }

    /// A file of tests that passes whatever the code does has tested nothing.
    fn discount_idle_tests(&mut self, tests: &[SourceFile]) -> Result<()> {
        let CheckRequest { copies, files, time, host, .. } = self.trial;
        let has_passed =
            |check: &Check| check.kind == CheckKind::Tests && check.status == CheckStatus::Passed;
        let mutants = self.report.checks.iter().any(has_passed).then(|| self.trial.all_mutants());
        let Some(mutants) = mutants.flatten() else { return Ok(()) };
        let copy = copies.copy(&files.clone().into_iter().chain(mutants).collect(), time, host)?;
        for check in self.report.checks.iter_mut().filter(|check| has_passed(check)) {
            let language = tests.iter().find(|(path, _)| check.file.as_deref() == Some(path));
            let patience =
                IDLE_TEST_TIME + Duration::from_secs(language.map_or(0, |it| it.1.compile_seconds));
            if copy
                .sandbox
                .clone()
                .within(patience)
                .run_with(&check.command, &HELPERS, host)?
                .succeeded()
            {
                (check.status, check.tests_passed) = (CheckStatus::Empty, 0);
                check.output = IDLE_TESTS.into();
                check.announce(host);
            }
        }
        Ok(())
    }

    fn user(&mut self, copy: &BorrowedCopy, command: &str) -> Result<()> {
        let sandbox = copy.sandbox.clone().with_limits(self.long_limits());
        let (ran, mut check) = self.execute(&sandbox, CheckKind::User, command.into(), &[])?;
        let (results, _) = TestResults::read(&ran);
        let mut earlier = self.report.checks.iter().map(|check| &check.status);
        if ran.succeeded() && results.is_reported && results.counts().passed == 0 {
            check.status = CheckStatus::Empty;
        } else if let Some(obstacle) =
            earlier.find(|status| matches!(status, CheckStatus::NotRun(_)))
            && ran.ending == NOT_FOUND
        {
            check.status = obstacle.clone();
        }
        self.keep(check);
        Ok(())
    }

    fn execute(
        &self,
        sandbox: &Sandbox,
        kind: CheckKind,
        command: String,
        files: &[(&str, &str)],
    ) -> Result<(CommandOutput, Check)> {
        let ran = sandbox.run_with(&command, &[&HELPERS, files].concat(), self.trial.host)?;
        let check = Check::of_command(kind, command, &ran);
        Ok((ran, check))
    }

    fn keep(&mut self, mut check: Check) {
        if let Some(advice) =
            self.lacking_package(&check).filter(|_| check.status == CheckStatus::Failed)
        {
            check.status = CheckStatus::NotRun(advice);
        }
        check.output =
            abridge(self.without_noise(&check.output).trim_matches('\n'), MAX_OUTPUT_CHARS);
        if !self.is_quiet {
            check.announce(self.trial.host);
        }
        self.report.checks.push(check);
    }

    /// Those of the planned files, in their order, and then that of the examples.
    fn languages(&self) -> impl Iterator<Item = &'static Language> + use<> {
        let planned = self.trial.planned.iter().filter_map(|path| Language::for_path(path));
        let by_name = planned.chain(self.trial.evidence.language).map(|it| (&it.name, it));
        by_name.collect::<IndexMap<_, _>>().into_values()
    }

    fn without_noise(&self, output: &str) -> String {
        self.languages().fold(output.into(), |text, language| language.without_noise(&text))
    }

    /// What to do, if a check failed for want of a package that was not installed.
    fn lacking_package(&self, check: &Check) -> Option<String> {
        let (packages, advice) = self.trial.evidence.uninstalled.as_ref()?;
        let absent =
            self.languages().find_map(|it| it.absent_package.as_ref()?.captures(&check.output))?;
        let plain = |name: &str| name.to_lowercase().replace('-', "_");
        packages.iter().any(|it| plain(it).contains(&plain(&absent[1]))).then(|| advice.clone())
    }
}

fn count_cases(check: &mut Check, ran: &CommandOutput, language: &Language) {
    if !matches!(check.status, CheckStatus::NotRun(_)) {
        (check.status, check.tests_passed) =
            failure_parsing::tests(ran, language, &mut check.output);
        let output = language.without_noise(&check.output);
        check.failures = failure_parsing::cases(&output, language, check.file.as_deref());
    }
}

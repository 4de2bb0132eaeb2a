//! Runs a reviewed file, or another version of it, sandboxed and on a copy of its project.

use std::time::Duration;

use anyhow::Result;
use devcrew_sandbox::{CopyPool, Files, abridge};

use crate::event::Host;
use crate::review::secrets::Secrets;
use crate::review::{Finding, Proof};
use crate::verify::examples::{CallExample, ExpectedResult};
use crate::verify::{
    AcceptanceCriteria, Check, CheckReport, CheckRequest, CheckStatus, Language, {self},
};

/// An example is small, so one that takes this long is taken never to end.
const CALL_TIME: Duration = Duration::from_secs(5);
/// What the helpers add for an error of the operating system's class, such as a missing file.
const SYSTEM_ERROR: &str = "A call to the system failed.";
const MAX_RESULT_CHARS: usize = 600;

pub struct ProofRunner<'a> {
    pub copies: &'a CopyPool,
    /// All reviewed files of the project, as they are under review.
    pub files: &'a Files,
    /// The one that is in question.
    pub path: &'a str,
    pub language: &'static Language,
    pub secrets: &'a Secrets,
    pub host: &'a Host,
}

/// A call that went wrong.
pub struct FailedCall {
    pub proof: Proof,
    /// The file's line, counted from 0, in which it crashed.
    pub crash: Option<usize>,
}

impl ProofRunner<'_> {
    /// With `fix` made.
    pub fn run(
        &self,
        evidence: &AcceptanceCriteria,
        fix: Option<&Finding>,
        time: Duration,
    ) -> Result<CheckReport> {
        let mut files = self.files.clone();
        files.extend(
            fix.and_then(|it| it.apply(&self.files[self.path])).map(|it| (self.path.into(), it)),
        );
        let trial = CheckRequest {
            copies: self.copies,
            evidence,
            files: &files,
            planned: &[],
            time,
            host: self.host,
        };
        trial.run()
    }

    /// Why the file cannot even be loaded, if it cannot.
    pub fn obstacle(&self) -> Result<Option<String>> {
        let (code, answer) = ("0".into(), ExpectedResult::Nothing);
        let nothing =
            CallExample { code, answer, function: None, is_optional: false, is_wish: false };
        Ok(self.call(&[nothing], None)?.map(|check| self.gist(&check)))
    }

    /// Whether `calls` all ran and gave their answers.
    pub fn passes(&self, calls: &[CallExample], fix: Option<&Finding>) -> Result<bool> {
        Ok(self.call(calls, fix)?.is_some_and(|check| check.status == CheckStatus::Passed))
    }

    /// The first of `calls` that the file fails. One that crashes outside it, or for want of a file or
    /// a network, says nothing of it.
    pub fn failure(&self, calls: &[CallExample]) -> Result<Option<FailedCall>> {
        let Some(check) = self.call(calls, None)?.filter(|it| it.status == CheckStatus::Failed)
        else {
            return Ok(None);
        };
        let Some(case) = check.failures.first() else {
            let input = calls.iter().map(|call| call.code.as_str()).collect::<Vec<_>>().join("\n");
            return Ok(Some(FailedCall {
                proof: self.proof(&input, &self.gist(&check)),
                crash: None,
            }));
        };
        let report = case.text.trim_start_matches("FAILED ");
        let failed = calls.iter().position(|call| report.starts_with(&format!("{}\n", call.code)));
        let Some(failed) = failed else { return Ok(None) };
        let (result, lines) =
            (&report[calls[failed].code.len() + 1..], verify::lines_named(report, self.path));
        // Python lists the innermost frame last.
        let crash = if result.starts_with("Traceback") { lines.last() } else { lines.first() };
        let steps = calls[..failed].iter().filter(|call| call.answer == ExpectedResult::Nothing);
        let input: Vec<_> = steps.chain([&calls[failed]]).map(|call| call.code.as_str()).collect();
        let is_ours =
            (crash.is_some() && !result.contains(SYSTEM_ERROR)) || result.starts_with("It should");
        let proof = self.proof(&input.join("\n"), &self.language.without_frames(result));
        Ok(is_ours.then_some(FailedCall { proof, crash: crash.copied() }))
    }

    pub fn proof(&self, input: &str, result: &str) -> Proof {
        let result = abridge(self.secrets.mask_output(result).trim(), MAX_RESULT_CHARS);
        Proof { input: self.secrets.mask_output(input), result }
    }

    /// Why a check failed, in one line.
    pub fn gist(&self, check: &Check) -> String {
        let is_error = |line: &&str| line.contains("Error") || line.starts_with("The command");
        let last = || check.output.lines().rfind(is_error).or(check.output.lines().last());
        self.secrets.mask_output(match &check.status {
            CheckStatus::NotRun(reason) | CheckStatus::Inconclusive(reason) => reason,
            _ => last().unwrap_or_default().trim(),
        })
    }

    fn call(&self, calls: &[CallExample], fix: Option<&Finding>) -> Result<Option<Check>> {
        let evidence = AcceptanceCriteria {
            calls: calls.into(),
            modules: vec![self.path.into()],
            ..AcceptanceCriteria::default()
        };
        let time = CALL_TIME + Duration::from_secs(self.language.compile_seconds);
        Ok(self.run(&evidence, fix, time)?.checks.pop())
    }
}

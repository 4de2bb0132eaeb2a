//! Findings about source text, each at a line that exists.
//!
//! Code finds secrets and syntax errors. The model reads the rest in parts, where a grammar lets it
//! quote only that part's lines, and the program turns the quotes into line numbers. On request,
//! the code is run to show what is really wrong.

mod chunks;
mod finding;
mod formats;
mod grammar;
mod inputs;
mod prompts;
mod proof;
mod report;
mod response_cache;
mod reviewer;
mod rules;
mod secrets;
mod surprisal;
#[cfg(test)]
mod tests;
mod verifier;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use devcrew_engine::chat::ChatModel;
use devcrew_sandbox::{CopyPool, Limits, Project, SandboxFactory};

pub use self::finding::{Category, Finding, FoundBy, Proof, Severity};
pub use self::formats::change_request::FixRequest;
pub use self::inputs::{DiffSpec, ReviewInputs, learn_secrets};
pub use self::report::{CONFIDENT, FindingFilter, ReviewReport, SkippedFile};
pub use self::response_cache::{CachedModel, ResponseCache};
pub use self::reviewer::Reviewer;
pub use self::rules::PatternRule;
use self::secrets::Secrets;
use crate::event::Host;
use crate::verify::{
    Language, SyntaxResult, {self},
};

/// A text to review, with LF line ends.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceText {
    pub path: String,
    pub text: String,
    /// The only lines to report on, counted from 0, where a change is under review.
    pub changed: Option<BTreeSet<usize>>,
}

impl SourceText {
    pub fn whole(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into(), changed: None }
    }

    fn is_under_review(&self, line: usize) -> bool {
        self.changed.as_ref().is_none_or(|changed| changed.contains(&line))
    }

    fn finding_at(&self, line: usize, found_by: FoundBy) -> Finding {
        Finding::at(&self.path, line, self.text.lines().nth(line).unwrap_or_default(), found_by)
    }

    /// Whether there is anything in it for a model to read.
    pub fn needs_review(&self) -> bool {
        let mut lines = self.text.lines().enumerate();
        lines.any(|(index, line)| self.is_under_review(index) && !line.trim().is_empty())
    }
}

/// One review of some files, by the `review` verb or by a task.
pub struct Review<'a> {
    pub inputs: &'a ReviewInputs,
    pub reviewer: Reviewer,
    pub rules: &'a [PatternRule],
    pub filter: FindingFilter,
    /// Whether the code may be run.
    pub proves: bool,
    pub limits: Limits,
    /// The setting for the project in a folder.
    pub test_command: &'a dyn Fn(&std::path::Path) -> Result<Option<String>>,
    pub new_sandbox: SandboxFactory,
    pub response_cache: &'a ResponseCache,
}

impl Review<'_> {
    /// `model` may be `None` if no source [needs one](SourceText::needs_review).
    pub fn run(&self, model: Option<&mut dyn ChatModel>, host: &Host) -> Result<ReviewReport> {
        let ReviewInputs { sources, searched, skipped, .. } = self.inputs;
        let secrets = Secrets::among(sources.iter().chain(searched));
        let mask =
            |source: &SourceText| SourceText { text: secrets.mask(&source.text), ..source.clone() };
        let masked: Vec<_> = sources.iter().chain(searched).map(mask).collect();

        // This can fail, as on a full disk, so it comes before the model's long work.
        let copies = CopyPool::new(Project::default(), self.limits, self.new_sandbox)?;
        let mut certain = Vec::new();
        for (source, masked) in sources.iter().chain(searched).zip(&masked) {
            host.check_cancelled()?;
            certain.extend(malformed(masked, self.syntax(source, &copies, &secrets, host)?));
            let is_secret = self.inputs.secret_files.contains(&source.path);
            certain.extend(self.rules.iter().flat_map(|rule| rule.findings(masked, is_secret)));
        }

        let reviewed = sources.iter().map(|source| source.path.clone()).collect();
        let mut report = ReviewReport { reviewed, ..ReviewReport::default() };
        if let Some(model) = model {
            let masked = &masked[..sources.len()];
            report = self.reviewer.review(model, masked, host)?;
            if self.proves {
                proof::prove(self, masked, &secrets, &mut report, model, host)?;
            }
        }
        report.findings.extend(certain.into_iter().chain(secrets.findings));
        report.skipped.extend(skipped.iter().cloned());
        report.sift(&self.filter);
        Ok(report)
    }

    fn syntax(
        &self,
        source: &SourceText,
        copies: &CopyPool,
        secrets: &Secrets,
        host: &Host,
    ) -> Result<SyntaxResult> {
        let SourceText { path, text, .. } = source;
        // Not worth an entry in the memo.
        if Language::for_path(path).is_none() {
            return Ok(SyntaxResult::Sound);
        }
        if let Some(known) = self.response_cache.get(&(path, text)) {
            return Ok(known);
        }
        let mut syntax = verify::check_syntax(path, text, copies, host).with_context(|| {
            format!("cannot check the syntax of {path}; check TMPDIR and free space")
        })?;
        match &mut syntax {
            // The toolchain may be there the next time.
            SyntaxResult::Unconfirmed(_) => return Ok(syntax),
            SyntaxResult::Broken { reason, .. } => *reason = secrets.mask(reason),
            SyntaxResult::Sound => {}
        }
        self.response_cache.put(&(path, text), &syntax);
        Ok(syntax)
    }
}

fn malformed(source: &SourceText, syntax: SyntaxResult) -> Option<Finding> {
    let (line, severity, message) = match syntax {
        SyntaxResult::Sound => return None,
        SyntaxResult::Broken { line, reason } => {
            (line, Severity::High, format!("The file does not parse: {reason}"))
        }
        SyntaxResult::Unconfirmed(line) => (
            line?,
            Severity::Medium,
            "The file does not seem to parse; no compiler could confirm it.".into(),
        ),
    };
    // An error at the end of the file may be given at a blank line.
    let above = source.text.lines().take(line + 1).enumerate();
    let (line, _) = above.filter(|(_, it)| !it.trim().is_empty()).last()?;
    let suggestion = "Correct the syntax here or just above.".into();
    Some(Finding { severity, message, suggestion, ..source.finding_at(line, FoundBy::Parser) })
}

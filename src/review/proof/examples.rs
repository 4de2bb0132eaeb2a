//! Holds a file to the examples in its own documentation, and looks for the line that fails them.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use devcrew_code::Definition;

use super::FileProver;
use super::runner::FailedCall;
use crate::review::{Finding, FoundBy, Reviewer};
use crate::verify::examples::{
    CallExample, ExpectedResult, {self},
};

/// How many fixes are tried of those that the review has, and how many more the model is asked for.
const KNOWN_FIXES: usize = 12;
const NEW_FIXES: u64 = 8;

/// The examples of one definition.
pub struct DocExamples {
    lines: Range<usize>,
    calls: Vec<CallExample>,
}

impl FileProver<'_> {
    pub(super) fn documented(&self) -> Vec<DocExamples> {
        let Some(survey) = &self.splitter.survey else { return Vec::new() };
        let lines: Vec<_> = self.source.text.lines().collect();
        let is_ours = |name: &String| survey.definitions.iter().any(|it| it.names.contains(name));
        let read = |Definition { lines: range, documentation, .. }: &Definition| {
            let mut calls =
                examples::calls(&format!("{}\n\n{documentation}", lines.get(range.start)?));
            calls.retain(|call| {
                call.function.as_ref().is_none_or(is_ours) && !call.code.contains("+SKIP")
            });
            for call in &mut calls {
                call.is_optional = true;
                if matches!(&call.answer, ExpectedResult::Value(text) if text.contains("...") || text.contains(" at 0x"))
                {
                    call.answer = ExpectedResult::Nothing;
                }
            }
            let says_something = calls.iter().any(|call| call.answer != ExpectedResult::Nothing);
            let is_due = says_something && self.anchor(None, range.clone()).is_some();
            is_due.then(|| DocExamples { lines: range.clone(), calls })
        };
        survey
            .definitions
            .iter()
            .filter(|it| !it.documentation.is_empty())
            .filter_map(read)
            .collect()
    }

    pub(super) fn try_examples(&mut self, examples: &DocExamples) -> Result<()> {
        if self.runner.passes(&examples.calls, None)? {
            return self.refute(examples);
        }
        let Some(failure) = self.runner.failure(&examples.calls)? else { return Ok(()) };
        let finding = match self.cure(examples, &failure)? {
            Some(cure) => {
                let message = "This line makes an example in the documentation fail; with the fix, it passes.";
                self.cured_by(&cure, message.into())
            }
            None => {
                let line = self.anchor(failure.crash, examples.lines.clone());
                Finding {
                    message: "An example in the documentation fails.".into(),
                    suggestion: "Correct the code, or the example if that is what is wrong.".into(),
                    ..self.source.finding_at(line.unwrap_or(examples.lines.start), FoundBy::Running)
                }
            }
        };
        self.add_proved(finding, failure.proof);
        Ok(())
    }

    /// A fix that would break examples which pass now is evidence against its finding.
    fn refute(&mut self, DocExamples { lines, calls }: &DocExamples) -> Result<()> {
        for finding in &mut self.findings {
            let is_about_them = lines.contains(&(finding.line - 1)) && finding.fix.is_some();
            if is_about_them
                && finding.is_opinion()
                && self.filter.passes(finding)
                && !self.runner.passes(calls, Some(finding))?
            {
                finding.confidence /= 2.0;
            }
        }
        Ok(())
    }

    /// A fix of one line with which all the examples pass.
    fn cure(&mut self, examples: &DocExamples, failure: &FailedCall) -> Result<Option<Finding>> {
        let mut known: Vec<_> =
            self.findings.iter().filter(|it| it.fix.is_some()).cloned().collect();
        let is_inside = |it: &Finding| examples.lines.contains(&(it.line - 1));
        known.sort_by(|a, b| {
            is_inside(b).cmp(&is_inside(a)).then(b.confidence.total_cmp(&a.confidence))
        });
        known.truncate(KNOWN_FIXES);
        let mut tried = Vec::new();
        if let Some(cure) = self.first_that_passes(known, examples, &mut tried)? {
            return Ok(Some(cure));
        }
        let survey = self.splitter.survey.iter();
        let crashed =
            survey.zip(failure.crash).find_map(|(survey, line)| survey.around(line).next_back());
        let mut part = self.splitter.part(crashed.map_or(&examples.lines, |it| &it.lines).clone());
        part.keep_open_only_code();
        if part.open.is_empty() {
            return Ok(None);
        }
        let report = format!("{}\n{}", failure.proof.input, failure.proof.result);
        let mut guesses =
            Reviewer::default().suspect(self.model, &part, &report, NEW_FIXES, self.runner.host)?;
        // Few examples can be met by luck, so the line that most guesses blame goes first.
        let blamed: Vec<_> = guesses.iter().map(|it| it.line).collect();
        guesses.sort_by_key(|it| Reverse(blamed.iter().filter(|line| **line == it.line).count()));
        self.first_that_passes(guesses, examples, &mut tried)
    }

    fn first_that_passes(
        &self,
        fixes: Vec<Finding>,
        examples: &DocExamples,
        tried: &mut Vec<(usize, Option<String>)>,
    ) -> Result<Option<Finding>> {
        for finding in fixes {
            let edit = (finding.line, finding.fix.clone());
            if finding.fix.as_ref().is_some_and(|fix| *fix != finding.quote)
                && !tried.contains(&edit)
            {
                if self.runner.passes(&examples.calls, Some(&finding))? {
                    return Ok(Some(finding));
                }
                tried.push(edit);
            }
        }
        Ok(None)
    }
}

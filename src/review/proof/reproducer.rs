//! Has the model write a few statements that would show a suspected bug, and runs them.

use anyhow::Result;
use devcrew_engine::chat::{Message, Request, fence};
use minijinja::context;

use super::FileProver;
use crate::review::reviewer::{VARIED, ask};
use crate::review::{Category, Finding, Proof, prompts};
use crate::verify::examples::{
    CallExample, {self},
};

const TRIES: u64 = 3;
const GRAMMAR: &str = r#"start: (">>> " /[^\n]{1,160}/ "\n"){1,4} /[^\n>`][^\n]{0,159}/ "\n""#;

impl FileProver<'_> {
    pub(super) fn is_suspected_bug(&self, finding: &Finding) -> bool {
        finding.category == Category::Bug && finding.is_opinion() && self.filter.passes(finding)
    }

    pub(super) fn reproduce(&mut self) -> Result<()> {
        for index in 0..self.findings.len() {
            let finding = self.findings[index].clone();
            let is_shown = |it: &Finding| it.proof.is_some() && it.line == finding.line;
            if !self.is_suspected_bug(&finding) || self.findings.iter().any(is_shown) {
                continue;
            }
            for calls in self.reproducers(&finding)? {
                if let Some(proof) = self.shows(&calls, &finding)? {
                    self.findings[index].proof = Some(proof);
                    break;
                }
            }
        }
        Ok(())
    }

    fn reproducers(&mut self, finding: &Finding) -> Result<Vec<Vec<CallExample>>> {
        let outermost =
            self.splitter.survey.iter().find_map(|it| it.around(finding.line - 1).next());
        let Some(definition) = outermost else { return Ok(Vec::new()) };
        let prompt = prompts::reproducer(context! {
            code => fence::wrap("", &self.splitter.part(definition.lines.clone()).text()),
            quote => finding.quote.as_str(),
            message => finding.message.as_str(),
            language => self.runner.language.name.as_str(),
            name => definition.names[0].as_str(),
        })?;
        let request = |sequence| Request {
            messages: vec![Message::user(prompt.clone())],
            assistant_prefill: fence::opening(""),
            grammar: Some(GRAMMAR.into()),
            temperature: Some(VARIED),
            sequence,
            ..Request::default()
        };
        let replies =
            ask(self.model, &(0..TRIES).map(request).collect::<Vec<_>>(), self.runner.host)?;
        Ok(replies.iter().flatten().map(|reply| examples::calls(&reply.text)).collect())
    }

    /// The model's idea of the right answer proves nothing by itself. So the fix must give that
    /// answer, or the very line must crash without meaning to.
    fn shows(&self, calls: &[CallExample], finding: &Finding) -> Result<Option<Proof>> {
        let Some(failure) = self.runner.failure(calls)? else { return Ok(None) };
        let is_meant =
            ["raise ", "throw ", "assert"].iter().any(|word| finding.quote.contains(word));
        let crashes = failure.crash == Some(finding.line - 1) && !is_meant;
        let is_cured = || {
            Ok::<_, anyhow::Error>(
                finding.fix.is_some() && self.runner.passes(calls, Some(finding))?,
            )
        };
        Ok((crashes || is_cured()?).then_some(failure.proof))
    }
}

//! How the crew writes a language, read from `builtin/conventions.yaml`.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::Result;
use serde::Deserialize;

use super::prompt::Prompt;
use crate::verify::{Language, Pattern};

static TABLE: LazyLock<HashMap<String, Conventions>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("builtin/conventions.yaml"))
        .expect("the built-in table is valid")
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conventions {
    /// A regular expression for the names, less the extension, that the architect may give files.
    pub stem: String,
    /// Stems that would hide a standard module or could not be imported, with spaces between.
    #[serde(default)]
    pub reserved: String,
    /// Stems of names that only look like files, such as Node.js.
    #[serde(default)]
    pub products: String,
    /// A regular expression for the start of a signature in a plan.
    pub signature: String,
    /// Parts of a signature to take out, each leaving its first group: a body, and a method's
    /// receiver where there is no class.
    body: Pattern,
    receiver: Pattern,
    /// For every source file, and for the one that is run.
    pub code_advice: String,
    pub entry_advice: Prompt,
    test_opening: String,
    test_import: Option<Import>,
    /// What starts a comment line.
    pub comment: String,
    /// Lines of a test file that start a case, check something, only seem to, or hide a failure.
    pub test_case: Pattern,
    pub assertion: Pattern,
    pub empty_assertion: Pattern,
    pub skip: Pattern,
    /// Captures, from a stack trace, the file in which the error arose.
    pub origin: Pattern,
    /// Matches errors that arise in a test but may as well be the code's fault.
    pub disagreement: Pattern,
    /// Matches the output of a program that died of its own mistake, whatever its input.
    pub crash: Pattern,
    /// Matches the output of a program that needs input, a file or a network that it does not have.
    pub lacking: Pattern,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Import {
    line: Prompt,
    /// Captures each name that a source file offers.
    names: Pattern,
}

impl Conventions {
    pub fn of(language: &Language) -> Option<&'static Self> {
        TABLE.get(&language.name)
    }

    /// The writer copies a plan's signatures, mistakes and all.
    pub fn tidy_signatures(&self, signatures: &mut [String]) {
        let has_class = signatures.iter().any(|signature| signature.starts_with("class "));
        for signature in signatures {
            *signature = self.body.replace(signature, "$1").into();
            if !has_class {
                *signature = self.receiver.replace(signature, "$1").into();
            }
        }
    }

    /// How the repair of a file must begin. Asked for tests, a model may well answer with the code
    /// that they test, unless it is put on the right track.
    pub fn kept_opening(&self, is_test: bool, old: &str) -> &str {
        let line = self.test_opening.split_inclusive('\n').next().unwrap_or_default();
        if is_test && old.starts_with(line) { line } else { "" }
    }

    /// The start of a test file for `sources`, as paths and texts. Small models forget imports.
    pub fn test_opening<'a>(
        &self,
        sources: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<String> {
        let mut opening = self.test_opening.clone();
        let Some(import) = &self.test_import else { return Ok(opening) };
        let mut seen = vec!["main"];
        for (path, text) in sources {
            let module = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
            if module.contains(['-', '.']) || module.starts_with(|c: char| c.is_ascii_digit()) {
                continue;
            }
            let known = seen.len();
            for name in import.names.captures_iter(text).filter_map(|found| found.get(1)) {
                if !seen.contains(&name.as_str()) {
                    seen.push(name.as_str());
                }
            }
            if seen.len() > known {
                let (module, names) = (module.replace('/', "."), seen[known..].join(", "));
                opening += &import.line.fill(&[("module", &module), ("names", &names)])?;
            }
        }
        Ok(opening)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_that_can_be_checked_can_be_written() {
        assert!(Language::all().iter().all(|language| Conventions::of(language).is_some()));
    }

    #[test]
    fn a_test_file_opens_with_what_the_sources_define() {
        let sources = [
            ("lib/a.py", "class A:\n    def method(self): ...\ndef _hidden(): ...\ndef f(): ...\n"),
            ("my-tool.py", "def g(): ...\n"),
            ("cli.py", "def f(): ...\ndef main(): ...\n"),
        ];
        let opening = TABLE["Python"].test_opening(sources.into_iter()).unwrap();
        assert_eq!(opening, "import unittest\n\nfrom lib.a import A, f\n");
    }
}

//! The secrets in reviewed files: a finding for each, and their masking before anything sees them.

use std::collections::BTreeSet;

use super::{Category, Finding, FoundBy, Severity, SourceText};
use crate::secrets::{
    Certainty, SecretMasker, {self},
};

/// The secrets in some files, which are masked wherever else they turn up.
pub struct Secrets {
    masker: SecretMasker,
    pub findings: Vec<Finding>,
}

impl Secrets {
    pub fn among<'a>(sources: impl Iterator<Item = &'a SourceText>) -> Self {
        let found: Vec<_> =
            sources.map(|it| (it, secrets::find(Some(&it.path), &it.text))).collect();
        let (masker, mut findings) = (SecretMasker::default(), Vec::new());
        masker.extend(found.iter().flat_map(|(_, all)| all).map(|it| it.value.clone()));
        for (source, found) in found.iter().filter(|(_, found)| !found.is_empty()) {
            let lines: Vec<_> = source.text.lines().collect();
            let (mut reported, mut is_reported) = (BTreeSet::new(), false);
            for secret in found {
                let start = source.text[secret.offset..].as_ptr();
                let index = lines.partition_point(|line| line.as_ptr() <= start) - 1;
                is_reported &= secret.continues;
                if is_reported || !source.is_under_review(index) {
                    continue;
                }
                is_reported = true;
                if !reported.insert(index) {
                    continue;
                }
                let kind = secret.kind;
                findings.push(Finding {
                    severity: match secret.certainty {
                        Certainty::Certain => Severity::Critical,
                        Certainty::Likely => Severity::High,
                        Certainty::Possible => Severity::Medium,
                    },
                    category: Category::Security,
                    message: format!("{kind} is written in the file, for anyone who can read it."),
                    suggestion:
                        "Read it from the environment, and revoke it if it was ever shared.".into(),
                    ..Finding::at(
                        &source.path,
                        index,
                        &masker.mask_known(lines[index]),
                        FoundBy::Pattern,
                    )
                });
            }
        }
        Self { masker, findings }
    }

    /// For what a program printed, which may hold secrets from files that were not read.
    pub fn mask_output(&self, output: &str) -> String {
        self.masker.mask(output)
    }

    /// Every line keeps its number.
    pub fn mask(&self, text: &str) -> String {
        self.masker.mask_known(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_secret_is_reported_once_at_its_line() {
        let key =
            format!("{}PRIVATE KEY-----\n{1}\n{1}\n-----END ", "-----BEGIN ", "MIIEv0".repeat(10));
        let text = format!("a = '\\n\\n'\npwd = 'swordfish'\nb = \"pwd=\\\"a1b2c3d4\\\"\"\n{key}");
        let findings = Secrets::among([&SourceText::whole("a.py", text)].into_iter()).findings;
        let found: Vec<_> = findings.iter().map(|it| (it.line, it.severity)).collect();
        assert_eq!(found, [(5, Severity::Critical), (3, Severity::High), (2, Severity::Medium)]);
        assert_eq!(findings[1].quote, r#"b = "pwd=\"********\"""#);
    }
}

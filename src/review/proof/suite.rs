//! Runs the tests that belong to a file, with its project's usual runner if there is one.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::Case;
use crate::review::{Finder, Finding};
use crate::verify::{self, Check, Evidence, Status};

/// Each costs a run of the tests.
const FIXES: usize = 4;

impl Case<'_> {
    pub(super) fn try_tests(&mut self) -> Result<()> {
        let (lab, tests) = (&self.lab, self.own_tests());
        if tests.is_empty() {
            return Ok(());
        }
        let has_suite = lab
            .language
            .has_suite_in(lab.stage.project.files.iter().chain(lab.files.keys()), |path| {
                lab.files.get(path).cloned().or_else(|| lab.stage.project.read(path))
            });
        let mut evidence =
            Evidence { suite: has_suite.then_some(lab.language), tests, ..Evidence::default() };
        let mut check = lab.check(&evidence, None, Duration::MAX)?;
        if check.is_none() && evidence.suite.take().is_some() {
            check = lab.check(&evidence, None, Duration::MAX)?;
        }
        let Some(check) = check.filter(|it| ![Status::Passed, Status::Empty].contains(&it.status))
        else {
            return Ok(());
        };
        if !self.is_to_blame(&check, &evidence.tests) {
            self.gaps.push(format!("its tests could not be run: {}", lab.gist(&check)));
            return Ok(());
        }

        let names = evidence.tests.join(", ");
        let mut fixes: Vec<_> = self.findings.iter().filter(|it| it.fix.is_some()).collect();
        fixes.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        let mut finding = None;
        for fix in fixes.into_iter().take(FIXES) {
            let fixed = lab.check(&evidence, Some(fix), Duration::MAX)?;
            if fixed.is_some_and(|it| it.status == Status::Passed) {
                let message =
                    format!("This line makes the tests in {names} fail; with the fix, they pass.");
                finding = Some(self.cured_by(fix, message));
                break;
            }
        }
        let finding = finding.unwrap_or_else(|| {
            let named = verify::lines_named(&check.output, lab.path).pop();
            let line = self.anchor(named, 0..self.source.text.lines().count()).unwrap_or(0);
            Finding {
                message: format!("The tests in {names} fail."),
                suggestion: "Correct the code, or the test if that is what is wrong.".into(),
                ..self.source.finding_at(line, Finder::Running)
            }
        });
        let proof = lab.proof(&names, &check.output);
        self.add_proved(finding, proof);
        Ok(())
    }

    /// The file itself if it holds tests, or those that are named after it.
    fn own_tests(&self) -> Vec<String> {
        let (lab, language) = (&self.lab, self.lab.language);
        if language.is_test_file(lab.path)
            || self.source.text.lines().any(|it| it.trim() == "#[test]")
        {
            return vec![lab.path.into()];
        }
        let is_its = |path: &&String| {
            let words = verify::stem(path).split(['_', '-', '.']);
            let subject = words.filter(|word| !["test", "tests", "spec"].contains(word));
            language.is_test_file(path) && subject.eq(verify::stem(lab.path).split(['_', '-', '.']))
        };
        let all: BTreeSet<_> =
            lab.stage.project.files.iter().chain(lab.files.keys()).filter(is_its).collect();
        let nearness = |path: &String| {
            path.split('/').zip(lab.path.split('/')).take_while(|(a, b)| a == b).count()
        };
        let nearest = all.iter().map(|path| nearness(path)).max();
        all.into_iter().filter(|path| Some(nearness(path)) == nearest).cloned().collect()
    }

    /// Not if a package, a file or the network is missing, or a runner of the whole project failed elsewhere.
    fn is_to_blame(&self, check: &Check, tests: &[String]) -> bool {
        let is_named = |path: &str| !verify::lines_named(&check.output, path).is_empty();
        check.status == Status::Failed
            && !self.lab.language.lacks_package(&check.output)
            && !verify::is_lacking(&check.output)
            && !check.output.contains("fixtures are not available")
            && (check.file.is_some() && !check.failures.is_empty()
                || tests.iter().map(String::as_str).chain([self.lab.path]).any(is_named))
    }
}

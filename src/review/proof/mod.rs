//! `--prove`: runs what a file says of itself, its tests, and a reproducer for each suspected bug.

mod examples;
mod reproducer;
mod runner;
mod suite;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use devcrew_common::paths::slashed;
use devcrew_common::text;
use devcrew_engine::chat::ChatModel;
use devcrew_sandbox::{CopyPool, Files, Project, relative_path};

use self::runner::ProofRunner;
use self::suite::SuiteRun;
use super::chunks::Splitter;
use super::inputs::{DiffSpec, TreeOverlay};
use super::secrets::Secrets;
use super::{
    Finding, FindingFilter, FoundBy, Proof, Review, ReviewReport, SkippedFile, SourceText,
};
use crate::event::{Event, Host};
use crate::verify::{AcceptanceCriteria, CheckRequest, Language, suites};

/// What marks the top of a project.
const LANDMARKS: [&str; 6] =
    [".git", "pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod"];

/// One file on trial.
struct FileProver<'a> {
    /// With its secrets masked.
    source: &'a SourceText,
    splitter: Splitter<'a>,
    runner: ProofRunner<'a>,
    filter: &'a FindingFilter,
    /// All that are about it, also the weak.
    findings: Vec<Finding>,
    /// What could not be run.
    gaps: Vec<String>,
    model: &'a mut dyn ChatModel,
}

/// `masked` are the review's sources as they may be shown.
pub fn prove(
    review: &Review,
    masked: &[SourceText],
    secrets: &Secrets,
    report: &mut ReviewReport,
    model: &mut dyn ChatModel,
    host: &Host,
) -> Result<()> {
    let mut projects = BTreeMap::<PathBuf, (Files, Vec<_>)>::new();
    for (source, shown) in review.inputs.sources.iter().zip(masked) {
        let language = Language::for_path(&source.path);
        match (locate(Path::new(&source.path)), language) {
            (Ok((root, path)), _) => {
                if language.is_none() {
                    host.notice(format!("{} is in no language that can be run", source.path));
                }
                let (files, cases) = projects.entry(root).or_default();
                // Data is left as it is stored, unless another version of it is under review.
                if language.is_some()
                    || text::read(source.path.as_ref()).ok().as_ref() != Some(&source.text)
                {
                    files.insert(path.clone(), source.text.clone());
                }
                cases.extend(
                    language
                        .filter(|_| shown.needs_review())
                        .map(|language| (shown, path, language)),
                );
            }
            (Err(error), Some(_)) => {
                report.skipped.push(not_run(&source.path, &format!("{error:#}")))
            }
            (Err(_), None) => {}
        }
    }
    let snapshot = review.inputs.changes.as_ref().map(DiffSpec::snapshot).transpose()?;
    for (root, (mut files, mut cases)) in
        projects.into_iter().filter(|(_, (_, cases))| !cases.is_empty())
    {
        let mut project = match Project::survey(&root, host) {
            Ok(project) => project,
            Err(error) => {
                host.check_cancelled()?;
                report.skipped.extend(
                    cases.iter().map(|(source, ..)| not_run(&source.path, &format!("{error:#}"))),
                );
                continue;
            }
        };
        if let Some(TreeOverlay { texts, absent }) = &snapshot {
            for (path, text) in texts.iter().filter_map(|it| Some((below(&root, &it.0)?, &it.1))) {
                files.entry(path).or_insert_with(|| text.clone());
            }
            project.hide(absent.iter().filter_map(|path| below(&root, path)).collect());
        }
        // No interpreter reads UTF-16, so such code is written afresh.
        let is_wide =
            |path: &str| std::fs::read(root.join(path)).is_ok_and(|bytes| bytes.contains(&0));
        project.files.retain(|path| !files.contains_key(path) || !is_wide(path));
        let copies = &CopyPool::new(project, review.limits, review.new_sandbox)?;
        // What runs may print a secret. Where it cannot be sandboxed, there is then nobody to agree.
        let muted = &host.muted();
        host.emit(Event::Agent {
            role: "Checks".into(),
            activity: "running the project's tests".into(),
        });
        let paths: Vec<_> = files.keys().map(String::as_str).collect();
        let suites =
            suites::discover(&copies.project, &paths, (review.test_command)(&root)?.as_deref());
        let evidence = &AcceptanceCriteria { suites, ..AcceptanceCriteria::default() };
        let tests = SuiteRun::new(CheckRequest {
            copies,
            evidence,
            files: &files,
            planned: &[],
            time: Duration::MAX,
            host: muted,
        })?;
        let suspect =
            tests.suspect(cases.iter().map(|(_, path, _)| &**path).collect())?.map(String::from);
        // Last, as it gets the blame only if no fix elsewhere cures the failure.
        cases.sort_by_key(|(_, path, _)| Some(path) == suspect.as_ref());
        let (mut is_reported, last) = (false, cases.len() - 1);
        for (index, (source, path, language)) in cases.into_iter().enumerate() {
            host.emit(Event::Agent {
                role: "Checks".into(),
                activity: format!("running {}", source.path),
            });
            let mut case = FileProver {
                source,
                splitter: Splitter::new(source),
                runner: ProofRunner {
                    copies,
                    files: &files,
                    path: &path,
                    language,
                    secrets,
                    host: muted,
                },
                filter: &review.filter,
                findings: report.findings.extract_if(.., |it| it.path == source.path).collect(),
                gaps: Vec::new(),
                model,
            };
            if language.can_try_calls() {
                case.try_calls()?;
            }
            is_reported =
                is_reported || case.try_tests(&tests, evidence, Some(&path) == suspect.as_ref())?;
            if index == last {
                report
                    .skipped
                    .extend(tests.remark(&source.path, is_reported, |it| case.runner.gist(it)));
            }
            report.findings.extend(case.findings);
            report.skipped.extend(case.gaps.iter().map(|why| not_run(&source.path, why)));
        }
    }
    Ok(())
}

impl FileProver<'_> {
    fn try_calls(&mut self) -> Result<()> {
        let documented = self.documented();
        if documented.is_empty() && !self.findings.iter().any(|it| self.is_suspected_bug(it)) {
            return Ok(());
        }
        if let Some(obstacle) = self.runner.obstacle()? {
            self.gaps.push(format!("it cannot be loaded: {obstacle}"));
            return Ok(());
        }
        documented.iter().try_for_each(|examples| self.try_examples(examples))?;
        self.reproduce()
    }

    /// The finding that `fix` has been shown to cure.
    fn cured_by(&self, fix: &Finding, message: String) -> Finding {
        let Finding { line, suggestion, fix, .. } = fix.clone();
        Finding { message, suggestion, fix, ..self.source.finding_at(line - 1, FoundBy::Running) }
    }

    /// Several examples and tests can fail for one cause, which is reported once.
    fn add_proved(&mut self, finding: Finding, proof: Proof) {
        if !self
            .findings
            .iter()
            .any(|it| it.found_by == FoundBy::Running && it.line == finding.line)
        {
            self.findings.push(Finding { proof: Some(proof), ..finding });
        }
    }

    /// `wanted` if a finding may be there, or else the first line in `range` where one may.
    fn anchor(&self, wanted: Option<usize>, mut range: std::ops::Range<usize>) -> Option<usize> {
        let lines: Vec<_> = self.source.text.lines().collect();
        let is_open = |line: &usize| {
            self.source.is_under_review(*line)
                && lines.get(*line).is_some_and(|it| !it.trim().is_empty())
        };
        wanted.filter(is_open).or_else(|| range.find(is_open))
    }
}

/// The top of a file's project, or else its folder, and its path from there.
fn locate(file: &Path) -> Result<(PathBuf, String)> {
    let file = std::path::absolute(file)?;
    let folder = dunce::canonicalize(file.parent().unwrap_or(&file))?;
    let is_top = |folder: &&Path| LANDMARKS.iter().any(|name| folder.join(name).exists());
    let root = folder.ancestors().find(is_top).unwrap_or(&folder);
    let path = folder.strip_prefix(root)?.join(file.file_name().unwrap_or_default());
    Ok((root.into(), relative_path(&slashed(path))?))
}

/// `path`, which need not exist, as seen from `root`.
fn below(root: &Path, path: &Path) -> Option<String> {
    let up = path.iter().take_while(|name| *name == "..").count();
    let here = dunce::canonicalize(".").ok()?;
    let whole: PathBuf = here.ancestors().nth(up)?.iter().chain(path.iter().skip(up)).collect();
    whole.strip_prefix(root).ok().map(slashed)
}

fn not_run(path: &str, why: &str) -> SkippedFile {
    SkippedFile::gap(path, format!("it was read but not proved, as {why}"))
}

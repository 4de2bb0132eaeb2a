//! Spectrum-based fault localisation: a function is suspect as far as the failing tests run it and the
//! passing ones do not. Each function is made to note its calls, so no coverage tool is needed.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use devcrew_code::{DefinitionKind, FileSymbols, trace_functions};
use devcrew_common::text::regex;
use devcrew_sandbox::{CopyPool, Files, Limits};
use regex::Regex;

use super::Language;
use super::suites::TestSuite;
use crate::event::Host;

/// Traced tests get this, and twice what they took. What they noted until then still counts.
const SPARE_TIME: Duration = Duration::from_secs(3);
/// Of slower suites, only the files with a failing test are traced.
const SLOW_SUITE: Duration = Duration::from_secs(10);
/// A function's id is its file's number times this, and its line.
const LINES: usize = 10_000_000;

static CALL: LazyLock<Regex> = LazyLock::new(|| regex(r"@trace (\S+) (\d+)"));

/// A function, by its file and the line on which it begins.
type FunctionId = (String, usize);

/// Ochiai's measure for each function that a failing test ran, the highest first.
#[derive(Default)]
pub struct Coverage(Vec<(FunctionId, f32)>);

impl Coverage {
    /// Runs `suites`, which usually take so long, with the functions of `files` traced.
    pub fn measure(
        files: &Files,
        failed: &[FunctionId],
        (suites, took): (&[TestSuite], Duration),
        copies: &CopyPool,
        host: &Host,
    ) -> Result<Self> {
        if failed.is_empty() {
            return Ok(Self::default());
        }
        let (paths, mut traced, mut tests) =
            (Vec::from_iter(files.keys()), Files::new(), HashSet::new());
        for (number, (path, text)) in files.iter().enumerate() {
            let Some(statement) =
                Language::for_path(path).and_then(|it| it.trace_statement.as_ref())
            else {
                continue;
            };
            let id = |line: usize| number * LINES + line;
            let with_id = |line| statement.replace("{id}", &id(line).to_string());
            traced.extend(trace_functions(path, text, with_id).map(|it| (path.clone(), it)));
            let symbols = FileSymbols::of(path, text).unwrap_or_default();
            tests.extend(
                symbols
                    .own()
                    .filter(|it| it.kind == DefinitionKind::Test)
                    .map(|it| id(it.lines.start)),
            );
        }

        let failing_files: Vec<_> = failed.iter().map(|(path, _)| path.as_str()).collect();
        let copy = copies.copy(&traced, Duration::MAX, host)?;
        let limits = Limits { time: took * 2 + SPARE_TIME, ..copies.limits };
        let mut ran_by = HashMap::<usize, HashSet<usize>>::new();
        for suite in suites {
            let narrowed = suite.narrowed(&failing_files).filter(|_| took > SLOW_SUITE);
            let Some((_, ran)) = narrowed.as_ref().unwrap_or(suite).execute(&copy, limits, host)?
            else {
                continue;
            };
            let log = ran.reports.iter().chain([&ran.stdout]).map(|it| String::from_utf8_lossy(it));
            let (log, mut running) = (log.collect::<String>(), HashMap::new());
            for (_, [thread, id]) in CALL.captures_iter(&log).map(|it| it.extract()) {
                let Some(id) = id.parse().ok().filter(|id| id / LINES < paths.len()) else {
                    continue;
                };
                if tests.contains(&id) {
                    running.insert(thread, id);
                } else {
                    ran_by.entry(id).or_default().extend(running.get(thread));
                }
            }
        }

        let function = |id: usize| (paths[id / LINES].clone(), id % LINES);
        let ochiai = |(id, tests): (usize, HashSet<usize>)| {
            let failing = tests.iter().filter(|it| failed.contains(&function(**it))).count();
            let measure = failing as f32 / ((failed.len() * tests.len()) as f32).sqrt();
            (failing > 0).then(|| (function(id), measure))
        };
        let mut suspects: Vec<_> = ran_by.into_iter().filter_map(ochiai).collect();
        suspects.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        Ok(Self(suspects))
    }

    pub fn suspects(&self) -> impl Iterator<Item = &FunctionId> {
        self.0.iter().map(|(function, _)| function)
    }

    /// From 0 to 1, of the most suspect function that begins in those `lines`.
    pub fn suspicion(&self, path: &str, lines: &Range<usize>) -> f32 {
        let found = self.0.iter().find(|((file, line), _)| file == path && lines.contains(line));
        found.map_or(0.0, |(_, measure)| *measure)
    }
}

//! Fault localisation: which places a change is likely to be in.

pub mod history;
pub mod mentions;
mod relevance;

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use devcrew_code::{DefinitionKind, is_code_name, words};
use devcrew_sandbox::Files;
use indexmap::IndexSet;
use rayon::prelude::*;

use self::history::RecentEdit;
use self::relevance::Query;
use super::sources::{Location, MAX_FILE_BYTES, ProjectSources};
use crate::event::{Event, Host, PlaceRank, Signal};
use crate::verify::{Coverage, Language, suites};

/// The files that are parsed for their words alone.
const MAX_FILES: usize = 24;
/// Of the best places, this many pass on some of their score to what they call and what calls them.
const MAX_HUBS: usize = 4;
const MAX_REPORTED: usize = 8;

/// What is known of where to look.
#[derive(Clone, Copy)]
pub struct Clues<'a> {
    pub request: &'a str,
    /// The files and folders that the user pointed at.
    pub paths: &'a [String],
    /// What the failing checks printed, and the tests that failed.
    pub failure: &'a str,
    pub failing_tests: &'a [Location],
    pub coverage: &'a Coverage,
    pub history: &'a [RecentEdit],
}

#[derive(Clone)]
pub struct RankedLocation {
    pub location: Location,
    pub score: f32,
    signals: BTreeSet<Signal>,
}

impl RankedLocation {
    fn add(&mut self, signal: Signal, strength: f32) {
        let weight = match signal {
            Signal::Path | Signal::Coverage => 2.0,
            Signal::Traceback | Signal::Recent => 1.5,
            Signal::Name | Signal::Words => 1.0,
            Signal::Tested | Signal::References => 0.3,
        };
        self.score += weight * strength;
        self.signals.extend((strength > 0.0).then_some(signal));
    }
}

/// The files that share most words with `query`, the best first.
pub fn relevant_files(query: &str, sources: &ProjectSources, host: &Host) -> Result<Vec<String>> {
    let (query, project) = (Query::new(query), &sources.project);
    let terms_of = |path: &String| {
        host.check_cancelled()?;
        let is_small =
            project.root().join(path).metadata().is_ok_and(|it| it.len() <= MAX_FILE_BYTES as u64);
        let text = is_small.then(|| project.read(path)).flatten().unwrap_or_default();
        Ok(query.terms(path, &text))
    };
    let terms: Vec<_> = project.files.par_iter().map(terms_of).collect::<Result<_>>()?;
    let mut scored: Vec<_> = project.files.iter().zip(relevance::scores(&terms)).collect();
    scored.iter_mut().for_each(|(path, score)| *score *= prior(path));
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(scored.into_iter().take(MAX_FILES).map(|(path, _)| path.clone()).collect())
}

/// Code is likelier than prose or settings, and the project's own than examples.
fn prior(path: &str) -> f32 {
    match Language::for_path(path) {
        Some(_) if !suites::is_auxiliary(path) => 1.0,
        _ => 0.4,
    }
}

impl Clues<'_> {
    /// The words to look for.
    pub fn query(&self) -> String {
        let tests = self.failing_tests.iter().map(|it| it.text.as_str());
        [self.request, self.failure].into_iter().chain(tests).collect::<Vec<_>>().join("\n")
    }

    /// Every place in `files` and in any file that the clues name, as they are with `edits`. The
    /// likeliest comes first.
    pub fn rank(
        &self,
        files: &[String],
        sources: &ProjectSources,
        edits: &Files,
    ) -> Vec<RankedLocation> {
        let project = &sources.project;
        let mut named = mentions::files_in(self.request, project);
        for path in self.paths {
            let is_within = |it: &&String| *it == path || it.starts_with(&format!("{path}/"));
            let within = || project.files.iter().filter(is_within);
            let is_few = within().nth(MAX_FILES).is_none();
            named.extend(
                within().filter(|it| is_few || files.contains(it)).map(|it| (it.clone(), None)),
            );
        }
        let mut frames = mentions::files_in(self.failure, project);
        frames.retain(|(_, line)| line.is_some());
        let paths: IndexSet<_> = (named.iter().chain(&frames).map(|(path, _)| path))
            .chain(files.iter().chain(edits.keys()))
            .chain(self.history.iter().map(|it| &it.path))
            .chain(self.coverage.suspects().map(|(path, _)| path).take(MAX_FILES))
            .collect();
        let locations = paths.into_iter().flat_map(|path| sources.locations(path, edits));
        let mut all: Vec<_> = locations
            .map(|location| RankedLocation { location, score: 0.0, signals: BTreeSet::new() })
            .collect();

        let query = Query::new(&self.query());
        let terms = all.iter().map(|it| query.terms(&it.location.label(), &it.location.text));
        let scores = relevance::scores(&terms.collect::<Vec<_>>());
        let code = all.iter().zip(&scores).filter(|(it, _)| !it.location.is_test_code());
        let best = code.fold(f32::MIN_POSITIVE, |best, (_, score)| score.max(best));
        let asked: HashSet<_> = words(self.request).collect();
        let tested: HashSet<_> = self.failing_tests.iter().flat_map(|it| words(&it.text)).collect();
        for (ranked, score) in all.iter_mut().zip(scores) {
            let Location { path, place, .. } = ranked.location.clone();
            let holds = |(file, line): &&(String, Option<usize>)| {
                *file == path && line.is_some_and(|it| place.lines.contains(&it))
            };
            let is_named = named.iter().any(|(it, _)| *it == path);
            ranked.add(Signal::Words, (score / best).min(1.0));
            ranked.add(
                Signal::Path,
                f32::from(is_named) / 2.0 + f32::from(named.iter().any(|it| holds(&it))),
            );
            ranked.add(Signal::Traceback, f32::from(frames.iter().any(|it| holds(&it))));
            if asked.contains(&*place.name) && place.kind != Some(DefinitionKind::Import) {
                let is_plain = !is_code_name(&place.name)
                    && !self.request.contains(&format!("{}(", place.name));
                ranked.add(Signal::Name, if is_plain { 0.5 } else { 1.5 });
            }
            ranked.add(Signal::Tested, f32::from(tested.contains(&*place.name)));
            // Lines have moved in a file that has been edited.
            if !edits.contains_key(&path) {
                ranked.add(Signal::Coverage, self.coverage.suspicion(&path, &place.lines));
                let touching = self.history.iter().filter(|it| it.touches(&ranked.location));
                ranked.add(Signal::Recent, touching.fold(0.0, |most, it| it.weight.max(most)));
            }
            ranked.score *= if is_named { 1.0 } else { prior(&path) };
        }
        all.sort_by(|a, b| b.score.total_cmp(&a.score));
        spread_by_references(&mut all);
        all.sort_by(|a, b| b.score.total_cmp(&a.score));
        all
    }
}

/// By names, so a name that many places have counts for less.
fn spread_by_references(ranked: &mut [RankedLocation]) {
    let mut namesakes = HashMap::<String, f32>::new();
    ranked
        .iter()
        .for_each(|it| *namesakes.entry(it.location.place.name.clone()).or_default() += 1.0);
    let code =
        ranked.iter().filter(|it| !it.location.is_test_code() && it.location.place.kind.is_some());
    let hubs: Vec<_> = code.take(MAX_HUBS).map(|it| (it.location.clone(), it.score)).collect();
    for other in
        ranked.iter_mut().filter(|it| it.location.place.kind != Some(DefinitionKind::Import))
    {
        let uses = |user: &Location, used: &Location| {
            let is_used =
                user.label() != used.label() && words(&user.text).any(|it| it == used.place.name);
            f32::from(is_used) / namesakes[&used.place.name]
        };
        let link = |(hub, score): &(Location, f32)| {
            uses(hub, &other.location).max(uses(&other.location, hub)) * score
                / hubs[0].1.max(f32::MIN_POSITIVE)
        };
        other.add(Signal::References, hubs.iter().map(link).fold(0.0, f32::max));
    }
}

/// Emits [`Event::Located`].
pub fn report(ranked: &[RankedLocation], host: &Host) {
    let place = |it: &RankedLocation| PlaceRank {
        path: it.location.path.clone(),
        symbol: it.location.place.full_name(),
        first_line: it.location.place.lines.start + 1,
        last_line: it.location.place.lines.end,
        score: it.score,
        signals: it.signals.iter().copied().collect(),
    };
    host.emit(Event::Located { places: ranked.iter().take(MAX_REPORTED).map(place).collect() });
}

//! What `change` has that `build` has not: a project to read first, and a diff to approve at the end.

mod offer;
mod relevance;

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

pub use self::offer::Offer;
pub use self::relevance::defines;
use super::Job;
use super::bench::Bench;
use super::keeper::Keeper;
use crate::chat::fence;
use crate::event::{Event, Host, Question, Verdict};
use crate::verify::Language;
use crate::workspace::{Files, Project, abridge, unified_diff};

/// Of the names in the file around a part.
const MAX_SURROUNDINGS_CHARS: usize = 1_000;

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^((import|use|#include) (?:.*[^({\n])$|from \S+ import [^(\n]*$|.* = require\(.*)",
    )
    .expect("a valid pattern")
});

/// The language in which most of `project` is written, or the default.
pub fn main_language(project: &Project) -> &'static Language {
    let count = |language: &&Language| {
        project
            .files
            .iter()
            .filter_map(|path| Language::for_path(path))
            .filter(|it| it.name == language.name)
            .count()
    };
    Language::all().iter().rev().max_by_key(count).expect("there are languages")
}

/// Whether a request is about checks that fail, which are then no excuse.
pub fn is_to_mend_checks(request: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let checks = r"\b(test|syntax|compil|build)";
        Regex::new(&format!(
            r"(?i)\b(fix|fail|broken).{{0,40}}{checks}|{checks}.{{0,40}}\b(fail|pass)"
        ))
        .expect("a valid pattern")
    });
    WORDS.is_match(request)
}

/// What the writer must know to write `label`.
pub fn advice(bench: &Bench, label: &str) -> String {
    let Some(source) = bench.plan.source(label) else { return String::new() };
    let language = Language::for_path(&source.path).map_or("", |language| &language.fence);
    let mut advice = String::new();
    // In a sentence: shown more code than its part, a model writes that out too.
    if source.part.is_some() {
        let (text, own) = (&bench.originals[&source.path], source.names().collect::<Vec<_>>());
        let imports = IMPORT.find_iter(text).map(|line| line.as_str());
        let names = relevance::definitions(text).filter(|name| !own.contains(name));
        let others =
            abridge(&imports.chain(names).collect::<Vec<_>>().join(", "), MAX_SURROUNDINGS_CHARS);
        advice = format!("The rest of the file stays as it is, and has: {others}\n");
    }
    advice
        + &match bench.original(label) {
            None => format!("{label} is a new file."),
            Some(text) if text.is_empty() => {
                format!("{label} is empty so far. Write only what is to be added there.")
            }
            Some(text) => format!("This is {label} now:\n{}", fence::wrap(language, &text)),
        }
}

/// A reply for the part `label`, without the imports that the rest of its file has. `None` if it
/// defines again what the rest defines, as a model does that has nothing to change in a part.
pub fn without_the_rest(bench: &Bench, label: &str, text: &str, drafts: &Files) -> Option<String> {
    fn outermost(text: &str) -> impl Iterator<Item = &str> {
        let lines = text.lines().filter(|line| !line.starts_with(char::is_whitespace));
        lines.flat_map(relevance::definitions)
    }
    let Some(source) = bench.plan.source(label).filter(|source| source.part.is_some()) else {
        return Some(text.into());
    };
    let mut others = drafts.clone();
    others.insert(label.into(), String::new());
    let (rest, original) = (&bench.assemble(&others)[&source.path], bench.original(label)?);
    let is_in = |text: &str, line: &str| text.lines().any(|other| other == line.trim_end());
    let is_repeat =
        |line: &&str| IMPORT.is_match(line) && is_in(rest, line) && !is_in(&original, line);
    let text: String = text.split_inclusive('\n').filter(|line| !is_repeat(line)).collect();
    let is_new = |name: &&str| source.names().all(|own| own != *name);
    let repeats =
        outermost(&text).filter(is_new).any(|name| outermost(rest).any(|other| other == name));
    (!repeats).then(|| text.trim_start_matches('\n').into())
}

/// `text` with the margins of the `original`: its indentation, which a model drops from a method that
/// it sees alone, and its blank lines or the lack of a last line end.
pub fn fit(text: &str, original: &str) -> String {
    fn indent(text: &str) -> &str {
        let line = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        &line[..line.len() - line.trim_start().len()]
    }
    if original.trim().is_empty() {
        return text.into();
    }
    let lost = indent(original).strip_suffix(indent(text)).unwrap_or_default();
    let line =
        |line: &str| if line.trim().is_empty() { line.into() } else { format!("{lost}{line}") };
    let body: String = text.trim_end().split_inclusive('\n').map(line).collect();
    let before = original.len() - original.trim_start_matches('\n').len();
    format!("{}{body}{}", &original[..before], &original[original.trim_end().len()..])
}

/// Shows the diff, and writes `files` if the user agrees. Says whether they were written, or what
/// stands in the way.
pub fn deliver(
    files: &Files,
    verdict: Verdict,
    keeper: &mut Keeper,
    job: &Job,
    must_ask: bool,
    host: &Host,
) -> Result<Result<bool, String>> {
    if files.is_empty() {
        return Ok(Err(
            "the writer changed nothing; say more exactly what to change, and where".into()
        ));
    }
    let diff = |(path, text): (&String, &String)| {
        unified_diff(path, keeper.state.originals.get(path).map(String::as_str), text)
    };
    let patch: String = files.iter().map(diff).collect();
    keeper.record.write("change.diff", &patch)?;
    host.emit(Event::Diff { patch });

    let folder = job.folder.path().to_string_lossy().into();
    let failed = verdict == Verdict::Failed;
    let answer =
        if must_ask || failed { host.ask(&Question::Apply { folder, failed }) } else { Some(true) };
    host.proceed()?;
    if answer.is_none() && !failed {
        host.notice("there is nobody to approve the change; add --yes to apply it");
    }
    // Looked at last, since the question can wait for a long time.
    let edited = keeper.journal.edited();
    if !edited.is_empty() {
        return Ok(Err(format!(
            "{} was edited meanwhile, so nothing was applied",
            edited.join(", ")
        )));
    }
    if answer == Some(true) {
        keeper.write(files, host)?;
    }
    Ok(Ok(crate::workspace::first_changed(files, &keeper.project).is_none()))
}

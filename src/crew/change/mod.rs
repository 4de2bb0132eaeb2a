//! What `change` has that `build` has not: a project to read first, and files that are edited in parts.

mod offer;
mod relevance;

use std::sync::LazyLock;

use devcrew_common::text::regex;
use devcrew_engine::chat::fence;
use devcrew_sandbox::{Files, abridge};
use regex::Regex;

pub use self::offer::Offer;
pub use self::relevance::defines;
use super::build::bench::Bench;
use crate::verify::Language;

/// Of the names in the file around a part.
const MAX_SURROUNDINGS_CHARS: usize = 1_000;

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)^((import|use|#include) (?:.*[^({\n])$|from \S+ import [^(\n]*$|.* = require\(.*)")
});

/// The language in which most of `paths` are written, or the default.
pub fn main_language(paths: &[String]) -> &'static Language {
    let used: Vec<_> = paths.iter().filter_map(|path| Language::for_path(path)).collect();
    let count = |language: &&Language| used.iter().filter(|it| it.name == language.name).count();
    Language::all().iter().rev().max_by_key(count).expect("there are languages")
}

/// Whether a request is about checks that fail, which are then no excuse.
pub fn is_to_mend_checks(request: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let checks = r"\b(test|syntax|compil|build)";
        regex(&format!(r"(?i)\b(fix|fail|broken).{{0,40}}{checks}|{checks}.{{0,40}}\b(fail|pass)"))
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

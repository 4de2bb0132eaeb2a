//! Which texts a request is about, by the words that they share.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::Regex;

/// What it is worth that the request names a text, and that it names something that the text defines.
const NAMED: f32 = 100.0;
const DEFINED: f32 = 8.0;

static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"\w{2,}"));
static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"\p{Lu}?\p{Ll}{2,}|\p{Lu}{3,}|\p{Lo}{2}"));
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    let keyword =
        r"\b(?:def|class|function|fn|func(?: \([^)]*\))?|struct|enum|trait|interface|type)\s+(\w+)";
    let bare = r"^(?:export )?(?:const |let |var )?(\w+) ?=|^(?:\w[\w *]*[ *]|[ \t]*)(\w+)\([^;\n]*\)\s*\{";
    regex(&format!("(?m){keyword}|{bare}"))
});

/// The names that `text` defines, in order.
pub fn definitions(text: &str) -> impl Iterator<Item = &str> {
    DEFINITION
        .captures_iter(text)
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}

pub fn defines(text: &str, name: &str) -> bool {
    definitions(text).any(|defined| defined == name)
}

/// Ranks texts by their [`Terms`], so that none need be kept.
pub struct Ranking<'a> {
    request: &'a str,
    names: BTreeSet<&'a str>,
    words: BTreeSet<String>,
    /// Those of the request's words that may be paths, in lower case.
    paths: BTreeSet<String>,
}

/// The worth of each term of the request that a text has.
pub type Terms = HashMap<String, f32>;

fn words(text: &str) -> impl Iterator<Item = String> {
    WORD.find_iter(text).map(|word| word.as_str().to_lowercase().trim_end_matches('s').into())
}

impl<'a> Ranking<'a> {
    pub fn new(request: &'a str) -> Self {
        let names = NAME.find_iter(request).map(|name| name.as_str()).collect();
        let paths = request
            .split(|c: char| c.is_whitespace() || "`'\"(),;:".contains(c))
            .map(|word| word.trim_end_matches(['.', '?', '!']).trim_start_matches("./"))
            .filter(|word| word.contains(['.', '/']))
            .map(str::to_lowercase)
            .collect();
        Self { request, names, words: words(request).collect(), paths }
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Whether the request has the path, or its last name, as a word of its own.
    pub fn names(&self, path: &str) -> bool {
        let path = format!("/{}", path.to_lowercase());
        path.match_indices('/').any(|(at, _)| self.paths.contains(&path[at + 1..]))
    }

    pub fn terms(&self, path: &str, text: &str) -> Terms {
        let mut counts = Terms::new();
        let mut length: f32 = 0.0;
        for word in words(text).chain(words(path)) {
            length += 1.0;
            if self.words.contains(&word) {
                *counts.entry(word).or_default() += 1.0;
            }
        }
        // As in BM25: each further mention adds less, and less still in a long text.
        let half = 0.5 + length.sqrt() / 20.0;
        counts.values_mut().for_each(|count| *count /= *count + half);
        for name in definitions(text).filter(|name| self.names.contains(name)) {
            let is_code = name.contains('_')
                || name.chars().skip(1).any(char::is_uppercase)
                || ["(", "`"].iter().any(|mark| self.request.contains(&format!("{name}{mark}")));
            counts.insert(format!("={name}"), if is_code { DEFINED } else { DEFINED / 4.0 });
        }
        if self.names(path) {
            counts.insert(format!("/{path}"), NAMED);
        }
        counts
    }
}

/// The index and score of each text, the best first. Rare terms count for more.
pub fn best(texts: &[Terms]) -> Vec<(usize, f32)> {
    let mut spread = HashMap::<&str, f32>::new();
    texts.iter().flat_map(Terms::keys).for_each(|term| *spread.entry(term).or_default() += 1.0);
    let rarity = |term: &str| (1.0 + texts.len() as f32 / spread[term]).ln();
    // In whole thousandths, so that the order of a sum cannot change the ranking.
    let score = |terms: &Terms| {
        terms.iter().map(|(it, worth)| (worth * rarity(it) * 1e3).round()).sum::<f32>()
    };
    let mut scores: Vec<_> = texts.iter().map(score).enumerate().collect();
    scores.sort_by(|a, b| b.1.total_cmp(&a.1));
    scores
}

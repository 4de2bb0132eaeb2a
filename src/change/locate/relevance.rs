//! Which texts a query is about, by the words that they share.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::Regex;

/// Words that agree in so many letters count as one, which stands in for a stemmer in any language.
const STEM_LETTERS: usize = 5;
/// A word in a text's title counts as so many in the text.
const TITLE_WEIGHT: f32 = 3.0;

static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"\p{Lu}?\p{Ll}{2,}|\p{Lu}{3,}|\p{Lo}{2}"));

/// Scores texts by their [`Terms`], so that none need be kept.
pub struct Query(HashSet<String>);

/// The worth of each word of the query that a text has.
pub type Terms = BTreeMap<String, f32>;

fn stems(text: &str) -> impl Iterator<Item = String> {
    let stem = |word: &str| {
        word.to_lowercase().trim_end_matches(['s', 'e']).chars().take(STEM_LETTERS).collect()
    };
    WORD.find_iter(text).map(move |word| stem(word.as_str()))
}

impl Query {
    pub fn new(text: &str) -> Self {
        Self(stems(text).collect())
    }

    pub fn terms(&self, title: &str, text: &str) -> Terms {
        let (mut counts, mut length) = (Terms::new(), 0.0_f32);
        for (stem, weight) in
            stems(text).map(|it| (it, 1.0)).chain(stems(title).map(|it| (it, TITLE_WEIGHT)))
        {
            length += 1.0;
            if self.0.contains(&stem) {
                *counts.entry(stem).or_default() += weight;
            }
        }
        // As in BM25: each further mention adds less, and less still in a long text.
        let half = 0.5 + length.sqrt() / 10.0;
        counts.values_mut().for_each(|count| *count /= *count + half);
        counts
    }
}

/// Of each text. Rare words count for more.
pub fn scores(texts: &[Terms]) -> Vec<f32> {
    let mut spread = HashMap::<&str, f32>::new();
    texts.iter().flat_map(Terms::keys).for_each(|term| *spread.entry(term).or_default() += 1.0);
    let rarity = |term: &str| (1.0 + texts.len() as f32 / spread[term]).ln();
    texts.iter().map(|terms| terms.iter().map(|(it, worth)| worth * rarity(it)).sum()).collect()
}

//! Remembers the secrets that have been found, and masks them wherever they turn up.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use aho_corasick::AhoCorasick;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value};

use super::escapes::readings;
use super::patterns::is_mixed;
use super::{MASK, find};

/// A shorter start of a secret gives little away, and may be the start of anything.
const MIN_PREFIX_BYTES: usize = 8;

/// Clones share what they have learnt.
#[derive(Clone, Default)]
pub struct SecretMasker(Arc<Mutex<KnownSecrets>>);

#[derive(Default)]
struct KnownSecrets {
    values: BTreeSet<String>,
    /// Of `values`, built when it is needed.
    automaton: Option<AhoCorasick>,
}

impl SecretMasker {
    pub fn extend(&self, values: impl IntoIterator<Item = String>) {
        let mut known = self.known();
        for value in values.into_iter().filter(|it| !it.is_empty()) {
            if known.values.insert(value) {
                known.automaton = None;
            }
        }
    }

    /// Remembers the secrets that [`find`] finds.
    pub fn learn(&self, path: Option<&str>, text: &str) {
        self.extend(find(path, text).into_iter().map(|it| it.value));
    }

    /// `text` without the secrets that are known, or that it shows to be such.
    pub fn mask(&self, text: &str) -> String {
        self.learn(None, text);
        self.mask_known(text)
    }

    /// No secret holds a line end, so every line keeps its number.
    pub fn mask_known(&self, text: &str) -> String {
        let mut places: Vec<_> = self.occurrences(text).into_iter().map(|(at, _)| at).collect();
        places.sort_by_key(|place| place.start);
        let (mut masked, mut done) = (String::new(), 0);
        for Range { start, end } in places {
            if start >= done {
                masked += &text[done..start];
                masked += MASK;
            }
            done = done.max(end);
        }
        masked + &text[done..]
    }

    /// Like [`Self::mask_known`], for a text that may have been cut off within a secret.
    pub(super) fn mask_unfinished(&self, text: &str) -> String {
        let (text, known) = (self.mask_known(text), self.known());
        let starts_one = |&at: &usize| {
            let rest = &text[at..];
            rest.len() >= MIN_PREFIX_BYTES && known.values.iter().any(|it| it.starts_with(rest))
        };
        match text.char_indices().map(|(at, _)| at).find(starts_one) {
            Some(at) => format!("{}{MASK}", &text[..at]),
            None => text,
        }
    }

    /// `value` as JSON, with every string masked.
    pub fn mask_json(&self, value: &impl Serialize) -> Value {
        self.mask_strings(to_json(value), |_| true)
    }

    /// `value` with every string masked, so that no field can be overlooked. Fails if it holds a secret
    /// and does not read back from its JSON, as with a number that is infinite.
    pub fn mask_fields<T: Serialize + DeserializeOwned>(&self, value: T) -> serde_json::Result<T> {
        let json = to_json(&value);
        let masked = self.mask_strings(json.clone(), |_| true);
        if masked == json {
            return Ok(value);
        }
        // A password such as `security` is also the name of a variant.
        let is_no_variant = |text: &str| text.contains(|it: char| !it.is_lowercase() && it != '_');
        from_value(masked).or_else(|_| from_value(self.mask_strings(json, is_no_variant)))
    }

    /// The known secrets that the strings of `value` hold.
    pub fn secrets_in(&self, mut value: Value) -> BTreeSet<String> {
        let strings = strings(&mut value).into_iter();
        strings.flat_map(|text| self.occurrences(text)).map(|(_, secret)| secret).collect()
    }

    fn mask_strings(&self, mut value: Value, is_wanted: fn(&str) -> bool) -> Value {
        let strings = strings(&mut value);
        strings.iter().for_each(|text| self.learn(None, text));
        for text in strings.into_iter().filter(|text| is_wanted(text)) {
            *text = self.mask_known(text);
        }
        value
    }

    /// Where in `text` each known secret is, however it is escaped.
    fn occurrences(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let KnownSecrets { values, automaton } = &mut *self.known();
        if values.is_empty() {
            return Vec::new();
        }
        let automaton = automaton.get_or_insert_with(|| {
            AhoCorasick::new(values.iter()).expect("texts are far below the automaton's limits")
        });
        let mut found = Vec::new();
        for reading in readings(text) {
            let text = &*reading.text;
            for range in automaton.find_overlapping_iter(text).map(|it| it.range()) {
                let is_in_a_word = text[..range.start].ends_with(char::is_alphanumeric)
                    || text[range.end..].starts_with(char::is_alphanumeric);
                let secret = &text[range.clone()];
                if is_mixed(secret) || !is_in_a_word {
                    found.push((reading.locate(range), secret.into()));
                }
            }
        }
        found.extend(shortened(text, values));
        found
    }

    fn known(&self) -> MutexGuard<'_, KnownSecrets> {
        self.0.lock().expect("no holder panics")
    }
}

/// The ends of secrets around an ellipsis, which is how test runners shorten a long value.
fn shortened(text: &str, secrets: &BTreeSet<String>) -> Vec<(Range<usize>, String)> {
    const MIN_END_BYTES: usize = 6;
    let mut found = Vec::new();
    for (at, mark) in text.match_indices("...").chain(text.match_indices('…')) {
        let (before, after) = (&text[..at], at + mark.len());
        for secret in secrets.iter().filter(|it| is_mixed(it)) {
            let lengths = (MIN_END_BYTES..secret.len()).rev();
            let start = |&n: &usize| secret.get(..n).is_some_and(|it| before.ends_with(it));
            let end = |&n: &usize| {
                secret.get(secret.len() - n..).is_some_and(|it| text[after..].starts_with(it))
            };
            found.extend(lengths.clone().find(start).map(|n| (at - n..at, secret.clone())));
            found.extend(lengths.clone().find(end).map(|n| (after..after + n, secret.clone())));
        }
    }
    found
}

fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("what is shown has string keys")
}

fn strings(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

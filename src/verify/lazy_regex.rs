//! Regular expressions in the tables that describe languages.

use std::ops::Deref;
use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

/// A regular expression with `^` and `$` at each line. A run needs few of a table's patterns, so
/// each is compiled when it is first used.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct LazyRegex {
    source: String,
    compiled: OnceLock<Regex>,
}

impl From<String> for LazyRegex {
    fn from(source: String) -> Self {
        let pattern = Self { source, compiled: OnceLock::new() };
        // So that no test can pass with a broken pattern in a table.
        debug_assert!(regex_syntax::parse(&pattern.source).is_ok(), "{}", pattern.source);
        pattern
    }
}

impl Deref for LazyRegex {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        let compile = || RegexBuilder::new(&self.source).multi_line(true).build();
        self.compiled.get_or_init(|| compile().expect("the built-in patterns are valid"))
    }
}

impl LazyRegex {
    /// The sum of the numbers that it captures in `text`, or `None` if `text` gives none. A pattern
    /// that captures nothing counts its matches.
    pub fn count(&self, text: &str) -> Option<usize> {
        if self.captures_len() == 1 {
            return Some(self.find_iter(text).count());
        }
        let number =
            |found: regex::Captures| found.iter().skip(1).flatten().next()?.as_str().parse().ok();
        self.captures_iter(text).filter_map(number).reduce(usize::saturating_add)
    }
}

//! Regular expressions in the tables that describe languages.

use std::ops::Deref;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

/// A regular expression with `^` and `$` at each line.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        RegexBuilder::new(&source).multi_line(true).build().map(Self)
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}

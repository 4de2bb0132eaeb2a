//! Prompt text with CrewAI's `{placeholders}`.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;
use serde::Deserialize;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([A-Za-z_]\w*)\}").expect("a valid pattern"));

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Prompt(String);

impl Prompt {
    /// Fills in one pass, so braces in a value stay text.
    pub fn fill(&self, values: &[(&str, &str)]) -> Result<String> {
        let mut filled = String::new();
        let mut copied = 0;
        for found in PLACEHOLDER.captures_iter(&self.0) {
            let Some((_, value)) = values.iter().find(|(name, _)| *name == &found[1]) else {
                let known: Vec<_> = values.iter().map(|(name, _)| *name).collect();
                bail!("a prompt uses {}, which is none of: {}", &found[0], known.join(", "));
            };
            let place = found.get_match();
            filled.extend([&self.0[copied..place.start()], value]);
            copied = place.end();
        }
        filled.push_str(&self.0[copied..]);
        Ok(filled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_never_read_as_placeholders() {
        let prompt = Prompt("{a} and {b}, {\"json\": 1}".into());
        let filled = prompt.fill(&[("a", "{b} {{ x }} $1"), ("b", "{c}")]).unwrap();
        assert_eq!(filled, "{b} {{ x }} $1 and {c}, {\"json\": 1}");
    }

    #[test]
    fn an_unknown_placeholder_is_named() {
        let error = Prompt("{pth}".into()).fill(&[("path", "a.py")]).unwrap_err();
        assert_eq!(error.to_string(), "a prompt uses {pth}, which is none of: path");
    }
}

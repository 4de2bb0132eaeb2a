//! Prompt text with CrewAI's `{placeholders}`.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use devcrew_common::text::regex;
use regex::Regex;
use serde::Deserialize;

/// `{{name}}` stands for `{name}` itself, and `${name}` is a shell's.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"[A-Za-z_][\w-]*";
    regex(&format!(r"\{{(?<escaped>\{{{name}\}})\}}|\$?\{{(?<name>{name})\}}"))
});

/// It is split once, so braces in a value stay text.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "String")]
pub struct PromptTemplate(Vec<PromptSegment>);

#[derive(Clone, Debug)]
enum PromptSegment {
    Text(String),
    Blank(String),
}

impl From<String> for PromptTemplate {
    fn from(text: String) -> Self {
        Self::parse(&text, false)
    }
}

impl PromptTemplate {
    /// In prose, `${price}` is a dollar sign and a placeholder.
    pub fn parse(text: &str, is_code: bool) -> Self {
        let (mut pieces, mut copied) = (Vec::new(), 0);
        for found in PLACEHOLDER.captures_iter(text) {
            let (place, has_dollar) = (found.get_match(), found[0].starts_with('$'));
            if is_code && has_dollar {
                continue;
            }
            pieces.push(PromptSegment::Text(
                text[copied..place.start() + usize::from(has_dollar)].into(),
            ));
            pieces.push(match found.name("name") {
                Some(name) => PromptSegment::Blank(name.as_str().into()),
                None => PromptSegment::Text(found["escaped"].into()),
            });
            copied = place.end();
        }
        pieces.push(PromptSegment::Text(text[copied..].into()));
        Self(pieces)
    }

    /// Fills those placeholders for which there is a `value` already.
    pub fn bind(mut self, mut value: impl FnMut(&str) -> Option<String>) -> Self {
        for piece in &mut self.0 {
            if let PromptSegment::Blank(name) = piece
                && let Some(text) = value(name)
            {
                *piece = PromptSegment::Text(text);
            }
        }
        self
    }

    pub fn fill(&self, values: &[(&str, &str)]) -> Result<String> {
        let mut filled = String::new();
        for piece in &self.0 {
            filled += match piece {
                PromptSegment::Text(text) => text,
                PromptSegment::Blank(blank) => {
                    match values.iter().find(|(name, _)| name == blank) {
                        Some((_, value)) => value,
                        None => {
                            let known: Vec<_> = values.iter().map(|(name, _)| *name).collect();
                            bail!(
                                "a prompt uses {{{blank}}}, which is none of: {}",
                                known.join(", ")
                            )
                        }
                    }
                }
            };
        }
        Ok(filled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_never_read_as_placeholders() {
        let prompt = PromptTemplate::parse("{a} and {b}, {\"json\": 1}", false);
        let prompt = prompt.bind(|name| (name == "a").then(|| "{b} {{ x }} $1".into()));
        assert_eq!(prompt.fill(&[("b", "{c}")]).unwrap(), "{b} {{ x }} $1 and {c}, {\"json\": 1}");
    }

    #[test]
    fn code_keeps_its_own_braces() {
        let filled =
            |is_code| PromptTemplate::parse("{{a}} ${a}", is_code).fill(&[("a", "1")]).unwrap();
        assert_eq!([filled(true), filled(false)], ["{a} ${a}", "{a} $1"]);
    }

    #[test]
    fn an_unknown_placeholder_is_named() {
        let error = PromptTemplate::parse("{pth}", false).fill(&[("path", "a.py")]).unwrap_err();
        assert_eq!(error.to_string(), "a prompt uses {pth}, which is none of: path");
    }
}

//! Text from a word processor or a chat, as it would have been typed at a terminal.

use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::{Captures, Regex};

/// The first choice passes over strings in straight quotes, whose content is meant as it is.
static SPECIAL: LazyLock<Regex> = LazyLock::new(|| {
    let choices = [
        r#"(?<straight>"[^"\n]*"|\B'[^'\n]*'\B)"#,
        r"[“„](?<double>[^“”\n]*)[”“]",
        r"\B[‘‚](?<single>[^\n]*?)[’‘]\B",
        r"(?<space>[\u{a0}\u{2007}\u{2009}\u{202f}])",
        r"(?<minus>−|\B–)(?<digit>\d)",
    ];
    regex(&choices.join("|"))
});
/// Not `2**3` or `**options`.
static BOLD: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)(^|[\s(])\*\*([^\s*](?:[^*\n]*[^\s*])?)\*\*\B"));

/// With straight quotes, plain spaces and minus signs, and no bold.
pub fn plain(text: &str) -> String {
    let replace = |found: &Captures| {
        let part = |name| found.name(name).map(|it| it.as_str());
        let quoted = |name, mark| Some(format!("{mark}{}{mark}", spaced(part(name)?)));
        quoted("double", '"')
            .or_else(|| quoted("single", '\''))
            .or_else(|| Some(format!("-{}", part("digit")?)))
            .unwrap_or_else(|| part("straight").unwrap_or(" ").into())
    };
    BOLD.replace_all(&SPECIAL.replace_all(text, replace), "$1$2").into()
}

fn spaced(text: &str) -> String {
    text.replace(['\u{a0}', '\u{202f}'], " ")
}

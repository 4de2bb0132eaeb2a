//! Values as people type them in any language: numbers, strings, words such as `true`, and brackets
//! of those. Nothing else is taken, so an example is never mistaken for a description.

use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::Regex;

/// Nobody types an example that is nested deeper.
const MAX_DEPTH: usize = 16;

static ATOM: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"[-+]?(\d[\d_]*(\.\d+)?|\.\d+)([eE][-+]?\d+)?\b";
    let string = r#""(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'"#;
    let word = r"([Tt]rue|[Ff]alse|None|null|undefined)\b";
    regex(&format!("^({number}|{string}|{word})"))
});
static KEY: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z_]\w*\s*[=:]\s*"));

#[derive(Clone, Debug, PartialEq)]
pub struct Literal<'a> {
    pub text: &'a str,
    /// What a pair of brackets holds, less the names of named items.
    pub items: Vec<Literal<'a>>,
}

impl<'a> Literal<'a> {
    /// The value that `text` starts with, and what follows it.
    pub fn read(text: &'a str) -> Option<(Self, &'a str)> {
        Self::nested(text, 0)
    }

    fn nested(text: &'a str, depth: usize) -> Option<(Self, &'a str)> {
        let Some(close) = ["()", "[]", "{}"].iter().find(|pair| text.starts_with(&pair[..1]))
        else {
            let (text, rest) = text.split_at(ATOM.find(text)?.end());
            return Some((Self { text, items: Vec::new() }, rest));
        };
        let (mut items, mut rest) = (Vec::new(), text[1..].trim_start());
        while !rest.starts_with(&close[1..]) {
            rest = &rest[KEY.find(rest).map_or(0, |key| key.end())..];
            let (item, after) = Self::nested(rest, Some(depth + 1).filter(|it| *it < MAX_DEPTH)?)?;
            items.push(item);
            rest = after.trim_start();
            if !rest.starts_with(&close[1..]) {
                rest = rest.strip_prefix([',', ':'])?.trim_start();
            }
        }
        let (text, rest) = text.split_at(text.len() - rest.len() + 1);
        Some((Self { text, items }, rest))
    }

    /// Values of the same kind that lie near it. Mistakes gather where numbers are equal, so those
    /// in the `call` around it are among them.
    pub fn neighbours(&self, call: &str) -> Vec<String> {
        if let Ok(number) = self.text.parse::<i32>().map(i64::from) {
            let others =
                call.rsplit(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
            let near = [number + 1, number * 2 + 1, 1, 3].into_iter();
            return near
                .chain(others.filter(|it| *it != number).take(3))
                .map(|it| it.to_string())
                .collect();
        }
        let (pieces, joint): (Vec<_>, _) = match self.text.as_bytes()[0] {
            b'[' => (self.items.iter().map(|item| item.text).collect(), ", "),
            b'"' | b'\'' if !self.text.contains('\\') => {
                (self.text[1..self.text.len() - 1].split_inclusive(|_| true).collect(), "")
            }
            _ => return Vec::new(),
        };
        let Some((first, rest)) = pieces.split_first() else { return Vec::new() };
        let whole = pieces.join(joint);
        let again = if joint.is_empty() { whole.to_uppercase() } else { whole.clone() };
        let reversed: Vec<_> = pieces.iter().rev().copied().collect();
        let dealt: Vec<_> =
            pieces.iter().step_by(2).chain(rest.iter().step_by(2)).copied().collect();
        let (open, close) = (&self.text[..1], &self.text[self.text.len() - 1..]);
        let insides = [
            reversed.join(joint),
            [whole, again].join(joint),
            rest.join(joint),
            dealt.join(joint),
            first.to_string(),
        ];
        insides.map(|inside| format!("{open}{inside}{close}")).into()
    }
}

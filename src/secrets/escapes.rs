//! Undoes the escapes of strings, JSON, Markdown, HTML and URLs, however deeply they are nested, so
//! that a secret is found in any of those spellings.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::Regex;

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let backslashed = r"\\+(?:u00[[:xdigit:]]{2}|x[[:xdigit:]]{2}|[nrt[:punct:]--\\])";
    let entity = r"&(?:amp;)*(?:amp|quot|apos|lt|gt|#[0-9]{2,3}|#[xX][[:xdigit:]]{2});";
    let percent = r"%(?:25)*[2-7][[:xdigit:]]";
    let colour = r"\x1b\[[0-9;]*m";
    regex(&[backslashed, entity, percent, colour].join("|"))
});

/// One way to read a text.
pub struct Unescaped<'a> {
    pub text: Cow<'a, str>,
    /// For each escape: where it starts in `text`, and how many bytes shorter than the original
    /// `text` is from there on.
    shifts: Vec<(usize, usize)>,
}

impl Unescaped<'_> {
    /// Where a part of this reading is in the original.
    pub fn locate(&self, range: Range<usize>) -> Range<usize> {
        let original = |at: usize| {
            let earlier = self.shifts.partition_point(|&(start, _)| start < at);
            at + earlier.checked_sub(1).map_or(0, |last| self.shifts[last].1)
        };
        original(range.start)..original(range.end)
    }
}

/// `text` as it stands, since a password may only look escaped; and unescaped, if that differs.
pub fn readings(text: &str) -> impl Iterator<Item = Unescaped<'_>> {
    let (mut plain, mut shifts, mut done) = (String::new(), Vec::new(), 0);
    for escape in ESCAPE.find_iter(text) {
        plain += &text[done..escape.start()];
        let start = plain.len();
        plain.extend(meaning(escape.as_str()));
        done = escape.end();
        shifts.push((start, done - plain.len()));
    }
    let unescaped =
        (!shifts.is_empty()).then(|| Unescaped { text: (plain + &text[done..]).into(), shifts });
    [Unescaped { text: text.into(), shifts: Vec::new() }].into_iter().chain(unescaped)
}

/// `None` for a colour code.
fn meaning(escape: &str) -> Option<char> {
    let byte = |digits: &str, radix| u8::from_str_radix(digits, radix).ok().map(char::from);
    let last_two = |text: &str| byte(&text[text.len() - 2..], 16);
    if let Some(entity) = escape.strip_prefix('&') {
        return match entity.trim_start_matches("amp;").trim_end_matches(';') {
            "" => Some('&'),
            "quot" => Some('"'),
            "apos" => Some('\''),
            "lt" => Some('<'),
            "gt" => Some('>'),
            code if code.contains(['x', 'X']) => last_two(code),
            code => byte(&code[1..], 10),
        };
    }
    match escape.trim_start_matches('\\') {
        "n" | "r" => Some('\n'),
        "t" => Some('\t'),
        mark if mark.len() == 1 => mark.chars().next(),
        colour if colour.starts_with('\x1b') => None,
        code => last_two(code),
    }
}

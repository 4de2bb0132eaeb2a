//! Which of the model's surprises at some code look like mistakes in its logic.

use std::sync::LazyLock;

use devcrew_code::FileSymbols;
use devcrew_common::text::regex;
use devcrew_engine::chat::{LikelierEdit, SurprisalQuery};
use regex::Regex;

use super::chunks::Chunk;
use super::{Finding, FoundBy, Severity};

/// The gain at which a mistake is as likely as not. Its odds grow with the gain.
const EVEN_GAIN: f32 = 4.0;
/// Below this, too many are merely unusual code for one to stop a commit.
const SERIOUS_GAIN: f32 = 8.0;

/// Other names and other constants are mostly the author's own business.
const LOGIC: &str =
    r"[<>=!+*/%&|-]+|\b(?:\d+|not|and|or|[Tt]rue|[Ff]alse|min|max|any|all|break|continue)\b";

static HAS_LOGIC: LazyLock<Regex> = LazyLock::new(|| regex(LOGIC));
static LEXEME: LazyLock<Regex> = LazyLock::new(|| regex(r"[<>=!+*/%&|-]+|\w+|\S"));

/// `start` is where the part's text is in the message.
pub fn surprisal_query(part: &Chunk, start: usize) -> Option<SurprisalQuery> {
    let spans: Vec<_> = part.code.iter().map(|span| start + span.start..start + span.end).collect();
    (!spans.is_empty())
        .then_some(SurprisalQuery { spans, matters: |token| HAS_LOGIC.is_match(token) })
}

pub fn finding(likelier_edit: &LikelierEdit, part: &Chunk, start: usize) -> Option<Finding> {
    let text = part.text();
    let (before, after) = (
        text.get(..likelier_edit.span.start.checked_sub(start)?)?,
        text.get(likelier_edit.span.end - start..)?,
    );
    let edited = format!("{before}{}{after}", likelier_edit.replacement);
    let mut pairs = part.lines.iter().zip(edited.split('\n')).enumerate();
    let (index, (old, new)) = pairs.find(|(_, (old, new))| *old != new)?;
    let errors = |text: &str| Some(FileSymbols::of(part.path, text)?.errors.len());
    let message = describe(old, new)?;
    if !part.open.contains(&index) || errors(&edited) > errors(&text) {
        return None;
    }
    let finding = Finding {
        message,
        severity: if likelier_edit.gain < SERIOUS_GAIN { Severity::Medium } else { Severity::High },
        confidence: 1.0 / (1.0 + (EVEN_GAIN - likelier_edit.gain).exp()),
        ..Finding::at(part.path, part.offset + index, old, FoundBy::Surprisal)
    };
    Some(finding.with_fix(new.trim()))
}

/// The difference between two lines, if it is in their logic alone.
fn describe(old: &str, new: &str) -> Option<String> {
    let [mut old, mut new] =
        [old, new].map(|line| LEXEME.find_iter(line).map(|it| it.as_str()).collect::<Vec<_>>());
    while old.last().is_some() && old.last() == new.last() {
        old.pop().and(new.pop());
    }
    let shared = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[shared..], &new[shared..]);
    let numbers = |lexemes: &[&str]| lexemes.iter().filter_map(|it| it.parse::<u64>().ok()).max();
    let is_off_by_one = numbers(old).unwrap_or(0).abs_diff(numbers(new).unwrap_or(0)) <= 1;
    if !is_off_by_one || !old.iter().chain(new).all(|lexeme| HAS_LOGIC.is_match(lexeme)) {
        return None;
    }
    let likelier_edit = match (old.join(" "), new.join(" ")) {
        (old, new) if old == new => return None,
        // An assignment in place of an operator is another statement, not this one mended.
        (old, new) if new == "=" && !old.contains('=') => return None,
        (old, new) if old.is_empty() => format!("`{new}` seems to be missing"),
        (old, new) if new.is_empty() => format!("`{old}` seems not to belong here"),
        (old, new) => format!("`{old}` looks like a mistake for `{new}`"),
    };
    Some(format!("{likelier_edit}, going by the code around it."))
}

//! From a reply to the text that is to stand in a file: where it ends, and its margins.

use devcrew_code::{bytes_of_lines, indentation, syntax_errors};
use devcrew_engine::chat::fence;

use super::sources::{Location, spliced};
use crate::conventions::rewrite_guard;

/// The code in a reply that continues a fence, and whether no more can come. With `begun` bytes of a
/// definition already written, it is over at the first line that is no part of that.
pub fn code_in(reply: &str, begun: usize, location: &Location, file: &str) -> (String, bool) {
    let body = fence::body(&location.fence(), reply);
    let (code, margin) = (body.text, indentation(&location.text).len());
    let mut ends =
        code.match_indices('\n').map(|(at, _)| at + 1).filter(|end| begun > 0 && *end > begun);
    let is_end = |end: &usize| {
        let line = code[*end..].lines().next().unwrap_or_default();
        let (depth, path) = (line.len() - line.trim_start().len(), &location.path);
        let goes_on = depth == margin && line.trim_start().starts_with(['}', ')', ']', '{']);
        !line.trim().is_empty()
            && depth <= margin
            && !goes_on
            && syntax_errors(path, &spliced(file, &location.place.lines, &code[..*end]))
                <= syntax_errors(path, file)
    };
    match ends.find(is_end) {
        Some(end) => (code[..end].into(), true),
        None => (code.into(), body.end == fence::FenceEnd::Closed),
    }
}

/// `text` as it is to stand at `location`, with the margins that a model drops.
pub fn fitted(text: &str, location: &Location, file: &str) -> String {
    let Ok(text) = rewrite_guard::tidy(text) else { return location.text.clone() };
    if !location.text.is_empty() || file.is_empty() {
        return indented(&text, indentation(&location.text));
    }
    let before = Location::all_in(&location.path, file)
        .into_iter()
        .find(|it| it.place.lines.end == location.place.lines.end);
    let Some(before) = before else { return text };
    // Asked for a new member, a model may write its class around it, or the others beside it.
    let whole = Location::all_in(&location.path, &text);
    let known: Vec<_> =
        Location::all_in(&location.path, file).into_iter().map(|it| it.place.name).collect();
    let new: Vec<_> = whole
        .iter()
        .filter(|it| !known.contains(&it.place.name) && !it.place.name.is_empty())
        .collect();
    let margin = if location.place.owner.is_some() { indentation(&before.text) } else { "" };
    let gap = gap_before(&before, file);
    match whole.iter().any(|it| known.contains(&it.place.name) && it.place.kind.is_some()) {
        true => new.iter().map(|it| format!("{gap}{}", reindented(&it.text, margin))).collect(),
        false => format!("{gap}{}", reindented(&text, margin)),
    }
}

/// `text` moved right until it starts with `margin`, if it starts further left.
pub fn indented(text: &str, margin: &str) -> String {
    if margin.starts_with(indentation(text)) { reindented(text, margin) } else { text.into() }
}

fn reindented(text: &str, margin: &str) -> String {
    let own = indentation(text);
    let line = |line: &str| match line.strip_prefix(own).filter(|_| !line.trim().is_empty()) {
        Some(rest) => format!("{margin}{rest}"),
        None => line.into(),
    };
    text.split_inclusive('\n').map(line).collect()
}

/// The blank lines that `file` has above `location`, and at least one.
pub fn gap_before(location: &Location, file: &str) -> String {
    let above = &file[..bytes_of_lines(file, &location.place.lines).start];
    let blank = (above.len() - above.trim_end_matches('\n').len()).saturating_sub(1);
    "\n".repeat(if file.is_empty() { 0 } else { blank.clamp(1, 2) })
}

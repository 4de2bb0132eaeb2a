//! Code between Markdown fences: writing it safely, and finding where a model's block ends.
//!
//! Models nest fences of one length, in a README or a docstring, so Markdown's own rule (the
//! first bare fence closes) would cut such files short.

use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::Regex;

const SHORTEST: usize = 3;

/// The line that opens a block, for a request's opening.
pub fn opening(language: &str) -> String {
    format!("```{language}\n")
}

/// `text` in a block that nothing in it can close. No newline follows the closing fence.
pub fn wrap(language: &str, text: &str) -> String {
    let fence = "`".repeat(SHORTEST.max(longest_run(text) + 1));
    let newline = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    format!("{fence}{language}\n{text}{newline}{fence}")
}

/// The most backticks that `text` has in a row.
pub fn longest_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

/// The content of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FenceBody<'a> {
    pub text: &'a str,
    pub end: FenceEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FenceEnd {
    /// A fence closes the block, whatever follows.
    Closed,
    /// A fence closes the block if the reply is complete. More text could show it to be content.
    Likely,
    /// No fence closes the block.
    Open,
}

/// The body in a reply that continues [`opening`].
pub fn body<'a>(language: &str, reply: &'a str) -> FenceBody<'a> {
    let outer = Fence { indent: 0, length: SHORTEST, language };
    // A model sometimes writes the opening again.
    let reply = match reply.split_once('\n') {
        Some((first, rest)) if !language.is_empty() && Fence::parse(first) == Some(outer) => rest,
        _ => reply,
    };
    outer.body(reply, true)
}

/// Whether a reply that continues [`opening`] may stop here, for a request's `until`.
pub fn is_closed(language: &str, reply: &str) -> bool {
    body(language, reply).end == FenceEnd::Closed
}

/// The families of language that need their own rules.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FenceLanguage {
    Markdown,
    Python,
    Shell,
    Other,
}

impl FenceLanguage {
    pub(super) fn of(language: &str) -> Self {
        match language.to_ascii_lowercase().as_str() {
            "markdown" | "md" => Self::Markdown,
            "python" | "python3" | "py" => Self::Python,
            "sh" | "bash" | "shell" | "zsh" => Self::Shell,
            _ => Self::Other,
        }
    }

    /// What will end the string or here-document that is open after `line`, given the one that was
    /// open before it.
    fn open_quote<'a>(self, line: &'a str, mut open: Option<&'a str>) -> Option<&'a str> {
        static PYTHON: LazyLock<Regex> = LazyLock::new(|| regex(r#"\\.|"""|'''|"|'|#"#));
        static HERE_DOCUMENT: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"^[^#]*[^<]<<-?\s*['"\\]?([A-Za-z_]\w*)"#));
        match (self, open) {
            (Self::Python, _) => {
                for token in PYTHON.find_iter(line).map(|token| token.as_str()) {
                    match open {
                        Some(quote) if token == quote => open = None,
                        None if token == "#" => break,
                        None if !token.starts_with('\\') => open = Some(token),
                        _ => {}
                    }
                }
                open.filter(|quote| quote.len() > 1)
            }
            (Self::Shell, Some(word)) => (line.trim() != word).then_some(word),
            (Self::Shell, None) => Some(HERE_DOCUMENT.captures(line)?.get(1)?.as_str()),
            _ => None,
        }
    }
}

/// A line of backticks.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Fence<'a> {
    pub indent: usize,
    length: usize,
    /// Empty for a bare fence.
    pub language: &'a str,
}

impl<'a> Fence<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let text = line.trim_start_matches([' ', '\t']);
        let label = text.trim_start_matches('`');
        let length = text.len() - label.len();
        (length >= SHORTEST && !label.contains('`')).then(|| Self {
            indent: line.len() - text.len(),
            length,
            language: label.split_whitespace().next().unwrap_or(""),
        })
    }

    /// The body of the block that this fence opens, in the `text` after it.
    ///
    /// A [`FenceEnd::Likely`] result costs a pass over all of `text`, unless `patient` is false, which
    /// takes the first fence that could be the end.
    pub(super) fn body(self, text: &str, patient: bool) -> FenceBody<'_> {
        let syntax = FenceLanguage::of(self.language);
        let ending = |at: usize, end| FenceBody { text: &text[..at], end };
        let mut quote = None;
        let mut inner: Option<Fence> = None;
        // The fence that was the end after all, if `quote` or `inner` is never closed.
        let mut doubtful = None;
        let mut next = 0;
        for line in text.split_inclusive('\n') {
            let at = next;
            next += line.len();
            let (before, after) = (&text[..at], &text[next..]);
            // A fence that is indented further is content, unless nothing else can end the code.
            let could_end = |fence: &Fence| {
                fence.indent <= self.indent
                    || (syntax != FenceLanguage::Markdown && after.is_empty())
            };
            let Some(fence) = Fence::parse(line).filter(could_end) else {
                if inner.is_none() {
                    quote = syntax.open_quote(line, quote);
                    doubtful = doubtful.filter(|_| quote.is_some());
                }
                continue;
            };
            let bare = fence.language.is_empty();
            let long_outer = self.length > SHORTEST;
            // Until its line is whole a fence may yet become something else, and in Markdown it takes
            // the next line to tell an end from a start.
            let is_certain = line.ends_with('\n') && fence.indent <= self.indent;
            let settled = is_certain
                && (syntax != FenceLanguage::Markdown || long_outer || after.contains('\n'));
            let end = |is_final| if is_final { FenceEnd::Closed } else { FenceEnd::Likely };
            let closed = ending(at, end(settled));
            match (inner, doubtful) {
                _ if bare && long_outer && fence.length >= self.length => return closed,
                _ if quote.is_some() => doubtful = doubtful.or(bare.then_some(at)),
                (Some(open), _) if fence.length < open.length => {}
                (Some(_), _) if bare => (inner, doubtful) = (None, None),
                (Some(_), Some(at)) if !long_outer => return ending(at, end(is_certain)),
                (Some(_), _) => {}
                (None, _) if !bare => inner = Some(fence),
                (None, _)
                    if long_outer
                        || (syntax == FenceLanguage::Markdown && opens(before, after)) =>
                {
                    (inner, doubtful) = (Some(fence), Some(at));
                }
                (None, _) => return closed,
            }
            if !patient && doubtful.is_some() {
                break;
            }
        }
        doubtful.map_or(ending(text.len(), FenceEnd::Open), |at| ending(at, FenceEnd::Likely))
    }
}

/// Whether a bare fence in Markdown starts an inner block: a sentence leads up to it, or text
/// follows with no blank line.
fn opens(before: &str, after: &str) -> bool {
    before.trim_end().ends_with(':')
        || after.lines().next().is_some_and(|line| !line.trim().is_empty())
}

#[cfg(test)]
mod tests;

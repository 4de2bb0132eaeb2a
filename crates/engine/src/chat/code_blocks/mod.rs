//! The code blocks of a free reply, and which of them are files.

use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::Regex;

use super::fence::{Fence, FenceEnd, FenceLanguage};

const PATH: &str = r"[\w./-]*(?:\.[A-Za-z]\w*|Makefile|Dockerfile)";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeBlock {
    /// From the opening fence, in lower case. It may be empty.
    pub language: String,
    /// The file name in a comment at its top, or in the line before it.
    pub name: Option<String>,
    /// Without the indentation of its fence.
    pub text: String,
    /// The line of the reply, from 1, on which `text` starts.
    pub line: usize,
    pub end: FenceEnd,
    /// False for shell commands, folder trees, output, usage snippets and unnamed JSON.
    pub is_file: bool,
}

impl CodeBlock {
    fn new(fence: Fence, lead: &str, text: &str, line: usize, end: FenceEnd) -> Self {
        let language = fence.language.to_ascii_lowercase();
        let text: String =
            text.split_inclusive('\n').map(|line| dedent(line, fence.indent)).collect();
        let illustration = announces_illustration(lead);
        let name = name_in_comment(&language, &text)
            .or_else(|| name_in_lead(&language, lead).filter(|_| !illustration));
        let is_file = match (FenceLanguage::of(&language), language.as_str()) {
            _ if name.is_some() || defines_something(&text) => true,
            (FenceLanguage::Shell, _) | (_, "" | "text" | "plaintext" | "console" | "json") => {
                false
            }
            _ => !illustration,
        };
        let is_file = is_file && !is_tree(&text);
        Self { language, name: name.map(String::from), text, line, end, is_file }
    }

    /// Whether this is the file at `path`, whose fences are labelled `language`.
    pub fn holds(&self, path: &str, language: &str) -> bool {
        let Some(name) = &self.name else {
            if self.language.is_empty() {
                return self.is_file;
            }
            let labelled = self.language == language || suits(&self.language, path);
            // A reply that opens with the right kind of block needs no other evidence.
            return labelled && (self.is_file || self.line == 2);
        };
        self.is_file && format!("/{path}").ends_with(&format!("/{}", name.trim_start_matches("./")))
    }
}

/// The blocks of `reply`, in order.
pub fn parse(reply: &str) -> Vec<CodeBlock> {
    let mut blocks = Vec::new();
    let (mut rest, mut lead, mut line_number) = (reply, "", 1);
    let mut patient = true;
    while let Some((line, after)) = rest.split_once('\n') {
        (rest, line_number) = (after, line_number + 1);
        let Some(fence) = Fence::parse(line) else {
            lead = if line.trim().is_empty() { lead } else { line };
            continue;
        };
        let body = fence.body(rest, patient);
        // Searching to the end of the reply only once keeps the time linear.
        patient &= body.end != FenceEnd::Likely;
        blocks.push(CodeBlock::new(fence, lead, body.text, line_number, body.end));
        rest = rest[body.text.len()..].split_once('\n').map_or("", |(_closer, after)| after);
        (lead, line_number) = ("", line_number + body.text.lines().count() + 1);
    }
    blocks
}

fn dedent(line: &str, width: usize) -> &str {
    let indent = line.len() - line.trim_start_matches([' ', '\t']).len();
    &line[indent.min(width)..]
}

fn name_in_comment<'a>(language: &str, text: &'a str) -> Option<&'a str> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
        regex(&format!(
            r"^(?:#!.*\n)?\s*(#|//|--|/\*|<!--) *(?i:file(?:name)?: *)?({PATH}) *(?:\*/|-->)?\r?\n"
        ))
    });
    let (_, [marker, name]) = COMMENT.captures(text)?.extract();
    let is_title = marker == "#" && FenceLanguage::of(language) == FenceLanguage::Markdown;
    (!is_title).then_some(name)
}

static PATHS: LazyLock<Regex> = LazyLock::new(|| regex(PATH));

/// The name in a line such as "### src/app.py", unless the line mentions several that could be it.
fn name_in_lead<'a>(language: &str, lead: &'a str) -> Option<&'a str> {
    let paths = PATHS.find_iter(lead).map(|path| path.as_str());
    let mut names = paths.filter(|path| suits(language, path));
    names.next().filter(|first| names.all(|other| other == *first))
}

/// Whether a block labelled `language` can be the file at `path`.
fn suits(language: &str, path: &str) -> bool {
    let extension = path.rsplit(['.', '/']).next().unwrap_or(path).to_ascii_lowercase();
    let usual = match (FenceLanguage::of(language), language) {
        (FenceLanguage::Python, _) => "py",
        (FenceLanguage::Shell, _) => "sh",
        (FenceLanguage::Markdown, _) => "md",
        (_, "javascript") => "js",
        (_, "typescript") => "ts",
        (_, "rust") => "rs",
        (_, "c" | "cpp") => "h",
        (_, "yaml") => "yml",
        (_, "" | "text" | "plaintext") => "txt",
        _ => language,
    };
    extension == usual || extension == language
}

fn announces_illustration(lead: &str) -> bool {
    static WORDS: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?i)\b(usage|use|example|output|prints?|run|call|input)\b"));
    WORDS.is_match(&PATHS.replace_all(lead, ""))
}

/// Whether `text` has an interpreter line or defines a function or a type.
fn defines_something(text: &str) -> bool {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"^#!|(?m:^((pub|export|async) )*(def|class|fn|func|function|struct) \w)",
            r"|(?m:^\w[\w *]*\([^)\n]*\) *\{)"
        ))
    });
    DEFINITION.is_match(text)
}

/// Whether the lines after the first draw a folder tree.
fn is_tree(text: &str) -> bool {
    let lines = text.lines().skip(1).map(str::trim).filter(|line| !line.is_empty());
    let mut branches = lines.map(|line| line.starts_with(['├', '└', '│'])).peekable();
    branches.peek().is_some() && branches.all(|branch| branch)
}

#[cfg(test)]
mod tests;

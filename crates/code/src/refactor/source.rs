//! One parsed file, and the cuts that every language's refactorings make in one.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, ensure};
use tree_sitter::{Node, Tree};

use crate::edit::Splices;
use crate::tree::{descendants, leading_line};
use crate::{FileSymbols, LanguageFamily, bytes_of_lines, parse};

pub struct Source {
    pub path: String,
    pub text: String,
    pub family: LanguageFamily,
    tree: Tree,
}

impl Source {
    pub fn parse(path: &str, text: String) -> Option<Self> {
        let (family, tree) = (LanguageFamily::of(path)?, parse(path, &text)?);
        Some(Self { path: path.into(), text, family, tree })
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        descendants(self.root())
    }

    pub fn text_of(&self, node: Node) -> &str {
        &self.text[node.byte_range()]
    }

    pub fn field(&self, node: Node, name: &str) -> Option<&str> {
        node.child_by_field_name(name).map(|it| self.text_of(it))
    }

    pub fn symbols(&self) -> FileSymbols {
        FileSymbols::of(&self.path, &self.text).unwrap_or_default()
    }

    pub fn identifiers(&self) -> impl Iterator<Item = Node<'_>> {
        self.nodes().filter(|node| {
            let kind = node.kind();
            node.child_count() == 0
                && (kind.contains("identifier") || ["word", "variable_name"].contains(&kind))
        })
    }

    /// The names in the code that `is_counted` holds for, by where they start, less those after a dot.
    pub fn names_where(&self, is_counted: impl Fn(usize) -> bool) -> BTreeSet<&str> {
        let is_bare = |node: &Node| {
            let before = &self.text[..node.start_byte()];
            !before.ends_with('.') || before.ends_with("..")
        };
        let counted = self.identifiers().filter(|it| is_counted(it.start_byte()));
        counted.filter(is_bare).map(|it| self.text_of(it)).collect()
    }

    /// The names that it defines at its top level.
    pub fn top_names(&self) -> BTreeSet<String> {
        let symbols = self.symbols();
        symbols.own().filter(|it| it.owner.is_none()).map(|it| it.names[0].clone()).collect()
    }

    /// The whole lines of what it defines at its top level as `names`, with their comments, and in Go
    /// with the methods of a type.
    pub fn definitions(&self, names: &[String]) -> Result<Vec<Range<usize>>> {
        let (symbols, lines) = (self.symbols(), self.text.lines().collect::<Vec<_>>());
        let own = self.top_names();
        for name in names {
            ensure!(own.contains(name), "{} has no {name} at its top level", self.path);
        }
        let mut found = Vec::<Range<usize>>::new();
        for definition in symbols.own() {
            let name = definition.owner.as_ref().unwrap_or(&definition.names[0]);
            let start = leading_line(&lines, definition.lines.start);
            if names.contains(name) && found.last().is_none_or(|it| it.end <= start) {
                found.push(start..definition.lines.end);
            }
        }
        Ok(found.iter().map(|lines| bytes_of_lines(&self.text, lines)).collect())
    }

    /// `bytes` with the rest of its first and last line, if those hold nothing else.
    pub fn whole_lines(&self, bytes: &Range<usize>) -> Range<usize> {
        let start = self.text[..bytes.start].trim_end_matches([' ', '\t']).len();
        let after = self.text[bytes.end..].trim_start_matches([' ', '\t']);
        let is_alone = (start == 0 || self.text[..start].ends_with('\n'))
            && (after.is_empty() || after.starts_with('\n'));
        let end = (self.text.len() - after.len() + 1).min(self.text.len());
        if is_alone { start..end } else { bytes.clone() }
    }

    /// Removes whole lines, and of the blank lines on either side of them the fewer.
    pub fn cut_lines(&self, bytes: &Range<usize>, splices: &mut Splices) {
        let (before, after) = (&self.text[..bytes.start], &self.text[bytes.end..]);
        let above = (before.len() - before.trim_end_matches('\n').len()).saturating_sub(1);
        let below = after.len() - after.trim_start_matches('\n').len();
        let cut = if before.is_empty() || below <= above && below < after.len() {
            bytes.start..bytes.end + below
        } else {
            bytes.start - above..bytes.end
        };
        splices.replace(cut, "");
    }

    /// Removes the items of a list with commas that are marked as gone. Some must stay.
    pub fn cut_items(&self, items: &[(Range<usize>, bool)], splices: &mut Splices) {
        let last_kept = items.iter().rposition(|(_, is_gone)| !is_gone).unwrap_or(0);
        for (index, (bytes, _)) in items.iter().enumerate().filter(|(_, (_, is_gone))| *is_gone) {
            let cut = if index < last_kept {
                bytes.start..items[index + 1].0.start
            } else {
                items[index - 1].0.end..bytes.end
            };
            splices.replace(cut, "");
        }
    }

    /// The indentation of the line that holds the byte `at`.
    pub fn indentation_at(&self, at: usize) -> &str {
        crate::indentation(&self.text[self.text[..at].rfind('\n').map_or(0, |it| it + 1)..])
    }

    /// Where the line after the one that holds the byte `at` starts.
    pub fn next_line(&self, at: usize) -> usize {
        self.text[at..].find('\n').map_or(self.text.len(), |length| at + length + 1)
    }

    /// Adds `line` after the last statement at the top level for which `is_alike` holds, or else
    /// after what must stay first in the file.
    pub fn add_line(&self, line: &str, is_alike: impl Fn(Node) -> bool, splices: &mut Splices) {
        let top = crate::tree::children(self.root());
        if let Some(last) = top.iter().rfind(|it| is_alike(**it)) {
            let at = self.next_line(last.end_byte());
            let gap = if self.text[..at].ends_with('\n') { "" } else { "\n" };
            return splices.insert(at, format!("{gap}{line}\n"));
        }
        let stays_first = |node: &&Node| {
            let text = self.text_of(**node);
            let is_apart = self.text[node.end_byte()..].starts_with("\n\n");
            ["#!", "//!", "\"", "'", "package "].iter().any(|start| text.starts_with(start))
                || node.kind().contains("comment") && is_apart
        };
        match top.iter().take_while(stays_first).last() {
            Some(last) => {
                splices.insert(self.next_line(last.end_byte() - 1), format!("\n{line}\n"))
            }
            None if self.text.is_empty() => splices.insert(0, format!("{line}\n")),
            None => splices.insert(0, format!("{line}\n\n")),
        }
    }
}

/// `text` with `blocks` at its end, each after blank lines as the language has them.
pub fn append(text: &str, blocks: &[String], family: LanguageFamily) -> String {
    let gap = if family == LanguageFamily::Python { "\n\n\n" } else { "\n\n" };
    let all = [text].into_iter().chain(blocks.iter().map(String::as_str)).map(str::trim_end);
    all.filter(|it| !it.is_empty()).collect::<Vec<_>>().join(gap) + "\n"
}

pub fn is_within(at: usize, ranges: &[Range<usize>]) -> bool {
    ranges.iter().any(|range| range.contains(&at))
}

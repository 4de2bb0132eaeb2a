//! Splitting a file into parts that a model can read with care.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use anyhow::Result;
use devcrew_code::FileSymbols;
use devcrew_code::outline::{self};
use devcrew_engine::chat::ChatModel;

use super::SourceText;
use super::finding::quote;
use crate::event::Host;

/// A definition that is longer is cut at its members.
const DEFINITION_LINES: usize = 100;
/// What a change is shown with, above and below, in a language that we cannot parse.
const MARGIN_LINES: usize = 20;
const MAX_CONTEXT_BYTES: usize = 800;

#[derive(Clone, Debug, Default)]
pub struct Chunk<'a> {
    pub path: &'a str,
    /// How many of the file's lines come before it.
    pub offset: usize,
    pub lines: Vec<&'a str>,
    /// Those on which a finding may be, counted within the part.
    pub open: Vec<usize>,
    /// The first lines of what it is in and of what it uses. `None` if it is all of the file.
    pub context: Option<Vec<&'a str>>,
    /// The bytes of its [`Self::text`] that are neither comment nor string, as far as we can tell.
    pub code: Vec<Range<usize>>,
}

impl Chunk<'_> {
    pub fn text(&self) -> String {
        self.lines.join("\n")
    }

    pub fn span(&self) -> String {
        match self.lines.len() {
            1 => format!("line {}", self.offset + 1),
            count => format!("lines {}-{}", self.offset + 1, self.offset + count),
        }
    }

    pub fn title(&self) -> String {
        match self.context {
            Some(_) => format!("{}, {}", self.path, self.span()),
            None => self.path.into(),
        }
    }

    /// Those that have a line under review.
    pub fn halves(&self) -> Vec<Self> {
        let middle = self.lines.len() / 2;
        let half = |range: Range<usize>| {
            let start: usize = self.lines[..range.start].iter().map(|line| line.len() + 1).sum();
            let lines = self.lines[range.clone()].to_vec();
            let end = start + lines.join("\n").len();
            let within = |byte: usize| byte.clamp(start, end) - start;
            let code = self.code.iter().map(|span| within(span.start)..within(span.end));
            let open = self.open.iter().filter(|index| range.contains(index));
            Self {
                path: self.path,
                offset: self.offset + range.start,
                open: open.map(|index| index - range.start).collect(),
                context: Some(self.context.clone().unwrap_or_default()),
                code: code.filter(|span| !span.is_empty()).collect(),
                lines,
            }
        };
        let halves = [0..middle, middle..self.lines.len()].map(half);
        halves.into_iter().filter(|half| !half.open.is_empty()).collect()
    }

    /// Lets no finding be on a line that is all comment or string.
    pub fn keep_open_only_code(&mut self) {
        let (text, mut with_code) = (self.text(), HashSet::new());
        for span in &self.code {
            let first = text[..span.start].matches('\n').count();
            let lines = (first..).zip(text[span.clone()].split('\n'));
            with_code.extend(lines.filter(|(_, line)| !is_blank(line)).map(|(index, _)| index));
        }
        self.open.retain(|index| with_code.contains(index));
    }

    /// The lines that may be reported on, unless they all may.
    pub fn singled_out(&self) -> Option<Vec<&str>> {
        let all = self.lines.iter().filter(|line| !is_blank(line)).count();
        (self.open.len() < all).then(|| self.open.iter().map(|index| self.lines[*index]).collect())
    }
}

/// A file, ready to have parts taken from it.
pub struct Splitter<'a> {
    source: &'a SourceText,
    lines: Vec<&'a str>,
    /// The byte at which each line starts.
    starts: Vec<usize>,
    pub survey: Option<FileSymbols>,
}

impl<'a> Splitter<'a> {
    pub fn new(source: &'a SourceText) -> Self {
        let (text, lines) = (&source.text, source.text.split_terminator('\n').collect::<Vec<_>>());
        let starts = lines.iter().map(|line| line.as_ptr().addr() - text.as_ptr().addr()).collect();
        Self { source, lines, starts, survey: FileSymbols::of(&source.path, text) }
    }

    /// Parts of at most `budget` tokens, which hold every line that is under review. A longer line
    /// is a part of its own.
    pub fn split(
        &self,
        budget: usize,
        model: &dyn ChatModel,
        host: &Host,
    ) -> Result<Vec<Chunk<'a>>> {
        let lines = &self.lines;
        // The tokens that come before each line, and before the end.
        let mut before = vec![0];
        for (index, line) in lines.iter().enumerate() {
            host.check_cancelled()?;
            before.push(before[index] + model.count_tokens(line)? + 1);
        }
        let reach = |start: usize, tokens: usize| {
            (before.partition_point(|&sum| sum <= before[start] + tokens) - 1).max(start + 1)
        };
        let units = match self.survey {
            Some(_) => outline::parts(&self.source.path, &self.source.text, DEFINITION_LINES),
            None => Vec::new(),
        };
        let merit = |&cut: &usize| {
            let begins_unit = units.binary_search_by_key(&cut, |unit| unit.start).is_ok();
            (begins_unit, merit(lines[cut - 1], lines[cut]))
        };

        let mut parts = Vec::new();
        for Range { mut start, end: last } in self.regions(&units) {
            while start < last {
                let mut end = reach(start, budget).min(last);
                if end < last {
                    end = (reach(start, budget / 2)..=end).max_by_key(merit).unwrap_or(end);
                }
                parts.extend(Some(self.part(start..end)).filter(|part| !part.open.is_empty()));
                start = end;
            }
        }
        Ok(parts)
    }

    /// All of the file, or the definitions that hold its changes.
    fn regions(&self, units: &[Range<usize>]) -> Vec<Range<usize>> {
        let count = self.lines.len();
        let Some(changed) = &self.source.changed else {
            return std::iter::once(0..count).collect();
        };
        let mut regions: Vec<Range<usize>> = Vec::new();
        for &line in changed.range(..count).filter(|line| !is_blank(self.lines[**line])) {
            let unit = units.get(units.partition_point(|unit| unit.end <= line)).cloned();
            let near = line.saturating_sub(MARGIN_LINES)..(line + 1 + MARGIN_LINES).min(count);
            let region = unit.unwrap_or(near);
            match regions.last_mut() {
                Some(last) if region.start <= last.end + 2 => last.end = region.end,
                _ => regions.push(region),
            }
        }
        regions
    }

    pub fn part(&self, range: Range<usize>) -> Chunk<'a> {
        let (offset, lines) = (range.start, self.lines[range.clone()].to_vec());
        let is_open =
            |index: &usize| !is_blank(lines[*index]) && self.source.is_under_review(offset + index);
        let start = self.starts[offset];
        let bytes = start..self.starts[range.end - 1] + self.lines[range.end - 1].len();
        let code = self.survey.iter().flat_map(|survey| survey.code_in(bytes.clone()));
        Chunk {
            path: &self.source.path,
            offset,
            open: (0..lines.len()).filter(is_open).collect(),
            context: (lines.len() < self.lines.len()).then(|| self.context(range)),
            code: code.map(|span| span.start - start..span.end - start).collect(),
            lines,
        }
    }

    fn context(&self, range: Range<usize>) -> Vec<&'a str> {
        let Some(survey) = &self.survey else { return Vec::new() };
        let words = |line: &&'a str| line.split(|c: char| !c.is_alphanumeric() && c != '_');
        let words: HashSet<_> = self.lines[range.clone()].iter().flat_map(words).collect();
        let used = survey
            .definitions
            .iter()
            .filter(|it| it.names.iter().any(|name| words.contains(&**name)));
        let (mut chosen, mut bytes) = (Vec::new(), 0);
        for line in survey.around(range.start).chain(used).map(|it| it.lines.start) {
            let length = quote(self.lines[line]).len();
            if !range.contains(&line)
                && !chosen.contains(&line)
                && bytes + length <= MAX_CONTEXT_BYTES
            {
                chosen.push(line);
                bytes += length;
            }
        }
        chosen.sort_unstable();
        chosen.into_iter().map(|line| quote(self.lines[line])).collect()
    }
}

/// How good a cut between two lines is. In most languages a definition begins after a blank line,
/// and is indented less than its body.
fn merit(above: &str, below: &str) -> impl Ord + use<> {
    let code = below.trim_start();
    let begins_something = !code.is_empty() && !code.starts_with(['}', ')', ']']);
    // Ties go by the text and not by its place, so that an edit leaves most other parts as they were.
    let lot = BuildHasherDefault::<DefaultHasher>::default().hash_one(code);
    (begins_something, is_blank(above), Reverse(below.len() - code.len()), lot)
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

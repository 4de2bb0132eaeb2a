//! The ways to ask the writer for an edit of one location, and reading its replies as new text.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use devcrew_code::refactor::Workspace;
use devcrew_code::{bytes_of_lines, free_names, indentation, outline, syntax_errors, words};
use devcrew_engine::chat::{Message, Reply, Request, StopReason, fence};
use devcrew_sandbox::{Files, Project};
use indexmap::{IndexMap, IndexSet};

use super::fitting::{code_in, fitted, indented};
use super::grammars;
use super::prompts::{self, Team};
use super::sources::{Location, ProjectSources, spliced};
use crate::conventions::{Conventions, rewrite_guard};
use crate::event::Host;

/// A batch lasts as long as its longest reply, so one may be only this much longer than twice the
/// text that it replaces. A reply that is alone, or is new code, may be this much.
const SPARE_TOKENS: usize = 200;
const GROWTH_TOKENS: usize = 1_000;
const MAX_INFILL_TOKENS: usize = 80;
/// Of the signatures around a function that is filled in.
const MAX_NEIGHBOURS_CHARS: usize = 1_600;

pub struct Editor<'a, 't> {
    pub team: &'a mut Team<'t>,
    pub sources: &'a ProjectSources,
    /// The edits that those asked for are made on top of.
    pub base: &'a Files,
    /// The file in which the project defines each name at the top level, where there is just one.
    pub homes: &'a HashMap<String, String>,
    /// Whether the first of several replies is the model's likeliest.
    pub starts_plain: bool,
    pub host: &'a Host,
}

impl Editor<'_, '_> {
    pub fn file(&self, location: &Location) -> String {
        self.sources.text(&location.path, self.base).unwrap_or_default()
    }

    fn max_tokens(&self, location: &Location, count: usize) -> Result<usize> {
        let old = self.team.writer.model.count_tokens(&location.text)?;
        Ok(match (old, count) {
            (0, _) if location.title.is_none() => self.team.max_tokens,
            (0, _) | (_, 1) => self.team.max_tokens.min(2 * old + GROWTH_TOKENS),
            _ => self.team.max_tokens.min(2 * old + SPARE_TOKENS),
        })
    }

    /// `count` new versions of all of `location`, less those of no use. A function is begun for the
    /// writer if it `keeps_name`, and is over where the parser says.
    pub fn rewrite(
        &mut self,
        messages: Vec<Message>,
        location: &Location,
        (count, keeps_name): (usize, bool),
    ) -> Result<Vec<String>> {
        let (file, language) = (self.file(location), location.fence());
        let start = location.up_to_name().filter(|_| keeps_name).unwrap_or_default();
        let code = |reply: &str| code_in(&format!("{start}{reply}"), start.len(), location, &file);
        let request = Request {
            messages,
            assistant_prefill: fence::opening(&language) + start,
            until: Some(&|reply| code(reply).1),
            max_tokens: Some(self.max_tokens(location, count)?),
            ..Request::default()
        };
        let replies = self.team.write(vec![request; count], self.starts_plain, self.host)?;
        let texts = whole(&replies).map(|reply| fitted(&code(reply).0, location, &file));
        Ok(self.usable(texts.collect(), location, &file))
    }

    /// Likewise, each with a few of its lines replaced.
    pub fn replace(
        &mut self,
        messages: Vec<Message>,
        location: &Location,
        count: usize,
    ) -> Result<Vec<String>> {
        let language = location.fence();
        let request = Request {
            messages,
            grammar: Some(grammars::replacement(location)),
            until: Some(&|reply| {
                reply.ends_with(['`', '\n'])
                    && grammars::read_replacement(reply, &language).is_some()
            }),
            max_tokens: Some(self.team.max_tokens.min(if count == 1 {
                GROWTH_TOKENS
            } else {
                2 * SPARE_TOKENS
            })),
            ..Request::default()
        };
        let replies = self.team.write(vec![request; count], self.starts_plain, self.host)?;
        let (text, mut texts) = (&location.text, Vec::new());
        for (old, new) in whole(&replies).filter_map(|it| grammars::read_replacement(it, &language))
        {
            let starts =
                text.match_indices(old).filter(|(at, _)| *at == 0 || text[..*at].ends_with('\n'));
            let new = indented(new, indentation(old));
            texts.extend(
                starts.map(|(at, _)| [&text[..at], &new, &text[at + old.len()..]].concat()),
            );
        }
        Ok(self.usable(texts, location, &self.file(location)))
    }

    /// Versions of a function with one statement replaced or added, the likeliest first. The writer
    /// sees only the lines above it, since it copies a fault that it sees.
    pub fn infill(
        &mut self,
        failure: &str,
        location: &Location,
        count: usize,
    ) -> Result<Vec<String>> {
        let (file, path) = (self.file(location), &location.path);
        let lines: Vec<_> = location.text.split_inclusive('\n').collect();
        let first = location.place.signature.map_or(0, |it| it + 1 - location.place.lines.start);
        let is_code = |line: &usize| {
            words(lines[*line]).next().is_some() && !is_prose(&file, location, *line)
        };
        // The longest first, so that the KV cache has the prompts of the others.
        let masked: Vec<_> = (first..lines.len()).rev().filter(is_code).collect();
        let rest = spliced(&file, &location.place.lines, "");
        let neighbours = outline::signatures(path, &rest).unwrap_or(rest);
        let ask = prompts::ask_for_infill(location, &around(&neighbours, location));
        let (messages, grammar) =
            (self.team.opening(&format!("{failure}{ask}")), grammars::names_in_scope(path, &file));
        let is_over = |reply: &str| reply.ends_with('\n') && is_balanced(reply);
        let request = |line: &usize| Request {
            messages: messages.clone(),
            assistant_prefill: fence::opening(&location.fence()) + &lines[..*line].concat(),
            grammar: Some(grammar.clone()),
            until: Some(&is_over),
            max_tokens: Some(MAX_INFILL_TOKENS.min(self.team.max_tokens)),
            ..Request::default()
        };
        let samples = (2 * count).div_ceil(masked.len().max(1));
        let masked: Vec<_> = masked.iter().flat_map(|line| [*line].repeat(samples)).collect();
        let requests: Vec<_> = masked.iter().map(request).collect();
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let mut merits = IndexMap::<String, f32>::new();
        for (line, reply) in masked.into_iter().zip(self.team.write(requests, false, self.host)?) {
            let is_known = lines.iter().any(|it| it.trim() == reply.text.trim());
            if reply.stop != StopReason::Complete || is_known {
                continue;
            }
            let chance =
                reply.chance(0..reply.text.len()).powf(1.0 / reply.chances.len().max(1) as f32);
            let likeness =
                strsim::normalized_levenshtein(lines[line].trim(), reply.text.trim()) as f32;
            for (skipped, weight) in [(1, likeness), (0, 1.0 - likeness)] {
                let text =
                    [&lines[..line], &[&reply.text], &lines[line + skipped..]].concat().concat();
                *merits.entry(text).or_default() += chance * weight;
            }
        }
        merits.sort_by(|_, a, _, b| b.total_cmp(a));
        let mut texts = self.usable(merits.into_keys().collect(), location, &file);
        texts.truncate(count);
        Ok(texts)
    }

    /// Each once, less those that change nothing, do not parse, or pass by doing less.
    fn usable(&self, texts: Vec<String>, location: &Location, file: &str) -> Vec<String> {
        let (path, errors) = (&location.path, syntax_errors(&location.path, file));
        let is_usable = |text: &String| {
            let new = spliced(file, &location.place.lines, text);
            let refusal = rewrite_guard::refuse_code(&location.text, text)
                .or_else(|| rewrite_guard::refuse_weaker_tests(path, file, &new, false));
            refusal.inspect(|why| {
                self.host.notice(format!("a version of {} is refused: {why}", location.label()))
            });
            let is_same = text.lines().map(str::trim_end).filter(|it| !it.is_empty()).eq(location
                .text
                .lines()
                .map(str::trim_end)
                .filter(|it| !it.is_empty()));
            refusal.is_none() && !is_same && syntax_errors(path, &new) <= errors
        };
        IndexSet::<_>::from_iter(texts).into_iter().filter(is_usable).collect()
    }

    /// The project's names that `new` uses and `old` never had, each with its file.
    pub fn lacking_imports(&self, path: &str, old: &str, new: &str) -> Vec<(String, String)> {
        let lacking = &free_names(path, new) - &free_names(path, old);
        lacking
            .into_iter()
            .filter_map(|name| {
                Some((name.clone(), self.homes.get(&name).filter(|it| *it != path)?.clone()))
            })
            .collect()
    }

    /// The base with each location's text replaced, and with the imports that the new code lacks.
    pub fn candidate(&self, replacements: &[(&Location, &str)]) -> Files {
        let mut files = self.sources.edited(self.base, replacements);
        for path in BTreeSet::from_iter(replacements.iter().map(|(it, _)| &it.path)) {
            let Some(new) = files.get_mut(path) else { continue };
            let old = self.sources.text(path, self.base).unwrap_or_default();
            if let Some(conventions) =
                Conventions::for_path(path).filter(|it| it.with_imports(&old) == old)
            {
                *new = conventions.with_imports(new);
            }
            let imports = self.lacking_imports(path, &old, new);
            add_imports(&self.sources.project, &mut files, path, &imports);
        }
        files
    }
}

/// Has the file `path`, which is among `files`, import each name from its file, unless it does.
pub fn add_imports(project: &Project, files: &mut Files, path: &str, imports: &[(String, String)]) {
    if imports.is_empty() {
        return;
    }
    let (read, free) = (|path: &str| project.read(path), free_names(path, &files[path]));
    let mut workspace = Workspace::new(&project.files, &read);
    workspace.write(path, files[path].clone());
    let lacking = imports.iter().filter(|(name, _)| free.contains(name));
    lacking.for_each(|(name, home)| workspace.import(path, name, home));
    files.extend(workspace.written);
}

pub fn whole(replies: &[Reply]) -> impl Iterator<Item = &str> {
    replies.iter().filter(|it| it.stop == StopReason::Complete).map(|it| it.text.as_str())
}

/// As much of `outline` as may be shown, from around where `location` stood in its file.
fn around(outline: &str, location: &Location) -> String {
    let owner =
        location.place.owner.as_ref().and_then(|it| devcrew_code::occurrences(outline, it).next());
    let line_start = |at: usize| outline[..at].rfind('\n').map_or(0, |it| it + 1);
    let latest = outline.floor_char_boundary(outline.len().saturating_sub(MAX_NEIGHBOURS_CHARS));
    let start = line_start(
        owner
            .map_or(0, |it| {
                outline.floor_char_boundary(it.start.saturating_sub(MAX_NEIGHBOURS_CHARS / 3))
            })
            .min(latest),
    );
    let end = outline.floor_char_boundary(start + MAX_NEIGHBOURS_CHARS);
    outline[start..if end == outline.len() { end } else { line_start(end).max(start) }].into()
}

/// Whether that `line` of `location` is in a comment or a docstring.
fn is_prose(file: &str, location: &Location, line: usize) -> bool {
    let line = location.place.lines.start + line;
    let symbols = devcrew_code::FileSymbols::of(&location.path, file).unwrap_or_default();
    let code = symbols.code_in(bytes_of_lines(file, &(line..line + 1)));
    code.into_iter().all(|bytes| file[bytes].trim().is_empty())
}

/// Whether a statement can end here, by its brackets.
fn is_balanced(text: &str) -> bool {
    let count = |marks: [char; 3]| text.matches(marks).count();
    let opens_block = text.lines().count() == 1 && text.trim_end().ends_with(['{', ':']);
    count(['(', '[', '{']) <= count([')', ']', '}']) || opens_block
}

//! The files, and parts of large files, from which the architect picks what a change touches.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use devcrew_code::outline;
use devcrew_engine::chat::{ChatModel, fence};
use devcrew_sandbox::{Files, Project, ProjectDir, UndoJournal, abridge, is_secret, relative_path};
use rayon::prelude::*;

use super::IMPORT;
use super::relevance::{
    Ranking, definitions, {self},
};
use crate::crew::definition::PlanOptions;
use crate::crew::plan::{FilePart, Plan, PlannedFile, literal};
use crate::crew::requirement::Requirement;
use crate::event::Host;

/// A longer file is edited in parts of at most this many lines.
const MAX_LINES: usize = 120;
const MAX_FILES: usize = 8;
const MAX_PIECES: usize = 8;
/// A piece that scores less than this share of the best is noise.
const LEAST_SHARE: f32 = 0.15;
const MAX_PIECE_CHARS: usize = 700;
/// A longer file is data or generated code.
const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Offer {
    /// For the prompt.
    pub listing: String,
    pieces: Vec<PlannedFile>,
    texts: Files,
    new_paths: Vec<String>,
    root: PathBuf,
}

impl Offer {
    pub fn new(
        project: &Project,
        workspace: &ProjectDir,
        request: &Requirement,
        model: &dyn ChatModel,
        host: &Host,
    ) -> Result<Self> {
        let texts = relevant_files(project, workspace, &request.text, host)?;
        let (chosen, has_subject) = choose(&texts, &request.text);
        let (mut offered, mut entries, mut room) = (Vec::new(), Vec::new(), model.context() / 4);
        for (piece, text) in chosen {
            let shown = match text.len() > MAX_PIECE_CHARS {
                true => outline::signatures(&piece.path, &text).unwrap_or(text),
                false => text,
            };
            let shown = if shown.is_empty() {
                shown
            } else {
                format!("\n{}", fence::wrap("", &abridge(&shown, MAX_PIECE_CHARS)))
            };
            let entry = format!("File: {}{shown}", piece.label());
            if let Some(left) = room.checked_sub(model.count_tokens(&entry)?) {
                room = left;
                entries.push(entry);
                offered.push(piece);
            }
        }
        let new_paths = new_paths(request, workspace, has_subject && !offered.is_empty());
        Ok(Self {
            listing: entries.join("\n\n"),
            pieces: offered,
            texts,
            new_paths,
            root: workspace.root().into(),
        })
    }

    pub fn grammar(&self, limits: &PlanOptions) -> String {
        let labels = self.pieces.iter().map(|piece| literal(&piece.label()));
        // Or a model would name a large file, and not the part of it.
        let taken: String =
            self.texts.keys().map(|path| format!(" & ~{}", literal(path))).collect();
        let new = self.new_paths.iter().map(|path| format!("({path}{taken})"));
        // A model that has more entries than choices spends them on saying the same again.
        let choices = if self.new_paths.is_empty() { self.pieces.len() } else { usize::MAX };
        let more = match limits.max_files.min(choices) {
            // Lark has no repetition of at most none.
            0 | 1 => String::new(),
            most => format!(r#" ("\n\n" entry){{0,{}}}"#, most - 1),
        };
        format!(
            r#"start: entry{more}
entry: "File: " LABEL "\nChange: " /[^\x00-\x20\x7F][^\x00-\x1F\x7F]{{0,{line}}}/
LABEL: {labels}
"#,
            line = limits.max_line,
            labels = labels.chain(new).collect::<Vec<_>>().join(" | "),
        )
    }

    /// Reads a whole reply that matches the [`Self::grammar`].
    pub fn read(&self, reply: &str) -> Option<Plan> {
        let mut plan = Plan::default();
        for entry in reply.split("\n\n") {
            let (label, purpose) = entry.strip_prefix("File: ")?.split_once("\nChange: ")?;
            // A file that is there and was not offered is ignored, secret, or cannot be written back.
            let is_free = |path: &String| {
                !is_secret(path) && self.root.join(path).symlink_metadata().is_err()
            };
            let new = || {
                Some(PlannedFile {
                    path: relative_path(label).ok().filter(is_free)?,
                    ..PlannedFile::default()
                })
            };
            let piece =
                self.pieces.iter().find(|piece| piece.label() == label).cloned().or_else(new);
            if let Some(piece) = piece.filter(|piece| plan.source(&piece.label()).is_none()) {
                plan.sources.push(PlannedFile { purpose: purpose.into(), ..piece });
            }
        }
        (!plan.sources.is_empty()).then_some(plan)
    }

    /// The texts of the files that `plan` touches, which `journal` watches from now on.
    pub fn take(
        mut self,
        plan: &Plan,
        workspace: &ProjectDir,
        journal: &mut UndoJournal,
    ) -> Result<Files> {
        self.texts.retain(|path, _| plan.sources.iter().any(|source| source.path == *path));
        for PlannedFile { path, .. } in &plan.sources {
            // An earlier task may have written it, and an undo must still go back past that.
            if journal.is_edited(path) || !journal.written().contains(path) {
                journal.watch(path)?;
            }
            ensure!(
                workspace.read(path).ok().as_ref() == self.texts.get(path),
                "{path} was edited while the change was planned; run it again"
            );
        }
        Ok(self.texts)
    }
}

/// The pieces of `texts` that may matter, the likeliest first, and whether the request names
/// something that the first defines.
fn choose(texts: &Files, request: &str) -> (Vec<(PlannedFile, String)>, bool) {
    let pieces: Vec<_> = texts.iter().flat_map(|(path, text)| split(path, text)).collect();
    let ranking = Ranking::new(request);
    let terms: Vec<_> = pieces.iter().map(|(_, text)| ranking.terms("", text)).collect();
    let mut best: Vec<_> =
        relevance::best(&terms).into_iter().map(|(index, score)| (&pieces[index], score)).collect();
    let Some(&((first, _), top)) = best.first() else { return (Vec::new(), false) };

    // Such a request is about that thing, and about what uses it.
    let subjects: Vec<_> = first.names().filter(|name| ranking.has_name(name)).collect();
    let mut unseen: Vec<_> = texts.keys().filter(|path| ranking.names(path)).collect();
    for ((piece, text), score) in &mut best {
        if let Some(at) = unseen.iter().position(|path| **path == piece.path) {
            // A file that the request names is on offer, whatever it holds.
            unseen.remove(at);
            *score += top;
        } else if !subjects.is_empty()
            && !subjects.iter().any(|name| text.contains(name))
            && !piece.names().any(|name| ranking.has_name(name))
        {
            *score = 0.0;
        }
    }
    best.sort_by(|a, b| b.1.total_cmp(&a.1));
    let matters = best.iter().take(MAX_PIECES).filter(|(_, score)| *score >= top * LEAST_SHARE);
    let mut chosen: Vec<_> = matters.map(|(piece, _)| (*piece).clone()).collect();

    // In a large file, new code needs a place, and its imports do.
    if let Some((PlannedFile { path, part: Some(_), .. }, _)) = chosen.first().cloned() {
        let imports = pieces.iter().find(|(it, text)| it.path == path && IMPORT.is_match(text));
        chosen.extend(imports.filter(|piece| !chosen.contains(piece)).cloned());
        let end = texts[&path].lines().count();
        let part = Some(FilePart { place: "new code at its end".into(), lines: end..end });
        chosen.push((PlannedFile { path, part, ..PlannedFile::default() }, String::new()));
    }
    (chosen, !subjects.is_empty())
}

/// The paths that a new file may have, as Lark expressions. A request about one definition gets
/// none but those that it names, unless it speaks of files.
fn new_paths(request: &Requirement, workspace: &ProjectDir, has_subject: bool) -> Vec<String> {
    let named = request.files.iter().filter(|path| !workspace.is_file(path));
    let mut paths: Vec<_> = named.map(|path| literal(path)).collect();
    let words = request.text.to_lowercase();
    if !has_subject
        || ["file", "module", "test", "doc", "readme"].iter().any(|it| words.contains(it))
    {
        let extensions = request.language.extensions.join("|");
        paths.push(format!(r"/([A-Za-z0-9_][A-Za-z0-9_-]{{0,39}}\/){{0,4}}[A-Za-z_][A-Za-z0-9_.-]{{0,39}}\.({extensions}|md|txt)/"));
    }
    paths
}

/// The texts that match `request` best, of those that can be written back.
fn relevant_files(
    project: &Project,
    workspace: &ProjectDir,
    request: &str,
    host: &Host,
) -> Result<Files> {
    let ranking = Ranking::new(request);
    let terms_of = |path: &String| {
        host.check_cancelled()?;
        let is_small =
            workspace.root().join(path).metadata().is_ok_and(|it| it.len() <= MAX_FILE_BYTES);
        let text = is_small.then(|| workspace.read(path).ok()).flatten();
        Ok(ranking.terms(path, &text.unwrap_or_default()))
    };
    let terms: Vec<_> = project.files.par_iter().map(terms_of).collect::<Result<_>>()?;
    for path in project.secrets.iter().filter(|path| ranking.names(path)) {
        host.notice(format!("{path} is left alone, because it may hold secrets"));
    }
    let (best, mut texts) = (relevance::best(&terms), Files::new());
    for &(index, score) in best.iter().take(MAX_FILES) {
        let path = &project.files[index];
        let is_minified = |text: &str| text.lines().any(|line| line.len() > 2_000);
        let text = workspace.read_to_edit(path).and_then(|text| {
            ensure!(
                text.len() as u64 <= MAX_FILE_BYTES && !is_minified(&text),
                "it is too large, or its lines are"
            );
            Ok(text)
        });
        match text {
            Ok(text) => drop(texts.insert(path.clone(), text)),
            Err(why) if score > 0.0 && score >= best[0].1 * LEAST_SHARE => {
                host.notice(format!("{path} is left alone, because {why:#}"));
            }
            Err(_) => {}
        }
    }
    Ok(texts)
}

/// The file as one piece, or its parts, each with its text.
fn split(path: &str, text: &str) -> Vec<(PlannedFile, String)> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let piece = |part, text: &str| {
        let signatures = definitions(text).map(String::from).collect();
        PlannedFile { path: path.into(), part, signatures, ..PlannedFile::default() }
    };
    if lines.len() <= MAX_LINES / 2 {
        return vec![(piece(None, text), text.into())];
    }
    let part = |range: std::ops::Range<usize>| {
        let text = lines[range.clone()].concat();
        let name = definitions(&text).next().map(|name| format!("{name}, ")).unwrap_or_default();
        let place = format!("{name}from line {}", range.start + 1);
        (piece(Some(FilePart { place, lines: range }), &text), text)
    };
    outline::parts(path, text, MAX_LINES).into_iter().map(part).collect()
}
